//! What nixie tells of itself.

use std::collections::BTreeMap;

use nixie_core::action::command::Action;
use nixie_core::time::{HOUR, MINUTE};
use nixie_core::wire::event::TYPES;
use nixie_tests::faults::Happens;
use nixie_tests::service::{Answer, answer};
use nixie_tests::world::{World, resend};
use serde_json::Value;

use super::{send_many, world};

const HOOK: &str = "https://hooks/services/T1/XXsecretXXsecretXXsecret";

async fn telling_world() -> World {
    let world = world(&format!("[routes.events]\ntypes = {TYPES:?}\nurl_secret = 'nixie/hook'")).await;
    world.stack.secrets.set("nixie/hook", HOOK);
    world
}

fn answer_messages_with(world: &World, reply: Answer) {
    world.service.script(move |request| if request.url == HOOK { answer(200, "ok") } else { reply.clone() });
}

/// By type.
fn told(world: &World) -> BTreeMap<String, Vec<Value>> {
    let mut all: BTreeMap<String, Vec<Value>> = BTreeMap::new();
    for seen in world.service.calls().into_iter().filter(|seen| seen.request.url == HOOK) {
        assert!(!seen.request.text().contains("Smith") && !seen.request.text().contains("bad"));
        let event: Value = serde_json::from_str(&seen.request.text()).unwrap();
        all.entry(event["event"].as_str().unwrap()["nixie.".len()..].into()).or_default().push(event);
    }
    all
}

#[tokio::test(start_paused = true)]
async fn each_change_is_told_once_and_a_cause_once_for_all_its_records() {
    let world = telling_world().await;
    answer_messages_with(&world, answer(422, "Smith is unknown"));
    send_many(&world, "T", 30).await;
    world.settle().await;
    world.fail("late", "bad").await;
    assert_eq!(world.list(told(&world)["new-cause"][0]["query"].as_str().unwrap()).await.len(), 31);
    world.act("T-0", Action::Archive).await.unwrap();
    answer_messages_with(&world, Answer::unreachable());
    send_many(&world, "T", 40).await;
    world.pass(MINUTE * 5).await;
    answer_messages_with(&world, answer(200, ""));
    world.act("T-1", resend(&[])).await.unwrap();
    world.pass(HOUR).await;
    let told = told(&world);
    let counts: Vec<_> = told.iter().map(|(kind, events)| (&**kind, events.len())).collect();
    let wanted = [
        ("archived", 1),
        ("delivered", 11),
        ("failed", 31),
        ("new-cause", 1),
        ("resolved", 1),
        ("route-down", 1),
        ("route-up", 1),
    ];
    assert_eq!(counts, wanted);
}

#[tokio::test(start_paused = true)]
async fn an_event_outlives_the_function_that_could_not_send_it() {
    let mut world = telling_world().await;
    world.service.script(|request| answer(if request.text() == "bad" { 422 } else { 200 }, ""));
    let retry = world.ports.urls.retry.clone();
    world.fate(move |call| if call.action == "send" && call.touches(&retry) { Happens::Fails } else { Happens::Works });
    world.send("T", "a", "bad").await;
    world.send("T", "b", "good").await;
    world.pass(MINUTE * 3).await;
    assert!(told(&world).is_empty());
    world.restart();
    world.heal();
    world.pass(HOUR).await;
    let told = told(&world);
    assert_eq!(
        [&told["failed"], &told["delivered"]].map(|all| Vec::from_iter(all.iter().map(|it| it["id"].clone()))),
        [["a"], ["b"]]
    );
    assert!(world.stack.table.items().iter().all(|item| !item.key.partition.starts_with("event#")));
}

#[tokio::test(start_paused = true)]
async fn a_failed_event_makes_no_other_and_never_shows_its_url() {
    let world = telling_world().await;
    world.service.script(|request| answer(404, format!("No such path: {}", request.url.replace("https://hooks", ""))));
    world.fail("a", "x").await;
    world.pass(HOUR).await;
    assert_eq!(world.list("route:events").await.len(), 2);
    assert!(world.stack.table.items().iter().all(|item| !item.data.contains("XXsecret")));
}

#[tokio::test(start_paused = true)]
async fn without_a_route_that_names_them_events_cost_no_call() {
    let world = world("[routes.rest]\ntypes = ['*', 'n*']\nurl = 'http://service/rest'").await;
    world.service.always(answer(422, ""));
    let calls = std::sync::Arc::new(parking_lot::Mutex::new(Vec::new()));
    let noted = calls.clone();
    world.fate(move |call| {
        noted.lock().extend(call.targets.iter().map(|target| target.to_string()));
        Happens::Works
    });
    world.fail("a", "x").await;
    world.pass(HOUR).await;
    assert_eq!((world.service.count(), calls.lock().iter().find(|target| target.contains("event"))), (1, None));
}
