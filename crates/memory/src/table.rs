//! DynamoDB's twin.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use async_trait::async_trait;
use nixie_core::time::Time;
use parking_lot::RwLock;

use nixie_engine::fault::{Fault, Result};
use nixie_engine::ports::{Cursor, Expect, Index, Item, Key, Page, Put, Range, Table};

const MAX_ITEM_BYTES: usize = 400 * 1024;
const MAX_PAGE_BYTES: usize = 1024 * 1024;
const MAX_TRANSACTION_BYTES: usize = 4 * 1024 * 1024;
const MAX_KEYS: usize = 100;
const VIEWS: [Option<Index>; 3] = [None, Some(Index::Changes), Some(Index::Work)];

#[derive(Default)]
pub struct MemoryTable(RwLock<Contents>);

#[derive(Default)]
struct Contents {
    items: BTreeMap<Key, Item>,
    /// For the table and each index: the key there, and the item's own.
    order: BTreeSet<(Option<Index>, Key, Key)>,
}

impl Contents {
    fn remove(&mut self, key: &Key) {
        let Some(old) = self.items.remove(key) else { return };
        for place in places(&old) {
            self.order.remove(&place);
        }
    }
}

fn places(item: &Item) -> impl Iterator<Item = (Option<Index>, Key, Key)> {
    VIEWS.into_iter().filter_map(|view| Some((view, item.key_in(view)?.clone(), item.key.clone())))
}

impl MemoryTable {
    pub fn items(&self) -> Vec<Item> {
        self.0.read().items.values().cloned().collect()
    }

    /// Does what DynamoDB's TTL does, some time after it could.
    pub fn expire(&self, before: Time) {
        let mut contents = self.0.write();
        let expired = contents.items.values().filter(|item| item.expires.is_some_and(|at| at < before));
        for key in expired.map(|item| item.key.clone()).collect::<Vec<_>>() {
            contents.remove(&key);
        }
    }
}

fn size(item: &Item) -> usize {
    let keys =
        VIEWS.into_iter().filter_map(|view| item.key_in(view)).map(|key| key.partition.len() + key.sort.len() + 20);
    keys.sum::<usize>() + item.stamp.len() + item.data.len() + item.detail.as_ref().map_or(0, String::len) + 32
}

fn check_keys<'a>(keys: impl ExactSizeIterator<Item = &'a Key> + Clone) -> Result<()> {
    let count = keys.len();
    if !(1..=MAX_KEYS).contains(&count) || keys.clone().collect::<BTreeSet<_>>().len() != count {
        return Err(Fault::invalid("a request takes 1 to 100 distinct keys"));
    }
    keys.into_iter().try_for_each(check_key)
}

fn check_key(key: &Key) -> Result<()> {
    let fits = (1..=2048).contains(&key.partition.len()) && (1..=1024).contains(&key.sort.len());
    if fits { Ok(()) } else { Err(Fault::invalid("a key is empty or too long")) }
}

#[async_trait]
impl Table for MemoryTable {
    async fn get(&self, key: &Key) -> Result<Option<Item>> {
        check_key(key)?;
        Ok(self.0.read().items.get(key).cloned())
    }

    async fn get_many(&self, keys: &[Key]) -> Result<Vec<Item>> {
        check_keys(keys.iter())?;
        let contents = self.0.read();
        Ok(keys.iter().rev().filter_map(|key| contents.items.get(key).cloned()).collect())
    }

    async fn put(&self, puts: &[Put]) -> Result<bool> {
        let items = || puts.iter().map(|put| &put.item);
        check_keys(items().map(|item| &item.key))?;
        items().flat_map(|item| [&item.changes, &item.work]).flatten().try_for_each(check_key)?;
        if items().any(|item| size(item) > MAX_ITEM_BYTES) || items().map(size).sum::<usize>() > MAX_TRANSACTION_BYTES {
            return Err(Fault::invalid("an item or the transaction is too large"));
        }
        let mut contents = self.0.write();
        let holds = |put: &Put| match (contents.items.get(&put.item.key), &put.expect) {
            (_, Expect::Anything) | (None, Expect::Nothing) => true,
            (Some(there), expect) => there.stamp == put.item.stamp || *expect == Expect::Stamp(there.stamp.clone()),
            (None, Expect::Stamp(_)) => false,
        };
        if !puts.iter().all(holds) {
            return Ok(false);
        }
        for Put { item, removes, .. } in puts {
            contents.remove(&item.key);
            if *removes {
                continue;
            }
            contents.order.extend(places(item));
            let expires = item.expires.map(|at| Time(at.seconds() * 1000));
            contents.items.insert(item.key.clone(), Item { expires, ..item.clone() });
        }
        Ok(true)
    }

    async fn delete(&self, key: &Key) -> Result<()> {
        check_key(key)?;
        self.0.write().remove(key);
        Ok(())
    }

    async fn query(&self, range: &Range) -> Result<Page> {
        let place = |partition: &str, sort: &str, key: Key| (range.index, Key::new(partition, sort), key);
        let mut low =
            Bound::Included(place(&range.partition, range.from.as_deref().unwrap_or_default(), Key::default()));
        let mut high = Bound::Excluded(match &range.to {
            Some(to) => place(&range.partition, &format!("{to}\0"), Key::default()),
            None => place(&format!("{}\0", range.partition), "", Key::default()),
        });
        let inside = |sort: &String| {
            range.from.as_ref().is_none_or(|from| from <= sort) && range.to.as_ref().is_none_or(|to| sort <= to)
        };
        if !range.from.iter().chain(range.after.as_ref().map(|after| &after.sort)).all(inside) || range.limit == Some(0)
        {
            return Err(Fault::invalid("the range is empty, or its cursor lies outside it"));
        }
        if let Some(after) = &range.after {
            *(if range.descending { &mut high } else { &mut low }) =
                Bound::Excluded(place(&range.partition, &after.sort, after.key.clone()));
        }
        let contents = self.0.read();
        let mut places = contents.order.range((low, high));
        let (mut page, mut bytes) = (Page::default(), 0);
        while let Some((_, here, key)) = if range.descending { places.next_back() } else { places.next() } {
            let item = &contents.items[key];
            page.items.push(match range.index {
                None => item.clone(),
                Some(_) => Item { key: key.clone(), data: item.data.clone(), ..Item::default() },
            });
            bytes += page.items.last().map_or(0, size);
            // Like DynamoDB, it gives a cursor without looking whether anything follows.
            if bytes >= MAX_PAGE_BYTES || Some(page.items.len()) == range.limit {
                page.next = Some(Cursor { key: key.clone(), sort: here.sort.clone() });
                break;
            }
        }
        Ok(page)
    }
}
