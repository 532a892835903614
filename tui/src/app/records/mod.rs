//! Every summary that the TUI has seen, each held once. There may be a million, so nothing here grows in one leap.

mod causes;

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use hashbrown::HashTable;
use nixie_core::record::Summary;
use nixie_core::time::Time;
use rayon::prelude::*;

pub use self::causes::{Cause, Causes};

const CHUNK: usize = 8192;
const INDEX_SHARDS: usize = 1024;

/// Where a record is kept. It never changes: a closed record stays, so that a stale copy cannot reopen it.
pub type Slot = u32;

pub struct Records {
    chunks: Vec<Vec<Summary>>,
    /// By the hash of the id.
    index: Vec<HashTable<Slot>>,
    hasher: RandomState,
    pub causes: Causes,
}

pub struct Merged {
    pub slot: Slot,
    pub replaced: Option<Summary>,
}

impl Records {
    pub fn new(now: Time) -> Records {
        let index = vec![HashTable::new(); INDEX_SHARDS];
        Records { chunks: Vec::new(), index, hasher: RandomState::new(), causes: Causes::new(now) }
    }

    pub fn count(&self) -> usize {
        self.chunks.last().map_or(0, |last| (self.chunks.len() - 1) * CHUNK + last.len())
    }

    pub fn get(&self, slot: Slot) -> &Summary {
        summary_at(&self.chunks, slot)
    }

    /// A few thousand stay on this thread, since handing them over would take longer.
    pub fn on_all_cores(&self, slots: Range<usize>) -> impl IndexedParallelIterator<Item = (Slot, &Summary)> {
        slots.into_par_iter().with_min_len(2048).map(|slot| (slot as Slot, self.get(slot as Slot)))
    }

    pub fn find(&self, id: &str) -> Option<Slot> {
        self.find_hashed(id, self.hasher.hash_one(id))
    }

    fn find_hashed(&self, id: &str, hash: u64) -> Option<Slot> {
        self.index[shard_of(hash)].find(hash, |&slot| &*self.get(slot).id == id).copied()
    }

    /// `None` if this version, or a later one, is already here.
    pub fn merge(&mut self, summary: Summary) -> Option<Merged> {
        let hash = self.hasher.hash_one(&*summary.id);
        match self.find_hashed(&summary.id, hash) {
            Some(slot) if self.get(slot).version >= summary.version => None,
            Some(slot) => {
                let kept = &mut self.chunks[slot as usize / CHUNK][slot as usize % CHUNK];
                self.causes.remove(kept);
                self.causes.add(&summary);
                Some(Merged { slot, replaced: Some(std::mem::replace(kept, summary)) })
            }
            None => {
                let slot = self.count();
                let rehash = |&slot: &Slot| self.hasher.hash_one(&*summary_at(&self.chunks, slot).id);
                self.index[shard_of(hash)].insert_unique(hash, slot as Slot, rehash);
                self.causes.add(&summary);
                if slot.is_multiple_of(CHUNK) {
                    self.chunks.push(Vec::with_capacity(CHUNK));
                }
                self.chunks[slot / CHUNK].push(summary);
                Some(Merged { slot: slot as Slot, replaced: None })
            }
        }
    }
}

fn summary_at(chunks: &[Vec<Summary>], slot: Slot) -> &Summary {
    &chunks[slot as usize / CHUNK][slot as usize % CHUNK]
}

/// From the middle bits, since a table uses those at both ends.
fn shard_of(hash: u64) -> usize {
    (hash >> 32) as usize % INDEX_SHARDS
}
