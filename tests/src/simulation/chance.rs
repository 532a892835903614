//! The one stream of chance that the cast draws on.

use std::time::Duration;

use parking_lot::Mutex;

pub struct Chance(Mutex<fastrand::Rng>);

impl Chance {
    pub fn new(seed: u64) -> Chance {
        Chance(Mutex::new(fastrand::Rng::with_seed(seed)))
    }

    pub fn hits(&self, probability: f64) -> bool {
        self.0.lock().f64() < probability
    }

    pub fn below(&self, bound: usize) -> usize {
        self.0.lock().u64(..bound as u64) as usize
    }

    pub fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    pub fn shuffle<T>(&self, items: &mut [T]) {
        (1..items.len()).for_each(|at| items.swap(at, self.below(at + 1)));
    }

    /// Each order of magnitude is about as likely as the next. Whole numbers keep it the same on every machine.
    pub fn length(&self, shortest: Duration, longest: Duration) -> Duration {
        let (shortest, longest) = (shortest.as_millis().max(1) as u64, longest.as_millis().max(1) as u64);
        let mut rng = self.0.lock();
        let from = shortest << rng.u32(..=(longest / shortest).max(1).ilog2());
        Duration::from_millis(rng.u64(from..=(from * 2).min(longest).max(from)))
    }
}
