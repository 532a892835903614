//! Records and their history, which are only ever written together.

use std::collections::HashMap;

use futures::future::try_join_all;
use nixie_core::action::Decision;
use nixie_core::record::{HistoryEntry, Record, events};
use nixie_core::time::Time;
use nixie_core::wire::format;

use super::{Stamped, Store, Tombstone, decode, keys, stamped};
use crate::fault::{Fault, FaultKind, Result};
use crate::ports::{Expect, Item, Key, Put};

/// Above any record's id, suffix included, and below the table's limit on keys.
const MAX_ID_BYTES: usize = 512;

/// What is at a record's id.
#[derive(Debug)]
pub enum RecordItem {
    Empty,
    Record(Box<Stamped<Record>>),
    Purged(Stamped<Tombstone>),
}

impl RecordItem {
    fn of(item: Option<Item>) -> Result<RecordItem> {
        let Some(item) = item else { return Ok(RecordItem::Empty) };
        let Some(detail) = &item.detail else { return stamped("a tombstone", item).map(RecordItem::Purged) };
        let record = Record { summary: decode("a record", &item.data)?, detail: decode("a record", detail)? };
        Ok(RecordItem::Record(Box::new(Stamped { value: record, stamp: Some(item.stamp) })))
    }

    pub fn into_record(self) -> Option<Stamped<Record>> {
        if let RecordItem::Record(record) = self { Some(*record) } else { None }
    }
}

impl Store {
    pub async fn record_item(&self, id: &str) -> Result<RecordItem> {
        if id.len() > MAX_ID_BYTES {
            return Ok(RecordItem::Empty);
        }
        RecordItem::of(self.get("the record", &keys::record(id)).await?)
    }

    pub async fn record(&self, id: &str) -> Result<Option<Stamped<Record>>> {
        Ok(self.record_item(id).await?.into_record())
    }

    /// Those that exist, by id. One that cannot be read is its own fault, not the others'.
    pub async fn records<'a>(
        &self,
        ids: impl Iterator<Item = &'a str>,
    ) -> Result<HashMap<String, Result<Stamped<Record>>>> {
        let mut keys: Vec<Key> = ids.filter(|id| id.len() <= MAX_ID_BYTES).map(keys::record).collect();
        keys.sort();
        keys.dedup();
        let reads = keys.chunks(100).map(|keys| self.retry.step("read records", || self.ports.table.get_many(keys)));
        let items = try_join_all(reads).await?.into_iter().flatten();
        let entry = |item: Item| {
            let id = keys::record_id(&item.key).to_owned();
            Some((id, RecordItem::of(Some(item)).map(RecordItem::into_record).transpose()?))
        };
        Ok(items.filter_map(entry).collect())
    }

    fn item_of(&self, record: &Record) -> Item {
        Item {
            detail: Some(format::encode(&record.detail)),
            changes: Some(keys::listed(&record.summary)),
            work: keys::work(record),
            ..self.item(keys::record(record.id()), &record.summary)
        }
    }

    /// Writes the result of a transition and `others`, all or nothing, unless the record has changed since it was read.
    pub async fn advance(
        &self,
        current: &mut Stamped<Record>,
        step: (Record, HistoryEntry),
        mut others: Vec<Put>,
    ) -> Result<bool> {
        let (next, entry) = step;
        others.push(self.history_put(&next, &entry));
        let events = self.event_puts(|| events(current.value.summary.state, &next, &entry)).await?;
        others.extend(events.iter().cloned());
        let applied = self.rewrite(current, next, others).await?;
        if applied {
            self.note_written(events);
            let (id, state) = (current.value.id(), current.value.summary.state.name());
            tracing::info!(id, state, version = entry.version, "{}", entry.kind.words());
        }
        Ok(applied)
    }

    fn history_put(&self, next: &Record, entry: &HistoryEntry) -> Put {
        Put::new(self.item(keys::history(next.id(), entry.version), entry), Expect::Anything)
    }

    /// What stores a decision's new body and attributes.
    pub(crate) async fn body_puts(&self, decision: &Decision) -> Result<Vec<Put>> {
        let mut contents = Vec::new();
        for text in decision.body.iter().chain(&decision.attributes_json()) {
            contents.push(self.pack(&decision.next.folder(), text).await?);
        }
        Ok(self.content_puts(decision.next.id(), &contents))
    }

    /// A whole decision that leaves the record's state as it is, to go in another record's transaction.
    pub(crate) async fn decision_puts(&self, stamp: &str, decision: &Decision) -> Result<Vec<Put>> {
        let mut puts = self.body_puts(decision).await?;
        puts.push(self.history_put(&decision.next, &decision.entry));
        puts.push(Put::new(self.item_of(&decision.next), Expect::Stamp(stamp.into())));
        Ok(puts)
    }

    /// By itself this is for bookkeeping, which makes no new version.
    pub async fn rewrite(&self, current: &mut Stamped<Record>, next: Record, mut others: Vec<Put>) -> Result<bool> {
        others.extend(self.line_puts(current.stamp.as_ref().map(|_| &current.value), Some(&next)));
        let applied = self.replace("the record", current, self.item_of(&next), others).await?;
        if applied {
            current.value = next;
        }
        Ok(applied)
    }

    /// Changes when the sweep next looks at the record.
    pub async fn reschedule(&self, record: &mut Stamped<Record>, due: Option<Time>) -> Result<bool> {
        let mut next = record.value.clone();
        next.detail.due = due;
        self.rewrite(record, next, Vec::new()).await
    }

    /// Oldest first, from `version` on. It can go past the version at which `record` was read.
    pub async fn history(&self, record: &Record, version: u32) -> Result<Vec<HistoryEntry>> {
        let history: Vec<HistoryEntry> = self.read_all("the history", keys::history_from(record.id(), version)).await?;
        let versions = history.iter().map(|entry| entry.version).take_while(|&each| each <= record.summary.version);
        if !versions.eq(version..=record.summary.version) {
            self.require_unpurged(record.id()).await?;
        }
        Ok(history)
    }

    /// For a reader that misses part of a record. A purge writes the tombstone before it removes anything.
    pub(super) async fn require_unpurged(&self, id: &str) -> Result<()> {
        match self.record_item(id).await? {
            RecordItem::Purged(_) => Err(Fault::new(FaultKind::Purged, format!("retention has just removed {id}"))),
            RecordItem::Empty | RecordItem::Record(_) => Ok(()),
        }
    }
}
