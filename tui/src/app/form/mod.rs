//! The form that edits a record's fields, checked at every key by the rules that the resend function will apply.

mod entry;

use std::sync::Arc;

use crossterm::event::KeyEvent;
use nixie_core::command::{Action, Place, Resend};
use nixie_core::config::{Config, EditPolicy, Field, RepairRules};
use nixie_core::content::Content;
use nixie_core::document::{self, Change, Match};
use nixie_core::record::HistoryKind;
use nixie_core::repair;
use nixie_core::text::count;
use nixie_engine::operator::{Dossier, repair_rules};

pub use self::entry::{Entry, place_label};
use super::input::Input;
use super::reading::Reading;
use super::selection::Selection;
use super::{keys, words};

#[derive(Clone)]
pub struct Form {
    /// The record as it was when the form opened. In bulk, the first of the selection, as an example.
    pub dossier: Dossier,
    pub selection: Selection,
    config: Arc<Config>,
    editable: Vec<(Field, Vec<Match>)>,
    /// The row that the cursor starts on.
    named: usize,
    pub aim: usize,
    pub entries: Vec<Entry>,
    /// A whole new document, which takes the place of the entries.
    pub whole: Option<String>,
    /// For a dead letter whose queue is not known.
    pub return_to: Option<Input>,
    pub reason: Input,
    /// The entries come first, then the queue if it is asked for, then the reason.
    pub focus: usize,
    pub may_duplicate: bool,
    pub changes: Result<Vec<Change>, String>,
    pub warning: Option<&'static str>,
}

/// A set of values that was sent, and what came of it.
pub struct Attempt<'a> {
    pub values: String,
    pub status: Option<u16>,
    pub said: &'a str,
}

impl Form {
    pub fn new(reading: &Reading, config: Arc<Config>, selection: Selection, may_duplicate: bool) -> Form {
        let entry = |(field, matches): &(Field, Vec<Match>)| match &matches[..] {
            [_, _, ..] => Entry::new(field, None, count(matches.len(), "place"), ""),
            one => {
                let original = one.first().filter(|_| !selection.is_bulk).map_or("", |found| &found.value);
                Entry::new(field, Some(Place::Field(field.name.clone())), String::new(), original)
            }
        };
        let mut form = Form {
            dossier: reading.dossier.clone(),
            entries: reading.editable.iter().map(entry).collect(),
            editable: reading.editable.clone(),
            named: reading.named.unwrap_or(0),
            aim: reading.aim,
            focus: reading.named.unwrap_or(0),
            selection,
            config,
            whole: None,
            return_to: None,
            reason: Input::default(),
            may_duplicate,
            changes: Ok(Vec::new()),
            warning: None,
        };
        form.return_to = (form.destination().is_none() && !form.selection.is_bulk).then(Input::default);
        form
    }

    /// Takes over what was typed in an earlier form for the same record.
    pub fn resume(&mut self, draft: &Form) {
        for typed in draft.entries.iter().filter(|entry| entry.setting().is_some()) {
            let Some(field) = self.editable.iter().position(|(field, _)| field.name == typed.field.name) else {
                continue;
            };
            let place = match &typed.place {
                Some(Place::Path(path)) => {
                    let is_it = |found: &Match| found.path.parse().ok().as_ref() == Some(path);
                    let Some(place) = self.editable[field].1.iter().position(is_it) else { continue };
                    Some(place)
                }
                _ => None,
            };
            self.pick(field, place);
            self.entries[self.focus].input = Input::selected(typed.input.text());
        }
        self.reason = draft.reason.clone();
        self.return_to = self.return_to.take().map(|empty| draft.return_to.clone().unwrap_or(empty));
        self.warning = Some(if draft.dossier.record.summary.version == self.dossier.record.summary.version {
            "This is your draft. Ctrl-R throws it away."
        } else {
            "The record has changed since you began this draft. Check the change below before you send it."
        });
        match &draft.whole {
            Some(whole) => self.set_whole(whole.clone()),
            None => self.check(),
        }
    }

    pub fn rules(&self) -> RepairRules<'_> {
        repair_rules(&self.config, &self.dossier.record)
    }

    pub fn allows_whole(&self) -> bool {
        self.rules().edit == EditPolicy::Any && !self.selection.is_bulk
    }

    pub fn destination(&self) -> Option<String> {
        words::destination(&self.config, &self.dossier.record)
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

    /// The field whose picker the cursor is on, by its number, and its places.
    pub fn places_to_pick(&self) -> Option<(usize, &[Match])> {
        let entry = self.entry().filter(|entry| entry.place.is_none())?;
        let number = self.editable.iter().position(|(field, _)| field.name == entry.field.name)?;
        Some((number, &self.editable[number].1))
    }

    /// Puts the cursor on the row for one of a field's places, or for all of them, adding the row if need be.
    pub fn pick(&mut self, field: usize, place: Option<usize>) {
        let (field, matches) = &self.editable[field];
        let entry = match place.map(|place| &matches[place]) {
            Some(found) => Entry::at_one_place(field, found, if self.selection.is_bulk { "" } else { &found.value }),
            None => Some(Entry::new(field, Some(Place::Field(field.name.clone())), "every place".into(), "")),
        };
        let Some(entry) = entry else { return };
        self.focus = self.entries.iter().position(|each| each.place == entry.place).unwrap_or_else(|| {
            let row = self.entries.iter().rposition(|each| each.field.name == field.name).map_or(0, |last| last + 1);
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
            self.entries.clear();
            self.focus = 0;
            self.check();
        }
    }

    fn resend(&self) -> Resend {
        let is_everywhere = |entry: &Entry| matches!(entry.place, Some(Place::Field(_))) && !entry.context.is_empty();
        Resend {
            set: self.entries.iter().filter_map(Entry::setting).collect(),
            all_matches: self.entries.iter().any(|entry| is_everywhere(entry) && entry.setting().is_some()),
            body: self.whole.clone().map(Content::Text),
            may_duplicate: self.may_duplicate,
            to: self.return_to.as_ref().map(|queue| queue.text().trim().to_owned()),
        }
    }

    pub fn action(&self) -> Action {
        Action::Resend(self.resend())
    }

    pub fn is_edited(&self) -> bool {
        match &self.whole {
            Some(whole) => *whole != self.dossier.body,
            None => self.entries.iter().any(|entry| entry.setting().is_some()),
        }
    }

    fn repaired(&self) -> Result<String, String> {
        let body = &self.dossier.body;
        let repaired = match &self.whole {
            _ if !self.is_edited() => return Ok(body.clone()),
            Some(whole) => repair::replace(body, whole.clone(), self.rules()),
            None => {
                let Resend { set, all_matches, .. } = self.resend();
                repair::set(body, &set, all_matches, self.rules())
            }
        };
        repaired.map(|repaired| repaired.body)
    }

    /// The document as it stands, for an editor.
    pub fn text(&self) -> String {
        self.whole.clone().or_else(|| self.repaired().ok()).unwrap_or_else(|| self.dossier.body.clone())
    }

    fn check_entry(&mut self) {
        if self.entry().is_some() {
            self.check();
        }
    }

    fn check(&mut self) {
        self.changes = self.repaired().map(|after| document::diff(&self.dossier.body, &after));
    }

    /// Why it cannot be sent yet, and the row to go to.
    pub fn obstacle(&self) -> Option<(String, usize)> {
        let faulty = self.entries.iter().position(|entry| entry.problem().is_some()).unwrap_or(0);
        let needs_reason = self.rules().require_reason || self.selection.needs_reason;
        Some(match &self.changes {
            Err(problem) => (problem.clone(), faulty),
            _ if !self.is_edited() => {
                ("Nothing is changed yet. To send it as it is, press Esc and then r.".into(), self.named)
            }
            _ if self.return_to.as_ref().is_some_and(|queue| queue.text().trim().is_empty()) => {
                (words::QUEUE_REQUIRED.into(), self.entries.len())
            }
            _ if needs_reason && self.reason.text().trim().is_empty() => {
                (words::REASON_REQUIRED.into(), self.row_count() - 1)
            }
            _ => return None,
        })
    }

    /// Oldest first.
    pub fn attempts(&self) -> Vec<Attempt<'_>> {
        let Dossier { record, history, .. } = &self.dossier;
        let mut values: Vec<_> = self.editable.iter().map(|(it, _)| record.summary.fields.display(&it.name)).collect();
        let mut attempts = Vec::new();
        for entry in history.iter().rev() {
            if matches!(entry.kind, HistoryKind::Failed | HistoryKind::Unknown | HistoryKind::NotReturned) {
                attempts.push(Attempt {
                    values: values.iter().filter(|value| !value.is_empty()).cloned().collect::<Vec<_>>().join(" · "),
                    status: entry.status,
                    said: &entry.detail,
                });
            }
            for change in entry.revision.iter().flat_map(|revision| &revision.fields) {
                if let Some(field) = self.editable.iter().position(|(field, _)| field.name == change.field) {
                    values[field] = change.before.clone();
                }
            }
        }
        attempts.reverse();
        attempts
    }
}
