//! An open record.

mod history;
pub mod view;

use nixie_core::query::quote;

use crate::app::keys::Command;
use crate::app::records::RecordIndex;
use crate::app::{OpenRecord, Part, Shared, Step};
use crate::dialogs::prompt::{Prompt, Purpose};
use crate::widgets::cycled;
use crate::widgets::input::Input;
use crate::widgets::pager::Pager;

pub struct RecordScreen {
    pub index: RecordIndex,
    pub part: Part,
}

impl RecordScreen {
    pub fn pager<'a>(&self, shared: &'a mut Shared) -> Option<&'a mut Pager> {
        shared.open_record_mut(self.index)?.pager_mut(self.part)
    }

    pub fn find(&self, text: &str, shared: &mut Shared) {
        self.pager(shared).into_iter().for_each(|pager| pager.find(text));
    }

    pub fn run(&mut self, command: Command, page: usize, shared: &mut Shared) {
        if command == Command::NextField {
            self.part = Part::Document;
        }
        match (command, self.pager(shared)) {
            (Command::Cycle(step), _) => self.part = Part::ALL[cycled(self.part as usize, step, Part::ALL.len())],
            (Command::Move(motion), Some(pager)) => pager.cursor = motion.apply(pager.cursor, pager.rows().len(), page),
            (Command::Move(motion), None) => {
                let Some(open) = shared.open_record_mut(self.index) else { return };
                let top = if self.part == Part::History { &mut open.history_top } else { &mut open.details_top };
                *top = motion.apply(*top, usize::MAX, page);
            }
            (Command::Back, Some(pager)) if pager.is_searched => pager.find(""),
            (Command::Back, _) => shared.step(Step::ShowFailures),
            (Command::Find, Some(_)) => shared.open(Prompt::new(Purpose::Find, Input::default())),
            (Command::NextMatch(step), Some(pager)) => pager.next_match(step),
            (Command::NextField, Some(pager)) => pager.next_field(),
            (Command::Fold, Some(pager)) => pager.toggle_fold(),
            (Command::FoldAll, Some(pager)) => pager.toggle_all_folds(),
            (Command::Earlier, _) => {
                let earlier = shared.open_record(self.index).and_then(OpenRecord::earlier).map(quote);
                earlier.iter().for_each(|id| shared.show_records(&format!("id:{id}")));
            }
            _ => {}
        }
    }

    pub fn applies(&self, command: Command, shared: &Shared) -> bool {
        let open = shared.open_record(self.index);
        let pager = open.and_then(|open| open.pager(self.part));
        match command {
            Command::Find | Command::Fold => pager.is_some(),
            Command::NextMatch(_) => pager.is_some_and(|pager| !pager.matches.is_empty()),
            Command::NextField => pager.is_some_and(|pager| !pager.fields.is_empty()),
            Command::Node(_) => {
                self.part == Part::Document
                    && open.is_some_and(|it| {
                        it.malformed.is_none() && it.document.layout.format() != nixie_document::Format::Text
                    })
            }
            Command::Earlier => open.and_then(OpenRecord::earlier).is_some(),
            _ => true,
        }
    }
}
