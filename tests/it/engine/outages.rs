//! Outages heal by themselves, and limits hold across instances.

use nixie_core::record::{HistoryKind, State};
use nixie_core::time::{DAY, HOUR, MINUTE};
use nixie_tests::service::{Answer, answer};
use nixie_tests::world::{World, until};

use super::{SECOND, kinds, send_many, world};

const OTHER_ROUTE: &str = "[routes.other]\ntypes = [\"U\"]\nurl = \"http://service/other\"\n";

fn main_answers(world: &World, down: Answer) {
    world.service.script(move |request| if request.url.ends_with("main") { down.clone() } else { answer(200, "") });
}

async fn health(world: &World) -> &'static str {
    world.operator.routes(&world.operator.config().await.unwrap()).await.unwrap()[0].health.word(world.operator.now())
}

async fn all_at_rest(world: &World) {
    until("nothing is waiting", DAY, async || {
        (world.queued() == 0 && world.list("state:waiting,resending").await.is_empty()).then_some(())
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_dead_route_sees_a_few_probes_blocks_no_other_and_is_caught_up_when_it_returns() {
    let world = world(OTHER_ROUTE).await;
    main_answers(&world, answer(503, "Down for maintenance"));
    let mut expected = send_many(&world, "T", 1000).await;
    let others = send_many(&world, "U", 50).await;
    world.pass(SECOND * 5).await;
    assert_eq!((world.service.accepted(), health(&world).await), (others.clone(), "down"));

    world.pass(MINUTE * 30).await;
    let calls = world.service.count() - others.len();
    assert!(calls < 120, "{calls} calls");
    assert!(world.list("state:waiting").await.len() > 950);

    main_answers(&world, answer(200, ""));
    all_at_rest(&world).await;
    expected.extend(others);
    assert_eq!((world.service.accepted(), health(&world).await), (expected, "ok"));
    assert_eq!((world.list("").await.len(), world.list("state:any actor:operator").await.len()), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn behind_a_failing_gateway_only_the_first_batches_become_unknown() {
    let world = world("").await;
    main_answers(&world, answer(504, "Gateway timeout"));
    send_many(&world, "T", 1000).await;
    world.pass(MINUTE * 50).await;
    let unknown = world.list("state:unknown").await.len();
    assert!((5..=20).contains(&unknown) && world.service.count() == unknown, "{unknown} unknown");
    assert!((10..70).contains(&world.service.pings()));

    main_answers(&world, answer(200, ""));
    all_at_rest(&world).await;
    let mut bodies = world.service.bodies();
    bodies.sort();
    bodies.dedup();
    assert_eq!((bodies.len(), world.service.count(), world.list("").await.len()), (1000, 1000, unknown));
}

#[tokio::test(start_paused = true)]
async fn rejected_data_never_opens_the_breaker() {
    let world = super::rejecting_world("").await;
    send_many(&world, "T", 100).await;
    world.pass(SECOND * 2).await;
    assert_eq!((world.service.count(), health(&world).await), (100, "ok"));
}

#[tokio::test(start_paused = true)]
async fn after_give_up_after_a_waiting_message_goes_to_a_person() {
    let world = world("retries = { give_up_after = \"2h\" }").await;
    main_answers(&world, Answer::unreachable());
    send_many(&world, "T", 30).await;
    world.pass(HOUR * 2 - MINUTE).await;
    assert_eq!(world.list("state:failed").await.len(), 0);
    world.pass(MINUTE * 3).await;
    assert_eq!(world.list("state:failed reason:\"Gave up retrying: Cannot connect\" doubtful:no").await.len(), 30);
}

#[tokio::test(start_paused = true)]
async fn a_long_retry_after_is_kept_to_even_from_the_table() {
    let world = world("").await;
    let mut first = Some(answer(429, "").with("Retry-After", "7200"));
    world.service.script(move |_| first.take().unwrap_or(answer(200, "")));
    world.send("T", "m", "x").await;
    world.reaches("m", State::Resolved).await;
    let calls = world.service.calls();
    assert!((HOUR * 2..HOUR * 2 + MINUTE * 3).contains(&(calls[1].at - calls[0].at)));
    assert_eq!(kinds(&world, "m").await, [HistoryKind::Waiting, HistoryKind::Released, HistoryKind::Delivered]);
}

#[tokio::test(start_paused = true)]
async fn a_long_retry_after_holds_the_whole_route_and_no_other() {
    let world = world(OTHER_ROUTE).await;
    let mut first = Some(answer(429, "").with("Retry-After", "300.0"));
    world.service.script(move |_| first.take().unwrap_or(answer(200, "")));
    world.send("T", "m", "x").await;
    world.pass(SECOND * 2).await;
    send_many(&world, "T", 20).await;
    let others = send_many(&world, "U", 5).await;
    world.pass(SECOND * 295).await;
    assert_eq!((world.service.accepted(), world.service.count(), health(&world).await), (others, 6, "busy"));
    world.pass(SECOND * 30).await;
    assert_eq!((world.service.accepted().len(), health(&world).await), (26, "ok"));
}

#[tokio::test(start_paused = true)]
async fn a_paused_route_makes_no_call_until_it_is_resumed_and_both_are_in_the_log() {
    let world = world("").await;
    world.operator.pause_route("main", "partner upgrade").await.unwrap();
    let bodies = send_many(&world, "T", 20).await;
    world.pass(HOUR).await;
    assert_eq!(
        (world.service.count(), world.list("state:waiting").await.len(), health(&world).await),
        (0, 20, "paused")
    );
    world.operator.resume_route("main", "").await.unwrap();
    world.pass(SECOND * 20).await;
    assert_eq!(world.service.accepted(), bodies);
    let log: Vec<_> =
        world.operator.log(10).await.unwrap().into_iter().map(|entry| (entry.what, entry.act.reason)).collect();
    assert!(log.contains(&("paused route main".into(), "partner upgrade".into())) && log[0].0 == "resumed route main");
    assert!(world.operator.pause_route("mian", "").await.unwrap_err().to_string().ends_with("did you mean `main`?"));
}

#[tokio::test(start_paused = true)]
async fn the_rate_holds_across_instances_and_is_nearly_all_used() {
    let world = world("limits = { rate = 4 }").await;
    let bodies = send_many(&world, "T", 200).await;
    all_at_rest(&world).await;
    let calls = world.service.calls();
    assert!(calls.windows(2).all(|pair| pair[1].at - pair[0].at >= SECOND / 4 - SECOND / 100));
    assert!(calls[199].at - calls[0].at < SECOND * 70, "{:?}", calls[199].at - calls[0].at);
    assert_eq!(world.service.accepted(), bodies);
}

#[tokio::test(start_paused = true)]
async fn the_concurrency_holds_across_instances() {
    let world = world("limits = { concurrency = 3 }").await;
    world.service.always(answer(200, "").after(SECOND));
    let bodies = send_many(&world, "T", 60).await;
    all_at_rest(&world).await;
    let calls = world.service.calls();
    assert!(calls.windows(4).all(|four| four[3].at - four[0].at >= SECOND) && calls[2].at - calls[0].at < SECOND);
    assert_eq!(world.service.accepted(), bodies);
}

#[tokio::test(start_paused = true)]
async fn a_paused_route_stays_paused_under_a_new_name() {
    let world = world("").await;
    world.operator.pause_route("main", "").await.unwrap();
    world.configure(&nixie_tests::world::ROUTE.replace("routes.main", "routes.renamed")).await;
    world.send("T", "m", "x").await;
    world.reaches("m", State::Waiting).await;
    assert_eq!(world.service.count(), 0);
}
