//! Holds back what needs a whole record until it has been read.

use super::form::{Form, Start};
use super::prompt::{Prompt, Purpose};
use crate::app::records::RecordIndex;
use crate::app::{Effect, OpenRecord, Part, Selection, Shared, Tone, Topic, extension};
use crate::present::words;
use crate::widgets::input::Input;

pub struct Loading {
    intent: Intent,
    /// What the person has typed ahead.
    pub typed: String,
}

pub enum Intent {
    Repair { selection: Selection, start: Start, may_duplicate: bool },
    Copy(RecordIndex, Part),
    Save(RecordIndex, Part),
}

impl Loading {
    pub fn open(intent: Intent, shared: &mut Shared) {
        if shared.opened.error.is_some() {
            shared.opened.ask_again();
        }
        shared.open(Loading { intent, typed: String::new() });
    }

    pub fn record(&self) -> RecordIndex {
        match &self.intent {
            Intent::Repair { selection, .. } => selection.example,
            Intent::Copy(index, _) | Intent::Save(index, _) => *index,
        }
    }

    pub fn finish(self, shared: &mut Shared) {
        let needs_config = matches!(self.intent, Intent::Repair { .. }) && !shared.stack.has_config;
        if let Some(error) =
            shared.opened.error.as_deref().or(shared.stack.error(Topic::Config).filter(|_| needs_config))
        {
            return shared.notify(Tone::Bad, words::sentence(error));
        }
        let Some(open) = shared.open_record(self.record()) else { return };
        match self.intent {
            Intent::Repair { selection, start, may_duplicate } => {
                Form::open(selection, start, may_duplicate, &self.typed, shared)
            }
            Intent::Copy(_, Part::Reply) => copy("reply", open.reply.text.clone(), shared),
            Intent::Copy(..) => copy("document", open.document.text.clone(), shared),
            Intent::Save(_, part) => shared.open(where_to_save(open, part)),
        }
    }
}

pub fn copy(what: &'static str, text: String, shared: &mut Shared) {
    if text.is_empty() {
        return shared.notify(Tone::Advice, format!("There is no {what} to copy."));
    }
    shared.effect(Effect::Copy { what, text });
}

fn where_to_save(open: &OpenRecord, part: Part) -> Prompt {
    // The id comes from outside, and must not choose the folder.
    let id = open.summary().id.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    let (name, bytes) = match open.full.reply().filter(|_| part == Part::Reply) {
        Some(reply) => (format!("{id}-reply.{}", extension(&open.reply.text)), reply.body.0.clone()),
        None => (format!("{id}.{}", extension(&open.full.body)), open.full.body.clone().into_bytes()),
    };
    Prompt::new(Purpose::Save(bytes), Input::selected(name))
}
