//! Narrow interleavings, each played by hand so that it does not depend on a seed.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use nixie_core::delivery::mark::{Internal, Ticket};
use nixie_core::record::State;
use nixie_core::time::{HOUR, MINUTE};
use nixie_core::wire::message::{Message, Received};
use nixie_tests::faults::Happens;
use nixie_tests::service::answer;
use nixie_tests::world::{ROUTE, World, until};

use super::{CHAIN, SECOND, calls_to, idempotent};

/// Has the send function panic on `message`, and gives its key in the quarantine.
async fn quarantine(world: &World, message: Message) -> String {
    world.fate(|call| if call.targets[0].starts_with("ledger#") { Happens::Panics } else { Happens::Works });
    world.operator.produce(&[message]).await.unwrap();
    world.settle().await;
    world.heal();
    world.operator.quarantine_keys(None).await.unwrap().remove(0)
}

/// SQS delivers one message twice, an hour apart, and counts each as a first receipt.
fn place_twice(world: &World) {
    let message = Message::new("x").with("MessageType", "T");
    let copy = Received { id: "sqs-1".into(), message, sent_at: world.operator.now(), ..Received::default() };
    for delay in [Duration::ZERO, HOUR] {
        world.stack.queues.place(&world.ports.urls.send, copy.clone(), delay).unwrap();
    }
}

fn message(world: &World, body: &str) -> Message {
    world.operator.new_message("T", Some("m"), body.into()).unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_call_that_a_crash_interrupted_on_an_idempotent_route_keeps_its_id_and_its_key() {
    let mut world = World::new(&format!("{}{CHAIN}", idempotent())).await;
    world.service.always(answer(200, "").after(SECOND * 2));
    world.send("T", "m", "first").await;
    world.pass(SECOND).await;
    world.restart();
    world.send("C", "m", "second").await;
    world.settle().await;
    let [conflict] = &world.list("").await[..] else { panic!("one record") };
    assert_eq!((&*conflict.message_type, conflict.state, conflict.doubtful), ("C", State::Failed, false));
    let [first, again] = &world.service.calls()[..] else { panic!("two calls") };
    assert_eq!(first.request.header("Idempotency-Key"), again.request.header("Idempotency-Key"));
}

#[tokio::test(start_paused = true)]
async fn a_call_made_while_the_route_was_briefly_not_idempotent_is_never_repeated() {
    let mut world = World::new(&idempotent()).await;
    world.service.always(answer(503, "").with("Retry-After", "30"));
    world.send("T", "m", "x").await;
    world.pass(SECOND).await;
    world.configure(ROUTE).await;
    world.service.always(answer(200, "").after(SECOND * 10));
    until("the second call has begun", HOUR, async || (world.service.count() == 2).then_some(())).await;
    world.restart();
    world.configure(&idempotent()).await;
    world.settle().await;
    assert_eq!((world.service.count(), world.record("m").await.summary.state), (2, State::Unknown));
}

#[tokio::test(start_paused = true)]
async fn a_step_is_not_reported_as_late_while_another_copy_carries_the_message_on() {
    let world = World::new(CHAIN).await;
    // Step a leaves too little time for b, so its success is written. The reply is lost, and the copy gets in first.
    world.service.always(answer(200, "").after(SECOND * 15));
    let writes = AtomicUsize::new(0);
    world.fate(move |call| match (call.action, call.targets) {
        ("put", ["ledger#m"]) => match writes.fetch_add(1, Ordering::Relaxed) {
            1 => Happens::LosesItsReply,
            2 => Happens::Slowly(SECOND * 3),
            _ => Happens::Works,
        },
        _ => Happens::Works,
    });
    world.send("C", "m", "x").await;
    world.pass(SECOND * 16).await;
    world.send("C", "m", "x").await;
    world.settle().await;
    assert_eq!((calls_to(&world, "/a"), calls_to(&world, "/b"), world.list("").await), (1, 1, vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_stray_copy_on_an_idempotent_route_does_not_retry_a_rejection() {
    let world = World::new(&idempotent()).await;
    world.service.always(answer(409, ""));
    place_twice(&world);
    world.settle().await;
    assert_eq!((world.service.count(), world.record("sqs-1").await.summary.attempts), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn an_idempotent_route_makes_no_call_and_no_record_while_the_ledger_cannot_be_written() {
    let world = World::new(&idempotent()).await;
    world.service.always(answer(409, ""));
    world.fate(|call| if call.action == "put" && call.touches("ledger#m") { Happens::Fails } else { Happens::Works });
    world.send("T", "m", "x").await;
    world.send("T", "m", "x").await;
    world.pass(HOUR).await;
    assert_eq!((world.service.count(), world.list("").await), (0, vec![]));
    world.heal();
    world.settle().await;
    assert_eq!((world.service.count(), world.record("m").await.summary.attempts), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn once_restored_from_quarantine_a_message_is_not_posted_by_a_stray_copy() {
    let world = World::new(ROUTE).await;
    let key = quarantine(&world, message(&world, "x")).await;
    world.operator.restore_quarantined(&key, "").await.unwrap();
    world.send("T", "m", "x").await;
    world.settle().await;
    assert_eq!((world.service.count(), world.record("m").await.summary.state), (0, State::Unknown));
}

#[tokio::test(start_paused = true)]
async fn a_restore_goes_by_the_ledger_for_a_repeat_and_for_a_conflict() {
    let world = World::new(ROUTE).await;
    for body in ["delivered", "conflicting"] {
        world.send("T", "m", body).await;
        world.settle().await;
        let before = world.list("").await;
        let key = quarantine(&world, message(&world, body)).await;
        world.operator.restore_quarantined(&key, "").await.unwrap();
        assert_eq!((world.list("").await, world.service.count()), (before, 1), "{body}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_that_only_looks_like_a_ticket_is_not_dropped_by_its_restore() {
    let world = World::new(ROUTE).await;
    let forged = Ticket { record: "nobody".into(), generation: 1 }.to_message();
    let key = quarantine(&world, forged.clone()).await;
    world.operator.restore_quarantined(&key, "").await.unwrap();
    let [record] = &world.list("").await[..] else { panic!("one record") };
    assert_eq!(world.operator.full_record(&record.id).await.unwrap().body, forged.body);
}

#[tokio::test(start_paused = true)]
async fn a_restore_is_logged_even_if_the_log_cannot_be_written_at_first() {
    let world = World::new(ROUTE).await;
    let key = quarantine(&world, message(&world, "x")).await;
    world.fate(|call| if call.action == "put" && call.touches("job#log") { Happens::Fails } else { Happens::Works });
    let heal = async {
        world.pass(SECOND * 10).await;
        world.heal();
    };
    futures::join!(world.operator.restore_quarantined(&key, "why"), heal).0.unwrap();
    world.settle().await;
    assert_eq!(world.operator.log(1).await.unwrap()[0].what, format!("restored {key}"));
    assert_eq!(world.operator.quarantine_keys(None).await.unwrap(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_stray_copy_is_absorbed_after_its_route_has_become_idempotent() {
    let world = World::new(ROUTE).await;
    place_twice(&world);
    world.pass(MINUTE).await;
    world.configure(&idempotent()).await;
    world.settle().await;
    assert_eq!(world.service.count(), 1);
}
