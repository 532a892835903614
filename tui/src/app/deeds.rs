//! Sends a change off without waiting, and tells the person what came of it.

use nixie_core::command::{Action, Control};
use nixie_core::record::State;
use nixie_core::text::count;
use nixie_engine::operator::Error;

use super::event::{Deed, Request};
use super::records::Slot;
use super::{App, Tab, Tone, Topic, words};

const RECENT_REASONS: usize = 9;
/// How far down to look for the next record that needs a person.
const NEXT_WITHIN: usize = 200;

/// A resend by this operator.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Watch {
    /// Until the resend function answers, a change to the record may be someone else's.
    Asked,
    Accepted {
        after_version: u32,
    },
    Bounced {
        version: u32,
    },
}

impl App {
    /// A record counts as resending from the moment that the operator asks.
    pub(crate) fn state_of(&self, slot: Slot) -> State {
        match self.watches.get(&slot) {
            Some(Watch::Asked | Watch::Accepted { .. }) => State::Resending,
            _ => self.records.get(slot).state,
        }
    }

    pub(crate) fn has_draft(&self, slot: Slot) -> bool {
        self.drafts.contains_key(&(slot, false))
    }

    pub(crate) fn has_bounced(&self, slot: Slot) -> bool {
        let is_latest = |version| self.records.get(slot).is_unchanged_since(version);
        matches!(self.watches.get(&slot), Some(&Watch::Bounced { version }) if is_latest(version))
    }

    pub(super) fn remember_reason(&mut self, reason: &str) {
        if !reason.trim().is_empty() {
            self.recent_reasons.retain(|recent| recent != reason);
            self.recent_reasons.insert(0, reason.into());
            self.recent_reasons.truncate(RECENT_REASONS);
        }
    }

    pub(super) fn perform(&mut self, deed: Deed, reason: String) {
        self.shelve_form();
        if !matches!(deed, Deed::OnRecord(_, Action::Note) | Deed::StartJob { action: Action::Note, .. }) {
            self.remember_reason(&reason);
        }
        match &deed {
            Deed::OnRecord(target, action) => {
                if let Some(slot) = self.records.find(&target.id) {
                    self.list.hold(&self.records, slot);
                    self.list.mark(slot, false);
                    if matches!(action, Action::Resend(_)) {
                        self.watches.insert(slot, Watch::Asked);
                        self.notify(Tone::Plain, format!("Sending {}…", target.id));
                        self.go_past(slot);
                    }
                }
            }
            Deed::StartJob { targets, .. } => {
                self.notify(Tone::Plain, format!("Starting a job for {}…", count(targets.len(), "record")));
                (self.job_cursor, self.detail, self.tab) = (None, None, Tab::Jobs);
            }
            _ => {}
        }
        self.unanswered += 1;
        self.ask(Request::Perform { deed, reason });
    }

    /// Moves on to the next record that needs a person.
    fn go_past(&mut self, slot: Slot) {
        if self.list.cursor() != Some(slot) {
            return;
        }
        let from = self.list.position() + 1;
        let next = self.list.rows_from(from).take(NEXT_WITHIN).position(|slot| self.state_of(slot).is_at_rest());
        if let Some(rows) = next {
            self.list.go_to(from + rows);
        }
        self.detail = self.detail.and(self.list.cursor());
    }

    pub(super) fn performed(&mut self, deed: Deed, result: Result<(), Error>) {
        self.unanswered = self.unanswered.saturating_sub(1);
        match deed {
            Deed::OnRecord(..) => {}
            Deed::StartJob { .. } | Deed::ControlJob(..) => self.polls.hurry(Topic::Jobs),
            Deed::PauseRoute(_) | Deed::ResumeRoute(_) => self.polls.hurry(Topic::Routes),
            Deed::BringBack(_) => self.polls.hurry(Topic::Quarantine),
        }
        if let Err(error) = result {
            return self.refused(&deed, &error);
        }
        let done = match deed {
            Deed::OnRecord(target, Action::Resend(_)) => {
                let Some(slot) = self.records.find(&target.id) else { return };
                self.drafts.remove(&(slot, false));
                self.watches.insert(slot, Watch::Accepted { after_version: target.version });
                return self.report_outcome(slot);
            }
            Deed::OnRecord(target, Action::Archive) => format!("Archived {}. Press u on it to restore it.", target.id),
            Deed::OnRecord(target, Action::Edit(_)) => format!("Saved the edit of {}.", target.id),
            Deed::OnRecord(target, Action::Restore) => format!("Restored {}.", target.id),
            Deed::OnRecord(target, Action::Note) => format!("Added the note to {}.", target.id),
            Deed::OnRecord(target, Action::Confirm { delivered }) => {
                format!("Recorded that {} {}.", target.id, if delivered { "arrived" } else { "did not arrive" })
            }
            Deed::StartJob { targets, .. } => {
                self.list.clear_marks();
                self.drafts.retain(|_, draft| !std::sync::Arc::ptr_eq(&draft.selection.targets, &targets));
                format!("The job has started.{}", if self.setup.demo { "" } else { " It carries on even if you quit." })
            }
            Deed::ControlJob(_, Control::Cancel) => "The job is cancelled. What was already sent stays sent.".into(),
            Deed::ControlJob(_, control) => format!("The job is {}.", control.past_tense()),
            Deed::PauseRoute(route) => format!("Paused {route}. Its messages wait until you resume it."),
            Deed::ResumeRoute(route) => format!("Resumed {route}."),
            Deed::BringBack(keys) => format!("Brought back {}.", count(keys.len(), "message")),
        };
        self.notify(Tone::Good, done);
    }

    fn refused(&mut self, deed: &Deed, error: &Error) {
        let why = words::sentence(&self.explain(error));
        // Without an answer, the command may yet be carried out. Its version keeps a second try from doubling it.
        let outcome = if matches!(error, Error::Refused(_) | Error::ReadOnly) { "Not done" } else { "Not confirmed" };
        let text = match deed {
            Deed::OnRecord(target, _) => {
                let slot = self.records.find(&target.id);
                self.watches.retain(|watched, watch| Some(*watched) != slot || *watch != Watch::Asked);
                let has_draft = slot.is_some_and(|slot| self.has_draft(slot));
                let draft = if has_draft { " Your draft is kept: press e on the record." } else { "" };
                format!("{outcome} for {}.{draft} {why}", target.id)
            }
            Deed::BringBack(_) => format!("Not all of them could be brought back. {why}"),
            _ => format!("{outcome}. {why}"),
        };
        self.notify(Tone::Bad, text);
    }

    /// Says how a resend ended, if it has.
    pub(super) fn report_outcome(&mut self, slot: Slot) {
        let summary = self.records.get(slot);
        let Some(&Watch::Accepted { after_version }) = self.watches.get(&slot) else { return };
        if summary.version <= after_version
            || summary.is_unchanged_since(after_version)
            || summary.state == State::Resending
        {
            return;
        }
        let (id, reason) = (&summary.id, summary.latest_failure());
        self.watches.remove(&slot);
        let (tone, text) = match summary.state {
            State::Resolved => (Tone::Good, format!("{id} was delivered.")),
            State::Returned => (Tone::Good, format!("{id} is back on its queue.")),
            State::Failed | State::Unknown => {
                self.watches.insert(slot, Watch::Bounced { version: summary.version });
                (Tone::Bad, format!("{id} bounced back: {reason}"))
            }
            state => (Tone::Plain, format!("{id} is {state}: {reason}")),
        };
        self.notify(tone, text);
    }
}
