//! The records that an action is for, frozen at their versions when its dialog opens.

use std::collections::BTreeMap;
use std::sync::Arc;

use nixie_core::action::command::{Action, Target};
use nixie_core::action::policy;
use nixie_core::query::group::GroupKey;
use nixie_core::record::{State, Summary};
use nixie_core::text::count;
use nixie_engine::operator::in_sending_order;
use rayon::prelude::*;

use super::Shared;
use super::event::Operation;
use super::records::RecordIndex;

#[derive(Clone)]
pub struct Selection {
    /// Never empty.
    pub targets: Arc<Vec<Target>>,
    pub example: RecordIndex,
    /// It goes as a job.
    pub is_bulk: bool,
    pub description: String,
    /// Routes and dead-letter queues.
    pub places: Vec<String>,
    /// Marked records that the filter hides.
    pub hidden: usize,
    pub is_whole_cause: bool,
    pub cautions: Vec<String>,
    pub doubtful: usize,
    pub dead_letters: usize,
    pub held: usize,
    /// How many held records closing these would let go.
    pub releases: usize,
    /// Other open records of their lines can matter to what is done.
    pub has_company: bool,
    pub needs_reason: bool,
    /// The reasons that are allowed, if its route lists them.
    pub reasons: Vec<String>,
}

impl Selection {
    /// `consultation-7`, or `40 records`.
    pub fn name(&self) -> String {
        if self.is_bulk { count(self.targets.len(), "record") } else { self.targets[0].id.clone() }
    }

    /// A bulk edit is kept under its example, apart from that record's own draft.
    pub fn draft_key(&self) -> (RecordIndex, bool) {
        (self.example, self.is_bulk)
    }

    pub fn resend_verb(&self) -> &'static str {
        if self.dead_letters == self.targets.len() { "Return" } else { "Resend" }
    }

    pub fn operation(&self, action: Action) -> Operation {
        if self.is_bulk {
            Operation::StartJob {
                targets: self.targets.clone(),
                action,
                description: self.description.clone(),
                pace: Default::default(),
            }
        } else {
            Operation::OnRecord(self.targets[0].clone(), action)
        }
    }
}

impl Selection {
    pub fn of_all(
        shared: &Shared,
        wanted: impl Fn(RecordIndex, &Summary) -> bool + Sync,
        description: String,
    ) -> Option<Selection> {
        let all = shared.records.on_all_cores(0..shared.records.count());
        let indexes: Vec<_> = all.filter(|(index, summary)| wanted(*index, summary)).map(|(index, _)| index).collect();
        Selection::of(shared, &indexes, description)
    }

    pub fn of_cause(shared: &Shared, key: &GroupKey) -> Option<Selection> {
        let is_of_cause = |_, it: &Summary| it.state.is_open() && it.cause == key.cause && GroupKey::of(it) == *key;
        let selection = Selection::of_all(shared, is_of_cause, format!("{}: {}", key.place(), key.cause))?;
        Some(Selection { is_whole_cause: true, ..selection })
    }

    pub fn of(shared: &Shared, indexes: &[RecordIndex], description: String) -> Option<Selection> {
        let records = &shared.records;
        let example = *indexes.iter().find(|&&index| records.get(index).state.is_at_rest()).or(indexes.first())?;
        let (mut places, mut doubtful, mut dead_letters) = (BTreeMap::new(), 0, 0);
        for &index in indexes {
            let summary = records.get(index);
            places.entry(summary.place()).or_insert(summary);
            doubtful += usize::from(summary.doubtful);
            dead_letters += usize::from(summary.source.is_some());
        }
        let summaries = || indexes.iter().map(|&index| records.get(index));
        Some(Selection {
            held: summaries().filter(|summary| summary.state == State::Held).count(),
            releases: records.lines.released_by(summaries()),
            has_company: summaries().any(|summary| records.lines.has_company(summary)),
            example,
            targets: Arc::new(in_sending_order(summaries())),
            is_bulk: indexes.len() > 1,
            description,
            needs_reason: places.values().any(|summary| policy(&shared.stack.config, summary).require_reason),
            places: places.into_keys().map(str::to_owned).collect(),
            reasons: policy(&shared.stack.config, records.get(example)).reasons.to_vec(),
            hidden: 0,
            is_whole_cause: false,
            cautions: Vec::new(),
            doubtful,
            dead_letters,
        })
    }
}
