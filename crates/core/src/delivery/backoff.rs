//! How long to wait before trying again.

use std::time::Duration;

/// `first`, doubled for each earlier wait, up to `max`; then up to a quarter less, by `jitter` (0 to 1), so that
/// messages that failed together do not come back together.
pub fn backoff(first: Duration, max: Duration, earlier_waits: u32, jitter: f64) -> Duration {
    first.saturating_mul(1 << earlier_waits.min(30)).min(max).mul_f64(1.0 - jitter.clamp(0.0, 1.0) / 4.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_up_to_the_maximum() {
        let wait =
            |earlier, jitter| backoff(Duration::from_secs(10), Duration::from_secs(60), earlier, jitter).as_secs();
        assert_eq!([wait(0, 0.0), wait(1, 0.0), wait(2, 0.0), wait(3, 0.0), wait(u32::MAX, 0.0)], [10, 20, 40, 60, 60]);
        assert_eq!(wait(3, 1.0), 45);
    }
}
