//! Applies an action to one record, for a command or for a job.

use std::sync::Arc;

use nixie_core::action::{Asked, Decision, decide};
use nixie_core::config::Config;
use nixie_core::record::{Record, Refusal};

use crate::facts::Reader;
use crate::fault::Result;
use crate::ports::Put;
use crate::runtime::metrics::Metric;
use crate::runtime::stage::Invocation;
use crate::send::{Outgoing, Sender};
use crate::store::Stamped;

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
        let read = self.reader().read(&record.value, asked).await?;
        let Decision { next, entry, body } =
            match read.and_then(|read| decide(&record.value, &self.config, asked, read.facts(store.now()))) {
                Ok(decision) => decision,
                Err(refusal) => return Ok(Err(refusal)),
            };
        if let Some(body) = &body {
            others.extend(store.content_puts(next.id(), [&store.pack(&next.folder(), body).await?]));
        }
        let applied = store.advance(record, (next, entry), others).await?;
        self.invocation.metrics.add(Metric::Resent, (applied && asked.action.resend().is_some()).into());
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
