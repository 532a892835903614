//! Messages that have not failed: counted, retrying and kept.

use nixie_core::action::command::Pace;
use nixie_core::record::State;
use nixie_core::time::{DAY, MINUTE};
use nixie_tests::service::Answer;
use nixie_tests::world::{job_at_rest, resend, resend_anyway};

use super::{SECOND, send_many, world};

#[tokio::test(start_paused = true)]
async fn an_outage_shows_within_fifteen_seconds_from_start_to_drain() {
    let world = world("").await;
    let traffic = async || world.operator.traffic().await.unwrap().remove("main").unwrap_or_default();
    for id in ["a", "b", "c"] {
        world.send("T", id, id).await;
        world.pass(SECOND).await;
    }
    world.pass(SECOND * 14).await;
    assert_eq!(traffic().await.last_minute.delivered, 3);
    world.service.always(Answer::unreachable());
    let began = world.operator.now();
    send_many(&world, "T", 150).await;
    world.pass(SECOND * 15).await;
    let during = traffic().await;
    assert_eq!((during.retrying, during.oldest, during.last_minute.failed > 0), (150, Some(began), true));
    assert!(world.operator.first_attempt("T-149").await.unwrap().unwrap().about.is_retrying);
    world.service.always(nixie_tests::service::answer(200, ""));
    world.settle().await;
    assert_eq!(traffic().await.retrying, 0);
    let writes = world.stack.table.items().iter().filter(|item| item.key.partition.starts_with("traffic#")).count();
    // Two instances read each of the send, retry and capture queues.
    assert!(writes as u64 <= 6 * (2 + world.operator.now().since(began).as_secs() / 10));
    world.pass(MINUTE * 2).await;
    assert_eq!(traffic().await, Default::default());
}

#[tokio::test(start_paused = true)]
async fn kept_deliveries_are_searched_replayed_and_purged_in_time() {
    let mut world = world("keep_delivered = '2d'").await;
    let bodies = send_many(&world, "T", 20).await;
    world.settle().await;
    assert_eq!((world.list("").await.len(), world.list("state:delivered $.n<5").await.len()), (0, 5));
    assert_eq!(world.operator.full_record("T-3").await.unwrap().reply().unwrap().body.0, b"ok");
    assert!(world.act("T-3", resend(&[])).await.unwrap_err().to_string().contains("--may-duplicate"));

    let job = world.start_job("state:delivered $.n<5", resend_anyway(), Pace::default()).await;
    job_at_rest(&world.operator, &job, DAY).await;
    let keys = std::collections::BTreeSet::from_iter(
        world.service.calls().iter().map(|it| it.request.header("Idempotency-Key").unwrap().to_owned()),
    );
    assert_eq!((keys.len(), world.record("T-3").await.summary.state), (25, State::Resolved));

    world.skip(DAY * 2).await;
    world.pass(MINUTE * 3).await;
    assert_eq!(world.list("state:any").await.len(), 5);
    assert_eq!(send_many(&world, "T", 20).await, bodies);
    world.settle().await;
    assert_eq!(world.service.count(), 25);
}

#[tokio::test(start_paused = true)]
async fn an_ordered_message_is_replayed_only_by_choice() {
    let world = world("keep_delivered = '2d'").await;
    world.send_in("g", "a", "1").await;
    world.send_in("g", "b", "2").await;
    world.settle().await;
    assert!(world.act("a", resend_anyway()).await.unwrap_err().to_string().contains("--out-of-order"));
    assert_eq!(world.service.bodies(), ["1", "2"]);
}
