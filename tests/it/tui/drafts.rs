//! What was typed outlives whatever stops it from being sent.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use nixie::app::Effect;
use nixie_core::action::command::Action;
use nixie_engine::fault::{Fault, FaultKind};
use nixie_engine::operator::Operator;
use nixie_tests::faults::{Call, Happens, with_fate};
use nixie_tests::world::World;

use super::desk::{Desk, one_failure};

const BODY: &str = "<row n='1'/>";

async fn draft(desk: &mut Desk) {
    desk.press("e 7 Enter").await;
    desk.write("Seven is free");
}

async fn send_the_draft(desk: &mut Desk, world: &World) {
    desk.sees("* draft");
    desk.press("e").await;
    desk.sees("Seven is free");
    desk.press("Enter Enter").await;
    desk.until("✓ resolved").await;
    assert_eq!(world.service.accepted(), ["<row n='7'/>"]);
}

#[tokio::test(start_paused = true)]
async fn a_draft_survives_a_conflict() {
    let world = one_failure(BODY).await;
    let mut desk = Desk::at(&world.operator).await;
    draft(&mut desk).await;
    for change in [Action::Archive, Action::Restore] {
        world.act("m", change).await.unwrap();
    }
    desk.until("Someone has just changed this record").await;
    desk.press("Enter").await;
    desk.until("Your draft is kept").await;
    assert_eq!(world.service.count(), 1);
    desk.press("e").await;
    desk.sees("The record has changed since you began");
    desk.press("Esc").await;
    send_the_draft(&mut desk, &world).await;
}

#[tokio::test(start_paused = true)]
async fn a_draft_survives_a_lost_connection() {
    let world = one_failure(BODY).await;
    let is_cut = Arc::new(AtomicBool::new(false));
    let line = is_cut.clone();
    let fate = move |_: Call| if line.load(Ordering::SeqCst) { Happens::Fails } else { Happens::Works };
    let mut desk = Desk::at(&Operator::new(with_fate(&world.stack.ports, Arc::new(fate)))).await;
    draft(&mut desk).await;
    is_cut.store(true, Ordering::SeqCst);
    desk.until("✗ offline").await;
    desk.press("Enter").await;
    desk.until("Your draft is kept").await;
    is_cut.store(false, Ordering::SeqCst);
    send_the_draft(&mut desk, &world).await;
}

#[tokio::test(start_paused = true)]
async fn a_draft_survives_expired_credentials() {
    let world = one_failure(BODY).await;
    let mut desk = Desk::at(&world.operator).await;
    draft(&mut desk).await;
    desk.fault = Some(Fault::new(FaultKind::Credentials, "the token has expired"));
    desk.press("Enter").await;
    desk.sees("--profile clinic");
    super::screens::snapshot(&mut desk, "expired");
    desk.fault = None;
    send_the_draft(&mut desk, &world).await;
}

#[tokio::test(start_paused = true)]
async fn quitting_with_a_draft_asks_first() {
    let world = one_failure(BODY).await;
    let mut desk = Desk::at(&world.operator).await;
    draft(&mut desk).await;
    desk.press("Esc q").await;
    desk.sees("1 draft that you did not send");
    assert!(desk.effects.is_empty());
    desk.press("y").await;
    assert!(matches!(desk.effects[..], [Effect::Quit]));
}
