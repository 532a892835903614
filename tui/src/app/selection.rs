//! The records that an action is for, frozen at their versions when its dialog opens.

use std::collections::BTreeMap;
use std::sync::Arc;

use nixie_core::action::policy;
use nixie_core::command::{Action, Target};
use nixie_core::group::GroupKey;
use nixie_core::record::Summary;
use nixie_core::text::count;
use nixie_engine::operator::in_sending_order;
use rayon::prelude::*;

use super::event::Deed;
use super::records::Slot;
use super::{App, Scope};

#[derive(Clone)]
pub struct Selection {
    /// Never empty.
    pub targets: Arc<Vec<Target>>,
    pub example: Slot,
    /// It goes as a job.
    pub is_bulk: bool,
    pub description: String,
    /// Routes and dead-letter queues.
    pub places: Vec<String>,
    /// Marked records that the filter hides.
    pub hidden: usize,
    pub doubtful: usize,
    pub dead_letters: usize,
    pub needs_reason: bool,
}

impl Selection {
    /// `consultation-7`, or `40 records`.
    pub fn name(&self) -> String {
        if self.is_bulk { count(self.targets.len(), "record") } else { self.targets[0].id.clone() }
    }

    /// A bulk edit is kept under its example, apart from that record's own draft.
    pub fn draft_key(&self) -> (Slot, bool) {
        (self.example, self.is_bulk)
    }

    pub fn resend_verb(&self) -> &'static str {
        if self.dead_letters == self.targets.len() { "Return" } else { "Resend" }
    }

    pub fn deed(&self, action: Action) -> Deed {
        if self.is_bulk {
            Deed::StartJob { targets: self.targets.clone(), action, description: self.description.clone() }
        } else {
            Deed::OnRecord(self.targets[0].clone(), action)
        }
    }
}

impl App {
    /// The cause under the cursor, the marked records, or else the current record.
    pub(super) fn selection(&self) -> Option<Selection> {
        let slots_where = |wanted: &(dyn Fn(Slot, &Summary) -> bool + Sync)| -> Vec<Slot> {
            let all = self.records.on_all_cores(0..self.records.count());
            all.filter(|(slot, summary)| wanted(*slot, summary)).map(|(slot, _)| slot).collect()
        };
        match self.screen() {
            Scope::Overview => {
                let key = &self.selected_cause()?.key;
                let is_of_cause = |summary: &Summary| summary.cause == key.cause && GroupKey::of(summary) == *key;
                let slots = slots_where(&|_, summary| summary.state.is_open() && is_of_cause(summary));
                self.select(&slots, format!("{}: {}", key.place(), key.cause))
            }
            Scope::Failures if self.list.marks() > 0 => {
                let list = &self.list;
                let slots = slots_where(&|slot, _| list.is_marked(slot));
                let hidden = slots.iter().filter(|&&slot| !self.list.is_shown(slot)).count();
                Some(Selection { hidden, ..self.select(&slots, count(slots.len(), "marked record"))? })
            }
            _ => self.select(&[self.current()?], String::new()),
        }
    }

    pub(super) fn select(&self, slots: &[Slot], description: String) -> Option<Selection> {
        let records = &self.records;
        let example = *slots.iter().find(|&&slot| records.get(slot).state.is_at_rest()).or(slots.first())?;
        let (mut places, mut doubtful, mut dead_letters) = (BTreeMap::new(), 0, 0);
        for &slot in slots {
            let summary = records.get(slot);
            places.entry(summary.place()).or_insert(summary);
            doubtful += usize::from(summary.doubtful);
            dead_letters += usize::from(summary.source.is_some());
        }
        Some(Selection {
            example,
            targets: Arc::new(in_sending_order(slots.iter().map(|&slot| records.get(slot)))),
            is_bulk: slots.len() > 1,
            description,
            needs_reason: places.values().any(|summary| policy(&self.config, summary).require_reason),
            places: places.into_keys().map(str::to_owned).collect(),
            hidden: 0,
            doubtful,
            dead_letters,
        })
    }
}
