//! The outcome table, row by row.

use nixie_core::destination::http::reply::KEEP_BYTES;
use nixie_core::record::State;
use nixie_core::time::MINUTE;
use nixie_core::wire::message::{Attribute, MAX_BYTES, Message};
use nixie_tests::service::{Answer, answer};
use nixie_tests::world::{World, resend};

use super::{SECOND, noise, rejecting_world, world};

const PATH_RULE: &str = r#"rules = [{ path = "/R/@Done", equals = "0", outcome = "rejected" }]"#;

fn soap_fault(status: u16, code: &str) -> Answer {
    answer(
        status,
        format!(
            "<s:Envelope xmlns:s='urn:s'><s:Body><s:Fault><faultcode>s:{code}</faultcode></s:Fault></s:Body></s:Envelope>"
        ),
    )
}

fn uncertain_answers() -> Vec<Answer> {
    let statuses = [500, 502, 504, 302, 303].map(|status| answer(status, ""));
    let gateways =
        [answer(503, "").with("Server", "Varnish").with("Retry-After", "5"), answer(503, "").after(SECOND * 3)];
    [&statuses[..], &[soap_fault(500, "Server"), answer(200, "Sign in"), answer(200, "<R/>").after(MINUTE)], &gateways]
        .concat()
}

/// The service gives `first` so many times and then accepts. Says how many calls there were, and the record's state.
async fn outcome(settings: &str, first: Answer, times: usize) -> (usize, Option<(State, bool)>) {
    let world = world(&format!("{PATH_RULE}\n{settings}")).await;
    let mut answers = std::iter::repeat_n(first, times);
    world.service.script(move |_| answers.next().unwrap_or(answer(200, "<R Done='1'/>")));
    world.send("T", "m", "<a/>").await;
    world.settle().await;
    (
        world.service.count(),
        world.operator.record("m").await.ok().map(|record| (record.summary.state, record.summary.doubtful)),
    )
}

#[tokio::test(start_paused = true)]
async fn a_success_is_one_call_and_leaves_no_record() {
    for status in [200, 201, 202] {
        assert_eq!(outcome("", answer(status, "<R Done='1'/>"), 1).await, (1, None));
    }
}

#[tokio::test(start_paused = true)]
async fn a_rejection_is_one_call_and_a_failed_record_even_on_an_idempotent_route() {
    let statuses = [400, 403, 404, 409, 422, 301, 307, 308].map(|status| answer(status, ""));
    for first in
        [&statuses[..], &[soap_fault(500, "Client"), soap_fault(200, "Client"), answer(200, "<R Done='0'/>")]].concat()
    {
        for settings in ["", "idempotent = true"] {
            assert_eq!(outcome(settings, first.clone(), 1).await, (1, Some((State::Failed, false))), "{first:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn what_was_not_applied_is_retried_at_once_and_then_later() {
    for first in [401, 408, 425, 429, 503].map(|status| answer(status, "")).into_iter().chain([Answer::unreachable()]) {
        assert_eq!(outcome("", first.clone(), 6).await, (7, None), "{first:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn what_may_have_landed_is_one_call_and_an_unknown_record() {
    for first in uncertain_answers() {
        assert_eq!(outcome("", first.clone(), 1).await, (1, Some((State::Unknown, true))), "{first:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn what_may_have_landed_is_retried_on_an_idempotent_route() {
    for first in uncertain_answers() {
        assert_eq!(outcome("idempotent = true", first.clone(), 3).await, (4, None), "{first:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn retries_back_off_and_obey_retry_after() {
    let world = world("retries = { immediate = 2 }").await;
    let mut answers = vec![answer(503, ""); 6].into_iter().chain([answer(429, "").with("Retry-After", "300")]);
    world.service.script(move |_| answers.next().unwrap_or(answer(200, "")));
    world.send("T", "m", "x").await;
    world.settle().await;
    let gaps: Vec<_> = world.service.calls().windows(2).map(|pair| (pair[1].at - pair[0].at).as_secs()).collect();
    assert!(matches!(gaps[..], [0, 0, 7..=10, 0, 0, 15..=20, 300..=301]), "{gaps:?}");
}

#[tokio::test(start_paused = true)]
async fn any_reply_is_recorded_and_a_huge_one_is_said_to_be_cut() {
    let world = world("").await;
    let binary = b"\x00\x9f\xff\xc3\x28\x80".to_vec();
    for (id, reply, reason) in [
        ("binary", answer(400, binary), "HTTP 400 Bad Request"),
        ("illegal", answer(400, "no \u{fffe}\u{1b}[2J"), "no \u{fffe} [2J"),
        ("latin", answer(400, b"V\xe4xj\xf6").with("Content-Type", "text/plain; charset=iso-8859-1"), "Växjö"),
        ("empty", answer(404, ""), "HTTP 404 Not Found"),
    ] {
        world.service.always(reply.clone());
        assert_eq!(&*world.fail(id, "x").await.summary.reason, reason);
        let full = world.operator.full_record(id).await.unwrap();
        assert_eq!((&full.reply().unwrap().body.0, full.reply().unwrap().cut), (&reply.body, false));
    }
    world.service.always(answer(400, "\"".repeat(5_000_000)));
    world.fail("huge", "x").await;
    let full = world.operator.full_record("huge").await.unwrap();
    assert_eq!((full.reply().unwrap().body.0.len(), full.reply().unwrap().cut), (KEEP_BYTES, true));
}

#[tokio::test(start_paused = true)]
async fn each_message_of_a_batch_has_its_own_outcome_and_they_are_posted_together() {
    let world = world("").await;
    world.service.script(|request| answer(if request.text() == r#"{"ok":1}"# { 200 } else { 400 }, "").after(SECOND));
    let typed = |body: &str| Message::new(body).with("MessageType", "T");
    let odd_id = typed("odd id").with("MessageId", "a\nb");
    let batch = [typed(r#"{"ok":1}"#), typed(r#"{"ok":"#), typed("plain words"), Message::new("no type"), odd_id];
    world.operator.produce(&batch).await.unwrap();
    world.settle().await;
    let calls = world.service.calls();
    assert_eq!((calls.len(), calls[0].at), (3, calls[1].at));
    let mut reasons: Vec<_> = world.list("").await.into_iter().map(|summary| summary.reason[..17].to_owned()).collect();
    reasons.sort();
    assert_eq!(reasons, ["HTTP 400 Bad Requ", "HTTP 400 Bad Requ", "No route takes it", "The MessageId att"]);
}

#[tokio::test(start_paused = true)]
async fn a_message_with_no_route_is_kept_and_goes_once_there_is_one() {
    let world = World::new("").await;
    assert_eq!(&*world.fail("m", "x").await.summary.reason, "No route takes the message type T");
    assert!(world.act("m", resend(&[])).await.unwrap_err().to_string().ends_with("add a route to the config first"));
    world.configure(nixie_tests::world::ROUTE).await;
    assert_eq!(world.act("m", resend(&[])).await.unwrap().summary.state, State::Resolved);
    assert_eq!(world.service.bodies(), ["x"]);
}

#[tokio::test(start_paused = true)]
async fn the_largest_legal_messages_survive_the_whole_trip() {
    let typed = |body: String| Message::new(body).with("MessageType", "T");
    let room = MAX_BYTES - typed(String::new()).size();
    let mut heavy_attributes = (0..8).fold(typed("x".into()), |message, n| message.with(&format!("k{n}"), "v"));
    heavy_attributes.attributes.insert(
        "blob".into(),
        Attribute { data_type: "Binary".into(), value: nixie_core::wire::content::Bytes(vec![0x9f; 900_000]) },
    );
    for message in [
        typed(noise(room)),
        typed(noise(room - 20)),
        typed("\"".repeat(900_000)),
        typed(noise(450_000)),
        heavy_attributes,
    ] {
        let world = rejecting_world("").await;
        world.operator.produce(std::slice::from_ref(&message)).await.unwrap();
        world.settle().await;
        let id = world.list("").await[0].id.clone();
        assert!(world.operator.full_record(&id).await.unwrap().attributes == message.attributes);
        world.service.always(answer(200, ""));
        assert_eq!(world.act(&id, resend(&[])).await.unwrap().summary.state, State::Resolved);
        assert!(world.service.bodies() == [&*message.body, &message.body]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_inside_a_success_is_one_call_and_never_opens_the_breaker() {
    for settings in ["", "idempotent = true"] {
        let world = world(settings).await;
        world.service.always(answer(200, r#"{"ok":false,"error":"No depot"}"#));
        super::send_many(&world, "T", 50).await;
        world.pass(SECOND * 2).await;
        assert_eq!(world.list("state:unknown reason:\"No depot\"").await.len(), 50);
        world.settle().await;
        assert_eq!(world.service.count(), 50);
    }
}

#[tokio::test(start_paused = true)]
async fn a_document_goes_as_it_declares_or_is_kept_unsent() {
    let world = world("").await;
    let latin = |rest: &str| format!("<?xml version=\"1.0\" encoding=\"ISO-8859-1\"?>{rest}");
    world.send("T", "town", &latin("<s>Växjö</s>")).await;
    let kept = world.fail("euro", &latin("<s><!-- € --></s>")).await.summary;
    assert!(
        kept.state == State::Failed && kept.reason.starts_with("The document cannot be encoded: line 1 holds \"€\"")
    );
    let [call] = &world.service.calls()[..] else { panic!("one call") };
    assert!(call.request.body.ends_with(b"<s>V\xe4xj\xf6</s>"));
    assert_eq!(call.request.header("Content-Type"), Some("application/xml; charset=ISO-8859-1"));
}
