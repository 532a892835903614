//! What comes up over a screen. Each dialog has its own state, keys and drawing, and this passes them on.

pub mod confirm;
mod editor;
pub mod findings;
pub mod form;
pub mod help;
pub mod loading;
pub mod menu;
pub mod prompt;

use crossterm::event::KeyEvent;
use ratatui::layout::Rect;

use self::confirm::Confirm;
use self::editor::Editor;
use self::findings::Findings;
use self::form::Form;
use self::help::Help;
use self::loading::Loading;
use self::menu::Menu;
use self::prompt::Prompt;
use crate::app::keys::{self, Command, Scope};
use crate::app::{Shared, Step};
use crate::widgets::canvas::Canvas;

macro_rules! dialogs {
    ($($kind:ident),*) => {
        pub enum Dialog { $($kind(Box<$kind>)),* }

        $(impl From<$kind> for Dialog {
            fn from(dialog: $kind) -> Dialog {
                Dialog::$kind(Box::new(dialog))
            }
        })*
    };
}

dialogs!(Confirm, Editor, Findings, Form, Help, Loading, Menu, Prompt);

impl Dialog {
    pub fn scope(&self) -> Scope {
        match self {
            Dialog::Confirm(confirm) if confirm.focus < confirm.answers.len() => Scope::Answer,
            Dialog::Confirm(_) => Scope::Buttons,
            Dialog::Editor(_) => Scope::Editor,
            Dialog::Findings(_) => Scope::Findings,
            Dialog::Form(_) => Scope::Form,
            Dialog::Help(_) => Scope::Help,
            Dialog::Loading(_) => Scope::Loading,
            Dialog::Menu(_) => Scope::Menu,
            Dialog::Prompt(_) => Scope::Prompt,
        }
    }

    pub fn run(&mut self, command: Command, page: usize, shared: &mut Shared) {
        match (self, command) {
            (Dialog::Confirm(confirm), _) => confirm.run(command, shared),
            (Dialog::Editor(editor), _) => editor.run(command, page, shared),
            (Dialog::Findings(findings), _) => findings.run(command, page, shared),
            (Dialog::Form(form), _) => form.run(command, shared),
            (Dialog::Menu(menu), _) => menu.run(command, page, shared),
            (Dialog::Prompt(prompt), _) => prompt.run(command, shared),
            (Dialog::Help(help), Command::Move(motion)) => help.top = motion.apply(help.top, usize::MAX, page),
            (Dialog::Help(_) | Dialog::Loading(_), _) => shared.step(Step::Close),
        }
    }

    /// For a key that is no command here.
    pub fn press(&mut self, key: KeyEvent, shared: &mut Shared) {
        match self {
            Dialog::Confirm(confirm) => _ = confirm.answer().map(|answer| answer.input.press(key)),
            Dialog::Editor(editor) => editor.press(key),
            Dialog::Form(form) if form.offer_places(shared) => {}
            Dialog::Form(form) => form.press(key),
            Dialog::Loading(loading) => loading.typed.extend(keys::typed(key)),
            Dialog::Menu(menu) => menu.press(key, shared),
            Dialog::Prompt(prompt) => prompt.press(key, shared),
            Dialog::Findings(_) | Dialog::Help(_) => {}
        }
    }

    pub fn paste(&mut self, text: &str, shared: &mut Shared) {
        match self {
            Dialog::Confirm(confirm) => confirm.answer().into_iter().for_each(|answer| answer.input.paste(text)),
            Dialog::Editor(editor) => editor.paste(text),
            Dialog::Form(form) if form.offer_places(shared) => {}
            Dialog::Form(form) => form.paste(text),
            Dialog::Loading(loading) => loading.typed.push_str(text),
            Dialog::Menu(menu) => menu.paste(),
            Dialog::Prompt(prompt) => prompt.paste(text, shared),
            Dialog::Findings(_) | Dialog::Help(_) => {}
        }
    }

    pub fn click(&mut self, row: usize, column: usize, shared: &mut Shared) {
        match self {
            Dialog::Confirm(confirm) => confirm.focus = row,
            Dialog::Editor(editor) => editor.click(row, column),
            Dialog::Form(form) if form.focus == row && form.is_on_choice() => form.choose(1),
            Dialog::Form(form) => form.focus_on(row),
            Dialog::Findings(findings) => findings.cursor = row,
            Dialog::Menu(menu) => menu.choose(row, shared),
            Dialog::Help(_) | Dialog::Loading(_) | Dialog::Prompt(_) => {}
        }
    }

    pub fn applies(&self, command: Command, shared: &Shared) -> bool {
        match self {
            Dialog::Confirm(it) if command == Command::RecentReason && shared.reasons(&it.reasons).is_empty() => false,
            Dialog::Form(it)
                if command == Command::RecentReason && shared.reasons(&it.selection.reasons).is_empty() =>
            {
                false
            }
            Dialog::Confirm(confirm) => confirm.applies(command),
            Dialog::Findings(findings) => findings.applies(command),
            Dialog::Form(form) => form.applies(command),
            _ => true,
        }
    }

    /// What the footer calls the command now, if not what the table of keys does.
    pub fn hint(&self, command: Command) -> Option<&'static str> {
        match self {
            Dialog::Confirm(confirm) => confirm.hint(command),
            Dialog::Form(form) => form.hint(command),
            _ => None,
        }
    }

    /// The others take only the status line.
    pub fn covers_the_screen(&self) -> bool {
        !matches!(self, Dialog::Loading(_) | Dialog::Prompt(_))
    }

    pub fn draw(&mut self, canvas: &mut Canvas, body: Rect, shared: &Shared) {
        match self {
            Dialog::Confirm(confirm) => confirm::view::draw(canvas, body, confirm, shared.reasons(&confirm.reasons)),
            Dialog::Editor(editor) => editor::draw(canvas, body, editor),
            Dialog::Findings(findings) => findings.draw(canvas, body, shared),
            Dialog::Form(form) => form::view::draw(canvas, body, form, shared),
            Dialog::Help(help) => help::draw(canvas, body, help, shared),
            Dialog::Menu(menu) => menu::draw(canvas, body, menu),
            Dialog::Loading(_) | Dialog::Prompt(_) => {}
        }
    }
}
