//! Reading, editing, comparing and laying out XML and JSON without ever printing a parsed tree.
//!
//! `xml` and `json` parse into one flat `tree` of byte ranges. `path` finds nodes in it, `select` follows a path through
//! documents held in strings, `describe` names what was found, and `node` is that for an editor.
//! `outline` lists every value.
//! `edit` splices bytes, by way of `decode` and
//! `escape`. `diff` and `layout` take any text, well-formed or not. [`template`] builds documents, and
//! [`charset`] turns them into bytes and back.

pub mod charset;
mod decode;
mod describe;
mod diff;
mod edit;
pub mod escape;
mod json;
pub mod layout;
pub mod limits;
mod malformed;
mod node;
mod outline;
mod path;
mod select;
pub mod template;
#[cfg(test)]
mod tests;
mod tree;
mod xml;

use std::{borrow::Cow, fmt, ops::Range};

use serde::{Deserialize, Serialize};

pub use diff::{Change, changed_values, diff};
pub use edit::{Edit, EditError, How, ValueKind, apply};
pub use malformed::Malformed;
pub use node::Node;
pub use outline::{Outlined, Value, ValueType};
pub use path::{Path, PathError};
pub use select::SelectError;
use tree::Tree;

const BOM: char = '\u{feff}';
/// White space as both XML and JSON define it.
const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Xml,
    Json,
    Text,
}

impl Format {
    /// Judges by how the text starts, so malformed XML is still XML.
    pub fn of(text: &str) -> Self {
        match text[bom_len(text)..].trim_start_matches(SPACE).as_bytes() {
            [b'<', ..] => Self::Xml,
            // A SWIFT message starts with `{1:`.
            [b'{', b'0'..=b'9', ..] => Self::Text,
            [b'{' | b'[', ..] => Self::Json,
            _ => Self::Text,
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Xml => "XML",
            Self::Json => "JSON",
            Self::Text => "plain text",
        })
    }
}

/// One place that a path selects.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Match {
    /// A path that selects this place and no other.
    pub path: String,
    /// Decoded text. JSON numbers keep their digits, and containers give their raw text.
    pub value: String,
    /// Where the value is written in the outermost text, without its quotes or tags.
    pub span: Range<usize>,
    /// A short label that tells this match from the others. Empty if the document offers none.
    pub context: String,
}

/// Well-formed XML or JSON.
#[derive(Debug)]
pub struct Document<'a> {
    tree: Tree<'a>,
}

impl<'a> Document<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Malformed> {
        Tree::parse(text, Format::of(text)).map(|tree| Self { tree })
    }

    pub fn format(&self) -> Format {
        self.tree.format
    }

    pub fn select(&self, path: &Path) -> Result<Vec<Match>, SelectError> {
        select::matches(&self.tree, path.stages(), select::Aim::Existing)
    }

    /// The first value that `select` would give, or none if the path cannot be followed.
    pub fn first(&self, path: &Path) -> Option<String> {
        select::values(&self.tree, path.stages(), 1).ok()?.pop()
    }

    /// The values that `select` would give, or none if it would fail.
    pub fn values(&self, path: &Path) -> Vec<String> {
        self.try_values(path).unwrap_or_default()
    }

    /// As `values`, for callers that must tell "nothing there" from "cannot be read".
    pub fn try_values(&self, path: &Path) -> Result<Vec<String>, SelectError> {
        select::values(&self.tree, path.stages(), usize::MAX)
    }
}

/// At most `max_bytes` of the text, and an ellipsis if there was more.
pub fn clip(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        text.into()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(max_bytes)]).into()
    }
}

fn bom_len(text: &str) -> usize {
    if text.starts_with(BOM) { BOM.len_utf8() } else { 0 }
}
