//! The benchmarks, which `make bench` runs. The argument picks a section, which prints Markdown tables.
#![allow(clippy::unwrap_used, reason = "a benchmark that cannot run should stop")]

mod commands;
mod cost;
mod functions;
mod host;
mod lines;
mod lists;
mod measure;
mod rig;
mod routes;
mod samples;
mod screens;

fn main() {
    let section = std::env::args().nth(1).unwrap_or_default();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    match &*section {
        "screens" => screens::run(),
        "cost" => cost::run(),
        "functions" => runtime.block_on(functions::run()),
        "commands" => runtime.block_on(commands::run()),
        "routes" => runtime.block_on(routes::run()),
        "lines" => runtime.block_on(lines::run()),
        "lists" => runtime.block_on(lists::run()),
        _ => panic!(
            "there is no section {section}; choose from screens, cost, functions, commands, routes, lines and lists"
        ),
    }
}
