//! What version 1 left in the table and the queues is found under its keys, and carried on.

use nixie_core::delivery::mark::conflict_id;
use nixie_core::record::{State, body_folder};
use nixie_core::time::Time;
use nixie_core::wire::message::Message;
use nixie_engine::ports::{Item, Key, Queues};
use nixie_engine::runtime::retry::Retry;
use nixie_engine::runtime::stage::StageName;
use nixie_engine::store::{RecordItem, Store};
use nixie_tests::world::{ROUTE, World};

use super::{failed_record, item, put, sample};

const BODY: &str = "<Order number='7'/>";
const FINGERPRINT: &str = "709732d6cd7e751827585a252fa282bd";

async fn enqueue(world: &World, url: &str, name: &str) {
    world.stack.queues.send(url, &[Message::new(sample(name))]).await.unwrap();
    world.settle().await;
}

#[tokio::test(start_paused = true)]
async fn a_stored_record_is_listed_absorbs_its_repeat_and_is_repaired_by_a_queued_command() {
    let world = World::new("").await;
    put(&world, failed_record()).await;
    put(&world, [item("config", "current", sample("config"))]).await;
    assert_eq!(world.list("number:7").await.len(), 1);
    let full = world.operator.full_record("m-1").await.unwrap();
    assert_eq!((&*full.body, full.attributes.len(), full.reply().unwrap().status), (BODY, 2, 409));

    world.send("T", "m-1", BODY).await;
    world.settle().await;
    assert_eq!((world.service.count(), world.list("").await.len()), (0, 1));
    enqueue(&world, &world.ports.urls.resend, "command-resend").await;
    assert_eq!(world.service.bodies(), ["<Order number='8'/>"]);
    assert_eq!(world.record("m-1").await.summary.state, State::Resolved);
}

#[tokio::test(start_paused = true)]
async fn a_queued_mark_makes_its_record_under_the_same_keys() {
    let world = World::new(ROUTE).await;
    enqueue(&world, &world.ports.urls.capture, "mark-failed").await;
    assert_eq!(world.operator.full_record("m-1").await.unwrap().body, BODY);
    let items = world.stack.table.items();
    let [summary, history, content, attributes, _] = failed_record();
    assert!([history, content, attributes].iter().all(|old| items.iter().any(|new| new.key == old.key)));
    let written = items.iter().find(|item| item.key == summary.key).unwrap();
    assert_eq!(written.changes.as_ref().unwrap().partition, "open#2");
}

/// A change to any of these would post an old message as a new one, or lose its bodies.
#[tokio::test(start_paused = true)]
async fn what_is_derived_from_a_message_stays_the_same() {
    let world = World::new(ROUTE).await;
    world.send("T", "m-1", BODY).await;
    world.settle().await;
    let key = world.service.calls()[0].request.header("Idempotency-Key").unwrap().to_owned();
    assert_eq!(key, "\"d1dec3db4e0251f083efd4cdeea60952\"");
    assert_eq!(body_folder("m-1", FINGERPRINT), "bodies/d60f2355dd30db0b529a448f66a5aa2f");
    assert_eq!(conflict_id("m-1", FINGERPRINT), "m-1~709732d6cd7e");
}

#[tokio::test(start_paused = true)]
async fn each_small_item_is_found_under_its_key() {
    let world = World::new(ROUTE).await;
    let job = Item {
        detail: Some(sample("job-work")),
        changes: Some(Key::new("jobs", "01798876800000#c-1")),
        ..item("job#c-1", "job", sample("job-summary"))
    };
    let others = [
        ("routes", "main", "health"),
        ("limit#main", "gate", "gate"),
        ("receipt#c-1", "receipt", "receipt"),
        ("link#6f1c", "link", "link"),
        ("job#log", "entry#01798876800000#c-1", "log-entry"),
        ("config", "history#0000000001", "config"),
        ("record#m-1", "summary", "tombstone"),
        ("ledger#", "access#send#d0d9dac71e8bb2289f3effc49b2c9ea2", "access-report"),
    ];
    put(&world, others.map(|(partition, sort, name)| item(partition, sort, sample(name))).into_iter().chain([job]))
        .await;

    let store = Store::new(world.ports.clone(), Retry::for_operator(world.ports.clock.clone()));
    assert_eq!(
        nixie_engine::operator::Operator::new(store.ports.clone()).jobs().await.unwrap(),
        [store.job("c-1").await.unwrap().unwrap().value.summary]
    );
    assert_eq!(store.health("main").await.unwrap().value.word(world.operator.now()), "paused");
    assert_eq!(store.gate("main").await.unwrap().value.next_start, Time(1_798_876_800_000));
    assert!(store.receipt("c-1").await.unwrap().unwrap().refusal.is_some());
    assert_eq!(store.linked_record("6f1c").await.unwrap().unwrap(), "m-1");
    assert_eq!(store.log(10).await.unwrap()[0].what, "paused route main");
    assert_eq!(store.config_version(1).await.unwrap().unwrap().act.name.rsplit('/').next(), Some("operator"));
    assert!(matches!(store.record_item("m-1").await.unwrap(), RecordItem::Purged(_)));
    let report = store.access_report(StageName::Send, "k-1").await.unwrap().unwrap();
    assert_eq!(report.problems, ["cannot read the secret nixie/login"]);
}
