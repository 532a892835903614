//! A command about one record.

use nixie_core::command::{Action, Target};
use nixie_core::record::{Act, Record, Refusal, State};

use super::dispatch::Dispatched;
use super::{Work, raced};
use crate::decide::decide;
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
        let summary = &record.value.summary;
        // A note is true whatever has happened to the record since.
        if summary.version != target.version && *action != Action::Note {
            return self.refuse(act, Refusal::Changed { state: summary.state, version: summary.version }).await;
        }
        match self.apply(&mut record, action, act, vec![self.store.receipt_put(&act.command, None)]).await? {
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
        action: &Action,
        act: &Act,
        others: Vec<Put>,
    ) -> Result<Result<bool, Refusal>> {
        let due = self.due_for(&record.value);
        let decision = match decide(self.store, &self.config, &record.value, action, act, due).await? {
            Ok(decision) => decision,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let applied = decision.commit(self.store, record, others).await?;
        self.invocation.metrics.add(Metric::Resent, (applied && matches!(action, Action::Resend(_))).into());
        Ok(Ok(applied))
    }
}
