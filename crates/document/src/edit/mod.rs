//! Sets values by replacing their bytes and no others.
//!
//! `plan` finds what each edit touches, `xml`, `json` and `reshape` write the replacements,
//! and `splice` puts them in and checks
//! the result.

mod error;
mod json;
mod plan;
mod reshape;
mod splice;
mod xml;

use serde::{Deserialize, Serialize};

pub use error::EditError;

use super::{
    Document, Path,
    select::{self, Aim, Budget},
    tree::Tree,
};
use plan::Request;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edit {
    pub path: Path,
    pub value: String,
    #[serde(default)]
    pub kind: ValueKind,
    /// Without this, a path that matches several places is refused.
    #[serde(default)]
    pub all_matches: bool,
    /// Passes over each match that has another value.
    #[serde(default)]
    pub only: Option<String>,
    #[serde(default)]
    pub how: How,
}

/// What an edit does with its value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum How {
    #[default]
    Set,
    /// The value is JSON of any type. XML takes its text.
    SetJson,
    Remove,
    /// The value is markup, or JSON: an item for an array, or `"name": value` for an object.
    Append,
    Rename,
    /// Puts a copy after it.
    Duplicate,
}

impl Edit {
    /// An edit of one place that keeps its type.
    pub fn new(path: Path, value: impl Into<String>) -> Self {
        Self { path, value: value.into(), kind: ValueKind::Keep, all_matches: false, only: None, how: How::Set }
    }
}

/// The JSON type to write over null or for an added member. Anywhere else, the type that is there is kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ValueKind {
    /// A number, boolean, null, object or array if the value is written as one, and otherwise a string.
    #[default]
    Keep,
    Text,
    Number,
    Boolean,
}

/// Makes all the edits or none. Every path is resolved against `text` as it is given.
pub fn apply(text: &str, edits: &[Edit]) -> Result<String, EditError> {
    if edits.is_empty() {
        return Ok(text.to_owned());
    }
    Document::parse(text).map_err(EditError::Malformed)?.apply(edits)
}

impl Document<'_> {
    /// As [`apply`], for text that is already parsed.
    pub fn apply(&self, edits: &[Edit]) -> Result<String, EditError> {
        let (tree, mut budget) = (&self.tree, Budget::new());
        let requests = edits.iter().map(|edit| request(tree, edit, &mut budget)).collect::<Result<Vec<_>, _>>()?;
        // Planning repeats the selections that have just been paid for.
        let splices = plan::splices(tree, &requests, &mut Budget::new())?;
        splice::perform(tree, &splices)
    }
}

/// Decides whether an edit sets or adds, and refuses it if it is not clear where.
fn request<'e>(tree: &Tree<'_>, edit: &'e Edit, budget: &mut Budget) -> Result<Request<'e>, EditError> {
    let stages = edit.path.stages();
    let unreadable = |cause| EditError::select(edit, cause);
    let may_add = matches!(edit.how, How::Set | How::SetJson);
    for aim in [Aim::Existing].into_iter().chain(may_add.then_some(Aim::Absent)) {
        match select::count(tree, stages, aim, budget).map_err(unreadable)? {
            0 => {}
            2.. if !edit.all_matches => {
                let matches = select::matches(tree, stages, aim).map_err(unreadable)?;
                return Err(EditError::Ambiguous { path: edit.path.to_string(), matches });
            }
            _ => return Ok(Request { edit, stages, aim }),
        }
    }
    Err(EditError::NoMatch { path: edit.path.to_string() })
}
