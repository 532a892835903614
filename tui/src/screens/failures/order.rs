//! All records in sorted order, in short runs that each count their shown rows. Inserting a record, finding the nth
//! shown row and finding a row's position each touch one run.

use nixie_core::record::Summary;
use nixie_core::time::Time;
use rayon::prelude::*;

use crate::app::records::RecordIndex;

const LONGEST_RUN: usize = 512;
/// Enough for a time in milliseconds.
const TIME_BITS: u32 = 44;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Sort {
    #[default]
    Newest,
    Oldest,
    Cause,
    Route,
    State,
    Attempts,
    Id,
    /// Its name and its label.
    Field(String, String),
}

impl Sort {
    pub const ALL: [Sort; 7] =
        [Sort::Newest, Sort::Oldest, Sort::Cause, Sort::Route, Sort::State, Sort::Attempts, Sort::Id];

    pub fn words(&self) -> String {
        match self {
            Sort::Field(_, label) => return format!("by {label}"),
            Sort::Id => "by id",
            Sort::Newest => "newest first",
            Sort::Oldest => "oldest first",
            Sort::Cause => "by cause",
            Sort::Route => "by route",
            Sort::State => "by state",
            Sort::Attempts => "most attempts first",
        }
        .into()
    }

    /// For a column of text: its numbers in their order, then its texts by their first and last 8 bytes, then the empty ones.
    pub fn text_key(&self, summary: &Summary) -> Option<u128> {
        let text = match self {
            Sort::Id => &summary.id,
            Sort::Field(name, _) => summary.fields.values(name).next().unwrap_or_default(),
            _ => return None,
        };
        let mut bytes = [0; 16];
        // Ids often share a long start, so a long text gives its end too.
        let (start, end) = (text.bytes().take(8), text.bytes().skip(text.len().saturating_sub(8).max(8)));
        bytes.iter_mut().zip(start.chain(end)).for_each(|(place, byte)| *place = byte.to_ascii_lowercase());
        Some(match text.parse::<f64>().ok().filter(|number| number.is_finite()) {
            Some(number) => u128::from(if number < 0.0 { !number.to_bits() } else { number.to_bits() | 1 << 63 }),
            None if text.is_empty() => u128::MAX,
            None => u128::from_be_bytes(bytes),
        })
    }

    /// Whatever is sorted by goes in the high bits, and the newest come first among equals.
    pub fn key(&self, summary: &Summary, time: Time) -> u64 {
        let latest = (1 << TIME_BITS) - 1;
        let time = time.0.clamp(0, latest) as u64;
        let rank = match self {
            Sort::Oldest => return time,
            Sort::Newest | Sort::Id | Sort::Field(..) => 0,
            Sort::Cause => text_rank(&summary.cause),
            Sort::Route => text_rank(summary.place()),
            Sort::State => summary.state as u64,
            Sort::Attempts => u64::from(0xffff - summary.attempts.min(0xffff)),
        };
        rank << TIME_BITS | (latest as u64 - time)
    }
}

/// 20 bits: the first letter, and then a hash that keeps equal texts together.
fn text_rank(text: &str) -> u64 {
    let initial = text.bytes().next().unwrap_or(0).to_ascii_lowercase().min(0x7f);
    let (words, rest) = text.as_bytes().as_chunks();
    let parts = words.iter().map(|word| u64::from_le_bytes(*word)).chain(rest.iter().map(|&byte| byte.into()));
    let hash = parts.fold(0u64, |hash, part| hash.wrapping_mul(31).wrapping_add(part));
    u64::from(initial) << 13 | (hash % 8191)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(Rust, packed(4))]
pub struct Entry {
    pub key: u64,
    /// Its place in its FIFO group.
    pub sequence: u64,
    pub index: RecordIndex,
}

struct Run {
    /// No entry of a later run is before this one's, and none of an earlier run is after.
    from: Entry,
    entries: Vec<Entry>,
    shown: usize,
}

impl Run {
    fn new(entries: Vec<Entry>, shown: &[bool]) -> Run {
        let from = entries.first().copied().unwrap_or(Entry { key: 0, sequence: 0, index: 0 });
        Run { from, shown: count_shown(&entries, shown), entries }
    }
}

fn count_shown(entries: &[Entry], shown: &[bool]) -> usize {
    entries.iter().filter(|entry| shown[entry.index as usize]).count()
}

/// Its methods take `shown`, which says for each index whether the filter lets it through.
pub struct Order {
    /// Never empty.
    runs: Vec<Run>,
}

impl Default for Order {
    fn default() -> Self {
        Order { runs: vec![Run::new(Vec::new(), &[])] }
    }
}

impl Order {
    pub fn of(mut entries: Vec<Entry>, shown: &[bool]) -> Order {
        entries.par_sort_unstable();
        let runs: Vec<_> = entries.par_chunks(LONGEST_RUN / 2).map(|run| Run::new(run.to_vec(), shown)).collect();
        if runs.is_empty() { Order::default() } else { Order { runs } }
    }

    fn locate(&self, entry: Entry) -> (usize, usize) {
        let run = self.runs[1..].partition_point(|run| run.from <= entry);
        (run, self.runs[run].entries.partition_point(|each| *each < entry))
    }

    pub fn insert(&mut self, entry: Entry, shown: &[bool]) {
        let (number, at) = self.locate(entry);
        let run = &mut self.runs[number];
        run.entries.insert(at, entry);
        run.shown += usize::from(shown[entry.index as usize]);
        if run.entries.len() >= LONGEST_RUN {
            let later = Run::new(run.entries.split_off(LONGEST_RUN / 2), shown);
            run.entries.shrink_to_fit();
            run.shown -= later.shown;
            self.runs.insert(number + 1, later);
        }
    }

    pub fn remove(&mut self, entry: Entry, shown: &[bool]) {
        let (number, at) = self.locate(entry);
        let run = &mut self.runs[number];
        run.entries.remove(at);
        run.shown -= usize::from(shown[entry.index as usize]);
    }

    pub fn recount(&mut self, shown: &[bool]) {
        self.runs.par_iter_mut().with_min_len(64).for_each(|run| run.shown = count_shown(&run.entries, shown));
    }

    pub fn count(&self) -> usize {
        self.runs.iter().map(|run| run.shown).sum()
    }

    /// How many shown rows come before it.
    pub fn position(&self, entry: Entry, shown: &[bool]) -> usize {
        let (number, at) = self.locate(entry);
        let earlier: usize = self.runs[..number].iter().map(|run| run.shown).sum();
        earlier + count_shown(&self.runs[number].entries[..at], shown)
    }

    pub fn rows_from<'a>(&'a self, mut position: usize, shown: &'a [bool]) -> impl Iterator<Item = RecordIndex> + 'a {
        let mut runs = &self.runs[..];
        while let Some((first, rest)) = runs.split_first().filter(|(first, _)| first.shown <= position) {
            (position, runs) = (position - first.shown, rest);
        }
        let indexes = runs.iter().filter(|run| run.shown > 0).flat_map(|run| &run.entries).map(|entry| entry.index);
        indexes.filter(|&index| shown[index as usize]).skip(position)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_sorted_vector_through_inserts_and_removals() {
        let shown: Vec<_> = (0..3000).map(|index| index % 3 != 0).collect();
        let mut entries: Vec<_> =
            (0..3000).map(|index| Entry { key: u64::from(index) * 7919 % 1009, sequence: 0, index }).collect();
        let mut order = Order::default();
        entries.iter().for_each(|&entry| order.insert(entry, &shown));
        entries.extract_if(.., |entry| entry.key < 400).for_each(|entry| order.remove(entry, &shown));

        entries.retain(|entry| shown[entry.index as usize]);
        entries.sort();
        assert_eq!(order.count(), entries.len());
        for (position, &entry) in entries.iter().enumerate() {
            assert_eq!(order.position(entry, &shown), position);
            assert_eq!(order.rows_from(position, &shown).next(), Some(entry.index));
        }
    }
}
