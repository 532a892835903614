//! The ways out of the engine. They are low-level on purpose: no rule of nixie's lives behind one.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use nixie_core::destination::http::reply::Response;
use nixie_core::destination::http::request::Request;
use nixie_core::time::Time;
use nixie_core::wire::message::{Message, QueueName, Received, same_queue};

use crate::fault::{Fault, FaultKind, Result};

#[derive(Clone)]
pub struct Ports {
    pub table: Arc<dyn Table>,
    pub queues: Arc<dyn Queues>,
    pub blobs: Arc<dyn Blobs>,
    pub recipients: Arc<dyn Recipients>,
    pub clock: Arc<dyn Clock>,
    pub urls: QueueUrls,
}

#[derive(Clone, Debug)]
pub struct QueueUrls {
    pub send: String,
    /// These two are the send queue itself, in a stack that has no other.
    pub ordered: String,
    pub retry: String,
    pub capture: String,
    pub resend: String,
}

impl QueueUrls {
    /// Work passes only from one of these to a later one, or back to the first by way of a record.
    pub fn all(&self) -> [&str; 5] {
        [&self.resend, &self.send, &self.ordered, &self.retry, &self.capture]
    }

    pub fn is_own(&self, queue: &str) -> bool {
        self.all().into_iter().any(|own| same_queue(own, queue))
    }

    /// The URL that a queue has in our region: ours, with its account and name.
    pub fn url_of(&self, queue: &QueueName) -> String {
        let mut parts = self.send.rsplitn(3, '/').skip(1);
        let (own_account, base) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        format!("{base}/{}/{}", queue.account.unwrap_or(own_account), queue.name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub partition: String,
    pub sort: String,
}

impl Key {
    pub fn new(partition: impl Into<String>, sort: impl Into<String>) -> Key {
        Key { partition: partition.into(), sort: sort.into() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Item {
    pub key: Key,
    /// Unique to the write that made this version of the item.
    pub stamp: String,
    pub data: String,
    /// Like `data`, but left out of the indexes.
    pub detail: Option<String>,
    pub changes: Option<Key>,
    pub work: Option<Key>,
    pub expires: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Index {
    /// Records and jobs, for clients.
    Changes,
    /// What the sweep has to look at.
    Work,
}

impl Item {
    pub fn key_in(&self, index: Option<Index>) -> Option<&Key> {
        match index {
            None => Some(&self.key),
            Some(Index::Changes) => self.changes.as_ref(),
            Some(Index::Work) => self.work.as_ref(),
        }
    }
}

/// What must be there for a put to apply. The item's own stamp always passes too, so that a write whose reply was lost
/// can be sent again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Expect {
    Anything,
    Nothing,
    Stamp(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Put {
    pub item: Item,
    pub expect: Expect,
    /// Removes whatever is at the item's key, and writes nothing.
    pub removes: bool,
}

impl Put {
    pub fn new(item: Item, expect: Expect) -> Put {
        Put { item, expect, removes: false }
    }

    pub fn removal(key: Key) -> Put {
        Put { item: Item { key, ..Item::default() }, expect: Expect::Anything, removes: true }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Range {
    /// An index lags the table, and gives only keys and `data`.
    pub index: Option<Index>,
    pub partition: String,
    /// Both ends count.
    pub from: Option<String>,
    pub to: Option<String>,
    pub descending: bool,
    pub limit: Option<usize>,
    pub after: Option<Cursor>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cursor {
    pub key: Key,
    /// The sort key in the index that is being read.
    pub sort: String,
}

#[derive(Debug, Default)]
pub struct Page {
    pub items: Vec<Item>,
    /// A page can be empty and still have one.
    pub next: Option<Cursor>,
}

/// Reads of the table itself are consistent.
#[async_trait]
pub trait Table: Send + Sync {
    async fn get(&self, key: &Key) -> Result<Option<Item>>;
    /// Up to 100 distinct keys. Gives those that exist, in any order.
    async fn get_many(&self, keys: &[Key]) -> Result<Vec<Item>>;
    /// All or nothing. `false` means that an expectation did not hold.
    async fn put(&self, puts: &[Put]) -> Result<bool>;
    async fn delete(&self, key: &Key) -> Result<()>;
    async fn query(&self, range: &Range) -> Result<Page>;
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct QueueInfo {
    pub arn: String,
    pub max_bytes: usize,
    pub visible: usize,
    /// Received and not yet deleted, or delayed.
    pub hidden: usize,
    pub retention: Duration,
    pub visibility: Duration,
    /// The ARN that its redrive policy names.
    pub dead_letter_queue: Option<String>,
    /// After how many receives that policy moves a message.
    pub max_receives: Option<u32>,
}

#[async_trait]
pub trait Queues: Send + Sync {
    /// Up to 10 messages and 1 MiB. Each gets its id or its own fault.
    async fn send(&self, url: &str, messages: &[Message]) -> Result<Vec<Result<String>>>;
    /// Up to 10 messages. Without `hide_for`, the queue's own visibility timeout applies.
    async fn receive(&self, url: &str, wait: Duration, hide_for: Option<Duration>) -> Result<Vec<Received>>;
    /// Up to 10 handles.
    async fn delete(&self, url: &str, receipt_handles: &[String]) -> Result<()>;
    /// Whole seconds.
    async fn hide(&self, url: &str, receipt_handle: &str, length: Duration) -> Result<()>;
    async fn describe(&self, url: &str) -> Result<QueueInfo>;
    /// The URL of each of the account's queues in the region.
    async fn list(&self) -> Result<Vec<String>>;
}

/// Topics and functions, by their ARNs.
#[async_trait]
pub trait Recipients: Send + Sync {
    /// Sends nothing.
    async fn check(&self, arn: &str) -> Result<()>;
    /// Gives the id of the message, or of the request. A function runs later.
    async fn send(&self, arn: &str, message: &Message) -> Result<String>;
    /// Whether the capture function reads this queue.
    async fn is_attached(&self, queue_arn: &str) -> Result<bool>;
}

/// Only the resend function may reach topics and functions, so no other program carries their clients.
pub struct NoRecipients;

#[async_trait]
impl Recipients for NoRecipients {
    async fn check(&self, _: &str) -> Result<()> {
        Err(Fault::new(FaultKind::Denied, "only the resend function can reach it"))
    }

    async fn send(&self, arn: &str, _: &Message) -> Result<String> {
        self.check(arn).await.map(|()| String::new())
    }

    async fn is_attached(&self, queue_arn: &str) -> Result<bool> {
        self.check(queue_arn).await.map(|()| false)
    }
}

#[async_trait]
pub trait Blobs: Send + Sync {
    async fn put(&self, key: &str, bytes: &[u8]) -> Result<()>;
    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>>;
    async fn delete(&self, key: &str) -> Result<()>;
    /// Up to 1,000 keys in order, after `after`.
    async fn list(&self, prefix: &str, after: Option<&str>) -> Result<Vec<String>>;
}

#[async_trait]
pub trait Secrets: Send + Sync {
    async fn get(&self, name: &str) -> Result<String>;
    /// Those of the function's own role.
    async fn own_keys(&self) -> Result<AwsKeys>;
    fn region(&self) -> String;
}

/// Has no `Debug`.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct AwsKeys {
    pub access_key_id: String,
    pub secret_access_key: String,
    pub session_token: Option<String>,
}

/// A call that got no reply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NoReply {
    /// `false` only when it is certain that the request never left.
    pub may_have_landed: bool,
    pub message: String,
}

/// Makes exactly one request: no redirect is followed and nothing is retried.
#[async_trait]
pub trait Http: Send + Sync {
    async fn call(&self, request: Request) -> Result<Response, NoReply>;
}

/// The time and chance, so that a simulation can own both. Sleeping is tokio's, whose clock can be paused.
pub trait Clock: Send + Sync {
    fn now(&self) -> Time;
    fn random(&self) -> u128;

    fn new_id(&self) -> String {
        uuid::Builder::from_random_bytes(self.random().to_be_bytes()).into_uuid().to_string()
    }

    /// From 0 to 1.
    fn jitter(&self) -> f64 {
        f64::from(self.random() as u16) / f64::from(u16::MAX)
    }
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Time {
        std::time::SystemTime::now().into()
    }

    fn random(&self) -> u128 {
        uuid::Uuid::new_v4().as_u128()
    }
}
