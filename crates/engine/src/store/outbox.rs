//! Events on their way out. Each is written with the change that it tells of, and removed once it is on the queue.

use futures::future::try_join_all;
use nixie_core::config::Config;
use nixie_core::time::MINUTE;
use nixie_core::wire::event::{Event, NEW_CAUSE};
use parking_lot::Mutex;

use super::{Store, decode, keys};
use crate::fault::Result;
use crate::ports::{Expect, Item, Put, Range};

const LEFT_AT_ONCE: usize = 200;

#[derive(Default)]
pub(super) struct Outbox {
    wanted: Mutex<Vec<&'static str>>,
    written: Mutex<Vec<Item>>,
}

impl Store {
    pub(crate) fn make_events_for(&self, config: &Config) {
        *self.outbox.wanted.lock() = config.events();
    }

    pub(crate) fn wants(&self, event_type: &str) -> bool {
        self.outbox.wanted.lock().contains(&event_type)
    }

    /// To go in the change's own transaction. Call [`Store::note_written`] once that has applied.
    pub(crate) async fn event_puts(&self, events: impl FnOnce() -> Vec<Event>) -> Result<Vec<Put>> {
        let mut puts = Vec::new();
        let events = if self.outbox.wanted.lock().is_empty() { Vec::new() } else { events() };
        for event in events.iter().filter(|event| self.wants(&event.message_type)) {
            // The ledger would drop it. This spares 80,000 failures a write each.
            if event.message_type != NEW_CAUSE || self.entry(&event.id, 0).await?.is_none() {
                let key = keys::scattered(keys::events, keys::SHARDS, self.now(), self.ports.clock.random());
                puts.push(self.expiring(self.item(key, event), Expect::Anything));
            }
        }
        Ok(puts)
    }

    pub(crate) fn note_written(&self, events: Vec<Put>) {
        self.outbox.written.lock().extend(events.into_iter().map(|put| put.item));
    }

    /// At the end of an invocation. What it cannot send is left for the sweep.
    pub(crate) async fn send_written_events(&self) {
        let written = std::mem::take(&mut *self.outbox.written.lock());
        if let Err(fault) = self.send_events(&written).await {
            tracing::warn!(error = fault.message, "the sweep will send the events");
        }
    }

    pub(crate) async fn send_left_events(&self, shard: usize) -> Result<()> {
        if self.outbox.wanted.lock().is_empty() {
            return Ok(());
        }
        let (to, limit) = (Some(keys::instant(self.now() - MINUTE / 2)), Some(LEFT_AT_ONCE));
        self.send_events(&self.all("events", Range { to, limit, ..keys::partition(keys::events(shard)) }).await?).await
    }

    async fn send_events(&self, items: &[Item]) -> Result<()> {
        let mut events = items.iter().map(|item| decode("an event", &item.data)).collect::<Result<Vec<Event>>>()?;
        events.sort_by(|a, b| a.id.cmp(&b.id));
        events.dedup();
        self.enqueue_all(&self.ports.urls.retry, &Vec::from_iter(events.iter().map(Event::to_message))).await?;
        let removals =
            items.iter().map(|item| self.retry.step("delete a sent event", || self.ports.table.delete(&item.key)));
        try_join_all(removals).await.map(drop)
    }
}
