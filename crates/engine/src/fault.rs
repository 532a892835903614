//! What goes wrong on the way to AWS.

use nixie_core::wire::format::FormatError;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// A timeout, a throttle, an outage.
    Passing,
    /// IAM said no.
    Denied,
    /// There are no credentials, or they have expired.
    Credentials,
    /// The table, queue, bucket or secret is not there.
    Missing,
    /// The request or the data is wrong, and will be wrong next time too.
    Invalid,
    /// Retention removed the record between two reads of its parts. Whoever starts again finds it gone.
    Purged,
}

/// Its message goes to logs and screens, so it never holds a body or a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
    /// `false` only when it is certain that AWS did nothing.
    pub may_have_applied: bool,
}

impl Fault {
    pub fn new(kind: FaultKind, message: impl Into<String>) -> Fault {
        Fault { kind, message: message.into(), may_have_applied: kind == FaultKind::Passing }
    }

    pub fn passing(message: impl Into<String>) -> Fault {
        Fault::new(FaultKind::Passing, message)
    }

    /// A throttle, or a connection that was never made.
    pub fn turned_away(message: impl Into<String>) -> Fault {
        Fault { may_have_applied: false, ..Fault::passing(message) }
    }

    pub fn invalid(message: impl Into<String>) -> Fault {
        Fault::new(FaultKind::Invalid, message)
    }

    /// The same item kept changing under us.
    pub(crate) fn contended(what: &str) -> Fault {
        Fault::passing(format!("{what} is being changed by others; try again"))
    }

    pub(crate) fn unreadable(what: &str) -> impl FnOnce(FormatError) -> Fault + '_ {
        move |error| Fault::invalid(format!("cannot read {what}: {error}"))
    }
}

pub type Result<T, E = Fault> = std::result::Result<T, E>;
