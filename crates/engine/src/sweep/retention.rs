//! The sweep's removal of closed records, and of every other text that came from a body or a reply.

use futures::future::join_all;
use nixie_core::record::{Record, Shelf, State};
use nixie_core::time::HOUR;
use tokio::sync::Mutex;

use super::Sweep;
use crate::fault::Result;
use crate::ports::{Index, Range};
use crate::store::{RecordItem, Stamped, keys};

const UNFINISHED_AT_ONCE: usize = 100;

impl Sweep<'_> {
    pub(super) async fn apply_retention(&self) -> Vec<Result<()>> {
        let log = Mutex::new(());
        let (expired, unfinished, jobs, replies) = futures::join!(
            join_all((0..keys::SHARDS).map(|shard| self.purge_expired(shard, &log))),
            self.finish_purges(),
            self.forget_jobs(),
            self.forget_replies(),
        );
        expired.into_iter().chain([unfinished, jobs, replies]).collect()
    }

    /// The shards take turns at the `log`, since they all write one entry of it.
    async fn purge_expired(&self, shard: usize, log: &Mutex<()>) -> Result<()> {
        let (now, cutoff) = (self.store.now(), self.config.retention.map(|retention| self.store.now() - retention));
        let until = |time, index, list| Range { to: Some(keys::instant(time)), ..keys::indexed(index, list) };
        let is_expired = |Record { summary, detail }: &Record| match summary.state {
            State::Delivered => detail.keep_until.is_some_and(|until| until <= now),
            state => !state.is_open() && cutoff.is_some_and(|cutoff| summary.changed_at <= cutoff),
        };
        let purge = |mut page: Vec<Stamped<Record>>| async move {
            page.retain(|record| is_expired(&record.value));
            // Its line still needs it.
            page.retain(|record| record.value.detail.due.is_none() && record.value.rule().is_none());
            if page.is_empty() {
                return Ok(());
            }
            let turn = log.lock().await;
            let tombstones = self.store.write_tombstones(&page).await?;
            drop(turn);
            join_all(tombstones.into_iter().map(|tombstone| self.store.finish_purge(tombstone)))
                .await
                .into_iter()
                .collect()
        };
        if let Some(cutoff) = cutoff {
            self.each_page(until(cutoff, Index::Changes, keys::list(Shelf::Closed, shard)), purge).await?;
        }
        self.each_page(until(now, Index::Work, keys::expiring(shard)), purge).await
    }

    async fn finish_purges(&self) -> Result<()> {
        let range = Range { limit: Some(UNFINISHED_AT_ONCE), ..keys::indexed(Index::Work, keys::PURGING) };
        let mut outcome = Ok(());
        for item in self.store.all("unfinished purges", range).await? {
            outcome = outcome.and(match self.store.record_item(keys::record_id(&item.key)).await {
                Ok(RecordItem::Purged(tombstone)) => self.store.finish_purge(tombstone).await,
                other => other.map(drop),
            });
        }
        outcome
    }

    /// A record that a job quotes was open at the job's start or later, so this comes no later than its purge.
    async fn forget_jobs(&self) -> Result<()> {
        let Some(retention) = self.config.retention else { return Ok(()) };
        let forget = async |id: &str| {
            let Some(mut job) = self.store.job(id).await? else { return Ok(()) };
            // A worksheet's values are in the job's list.
            if job.value.summary.has_ended() && job.value.work.action.edit().is_some_and(|edit| edit.per_target) {
                for key in job.value.work.pages.iter().filter_map(|page| page.key.as_ref()) {
                    self.store.delete_blob(key).await?;
                }
            }
            job.value.forget();
            self.store.rewrite_job(&mut job, Vec::new()).await.map(drop)
        };
        let mut outcome = Ok(());
        for id in self.store.jobs_before(keys::JOB_TEXTS, self.store.now() - retention).await? {
            if self.store.now() < self.until {
                outcome = outcome.and(forget(&id).await);
            }
        }
        outcome
    }

    /// A route's next answer does this too, but there may be none.
    async fn forget_replies(&self) -> Result<()> {
        let cutoff = self.store.now() - self.config.retention.unwrap_or(HOUR).min(HOUR);
        for (route, mut health) in self.store.healths().await? {
            let error = health.value.latest_error.as_ref();
            if error.is_some_and(|error| error.at < cutoff && error.reason != error.without_reply()) {
                health.value.forget_reply();
                self.store.save_health(&route, &mut health, Vec::new()).await?;
            }
        }
        Ok(())
    }
}
