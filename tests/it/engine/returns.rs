//! Where dead letters go back to, and what is seen of them afterwards.

use std::time::Duration;

use nixie_core::action::command::{Action, Control, Pace, Resend};
use nixie_core::job::{JobState, Stopped};
use nixie_core::record::State;
use nixie_core::time::{DAY, HOUR, MINUTE};
use nixie_core::wire::message::{Message, Received};
use nixie_engine::capture::CaptureStage;
use nixie_memory::QueueSettings;
use nixie_memory::poller::poll_once;
use nixie_tests::world::{World, job_at_rest, resend, until};

use super::SECOND;
use super::dead_letters::Pair;

/// 100 orders in an attached queue, whose consumer gives up on a message after 90 seconds.
async fn orders() -> (World, Pair) {
    let world = World::new("").await;
    let pair = Pair::new(&world, "orders");
    let redriven =
        QueueSettings { visibility: SECOND * 30, dead_letter_queue: Some("dead-orders"), ..QueueSettings::default() };
    world.stack.queues.create("orders", redriven);
    for n in 0..100 {
        pair.send(&world, Message::new(format!(r#"{{"n":{n},"qty":-3}}"#))).await;
    }
    pair.dead_letter(&world).await;
    (world, pair)
}

async fn consume(world: &World, pair: &Pair) -> usize {
    let batch = world.ports.queues.receive(&pair.queue, Duration::ZERO, None).await.unwrap();
    for received in &batch {
        world.ports.queues.delete(&pair.queue, std::slice::from_ref(&received.receipt_handle)).await.unwrap();
    }
    batch.len()
}

#[tokio::test(start_paused = true)]
async fn canaries_that_come_back_pause_the_job_and_ones_that_are_consumed_let_it_go_on() {
    let (world, pair) = orders().await;
    let id = world.start_job("", resend(&[("$.qty", "-4")]), Pace::default()).await;
    world.pass(SECOND * 90).await;
    assert_eq!(pair.dead_letter(&world).await.len(), 5);
    let job = job_at_rest(&world.operator, &id, MINUTE).await;
    assert_eq!((job.state, job.stopped, job.succeeded), (JobState::Paused, Some(Stopped::Bounced(5)), 5));

    world.operator.control_job(&id, Control::Resume, "").await.unwrap();
    world.pass(SECOND * 10).await;
    assert_eq!(consume(&world, &pair).await, 5);
    let job = job_at_rest(&world.operator, &id, SECOND * 40).await;
    assert_eq!((job.state, job.succeeded, job.bounced, job.unwatched), (JobState::Done, 100, 5, false));
    pair.dead_letter(&world).await;
    assert_eq!(world.operator.job(&id).await.unwrap().bounced, 95);
}

#[tokio::test(start_paused = true)]
async fn a_busy_queue_is_watched_for_as_long_as_its_redrive_takes_and_later_bounces_pause_too() {
    let (world, pair) = orders().await;
    let id = world.start_job("", resend(&[]), Pace { rate: 1.0, canaries: 5 }).await;
    world.pass(SECOND * 100).await;
    assert_eq!(consume(&world, &pair).await, 5);
    until("more have gone", MINUTE, async || (pair.messages(&world).len() > 5).then_some(())).await;
    pair.dead_letter(&world).await;
    let job = job_at_rest(&world.operator, &id, MINUTE).await;
    assert!(matches!(job.stopped, Some(Stopped::Bounced(_))) && job.succeeded < 20, "{job:?}");
}

#[tokio::test(start_paused = true)]
async fn a_job_says_so_when_it_cannot_see_and_an_import_keeps_each_messages_age() {
    let world = World::new("").await;
    let pair = Pair::new(&world, "orders");
    for (n, age) in [DAY * 3, DAY * 3, MINUTE, MINUTE, MINUTE, MINUTE, MINUTE].into_iter().enumerate() {
        let received = Received {
            id: format!("m{n}"),
            sent_at: world.operator.now() - age,
            message: Message::new("x"),
            ..Received::default()
        };
        world.stack.queues.place(&pair.dead, received, Duration::ZERO).unwrap();
    }
    world.operator.import(&pair.dead, Some("orders"), "", &|_| {}).await.unwrap();
    assert_eq!((world.list("since:2h").await.len(), world.list("until:2d").await.len()), (5, 2));
    assert_eq!(world.operator.full_record("m0").await.unwrap().history[0].words(), "imported");
    let job = job_at_rest(&world.operator, &world.start_job("", resend(&[]), Pace::default()).await, SECOND * 10).await;
    assert_eq!((job.succeeded, job.unwatched), (7, true));
}

#[tokio::test(start_paused = true)]
async fn a_message_that_its_framework_dead_letters_again_is_known_by_its_own_id() {
    let world = World::new("").await;
    let pair = Pair::new(&world, "billing");
    let headers = r#"{"NServiceBus.MessageId":"7","NServiceBus.FailedQ":"billing"}"#;
    let fail = async || {
        let message = Message::new("{}").with("NServiceBus.AmazonSQS.Headers", headers);
        let id = world.ports.queues.send(&pair.dead, &[message]).await.unwrap().remove(0).unwrap();
        poll_once(&CaptureStage::new(world.ports.clone()), &pair.dead, Duration::ZERO).await.unwrap();
        id
    };
    let first = fail().await;
    world.act(&first, resend(&[])).await.unwrap();
    assert_eq!(pair.messages(&world).len(), 1);
    assert_eq!(world.record(&fail().await).await.detail.origin.unwrap().earlier, Some(first));
}

#[tokio::test(start_paused = true)]
async fn a_topic_gets_what_was_published_a_function_only_json_and_a_fifo_queue_the_given_group() {
    let world = World::new("").await;
    let (pair, topic, fifo) = (Pair::new(&world, "orders"), Pair::new(&world, "news"), Pair::new(&world, "lines.fifo"));
    let to = |to: &str, group: Option<&str>| {
        Action::Resend(Resend { to: Some(to.into()), group: group.map(Into::into), ..Resend::default() })
    };
    let notification = r#"{"Type":"Notification","TopicArn":"arn:aws:sns:r:1:news","Message":"hello",
        "MessageAttributes":{"site":{"Type":"String","Value":"north"}}}"#;
    let id = pair.capture(&world, Message::new(notification)).await;
    world.act(&id, to("arn:aws:sns:r:1:news", None)).await.unwrap();
    assert_eq!(topic.messages(&world), [Message::new("hello").with("site", "north")]);

    let id = pair.capture(&world, Message::new("no JSON")).await;
    let record = world.act(&id, to("arn:aws:lambda:r:1:function:news", None)).await.unwrap();
    assert!(record.summary.latest_failure().contains("takes only JSON"));
    assert!(world.act(&id, to("lines.fifo", None)).await.unwrap_err().to_string().contains("--group"));
    assert_eq!(world.act(&id, to("lines.fifo", Some("g"))).await.unwrap().summary.state, State::Returned);
    assert_eq!(fifo.messages(&world)[0].group.as_deref(), Some("g"));
}

#[tokio::test(start_paused = true)]
async fn a_later_config_reaches_the_records_that_are_there() {
    let world = World::new("").await;
    let id =
        Pair::new(&world, "orders").capture(&world, Message::new(r#"{"site":"north"}"#).with("why", "No stock")).await;
    world.pass(HOUR).await;
    world
        .configure(
            "[sources.dead-orders]\nreason = '@why'\ntype = 'Order'\nfields = [{ name = 'site', path = '$.site' }]",
        )
        .await;
    world.pass(MINUTE * 2).await;
    assert_eq!(world.list("site:north reason:stock type:Order $.site=north @why:present").await.len(), 1);
    assert_eq!(world.record(&id).await.summary.version, 1);
}

#[tokio::test(start_paused = true)]
async fn a_peek_leaves_every_message_visible_and_never_receives_where_that_could_move_one() {
    let world = World::new("").await;
    let (survey, queues) = (world.operator.survey(), &world.stack.queues);
    let live = queues.create("orders", QueueSettings { dead_letter_queue: Some("left"), ..QueueSettings::default() });
    let (left, fifo) =
        (queues.create("left", QueueSettings::default()), queues.create("a-dlq.fifo", QueueSettings::default()));
    for n in 0..25 {
        for url in [&live, &left, &fifo] {
            let message =
                if *url == fifo { super::dead_letters::in_group(&n.to_string(), "g") } else { Message::new("x") };
            world.ports.queues.send(url, &[message]).await.unwrap();
        }
    }
    for (name, seen) in [("orders", None), ("left", Some(25)), ("a-dlq.fifo", Some(10))] {
        let queue = survey.find(name).await.unwrap();
        assert_eq!(survey.peek(&queue, 100).await.ok().map(|all| all.len()), seen);
        assert_eq!(survey.find(name).await.unwrap().info.visible, 25);
    }
    assert!(queues.contents(&live).iter().all(|received| received.receive_count == 0));
}
