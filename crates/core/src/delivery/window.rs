//! How many calls one instance makes to a route at once.
//!
//! A service that is sent too much does not say so: it queues the calls until they time out, and each is then in doubt.
//! So an instance starts with few, and allows as many as would still be answered in time if the service took one at a time.

use std::time::Duration;

use crate::time::Time;

const START: f64 = 2.0;
/// A batch.
const MOST: f64 = 10.0;
/// How many instances may be doing the same.
const INSTANCES: f64 = 10.0;
/// After this long with no call, others may have started, and what was learnt no longer holds.
const IDLE: Duration = Duration::from_secs(5);
/// A route whose calls take this long is slow, until they take half of it.
const SLOW: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, Default)]
pub struct Window {
    /// `None` at the start.
    size: Option<f64>,
    pub running: usize,
    /// In seconds: a moving average of the calls' lengths, and what that is when they do not queue.
    typical: Option<f64>,
    unhurried: f64,
    pub answered_at: Time,
}

#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub took: Duration,
    /// How many of this instance's calls were running beside it, itself included.
    pub among: usize,
    pub timeout: Duration,
    /// It got a 429, or no answer in time.
    pub was_too_much: bool,
}

impl Window {
    /// Starts a call, if there is room for it.
    pub fn enter(&mut self, timeout: Duration, now: Time) -> bool {
        if self.running == 0 && now.since(self.answered_at) > IDLE {
            (self.size, self.answered_at) = (None, now);
        }
        let has_room = self.running < self.size.unwrap_or(START).max(self.safe(timeout)) as usize;
        self.running += usize::from(has_room);
        has_room
    }

    pub fn start_again(&mut self) {
        (self.size, self.typical) = (None, None);
    }

    /// What even every instance at once could not make too slow.
    fn safe(&self, timeout: Duration) -> f64 {
        let is_learning = self.size.is_none_or(|size| size >= START);
        let typical = self.typical.filter(|_| is_learning);
        typical.map_or(1.0, |typical| (timeout.as_secs_f64() / 3.0 / (typical * INSTANCES)).min(MOST))
    }

    pub fn learn(&mut self, Sample { took, among, timeout, was_too_much }: Sample, now: Time) {
        let (size, took, timeout) = (self.size.unwrap_or(START), took.as_secs_f64().max(0.001), timeout.as_secs_f64());
        let typical = self.typical.map_or(took, |typical| typical * 0.6 + took * 0.4);
        self.unhurried = if among == 1 || self.typical.is_none() { typical } else { self.unhurried.min(typical) };
        // A service that is slow but takes calls side by side may come much nearer to the timeout.
        let is_queueing = typical > self.unhurried * 1.5;
        let fitting = among as f64 * timeout * if is_queueing { 1.0 / 3.0 } else { 0.75 } / typical;
        let grown = size + if typical < timeout / 10.0 { 1.0 } else { 1.0 / size };
        let next = match () {
            () if was_too_much => size.min(among as f64) / 2.0,
            () if is_queueing => grown.min(fitting),
            () => grown.min(fitting.max(size)),
        };
        // Room that is not used has not been shown to be there.
        let next = next.min(size.max(among as f64 * 2.0));
        (self.size, self.typical, self.answered_at) = (Some(next.clamp(1.0, MOST)), Some(typical), now);
    }

    pub fn is_slow(&self, was_slow: bool) -> bool {
        self.typical.map_or(was_slow, |typical| typical > (if was_slow { SLOW / 2 } else { SLOW }).as_secs_f64())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIMEOUT: Duration = Duration::from_secs(20);

    /// Each round's number of calls, when ten instances do alike and a call takes `seconds(all calls at once)`.
    fn rounds(seconds: impl Fn(f64) -> f64, was_too_much: bool) -> Vec<usize> {
        let mut window = Window::default();
        let round = |_| {
            let among = std::iter::from_fn(|| window.enter(TIMEOUT, Time(0)).then_some(())).count();
            let took = Duration::from_secs_f64(seconds(among as f64 * INSTANCES));
            (0..among).for_each(|_| window.learn(Sample { took, among, timeout: TIMEOUT, was_too_much }, Time(0)));
            window.running = 0;
            among
        };
        (0..14).map(round).collect()
    }

    #[test]
    fn a_service_that_takes_calls_side_by_side_soon_gets_whole_batches() {
        assert_eq!(rounds(|_| 0.02, false)[..2], [2, 10]);
        assert_eq!(rounds(|_| 0.5, false)[..4], [2, 4, 8, 10]);
        assert_eq!(rounds(|_| 10.0, false).last(), Some(&10));
    }

    #[test]
    fn one_that_takes_them_in_turn_is_never_sent_more_than_it_answers_in_time() {
        for each in [0.1, 0.3, 0.9] {
            let most = rounds(|all| all * each, false).into_iter().max().unwrap();
            assert!(most as f64 * INSTANCES * each < TIMEOUT.as_secs_f64(), "{most} at {each}");
        }
        assert_eq!(rounds(|_| 0.02, true)[..3], [2, 1, 1]);
    }
}
