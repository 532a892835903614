//! Many records, or many clients, through the command line.

use futures::future::join_all;
use nixie_tests::service::answer;
use nixie_tests::stack::{PATIENCE, Stack};
use nixie_tests::world::{ROUTE, job_at_rest, until};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::{send_numbered, size};

/// With `count` failed records, and a service that accepts only repaired ones.
async fn failed(name: &str, count: usize) -> Stack {
    let stack = Stack::new(name).await;
    stack.configure(&format!("{ROUTE}fields = [{{ name = \"unit\", path = \"$.unit\" }}]")).await;
    stack.service.script(|request| match request.text().contains("good") {
        true => answer(200, ""),
        false => answer(422, format!("=Bad unit in result {}\u{1b}[2J\u{9b}", request.text().len())),
    });
    send_numbered(&stack, 0..count).await;
    stack.settle().await;
    stack.lists("", count).await;
    stack
}

#[tokio::test]
async fn a_bulk_resend_into_a_service_that_still_rejects_stops_at_its_canaries() {
    let stack = failed("canaries", 300).await;
    let groups = stack.nixie(&["groups", "--json"]).await.json();
    assert_eq!((groups.len(), &groups[0]["count"]), (1, &json!(300)));
    let query = groups[0]["query"].as_str().unwrap();
    for verb in ["resend", "archive"] {
        stack.nixie(&[verb, "--query", query]).await.fails(1, "nothing was changed");
        stack.nixie(&[verb, "7"]).await.fails(1, "nothing was changed");
    }
    let dry_run = stack.nixie(&["resend", "--query", query, "--set", "unit=good", "--dry-run"]).await.ok();
    assert!(
        dry_run.contains("unit: bad → good") && dry_run.contains("Would repair 300 records, 300 with a change."),
        "{dry_run}"
    );
    assert_eq!(stack.service.count(), 300);

    stack.nixie(&["resend", "--query", query, "--yes", "--wait"]).await.fails(1, "the job is paused");
    let job = stack.nixie(&["jobs", "--json"]).await.json().remove(0);
    assert_eq!([&job["state"], &job["failed"], &job["not_reached"]], [&json!("paused"), &json!(5), &json!(295)]);
    assert!(stack.nixie(&["jobs", "cancel", job["id"].as_str().unwrap()]).await.ok().contains("is cancelled"));
    assert_eq!(stack.service.count(), 305);

    // Far more than a pipe holds, to a reader that takes one line and goes.
    let mut export = stack.command(&["export"]).spawn().unwrap();
    BufReader::new(export.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    let mut list = stack.command(&["list"]).spawn().unwrap();
    drop(list.stdout.take());
    for ended in [export.wait_with_output().await.unwrap(), list.wait_with_output().await.unwrap()] {
        assert_eq!((ended.status.code(), &*ended.stderr), (Some(0), &b""[..]));
    }
}

#[tokio::test]
async fn a_bulk_repair_delivers_each_once_though_the_client_and_a_function_are_killed() {
    let total = size("NIXIE_BULK_SIZE", 300);
    let stack = failed("repair", total).await;
    let mut client =
        stack.command(&["resend", "--query", "unit:bad", "--set", "unit=good", "--yes", "--wait"]).spawn().unwrap();
    let said = BufReader::new(client.stderr.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    assert!(said.contains("safe to close"), "{said}");
    client.kill().await.unwrap();
    until("a third are delivered", PATIENCE * 3, async || (stack.service.count_of(200) > total / 3).then_some(()))
        .await;
    assert!(stack.kill("resend").await > 0);

    let job = job_at_rest(&stack.operator, said.split(' ').nth(1).unwrap(), PATIENCE * 6).await;
    let mut accepted = stack.service.accepted();
    accepted.dedup();
    assert_eq!((job.succeeded, accepted.len(), stack.service.count()), (total, total, total * 2));
}

#[tokio::test]
async fn six_clients_repairing_one_version_give_one_post_and_five_refusals() {
    let stack = failed("race", 1).await;
    let repair = ["resend", "0", "--if-version", "1", "--set", "unit=good", "--yes"];
    let (accepted, refused): (Vec<_>, _) =
        join_all([0; 6].map(|_| stack.nixie(&repair))).await.into_iter().partition(|ran| ran.code == 0);
    refused.into_iter().for_each(|ran| ran.fails(1, "someone else changed it first"));
    stack.reaches("0", "resolved").await;
    assert_eq!((accepted.len(), stack.service.count()), (1, 2));
}

#[tokio::test]
async fn notes_archives_and_exports_cover_closed_records_and_keep_text_as_text() {
    let stack = failed("audit", 3).await;
    stack.nixie(&["note", "0", "--text", "@SUM(A1)"]).await.ok();
    stack.nixie(&["archive", "--query", "-id:2", "--reason", "Entered twice", "--yes"]).await.ok();
    stack.nixie(&["restore", "1"]).await.ok();
    let listed = stack.nixie(&["list", "-id:2", "--json"]).await.json();
    assert_eq!((listed.len(), &listed[0]["id"]), (1, &json!("1")));

    let exported = stack.nixie(&["export"]).await.json();
    let archived = exported.iter().find(|record| record["state"] == "archived").unwrap();
    assert_eq!(
        (exported.len(), &archived["history"][2]["reason"], &archived["original"]),
        (3, &json!("Entered twice"), &json!(r#"{"n":0,"unit":"bad"}"#))
    );
    let csv = stack.nixie(&["export", "id:0", "--format", "csv"]).await.ok();
    assert!(
        csv.lines().count() == 4
            && csv.contains("\"'@SUM(A1)\"")
            && csv.contains("\"'=Bad unit")
            && !csv.contains("\"=Bad"),
        "{csv}"
    );
    for arguments in [
        &["list"][..],
        &["show", "0"],
        &["show", "0", "--json"],
        &["export"],
        &["export", "--format", "csv"],
        &["groups"],
    ] {
        assert!(!stack.nixie(arguments).await.ok().contains(['\u{1b}', '\u{9b}']), "{arguments:?}");
    }
}

#[tokio::test]
async fn worksheets_and_computed_edits_each_run_as_one_job() {
    let total = size("NIXIE_BULK_SIZE", 20);
    let stack = failed("sheets", total).await;
    assert_eq!(stack.nixie(&["list", "--count"]).await.ok().trim(), total.to_string());
    for name in ["out.xlsx", "out.csv"] {
        stack.nixie(&["worksheet", "--output", name]).await.ok();
        stack.nixie(&["worksheet", "--output", name]).await.fails(1, "cannot write a new file");
        stack.nixie(&["resend", "--from", name, "--yes"]).await.fails(1, "has a new value");
    }
    stack
        .nixie(&["resend", "--from", stack.file("odd.csv", "id,unti\n0,x\n"), "--yes"])
        .await
        .fails(1, "did you mean `unit`");
    let reshape = ["--compute", "$.n", "value|string", "--append", "$", r#""good":true"#, "--rename", "$.unit", "u"];
    stack.nixie(&[&["resend", "--query", "id:0,1", "--yes", "--wait"], &reshape[..]].concat()).await.ok();
    assert_eq!(stack.service.accepted()[0], r#"{"n":"0","u":"bad","good":true}"#);

    let rows: String = (1..total).map(|n| format!("{n};1;good {n}\r\n")).collect();
    let sheet = stack.file("back.csv", format!("Id;Version;Unit\r\n{rows}"));
    let ran = stack.nixie(&["resend", "--from", sheet, "--rate", "1000", "--yes", "--wait"]).await;
    assert!(ran.stderr.contains("row 2: 1 has changed"), "{ran:?}");
    let accepted = stack.service.accepted();
    assert!((2..total).all(|n| accepted.binary_search(&format!(r#"{{"n":{n},"unit":"good {n}"}}"#)).is_ok()));
    assert_eq!(accepted.len(), total);
}
