//! Once a minute: whatever nobody else is carrying on.
//!
//! It restarts jobs, resends, lines, questions and events that have stalled, releases `waiting` records, applies `retention`, and runs the
//! `refresh` after an upgrade.

mod refresh;
mod retention;
mod waiting;

use std::time::Duration;

use futures::future::join_all;
use nixie_core::action::TICKET_PATIENCE;
use nixie_core::action::command::{Command, Request};
use nixie_core::config::Config;
use nixie_core::job::STALE_AFTER;
use nixie_core::record::{Record, State, verify};
use nixie_core::time::{HOUR, Time};
use nixie_core::wire::format;
use nixie_core::wire::message::Message;

use crate::fault::{Fault, Result};
use crate::lines;
use crate::ports::{Index, Item, Range};
use crate::runtime::metrics::Metrics;
use crate::runtime::stage::Invocation;
use crate::store::{Stamped, Store, keys};

const PAGE: usize = 25;
pub const LONGEST: Duration = Duration::from_secs(30);

pub struct Sweep<'a> {
    invocation: &'a Invocation,
    store: &'a Store,
    metrics: &'a Metrics,
    config: &'a Config,
    /// What is not done by then is left for the next sweep.
    until: Time,
}

impl<'a> Sweep<'a> {
    pub fn new(invocation: &'a Invocation, config: &'a Config, longest: Duration) -> Sweep<'a> {
        let Invocation { store, metrics, .. } = invocation;
        Sweep { invocation, store, metrics, config, until: store.now() + longest.min(store.retry.remaining() / 2) }
    }

    pub async fn run(&self) -> Vec<Fault> {
        let (jobs, refreshed, waiting, due, expired, events) = futures::join!(
            self.restart_jobs(),
            self.refresh(),
            self.release_waiting(),
            join_all((0..keys::SHARDS).map(|shard| self.check_due(shard))),
            self.apply_retention(),
            join_all((0..keys::SHARDS).map(|shard| self.store.send_left_events(shard))),
        );
        self.store.send_written_events().await;
        let results = [jobs, refreshed].into_iter().chain(waiting).chain(due).chain(expired).chain(events);
        results.filter_map(Result::err).collect()
    }

    async fn restart_jobs(&self) -> Result<()> {
        let mut outcome = Ok(());
        for id in self.store.jobs_before(keys::ACTIVE_JOBS, self.store.now() - STALE_AFTER).await? {
            outcome = outcome.and(self.restart_job(id).await);
        }
        outcome
    }

    async fn restart_job(&self, id: String) -> Result<()> {
        let Some(mut job) = self.store.job(&id).await? else { return Ok(()) };
        let summary = &job.value.summary;
        if summary.is_still() || self.store.now().since(summary.changed_at) < STALE_AFTER {
            return Ok(());
        }
        let request = Request::AdvanceJob { job: id };
        let command = Command {
            id: self.store.ports.clock.new_id(),
            sender_name: "sweep".into(),
            reason: String::new(),
            request,
        };
        job.value.work.driver = command.id.clone();
        if self.store.save_job(&mut job, Vec::new()).await? {
            self.store.enqueue(&self.store.ports.urls.resend, Message::new(format::encode(&command))).await?;
        }
        Ok(())
    }

    /// The index is only a hint, so each record on a page is read again. Those that cannot be read are passed over.
    pub(super) async fn records_of(&self, items: &[Item]) -> Result<Vec<Stamped<Record>>> {
        let mut records = self.store.records(items.iter().map(|item| keys::record_id(&item.key))).await?;
        Ok(items.iter().filter_map(|item| records.remove(keys::record_id(&item.key))?.ok()).collect())
    }

    /// Calls `visit` with each page of the records in the range, until time is up.
    pub(super) async fn each_page<F: Future<Output = Result<()>>>(
        &self,
        mut range: Range,
        visit: impl Fn(Vec<Stamped<Record>>) -> F,
    ) -> Result<()> {
        range.limit = Some(PAGE);
        let mut outcome = Ok(());
        while self.store.now() < self.until {
            let page = self.store.page("records for the sweep", &range).await?;
            outcome = outcome.and(visit(self.records_of(&page.items).await?).await);
            let Some(next) = page.next else { break };
            range.after = Some(next);
        }
        outcome
    }

    async fn check_due(&self, shard: usize) -> Result<()> {
        let now = self.store.now();
        let range = Range { to: Some(keys::instant(now)), ..keys::indexed(Index::Work, keys::due(shard)) };
        let check = |mut record: Stamped<Record>| async move {
            if record.value.detail.due.is_none_or(|due| due > now) {
                return Ok(());
            }
            let Record { summary, detail } = &record.value;
            if let Some((route, _, verify)) = verify::due(&record.value, self.config) {
                self.store.send_question(&summary.id, detail.generation, route, verify).await?;
                return self
                    .store
                    .reschedule(&mut record, Some(now + verify.after() + TICKET_PATIENCE))
                    .await
                    .map(drop);
            }
            if let Some(place) =
                summary.ordered().filter(|_| !matches!(summary.state, State::Resending | State::Waiting))
            {
                let is_quarantined = self.store.drop_stale_holds(place).await?;
                lines::move_on(self.invocation, self.config, place).await?;
                // Held records will ask whether what it carried was delivered, and retention spares what is due.
                let is_needed = !summary.state.is_open()
                    && detail.carry.command.is_some()
                    && !self.store.line(place).await?.open.is_empty();
                return self
                    .store
                    .reschedule(&mut record, (is_needed || is_quarantined).then(|| now + HOUR))
                    .await
                    .map(drop);
            }
            // A waiting record has sat out its `Retry-After`, and joins the others.
            let resending = record.value.summary.state == State::Resending;
            if self.store.reschedule(&mut record, resending.then(|| now + TICKET_PATIENCE)).await? && resending {
                self.store.send_tickets([&record.value]).await?;
            }
            Ok(())
        };
        self.each_page(range, |page| async move { join_all(page.into_iter().map(check)).await.into_iter().collect() })
            .await
    }
}
