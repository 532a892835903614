//! What goes wrong on the way to AWS.

use nixie_core::format::FormatError;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// A timeout, a throttle, an outage. The call may or may not have been applied.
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
}

impl Fault {
    pub fn new(kind: FaultKind, message: impl Into<String>) -> Fault {
        Fault { kind, message: message.into() }
    }

    pub fn passing(message: impl Into<String>) -> Fault {
        Fault::new(FaultKind::Passing, message)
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
