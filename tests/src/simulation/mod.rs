//! The real handlers and operator operations on the memory twins, under faults that a seed chooses.
//!
//! - [`story`] is one run, in the [`weather`] of its seed. Its cast is the [`producer`], the [`people`], the functions
//!   under [`lambda`], the [`partner`]'s service, and an administrator who changes the [`routes`].
//! - All of them reach AWS through a faulty [`wire`]. The [`journal`] notes what really happened, and [`check`]
//!   judges it.
//! - [`report`] says what went wrong, and which of the interesting states were reached.
//!
//! It needs nothing but the core and the engine, so that `make simulate` can build it optimised without the AWS SDK.

mod chance;
mod check;
mod journal;
mod lambda;
mod letter;
mod partner;
mod people;
mod producer;
pub mod report;
mod routes;
mod scene;
mod story;
mod trial;
mod weather;
mod wire;

use std::ops::Range;

use parking_lot::Mutex;

use self::report::Report;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub messages: usize,
    /// Prints every event.
    pub trace: bool,
}

/// The same seed and number of messages always give the same run.
pub fn run(seed: u64, settings: Settings) -> Report {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(story::tell(seed, settings))
}

/// Takes no more seeds once `enough` of them have failed.
pub fn run_all(seeds: Range<u64>, settings: Settings, threads: usize, enough: usize) -> Report {
    let (seeds, total) = (Mutex::new(seeds), Mutex::new(Report::default()));
    let next = || seeds.lock().next().filter(|_| total.lock().failures.len() < enough);
    std::thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                while let Some(seed) = next() {
                    let report = run(seed, settings);
                    total.lock().absorb(report);
                }
            });
        }
    });
    total.into_inner()
}
