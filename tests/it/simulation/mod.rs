//! The seeded simulation, at a size that suits every run of the tests. `make simulate` makes the long run.

mod interleavings;
mod purges;

use std::time::Duration;

use nixie_tests::simulation::report::Reached;
use nixie_tests::simulation::{Settings, run, run_all};
use nixie_tests::world::{ROUTE, World};

const SECOND: Duration = Duration::from_secs(1);
const CHAIN: &str = r#"
[routes.chain]
types = ["C"]
timeout = "45s"
steps = [{ name = "a", url = "http://service/a" }, { name = "b", url = "http://service/b" }]
"#;

fn idempotent() -> String {
    format!("{ROUTE}idempotent = true\n")
}

fn calls_to(world: &World, end: &str) -> usize {
    world.service.calls().iter().filter(|seen| seen.request.url.ends_with(end)).count()
}

#[test]
fn the_promises_hold_through_every_fault_and_every_hard_state_is_reached() {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let report = run_all(0..200, Settings { messages: 20, trace: false }, threads, 3);
    assert!(report.failures.is_empty(), "{report}");
    let missed: Vec<_> = Reached::ALL.iter().filter(|state| report.times(**state) < 2).collect();
    assert!(missed.is_empty(), "the simulation hardly reached {missed:?}\n{report}");
}

#[test]
fn a_seed_replays_event_for_event_and_no_two_are_alike() {
    let settings = Settings { messages: 20, trace: false };
    let runs = || (0..8).map(|seed| run(seed, settings)).collect::<Vec<_>>();
    let first = runs();
    assert_eq!(first, std::thread::scope(|scope| scope.spawn(runs).join().unwrap()));
    assert!(first.windows(2).all(|pair| pair[0].digest != pair[1].digest));
}
