//! This instance's counts of deliveries and failures.

use std::time::Duration;

use nixie_core::delivery::mark::Internal;
use nixie_core::delivery::traffic::{Counts, Flow, Outlet, Tally};
use nixie_core::time::Time;
use nixie_core::wire::message::Message;
use parking_lot::Mutex;

use crate::store::Store;

#[derive(Default)]
pub struct Counter(Mutex<Tally>);

impl Counter {
    pub fn add(&self, route: &str, flow: Flow, at: Time) {
        self.0.lock().add(route, flow, at);
    }

    pub fn adopt(&self, counts: Counts, now: Time) -> Result<(), Duration> {
        self.0.lock().adopt(counts, now)
    }

    /// At the end of a batch.
    pub async fn write(&self, store: &Store) {
        let store = store.with_retry(store.retry.brief());
        let (urls, taken) = (&store.ports.urls, self.0.lock().take(store.now()));
        let written = match taken {
            Some((counts, Outlet::Table)) => store.save_counts(&counts).await,
            Some((counts, Outlet::Queue { delay_seconds })) => {
                store.enqueue(&urls.capture, Message { delay_seconds, ..counts.to_message() }).await.map(drop)
            }
            None => Ok(()),
        };
        if let Err(fault) = written {
            tracing::warn!(error = fault.message, "the traffic was not recorded");
        }
    }
}
