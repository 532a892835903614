//! Which keys would do something now, and what the footer calls them.

use nixie_core::job::JobState;
use nixie_core::record::State;

use super::confirm::Question;
use super::keys::{BINDINGS, Binding, Command};

use super::{App, Overlay, Scope};

impl App {
    /// Read-only mode has none that write.
    pub(crate) fn bindings(&self, scope: Scope) -> impl Iterator<Item = &'static Binding> + use<> {
        let read_only = self.setup.read_only;
        BINDINGS
            .iter()
            .filter(move |binding| binding.scopes.contains(&scope) && !(read_only && binding.command.writes()))
    }

    pub(crate) fn hints(&self) -> impl Iterator<Item = (&'static Binding, &'static str)> {
        let hinted = self.bindings(self.scope()).filter(|it| !it.hint.is_empty() && self.applies(it.command));
        hinted.map(|binding| (binding, self.reworded(binding.command).unwrap_or(binding.hint)))
    }

    pub(super) fn applies(&self, command: Command) -> bool {
        match (self.overlays.last(), command) {
            (Some(Overlay::Form(form)), Command::Choose(_)) => form.is_on_choice(),
            (Some(Overlay::Form(form)), Command::EditWhole | Command::EditOutside) => form.allows_whole(),
            (Some(Overlay::Form(form)), Command::StartAgain) => form.is_edited(),
            (Some(Overlay::Form(form)), Command::FromOriginal) => form.dossier.original.is_some() || form.from_original,
            (Some(Overlay::Confirm(confirm)), Command::FromOriginal) => confirm.offers_original(),
            (Some(Overlay::Confirm(confirm)), Command::Insist) => confirm.overridable().next().is_some(),
            (Some(Overlay::Form(form)), Command::RecentReason) => {
                form.is_on_reason() && !self.recent_reasons.is_empty()
            }
            (Some(Overlay::Confirm(confirm)), Command::RecentReason) => {
                let is_on_reason = confirm.answers.get(confirm.focus).is_some_and(|it| it.question == Question::Reason);
                is_on_reason && !self.recent_reasons.is_empty()
            }
            (Some(_), _) | (_, Command::Help | Command::Quit) => true,
            (None, _) => match self.screen() {
                Scope::Overview => self.applies_to_overview(command),
                Scope::Jobs => self.applies_to_job(command),
                _ => self.applies_to_record(command),
            },
        }
    }

    fn applies_to_overview(&self, command: Command) -> bool {
        match command {
            Command::Repair | Command::Resend | Command::Archive => self.selected_cause().is_some(),
            Command::Pause => self.selected_route().is_some(),
            Command::BringBack => !self.quarantined.is_empty(),
            Command::Enter => self.subject_count() > 0,
            _ => true,
        }
    }

    fn applies_to_job(&self, command: Command) -> bool {
        let Some(job) = self.selected_job() else { return command == Command::Back };
        match command {
            Command::Pause | Command::CancelJob => matches!(job.state, JobState::Running | JobState::Paused),
            Command::Enter => job.failed.total() + job.skipped.total() > 0,
            _ => true,
        }
    }

    fn applies_to_record(&self, command: Command) -> bool {
        let has_marks = self.list.marks() > 0 && self.detail.is_none();
        let Some(slot) = self.current() else {
            return matches!(command, Command::Filter | Command::Presets)
                || (command == Command::Back && (has_marks || !self.filter.text.is_empty()));
        };
        let (state, reading) = (self.state_of(slot), self.reading_of(slot));
        let pager = reading.and_then(|reading| reading.pager(self.part));
        match command {
            Command::Repair | Command::Resend | Command::Archive => {
                state.is_at_rest() || (has_marks && state.is_open())
            }
            Command::Restore => state == State::Archived,
            Command::SettleDoubt => self.records.get(slot).doubtful && state != State::Resending,
            Command::Back => self.detail.is_some() || has_marks || !self.filter.text.is_empty(),
            Command::Find | Command::Fold => pager.is_some(),
            Command::NextMatch(_) => pager.is_some_and(|pager| !pager.matches.is_empty()),
            Command::NextField => pager.is_some_and(|pager| !pager.fields.is_empty()),
            Command::Earlier => self.earlier_record().is_some(),
            _ => true,
        }
    }

    pub(super) fn earlier_record(&self) -> Option<&str> {
        self.reading_of(self.current()?)?.dossier.record.detail.origin.as_ref()?.earlier.as_deref()
    }

    fn reworded(&self, command: Command) -> Option<&'static str> {
        let is_dead_letter = || self.current().is_some_and(|slot| self.records.get(slot).source.is_some());
        Some(match (self.overlays.last(), self.screen(), command) {
            (Some(Overlay::Form(form)), _, Command::Enter) => match form.selection.resend_verb() {
                _ if form.places_to_pick().is_some() => "pick a place",
                _ if !form.is_on_reason() => return None,
                _ if form.needs_preview() => "preview",
                "Return" => "return",
                _ => "resend",
            },
            (Some(Overlay::Form(form)), _, Command::FromOriginal) if form.from_original => "last edit",
            (Some(Overlay::Confirm(confirm)), _, Command::FromOriginal) if confirm.is_from_original() => "last edit",
            (Some(_), ..) => return None,
            (_, Scope::Overview, Command::Resend) => {
                self.selected_cause()?.key.source.as_ref().map(|_| "return all")?
            }
            (_, Scope::Overview, Command::Pause) => self.selected_route()?.health.paused.as_ref().map(|_| "resume")?,
            (_, Scope::Jobs, Command::Pause) if self.selected_job()?.state == JobState::Paused => "resume",
            (_, Scope::Failures, Command::Back) if self.filter.search.is_some() => "stop",
            (_, Scope::Failures, Command::Back) if self.list.marks() > 0 => "unmark",
            (_, _, Command::Resend) if is_dead_letter() => "return",
            _ => return None,
        })
    }
}
