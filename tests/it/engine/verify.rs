//! Doubt that settles itself.

use nixie_core::action::command::{Action, Resend};
use nixie_core::record::HistoryKind::*;
use nixie_core::record::State;
use nixie_core::time::{HOUR, MINUTE};
use nixie_tests::service::{Answer, answer};
use nixie_tests::world::{ROUTE, World, resend};

use super::{kinds, world};

const VERIFY: &str = r#"verify = { url = "http://service/find/{{ id }}", rules = [
  { status = 200, path = "$.reference", equals = "{{ id }}", outcome = "delivered" }, { status = 404, outcome = "retry" },
] }"#;

/// The posts get `statuses` and then 200.
fn script(world: &World, statuses: &[u16], lookup: Answer) {
    let mut statuses = std::collections::VecDeque::from(statuses.to_vec());
    world.service.script(move |request| match &*request.method {
        "GET" => lookup.clone(),
        "POST" => answer(statuses.pop_front().unwrap_or(200), ""),
        _ => answer(200, ""),
    });
}

fn posts(world: &World) -> Vec<String> {
    world.service.bodies().into_iter().filter(|body| !body.is_empty()).collect()
}

#[tokio::test(start_paused = true)]
async fn only_an_answer_that_a_rule_fits_settles_doubt() {
    let again = [Unknown, VerifiedNotDelivered];
    for (statuses, lookup, state, history) in [
        (&[504][..], answer(200, r#"{"reference":"a"}"#), State::Resolved, vec![Unknown, VerifiedDelivered]),
        (&[504], answer(404, ""), State::Resolved, vec![Unknown, VerifiedNotDelivered, Delivered]),
        (&[504; 4], answer(404, ""), State::Failed, again.repeat(4)),
        (&[504], answer(200, r#"{"reference":"another"}"#), State::Unknown, vec![Unknown, NotVerified]),
        (&[504], answer(200, "<html>Sign in"), State::Unknown, vec![Unknown, NotVerified]),
    ] {
        let world = world(VERIFY).await;
        script(&world, statuses, lookup);
        world.send("T", "a", "x").await;
        world.pass(HOUR * 2).await;
        assert_eq!((world.record("a").await.summary.state, kinds(&world, "a").await), (state, history.clone()));
        assert_eq!(posts(&world).len(), history.iter().filter(|kind| matches!(kind, Unknown | Delivered)).count());
        let calls = world.service.calls();
        assert!(calls[1].at - calls[0].at >= MINUTE);
        let asked = world.operator.full_record("a").await.unwrap().history.remove(1);
        assert!(asked.detail.starts_with("GET http://service/find/a got") && asked.calls.last_reply().is_some());
    }
}

#[tokio::test(start_paused = true)]
async fn older_doubt_is_settled_once_the_lookup_works_and_its_line_moves() {
    let world = world("").await;
    script(&world, &[504], answer(503, ""));
    world.send_in("g", "a", "1").await;
    world.send_in("g", "b", "2").await;
    world.pass(HOUR).await;
    world.configure(&format!("{ROUTE}{VERIFY}")).await;
    world.pass(HOUR).await;
    assert_eq!(kinds(&world, "a").await, [Unknown, NotVerified]);
    script(&world, &[], answer(200, r#"{"reference":"a"}"#));
    world.reaches("b", State::Resolved).await;
    assert_eq!(posts(&world), ["1", "2"]);
}

#[tokio::test(start_paused = true)]
async fn a_rejection_that_follows_the_doubt_is_not_tried_again() {
    let world = world(&format!("idempotent = true\n{VERIFY}")).await;
    script(&world, &[&[504][..], &[409; 50]].concat(), answer(404, ""));
    world.fail("a", "x").await;
    assert_eq!(kinds(&world, "a").await, [Unknown, VerifiedNotDelivered]);
}

#[tokio::test(start_paused = true)]
async fn an_edit_is_never_sent_or_called_delivered_by_a_lookup() {
    for (lookup, is_doubtful) in [(answer(404, ""), false), (answer(200, r#"{"reference":"a"}"#), true)] {
        let world = world("").await;
        script(&world, &[504, 422], lookup);
        world.fail("a", r#"{"n":1}"#).await;
        let edit = resend(&[("$.n", "2")]).resend().unwrap().clone();
        world.act("a", Action::Resend(Resend { may_duplicate: true, ..edit })).await.unwrap();
        world.configure(&format!("{ROUTE}{VERIFY}")).await;
        world.pass(HOUR).await;
        let summary = world.record("a").await.summary;
        assert_eq!((summary.state, summary.doubtful, posts(&world).len()), (State::Failed, is_doubtful, 2));
    }
}
