//! Applies an action to one record, for a command or for a job.

use std::sync::Arc;

use futures::future::try_join_all;
use nixie_core::action::{Asked, decide};
use nixie_core::config::Config;
use nixie_core::record::{Record, Refusal};

use crate::facts::Reader;
use crate::fault::Result;
use crate::lines;
use crate::ports::Put;
use crate::runtime::metrics::Metric;
use crate::runtime::stage::Invocation;
use crate::send::{Outgoing, Sender};
use crate::store::Stamped;

/// Within a transaction's 100 items and 4 MB.
const CARRIED_AT_ONCE: usize = 25;

pub struct Actor<'a> {
    pub invocation: &'a Invocation,
    pub config: Arc<Config>,
    pub sender: &'a Sender,
}

impl Actor<'_> {
    pub fn reader(&self) -> Reader<'_> {
        let Invocation { store, queues, .. } = self.invocation;
        Reader { store, config: &self.config, queues, is_preview: false }
    }

    /// Decides and writes. `Ok(false)` means that the record, or one of `others`, changed first.
    pub async fn apply(
        &self,
        record: &mut Stamped<Record>,
        asked: Asked<'_>,
        mut others: Vec<Put>,
    ) -> Result<Result<bool, Refusal>> {
        let store = &self.invocation.store;
        let decided =
            self.reader().read(&record.value, asked).await?.and_then(|read| {
                Ok((decide(&record.value, &self.config, asked, read.facts(store.now()))?, read.stamps))
            });
        let (decision, stamps) = match decided {
            Ok(decided) => decided,
            Err(refusal) => return Ok(Err(refusal)),
        };
        // Each lot writes the record again too, so that two people's carried edits can never mix.
        for lot in decision.followers.chunks(CARRIED_AT_ONCE) {
            let puts =
                try_join_all(lot.iter().map(|it| store.decision_puts(&stamps[it.next.id()], it)).collect::<Vec<_>>())
                    .await?;
            if !store.rewrite(record, record.value.clone(), puts.concat()).await? {
                return Ok(Ok(false));
            }
        }
        let (place, is_resend) = (record.value.summary.ordered().cloned(), asked.action.resend().is_some());
        if let Some(place) = place.as_ref().filter(|_| is_resend)
            && !lines::pass_archived(store, place).await?
        {
            return Ok(Ok(false));
        }
        others.extend(store.body_puts(&decision).await?);
        let applied = store.advance(record, (decision.next, decision.entry), others).await?;
        self.invocation.metrics.add(Metric::Resent, (applied && is_resend).into());
        if let Some(place) = place.filter(|_| applied && !record.value.summary.state.is_open())
            && let Err(fault) = lines::move_on(self.invocation, &self.config, &place).await
        {
            tracing::warn!(id = record.value.id(), error = fault.message, "the sweep will move its line on");
        }
        Ok(Ok(applied))
    }

    /// Delivers a dead letter whose resend has just been written, and says whether that ended the attempt. Any other
    /// record needs a ticket, and so does a dead letter that has to wait.
    pub async fn return_at_once(&self, record: &Stamped<Record>) -> bool {
        if record.value.detail.origin.is_none() {
            return false;
        }
        let Ok(outgoing) = Outgoing::resent(&self.invocation.store, record.clone()).await else { return false };
        self.sender.deliver(self.invocation, &self.config, &outgoing).await.is_ok()
    }
}
