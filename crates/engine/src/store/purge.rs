//! Removes a record with everything that it holds.

use nixie_core::action::command::LogEntry;
use nixie_core::delivery::ledger::Entry;
use nixie_core::record::{Act, Record};
use nixie_core::text::count;
use nixie_core::time::{DAY, Time};
use serde::{Deserialize, Serialize};

use super::small::AFTERLIFE;
use super::{Stamped, Store, decode, keys, stamped};
use crate::fault::{Fault, Result};
use crate::ports::{Expect, Item, Key, Put};

/// Stands in for a record that retention has removed, until no copy of its message can still be in a queue.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tombstone {
    pub purged: String,
    pub fingerprint: String,
    /// The last that a ticket can name.
    pub generation: u32,
}

impl Store {
    /// The first half of a purge, for up to 33 records: all of them, or none if any has changed. From here on they are
    /// gone for every reader. The same transaction counts them in the log, which has one entry for each day.
    pub async fn write_tombstones(&self, records: &[Stamped<Record>]) -> Result<Vec<Stamped<Tombstone>>> {
        let (mut puts, mut tombstones) = (Vec::new(), Vec::new());
        for record in records {
            let Record { summary, detail } = &record.value;
            let (purged, fingerprint) = (summary.id.to_string(), detail.fingerprint.clone());
            let value = Tombstone { purged, fingerprint, generation: detail.generation };
            let item = self.uncleared(&value);
            tombstones.push(Stamped { value, stamp: Some(item.stamp.clone()) });
            puts.push(Put::new(item, record.expect()));
            puts.extend(self.line_puts(Some(&record.value), None));
        }
        let now = self.now();
        let key = keys::log_entry(Time(now.0 - now.0.rem_euclid(DAY.as_millis() as i64)), "purges");
        let mut log: Stamped<LogEntry> = self.read("the log", &key).await?.unwrap_or_default();
        let purged = log.value.purged + records.len();
        let what = format!("purged {} that day, as retention asks", count(purged, "closed record"));
        let entry = LogEntry { what, act: Act { at: now, name: "sweep".into(), ..Act::default() }, purged };
        let applied = self.replace("tombstones", &mut log, self.item(key, &entry), puts).await?;
        Ok(if applied { tombstones } else { Vec::new() })
    }

    fn uncleared(&self, tombstone: &Tombstone) -> Item {
        let id = &tombstone.purged;
        Item { work: Some(Key::new(keys::PURGING, id)), ..self.item(keys::record(id), tombstone) }
    }

    /// Has the sweep clear away after the record once more.
    pub async fn purge_again(&self, tombstone: &mut Stamped<Tombstone>) -> Result<bool> {
        self.replace("a tombstone", tombstone, self.uncleared(&tombstone.value), Vec::new()).await
    }

    /// The second half, which can be repeated: removes the history and bodies, and lets the rest expire.
    pub async fn finish_purge(&self, mut tombstone: Stamped<Tombstone>) -> Result<()> {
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
            } else if item.key.partition == first_entry.partition {
                // A copy of a ticket that read the record just before the purge must still find its attempt ended.
                let entry = decode::<Entry>("the ledger", &item.data)?.purged(self.now());
                let item = Item { expires: Some(self.now() + DAY), ..self.item(item.key, &entry) };
                self.put("the ledger", &[Put::new(item, Expect::Anything)]).await?;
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
