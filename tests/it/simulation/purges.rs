//! Retention's purge, played by hand against late copies and against readers that are halfway through a record.

use std::sync::atomic::{AtomicUsize, Ordering};

use nixie_core::action::command::{Action, Pace, Target};
use nixie_core::delivery::mark::{Internal, Ticket};
use nixie_core::query::Query;
use nixie_core::record::{Refusal, State};
use nixie_core::time::{DAY, HOUR, MINUTE};
use nixie_engine::operator::{Error, Operator};
use nixie_engine::ports::{Expect, Put, Table};
use nixie_engine::runtime::retry::Retry;
use nixie_engine::store::{Store, keys};
use nixie_tests::faults::{Call, Happens};
use nixie_tests::service::answer;
use nixie_tests::world::{ROUTE, World, job_at_rest, resend_anyway, until};

use super::{CHAIN, SECOND, calls_to, idempotent};

const NOT_FOUND: Error = Error::Refused(Refusal::NotFound);

fn store(world: &World) -> Store {
    Store::new(world.stack.ports.clone(), Retry::for_operator(world.ports.clock.clone()))
}

/// The sweep's purge of `m`, at a moment of the test's choosing.
async fn purge(world: &World) {
    let store = store(world);
    let tombstone = store.write_tombstones(&[store.record("m").await.unwrap().unwrap()]).await.unwrap().remove(0);
    store.finish_purge(tombstone).await.unwrap();
}

/// The same purge, when it has removed only one history entry so far.
async fn begin_purge(world: &World, version: u32) {
    let store = store(world);
    store.write_tombstones(&[store.record("m").await.unwrap().unwrap()]).await.unwrap().remove(0);
    world.stack.table.delete(&keys::history("m", version)).await.unwrap();
}

/// Holds up the `nth` of the calls that are `wanted` for three seconds, counting from 0.
fn hold_up(world: &World, nth: usize, wanted: fn(Call) -> bool) {
    let seen = AtomicUsize::new(0);
    world.fate(move |call| {
        let held = wanted(call) && seen.fetch_add(1, Ordering::Relaxed) == nth;
        if held { Happens::Slowly(SECOND * 3) } else { Happens::Works }
    });
}

fn reads_an_item(call: Call) -> bool {
    call.action.starts_with("get") && (call.touches("record#m") || call.targets[0].starts_with("bodies/"))
}

fn reads_the_history(call: Call) -> bool {
    call.action == "query" && call.touches("record#m")
}

async fn world_with_failed(body: &str) -> World {
    let world = World::new(ROUTE).await;
    world.service.always(answer(409, ""));
    world.fail("m", body).await;
    world
}

/// What `reading` gives if `purging` happens a second after it has begun.
async fn during<T>(world: &World, reading: impl Future<Output = T>, purging: impl Future<Output = ()>) -> T {
    let late = async {
        world.pass(SECOND).await;
        purging.await;
    };
    futures::join!(reading, late).0
}

#[tokio::test(start_paused = true)]
async fn a_purge_leaves_a_resend_ended_for_a_ticket_that_is_already_under_way() {
    let mut world = World::new(&format!("retention = '1m'\n{ROUTE}")).await;
    world.service.always(answer(409, ""));
    world.fail("a", "x").await;
    world.service.always(answer(200, ""));
    world.act("a", nixie_tests::world::resend(&[])).await.unwrap();
    world.pass(MINUTE * 5).await;
    let resends =
        |world: &World| Vec::from_iter(world.stack.table.items().into_iter().filter(|it| it.key.sort == "0000000001"));
    assert!(world.list("state:any").await.is_empty() && resends(&world)[0].data.contains("closed"));
    world.skip(DAY * 2).await;
    assert!(resends(&world).is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_second_ticket_whose_body_is_purged_under_it_raises_no_alarm() {
    for body in ["x".to_owned(), "x".repeat(100_000)] {
        let world = world_with_failed(&body).await;
        world.service.always(answer(200, "").after(SECOND));
        world.operator.act(Target::from(&world.record("m").await.summary), resend_anyway(), "").await.unwrap();
        until("the call has begun", MINUTE, async || (world.service.count() == 2).then_some(())).await;
        hold_up(&world, 1, reads_an_item);
        world.operator.produce(&[Ticket { record: "m".into(), generation: 1 }.to_message()]).await.unwrap();
        world.reaches("m", State::Resolved).await;
        purge(&world).await;
        world.settle().await;
        assert_eq!((world.operator.quarantine_keys(None).await.unwrap(), world.service.count()), (vec![], 2));
    }
}

#[tokio::test(start_paused = true)]
async fn a_job_does_not_take_a_later_success_for_its_own_in_a_half_purged_history() {
    let mut world = world_with_failed("x").await;
    world.service.always(answer(409, "").after(SECOND));
    let job = world.start_job("", resend_anyway(), Pace::default()).await;
    world.reaches("m", State::Resending).await;
    world.pass(SECOND / 2).await;
    let job_partition = format!("job#{job}");
    world.fate(move |call| if call.touches(&job_partition) { Happens::Fails } else { Happens::Works });
    let failed = world.reaches("m", State::Failed).await;
    world.service.always(answer(200, ""));
    world.operator.act(Target::from(&failed.summary), resend_anyway(), "").await.unwrap();
    world.reaches("m", State::Resolved).await;

    world.kill();
    let (reached, mut reading) = tokio::sync::watch::channel(false);
    world.fate(move |call| match reads_the_history(call) && !reached.send_replace(true) {
        true => Happens::Slowly(SECOND * 3),
        false => Happens::Works,
    });
    world.restart();
    reading.changed().await.unwrap();
    begin_purge(&world, 3).await;
    let job = job_at_rest(&world.operator, &job, HOUR).await;
    assert_eq!((job.succeeded, job.skipped.total()), (0, 1));
}

#[tokio::test(start_paused = true)]
async fn a_dossier_is_whole_or_not_found() {
    let world = world_with_failed("x").await;
    let reader = Operator::new(world.ports.clone());
    world.act("m", Action::Archive).await.unwrap();
    hold_up(&world, 0, reads_the_history);
    assert_eq!(during(&world, reader.full_record("m"), begin_purge(&world, 1)).await.err(), Some(NOT_FOUND));

    for body in ["x".to_owned(), "x".repeat(100_000)] {
        let world = world_with_failed(&body).await;
        let reader = Operator::new(world.ports.clone());
        let original = world.act("m", Action::Archive).await.unwrap().detail.original;
        hold_up(&world, 1, reads_an_item);
        assert_eq!(during(&world, reader.full_record("m"), purge(&world)).await.err(), Some(NOT_FOUND));
        assert_eq!(reader.text("m", &original).await, Err(NOT_FOUND));
    }
}

#[tokio::test(start_paused = true)]
async fn a_body_search_passes_over_a_record_that_is_purged_under_it() {
    let world = world_with_failed("x").await;
    world.fail("kept", "x").await;
    world.act("m", Action::Archive).await.unwrap();
    let (reader, query) =
        (Operator::new(world.ports.clone()), Query::parse("state:any body:x", &[], world.operator.now()));
    hold_up(&world, 1, reads_an_item);
    let found = during(&world, reader.select(&query.unwrap(), |_| {}), purge(&world)).await.unwrap();
    assert_eq!(found.iter().map(|summary| &*summary.id).collect::<Vec<_>>(), ["kept"]);
}

#[tokio::test(start_paused = true)]
async fn a_wait_for_the_outcome_ends_if_the_record_has_been_purged() {
    let world = world_with_failed("x").await;
    world.act("m", Action::Archive).await.unwrap();
    purge(&world).await;
    let outcome = tokio::time::timeout(MINUTE, world.operator.outcome("m")).await;
    assert_eq!(outcome.map(Result::err), Ok(Some(NOT_FOUND)));
}

#[tokio::test(start_paused = true)]
async fn purging_a_record_leaves_the_ledger_of_another_message_with_its_id() {
    let world = World::new(&format!("retention = \"1m\"\n{}{CHAIN}", idempotent())).await;
    world.service.script(|request| {
        answer(
            if request.url.ends_with("/a") {
                200
            } else if request.url.ends_with("/b") {
                503
            } else {
                409
            },
            "",
        )
    });
    world.fail("m", "first").await;
    // Format 1 could hold a record with no ledger entry.
    world.ports.table.delete(&nixie_engine::store::keys::ledger("m", 0)).await.unwrap();
    world.act("m", Action::Archive).await.unwrap();
    world.send("C", "m", "second").await;
    world.pass(MINUTE * 4).await;
    assert!(world.operator.record("m").await.is_err());
    world.service.always(answer(200, ""));
    world.settle().await;
    assert_eq!((calls_to(&world, "/a"), world.service.accepted().len()), (1, 2));
}

#[tokio::test(start_paused = true)]
async fn a_late_copy_of_a_mark_whose_body_was_purged_raises_no_alarm() {
    let fields = r#"fields = [{ name = "n", path = "$.n" }]"#;
    let world = World::new(&format!("retention = \"1m\"\n{ROUTE}{fields}")).await;
    world.service.always(answer(409, ""));
    world.fate(|call| if call.touches("record#m") { Happens::Slowly(SECOND) } else { Happens::Works });
    world.send("T", "m", &"x".repeat(100_000)).await;
    let url = &world.ports.urls.capture;
    let mark = until("there is a mark", MINUTE, async || world.stack.queues.contents(url).pop()).await;
    world.settle().await;
    world.act("m", Action::Archive).await.unwrap();
    world.stack.queues.place(url, mark, HOUR).unwrap();
    world.settle().await;
    assert_eq!(world.list("state:any").await, []);
    assert!(world.stack.blobs.0.lock().is_empty());
}

#[tokio::test(start_paused = true)]
async fn after_a_purge_an_entry_that_was_never_closed_still_stops_a_repeat() {
    let world = World::new(&format!("retention = \"1m\"\n{CHAIN}idempotent = true")).await;
    world.service.script(|request| answer(if request.url.ends_with("/b") { 503 } else { 200 }, ""));
    world.send("C", "m", "x").await;
    world.pass(SECOND * 5).await;
    let open = world.stack.table.items().into_iter().find(|item| item.key.partition == "ledger#m").unwrap();
    world.reaches("m", State::Waiting).await;
    world.operator.pause_route("chain", "").await.unwrap();
    // As if the record had come from a copy that lost its claim to a wrong clock.
    world.stack.table.put(&[Put::new(open, Expect::Anything)]).await.unwrap();
    world.act("m", Action::Archive).await.unwrap();
    world.operator.resume_route("chain", "").await.unwrap();
    world.pass(MINUTE * 3).await;
    world.send("C", "m", "x").await;
    world.settle().await;
    assert_eq!(calls_to(&world, "/a"), 1);
}

#[tokio::test(start_paused = true)]
async fn a_ticket_for_a_purged_record_is_dropped_only_if_the_record_had_that_generation() {
    let world = World::new(&format!("retention = \"1h\"\n{ROUTE}")).await;
    world.service.always(answer(409, ""));
    world.fail("m", "x").await;
    world.service.always(answer(200, ""));
    world.act("m", resend_anyway()).await.unwrap();
    world.pass(HOUR * 2).await;
    let tickets = [1, 2].map(|generation| Ticket { record: "m".into(), generation }.to_message());
    world.operator.produce(&tickets).await.unwrap();
    world.settle().await;
    let [record] = &world.list("state:any").await[..] else { panic!("one record") };
    assert_eq!(world.operator.full_record(&record.id).await.unwrap().body, tickets[1].body);
}
