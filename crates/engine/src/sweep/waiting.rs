//! Releases parked records as fast as their routes can take them, and gives up those that have waited too long.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use futures::future::{join_all, try_join_all};
use nixie_core::action::TICKET_PATIENCE;
use nixie_core::delivery::health::{Admission, Health};
use nixie_core::delivery::retry::{Unpark, unpark};
use nixie_core::record::{Event, Record, State, transition};
use parking_lot::Mutex;

use super::{PAGE, Sweep};
use crate::fault::Result;
use crate::ports::{Index, Range};
use crate::runtime::metrics::Metric;
use crate::store::{Stamped, keys};

/// From each shard.
const PROBE_CANDIDATES: usize = 5;

/// By route: its health, and how many of its records this sweep has released.
type Routes = Mutex<BTreeMap<String, (Health, usize)>>;

impl Sweep<'_> {
    pub async fn release_waiting(&self) -> Vec<Result<()>> {
        let healths = match self.store.healths().await {
            Ok(healths) => healths,
            Err(fault) => return vec![Err(fault)],
        };
        let is_down = |route: &&String| healths.get(*route).is_some_and(|health| health.value.outage.is_some());
        self.metrics.add(Metric::OpenBreakers, self.config.routes.keys().filter(is_down).count() as u64);
        let wants_probe =
            healths.iter().filter(|(_, health)| health.value.admission(self.store.now()) == Admission::Probe);
        let mut results = join_all(wants_probe.map(|(route, _)| self.release_probe(route)).collect::<Vec<_>>()).await;
        let routes = Mutex::new(healths.into_iter().map(|(name, health)| (name, (health.value, 0))).collect());
        results.extend(join_all((0..keys::SHARDS).map(|shard| self.release_shard(shard, &routes))).await);
        results
    }

    /// With everything parked, nothing else would find out that the service is back. Of the newest records, it takes the
    /// one that has failed least, so that no bad message is tried over and over.
    async fn release_probe(&self, route: &str) -> Result<()> {
        let newest = |shard| self.store.all("waiting records", keys::newest_waiting(shard, route, PROBE_CANDIDATES));
        let mut records = self.records_of(&try_join_all((0..keys::SHARDS).map(newest)).await?.concat()).await?;
        records.retain(|record| record.value.summary.state == State::Waiting && record.value.detail.due.is_none());
        let rank = |Stamped { value: Record { detail, .. }, .. }: &Stamped<Record>| {
            (detail.progress.setbacks.count, Reverse(detail.sent_at))
        };
        let Some(record) = records.into_iter().min_by_key(rank) else { return Ok(()) };
        let released = self.unpark(record, Event::Release { due: self.store.now() + TICKET_PATIENCE }).await?;
        self.store.send_tickets(&released).await
    }

    /// The index is sorted by route and then age, so the rest of a route that is down is skipped in one step.
    async fn release_shard(&self, shard: usize, routes: &Routes) -> Result<()> {
        let mut range = Range { limit: Some(PAGE), ..keys::indexed(Index::Work, keys::waiting(shard)) };
        while self.store.now() < self.until {
            let page = self.store.page("waiting records", &range).await?;
            let mut blocked = None;
            let mut moves = Vec::new();
            for record in self.records_of(&page.items).await? {
                let event = self.next_for(&record.value, routes);
                blocked = event.is_none().then(|| record.value.route_name());
                moves.extend(event.map(|event| self.unpark(record, event)));
            }
            let released: Vec<_> = join_all(moves).await.into_iter().collect::<Result<_>>()?;
            self.store.send_tickets(released.iter().flatten()).await?;
            let Some(next) = page.next else { break };
            match blocked.filter(|route| next.sort.starts_with(&format!("{route}#"))) {
                Some(route) => (range.from, range.after) = (Some(format!("{route}$")), None),
                None => range.after = Some(next),
            }
        }
        Ok(())
    }

    fn next_for(&self, record: &Record, routes: &Routes) -> Option<Event<'static>> {
        let (now, back) = (self.store.now(), record.return_route(self.config));
        let release = Event::Release { due: now + TICKET_PATIENCE };
        // With its route gone from the config, send says so on the record.
        let Some(route) = back.as_ref().or(self.config.routes.get(record.summary.place())) else {
            return Some(release);
        };
        let mut routes = routes.lock();
        let (health, released) = routes.entry(route.name.clone()).or_default();
        match unpark(route, health, *released, record.detail.sent_at, now) {
            Unpark::Release => {
                *released += 1;
                Some(release)
            }
            Unpark::GiveUp => Some(Event::GiveUp),
            Unpark::Stay => None,
        }
    }

    /// Gives the record if it now needs a ticket.
    async fn unpark(&self, mut record: Stamped<Record>, event: Event<'static>) -> Result<Option<Record>> {
        let step =
            transition(&record.value, event, self.store.now()).ok().filter(|_| record.value.detail.due.is_none());
        let Some(step) = step else { return Ok(None) };
        if !self.store.advance(&mut record, step, Vec::new()).await? {
            return Ok(None);
        }
        let is_released = record.value.summary.state == State::Resending;
        self.metrics.add(Metric::NewFailures, (!is_released).into());
        Ok(is_released.then_some(record.value))
    }
}
