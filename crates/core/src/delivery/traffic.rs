//! How much each route is doing. Each instance counts for itself, and a reader adds them up.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::time::{MINUTE, Time};

const WRITE_EVERY: Duration = Duration::from_secs(10);
/// Between two writes. An instance that is busier than this will have another batch to write after.
const MOST_QUEUED: u8 = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flow {
    pub delivered: usize,
    /// Tries that failed, whether the message is retried or goes to a person.
    pub failed: usize,
}

/// What one instance has counted since its last write.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    /// Of the latest.
    pub at: Time,
    pub routes: BTreeMap<String, Flow>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub last_minute: Flow,
    /// Messages that wait in a queue to be tried again. Parked ones have records.
    pub retrying: usize,
    /// There are too many to count, and `retrying` is the least.
    pub has_more: bool,
    /// When the oldest of them was sent.
    pub oldest: Option<Time>,
}

impl std::ops::AddAssign for Flow {
    fn add_assign(&mut self, other: Flow) {
        (self.delivered, self.failed) = (self.delivered + other.delivered, self.failed + other.failed);
    }
}

/// An instance's counts, and when it may next write them.
#[derive(Default)]
pub struct Tally {
    counts: Counts,
    next_write: Time,
    queued: u8,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Outlet {
    Table,
    /// An instance does nothing between batches, so what it is too soon to write goes to the capture function.
    Queue {
        delay_seconds: u16,
    },
}

impl Tally {
    pub fn add(&mut self, route: &str, flow: Flow, at: Time) {
        let counts = &mut self.counts;
        // What is older than a minute must not pass for new.
        if at.since(counts.at) > MINUTE {
            counts.routes.clear();
        }
        if counts.at.since(at) <= MINUTE {
            *counts.routes.entry(route.into()).or_default() += flow;
            counts.at = counts.at.max(at);
        }
    }

    /// Takes over another instance's counts, or says how long they must wait. They are never passed on again, since a
    /// queue can repeat a message, and they would multiply.
    pub fn adopt(&mut self, Counts { at, routes }: Counts, now: Time) -> Result<(), Duration> {
        match () {
            () if now.since(at) > MINUTE => {}
            () if now < self.next_write => return Err(self.next_write.since(now).min(WRITE_EVERY / 3)),
            () => routes.into_iter().for_each(|(route, flow)| self.add(&route, flow, at)),
        }
        Ok(())
    }

    pub fn take(&mut self, now: Time) -> Option<(Counts, Outlet)> {
        let outlet = match () {
            () if self.counts.routes.is_empty() => return None,
            () if now >= self.next_write => {
                (self.next_write, self.queued) = (now + WRITE_EVERY, 0);
                Outlet::Table
            }
            () if self.queued == MOST_QUEUED => return None,
            () => {
                self.queued += 1;
                Outlet::Queue { delay_seconds: self.next_write.since(now).as_secs() as u16 + 1 }
            }
        };
        Some((std::mem::take(&mut self.counts), outlet))
    }
}
