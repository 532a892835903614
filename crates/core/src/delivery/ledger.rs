//! The ledger: what has been called for one generation of one message, so that nothing is called twice.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::config::Outcome;
use crate::config::Route;
use crate::destination::http::reply::Reply;
use crate::time::{MINUTE, Time};
use crate::wire::content::Content;
use crate::wire::format::is_default;

/// An entry has to fit one table item, so it keeps the first and the latest calls, and only the last reply whole.
const MAX_CALLS: usize = 20;
const EARLIER_REPLY_BYTES: usize = 1024;
pub const MAX_KEPT_VALUE_BYTES: usize = 4096;

/// How long a service is given to finish a call that we have stopped waiting for.
const LONGEST_RUN: Duration = MINUTE.saturating_mul(5);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Call {
    pub at: Time,
    pub step: String,
    pub outcome: Outcome,
    /// Empty for a success.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reply: Option<Reply>,
    /// The function died during the call.
    #[serde(default, skip_serializing_if = "is_default")]
    pub interrupted: bool,
}

/// The calls of one attempt.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Calls {
    pub kept: Vec<Call>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub omitted: u32,
}

impl Calls {
    pub fn push(&mut self, call: Call) {
        if let Some(reply) = self.kept.last_mut().and_then(|last| last.reply.as_mut()) {
            reply.truncate(EARLIER_REPLY_BYTES);
        }
        if self.kept.len() == MAX_CALLS {
            self.kept.remove(MAX_CALLS / 2);
            self.omitted += 1;
        }
        self.kept.push(call);
    }

    pub fn last_reply(&self) -> Option<&Reply> {
        self.kept.last()?.reply.as_ref()
    }
}

/// How the route looked at the first call. The message keeps to this when the config changes under it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin {
    pub route: String,
    pub idempotent: bool,
    pub steps: Vec<String>,
}

impl Pin {
    pub fn of(route: &Route) -> Pin {
        let steps = route.steps.iter().map(|step| step.name.clone()).collect();
        Pin { route: route.name.clone(), idempotent: route.idempotent, steps }
    }
}

/// How far along its route a message is. It passes from the ledger to the record and back on each resend.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    #[serde(default, skip_serializing_if = "is_default")]
    pub pin: Option<Pin>,
    /// The steps that succeeded, each with the values it kept.
    #[serde(default, skip_serializing_if = "is_default")]
    pub done: BTreeMap<String, BTreeMap<String, String>>,
    /// Steps that succeeded with no readable reply, so that the values they should have kept are not known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unread: Vec<String>,
    /// The step whose call may have landed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub in_doubt: Option<String>,
    /// When its first and latest such calls began. Format 1 did not say.
    #[serde(default, skip_serializing_if = "is_default")]
    pub doubted_at: Option<(Time, Time)>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub setbacks: Setbacks,
}

/// The times that a message's calls have failed and it has had to wait, since it was sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setbacks {
    pub count: u32,
    pub latest: Time,
    /// How many of them came after another message was delivered.
    pub alone: u32,
}

impl Progress {
    /// Looks up `STEP.NAME`.
    pub fn value(&self, name: &str) -> Option<&str> {
        let (step, name) = name.split_once('.')?;
        self.done.get(step)?.get(name).map(String::as_str)
    }

    /// Whether a call that may have landed can be made again. Both then and now must say so.
    pub fn may_repeat(&self, route: &Route) -> bool {
        route.idempotent && self.pin.as_ref().is_none_or(|pin| pin.idempotent)
    }

    /// Notes a call to `step` that began `at` and may have landed.
    pub fn doubt(&mut self, step: &str, at: Time) {
        self.doubted_at = Some((self.doubted_at.map_or(at, |(first, _)| first), at));
        self.in_doubt = Some(step.into());
    }

    pub fn clear_doubt(&mut self) {
        (self.in_doubt, self.doubted_at) = (None, None);
    }

    /// Whether the service may have forgotten the key of the call in doubt, and so would apply it again.
    pub fn key_has_expired(&self, route: &Route, sent_at: Time, now: Time) -> bool {
        let first = self.doubted_at.map_or(sent_at, |(first, _)| first);
        // The margin is for clocks that disagree, and for the call's own way there.
        self.in_doubt.is_some() && now.since(first) >= route.key_lifetime().mul_f64(0.99)
    }

    /// Whether a 409 can still mean that the call in doubt is running.
    pub fn may_be_running(&self, sent_at: Time, now: Time) -> bool {
        let latest = self.doubted_at.map_or(sent_at, |(_, latest)| latest);
        self.in_doubt.is_some() && now.since(latest) < LONGEST_RUN
    }

    /// The pinned steps that have still to run.
    pub fn remaining(&self) -> impl Iterator<Item = &String> {
        self.pin.iter().flat_map(|pin| &pin.steps).filter(|name| !self.done.contains_key(*name))
    }

    /// For a message that may have got further than is known.
    pub fn doubt_next_step(&mut self, route: Option<&Route>) {
        self.pin = self.pin.take().or(route.map(Pin::of));
        let next = self.remaining().next().cloned();
        self.in_doubt = Some(next.unwrap_or_default());
    }

    /// Takes over a step that `other` knows to have succeeded, with what it kept or could not read.
    pub fn adopt(&mut self, other: &Progress, step: &str) {
        let Some(values) = other.done.get(step).filter(|_| !self.done.contains_key(step)) else { return };
        self.done.insert(step.into(), values.clone());
        self.unread.extend(other.unread.iter().find(|unread| *unread == step).cloned());
    }

    /// Where a person's resend starts: on the route as it is now, past the steps that succeeded. The second value names
    /// a step that succeeded and that the route no longer has, which may therefore be called again under another name.
    pub fn repinned(&self, route: &Route) -> (Progress, Option<String>) {
        let same_route = self.pin.as_ref().is_none_or(|pin| pin.route == route.name);
        let (done, lost): (BTreeMap<_, _>, _) =
            self.done.clone().into_iter().partition(|(name, _)| same_route && route.step(name).is_some());
        let progress = Progress { pin: Some(Pin::of(route)), done, unread: self.unread.clone(), ..Progress::default() };
        (progress, lost.into_keys().next())
    }

    /// With no step done and no call in doubt, nothing ties the message to a route that has since changed.
    pub fn unpin_if_free(&mut self, route: &Route) {
        if self.done.is_empty() && self.in_doubt.is_none() && self.misfit(route).is_some() {
            self.pin = None;
        }
    }

    /// Why the message cannot go on along `route` from here.
    pub fn misfit(&self, route: &Route) -> Option<String> {
        let pin = self.pin.as_ref()?;
        if pin.route != route.name {
            return Some(format!(
                "The message began on route {}, but its type now goes to route {}",
                pin.route, route.name
            ));
        }
        let gone = self.remaining().find(|name| route.step(name).is_none())?;
        Some(format!("Route {} no longer has the step {gone}, which this message had still to run", route.name))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Delivered,
    Failed,
    Unknown,
    /// Parked in the table, for the sweep to release.
    Waiting,
    /// Not tried: it has joined its line.
    Held,
}

/// How an attempt ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    pub verdict: Verdict,
    pub at: Time,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub status: Option<u16>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// No call is in progress.
    #[default]
    Open,
    /// A call is being made. Only the write that made the claim can be followed by another until it lapses.
    Claimed {
        step: String,
        /// Format 1 did not say.
        #[serde(default, skip_serializing_if = "is_default")]
        since: Option<Time>,
        until: Time,
    },
    Closed(Ending),
}

/// How to make a document again from its message: by a route's template in one version of the config.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recipe {
    pub config: u32,
    pub route: String,
    pub sha256: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// Tells a repeat of the message from another message with the same id.
    pub fingerprint: String,
    pub phase: Phase,
    #[serde(default, skip_serializing_if = "is_default")]
    pub progress: Progress,
    /// What the route's template made of the message.
    #[serde(default, skip_serializing_if = "is_default")]
    pub snapshot: Option<Content>,
    /// In place of a large snapshot while there is no record, since nothing would remove that from the bucket.
    #[serde(default, skip_serializing_if = "is_default")]
    pub recipe: Option<Recipe>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub calls: Calls,
    /// Where format 1 counted its setbacks.
    #[serde(default, skip_serializing_if = "is_default")]
    pub waits: u32,
    /// When the next retry is due.
    #[serde(default, skip_serializing_if = "is_default")]
    pub not_before: Time,
    /// Whether capture must hear of the ending. A first delivery has no record to update.
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs_mark: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub about: About,
}

/// For whoever asks after a message that has no record. Format 1 did not say.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct About {
    pub route: String,
    pub sent_at: Time,
    /// It has gone back to its queue, because its call failed or its route is down or paused.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_retrying: bool,
}

impl Entry {
    pub fn ended_unknown_at(&self, step: &str) -> bool {
        matches!(self.phase, Phase::Closed(Ending { verdict: Verdict::Unknown, .. }))
            && self.progress.in_doubt.as_deref() == Some(step)
    }

    /// Without bodies and replies. It is still enough to recognise a duplicate of a finished message.
    pub fn without_evidence(&self) -> Entry {
        let phase = match &self.phase {
            Phase::Closed(ending) => Phase::Closed(Ending { reason: String::new(), ..ending.clone() }),
            other => other.clone(),
        };
        Entry { fingerprint: self.fingerprint.clone(), phase, about: self.about.clone(), ..Entry::default() }
    }

    /// What is kept once its record is purged. It must be closed, or a late copy of the message would be sent again.
    pub fn purged(&self, at: Time) -> Entry {
        let mut entry = self.without_evidence();
        if !matches!(entry.phase, Phase::Closed(_)) {
            entry.phase = Phase::Closed(Ending { verdict: Verdict::Unknown, at, reason: String::new(), status: None });
        }
        entry
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::content::Bytes;

    #[test]
    fn a_step_that_is_adopted_keeps_the_fact_that_its_reply_was_unread() {
        let done = [("a".to_owned(), BTreeMap::new())].into();
        let late = Progress { done, unread: vec!["a".into()], ..Progress::default() };
        let mut progress = Progress::default();
        for step in ["a", "a", "b"] {
            progress.adopt(&late, step);
        }
        assert_eq!(progress, late);
    }

    #[test]
    fn a_long_attempt_keeps_its_first_and_latest_calls_and_one_whole_reply() {
        let mut calls = Calls::default();
        for at in 0..100 {
            let reply = Some(Reply { body: Bytes(vec![b'x'; 5000]), ..Reply::default() });
            calls.push(Call {
                at: Time(at),
                step: "s".into(),
                outcome: Outcome::Retry,
                reason: String::new(),
                reply,
                interrupted: false,
            });
        }
        let times: Vec<_> = calls.kept.iter().map(|call| call.at.0).collect();
        assert_eq!((times, calls.omitted), ((0..10).chain(90..100).collect(), 80));
        let cut = calls.kept.iter().filter(|call| call.reply.as_ref().unwrap().cut).count();
        assert_eq!((cut, calls.last_reply().unwrap().body.0.len()), (19, 5000));
    }
}
