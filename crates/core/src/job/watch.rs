//! A queue takes any message, so a return proves nothing until its consumer has had time to fail on it.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{FAILURES_TO_PAUSE, Job, JobState, Stopped};
use crate::time::{MINUTE, Time};
use crate::wire::format::is_default;

/// For a dead letter to be moved and captured, and for a queue's counts to catch up.
const LAG: Duration = Duration::from_secs(15);
const LONGEST: Duration = MINUTE.saturating_mul(15);
/// Lambda tries an event again after one minute, and after two more.
const FUNCTION_RETRIES: Duration = MINUTE.saturating_mul(4);
/// Where nothing says when a consumer gives up. NServiceBus does after a minute.
const UNKNOWN_RETRIES: Duration = Duration::from_secs(75);

/// How long a message can take to be dead-lettered again. `tries` is a queue's redrive policy: how many, and how far apart.
pub fn patience(is_function: bool, tries: Option<(u32, Duration)>) -> Duration {
    let otherwise = if is_function { FUNCTION_RETRIES } else { UNKNOWN_RETRIES };
    (tries.map_or(otherwise, |(count, apart)| apart.saturating_mul(count)) + LAG).min(LONGEST)
}

/// The wait for canaries that have been returned.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Watch {
    /// Where they went.
    pub recipients: BTreeSet<String>,
    /// Since when all of those have been empty.
    #[serde(default, skip_serializing_if = "is_default")]
    pub empty_since: Option<Time>,
}

impl Job {
    pub fn is_on_canaries(&self) -> bool {
        self.work.proven < self.summary.pace.canaries
    }

    /// For a canary that nixie would see come back.
    pub fn watch(&mut self, recipient: &str, until: Time) {
        if self.summary.state != JobState::Running {
            return;
        }
        self.summary.watching_until = self.summary.watching_until.max(Some(until));
        self.work.watch.recipients.insert(recipient.into());
        self.work.watch.empty_since = None;
    }

    /// `bounced` is how many of its returns have come back in all. `is_empty` if nothing is left where its canaries went.
    pub fn look(&mut self, bounced: usize, is_empty: bool, now: Time) {
        let is_on_canaries = self.is_on_canaries();
        let Job { summary, work } = self;
        summary.bounced = summary.bounced.max(bounced);
        if summary.state != JobState::Running {
            return;
        }
        let recent = summary.bounced.saturating_sub(work.bounced_before);
        let allowed = (FAILURES_TO_PAUSE as usize).max(work.proven / 10);
        if recent >= if summary.watching_until.is_some() { 1 } else { allowed } {
            return summary.set_state(JobState::Paused, Some(Stopped::Bounced(recent)));
        }
        let Some(until) = summary.watching_until.filter(|_| !is_on_canaries) else { return };
        work.watch.empty_since = work.watch.empty_since.or(Some(now)).filter(|_| is_empty);
        if now >= until || work.watch.empty_since.is_some_and(|since| now.since(since) >= LAG) {
            (summary.watching_until, work.watch) = Default::default();
        }
    }
}
