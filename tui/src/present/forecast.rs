//! What an action would do to many records, added up.

use std::collections::{BTreeMap, BTreeSet};

use nixie_core::action::Difference;
use nixie_core::job::Tally;
use nixie_core::record::Refusal;
use nixie_core::text::{clip, count, thousands};
use nixie_core::wire::recipient::Recipient;
use nixie_engine::operator::Preview;

/// A preview reads each record, so a large job is judged by its start. Its canaries guard the rest.
pub const SAMPLE: usize = 500;
const MAX_EXAMPLES: usize = 20;
const MAX_DISTINCT_CHANGES: usize = 10_000;
const MAX_VALUE_BYTES: usize = 60;

#[derive(Default)]
pub struct Forecast {
    pub going: usize,
    /// Of those, how many the action changes, how many keep an earlier edit, and how many differ from their originals.
    pub edited: usize,
    pub with_earlier_edits: usize,
    pub different: usize,
    /// How many lose their earlier edits, and are their originals again.
    pub restored: usize,
    /// How many held records their changes are carried to.
    pub carried: usize,
    pub skipped: Tally,
    pub first_refusal: Option<(String, Refusal)>,
    /// Some refusal was about a record's state, and not about what was asked.
    pub has_state_refusals: bool,
    pub queues: BTreeSet<String>,
    /// The first records that differ from their originals. Those that keep an earlier edit come first.
    pub examples: Vec<(String, Difference)>,
    changes: BTreeMap<String, usize>,
    change_count: usize,
}

impl Forecast {
    pub fn add(&mut self, Preview { id, outcome, from_original, has_earlier_edits, destination, carried_to }: Preview) {
        let revision = match outcome {
            Ok(revision) => revision,
            Err(refusal) => {
                self.skipped.add(&id, &refusal);
                self.has_state_refusals |= refusal.is_about_state();
                self.first_refusal.get_or_insert((id, refusal));
                return;
            }
        };
        self.going += 1;
        self.carried += carried_to.len();
        self.edited += usize::from(revision.is_some());
        self.queues.extend(destination.map(|queue| Recipient::of(&queue).to_string()));
        self.restored += usize::from(revision.is_some() && from_original.is_none());
        let Some(difference) = from_original else { return };
        for change in difference.values.iter().map(|(old, new)| value_change(old, new)) {
            self.change_count += 1;
            if self.changes.len() < MAX_DISTINCT_CHANGES || self.changes.contains_key(&change) {
                *self.changes.entry(change).or_default() += 1;
            }
        }
        let place = if has_earlier_edits { self.with_earlier_edits } else { self.different };
        self.examples.insert(place.min(self.examples.len()), (id, difference));
        self.examples.truncate(MAX_EXAMPLES);
        self.different += 1;
        self.with_earlier_edits += usize::from(has_earlier_edits);
    }

    pub fn checked(&self) -> usize {
        self.going + self.skipped.total()
    }

    /// `SEVERE → MILD ×3`, the most common first, and then how many are left out.
    pub fn value_changes(&self, at_most: usize) -> Vec<String> {
        let mut changes: Vec<_> = self.changes.iter().collect();
        changes.sort_by_key(|(_, times)| std::cmp::Reverse(**times));
        changes.truncate(at_most);
        let rest = self.change_count - changes.iter().map(|(_, times)| **times).sum::<usize>();
        let lines = changes.into_iter().map(|(change, times)| format!("{change} ×{}", thousands(*times)));
        lines.chain((rest > 0).then(|| format!("and {}", count(rest, "other change")))).collect()
    }

    pub fn carrying(&self) -> Option<String> {
        (self.carried > 0).then(|| format!("The change is carried to {}.", count(self.carried, "held message")))
    }

    /// `remedy` is how to go back to the original.
    pub fn earlier_edits(&self, remedy: &str) -> Option<String> {
        match self.with_earlier_edits {
            0 => None,
            1 if self.checked() == 1 => Some(format!("It keeps an earlier edit. {remedy} goes back to the original.")),
            some => Some(format!(
                "An earlier edit stays in {}. {remedy} goes back to the originals.",
                count(some, "record")
            )),
        }
    }
}

impl FromIterator<Preview> for Forecast {
    fn from_iter<I: IntoIterator<Item = Preview>>(previews: I) -> Forecast {
        let mut forecast = Forecast::default();
        previews.into_iter().for_each(|preview| forecast.add(preview));
        forecast
    }
}

pub fn value_change(old: &str, new: &str) -> String {
    let [old, new] =
        [old, new].map(|value| if value.is_empty() { "(nothing)".into() } else { clip(value, MAX_VALUE_BYTES) });
    format!("{old} → {new}")
}
