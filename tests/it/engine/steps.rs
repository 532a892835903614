//! Routes with several steps, and templates.

use nixie_core::action::command::Action;
use nixie_core::record::State;
use nixie_core::time::MINUTE;
use nixie_tests::service::answer;
use nixie_tests::world::{World, resend};

use super::{SECOND, rejecting_world, world};

fn five_steps(names: [&str; 5]) -> String {
    let steps = names.map(|name| format!("{{ name = \"{name}\", url = \"http://service/{name}\" }}"));
    format!("[routes.main]\ntypes = [\"T\"]\nsteps = [{}]\n", steps.join(", "))
}

const NAMES: [&str; 5] = ["1", "2", "3", "4", "5"];

/// The calls in order, with repeats of one step run together.
fn trail(world: &World) -> String {
    let mut steps: Vec<_> =
        world.service.calls().iter().map(|seen| seen.request.url.rsplit('/').next().unwrap().to_owned()).collect();
    steps.dedup();
    steps.join(" ")
}

fn calls_to(world: &World, step: &str) -> usize {
    world.service.calls().iter().filter(|seen| seen.request.url.ends_with(step)).count()
}

fn step_three_answers(world: &World, status: u16) {
    world.service.script(move |request| answer(if request.url.ends_with('3') { status } else { 200 }, ""));
}

#[tokio::test(start_paused = true)]
async fn a_step_that_is_down_through_retries_restarts_and_parking_repeats_no_other() {
    let mut world = World::new(&five_steps(NAMES)).await;
    step_three_answers(&world, 503);
    world.send("T", "m", "x").await;
    world.pass(SECOND * 5).await;
    world.restart();
    world.reaches("m", State::Waiting).await;
    step_three_answers(&world, 200);
    world.reaches("m", State::Resolved).await;
    assert_eq!(NAMES.map(|name| calls_to(&world, name).min(9)), [1, 1, 9, 1, 1]);
    assert_eq!(trail(&world), "1 2 3 4 5");
}

#[tokio::test(start_paused = true)]
async fn a_resend_or_a_confirmation_goes_on_from_the_step_that_failed() {
    let world = World::new(&five_steps(NAMES)).await;
    step_three_answers(&world, 409);
    world.fail("m", "x").await;
    step_three_answers(&world, 504);
    assert_eq!(world.act("m", resend(&[])).await.unwrap().summary.state, State::Unknown);
    assert_eq!(world.act("m", Action::Confirm { delivered: true }).await.unwrap().summary.state, State::Failed);
    assert_eq!(world.act("m", resend(&[])).await.unwrap().summary.state, State::Resolved);
    assert_eq!(NAMES.map(|name| calls_to(&world, name)), [1, 1, 2, 1, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_message_resumes_by_name_and_is_captured_when_the_config_no_longer_fits() {
    for (names, trail_then, reason) in [
        (["5", "4", "3", "2", "1"], "1 2 3 4 5", None),
        (
            ["1", "2", "3", "four", "5"],
            "1 2 3",
            Some("Route main no longer has the step 4, which this message had still to run"),
        ),
    ] {
        let world = World::new(&five_steps(NAMES)).await;
        step_three_answers(&world, 503);
        world.send("T", "m", "x").await;
        world.pass(SECOND).await;
        world.configure(&five_steps(names)).await;
        step_three_answers(&world, 200);
        world.settle().await;
        assert_eq!(trail(&world), trail_then);
        assert_eq!(world.list("").await.first().map(|summary| &*summary.reason), reason);
    }
}

#[tokio::test(start_paused = true)]
async fn renaming_a_step_that_succeeded_cannot_repeat_it_unasked() {
    let world = World::new(&five_steps(NAMES)).await;
    step_three_answers(&world, 409);
    world.fail("m", "x").await;
    world.configure(&five_steps(["one", "2", "3", "4", "5"])).await;
    assert!(world.act("m", resend(&[])).await.unwrap_err().to_string().starts_with("step 1 succeeded"));
}

const CHAIN: &str = r#"
[routes.main]
types = ["T"]
content_type = "application/json"

[[routes.main.steps]]
name = "create"
url = "http://service/orders"
keep = { id = "$.id", status = "$.status" }

[[routes.main.steps]]
name = "approve"
method = "PUT"
url = "http://service/orders/{{ steps.create.id }}/approval"
headers = { X-Order = "{{ id }}" }
body = '{"order": "{{ steps.create.id }}", "total": {{ message.total }}}'
when = { value = "create.status", equals = "held" }
"#;

#[tokio::test(start_paused = true)]
async fn a_later_step_uses_and_depends_on_an_earlier_reply() {
    let world = World::new(CHAIN).await;
    world.service.always(answer(200, r#"{"id":"a/b \"c\"","status":"held"}"#));
    world.send("T", "held", r#"{"total":1.50}"#).await;
    world.settle().await;
    let approval = &world.service.calls()[1].request;
    assert_eq!((&*approval.method, &*approval.url), ("PUT", "http://service/orders/a%2Fb%20%22c%22/approval"));
    assert_eq!(
        (&*approval.text(), approval.header("X-Order")),
        (r#"{"order": "a/b \"c\"", "total": 1.50}"#, Some("held"))
    );

    world.service.always(answer(200, r#"{"id":"7","status":"done"}"#));
    world.send("T", "done", "{}").await;
    world.settle().await;
    assert_eq!((world.service.count(), world.list("").await.len()), (3, 0));

    world.service.always(answer(200, "OK"));
    assert_eq!(
        &*world.fail("unread", "{}").await.summary.reason,
        "Step approve depends on the reply to step create, which could not be read"
    );
}

fn template(version: u32) -> String {
    format!("content_type = \"text/xml\"\ntemplate = '<Visit v=\"{version}\" site=\"{{{{ site }}}}\"/>'")
}

#[tokio::test(start_paused = true)]
async fn a_template_renders_once_and_that_is_what_is_retried_kept_and_edited() {
    let world = world(&template(1)).await;
    world.service.always(answer(503, ""));
    world.send("T", "m", r#"{"site":"A & \"B\""}"#).await;
    world.pass(SECOND).await;
    world.configure(&format!("{}{}", nixie_tests::world::ROUTE, template(2))).await;
    world.pass(MINUTE).await;
    world.service.always(answer(409, ""));
    let detail = world.reaches("m", State::Failed).await.detail;
    let snapshot = r#"<Visit v="1" site="A &amp; &quot;B&quot;"/>"#;
    assert!(world.service.bodies().iter().all(|body| body == snapshot));
    assert_eq!(world.operator.text("m", &detail.original).await.unwrap(), snapshot);
    assert_eq!(world.operator.text("m", &detail.command.unwrap()).await.unwrap(), r#"{"site":"A & \"B\""}"#);
    world.act("m", resend(&[("/Visit/@site", "C")])).await.unwrap();
    assert_eq!(world.service.bodies().last().unwrap(), r#"<Visit v="1" site="C"/>"#);
}

#[tokio::test(start_paused = true)]
async fn a_command_that_cannot_be_rendered_is_captured_and_can_be_repaired() {
    let world = rejecting_world(&template(1)).await;
    let reason = world.fail("m", r#"{"place":"A"}"#).await.summary.reason;
    assert!(reason.starts_with("The template of route main cannot be rendered") && reason.contains("site"), "{reason}");
    world.act("m", resend(&[("$.site", "A")])).await.unwrap();
    world.act("m", resend(&[])).await.unwrap();
    assert_eq!(world.service.bodies(), [r#"<Visit v="1" site="A"/>"#; 2]);
}
