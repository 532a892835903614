//! Records and their history, which are only ever written together.

use std::collections::HashMap;

use futures::future::try_join_all;
use nixie_core::format;
use nixie_core::ledger::Entry;
use nixie_core::record::{HistoryEntry, Record};
use serde::{Deserialize, Serialize};

use super::small::AFTERLIFE;
use super::{Stamped, Store, decode, keys, stamped};
use crate::fault::{Fault, FaultKind, Result};
use crate::ports::{Expect, Item, Key, Put};

/// Above any record's id, suffix included, and below the table's limit on keys.
const MAX_ID_BYTES: usize = 512;

/// What is at a record's id.
#[derive(Debug)]
pub enum Slot {
    Empty,
    Record(Box<Stamped<Record>>),
    Purged(Stamped<Tombstone>),
}

/// Stands in for a record that retention has removed, until no copy of its message can still be in a queue.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tombstone {
    pub purged: String,
    pub fingerprint: String,
    /// The last that a ticket can name.
    pub generation: u32,
}

impl Slot {
    fn of(item: Option<Item>) -> Result<Slot> {
        let Some(item) = item else { return Ok(Slot::Empty) };
        let Some(detail) = &item.detail else { return stamped("a tombstone", item).map(Slot::Purged) };
        let record = Record { summary: decode("a record", &item.data)?, detail: decode("a record", detail)? };
        Ok(Slot::Record(Box::new(Stamped { value: record, stamp: Some(item.stamp) })))
    }

    pub fn into_record(self) -> Option<Stamped<Record>> {
        if let Slot::Record(record) = self { Some(*record) } else { None }
    }
}

impl Store {
    pub async fn slot(&self, id: &str) -> Result<Slot> {
        if id.len() > MAX_ID_BYTES {
            return Ok(Slot::Empty);
        }
        Slot::of(self.get("the record", &keys::record(id)).await?)
    }

    pub async fn record(&self, id: &str) -> Result<Option<Stamped<Record>>> {
        Ok(self.slot(id).await?.into_record())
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
            Some((id, Slot::of(Some(item)).map(Slot::into_record).transpose()?))
        };
        Ok(items.filter_map(entry).collect())
    }

    fn record_item(&self, record: &Record) -> Item {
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
        others.push(Put { item: self.item(keys::history(next.id(), entry.version), &entry), expect: Expect::Anything });
        let applied = self.replace("the record", current, self.record_item(&next), others).await?;
        if applied {
            tracing::info!(
                id = next.id(),
                state = next.summary.state.name(),
                version = entry.version,
                "{}",
                entry.kind.words()
            );
            current.value = next;
        }
        Ok(applied)
    }

    /// Writes a change to when the record is due. That is bookkeeping, so it makes no new version.
    pub async fn reschedule(&self, record: &mut Stamped<Record>) -> Result<bool> {
        self.replace("the record", record, self.record_item(&record.value), Vec::new()).await
    }

    pub async fn history_entry(&self, id: &str, version: u32) -> Result<Option<HistoryEntry>> {
        Ok(self.read("the history", &keys::history(id, version)).await?.map(|entry| entry.value))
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
        match self.slot(id).await? {
            Slot::Purged(_) => Err(Fault::new(FaultKind::Purged, format!("retention has just removed {id}"))),
            Slot::Empty | Slot::Record(_) => Ok(()),
        }
    }

    /// The first half of a purge. From here on the record is gone for every reader, and cannot be restored.
    pub async fn bury(&self, record: Stamped<Record>) -> Result<Option<Stamped<Tombstone>>> {
        let id = record.value.id();
        let detail = &record.value.detail;
        let value =
            Tombstone { purged: id.into(), fingerprint: detail.fingerprint.clone(), generation: detail.generation };
        let item = Item { work: Some(Key::new(keys::PURGING, id)), ..self.item(keys::record(id), &value) };
        let mut tombstone = Stamped { value, stamp: record.stamp.clone() };
        Ok(self.replace("a tombstone", &mut tombstone, item, Vec::new()).await?.then_some(tombstone))
    }

    /// The second half, which can be repeated: removes the history and bodies, and lets the rest expire.
    pub async fn clear_away(&self, mut tombstone: Stamped<Tombstone>) -> Result<()> {
        let Tombstone { purged: id, fingerprint, .. } = tombstone.value.clone();
        let first_entry = keys::ledger(&id, 0);
        let mut items = self.all("a purged record", keys::partition(keys::record(&id).partition)).await?;
        items.extend(self.all("a purged record", keys::partition(&first_entry.partition)).await?);
        for item in items.into_iter().filter(|item| item.key.sort != keys::SUMMARY) {
            if item.key == first_entry {
                let mut entry: Stamped<Entry> = stamped("the ledger", item)?;
                // The id's ledger entry can be another message's, which may still be on its way.
                if entry.value.fingerprint == fingerprint {
                    entry.value = entry.value.purged(self.now());
                    if !self.save_entry(&id, 0, &mut entry).await? {
                        return Err(Fault::contended("the ledger"));
                    }
                }
            } else {
                self.retry.step("delete a purged item", || self.ports.table.delete(&item.key)).await?;
            }
        }
        for key in self.blob_keys(&format!("{}/", nixie_core::record::body_folder(&id, &fingerprint)), None).await? {
            self.delete_blob(&key).await?;
        }
        let item = Item { expires: Some(self.now() + AFTERLIFE), ..self.item(keys::record(&id), &tombstone.value) };
        self.replace("a tombstone", &mut tombstone, item, Vec::new()).await.map(drop)
    }
}
