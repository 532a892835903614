//! Timing, reading a process's figures from Linux, and printing tables.

use std::time::{Duration, Instant};

pub async fn timed<T>(work: impl Future<Output = T>) -> (Duration, T) {
    let started = Instant::now();
    let value = work.await;
    (started.elapsed(), value)
}

pub fn percentile(mut times: Vec<Duration>, percent: usize) -> Duration {
    times.sort();
    times[(times.len() - 1) * percent / 100]
}

pub async fn median(runs: usize, mut run: impl AsyncFnMut() -> Duration) -> Duration {
    let mut times = Vec::new();
    for _ in 0..runs {
        times.push(run().await);
    }
    percentile(times, 50)
}

/// The median for each of `N` contenders, who take turns so that a slow spell of the machine falls on all of them.
pub async fn in_turns<const N: usize>(turns: usize, mut run: impl AsyncFnMut(usize) -> Duration) -> [Duration; N] {
    let mut times = [const { Vec::new() }; N];
    for turn in 0..turns * N {
        times[turn % N].push(run(turn % N).await);
    }
    times.map(|times| percentile(times, 50))
}

/// Summed over its threads.
pub fn cpu_time(pid: u32) -> Duration {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap();
    let stats = threads.filter_map(|thread| std::fs::read_to_string(thread.ok()?.path().join("schedstat")).ok());
    Duration::from_nanos(stats.map(|stat| stat.split(' ').next().unwrap().parse::<u64>().unwrap()).sum())
}

/// In megabytes.
pub fn peak_memory(pid: u32) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6
}

pub fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

/// To about three figures.
pub fn figure(value: f64) -> String {
    format!("{value:.*}", if value < 1.0 { 2 } else { usize::from(value < 100.0) })
}

pub fn show(time: Duration) -> String {
    if time.as_secs() >= 2 {
        format!("{} s", figure(time.as_secs_f64()))
    } else {
        format!("{} ms", figure(millis(time)))
    }
}

pub fn heading(title: &str, columns: &[&str]) {
    println!("\n| {title} | {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len() + 1));
}

pub fn row(label: &str, cells: impl IntoIterator<Item = String>) {
    println!("| {label} | {} |", cells.into_iter().collect::<Vec<_>>().join(" | "));
}
