//! The operator's side as the table grows, with 20 ms added to each request.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use nixie_core::text::thousands;
use nixie_core::time::{DAY, Time};
use nixie_core::wire::format::encode;
use nixie_engine::ports::{Expect, Item, Put};
use nixie_engine::store::keys;
use nixie_tests::pty::Pty;
use nixie_tests::stack::{built, run as run_command};
use portable_pty::CommandBuilder;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::measure::{cpu_time, figure, heading, in_turns, median, peak_memory, row, show, timed};
use crate::rig::{Rig, peer_script, tool};
use crate::samples::{record, summary};

const SIZES: [usize; 3] = [1000, 100_000, 1_000_000];
const LOAD_TURNS: usize = 3;
const IDLE: Duration = Duration::from_secs(10);

pub async fn run() {
    let rig = Rig::new("lists").await;
    let columns = [
        "First line of `list`",
        "First screen",
        "Full load, TUI",
        "Full load, `groups`",
        "Full load, boto3",
        "TUI's peak memory (MB)",
        "Idle 10 s: bytes drawn",
        "requests",
        "CPU",
    ];
    heading("Open records", &columns);
    // No age on the screen comes near a whole day, at which it would be drawn again.
    let (start, mut loaded) = (rig.stack.operator.now() - DAY * 15 / 4, 0);
    let mut job = None;
    for size in SIZES {
        fill(&rig, loaded..size, start).await;
        loaded = size;
        let first_line = median(5, async || first_line(&rig).await).await;
        let first_screen = median(5, async || open_tui(&rig).1).await;
        let mut tui = load_tui(&rig, size).0;
        // The feed looks at the newest half minute of changes until it has grown old.
        tui.listen(Duration::from_secs(32));
        let pid = tui.child.process_id().unwrap();
        let before = (rig.requests.load(Ordering::Relaxed), cpu_time(pid));
        let drawn = tui.listen(IDLE);
        let idle = [
            figure(peak_memory(pid)),
            drawn.to_string(),
            (rig.requests.load(Ordering::Relaxed) - before.0).to_string(),
            show(cpu_time(pid).saturating_sub(before.1)),
        ];
        drop(tui);

        let loads = in_turns::<3>(LOAD_TURNS, async |contender| match contender {
            0 => load_tui(&rig, size).1,
            1 => load_groups(&rig, size).await,
            _ => load_with_boto3(&rig, size).await,
        })
        .await;
        row(&thousands(size), [first_line, first_screen].into_iter().chain(loads).map(show).chain(idle));
        if size == 100_000 {
            job = Some(submit_job(&rig).await);
        }
    }
    println!("\nSubmitting a job of 100,000 records, from the query to its acceptance, takes {}.", show(job.unwrap()));
}

/// Only the summaries, which are all that a list reads.
async fn fill(rig: &Rig, numbers: std::ops::Range<usize>, start: Time) {
    let put = |n: usize| {
        let record = record(summary(n, start + Duration::from_millis(n as u64 * 50)), "x");
        let (summary, detail) = (&record.summary, Some(encode(&record.detail)));
        let item = Item {
            key: keys::record(&summary.id),
            stamp: "0".into(),
            data: encode(summary),
            detail,
            changes: Some(keys::listed(summary)),
            ..Item::default()
        };
        Put::new(item, Expect::Anything)
    };
    let lots = stream::iter(numbers).map(put).chunks(100);
    lots.for_each_concurrent(4, async |puts| assert!(rig.stack.ports.table.put(&puts).await.unwrap())).await;
}

async fn first_line(rig: &Rig) -> Duration {
    let started = Instant::now();
    let mut list = rig.stack.command(&["list", "--json"]).spawn().unwrap();
    BufReader::new(list.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    let taken = started.elapsed();
    drop(list);
    let_reads_end(rig);
    taken
}

/// Reads that a killed client left behind would slow the next run.
fn let_reads_end(rig: &Rig) {
    let mut seen = usize::MAX;
    while std::mem::replace(&mut seen, rig.requests.load(Ordering::Relaxed)) != seen {
        std::thread::sleep(Duration::from_millis(600));
    }
}

/// And how long it took to show records.
fn open_tui(rig: &Rig) -> (Pty, Duration) {
    let_reads_end(rig);
    let mut command = CommandBuilder::new(built("nixie"));
    command.env("NIXIE_STACK", &rig.stack.name);
    rig.stack.environment.iter().for_each(|(name, value)| command.env(name, value));
    let started = Instant::now();
    let mut tui = Pty::run(command);
    tui.until("failed");
    (tui, started.elapsed())
}

/// And how long it took to hold all `size` records.
fn load_tui(rig: &Rig, size: usize) -> (Pty, Duration) {
    let (mut tui, first) = open_tui(rig);
    let started = Instant::now();
    tui.until(&format!("{} open", thousands(size)));
    (tui, first + started.elapsed())
}

async fn load_groups(rig: &Rig, size: usize) -> Duration {
    let (taken, listed) = timed(rig.stack.nixie(&["groups", "--json"])).await;
    assert_eq!(listed.json().iter().map(|group| group["count"].as_u64().unwrap()).sum::<u64>(), size as u64);
    taken
}

async fn load_with_boto3(rig: &Rig, size: usize) -> Duration {
    let mut peer = tokio::process::Command::new(tool("bench/bin/python"));
    peer.arg(peer_script("summaries.py")).arg(&rig.stack.outputs["TableName"]).envs(rig.stack.environment.clone());
    let (taken, counted) = timed(run_command(peer)).await;
    assert_eq!(counted.ok().trim(), size.to_string());
    taken
}

async fn submit_job(rig: &Rig) -> Duration {
    // At this rate it sends one record, and the cancel ends it.
    let (taken, ran) =
        timed(rig.stack.nixie(&["resend", "--query", "state:failed", "--rate", "0.001", "--reason", "bench", "--yes"]))
            .await;
    rig.stack.nixie(&["jobs", "cancel", ran.ok().trim()]).await.ok();
    taken
}
