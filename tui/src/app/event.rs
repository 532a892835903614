//! What the app is told, and what it asks for in return.

use std::sync::Arc;

use nixie_core::action::command::{Action, Control, Pace, Resend, Target};
use nixie_core::config::Config;
use nixie_core::delivery::traffic::Traffic;
use nixie_core::job::JobSummary;
use nixie_core::query::Query;
use nixie_core::record::Summary;
use nixie_core::time::Time;
use nixie_engine::operator::{Found, Preview, Result, RouteStatus, Update};
use std::collections::BTreeMap;

use super::OpenRecord;

/// Pairs a reply with its request, so that a stale one can be dropped.
pub type RequestId = u64;

pub enum Event {
    Terminal(crossterm::event::Event),
    Tick(Time),
    Feed(Result<Update>),
    /// Read directly after an action, ahead of the feed.
    Changed(Summary),
    Polled(Topic, Result<Report>),
    Opened(RequestId, Result<Box<OpenRecord>>),
    /// `None` when the search has ended.
    Searched(RequestId, Option<Result<Found>>),
    Found(RequestId, crate::dialogs::findings::Progress),
    Previewed(RequestId, Result<Vec<Preview>>),
    Performed(Operation, Result<()>),
    /// The text that the person's own editor left.
    Edited(Result<String, String>),
    Sheet(Result<crate::worksheet::Sheet, String>),
    /// How a copy or a save went, in words.
    Exported(Result<String, String>),
}

pub enum Effect {
    Ask(Request),
    Copy {
        what: &'static str,
        text: String,
    },
    Save {
        path: String,
        bytes: Vec<u8>,
    },
    Edit {
        text: String,
        extension: &'static str,
    },
    /// For the next start.
    KeepReasons(Vec<String>),
    Repaint,
    Quit,
}

/// Work for the network. A newer read replaces an unfinished one of its kind, and an operation is never dropped.
pub enum Request {
    Poll(Topic, Arc<Config>),
    Open {
        number: RequestId,
        id: String,
        config: Arc<Config>,
    },
    Search(RequestId, Query),
    StopSearch,
    /// A profile, or a count by value.
    Find {
        number: RequestId,
        query: Query,
        by: Option<Box<nixie_core::query::by::CountBy>>,
    },
    StopFinding,
    ReadSheet(String),
    Preview {
        number: RequestId,
        config: Arc<Config>,
        targets: Vec<Target>,
        action: Action,
    },
    Perform {
        operation: Box<Operation>,
        reason: String,
    },
}

/// What the feed does not carry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Config,
    Routes,
    SendQueue,
    Jobs,
    Quarantine,
    Unreadable,
    Traffic,
}

pub enum Report {
    Config(Arc<Config>),
    Routes(Vec<RouteStatus>),
    SendQueue(usize),
    Jobs(Vec<JobSummary>),
    Quarantine(Vec<String>),
    Unreadable(usize),
    Traffic(BTreeMap<String, Traffic>),
}

/// Something that changes the stack.
#[derive(Clone)]
pub enum Operation {
    OnRecord(Target, Action),
    StartJob { targets: Arc<Vec<Target>>, action: Action, description: String, pace: Pace },
    ControlJob(String, Control),
    PauseRoute(String),
    ResumeRoute(String),
    BringBack(Vec<String>),
}

impl Operation {
    /// What it does to records, and to which.
    pub fn action(&self) -> Option<(&Action, &[Target])> {
        match self {
            Operation::OnRecord(target, action) => Some((action, std::slice::from_ref(target))),
            Operation::StartJob { targets, action, .. } => Some((action, targets)),
            _ => None,
        }
    }

    pub fn resend_mut(&mut self) -> Option<&mut Resend> {
        let (Operation::OnRecord(_, action) | Operation::StartJob { action, .. }) = self else { return None };
        action.options_mut()
    }
}
