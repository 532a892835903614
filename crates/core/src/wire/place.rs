//! A message's place in a FIFO queue.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::message::Received;
use crate::text::digest;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FifoPlace {
    pub group: String,
    pub sequence: String,
}

impl Ord for FifoPlace {
    /// Sequence numbers are decimal text, so a longer one is later.
    fn cmp(&self, other: &FifoPlace) -> Ordering {
        (self.sequence.len(), &self.sequence, &self.group).cmp(&(other.sequence.len(), &other.sequence, &other.group))
    }
}

impl PartialOrd for FifoPlace {
    fn partial_cmp(&self, other: &FifoPlace) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl FifoPlace {
    pub fn of(received: &Received) -> Option<FifoPlace> {
        Some(FifoPlace { group: received.message.group.clone()?, sequence: received.sequence.clone()? })
    }

    /// The name of its line. `queue` is a dead-letter queue's ARN, or `None` for nixie's own ordered queue.
    pub fn line(&self, queue: Option<&str>) -> String {
        digest(&[queue.unwrap_or_default(), &self.group])
    }
}
