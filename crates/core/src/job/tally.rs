//! Why some of many records failed or were skipped.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::record::Refusal;
use crate::record::cause::cause_of;
use crate::text::one_line;
use crate::wire::format::is_default;

const MAX_CAUSES: usize = 20;
const FORGOTTEN: &str = "retention has removed the reasons";

/// How many records met each cause, with the first of them as an example.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally(pub BTreeMap<String, Example>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Example {
    pub count: usize,
    pub id: String,
    pub reason: String,
    /// For a client that has its own words for it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub refusal: Option<Refusal>,
}

impl Tally {
    pub fn add(&mut self, id: &str, refusal: &Refusal) {
        let mut reason = one_line(&refusal.to_string(), 300);
        let (mut cause, mut refusal) = match refusal {
            Refusal::Invalid(_) | Refusal::Edit(_) | Refusal::Queue(_) => (cause_of(&reason), None),
            // Each names another record, and an id need not look like one.
            Refusal::OutOfOrder { .. } => ("out of order".into(), Some(refusal.clone())),
            _ => (cause_of(&reason), Some(refusal.clone())),
        };
        if self.0.len() >= MAX_CAUSES && !self.0.contains_key(&cause) {
            (cause, reason, refusal) = (String::new(), "other reasons".into(), None);
        }
        self.0.entry(cause).or_insert_with(|| Example { count: 0, id: id.into(), reason, refusal }).count += 1;
    }

    /// Keeps the total.
    pub(super) fn forget(&mut self) {
        let Some(first) = self.0.values().next() else { return };
        let rest = Example { count: self.total(), id: first.id.clone(), reason: FORGOTTEN.into(), refusal: None };
        self.0 = [(String::new(), rest)].into();
    }

    pub fn total(&self) -> usize {
        self.0.values().map(|example| example.count).sum()
    }

    /// The most common first.
    pub fn examples(&self) -> Vec<&Example> {
        let mut examples: Vec<_> = self.0.values().collect();
        examples.sort_by_key(|example| std::cmp::Reverse(example.count));
        examples
    }
}
