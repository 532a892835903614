//! One call to a queue, a topic or a function.

use nixie_core::config::{Route, Step};
use nixie_core::delivery::Stop;
use nixie_core::delivery::retry::Tried;
use nixie_core::destination::Meaning;
use nixie_core::destination::queue::{self, MESSAGE_ID};
use nixie_core::wire::message::Message;
use nixie_core::wire::recipient::Recipient;

use super::delivery::{Break, Delivery};
use crate::facts::with_advice;
use crate::fault::{Fault, FaultKind};

impl Delivery<'_> {
    pub(super) async fn try_queue(&mut self, route: &Route, step: &Step, document: &str) -> Result<Tried, Break> {
        let (store, queue) = (self.store, step.queue.as_deref().unwrap_or_default());
        let to = Recipient::of(queue);
        let (kind, name) = to.kind_and_name();
        let (at, sent) = match self.invocation.queues.find(store, queue).await {
            Err(fault) if fault.kind == FaultKind::Passing => return Err(fault.into()),
            Err(fault) => (store.now(), Err(fault)),
            Ok((url, info)) => {
                let (outgoing, key) = (self.outgoing, self.outgoing.idempotency_key(&step.name));
                let letter = outgoing.letter.clone().unwrap_or_else(|| {
                    let group = outgoing.ordered.as_ref().map(|place| place.group.to_string()).filter(|_| to.is_fifo());
                    Message { attributes: (*outgoing.attributes).clone(), group, ..Message::new(document) }
                });
                let message = queue::request(queue, info.max_bytes, letter, &key).map_err(Stop::failed)?;
                let send = async |timeout| {
                    let call = async {
                        if !to.is_queue() {
                            return Some(store.ports.recipients.send(&url, &message).await);
                        }
                        let answer = store.ports.queues.send(&url, &[message]).await;
                        answer.map(|mut all| all.pop()).unwrap_or_else(|fault| Some(Err(fault)))
                    };
                    let answer = tokio::time::timeout(timeout, call).await.ok().flatten();
                    let sent = answer.unwrap_or_else(|| Err(Fault::passing("AWS did not answer in time")));
                    Ok(sent.map_err(|fault| Fault {
                        message: format!("cannot send to the {kind} {name}: {fault}"),
                        ..fault
                    }))
                };
                self.claimed_call(route, step, send).await?
            }
        };
        let (meaning, reason) = match sent {
            Ok(id) => {
                self.attempt.entry.progress.done.insert(step.name.clone(), [(MESSAGE_ID.into(), id)].into());
                (Meaning::Delivered, String::new())
            }
            Err(fault) if fault.may_have_applied => (Meaning::Unknown, format!("It may have landed: {fault}")),
            Err(fault) if matches!(fault.kind, FaultKind::Passing | FaultKind::Credentials) => {
                (Meaning::NotApplied, fault.message)
            }
            Err(fault) => (Meaning::Rejected, with_advice(fault, to)),
        };
        self.note_call(at, step, meaning, &reason, None);
        Ok(meaning.into())
    }
}
