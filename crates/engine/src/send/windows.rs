//! Keeps this instance's calls to each route within its [`Window`].

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use nixie_core::config::{Route, Step};
use nixie_core::delivery::window::{Sample, Window};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::store::Store;

#[derive(Default)]
pub struct Windows(Mutex<BTreeMap<String, Arc<Shared>>>);

#[derive(Default)]
struct Shared {
    window: Mutex<Window>,
    changed: Notify,
}

/// A place in the window, until it is dropped.
pub struct Place(Arc<Shared>);

impl Windows {
    /// Waits for room. With `patience`, it gives up once no call has ended for that long.
    pub async fn enter(&self, store: &Store, route: &Route, step: &Step, patience: Option<Duration>) -> Option<Place> {
        let shared = self.0.lock().entry(route.name.clone()).or_default().clone();
        // SQS never queues calls, and with `concurrency` a person has said what the service takes. Such calls are only counted.
        let (timeout, is_free) = (step.timeout(), step.queue.is_some() || route.limits.concurrency.is_some());
        if is_free {
            shared.window.lock().running += 1;
            return Some(Place(shared));
        }
        loop {
            let changed = shared.changed.notified();
            if shared.window.lock().enter(timeout, store.now()) {
                return Some(Place(shared.clone()));
            }
            tokio::time::timeout(patience.unwrap_or(timeout * 2), changed).await.ok()?;
        }
    }
}

impl Place {
    pub fn with<T>(&self, use_it: impl FnOnce(&mut Window) -> T) -> T {
        use_it(&mut self.0.window.lock())
    }

    pub fn learn(&self, store: &Store, sample: Sample) {
        self.with(|window| window.learn(Sample { among: sample.among.max(window.running), ..sample }, store.now()));
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.with(|window| window.running -= 1);
        self.0.changed.notify_waiters();
    }
}
