//! Books calls under a route's limits. A route with no limits costs nothing here.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use nixie_core::config::{Limits, Route};
use nixie_core::delivery::limit::Gate;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::fault::Result;
use crate::runtime::stage::Invocation;
use crate::store::{RACES, Stamped, Store};

/// A message waits this long in the invocation for its turn, and then in the queue.
const PATIENCE: Duration = Duration::from_secs(2);
const LOOK_AGAIN: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Limiter {
    /// Each route's gate as this instance last saw it, so that an uncontested booking needs no read.
    gates: Mutex<BTreeMap<String, Arc<tokio::sync::Mutex<Stamped<Gate>>>>>,
    released: Notify,
}

/// The name of a slot that must be given back, if the route limits concurrency.
pub struct Booking(Option<String>);

impl Limiter {
    fn gate(&self, route: &Route) -> Arc<tokio::sync::Mutex<Stamped<Gate>>> {
        self.gates.lock().entry(route.name.clone()).or_default().clone()
    }

    /// Returns when the call may start, or with `None` if its turn is not near.
    pub async fn book(&self, invocation: &Invocation, route: &Route) -> Result<Option<Booking>> {
        if route.limits == Limits::default() {
            return Ok(Some(Booking(None)));
        }
        let (store, shared) = (&invocation.store, self.gate(route));
        let owner = format!("{:016x}", store.ports.clock.random() as u64);
        let latest = store.now() + PATIENCE;
        let mut just_read = false;
        loop {
            let mut seen = shared.lock().await;
            let mut gate = seen.clone();
            match gate.value.book(route.limits, &owner, store.now(), latest, invocation.lease_end()) {
                Some(start) if store.save_gate(&route.name, &mut gate).await? => {
                    *seen = gate;
                    drop(seen);
                    tokio::time::sleep(start.since(store.now())).await;
                    return Ok(Some(Booking(route.limits.concurrency.map(|_| owner))));
                }
                _ if store.now() > latest || gate.value.next_start > latest + PATIENCE => return Ok(None),
                None if just_read => {
                    drop(seen);
                    tokio::time::timeout(LOOK_AGAIN, self.released.notified()).await.ok();
                    just_read = false;
                }
                _ => (*seen, just_read) = (store.gate(&route.name).await?, true),
            }
        }
    }

    /// If this fails, the slot lapses with the invocation.
    pub async fn release(&self, store: &Store, route: &Route, booking: Booking) {
        let Some(owner) = booking.0 else { return };
        let shared = self.gate(route);
        let mut seen = shared.lock().await;
        let store = store.with_retry(store.retry.brief());
        let released: Result<()> = async {
            for _ in 0..RACES {
                let mut gate = seen.clone();
                gate.value.slots.remove(&owner);
                if store.save_gate(&route.name, &mut gate).await? {
                    *seen = gate;
                    break;
                }
                *seen = store.gate(&route.name).await?;
            }
            Ok(())
        }
        .await;
        if let Err(fault) = released {
            tracing::warn!(route = route.name, error = fault.message, "a slot was not given back");
        }
        self.released.notify_one();
    }
}
