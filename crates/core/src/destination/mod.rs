//! Where a call goes. Each kind of destination has its own request, and they all end in a [`Meaning`].

pub mod http;
pub mod queue;

use crate::config::{Outcome, Step};

/// Of the reason that a call gives for not succeeding.
pub const MAX_REASON_BYTES: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination<'a> {
    Http,
    /// Or a topic or a function: see [`crate::wire::recipient`].
    Queue(&'a str),
}

impl Destination<'_> {
    pub fn of(step: &Step) -> Destination<'_> {
        step.queue.as_deref().map_or(Destination::Http, Destination::Queue)
    }
}

/// An [`Outcome`], with the distinctions that decide what happens next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    Delivered,
    Rejected,
    /// A 409: a rejection, unless it says that an earlier call with the same key is still running.
    Conflict,
    /// A 2xx that says no, or is no clear yes. It may have been applied in part. The service is well, and would say the same again.
    Refused,
    NotApplied,
    /// Not applied, because the credentials were refused.
    Unauthorized,
    Unknown,
}

impl Meaning {
    pub fn outcome(self) -> Outcome {
        match self {
            Meaning::Delivered => Outcome::Delivered,
            Meaning::Rejected | Meaning::Conflict => Outcome::Rejected,
            Meaning::NotApplied | Meaning::Unauthorized => Outcome::Retry,
            Meaning::Refused | Meaning::Unknown => Outcome::Unknown,
        }
    }
}
