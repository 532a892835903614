//! Runs each command on whatever has the keyboard.

use nixie_core::command::Action;
use nixie_core::query::quote;
use nixie_core::text::count;

use super::confirm::Confirm;
use super::input::Input;
use super::keys::{Command, Motion};
use super::open::Intent;
use super::pager::Pager;
use super::prompt::Purpose;
use super::reading::Part;
use super::{App, Effect, Overlay, Scope, Tab, Tone, cycled};

impl App {
    pub(super) fn position(&self) -> usize {
        match self.tab {
            Tab::Failures => self.list.position(),
            Tab::Overview => self.subject_position(),
            Tab::Jobs => self.job_position(),
        }
    }

    pub(super) fn pager(&mut self) -> Option<&mut Pager> {
        self.reading_of(self.detail?)?;
        self.opened.reading.as_mut()?.pager_mut(self.part)
    }

    pub(super) fn run(&mut self, command: Command) {
        if command.writes() && self.setup.read_only {
            return self.notify(Tone::Advice, "nixie is in read-only mode, so nothing can be changed.");
        }
        if command == Command::Help {
            self.overlays.push(Overlay::Help { about: self.scope(), top: 0 });
        } else if self.overlays.is_empty() {
            self.run_on_screen(command);
        } else {
            self.run_in_overlay(command);
        }
    }

    fn run_in_overlay(&mut self, command: Command) {
        let (page, recent) = (self.viewport.page, &self.recent_reasons);
        let next_reason = |input: &mut Input| {
            let next = recent.iter().position(|reason| reason == input.text()).map_or(0, |at| (at + 1) % recent.len());
            *input = Input::selected(recent.get(next).cloned().unwrap_or_default());
        };
        let Some(overlay) = self.overlays.last_mut() else { return };
        match (overlay, command) {
            (Overlay::Help { top, .. }, Command::Move(motion)) => *top = motion.apply(*top, usize::MAX, page),
            (Overlay::Menu(menu), Command::Move(motion)) => {
                menu.cursor = motion.apply(menu.cursor, menu.items.len(), page)
            }
            (Overlay::Menu(menu), Command::Enter) if menu.was_typed_into => menu.was_typed_into = false,
            (Overlay::Editor(editor), Command::Move(motion)) => editor.go(motion, page),
            (Overlay::Editor(editor), Command::Undo) => editor.undo(),
            (Overlay::Editor(editor), Command::Find) => {
                let last = Input::selected(&editor.sought);
                self.prompt(Purpose::Find, last);
            }
            (Overlay::Editor(_), Command::Back) => self.close_editor(),
            (Overlay::Form(form), Command::Cycle(step)) => form.focus_on(cycled(form.focus, step, form.row_count())),
            (Overlay::Form(form), Command::Choose(step)) => form.choose(step),
            (Overlay::Form(form), Command::RecentReason) => next_reason(&mut form.reason),
            (Overlay::Form(_), Command::Enter) => self.enter_in_form(),
            (Overlay::Form(_), Command::EditWhole) => self.open_editor(),
            (Overlay::Form(_), Command::StartAgain) => self.start_again(),
            (Overlay::Form(form), Command::FromOriginal) => form.switch_start(),
            (Overlay::Form(_), Command::Back) => self.close_form(),
            (_, Command::EditOutside) => self.edit_outside(),
            (Overlay::Confirm(confirm), Command::Cycle(step)) => confirm.cycle(step),
            (Overlay::Confirm(confirm), Command::RecentReason) => {
                _ = confirm.answer().map(|it| next_reason(&mut it.input))
            }
            (Overlay::Confirm(confirm), Command::Enter) if confirm.is_on_verb() => self.accept(),
            (Overlay::Confirm(confirm), Command::FromOriginal) => {
                confirm.switch_start();
                self.preview();
            }
            (Overlay::Confirm(confirm), Command::Insist) => {
                confirm.insist();
                self.preview();
            }
            (Overlay::Confirm(_), Command::Accept) => self.accept(),
            (_, Command::Enter | Command::Back) => match (self.overlays.pop(), command) {
                (Some(Overlay::Menu(menu)), Command::Enter) => self.choose(menu),
                (Some(Overlay::Prompt(prompt)), Command::Enter) => self.finish_prompt(prompt),
                (Some(Overlay::Prompt(prompt)), _) => self.cancel_prompt(&prompt),
                _ => {}
            },
            _ => {}
        }
    }

    fn run_on_screen(&mut self, command: Command) {
        // Nothing may be marked or acted on by a filter that is no longer the one shown.
        while self.list.is_scanning() && (command.writes() || matches!(command, Command::Mark | Command::MarkAll)) {
            self.work();
        }
        self.list.place_cursor();
        match (self.screen(), command) {
            (_, Command::Move(motion)) => self.go(motion),
            (_, Command::Show(tab)) => (self.tab, self.detail) = (tab, None),
            (_, Command::Quit) => self.quit(),
            (_, Command::Refresh) => self.refresh(),
            (Scope::Detail, Command::Cycle(step)) => self.part = Part::ALL[cycled(self.part as usize, step, 4)],
            (_, Command::Cycle(step)) => self.tab = Tab::ALL[cycled(self.tab as usize, step, Tab::ALL.len())],
            (_, Command::Repair) => self.repair(false),
            (_, Command::EditWhole) => self.repair(true),
            (_, Command::Resend) => self.resend(),
            (_, Command::Archive) => {
                _ = self.selection_at_rest().map(|it| self.confirm_action(&it, Action::Archive, ""))
            }
            (_, Command::Restore) => _ = self.selection().map(|it| self.confirm_action(&it, Action::Restore, "")),
            (_, Command::Note) => _ = self.selection().map(|it| self.confirm_action(&it, Action::Note, "")),
            (_, Command::SettleDoubt) => match self.selection() {
                Some(selection) if selection.doubtful == selection.targets.len() => self.offer_doubt(&selection, None),
                Some(selection) if selection.is_bulk => {
                    self.notify(Tone::Advice, "Mark only doubtful records for this.")
                }
                _ => self.notify(Tone::Advice, "There is no doubt about this one."),
            },
            (_, Command::Copy) => self.offer_copy(),
            (_, Command::Save) => _ = self.current().map(|slot| self.open_for(Intent::Save(slot))),
            (Scope::Overview, Command::Enter) => self.show_subject(),
            (Scope::Overview, Command::Pause) => self.pause_route(),
            (Scope::Overview, Command::BringBack) => self.bring_back(),
            (Scope::Jobs, Command::Enter) => self.show_job_problems(),
            (Scope::Jobs, Command::Pause) => self.pause_job(),
            (Scope::Jobs, Command::CancelJob) => self.cancel_job(),
            (Scope::Overview | Scope::Jobs, Command::Back) => self.tab = Tab::Failures,
            (Scope::Detail, _) => self.run_on_detail(command),
            _ => self.run_on_list(command),
        }
    }

    fn run_on_list(&mut self, command: Command) {
        match command {
            Command::Enter => (self.detail, self.part) = (self.list.cursor(), Part::Document),
            Command::Back if self.filter.search.is_some() => self.stop_search(),
            Command::Back if self.list.marks() > 0 => self.list.clear_marks(),
            Command::Back if !self.filter.text.is_empty() => self.set_filter(""),
            Command::Filter if self.filter.text.is_empty() => self.prompt(Purpose::Filter, Input::default()),
            Command::Filter => self.prompt(Purpose::Filter, Input::new(format!("{} ", self.filter.text))),
            Command::Presets => self.offer_presets(),
            Command::Sort => self.offer_sorts(),
            Command::MarkAll => self.list.mark_all_shown(),
            Command::Mark => {
                if let Some(slot) = self.list.cursor() {
                    self.list.mark(slot, !self.list.is_marked(slot));
                    self.go(Motion::By(1));
                }
            }
            _ => {}
        }
    }

    fn run_on_detail(&mut self, command: Command) {
        if command == Command::NextField {
            self.part = Part::Document;
        }
        match (command, self.pager()) {
            (Command::Back, Some(pager)) if pager.is_searched => pager.find(""),
            (Command::Back, _) => self.detail = None,
            (Command::Find, Some(_)) => self.prompt(Purpose::Find, Input::default()),
            (Command::NextMatch(step), Some(pager)) => pager.next_match(step),
            (Command::NextField, Some(pager)) => pager.next_field(),
            (Command::Fold, Some(pager)) => pager.toggle_fold(),
            (Command::FoldAll, Some(pager)) => pager.toggle_all_folds(),
            (Command::NextRecord(step), _) => {
                self.list.go_to(self.list.position().saturating_add_signed(step));
                self.detail = self.list.cursor();
            }
            (Command::Earlier, _) => {
                if let Some(query) = self.earlier_record().map(|id| format!("id:{}", quote(id))) {
                    self.show_records(&query);
                }
            }
            _ => {}
        }
    }

    pub(super) fn go(&mut self, motion: Motion) {
        let (page, position) = (self.viewport.page, self.position());
        match self.screen() {
            Scope::Overview => self.go_to_subject(motion.apply(position, self.subject_count(), page)),
            Scope::Jobs => {
                self.job_cursor =
                    self.jobs.get(motion.apply(position, self.jobs.len(), page)).map(|job| job.id.clone());
            }
            Scope::Detail => {
                let Some(reading) = &mut self.opened.reading else { return };
                match (reading.pager_mut(self.part), self.part) {
                    (Some(pager), _) => pager.cursor = motion.apply(pager.cursor, pager.rows().len(), page),
                    (_, Part::History) => reading.history_top = motion.apply(reading.history_top, usize::MAX, page),
                    _ => reading.details_top = motion.apply(reading.details_top, usize::MAX, page),
                }
            }
            _ => self.list.go_to(motion.apply(position, self.list.count(), page)),
        }
    }

    fn refresh(&mut self) {
        let (tab, detail) = (self.tab, self.detail);
        self.show_records(&self.filter.text.clone());
        (self.tab, self.detail) = (tab, detail);
        self.polls.hurry_all();
        self.opened.ask_again();
        self.effects.push(Effect::Repaint);
    }

    fn quit(&mut self) {
        let explanation = match (self.unanswered, self.drafts.len()) {
            (0, 0) => return self.effects.push(Effect::Quit),
            (0, drafts) => {
                format!("You have {} that you did not send. Drafts are lost when you quit.", count(drafts, "draft"))
            }
            _ => "Something that you asked for has not been answered yet. If you quit now, it may not happen.".into(),
        };
        self.confirm(Confirm::new("Quit?".into(), &explanation, "Quit", None));
    }
}
