//! This instance's view of the routes' health, and its changes to it.

use std::collections::BTreeMap;

use nixie_core::config::Route;
use nixie_core::delivery::health::{Admission, Caller, Health, Trouble, TroubleKind};
use nixie_core::time::Time;
use parking_lot::Mutex;

use crate::fault::Result;
use crate::runtime::config_cache::MAX_AGE;
use crate::store::{RACES, Stamped, Store};

#[derive(Default)]
pub struct Breakers {
    healths: Mutex<BTreeMap<String, Stamped<Health>>>,
    /// When the view was read. Its lock also keeps this instance's writes from racing each other.
    read_at: tokio::sync::Mutex<Option<Time>>,
    /// When each route last answered this instance, and last took a message from it.
    answered_at: Mutex<BTreeMap<String, (Time, Time)>>,
}

impl Breakers {
    pub async fn refresh(&self, store: &Store) -> Result<()> {
        let mut read_at = self.read_at.lock().await;
        if read_at.is_none_or(|at| store.now().since(at) >= MAX_AGE) {
            let healths = store.healths().await.map_err(|fault| crate::fault::Fault::passing(fault.message))?;
            (*self.healths.lock(), *read_at) = (healths, Some(store.now()));
        }
        Ok(())
    }

    pub fn health(&self, route: &Route) -> Health {
        self.healths.lock().get(&route.name).map(|health| health.value.clone()).unwrap_or_default()
    }

    pub fn delivered_at(&self, route: &Route) -> Time {
        let own = self.answered_at.lock().get(&route.name).map(|(_, delivered_at)| *delivered_at);
        own.unwrap_or_default().max(self.health(route).delivered_at)
    }

    pub async fn claim_probe(&self, store: &Store, route: &Route, caller: Caller<'_>, until: Time) -> bool {
        self.change(store, route, |health| {
            if health.admission_for(caller, &route.retries, store.now()) == Admission::Probe {
                health.claim_probe(until);
            }
        })
        .await
    }

    pub async fn answered(&self, store: &Store, route: &Route, caller: Caller<'_>, is_delivered: bool) {
        let (now, delivered_at) = (store.now(), is_delivered.then(|| store.now()));
        let times = (now, delivered_at.unwrap_or_else(|| self.delivered_at(route)));
        self.answered_at.lock().insert(route.name.clone(), times);
        self.change(store, route, |health| health.answered(caller, delivered_at)).await;
    }

    /// `began` is when the failed call started. If the service has answered another call since, it is not down.
    pub async fn failed(
        &self,
        store: &Store,
        route: &Route,
        caller: Caller<'_>,
        trouble: Trouble,
        was_probe: bool,
        began: Time,
    ) {
        let answered_since = self.answered_at.lock().get(&route.name).is_some_and(|(at, _)| *at > began);
        if !answered_since || was_probe || trouble.kind == TroubleKind::Unauthorized {
            self.change(store, route, |health| health.failed(caller, trouble.clone(), was_probe, &route.retries)).await;
        }
    }

    /// The service has asked for no calls before `until`.
    pub async fn busy(&self, store: &Store, route: &Route, until: Time) {
        // The other calls of the batch were told the same a moment later, which is worth no write.
        if self.health(route).busy_until + MAX_AGE < until {
            self.change(store, route, |health| health.busy_until = health.busy_until.max(until)).await;
        }
    }

    /// Says whether it changed the table. No promise rests on the breaker, so a fault here fails no message.
    pub async fn change(&self, store: &Store, route: &Route, change: impl Fn(&mut Health)) -> bool {
        let mut changed = self.health(route);
        change(&mut changed);
        if changed == self.health(route) {
            return false;
        }
        let _one_at_a_time = self.read_at.lock().await;
        let mut health = self.healths.lock().get(&route.name).cloned().unwrap_or_default();
        // The outcome of a call is waiting to be recorded, and must keep its share of the time.
        let store = store.with_retry(store.retry.brief());
        let written: Result<bool> = async {
            for _ in 0..RACES {
                let before = health.value.clone();
                change(&mut health.value);
                if health.value == before {
                    break;
                }
                let events = store.event_puts(|| health.value.events(&before, route)).await?;
                if store.save_health(&route.name, &mut health, events.clone()).await? {
                    store.note_written(events);
                    return Ok(true);
                }
                health = store.health(&route.name).await?;
            }
            Ok(false)
        }
        .await;
        self.healths.lock().insert(route.name.clone(), health);
        written.unwrap_or_else(|fault| {
            tracing::warn!(route = route.name, error = fault.message, "the route's health was not recorded");
            false
        })
    }
}
