//! One call to a queue.

use nixie_core::config::{Route, Step};
use nixie_core::delivery::Stop;
use nixie_core::delivery::retry::Tried;
use nixie_core::destination::Meaning;
use nixie_core::destination::queue::{self, MESSAGE_ID};
use nixie_core::wire::message::queue_name;

use super::delivery::{Break, Delivery};
use crate::facts::with_advice;
use crate::fault::{Fault, FaultKind};

impl Delivery<'_> {
    pub(super) async fn try_queue(&mut self, route: &Route, step: &Step) -> Result<Tried, Break> {
        let (store, queue) = (self.store, step.queue.as_deref().unwrap_or_default());
        let (at, sent) = match self.invocation.queues.find(store, queue).await {
            Err(fault) if fault.kind == FaultKind::Passing => return Err(fault.into()),
            Err(fault) => (store.now(), Err(fault)),
            Ok((url, info)) => {
                let (letter, key) =
                    (self.outgoing.letter.clone().unwrap_or_default(), self.outgoing.idempotency_key(&step.name));
                let message = queue::request(queue, info.max_bytes, letter, &key).map_err(Stop::failed)?;
                let send = async |timeout| {
                    let answer = tokio::time::timeout(timeout, store.ports.queues.send(&url, &[message])).await;
                    let answer = answer
                        .ok()
                        .and_then(|answer| answer.map(|mut all| all.pop()).unwrap_or_else(|fault| Some(Err(fault))));
                    let sent = answer.unwrap_or_else(|| Err(Fault::passing("AWS did not answer in time")));
                    Ok(sent.map_err(|fault| Fault {
                        message: format!("cannot send to the queue {}: {fault}", queue_name(queue)),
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
            Err(fault) => (Meaning::Rejected, with_advice(fault)),
        };
        self.note_call(at, step, meaning, &reason, None);
        Ok(meaning.into())
    }
}
