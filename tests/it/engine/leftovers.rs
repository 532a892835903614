//! Nothing from a body or a reply outlives its record, or its delivery.

use nixie_core::action::command::{Action, Pace, Place, Resend, Setting};
use nixie_core::record::State;
use nixie_core::time::{DAY, HOUR, MINUTE};
use nixie_core::wire::content::Content;
use nixie_tests::service::answer;
use nixie_tests::world::{ROUTE, World, job_at_rest, resend};

use super::{noise, world};

const NAME: &str = "Lindqvist";

fn places_with_the_name(world: &World) -> Vec<String> {
    let items = world.stack.table.items().into_iter().map(|item| format!("{item:?}"));
    let blobs = world.stack.blobs.0.lock();
    let blobs = blobs.iter().map(|(key, bytes)| format!("{key} {}", String::from_utf8_lossy(bytes)));
    items.chain(blobs).filter(|text| text.contains(NAME)).map(|text| text.chars().take(300).collect()).collect()
}

#[tokio::test(start_paused = true)]
async fn a_purge_takes_the_name_from_jobs_receipts_and_staged_edits_and_is_logged() {
    let world = World::new(&format!("retention = '1h'\n{ROUTE}")).await;
    world.service.always(answer(422, format!("{NAME} is not enrolled")));
    let body = format!(r#"{{"names":["{NAME}","x"]}}"#);
    for id in ["a", "b"] {
        world.fail(id, &body).await;
    }
    let ambiguous = world.act("a", resend(&[("$.names[*]", "y")])).await.unwrap_err();
    assert!(ambiguous.to_string().contains(NAME), "the person is told what the places hold");
    let set = vec![Setting::replacing(Place::parse("$.names[*]").unwrap(), NAME, "y")];
    let job = world
        .start_job(&format!("reason:{NAME}"), Action::Resend(Resend { set, ..Resend::default() }), Pace::default())
        .await;
    assert_eq!(job_at_rest(&world.operator, &job, MINUTE).await.failed.total(), 2);
    let body = Some(Content::Text(format!(r#"{{"{NAME}":"{}"}}"#, "x".repeat(50_000))));
    world.act("a", Action::Resend(Resend { body, ..Resend::default() })).await.unwrap();

    for id in ["a", "b"] {
        world.act(id, Action::Archive).await.unwrap();
    }
    world.pass(HOUR + MINUTE * 2).await;
    assert_eq!(places_with_the_name(&world), [""; 0]);
    assert_eq!(world.operator.job(&job).await.unwrap().failed.total(), 2);
    assert_eq!(world.operator.log(9).await.unwrap()[0].what, "purged 2 closed records that day, as retention asks");
}

#[tokio::test(start_paused = true)]
async fn a_large_document_stays_the_same_through_retries_and_nothing_of_it_stays_after_delivery() {
    let template = |version: u8| format!("{ROUTE}content_type = 'text/plain'\ntemplate = '{version} {{{{ text }}}}'");
    let (world, text) = (World::new(&template(1)).await, format!("{NAME}{}", "x".repeat(50_000)));
    world.service.always(answer(503, format!("Cannot look up {NAME}")));
    world.send("T", "m", &format!(r#"{{"text":"{text}"}}"#)).await;
    world.pass(MINUTE).await;
    world.configure(&template(2)).await;
    world.service.always(answer(200, ""));
    world.settle().await;
    assert!(world.service.bodies().iter().all(|body| *body == format!("1 {text}")) && world.service.count_of(200) == 1);
    assert_eq!(places_with_the_name(&world), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_reply_to_one_message_goes_on_no_other_record_and_leaves_the_route_too() {
    let world = world("").await;
    world.service.script(|request| answer(401, if request.text() == "first" { NAME } else { "No" }));
    world.configure(&format!("{ROUTE}retries = {{ first_delay = '6h', max_delay = '6h', park_after = '1m' }}")).await;
    for id in ["first", "second"] {
        world.send("T", id, id).await;
        world.reaches(id, State::Waiting).await;
    }
    assert_eq!(&*world.record("second").await.summary.reason, "HTTP 401 Unauthorized");
    world.pass(HOUR + MINUTE * 2).await;
    assert!(places_with_the_name(&world).iter().all(|place| place.contains("#first")));
}

#[tokio::test(start_paused = true)]
async fn a_late_copy_puts_no_body_back_after_a_purge() {
    let world = World::new(&format!("retention = '1m'\n{ROUTE}")).await;
    world.send("T", "m", "the first under this id").await;
    world.settle().await;
    for _ in 0..2 {
        world.send("T", "m", &format!("{NAME}{}", noise(50_000))).await;
        world.settle().await;
        for conflict in world.list("").await {
            world.act(&conflict.id, Action::Archive).await.unwrap();
        }
        world.pass(DAY).await;
        assert_eq!(places_with_the_name(&world), [""; 0]);
    }
}
