//! Every summary that the TUI has seen, each held once. There may be a million, so nothing here grows in one leap.

mod causes;

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use hashbrown::HashTable;
use nixie_core::record::Summary;
use nixie_core::time::Time;
use rayon::prelude::*;

pub use self::causes::{Cause, Causes};
use crate::present::Lines;

const CHUNK: usize = 8192;
const INDEX_SHARDS: usize = 1024;

/// Where a record is kept. It never changes: a closed record stays, so that a stale copy cannot reopen it.
pub type RecordIndex = u32;

pub struct Records {
    chunks: Vec<Vec<Summary>>,
    /// By the hash of the id.
    index: Vec<HashTable<RecordIndex>>,
    hasher: RandomState,
    pub causes: Causes,
    pub lines: Lines,
}

pub struct Merged {
    pub index: RecordIndex,
    pub replaced: Option<Summary>,
}

impl Records {
    pub fn new(now: Time) -> Records {
        let index = vec![HashTable::new(); INDEX_SHARDS];
        Records {
            chunks: Vec::new(),
            index,
            hasher: RandomState::new(),
            causes: Causes::new(now),
            lines: Lines::default(),
        }
    }

    pub fn count(&self) -> usize {
        self.chunks.last().map_or(0, |last| (self.chunks.len() - 1) * CHUNK + last.len())
    }

    pub fn get(&self, index: RecordIndex) -> &Summary {
        summary_at(&self.chunks, index)
    }

    /// A few thousand stay on this thread, since handing them over would take longer.
    pub fn on_all_cores(&self, indexes: Range<usize>) -> impl IndexedParallelIterator<Item = (RecordIndex, &Summary)> {
        indexes.into_par_iter().with_min_len(2048).map(|index| (index as RecordIndex, self.get(index as RecordIndex)))
    }

    pub fn find(&self, id: &str) -> Option<RecordIndex> {
        self.find_hashed(id, self.hasher.hash_one(id))
    }

    fn find_hashed(&self, id: &str, hash: u64) -> Option<RecordIndex> {
        self.index[shard_of(hash)].find(hash, |&index| &*self.get(index).id == id).copied()
    }

    /// `None` if this version, or a later one, is already here.
    pub fn merge(&mut self, summary: Summary) -> Option<Merged> {
        let hash = self.hasher.hash_one(&*summary.id);
        match self.find_hashed(&summary.id, hash) {
            Some(index)
                if (self.get(index).version, self.get(index).changed_at) >= (summary.version, summary.changed_at) =>
            {
                None
            }
            Some(index) => {
                let kept = &mut self.chunks[index as usize / CHUNK][index as usize % CHUNK];
                self.causes.remove(kept);
                self.lines.remove(kept);
                self.causes.add(&summary);
                self.lines.add(&summary);
                Some(Merged { index, replaced: Some(std::mem::replace(kept, summary)) })
            }
            None => {
                let index = self.count();
                let rehash = |&index: &RecordIndex| self.hasher.hash_one(&*summary_at(&self.chunks, index).id);
                self.index[shard_of(hash)].insert_unique(hash, index as RecordIndex, rehash);
                self.causes.add(&summary);
                self.lines.add(&summary);
                if index.is_multiple_of(CHUNK) {
                    self.chunks.push(Vec::with_capacity(CHUNK));
                }
                self.chunks[index / CHUNK].push(summary);
                Some(Merged { index: index as RecordIndex, replaced: None })
            }
        }
    }
}

fn summary_at(chunks: &[Vec<Summary>], index: RecordIndex) -> &Summary {
    &chunks[index as usize / CHUNK][index as usize % CHUNK]
}

/// From the middle bits, since a table uses those at both ends.
fn shard_of(hash: u64) -> usize {
    (hash >> 32) as usize % INDEX_SHARDS
}
