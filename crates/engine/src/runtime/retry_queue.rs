//! The retry queue, where a message waits or makes a slow call without holding up the send queue.

use std::time::Duration;

use nixie_core::delivery::mark::{Internal, Moved, Ticket};
use nixie_core::text::digest;
use nixie_core::wire::format;
use nixie_core::wire::message::{MAX_BYTES, Message, Received, same_queue};

use crate::fault::{Fault, Result};
use crate::store::{Store, decode};

const FOLDER: &str = "moved/";
const LONGEST_DELAY: u64 = 900;

pub fn can_move(store: &Store, received: &Received) -> bool {
    let urls = &store.ports.urls;
    urls.retry != urls.send && same_queue(&received.queue_arn, &urls.send)
}

/// `group` is the name under which SQS shares out the queue's consumers, so that one route's backlog delays no other's.
pub async fn move_there(store: &Store, received: &Received, group: &str, wait: Duration) -> Result<()> {
    let mut message = Moved::Message(Box::new(received.clone())).to_message();
    if message.size() > MAX_BYTES {
        let folder = format!("{FOLDER}{}", digest(&[&received.id]));
        message = Moved::Stored(store.put_in(&folder, &format::encode(received)).await?).to_message();
    }
    let delay_seconds = (wait.as_secs_f64().ceil() as u64).min(LONGEST_DELAY) as u16;
    store
        .enqueue(&store.ports.urls.retry, Message { group: Some(group.into()), delay_seconds, ..message })
        .await
        .map(drop)
}

/// For the send function, which may not write to the send queue. `group` is as in [`move_there`].
pub async fn send_ticket(store: &Store, ticket: Ticket, group: Option<String>) -> Result<()> {
    store.enqueue(&store.ports.urls.retry, Message { group, ..ticket.to_message() }).await.map(drop)
}

/// A message of nixie's own, which counts as one only on the retry queue: no producer can send to that.
pub fn own<T: Internal>(store: &Store, received: &Received) -> Option<Result<T>> {
    let urls = &store.ports.urls;
    let own = T::read(&received.message)
        .filter(|_| urls.retry != urls.send && same_queue(&received.queue_arn, &urls.retry))?;
    Some(own.map_err(Fault::unreadable("the message")))
}

/// The message as it first came. `None` if it was in the bucket, and another copy has finished with it.
pub async fn open(store: &Store, carrier: &Received, moved: &Moved) -> Result<Option<Received>> {
    let first: Received = match moved {
        Moved::Message(first) => (**first).clone(),
        Moved::Stored(stored) => match store.blob(stored.key.as_deref().unwrap_or(FOLDER)).await? {
            Some(json) => decode("the message", &json)?,
            None => return Ok(None),
        },
    };
    let (queue_arn, receive_count) = (carrier.queue_arn.clone(), first.receive_count + carrier.receive_count);
    Ok(Some(Received { queue_arn, receive_count, ..first }))
}

pub async fn finish(store: &Store, moved: &Moved) -> Result<()> {
    let Moved::Stored(stored) = moved else { return Ok(()) };
    store.delete_blob(stored.key.as_deref().unwrap_or(FOLDER)).await
}
