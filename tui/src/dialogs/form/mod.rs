//! The form that edits a record's fields, checked at every key by the rules that the resend function will apply.

mod entry;
mod flow;
mod nodes;
mod tried;
pub mod view;

use std::sync::Arc;

use crossterm::event::KeyEvent;
use nixie_core::action::command::{Action, Place, Resend, Setting};
use nixie_core::action::{self, Texts};
use nixie_core::config::{Config, EditPolicy, Field, Policy};
use nixie_core::record::Refusal;
use nixie_core::text::count;
use nixie_core::wire::content::Content;
use nixie_document::{Change, Document, How, Match};
use nixie_engine::operator::FullRecord;

pub use self::entry::Entry;
use self::entry::Reach;
use crate::app::{OpenRecord, Selection, keys};
use crate::present::words;
use crate::widgets::input::Input;

/// What the form opens on.
#[derive(Clone, PartialEq, Eq)]
pub enum Start {
    Fields,
    Whole,
    /// The node at this byte.
    Node(How, usize),
    /// The field or path that the records were chosen by, and the value if they all have one there.
    Place(String, Option<String>),
}

#[derive(Clone)]
pub struct Form {
    /// The record as it was when the form opened. In bulk, the first of the selection, as an example.
    pub full: FullRecord,
    pub selection: Selection,
    config: Arc<Config>,
    pub editable: Vec<(Field, Vec<Match>)>,
    /// The row that the cursor starts on.
    named: usize,
    pub aim: usize,
    pub entries: Vec<Entry>,
    /// Removals and copies, which have nothing to type.
    reshapes: Vec<Setting>,
    /// Its change has been offered to its whole cause.
    pub is_widened: bool,
    /// A whole new document, which takes the place of the entries.
    pub whole: Option<String>,
    /// For a dead letter whose queue is not known.
    pub return_to: Option<Input>,
    pub reason: Input,
    /// The entries come first, then the queue if it is asked for, then the reason.
    pub focus: usize,
    pub may_duplicate: bool,
    pub from_original: bool,
    /// From the original, so that earlier edits show too.
    pub changes: Result<Vec<Change>, String>,
    pub breaks_signature: bool,
    pub warning: Option<&'static str>,
}

impl Form {
    pub fn new(open: &OpenRecord, config: Arc<Config>, selection: Selection, may_duplicate: bool) -> Form {
        let mut form = Form {
            full: open.full.clone(),
            entries: Vec::new(),
            reshapes: Vec::new(),
            is_widened: false,
            editable: open.editable.clone(),
            named: open.named.unwrap_or(0),
            aim: open.aim,
            focus: open.named.unwrap_or(0),
            selection,
            config,
            whole: None,
            return_to: None,
            reason: Input::default(),
            may_duplicate,
            from_original: false,
            changes: Ok(Vec::new()),
            breaks_signature: false,
            warning: None,
        };
        form.return_to = (form.destination().is_none() && !form.selection.is_bulk).then(Input::default);
        form.lay_out();
        if let Some(place) = open.place.as_ref().filter(|_| form.places_to_pick().is_some() && !form.selection.is_bulk)
        {
            Entry::at_one_place(&form.editable[form.named].0, place).into_iter().for_each(|entry| form.pick(entry));
        }
        form
    }

    /// A row for each field, with nothing typed.
    fn lay_out(&mut self) {
        let entry = |(field, matches): &(Field, Vec<Match>)| match &matches[..] {
            [_, _, ..] => Entry::new(field, None, count(matches.len(), "place"), ""),
            one => {
                let original = one.first().filter(|_| !self.selection.is_bulk).map_or("", |found| &found.value);
                Entry::new(field, Some(Place::Field(field.name.clone())), String::new(), original)
            }
        };
        (self.entries, self.whole, self.focus) = (self.editable.iter().map(entry).collect(), None, self.named);
        self.check();
    }

    /// The text that the edit is made to.
    fn start(&self) -> &str {
        if self.from_original { self.full.unedited() } else { &self.full.body }
    }

    /// Goes back to the original, or on to the last edit again. Values that were typed stay.
    pub fn switch_start(&mut self) {
        let typed = std::mem::take(&mut self.entries);
        self.from_original ^= true;
        self.reshapes.clear();
        let start = self.start().to_owned();
        let document = Document::parse(&start).ok();
        for (field, matches) in &mut self.editable {
            *matches = document.as_ref().and_then(|document| document.select(&field.path).ok()).unwrap_or_default();
        }
        self.lay_out();
        self.retype(&typed);
        self.check();
    }

    fn retype(&mut self, entries: &[Entry]) {
        for typed in entries.iter().filter(|entry| entry.setting().is_some()) {
            let Some(field) = self.editable.iter().position(|(field, _)| field.name == typed.field.name) else {
                continue;
            };
            let matches = &self.editable[field].1;
            let entry = match &typed.place {
                Some(Place::Path(path)) => matches
                    .iter()
                    .find(|found| found.path.parse().ok().as_ref() == Some(path))
                    .and_then(|found| Entry::at_one_place(&typed.field, found)),
                _ => Some(typed.clone()).filter(|_| typed.reach != Reach::One || matches.len() < 2),
            };
            if let Some(entry) = entry {
                self.pick(entry);
                self.entries[self.focus].input = Input::selected(typed.input.text());
            }
        }
    }

    /// Takes over what was typed in an earlier form for the same record.
    pub fn resume(&mut self, draft: &Form) {
        if draft.from_original {
            self.switch_start();
        }
        self.retype(&draft.entries);
        // These go by position, so they hold only for the same text.
        if self.start() == draft.start() {
            let is_unnamed = |entry: &&Entry| {
                entry.setting().is_some() && self.editable.iter().all(|(field, _)| field.name != entry.field.name)
            };
            self.entries.extend(draft.entries.iter().filter(is_unnamed).cloned().collect::<Vec<_>>());
            self.reshapes.clone_from(&draft.reshapes);
        }
        self.reason = draft.reason.clone();
        self.return_to = self.return_to.take().map(|empty| draft.return_to.clone().unwrap_or(empty));
        self.warning = Some(if self.full.record.summary.is_unchanged_since(draft.full.record.summary.version) {
            "This is your draft. Ctrl-R throws it away."
        } else {
            "The record has changed since you began this draft. Check the change below before you send it."
        });
        match &draft.whole {
            Some(whole) => self.set_whole(whole.clone()),
            None => self.check(),
        }
    }

    pub fn rules(&self) -> Policy<'_> {
        action::policy(&self.config, &self.full.record.summary)
    }

    pub fn allows_whole(&self) -> bool {
        self.rules().edit == EditPolicy::Any && !self.selection.is_bulk
    }

    /// Whether the resend function could have an objection that the person may overrule, or it is a job.
    pub fn needs_preview(&self) -> bool {
        let nixie_core::record::Record { summary, detail } = &self.full.record;
        let is_in_line =
            summary.fifo.is_some() && (summary.source.is_some() || detail.restored || self.selection.has_company);
        self.selection.is_bulk || self.breaks_signature || is_in_line
    }

    pub fn destination(&self) -> Option<String> {
        words::destination(&self.config, &self.full.record)
    }

    pub fn row_count(&self) -> usize {
        self.entries.len() + usize::from(self.return_to.is_some()) + 1
    }

    pub fn is_on_reason(&self) -> bool {
        self.focus + 1 == self.row_count()
    }

    pub fn entry(&self) -> Option<&Entry> {
        self.entries.get(self.focus)
    }

    pub fn is_on_choice(&self) -> bool {
        self.entry().is_some_and(|entry| !entry.choices().is_empty())
    }

    pub fn focus_on(&mut self, row: usize) {
        self.focus = row.min(self.row_count() - 1);
        self.entries.iter_mut().for_each(|entry| entry.input.selected = true);
    }

    /// The places of the field whose picker the cursor is on.
    pub fn places_to_pick(&self) -> Option<&[Match]> {
        let entry = self.entry().filter(|entry| entry.place.is_none())?;
        self.editable.iter().find(|(field, _)| field.name == entry.field.name).map(|(_, matches)| &matches[..])
    }

    /// Puts the cursor on the row for some of a field's places, adding the row if need be.
    pub fn pick(&mut self, entry: Entry) {
        let existing = self.entries.iter().position(|each| each.place == entry.place && each.reach == entry.reach);
        self.focus = existing.unwrap_or_else(|| {
            let row = self
                .entries
                .iter()
                .rposition(|it| it.field.name == entry.field.name)
                .map_or(self.entries.len(), |last| last + 1);
            self.entries.insert(row, entry);
            row
        });
    }

    fn input(&mut self) -> &mut Input {
        let is_on_reason = self.is_on_reason();
        match (self.entries.get_mut(self.focus), &mut self.return_to) {
            (Some(entry), _) => &mut entry.input,
            (None, Some(return_to)) if !is_on_reason => return_to,
            _ => &mut self.reason,
        }
    }

    pub fn press(&mut self, key: KeyEvent) {
        match keys::typed(key) {
            Some(c) => self.paste(c.encode_utf8(&mut [0; 4])),
            None if !self.is_on_choice() && self.input().press(key).is_some() => self.check_entry(),
            None => {}
        }
    }

    pub fn paste(&mut self, text: &str) {
        if self.is_on_choice() {
            self.entries[self.focus].type_choice(text.trim_matches(['\r', '\n']));
        } else {
            self.input().paste(text);
        }
        self.check_entry();
    }

    pub fn choose(&mut self, step: isize) {
        if let Some(entry) = self.entries.get_mut(self.focus) {
            entry.choose(step);
            self.check();
        }
    }

    pub fn set_whole(&mut self, text: String) {
        if self.whole.is_some() || text != self.text() {
            self.whole = Some(text);
            (self.entries, self.reshapes) = Default::default();
            self.focus = 0;
            self.check();
        }
    }

    fn resend(&self) -> Resend {
        Resend {
            set: self.entries.iter().filter_map(Entry::setting).chain(self.reshapes.clone()).collect(),
            body: self.whole.clone().map(Content::Text),
            from_original: self.from_original,
            may_duplicate: self.may_duplicate,
            to: self.return_to.as_ref().map(|queue| queue.text().trim().to_owned()),
            ..Resend::default()
        }
    }

    pub fn action(&self) -> Action {
        if self.selection.held > 0 { Action::Edit(self.resend()) } else { Action::Resend(self.resend()) }
    }

    pub fn is_edited(&self) -> bool {
        match &self.whole {
            Some(whole) => *whole != self.full.body,
            None => {
                self.from_original
                    || !self.reshapes.is_empty()
                    || self.entries.iter().any(|entry| entry.setting().is_some())
            }
        }
    }

    fn repaired(&self, break_signature: bool) -> Result<String, Refusal> {
        let FullRecord { body, attributes, .. } = &self.full;
        if !self.is_edited() {
            return Ok(body.clone());
        }
        let (original, given) = (self.full.unedited(), self.whole.as_deref());
        let texts = Texts { body, original, given, envelope: "", attributes };
        action::edit(&Resend { break_signature, ..self.resend() }, texts, self.rules(), None).map(|edited| edited.body)
    }

    /// The document as it stands, for an editor.
    pub fn text(&self) -> String {
        self.whole.clone().or_else(|| self.repaired(true).ok()).unwrap_or_else(|| self.start().to_owned())
    }

    fn check_entry(&mut self) {
        if self.entry().is_some() {
            self.check();
        }
    }

    fn check(&mut self) {
        let mut after = self.repaired(false);
        self.breaks_signature = after == Err(Refusal::Signed);
        if self.breaks_signature {
            after = self.repaired(true);
        }
        self.changes =
            after.map(|after| nixie_document::diff(self.full.unedited(), &after)).map_err(|it| words::refusal(&it));
    }

    /// Why it cannot be sent yet, and the row to go to.
    pub fn obstacle(&self) -> Option<(String, usize)> {
        let faulty = self.entries.iter().position(|entry| entry.problem().is_some());
        let needs_reason = self.rules().require_reason || self.selection.needs_reason;
        Some(match &self.changes {
            // In bulk, an edit can suit the others and not the example. The preview tells.
            Err(problem) if faulty.is_some() || !self.selection.is_bulk => (problem.clone(), faulty.unwrap_or(0)),
            _ if !self.is_edited() => {
                ("Nothing is changed yet. To send it as it is, press Esc and then r.".into(), self.named)
            }
            _ if self.return_to.as_ref().is_some_and(|queue| queue.text().trim().is_empty()) => {
                (words::QUEUE_REQUIRED.into(), self.entries.len())
            }
            _ if needs_reason && self.reason.text().trim().is_empty() => {
                (words::REASON_REQUIRED.into(), self.row_count() - 1)
            }
            _ if !self.rules().allows_reason(self.reason.text()) => {
                ("That reason is not one of those allowed. Press Down to choose one.".into(), self.row_count() - 1)
            }
            _ => return None,
        })
    }
}
