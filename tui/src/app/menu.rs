//! Short lists to choose from: presets, sorts, what to copy, a doubt, and a field's places.

use std::collections::HashSet;

use nixie_core::command::Action;

use super::export::Excerpt;
use super::form::{Entry, Reach, place_label, showing_label};
use super::list::Sort;
use super::open::Intent;
use super::selection::Selection;
use super::{App, Overlay, words};
use crate::present::SAMPLE;

const PRESETS: [(&str, &str); 7] = [
    ("Everything open", ""),
    ("In need of a person", "state:failed,unknown"),
    ("Doubtful", "doubtful:yes"),
    ("Waiting for a route", "state:waiting"),
    ("Archived", "state:archived"),
    ("Resolved or returned", "state:resolved,returned"),
    ("All from the last day", "state:any since:1d"),
];

pub enum Choice {
    Filter(&'static str),
    Sort(Sort),
    Copy(Excerpt),
    Act(Selection, Action),
    Open(Intent),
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
    pub title: String,
    pub explanation: &'static str,
    pub items: Vec<Item>,
    pub cursor: usize,
    /// Something was typed that is no choice, so the Enter that follows is not one either.
    pub was_typed_into: bool,
}

impl Menu {
    /// A doubt or a field's places can come up where a person expects to type a value, so there a digit chooses nothing.
    pub fn is_numbered(&self) -> bool {
        self.items.iter().all(|item| matches!(item.choice, Choice::Filter(_) | Choice::Sort(_) | Choice::Copy(_)))
    }
}

impl App {
    pub(super) fn offer(&mut self, title: &str, explanation: &'static str, items: Vec<Item>, cursor: usize) {
        self.overlays.push(Overlay::Menu(Menu {
            title: title.into(),
            explanation,
            items,
            cursor,
            was_typed_into: false,
        }));
    }

    pub(super) fn offer_presets(&mut self) {
        let current = PRESETS.iter().position(|(_, query)| *query == self.filter.text).unwrap_or(0);
        self.offer(
            "Show",
            "",
            PRESETS.map(|(label, query)| Item::new(label, query, Choice::Filter(query))).into(),
            current,
        );
    }

    pub(super) fn offer_sorts(&mut self) {
        let items = Sort::ALL.map(|sort| Item::new(words::capitalised(sort.words()), "", Choice::Sort(sort)));
        self.offer("Sort", "", items.into(), self.list.sort() as usize);
    }

    /// `anyway` is what to do if the person accepts the risk of a duplicate.
    pub(super) fn offer_doubt(&mut self, selection: &Selection, anyway: Option<Choice>) {
        let confirm = |delivered| Choice::Act(selection.clone(), Action::Confirm { delivered });
        let mut items = vec![
            Item::new("It arrived", "close the record", confirm(true)),
            Item::new("It did not arrive", "it is then safe to resend", confirm(false)),
        ];
        items.extend(anyway.map(|choice| Item::new("Resend anyway", "this may create a duplicate", choice)));
        items.push(Item::new("Cancel", "", Choice::Nothing));
        let cancel = items.len() - 1;
        self.offer(&format!("Did {} arrive?", selection.name()), words::DOUBT, items, cancel);
    }

    /// Opens the picker, if the form's cursor is on a field with several places.
    pub(super) fn offer_places(&mut self) -> bool {
        let Some(Overlay::Form(form)) = self.overlays.last() else { return false };
        let (Some(entry), Some(matches)) = (form.entry(), form.places_to_pick()) else { return false };
        let reaching = |reach| Choice::Place(Box::new(Entry::reaching(&entry.field, reach)));
        let mut items = Vec::new();
        if form.selection.is_bulk {
            let sample = form.selection.targets.iter().take(SAMPLE).filter_map(|target| self.records.find(&target.id));
            let of_others = sample.flat_map(|slot| self.records.get(slot).fields.values(&entry.field.name));
            let mut seen = HashSet::new();
            for value in matches.iter().map(|found| &*found.value).chain(of_others).filter(|it| seen.insert(*it)) {
                items.push(Item::new(showing_label(value), "", reaching(Reach::Showing(value.into()))));
            }
            items.push(Item::new("every place", "", reaching(Reach::All)));
        } else {
            let at = |found| Some(Choice::Place(Box::new(Entry::at_one_place(&entry.field, found)?)));
            items.extend(
                matches.iter().filter_map(|found| Some(Item::new(place_label(found), &found.value, at(found)?))),
            );
            items.push(Item::new(format!("All {}", entry.context), "", reaching(Reach::All)));
        }
        self.offer(&format!("Which {}?", entry.field.label()), "", items, 0);
        true
    }

    pub(super) fn choose(&mut self, mut menu: Menu) {
        match menu.items.swap_remove(menu.cursor).choice {
            Choice::Filter(query) => self.show_records(query),
            Choice::Sort(sort) => self.list.set_sort(&self.records, sort),
            Choice::Copy(excerpt) => self.copy(excerpt),
            Choice::Act(selection, action) => self.confirm_action(&selection, action, ""),
            Choice::Open(intent) => self.open_for(intent),
            Choice::Place(entry) => _ = self.form().map(|form| form.pick(*entry)),
            Choice::Nothing => {}
        }
    }
}
