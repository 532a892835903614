//! What a person must see before anything is sent.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use nixie_core::action::command::Action;
use nixie_core::time::MINUTE;
use nixie_core::wire::message::Message;
use nixie_engine::operator::Operator;
use nixie_engine::ports::{Expect, Put, Table};
use nixie_tests::faults::{Happens, with_fate};
use nixie_tests::service::answer;
use nixie_tests::world::{ROUTE, World, resend};

use super::desk::{Desk, one_failure};
use crate::engine::dead_letters::Pair;
use crate::engine::lines::line;

fn visit(number: u8, grades: [&str; 2]) -> String {
    format!("<v n='{number}'><e g='{}'/><e g='{}'/></v>", grades[0], grades[1])
}

/// A failed record for each pair of grades, with the ids `m0`, `m1` and so on.
async fn clinic(grades: &[[&str; 2]]) -> World {
    let fields = "fields = [{ name = 'number', path = '/v/@n' }, { name = 'grade', path = '//e/@g' }]";
    let world = World::new(&format!("{ROUTE}{fields}")).await;
    world.service.always(answer(422, "No"));
    for (at, grades) in grades.iter().enumerate() {
        world.fail(&format!("m{at}"), &visit(1, *grades)).await;
    }
    world
}

#[tokio::test(start_paused = true)]
async fn a_bulk_pick_goes_by_value_and_its_preview_tallies_the_values() {
    let world = clinic(&[["Mild", "SEVERE"], ["SEVERE", "Mild"], ["SEVERE", "SEVERE"], ["Mild", "Mild"]]).await;
    world.service.always(answer(200, ""));
    let mut desk = Desk::at(&world.operator).await;
    desk.press("2 e Tab Enter").await;
    desk.sees("wherever it is “Mild”");
    desk.press("Down Enter").await;
    desk.write("MILD");
    desk.press("Enter Enter").await;
    desk.sees("Mild → MILD ×4");
    desk.sees("1 will be skipped: grade is nowhere \"Mild\"");
    desk.press("y").await;
    desk.until("The job is done").await;
    let expected = [["MILD", "MILD"], ["MILD", "SEVERE"], ["SEVERE", "MILD"]].map(|grades| visit(1, grades));
    assert_eq!(world.service.accepted(), expected);
}

#[tokio::test(start_paused = true)]
async fn a_rejected_edit_shows_in_the_next_form_and_one_key_drops_it() {
    let world = clinic(&[["SEVERE", "Mild"]]).await;
    world.act("m0", resend(&[("/v/e[1]/@g", "MILD")])).await.unwrap();
    world.service.always(answer(200, ""));
    let mut desk = Desk::at(&world.operator).await;
    desk.press("e 2").await;
    for text in ["It keeps an earlier edit. Ctrl-B", "SEVERE", "1 · SEVERE", "1 · MILD"] {
        desk.sees(text);
    }
    desk.press("Ctrl-B Enter Enter").await;
    desk.until("was delivered").await;
    assert_eq!(world.service.accepted(), [visit(2, ["SEVERE", "Mild"])]);
}

#[tokio::test(start_paused = true)]
async fn a_yes_that_comes_before_the_preview_sends_no_earlier_edit_unseen() {
    let world = clinic(&[["SEVERE", "Mild"]]).await;
    world.act("m0", resend(&[("/v/e[1]/@g", "MILD")])).await.unwrap();
    world.service.always(answer(200, ""));
    let mut desk = Desk::at(&world.operator).await;
    desk.write("ry");
    desk.until("SEVERE → MILD").await;
    desk.press("Ctrl-B y").await;
    desk.until("was delivered").await;
    assert_eq!(world.service.accepted(), [visit(1, ["SEVERE", "Mild"])]);
}

#[tokio::test(start_paused = true)]
async fn a_signature_is_broken_only_by_choice() {
    let world = one_failure(
        "<row n='1' xmlns:s='http://www.w3.org/2000/09/xmldsig#'><s:SignatureValue>c2ln</s:SignatureValue></row>",
    )
    .await;
    let mut desk = Desk::at(&world.operator).await;
    desk.press("e 2 Enter Enter").await;
    desk.sees("The document is signed, and an edit breaks the signature.");
    desk.press("Ctrl-Y y").await;
    desk.until("was delivered").await;
}

#[tokio::test(start_paused = true)]
async fn a_group_is_listed_in_order_and_one_passes_the_others_only_by_choice() {
    let (world, pair, ids) = line(4).await;
    let mut desk = Desk::at(&world.operator).await;
    let rows: Vec<_> = ids.iter().map(|id| desk.screen().find(&id[..6]).unwrap()).collect();
    assert!(rows.is_sorted(), "{}", desk.screen());
    desk.press("End r").await;
    desk.sees("An earlier message of its FIFO group");
    desk.press("Ctrl-Y y").await;
    desk.until("is back on its queue").await;
    assert!(pair.messages(&world)[0].body.contains(r#""n":3"#));
}

#[tokio::test(start_paused = true)]
async fn a_reason_is_asked_for_though_the_source_came_after_the_record() {
    let world = World::new("").await;
    Pair::new(&world, "orders").capture(&world, Message::new("x")).await;
    world.configure("[sources.sales]\nqueue = 'dead-orders'\nrequire_reason = true").await;
    let mut desk = Desk::at(&world.operator).await;
    desk.press("D").await;
    desk.sees("required: why");
}

#[tokio::test(start_paused = true)]
async fn an_actor_is_shown_by_the_principal_whatever_name_it_claims() {
    let world = one_failure("<row n='1'/>").await;
    let impostor = world.operator.clone().named("arn:aws:iam::1:user/qa-director");
    impostor.act((&world.record("m").await.summary).into(), Action::Note, "Approved").await.unwrap();
    let mut desk = Desk::at(&world.operator).await;
    desk.press("Enter Tab Tab").await;
    desk.sees("Note by MEMORY (qa-director)");
}

#[tokio::test(start_paused = true)]
async fn an_endpoint_that_hangs_is_marked_within_ten_seconds() {
    let (world, hangs) = (one_failure("<row n='1'/>").await, Arc::new(AtomicBool::new(false)));
    let switch = hangs.clone();
    let fate = move |_: nixie_tests::faults::Call| {
        if switch.load(Ordering::Relaxed) { Happens::Hangs } else { Happens::Works }
    };
    let mut desk = Desk::at(&Operator::new(with_fate(&world.stack.ports, Arc::new(fate)))).await;
    desk.pass(MINUTE).await;
    desk.does_not_see("not answering");
    hangs.store(true, Ordering::Relaxed);
    desk.pass(Duration::from_secs(9)).await;
    desk.sees("not answering");
    hangs.store(false, Ordering::Relaxed);
    desk.pass(MINUTE).await;
    desk.does_not_see("not answering");
}

#[tokio::test(start_paused = true)]
async fn a_change_that_the_index_shows_minutes_late_still_arrives() {
    let world = one_failure("<row n='1'/>").await;
    let mut desk = Desk::at(&world.operator).await;
    let mut item = world.stack.table.items().into_iter().find(|item| item.detail.is_some()).unwrap();
    // Another record, with that one's time.
    item.key.partition = "record#late".into();
    item.data = item.data.replace(r#""id":"m""#, r#""id":"latecomer""#);
    desk.pass(MINUTE * 3).await;
    world.stack.table.put(&[Put::new(item, Expect::Anything)]).await.unwrap();
    desk.until("latecomer").await;
}
