//! Makes a record of a message from someone else's dead-letter queue.

use nixie_core::config::Config;
use nixie_core::dead_letter;
use nixie_core::delivery::mark::fingerprint;
use nixie_core::record::{Act, Detail, Event, Fields, FifoPlace, Record, Summary, body_folder};
use nixie_core::wire::content::Content;
use nixie_core::wire::message::Received;

use super::{Base, pack_arrival, write};
use crate::fault::{Fault, Result};
use crate::runtime::stage::Invocation;
use crate::store::Store;

/// Who imported a dead letter, and where they said it should go back to.
pub(crate) struct Import<'a> {
    pub act: &'a Act,
    pub return_to: Option<&'a str>,
}

pub(crate) async fn keep_dead_letter(
    invocation: &Invocation,
    config: &Config,
    received: &Received,
    import: Option<Import<'_>>,
) -> Result<()> {
    let store = &invocation.store;
    nixie_core::wire::message::check_id(&received.id).map_err(Fault::invalid)?;
    let source = config.source_for(&received.queue_arn).map(|(_, source)| source);
    let mut letter = dead_letter::open(received, source);
    let fingerprint = fingerprint("", &received.message.body);
    let folder = body_folder(&received.id, &fingerprint);
    let (arrival, earlier) = futures::try_join!(
        pack_arrival(store, &folder, received),
        returned_as(store, &received.id, &letter.other_ids)
    )?;
    if let Some(command) = earlier.as_ref().and_then(|record| record.detail.origin.as_ref()?.returned_by.as_ref()) {
        store.note_bounce(command, &received.id).await?;
    }
    let payload = match &letter.payload {
        Some(payload) => Some(store.pack(&folder, payload).await?),
        None => None,
    };
    let fifo = fifo_place(received, earlier.as_ref());
    (letter.origin.earlier, letter.origin.attached) = (earlier.map(|record| record.id().into()), import.is_none());
    letter.origin.payload = payload.as_ref().map(Content::reference);
    letter.origin.return_to = import.as_ref().and_then(|import| import.return_to).map(str::to_owned);

    let document = letter.payload.as_ref().unwrap_or(&received.message.body);
    let summary = Summary {
        message_type: letter.message_type.as_str().into(),
        source: Some(config.source_name(&received.queue_arn).into()),
        queue: Some(received.queue_arn.as_str().into()),
        fields: Fields::of(document, source.map_or(&[], |source| &source.fields)),
        fifo,
        ..Summary::default()
    };
    let detail = Detail {
        body: payload.as_ref().unwrap_or(&arrival.body).reference(),
        origin: Some(letter.origin),
        ..Detail::new(&fingerprint, arrival.body.reference(), arrival.attributes.reference(), received.sent_at)
    };
    let reason = nixie_core::text::clip(&letter.reason, 4000).into_owned();
    let event = Event::DeadLettered { reason, act: import.map(|import| import.act.clone()) };
    let contents: Vec<_> = [&arrival.body, &arrival.attributes].into_iter().chain(&payload).collect();
    write(invocation, &received.id, &fingerprint, Base::Fresh(Record::unwritten(summary, detail)), event, &contents)
        .await
}

/// A message that was returned and has failed again takes the place that it had, in front of those that still wait.
fn fifo_place(received: &Received, earlier: Option<&Record>) -> Option<Box<FifoPlace>> {
    let own = Box::new(FifoPlace::of(received)?);
    let earlier = earlier.map(|record| &record.summary).filter(|it| it.queue.as_deref() == Some(&received.queue_arn));
    earlier.and_then(|summary| summary.fifo.clone()).or(Some(own))
}

/// The record that this message was returned from.
async fn returned_as(store: &Store, id: &str, other_ids: &[String]) -> Result<Option<Record>> {
    for each in [id].into_iter().chain(other_ids.iter().map(String::as_str)) {
        // A late copy of a message has the same other ids as the record that it already made.
        if let Some(earlier) = store.linked_record(each).await?.filter(|earlier| earlier != id) {
            return Ok(store.record(&earlier).await?.map(|record| record.value));
        }
    }
    Ok(None)
}
