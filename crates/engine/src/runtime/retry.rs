//! Retries of calls to AWS.
//!
//! [`Retry::step`] tries a call again at once when it fails for a passing reason. If it still fails, the work ends in a
//! [`Halt`], and the message stays in its queue. When it comes back, each step that must not be repeated finds its own
//! write and is passed over.

use std::sync::Arc;
use std::time::Duration;

use nixie_core::delivery::retry::pause;
use nixie_core::time::Time;

use crate::fault::{Fault, FaultKind, Result};
use crate::ports::Clock;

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
        let deadline = self.clock.now() + (self.remaining() / 20).min(Duration::from_secs(2));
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
            let fault = match result {
                Ok(value) => return Ok(value),
                Err(fault) => fault,
            };
            let is_passing = fault.kind == FaultKind::Passing;
            let Some(pause) =
                is_passing.then(|| pause(retried, self.retries, None, self.remaining(), self.clock.jitter())).flatten()
            else {
                return Err(Fault::new(fault.kind, format!("cannot {name}: {fault}")));
            };
            tokio::time::sleep(pause).await;
            retried += 1;
        }
    }
}
