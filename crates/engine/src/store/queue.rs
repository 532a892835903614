//! Putting messages on queues.

use std::collections::BTreeMap;

use futures::future::try_join_all;
use nixie_core::config::{Route, Verify};
use nixie_core::delivery::mark::{Internal, Question, Ticket};
use nixie_core::record::{FifoPlace, Record};
use nixie_core::wire::message::{MAX_BYTES, Message, QueueName, Received, queue_name, same_queue};
use nixie_core::wire::recipient::Recipient;
use parking_lot::Mutex;

use super::Store;
use crate::fault::{Fault, Result};
use crate::ports::QueueInfo;

/// The queues that dead letters go back to, each looked at once.
#[derive(Default)]
pub struct ReturnQueues(tokio::sync::Mutex<BTreeMap<String, Result<(String, QueueInfo)>>>);

impl ReturnQueues {
    pub async fn find(&self, store: &Store, queue: &str) -> Result<(String, QueueInfo)> {
        let mut known = self.0.lock().await;
        if !known.contains_key(queue) {
            known.insert(queue.into(), store.find_recipient(queue).await);
        }
        known[queue].clone()
    }
}

impl Store {
    /// Its place, if it came by nixie's own ordered queue.
    pub fn ordered_place(&self, received: &Received) -> Option<FifoPlace> {
        FifoPlace::of(received).filter(|_| same_queue(&received.queue_arn, &self.ports.urls.ordered))
    }

    /// Gives the message's SQS id.
    pub async fn enqueue(&self, url: &str, message: Message) -> Result<String> {
        Ok(self.enqueue_batch(url, &[message]).await?.concat())
    }

    /// Asks for `resending` records to be delivered. Only the resend function may send to other people's queues, so
    /// dead letters' tickets go to it.
    pub async fn send_tickets<'a>(&self, records: impl IntoIterator<Item = &'a Record>) -> Result<()> {
        let (mut posts, mut returns) = (Vec::new(), Vec::new());
        for record in records {
            let ticket = Ticket { record: record.id().into(), generation: record.detail.generation };
            if record.detail.origin.is_some() { &mut returns } else { &mut posts }.push(ticket.to_message());
        }
        let urls = &self.ports.urls;
        futures::try_join!(self.enqueue_all(&urls.send, &posts), self.enqueue_all(&urls.resend, &returns)).map(drop)
    }

    /// The queue keeps the pause, since two instances' clocks can disagree by more than its length.
    pub async fn send_question(&self, record: &str, generation: u32, route: &Route, verify: &Verify) -> Result<()> {
        let (group, delay_seconds) = (Some(route.name.clone()), verify.after().as_secs_f64().ceil() as u16);
        let message = Message { group, delay_seconds, ..Question { record: record.into(), generation }.to_message() };
        self.enqueue(&self.ports.urls.retry, message).await.map(drop)
    }

    /// Sends the batches side by side, so the order is not kept.
    pub async fn enqueue_all(&self, url: &str, mut messages: &[Message]) -> Result<()> {
        let mut batches = Vec::new();
        while !messages.is_empty() {
            let mut bytes = 0;
            let fitting = messages.iter().take(10).take_while(|message| {
                bytes += message.size();
                bytes <= MAX_BYTES
            });
            let (batch, rest) = messages.split_at(fitting.count().max(1));
            batches.push(self.enqueue_batch(url, batch));
            messages = rest;
        }
        try_join_all(batches).await.map(drop)
    }

    /// A batch can succeed in part. Only what failed is sent again.
    async fn enqueue_batch(&self, url: &str, batch: &[Message]) -> Result<Vec<String>> {
        let ids = Mutex::new(vec![String::new(); batch.len()]);
        let send_the_rest = || async {
            let unsent: Vec<usize> =
                ids.lock().iter().enumerate().filter(|(_, id)| id.is_empty()).map(|(at, _)| at).collect();
            let results = match unsent.len() == batch.len() {
                true => self.ports.queues.send(url, batch).await?,
                false => {
                    self.ports.queues.send(url, &unsent.iter().map(|at| batch[*at].clone()).collect::<Vec<_>>()).await?
                }
            };
            let mut outcome = Ok(());
            for (at, result) in unsent.into_iter().zip(results) {
                match result {
                    Ok(id) => ids.lock()[at] = id,
                    Err(fault) => outcome = outcome.and(Err(fault)),
                }
            }
            outcome
        };
        self.retry.step(&format!("send to the queue {}", queue_name(url)), send_the_rest).await?;
        Ok(ids.into_inner())
    }

    pub async fn describe_queue(&self, url: &str) -> Result<QueueInfo> {
        self.retry.step(&format!("look at the queue {}", queue_name(url)), || self.ports.queues.describe(url)).await
    }

    /// The URL of someone else's queue, given its URL, ARN or name.
    pub fn url_of_other(&self, queue: &str) -> Result<String> {
        let wanted = QueueName::parse(queue).map_err(Fault::invalid)?;
        let url = self.ports.urls.url_of(&wanted);
        // nixie's own queues trust what is on them, so nothing may be moved in or out of one by hand.
        if self.ports.urls.is_own(&url) {
            return Err(Fault::invalid(format!("{} is one of nixie's own queues; name another", wanted.name)));
        }
        Ok(url)
    }

    /// A topic or a function is described as a queue with no limits of its own.
    pub async fn find_recipient(&self, to: &str) -> Result<(String, QueueInfo)> {
        let recipient = Recipient::parse(to).map_err(Fault::invalid)?;
        if recipient.is_queue() {
            return self.find_queue(to).await;
        }
        self.retry.step(&format!("look at {recipient}"), || self.ports.recipients.check(to)).await?;
        Ok((to.into(), QueueInfo { arn: to.into(), max_bytes: MAX_BYTES, ..QueueInfo::default() }))
    }

    pub async fn find_queue(&self, queue: &str) -> Result<(String, QueueInfo)> {
        let url = self.url_of_other(queue)?;
        let info = self.describe_queue(&url).await?;
        if !same_queue(&info.arn, queue) {
            return Err(Fault::invalid(format!("{queue} is in another region; use a nixie stack there")));
        }
        Ok((url, info))
    }
}
