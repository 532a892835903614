//! One record at a time: edits, policy, history and retention.

use futures::future::join_all;
use nixie_core::action::command::{Action, Resend, Target};
use nixie_core::record::{FieldChange, HistoryKind, Refusal, State};
use nixie_core::time::{DAY, MINUTE};
use nixie_core::wire::content::Content;
use nixie_core::wire::message::MAX_BYTES;
use nixie_engine::operator::Error;
use nixie_tests::service::answer;
use nixie_tests::world::{ROUTE, World, resend};

use super::{kinds, noise, rejecting_world};

const NUMBER: &str = "fields = [{ name = \"number\", path = \"/a/@n\", type = \"integer\" }]\n";

fn whole(body: &str) -> Action {
    Action::Resend(Resend { body: Some(Content::Text(body.into())), ..Resend::default() })
}

#[tokio::test(start_paused = true)]
async fn an_edit_arrives_once_with_every_other_byte_the_same() {
    for (before, path, value, after) in [
        (
            r#"{"ledger":9007199254740993,"state":"hold"}"#,
            "$.state",
            "go",
            r#"{"ledger":9007199254740993,"state":"go"}"#,
        ),
        ("\u{feff}{\"bay\":4}", "$.bay", "5", "\u{feff}{\"bay\":5}"),
        (r#"{"qty":-3}"#, "$.qty", "3", r#"{"qty":3}"#),
        ("<o>\r\n<code>OLD</code></o>", "/o/code", "NEW", "<o>\r\n<code>NEW</code></o>"),
        (
            r#"<?xml version="1.0" encoding="ISO-8859-1"?><s><town>Lund</town></s>"#,
            "/s/town",
            "Växjö 東京",
            r#"<?xml version="1.0" encoding="ISO-8859-1"?><s><town>V&#228;xj&#246; &#26481;&#20140;</town></s>"#,
        ),
    ] {
        let world = rejecting_world("").await;
        world.fail("m", before).await;
        world.service.always(answer(200, ""));
        let record = world.act("m", resend(&[(path, value)])).await.unwrap();
        assert_eq!(world.service.bodies(), [before, after]);
        assert_eq!(world.operator.text("m", &record.detail.original).await.unwrap(), before);
    }
}

#[tokio::test(start_paused = true)]
async fn malformed_text_is_repaired_whole_up_to_the_full_size() {
    let world = rejecting_world("").await;
    world.fail("m", "<order><who>Fish & Chips</who></order>").await;
    let refusal = world.act("m", resend(&[("//who", "x")])).await.unwrap_err().to_string();
    assert!(refusal.contains("line 1, column") && refusal.ends_with("replace the whole body instead"), "{refusal}");
    assert!(
        world
            .act("m", whole(&"x".repeat(MAX_BYTES + 1)))
            .await
            .unwrap_err()
            .to_string()
            .contains("SQS takes 1,048,576")
    );
    let full = format!("x{}", noise(MAX_BYTES - 1));
    world.act("m", whole(&full)).await.unwrap();
    assert!(world.service.bodies()[1] == full && world.operator.full_record("m").await.unwrap().body == full);
}

#[tokio::test(start_paused = true)]
async fn the_function_enforces_the_policy_and_a_refusal_changes_nothing() {
    let world = rejecting_world(&format!("edit = \"fields\"\nrequire_reason = true\n{NUMBER}")).await;
    let before = world.fail("m", "<a n='7' other='x'/>").await;
    for (action, reason, words) in [
        (resend(&[("number", "eight")]), "why", "number must be a whole number"),
        (resend(&[("/a/@other", "y")]), "why", "only to this message's named fields"),
        (whole("<a n='8' other='x'/>"), "why", "only to this message's named fields"),
        (resend(&[("number", "8")]), " ", "a reason is required"),
        (Action::Archive, "", "a reason is required"),
        (Action::Restore, "why", "not archived"),
    ] {
        let refusal = world.operator.act((&before.summary).into(), action, reason).await.unwrap_err();
        assert!(refusal.to_string().contains(words), "{refusal}");
    }
    let missing = world.operator.act(Target::new("none", 1), resend(&[]), "why").await;
    assert_eq!(missing, Err(Error::Refused(Refusal::NotFound)));
    let read_only = world.operator.clone().read_only(true);
    assert_eq!(read_only.act((&before.summary).into(), Action::Archive, "why").await, Err(Error::ReadOnly));
    assert_eq!((world.record("m").await, world.service.count()), (before, 1));
}

#[tokio::test(start_paused = true)]
async fn six_clients_repairing_one_version_give_one_post_and_five_refusals() {
    let world = rejecting_world(NUMBER).await;
    let target = Target::from(&world.fail("m", "<a n='7'/>").await.summary);
    let repairs =
        (10..16).map(|number| world.operator.act(target.clone(), resend(&[("number", &number.to_string())]), ""));
    let results = join_all(repairs).await;
    world.settle().await;
    let refused =
        results.iter().filter(|result| matches!(result, Err(Error::Refused(Refusal::Changed { .. })))).count();
    let winner = 10 + results.iter().position(Result::is_ok).unwrap();
    assert_eq!((refused, &world.service.bodies()[1..]), (5, &[format!("<a n='{winner}'/>")][..]));
}

#[tokio::test(start_paused = true)]
async fn the_history_has_every_attempt_revision_and_action() {
    let world = rejecting_world(NUMBER).await;
    world.fail("m", "<a n='7'/>").await;
    for action in [Action::Note, Action::Archive, Action::Restore] {
        world.act("m", action).await.unwrap();
    }
    world.service.always(answer(201, "Stored"));
    let summary = world.act("m", resend(&[("number", "8")])).await.unwrap().summary;
    assert_eq!((summary.attempts, summary.fields.display("number")), (2, "8".into()));

    use HistoryKind::*;
    assert_eq!(kinds(&world, "m").await, [Failed, Note, Archived, Restored, Resent, Delivered]);
    let history = world.operator.full_record("m").await.unwrap().history;
    let replies = [0, 5].map(|at| history[at].calls.last_reply().unwrap().text().into_owned());
    assert_eq!(replies, ["Number 7 is taken", "Stored"]);
    let mut acts = history[1..5].iter().map(|entry| entry.act.as_ref().unwrap());
    assert!(acts.all(|act| (&*act.who(), &*act.reason) == ("MEMORY (operator)", "a reason")));
    let revision = history[4].revision.as_ref().unwrap();
    assert_eq!(revision.fields, [FieldChange { field: "number".into(), before: "7".into(), after: "8".into() }]);
    assert_eq!((&*revision.diff[0].removed, &*revision.diff[0].added), ("7", "8"));
}

fn traces_of(world: &World, text: &str) -> usize {
    let in_table = world.stack.table.items().iter().filter(|item| item.data.contains(text)).count();
    in_table + world.stack.blobs.0.lock().values().filter(|bytes| bytes.starts_with(text.as_bytes())).count()
}

#[tokio::test(start_paused = true)]
async fn retention_removes_closed_records_whole_and_never_an_open_or_restored_one() {
    let world = World::new(&format!("retention = \"1d\"\n{ROUTE}")).await;
    world.service.script(|request| answer(409, &request.body[..6]));
    for id in ["filed!", "opened", "undone"] {
        world.fail(id, &format!("{id}{}", noise(50_000))).await;
    }
    world.act("filed!", Action::Archive).await.unwrap();
    world.act("undone", Action::Archive).await.unwrap();
    world.pass(DAY - MINUTE * 2).await;
    world.act("undone", Action::Restore).await.unwrap();
    assert_eq!(world.record("filed!").await.summary.state, State::Archived);

    world.pass(MINUTE * 5).await;
    assert_eq!(world.operator.record("filed!").await, Err(Error::Refused(Refusal::NotFound)));
    assert_eq!(traces_of(&world, "filed!"), 1, "only the tombstone");
    world.send("T", "filed!", &format!("filed!{}", noise(50_000))).await;
    world.settle().await;
    assert_eq!(world.service.count(), 3, "a late copy is still known");

    world.stack.table.expire(world.operator.now() + DAY * 365);
    assert_eq!(traces_of(&world, "filed!"), 0);
    for id in ["opened", "undone"] {
        assert!(world.operator.full_record(id).await.unwrap().body.starts_with(id));
    }
}

#[tokio::test(start_paused = true)]
async fn a_resend_whose_body_is_missing_fails_and_says_so() {
    let world = rejecting_world("").await;
    let stored = world.fail("m", &noise(50_000)).await.detail.body;
    world.stack.blobs.0.lock().remove(&stored.key.unwrap());
    let summary = world.act("m", resend(&[])).await.unwrap().summary;
    assert!(summary.state == State::Failed && summary.reason.contains("is missing"), "{summary:?}");
    assert_eq!((world.service.count(), world.operator.quarantine_keys(None).await.unwrap().len()), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn renaming_a_route_fails_no_message_that_it_had_not_taken() {
    let world = rejecting_world("").await;
    world.fail("resent", "a").await;
    world.service.always(nixie_tests::service::Answer::unreachable());
    world.send("T", "new", "b").await;
    world.act("resent", resend(&[])).await.unwrap();
    for id in ["resent", "new"] {
        world.reaches(id, State::Waiting).await;
    }
    world.service.always(answer(200, ""));
    world.configure(&ROUTE.replace("routes.main", "routes.renamed")).await;
    for id in ["resent", "new"] {
        assert_eq!(world.reaches(id, State::Resolved).await.summary.route.as_deref(), Some("renamed"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_note_does_not_spoil_a_colleagues_edit() {
    let world = rejecting_world(NUMBER).await;
    let seen = Target::from(&world.fail("m", "<a n='7'/>").await.summary);
    world.act("m", Action::Note).await.unwrap();
    assert_eq!(world.operator.act(seen, resend(&[("number", "8")]), "").await, Ok(()));
}
