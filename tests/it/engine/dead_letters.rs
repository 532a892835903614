//! Other people's dead-letter queues.

use std::time::Duration;

use nixie_core::action::command::{Action, Control, Pace, Resend};
use nixie_core::delivery::mark::{Internal, Ticket};
use nixie_core::job::JobState;
use nixie_core::record::{Refusal, State};
use nixie_core::time::{DAY, MINUTE};
use nixie_core::wire::content::Bytes;
use nixie_core::wire::message::{Attribute, MAX_BYTES, Message, Received};
use nixie_engine::capture::CaptureStage;
use nixie_engine::operator::{Error, in_sending_order};
use nixie_memory::QueueSettings;
use nixie_memory::poller::poll_once;
use nixie_tests::faults::{Happens, with_fate};
use nixie_tests::world::{World, job_at_rest, resend, until};

use super::{SECOND, noise, previews};

const CATCH_ALL: &str = "[routes.all]\ntypes = [\"*\"]\nurl = \"http://service/\"\n";

/// A consumer's queue and its dead-letter queue.
pub struct Pair {
    pub queue: String,
    pub dead: String,
}

impl Pair {
    pub fn new(world: &World, name: &str) -> Pair {
        let create = |name: &str| world.stack.queues.create(name, QueueSettings::default());
        Pair { queue: create(name), dead: create(&format!("dead-{name}")) }
    }

    pub async fn send(&self, world: &World, message: Message) {
        world.stack.ports.queues.send(&self.queue, &[message]).await.unwrap().remove(0).unwrap();
    }

    /// Does what a redrive policy does with everything on the queue, then has capture take it. Gives the ids.
    pub async fn dead_letter(&self, world: &World) -> Vec<String> {
        let queues = &world.stack.ports.queues;
        let mut ids = Vec::new();
        while let batch @ [_, ..] = &queues.receive(&self.queue, Duration::ZERO, None).await.unwrap()[..] {
            for received in batch {
                ids.push(received.id.clone());
                let moved = Received { source_arn: Some(received.queue_arn.clone()), ..received.clone() };
                world.stack.queues.place(&self.dead, moved, Duration::ZERO).unwrap();
                queues.delete(&self.queue, std::slice::from_ref(&received.receipt_handle)).await.unwrap();
            }
        }
        let capture = CaptureStage::new(world.ports.clone());
        while poll_once(&capture, &self.dead, Duration::ZERO).await.unwrap() > 0 {}
        ids
    }

    pub async fn capture(&self, world: &World, message: Message) -> String {
        self.send(world, message).await;
        self.dead_letter(world).await.remove(0)
    }

    pub fn messages(&self, world: &World) -> Vec<Message> {
        world.stack.queues.contents(&self.queue).into_iter().map(|received| received.message).collect()
    }
}

pub fn ten_attributes() -> Message {
    let mut message =
        (0..7).fold(Message::new("ping").with("site", "north"), |message, n| message.with(&format!("k{n}"), "v"));
    for (name, data_type, value) in
        [("seq", "Number.int", &b"42"[..]), ("tag", "Binary.gz", b"\x00\x9f\xff\xc3\x28\x80")]
    {
        message.attributes.insert(name.into(), Attribute { data_type: data_type.into(), value: Bytes(value.into()) });
    }
    message
}

pub fn in_group(body: &str, group: &str) -> Message {
    Message { group: Some(group.into()), deduplication_id: Some(body.into()), ..Message::new(body) }
}

fn to(queue: &str) -> Action {
    Action::Resend(Resend { to: Some(queue.into()), ..Resend::default() })
}

#[tokio::test(start_paused = true)]
async fn a_dead_letter_matches_no_route_and_goes_back_identical() {
    let world = World::new(CATCH_ALL).await;
    let mark_lookalike = Message::new(r#"{"format":1,"command":"MarkMessageAsDelivered"}"#);
    let ticket_lookalike = Ticket { record: "m".into(), generation: 1 }.to_message();
    let fair = Message { group: Some("tenant".into()), ..Message::new("x") };
    for message in [
        Message::new(noise(MAX_BYTES)),
        Message::new("\"".repeat(900_000)),
        ten_attributes(),
        mark_lookalike,
        ticket_lookalike,
        fair,
    ] {
        let pair = Pair::new(&world, "orders");
        let id = pair.capture(&world, message.clone()).await;
        assert_eq!(world.act(&id, resend(&[])).await.unwrap().summary.state, State::Returned);
        assert!(pair.messages(&world) == [message]);
    }
    assert_eq!(world.service.count(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_fifo_group_goes_back_in_order_and_is_not_swallowed_as_a_duplicate() {
    let world = World::new("").await;
    let pair = Pair::new(&world, "pallets.fifo");
    let bodies: Vec<_> = (1..=12).map(|n| format!(r#"{{"step":{n},"v":1}}"#)).collect();
    for body in &bodies {
        pair.send(&world, in_group(body, "pallet-8")).await;
    }
    pair.dead_letter(&world).await;
    let mut delays = (0..).map(|n| SECOND / 100 * (7 - n % 7));
    let delay = parking_lot::Mutex::new(move || delays.next().unwrap());
    world.fate(move |_| Happens::Slowly(delay.lock()()));
    let job = world.start_job("", resend(&[("$.v", "2")]), Pace::default()).await;
    assert_eq!(job_at_rest(&world.operator, &job, MINUTE).await.succeeded, 12);
    let expected = bodies
        .iter()
        .map(|body| Message { deduplication_id: None, ..in_group(&body.replace(":1}", ":2}"), "pallet-8") });
    assert_eq!(pair.messages(&world), expected.collect::<Vec<_>>());
}

#[tokio::test(start_paused = true)]
async fn a_fifo_message_that_cannot_go_back_holds_the_rest_of_its_group_only() {
    let world = World::new("").await;
    let pair = Pair::new(&world, "pallets.fifo");
    for (body, group) in [("a1", "a"), (&*"a".repeat(2000), "a"), ("a3", "a"), ("b1", "b")] {
        pair.send(&world, in_group(body, group)).await;
    }
    pair.dead_letter(&world).await;
    world.stack.queues.create("pallets.fifo", QueueSettings { max_bytes: 1024, ..QueueSettings::default() });
    let job = world.start_job("", resend(&[]), Pace::default()).await;
    let job = job_at_rest(&world.operator, &job, MINUTE).await;
    assert!(
        job.failed.examples()[0].reason.ends_with("it is 2,000 bytes with its attributes, and the queue takes 1,024")
    );
    let mut bodies: Vec<_> = pair.messages(&world).into_iter().map(|message| message.body).collect();
    bodies.sort();
    assert_eq!((bodies, job.skipped.total()), (vec!["a1".into(), "b1".into()], 1));
}

#[tokio::test(start_paused = true)]
async fn one_missing_queue_stalls_nothing_and_its_records_are_untouched_and_can_go_again() {
    let world = World::new("").await;
    let pairs = ["one", "two", "three"].map(|name| Pair::new(&world, name));
    let mut ids = Vec::new();
    for pair in pairs.iter().cycle().take(30) {
        ids.push(pair.capture(&world, Message::new("x")).await);
    }
    world.stack.queues.remove(&pairs[1].queue);
    let job = world.start_job("", resend(&[]), Pace::default()).await;
    let job = job_at_rest(&world.operator, &job, MINUTE).await;
    assert_eq!((job.state, job.succeeded, job.failed.total()), (JobState::Done, 20, 10));
    assert!(job.failed.examples()[0].reason.starts_with("cannot look at the queue two"));
    assert_eq!(world.record(&ids[1]).await.summary.version, 1);

    assert!(
        world.act(&ids[1], to("nixie-resend")).await.unwrap_err().to_string().contains("one of nixie's own queues")
    );
    let elsewhere = world.act(&ids[1], to("arn:aws:sqs:elsewhere:000000000000:one")).await.unwrap_err();
    assert!(elsewhere.to_string().contains("in another region"));
    assert_eq!(world.act(&ids[1], to("one")).await.unwrap().summary.state, State::Returned);
    assert_eq!(pairs[0].messages(&world).len(), 11);
}

#[tokio::test(start_paused = true)]
async fn a_source_names_the_type_reason_and_fields_of_the_payload_inside_an_sns_envelope() {
    let world = World::new(
        r#"[sources.orders]
        queue = "dead-orders"
        type = "$.event"
        reason = "@why"
        edit = "fields"
        fields = [{ name = "qty", path = "$.qty", type = "integer" }]"#,
    )
    .await;
    let pair = Pair::new(&world, "orders");
    let envelope =
        r#"{"Type":"Notification","TopicArn":"arn:aws:sns:r:1:t","Message":"{\"event\":\"Placed\",\"qty\":-3}"}"#;
    let id = pair.capture(&world, Message::new(envelope).with("why", "Negative")).await;
    assert_eq!(world.list("source:orders type:Placed reason:negative qty:-3").await.len(), 1);
    assert_eq!(world.operator.full_record(&id).await.unwrap().body, r#"{"event":"Placed","qty":-3}"#);
    world.act(&id, resend(&[("qty", "3")])).await.unwrap();
    assert_eq!(pair.messages(&world)[0].body, envelope.replace("-3", "3"));

    let again = pair.dead_letter(&world).await.remove(0);
    assert_eq!(world.record(&again).await.detail.origin.unwrap().earlier, Some(id));
}

#[tokio::test(start_paused = true)]
async fn an_import_that_is_cut_off_twice_still_ends_with_each_message_once() {
    let world = World::new("").await;
    let pair = Pair::new(&world, "orders");
    let messages: Vec<_> =
        (0..5000).map(|n| Message::new(if n == 77 { noise(MAX_BYTES) } else { n.to_string() })).collect();
    for message in messages {
        world.stack.ports.queues.send(&pair.dead, &[message]).await.unwrap();
    }
    let slow = nixie_engine::operator::Operator::new(with_fate(
        &world.stack.ports,
        std::sync::Arc::new(|_| Happens::Slowly(SECOND / 10)),
    ));
    // Once between receiving and handing on, and once between handing on and deleting.
    for millis in [550, 650] {
        assert!(
            tokio::time::timeout(Duration::from_millis(millis), slow.import(&pair.dead, None, "", &|_| {}))
                .await
                .is_err()
        );
    }
    assert_eq!(tokio::time::timeout(DAY, slow.import(&pair.dead, None, "", &|_| {})).await.unwrap().unwrap().left, 0);
    let records = world.list("source:dead-orders").await;
    assert_eq!((records.len(), world.stack.queues.contents(&pair.dead).len()), (5000, 0));
    let refusal = world.act(&records[0].id, resend(&[])).await.unwrap_err().to_string();
    assert!(refusal.starts_with("it does not say which queue it came from; name a queue with --to"), "{refusal}");
}

#[tokio::test(start_paused = true)]
async fn a_named_queue_is_checked_first_and_a_job_pauses_if_it_goes_and_no_reason_is_lost() {
    let world = World::new("").await;
    let pair = Pair::new(&world, "orders");
    for n in 0..60 {
        pair.send(&world, Message::new(n.to_string())).await;
    }
    pair.dead_letter(&world).await;
    assert!(previews(&world, "", to("other")).await.iter().all(|it| matches!(it.outcome, Err(Refusal::Queue(_)))));
    let targets = in_sending_order(&world.list("").await);
    let refused = world.operator.start_job(&targets, to("other"), "", Pace::default(), "").await;
    assert!(matches!(refused, Err(Error::Refused(Refusal::Queue(_)))), "{refused:?}");

    let other = world.stack.queues.create("other", QueueSettings::default());
    let id = world.start_job("", to("other"), Pace { rate: 5.0, canaries: 0 }).await;
    until("some are back", MINUTE, async || (world.stack.queues.contents(&other).len() >= 10).then_some(())).await;
    world.stack.queues.remove(&other);
    let job = job_at_rest(&world.operator, &id, MINUTE).await;
    assert!(job.state == JobState::Paused && job.why.contains("queue other") && job.not_reached() > 30, "{job:?}");
    let open = world.list("").await;
    assert!(open.iter().all(|summary| summary.reason.starts_with("The consumer of orders")));
    assert_eq!(open.iter().filter(|summary| summary.not_returned.is_some()).count(), job.failed.total());

    world.stack.queues.create("other", QueueSettings::default());
    world.operator.control_job(&id, Control::Resume, "").await.unwrap();
    let done = job_at_rest(&world.operator, &id, MINUTE).await;
    assert_eq!((done.state, done.succeeded + job.failed.total()), (JobState::Done, 60));
}

#[tokio::test(start_paused = true)]
async fn a_pointer_inside_an_envelope_is_not_edited() {
    let world = World::new("").await;
    let envelope = r#"{"Type":"Notification","TopicArn":"t","Message":"{\"s3BucketName\":\"b\",\"s3Key\":\"k\"}"}"#;
    let id = Pair::new(&world, "orders").capture(&world, Message::new(envelope)).await;
    assert!(world.act(&id, resend(&[("$.s3Key", "x")])).await.unwrap_err().to_string().contains("points at a payload"));
}

#[tokio::test(start_paused = true)]
async fn a_live_queue_is_not_imported_by_mistake() {
    let world = World::new("").await;
    for (name, dead_letter_queue) in [("orders", Some("orders-dlq")), ("orders-dlq", Some("parked")), ("parked", None)]
    {
        world.stack.queues.create(name, QueueSettings { dead_letter_queue, ..QueueSettings::default() });
    }
    let objections = async |queue| {
        world.operator.objections_to_import(&world.operator.look_at(queue).await.unwrap(), None).await.unwrap()
    };
    assert!(objections("orders").await[0].ends_with("did you mean orders-dlq?"));
    assert!(objections("orders-dlq").await.is_empty() && objections("parked").await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_queue_has_one_name_and_keeps_its_policy_when_its_source_is_removed() {
    let world = World::new("").await;
    let pair = Pair::new(&world, "orders");
    let early = pair.capture(&world, Message::new("{}")).await;
    world.configure("[sources.sales]\nqueue = 'dead-orders'\nedit = 'none'\nrequire_reason = true").await;
    pair.capture(&world, Message::new("{}")).await;
    until("both have its name", MINUTE * 2, async || (world.list("source:sales").await.len() == 2).then_some(())).await;

    for later in ["", "retention = '1y'"] {
        world.configure(later).await;
        assert!(world.act(&early, resend(&[("$.a", "1")])).await.unwrap_err().to_string().contains("allows no edits"));
        let archive = world.operator.act((&world.record(&early).await.summary).into(), Action::Archive, "").await;
        assert_eq!(archive, Err(Refusal::ReasonRequired.into()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_queue_that_no_consumer_reads_or_that_needs_a_group_is_refused() {
    let world = World::new("").await;
    let id = Pair::new(&world, "orders").capture(&world, Message::new("x")).await;
    Pair::new(&world, "ordered.fifo");
    for (queue, words) in [("dead-orders", "the dead-letter queue itself"), ("ordered.fifo", "has no group")] {
        assert!(world.act(&id, to(queue)).await.unwrap_err().to_string().contains(words));
    }
    let objections = world
        .operator
        .objections_to_import(&world.operator.look_at("dead-orders").await.unwrap(), Some("ordered.fifo"))
        .await
        .unwrap();
    assert!(objections[0].contains("no groups"));
}

#[tokio::test(start_paused = true)]
async fn a_lambda_success_record_goes_back_whole_to_the_queue_that_its_former_source_named() {
    let world = World::new("[sources.dead-orders]\nreturn_to = 'orders'").await;
    let pair = Pair::new(&world, "orders");
    let record = r#"{"requestContext":{"functionArn":"f","condition":"Success"},"requestPayload":{"a":1}}"#;
    world.stack.ports.queues.send(&pair.dead, &[Message::new(record)]).await.unwrap();
    pair.dead_letter(&world).await;
    world.configure("").await;
    world.act(&world.list("").await[0].id, resend(&[])).await.unwrap();
    assert_eq!(pair.messages(&world), [Message::new(record)]);
}

#[tokio::test(start_paused = true)]
async fn a_lost_reply_leaves_one_copy_of_each_in_doubt_and_a_fifo_queue_is_simply_asked_again() {
    for (name, state) in [("orders", State::Unknown), ("orders.fifo", State::Returned)] {
        let world = World::new("").await;
        let pair = Pair::new(&world, name);
        for n in ["a", "b", "c"] {
            pair.send(&world, if name == "orders" { Message::new(n) } else { in_group(n, n) }).await;
        }
        pair.dead_letter(&world).await;
        let (queue, has_lost) = (pair.queue.clone(), std::sync::atomic::AtomicBool::new(false));
        world.fate(move |call| {
            let loses = call.action == "send"
                && call.touches(&queue)
                && !has_lost.swap(true, std::sync::atomic::Ordering::Relaxed);
            if loses { Happens::LosesItsReply } else { Happens::Works }
        });
        let job = world.start_job("", resend(&[]), Pace::default()).await;
        job_at_rest(&world.operator, &job, MINUTE).await;
        assert_eq!((world.list(&format!("state:{state}")).await.len(), pair.messages(&world).len()), (3, 3));
    }
}

#[tokio::test(start_paused = true)]
async fn returns_wait_out_a_throttled_queue_and_keep_to_their_sources_rate() {
    let world = World::new("[sources.dead-orders]\nlimits = { rate = 2 }").await;
    let pair = Pair::new(&world, "orders");
    for n in 0..20 {
        pair.send(&world, Message::new(n.to_string())).await;
    }
    pair.dead_letter(&world).await;
    let queue = pair.queue.clone();
    world.fate(move |call| if call.action == "send" && call.touches(&queue) { Happens::Fails } else { Happens::Works });
    let job = world.start_job("", resend(&[]), Pace::default()).await;
    let is_down = async || {
        world.operator.routes(&Default::default()).await.unwrap().pop().filter(|it| it.health.outage.is_some())
    };
    assert_eq!(until("the breaker opens", MINUTE * 5, is_down).await.name, "queue:orders");
    world.heal();
    assert_eq!(job_at_rest(&world.operator, &job, MINUTE * 10).await.succeeded, 20);
    let times: Vec<_> = world.stack.queues.contents(&pair.queue).iter().map(|received| received.sent_at).collect();
    assert!(times.len() == 20 && times.windows(2).all(|pair| pair[1].since(pair[0]) >= SECOND / 2), "{times:?}");
}
