//! One bad message or slow service holds up nothing else, under default settings.

use std::sync::atomic::{AtomicBool, Ordering};

use nixie_core::record::State;
use nixie_core::time::{HOUR, MINUTE};
use nixie_core::wire::message::{MAX_BYTES, Message};
use nixie_tests::faults::Happens;
use nixie_tests::service::answer;
use nixie_tests::world::{World, until};

use super::{SECOND, noise, send_many, world};

fn poison_gets_500(world: &World, head: u16) {
    world.service.script(move |request| match &*request.method {
        "HEAD" => answer(head, ""),
        _ => answer(if request.text().contains("bad") { 500 } else { 200 }, ""),
    });
}

#[tokio::test(start_paused = true)]
async fn healthy_messages_pass_twenty_that_always_get_500() {
    for (settings, head) in [("", 200), ("", 500), ("idempotent = true", 200), ("idempotent = true", 500)] {
        let world = world(settings).await;
        poison_gets_500(&world, head);
        send_many(&world, "T", 20).await;
        world.pass(MINUTE).await;
        for id in ["a", "b", "c"] {
            world.send("T", id, id).await;
        }
        world.pass(SECOND * 90).await;
        assert_eq!(world.service.accepted(), ["a", "b", "c"], "{settings} {head}");
    }
}

#[tokio::test(start_paused = true)]
async fn resume_tries_a_real_message_whatever_the_head_says() {
    let world = world("").await;
    world.service.always(answer(502, ""));
    send_many(&world, "T", 40).await;
    world.pass(MINUTE * 3).await;
    world.service.script(|request| answer(if request.method == "HEAD" { 502 } else { 200 }, ""));
    world.operator.resume_route("main", "").await.unwrap();
    until("one is delivered", MINUTE * 2, async || world.service.accepted().pop()).await;
}

#[tokio::test(start_paused = true)]
async fn a_poison_message_leaves_its_route_up_is_listed_and_goes_to_a_person_once_others_pass_it() {
    let world = world("idempotent = true").await;
    poison_gets_500(&world, 200);
    world.send("T", "m", "bad").await;
    until("it is listed", MINUTE * 3, async || world.list("id:m").await.pop()).await;
    for n in 0..30 {
        let routes = world.operator.routes(&world.operator.config().await.unwrap()).await.unwrap();
        assert_eq!(routes[0].health.outage, None);
        world.send("T", &n.to_string(), "good").await;
        world.pass(MINUTE * 2).await;
    }
    let summary = world.record("m").await.summary;
    assert!(summary.state == State::Unknown && summary.reason.contains("while others are delivered"), "{summary:?}");
}

#[tokio::test(start_paused = true)]
async fn a_service_that_takes_one_call_at_a_time_is_kept_busy_and_never_times_out() {
    let world = world("").await;
    world.service.one_at_a_time(SECOND * 3 / 10);
    let bodies = send_many(&world, "T", 250).await;
    world.pass(SECOND * 100).await;
    assert_eq!((world.service.accepted(), world.queued(), world.list("").await), (bodies, 0, vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_fast_route_does_not_wait_behind_a_slow_one_and_a_limited_one() {
    let route = |name: &str| format!("[routes.{name}]\ntypes = ['{name}']\nurl = 'http://service/{name}'\n");
    let world = world(&format!("{}{}limits = {{ rate = 10 }}", route("slow"), route("limited"))).await;
    world.service.script(|request| answer(200, "").after(SECOND * if request.url.ends_with("slow") { 10 } else { 0 }));
    send_many(&world, "slow", 500).await;
    send_many(&world, "limited", 500).await;
    world.pass(SECOND * 12).await;
    world.send("T", "m", "fast").await;
    world.pass(SECOND / 2).await;
    assert!(world.service.bodies().contains(&"fast".into()));
    world.pass(HOUR).await;
    assert_eq!((world.service.count(), world.list("").await.len()), (1001, 0));
}

#[tokio::test(start_paused = true)]
async fn a_slow_table_write_is_followed_by_no_burst() {
    let (world, is_first) = (world("limits = { rate = 10 }").await, AtomicBool::new(true));
    send_many(&world, "T", 100).await;
    world.pass(SECOND * 3).await;
    world.fate(move |call| match call.action == "put" && is_first.swap(false, Ordering::Relaxed) {
        true => Happens::Hangs,
        false => Happens::Works,
    });
    world.settle().await;
    let calls = world.service.calls();
    assert!(calls.len() == 100 && calls.windows(3).all(|three| three[2].at - three[0].at >= SECOND * 15 / 100));
}

#[tokio::test(start_paused = true)]
async fn a_message_that_fills_sqs_waits_by_pointer_with_its_own_id_and_leaves_nothing() {
    let world = world("").await;
    world.service.always(answer(503, ""));
    let body = noise(MAX_BYTES - 30);
    let id = world.ports.queues.send(&world.ports.urls.send, &[Message::new(&*body).with("MessageType", "T")]).await;
    world.pass(SECOND * 5).await;
    assert_eq!(world.stack.queues.contents(&world.ports.urls.retry).len(), 1);
    world.service.always(answer(409, ""));
    world.settle().await;
    assert!(world.operator.full_record(&id.unwrap().remove(0).unwrap()).await.unwrap().body == body);
    assert_eq!(world.ports.blobs.list("moved/", None).await.unwrap().len(), 0);
}
