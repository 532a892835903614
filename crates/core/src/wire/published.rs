//! What a producer gave to SNS or EventBridge, out of the envelope in which that reaches a queue.

use std::collections::BTreeMap;

use base64::Engine;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::content::Bytes;
use super::message::{Attribute, ID_ATTRIBUTE, Message, TYPE_ATTRIBUTE};

pub struct Published {
    pub message: Message,
    /// What AWS called it. A second delivery has the same.
    id: String,
    /// The topic's name, or the event's `detail-type`.
    name: String,
}

/// The message in a notification from SNS.
pub fn to_topic(message: &Message) -> Option<Published> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Notification {
        r#type: String,
        topic_arn: String,
        #[serde(default)]
        message_id: String,
        message: String,
        #[serde(default)]
        message_attributes: BTreeMap<String, Typed>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Typed {
        r#type: String,
        value: String,
    }
    let is_one = |it: &Notification| it.r#type == "Notification" && !it.topic_arn.is_empty();
    let notification = serde_json::from_str(&message.body).ok().filter(is_one)?;
    let attribute = |(name, Typed { r#type, value })| {
        let binary = base64::engine::general_purpose::STANDARD.decode(&value).ok().filter(|_| r#type == "Binary");
        (name, Attribute { data_type: r#type, value: Bytes(binary.unwrap_or(value.into())) })
    };
    let attributes = notification.message_attributes.into_iter().map(attribute).collect();
    let message = Message { body: notification.message, attributes, ..message.clone() };
    Some(Published { message, id: notification.message_id, name: notification.topic_arn.rsplit(':').next()?.into() })
}

fn to_bus(message: &Message) -> Option<Published> {
    #[derive(Deserialize)]
    struct Event<'a> {
        id: String,
        #[serde(rename = "detail-type")]
        detail_type: String,
        source: String,
        #[serde(borrow)]
        detail: &'a RawValue,
    }
    let event: Event = serde_json::from_str(&message.body).ok()?;
    let message = Message { body: event.detail.get().into(), ..message.clone() }.with("source", &event.source);
    Some(Published { message, id: event.id, name: event.detail_type })
}

/// For a message with no type: what was published, with a type and an id from its envelope where it has none.
pub fn opened(message: &Message) -> Option<Message> {
    let is_typed = |message: &Message| message.attributes.contains_key(TYPE_ATTRIBUTE);
    if is_typed(message) {
        return None;
    }
    // A rule can send its event by way of a topic.
    let Published { mut message, id, name } = match to_topic(message) {
        Some(outer) => to_bus(&outer.message).filter(|_| !is_typed(&outer.message)).unwrap_or(outer),
        None => to_bus(message)?,
    };
    for (key, value) in [(TYPE_ATTRIBUTE, name), (ID_ATTRIBUTE, id)].into_iter().filter(|(_, value)| !value.is_empty())
    {
        message.attributes.entry(key.into()).or_insert_with(|| Attribute::string(&value));
    }
    Some(message)
}
