//! Ports that ask a [`Fate`] what becomes of each call.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use nixie_core::wire::message::{Message, Received};
use nixie_engine::fault::{Fault, Result};
use nixie_engine::ports::{Blobs, Item, Key, Page, Ports, Put, QueueInfo, Queues, Range, Table};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    Table,
    Queues,
    Blobs,
}

#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    pub api: Api,
    /// The port's method.
    pub action: &'static str,
    /// The partitions, queue URL or blob key.
    pub targets: &'a [&'a str],
}

impl Call<'_> {
    pub fn touches(&self, target: &str) -> bool {
        self.targets.contains(&target)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Happens {
    Works,
    /// Is applied after this long.
    Slowly(Duration),
    Fails,
    /// Is applied, and then reported as failed.
    LosesItsReply,
    Hangs,
    Panics,
}

pub type Fate = Arc<dyn Fn(Call) -> Happens + Send + Sync>;

pub fn with_fate(ports: &Ports, fate: Fate) -> Ports {
    let faulty = Arc::new(Faulty { inner: ports.clone(), fate });
    Ports { table: faulty.clone(), queues: faulty.clone(), blobs: faulty, ..ports.clone() }
}

struct Faulty {
    inner: Ports,
    fate: Fate,
}

impl Faulty {
    async fn call<T>(
        &self,
        api: Api,
        action: &'static str,
        targets: &[&str],
        real: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        match (self.fate)(Call { api, action, targets }) {
            Happens::Works => real.await,
            Happens::Slowly(delay) => {
                tokio::time::sleep(delay).await;
                real.await
            }
            Happens::Fails => Err(Fault::turned_away("injected failure")),
            Happens::LosesItsReply => real.await.and(Err(Fault::passing("injected loss of the reply"))),
            Happens::Hangs => std::future::pending().await,
            Happens::Panics => std::panic::resume_unwind(Box::new("injected panic")),
        }
    }
}

#[async_trait]
impl Table for Faulty {
    async fn get(&self, key: &Key) -> Result<Option<Item>> {
        self.call(Api::Table, "get", &[&key.partition], self.inner.table.get(key)).await
    }

    async fn get_many(&self, keys: &[Key]) -> Result<Vec<Item>> {
        let partitions: Vec<_> = keys.iter().map(|key| &*key.partition).collect();
        self.call(Api::Table, "get_many", &partitions, self.inner.table.get_many(keys)).await
    }

    async fn put(&self, puts: &[Put]) -> Result<bool> {
        let partitions: Vec<_> = puts.iter().map(|put| &*put.item.key.partition).collect();
        self.call(Api::Table, "put", &partitions, self.inner.table.put(puts)).await
    }

    async fn delete(&self, key: &Key) -> Result<()> {
        self.call(Api::Table, "delete", &[&key.partition], self.inner.table.delete(key)).await
    }

    async fn query(&self, range: &Range) -> Result<Page> {
        self.call(Api::Table, "query", &[&range.partition], self.inner.table.query(range)).await
    }
}

#[async_trait]
impl Queues for Faulty {
    async fn send(&self, url: &str, messages: &[Message]) -> Result<Vec<Result<String>>> {
        self.call(Api::Queues, "send", &[url], self.inner.queues.send(url, messages)).await
    }

    async fn receive(&self, url: &str, wait: Duration, hide_for: Option<Duration>) -> Result<Vec<Received>> {
        self.call(Api::Queues, "receive", &[url], self.inner.queues.receive(url, wait, hide_for)).await
    }

    async fn delete(&self, url: &str, receipt_handles: &[String]) -> Result<()> {
        self.call(Api::Queues, "delete", &[url], self.inner.queues.delete(url, receipt_handles)).await
    }

    async fn hide(&self, url: &str, receipt_handle: &str, length: Duration) -> Result<()> {
        self.call(Api::Queues, "hide", &[url], self.inner.queues.hide(url, receipt_handle, length)).await
    }

    async fn describe(&self, url: &str) -> Result<QueueInfo> {
        self.call(Api::Queues, "describe", &[url], self.inner.queues.describe(url)).await
    }

    async fn list(&self) -> Result<Vec<String>> {
        self.call(Api::Queues, "list", &[], self.inner.queues.list()).await
    }
}

#[async_trait]
impl Blobs for Faulty {
    async fn put(&self, key: &str, bytes: &[u8]) -> Result<()> {
        self.call(Api::Blobs, "put", &[key], self.inner.blobs.put(key, bytes)).await
    }

    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        self.call(Api::Blobs, "get", &[key], self.inner.blobs.get(key)).await
    }

    async fn delete(&self, key: &str) -> Result<()> {
        self.call(Api::Blobs, "delete", &[key], self.inner.blobs.delete(key)).await
    }

    async fn list(&self, prefix: &str, after: Option<&str>) -> Result<Vec<String>> {
        self.call(Api::Blobs, "list", &[prefix], self.inner.blobs.list(prefix, after)).await
    }
}
