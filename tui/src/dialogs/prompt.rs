//! The line at the bottom that takes a filter, a text to find or a file name.

use crossterm::event::KeyEvent;
use nixie_core::query::QueryError;

use crate::app::keys::Command;
use crate::app::{Effect, Shared, Step};
use crate::widgets::input::Input;
use crate::widgets::text::{self, Line, at_most, hang, span, width};
use crate::widgets::theme;

pub enum Purpose {
    Filter,
    Find,
    FindInEditor,
    Save(Vec<u8>),
}

pub struct Prompt {
    purpose: Purpose,
    input: Input,
    /// What is wrong with the filter as it is typed so far.
    error: Option<QueryError>,
}

impl Prompt {
    pub fn new(purpose: Purpose, input: Input) -> Prompt {
        Prompt { purpose, input, error: None }
    }

    pub fn press(&mut self, key: KeyEvent, shared: &mut Shared) {
        if self.input.press(key).is_some() {
            self.changed(shared);
        }
    }

    pub fn paste(&mut self, text: &str, shared: &mut Shared) {
        self.input.paste(text);
        self.changed(shared);
    }

    fn changed(&mut self, shared: &mut Shared) {
        let text = self.input.text().to_owned();
        match self.purpose {
            Purpose::Filter => {
                self.error = shared.query(&text).err();
                shared.step(Step::Filter(text));
            }
            Purpose::Find => shared.step(Step::Find(text)),
            Purpose::FindInEditor | Purpose::Save(_) => {}
        }
    }

    pub fn run(&mut self, command: Command, shared: &mut Shared) {
        if command == Command::Back {
            self.input = Input::default();
            self.changed(shared);
            return shared.step(Step::Close);
        }
        if command != Command::Enter || self.error.is_some() {
            return;
        }
        shared.step(Step::Close);
        let text = self.input.text().to_owned();
        match &mut self.purpose {
            Purpose::Filter => shared.step(Step::Search),
            Purpose::Find => {}
            Purpose::FindInEditor => shared.step(Step::Find(text)),
            Purpose::Save(bytes) => shared.effect(Effect::Save { path: text, bytes: std::mem::take(bytes) }),
        }
    }

    pub fn lines(&self, columns: usize) -> Vec<Line> {
        let (label, placeholder) = match self.purpose {
            Purpose::Filter => ("Filter ", "any word, or status:409 route:… since:2h state:archived body:…"),
            Purpose::Find | Purpose::FindInEditor => ("Find ", ""),
            Purpose::Save(_) => ("Save as ", ""),
        };
        let field = text::input(&self.input, columns.saturating_sub(label.len()), true, placeholder);
        let mut lines = vec![Line::from([vec![span(label, theme::KEY)], field].concat())];
        if let Some(error) = &self.error {
            let before: String = self.input.text().chars().take(error.column - 1).collect();
            let pointer = format!("{}↑ ", " ".repeat((label.len() + width(&before)).min(columns / 2)));
            lines.extend(at_most(2, hang(span(pointer, theme::CAUTION), &error.message, theme::CAUTION, columns)));
        }
        lines
    }
}
