//! Queues on SQS.

use std::sync::OnceLock;
use std::time::Duration;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_sqs::Client;
use aws_sdk_sqs::primitives::Blob;
use aws_sdk_sqs::types::{
    self, BatchResultErrorEntry, DeleteMessageBatchRequestEntry, MessageAttributeValue, MessageSystemAttributeName,
    QueueAttributeName, SendMessageBatchRequestEntry,
};
use nixie_core::wire::content::Bytes;
use nixie_core::wire::message::{Attribute, MAX_BYTES, Message, Received};
use nixie_engine::fault::{Fault, FaultKind, Result};
use nixie_engine::ports::{Clock, QueueInfo, Queues, SystemClock};

use crate::fault::{fault, is_throttle, kind_of, unbuildable};

pub struct SqsQueues {
    aws: SdkConfig,
    /// Built on first use: a cold start that delivers its batch never calls SQS.
    client: OnceLock<Client>,
}

impl SqsQueues {
    pub fn new(aws: &SdkConfig) -> SqsQueues {
        SqsQueues { aws: aws.clone(), client: OnceLock::new() }
    }

    fn client(&self) -> &Client {
        self.client.get_or_init(|| Client::new(&self.aws))
    }
}

#[async_trait]
impl Queues for SqsQueues {
    async fn send(&self, url: &str, messages: &[Message]) -> Result<Vec<Result<String>>> {
        let entries = messages.iter().enumerate().map(|(at, message)| entry(at, message)).collect::<Result<_>>()?;
        let answer =
            self.client().send_message_batch().queue_url(url).set_entries(Some(entries)).send().await.map_err(fault)?;
        let result = |id: String| match answer.successful().iter().find(|sent| sent.id == id) {
            Some(sent) => Ok(sent.message_id.clone()),
            None => Err(answer
                .failed()
                .iter()
                .find(|failed| failed.id == id)
                .map_or_else(|| Fault::passing("SQS gave no result"), entry_fault)),
        };
        Ok((0..messages.len()).map(|at| result(at.to_string())).collect())
    }

    async fn receive(&self, url: &str, wait: Duration, hide_for: Option<Duration>) -> Result<Vec<Received>> {
        let request = (self.client().receive_message().queue_url(url))
            .max_number_of_messages(10)
            .wait_time_seconds(seconds(wait))
            .set_visibility_timeout(hide_for.map(seconds))
            .message_attribute_names("All")
            .message_system_attribute_names(MessageSystemAttributeName::All);
        let messages = request.send().await.map_err(fault)?.messages;
        Ok(messages.into_iter().flatten().map(|message| received(url, message)).collect())
    }

    async fn delete(&self, url: &str, receipt_handles: &[String]) -> Result<()> {
        let entry = |(at, handle): (usize, &String)| {
            DeleteMessageBatchRequestEntry::builder().id(at.to_string()).receipt_handle(handle).build()
        };
        let entries = receipt_handles.iter().enumerate().map(entry).collect::<Result<_, _>>().map_err(unbuildable)?;
        let answer = self
            .client()
            .delete_message_batch()
            .queue_url(url)
            .set_entries(Some(entries))
            .send()
            .await
            .map_err(fault)?;
        // A stale handle means that the message is with someone else now, who will delete it.
        answer.failed().iter().map(entry_fault).find(|fault| fault.kind != FaultKind::Invalid).map_or(Ok(()), Err)
    }

    async fn hide(&self, url: &str, receipt_handle: &str, length: Duration) -> Result<()> {
        let request = self.client().change_message_visibility().queue_url(url).receipt_handle(receipt_handle);
        request.visibility_timeout(seconds(length)).send().await.map(drop).map_err(fault)
    }

    async fn describe(&self, url: &str) -> Result<QueueInfo> {
        use QueueAttributeName::*;
        let answer =
            self.client().get_queue_attributes().queue_url(url).attribute_names(All).send().await.map_err(fault)?;
        let attributes = answer.attributes.unwrap_or_default();
        let number = |name: QueueAttributeName| attributes.get(&name).and_then(|value| value.parse::<usize>().ok());
        let count = |name| number(name).unwrap_or(0);
        let policy: serde_json::Value =
            attributes.get(&RedrivePolicy).and_then(|policy| serde_json::from_str(policy).ok()).unwrap_or_default();
        Ok(QueueInfo {
            arn: attributes.get(&QueueArn).cloned().unwrap_or_default(),
            max_bytes: number(MaximumMessageSize).unwrap_or(MAX_BYTES),
            visible: count(ApproximateNumberOfMessages),
            hidden: count(ApproximateNumberOfMessagesNotVisible) + count(ApproximateNumberOfMessagesDelayed),
            retention: Duration::from_secs(count(MessageRetentionPeriod) as u64),
            visibility: Duration::from_secs(count(VisibilityTimeout) as u64),
            dead_letter_queue: policy["deadLetterTargetArn"].as_str().map(Into::into),
            // It comes back as it was written: a number or a string.
            max_receives: policy["maxReceiveCount"].to_string().trim_matches('"').parse().ok(),
        })
    }

    async fn list(&self) -> Result<Vec<String>> {
        // Without a page size, SQS stops at 1,000 and does not say that there are more.
        let urls = self.client().list_queues().max_results(1000).into_paginator().items();
        urls.send().try_collect().await.map_err(fault)
    }
}

fn seconds(length: Duration) -> i32 {
    length.as_secs().try_into().unwrap_or(i32::MAX)
}

fn entry_fault(failed: &BatchResultErrorEntry) -> Fault {
    let message = format!("SQS refused a message of the batch ({})", failed.code);
    match kind_of(&failed.code) {
        FaultKind::Passing if is_throttle(&failed.code) => Fault::turned_away(message),
        FaultKind::Passing if failed.sender_fault => Fault::invalid(message),
        kind => Fault::new(kind, message),
    }
}

fn entry(at: usize, message: &Message) -> Result<SendMessageBatchRequestEntry> {
    let mut entry = (SendMessageBatchRequestEntry::builder().id(at.to_string()).message_body(&message.body))
        .set_delay_seconds((message.delay_seconds > 0).then_some(message.delay_seconds.into()))
        .set_message_group_id(message.group.clone())
        .set_message_deduplication_id(message.deduplication_id.clone());
    for (name, attribute) in &message.attributes {
        let value = MessageAttributeValue::builder().data_type(&attribute.data_type);
        let value = match attribute.text().filter(|_| !attribute.is_binary()) {
            Some(text) => value.string_value(text),
            None => value.binary_value(Blob::new(attribute.value.0.clone())),
        };
        entry = entry.message_attributes(name, value.build().map_err(unbuildable)?);
    }
    entry.build().map_err(unbuildable)
}

fn received(url: &str, message: types::Message) -> Received {
    let attribute = |(name, value): (String, MessageAttributeValue)| {
        let bytes = value.binary_value.map(Blob::into_inner).or(value.string_value.map(String::into_bytes));
        (name, Attribute { data_type: value.data_type, value: Bytes(bytes.unwrap_or_default()) })
    };
    let attributes = message.message_attributes.into_iter().flatten().map(attribute).collect();
    let system = message.attributes.unwrap_or_default();
    let received = Received {
        id: message.message_id.unwrap_or_default(),
        receipt_handle: message.receipt_handle.unwrap_or_default(),
        // SQS does not give the ARN here, and whatever reads this takes a URL as well.
        queue_arn: url.into(),
        message: Message { attributes, ..Message::new(message.body.unwrap_or_default()) },
        ..Received::default()
    };
    received
        .with_system(|name| system.get(&MessageSystemAttributeName::from(name)).map(String::as_str), SystemClock.now())
}
