//! Turns keys, pastes and clicks into commands, or into text for the field that has the keyboard.

use crossterm::event::{KeyEvent, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::keys::{self, BINDINGS, Command, Motion, SCREENS};
use super::{App, Effect, Hit, Overlay};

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
            Some(Overlay::Menu(menu)) if !menu.is_numbered() => {
                menu.was_typed_into = true;
                self.notify(super::Tone::Advice, "Choose first, with Up, Down and Enter.");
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
            Some(Overlay::Menu(menu)) => menu.was_typed_into = !menu.is_numbered(),
            Some(Overlay::Help { .. }) | None => {}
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
                (menu.cursor, menu.was_typed_into) = (row.min(menu.items.len() - 1), false);
                self.run(Command::Enter);
            }
            Some(_) => {}
            None if position == row => self.run(Command::Enter),
            None => self.go(Motion::By(row as isize - position as isize)),
        }
    }
}
