//! Getting one message to its destination: what to do next, and what is written down on the way.
//!
//! [`attempt`] decides the next step, and [`retry`] whether and when to try again. The [`ledger`] remembers each call,
//! [`health`] is a route's circuit breaker, [`limit`] keeps to its limits, [`window`] finds what it can take,
//! a [`mark`] tells how an attempt ended, and [`traffic`] counts them.

pub mod attempt;
pub mod backoff;
pub mod health;
pub mod ledger;
pub mod limit;
pub mod mark;
pub mod retry;
pub mod traffic;
pub mod window;

use self::ledger::Verdict;

/// Why a message goes no further along its route for now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The attempt is over.
    End(Verdict, Why),
    /// It waits this long in its queue. If that goes on long enough, it is parked with this reason.
    Wait(std::time::Duration, Why),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Why {
    pub reason: String,
    pub status: Option<u16>,
}

impl From<String> for Why {
    fn from(reason: String) -> Why {
        Why { reason, status: None }
    }
}

impl Why {
    fn after(self, lead: &str) -> Why {
        Why { reason: format!("{lead}: {}", self.reason), ..self }
    }
}

impl Stop {
    pub fn failed(reason: String) -> Stop {
        Stop::End(Verdict::Failed, reason.into())
    }
}

#[cfg(test)]
fn test_route(settings: &str) -> crate::config::Route {
    let url = if settings.contains("steps") { "" } else { "url = 'http://x/'" };
    let config = crate::config::Config::parse(&format!("[routes.r]\ntypes = ['T']\n{url}\n{settings}"));
    config.unwrap().routes["r"].clone()
}
