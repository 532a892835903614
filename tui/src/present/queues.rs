//! Queues and the messages that are still in them.

use nixie_core::dead_letter::queues::Sign;
use nixie_core::dead_letter::{self, Opened};
use nixie_core::wire::message::{Received, queue_name};
use nixie_core::wire::recipient::Recipient;
use nixie_engine::survey::Surveyed;

pub const PEEKING: &str = "Peeking leaves every message in its queue, and raises its receive count.";

/// Where its dead letters come from.
pub fn sources(queue: &Surveyed) -> String {
    match queue.queue.sign {
        Sign::Redrive => Vec::from_iter(queue.queue.sources.iter().map(|arn| queue_name(arn))).join(", "),
        Sign::Name => "(named like a dead-letter queue)".into(),
        Sign::Hint => "(may be a dead-letter queue, by its name)".into(),
        Sign::None => "-".into(),
    }
}

pub struct Peeked {
    pub received: Received,
    pub opened: Opened,
}

impl Peeked {
    pub fn new(received: Received) -> Peeked {
        Peeked { opened: dead_letter::open(&received, None), received }
    }

    pub fn payload(&self) -> &str {
        self.opened.payload.as_ref().unwrap_or(&self.received.message.body)
    }

    /// Each with its name. Those that it does not have are left out.
    pub fn facts(&self) -> Vec<(String, String)> {
        let Peeked { received, opened } = self;
        let facts = [
            ("Type", opened.message_type.clone()),
            ("Reason", opened.reason.clone()),
            ("Meant for", opened.origin.meant_for().map(|to| Recipient::of(to).to_string()).unwrap_or_default()),
            ("Envelope", opened.origin.envelope()),
            ("Group", received.message.group.clone().unwrap_or_default()),
        ];
        let attributes = received.message.attributes.iter().map(|(name, it)| (format!("@{name}"), it.display()));
        facts
            .into_iter()
            .map(|(name, fact)| (name.into(), fact))
            .chain(attributes)
            .filter(|(_, it)| !it.is_empty())
            .collect()
    }
}
