//! Acting on many records, on routes and on the quarantine.

use nixie_core::job::JobState;
use nixie_core::record::State;
use nixie_core::time::MINUTE;
use nixie_core::wire::message::{Message, Received};
use nixie_engine::runtime::quarantine::{FOLDER, Quarantined};
use nixie_engine::runtime::stage::StageName;
use nixie_tests::service::answer;
use nixie_tests::world::{ROUTE, START, World, list};

use super::desk::{Desk, story};

async fn failures(count: usize) -> World {
    let world = World::new(ROUTE).await;
    world.service.always(answer(422, "No"));
    for number in 0..count {
        world.send("T", &format!("m{number}"), "{}").await;
    }
    world.settle().await;
    world
}

#[tokio::test(start_paused = true)]
async fn a_cause_is_repaired_from_the_overview() {
    let demo = story().await;
    let mut desk = Desk::at(&demo.operator).await;
    desk.press("2 e").await;
    desk.write("mg");
    desk.press("Enter Enter").await;
    desk.sees("40 of 40 can go ahead");
    desk.press("y").await;
    desk.until("The job is done: 40 delivered").await;
    assert_eq!(list(&demo.operator, "state:resolved unit:mg/dL").await.len(), 40);
    desk.press("q").await;
    desk.does_not_see("draft");
}

#[tokio::test(start_paused = true)]
async fn the_preview_counts_hidden_marks_and_skipped_doubts() {
    let demo = story().await;
    let mut desk = Desk::at(&demo.operator).await;
    desk.press("/").await;
    desk.write("route:consultation");
    desk.press("Enter a /").await;
    desk.write("status:409");
    desk.press("Enter r").await;
    desk.sees("Resend 7 records to consultation?");
    desk.sees("The filter hides 2 of them");
    desk.sees("1 will be skipped: it may have arrived");
    desk.press("Esc v").await;
    desk.sees("Mark only records that may have arrived");
}

#[tokio::test(start_paused = true)]
async fn a_job_that_pauses_itself_says_why_and_can_be_cancelled() {
    let world = failures(20).await;
    let mut desk = Desk::at(&world.operator).await;
    desk.press("a r y").await;
    desk.until("Paused: one of its first records was not delivered").await;
    desk.press("D y").await;
    desk.until("- cancelled").await;
    assert_eq!(world.operator.jobs().await.unwrap()[0].state, JobState::Cancelled);
    desk.press("Enter").await;
    desk.sees("Filter id:m");
}

#[tokio::test(start_paused = true)]
async fn a_running_job_is_paused_and_resumed() {
    let world = failures(30).await;
    world.service.always(answer(200, "ok").after(MINUTE / 6));
    let mut desk = Desk::at(&world.operator).await;
    desk.press("a r y").await;
    desk.until("→ running").await;
    desk.press("p").await;
    desk.until("Paused by MEMORY (operator)").await;
    desk.press("p y").await;
    desk.until("The job is done: 30 delivered").await;
}

#[tokio::test(start_paused = true)]
async fn a_large_purge_needs_a_typed_word() {
    let world = failures(100).await;
    let mut desk = Desk::at(&world.operator).await;
    desk.press("a D y Enter").await;
    desk.sees("Type the word archive");
    desk.press("Backspace").await;
    desk.write("archive");
    desk.press("Enter").await;
    desk.until("The job is done: 100 done").await;
    assert!(world.list("").await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_route_is_paused_and_resumed() {
    let world = failures(1).await;
    let mut desk = Desk::at(&world.operator).await;
    desk.press("2 End p y").await;
    desk.until("! paused").await;
    desk.press("p y").await;
    desk.until("✓ ok").await;
}

#[tokio::test(start_paused = true)]
async fn quarantined_messages_show_and_can_be_brought_back() {
    let world = World::new(ROUTE).await;
    world.ports.queues.send(&world.ports.urls.capture, &[Message::new("not a command")]).await.unwrap();
    world.settle().await;
    let message = world.operator.new_message("T", Some("m"), "{}".into()).unwrap();
    let received = Received { id: "m".into(), message, ..Received::default() };
    let kept = Quarantined { stage: StageName::Send, at: START, why: "an outage".into(), received };
    world.ports.blobs.put(&format!("{FOLDER}z"), nixie_core::wire::format::encode(&kept).as_bytes()).await.unwrap();

    let mut desk = Desk::at(&world.operator).await;
    desk.sees("2 quarantined");
    desk.press("2 b y").await;
    desk.until("Not all of them could be brought back").await;
    desk.until("1 quarantined").await;
    world.reaches("m", State::Unknown).await;
}
