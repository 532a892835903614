//! The audit trail: one entry for each version of a record.

use serde::{Deserialize, Serialize};

use crate::delivery::ledger::Calls;
use crate::time::Time;
use crate::wire::Act;
use crate::wire::content::Stored;
use crate::wire::format::is_default;
use nixie_document::Change;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HistoryKind {
    Failed,
    Unknown,
    Waiting,
    Held,
    /// The repair of an earlier message of its line was made here too.
    Carried,
    Uncarried,
    /// A person ended the rule that its repair had made.
    Forgot,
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
    /// The service said so, when `verify` asked.
    VerifiedDelivered,
    VerifiedNotDelivered,
    NotVerified,
}

impl HistoryKind {
    pub fn ends_doubt(self) -> bool {
        use HistoryKind::*;
        matches!(self, ConfirmedDelivered | ConfirmedNotDelivered | VerifiedDelivered | VerifiedNotDelivered)
    }

    /// It leaves the record as it was, so an action on the version before still holds.
    pub fn is_remark(self) -> bool {
        matches!(self, HistoryKind::Note | HistoryKind::NotVerified)
    }

    pub fn words(self) -> &'static str {
        match self {
            HistoryKind::Failed => "failed",
            HistoryKind::Unknown => "outcome unknown",
            HistoryKind::Waiting => "waiting for the route",
            HistoryKind::Held => "held",
            HistoryKind::Carried => "change carried",
            HistoryKind::Uncarried => "carried change undone",
            HistoryKind::Forgot => "rule ended",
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
            HistoryKind::VerifiedDelivered => "verified as delivered",
            HistoryKind::VerifiedNotDelivered => "verified as not delivered",
            HistoryKind::NotVerified => "not verified",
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

impl HistoryEntry {
    /// A dead letter that a person moved here. It failed before that.
    pub fn is_import(&self) -> bool {
        self.kind == HistoryKind::Failed && self.version == 1 && self.act.is_some()
    }

    pub fn words(&self) -> &'static str {
        if self.is_import() { "imported" } else { self.kind.words() }
    }
}
