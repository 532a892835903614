//! The queue, topic or function that a message goes to.

use crate::wire::message::Message;
use crate::wire::published;
use crate::wire::recipient::Recipient;

/// The name under which a step keeps the id that AWS gave its message.
pub const MESSAGE_ID: &str = "message_id";

/// The message as `to`, which takes `max_bytes`, must be given it. `key` is the attempt's idempotency key.
pub fn request(to: &str, max_bytes: usize, message: Message, key: &str) -> Result<Message, String> {
    let to = Recipient::of(to);
    let mut message = match to {
        Recipient::Queue(_) => message,
        // SNS wraps what it is given, so a notification goes to a topic as it was first published.
        Recipient::Topic(_) => published::to_topic(&message).map_or(message, |it| it.message),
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
