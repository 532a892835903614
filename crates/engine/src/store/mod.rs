//! What nixie keeps, and where. Every call here goes through the retry service.
//!
//! [`keys`] is the layout, and `gather` lets calls share a request. The other files each read and write one kind of thing.

mod config;
mod content;
mod gather;
mod jobs;
pub mod keys;
mod lines;
mod outbox;
mod purge;
mod queue;
mod records;
mod small;
mod traffic;

use nixie_core::time::Time;
use nixie_core::wire::format;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::config::StoredConfig;
pub use self::lines::Line;
pub use self::purge::Tombstone;
pub use self::queue::ReturnQueues;
pub use self::records::RecordItem;
pub(crate) use self::small::Refresh;
pub use self::small::{AFTERLIFE, AccessReport};
use crate::fault::{Fault, Result};
use crate::ports::{Expect, Item, Key, Page, Ports, Put, Range};
use crate::runtime::retry::Retry;

/// How often a read-and-write is tried when the item keeps changing in between.
pub(crate) const RACES: usize = 8;

#[derive(Clone)]
pub struct Store {
    pub ports: Ports,
    pub retry: Retry,
    outbox: std::sync::Arc<outbox::Outbox>,
}

/// A value, with the stamp that a write must name to replace it. With no stamp, it has not been written yet.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stamped<T> {
    pub value: T,
    pub stamp: Option<String>,
}

impl<T> Stamped<T> {
    pub fn unwritten(value: T) -> Stamped<T> {
        Stamped { value, stamp: None }
    }

    fn expect(&self) -> Expect {
        self.stamp.clone().map_or(Expect::Nothing, Expect::Stamp)
    }
}

impl Store {
    pub fn new(ports: Ports, retry: Retry) -> Store {
        Store { ports, retry, outbox: Default::default() }
    }

    pub(crate) fn with_retry(&self, retry: Retry) -> Store {
        Store { retry, ..self.clone() }
    }

    pub fn now(&self) -> Time {
        self.ports.clock.now()
    }

    fn item<T: Serialize>(&self, key: Key, value: &T) -> Item {
        Item {
            key,
            stamp: format!("{:032x}", self.ports.clock.random()),
            data: format::encode(value),
            ..Item::default()
        }
    }

    async fn get(&self, what: &str, key: &Key) -> Result<Option<Item>> {
        self.retry.step(&format!("read {what}"), || self.ports.table.get(key)).await
    }

    async fn read<T: DeserializeOwned>(&self, what: &str, key: &Key) -> Result<Option<Stamped<T>>> {
        self.get(what, key).await?.map(|item| stamped(what, item)).transpose()
    }

    pub(crate) async fn put(&self, what: &str, puts: &[Put]) -> Result<bool> {
        self.retry.step(&format!("write {what}"), || self.ports.table.put(puts)).await
    }

    /// Writes `item` over what `current` was read from, with `others`, and gives `current` the new stamp if it applied.
    async fn replace<T>(&self, what: &str, current: &mut Stamped<T>, item: Item, mut others: Vec<Put>) -> Result<bool> {
        let stamp = item.stamp.clone();
        others.push(Put::new(item, current.expect()));
        let applied = self.put(what, &others).await?;
        if applied {
            current.stamp = Some(stamp);
        }
        Ok(applied)
    }

    pub async fn page(&self, what: &str, range: &Range) -> Result<Page> {
        self.retry.step(&format!("list {what}"), || self.ports.table.query(range)).await
    }

    /// Follows the pages, up to the range's limit if it has one.
    pub async fn all(&self, what: &str, mut range: Range) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        loop {
            let page = self.page(what, &range).await?;
            range.limit = range.limit.map(|limit| limit.saturating_sub(page.items.len()));
            range.after = page.next;
            items.extend(page.items);
            if range.after.is_none() || range.limit == Some(0) {
                return Ok(items);
            }
        }
    }

    async fn read_all<T: DeserializeOwned>(&self, what: &str, range: Range) -> Result<Vec<T>> {
        self.all(what, range).await?.iter().map(|item| decode(what, &item.data)).collect()
    }
}

pub(crate) fn decode<T: DeserializeOwned>(what: &str, json: &str) -> Result<T> {
    format::decode(json).map_err(Fault::unreadable(what))
}

fn stamped<T: DeserializeOwned>(what: &str, item: Item) -> Result<Stamped<T>> {
    Ok(Stamped { value: decode(what, &item.data)?, stamp: Some(item.stamp) })
}
