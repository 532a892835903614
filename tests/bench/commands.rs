//! Every command at a usual size and at ten times that, and moving messages beside replay-aws-dlq.

use std::time::Duration;

use nixie_core::text::thousands;
use nixie_core::wire::message::Message;
use nixie_tests::service::answer;
use nixie_tests::stack::{PATIENCE, Stack, run as run_command};
use nixie_tests::world::until;
use serde_json::json;

use crate::measure::{figure, heading, row, show, timed};
use crate::rig::{Rig, tool};
use crate::samples::{TYPE, document};

const USUAL: usize = 100;
const MOVED: usize = 1000;

pub async fn run() {
    let (small, large) = (time_commands(USUAL).await, time_commands(USUAL * 10).await);
    heading("Command", &[&format!("{USUAL} records"), &format!("{} records", thousands(USUAL * 10))]);
    for ((label, small), (_, large)) in small.into_iter().zip(large) {
        row(&format!("`{label}`"), [small, large].map(show));
    }
    move_messages().await;
}

async fn time_commands(records: usize) -> Vec<(&'static str, Duration)> {
    let stack = Rig::new("commands").await.stack;
    stack.service.always(answer(409, "Record 7 is taken"));
    let names: Vec<_> = (0..records).map(|n| format!("{n}.xml")).collect();
    let files: Vec<_> = names.iter().map(|name| stack.file(name, document(4096))).collect();
    // Or the functions would take the cores from the command that is being timed.
    enable_sending(&stack, false).await;
    let (sending, ids) = timed(stack.nixie(&[&["send", "--type", TYPE], &files[..]].concat())).await;
    let ids = ids.ok();
    enable_sending(&stack, true).await;
    stack.lists("", records).await;
    stack.service.always(answer(200, "<Response IsTransactionSuccessful=\"1\"/>"));

    let mut times = vec![("send FILE...", sending)];
    for line in [
        "config check nixie.toml --sample 0.xml",
        "config show",
        "list",
        "list body:absent",
        "groups",
        "show ID",
        "export",
        "routes",
        "doctor",
        "note ID --text x",
        "resend ID --set record-number=8 --wait",
        "resend --query status:409 --set record-number=8 --dry-run",
        "archive --query status:409 --wait",
        "restore --query status:409 --wait",
        "resend --query status:409 --set record-number=8 --rate 1000 --wait",
        "jobs",
        "log",
    ] {
        let mut words: Vec<_> =
            line.split(' ').map(|word| if word == "ID" { ids.lines().next().unwrap() } else { word }).collect();
        if line.ends_with("--wait") {
            words.extend(["--reason", "bench", "--yes"]);
        }
        let (taken, ran) = timed(stack.nixie(&words)).await;
        ran.ok();
        times.push((line, taken));
    }
    assert_eq!(stack.service.count_of(200), records);
    times
}

pub async fn enable_sending(stack: &Stack, enabled: bool) {
    let function = json!({ "FunctionName": stack.outputs["SendFunctionName"] });
    let mappings = stack.call("lambda", "list_event_source_mappings", function).await;
    for mapping in mappings["EventSourceMappings"].as_array().unwrap() {
        stack
            .call("lambda", "update_event_source_mapping", json!({ "UUID": mapping["UUID"], "Enabled": enabled }))
            .await;
    }
}

async fn move_messages() {
    let stack = Rig::new("move").await.stack;
    let (dead, home) = (stack.create_queue("dead").await, stack.create_queue("home").await);
    let messages = vec![Message::new(document(4096)); MOVED];
    let arrived = async |count| {
        until("all have arrived", PATIENCE, async || {
            (stack.ports.queues.describe(&home).await.unwrap().visible == count).then_some(())
        })
        .await
    };

    stack.enqueue(&dead, &messages).await;
    let (import, ran) = timed(stack.nixie(&["import", &dead, "--return-to", &home, "--yes"])).await;
    ran.ok();
    let (give_back, ran) =
        timed(stack.nixie(&["resend", "--query", "state:failed", "--rate", "100000", "--yes", "--wait"])).await;
    ran.ok();
    arrived(MOVED).await;

    stack.enqueue(&dead, &messages).await;
    let mut replay = tokio::process::Command::new("node");
    replay
        .arg(tool("node-peers/dist/replay.js"))
        .args([&stack.environment[0].1, &dead, &home])
        .stdout(std::process::Stdio::null());
    // It then waits 20 s on the empty queue, which is not counted.
    let (peer, ()) = timed(async {
        tokio::select! { ran = run_command(replay) => panic!("it ended early: {ran:?}"), () = arrived(MOVED * 2) => {} }
    })
    .await;

    heading(&format!("Moving {} messages of 4 KB", thousands(MOVED)), &["Time", "replay-aws-dlq ÷ this"]);
    for (label, time) in [
        ("replay-aws-dlq", peer),
        ("`nixie import`, until all are recorded", import),
        ("`nixie resend`, returning them all", give_back),
    ] {
        row(label, [show(time), figure(peer.div_duration_f64(time))]);
    }
}
