//! A route's circuit breaker and pause switch, shared by every instance of the send function.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::config::Retries;
use crate::delivery::backoff::backoff;
use crate::destination::http::reply::Reply;
use crate::time::{HOUR, MINUTE, Time};
use crate::wire::Act;
use crate::wire::format::is_default;

/// Messages in a row that must fail before the breaker opens.
pub const FAILURES_TO_OPEN: u32 = 5;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Health {
    #[serde(default, skip_serializing_if = "is_default")]
    pub paused: Option<Act>,
    /// Messages in a row that met trouble.
    pub failures: u32,
    /// There while the breaker is open.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outage: Option<Outage>,
    /// The service has asked for no calls before this.
    #[serde(default, skip_serializing_if = "is_default")]
    pub busy_until: Time,
    #[serde(default, skip_serializing_if = "is_default")]
    pub latest_error: Option<Trouble>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outage {
    pub since: Time,
    pub probes: u32,
    pub next_probe: Time,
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

    /// Keeps other messages from probing until `until`, when this probe has reported or died.
    pub fn claim_probe(&mut self, until: Time) {
        if let Some(outage) = &mut self.outage {
            outage.next_probe = until;
        }
    }

    /// The step to ping with a harmless request before a real message is risked as the probe. A ping can be wrong
    /// about the service, so a message is risked once an hour whatever it says.
    pub fn step_to_ping(&self, now: Time) -> Option<&str> {
        let error = self.latest_error.as_ref()?;
        (error.kind == TroubleKind::Uncertain && now.since(error.at) < HOUR).then_some(&error.step)
    }

    /// The service gave a definite answer, even if it was a rejection.
    pub fn answered(&mut self) {
        self.failures = 0;
        self.outage = None;
        self.forget_reply();
    }

    /// So that its words outlive neither the delivery nor the record of the message that it answered.
    pub fn forget_reply(&mut self) {
        if let Some(error) = &mut self.latest_error {
            error.reason = error.without_reply();
        }
    }

    pub fn failed(&mut self, trouble: Trouble, was_probe: bool, retries: &Retries) {
        self.failures = self.failures.saturating_add(1);
        if self.outage.is_none() && (self.failures >= FAILURES_TO_OPEN || trouble.kind == TroubleKind::Unauthorized) {
            let next_probe = trouble.at + probe_interval(retries, 0, trouble.kind);
            self.outage = Some(Outage { since: trouble.at, probes: 0, next_probe });
        } else if was_probe {
            self.probe_failed(trouble.at, trouble.kind, retries);
        }
        self.latest_error = Some(trouble);
    }

    pub fn probe_failed(&mut self, now: Time, kind: TroubleKind, retries: &Retries) {
        if let Some(outage) = &mut self.outage {
            outage.probes += 1;
            outage.next_probe = now + probe_interval(retries, outage.probes, kind);
        }
    }
}

fn probe_interval(retries: &Retries, probes: u32, kind: TroubleKind) -> Duration {
    let longest = if kind == TroubleKind::Unavailable { retries.max_delay.min(MINUTE) } else { retries.max_delay };
    backoff(retries.first_delay, longest, probes, 0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fail(health: &mut Health, seconds: i64, kind: TroubleKind, was_probe: bool) {
        let trouble = Trouble { at: Time(seconds * 1000), kind, step: "s".into(), status: None, reason: "r".into() };
        health.failed(trouble, was_probe, &Retries::default());
    }

    #[test]
    fn five_in_a_row_open_the_breaker_and_any_answer_closes_it() {
        let mut health = Health::default();
        for _ in 0..FAILURES_TO_OPEN {
            assert_eq!(health.admission(Time(0)), Admission::Go);
            fail(&mut health, 0, TroubleKind::Unavailable, false);
        }
        assert_eq!(health.admission(Time(0)), Admission::Wait { until: Time(10_000) });
        assert_eq!(health.admission(Time(10_000)), Admission::Probe);
        health.answered();
        assert_eq!(health.admission(Time(0)), Admission::Go);
    }

    #[test]
    fn one_refused_password_opens_it_and_is_tried_ever_more_rarely() {
        let mut health = Health::default();
        fail(&mut health, 0, TroubleKind::Unauthorized, false);
        assert_eq!(health.word(Time(0)), "down");
        for _ in 0..10 {
            fail(&mut health, 0, TroubleKind::Unauthorized, true);
        }
        assert_eq!(health.admission(Time(0)), Admission::Wait { until: Time(900_000) });
    }
}
