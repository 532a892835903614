//! Existing dead-letter queues, attached and imported.

use std::time::Duration;

use nixie_core::wire::message::Message;
use nixie_tests::proxy::{self, Treatment};
use nixie_tests::stack::{PATIENCE, Stack, repository, run};
use nixie_tests::world::until;

use super::size;

async fn attach(stack: &Stack, dead: &str, home: &str) {
    let mut command = tokio::process::Command::new(repository().join("infra/local/stack.sh"));
    command.args(["attach", &stack.name]);
    for url in [dead, home] {
        command.arg(stack.ports.queues.describe(url).await.unwrap().arn);
    }
    run(command).await.ok();
}

#[tokio::test]
async fn twelve_fifo_messages_go_back_in_order_and_only_to_a_queue_that_was_granted() {
    let stack = Stack::deploy("fifo", "", &["ReturnQueueArns="]).await;
    let (dead, home) = (stack.create_queue("dead.fifo").await, stack.create_queue("home.fifo").await);
    let ungranted = stack.create_queue("other.fifo").await;
    stack.configure(&format!("[sources.pallets]\nqueue = \"{dead}\"\nreturn_to = \"{home}\"")).await;
    attach(&stack, &dead, &home).await;

    let message = |n| Message {
        group: Some("pallet-8".into()),
        deduplication_id: Some(format!("d-{n}")),
        ..Message::new(format!("step-{n}"))
    };
    let messages: Vec<_> = (1..=12).map(message).collect();
    // The home queue has just seen these ids, as it would have if its own consumer had failed on them.
    stack.enqueue(&home, &messages).await;
    stack.take(&home, 12).await;
    stack.enqueue(&dead, &messages).await;
    let ids = stack.lists("source:pallets", 12).await;

    stack
        .nixie(&["resend", &ids[0], "--to", &ungranted, "--yes"])
        .await
        .fails(1, "the stack may not send to this queue");
    stack.nixie(&["resend", "--query", "source:pallets", "--yes", "--wait"]).await.ok();
    let returned: Vec<_> = stack
        .take(&home, 12)
        .await
        .into_iter()
        .map(|received| (received.message.body, received.message.group))
        .collect();
    assert_eq!(returned, messages.into_iter().map(|message| (message.body, message.group)).collect::<Vec<_>>());
}

#[tokio::test]
async fn an_import_that_is_killed_twice_ends_with_every_record_and_an_empty_queue() {
    let (stack, total) = (Stack::new("drain").await, size("NIXIE_BULK_SIZE", 1000));
    let dead = stack.create_queue("dead").await;
    stack.enqueue(&dead, &(0..total).map(|n| Message::new(n.to_string())).collect::<Vec<_>>()).await;
    for left in [total * 9 / 10, total * 6 / 10] {
        let mut import = stack.command(&["import", &dead, "--yes"]).spawn().unwrap();
        until("the import is under way", PATIENCE, async || {
            (stack.ports.queues.describe(&dead).await.unwrap().visible < left).then_some(())
        })
        .await;
        import.kill().await.unwrap();
    }
    stack.nixie(&["import", &dead, "--yes"]).await.ok();
    assert!(
        stack.ports.queues.receive(&dead, Duration::ZERO, None).await.unwrap().is_empty()
            && stack.is_empty(&dead).await
    );
    stack.settle().await;
    assert_eq!(stack.nixie(&["list", "--json"]).await.json().len(), total);
}

#[tokio::test]
async fn a_lost_reply_to_a_return_gives_one_copy_and_an_unknown_record() {
    let lose = |body: &[u8]| {
        let is_return = String::from_utf8_lossy(body).contains(r#""MessageBody":"order-7""#);
        if is_return { Treatment::DropReply } else { Treatment::Pass }
    };
    let sqs = proxy::start(&std::env::var("AWS_ENDPOINT_URL").unwrap(), lose).await;
    let stack = Stack::deploy("lost", &format!("SQS={sqs}"), &[]).await;
    let (dead, home) = (stack.create_queue("dead").await, stack.create_queue("home").await);
    stack.enqueue(&dead, &[Message::new("order-7")]).await;
    stack.nixie(&["import", &dead, "--return-to", &home, "--yes"]).await.ok();
    let id = stack.lists("", 1).await.remove(0);

    stack.nixie(&["resend", &id, "--yes"]).await.fails(1, "is now unknown");
    stack.settle().await;
    assert_eq!(stack.ports.queues.describe(&home).await.unwrap().visible, 1);
    stack.nixie(&["resend", &id, "--yes"]).await.fails(1, "--may-duplicate");
    stack.nixie(&["confirm", &id, "--delivered"]).await.ok();
    stack.reaches(&id, "returned").await;
}
