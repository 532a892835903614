//! Looks for a job's returns in the dead-letter queues that they came from.

use nixie_core::job::{Job, patience};
use nixie_core::record::Record;
use nixie_core::wire::recipient::Recipient;

use super::Driver;
use crate::fault::Result;

impl Driver<'_> {
    /// For a dead letter that has gone back as a canary.
    pub(super) async fn watch(&self, job: &mut Job, record: &Record) {
        let Some((origin, to)) = record.detail.origin.as_ref().zip(record.detail.destination.as_ref()) else { return };
        let info = self.actor.invocation.queues.find(self.store, to).await.ok().map(|(_, info)| info);
        let tries = info.and_then(|info| Some((info.max_receives?, info.visibility)));
        // A consumer that moves its failures by hand gives them new ids.
        let would_be_known = tries.is_some() || origin.own_id.is_some() || !Recipient::of(to).is_queue();
        let (retry, ask) = (self.store.retry.brief(), || self.store.ports.recipients.is_attached(&origin.queue_arn));
        if !would_be_known || !(origin.attached || retry.step("ask Lambda", ask).await.unwrap_or(false)) {
            job.summary.unwatched = true;
            return;
        }
        job.watch(to, self.store.now() + patience(matches!(Recipient::of(to), Recipient::Function(_)), tries));
    }

    pub(super) async fn look_for_bounces(&self, job: &mut Job) -> Result<()> {
        let mut is_empty = true;
        for to in &job.work.watch.recipients {
            let info = if Recipient::of(to).is_queue() { self.store.find_queue(to).await.ok() } else { None };
            is_empty &= info.is_some_and(|(_, info)| info.visible + info.hidden == 0);
        }
        job.look(self.store.bounces(&job.summary.id).await?, is_empty, self.store.now());
        Ok(())
    }
}
