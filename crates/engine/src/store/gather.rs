//! Lets the messages of a batch share requests, since a request costs far more CPU than what it carries.
//!
//! Small calls that are made at the same moment go as one. If that fails in any way, each goes again alone, so no message
//! answers for another's fault. The exception is a send to a queue that may have landed, which could then land twice.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use futures::FutureExt;
use nixie_core::wire::message::{Message, Received};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::Store;
use crate::fault::{Fault, Result};
use crate::ports::{Item, Key, Page, Ports, Put, QueueInfo, Queues, Range, Table};

/// Together these keep a lot within SQS's 10 messages and 1 MiB, and a transaction's 100 items and 4 MB.
const CALLS_IN_A_LOT: usize = 10;
const MAX_CALL_BYTES: usize = 100_000;
const MAX_CALL_PUTS: usize = 10;

impl Store {
    /// For calls that are polled together, by one task.
    pub fn gathering(&self) -> Store {
        let gathering = Arc::new(Gathering {
            table: self.ports.table.clone(),
            queues: self.ports.queues.clone(),
            reads: Lots::new(),
            transactions: Lots::new(),
            sends: Lots::new(),
        });
        Store { ports: Ports { table: gathering.clone(), queues: gathering, ..self.ports.clone() }, ..self.clone() }
    }
}

struct Gathering {
    table: Arc<dyn Table>,
    queues: Arc<dyn Queues>,
    reads: Lots<Key, Option<Item>>,
    transactions: Lots<Vec<Put>, ()>,
    sends: Lots<(String, Message), Result<String>>,
}

/// Weak, so that a call which everyone has given up on is never sent.
struct Lots<Call, Answer>(Mutex<Vec<Weak<Lot<Call, Answer>>>>);

struct Lot<Call, Answer> {
    /// Emptied when the lot leaves.
    calls: Mutex<Vec<Call>>,
    /// `None` if the request was cut off, or panicked.
    answers: OnceCell<Option<Mutex<Vec<Option<Answer>>>>>,
}

/// The shared request left, and nothing is known of its result.
struct CutOff;

impl<Call, Answer> Lots<Call, Answer> {
    fn new() -> Self {
        Lots(Mutex::default())
    }

    /// `together` answers a lot's calls in their order. `None`, from it or from here, means that each must go alone.
    async fn share<F: Future<Output = Option<Vec<Answer>>>>(
        &self,
        call: Call,
        clash: fn(&Call, &Call) -> bool,
        together: impl FnOnce(Vec<Call>) -> F,
    ) -> Result<Option<Answer>, CutOff> {
        let (lot, place) = self.join(call, clash);
        // The other messages get as far as this before any comes back to it. Nobody waits for one that is further behind.
        tokio::task::yield_now().await;
        let send = async || {
            let calls = std::mem::take(&mut *lot.calls.lock());
            let answers = match calls.len() {
                0 => return None,
                1 => None,
                _ => AssertUnwindSafe(together(calls)).catch_unwind().await.ok()?,
            };
            Some(Mutex::new(answers.into_iter().flatten().map(Some).collect()))
        };
        let answers = lot.answers.get_or_init(send).await.as_ref().ok_or(CutOff)?;
        Ok(answers.lock().get_mut(place).and_then(Option::take))
    }

    fn join(&self, call: Call, clash: fn(&Call, &Call) -> bool) -> (Arc<Lot<Call, Answer>>, usize) {
        let mut lots = self.0.lock();
        lots.retain(|lot| lot.strong_count() > 0);
        for lot in lots.iter().filter_map(Weak::upgrade) {
            let mut calls = lot.calls.lock();
            let place = calls.len();
            if (1..CALLS_IN_A_LOT).contains(&place) && !calls.iter().any(|other| clash(other, &call)) {
                calls.push(call);
                return (lot.clone(), place);
            }
        }
        let lot = Arc::new(Lot { calls: Mutex::new(vec![call]), answers: OnceCell::new() });
        lots.push(Arc::downgrade(&lot));
        (lot, 0)
    }
}

#[async_trait]
impl Table for Gathering {
    async fn get(&self, key: &Key) -> Result<Option<Item>> {
        let together = async |keys: Vec<Key>| {
            let mut items = self.table.get_many(&keys).await.ok()?;
            let take = |key: &Key| items.iter().position(|item| item.key == *key).map(|at| items.swap_remove(at));
            Some(keys.iter().map(take).collect())
        };
        match self.reads.share(key.clone(), Key::eq, together).await {
            Ok(Some(item)) => Ok(item),
            _ => self.table.get(key).await,
        }
    }

    async fn get_many(&self, keys: &[Key]) -> Result<Vec<Item>> {
        self.table.get_many(keys).await
    }

    async fn put(&self, puts: &[Put]) -> Result<bool> {
        let bytes = |Put { item, .. }: &Put| item.data.len() + item.detail.as_ref().map_or(0, String::len);
        // A lone put stays one: in a transaction it would cost twice the write units.
        if (2..=MAX_CALL_PUTS).contains(&puts.len()) && puts.iter().map(bytes).sum::<usize>() <= MAX_CALL_BYTES {
            let overlap = |one: &Vec<Put>, other: &Vec<Put>| {
                one.iter().any(|put| other.iter().any(|theirs| theirs.item.key == put.item.key))
            };
            let together = async |transactions: Vec<Vec<Put>>| {
                let applied = vec![(); transactions.len()];
                let puts: Vec<_> = transactions.into_iter().flatten().collect();
                self.table.put(&puts).await.ok()?.then_some(applied)
            };
            if let Ok(Some(())) = self.transactions.share(puts.to_vec(), overlap, together).await {
                return Ok(true);
            }
        }
        self.table.put(puts).await
    }

    async fn delete(&self, key: &Key) -> Result<()> {
        self.table.delete(key).await
    }

    async fn query(&self, range: &Range) -> Result<Page> {
        self.table.query(range).await
    }
}

#[async_trait]
impl Queues for Gathering {
    async fn send(&self, url: &str, messages: &[Message]) -> Result<Vec<Result<String>>> {
        if let [message] = messages
            && message.size() <= MAX_CALL_BYTES
        {
            let together = async |sends: Vec<(String, Message)>| {
                let messages: Vec<_> = sends.into_iter().map(|(_, message)| message).collect();
                match self.queues.send(url, &messages).await {
                    Err(fault) if fault.may_have_applied => Some(vec![Err(fault); messages.len()]),
                    results => results.ok(),
                }
            };
            let call = (url.to_owned(), message.clone());
            let shared = self.sends.share(call, |one, other| one.0 != other.0, together).await;
            if let Some(sent) = shared.map_err(|CutOff| Fault::passing("AWS did not answer in time"))? {
                return Ok(vec![sent]);
            }
        }
        self.queues.send(url, messages).await
    }

    async fn receive(&self, url: &str, wait: Duration, hide_for: Option<Duration>) -> Result<Vec<Received>> {
        self.queues.receive(url, wait, hide_for).await
    }

    async fn delete(&self, url: &str, receipt_handles: &[String]) -> Result<()> {
        self.queues.delete(url, receipt_handles).await
    }

    async fn hide(&self, url: &str, receipt_handle: &str, length: Duration) -> Result<()> {
        self.queues.hide(url, receipt_handle, length).await
    }

    async fn describe(&self, url: &str) -> Result<QueueInfo> {
        self.queues.describe(url).await
    }

    async fn list(&self) -> Result<Vec<String>> {
        self.queues.list().await
    }
}
