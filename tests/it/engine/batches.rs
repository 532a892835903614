//! The messages of a batch share requests, and none of them pays for another's fault.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::future::try_join_all;
use nixie_core::action::command::Target;
use nixie_core::record::{HistoryKind, State};
use nixie_engine::capture::CaptureStage;
use nixie_engine::commands::ResendStage;
use nixie_engine::runtime::stage::Stage;
use nixie_engine::send::SendStage;
use nixie_memory::poller::poll_once;
use nixie_tests::faults::{Call, Happens};
use nixie_tests::world::{World, resend, until};
use parking_lot::Mutex;

use super::{SECOND, kinds, rejecting_world, send_many};

/// Ten messages have been rejected, and their marks wait for capture. No function is running.
async fn ten_marks() -> (World, Vec<String>) {
    let mut world = rejecting_world("").await;
    world.kill();
    send_many(&world, "T", 10).await;
    let send = SendStage::new(world.ports.clone(), world.stack.secrets.clone(), Arc::new(world.service.clone()));
    let requests = run(&world, &send, |_| Happens::Works).await;
    (world, requests)
}

/// Runs one batch of ten, and gives its requests, each with how many items or queues it was about.
async fn run(world: &World, stage: &dyn Stage, fate: impl Fn(Call) -> Happens + Send + Sync + 'static) -> Vec<String> {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let noted = requests.clone();
    world.fate(move |call| {
        noted.lock().push(format!("{} {}", call.action, call.targets.len()));
        fate(call)
    });
    assert_eq!(poll_once(stage, stage.name().queue(&world.ports.urls), Duration::ZERO).await, Ok(10));
    world.heal();
    std::mem::take(&mut *requests.lock())
}

async fn capture(world: &World, fate: impl Fn(Call) -> Happens + Send + Sync + 'static) -> Vec<String> {
    run(world, &CaptureStage::new(world.ports.clone()), fate).await
}

#[tokio::test(start_paused = true)]
async fn claims_stay_out_of_transactions_which_cost_double_and_marks_share_a_request() {
    let (_, requests) = ten_marks().await;
    let count = |wanted: &str| requests.iter().filter(|request| request.starts_with(wanted)).count();
    // Two for each message, and one for the instance's counts.
    assert_eq!((count("put 1"), count("put"), count("send")), (21, 21, 1));
}

#[tokio::test(start_paused = true)]
async fn ten_records_are_captured_in_one_transaction_and_repaired_in_another() {
    let (mut world, _) = ten_marks().await;
    assert_eq!(capture(&world, |_| Happens::Works).await, ["receive 1", "get 1", "put 40", "delete 1"]);

    let records = world.list("").await;
    let repairs = records.iter().map(|it| world.operator.act(Target::from(it), resend(&[("$.unit", "good")]), "why"));
    let (accepted, requests) = tokio::join!(try_join_all(repairs), async {
        until("the commands are queued", SECOND, async || (world.queued() == 10).then_some(())).await;
        run(&world, &ResendStage::new(world.ports.clone()), |_| Happens::Works).await
    });
    accepted.unwrap();
    assert_eq!(requests, ["receive 1", "get 1", "get_many 10", "get_many 10", "put 40", "send 1", "delete 1"]);
    world.restart();
    world.settle().await;
    for n in 0..10 {
        let body = world.operator.full_record(&format!("T-{n}")).await.unwrap().body;
        assert_eq!(body, format!(r#"{{"of":"T","n":{n},"unit":"good"}}"#));
    }
}

#[tokio::test(start_paused = true)]
async fn a_record_that_cannot_be_written_holds_up_no_other() {
    for how in [Happens::Fails, Happens::Hangs] {
        let (mut world, _) = ten_marks().await;
        capture(&world, move |call| if call.touches("record#T-3") { how } else { Happens::Works }).await;
        assert_eq!(
            (world.list("").await.len(), world.list("id:T-3").await.len(), world.queued()),
            (9, 0, 1),
            "{how:?}"
        );
        world.restart();
        world.reaches("T-3", State::Failed).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_shared_transaction_whose_reply_is_lost_takes_effect_once() {
    let ((world, _), lost) = (ten_marks().await, AtomicBool::new(false));
    let lose_the_first = move |call: Call| match call.action == "put" && !lost.swap(true, Ordering::Relaxed) {
        true => Happens::LosesItsReply,
        false => Happens::Works,
    };
    assert!(capture(&world, lose_the_first).await.contains(&"put 40".into()));
    assert_eq!(world.queued(), 0);
    for n in 0..10 {
        assert_eq!(kinds(&world, &format!("T-{n}")).await, [HistoryKind::Failed]);
    }
}

#[tokio::test(start_paused = true)]
async fn of_ten_commands_the_stale_one_alone_is_refused() {
    let (world, _) = ten_marks().await;
    capture(&world, |_| Happens::Works).await;
    let mut targets: Vec<_> = world.list("").await.iter().map(Target::from).collect();
    // Both read the same version, so the second transaction's condition fails.
    targets[9] = targets[0].clone();
    let commands = targets.into_iter().map(|target| world.operator.act(target, resend(&[]), "why"));
    let stage = ResendStage::new(world.ports.clone());
    let (answers, ()) = tokio::join!(futures::future::join_all(commands), async {
        for _ in 0..2 {
            world.pass(SECOND).await;
            poll_once(&stage, &world.ports.urls.resend, Duration::ZERO).await.unwrap();
        }
    });
    assert_eq!(answers.iter().filter(|answer| answer.is_ok()).count(), 9);
    assert_eq!(world.stack.queues.contents(&world.ports.urls.send).len(), 9);
}
