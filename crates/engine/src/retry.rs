//! The retry service: one mechanism for every stage.
//!
//! Work is a chain of named steps. [`Retry::step`] tries a step again at once when it fails for a passing reason. If it
//! still fails, the chain ends in a [`Halt`], and [`crate::stage`] leaves the message hidden in its own queue. When it
//! comes back, each step that must not be repeated finds its own write and is passed over.

use std::sync::Arc;
use std::time::Duration;

use nixie_core::backoff::backoff;
use nixie_core::time::Time;

use crate::fault::{Fault, FaultKind, Result};
use crate::ports::Clock;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// A longer wait than this belongs in the queue, where it costs nothing and holds up nobody.
pub const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const AWS_RETRIES: u32 = 3;
/// For a write that records a call already made, whose loss would turn a known outcome into an unknown one.
const INSISTENT_RETRIES: u32 = 10;
const FUNCTION_CALL_TIMEOUT: Duration = Duration::from_secs(5);
/// Operators may be on a slow line, and have no deadline.
const OPERATOR_CALL_TIMEOUT: Duration = Duration::from_secs(30);

/// Why a message stays in its queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Halt {
    /// Nothing is wrong with nixie: it is not this message's turn yet.
    Wait(Duration),
    Fault(Fault),
}

impl From<Fault> for Halt {
    fn from(fault: Fault) -> Halt {
        Halt::Fault(fault)
    }
}

#[derive(Clone)]
pub struct Retry {
    clock: Arc<dyn Clock>,
    deadline: Time,
    retries: u32,
    call_timeout: Duration,
}

impl Retry {
    /// For an invocation. No call outlasts `deadline`.
    pub fn until(clock: Arc<dyn Clock>, deadline: Time) -> Retry {
        Retry { clock, deadline, retries: AWS_RETRIES, call_timeout: FUNCTION_CALL_TIMEOUT }
    }

    pub fn for_operator(clock: Arc<dyn Clock>) -> Retry {
        Retry { clock, deadline: Time(i64::MAX), retries: 5, call_timeout: OPERATOR_CALL_TIMEOUT }
    }

    /// Tries for longer, but leaves `spare` for whatever has to follow if it fails.
    pub fn insistent(&self, spare: Duration) -> Retry {
        let deadline = self.deadline - spare.min(self.remaining() / 2);
        Retry { deadline, retries: INSISTENT_RETRIES, ..self.clone() }
    }

    /// For a step that can be done without, in the way of one that cannot.
    pub fn brief(&self) -> Retry {
        let deadline = self.clock.now() + (self.remaining() / 20).min(LONGEST_PAUSE);
        Retry { deadline, retries: 1, ..self.clone() }
    }

    pub fn remaining(&self) -> Duration {
        self.deadline.since(self.clock.now())
    }

    /// Runs one AWS call. `name` completes "cannot …".
    pub async fn step<T, F: Future<Output = Result<T>>>(&self, name: &str, call: impl Fn() -> F) -> Result<T> {
        let mut retried = 0;
        loop {
            let limit = self.call_timeout.min(self.remaining());
            let result = match limit {
                Duration::ZERO => Err(Fault::passing("the invocation is out of time")),
                _ => tokio::time::timeout(limit, call())
                    .await
                    .unwrap_or_else(|_| Err(Fault::passing("AWS did not answer in time"))),
            };
            match result {
                Err(fault) if fault.kind == FaultKind::Passing && self.pause(retried, self.retries, None).await => {
                    retried += 1
                }
                Err(fault) => return Err(Fault::new(fault.kind, format!("cannot {name}: {fault}"))),
                Ok(value) => return Ok(value),
            }
        }
    }

    /// Waits before an immediate retry, or says that there is to be none.
    pub async fn pause(&self, retried: u32, allowed: u32, asked: Option<Duration>) -> bool {
        let pause = backoff(FIRST_PAUSE, LONGEST_PAUSE, retried, self.clock.jitter()).max(asked.unwrap_or_default());
        let fits = retried < allowed && pause <= LONGEST_PAUSE && pause < self.remaining();
        if fits {
            tokio::time::sleep(pause).await;
        }
        fits
    }
}
