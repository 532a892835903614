//! The line at the bottom that takes a filter, a text to find or a file name.

use crossterm::event::KeyEvent;
use nixie_core::query::QueryError;

use crate::app::keys::Command;
use crate::app::records::RecordIndex;
use crate::app::{Effect, Request, Shared, Step, Tone};
use crate::widgets::input::Input;
use crate::widgets::text::{self, Line, at_most, hang, span, width};
use crate::widgets::theme;
use crate::worksheet;

pub enum Purpose {
    Filter,
    Find,
    FindInEditor,
    Save(Vec<u8>),
    SaveSheet(Vec<RecordIndex>),
    ReadSheet,
    /// With the filter that selects the records.
    CountBy(String),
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
            _ => {}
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
            Purpose::CountBy(filter) => super::findings::Findings::open(filter, Some(&text), shared),
            Purpose::ReadSheet => _ = shared.ask(|_| Request::ReadSheet(text)),
            Purpose::SaveSheet(indexes) => {
                let summaries: Vec<_> = indexes.iter().map(|&index| shared.records.get(index)).collect();
                match worksheet::write(&summaries, &shared.stack.config, worksheet::is_xlsx(text.as_ref())) {
                    Ok(bytes) => shared.effect(Effect::Save { path: text, bytes }),
                    Err(why) => shared.notify(Tone::Bad, crate::present::words::sentence(&why.to_string())),
                }
            }
            Purpose::FindInEditor => shared.step(Step::Find(text)),
            Purpose::Save(bytes) => shared.effect(Effect::Save { path: text, bytes: std::mem::take(bytes) }),
        }
    }

    pub fn lines(&self, columns: usize) -> Vec<Line> {
        let (label, placeholder) = match self.purpose {
            Purpose::Filter => ("Filter ", "any word, or status:409 route:… since:2h state:archived $.path=…"),
            Purpose::Find | Purpose::FindInEditor => ("Find ", ""),
            Purpose::Save(_) | Purpose::SaveSheet(_) => ("Save as ", ""),
            Purpose::ReadSheet => ("Worksheet ", ""),
            Purpose::CountBy(_) => ("Count by ", "a field, $.json.path, /xml/path or @attribute"),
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
