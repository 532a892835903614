//! The whole retry and parking policy.
//!
//! A call that did not succeed is tried again at once, a few times ([`choose`]). Then the message waits in its queue,
//! longer each time, unless it is the message itself that is at fault ([`after_setback`]). It also waits whenever its
//! route cannot take it ([`wait_for_route`]).
//! When that has gone on too long it is parked as a record ([`park`]), which the sweep releases or gives up ([`unpark`]).

use std::time::Duration;

use super::backoff::backoff;
use super::health::{Admission, Caller, Health, TroubleKind, grace};
use super::ledger::{Entry, Progress, Verdict};
use super::{Stop, Why};
use crate::config::{Retries, Route};
use crate::destination::Meaning;
use crate::time::{MINUTE, Time};

const SECOND: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// A longer wait than this belongs in the queue, where it costs nothing and holds up nobody.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// A message that has failed so often, with others delivered in between each time, goes to a person.
const POISON: u32 = 4;
/// One that has failed so often on a route that is not down is parked early, so that it shows in the list.
const WORTH_LISTING: u32 = 4;
/// A queue can hide only 120,000 messages, so a great backlog is released over several sweeps.
const MAX_RELEASES: usize = 10_000;

/// What came of one call.
#[derive(Clone, Copy, Debug)]
pub struct Tried {
    pub meaning: Meaning,
    pub retry_after: Option<Duration>,
    /// The credentials have been loaded again, and are different now.
    pub has_new_credentials: bool,
}

impl From<Meaning> for Tried {
    fn from(meaning: Meaning) -> Tried {
        Tried { meaning, retry_after: None, has_new_credentials: false }
    }
}

#[derive(Clone, Copy)]
pub struct Situation<'a> {
    pub route: &'a Route,
    pub progress: &'a Progress,
    pub sent_at: Time,
    pub now: Time,
    /// In this invocation.
    pub time_left: Duration,
    /// From 0 to 1.
    pub jitter: f64,
    pub breaker_is_open: bool,
    /// The immediate retries of this step so far.
    pub retried: u32,
    pub has_tried_new_credentials: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    Succeeded,
    WithNewCredentials,
    /// In this invocation, after this pause.
    AtOnce(Duration),
    /// From the queue, as [`after_setback`] says.
    Later,
    End(Verdict),
}

pub fn choose(tried: Tried, situation: Situation) -> Choice {
    let Situation { route, progress, .. } = situation;
    match tried.meaning {
        Meaning::Delivered => Choice::Succeeded,
        Meaning::Conflict if progress.may_be_running(situation.sent_at, situation.now) => Choice::Later,
        Meaning::Conflict if progress.in_doubt.is_some() => Choice::End(Verdict::Unknown),
        Meaning::Conflict | Meaning::Rejected => Choice::End(Verdict::Failed),
        Meaning::Refused => Choice::End(Verdict::Unknown),
        Meaning::Unknown if !progress.may_repeat(route) => Choice::End(Verdict::Unknown),
        Meaning::Unauthorized if tried.has_new_credentials && !situation.has_tried_new_credentials => {
            Choice::WithNewCredentials
        }
        // Each try brings the account nearer to being locked.
        Meaning::Unauthorized => Choice::Later,
        // A probe is one call, and calls that were under way when the breaker opened stop too.
        Meaning::Unknown | Meaning::NotApplied if situation.breaker_is_open => Choice::Later,
        Meaning::Unknown | Meaning::NotApplied => {
            let (retried, allowed) = (situation.retried, route.retries.immediate);
            pause(retried, allowed, tried.retry_after, situation.time_left, situation.jitter)
                .map_or(Choice::Later, Choice::AtOnce)
        }
    }
}

/// The wait before an immediate retry, if there is to be one. Calls to AWS go by this too.
pub fn pause(
    retried: u32,
    allowed: u32,
    asked: Option<Duration>,
    time_left: Duration,
    jitter: f64,
) -> Option<Duration> {
    let pause = backoff(FIRST_PAUSE, LONGEST_PAUSE, retried, jitter).max(asked.unwrap_or_default());
    (retried < allowed && pause <= LONGEST_PAUSE && pause < time_left).then_some(pause)
}

/// What a call that is not retried at once says against its route. Any definite answer says nothing.
pub fn trouble(meaning: Meaning, may_repeat: bool) -> Option<TroubleKind> {
    match meaning {
        Meaning::Delivered | Meaning::Rejected | Meaning::Conflict | Meaning::Refused => None,
        Meaning::Unknown if !may_repeat => Some(TroubleKind::Uncertain),
        Meaning::Unauthorized => Some(TroubleKind::Unauthorized),
        Meaning::Unknown | Meaning::NotApplied => Some(TroubleKind::Unavailable),
    }
}

/// How long the service has asked the whole route to wait.
pub fn busy_for(tried: Tried) -> Option<Duration> {
    tried.retry_after.filter(|wait| *wait > LONGEST_PAUSE && tried.meaning == Meaning::NotApplied)
}

pub struct Setback<'a> {
    pub tried: Tried,
    pub why: Why,
    pub retries: &'a Retries,
    pub breaker_is_open: bool,
    /// When another message of the route was last known to be delivered.
    pub others_delivered_at: Time,
    pub now: Time,
    pub jitter: f64,
}

/// For a call that is to be retried later. It notes in the entry when.
pub fn after_setback(entry: &mut Entry, setback: Setback) -> Stop {
    let Setback { tried, why, retries, breaker_is_open, others_delivered_at, now, jitter } = setback;
    let setbacks = &mut entry.progress.setbacks;
    // A throttle, a refused password or a connection that was never made says nothing of the message.
    let may_be_its_fault = tried.meaning == Meaning::Unknown || why.status.is_some_and(|status| status >= 500);
    setbacks.alone += u32::from(may_be_its_fault && setbacks.count > 0 && others_delivered_at > setbacks.latest);
    let wait = backoff(retries.first_delay, retries.max_delay, setbacks.count, jitter)
        .max(tried.retry_after.unwrap_or_default());
    (setbacks.count, setbacks.latest, entry.not_before) = (setbacks.count + 1, now, now + wait);
    if setbacks.alone >= POISON {
        Stop::End(
            for_a_person(entry.progress.in_doubt.is_some()),
            why.after("It keeps failing while others are delivered"),
        )
    } else if setbacks.count >= WORTH_LISTING && tried.meaning == Meaning::Unknown && !breaker_is_open {
        Stop::End(Verdict::Waiting, why)
    } else {
        Stop::Wait(wait, why)
    }
}

fn for_a_person(is_in_doubt: bool) -> Verdict {
    if is_in_doubt { Verdict::Unknown } else { Verdict::Failed }
}

/// For a route that is down, busy or paused. The message has already looked `looks` times.
pub fn wait_for_route(route: &Route, health: &Health, caller: Caller, looks: u32, now: Time, jitter: f64) -> Stop {
    let next_look = backoff(route.retries.first_delay, route.retries.max_delay.min(MINUTE), looks, jitter);
    let why = match (&health.paused, &health.latest_error) {
        (None, Some(error)) => Why { reason: error.without_reply(), status: error.status },
        _ => format!("Route {} is paused", route.name).into(),
    };
    let spread = grace(&route.retries).mul_f64(jitter / 2.0);
    let wait = match health.admission_for(caller, &route.retries, now) {
        Admission::Wait { until } => next_look.min(until.since(now) + spread),
        Admission::Paused => next_look.min(SECOND * 15),
        Admission::Go | Admission::Probe => SECOND,
    };
    Stop::Wait(wait.max(SECOND), why)
}

#[derive(Clone, Copy)]
pub struct Age {
    /// When the producer or a person sent it.
    pub sent_at: Time,
    /// When it was last put on a queue.
    pub queued_at: Time,
    pub now: Time,
}

/// Turns a wait into an ending if the message has waited long enough, and otherwise cuts it off at that time.
pub fn park(stop: Stop, retries: &Retries, age: Age, is_in_doubt: bool) -> Stop {
    let Stop::Wait(wait, why) = stop else { return stop };
    let (give_up_at, park_at) = (age.sent_at + retries.give_up_after, age.queued_at + retries.park_after);
    if age.now >= give_up_at {
        Stop::End(for_a_person(is_in_doubt), why.after("Gave up retrying"))
    } else if age.now >= park_at {
        Stop::End(Verdict::Waiting, why)
    } else {
        Stop::Wait(wait.min(park_at.min(give_up_at).since(age.now)), why)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unpark {
    Release,
    GiveUp,
    Stay,
}

/// What one sweep does with a parked message, when it has already `released` so many of the route's.
pub fn unpark(route: &Route, health: &Health, released: usize, sent_at: Time, now: Time) -> Unpark {
    let allowed = match health.admission(now) {
        Admission::Go => route.limits.rate.map_or(MAX_RELEASES, |rate| MAX_RELEASES.min((rate * 60.0).ceil() as usize)),
        // The sweep chooses a probe by itself, since that must not be simply the oldest.
        Admission::Probe | Admission::Wait { .. } | Admission::Paused => 0,
    };
    if now.since(sent_at) >= route.retries.give_up_after {
        Unpark::GiveUp
    } else if released < allowed {
        Unpark::Release
    } else {
        Unpark::Stay
    }
}

#[cfg(test)]
mod tests {
    use super::super::health::Outage;
    use super::super::test_route;
    use super::*;
    use crate::time::DAY;

    const NOW: Time = Time(1_000_000_000);

    #[test]
    fn each_meaning_has_its_choice() {
        use {Choice::*, Meaning::*};
        let (plain, keyed, sure) = (test_route(""), test_route("idempotent = true"), Progress::default());
        let doubted =
            |ago| Progress { in_doubt: Some("send".into()), doubted_at: Some((NOW - ago, NOW - ago)), ..sure.clone() };
        let (just_doubted, long_doubted) = (doubted(SECOND), doubted(MINUTE * 6));
        let first = Situation {
            route: &plain,
            progress: &sure,
            sent_at: NOW,
            now: NOW,
            time_left: MINUTE,
            jitter: 0.0,
            breaker_is_open: false,
            retried: 0,
            has_tried_new_credentials: false,
        };
        let asking = |seconds| Tried { retry_after: Some(SECOND * seconds), ..NotApplied.into() };
        let renewed = Tried { has_new_credentials: true, ..Unauthorized.into() };
        for (tried, situation, expected) in [
            (Delivered.into(), first, Succeeded),
            (Rejected.into(), first, End(Verdict::Failed)),
            (Refused.into(), Situation { route: &keyed, ..first }, End(Verdict::Unknown)),
            (Unknown.into(), first, End(Verdict::Unknown)),
            (Unknown.into(), Situation { route: &keyed, ..first }, AtOnce(FIRST_PAUSE)),
            (Conflict.into(), first, End(Verdict::Failed)),
            (Conflict.into(), Situation { route: &keyed, progress: &just_doubted, ..first }, Later),
            (Conflict.into(), Situation { route: &keyed, progress: &long_doubted, ..first }, End(Verdict::Unknown)),
            (NotApplied.into(), Situation { retried: 2, ..first }, AtOnce(FIRST_PAUSE * 4)),
            (NotApplied.into(), Situation { retried: 3, ..first }, Later),
            (NotApplied.into(), Situation { breaker_is_open: true, ..first }, Later),
            (NotApplied.into(), Situation { time_left: FIRST_PAUSE, ..first }, Later),
            (asking(2), first, AtOnce(SECOND * 2)),
            (asking(3), first, Later),
            (Unauthorized.into(), first, Later),
            (renewed, first, WithNewCredentials),
            (renewed, Situation { has_tried_new_credentials: true, ..first }, Later),
        ] {
            assert_eq!(choose(tried, situation), expected, "{tried:?}");
        }
    }

    #[test]
    fn a_message_that_fails_alone_is_listed_and_one_that_fails_among_successes_goes_to_a_person() {
        for (meaning, status, breaker_is_open, others_pass, expected) in [
            (Meaning::Unknown, 500, false, false, Some((4, Verdict::Waiting))),
            (Meaning::Unknown, 500, true, false, None),
            (Meaning::NotApplied, 503, false, false, None),
            (Meaning::NotApplied, 503, false, true, Some((5, Verdict::Failed))),
            (Meaning::NotApplied, 429, false, true, None),
        ] {
            let mut entry = Entry::default();
            let ending = (1..20).find_map(|round| {
                let (now, retries) = (NOW + MINUTE * round, &Retries::default());
                let others_delivered_at = if others_pass { now - SECOND } else { NOW };
                let (tried, why) = (meaning.into(), Why { reason: String::new(), status: Some(status) });
                let setback = Setback { tried, why, retries, breaker_is_open, others_delivered_at, now, jitter: 0.0 };
                if let Stop::End(verdict, _) = after_setback(&mut entry, setback) {
                    Some((round, verdict))
                } else {
                    None
                }
            });
            assert_eq!(ending, expected, "{meaning:?} {status}");
        }
    }

    #[test]
    fn a_wait_is_cut_short_then_parked_then_given_up() {
        let why = || Why::from("Busy".to_owned());
        let gave_up = || Why::from("Gave up retrying: Busy".to_owned());
        for (sent, queued, is_in_doubt, expected) in [
            (MINUTE, MINUTE, false, Stop::Wait(MINUTE * 5, why())),
            (MINUTE * 14, MINUTE * 14, false, Stop::Wait(MINUTE, why())),
            (MINUTE * 15, MINUTE * 15, true, Stop::End(Verdict::Waiting, why())),
            (DAY, MINUTE, false, Stop::Wait(MINUTE * 5, why())),
            (DAY * 7, MINUTE, false, Stop::End(Verdict::Failed, gave_up())),
            (DAY * 7, MINUTE, true, Stop::End(Verdict::Unknown, gave_up())),
        ] {
            let age = Age { sent_at: NOW - sent, queued_at: NOW - queued, now: NOW };
            assert_eq!(park(Stop::Wait(MINUTE * 5, why()), &Retries::default(), age, is_in_doubt), expected);
        }
    }

    #[test]
    fn a_sweep_releases_what_the_route_can_take() {
        let down =
            |next_probe| Health { outage: Some(Outage { next_probe, ..Outage::default() }), ..Health::default() };
        for (health, released, age, expected) in [
            (Health::default(), 59, DAY, Unpark::Release),
            (Health::default(), 60, DAY, Unpark::Stay),
            (down(NOW), 0, DAY, Unpark::Stay),
            (down(NOW + SECOND), 0, DAY, Unpark::Stay),
            (down(NOW + SECOND), 0, DAY * 7, Unpark::GiveUp),
        ] {
            assert_eq!(unpark(&test_route("limits = { rate = 1 }"), &health, released, NOW - age, NOW), expected);
        }
    }
}
