//! What a later version wrote, met after a rollback: it is set aside or left alone, and holds up nothing else.

use nixie_core::action::command::{Action, Pace};
use nixie_core::delivery::mark::{AccessCheck, Internal, Ticket};
use nixie_core::time::{DAY, HOUR, MINUTE};
use nixie_core::wire::message::Message;
use nixie_engine::ports::{Expect, Item, Key, Put, Queues};
use nixie_engine::runtime::stage::StageName;
use nixie_engine::store::keys;
use nixie_tests::faults::Happens;
use nixie_tests::service::answer;
use nixie_tests::world::{ROUTE, World, job_at_rest};

use super::{failed_record, item, put, sample};

fn newer(json: &str) -> String {
    json.replacen(r#"{"format":1,"#, r#"{"format":2,"#, 1)
}

/// What is in quarantine, after every attempt to restore it has been refused.
async fn set_aside(world: &World) -> Vec<Message> {
    let mut messages = Vec::new();
    for key in world.operator.quarantine_keys(None).await.unwrap() {
        let refusal = world.operator.restore_quarantined(&key, "").await.unwrap_err().to_string();
        assert!(refusal.contains("format 2") && refusal.contains("upgrade nixie"), "{refusal}");
        messages.push(world.operator.quarantined(&key).await.unwrap().unwrap().received.message);
    }
    messages
}

#[tokio::test(start_paused = true)]
async fn a_newer_command_on_any_queue_is_kept_whole_until_it_can_be_read() {
    for name in ["ticket", "mark-failed", "command-resend"] {
        let world = World::new(ROUTE).await;
        put(&world, failed_record()).await;
        let (urls, message, before) = (&world.ports.urls, Message::new(newer(&sample(name))), world.list("").await);
        let (url, message) = match name {
            "ticket" => (&urls.send, message.with(Ticket::ATTRIBUTE, "1")),
            "mark-failed" => (&urls.capture, message),
            _ => (&urls.resend, message),
        };
        world.stack.queues.send(url, std::slice::from_ref(&message)).await.unwrap();
        world.settle().await;
        assert_eq!(set_aside(&world).await, [message], "{name}");
        assert_eq!((world.service.count(), world.list("").await), (0, before), "{name}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_whose_ledger_entry_or_record_is_newer_is_set_aside_and_the_item_is_untouched() {
    for (partition, sort) in [("ledger#m-1", "0000000000"), ("record#m-1", "summary")] {
        let world = World::new(&format!("retention = \"1m\"\n{ROUTE}")).await;
        let mut items = failed_record();
        let changed = items.iter_mut().find(|item| item.key == Key::new(partition, sort)).unwrap();
        changed.data = newer(&changed.data);
        put(&world, items.clone()).await;
        world.send("T", "m-1", "<Order number='7'/>").await;
        world.pass(MINUTE * 5).await;
        assert_eq!((set_aside(&world).await.len(), world.service.count(), world.queued()), (1, 0, 0), "{partition}");
        assert!(items.iter().all(|item| world.stack.table.items().contains(item)), "{partition}");
    }
}

#[tokio::test(start_paused = true)]
async fn under_a_newer_config_messages_wait_in_their_queue() {
    let world = World::new(ROUTE).await;
    put(&world, [item("config", "current", newer(&sample("config")))]).await;
    world.send("T", "m", "x").await;
    world.pass(HOUR).await;
    assert_eq!((world.service.count(), world.queued()), (0, 1));
    put(&world, [item("config", "current", sample("config"))]).await;
    world.settle().await;
    assert_eq!(world.service.bodies(), ["x"]);
}

#[tokio::test(start_paused = true)]
async fn a_newer_job_or_tombstone_does_not_keep_the_sweep_from_the_others() {
    let world = World::new(ROUTE).await;
    let working = |partition: &str, sort: &str, item| Item { work: Some(Key::new(partition, sort)), ..item };
    let job = Item { detail: Some(sample("job-work")), ..item("job#c-1", "job", newer(&sample("job-summary"))) };
    let [_, history, ..] = failed_record();
    let tombstones = [("a", newer(&sample("tombstone"))), ("m-1", sample("tombstone"))];
    put(&world, [working("active-jobs", "0#c-1", job), history.clone()]).await;
    put(&world, tombstones.map(|(id, data)| working("purging", id, item(&format!("record#{id}"), "summary", data))))
        .await;

    world.service.always(answer(409, ""));
    world.fail("m", "x").await;
    world.fate(|call| if call.action == "get_many" { Happens::Fails } else { Happens::Works });
    let id = world.start_job("", Action::Archive, Pace::default()).await;
    world.pass(MINUTE / 60).await;
    let url = &world.ports.urls.resend;
    let drivers: Vec<_> = world.stack.queues.contents(url).into_iter().map(|each| each.receipt_handle).collect();
    world.stack.queues.delete(url, &drivers).await.unwrap();
    world.heal();
    assert_eq!((world.queued(), job_at_rest(&world.operator, &id, DAY).await.succeeded), (0, 1));
    assert!(!world.stack.table.items().contains(&history));
}

#[tokio::test(start_paused = true)]
async fn a_list_shows_what_it_can_read_and_counts_the_rest() {
    let world = World::new("").await;
    for id in ["old", "new"] {
        world.fail(id, "x").await;
    }
    let mut item = world.ports.table.get(&keys::record("new")).await.unwrap().unwrap();
    item.data = item.data.replace(r#""state":"failed""#, r#""state":"levitating""#);
    world.ports.table.put(&[Put::new(item, Expect::Anything)]).await.unwrap();
    assert_eq!((&*world.list("").await.pop().unwrap().id, world.operator.unreadable()), ("old", 1));
}

#[tokio::test(start_paused = true)]
async fn a_key_that_the_deployed_functions_do_not_know_is_not_applied() {
    let mut world = World::new("").await;
    world.kill();
    let (ports, config) = (world.ports.clone(), "[sources.s]\nlimits = { rate = 1 }");
    // As the first release answers: it passes over the config, and reports on its own rights.
    let old_function = async {
        let asked = ports.queues.receive(&ports.urls.resend, MINUTE, None).await.unwrap().remove(0);
        let check = AccessCheck::read(&asked.message).unwrap().unwrap().check;
        let key = keys::access_report(StageName::Resend, &check);
        let item = Item { key, stamp: "s".into(), data: r#"{"format":1,"problems":[]}"#.into(), ..Item::default() };
        ports.table.put(&[Put::new(item, Expect::Anything)]).await.unwrap();
    };
    let (applied, ()) = tokio::join!(world.operator.apply_config(config, "", ""), old_function);
    assert!(applied.unwrap_err().to_string().contains("they do not know `limits`"));
    world.restart();
    assert_eq!(world.operator.apply_config(config, "", "").await, Ok((2, true)));
}
