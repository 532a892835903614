//! Scenarios that need no Lambda, IAM or CloudFormation.

use std::sync::Arc;

use nixie_core::wire::message::{MAX_BYTES, Message};
use nixie_sample::{Partner, documents, story};
use nixie_tests::service::answer;
use nixie_tests::stack::{PATIENCE, Stack};
use nixie_tests::world::until;
use serde_json::json;

use crate::contract;
use crate::engine::dead_letters::ten_attributes;
use crate::engine::noise;

#[tokio::test]
async fn the_adapters_keep_the_contract() {
    let stack = Stack::new("contract").await;
    contract::table(&*stack.ports.table, &stack.name).await;
    contract::queues(
        &*stack.ports.queues,
        &stack.create_queue("plain").await,
        &stack.create_queue("ordered.fifo").await,
    )
    .await;
    contract::blobs(&*stack.ports.blobs, &stack.name).await;
}

#[tokio::test]
async fn a_taken_record_number_is_captured_repaired_and_resolved() {
    let (stack, partner) = (Stack::new("story").await, Arc::new(Partner::new()));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    stack.configure(&story::config(&format!("http://{}", listener.local_addr().unwrap()))).await;
    tokio::spawn(nixie_sample::serve(partner.clone(), listener));
    let posted =
        || partner.received().into_iter().map(|received| String::from_utf8(received.body).unwrap()).collect::<Vec<_>>();

    // As a Windows tool saves it. The partner has no record 9 to update.
    let saved = |document: String| format!("\u{feff}{}", document.replace('\n', "\r\n"));
    let original = saved(documents::consultation("S-1001", "Update", 9));
    let sent = stack
        .nixie(&["send", "--type", "ConsultationCompleted", "--group", "S-1001", stack.file("visit.xml", &original)])
        .await;
    let id = sent.ok().trim().to_owned();
    let record = stack.reaches(&id, "failed").await;
    assert_eq!(
        [&record["status"], &record["attempts"], &record["type"]],
        [&json!(404), &json!(1), &json!("ConsultationCompleted")]
    );
    assert!(record["failed_at"].as_str().unwrap().ends_with('Z') && record["fields"]["record-number"] == "9");
    assert!(stack.nixie(&["show", &id, "--response"]).await.ok().contains("IsTransactionSuccessful=\"0\""));
    stack.settle().await;
    assert_eq!(posted(), [&*original]);

    let resend = async |more: &[&str]| {
        stack.nixie(&[&["resend", &id, "--yes", "--wait", "--reason", "Checked with the site"], more].concat()).await
    };
    resend(&[]).await.fails(1, "is now failed after 2 attempts");
    resend(&["--set", "record-number=four"]).await.fails(1, "Record Number must be a whole number");
    resend(&["--if-version", "1"]).await.fails(1, "someone else changed it first");
    resend(&["--set", "transaction-type=Insert", "--set", "record-number=2"]).await.fails(1, "after 3 attempts");
    assert_eq!(stack.nixie(&["list", "--json", "status:409", "record-number:2"]).await.json()[0]["id"], id);
    resend(&["--set", "record-number=4"]).await.ok();

    let edited = |number| saved(documents::consultation("S-1001", "Insert", number));
    assert_eq!(posted(), [original.clone(), original.clone(), edited(2), edited(4)]);
    assert_eq!(stack.nixie(&["show", &id, "--original"]).await.ok(), original);
    assert_eq!(stack.nixie(&["show", &id, "--body"]).await.ok(), edited(4));
    let history = stack.reaches(&id, "resolved").await["history"].clone();
    assert_eq!(
        [&history[5]["kind"], &history[5]["reason"], &history[6]["kind"]],
        ["resent", "Checked with the site", "delivered"]
    );
    assert!(history[5]["actor"].as_str().is_some_and(|actor| !actor.is_empty()));
    stack.lists("route:consultation", 0).await;
}

#[tokio::test]
async fn a_message_of_the_full_size_survives_capture_and_a_whole_repair() {
    let stack = Stack::new("large").await;
    stack.configure("[routes.large]\ntypes = [\"Large\"]\nurl = \"http://service/\"").await;
    stack.service.always(answer(422, b"\x00\x9f\xff"));
    let (body, repaired) = (format!("x{}", noise(MAX_BYTES - 80)), format!("x{}", noise(MAX_BYTES - 1)));
    let id = stack.send("Large", &body).await;
    stack.reaches(&id, "failed").await;
    assert_eq!(stack.command(&["show", &id, "--response"]).output().await.unwrap().stdout, b"\x00\x9f\xff");
    stack.service.always(answer(200, ""));
    stack.nixie(&["resend", &id, "--yes", "--wait", "--body-file", stack.file("repaired", &repaired)]).await.ok();
    assert!(
        stack.service.bodies() == [&*body, &repaired] && stack.nixie(&["show", &id, "--original"]).await.ok() == body
    );
}

#[tokio::test]
async fn a_wrong_password_heals_once_it_is_corrected_and_no_echo_of_it_is_kept() {
    let stack = Stack::new("login").await;
    let secret = stack.set_secret(r#"{"username":"site","password":"wr0ng-one"}"#).await;
    let settings = format!(
        "auth = {{ kind = \"basic\", secret = \"{secret}\" }}\nretries = {{ first_delay = \"1s\", max_delay = \"2s\" }}"
    );
    stack.configure(&format!("[routes.login]\ntypes = [\"Login\"]\nurl = \"http://service/\"\n{settings}")).await;
    stack.service.script(|request| match request.header("Authorization").unwrap() {
        right @ "Basic c2l0ZTpyMWdodC1vbmU=" => answer(409, format!("Taken, r1ght-one, {right}")),
        wrong => answer(401, format!("Not wr0ng-one, {wrong}")),
    });
    let id = stack.send("Login", "a private body").await;
    let down = async || {
        Some(stack.nixie(&["routes", "--json"]).await.json().remove(0)).filter(|route| route["health"] == "down")
    };
    assert_eq!(until("the route is down", PATIENCE, down).await["latest_error"], "Not [redacted], Basic [redacted]");
    stack.set_secret(r#"{"username":"site","password":"r1ght-one"}"#).await;
    assert_eq!(stack.reaches(&id, "failed").await["reason"], "Taken, [redacted], Basic [redacted]");

    let mut everything = stack.nixie(&["export", &format!("id:{id}")]).await.ok();
    if !stack.outputs.is_empty() {
        let logs = stack.log("send") + &stack.log("capture");
        assert!(logs.contains(&id) && !logs.contains("a private body"));
        everything += &logs;
    }
    assert!(["wr0ng", "r1ght", "c2l0ZTp"].iter().all(|secret| !everything.contains(secret)), "{everything}");
}

#[tokio::test]
async fn imported_messages_come_back_identical() {
    let stack = Stack::new("import").await;
    let (dead, home) = (stack.create_queue("dead").await, stack.create_queue("home").await);
    let mut messages = [Message::new(noise(MAX_BYTES)), Message::new("\"".repeat(900_000)), ten_attributes()];
    stack.enqueue(&dead, &messages).await;
    stack.nixie(&["import", &dead]).await.fails(1, "add --yes");
    assert_eq!(stack.nixie(&["import", &dead, "--dry-run", "--json"]).await.json()[0]["messages"], 3);
    assert_eq!(stack.nixie(&["import", &dead, "--return-to", &home, "--yes", "--json"]).await.json()[0]["imported"], 3);
    assert!(stack.is_empty(&dead).await);

    let query = format!("source:{}-dead", stack.name);
    stack.lists(&query, 3).await;
    stack.nixie(&["resend", "--query", &query, "--yes", "--wait"]).await.ok();
    let mut returned: Vec<_> = stack.take(&home, 3).await.into_iter().map(|received| received.message).collect();
    returned.sort_by_key(Message::size);
    messages.sort_by_key(Message::size);
    assert!(returned == messages);
    stack.lists(&format!("{query} state:returned"), 3).await;
}
