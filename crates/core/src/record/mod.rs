//! A failed message on the record, and its life from capture to resolution.

mod carry;
pub mod cause;
mod events;
mod fields;
mod history;
mod id;
pub mod label;
mod refusal;
#[cfg(test)]
mod tests;
mod transition;
pub mod verify;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use self::carry::{Carried, Carry, Rule, Swap};
pub use self::events::{cause_key, events};
pub use self::fields::Fields;
pub use self::history::{FieldChange, HistoryEntry, HistoryKind, Revision};
pub use self::id::Id;
pub use self::refusal::Refusal;
pub use self::transition::{Editing, Event, Resending, transition};
use crate::config::{Config, Route};
use crate::dead_letter::Origin;
use crate::delivery::ledger::Progress;
use crate::record::label::Label;
use crate::text::digest;
use crate::time::Time;
pub use crate::wire::Act;
use crate::wire::content::Stored;
use crate::wire::format::is_default;
pub use crate::wire::place::FifoPlace;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    #[default]
    Failed,
    Unknown,
    Resending,
    Waiting,
    /// Behind an earlier message of its group, and not tried yet.
    Held,
    Resolved,
    Archived,
    Returned,
    /// It never failed, and its route keeps what it delivers.
    Delivered,
}

/// Records are listed in three parts, so that kept deliveries slow no other list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shelf {
    Open,
    Closed,
    Kept,
}

impl State {
    pub const ALL: [State; 9] = [
        State::Failed,
        State::Unknown,
        State::Resending,
        State::Waiting,
        State::Held,
        State::Resolved,
        State::Archived,
        State::Returned,
        State::Delivered,
    ];

    pub fn name(self) -> &'static str {
        match self {
            State::Failed => "failed",
            State::Unknown => "unknown",
            State::Resending => "resending",
            State::Waiting => "waiting",
            State::Held => "held",
            State::Resolved => "resolved",
            State::Archived => "archived",
            State::Returned => "returned",
            State::Delivered => "delivered",
        }
    }

    pub fn is_open(self) -> bool {
        self.shelf() == Shelf::Open
    }

    pub fn shelf(self) -> Shelf {
        match self {
            State::Resolved | State::Archived | State::Returned => Shelf::Closed,
            State::Delivered => Shelf::Kept,
            _ => Shelf::Open,
        }
    }

    /// A closed record goes again only for a person who accepts a duplicate.
    pub fn may_be_resent(self, may_duplicate: bool) -> bool {
        self.is_at_rest() || (may_duplicate && !self.is_open())
    }

    /// Open, and not on its way anywhere: a person can resend or archive it.
    pub fn is_at_rest(self) -> bool {
        self.is_open() && self != State::Resending
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// What lists show and queries search. It is kept small: a client may hold a million.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    pub id: Id,
    pub version: u32,
    pub state: State,
    /// Some call may have landed, and no person has said whether it did.
    #[serde(default, skip_serializing_if = "is_default")]
    pub doubtful: bool,
    #[serde(rename = "type")]
    pub message_type: Label,
    #[serde(default, skip_serializing_if = "is_default")]
    pub route: Option<Label>,
    /// The name of the dead-letter queue that it came from, or of the source that describes that queue.
    #[serde(default, skip_serializing_if = "is_default")]
    pub source: Option<Label>,
    /// That queue's ARN. Format 1 did not say, and the sweep fills it in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub queue: Option<Label>,
    /// `status`, `reason`, `cause` and `failed_at` describe the latest failure, even once the record is closed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub status: Option<u16>,
    pub reason: Box<str>,
    pub cause: Label,
    pub failed_at: Time,
    pub changed_at: Time,
    pub attempts: u32,
    #[serde(default, skip_serializing_if = "Fields::is_empty")]
    pub fields: Fields,
    /// Who has acted on it, a line each.
    #[serde(default, skip_serializing_if = "is_default")]
    pub actors: Option<Label>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub fifo: Option<Box<FifoPlace>>,
    /// Why it is not back on its queue. `reason` stays what its consumer failed on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub not_returned: Option<Label>,
    /// How many of its latest versions only added a note, or a question that settled nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub noted: u16,
}

impl Summary {
    /// Its route, or else its dead-letter queue.
    pub fn place(&self) -> &str {
        self.route.as_deref().or(self.source.as_deref()).unwrap_or_default()
    }

    /// Whether it is as it was at `version`, but for notes.
    pub fn is_unchanged_since(&self, version: u32) -> bool {
        (self.version.saturating_sub(self.noted.into())..=self.version).contains(&version)
    }

    /// Why its latest attempt failed.
    pub fn latest_failure(&self) -> &str {
        self.not_returned.as_deref().unwrap_or(&self.reason)
    }

    /// Its place, if it came by nixie's own ordered queue. Only such lines move by themselves.
    pub fn ordered(&self) -> Option<&FifoPlace> {
        self.fifo.as_deref().filter(|_| self.source.is_none())
    }

    /// The name of its line: the records of one group of one FIFO queue.
    pub fn line(&self) -> Option<String> {
        let is_known = self.source.is_none() || self.queue.is_some();
        Some(self.fifo.as_ref().filter(|_| is_known)?.line(self.queue.as_deref()))
    }

    /// Oldest failure first, and the messages of a FIFO queue in that queue's own order.
    pub fn sending_order(&self) -> (Option<&FifoPlace>, Time) {
        (self.fifo.as_deref(), self.failed_at)
    }
}

/// The rest of what a transition reads and writes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Detail {
    pub fingerprint: String,
    /// The latest resend or release. 0 is the producer's own send.
    pub generation: u32,
    /// The generation whose `Idempotency-Key` is in use.
    pub key_generation: u32,
    /// The document as it was first posted or dead-lettered. Never changes.
    pub original: Stored,
    pub body: Stored,
    /// The message's attributes, as JSON.
    pub attributes: Stored,
    /// Those that it came with, if a person has changed them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub original_attributes: Option<Stored>,
    /// The JSON command that a template made the original from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub command: Option<Stored>,
    /// No route has taken the body as its document yet, so a template would still apply to it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unrendered: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub progress: Progress,
    /// The step that made the record doubtful.
    #[serde(default, skip_serializing_if = "is_default")]
    pub doubted_step: Option<String>,
    /// The generations that the service is known to have accepted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub delivered: Vec<u32>,
    /// The history entry with the latest reply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reply_version: Option<u32>,
    /// When the producer or a person last sent it. `give_up_after` counts from here.
    pub sent_at: Time,
    /// When the sweep should look at it next.
    #[serde(default, skip_serializing_if = "is_default")]
    pub due: Option<Time>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub origin: Option<Origin>,
    /// The queue that it is being, or was, returned to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub destination: Option<String>,
    /// It has been in the archive, so later messages of its line may have gone meanwhile.
    #[serde(default, skip_serializing_if = "is_default")]
    pub restored: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub carry: Carry,
    #[serde(default, skip_serializing_if = "is_default")]
    pub verified: verify::Verified,
    /// When it is purged, if it is still `delivered` by then.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_until: Option<Time>,
}

impl Detail {
    pub fn new(fingerprint: &str, original: Stored, attributes: Stored, sent_at: Time) -> Detail {
        Detail {
            fingerprint: fingerprint.into(),
            generation: 0,
            key_generation: 0,
            body: original.clone(),
            original,
            attributes,
            original_attributes: None,
            command: None,
            unrendered: false,
            progress: Progress::default(),
            doubted_step: None,
            delivered: Vec::new(),
            reply_version: None,
            sent_at,
            due: None,
            origin: None,
            destination: None,
            restored: false,
            carry: Carry::default(),
            verified: Default::default(),
            keep_until: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub summary: Summary,
    pub detail: Detail,
}

impl Record {
    /// Version 0: a message on its first way, which the first [`transition`] puts on the record.
    pub fn unwritten(summary: Summary, detail: Detail) -> Record {
        Record { summary: Summary { state: State::Resending, version: 0, attempts: 0, ..summary }, detail }
    }

    pub fn id(&self) -> &str {
        &self.summary.id
    }

    /// The body as it was before any person changed it. A template can have made it after the original was kept, so
    /// it is found by undoing the revisions of `history`.
    pub fn unedited<'a>(&'a self, history: &'a [HistoryEntry]) -> &'a Stored {
        let revisions = history.iter().rev().filter_map(|entry| entry.revision.as_ref());
        revisions
            .fold(&self.detail.body, |body, revision| if revision.after == *body { &revision.before } else { body })
    }

    /// Whether that can be anything but its body. If not, the history need not be read.
    pub fn may_be_edited(&self) -> bool {
        let payload = self.detail.origin.as_ref().and_then(|origin| origin.payload.as_ref());
        self.detail.body != *payload.unwrap_or(&self.detail.original) || self.detail.original_attributes.is_some()
    }

    /// The rule that its repair has laid on its group, once that is delivered.
    pub fn rule(&self) -> Option<&Rule> {
        self.detail.carry.rule.as_ref().filter(|_| self.summary.state == State::Resolved)
    }

    /// The route that its latest resend takes, if it is a dead letter.
    pub fn return_route(&self, config: &Config) -> Option<Route> {
        let source = config.last_source_for(&self.detail.origin.as_ref()?.queue_arn);
        Some(Route::to_queue(self.detail.destination.as_ref()?, source))
    }

    /// The name of the route that it waits for when it is parked.
    pub fn route_name(&self) -> String {
        let to_queue = self.detail.destination.as_ref().map(|queue| Route::to_queue(queue, None).name);
        to_queue.unwrap_or_else(|| self.summary.place().into())
    }

    /// The S3 folder for its large bodies.
    pub fn folder(&self) -> String {
        body_folder(self.id(), &self.detail.fingerprint)
    }
}

/// A conflicting message keeps the folder that it had under the producer's id, since it may have been written to already.
pub fn body_folder(id: &str, fingerprint: &str) -> String {
    format!("bodies/{}", digest(&[crate::delivery::mark::own_id(id, fingerprint), fingerprint]))
}
