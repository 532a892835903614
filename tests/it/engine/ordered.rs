//! A failure holds only its own group, and a repair carries forward.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use nixie_core::action::command::{Action, Pace, Resend, Setting};
use nixie_core::record::{HistoryKind, Refusal, State};
use nixie_core::time::{DAY, MINUTE};
use nixie_engine::operator::Error;
use nixie_tests::faults::Happens;
use nixie_tests::service::answer;
use nixie_tests::world::{World, job_at_rest, resend};

use super::{SECOND, kinds, world};

pub const SETTINGS: &str = "ordered = true\nfields = [{ name = 'n', path = '$.n', type = 'integer', key = true }]";

pub fn body(what: &str, n: usize) -> String {
    format!(r#"{{"do":"{what}","n":{n}}}"#)
}

/// `insert` has failed on number 3, with `a` and `b` behind it for that record, and `other` for record 5.
pub async fn line() -> World {
    let world = world(SETTINGS).await;
    let is_taken = |text: &str| [3, 4].iter().any(|n| text == body("insert", *n));
    world.service.script(move |request| answer(if is_taken(&request.text()) { 409 } else { 200 }, ""));
    for (id, n) in [("insert", 3), ("a", 3), ("other", 5), ("b", 3)] {
        world.send_in("S1", id, &body(id, n)).await;
    }
    world.settle().await;
    world
}

/// What the service accepted, in order.
pub fn applied(world: &World) -> Vec<String> {
    let accepted = world.service.calls().into_iter().filter(|seen| seen.status == 200);
    accepted.map(|seen| seen.request.text().replace(|c: char| !c.is_alphanumeric(), "")[2..].to_owned()).collect()
}

fn repair(n: usize, carries: bool) -> Resend {
    let (set, carry) = (vec![Setting::field("n", &n.to_string())], carries.then(|| "n".into()).into_iter().collect());
    Resend { set, carry, no_carry: !carries, ..Resend::default() }
}

#[tokio::test(start_paused = true)]
async fn a_failure_holds_its_own_group_and_no_other_and_held_records_are_listed_only_when_asked_for() {
    let world = line().await;
    world.send_in("S2", "free", &body("free", 3)).await;
    world.settle().await;
    assert_eq!(applied(&world), ["freen3"]);
    for (query, count) in [("", 1), ("-state:waiting", 1), ("state:held", 3), ("group:S1", 4), ("group:s1", 0)] {
        assert_eq!(world.list(query).await.len(), count, "{query}");
    }
    let refusal = Refusal::OutOfOrder { ahead: "insert".into() };
    assert_eq!(world.act("a", resend(&[])).await, Err(refusal.into()));
}

#[tokio::test(start_paused = true)]
async fn a_repair_needs_a_choice_and_a_second_try_carries_to_the_same_messages() {
    let world = line().await;
    assert_eq!(world.act("insert", resend(&[("n", "4")])).await, Err(Refusal::Carry(vec![("n".into(), 2)]).into()));
    assert_eq!(world.act("insert", Action::Resend(repair(4, true))).await.unwrap().summary.state, State::Failed);
    assert_eq!(world.list("state:held n:4").await.len(), 2);
    world.act("insert", Action::Resend(repair(5, true))).await.unwrap();
    assert_eq!(applied(&world), ["insertn5", "an5", "othern5", "bn5"]);
    use HistoryKind::*;
    assert_eq!(kinds(&world, "a").await, [Held, Carried, Carried, Released, Delivered]);
    assert_eq!(kinds(&world, "other").await, [Held, Released, Delivered]);
}

#[tokio::test(start_paused = true)]
async fn carried_edits_are_undone_unless_they_are_carried_again() {
    for (action, first) in [(Action::Archive, None), (Action::Resend(repair(9, false)), Some("insertn9"))] {
        let world = line().await;
        world.act("insert", Action::Resend(repair(4, true))).await.unwrap();
        world.act("insert", action).await.unwrap();
        assert_eq!(applied(&world), first.into_iter().chain(["an3", "othern5", "bn3"]).collect::<Vec<_>>());
    }
}

#[tokio::test(start_paused = true)]
async fn a_carried_edit_that_cannot_be_undone_goes_to_a_person() {
    let world = line().await;
    world.act("insert", Action::Resend(repair(4, true))).await.unwrap();
    let set = vec![Setting::new(nixie_core::action::command::Place::parse("$.do").unwrap(), "changed")];
    world.act("a", Action::Edit(Resend { set, no_carry: true, ..Resend::default() })).await.unwrap();
    world.act("insert", Action::Archive).await.unwrap();
    assert_eq!((world.record("a").await.summary.state, applied(&world)), (State::Failed, vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_change_that_may_have_landed_is_not_undone_by_itself() {
    let world = line().await;
    world.service.always(answer(504, ""));
    world.act("insert", Action::Resend(repair(4, true))).await.unwrap();
    world.act("insert", Action::Archive).await.unwrap();
    assert_eq!((world.record("a").await.summary.state, world.service.count()), (State::Failed, 2));
}

#[tokio::test(start_paused = true)]
async fn the_edit_of_a_held_record_needs_the_same_choice_and_goes_in_its_turn() {
    let world = line().await;
    let unchosen = Action::Edit(Resend { no_carry: false, ..repair(7, false) });
    assert!(matches!(world.act("a", unchosen).await, Err(Error::Refused(Refusal::Carry(_)))));
    assert_eq!(world.act("a", Action::Edit(repair(7, true))).await.unwrap().summary.state, State::Held);
    world.act("insert", Action::Archive).await.unwrap();
    assert_eq!(applied(&world), ["an7", "othern5", "bn7"]);
}

#[tokio::test(start_paused = true)]
async fn a_changed_key_stops_later_messages_past_retention_until_a_person_ends_the_rule() {
    let mut world = line().await;
    world.configure(&format!("retention = '1d'\n{}{SETTINGS}", nixie_tests::world::ROUTE)).await;
    world.act("insert", Action::Resend(repair(9, true))).await.unwrap();
    world.skip(DAY * 2).await;
    world.pass(MINUTE * 5).await;
    for (id, n) in [("fine", 9), ("stale", 3), ("next", 5)] {
        world.send_in("S1", id, &body(id, n)).await;
    }
    let stale = world.reaches("stale", State::Failed).await;
    assert_eq!(&*stale.summary.reason, "Not sent: its n is 3, which became 9 in the repair of insert");
    world.act("stale", resend(&[("n", "9")])).await.unwrap();
    world.act("insert", Action::Forget).await.unwrap();
    world.send_in("S1", "last", &body("last", 3)).await;
    world.settle().await;
    assert_eq!(applied(&world)[4..], ["finen9", "stalen9", "nextn5", "lastn3"]);
}

#[tokio::test(start_paused = true)]
async fn a_record_restored_after_later_messages_have_gone_takes_out_of_order() {
    let world = line().await;
    world.act("insert", Action::Archive).await.unwrap();
    world.act("insert", Action::Restore).await.unwrap();
    assert_eq!(world.act("insert", resend(&[])).await, Err(Refusal::Overtaken.into()));
    let anyway = Action::Resend(Resend { out_of_order: true, ..repair(9, false) });
    assert_eq!(world.act("insert", anyway).await.unwrap().summary.state, State::Resolved);
}

#[tokio::test(start_paused = true)]
async fn archiving_a_whole_line_sends_none_of_it() {
    let world = line().await;
    let job = world.start_job("group:S1", Action::Archive, Pace::default()).await;
    assert_eq!(job_at_rest(&world.operator, &job, MINUTE).await.succeeded, 4);
    world.pass(MINUTE * 5).await;
    assert_eq!(world.service.count(), 1);
}

#[tokio::test(start_paused = true)]
async fn time_spent_held_does_not_count_towards_giving_up() {
    let mut world = line().await;
    world.skip(DAY * 8).await;
    world.service.always(answer(503, ""));
    world.act("insert", Action::Archive).await.unwrap();
    assert_eq!(world.record("a").await.summary.state, State::Waiting);
}

#[tokio::test(start_paused = true)]
async fn a_message_with_no_group_fails_on_an_ordered_route_and_the_same_body_can_come_twice_in_a_group() {
    let world = world(SETTINGS).await;
    assert!(world.fail("m", &body("a", 1)).await.summary.reason.contains("came with no group"));
    for (id, what) in [("1", "a"), ("1", "a"), ("2", "b"), ("3", "a")] {
        world.send_in("S1", id, &body(what, 1)).await;
    }
    world.settle().await;
    assert_eq!(applied(&world), ["an1", "bn1", "an1"]);
}

#[tokio::test(start_paused = true)]
async fn a_message_in_a_group_with_no_line_costs_two_writes() {
    let (world, writes) = (world(SETTINGS).await, Arc::new(AtomicUsize::new(0)));
    let counted = writes.clone();
    world.fate(move |call| {
        counted.fetch_add(if call.action == "put" { call.targets.len() } else { 0 }, Ordering::Relaxed);
        Happens::Works
    });
    for n in 0..20 {
        world.send_in("S1", &n.to_string(), &body("a", n)).await;
    }
    world.pass(SECOND * 5).await;
    // And one for the instance's counts.
    assert_eq!((world.service.count(), writes.load(Ordering::Relaxed)), (20, 40 + 1));
}

#[tokio::test(start_paused = true)]
async fn a_message_in_quarantine_holds_its_line_until_it_is_dealt_with() {
    let world = behind_the_quarantine().await;
    world.reaches("new", State::Held).await;
    let key = world.operator.quarantine_keys(None).await.unwrap().remove(0);
    world.operator.discard_quarantined(&key, "obsolete").await.unwrap();
    world.reaches("new", State::Resolved).await;
}

#[tokio::test(start_paused = true)]
async fn a_hold_that_outlives_its_message_in_quarantine_is_swept_away() {
    let mut world = behind_the_quarantine().await;
    world.pass(MINUTE * 30).await;
    world.reaches("new", State::Held).await;
    let key = world.operator.quarantine_keys(None).await.unwrap().remove(0);
    world.ports.blobs.delete(&key).await.unwrap();
    world.skip(MINUTE * 61).await;
    world.reaches("new", State::Resolved).await;
}

#[tokio::test(start_paused = true)]
async fn a_repeat_of_a_message_in_quarantine_takes_that_messages_place() {
    let world = behind_the_quarantine().await;
    world.reaches("new", State::Held).await;
    world.heal();
    world.send_in("S1", "old", &body("old", 1)).await;
    world.reaches("old", State::Held).await;
    let key = world.operator.quarantine_keys(None).await.unwrap().remove(0);
    world.operator.restore_quarantined(&key, "").await.unwrap();
    world.reaches("new", State::Resolved).await;
    assert_eq!(applied(&world), ["oldn1", "newn1"]);
}

/// `old` meets faults until it is set aside, and `new` comes after it in its group.
async fn behind_the_quarantine() -> World {
    let mut world = world(SETTINGS).await;
    world.kill();
    world.send_in("S1", "old", &body("old", 1)).await;
    world.fate(|call| if call.touches("ledger#old") { Happens::Fails } else { Happens::Works });
    world.skip(DAY * 13 + MINUTE).await;
    world.send_in("S1", "new", &body("new", 1)).await;
    world
}
