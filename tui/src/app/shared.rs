//! What every screen and dialog knows, and how each asks for something beyond itself.

use std::collections::VecDeque;

use nixie_core::query::{Query, QueryError};
use nixie_core::time::Time;
use nixie_engine::operator::Error;

use super::notice::Notice;
use super::opened::Opened;
use super::operations::Operations;
use super::records::Records;
use super::stack::Stack;
use super::{Effect, Operation, Request, RequestId, Setup};
use crate::dialogs::Dialog;
use crate::dialogs::form::Entry;
use crate::present::words;
use crate::screens::failures::Sort;

pub struct Shared {
    pub setup: Setup,
    pub now: Time,
    pub records: Records,
    pub opened: Opened,
    pub stack: Stack,
    pub operations: Operations,
    pub notice: Option<Notice>,
    pub is_stale: bool,
    pub(super) steps: VecDeque<Step>,
    pub(super) effects: Vec<Effect>,
    last_request: RequestId,
}

/// Something for another screen or dialog to do.
pub enum Step {
    Open(Dialog),
    Close,
    /// With its reason.
    Perform(Box<Operation>, String),
    ShowFailures,
    Filter(String),
    /// For what the filter wants and the feed does not hold.
    Search,
    Sort(Sort),
    Find(String),
    /// The last three are for the form.
    Pick(Box<Entry>),
    Edited {
        text: String,
        is_from_outside: bool,
    },
    EditOutside,
}

impl Shared {
    pub(super) fn new(setup: Setup, now: Time) -> Shared {
        let (opened, stack, operations, steps, effects) = Default::default();
        let records = Records::new(now);
        Shared {
            setup,
            now,
            records,
            opened,
            stack,
            operations,
            notice: None,
            is_stale: true,
            steps,
            effects,
            last_request: 0,
        }
    }

    pub fn step(&mut self, step: Step) {
        self.steps.push_back(step);
    }

    pub fn open(&mut self, dialog: impl Into<Dialog>) {
        self.step(Step::Open(dialog.into()));
    }

    pub fn show_records(&mut self, query: &str) {
        self.steps.extend([Step::ShowFailures, Step::Filter(query.into()), Step::Search]);
    }

    pub fn effect(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    /// Gives the number that the answer will carry.
    pub fn ask(&mut self, request: impl FnOnce(RequestId) -> Request) -> RequestId {
        self.last_request += 1;
        self.effect(Effect::Ask(request(self.last_request)));
        self.last_request
    }

    pub fn explained<T>(&self, result: Result<T, Error>) -> Result<T, String> {
        result.map_err(|error| words::error(&error, self.setup.profile.as_deref()))
    }

    pub fn query(&self, text: &str) -> Result<Query, QueryError> {
        let fields: Vec<_> = self.stack.config.fields().map(|field| field.name.as_str()).collect();
        Query::parse(text, &fields, self.now)
    }
}
