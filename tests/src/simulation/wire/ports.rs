//! The engine's ports over a [`Wire`]. Whatever is applied goes in the journal.

use std::time::Duration;

use async_trait::async_trait;
use nixie_core::delivery::ledger::Verdict;
use nixie_core::delivery::mark::Mark;
use nixie_core::delivery::mark::{Internal, Moved};
use nixie_core::delivery::traffic::Counts;
use nixie_core::wire::format::decode;
use nixie_core::wire::message::{Message, Received};
use nixie_engine::fault::{Fault, Result};
use nixie_engine::ports::{AwsKeys, Blobs, Item, Key, Page, Put, QueueInfo, Queues, Range, Secrets, Table};
use nixie_engine::runtime::quarantine;
use nixie_engine::store::keys;

use super::super::journal::Journal;
use super::super::report::Reached;
use super::super::weather::MILLISECOND;
use super::{Api, Wire};

#[async_trait]
impl Table for Wire {
    async fn get(&self, key: &Key) -> Result<Option<Item>> {
        self.read(Api::Table, self.scene.stack.table.get(key)).await
    }

    async fn get_many(&self, keys: &[Key]) -> Result<Vec<Item>> {
        self.read(Api::Table, self.scene.stack.table.get_many(keys)).await
    }

    async fn put(&self, puts: &[Put]) -> Result<bool> {
        let (scene, puts, invocation) = (self.scene.clone(), puts.to_vec(), self.invocation());
        self.write(Api::Table, async move {
            let applied = scene.stack.table.put(&puts).await?;
            for Item { key, data, detail, .. } in puts.iter().map(|put| &put.item) {
                let (verb, detail) = (if applied { "put" } else { "NOT put" }, detail.as_deref().unwrap_or_default());
                scene.trace(format_args!("{verb} {} {} {data} {detail}", key.partition, key.sort));
            }
            if puts.iter().filter(|put| put.item.key.sort == keys::SUMMARY && put.item.detail.is_some()).count() > 1 {
                scene.reach(if applied {
                    Reached::SharedTransactionApplied
                } else {
                    Reached::SharedTransactionRefused
                });
            }
            if applied {
                scene.journal().stored(scene.now(), invocation, &puts);
                scene.index.hear(&puts, scene.now() + scene.chance.length(MILLISECOND, scene.weather.index_lag));
            } else {
                scene.reach(Reached::LostRace);
            }
            Ok(applied)
        })
        .await
    }

    async fn delete(&self, key: &Key) -> Result<()> {
        let (table, key) = (self.scene.stack.table.clone(), key.clone());
        self.write(Api::Table, async move { table.delete(&key).await }).await
    }

    async fn query(&self, range: &Range) -> Result<Page> {
        let scene = &self.scene;
        if range.index.is_none() {
            return self.read(Api::Table, scene.stack.table.query(range)).await;
        }
        if scene.index.catch_up(scene.now()) {
            scene.reach(Reached::StaleIndex);
        }
        // Indexes are read dozens of shards at a time. At the full rate of faults hardly a sweep would survive.
        if scene.chance.hits(0.1) {
            self.read(Api::Table, scene.index.query(range)).await
        } else {
            scene.index.query(range).await
        }
    }
}

fn note_mark(journal: &mut Journal, mark: &Mark) {
    let Some(&number) = journal.by_fingerprint.get(&mark.fingerprint) else { return };
    if mark.generation == 0 && mark.arrival.is_none() {
        journal.reach(Reached::ClosedByCapture);
        journal.letters[number].reported_bare = true;
        return;
    }
    journal.letters[number].reported_delivered |= mark.ending.verdict == Verdict::Delivered;
}

#[async_trait]
impl Queues for Wire {
    async fn send(&self, url: &str, messages: &[Message]) -> Result<Vec<Result<String>>> {
        let (scene, principal) = (self.scene.clone(), self.principal.clone());
        let (url, mut messages) = (url.to_owned(), messages.to_vec());
        // Returns are few, so they would hardly meet a fault at the rate of other calls.
        let loses_reply = scene.homes.contains(&url) && scene.strikes(scene.weather.unclear);
        let refused = scene.strikes(scene.weather.aws_fault).then(|| scene.chance.below(messages.len()));
        self.write(Api::Queues, async move {
            if let Some(at) = refused {
                scene.reach(Reached::PartialBatch);
                messages.remove(at);
            }
            let mut results =
                if messages.is_empty() { Vec::new() } else { scene.stack.queues.send(&url, &messages).await? };
            let mut journal = scene.journal();
            for (message, id) in
                messages.iter().zip(&results).filter_map(|(message, id)| Some((message, id.as_ref().ok()?)))
            {
                scene.trace(format_args!("{principal} sent {id} to {url}: {}", message.body));
                let tick = journal.tick(scene.now(), id);
                journal.screen(&url, &message.body);
                if scene.homes.contains(&url) {
                    // A FIFO queue answers a repeat with the first one's id, and keeps only that.
                    if journal.senders.insert(id.clone(), principal.clone()).is_none() {
                        journal.returns.push((tick, message.body.clone()));
                    }
                } else if url == scene.stack.ports.urls.capture && Counts::read(message).is_none() {
                    note_mark(&mut journal, &Mark::read(message).unwrap());
                } else if url == scene.stack.ports.urls.retry && Moved::read(message).is_some() {
                    journal.reach(Reached::MovedToRetryQueue);
                } else if url == scene.stack.ports.urls.resend {
                    journal.senders.insert(id.clone(), principal.clone());
                }
            }
            if let Some(at) = refused {
                results.insert(at, Err(Fault::turned_away("this entry of the batch failed")));
            }
            if loses_reply { Err(Fault::passing("the reply was lost")) } else { Ok(results) }
        })
        .await
    }

    async fn receive(&self, url: &str, wait: Duration, hide_for: Option<Duration>) -> Result<Vec<Received>> {
        self.read(Api::Queues, self.scene.stack.queues.receive(url, wait, hide_for)).await
    }

    async fn delete(&self, url: &str, receipt_handles: &[String]) -> Result<()> {
        self.read(Api::Queues, self.scene.stack.queues.delete(url, receipt_handles)).await
    }

    async fn hide(&self, url: &str, receipt_handle: &str, length: Duration) -> Result<()> {
        self.read(Api::Queues, self.scene.stack.queues.hide(url, receipt_handle, length)).await
    }

    async fn describe(&self, url: &str) -> Result<QueueInfo> {
        self.read(Api::Queues, self.scene.stack.queues.describe(url)).await
    }

    async fn list(&self) -> Result<Vec<String>> {
        self.read(Api::Queues, self.scene.stack.queues.list()).await
    }
}

#[async_trait]
impl Blobs for Wire {
    async fn put(&self, key: &str, bytes: &[u8]) -> Result<()> {
        let (scene, key, text) = (self.scene.clone(), key.to_owned(), str::from_utf8(bytes).unwrap().to_owned());
        self.write(Api::Blobs, async move {
            scene.stack.blobs.put(&key, text.as_bytes()).await?;
            scene.trace(format_args!("put {key} {text}"));
            let mut journal = scene.journal();
            journal.screen(&key, &text);
            if key.starts_with(quarantine::FOLDER) {
                journal.quarantined.insert(key, (decode(&text).unwrap(), true));
            }
            Ok(())
        })
        .await
    }

    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        self.read(Api::Blobs, self.scene.stack.blobs.get(key)).await
    }

    async fn delete(&self, key: &str) -> Result<()> {
        let (scene, key) = (self.scene.clone(), key.to_owned());
        self.write(Api::Blobs, async move {
            scene.trace(format_args!("delete {key}"));
            scene.journal().quarantined.entry(key.clone()).and_modify(|(_, there)| *there = false);
            scene.stack.blobs.delete(&key).await
        })
        .await
    }

    async fn list(&self, prefix: &str, after: Option<&str>) -> Result<Vec<String>> {
        self.read(Api::Blobs, self.scene.stack.blobs.list(prefix, after)).await
    }
}

#[async_trait]
impl Secrets for Wire {
    async fn get(&self, name: &str) -> Result<String> {
        self.read(Api::Secrets, self.scene.stack.secrets.get(name)).await
    }

    async fn own_keys(&self) -> Result<AwsKeys> {
        self.scene.stack.secrets.own_keys().await
    }

    fn region(&self) -> String {
        self.scene.stack.secrets.region()
    }
}
