use std::fmt::Write;

use super::Edit;
use crate::clip;
use crate::{Malformed, Match, SelectError};

const MATCHES_LISTED: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EditError {
    #[error("{0}; no field can be set in it, so edit the body as a whole")]
    Malformed(Malformed),
    #[error("{path}: {cause}")]
    Select { path: String, cause: SelectError },
    #[error("{path} matches nothing in this document; check its spelling and its capitals")]
    NoMatch { path: String },
    #[error("{path} matches {} places; use one of these paths, or ask for all matches:{}", matches.len(), list(matches))]
    Ambiguous { path: String, matches: Vec<Match> },
    #[error(
        "{path} takes {expected}, which {:?} is not; correct the value, or edit the body as a whole",
        clip(value, 60)
    )]
    WrongType { path: String, expected: &'static str, value: String },
    #[error("{path} holds other elements; set one of them, an attribute or text() instead")]
    HoldsElements { path: String },
    #[error("{path}: this XML cannot hold the character U+{:04X}; take it out", u32::from(*character))]
    IllegalCharacter { path: String, character: char },
    #[error("{path}: the document does not declare the prefix {prefix}; edit the body as a whole to add it")]
    UndeclaredPrefix { path: String, prefix: String },
    #[error("{path}: the document has {member} twice, and services differ on which counts; edit the body as a whole")]
    DuplicateMember { path: String, member: String },
    #[error("{path}: {why}")]
    Unfit { path: String, why: &'static str },
    #[error("{first} and {second} change the same text; keep one of them")]
    Overlap { first: String, second: String },
    #[error("the edited document would not read back as set ({cause}); edit the body as a whole")]
    NotReadBack { cause: String },
}

impl EditError {
    pub(super) fn select(edit: &Edit, cause: SelectError) -> Self {
        Self::Select { path: edit.path.to_string(), cause }
    }

    pub(super) fn unfit(edit: &Edit, why: &'static str) -> Self {
        Self::Unfit { path: edit.path.to_string(), why }
    }

    pub(super) fn overlap(first: &Edit, second: &Edit) -> Self {
        Self::Overlap { first: first.path.to_string(), second: second.path.to_string() }
    }
}

fn list(matches: &[Match]) -> String {
    let mut text = String::new();
    for found in matches.iter().take(MATCHES_LISTED) {
        _ = write!(text, "\n  {} = {:?}", found.path, clip(&found.value, 40));
        if !found.context.is_empty() {
            _ = write!(text, "  ({})", clip(&found.context, 240));
        }
    }
    if matches.len() > MATCHES_LISTED {
        _ = write!(text, "\n  and {} more", matches.len() - MATCHES_LISTED);
    }
    text
}
