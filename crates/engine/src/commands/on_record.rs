//! A command about one record.

use nixie_core::action::Asked;
use nixie_core::action::command::{Action, Target};
use nixie_core::record::{Refusal, State};

use super::{Handler, raced};
use crate::runtime::retry::Halt;

impl Handler<'_> {
    pub(super) async fn act_on_record(&self, target: &Target, action: &Action) -> Result<(), Halt> {
        let Some(mut record) = self.store.record(&target.id).await? else {
            return self.refuse(Refusal::NotFound).await;
        };
        let asked = Asked { action: &action.for_target(target), act: &self.act, seen: target.version };
        match self.actor.apply(&mut record, asked, vec![self.store.receipt_put(&self.act.command, None)]).await? {
            Err(refusal) => self.refuse(refusal).await,
            Ok(false) => Err(raced()),
            Ok(true) if action.resend().is_none() || self.actor.return_at_once(&record).await => Ok(()),
            Ok(true) => Ok(self.store.send_tickets([&record.value]).await?),
        }
    }

    /// For a command that comes back after its write.
    pub(super) async fn finish_on_record(&self, target: &Target, action: &Action) -> Result<(), Halt> {
        let record = self.store.record(&target.id).await?.map(|record| record.value);
        let on_its_way = record.filter(|record| action.resend().is_some() && record.summary.state == State::Resending);
        Ok(self.store.send_tickets(&on_its_way).await?)
    }
}
