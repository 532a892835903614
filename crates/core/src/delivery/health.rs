//! A route's circuit breaker and pause switch, shared by every instance of the send function.
//!
//! From its own answers, a bad message cannot be told from a service that is down. What tells them apart is another
//! message. So the breaker counts different messages, and prefers the newest untried one as its probe.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::backoff::backoff;
use crate::config::Retries;
use crate::config::Route;
use crate::destination::http::reply::Reply;
use crate::text::digest;
use crate::time::{HOUR, MINUTE, Time};
use crate::wire::Act;
use crate::wire::event::{Event, ROUTE_DOWN, ROUTE_UP, is_event};
use crate::wire::format::is_default;

/// Different messages in a row that must fail before the breaker opens.
pub const FAILURES_TO_OPEN: u32 = 5;
/// Messages that were sent within this time of each other count as one burst, and are likely to fail alike.
const BURST: Duration = Duration::from_secs(5);
/// How long a probe that is due waits for a better message to take it.
const GRACE: Duration = Duration::from_secs(10);
/// So many new arrivals are risked a minute apart, and the rest this far.
const QUICK_RISKS: u32 = 5;
const BETWEEN_RISKS: Duration = MINUTE.saturating_mul(15);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Health {
    #[serde(default, skip_serializing_if = "is_default")]
    pub paused: Option<Act>,
    /// Different messages in a row that met trouble.
    pub failures: u32,
    /// Short digests of the ids of the latest of them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failing: Vec<String>,
    /// When the newest of them was sent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failed_up_to: Time,
    /// The same for the messages that have ended such a run with an answer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub passed_up_to: Time,
    /// When a delivery last ended one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub delivered_at: Time,
    /// There while the breaker is open.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outage: Option<Outage>,
    /// The service has asked for no calls before this.
    #[serde(default, skip_serializing_if = "is_default")]
    pub busy_until: Time,
    /// Its calls take so long that they are made from the retry queue.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_slow: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub latest_error: Option<Trouble>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outage {
    pub since: Time,
    pub probes: u32,
    pub next_probe: Time,
    /// When the newest untried message that has been turned away was sent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub newest: Time,
    /// The probes that were new arrivals, and failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub risks: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_probing: bool,
    /// A person has asked for a real message to be tried.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_forced: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub latest_probe: Option<Probe>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Probe {
    pub at: Time,
    /// The message's id, or `None` for a ping.
    pub message: Option<String>,
    /// `None` if there was no reply.
    pub status: Option<u16>,
}

/// The answer to a request that changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ping {
    Up,
    /// A 500, which many services give to any request that they do not expect.
    Unclear,
    Down(Option<u16>),
}

impl Ping {
    pub fn of(status: Option<u16>) -> Ping {
        match status {
            Some(500) => Ping::Unclear,
            None | Some(502..=504) => Ping::Down(status),
            Some(_) => Ping::Up,
        }
    }
}

/// A message, as the breaker sees it.
#[derive(Clone, Copy, Debug)]
pub struct Caller<'a> {
    pub id: &'a str,
    pub sent_at: Time,
    pub has_failed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trouble {
    pub at: Time,
    pub kind: TroubleKind,
    pub step: String,
    pub status: Option<u16>,
    pub reason: String,
}

impl Trouble {
    /// A reply can quote the message that it answers, so its words go on no other message's record.
    pub fn without_reply(&self) -> String {
        let line = |status| Reply { status, ..Reply::default() }.status_line();
        self.status.map_or_else(|| self.reason.clone(), line)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TroubleKind {
    /// Trying again costs nothing.
    Unavailable,
    /// Each try brings the account nearer to being locked.
    Unauthorized,
    /// Each try turns a message into an `unknown` record.
    Uncertain,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    Go,
    /// One message may test the route, if it is the first to claim the probe.
    Probe,
    Wait {
        until: Time,
    },
    Paused,
}

impl Health {
    pub fn admission(&self, now: Time) -> Admission {
        match &self.outage {
            _ if self.paused.is_some() => Admission::Paused,
            _ if now < self.busy_until => Admission::Wait { until: self.busy_until },
            None => Admission::Go,
            Some(outage) if now >= outage.next_probe => Admission::Probe,
            Some(outage) => Admission::Wait { until: outage.next_probe },
        }
    }

    pub fn admission_for(&self, caller: Caller, retries: &Retries, now: Time) -> Admission {
        let Some(outage) = self.outage.as_ref().filter(|_| self.paused.is_none() && now >= self.busy_until) else {
            return self.admission(now);
        };
        // A later message has got through since those that fail were sent, so the trouble is probably theirs.
        if self.is_new_arrival(caller) && self.passed_up_to > self.failed_up_to + BURST {
            return Admission::Go;
        }
        let rank = match caller {
            Caller { has_failed: true, .. } => 2,
            Caller { sent_at, .. } => u32::from(sent_at + BURST < outage.newest && !outage.is_forced),
        };
        match outage.next_probe + grace(retries) * rank {
            turn if now >= turn => Admission::Probe,
            _ if outage.is_probing && now < outage.next_probe => Admission::Wait { until: now },
            turn => Admission::Wait { until: turn },
        }
    }

    /// A refused password is no message's fault, so then none is a better bet than another.
    fn is_new_arrival(&self, caller: Caller) -> bool {
        let is_about_credentials = self.latest_error.as_ref().is_some_and(|it| it.kind == TroubleKind::Unauthorized);
        !caller.has_failed && caller.sent_at > self.failed_up_to + BURST && !is_about_credentials
    }

    /// `ok`, `failing`, `busy`, `down` or `paused`.
    pub fn word(&self, now: Time) -> &'static str {
        match self {
            Health { paused: Some(_), .. } => "paused",
            _ if now < self.busy_until => "busy",
            Health { outage: Some(_), .. } => "down",
            Health { failures: 1.., .. } => "failing",
            _ => "ok",
        }
    }

    /// Notes a message that meets the open breaker. A new arrival brings the next probe forward.
    pub fn turn_away(&mut self, caller: Caller, retries: &Retries) {
        let is_new_arrival = self.is_new_arrival(caller);
        let Some(outage) = self.outage.as_mut().filter(|it| !caller.has_failed && caller.sent_at > it.newest + BURST)
        else {
            return;
        };
        outage.newest = caller.sent_at;
        if is_new_arrival && !outage.is_probing {
            let latest = outage.latest_probe.as_ref().map_or(outage.since, |probe| probe.at);
            outage.next_probe = outage.next_probe.min(latest + risk_interval(outage.risks, retries));
        }
    }

    /// Keeps other messages from probing until `until`, when this probe has reported or died.
    pub fn claim_probe(&mut self, until: Time) {
        if let Some(outage) = &mut self.outage {
            (outage.next_probe, outage.is_probing) = (until, true);
        }
    }

    /// A person knows that it is worth trying now. It is still one message that tries.
    pub fn resume(&mut self, now: Time) {
        (self.paused, self.busy_until) = Default::default();
        if let Some(outage) = &mut self.outage {
            (outage.next_probe, outage.is_probing, outage.is_forced) = (now, false, true);
        }
    }

    /// What the change from `before` tells. A route for events alone tells nothing.
    pub fn events(&self, before: &Health, route: &Route) -> Vec<Event> {
        let (kind, outage) = match (&before.outage, &self.outage) {
            _ if route.types.iter().all(|it| is_event(it)) && !route.types.is_empty() => return Vec::new(),
            (None, Some(outage)) => (ROUTE_DOWN, outage),
            (Some(outage), None) => (ROUTE_UP, outage),
            _ => return Vec::new(),
        };
        let status = self.latest_error.as_ref().and_then(|error| error.status).filter(|_| kind == ROUTE_DOWN);
        vec![Event::new(
            kind,
            "",
            serde_json::json!({ "route": route.name, "down_since": outage.since.to_string(), "status": status }),
        )]
    }

    /// The step to ping before a message is risked as the probe, where a failed call would leave that in doubt.
    pub fn step_to_ping(&self) -> Option<&str> {
        let error = self.latest_error.as_ref().filter(|_| self.outage.as_ref().is_some_and(|it| !it.is_forced))?;
        (error.kind == TroubleKind::Uncertain).then_some(&error.step)
    }

    /// Whether the message goes after that ping. A ping can be wrong, so one goes now and then whatever it says.
    pub fn risks(&self, caller: Caller, ping: Ping, retries: &Retries, now: Time) -> bool {
        let (Some(outage), Some(error)) = (&self.outage, &self.latest_error) else { return true };
        now.since(error.at)
            >= match ping {
                Ping::Up => Duration::ZERO,
                Ping::Unclear if self.is_new_arrival(caller) => risk_interval(outage.risks, retries),
                Ping::Unclear => BETWEEN_RISKS,
                Ping::Down(_) => HOUR,
            }
    }

    /// The service gave a definite answer, even if it was a rejection.
    pub fn answered(&mut self, caller: Caller, delivered_at: Option<Time>) {
        if self.failures > 0 {
            (self.failures, self.failing, self.failed_up_to, self.outage) = Default::default();
            self.passed_up_to = self.passed_up_to.max(caller.sent_at);
            self.delivered_at = delivered_at.unwrap_or(self.delivered_at);
            self.forget_reply();
        }
    }

    /// So that its words outlive neither the delivery nor the record of the message that it answered.
    pub fn forget_reply(&mut self) {
        if let Some(error) = &mut self.latest_error {
            error.reason = error.without_reply();
        }
    }

    pub fn failed(&mut self, caller: Caller, trouble: Trouble, was_probe: bool, retries: &Retries) {
        let (name, was_new_arrival) = (digest(&[caller.id])[..8].to_owned(), self.is_new_arrival(caller));
        if !self.failing.contains(&name) {
            self.failures = self.failures.saturating_add(1);
            self.failing.insert(0, name);
            self.failing.truncate(FAILURES_TO_OPEN as usize);
        }
        self.failed_up_to = self.failed_up_to.max(caller.sent_at);
        match &mut self.outage {
            None if self.failures >= FAILURES_TO_OPEN || trouble.kind == TroubleKind::Unauthorized => {
                let next_probe = trouble.at + probe_interval(retries, 0, trouble.kind);
                self.outage = Some(Outage { since: trouble.at, next_probe, ..Outage::default() });
            }
            Some(outage) if was_probe => {
                (outage.risks, outage.is_forced) = (outage.risks + u32::from(was_new_arrival), false);
                let probe = Probe { at: trouble.at, message: Some(caller.id.into()), status: trouble.status };
                outage.probe_failed(probe, trouble.kind, retries);
            }
            _ => {}
        }
        self.latest_error = Some(trouble);
    }

    pub fn ping_failed(&mut self, ping: Ping, retries: &Retries, at: Time) {
        let status = if let Ping::Down(status) = ping { status } else { Some(500) };
        let probe = Probe { at, message: None, status };
        self.outage.iter_mut().for_each(|outage| outage.probe_failed(probe.clone(), TroubleKind::Unavailable, retries));
    }
}

impl Outage {
    fn probe_failed(&mut self, probe: Probe, kind: TroubleKind, retries: &Retries) {
        (self.probes, self.is_probing) = (self.probes + 1, false);
        self.next_probe = probe.at + probe_interval(retries, self.probes, kind);
        self.latest_probe = Some(probe);
    }
}

pub(super) fn grace(retries: &Retries) -> Duration {
    GRACE.min(retries.first_delay)
}

fn risk_interval(risks: u32, retries: &Retries) -> Duration {
    match risks {
        0 => grace(retries),
        1..QUICK_RISKS => MINUTE,
        _ => BETWEEN_RISKS,
    }
}

fn probe_interval(retries: &Retries, probes: u32, kind: TroubleKind) -> Duration {
    let longest = if kind == TroubleKind::Unavailable { retries.max_delay.min(MINUTE) } else { retries.max_delay };
    backoff(retries.first_delay, longest, probes, 0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: i64) -> Time {
        Time(seconds * 1000)
    }

    fn sent(id: &str, seconds: i64) -> Caller<'_> {
        Caller { id, sent_at: at(seconds), has_failed: false }
    }

    fn fail(health: &mut Health, caller: Caller, kind: TroubleKind, was_probe: bool) {
        let trouble = Trouble { at: caller.sent_at, kind, step: "s".into(), status: None, reason: "r".into() };
        health.failed(caller, trouble, was_probe, &Retries::default());
    }

    fn open(health: &mut Health, kind: TroubleKind) {
        for id in ["a", "b", "c", "d", "e"] {
            assert_eq!(health.admission(at(0)), Admission::Go);
            fail(health, sent(id, 0), kind, false);
        }
    }

    #[test]
    fn five_different_messages_in_a_row_open_the_breaker_and_any_answer_closes_it() {
        let mut health = Health::default();
        (0..9).for_each(|_| fail(&mut health, sent("a", 0), TroubleKind::Unavailable, false));
        open(&mut health, TroubleKind::Unavailable);
        assert_eq!(health.admission(at(0)), Admission::Wait { until: at(10) });
        assert_eq!(health.admission(at(10)), Admission::Probe);
        health.answered(sent("f", 0), None);
        assert_eq!(health.admission(at(0)), Admission::Go);
    }

    #[test]
    fn one_refused_password_opens_it_and_is_tried_ever_more_rarely() {
        let mut health = Health::default();
        fail(&mut health, sent("a", 0), TroubleKind::Unauthorized, false);
        assert_eq!(health.word(at(0)), "down");
        (0..10).for_each(|_| fail(&mut health, sent("a", 0), TroubleKind::Unauthorized, true));
        health.turn_away(sent("new", 60), &Retries::default());
        assert_eq!(health.admission(at(0)), Admission::Wait { until: at(900) });
    }

    #[test]
    fn the_newest_untried_message_has_the_first_turn_to_probe() {
        let (mut health, retries) = (Health::default(), Retries::default());
        open(&mut health, TroubleKind::Unavailable);
        health.turn_away(sent("new", 6), &retries);
        for (caller, turn) in
            [(sent("new", 6), 10), (sent("old", 0), 20), (Caller { has_failed: true, ..sent("a", 0) }, 30)]
        {
            assert_eq!(health.admission_for(caller, &retries, at(9)), Admission::Wait { until: at(turn) });
            assert_eq!(health.admission_for(caller, &retries, at(turn)), Admission::Probe);
        }
    }

    #[test]
    fn old_messages_that_open_it_again_do_not_hold_up_new_ones_until_one_of_those_fails() {
        let (mut health, retries) = (Health::default(), Retries::default());
        open(&mut health, TroubleKind::Uncertain);
        health.answered(sent("healthy", 60), None);
        open(&mut health, TroubleKind::Uncertain);
        assert_eq!(health.admission_for(sent("next", 61), &retries, at(1)), Admission::Go);
        fail(&mut health, sent("next", 61), TroubleKind::Uncertain, false);
        assert_ne!(health.admission_for(sent("last", 90), &retries, at(1)), Admission::Go);
    }

    #[test]
    fn where_a_ping_tells_nothing_five_new_arrivals_are_risked_and_then_one_each_quarter_of_an_hour() {
        let (mut health, retries) = (Health::default(), Retries::default());
        open(&mut health, TroubleKind::Uncertain);
        assert!(!health.risks(sent("old", 0), Ping::Unclear, &retries, at(899)));
        assert!(!health.risks(sent("new", 60), Ping::Down(None), &retries, at(3599)));
        let risked = (1..2400).filter(|&second| {
            let goes = health.risks(sent("new", second), Ping::Unclear, &retries, at(second));
            goes.then(|| fail(&mut health, sent("new", second), TroubleKind::Uncertain, true)).is_some()
        });
        assert_eq!(risked.collect::<Vec<_>>(), [10, 70, 130, 190, 250, 1150, 2050]);
        assert!(health.step_to_ping().is_some());
        health.resume(at(2400));
        assert_eq!((health.step_to_ping(), health.admission(at(2400))), (None, Admission::Probe));
    }
}
