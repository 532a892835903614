//! How hard each kind of fault strikes in one run. Each is absent from some runs, so that it cannot hide the others.

use std::time::Duration;

use nixie_core::time::MINUTE;

use super::chance::Chance;

pub const MILLISECOND: Duration = Duration::from_millis(1);
pub const SECOND: Duration = Duration::from_secs(1);
/// Up to this much disagreement between two clocks, a live claim is never taken for a lapsed one.
pub const TOLERATED_SKEW: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub struct Weather {
    /// Chances for each AWS call.
    pub aws_fault: f64,
    pub aws_delay: f64,
    pub crash: f64,
    /// Chances for each delivery of a queue message.
    pub duplicate: f64,
    pub late: f64,
    /// Chances for each HTTP call.
    pub busy: f64,
    pub unclear: f64,
    /// The share of messages whose record number is taken.
    pub taken: f64,
    /// How far apart two clocks can be.
    pub skew: Duration,
    pub index_lag: Duration,
    pub function_timeout: Duration,
    pub changing_config: bool,
    /// What the service answers to a HEAD while it is up.
    pub ping_status: u16,
    /// The share of messages that go by the ordered queue.
    pub in_groups: f64,
    /// The record number is marked as a key.
    pub has_keys: bool,
}

impl Weather {
    pub fn choose(chance: &Chance) -> Weather {
        let skew = chance.pick(&[Duration::ZERO, TOLERATED_SKEW, TOLERATED_SKEW, MINUTE * 3]);
        Weather {
            aws_fault: chance.pick(&[0.0, 0.005, 0.02, 0.05, 0.12]),
            aws_delay: chance.pick(&[0.05, 0.3]),
            crash: chance.pick(&[0.0, 0.002, 0.01, 0.02]),
            // A wrong clock matters most to a copy that meets a live claim.
            duplicate: if skew > TOLERATED_SKEW { 0.5 } else { chance.pick(&[0.0, 0.05, 0.25]) },
            late: chance.pick(&[0.0, 0.05, 0.2]),
            busy: chance.pick(&[0.0, 0.1, 0.4]),
            unclear: chance.pick(&[0.0, 0.05, 0.25]),
            taken: chance.pick(&[0.05, 0.2, 0.5]),
            skew,
            index_lag: chance.pick(&[MILLISECOND, SECOND, MINUTE]),
            function_timeout: chance.pick(&[SECOND * 12, MINUTE]),
            changing_config: chance.hits(0.5),
            ping_status: chance.pick(&[200, 200, 500]),
            in_groups: chance.pick(&[0.0, 0.3, 0.8]),
            has_keys: chance.hits(0.4),
        }
    }
}
