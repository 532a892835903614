//! SQS's twin: standard and FIFO queues, with visibility, retention and deduplication.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use nixie_core::time::{DAY, HOUR, MINUTE, Time};
use nixie_core::wire::message::{MAX_BYTES, Message, Received, queue_name};
use parking_lot::Mutex;
use tokio::sync::Notify;

use nixie_engine::fault::{Fault, FaultKind, Result};
use nixie_engine::ports::{Clock, QueueInfo, Queues};

const ACCOUNT: &str = "000000000000";
const MAX_BATCH: usize = 10;
const DEDUPLICATION_WINDOW: Duration = MINUTE.saturating_mul(5);

#[derive(Clone, Copy, Debug)]
pub struct QueueSettings {
    pub visibility: Duration,
    pub retention: Duration,
    pub max_bytes: usize,
    /// The name in its redrive policy. The twin only reports it.
    pub dead_letter_queue: Option<&'static str>,
}

impl Default for QueueSettings {
    /// As the template sets nixie's own.
    fn default() -> Self {
        QueueSettings { visibility: MINUTE * 6, retention: DAY * 14, max_bytes: MAX_BYTES, dead_letter_queue: None }
    }
}

pub struct MemoryQueues {
    clock: Arc<dyn Clock>,
    queues: Mutex<BTreeMap<String, Queue>>,
}

#[derive(Default)]
struct Queue {
    settings: QueueSettings,
    /// By sequence number, each with when it is visible from.
    messages: BTreeMap<u64, (Time, Received)>,
    by_visibility: BTreeSet<(Time, u64)>,
    sent: u64,
    deduplicated: BTreeMap<String, (Time, String)>,
    changed: Arc<Notify>,
}

impl Queue {
    fn put(&mut self, sequence: u64, visible_at: Time, received: Received) {
        self.by_visibility.insert((visible_at, sequence));
        self.messages.insert(sequence, (visible_at, received));
    }

    fn take(&mut self, sequence: u64) -> Option<Received> {
        let (visible_at, received) = self.messages.remove(&sequence)?;
        self.by_visibility.remove(&(visible_at, sequence));
        Some(received)
    }

    /// Only the latest receipt's handle finds its message.
    fn take_by_handle(&mut self, handle: &str) -> Option<(u64, Received)> {
        let sequence = handle.split('/').next()?.parse().ok()?;
        self.messages.get(&sequence).filter(|(_, received)| received.receipt_handle == handle)?;
        Some((sequence, self.take(sequence)?))
    }

    fn ready(&self, fifo: bool, now: Time) -> Vec<u64> {
        if !fifo {
            return self
                .by_visibility
                .iter()
                .take_while(|(at, _)| *at <= now)
                .take(MAX_BATCH)
                .map(|(_, sequence)| *sequence)
                .collect();
        }
        let busy: BTreeSet<_> =
            self.messages.values().filter(|(at, _)| *at > now).map(|(_, each)| &each.message.group).collect();
        let free = self.messages.iter().filter(|(_, (_, each))| !busy.contains(&each.message.group));
        free.take(MAX_BATCH).map(|(sequence, _)| *sequence).collect()
    }
}

impl MemoryQueues {
    pub fn new(clock: Arc<dyn Clock>) -> MemoryQueues {
        MemoryQueues { clock, queues: Mutex::default() }
    }

    /// Gives its URL.
    pub fn create(&self, name: &str, settings: QueueSettings) -> String {
        self.queues.lock().insert(name.into(), Queue { settings, ..Queue::default() });
        url(name)
    }

    pub fn remove(&self, url: &str) {
        self.queues.lock().remove(queue_name(url));
    }

    /// Every message, hidden ones too.
    pub fn contents(&self, url: &str) -> Vec<Received> {
        self.with(url, |queue, _| Ok(queue.messages.values().map(|(_, received)| received.clone()).collect()))
            .unwrap_or_default()
    }

    /// Puts a message in exactly as given, id and all: as a redrive policy would move it, or SQS would duplicate it.
    pub fn place(&self, url: &str, received: Received, delay: Duration) -> Result<()> {
        self.with(url, |queue, now| {
            queue.sent += 1;
            let sequence = url.ends_with(".fifo").then(|| queue.sent.to_string());
            queue.put(queue.sent, now + delay, Received { queue_arn: arn(url), sequence, ..received });
            queue.changed.notify_one();
            Ok(())
        })
    }

    fn with<T>(&self, url: &str, work: impl FnOnce(&mut Queue, Time) -> Result<T>) -> Result<T> {
        let (mut queues, now) = (self.queues.lock(), self.clock.now());
        let queue =
            queues.get_mut(queue_name(url)).ok_or_else(|| Fault::new(FaultKind::Missing, "it does not exist"))?;
        while let Some((&oldest, _)) = queue
            .messages
            .first_key_value()
            .filter(|(_, (_, first))| now.since(first.sent_at) > queue.settings.retention)
        {
            queue.take(oldest);
        }
        work(queue, now)
    }

    fn send_one(&self, url: &str, message: &Message) -> Result<String> {
        let id = self.clock.new_id();
        let earlier = self.with(url, |queue, now| {
            message.check(queue.settings.max_bytes).map_err(Fault::invalid)?;
            match (url.ends_with(".fifo"), &message.group, &message.deduplication_id) {
                (false, _, None) => Ok(None),
                (true, Some(_), Some(key)) => {
                    queue.deduplicated.retain(|_, (at, _)| now.since(*at) < DEDUPLICATION_WINDOW);
                    Ok(Some(queue.deduplicated.entry(key.clone()).or_insert((now, id.clone())).1.clone())
                        .filter(|first| *first != id))
                }
                _ => Err(Fault::invalid(
                    "a FIFO queue needs a group and a deduplication id, and only it takes the latter",
                )),
            }
        })?;
        if earlier.is_none() {
            let delay = Duration::from_secs(message.delay_seconds.into());
            let message = Message { deduplication_id: None, delay_seconds: 0, ..message.clone() };
            let received = Received {
                id: id.clone(),
                message,
                sent_at: self.clock.now(),
                sender: "MEMORY".into(),
                ..Received::default()
            };
            self.place(url, received, delay)?;
        }
        Ok(earlier.unwrap_or(id))
    }
}

fn url(name: &str) -> String {
    format!("http://memory/{ACCOUNT}/{name}")
}

fn arn(url: &str) -> String {
    format!("arn:aws:sqs:memory:{ACCOUNT}:{}", queue_name(url))
}

#[async_trait]
impl Queues for MemoryQueues {
    async fn send(&self, url: &str, messages: &[Message]) -> Result<Vec<Result<String>>> {
        self.with(url, |_, _| Ok(()))?;
        if !(1..=MAX_BATCH).contains(&messages.len()) || messages.iter().map(Message::size).sum::<usize>() > MAX_BYTES {
            return Err(Fault::invalid("a batch is 1 to 10 messages and at most 1 MiB"));
        }
        Ok(messages.iter().map(|message| self.send_one(url, message)).collect())
    }

    async fn receive(&self, url: &str, wait: Duration, hide_for: Option<Duration>) -> Result<Vec<Received>> {
        let until = self.clock.now() + wait;
        loop {
            let (batch, changed, next_visible) = self.with(url, |queue, now| {
                let mut batch = Vec::new();
                for sequence in queue.ready(url.ends_with(".fifo"), now) {
                    let Some(mut received) = queue.take(sequence) else { continue };
                    received.receive_count += 1;
                    received.receipt_handle = format!("{sequence}/{}", received.receive_count);
                    batch.push(received.clone());
                    queue.put(sequence, now + hide_for.unwrap_or(queue.settings.visibility), received);
                }
                if batch.len() == MAX_BATCH {
                    queue.changed.notify_one();
                }
                let next_visible = queue.by_visibility.range((now, u64::MAX)..).next().map(|(at, _)| *at);
                Ok((batch, queue.changed.clone(), next_visible))
            })?;
            let now = self.clock.now();
            if !batch.is_empty() || now >= until {
                return Ok(batch);
            }
            tokio::time::timeout(next_visible.map_or(until, |at| at.min(until)).since(now), changed.notified())
                .await
                .ok();
        }
    }

    async fn delete(&self, url: &str, receipt_handles: &[String]) -> Result<()> {
        if !(1..=MAX_BATCH).contains(&receipt_handles.len()) {
            return Err(Fault::invalid("a batch is 1 to 10 messages"));
        }
        self.with(url, |queue, _| {
            receipt_handles.iter().for_each(|handle| drop(queue.take_by_handle(handle)));
            if url.ends_with(".fifo") {
                queue.changed.notify_one();
            }
            Ok(())
        })
    }

    async fn hide(&self, url: &str, receipt_handle: &str, length: Duration) -> Result<()> {
        self.with(url, |queue, now| {
            if length >= HOUR * 12 || length.subsec_nanos() != 0 {
                return Err(Fault::invalid("a message is hidden for whole seconds, and under 12 hours"));
            }
            let (sequence, received) =
                queue.take_by_handle(receipt_handle).ok_or_else(|| Fault::invalid("the receipt handle has expired"))?;
            queue.put(sequence, now + length, received);
            queue.changed.notify_one();
            Ok(())
        })
    }

    async fn describe(&self, url: &str) -> Result<QueueInfo> {
        self.with(url, |queue, now| {
            let visible = queue.by_visibility.range(..=(now, u64::MAX)).count();
            let QueueSettings { visibility, retention, max_bytes, dead_letter_queue } = queue.settings;
            let hidden = queue.messages.len() - visible;
            Ok(QueueInfo {
                max_receives: queue.settings.dead_letter_queue.map(|_| 3),
                arn: arn(url),
                max_bytes,
                visible,
                hidden,
                retention,
                visibility,
                dead_letter_queue: dead_letter_queue.map(arn),
            })
        })
    }

    async fn list(&self) -> Result<Vec<String>> {
        Ok(self.queues.lock().keys().map(|name| url(name)).collect())
    }
}
