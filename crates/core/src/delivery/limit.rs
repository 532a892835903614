//! A route's limits on concurrency and rate, kept in one item that every instance of the send function shares.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::config::Limits;
use crate::time::Time;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gate {
    /// The earliest start for the next call.
    pub next_start: Time,
    /// Calls in progress, each with when its slot lapses if it is never given back.
    pub slots: BTreeMap<String, Time>,
}

impl Gate {
    /// Books a call for `owner` and says when it may start, unless there is no room by `latest`.
    pub fn book(&mut self, limits: Limits, owner: &str, now: Time, latest: Time, lapses: Time) -> Option<Time> {
        self.slots.retain(|holder, until| *until > now && holder != owner);
        let start = if limits.rate.is_some() { self.next_start.max(now) } else { now };
        if start > latest.max(now) || limits.concurrency.is_some_and(|limit| self.slots.len() >= limit as usize) {
            return None;
        }
        if let Some(rate) = limits.rate {
            self.next_start = start + Duration::from_millis((1000.0 / rate).ceil() as u64);
        }
        if limits.concurrency.is_some() {
            self.slots.insert(owner.into(), lapses);
        }
        Some(start)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_are_spaced_by_the_rate_with_no_burst() {
        let (mut gate, limits) = (Gate::default(), Limits { rate: Some(2.0), concurrency: None });
        let starts: Vec<_> = (0..4).map(|_| gate.book(limits, "a", Time(5000), Time(6000), Time(0))).collect();
        assert_eq!(starts, [Some(Time(5000)), Some(Time(5500)), Some(Time(6000)), None]);
    }

    #[test]
    fn a_slot_that_is_never_given_back_lapses() {
        let (mut gate, limits) = (Gate::default(), Limits { rate: None, concurrency: Some(1) });
        assert!(gate.book(limits, "a", Time(0), Time(0), Time(100)).is_some());
        assert!(gate.book(limits, "b", Time(99), Time(99), Time(200)).is_none());
        assert!(gate.book(limits, "b", Time(100), Time(100), Time(200)).is_some());
    }
}
