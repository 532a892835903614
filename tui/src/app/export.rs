//! Copying part of a record, and saving it to a file.

use super::input::Input;
use super::menu::{Choice, Item};
use super::open::Intent;
use super::prompt::{Prompt, Purpose};
use super::reading::{Part, extension};
use super::records::Slot;
use super::{App, Effect, Overlay, Scope, Tone};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Excerpt {
    Id(Slot),
    Reason(Slot),
    Document(Slot),
    Reply(Slot),
}

impl App {
    pub(super) fn offer_copy(&mut self) {
        let Some(slot) = self.current() else { return };
        let excerpts = [
            ("The id", Excerpt::Id(slot)),
            ("The reason", Excerpt::Reason(slot)),
            ("The document", Excerpt::Document(slot)),
            ("The reply", Excerpt::Reply(slot)),
        ];
        self.offer("Copy", "", excerpts.map(|(label, excerpt)| Item::new(label, "", Choice::Copy(excerpt))).into(), 0);
    }

    pub(super) fn copy(&mut self, excerpt: Excerpt) {
        match excerpt {
            Excerpt::Id(slot) => self.copy_text("id", self.records.get(slot).id.to_string()),
            Excerpt::Reason(slot) => self.copy_text("reason", self.records.get(slot).reason.to_string()),
            Excerpt::Document(slot) => self.open_for(Intent::Copy(slot, Part::Document)),
            Excerpt::Reply(slot) => self.open_for(Intent::Copy(slot, Part::Reply)),
        }
    }

    pub(super) fn copy_part(&mut self, part: Part) {
        let Some(pager) = self.opened.reading.as_ref().and_then(|reading| reading.pager(part)) else { return };
        let text = pager.text.clone();
        self.copy_text(if part == Part::Reply { "reply" } else { "document" }, text);
    }

    fn copy_text(&mut self, what: &'static str, text: String) {
        if text.is_empty() {
            return self.notify(Tone::Advice, format!("There is no {what} to copy."));
        }
        self.effects.push(Effect::Copy { what, text });
    }

    pub(super) fn ask_where_to_save(&mut self) {
        let Some(reading) = &self.opened.reading else { return };
        // The id comes from outside, and must not choose the folder.
        let id = reading.summary().id.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        let (name, bytes) = match reading.dossier.reply() {
            Some(reply) if self.screen() == Scope::Detail && self.part == Part::Reply => {
                (format!("{id}-reply.{}", extension(&reading.reply.text)), reply.body.0.clone())
            }
            _ => (format!("{id}.{}", extension(&reading.dossier.body)), reading.dossier.body.clone().into_bytes()),
        };
        self.overlays.push(Overlay::Prompt(Prompt { purpose: Purpose::Save(bytes), input: Input::selected(name) }));
    }
}
