//! An SQS queue.

use crate::wire::message::{Message, queue_name};

/// The name under which a step keeps the id that SQS gave its message.
pub const MESSAGE_ID: &str = "message_id";

/// The message as `queue`, which takes `max_bytes`, must be given it. `key` is the attempt's idempotency key.
pub fn request(queue: &str, max_bytes: usize, mut message: Message, key: &str) -> Result<Message, String> {
    let name = queue_name(queue);
    if name.ends_with(".fifo") {
        if message.group.is_none() {
            return Err(format!("{name} is a FIFO queue, and the message has no group; name another queue"));
        }
        // New for each resend, or SQS would swallow it; the same for each try at one resend, so that SQS does.
        message.deduplication_id = Some(key.into());
    }
    message.check(max_bytes).map_err(|why| format!("{name} would refuse it: {why}"))?;
    Ok(message)
}
