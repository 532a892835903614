//! Drains an existing dead-letter queue into records.
//!
//! A message is deleted only after the command that carries it is on the resend queue. Its record's id is its SQS id, so
//! one that is handed on twice still makes one record.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use nixie_core::action::command::Request;
use nixie_core::dead_letter;
use nixie_core::dead_letter::queues::Peeking;
use nixie_core::wire::content::Content;
use nixie_core::wire::message::{Received, queue_name};
use nixie_core::wire::recipient::Recipient;
use parking_lot::Mutex;

use super::{Operator, Result, invalid};
use crate::ports::QueueInfo;
use crate::survey::{Survey, Surveyed};

/// For a batch too large for its command. Unlike a staged edit it is the only copy, so it must never expire.
pub(crate) const FOLDER: &str = "imports/";
const RECEIVERS: usize = 16;
/// After an interruption, the messages that were in hand come back this soon.
const HIDE_FOR: Duration = Duration::from_secs(20);
/// A second encoding can double it, and the command must still fit the queue.
const INLINE_BYTES: usize = 400 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImportProgress {
    /// So many more have left the queue.
    HandedOn(usize),
    /// So many are hidden: an earlier import or another reader received them.
    WaitingForHidden(usize),
    /// So many more are known to be on the record.
    Recorded(usize),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Imported {
    pub moved: usize,
    /// Still in the queue, held by some other reader.
    pub left: usize,
}

impl Operator {
    pub async fn find_queue(&self, queue: &str) -> Result<(String, QueueInfo)> {
        Ok(self.store.find_queue(queue).await?)
    }

    pub fn survey(&self) -> Survey {
        Survey::new(self.ports().queues.clone(), self.ports().clock.clone())
    }

    /// A few of the queue's messages, if it is safe to look.
    pub async fn peek(&self, queue: &Surveyed) -> Result<Vec<Received>> {
        let is_safe = !matches!(queue.queue.peeking(), Peeking::Never(_));
        Ok(if is_safe { self.survey().peek(queue, 10).await? } else { Vec::new() })
    }

    /// Someone else's queue, with the queues that feed it.
    pub async fn look_at(&self, queue: &str) -> Result<Surveyed> {
        Ok(self.survey().find(&self.find_queue(queue).await?.0).await?)
    }

    /// Why draining the queue is probably a mistake: it is a live one, or its messages could not go back.
    pub async fn objections_to_import(&self, queue: &Surveyed, return_to: Option<&str>) -> Result<Vec<String>> {
        let (info, feeders, config) = (&queue.info, queue.queue.sources.clone(), self.config().await?);
        let (name, source) = (queue.name(), config.source_for(&info.arn).map(|(_, source)| source));
        let named = return_to.or(source.and_then(|source| source.return_to.as_deref()));
        if let Some(right_one) = info.dead_letter_queue.as_deref().filter(|_| feeders.is_empty()) {
            let right_one = queue_name(right_one);
            return Ok(vec![format!(
                "{name} looks like a live queue: its own dead letters go to {right_one}, and no queue's come to it; did you mean {right_one}?"
            )]);
        }
        let mut destinations: BTreeSet<String> = named.map(str::to_owned).into_iter().collect();
        if named.is_none() {
            let sample = self.peek(queue).await?;
            let origins = sample.iter().map(|received| dead_letter::open(received, source).origin);
            destinations.extend(origins.filter_map(|origin| origin.destination(None, source)));
            destinations.extend(feeders.into_iter().filter(|_| sample.len() < info.visible + info.hidden));
        }
        let object = async |queue: &String| {
            let lacks_groups = Recipient::of(queue).is_fifo() && !name.ends_with(".fifo");
            let misfit = lacks_groups
                .then(|| "it is a FIFO queue, and they have no groups unless `resend --group` gives one".into());
            let problem = self.return_queue_problem(queue).await?.or(misfit);
            Ok(problem.map(|problem| format!("its messages could not go back to {}: {problem}", Recipient::of(queue))))
        };
        let objections: Result<Vec<_>> = try_join_all(destinations.iter().map(object)).await;
        Ok(objections?.into_iter().flatten().collect())
    }

    pub async fn import(
        &self,
        queue: &str,
        return_to: Option<&str>,
        reason: &str,
        progress: &(dyn Fn(ImportProgress) + Sync),
    ) -> Result<Imported> {
        self.writer()?;
        return_to.map(Recipient::parse).transpose().map_err(invalid)?;
        let (url, mut info) = self.find_queue(queue).await?;
        let commands = Mutex::new(Vec::new());
        let mut last_moved = self.now();
        loop {
            let drain = || self.drain(&url, &info, return_to, reason, &commands, progress);
            if try_join_all((0..RECEIVERS).map(|_| drain())).await?.contains(&true) {
                last_moved = self.now();
            }
            info = self.store.describe_queue(&url).await?;
            if info.visible + info.hidden == 0 || self.now().since(last_moved) > HIDE_FOR * 2 {
                break;
            }
            progress(ImportProgress::WaitingForHidden(info.hidden));
        }
        let commands = commands.into_inner();
        let moved = commands.iter().map(|(_, count)| count).sum();
        let confirm = |(command, count): (String, usize)| async move {
            self.answer(&command, super::PATIENCE).await.map(|()| progress(ImportProgress::Recorded(count)))
        };
        stream::iter(commands).map(confirm).buffered(RECEIVERS * 2).try_collect::<()>().await?;
        Ok(Imported { moved, left: info.visible + info.hidden })
    }

    /// Until a receive comes back empty. Says whether it moved anything.
    async fn drain(
        &self,
        url: &str,
        info: &QueueInfo,
        return_to: Option<&str>,
        reason: &str,
        commands: &Mutex<Vec<(String, usize)>>,
        progress: &(dyn Fn(ImportProgress) + Sync),
    ) -> Result<bool> {
        let mut moved = false;
        loop {
            let batch = self.receive(url, info, HIDE_FOR).await?;
            if batch.is_empty() {
                return Ok(moved);
            }
            let json = serde_json::to_string(&batch).expect("messages are plain data");
            let messages = if json.len() <= INLINE_BYTES {
                Content::Text(json)
            } else {
                Content::Stored(self.store.put_in(&format!("{FOLDER}{}", self.ports().clock.new_id()), &json).await?)
            };
            let command = self
                .submit(Request::ImportMessages { messages, return_to: return_to.map(str::to_owned) }, reason)
                .await?;
            let handles: Vec<_> = batch.iter().map(|received| received.receipt_handle.clone()).collect();
            self.store.retry.step("delete from the queue", || self.ports().queues.delete(url, &handles)).await?;
            commands.lock().push((command, batch.len()));
            progress(ImportProgress::HandedOn(batch.len()));
            moved = true;
        }
    }

    async fn receive(&self, url: &str, info: &QueueInfo, hide_for: Duration) -> Result<Vec<Received>> {
        // Only a long poll asks every SQS server, so only it can say that the queue is empty.
        let receive = || self.ports().queues.receive(url, Duration::from_secs(1), Some(hide_for));
        let mut batch = self.store.retry.step("receive from the queue", receive).await?;
        batch.iter_mut().for_each(|received| received.queue_arn.clone_from(&info.arn));
        Ok(batch)
    }
}
