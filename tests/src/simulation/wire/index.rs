//! The table's indexes, which hear of each write some time after the table does.

use std::collections::VecDeque;

use futures::FutureExt;
use nixie_core::time::Time;
use nixie_engine::fault::Result;
use nixie_engine::ports::{Expect, Item, Page, Put, Range, Table};
use nixie_memory::MemoryTable;
use parking_lot::Mutex;

#[derive(Default)]
pub struct LaggingIndex {
    copy: MemoryTable,
    on_the_way: Mutex<VecDeque<(Time, Item)>>,
}

impl LaggingIndex {
    /// Only records, tombstones and jobs are ever in an index.
    pub fn hear(&self, puts: &[Put], at: Time) {
        let indexed = puts.iter().map(|put| &put.item).filter(|item| matches!(&*item.key.sort, "summary" | "job"));
        self.on_the_way.lock().extend(indexed.map(|item| (at, Item { detail: None, ..item.clone() })));
    }

    /// Applies the writes that are due, in order, and says whether it is still behind.
    pub fn catch_up(&self, now: Time) -> bool {
        let mut on_the_way = self.on_the_way.lock();
        while let Some((_, item)) = on_the_way.pop_front_if(|(at, _)| *at <= now) {
            self.copy.put(&[Put::new(item, Expect::Anything)]).now_or_never().unwrap().unwrap();
        }
        !on_the_way.is_empty()
    }

    pub async fn query(&self, range: &Range) -> Result<Page> {
        self.copy.query(range).await
    }
}
