//! Lambda's SQS event and its partial batch response. Each record is read on its own, so one odd record fails no other.

use std::borrow::Cow;
use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use nixie_core::time::Time;
use nixie_core::wire::content::Bytes;
use nixie_core::wire::message::{Attribute, Message, Received};
use nixie_engine::runtime::stage::Input;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

#[derive(Deserialize)]
pub struct Event {
    #[serde(rename = "Records")]
    records: Option<Vec<Box<RawValue>>>,
    /// Set by the schedule.
    #[serde(default)]
    pub sweep: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record<'a> {
    message_id: String,
    receipt_handle: String,
    #[serde(rename = "eventSourceARN")]
    queue_arn: String,
    body: String,
    #[serde(borrow)]
    attributes: Option<BTreeMap<Cow<'a, str>, Option<String>>>,
    message_attributes: Option<BTreeMap<String, RecordAttribute>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RecordAttribute {
    data_type: String,
    string_value: Option<String>,
    binary_value: Option<String>,
}

impl Event {
    /// Fails only for a record with no id: it cannot be reported, so the whole batch has to come back.
    pub fn into_batch(self, now: Time) -> Result<Vec<Input>, &'static str> {
        let records = self.records.ok_or("the event is not from SQS: it has no Records")?;
        let input = |raw: Box<RawValue>| read(raw.get(), now).map(Input::from).or_else(|| keep_raw(raw.get(), now));
        let with_id = |input: Option<Input>| {
            input.filter(|input| !input.received.id.is_empty()).ok_or("a record has no messageId")
        };
        records.into_iter().map(input).map(with_id).collect()
    }
}

fn read(json: &str, now: Time) -> Option<Received> {
    let record: Record = serde_json::from_str(json).ok()?;
    let attribute = |(name, attribute): (String, RecordAttribute)| {
        let value = match attribute.data_type.starts_with("Binary") {
            true => BASE64_STANDARD.decode(attribute.binary_value?).ok()?,
            false => attribute.string_value?.into_bytes(),
        };
        Some((name, Attribute { data_type: attribute.data_type, value: Bytes(value) }))
    };
    let attributes = record.message_attributes.into_iter().flatten().map(attribute).collect::<Option<_>>()?;
    let received = Received {
        id: record.message_id,
        receipt_handle: record.receipt_handle,
        queue_arn: record.queue_arn,
        message: Message { attributes, ..Message::new(record.body) },
        ..Received::default()
    };
    let system = record.attributes.unwrap_or_default();
    Some(received.with_system(|name| system.get(name)?.as_deref(), now))
}

fn keep_raw(json: &str, now: Time) -> Option<Input> {
    let members: BTreeMap<String, &RawValue> = serde_json::from_str(json).ok()?;
    let text = |name: &str| serde_json::from_str::<String>(members.get(name)?.get()).ok();
    let received = Received {
        id: text("messageId")?,
        receipt_handle: text("receiptHandle").unwrap_or_default(),
        queue_arn: text("eventSourceARN").unwrap_or_default(),
        message: Message::new(json),
        sent_at: now,
        ..Received::default()
    };
    Some(Input { received, unreadable: true })
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    batch_item_failures: Vec<Failure>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Failure {
    item_identifier: String,
}

impl Answer {
    /// Lambda deletes every message of the batch but these.
    pub fn leaving(ids: Vec<String>) -> Answer {
        Answer { batch_item_failures: ids.into_iter().map(|item_identifier| Failure { item_identifier }).collect() }
    }
}
