//! When AWS itself fails, nothing is lost and the service is not called again.

use std::collections::BTreeSet;

use nixie_core::record::State;
use nixie_core::time::{DAY, HOUR, MINUTE};
use nixie_core::wire::message::Message;
use nixie_tests::faults::{Api, Call, Happens};
use nixie_tests::service::answer;
use nixie_tests::world::{World, resend};
use parking_lot::Mutex;

use super::{SECOND, noise, rejecting_world, send_many, world};

#[tokio::test(start_paused = true)]
async fn an_outage_that_begins_during_the_call_loses_neither_the_message_nor_the_reply() {
    let outages: [fn(&Call) -> bool; 3] = [
        |call| call.api == Api::Table,
        |call| call.api == Api::Blobs,
        |call| call.action == "send" && call.targets[0].ends_with("capture"),
    ];
    let cases = outages
        .into_iter()
        .flat_map(|outage| [Happens::Fails, Happens::Hangs, Happens::LosesItsReply].map(|how| (outage, how)));
    for (is_down, how) in cases {
        for (settings, status) in [("", 422), ("", 200), ("idempotent = true", 422)] {
            let (world, body) = (world(settings).await, noise(100_000));
            world.service.always(answer(status, "the reply").after(SECOND * 2));
            world.send("T", "m", &body).await;
            world.pass(SECOND).await;
            world.fate(move |call| if is_down(&call) { how } else { Happens::Works });
            world.pass(MINUTE * 10).await;
            world.heal();
            world.settle().await;
            // On an idempotent route a stray copy could carry on from the claim, so a rejection that the ledger
            // lacks is not put on record. It is asked for again under its key.
            let ledger_is_down = is_down(&Call { api: Api::Table, action: "put", targets: &["ledger#m"] });
            let asked_again = !settings.is_empty() && ledger_is_down && !matches!(how, Happens::LosesItsReply);
            let mut keys: Vec<_> = world.service.calls().iter().map(|seen| seen.request.headers.clone()).collect();
            keys.dedup();
            assert_eq!((world.service.count(), keys.len()), (1 + usize::from(asked_again), 1), "{how:?} {settings}");
            match world.operator.full_record("m").await {
                Ok(full) => {
                    assert!(status == 422 && full.body == body && full.reply().unwrap().body.0 == b"the reply")
                }
                Err(_) => assert_eq!(status, 200),
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn with_the_table_down_nothing_is_posted_unclaimed() {
    let world = world("").await;
    world.fate(|call| if call.action == "put" { Happens::Fails } else { Happens::Works });
    let bodies = send_many(&world, "T", 20).await;
    world.pass(HOUR).await;
    assert_eq!(world.service.count(), 0);
    world.heal();
    world.settle().await;
    assert_eq!((world.service.accepted(), world.list("").await.len()), (bodies, 0));
}

#[tokio::test(start_paused = true)]
async fn every_write_losing_its_first_reply_changes_nothing() {
    let world = rejecting_world("").await;
    let retrying = Mutex::new(BTreeSet::new());
    world.fate(move |call| {
        let mut retrying = retrying.lock();
        let first_try = matches!(call.action, "put" | "send")
            && !retrying.remove(&call.targets.concat())
            && retrying.insert(call.targets.concat());
        if first_try { Happens::LosesItsReply } else { Happens::Works }
    });
    world.fail("m", "x").await;
    let record = world.act("m", resend(&[])).await.unwrap();
    assert_eq!((record.summary.state, record.summary.version, world.service.count()), (State::Failed, 3, 2));
}

#[tokio::test(start_paused = true)]
async fn a_panic_sets_one_message_aside_and_one_command_brings_it_back() {
    for (partition, state) in [("record#T-3", State::Failed), ("ledger#T-3", State::Unknown)] {
        let world = rejecting_world("").await;
        world.fate(move |call| if call.touches(partition) { Happens::Panics } else { Happens::Works });
        send_many(&world, "T", 10).await;
        world.settle().await;
        let [key] = &world.operator.quarantine_keys(None).await.unwrap()[..] else { panic!("one key") };
        assert_eq!(world.list("").await.len(), 9);
        world.heal();
        world.operator.restore_quarantined(key, "").await.unwrap();
        assert_eq!(world.record("T-3").await.summary.state, state);
        assert!(world.operator.quarantine_keys(None).await.unwrap().is_empty());
    }
}

async fn only_quarantined(world: &World) -> (String, nixie_engine::runtime::quarantine::Quarantined) {
    let [key] = &world.operator.quarantine_keys(None).await.unwrap()[..] else { panic!("one key") };
    (key.clone(), world.operator.quarantined(key).await.unwrap().unwrap())
}

#[tokio::test(start_paused = true)]
async fn what_capture_cannot_read_is_kept_raw_and_stays_kept() {
    let world = world("").await;
    let message = Message::new("not a command").with("own", "attribute");
    world.stack.ports.queues.send(&world.ports.urls.capture, std::slice::from_ref(&message)).await.unwrap();
    world.settle().await;
    let (key, kept) = only_quarantined(&world).await;
    assert_eq!(kept.received.message, message);
    assert!(
        world.operator.restore_quarantined(&key, "").await.unwrap_err().to_string().contains("not in nixie's format")
    );
    assert_eq!(only_quarantined(&world).await.0, key);
}

#[tokio::test(start_paused = true)]
async fn a_message_that_cannot_be_stored_is_set_aside_before_the_queue_forgets_it() {
    let mut world = rejecting_world("").await;
    world.fate(|call| if call.touches("record#m") { Happens::Fails } else { Happens::Works });
    world.send("T", "m", "x").await;
    world.pass(HOUR).await;
    assert!(world.operator.quarantine_keys(None).await.unwrap().is_empty());
    world.skip(DAY * 13).await;
    world.pass(MINUTE).await;
    world.heal();
    world.operator.restore_quarantined(&only_quarantined(&world).await.0, "").await.unwrap();
    assert_eq!(world.operator.full_record("m").await.unwrap().body, "x");
}
