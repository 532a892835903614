//! The whole retry and parking policy.
//!
//! A call that did not succeed is tried again at once, a few times ([`choose`]). Then the message waits in its queue,
//! longer each time ([`delay`]), and also whenever its route cannot take it ([`wait_for_route`], [`wait_for_turn`]).
//! When that has gone on too long it is parked as a record ([`park`]), which the sweep releases or gives up ([`unpark`]).

use std::time::Duration;

use super::backoff::backoff;
use super::health::{Admission, Health, TroubleKind};
use super::ledger::{Progress, Verdict};
use super::{Stop, Why};
use crate::config::{Retries, Route};
use crate::destination::Meaning;
use crate::time::{MINUTE, Time};

const SECOND: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// A longer wait than this belongs in the queue, where it costs nothing and holds up nobody.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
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
    /// From the queue, after a [`delay`].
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

pub fn delay(retries: &Retries, earlier_delays: u32, asked: Option<Duration>, jitter: f64) -> Duration {
    backoff(retries.first_delay, retries.max_delay, earlier_delays, jitter).max(asked.unwrap_or_default())
}

/// For a route that is down, busy or paused. The message has already looked `looks` times.
pub fn wait_for_route(route: &Route, health: &Health, looks: u32, now: Time, jitter: f64) -> Stop {
    let next_look = backoff(route.retries.first_delay, route.retries.max_delay.min(MINUTE), looks, jitter);
    let why = match (&health.paused, &health.latest_error) {
        (None, Some(error)) => Why { reason: error.without_reply(), status: error.status },
        _ => format!("Route {} is paused", route.name).into(),
    };
    let wait = match health.admission(now) {
        Admission::Wait { until } => next_look.min(until.since(now) + next_look.mul_f64(jitter / 4.0)),
        Admission::Paused => next_look.min(SECOND * 15),
        Admission::Go | Admission::Probe => SECOND,
    };
    Stop::Wait(wait, why)
}

/// For a route whose limits leave no room soon.
pub fn wait_for_turn(route: &Route, looks: u32, jitter: f64) -> Stop {
    let wait = backoff(SECOND * 2, SECOND * 20, looks, 0.0).mul_f64(jitter);
    Stop::Wait(wait, format!("Waiting its turn under the limits of route {}", route.name).into())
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
        Stop::End(if is_in_doubt { Verdict::Unknown } else { Verdict::Failed }, why.after("Gave up retrying"))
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
        // With everything parked, nothing else would ever find out that the service is back.
        Admission::Probe => 1,
        Admission::Wait { .. } | Admission::Paused => 0,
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
            |next_probe| Health { outage: Some(Outage { since: NOW, probes: 0, next_probe }), ..Health::default() };
        for (health, released, age, expected) in [
            (Health::default(), 59, DAY, Unpark::Release),
            (Health::default(), 60, DAY, Unpark::Stay),
            (down(NOW), 0, DAY, Unpark::Release),
            (down(NOW), 1, DAY, Unpark::Stay),
            (down(NOW + SECOND), 0, DAY, Unpark::Stay),
            (down(NOW + SECOND), 0, DAY * 7, Unpark::GiveUp),
        ] {
            assert_eq!(unpark(&test_route("limits = { rate = 1 }"), &health, released, NOW - age, NOW), expected);
        }
    }
}
