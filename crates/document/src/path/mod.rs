//! Paths: XPath or JSONPath, in stages joined by `|>`.

mod json;
mod xpath;
mod xpath_syntax;

use std::{fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    Format, SPACE, SelectError, limits,
    select::Budget,
    tree::{Fault, NodeId, Tree},
};

pub(super) const INTO: &str = "|>";

#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Path {
    source: Arc<str>,
    stages: Arc<[Stage]>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid path at column {column}: {cause}")]
pub struct PathError {
    /// In characters, from 1.
    pub column: usize,
    pub cause: String,
}

impl Path {
    pub fn as_str(&self) -> &str {
        &self.source
    }

    /// The format of the outermost document that this path applies to.
    pub fn format(&self) -> Format {
        self.stages[0].format()
    }

    pub(super) fn stages(&self) -> &[Stage] {
        &self.stages
    }
}

impl FromStr for Path {
    type Err = PathError;

    fn from_str(source: &str) -> Result<Self, PathError> {
        let stages = parse_stages(source).map_err(|fault| PathError {
            column: source[..source.floor_char_boundary(fault.offset)].chars().count() + 1,
            cause: fault.cause,
        })?;
        Ok(Self { source: source.into(), stages: stages.into() })
    }
}

fn parse_stages(source: &str) -> Result<Vec<Stage>, Fault> {
    if source.len() > limits::PATH_BYTES {
        return Err(Fault::new(limits::PATH_BYTES, format!("a path can be at most {} bytes long", limits::PATH_BYTES)));
    }
    let (mut stages, mut rest) = (Vec::new(), source);
    loop {
        let start = source.len() - rest.len();
        let parsed = match rest.bytes().next() {
            _ if stages.len() == limits::PATH_STAGES => {
                Err(Fault::new(0, format!("at most {} paths can be joined by {INTO}", limits::PATH_STAGES)))
            }
            Some(b'/') => xpath_syntax::parse(rest).map(|(path, len)| (Stage::Xml(path), len)),
            Some(b'$') => json::parse(rest).map(|(path, len)| (Stage::Json(path), len)),
            _ => Err(Fault::new(0, "start a path with / for XML or with $ for JSON")),
        };
        let (stage, len) = parsed.map_err(|fault| Fault::new(start + fault.offset, fault.cause))?;
        stages.push(stage);
        match rest[len..].strip_prefix(INTO) {
            Some(inner) => rest = inner.trim_start_matches(SPACE),
            None => return Ok(stages),
        }
    }
}

impl TryFrom<String> for Path {
    type Error = PathError;

    fn try_from(source: String) -> Result<Self, PathError> {
        source.parse()
    }
}

impl From<Path> for String {
    fn from(path: Path) -> Self {
        path.as_str().to_owned()
    }
}

impl PartialEq for Path {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

impl Eq for Path {}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.source)
    }
}

impl fmt::Debug for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Path").field(&self.source).finish()
    }
}

/// The part of a path that applies to one document.
pub(super) enum Stage {
    Xml(xpath::XPath),
    Json(json::Query),
}

impl Stage {
    pub fn format(&self) -> Format {
        match self {
            Self::Xml(_) => Format::Xml,
            Self::Json(_) => Format::Json,
        }
    }

    pub fn find(&self, tree: &Tree<'_>, budget: &mut Budget) -> Result<Vec<NodeId>, SelectError> {
        match self {
            Self::Xml(path) => path.find(tree, budget),
            Self::Json(query) => query.find(tree, budget),
        }
    }

    /// The attribute or member that the last step names, if an edit could add it.
    pub fn addable_name(&self) -> Option<&str> {
        match self {
            Self::Xml(path) => path.addable_name(),
            Self::Json(query) => query.addable_name(),
        }
    }

    /// The elements or objects that `addable_name` would be added to.
    pub fn find_parents(&self, tree: &Tree<'_>, budget: &mut Budget) -> Result<Vec<NodeId>, SelectError> {
        match self {
            Self::Xml(path) => path.find_parents(tree, budget),
            Self::Json(query) => query.find_parents(tree, budget),
        }
    }

    /// The elements or objects that its last step looks in, if that names something.
    pub fn find_holders(&self, tree: &Tree<'_>, budget: &mut Budget) -> Result<Vec<NodeId>, SelectError> {
        match self {
            Self::Xml(path) => path.find_holders(tree, budget),
            Self::Json(query) => query.find_parents(tree, budget),
        }
    }

    /// Whether the result can depend on JSON members that are not on the way to a match.
    pub fn searches_json(&self) -> bool {
        matches!(self, Self::Json(query) if query.searches)
    }
}
