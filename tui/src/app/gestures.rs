//! Turns keys, pastes and clicks into commands, or into text for the dialog that has the keyboard.

use crossterm::event::{KeyEvent, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::keys::{self, BINDINGS, Binding, Command, Motion, SCREENS};
use super::{App, Effect, Tone};
use crate::dialogs::help::Help;
use crate::widgets::canvas::Hit;

const WHEEL_ROWS: isize = 3;

impl App {
    pub(super) fn press(&mut self, key: KeyEvent) {
        let (name, scope) = (keys::name(key), self.scope());
        if name == "Ctrl-C" {
            return self.shared.effect(Effect::Quit);
        }
        self.shared.is_stale = true;
        self.shared.dismiss_notice(name == "Esc");
        // On a screen, a key that does not apply says why. In a dialog it is left to the text field.
        let fitting =
            BINDINGS.iter().filter(|binding| binding.scopes.contains(&scope) && binding.keys.contains(&&*name));
        match fitting.map(|it| it.command).find(|&command| SCREENS.contains(&scope) || self.applies(command)) {
            Some(command) => self.run(command),
            None => self.dialogs.last_mut().into_iter().for_each(|dialog| dialog.press(key, &mut self.shared)),
        }
    }

    pub(super) fn paste(&mut self, text: &str) {
        self.shared.is_stale = true;
        self.dialogs.last_mut().into_iter().for_each(|dialog| dialog.paste(text, &mut self.shared));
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
        if std::mem::replace(&mut self.shared.is_stale, true) && self.viewport.scope != Some(self.scope()) {
            return;
        }
        if let (Some((_, Hit::Part(part, _))), Some(record)) = (hit, &mut self.screens.record) {
            record.part = part;
        }
        match (hit, self.dialogs.last_mut()) {
            _ if wheel != 0 => self.run(Command::Move(Motion::By(wheel))),
            (Some((_, Hit::Command(command))), _) => self.run(command),
            (Some((area, Hit::Row(row))), Some(dialog)) => {
                dialog.click(row, usize::from(at.x - area.x), &mut self.shared)
            }
            // A click selects a row, and a click on the selected row opens it.
            (Some((_, Hit::Row(row))), None) => match row as isize - self.screens.position(&self.shared) as isize {
                0 => self.run(Command::Enter),
                rows => self.run(Command::Move(Motion::By(rows))),
            },
            (Some((_, Hit::Part(part, row))), _) => self.screens.open_part(part, row, &mut self.shared),
            (None, _) => {}
        }
    }

    fn run(&mut self, command: Command) {
        let (scope, page) = (self.scope(), self.viewport.page);
        match self.dialogs.last_mut() {
            _ if command.writes() && self.shared.setup.read_only => {
                self.shared.notify(Tone::Advice, "nixie is in read-only mode, so nothing can be changed.");
            }
            _ if command == Command::Help => self.shared.open(Help::about(scope)),
            Some(dialog) => dialog.run(command, page, &mut self.shared),
            None => self.screens.run(command, page, &mut self.shared),
        }
    }

    fn applies(&self, command: Command) -> bool {
        match self.dialogs.last() {
            Some(dialog) => dialog.applies(command, &self.shared),
            None => matches!(command, Command::Help | Command::Quit) || self.screens.applies(command, &self.shared),
        }
    }

    /// The keys that would do something now, and what the footer calls them.
    pub(super) fn hints(&self) -> impl Iterator<Item = (&'static Binding, &'static str)> {
        let bindings = keys::bindings(self.scope(), self.shared.setup.read_only);
        bindings.filter(|it| !it.hint.is_empty() && self.applies(it.command)).map(|binding| {
            let own = match self.dialogs.last() {
                Some(dialog) => dialog.hint(binding.command),
                None => self.screens.hint(binding.command, &self.shared),
            };
            (binding, own.unwrap_or(binding.hint))
        })
    }
}
