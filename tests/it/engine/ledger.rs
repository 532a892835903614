//! Nothing is posted twice: duplicates, crashes, doubt and conflicts.

use std::time::Duration;

use nixie_core::action::command::Action;
use nixie_core::delivery::mark::{Internal, Ticket};
use nixie_core::record::{HistoryKind, Refusal, State};
use nixie_core::time::{DAY, MINUTE};
use nixie_engine::operator::Error;
use nixie_tests::faults::{Api, Happens};
use nixie_tests::service::answer;
use nixie_tests::world::{ROUTE, World, resend, resend_anyway, until};

use super::{SECOND, kinds, rejecting_world, world};

fn keys(world: &World) -> Vec<String> {
    world.service.calls().iter().map(|seen| seen.request.header("Idempotency-Key").unwrap().to_owned()).collect()
}

#[tokio::test(start_paused = true)]
async fn a_repeat_is_delivered_once_whether_it_comes_with_during_or_after_the_first() {
    let mut world = world("").await;
    world.service.always(answer(200, "").after(SECOND * 5));
    for wait in [Duration::ZERO, SECOND, MINUTE] {
        world.send("T", "m", "same").await;
        world.pass(wait).await;
    }
    world.skip(DAY * 14).await;
    world.send("T", "m", "same").await;
    world.settle().await;
    assert_eq!((world.service.count(), world.list("state:any").await.len()), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn the_same_id_with_another_body_gets_its_own_record_and_is_not_posted() {
    let world = world("").await;
    for body in ["first", "second", "second"] {
        world.send("T", "m", body).await;
        world.settle().await;
    }
    let [conflict] = &world.list("").await[..] else { panic!("one record") };
    assert!(conflict.id.starts_with("m~") && conflict.reason.starts_with("Conflict: the id m was already used"));
    assert_eq!(
        (world.operator.full_record(&conflict.id).await.unwrap().body, world.service.bodies()),
        ("second".into(), vec!["first".into()])
    );
    assert_eq!(world.act(&conflict.id, resend(&[])).await.unwrap().summary.state, State::Resolved);
}

#[tokio::test(start_paused = true)]
async fn a_sender_killed_in_mid_call_never_posts_again_and_the_record_says_unknown() {
    let mut world = world("").await;
    world.service.always(answer(200, "").after(SECOND * 10));
    world.send("T", "m", "x").await;
    until("the call has begun", MINUTE, async || (world.service.count() == 1).then_some(())).await;
    world.restart();
    let record = world.reaches("m", State::Unknown).await;
    world.settle().await;
    assert_eq!(
        (&*record.summary.reason, world.service.count()),
        ("The send function stopped in the middle of the call", 1)
    );
}

#[tokio::test(start_paused = true)]
async fn doubt_needs_an_acknowledgement_and_outlasts_a_clear_rejection() {
    let world = world("").await;
    world.service.always(answer(504, ""));
    world.fail("m", "x").await;
    assert_eq!(world.act("m", resend(&[])).await.unwrap_err(), Error::Refused(Refusal::Doubtful));
    world.service.always(answer(409, "taken"));
    let rejected = world.act("m", resend_anyway()).await.unwrap().summary;
    assert_eq!((rejected.state, rejected.doubtful), (State::Failed, true));
    assert_eq!(world.act("m", resend(&[])).await.unwrap_err(), Error::Refused(Refusal::Doubtful));
    let confirmed = world.act("m", Action::Confirm { delivered: true }).await.unwrap().summary;
    assert_eq!((confirmed.state, confirmed.doubtful, world.service.count()), (State::Resolved, false, 2));
}

#[tokio::test(start_paused = true)]
async fn the_idempotency_key_changes_only_when_the_service_should_see_a_new_request() {
    let world = world("idempotent = true").await;
    let mut answers = [504, 503, 422, 422, 422, 422].into_iter();
    world.service.script(move |_| answer(answers.next().unwrap(), ""));
    assert!(world.fail("m", "<a n='1'/>").await.summary.doubtful);
    world.act("m", resend_anyway()).await.unwrap();
    world.act("m", Action::Confirm { delivered: false }).await.unwrap();
    world.act("m", resend(&[])).await.unwrap();
    world.act("m", resend(&[("/a/@n", "2")])).await.unwrap();
    let mut keys = keys(&world);
    assert!(keys[..4].iter().all(|key| *key == keys[0] && key.starts_with('"')));
    keys.dedup();
    assert_eq!(keys.len(), 3);
}

#[tokio::test(start_paused = true)]
async fn an_idempotent_route_absorbs_a_repeat_itself() {
    let world = world("idempotent = true").await;
    for _ in 0..2 {
        world.send("T", "m", "x").await;
        world.settle().await;
    }
    assert_eq!(world.service.count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_409_after_a_call_in_doubt_is_retried_for_a_while_and_the_doubt_stays() {
    for (conflicts, ending) in [(3, None), (usize::MAX, Some((State::Unknown, true)))] {
        let world = world("idempotent = true").await;
        let mut statuses = [504].into_iter().chain(std::iter::repeat_n(409, conflicts));
        world.service.script(move |_| answer(statuses.next().unwrap_or(200), ""));
        world.send("T", "m", "x").await;
        world.settle().await;
        let record = world.operator.record("m").await.ok();
        assert_eq!(record.map(|record| (record.summary.state, record.summary.doubtful)), ending);
        let (calls, keys) = (world.service.calls(), keys(&world));
        assert!(calls.len() >= 5 && keys.iter().all(|key| *key == keys[0]));
        assert!(calls[calls.len() - 1].at - calls[0].at < MINUTE * 11);
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_in_doubt_is_not_repeated_once_the_service_may_have_forgotten_its_key() {
    for (setting, lifetime) in [("", DAY), ("key_lifetime = \"10m\"", MINUTE * 10)] {
        let world = world(&format!("idempotent = true\n{setting}")).await;
        let mut first = Some(504);
        world.service.script(move |_| answer(first.take().unwrap_or(503), ""));
        world.send("T", "m", "x").await;
        assert!(world.reaches("m", State::Unknown).await.summary.reason.contains("may have forgotten the key"));
        let calls = world.service.calls();
        assert!((lifetime / 2..lifetime).contains(&(calls[calls.len() - 1].at - calls[0].at)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_key_ages_from_the_call_that_a_crash_interrupted() {
    let mut world = world("idempotent = true").await;
    world.service.always(answer(200, "").after(SECOND * 10));
    world.send("T", "m", "x").await;
    world.pass(SECOND).await;
    world.skip(DAY * 2).await;
    world.reaches("m", State::Unknown).await;
    assert_eq!(world.service.count(), 1);
}

#[tokio::test(start_paused = true)]
async fn making_a_route_idempotent_does_not_repeat_a_call_that_was_already_in_doubt() {
    let mut world = world("").await;
    world.service.always(answer(200, "").after(SECOND * 10));
    world.send("T", "m", "x").await;
    world.pass(SECOND).await;
    world.restart();
    world.configure(&format!("{ROUTE}idempotent = true")).await;
    world.reaches("m", State::Unknown).await;
    assert_eq!(world.service.count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_resend_whose_ticket_could_not_be_queued_is_finished_when_the_command_comes_back() {
    let world = rejecting_world("").await;
    world.fail("m", "x").await;
    let send_queue = world.ports.urls.send.clone();
    let until_then = tokio::time::Instant::now() + MINUTE;
    world.fate(move |call| {
        match call.api == Api::Queues
            && call.action == "send"
            && call.touches(&send_queue)
            && tokio::time::Instant::now() < until_then
        {
            true => Happens::Fails,
            false => Happens::Works,
        }
    });
    world.act("m", resend(&[])).await.unwrap();
    assert_eq!(kinds(&world, "m").await, [HistoryKind::Failed, HistoryKind::Resent, HistoryKind::Failed]);
    assert_eq!(world.service.count(), 2);
}

#[tokio::test(start_paused = true)]
async fn the_sweep_rescues_a_resend_whose_ticket_vanished() {
    let world = rejecting_world("").await;
    let record = world.fail("m", "x").await;
    world.operator.pause_route("main", "").await.unwrap();
    world.pass(SECOND).await;
    world.operator.act((&record.summary).into(), resend(&[]), "").await.unwrap();
    world.pass(SECOND * 5).await;
    // Making the queue anew purges it.
    world.stack.queues.create("nixie-send", Default::default());
    world.operator.resume_route("main", "").await.unwrap();
    world.service.always(answer(200, ""));
    world.reaches("m", State::Resolved).await;
    assert_eq!(world.service.count(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_ticket_counts_only_if_it_matches_the_record() {
    let world = rejecting_world("").await;
    world.fail("m", "x").await;
    world.act("m", resend(&[])).await.unwrap();
    let tickets = [1, 2].map(|generation| Ticket { record: "m".into(), generation }.to_message());
    world.operator.produce(&tickets).await.unwrap();
    world.settle().await;
    assert_eq!((world.service.count(), world.record("m").await.summary.attempts), (2, 2));
    assert_eq!(world.list("reason:\"no route\"").await.len(), 1);
}
