//! Once a minute: whatever nobody else is carrying on.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::join_all;
use nixie_core::command::{Command, Request};
use nixie_core::format;
use nixie_core::health::{Admission, Health};
use nixie_core::job::STALE_AFTER;
use nixie_core::message::Message;
use nixie_core::record::{Event, Record, State, transition};
use nixie_core::time::Time;
use parking_lot::Mutex;

use super::Work;
use super::dispatch::Dispatched;
use crate::fault::{Fault, Result};
use crate::metrics::Metric;
use crate::ports::{Index, Item, Range};
use crate::store::{Stamped, keys};

/// The send queue can hide only 120,000 messages, so a great backlog is released over several sweeps.
const MAX_RELEASES_A_ROUTE: usize = 10_000;
const PAGE: usize = 25;
const LONGEST: Duration = Duration::from_secs(30);

impl Work<'_> {
    pub(super) async fn sweep(&self) -> Vec<Fault> {
        let until = self.store.now() + LONGEST.min(self.store.retry.remaining() / 2);
        let shards = || 0..keys::SHARDS;
        let (jobs, refreshed, waiting, due, expired) = futures::join!(
            self.restart_jobs(),
            self.refresh(until),
            self.release_waiting(until),
            join_all(shards().map(|shard| self.check_due(shard, until))),
            self.apply_retention(until),
        );
        let results = [jobs, refreshed].into_iter().chain(waiting).chain(due).chain(expired);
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
        until: Time,
        visit: impl Fn(Vec<Stamped<Record>>) -> F,
    ) -> Result<()> {
        range.limit = Some(PAGE);
        let mut outcome = Ok(());
        while self.store.now() < until {
            let page = self.store.page("records for the sweep", &range).await?;
            outcome = outcome.and(visit(self.records_of(&page.items).await?).await);
            let Some(next) = page.next else { break };
            range.after = Some(next);
        }
        outcome
    }

    async fn check_due(&self, shard: usize, until: Time) -> Result<()> {
        let now = self.store.now();
        let range = Range { to: Some(keys::instant(now)), ..keys::indexed(Index::Work, keys::due(shard)) };
        let check = |mut record: Stamped<Record>| async move {
            if record.value.detail.due.is_none_or(|due| due > now) {
                return Ok(());
            }
            // A waiting record has sat out its `Retry-After`, and joins the others.
            let resending = record.value.summary.state == State::Resending;
            let due = resending.then(|| self.due_for(&record.value));
            if self.store.reschedule(&mut record, due).await?
                && resending
                && let Dispatched::Ticket(ticket) = self.dispatch(&mut record, true).await?
            {
                self.send_tickets(&[ticket]).await?;
            }
            Ok(())
        };
        self.each_page(
            range,
            until,
            |page| async move { join_all(page.into_iter().map(check)).await.into_iter().collect() },
        )
        .await
    }

    pub(super) async fn release_waiting(&self, until: Time) -> Vec<Result<()>> {
        let healths = match self.store.healths().await {
            Ok(healths) => healths,
            Err(fault) => return vec![Err(fault)],
        };
        let mut allowances = BTreeMap::new();
        for (name, route) in &self.config.routes {
            let health = healths.get(name).map_or_else(Health::default, |health| health.value.clone());
            self.invocation.metrics.add(Metric::OpenBreakers, health.outage.is_some().into());
            let a_minute = route.limits.rate.map_or(usize::MAX, |rate| (rate * 60.0).ceil() as usize);
            allowances.insert(
                name.as_str(),
                match health.admission(self.store.now()) {
                    Admission::Go => a_minute.min(MAX_RELEASES_A_ROUTE),
                    // With everything parked, nothing else would ever find out that the service is back.
                    Admission::Probe => 1,
                    Admission::Wait { .. } | Admission::Paused => 0,
                },
            );
        }
        let allowances = Mutex::new(allowances);
        join_all((0..keys::SHARDS).map(|shard| self.release_shard(shard, &allowances, until))).await
    }

    /// The index is sorted by route and then age, so the rest of a route that is down is skipped in one step.
    async fn release_shard(&self, shard: usize, allowances: &Mutex<BTreeMap<&str, usize>>, until: Time) -> Result<()> {
        let mut range = Range { limit: Some(PAGE), ..keys::indexed(Index::Work, keys::waiting(shard)) };
        while self.store.now() < until {
            let page = self.store.page("waiting records", &range).await?;
            let mut blocked = None;
            let mut moves = Vec::new();
            for record in self.records_of(&page.items).await? {
                let event = self.next_for_waiting(&record.value, allowances);
                blocked = event.is_none().then(|| record.value.summary.place().to_owned());
                moves.extend(event.map(|event| self.move_waiting(record, event)));
            }
            let tickets: Result<Vec<_>> = join_all(moves).await.into_iter().collect();
            self.send_tickets(&tickets?.into_iter().flatten().collect::<Vec<_>>()).await?;
            let Some(next) = page.next else { break };
            match blocked.filter(|route| next.sort.starts_with(&format!("{route}#"))) {
                Some(route) => (range.from, range.after) = (Some(format!("{route}$")), None),
                None => range.after = Some(next),
            }
        }
        Ok(())
    }

    fn next_for_waiting(&self, record: &Record, allowances: &Mutex<BTreeMap<&str, usize>>) -> Option<Event<'static>> {
        let release = Event::Release { due: self.due_for(record) };
        // With its route gone from the config, send says so on the record.
        let Some(route) = self.config.routes.get(record.summary.place()) else { return Some(release) };
        if self.store.now().since(record.detail.sent_at) >= route.retries.give_up_after {
            return Some(Event::GiveUp);
        }
        let mut allowances = allowances.lock();
        let left = allowances.get_mut(route.name.as_str())?;
        *left = left.checked_sub(1)?;
        Some(release)
    }

    async fn move_waiting(
        &self,
        mut record: Stamped<Record>,
        event: Event<'static>,
    ) -> Result<Option<nixie_core::mark::Ticket>> {
        let step =
            transition(&record.value, event, self.store.now()).ok().filter(|_| record.value.detail.due.is_none());
        let Some(step) = step else { return Ok(None) };
        if !self.store.advance(&mut record, step, Vec::new()).await? {
            return Ok(None);
        }
        if record.value.summary.state != State::Resending {
            self.invocation.metrics.add(Metric::NewFailures, 1);
            return Ok(None);
        }
        Ok(if let Dispatched::Ticket(ticket) = self.dispatch(&mut record, true).await? { Some(ticket) } else { None })
    }
}
