//! Gets a `resending` record on its way: by a ticket to send, or back to someone else's queue.

use std::time::Duration;

use nixie_core::dead_letter::Origin;
use nixie_core::mark::{Internal, Ticket};
use nixie_core::message::queue_name;
use nixie_core::record::{Event, Record, State, transition};
use nixie_core::text::digest;
use nixie_core::time::{MINUTE, Time};

use super::Work;
use crate::facts::{with_advice, wrapping};
use crate::fault::{Fault, FaultKind, Result};
use crate::metrics::Metric;
use crate::store::{RACES, Stamped};

/// A record that is still `resending` after this gets another ticket. The ledger makes a spare one harmless.
const TICKET_PATIENCE: Duration = MINUTE.saturating_mul(10);

pub enum Dispatched {
    /// The caller must send this. Jobs send them ten at a time.
    Ticket(Ticket),
    /// Another invocation may be returning it.
    Busy { until: Time },
    /// It was returned, or its queue refused it.
    Ended,
}

impl Work<'_> {
    /// A return has no ledger behind it, so its due time is a lease: nobody else may return the record before then.
    pub(super) fn due_for(&self, record: &Record) -> Time {
        if record.detail.origin.is_some() { self.invocation.lease_end() } else { self.store.now() + TICKET_PATIENCE }
    }

    pub(super) async fn send_tickets(&self, tickets: &[Ticket]) -> Result<()> {
        let messages: Vec<_> = tickets.iter().map(Ticket::to_message).collect();
        self.store.enqueue_all(&self.store.ports.urls.send, &messages).await
    }

    /// `leased` says that this invocation wrote the record's due time.
    pub(super) async fn dispatch(&self, record: &mut Stamped<Record>, leased: bool) -> Result<Dispatched> {
        let Record { summary, detail } = &record.value;
        let Some(origin) = detail.origin.clone() else {
            return Ok(Dispatched::Ticket(Ticket { record: summary.id.to_string(), generation: detail.generation }));
        };
        if !leased {
            let until = detail.due.unwrap_or_default();
            if until > self.store.now() || !self.store.reschedule(record, Some(self.due_for(&record.value))).await? {
                return Ok(Dispatched::Busy { until });
            }
        }
        let (event, link) = match self.put_back(&record.value, &origin).await {
            Ok(message_id) => {
                self.invocation.metrics.add(Metric::Returned, 1);
                let link = self.store.link_put(&message_id, record.value.id());
                (Event::Returned { message_id }, vec![link])
            }
            Err(fault) if matches!(fault.kind, FaultKind::Passing | FaultKind::Credentials) => return Err(fault),
            Err(fault) => (Event::NotReturned { why: with_advice(fault) }, Vec::new()),
        };
        let store = crate::store::Store::new(self.store.ports.clone(), self.store.retry.insistent(Duration::ZERO));
        let generation = record.value.detail.generation;
        for _ in 0..RACES {
            let still_ours =
                record.value.summary.state == State::Resending && record.value.detail.generation == generation;
            let step = transition(&record.value, event.clone(), store.now()).ok().filter(|_| still_ours);
            let Some(step) = step else { return Ok(Dispatched::Ended) };
            if store.advance(record, step, link.clone()).await? {
                return Ok(Dispatched::Ended);
            }
            *record = store.record(record.value.id()).await?.ok_or_else(|| Fault::contended("the record"))?;
        }
        Err(Fault::contended("the record"))
    }

    /// Gives the new message's id.
    async fn put_back(&self, record: &Record, origin: &Origin) -> Result<String> {
        let destination = record.detail.destination.as_deref().unwrap_or_default();
        let (payload, (envelope, attributes), (url, info)) = futures::try_join!(
            self.store.text(record.id(), &record.detail.body),
            wrapping(self.store, record),
            self.queues.find(self.store, destination)
        )?;
        let mut message = origin.message(&payload, &envelope, attributes).map_err(Fault::invalid)?;
        let name = queue_name(&url);
        if name.ends_with(".fifo") {
            if message.group.is_none() {
                return Err(Fault::invalid(format!(
                    "{name} is a FIFO queue, and the message has no group; name another queue"
                )));
            }
            // New for each resend, or SQS would swallow it; the same for each try at one resend, so that SQS does.
            message.deduplication_id = Some(digest(&[record.id(), &record.detail.generation.to_string()]));
        }
        message.check(info.max_bytes).map_err(|why| Fault::invalid(format!("{name} would refuse it: {why}")))?;
        self.store.enqueue(&url, message).await
    }
}
