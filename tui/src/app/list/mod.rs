//! The list of failures: which records it shows, in what order, the marks and the cursor.

mod order;

use std::collections::{HashMap, HashSet};

use nixie_core::query::Query;
use nixie_core::record::Summary;
use nixie_core::time::Time;
use rayon::prelude::*;

pub use self::order::Sort;
use self::order::{Entry, Order};
use super::records::{Merged, Records, Slot};

/// How many records are filtered between two looks at the keyboard.
const SLICE: usize = 32_768;

#[derive(Default)]
struct Filter {
    query: Query,
    /// For a query that searches bodies: the records that the search has found.
    found: HashSet<Slot>,
}

impl Filter {
    fn lets_through(&self, slot: Slot, summary: &Summary) -> bool {
        self.query.matches(summary) && (!self.query.searches_bodies() || self.found.contains(&slot))
    }
}

#[derive(Default)]
pub struct List {
    order: Order,
    sort: Sort,
    filter: Filter,
    shown: Vec<bool>,
    /// What will replace `shown`, while a new filter is being applied a slice at a time.
    scan: Option<Vec<bool>>,
    /// Records that the operator acted on. They keep their place, whatever becomes of them, until the filter changes.
    held: HashMap<Slot, Entry>,
    /// The records of a FIFO group all sort under one time, which is that of the first to be seen.
    group_times: HashMap<String, Time>,
    marked: Vec<bool>,
    marks: usize,
    cursor: Option<Slot>,
    /// Until then the cursor stays on the first row, as newer records load above it.
    cursor_is_placed: bool,
    position: usize,
    count: usize,
    pub top: usize,
}

impl List {
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn position(&self) -> usize {
        self.position
    }

    pub fn cursor(&self) -> Option<Slot> {
        self.cursor
    }

    pub fn sort(&self) -> Sort {
        self.sort
    }

    pub fn query(&self) -> &Query {
        &self.filter.query
    }

    pub fn rows_from(&self, position: usize) -> impl Iterator<Item = Slot> {
        self.order.rows_from(position, &self.shown)
    }

    fn entry(&self, slot: Slot, summary: &Summary) -> Entry {
        self.held.get(&slot).copied().unwrap_or_else(|| self.sorted_entry(slot, summary))
    }

    fn sorted_entry(&self, slot: Slot, summary: &Summary) -> Entry {
        let fifo = summary.fifo.as_ref();
        let time = fifo.and_then(|fifo| self.group_times.get(&fifo.group)).unwrap_or(&summary.failed_at);
        // SQS's numbers are a little over 64 bits, and differ only in those.
        let sequence = fifo.and_then(|fifo| fifo.sequence.parse::<u128>().ok()).unwrap_or_default() as u64;
        Entry { key: self.sort.key(summary, *time), sequence, slot }
    }

    /// Call [`List::settle`] after a batch of these.
    pub fn merged(&mut self, records: &Records, Merged { slot, replaced }: &Merged) {
        match replaced {
            Some(replaced) => self.order.remove(self.entry(*slot, replaced), &self.shown),
            None => {
                self.shown.push(false);
                self.marked.push(false);
            }
        }
        self.insert(records, *slot);
    }

    /// The body search found it.
    pub fn found(&mut self, records: &Records, slot: Slot) {
        self.filter.found.insert(slot);
        self.order.remove(self.entry(slot, records.get(slot)), &self.shown);
        self.insert(records, slot);
    }

    fn insert(&mut self, records: &Records, slot: Slot) {
        let summary = records.get(slot);
        if let Some(fifo) = &summary.fifo {
            self.group_times.entry(fifo.group.clone()).or_insert(summary.failed_at);
        }
        let shown = self.filter.lets_through(slot, summary) || self.held.contains_key(&slot);
        self.shown[slot as usize] = shown;
        if let Some(scanned) = self.scan.as_mut().and_then(|scan| scan.get_mut(slot as usize)) {
            *scanned = shown;
        }
        if !shown && !summary.state.is_open() {
            self.mark(slot, false);
        }
        self.order.insert(self.entry(slot, summary), &self.shown);
    }

    /// Finds the cursor's record again. If it has gone, the cursor takes the one that is now in its place.
    pub fn settle(&mut self, records: &Records) {
        self.count = self.order.count();
        let before = self.position;
        match self.cursor.filter(|&slot| self.cursor_is_placed && self.shown[slot as usize]) {
            Some(slot) => self.position = self.order.position(self.entry(slot, records.get(slot)), &self.shown),
            None => self.put_cursor(before),
        }
        if self.top > 0 {
            self.top = (self.top + self.position).saturating_sub(before);
        }
    }

    fn put_cursor(&mut self, position: usize) {
        self.position = position.min(self.count.saturating_sub(1));
        let slot = self.rows_from(self.position).next();
        self.cursor = slot;
    }

    pub fn place_cursor(&mut self) {
        self.cursor_is_placed = true;
    }

    pub fn go_to(&mut self, position: usize) {
        self.place_cursor();
        self.put_cursor(position);
    }

    pub fn hold(&mut self, records: &Records, slot: Slot) {
        self.held.insert(slot, self.entry(slot, records.get(slot)));
    }

    pub fn set_sort(&mut self, records: &Records, sort: Sort) {
        self.sort = sort;
        self.held = self.held.keys().map(|&slot| (slot, self.sorted_entry(slot, records.get(slot)))).collect();
        self.order = Order::default();
        let entries = records.on_all_cores(0..records.count()).map(|(slot, it)| self.sorted_entry(slot, it));
        self.order = Order::of(entries.collect(), &self.shown);
        self.put_cursor(0);
    }

    /// The old rows stay until [`List::scan`] has been through every record.
    pub fn set_query(&mut self, records: &Records, query: Query) {
        for (slot, entry) in std::mem::take(&mut self.held) {
            self.order.remove(entry, &self.shown);
            self.order.insert(self.entry(slot, records.get(slot)), &self.shown);
        }
        self.filter = Filter { query, found: HashSet::new() };
        self.scan = Some(Vec::with_capacity(records.count()));
        if records.count() <= SLICE {
            self.scan(records);
        }
    }

    pub fn is_scanning(&self) -> bool {
        self.scan.is_some()
    }

    /// Filters one slice, which takes less time than a frame.
    pub fn scan(&mut self, records: &Records) {
        let Some(mut scanned) = self.scan.take() else { return };
        let slice = records.on_all_cores(scanned.len()..records.count().min(scanned.len() + SLICE));
        scanned.par_extend(slice.map(|(slot, summary)| self.filter.lets_through(slot, summary)));
        if scanned.len() < records.count() {
            self.scan = Some(scanned);
            return;
        }
        self.shown = scanned;
        self.order.recount(&self.shown);
        (self.position, self.top) = (0, 0);
        self.settle(records);
    }

    pub fn marks(&self) -> usize {
        self.marks
    }

    pub fn is_marked(&self, slot: Slot) -> bool {
        self.marked[slot as usize]
    }

    pub fn is_shown(&self, slot: Slot) -> bool {
        self.shown[slot as usize]
    }

    pub fn mark(&mut self, slot: Slot, marked: bool) {
        let was = std::mem::replace(&mut self.marked[slot as usize], marked);
        self.marks = self.marks + usize::from(marked) - usize::from(was);
    }

    /// If they all are marked already, it unmarks them.
    pub fn mark_all_shown(&mut self) {
        let some_unmarked = self.shown.iter().zip(&self.marked).any(|(shown, marked)| *shown && !marked);
        for (marked, shown) in self.marked.iter_mut().zip(&self.shown) {
            *marked = if *shown { some_unmarked } else { *marked };
        }
        self.marks = self.marked.iter().filter(|marked| **marked).count();
    }

    pub fn clear_marks(&mut self) {
        self.marked.fill(false);
        self.marks = 0;
    }
}
