//! Bulk work.

use futures::TryStreamExt;
use nixie_core::action::command::{Action, Control, Pace};
use nixie_core::job::{JobState, JobSummary};
use nixie_core::record::{Refusal, State};
use nixie_core::time::{DAY, MINUTE};
use nixie_engine::operator::{Error, in_sending_order};
use nixie_tests::service::answer;
use nixie_tests::world::{World, job_at_rest, resend, until};

use super::{SECOND, rejecting_world, send_many};

/// With `count` failed records, and a service that from now on accepts only repaired ones.
async fn failed(count: usize) -> World {
    let world = rejecting_world("").await;
    send_many(&world, "T", count).await;
    world.settle().await;
    world.service.script(|request| {
        answer(if request.text().contains("good") { 200 } else { 422 }, "Bad unit").after(SECOND / 20)
    });
    world
}

fn repair() -> Action {
    resend(&[("$.unit", "good")])
}

fn rate(rate: f64) -> Pace {
    Pace { rate, ..Pace::default() }
}

async fn result(world: &World, id: &str) -> (JobState, usize, usize, usize) {
    let JobSummary { state, succeeded, failed, skipped, .. } = job_at_rest(&world.operator, id, DAY).await;
    (state, succeeded, failed.total(), skipped.total())
}

async fn delivered_so_far(world: &World, count: usize) {
    until("enough are delivered", MINUTE * 30, async || (world.service.count_of(200) >= count).then_some(())).await;
}

#[tokio::test(start_paused = true)]
async fn a_resend_into_a_service_that_still_rejects_stops_at_the_canaries_and_frees_the_rest() {
    let world = failed(300).await;
    let job = world.start_job("", resend(&[]), Pace::default()).await;
    assert_eq!(result(&world, &job).await, (JobState::Paused, 0, 5, 0));
    world.pass(MINUTE * 10).await;
    assert_eq!(world.service.count(), 305);

    let other = world.start_job("", repair(), Pace::default()).await;
    assert_eq!(result(&world, &other).await, (JobState::Done, 300, 0, 0));
    world.operator.control_job(&job[..8], Control::Resume, "").await.unwrap();
    assert_eq!(result(&world, &job).await, (JobState::Done, 0, 5, 295));
    assert_eq!(world.service.count(), 605);
}

#[tokio::test(start_paused = true)]
async fn a_bulk_repair_delivers_each_exactly_once_though_the_functions_are_killed() {
    let mut world = failed(5200).await;
    let job = world.start_job("", repair(), rate(400.0)).await;
    for count in [500, 2000, 4990] {
        delivered_so_far(&world, count).await;
        world.restart();
    }
    let (state, succeeded, failed, skipped) = result(&world, &job).await;
    // A call that was cut off by a kill had landed, and is rightly left for a person.
    assert_eq!((state, succeeded + failed, skipped), (JobState::Done, 5200, 0));
    assert_eq!(world.list("state:unknown").await.len(), failed);
    let mut accepted = world.service.accepted();
    assert_eq!(accepted.len(), 5200);
    accepted.dedup();
    assert_eq!(accepted.len(), 5200);
}

#[tokio::test(start_paused = true)]
async fn a_job_keeps_to_its_rate_and_a_single_repair_does_not_wait_for_it() {
    let world = failed(200).await;
    let job = world.start_job("-id:T-7", repair(), rate(10.0)).await;
    world.pass(SECOND * 5).await;
    world.operator.act((&world.record("T-7").await.summary).into(), repair(), "").await.unwrap();
    world.pass(SECOND).await;
    assert_eq!(world.record("T-7").await.summary.state, State::Resolved);
    assert!((40..=72).contains(&world.service.accepted().len()), "{}", world.service.accepted().len());
    assert_eq!(result(&world, &job).await, (JobState::Done, 199, 0, 0));
}

#[tokio::test(start_paused = true)]
async fn a_job_pauses_itself_when_failures_return() {
    let world = failed(1000).await;
    let job = world.start_job("", repair(), Pace::default()).await;
    delivered_so_far(&world, 200).await;
    world.service.always(answer(422, "Study is locked"));
    let (state, _, failed, _) = result(&world, &job).await;
    assert!(state == JobState::Paused && (5..=50).contains(&failed), "{failed}");
    assert!(world.operator.job(&job).await.unwrap().why.ends_with("not delivered: Study is locked"));
}

#[tokio::test(start_paused = true)]
async fn pause_resume_and_cancel_take_effect_at_once() {
    let world = failed(300).await;
    let job = world.start_job("", repair(), rate(10.0)).await;
    let mut sent = 0;
    for (control, state) in [(Control::Pause, JobState::Paused), (Control::Cancel, JobState::Cancelled)] {
        delivered_so_far(&world, sent + 30).await;
        world.operator.control_job(&job, control, "").await.unwrap();
        world.pass(SECOND).await;
        sent = world.service.accepted().len();
        world.pass(MINUTE * 5).await;
        assert_eq!((result(&world, &job).await.0, world.service.accepted().len(), world.queued()), (state, sent, 0));
        assert_eq!(world.operator.control_job(&job, Control::Resume, "").await.is_ok(), control == Control::Pause);
    }
    assert_eq!(world.list("state:failed").await.len(), 300 - sent);
}

#[tokio::test(start_paused = true)]
async fn the_selection_is_frozen_and_doubtful_records_are_skipped_and_counted() {
    let world = failed(8).await;
    world.service.script(|request| answer(if request.text().contains("good") { 200 } else { 504 }, ""));
    world.fail("doubtful", r#"{"unit":"bad"}"#).await;
    let reviewed = in_sending_order(&world.list("").await);
    world.act("T-1", Action::Note).await.unwrap();
    for change in [Action::Archive, Action::Restore] {
        world.act("T-2", change).await.unwrap();
    }
    world.fail("newer", r#"{"unit":"bad"}"#).await;

    let config = world.operator.config().await.unwrap().into();
    let previews: Vec<_> = world.operator.preview(config, reviewed.clone(), repair(), "").try_collect().await.unwrap();
    assert_eq!(
        (previews.iter().filter(|preview| preview.outcome.is_ok()).count(), world.service.accepted().len()),
        (7, 0)
    );

    let job = world.operator.start_job(&reviewed, repair(), "", Pace::default(), "").await.unwrap();
    assert_eq!(result(&world, &job).await, (JobState::Done, 7, 0, 2));
    let job = world.operator.job(&job).await.unwrap();
    assert!(
        job.skipped
            .examples()
            .iter()
            .any(|example| example.id == "doubtful" && example.reason.contains("may have landed"))
    );
    assert_eq!(world.list("").await.len(), 3);
}

#[tokio::test(start_paused = true)]
async fn overlapping_resends_deliver_each_once_and_one_operator_is_told() {
    let world = failed(20).await;
    world.service.always(answer(200, "").after(SECOND * 2));
    let [first, .., last] = &in_sending_order(&world.list("").await)[..] else { panic!("twenty") };
    let job = world.start_job("", resend(&[]), Pace::default()).await;
    world.pass(SECOND).await;
    world.operator.act(last.clone(), resend(&[]), "").await.unwrap();
    let late = world.operator.act(first.clone(), resend(&[]), "").await;
    assert_eq!(late, Err(Error::Refused(Refusal::Changed { state: State::Resending, version: 2 })));
    assert_eq!((result(&world, &job).await, world.service.accepted().len()), ((JobState::Done, 19, 0, 1), 20));
}

#[tokio::test(start_paused = true)]
async fn the_sweep_restarts_a_job_whose_driver_was_lost() {
    let mut world = failed(100).await;
    let job = world.start_job("", repair(), rate(5.0)).await;
    delivered_so_far(&world, 20).await;
    world.stack.queues.create("nixie-resend", Default::default());
    world.pass(SECOND * 10).await;
    world.restart();
    assert_eq!(result(&world, &job).await, (JobState::Done, 100, 0, 0));
}

#[tokio::test(start_paused = true)]
async fn archive_and_restore_run_as_jobs() {
    let world = failed(900).await;
    for (query, action, open) in [("", Action::Archive, 0), ("state:archived", Action::Restore, 900)] {
        let job = world.start_job(query, action, Pace::default()).await;
        assert_eq!((result(&world, &job).await, world.list("").await.len()), ((JobState::Done, 900, 0, 0), open));
    }
    assert_eq!(world.service.count(), 900);
}
