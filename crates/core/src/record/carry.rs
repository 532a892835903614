//! What a record keeps about repairs that pass along its line. [`crate::action::carry`] decides them.

use serde::{Deserialize, Serialize};

use super::FifoPlace;
use crate::wire::content::Stored;
use crate::wire::format::is_default;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Carry {
    /// The command whose changes to this record were carried to others.
    #[serde(default, skip_serializing_if = "is_default")]
    pub command: Option<String>,
    /// What its group is to remember once it is delivered.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rule: Option<Rule>,
    /// The edits that were carried to this record, oldest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub carried: Vec<Carried>,
    /// The part of a rule that stopped it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub offered: Option<Rule>,
}

/// One value of a named field, and what a person made of it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Swap {
    pub field: String,
    pub old: String,
    pub new: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Carried {
    /// The record that it came from, and the command that changed that.
    pub from: String,
    pub command: String,
    pub before: Stored,
    pub after: Stored,
}

/// A delivered change to a key. A later message that has the old value would reach someone else's data.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rule {
    pub record: String,
    pub swaps: Vec<Swap>,
    /// The person has already chosen for the messages up to here.
    pub after: FifoPlace,
}
