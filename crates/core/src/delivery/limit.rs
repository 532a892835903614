//! A route's limits on concurrency and rate, kept in one item that every instance of the send function shares.
//!
//! A message that cannot go soon is given a turn, and waits for it in the queue, so that it need not keep asking.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::config::Limits;
use crate::time::{MINUTE, Time};
use crate::wire::format::is_default;

/// A queue counts in whole seconds, so a message comes back this long before its turn.
const EARLY: Duration = Duration::from_millis(1500);
/// No turn is given further ahead than SQS can delay a message.
const FURTHEST: Duration = MINUTE.saturating_mul(15);
/// The guess at a call's length before one has ended.
const FIRST_GUESS: Duration = Duration::from_millis(200);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gate {
    /// The earliest start for the next call.
    pub next_start: Time,
    /// Calls in progress, each with when its slot lapses if it is never given back.
    pub slots: BTreeMap<String, Time>,
    /// The turn of the last message that was sent away to wait.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_turn: Time,
    /// How long a call has lately held its slot.
    #[serde(default, skip_serializing_if = "is_default")]
    pub call_millis: u64,
}

#[derive(Clone, Debug)]
pub enum Ask {
    /// One of the places that `concurrency` allows.
    Slot {
        owner: String,
        lapses: Time,
        can_wait: bool,
    },
    GiveBack {
        owner: String,
        call: Duration,
    },
    /// A time to start that `rate` allows, no sooner than `lead` from now and no later than `patience` after that.
    Start {
        lead: Duration,
        patience: Duration,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Go(Time),
    /// Every slot is taken, for now.
    Full,
    /// Come back after this long.
    Later(Duration),
}

impl Gate {
    /// `is_newcomer` says that the message has had no turn, and so must not pass those that wait for theirs.
    pub fn answer(&mut self, ask: &Ask, is_newcomer: bool, limits: Limits, now: Time) -> Answer {
        let must_queue = is_newcomer && self.last_turn > now;
        match ask {
            Ask::Slot { owner, lapses, can_wait } => {
                let others = self.slots.iter().filter(|(holder, until)| **until > now && *holder != owner).count();
                match limits.concurrency.is_some_and(|limit| others >= limit as usize) {
                    true if *can_wait => Answer::Full,
                    is_full if is_full || must_queue => self.give_turn(limits, now),
                    _ => {
                        self.slots.retain(|_, until| *until > now);
                        self.slots.insert(owner.clone(), *lapses);
                        Answer::Go(now)
                    }
                }
            }
            Ask::GiveBack { owner, call } => {
                self.slots.remove(owner);
                self.call_millis = Some(call.as_millis() as u64).filter(|it| *it > 0).unwrap_or(self.call_millis);
                Answer::Go(now)
            }
            Ask::Start { lead, patience } => {
                let start = self.next_start.max(now + *lead);
                if must_queue || start > now + *lead + *patience {
                    return self.give_turn(limits, now);
                }
                self.next_start = start + spacing(limits);
                Answer::Go(start)
            }
        }
    }

    pub fn call_length(&self) -> Duration {
        if self.call_millis == 0 { FIRST_GUESS } else { Duration::from_millis(self.call_millis) }
    }

    fn give_turn(&mut self, limits: Limits, now: Time) -> Answer {
        // A little short, since a message that comes too early only waits, and one that comes too late leaves a gap.
        let by_slots = limits.concurrency.map(|slots| self.call_length().mul_f64(0.95) / slots).unwrap_or_default();
        let turn = self.last_turn.max(self.next_start).max(now) + spacing(limits).max(by_slots);
        if turn.since(now) <= FURTHEST {
            self.last_turn = turn;
        }
        Answer::Later((turn - EARLY).since(now))
    }
}

fn spacing(limits: Limits) -> Duration {
    Duration::from_millis(limits.rate.map_or(0.0, |rate| (1000.0 / rate).ceil()) as u64)
}

/// Whether a call that was booked for `start` would now come too close to the next one.
pub fn is_late(limits: Limits, start: Time, now: Time) -> bool {
    limits.rate.is_some() && now.since(start) > (spacing(limits) / 2).max(Duration::from_millis(25))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn calls_are_spaced_by_the_rate_and_the_rest_get_turns_that_no_newcomer_passes() {
        let (mut gate, limits) = (Gate::default(), Limits { rate: Some(2.0), concurrency: None });
        let ask = Ask::Start { lead: Duration::ZERO, patience: SECOND };
        let answers: Vec<_> = (0..5).map(|_| gate.answer(&ask, false, limits, Time(5000))).collect();
        assert_eq!(answers[..3], [5000, 5500, 6000].map(|start| Answer::Go(Time(start))));
        assert_eq!(answers[3..], [SECOND / 2, SECOND].map(Answer::Later));
        assert!(matches!(gate.answer(&ask, true, limits, Time(6500)), Answer::Later(_)));
        assert_eq!(gate.answer(&ask, false, limits, Time(6500)), Answer::Go(Time(6500)));
        assert!(!is_late(limits, Time(0), Time(250)) && is_late(limits, Time(0), Time(251)));
    }

    #[test]
    fn a_slot_that_is_never_given_back_lapses() {
        let (mut gate, limits) = (Gate::default(), Limits { rate: None, concurrency: Some(1) });
        let mut ask = |owner: &str, now| {
            gate.answer(
                &Ask::Slot { owner: owner.into(), lapses: Time(now + 100), can_wait: true },
                false,
                limits,
                Time(now),
            )
        };
        assert_eq!(
            [ask("a", 0), ask("b", 99), ask("b", 100)],
            [Answer::Go(Time(0)), Answer::Full, Answer::Go(Time(100))]
        );
    }
}
