//! A command about one record.

use nixie_core::action::{Decision, Order, decide};
use nixie_core::command::{Action, Target};
use nixie_core::record::{Act, Record, Refusal, State};

use super::dispatch::Dispatched;
use super::{Work, raced};
use crate::fault::Result;
use crate::metrics::Metric;
use crate::ports::Put;
use crate::retry::Halt;
use crate::store::Stamped;

impl Work<'_> {
    pub(super) async fn act_on_record(&self, target: &Target, action: &Action, act: &Act) -> Result<(), Halt> {
        let Some(mut record) = self.store.record(&target.id).await? else {
            return self.refuse(act, Refusal::NotFound).await;
        };
        let order = Order { action, act, seen: target.version };
        match self.apply(&mut record, order, vec![self.store.receipt_put(&act.command, None)]).await? {
            Err(refusal) => self.refuse(act, refusal).await,
            Ok(false) => Err(raced()),
            Ok(true) if matches!(action, Action::Resend(_)) => self.see_off(record, true).await,
            Ok(true) => Ok(()),
        }
    }

    /// For a command that comes back after its write.
    pub(super) async fn finish_on_record(&self, target: &Target, action: &Action) -> Result<(), Halt> {
        match self.store.record(&target.id).await? {
            Some(record) if matches!(action, Action::Resend(_)) && record.value.summary.state == State::Resending => {
                self.see_off(record, false).await
            }
            _ => Ok(()),
        }
    }

    async fn see_off(&self, mut record: Stamped<Record>, just_written: bool) -> Result<(), Halt> {
        match self.dispatch(&mut record, just_written).await? {
            Dispatched::Ticket(ticket) => Ok(self.send_tickets(&[ticket]).await?),
            Dispatched::Busy { until } => Err(Halt::Wait(until.since(self.store.now()))),
            Dispatched::Ended => Ok(()),
        }
    }

    /// Decides and writes. `Ok(false)` means that the record or the receipt changed first.
    pub(super) async fn apply(
        &self,
        record: &mut Stamped<Record>,
        order: Order<'_>,
        mut others: Vec<Put>,
    ) -> Result<Result<bool, Refusal>> {
        let read = self.reader().read(&record.value, order).await?;
        let (now, due) = (self.store.now(), self.due_for(&record.value));
        let decision = read.and_then(|read| decide(&record.value, &self.config, order, read.facts(now, due)));
        let Decision { next, entry, body } = match decision {
            Ok(decision) => decision,
            Err(refusal) => return Ok(Err(refusal)),
        };
        if let Some(body) = &body {
            others.extend(self.store.content_puts(next.id(), [&self.store.pack(&next.folder(), body).await?]));
        }
        let applied = self.store.advance(record, (next, entry), others).await?;
        self.invocation.metrics.add(Metric::Resent, (applied && order.action.resend().is_some()).into());
        Ok(Ok(applied))
    }
}
