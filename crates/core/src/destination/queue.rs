//! The queue, topic or function that a dead letter goes back to.

use base64::Engine;
use serde::Deserialize;

use crate::wire::content::Bytes;
use crate::wire::message::{Attribute, Message};
use crate::wire::recipient::Recipient;

/// The name under which a step keeps the id that AWS gave its message.
pub const MESSAGE_ID: &str = "message_id";

/// The message as `to`, which takes `max_bytes`, must be given it. `key` is the attempt's idempotency key.
pub fn request(to: &str, max_bytes: usize, message: Message, key: &str) -> Result<Message, String> {
    let to = Recipient::of(to);
    let mut message = match to {
        Recipient::Queue(_) => message,
        Recipient::Topic(_) => as_published(message),
        Recipient::Function(_) if serde_json::from_str::<serde::de::IgnoredAny>(&message.body).is_ok() => {
            Message::new(message.body)
        }
        Recipient::Function(_) => return Err(format!("{to} takes only JSON; repair it, or name a queue")),
    };
    if let Some(why) = lacks_group(to, message.group.as_deref()) {
        return Err(why);
    }
    // New for each resend, or AWS would swallow it; the same for each try at one resend, so that AWS does.
    message.deduplication_id = to.is_fifo().then(|| key.into());
    message.check(max_bytes).map_err(|why| format!("{to} would refuse it: {why}"))?;
    Ok(message)
}

pub fn lacks_group(to: Recipient, group: Option<&str>) -> Option<String> {
    let kind = to.kind_and_name().0;
    (to.is_fifo() && group.is_none())
        .then(|| format!("{to} is a FIFO {kind}, and the message has no group; give one with --group, or name another"))
}

/// SNS wraps what it is given, so a notification goes to a topic as it was first published.
fn as_published(message: Message) -> Message {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Notification {
        r#type: String,
        topic_arn: String,
        message: String,
        #[serde(default)]
        message_attributes: std::collections::BTreeMap<String, Typed>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Typed {
        r#type: String,
        value: String,
    }
    let is_one = |it: &Notification| it.r#type == "Notification" && !it.topic_arn.is_empty();
    let Some(notification) = serde_json::from_str(&message.body).ok().filter(is_one) else { return message };
    let attribute = |(name, Typed { r#type, value })| {
        let binary = base64::engine::general_purpose::STANDARD.decode(&value).ok().filter(|_| r#type == "Binary");
        (name, Attribute { data_type: r#type, value: Bytes(binary.unwrap_or(value.into())) })
    };
    let attributes = notification.message_attributes.into_iter().map(attribute).collect();
    Message { body: notification.message, attributes, ..message }
}
