//! The ports' twins in memory, for `nixie demo` and for tests. They hold AWS's limits, and none of nixie's rules.

pub mod poller;
mod queues;
mod table;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use nixie_core::delivery::mark::Internal;
use nixie_core::delivery::traffic::Counts;
use nixie_core::time::Time;
use nixie_core::wire::message::Message;
use nixie_core::wire::recipient::Recipient;
use nixie_engine::ports::Queues;
use parking_lot::Mutex;

pub use self::queues::{MemoryQueues, QueueSettings};
pub use self::table::MemoryTable;
use nixie_engine::fault::{Fault, FaultKind, Result};
use nixie_engine::ports::{AwsKeys, Blobs, Clock, Ports, QueueUrls, Secrets};

/// A stack's table, queues, bucket and secrets.
#[derive(Clone)]
pub struct MemoryStack {
    pub table: Arc<MemoryTable>,
    pub queues: Arc<MemoryQueues>,
    pub blobs: Arc<MemoryBlobs>,
    pub secrets: Arc<MemorySecrets>,
    pub ports: Ports,
}

impl MemoryStack {
    /// How many messages nixie's own queues hold, apart from counts of traffic.
    pub fn queued(&self) -> usize {
        let all = self.ports.urls.all().into_iter().flat_map(|url| self.queues.contents(url));
        all.filter(|queued| Counts::read(&queued.message).is_none()).count()
    }

    pub fn new(clock: Arc<dyn Clock>) -> MemoryStack {
        let (table, blobs) = (Arc::<MemoryTable>::default(), Arc::<MemoryBlobs>::default());
        let queues = Arc::new(MemoryQueues::new(clock.clone()));
        let create = |name| queues.create(name, QueueSettings::default());
        let urls = QueueUrls {
            send: create("nixie-send"),
            ordered: create("nixie-ordered.fifo"),
            retry: create("nixie-retry"),
            capture: create("nixie-capture"),
            resend: create("nixie-resend"),
        };
        let recipients = Arc::new(MemoryRecipients(queues.clone()));
        let ports =
            Ports { table: table.clone(), queues: queues.clone(), blobs: blobs.clone(), recipients, clock, urls };
        MemoryStack { table, queues, blobs, secrets: Arc::default(), ports }
    }
}

/// Follows tokio's clock, so that pausing that makes days pass at once. Its chance comes from a seed.
pub struct VirtualClock {
    start: (Time, tokio::time::Instant),
    chance: Mutex<fastrand::Rng>,
}

impl VirtualClock {
    pub fn new(start: Time, seed: u64) -> VirtualClock {
        VirtualClock { start: (start, tokio::time::Instant::now()), chance: Mutex::new(fastrand::Rng::with_seed(seed)) }
    }
}

impl Clock for VirtualClock {
    fn now(&self) -> Time {
        self.start.0 + self.start.1.elapsed()
    }

    fn random(&self) -> u128 {
        self.chance.lock().u128(..)
    }
}

/// A topic or a function is the queue of the same name, where a test can see what it was given.
struct MemoryRecipients(Arc<MemoryQueues>);

#[async_trait]
impl nixie_engine::ports::Recipients for MemoryRecipients {
    async fn check(&self, arn: &str) -> Result<()> {
        self.0.describe(Recipient::of(arn).kind_and_name().1).await.map(drop)
    }

    async fn send(&self, arn: &str, message: &Message) -> Result<String> {
        self.0.send(Recipient::of(arn).kind_and_name().1, std::slice::from_ref(message)).await?.remove(0)
    }

    async fn is_attached(&self, _: &str) -> Result<bool> {
        Ok(false)
    }
}

#[derive(Default)]
pub struct MemoryBlobs(pub Mutex<BTreeMap<String, Vec<u8>>>);

#[async_trait]
impl Blobs for MemoryBlobs {
    async fn put(&self, key: &str, bytes: &[u8]) -> Result<()> {
        if !(1..=1024).contains(&key.len()) {
            return Err(Fault::invalid("a key must be 1 to 1,024 bytes"));
        }
        self.0.lock().insert(key.into(), bytes.into());
        Ok(())
    }

    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.0.lock().get(key).cloned())
    }

    async fn delete(&self, key: &str) -> Result<()> {
        self.0.lock().remove(key);
        Ok(())
    }

    async fn list(&self, prefix: &str, after: Option<&str>) -> Result<Vec<String>> {
        let blobs = self.0.lock();
        let keys = blobs.range(prefix.to_owned()..).map(|(key, _)| key).take_while(|key| key.starts_with(prefix));
        Ok(keys.filter(|key| after.is_none_or(|after| key.as_str() > after)).take(1000).cloned().collect())
    }
}

#[derive(Default)]
pub struct MemorySecrets(Mutex<BTreeMap<String, String>>);

impl MemorySecrets {
    pub fn set(&self, name: &str, value: &str) {
        self.0.lock().insert(name.into(), value.into());
    }
}

#[async_trait]
impl Secrets for MemorySecrets {
    async fn get(&self, name: &str) -> Result<String> {
        self.0.lock().get(name).cloned().ok_or_else(|| Fault::new(FaultKind::Missing, "it does not exist"))
    }

    async fn own_keys(&self) -> Result<AwsKeys> {
        let session_token = Some("memory-session-token".into());
        Ok(AwsKeys { access_key_id: "ASIAMEMORY".into(), secret_access_key: "memory-secret-key".into(), session_token })
    }

    fn region(&self) -> String {
        "us-east-1".into()
    }
}
