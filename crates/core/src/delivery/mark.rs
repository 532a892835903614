//! What send tells capture, and what resend tells send.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::delivery::ledger::{Calls, Ending, Progress, Verdict};
use crate::destination::queue::MESSAGE_ID;
use crate::text::digest;
use crate::time::Time;
use crate::wire::content::{Content, Stored};
use crate::wire::format::{self, FormatError, is_default};
use crate::wire::message::{Message, Received};
use crate::wire::place::FifoPlace;
use crate::wire::recipient::Recipient;

/// How one generation of a message ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub id: String,
    /// 0 for the producer's own send, then one more for each resend or release.
    pub generation: u32,
    pub fingerprint: String,
    #[serde(rename = "type")]
    pub message_type: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub route: Option<String>,
    pub ending: Ending,
    #[serde(default, skip_serializing_if = "is_default")]
    pub calls: Calls,
    #[serde(default, skip_serializing_if = "is_default")]
    pub progress: Progress,
    /// A waiting message is not released before this.
    #[serde(default, skip_serializing_if = "is_default")]
    pub not_before: Time,
    /// What the route's template made of the message.
    #[serde(default, skip_serializing_if = "is_default")]
    pub snapshot: Option<Content>,
    /// Only in generation 0: later ones have a record already.
    #[serde(default, skip_serializing_if = "is_default")]
    pub arrival: Option<Arrival>,
    /// For a first delivery on a route that keeps them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_until: Option<Time>,
}

/// The message as the producer sent it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Arrival {
    pub sent_at: Time,
    pub body: Content,
    /// The attributes as JSON: they can be as large as a body.
    pub attributes: Content,
    /// There if it came by the ordered queue.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fifo: Option<FifoPlace>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "command")]
enum CaptureCommand {
    MarkMessageAsFailed(Mark),
    MarkMessageAsDelivered(Mark),
}

impl Mark {
    /// The id that SQS gave the message, if it was delivered to a queue.
    pub fn message_id(&self) -> Option<&str> {
        let kept = self.progress.done.values().filter(|_| self.route.as_deref().is_some_and(Recipient::is_route));
        kept.filter_map(|values| values.get(MESSAGE_ID)).map(String::as_str).next()
    }

    pub fn into_message(self) -> Message {
        Message::new(format::encode(&match self.ending.verdict {
            Verdict::Delivered => CaptureCommand::MarkMessageAsDelivered(self),
            _ => CaptureCommand::MarkMessageAsFailed(self),
        }))
    }

    pub fn read(message: &Message) -> Result<Mark, FormatError> {
        let (CaptureCommand::MarkMessageAsFailed(mark) | CaptureCommand::MarkMessageAsDelivered(mark)) =
            format::decode(&message.body)?;
        Ok(mark)
    }
}

/// The type counts too: one event sent to two routes under one id is two messages, and neither may be dropped.
pub fn fingerprint(message_type: &str, body: &str) -> String {
    digest(&[message_type, body])
}

/// The id for a message whose own id belongs to another.
pub fn conflict_id(id: &str, fingerprint: &str) -> String {
    format!("{id}~{}", fingerprint.get(..12).unwrap_or(fingerprint))
}

/// The id that the message came with, whether or not its record has a [`conflict_id`].
pub fn own_id<'a>(id: &'a str, fingerprint: &str) -> &'a str {
    id.strip_suffix(&conflict_id("", fingerprint)).unwrap_or(id)
}

/// Asks a function to deliver a record's current body. It names the record and carries nothing else, so a resend fits the
/// queue whatever the size of the message, and send believes only what the record itself says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket {
    pub record: String,
    pub generation: u32,
}

/// Asks the send function to verify a record's call in doubt. It has waited the route's `after` in the retry queue.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    pub record: String,
    pub generation: u32,
}

/// A message of the send queue, as it waits in the retry queue. It is carried whole, so it keeps its id and its age.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "moved", rename_all = "snake_case")]
pub enum Moved {
    Message(Box<Received>),
    /// The same in the bucket, for one that leaves no room to be carried.
    Stored(Stored),
}

/// A harmless message that `nixie doctor` has passed from function to function, each trying its own permissions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AccessCheck {
    pub check: String,
    /// With this, the first function says only whether it can read this config. Format 1 ignores it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub config: Option<String>,
}

/// A message of nixie's own on a queue that carries others: it has one attribute, which says what it is.
pub trait Internal: Serialize + DeserializeOwned {
    const ATTRIBUTE: &str;

    fn to_message(&self) -> Message {
        Message::new(format::encode(self)).with(Self::ATTRIBUTE, "1")
    }

    fn read(message: &Message) -> Option<Result<Self, FormatError>> {
        (message.attributes.len() == 1 && message.attributes.contains_key(Self::ATTRIBUTE))
            .then(|| format::decode(&message.body))
    }
}

impl Internal for Moved {
    const ATTRIBUTE: &str = "NixieMoved";
}

impl Internal for Ticket {
    const ATTRIBUTE: &str = "NixieResend";
}

impl Internal for AccessCheck {
    const ATTRIBUTE: &str = "NixieCheck";
}

impl Internal for Question {
    const ATTRIBUTE: &str = "NixieVerify";
}

impl Internal for super::traffic::Counts {
    const ATTRIBUTE: &str = "NixieCounts";
}
