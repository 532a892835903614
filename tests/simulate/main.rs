//! Runs the simulation over many seeds, or replays one.
#![allow(clippy::unwrap_used, reason = "a test's helper fails the test")]

#[path = "../src/simulation/mod.rs"]
mod simulation;

use std::process::ExitCode;

use simulation::Settings;

const USAGE: &str = "Usage: nixie-simulate [--seeds 10000] [--from 0] [--messages 100] [--threads 1] [--failures 10]
       nixie-simulate --seed SEED [--messages 100] [--trace]";

fn main() -> ExitCode {
    let (mut from, mut seeds, mut threads, mut failures) = (0, 10_000, 1, 10);
    let mut settings = Settings { messages: 100, trace: false };
    let mut arguments = std::env::args().skip(1);
    while let Some(flag) = arguments.next() {
        if flag == "--trace" {
            settings.trace = true;
            continue;
        }
        match (&*flag, arguments.next().and_then(|value| value.parse::<u32>().ok())) {
            ("--seed", Some(seed)) => (from, seeds) = (seed.into(), 1),
            ("--from", Some(seed)) => from = seed.into(),
            ("--seeds", Some(count @ 1..)) => seeds = count.into(),
            ("--messages", Some(count)) => settings.messages = count as usize,
            ("--threads", Some(count @ 1..)) => threads = count as usize,
            ("--failures", Some(count @ 1..)) => failures = count as usize,
            _ => {
                eprintln!("{USAGE}");
                return ExitCode::from(2);
            }
        }
    }
    let report = simulation::run_all(from..from + seeds, settings, threads, failures);
    println!("{report}");
    if report.failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
