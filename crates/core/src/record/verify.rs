//! Settles doubt by asking the service: whom to ask about what, and what follows from the answer.

use serde::{Deserialize, Serialize};

use super::{HistoryEntry, Record, State};
use crate::config::{Config, Outcome, Route, Step, Verify};
use crate::delivery::ledger::Call;
use crate::delivery::mark::own_id;
use crate::time::Time;
use crate::wire::content::Stored;
use crate::wire::format::is_default;

const MOST_RETRIES: u8 = 3;

/// What has come of asking, since a person or the producer last sent it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verified {
    /// The digest of a `verify` that has left it for a person. Only a changed one asks again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub given_up: Option<String>,
    /// The history has a lookup that failed, and needs no more of them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_unanswered: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub retries: u8,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Finding {
    /// With a time, it goes on by itself, and the sweep checks then that it did.
    Settled { landed: bool, goes_on: Option<Time> },
    /// With the digest of the `verify`.
    ForAPerson(String),
    /// It is asked again later.
    Unanswered,
}

impl Record {
    /// Whether it lies in doubt, with nothing on its way.
    pub fn rests_in_doubt(&self) -> bool {
        self.summary.doubtful
            && matches!(self.summary.state, State::Unknown | State::Failed)
            && self.detail.origin.is_none()
    }
}

/// Whom to ask, if anyone is still to be asked.
pub fn due<'a>(record: &Record, config: &'a Config) -> Option<(&'a Route, &'a Step, &'a Verify)> {
    let Record { summary, detail } = record;
    let route = config.route_for(&summary.message_type).filter(|_| record.rests_in_doubt())?;
    let step = route.step(detail.doubted_step.as_ref()?).filter(|_| detail.progress.misfit(route).is_none())?;
    let verify = step.verify.as_ref().filter(|it| detail.verified.given_up != Some(it.digest()))?;
    Some((route, step, verify))
}

/// The body that the calls in doubt carried. The error says why no one question can settle them.
pub fn doubted_body<'a>(record: &'a Record, history: &'a [HistoryEntry]) -> Result<&'a Stored, &'static str> {
    let Record { summary, detail } = record;
    if own_id(&summary.id, &detail.fingerprint) != &*summary.id {
        return Err("another message has its id, and the answer could be about that one");
    }
    let (mut body, mut doubted) = (&detail.body, Vec::new());
    for entry in history.iter().rev().take_while(|entry| !entry.kind.ends_doubt()) {
        let calls = entry.calls.kept.iter().filter(|call| call.outcome == Outcome::Unknown && !entry.kind.is_remark());
        // A step that has succeeded since is in no doubt.
        let is_open = |call: &&Call| {
            Some(&call.step) == detail.doubted_step.as_ref() || !detail.progress.done.contains_key(&call.step)
        };
        doubted.extend(calls.filter(is_open).map(|call| (body, &call.step)));
        body = entry.revision.as_ref().map_or(body, |revision| &revision.before);
    }
    doubted.dedup();
    match doubted[..] {
        [(body, step)] if Some(step) == detail.doubted_step.as_ref() => Ok(body),
        [] => Err("nixie has no note of the call"),
        _ => Err("several different calls are in doubt"),
    }
}

pub struct Answer<'a> {
    /// By the rules, if one held.
    pub outcome: Option<Outcome>,
    pub status: Option<u16>,
    pub asked_about: &'a Stored,
    /// Nothing of its line is open in front of it.
    pub is_first: bool,
    pub now: Time,
}

/// With the words for the history.
pub fn finding(record: &Record, route: &Route, verify: &Verify, answer: Answer, due: Time) -> (Finding, &'static str) {
    let Record { summary, detail } = record;
    let is_edited = *answer.asked_about != detail.body;
    let is_old = answer.now.since(detail.sent_at) > route.retries.give_up_after;
    let obstacle = match () {
        () if is_edited => Some("it did not land, and has been edited since; resend it"),
        () if summary.state != State::Unknown => Some("it did not land, and a later call failed"),
        () if is_old => Some("it did not land, and is older than give_up_after; resend it"),
        () if !answer.is_first || detail.restored => Some("it did not land, and is out of its turn; resend it"),
        () => None,
    };
    let settled = |landed, goes_on: bool| Finding::Settled { landed, goes_on: goes_on.then_some(due) };
    let for_a_person = Finding::ForAPerson(verify.digest());
    let may_pass = |status: u16| matches!(status, 401 | 408 | 425 | 429 | 500..);
    match (answer.outcome, obstacle) {
        (Some(Outcome::Delivered), _) if is_edited => (for_a_person, "it landed as it was before the edit"),
        (Some(Outcome::Delivered), _) => (settled(true, obstacle.is_none()), "it landed"),
        (Some(Outcome::Retry), Some(why)) => (settled(false, false), why),
        // The service has answered it, and would answer the same.
        (Some(Outcome::Retry), _) if summary.status.is_some_and(|it| !may_pass(it) && !(300..400).contains(&it)) => {
            (settled(false, false), "it did not land, although the service answered")
        }
        (Some(Outcome::Retry), _) if detail.verified.retries >= MOST_RETRIES => {
            (settled(false, false), "it did not land, and has been sent again three times")
        }
        (Some(Outcome::Retry), _) => (settled(false, true), "it did not land, so it is sent again"),
        (None, _) if answer.status.is_none_or(may_pass) && !is_old => {
            (Finding::Unanswered, "the lookup failed, and will be tried again")
        }
        (None, _) => (for_a_person, "no rule fits the answer"),
        _ => (for_a_person, "a rule leaves it for a person"),
    }
}
