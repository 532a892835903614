//! Short lists to choose from: presets, sorts, what to copy, a doubt, and a field's places.

use crossterm::event::KeyEvent;
use nixie_core::action::command::Action;
use nixie_core::config::Config;
use ratatui::layout::Rect;

use super::confirm::Confirm;
use super::form::Entry;
use super::loading::{Intent, Loading, copy};
use crate::app::keys::{self, Command};
use crate::app::records::RecordIndex;
use crate::app::{Part, Selection, Shared, Step, Tone};
use crate::present::words;
use crate::screens::failures::Sort;
use crate::widgets::canvas::{Canvas, dialog_columns, row, scrolled, split};
use crate::widgets::text::{self, Line, cell, head, span, width, wrap};
use crate::widgets::{document, theme};

const COLUMNS: usize = 70;
const PRESETS: [(&str, &str); 8] = [
    ("Everything open", ""),
    ("In need of a person", "state:failed,unknown"),
    ("May have arrived", "doubtful:yes"),
    ("Waiting for a route", "state:waiting"),
    ("Archived", "state:archived"),
    ("Resolved or returned", "state:resolved,returned"),
    ("All from the last day", "state:any since:1d"),
    ("Held behind a failure", "state:held"),
];

pub enum Choice {
    Filter(&'static str),
    Sort(Sort),
    Copy(&'static str, String),
    Act(Selection, Action),
    Load(Intent),
    Place(Box<Entry>),
    Nothing,
}

pub struct Item {
    pub label: String,
    pub note: String,
    choice: Choice,
}

impl Item {
    pub fn new(label: impl Into<String>, note: impl Into<String>, choice: Choice) -> Item {
        Item { label: label.into(), note: note.into(), choice }
    }
}

pub struct Menu {
    title: String,
    explanation: String,
    items: Vec<Item>,
    cursor: usize,
    /// Not where it can come up while a person expects to type a value: there a digit must choose nothing.
    is_numbered: bool,
    /// Something was typed that is no choice, so the Enter that follows is not one either.
    was_typed_into: bool,
}

impl Menu {
    pub fn new(title: &str, items: Vec<Item>) -> Menu {
        Menu {
            title: title.into(),
            explanation: String::new(),
            items,
            cursor: 0,
            is_numbered: false,
            was_typed_into: false,
        }
    }

    fn numbered(title: &str, items: impl Into<Vec<Item>>, cursor: usize) -> Menu {
        Menu { cursor, is_numbered: true, ..Menu::new(title, items.into()) }
    }

    pub fn presets(filter: &str) -> Menu {
        let current = PRESETS.iter().position(|(_, query)| *query == filter).unwrap_or(0);
        Menu::numbered("Show", PRESETS.map(|(label, query)| Item::new(label, query, Choice::Filter(query))), current)
    }

    pub fn sorts(current: &Sort, config: &Config) -> Menu {
        let mut sorts = Sort::ALL.to_vec();
        for field in config.fields().map(|field| Sort::Field(field.name.clone(), field.label().into())) {
            sorts.extend(Some(field).filter(|field| !sorts.contains(field)));
        }
        let cursor = sorts.iter().position(|sort| sort == current).unwrap_or(0);
        let items = sorts.into_iter().map(|sort| Item::new(words::capitalised(&sort.words()), "", Choice::Sort(sort)));
        Menu::numbered("Sort", items.collect::<Vec<_>>(), cursor)
    }

    /// Something too long for the status line.
    pub fn notice(title: &str, text: &str) -> Menu {
        Menu { explanation: text.into(), ..Menu::new(title, vec![Item::new("Close", "", Choice::Nothing)]) }
    }

    pub fn copy(index: RecordIndex, shared: &Shared) -> Menu {
        let summary = shared.records.get(index);
        let items = [
            ("The id", Choice::Copy("id", summary.id.to_string())),
            ("The reason", Choice::Copy("reason", summary.reason.to_string())),
            ("The document", Choice::Load(Intent::Copy(index, Part::Document))),
            ("The reply", Choice::Load(Intent::Copy(index, Part::Reply))),
        ];
        Menu::numbered("Copy", items.map(|(label, choice)| Item::new(label, "", choice)), 0)
    }

    /// `anyway` is what to do if the person accepts the risk of a duplicate.
    pub fn doubt(selection: &Selection, anyway: Option<Choice>) -> Menu {
        let confirm = |delivered| Choice::Act(selection.clone(), Action::Confirm { delivered });
        let mut items = vec![
            Item::new("It arrived", "close the record", confirm(true)),
            Item::new("It did not arrive", "it is then safe to resend", confirm(false)),
        ];
        items.extend(anyway.map(|choice| Item::new("Resend anyway", "this may create a duplicate", choice)));
        items.push(Item::new("Cancel", "", Choice::Nothing));
        let (title, cursor) = (format!("Did {} arrive?", selection.name()), items.len() - 1);
        Menu { explanation: words::DOUBT.into(), cursor, ..Menu::new(&title, items) }
    }

    pub fn run(&mut self, command: Command, page: usize, shared: &mut Shared) {
        match command {
            Command::Move(motion) => self.cursor = motion.apply(self.cursor, self.items.len(), page),
            Command::Enter if self.was_typed_into => self.was_typed_into = false,
            Command::Enter => self.choose(self.cursor, shared),
            _ => shared.step(Step::Close),
        }
    }

    pub fn press(&mut self, key: KeyEvent, shared: &mut Shared) {
        if !self.is_numbered {
            self.was_typed_into = true;
            shared.notify(Tone::Advice, "Choose first, with Up, Down and Enter.");
        } else if let Some(number @ 1..) = keys::typed(key).and_then(|c| c.to_digit(10)) {
            self.choose(number as usize - 1, shared);
        }
    }

    pub fn paste(&mut self) {
        self.was_typed_into = !self.is_numbered;
    }

    pub fn choose(&mut self, row: usize, shared: &mut Shared) {
        let Some(item) = self.items.get_mut(row) else { return };
        shared.step(Step::Close);
        match std::mem::replace(&mut item.choice, Choice::Nothing) {
            Choice::Filter(query) => shared.show_records(query),
            Choice::Sort(sort) => shared.step(Step::Sort(sort)),
            Choice::Copy(what, text) => copy(what, text, shared),
            Choice::Act(selection, action) => Confirm::open(&selection, action, "", shared),
            Choice::Load(intent) => Loading::open(intent, shared),
            Choice::Place(entry) => shared.step(Step::Pick(entry)),
            Choice::Nothing => {}
        }
    }
}

pub fn draw(canvas: &mut Canvas, body: Rect, menu: &Menu) {
    let labels = menu.items.iter().map(|item| width(&item.label)).max().unwrap_or(0);
    let notes = menu.items.iter().map(|item| width(&item.note)).max().unwrap_or(0).min(30);
    let least = if menu.explanation.is_empty() { 30 } else { COLUMNS };
    let columns = dialog_columns(body, (labels + notes + 7).max(least).max(width(&menu.title)));
    let labels = labels.min(columns.saturating_sub(notes.min(columns / 3) + 7));
    let mut explanation = Vec::new();
    if !menu.explanation.is_empty() && body.height > 12 {
        explanation = menu
            .explanation
            .lines()
            .flat_map(|line| wrap(line.trim(), theme::PLAIN, columns))
            .take(usize::from(body.height) - 7)
            .chain([Line::default()])
            .collect();
    }
    let area = canvas.dialog(body, &menu.title, columns, explanation.len() + menu.items.len());
    let (above, area) = split(area, explanation.len());
    canvas.lines(above, explanation);
    canvas.viewport.page = area.height.into();
    let top = scrolled(0, menu.cursor, menu.items.len(), area.height.into());
    for (at, item) in menu.items.iter().enumerate().skip(top).take(area.height.into()) {
        let line = vec![
            span(if at < 9 && menu.is_numbered { format!(" {} ", at + 1) } else { "   ".into() }, theme::KEY),
            span(cell(&text::tail(&item.label, labels), labels + 3), theme::PLAIN),
            span(head(&item.note, columns.saturating_sub(labels + 6)), theme::FAINT),
        ];
        canvas.list_row(row(area, at - top), line, at, at == menu.cursor);
    }
    document::scrollbar(canvas, Rect { width: area.width + 1, ..area }, top, menu.items.len());
}
