//! Sends a change off without waiting, and tells the person what came of it.

use std::collections::HashMap;

use nixie_core::action::command::{Action, Control};
use nixie_core::record::State;
use nixie_core::text::count;
use nixie_engine::operator::Error;

use super::records::RecordIndex;
use super::{Operation, Request, Shared, Tone, Topic};
use crate::dialogs::form::Form;
use crate::present::words;

const RECENT_REASONS: usize = 9;

/// What this operator has begun or asked for.
#[derive(Default)]
pub struct Operations {
    /// By [`super::Selection::draft_key`].
    pub drafts: HashMap<(RecordIndex, bool), Form>,
    pub recent_reasons: Vec<String>,
    pub unanswered: usize,
    watches: HashMap<RecordIndex, Watch>,
}

impl Operations {
    pub(super) fn remember_reason(&mut self, reason: &str) {
        if !reason.trim().is_empty() {
            self.recent_reasons.retain(|recent| recent != reason);
            self.recent_reasons.insert(0, reason.into());
            self.recent_reasons.truncate(RECENT_REASONS);
        }
    }
}

/// A resend by this operator.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Watch {
    /// Until the resend function answers, a change to the record may be someone else's.
    Asked,
    Accepted {
        after_version: u32,
    },
    FailedAgain {
        version: u32,
    },
}

impl Shared {
    /// A record counts as resending from the moment that the operator asks.
    pub fn state_of(&self, index: RecordIndex) -> State {
        match self.operations.watches.get(&index) {
            Some(Watch::Asked | Watch::Accepted { .. }) => State::Resending,
            _ => self.records.get(index).state,
        }
    }

    /// What `Down` offers: the reasons that the route allows, or else the recent ones.
    pub fn reasons<'a>(&'a self, allowed: &'a [String]) -> &'a [String] {
        if allowed.is_empty() { &self.operations.recent_reasons } else { allowed }
    }

    pub fn has_draft(&self, index: RecordIndex) -> bool {
        self.operations.drafts.contains_key(&(index, false))
    }

    pub fn has_failed_again(&self, index: RecordIndex) -> bool {
        let is_latest = |version| self.records.get(index).is_unchanged_since(version);
        matches!(self.operations.watches.get(&index), Some(&Watch::FailedAgain { version }) if is_latest(version))
    }

    pub(super) fn perform(&mut self, operation: &Operation, reason: String) {
        if operation.action().is_none_or(|(action, _)| *action != Action::Note) {
            self.operations.remember_reason(&reason);
            if !reason.trim().is_empty() {
                self.effect(super::Effect::KeepReasons(self.operations.recent_reasons.clone()));
            }
        }
        match operation {
            Operation::OnRecord(target, Action::Resend(_)) => {
                self.operations.watches.extend(self.records.find(&target.id).map(|index| (index, Watch::Asked)));
                self.notify(Tone::Plain, format!("Sending {}…", target.id));
            }
            Operation::StartJob { targets, .. } => {
                self.notify(Tone::Plain, format!("Starting a job for {}…", count(targets.len(), "record")));
            }
            _ => {}
        }
        self.operations.unanswered += 1;
        self.ask(|_| Request::Perform { operation: Box::new(operation.clone()), reason });
    }

    pub(super) fn performed(&mut self, operation: Operation, result: Result<(), Error>) {
        self.operations.unanswered = self.operations.unanswered.saturating_sub(1);
        self.is_stale = true;
        match operation {
            Operation::OnRecord(..) => {}
            Operation::StartJob { .. } | Operation::ControlJob(..) => self.stack.hurry(Topic::Jobs),
            Operation::PauseRoute(_) | Operation::ResumeRoute(_) => self.stack.hurry(Topic::Routes),
            Operation::BringBack(_) => self.stack.hurry(Topic::Quarantine),
        }
        if let Err(error) = result {
            return self.refused(&operation, &error);
        }
        let done = match operation {
            Operation::OnRecord(target, Action::Resend(_)) => {
                let Some(index) = self.records.find(&target.id) else { return };
                self.operations.drafts.remove(&(index, false));
                self.operations.watches.insert(index, Watch::Accepted { after_version: target.version });
                return self.report_outcome(index);
            }
            Operation::OnRecord(target, Action::Archive) => {
                format!("Archived {}. Press u on it to restore it.", target.id)
            }
            Operation::OnRecord(target, Action::Edit(_)) => {
                self.records.find(&target.id).map(|index| self.operations.drafts.remove(&(index, false)));
                format!("Saved the edit of {}.", target.id)
            }
            Operation::OnRecord(_, Action::Forget) => "The rule is ended. Resend what it has stopped.".into(),
            Operation::OnRecord(target, Action::Restore) => format!("Restored {}.", target.id),
            Operation::OnRecord(target, Action::Note) => format!("Added the note to {}.", target.id),
            Operation::OnRecord(target, Action::Confirm { delivered }) => {
                format!("Recorded that {} {}.", target.id, if delivered { "arrived" } else { "did not arrive" })
            }
            Operation::StartJob { targets, action, .. } => {
                let is_sent = |draft: &Form| {
                    action.edit().is_some()
                        && draft.is_widened
                        && targets.iter().any(|it| it.id == draft.full.record.id())
                };
                self.operations
                    .drafts
                    .retain(|_, draft| !std::sync::Arc::ptr_eq(&draft.selection.targets, &targets) && !is_sent(draft));
                format!("The job has started.{}", if self.setup.demo { "" } else { " It carries on even if you quit." })
            }
            Operation::ControlJob(_, Control::Cancel) => {
                "The job is cancelled. What was already sent stays sent.".into()
            }
            Operation::ControlJob(_, control) => format!("The job is {}.", control.past_tense()),
            Operation::PauseRoute(route) => format!("Paused {route}. Its messages wait until you resume it."),
            Operation::ResumeRoute(route) => format!("Resumed {route}."),
            Operation::BringBack(keys) => format!("Brought back {}.", count(keys.len(), "message")),
        };
        self.notify(Tone::Good, done);
    }

    fn refused(&mut self, operation: &Operation, error: &Error) {
        let why = words::sentence(&words::error(error, self.setup.profile.as_deref()));
        // Without an answer, the command may yet be carried out. Its version keeps a second try from doubling it.
        let outcome = if matches!(error, Error::Refused(_) | Error::ReadOnly) { "Not done" } else { "Not confirmed" };
        let text = match operation {
            Operation::OnRecord(target, _) => {
                let index = self.records.find(&target.id);
                self.operations.watches.retain(|watched, watch| Some(*watched) != index || *watch != Watch::Asked);
                let has_draft = index.is_some_and(|index| self.has_draft(index));
                let draft = if has_draft { " Your draft is kept: press e on the record." } else { "" };
                format!("{outcome} for {}.{draft} {why}", target.id)
            }
            Operation::BringBack(_) => format!("Not all of them could be brought back. {why}"),
            _ => format!("{outcome}. {why}"),
        };
        self.notify(Tone::Bad, text);
    }

    /// Says how a resend ended, if it has.
    pub fn report_outcome(&mut self, index: RecordIndex) {
        let summary = self.records.get(index);
        let Some(&Watch::Accepted { after_version }) = self.operations.watches.get(&index) else { return };
        if summary.version <= after_version
            || summary.is_unchanged_since(after_version)
            || summary.state == State::Resending
        {
            return;
        }
        let (id, reason) = (&summary.id, summary.latest_failure());
        self.operations.watches.remove(&index);
        let (tone, text) = match summary.state {
            State::Resolved => (Tone::Good, format!("{id} was delivered.")),
            State::Returned => (Tone::Good, format!("{id} is back on its queue.")),
            State::Failed | State::Unknown => {
                self.operations.watches.insert(index, Watch::FailedAgain { version: summary.version });
                (Tone::Bad, format!("{id} failed again: {reason}"))
            }
            state => (Tone::Plain, format!("{id} is {state}: {reason}")),
        };
        self.notify(tone, text);
    }
}
