//! Ordinary slips at the command line.

use std::process::Stdio;

use nixie_core::wire::message::Message;
use nixie_tests::service::answer;
use nixie_tests::stack::Stack;
use nixie_tests::world::ROUTE;
use serde_json::json;

#[tokio::test]
async fn a_rejected_edit_shows_in_every_later_dry_run_until_it_is_dropped() {
    let stack = Stack::new("original").await;
    stack.service.always(answer(422, "No"));
    stack.configure(&format!("{ROUTE}fields = [{{ name = 'grade', path = '$.grades[*]' }}]")).await;
    let mut ids = Vec::new();
    for n in 0..3 {
        ids.push(stack.send("T", &format!(r#"{{"n":{n},"unit":"g","grades":["Mild","SEVERE"]}}"#)).await);
    }
    stack.lists("state:failed", 3).await;
    let all = async |more: &[&str]| stack.nixie(&[&["resend", "--query", "state:failed"], more].concat()).await;
    let slip = ["--replace", "grade", "SEVERE", "MILD"];
    assert!(all(&[&slip[..], &["--dry-run"]].concat()).await.ok().contains("SEVERE → MILD ×3"));
    all(&[&slip[..], &["--yes", "--wait"]].concat()).await.fails(1, "3 of 3 records not delivered");

    let next = all(&["--set-path", "$.unit", "mg", "--dry-run"]).await.ok();
    for words in ["g → mg ×3", "SEVERE → MILD ×3", "An earlier edit stays in 3 records. --from-original"] {
        assert!(next.contains(words), "{next}");
    }
    assert_eq!(all(&["--dry-run", "--json"]).await.json()[0]["changes_from_original"][0]["before"], "SEVERE");
    stack.nixie(&["edit", &ids[0], "--set-all", "grade", "NONE", "--yes"]).await.ok();
    assert!(stack.nixie(&["show", &ids[0]]).await.ok().contains("Edited      SEVERE → NONE"));

    stack.service.always(answer(200, ""));
    all(&["--set-path", "$.unit", "mg", "--from-original", "--yes", "--wait"]).await.ok();
    let expected = (0..3).map(|n| format!(r#"{{"n":{n},"unit":"mg","grades":["Mild","SEVERE"]}}"#));
    assert_eq!(stack.service.accepted(), expected.collect::<Vec<_>>());
}

#[tokio::test]
async fn a_closed_pipe_hides_no_failure_and_a_shorter_retention_asks_first() {
    let stack = Stack::new("shorter").await;
    stack.service.always(answer(422, "No"));
    stack.configure(&format!("retention = '25y'\n{ROUTE}")).await;
    let id = stack.send("T", "x").await;
    stack.reaches(&id, "failed").await;
    for (command, code) in [(&["resend", "--query", "state:failed", "--yes", "--wait"][..], 1), (&["list"], 0)] {
        let mut child = stack.command(command).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        drop(child.stdout.take());
        assert_eq!(child.wait().await.unwrap().code(), Some(code), "{command:?}");
    }

    stack.nixie(&["archive", &id, "--yes"]).await.ok();
    let file =
        stack.file("shorter.toml", format!("retention = '1s'\n{ROUTE}").replace("http://service", &stack.service_url));
    let apply = async |more: &[&str]| stack.nixie(&[&["config", "apply", file], more].concat()).await;
    apply(&["--dry-run"]).await.fails(0, "~ retention: \"25y\" → \"1s\"");
    for more in [&[][..], &["--yes"], &["--reason", "Tidying"]] {
        apply(more).await.fails(1, "to delete 1 record, add --yes and --reason");
    }
    assert!(stack.nixie(&["config", "show"]).await.ok().contains("25y"));
    apply(&["--yes", "--reason", "Tidying"]).await.ok();
}

#[tokio::test]
async fn import_refuses_a_live_queue_and_one_that_could_not_be_returned_and_lists_a_group_in_order() {
    let stack = Stack::deploy("typo", "", &["ReturnQueueArns="]).await;
    let (live, dead) = (stack.create_queue("orders.fifo").await, stack.create_queue("orders-dlq.fifo").await);
    let policy =
        json!({ "deadLetterTargetArn": stack.ports.queues.describe(&dead).await.unwrap().arn, "maxReceiveCount": 5 });
    let attributes = json!({ "QueueUrl": live, "Attributes": { "RedrivePolicy": policy.to_string() } });
    stack.call("sqs", "set_queue_attributes", attributes).await;
    let message = |n: u8| Message {
        group: Some("g".into()),
        deduplication_id: Some(n.to_string()),
        ..Message::new(n.to_string())
    };
    stack.enqueue(&live, &[message(0)]).await;
    stack.enqueue(&dead, &(0..25).map(message).collect::<Vec<_>>()).await;

    stack.nixie(&["import", &live, "--yes"]).await.fails(1, "orders-dlq.fifo?");
    for more in ["--dry-run", "--yes"] {
        stack.nixie(&["import", &dead, more]).await.fails(1, "the stack may not send to this queue");
    }
    assert_eq!(stack.ports.queues.describe(&live).await.unwrap().visible, 1);
    stack.nixie(&["import", &dead, "--yes", "--force"]).await.ok();
    stack.lists("state:failed", 25).await;
    let listed = stack.nixie(&["list", "--json"]).await.json();
    let ids: Vec<_> = listed.iter().map(|record| record["id"].as_str().unwrap()).collect();
    for at in [0, 1, 12, 24] {
        assert_eq!(stack.nixie(&["show", ids[at], "--body"]).await.ok(), at.to_string());
    }
    stack.nixie(&["resend", ids[0], "--to", &live, "--dry-run"]).await.fails(1, "no record would go ahead");
}
