//! Keeps the current record read in full, and holds back what needs it until it is there.

use super::event::{Request, Ticket};
use super::reading::{Part, Reading};
use super::records::Slot;
use super::selection::Selection;
use super::{App, Overlay, Scope, Tone, words};

#[derive(Default)]
pub struct Opened {
    /// Stays while a newer version, or another record, is being read.
    pub reading: Option<Box<Reading>>,
    pub error: Option<String>,
    /// The record and version last asked for.
    asked: Option<(Slot, u32)>,
    awaited: Option<Ticket>,
}

impl Opened {
    pub fn ask_again(&mut self) {
        self.asked = None;
    }
}

pub enum Intent {
    Repair { selection: Selection, whole: bool, may_duplicate: bool },
    Copy(Slot, Part),
    Save(Slot),
}

impl Intent {
    fn slot(&self) -> Slot {
        match self {
            Intent::Repair { selection, .. } => selection.example,
            Intent::Copy(slot, _) | Intent::Save(slot) => *slot,
        }
    }
}

impl App {
    pub(crate) fn reading_of(&self, slot: Slot) -> Option<&Reading> {
        self.opened.reading.as_deref().filter(|reading| reading.summary().id == self.records.get(slot).id)
    }

    pub(super) fn open_for(&mut self, intent: Intent) {
        if self.opened.error.is_some() {
            self.opened.ask_again();
        }
        self.overlays.push(Overlay::Loading { intent, typed: String::new() });
    }

    /// Runs after every event.
    pub(super) fn keep_open(&mut self) {
        let wanted = match self.overlays.last() {
            Some(Overlay::Loading { intent, .. }) => Some(intent.slot()),
            _ => self.current().filter(|_| matches!(self.screen(), Scope::Failures | Scope::Detail)),
        };
        let Some(slot) = wanted else { return };
        let summary = self.records.get(slot);
        if self.opened.asked.replace((slot, summary.version)) != Some((slot, summary.version)) {
            let (id, config, ticket) = (summary.id.to_string(), self.config.clone(), self.ticket());
            (self.opened.awaited, self.opened.error) = (Some(ticket), None);
            self.ask(Request::Open { ticket, id, config });
        }
        if self.opened.awaited.is_none() {
            self.carry_on();
        }
    }

    fn carry_on(&mut self) {
        let config_error = self.polls.error(super::Topic::Config).map(str::to_owned);
        let lacks_config = self.config_version.is_none();
        let is_ready = |overlay: &mut Overlay| {
            matches!(overlay, Overlay::Loading { .. }) && (!lacks_config || config_error.is_some())
        };
        let Some(Overlay::Loading { intent, typed }) = self.overlays.pop_if(is_ready) else { return };
        self.is_stale = true;
        match (intent, self.opened.error.clone(), config_error.filter(|_| lacks_config)) {
            (_, Some(error), _) | (Intent::Repair { .. }, _, Some(error)) => {
                self.notify(Tone::Bad, words::sentence(&error));
            }
            (Intent::Repair { selection, whole, may_duplicate }, ..) => {
                self.open_form(selection, whole, may_duplicate, &typed);
            }
            (Intent::Copy(_, part), ..) => self.copy_part(part),
            (Intent::Save(_), ..) => self.ask_where_to_save(),
        }
    }

    pub(super) fn opened(&mut self, ticket: Ticket, reading: Result<Box<Reading>, String>) {
        if self.opened.awaited.take_if(|awaited| *awaited == ticket).is_none() {
            return;
        }
        self.is_stale = true;
        match reading {
            Err(error) => self.opened.error = Some(error),
            Ok(reading) => {
                let summary = reading.summary().clone();
                if let Some((_, version)) = &mut self.opened.asked {
                    *version = summary.version.max(*version);
                }
                self.opened.reading = Some(reading);
                self.merge([summary]);
            }
        }
    }
}
