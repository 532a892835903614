//! The benchmarks, which `make bench` runs. Each section prints Markdown tables; the arguments pick sections.
#![allow(clippy::unwrap_used, reason = "a benchmark that cannot run should stop")]

mod commands;
mod cost;
mod functions;
mod host;
mod lists;
mod measure;
mod rig;
mod samples;
mod screens;

const SECTIONS: [&str; 5] = ["screens", "cost", "functions", "commands", "lists"];

fn main() {
    let asked: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    assert!(asked.iter().all(|name| SECTIONS.contains(&&**name)), "the sections are {SECTIONS:?}");
    let runtime = tokio::runtime::Runtime::new().unwrap();
    for section in SECTIONS.into_iter().filter(|name| asked.is_empty() || asked.iter().any(|each| each == name)) {
        match section {
            "screens" => screens::run(),
            "cost" => cost::run(),
            "functions" => runtime.block_on(functions::run()),
            "commands" => runtime.block_on(commands::run()),
            _ => runtime.block_on(lists::run()),
        }
    }
}
