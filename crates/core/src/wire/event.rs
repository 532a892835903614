//! What nixie tells of itself. An event is an ordinary message, and holds no text from a body or a reply.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::message::{ID_ATTRIBUTE, Message, TYPE_ATTRIBUTE};
use crate::text::digest;

pub const DELIVERED: &str = "nixie.delivered";
pub const FAILED: &str = "nixie.failed";
pub const RESOLVED: &str = "nixie.resolved";
pub const ARCHIVED: &str = "nixie.archived";
pub const NEW_CAUSE: &str = "nixie.new-cause";
pub const ROUTE_DOWN: &str = "nixie.route-down";
pub const ROUTE_UP: &str = "nixie.route-up";
pub const TYPES: [&str; 7] = [DELIVERED, FAILED, RESOLVED, ARCHIVED, NEW_CAUSE, ROUTE_DOWN, ROUTE_UP];

pub fn is_event(message_type: &str) -> bool {
    TYPES.contains(&message_type)
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    #[serde(rename = "type")]
    pub message_type: String,
    pub id: String,
    pub json: String,
}

impl Event {
    /// Its id comes from what it says, so the ledger drops a repeat. `about` tells apart two that say the same.
    pub fn new(message_type: &str, about: &str, mut members: Value) -> Event {
        let id = format!("event-{}", digest(&[message_type, about, &members.to_string()]));
        (members["event"], members["event_id"]) = (message_type.into(), id.as_str().into());
        Event { message_type: message_type.into(), id, json: members.to_string() }
    }

    pub fn delivered(id: &str, fingerprint: &str, message_type: &str, route: &str) -> Event {
        Event::new(DELIVERED, fingerprint, json!({ "id": id, "type": message_type, "route": route }))
    }

    pub fn to_message(&self) -> Message {
        let message = Message::new(&self.json).with(TYPE_ATTRIBUTE, &self.message_type).with(ID_ATTRIBUTE, &self.id);
        Message { group: Some(self.message_type.clone()), ..message }
    }
}
