//! The audit trail: one entry for each version of a record.

use serde::{Deserialize, Serialize};

use crate::content::Stored;
use crate::document::Change;
use crate::format::is_default;
use crate::ledger::Calls;
use crate::time::Time;

/// Who asked for something, and why.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Act {
    pub at: Time,
    /// SQS's `SenderId`, which the sender cannot choose.
    pub principal: String,
    /// What the sender's own client called it: usually its ARN.
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: String,
    /// The id of the command or job, by which a second delivery of it recognises its own write.
    pub command: String,
}

impl Act {
    /// The principal, and then the end of the name that its client gave, unless the principal ends with that already.
    /// The principal comes first so that no name can push it off the screen.
    pub fn who(&self) -> String {
        let claimed = self.name.rsplit(['/', ':']).next().unwrap_or_default();
        match &*self.principal {
            "" => claimed.into(),
            principal if claimed.is_empty() || principal.rsplit(':').next() == Some(claimed) => principal.into(),
            principal => format!("{principal} ({claimed})"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HistoryKind {
    Failed,
    Unknown,
    Waiting,
    Delivered,
    /// The service accepted a call that had already been given up as unknown.
    LateSuccess,
    Resent,
    /// The body was changed, and not sent.
    Edited,
    Released,
    GaveUp,
    Returned,
    NotReturned,
    Archived,
    Restored,
    Note,
    ConfirmedDelivered,
    ConfirmedNotDelivered,
}

impl HistoryKind {
    pub fn words(self) -> &'static str {
        match self {
            HistoryKind::Failed => "failed",
            HistoryKind::Unknown => "outcome unknown",
            HistoryKind::Waiting => "waiting for the route",
            HistoryKind::Delivered => "delivered",
            HistoryKind::LateSuccess => "accepted late",
            HistoryKind::Resent => "resent",
            HistoryKind::Edited => "edited",
            HistoryKind::Released => "released",
            HistoryKind::GaveUp => "given up",
            HistoryKind::Returned => "returned",
            HistoryKind::NotReturned => "not returned",
            HistoryKind::Archived => "archived",
            HistoryKind::Restored => "restored",
            HistoryKind::Note => "note",
            HistoryKind::ConfirmedDelivered => "confirmed as delivered",
            HistoryKind::ConfirmedNotDelivered => "confirmed as not delivered",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FieldChange {
    /// A field's name, or a path.
    pub field: String,
    pub before: String,
    pub after: String,
}

/// A person's change to the body. Both bodies are kept whole; `diff` is for reading.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    pub before: Stored,
    pub after: Stored,
    pub fields: Vec<FieldChange>,
    pub diff: Vec<Change>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HistoryEntry {
    /// The version of the record that this made.
    pub version: u32,
    pub at: Time,
    pub kind: HistoryKind,
    #[serde(default, skip_serializing_if = "is_default")]
    pub act: Option<Act>,
    /// What happened, in nixie's or the service's words.
    #[serde(default, skip_serializing_if = "is_default")]
    pub detail: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub status: Option<u16>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub calls: Calls,
    #[serde(default, skip_serializing_if = "is_default")]
    pub revision: Option<Revision>,
}
