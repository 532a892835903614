//! Repairing one record.

use nixie::app::{Effect, Event};
use nixie_core::record::State;
use nixie_core::wire::message::{Message, Received};
use nixie_engine::capture::CaptureStage;
use nixie_engine::operator::Operator;
use nixie_memory::QueueSettings;
use nixie_memory::poller::poll_once;
use nixie_sample::documents::consultation;
use nixie_tests::world::{START, World};

use super::desk::{Desk, key, one_failure, story};
use super::screens::snapshot;

async fn body(operator: &Operator, id: &str) -> String {
    operator.full_record(id).await.unwrap().body
}

#[tokio::test(start_paused = true)]
async fn the_field_that_the_reply_names_is_repaired_in_three_keystrokes() {
    let demo = story().await;
    let mut desk = Desk::at(&demo.operator).await;
    desk.press("e").await;
    desk.write("4");
    desk.press("Enter").await;
    desk.write("Next free number");
    desk.send(key("Enter"));
    desk.sees("→ resending");
    desk.sees("2 of 47");

    desk.until("consultation-S-1001 was delivered").await;
    desk.sees("✓ resolved");
    let full = demo.operator.full_record("consultation-S-1001").await.unwrap();
    assert_eq!(full.body, consultation("S-1001", "Insert", 4));
    assert_eq!(full.history[1].act.as_ref().unwrap().reason, "Next free number");
    desk.press("Ctrl-R").await;
    desk.does_not_see("consultation-S-1001  ");
}

#[tokio::test(start_paused = true)]
async fn another_field_takes_five() {
    let demo = story().await;
    let mut desk = Desk::at(&demo.operator).await;
    desk.press("e Up Right Enter").await;
    desk.write("It is a correction");
    desk.press("Enter").await;
    desk.until("was delivered").await;
    assert_eq!(body(&demo.operator, "consultation-S-1001").await, consultation("S-1001", "Update", 3));
}

#[tokio::test(start_paused = true)]
async fn a_bad_value_or_a_missing_reason_sends_nothing() {
    let demo = story().await;
    let mut desk = Desk::at(&demo.operator).await;
    desk.press("e 4 x").await;
    desk.sees("Record Number must be a whole number");
    desk.press("Enter Backspace Enter Enter").await;
    desk.sees("A reason is required");
    assert_eq!(demo.operator.record("consultation-S-1001").await.unwrap().summary.version, 1);
}

#[tokio::test(start_paused = true)]
async fn what_is_typed_while_the_record_loads_goes_into_the_field() {
    let demo = story().await;
    let mut desk = Desk::at(&demo.operator).await;
    ["Down", "e", "1", "7"].into_iter().for_each(|name| desk.send(key(name)));
    desk.sees("Loading the record");
    desk.until("ItemGroupRepeatKey=\"17\"").await;
    desk.sees("Edit consultation-S-1002");
}

#[tokio::test(start_paused = true)]
async fn a_field_in_several_places_is_picked_by_its_context() {
    let world = one_failure("<a><row id='left' n='1'/><row id='right' n='1'/></a>").await;
    let mut desk = Desk::at(&world.operator).await;
    desk.press("e").await;
    snapshot(&mut desk, "picker");
    desk.press("Down Enter 9").await;
    snapshot(&mut desk, "picked");
    desk.press("Enter Enter").await;
    desk.until("was delivered").await;
    assert_eq!(world.service.accepted(), ["<a><row id='left' n='1'/><row id='right' n='9'/></a>"]);
}

#[tokio::test(start_paused = true)]
async fn the_editor_keeps_every_line_end() {
    let world = one_failure("<a>\r\n<row n='1'/>\n<b/>\r</a>").await;
    let mut desk = Desk::at(&world.operator).await;
    desk.press("E End <").await;
    desk.sees("malformed XML");
    desk.press("Ctrl-Z").await;
    desk.paste("\r<c/>");
    desk.press("Esc Enter").await;
    desk.until("was delivered").await;
    assert_eq!(world.service.accepted(), ["<a>\r\n<row n='1'/>\r\n<c/>\n<b/>\r</a>"]);
}

#[tokio::test(start_paused = true)]
async fn a_broken_document_from_the_persons_own_editor_is_kept_and_not_sent() {
    let world = one_failure("<row n='1'/>").await;
    let mut desk = Desk::at(&world.operator).await;
    desk.press("e Ctrl-O").await;
    desk.send(Event::Edited(Ok("<row n='2'>".into())));
    desk.press("Enter Ctrl-O").await;
    desk.sees("The edit breaks the document");
    assert!(matches!(&desk.effects[..], [_, Effect::Edit { text, extension: "xml" }] if text == "<row n='2'>"));
    assert_eq!(world.service.count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_doubtful_record_is_sent_again_only_on_purpose() {
    let demo = story().await;
    let mut desk = Desk::at(&demo.operator).await;
    desk.press("f 3 r Enter").await;
    assert_eq!(demo.operator.record("consultation-S-1099").await.unwrap().summary.version, 1);
    desk.press("r Up Enter").await;
    desk.sees("could create a duplicate");
    desk.write("Not in their system");
    desk.press("Enter").await;
    desk.until("failed again").await;
    desk.sees("? failed");

    desk.press("v Home Enter Down Enter").await;
    desk.until("✓ resolved").await;
    assert!(!demo.operator.record("consultation-S-1099").await.unwrap().summary.doubtful);
}

#[tokio::test(start_paused = true)]
async fn a_dead_letter_is_returned_to_a_queue_that_the_person_names() {
    let world = World::new("[sources.orders-dead]").await;
    let queues = &world.stack.queues;
    let [dead, orders] = ["orders-dead", "orders"].map(|name| queues.create(name, QueueSettings::default()));
    let (id, queue_arn) = ("order-7".into(), world.ports.queues.describe(&dead).await.unwrap().arn);
    let letter = Received { id, queue_arn, message: Message::new("{\"n\":1}"), sent_at: START, ..Received::default() };
    queues.place(&dead, letter, Default::default()).unwrap();
    let capture = CaptureStage::new(world.ports.clone());
    poll_once(&capture, &dead, Default::default()).await.unwrap();

    let mut desk = Desk::at(&world.operator).await;
    desk.press("Enter").await;
    snapshot(&mut desk, "dead_letter");
    desk.press("r").await;
    snapshot(&mut desk, "return");

    desk.write("orders");
    desk.press("Enter").await;
    desk.until("is back on its queue").await;
    assert_eq!(queues.contents(&orders).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn archive_note_and_restore_go_on_the_record() {
    let world = one_failure("<row n='1'/>").await;
    let mut desk = Desk::at(&world.operator).await;
    desk.press("D Enter w").await;
    desk.write("Ask the site");
    desk.press("Enter").await;
    desk.until("Added the note").await;
    assert_eq!(world.record("m").await.summary.state, State::Failed);
    desk.press("D y").await;
    desk.until("- archived").await;

    let mut desk = Desk::at(&world.operator).await;
    desk.sees("Nothing needs attention");
    desk.press("f 5 u y").await;
    desk.until("✗ failed").await;
    desk.press("Enter Tab Tab").await;
    desk.sees("“Ask the site”");
}

#[tokio::test(start_paused = true)]
async fn read_only_mode_offers_and_does_nothing_that_writes() {
    let world = one_failure("<row n='1'/>").await;
    let mut desk = Desk::at(&world.operator.clone().read_only(true)).await;
    desk.does_not_see("resend");
    for name in ["e", "E", "r", "D", "w", "u", "v"] {
        desk.press(name).await;
        desk.sees("read-only mode");
    }
    desk.press("y 3 S Enter").await;
    let [Effect::Copy { text, .. }, Effect::Save { path, bytes }] = &desk.effects[..] else { panic!("no export") };
    assert_eq!((&**text, &**path, &**bytes), ("<row n='1'/>", "m.xml", &b"<row n='1'/>"[..]));
}

#[tokio::test(start_paused = true)]
async fn the_usual_repair_keys_never_answer_a_doubt_or_pick_a_place() {
    let world = one_failure("<a><row n='1'/><row n='1'/></a>").await;
    world.service.always(nixie_tests::service::answer(500, ""));
    world.fail("doubtful", "<a><row n='1'/></a>").await;
    let mut desk = Desk::at(&world.operator).await;
    for question in ["Did doubtful arrive?", "Which Number?"] {
        desk.press("e 1 7 Enter g o k Enter").await;
        desk.sees(question);
        desk.press("Esc Esc Esc G").await;
    }
    assert!(world.list("").await.iter().map(|summary| summary.version).eq([1, 1]));
}
