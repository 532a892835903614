//! SQS messages, and SQS's rules for them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::text::thousands;
use crate::time::Time;
use crate::wire::content::Bytes;
use crate::wire::format::is_default;

pub const MAX_BYTES: usize = 1_048_576;
pub const MAX_ATTRIBUTES: usize = 10;
pub const MAX_ID_BYTES: usize = 256;

/// The attribute that picks the route.
pub const TYPE_ATTRIBUTE: &str = "MessageType";
/// The attribute that carries the producer's own id.
pub const ID_ATTRIBUTE: &str = "MessageId";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attribute {
    /// In full, such as `Number.int`.
    #[serde(rename = "type")]
    pub data_type: String,
    pub value: Bytes,
}

impl Attribute {
    pub fn string(value: &str) -> Attribute {
        Attribute { data_type: "String".into(), value: Bytes(value.into()) }
    }

    pub fn is_binary(&self) -> bool {
        self.data_type.starts_with("Binary")
    }

    pub fn text(&self) -> Option<&str> {
        str::from_utf8(&self.value.0).ok()
    }

    /// The value for a person to read: binary ones in hex.
    pub fn display(&self) -> String {
        match self.text() {
            Some(text) if !self.is_binary() => text.to_owned(),
            _ => hex::encode(&self.value.0),
        }
    }
}

pub type Attributes = BTreeMap<String, Attribute>;

/// What a sender controls.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    pub body: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub attributes: Attributes,
    #[serde(default, skip_serializing_if = "is_default")]
    pub group: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub deduplication_id: Option<String>,
    /// Before it can be received, up to 900.
    #[serde(skip)]
    pub delay_seconds: u16,
}

impl Message {
    pub fn new(body: impl Into<String>) -> Message {
        Message { body: body.into(), ..Message::default() }
    }

    pub fn with(mut self, name: &str, value: &str) -> Message {
        self.attributes.insert(name.into(), Attribute::string(value));
        self
    }

    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.get(name)?.text()
    }

    /// As SQS counts it.
    pub fn size(&self) -> usize {
        let attributes =
            self.attributes.iter().map(|(name, each)| name.len() + each.data_type.len() + each.value.0.len());
        self.body.len() + attributes.sum::<usize>()
    }

    /// Why a queue that takes `max_bytes` would refuse this message.
    pub fn check(&self, max_bytes: usize) -> Result<(), String> {
        check_body(&self.body)?;
        if self.attributes.len() > MAX_ATTRIBUTES {
            return Err(format!("it has {} attributes, and SQS takes {MAX_ATTRIBUTES}", self.attributes.len()));
        }
        if let Some((name, _)) = self.attributes.iter().find(|(_, each)| each.value.0.is_empty()) {
            return Err(format!("its attribute {name} is empty, which SQS does not allow"));
        }
        if self.size() > max_bytes {
            let (size, limit) = (thousands(self.size()), thousands(max_bytes));
            return Err(format!("it is {size} bytes with its attributes, and the queue takes {limit}"));
        }
        Ok(())
    }
}

/// A message with what SQS adds to it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Received {
    pub id: String,
    #[serde(skip)]
    pub receipt_handle: String,
    pub queue_arn: String,
    pub message: Message,
    pub sent_at: Time,
    pub receive_count: u32,
    /// The AWS principal that sent it.
    pub sender: String,
    /// The queue that a redrive policy moved it from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub source_arn: Option<String>,
    /// Its place in a FIFO queue.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sequence: Option<String>,
}

impl Received {
    /// Fills in what SQS calls the system attributes.
    pub fn with_system<'a>(mut self, attribute: impl Fn(&str) -> Option<&'a str>, now: Time) -> Received {
        let text = |name| attribute(name).filter(|value| !value.is_empty()).map(str::to_owned);
        self.sent_at = attribute("SentTimestamp").and_then(|millis| millis.parse().ok()).map_or(now, Time);
        self.receive_count = attribute("ApproximateReceiveCount").and_then(|count| count.parse().ok()).unwrap_or(1);
        self.sender = text("SenderId").unwrap_or_default();
        self.source_arn = text("DeadLetterQueueSourceArn");
        self.sequence = text("SequenceNumber");
        self.message.group = text("MessageGroupId");
        self
    }
}

pub fn is_legal(c: char) -> bool {
    matches!(c, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..)
}

/// Why SQS would refuse this body.
pub fn check_body(body: &str) -> Result<(), String> {
    if body.is_empty() {
        return Err("it is empty".into());
    }
    if body.len() > MAX_BYTES {
        return Err(format!("it is {} bytes, and SQS takes {}", thousands(body.len()), thousands(MAX_BYTES)));
    }
    match body.char_indices().find(|(_, c)| !is_legal(*c)) {
        Some((at, c)) => {
            let line = body[..at].matches('\n').count() + 1;
            Err(format!("line {line} holds the character U+{:04X}, which SQS does not allow", c as u32))
        }
        None => Ok(()),
    }
}

/// Why this cannot be a record's id.
pub fn check_id(id: &str) -> Result<(), String> {
    if id.is_empty() || id.len() > MAX_ID_BYTES || id.chars().any(crate::text::is_unprintable) {
        return Err(format!("an id must be 1 to {MAX_ID_BYTES} bytes of text with no control characters"));
    }
    Ok(())
}

/// A queue as a person or AWS names it: by URL, by ARN or by name alone.
#[derive(Debug, PartialEq, Eq)]
pub struct QueueName<'a> {
    pub name: &'a str,
    pub account: Option<&'a str>,
    pub region: Option<&'a str>,
}

impl<'a> QueueName<'a> {
    pub fn parse(text: &'a str) -> Result<QueueName<'a>, String> {
        let queue = if let Some((_, rest)) = text.split_once("://") {
            let mut segments = rest.trim_end_matches('/').rsplit('/');
            let host = rest.split('/').next().unwrap_or_default();
            let region = region_of(host);
            QueueName { name: segments.next().unwrap_or_default(), account: segments.next(), region }
        } else if let ["arn", _, "sqs", region, account, name] = text.split(':').collect::<Vec<_>>()[..] {
            QueueName { name, account: Some(account), region: Some(region) }
        } else {
            QueueName { name: text, account: None, region: None }
        };
        let stem = queue.name.strip_suffix(".fifo").unwrap_or(queue.name);
        let legal = !stem.is_empty() && stem.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        if legal && queue.name.len() <= 80 {
            Ok(queue)
        } else {
            Err(format!("\"{}\" is not an SQS queue; give its URL, ARN or name", crate::text::clip(text, 200)))
        }
    }

    /// Whether both can be the same queue: a part that either leaves out matches anything.
    pub fn agrees_with(&self, other: &QueueName) -> bool {
        let agree = |a: Option<&str>, b: Option<&str>| a.zip(b).is_none_or(|(a, b)| a.eq_ignore_ascii_case(b));
        self.name == other.name && agree(self.account, other.account) && agree(self.region, other.region)
    }
}

/// The region in any of SQS's host names: current, older, FIPS, dual-stack or a VPC endpoint's. An emulator's has none.
fn region_of(host: &str) -> Option<&str> {
    let host = host.split(':').next()?;
    let lower = host.to_ascii_lowercase();
    let domain = [".amazonaws.", ".api.aws", ".api.amazonwebservices."].iter().find_map(|domain| lower.find(domain))?;
    let is_region = |label: &&str| {
        let parts: Vec<_> = label.split('-').collect();
        let is_word = |part: &&str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_alphabetic());
        matches!(&parts[..], [words @ .., number] if words.len() >= 2 && words.iter().all(is_word) && number.parse::<u8>().is_ok())
    };
    // `queue.amazonaws.com` is from when there was one region.
    host[..domain].rsplit('.').find(is_region).or(Some("us-east-1"))
}

/// The last part of a queue's URL or ARN.
pub fn queue_name(queue: &str) -> &str {
    QueueName::parse(queue).map_or(queue, |parsed| parsed.name)
}

pub fn same_queue(a: &str, b: &str) -> bool {
    matches!((QueueName::parse(a), QueueName::parse(b)), (Ok(a), Ok(b)) if a.agrees_with(&b))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attributes_count_towards_the_size() {
        let message = Message::new("x".repeat(MAX_BYTES - 8));
        assert_eq!(message.clone().with("a", "b").check(MAX_BYTES), Ok(()));
        assert!(message.with("a", "bc").check(MAX_BYTES).unwrap_err().contains("1,048,577 bytes"));
    }

    #[test]
    fn an_illegal_character_is_named_with_its_line() {
        assert_eq!(
            check_body("a\nb\u{1b}").unwrap_err(),
            "line 2 holds the character U+001B, which SQS does not allow"
        );
    }

    #[test]
    fn a_queue_of_the_same_name_in_another_region_is_another_queue() {
        let arn = "arn:aws:sqs:eu-west-1:111122223333:orders.fifo";
        assert!(same_queue(arn, "https://sqs.eu-west-1.amazonaws.com/111122223333/orders.fifo"));
        assert!(same_queue(arn, "http://127.0.0.1:4566/111122223333/orders.fifo"));
        assert!(same_queue(arn, "orders.fifo"));
        assert!(!same_queue(arn, "https://sqs.us-east-1.amazonaws.com/111122223333/orders.fifo"));
        for (host, region) in [
            ("eu-west-2.queue.amazonaws.com", "eu-west-2"),
            ("queue.amazonaws.com", "us-east-1"),
            ("sqs-fips.us-gov-west-1.amazonaws.com", "us-gov-west-1"),
            ("sqs.cn-north-1.amazonaws.com.cn", "cn-north-1"),
            ("sqs.eu-north-1.api.aws:443", "eu-north-1"),
            ("vpce-0a1b2c3d-x9y8z7-us-west-2a.sqs.us-west-2.vpce.amazonaws.com", "us-west-2"),
            ("SQS.US-WEST-2.AMAZONAWS.COM", "us-west-2"),
        ] {
            let url = format!("https://{host}/111122223333/orders.fifo");
            assert!(same_queue(&arn.replace("eu-west-1", region), &url) && !same_queue(arn, &url), "{url}");
        }
        assert!(QueueName::parse("arn:aws:lambda:eu-west-1:1:function:f").is_err());
    }
}
