//! The form's life: from the first key to the draft that outlives a refusal.

use std::collections::HashSet;

use nixie_core::config::EditPolicy;
use nixie_core::dead_letter::{Origin, check_editable};
use nixie_document::How;
use nixie_engine::operator::FullRecord;

use super::entry::{Reach, place_label, showing_label};
use super::{Entry, Form, Start};
use crate::app::keys::Command;
use crate::app::{Effect, Selection, Shared, Step, Tone, extension};
use crate::dialogs::Dialog;
use crate::dialogs::confirm::Confirm;
use crate::dialogs::editor::Editor;
use crate::dialogs::loading::{Intent, Loading};
use crate::dialogs::menu::{Choice, Item, Menu};
use crate::present::{SAMPLE, words};
use crate::widgets::cycled;

impl Form {
    /// `typed` is what the person typed ahead while the record loaded.
    pub fn open(selection: Selection, start: Start, may_duplicate: bool, typed: &str, shared: &mut Shared) {
        let Some(open) = shared.open_record(selection.example) else { return };
        let whole = start == Start::Whole;
        // With no field there, `e` starts on what the reply points at.
        let pointed_at = Some(open.aim).filter(|_| open.is_located && open.named.is_none() && !selection.is_bulk);
        // One record is pinned at the version that the form shows.
        let pinned = Selection::of(shared, &[selection.example], String::new()).filter(|_| !selection.is_bulk);
        let mut form = Form::new(open, shared.stack.config.clone(), pinned.unwrap_or(selection), may_duplicate);
        if let Start::Place(place, value) = &start {
            form.edit_place(place, value.as_deref());
        }
        let FullRecord { record, body, attributes, .. } = &form.full;
        let of_its_kind =
            |origin: &Origin| origin.kind.obstacle().map(Into::into).or(check_editable(&[body], attributes).err());
        let obstacle = match record.detail.origin.as_ref().and_then(of_its_kind) {
            Some(why) => Some(words::sentence(&why)),
            None if form.rules().edit == EditPolicy::None => {
                Some("Edits are not allowed here. r sends it as it is.".into())
            }
            None if form.allows_whole() => None,
            None if form.entries.is_empty() && matches!(start, Start::Place(..)) => {
                Some("No one value fits them all. Enter shows them.".into())
            }
            None if form.entries.is_empty() => {
                Some("No fields are set up for editing these records. P or B finds a place to change.".into())
            }
            None => whole.then(|| "Only the named fields can be edited here. Press e.".into()),
        };
        if let Some(obstacle) = obstacle {
            return shared.notify(Tone::Advice, obstacle);
        }
        if let Some(draft) = shared.operations.drafts.get(&form.selection.draft_key()) {
            form.resume(draft);
        }
        match (start, pointed_at) {
            (Start::Node(how, offset), _) if !form.edit_node(how, offset) => {
                return shared
                    .notify(Tone::Advice, "There is nothing to change on this line, or a draft is in the way.");
            }
            (Start::Fields, Some(offset)) if form.allows_whole() && !form.is_edited() => {
                _ = form.edit_node(How::Set, offset)
            }
            _ => {}
        }
        let is_malformed = || form.allows_whole() && nixie_document::Document::parse(&form.full.body).is_err();
        let needs_editor =
            whole || (form.whole.is_none() && ((form.entries.is_empty() && !form.is_edited()) || is_malformed()));
        let over: Option<Dialog> =
            if needs_editor { Some(form.editor().into()) } else { form.picker(shared).map(Into::into) };
        if over.is_none() && !typed.is_empty() {
            form.paste(typed);
        }
        shared.open(form);
        over.into_iter().for_each(|dialog| shared.open(dialog));
    }

    pub fn run(&mut self, command: Command, shared: &mut Shared) {
        match command {
            Command::Cycle(step) => self.focus_on(cycled(self.focus, step, self.row_count())),
            Command::Choose(step) => self.choose(step),
            Command::RecentReason => self.reason.take_next_of(shared.reasons(&self.selection.reasons)),
            Command::Enter => self.enter(shared),
            Command::EditWhole => shared.open(self.editor()),
            Command::EditOutside => self.edit_outside(shared),
            Command::FromOriginal => self.switch_start(),
            Command::Widen if self.applies(command) => self.widen(shared),
            Command::StartAgain => {
                shared.step(Step::Close);
                shared.operations.drafts.remove(&self.selection.draft_key());
                let (selection, may_duplicate) = (self.selection.clone(), self.may_duplicate);
                Loading::open(Intent::Repair { selection, start: Start::Fields, may_duplicate }, shared);
            }
            Command::Back => {
                shared.step(Step::Close);
                if self.is_edited() {
                    shared.notify(Tone::Advice, "Nothing was sent. Your draft is kept: press e to carry on.");
                }
                self.clone().keep_as_draft(shared);
            }
            _ => {}
        }
    }

    pub fn applies(&self, command: Command) -> bool {
        match command {
            Command::Choose(_) => self.is_on_choice(),
            Command::EditWhole | Command::EditOutside => self.allows_whole(),
            Command::StartAgain => self.is_edited(),
            Command::Widen => {
                self.is_edited() && self.whole.is_none() && !self.selection.is_bulk && self.selection.held == 0
            }
            Command::FromOriginal => self.full.original.is_some() || self.from_original,
            Command::RecentReason => self.is_on_reason(),
            _ => true,
        }
    }

    pub fn hint(&self, command: Command) -> Option<&'static str> {
        Some(match command {
            Command::FromOriginal if self.from_original => "last edit",
            Command::Enter if self.places_to_pick().is_some() => "pick a place",
            Command::Enter if !self.is_on_reason() => return None,
            Command::Enter if self.needs_preview() => "preview",
            Command::Enter if self.selection.dead_letters > 0 => "return",
            Command::Enter => "resend",
            _ => return None,
        })
    }

    fn editor(&self) -> Editor {
        Editor::new(self.text(), self.aim, self.full.record.summary.reason.to_string())
    }

    pub fn edit_outside(&self, shared: &mut Shared) {
        let text = self.text();
        shared.effect(Effect::Edit { extension: extension(&text), text });
    }

    pub fn edited(&mut self, text: String, is_from_outside: bool, shared: &mut Shared) {
        if is_from_outside && text == self.text() {
            return shared.notify(Tone::Advice, "The editor changed nothing.");
        }
        self.set_whole(text);
    }

    /// What was typed stays as a draft until the resend function has accepted it.
    pub fn keep_as_draft(self, shared: &mut Shared) {
        let (key, drafts) = (self.selection.draft_key(), &mut shared.operations.drafts);
        if self.is_edited() {
            drafts.insert(key, self)
        } else {
            drafts.remove(&key)
        };
    }

    /// Opens the picker, if the cursor is on a field with several places.
    pub fn offer_places(&self, shared: &mut Shared) -> bool {
        self.picker(shared).map(|picker| shared.open(picker)).is_some()
    }

    fn picker(&self, shared: &Shared) -> Option<Menu> {
        let (entry, matches) = self.entry().zip(self.places_to_pick())?;
        let reaching = |reach| Choice::Place(Box::new(Entry::reaching(&entry.field, reach)));
        let mut items = Vec::new();
        if self.selection.is_bulk {
            let sample =
                self.selection.targets.iter().take(SAMPLE).filter_map(|target| shared.records.find(&target.id));
            let of_others = sample.flat_map(|index| shared.records.get(index).fields.values(&entry.field.name));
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
        Some(Menu::new(&format!("Which {}?", entry.field.label()), items))
    }

    fn enter(&mut self, shared: &mut Shared) {
        if self.offer_places(shared) {
            return;
        }
        if let Some(problem) = self.entry().and_then(|entry| entry.problem()) {
            return shared.notify(Tone::Advice, words::sentence(&problem));
        }
        if !self.is_on_reason() {
            return self.focus_on(self.entries.len().max(self.focus + 1));
        }
        if let Some((obstacle, row)) = self.obstacle() {
            self.focus_on(row);
            return shared.notify(Tone::Advice, words::sentence(&obstacle));
        }
        if self.needs_preview() {
            Confirm::open(&self.selection, self.action(), self.reason.text(), shared);
        } else {
            shared.step(Step::Perform(Box::new(self.selection.operation(self.action())), self.reason.text().into()));
        }
    }
}
