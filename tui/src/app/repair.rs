//! Edit and resend, from the first key to the draft that outlives a refusal.

use nixie_core::command::{Action, Resend};
use nixie_core::config::EditPolicy;
use nixie_core::dead_letter::{Origin, check_editable};
use nixie_core::record::Refusal;
use nixie_engine::operator::Dossier;

use super::editor::Editor;
use super::form::Form;
use super::menu::Choice;
use super::open::Intent;
use super::reading::extension;
use super::selection::Selection;
use super::{App, Effect, Overlay, Tone, words};

impl App {
    /// The selection, unless it is one record that cannot be sent or archived now.
    pub(super) fn selection_at_rest(&mut self) -> Option<Selection> {
        let selection = self.selection()?;
        let state = self.state_of(selection.example);
        if !state.is_at_rest() {
            self.notify(Tone::Advice, words::sentence(&words::refusal(&Refusal::WrongState(state))));
            return None;
        }
        Some(selection)
    }

    pub(super) fn resend(&mut self) {
        let Some(selection) = self.selection_at_rest() else { return };
        let resend = |may_duplicate| Action::Resend(Resend { may_duplicate, ..Resend::default() });
        let origin = self.reading_of(selection.example).and_then(|it| it.dossier.record.detail.origin.as_ref());
        if let Some(why) = origin.and_then(|origin| origin.kind.obstacle()).filter(|_| !selection.is_bulk) {
            self.notify(Tone::Advice, words::sentence(why));
        } else if selection.doubtful > 0 && !selection.is_bulk {
            self.offer_doubt(&selection, Some(Choice::Act(selection.clone(), resend(true))));
        } else {
            self.confirm_action(&selection, resend(false), "");
        }
    }

    pub(super) fn repair(&mut self, whole: bool) {
        let Some(selection) = self.selection_at_rest() else { return };
        let intent = |may_duplicate| Intent::Repair { selection: selection.clone(), whole, may_duplicate };
        if selection.places.len() > 1 {
            self.notify(Tone::Advice, "These records belong to different routes. Edit one route's records at a time.");
        } else if selection.doubtful > 0 && !selection.is_bulk {
            self.offer_doubt(&selection, Some(Choice::Open(intent(true))));
        } else {
            self.open_for(intent(false));
        }
    }

    /// `typed` is what the person typed ahead while the record loaded.
    pub(super) fn open_form(&mut self, selection: Selection, whole: bool, may_duplicate: bool, typed: &str) {
        let Some(reading) = self.reading_of(selection.example) else { return };
        // One record is pinned at the version that the form shows.
        let pinned = self.select(&[selection.example], String::new()).filter(|_| !selection.is_bulk);
        let mut form = Form::new(reading, self.config.clone(), pinned.unwrap_or(selection), may_duplicate);
        let Dossier { record, body, attributes, .. } = &form.dossier;
        let of_its_kind =
            |origin: &Origin| origin.kind.obstacle().map(Into::into).or(check_editable(&[body], attributes).err());
        let obstacle = match record.detail.origin.as_ref().and_then(of_its_kind) {
            Some(why) => Some(words::sentence(&why)),
            None if form.rules().edit == EditPolicy::None => {
                Some("Edits are not allowed here. r sends it as it is.".into())
            }
            None if form.allows_whole() => None,
            None if form.entries.is_empty() => Some("No fields are set up for editing these records.".into()),
            None => whole.then(|| "Only the named fields can be edited here. Press e.".into()),
        };
        if let Some(obstacle) = obstacle {
            return self.notify(Tone::Advice, obstacle);
        }
        if let Some(draft) = self.drafts.get(&form.selection.draft_key()) {
            form.resume(draft);
        }
        let is_malformed = || form.allows_whole() && nixie_core::document::Document::parse(&form.dossier.body).is_err();
        let needs_editor = whole || (form.whole.is_none() && (form.entries.is_empty() || is_malformed()));
        self.overlays.push(Overlay::Form(Box::new(form)));
        if needs_editor {
            self.open_editor();
        } else if !self.offer_places() && !typed.is_empty() {
            self.paste(typed);
        }
    }

    pub(super) fn form(&mut self) -> Option<&mut Form> {
        self.overlays.iter_mut().find_map(|it| if let Overlay::Form(form) = it { Some(&mut **form) } else { None })
    }

    pub(super) fn open_editor(&mut self) {
        if let Some(editor) = self.form().map(|form| Editor::new(form.text(), form.aim)) {
            self.overlays.push(Overlay::Editor(editor));
        }
    }

    pub(super) fn close_editor(&mut self) {
        if let Some(Overlay::Editor(editor)) = self.overlays.pop_if(|overlay| matches!(overlay, Overlay::Editor(_))) {
            self.form().into_iter().for_each(|form| form.set_whole(editor.input.text().to_owned()));
        }
    }

    pub(super) fn edit_outside(&mut self) {
        self.close_editor();
        if let Some(text) = self.form().map(|form| form.text()) {
            self.effects.push(Effect::Edit { extension: extension(&text), text });
        }
    }

    pub(super) fn edited(&mut self, edited: Result<String, String>) {
        let Some(form) = self.form() else { return };
        match edited {
            Ok(text) if text == form.text() => self.notify(Tone::Advice, "The editor changed nothing."),
            Ok(text) => form.set_whole(text),
            Err(why) => self.notify(Tone::Bad, words::sentence(&why)),
        }
    }

    /// Takes the form off the screen. What was typed stays as a draft until the resend function has accepted it.
    pub(super) fn shelve_form(&mut self) -> bool {
        let Some(Overlay::Form(form)) = self.overlays.pop_if(|it| matches!(it, Overlay::Form(_))) else { return false };
        let (key, is_edited) = (form.selection.draft_key(), form.is_edited());
        if is_edited {
            self.drafts.insert(key, *form);
        } else {
            self.drafts.remove(&key);
        }
        is_edited
    }

    pub(super) fn close_form(&mut self) {
        if self.shelve_form() {
            self.notify(Tone::Advice, "Nothing was sent. Your draft is kept: press e to carry on.");
        }
    }

    pub(super) fn start_again(&mut self) {
        let Some(Overlay::Form(form)) = self.overlays.pop() else { return };
        self.drafts.remove(&form.selection.draft_key());
        self.open_for(Intent::Repair { selection: form.selection, whole: false, may_duplicate: form.may_duplicate });
    }

    pub(super) fn enter_in_form(&mut self) {
        if self.offer_places() {
            return;
        }
        let Some(form) = self.form() else { return };
        if let Some(problem) = form.entry().and_then(|entry| entry.problem()) {
            return self.notify(Tone::Advice, words::sentence(&problem));
        }
        if !form.is_on_reason() {
            return form.focus_on(form.entries.len().max(form.focus + 1));
        }
        if let Some((obstacle, row)) = form.obstacle() {
            form.focus_on(row);
            return self.notify(Tone::Advice, words::sentence(&obstacle));
        }
        let (selection, action, reason) = (form.selection.clone(), form.action(), form.reason.text().to_owned());
        if form.needs_preview() {
            self.confirm_action(&selection, action, &reason);
        } else {
            self.perform(selection.deed(action), reason);
        }
    }
}
