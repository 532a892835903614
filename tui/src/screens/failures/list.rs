//! The list of failures: which records it shows, in what order, the marks and the cursor.

use std::collections::{HashMap, HashSet};

use nixie_core::query::Query;
use nixie_core::record::Summary;
use nixie_core::time::Time;
use rayon::prelude::*;

use super::order::{Entry, Order, Sort};
use crate::app::records::{Merged, RecordIndex, Records};

/// How many records are filtered between two looks at the keyboard.
const SLICE: usize = 32_768;

#[derive(Default)]
struct Filter {
    query: Query,
    /// For a query that searches bodies: the records that the search has found.
    found: HashSet<RecordIndex>,
}

impl Filter {
    fn lets_through(&self, index: RecordIndex, summary: &Summary) -> bool {
        self.query.matches(summary) && (!self.query.searches_bodies() || self.found.contains(&index))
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
    in_place: HashMap<RecordIndex, Entry>,
    /// The records of a FIFO group all sort under one time, which is that of the first to be seen.
    group_times: HashMap<String, Time>,
    marked: Vec<bool>,
    marks: usize,
    cursor: Option<RecordIndex>,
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

    pub fn cursor(&self) -> Option<RecordIndex> {
        self.cursor
    }

    pub fn sort(&self) -> &Sort {
        &self.sort
    }

    pub fn query(&self) -> &Query {
        &self.filter.query
    }

    pub fn rows_from(&self, position: usize) -> impl Iterator<Item = RecordIndex> {
        self.order.rows_from(position, &self.shown)
    }

    fn entry(&self, index: RecordIndex, summary: &Summary) -> Entry {
        self.in_place.get(&index).copied().unwrap_or_else(|| self.sorted_entry(index, summary))
    }

    fn sorted_entry(&self, index: RecordIndex, summary: &Summary) -> Entry {
        if let Some(key) = self.sort.text_key(summary) {
            return Entry { key: (key >> 64) as u64, sequence: key as u64, index };
        }
        let fifo = summary.fifo.as_ref();
        let time = fifo.and_then(|fifo| self.group_times.get(&fifo.group)).unwrap_or(&summary.failed_at);
        // SQS's numbers are a little over 64 bits, and differ only in those.
        let sequence = fifo.and_then(|fifo| fifo.sequence.parse::<u128>().ok()).unwrap_or_default() as u64;
        Entry { key: self.sort.key(summary, *time), sequence, index }
    }

    /// Call [`List::settle`] after a batch of these.
    pub fn merged(&mut self, records: &Records, Merged { index, replaced }: &Merged) {
        match replaced {
            Some(replaced) => self.order.remove(self.entry(*index, replaced), &self.shown),
            None => {
                self.shown.push(false);
                self.marked.push(false);
            }
        }
        self.insert(records, *index);
    }

    /// The body search found it.
    pub fn found(&mut self, records: &Records, index: RecordIndex) {
        self.filter.found.insert(index);
        self.order.remove(self.entry(index, records.get(index)), &self.shown);
        self.insert(records, index);
    }

    fn insert(&mut self, records: &Records, index: RecordIndex) {
        let summary = records.get(index);
        if let Some(fifo) = &summary.fifo {
            self.group_times.entry(fifo.group.clone()).or_insert(summary.failed_at);
        }
        let shown = self.filter.lets_through(index, summary) || self.in_place.contains_key(&index);
        self.shown[index as usize] = shown;
        if let Some(scanned) = self.scan.as_mut().and_then(|scan| scan.get_mut(index as usize)) {
            *scanned = shown;
        }
        if !shown && !summary.state.is_open() {
            self.mark(index, false);
        }
        self.order.insert(self.entry(index, summary), &self.shown);
    }

    /// Finds the cursor's record again. If it has gone, the cursor takes the one that is now in its place.
    pub fn settle(&mut self, records: &Records) {
        self.count = self.order.count();
        let before = self.position;
        match self.cursor.filter(|&index| self.cursor_is_placed && self.shown[index as usize]) {
            Some(index) => self.position = self.order.position(self.entry(index, records.get(index)), &self.shown),
            None => self.put_cursor(before),
        }
        if self.top > 0 {
            self.top = (self.top + self.position).saturating_sub(before);
        }
    }

    fn put_cursor(&mut self, position: usize) {
        self.position = position.min(self.count.saturating_sub(1));
        let index = self.rows_from(self.position).next();
        self.cursor = index;
    }

    pub fn place_cursor(&mut self) {
        self.cursor_is_placed = true;
    }

    pub fn go_to(&mut self, position: usize) {
        self.place_cursor();
        self.put_cursor(position);
    }

    pub fn keep_in_place(&mut self, records: &Records, index: RecordIndex) {
        self.in_place.insert(index, self.entry(index, records.get(index)));
    }

    pub fn set_sort(&mut self, records: &Records, sort: Sort) {
        self.sort = sort;
        self.in_place =
            self.in_place.keys().map(|&index| (index, self.sorted_entry(index, records.get(index)))).collect();
        self.order = Order::default();
        let entries = records.on_all_cores(0..records.count()).map(|(index, it)| self.sorted_entry(index, it));
        self.order = Order::of(entries.collect(), &self.shown);
        self.put_cursor(0);
    }

    /// The old rows stay until [`List::scan`] has been through every record.
    pub fn set_query(&mut self, records: &Records, query: Query) {
        for (index, entry) in std::mem::take(&mut self.in_place) {
            self.order.remove(entry, &self.shown);
            self.order.insert(self.entry(index, records.get(index)), &self.shown);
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
        scanned.par_extend(slice.map(|(index, summary)| self.filter.lets_through(index, summary)));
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

    pub fn is_marked(&self, index: RecordIndex) -> bool {
        self.marked[index as usize]
    }

    /// How many marked records the filter hides.
    pub fn hidden_marks(&self) -> usize {
        self.marked.iter().zip(&self.shown).filter(|(marked, shown)| **marked && !**shown).count()
    }

    pub fn mark(&mut self, index: RecordIndex, marked: bool) {
        let was = std::mem::replace(&mut self.marked[index as usize], marked);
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
