//! What an invocation counts, for CloudWatch.

use std::collections::BTreeMap;

use parking_lot::Mutex;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub enum Metric {
    Delivered,
    Retried,
    Parked,
    NewFailures,
    Quarantined,
    /// In seconds. SQS's own figure leaves out messages that were received three times, which are the stuck ones.
    OldestMessageAge,
    OpenBreakers,
    Resent,
    Returned,
}

pub type Counts = BTreeMap<Metric, u64>;

#[derive(Default)]
pub struct Metrics(Mutex<Counts>);

impl Metrics {
    pub fn add(&self, metric: Metric, amount: u64) {
        *self.0.lock().entry(metric).or_default() += amount;
    }

    pub fn take(&self) -> Counts {
        std::mem::take(&mut self.0.lock())
    }
}
