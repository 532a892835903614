//! Every summary that the TUI has seen, each held once. There may be a million, so nothing here grows in one leap.

mod causes;

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use nixie_core::record::Summary;
use nixie_core::time::Time;
use rayon::prelude::*;

pub use self::causes::{Cause, Causes};

const CHUNK: usize = 8192;
const INDEX_SHARDS: usize = 256;

/// Where a record is kept. It never changes: a closed record stays, so that a stale copy cannot reopen it.
pub type Slot = u32;

pub struct Records {
    chunks: Vec<Vec<Summary>>,
    /// From the hash of an id. Ids whose hashes collide take the next free number.
    index: Vec<HashMap<u32, Slot>>,
    hasher: RandomState,
    pub causes: Causes,
}

pub struct Merged {
    pub slot: Slot,
    pub replaced: Option<Summary>,
}

impl Records {
    pub fn new(now: Time) -> Records {
        let index = vec![HashMap::new(); INDEX_SHARDS];
        Records { chunks: Vec::new(), index, hasher: RandomState::new(), causes: Causes::new(now) }
    }

    pub fn count(&self) -> usize {
        self.chunks.last().map_or(0, |last| (self.chunks.len() - 1) * CHUNK + last.len())
    }

    pub fn get(&self, slot: Slot) -> &Summary {
        &self.chunks[slot as usize / CHUNK][slot as usize % CHUNK]
    }

    /// A few thousand stay on this thread, since handing them over would take longer.
    pub fn on_all_cores(&self, slots: Range<usize>) -> impl IndexedParallelIterator<Item = (Slot, &Summary)> {
        slots.into_par_iter().with_min_len(2048).map(|slot| (slot as Slot, self.get(slot as Slot)))
    }

    pub fn find(&self, id: &str) -> Option<Slot> {
        self.probe(id).ok()
    }

    /// The id's slot, or else the free place in the index that it would take.
    fn probe(&self, id: &str) -> Result<Slot, (usize, u32)> {
        let hash = self.hasher.hash_one(id);
        let (shard, mut number) = ((hash >> 32) as usize % INDEX_SHARDS, hash as u32);
        while let Some(&slot) = self.index[shard].get(&number) {
            if &*self.get(slot).id == id {
                return Ok(slot);
            }
            number = number.wrapping_add(1);
        }
        Err((shard, number))
    }

    /// `None` if this version, or a later one, is already here.
    pub fn merge(&mut self, summary: Summary) -> Option<Merged> {
        match self.probe(&summary.id) {
            Ok(slot) if self.get(slot).version >= summary.version => None,
            Ok(slot) => {
                let kept = &mut self.chunks[slot as usize / CHUNK][slot as usize % CHUNK];
                self.causes.remove(kept);
                self.causes.add(&summary);
                Some(Merged { slot, replaced: Some(std::mem::replace(kept, summary)) })
            }
            Err((shard, number)) => {
                let slot = self.count();
                self.index[shard].insert(number, slot as Slot);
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
