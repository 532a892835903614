//! Who waits behind whom, worked out from the records that a client has.

use std::collections::{HashMap, VecDeque};

use nixie_core::record::{State, Summary};
use nixie_core::text::count;
use nixie_core::time::Time;

/// By group.
#[derive(Default)]
pub struct Lines(HashMap<String, Line>);

#[derive(Default)]
struct Line {
    open: usize,
    /// Each one's place and when it joined. They load from one end or the other, which is where a deque is quick.
    held: VecDeque<(u128, Time)>,
}

fn place(summary: &Summary) -> Option<(&String, u128)> {
    let fifo = summary.ordered().filter(|_| summary.state.is_open())?;
    Some((&fifo.group, fifo.sequence.parse().ok()?))
}

impl Lines {
    pub fn add(&mut self, summary: &Summary) {
        let Some((group, sequence)) = place(summary) else { return };
        let Line { open, held } = self.0.entry(group.clone()).or_default();
        *open += 1;
        if summary.state == State::Held {
            held.insert(held.partition_point(|(each, _)| *each < sequence), (sequence, summary.failed_at));
        }
    }

    pub fn remove(&mut self, summary: &Summary) {
        let Some((group, sequence)) = place(summary) else { return };
        let Some(Line { open, held }) = self.0.get_mut(group) else { return };
        *open -= 1;
        if summary.state == State::Held {
            held.remove(held.partition_point(|(each, _)| *each < sequence));
        }
    }

    /// How many are held behind it, and since when.
    pub fn behind(&self, summary: &Summary) -> Option<(usize, Time)> {
        let (group, sequence) = place(summary)?;
        let held = &self.0.get(group)?.held;
        let first = held.partition_point(|(each, _)| *each <= sequence);
        Some((held.len() - first, held.get(first)?.1))
    }

    pub fn count_behind(&self, summary: &Summary) -> usize {
        self.behind(summary).map_or(0, |(held, _)| held)
    }

    pub fn has_company(&self, summary: &Summary) -> bool {
        place(summary).and_then(|(group, _)| self.0.get(group)).is_some_and(|line| line.open > 1)
    }

    /// How many held records closing these lets go.
    pub fn released_by<'a>(&self, closed: impl IntoIterator<Item = &'a Summary>) -> usize {
        let mut groups: HashMap<_, (usize, usize)> = HashMap::new();
        for (summary, (group, _)) in closed.into_iter().filter_map(|it| Some((it, place(it)?))) {
            let (behind, held) = groups.entry(group).or_default();
            if summary.state == State::Held { *held += 1 } else { *behind = self.count_behind(summary).max(*behind) }
        }
        groups.into_values().map(|(behind, held)| behind.saturating_sub(held)).sum()
    }
}

pub fn release_words(released: usize) -> Option<String> {
    (released > 0).then(|| format!("This releases {}, to be sent in order.", count(released, "held message")))
}
