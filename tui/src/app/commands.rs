//! Turns keys, pastes and clicks into commands, and runs each on whatever has the keyboard.

use crossterm::event::{KeyEvent, MouseButton, MouseEvent, MouseEventKind};
use nixie_core::command::Action;
use nixie_core::query::quote;
use nixie_core::text::count;
use ratatui::layout::Position;

use super::confirm::Confirm;
use super::input::Input;
use super::keys::{self, BINDINGS, Command, Motion, SCREENS};
use super::open::Intent;
use super::pager::Pager;
use super::prompt::Purpose;
use super::reading::Part;
use super::{App, Effect, Hit, Overlay, Scope, Tab, Tone, cycled};

const WHEEL_ROWS: isize = 3;

impl App {
    pub(super) fn press(&mut self, key: KeyEvent) {
        let (name, scope) = (keys::name(key), self.scope());
        if name == "Ctrl-C" {
            return self.effects.push(Effect::Quit);
        }
        self.dismiss_notice(name == "Esc");
        // On a screen, a key that does not apply says why. In a dialog it is left to the text field.
        let fitting =
            BINDINGS.iter().filter(|binding| binding.scopes.contains(&scope) && binding.keys.contains(&&*name));
        match fitting.map(|it| it.command).find(|&command| SCREENS.contains(&scope) || self.applies(command)) {
            Some(command) => self.run(command),
            None => self.type_key(key),
        }
    }

    fn type_key(&mut self, key: KeyEvent) {
        if self.offer_places() {
            return;
        }
        match self.overlays.last_mut() {
            Some(Overlay::Form(form)) => form.press(key),
            Some(Overlay::Editor(editor)) => editor.press(key),
            Some(Overlay::Confirm(confirm)) => _ = confirm.answer().map(|answer| answer.input.press(key)),
            Some(Overlay::Loading { typed, .. }) => typed.extend(keys::typed(key)),
            Some(Overlay::Prompt(prompt)) => {
                if prompt.input.press(key).is_some() {
                    self.prompt_changed();
                }
            }
            Some(Overlay::Menu(menu)) => {
                let number = keys::typed(key).and_then(|c| c.to_digit(10)).map(|number| number as usize);
                if let Some(number) = number.filter(|number| (1..=menu.items.len()).contains(number)) {
                    menu.cursor = number - 1;
                    self.run(Command::Enter);
                }
            }
            Some(Overlay::Help { .. }) | None => {}
        }
    }

    pub(super) fn paste(&mut self, text: &str) {
        if self.offer_places() {
            return;
        }
        match self.overlays.last_mut() {
            Some(Overlay::Form(form)) => form.paste(text),
            Some(Overlay::Editor(editor)) => editor.paste(text),
            Some(Overlay::Confirm(confirm)) => confirm.answer().into_iter().for_each(|it| it.input.paste(text)),
            Some(Overlay::Loading { typed, .. }) => typed.push_str(text),
            Some(Overlay::Prompt(prompt)) => {
                prompt.input.paste(text);
                self.prompt_changed();
            }
            Some(Overlay::Menu(_) | Overlay::Help { .. }) | None => {}
        }
    }

    pub(super) fn point(&mut self, mouse: MouseEvent) {
        let at = Position::new(mouse.column, mouse.row);
        let hit = self.viewport.hits.iter().rev().find(|(area, _)| area.contains(at)).copied();
        let wheel = match mouse.kind {
            MouseEventKind::ScrollUp => -WHEEL_ROWS,
            MouseEventKind::ScrollDown => WHEEL_ROWS,
            MouseEventKind::Down(MouseButton::Left) => 0,
            _ => return,
        };
        // What was drawn may not be there any more, if keys came since.
        if std::mem::replace(&mut self.is_stale, true) && self.viewport.scope != Some(self.scope()) {
            return;
        }
        if let (Some((_, Hit::Part(part, _))), Some(_)) = (hit, self.detail) {
            self.part = part;
        }
        match hit {
            _ if wheel != 0 => self.run(Command::Move(Motion::By(wheel))),
            Some((_, Hit::Command(command))) => self.run(command),
            Some((area, Hit::Row(row))) => self.click(row, usize::from(at.x - area.x)),
            Some((_, Hit::Part(part, row))) => {
                (self.detail, self.part) = (self.current(), part);
                if let (Some(pager), Some(row)) = (self.pager(), row) {
                    pager.cursor = row.min(pager.rows().len().saturating_sub(1));
                }
            }
            None => {}
        }
    }

    /// A click selects a row, and a click on the selected row opens it.
    fn click(&mut self, row: usize, column: usize) {
        let position = self.position();
        match self.overlays.last_mut() {
            Some(Overlay::Form(form)) if form.focus == row && form.is_on_choice() => form.choose(1),
            Some(Overlay::Form(form)) => form.focus_on(row),
            Some(Overlay::Editor(editor)) => editor.go_to(row, column),
            Some(Overlay::Confirm(confirm)) => confirm.focus = row,
            Some(Overlay::Menu(menu)) => {
                menu.cursor = row.min(menu.items.len() - 1);
                self.run(Command::Enter);
            }
            Some(_) => {}
            None if position == row => self.run(Command::Enter),
            None => self.go(Motion::By(row as isize - position as isize)),
        }
    }

    fn position(&self) -> usize {
        match self.tab {
            Tab::Failures => self.list.position(),
            Tab::Overview => self.subject_position(),
            Tab::Jobs => self.job_position(),
        }
    }

    pub(super) fn pager(&mut self) -> Option<&mut Pager> {
        self.reading_of(self.detail?)?;
        self.opened.reading.as_mut()?.pager(self.part)
    }

    fn run(&mut self, command: Command) {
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
            (Overlay::Form(_), Command::Back) => {
                if self.shelve_form() {
                    self.notify(Tone::Advice, "Nothing was sent. Your draft is kept: press e to carry on.");
                }
            }
            (_, Command::EditOutside) => self.edit_outside(),
            (Overlay::Confirm(confirm), Command::Cycle(step)) => confirm.cycle(step),
            (Overlay::Confirm(confirm), Command::RecentReason) => {
                _ = confirm.answer().map(|it| next_reason(&mut it.input))
            }
            (Overlay::Confirm(confirm), Command::Enter) if confirm.is_on_verb() => self.accept(),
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
                Some(selection) if selection.doubtful > 0 => self.offer_doubt(&selection, None),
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
            (Command::Back, Some(pager)) if !pager.matches.is_empty() => pager.find(""),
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

    fn go(&mut self, motion: Motion) {
        let (page, position) = (self.viewport.page, self.position());
        match self.screen() {
            Scope::Overview => self.go_to_subject(motion.apply(position, self.subject_count(), page)),
            Scope::Jobs => {
                self.job_cursor =
                    self.jobs.get(motion.apply(position, self.jobs.len(), page)).map(|job| job.id.clone());
            }
            Scope::Detail => {
                let Some(reading) = &mut self.opened.reading else { return };
                match (reading.pager(self.part), self.part) {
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
        self.overlays.push(Overlay::Confirm(Confirm::new("Quit?".into(), &explanation, "Quit", None)));
    }
}
