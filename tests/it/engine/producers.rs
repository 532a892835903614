//! Producers that know nothing of nixie, and routes to queues.

use nixie_core::config::Config;
use nixie_core::wire::message::Message;
use nixie_tests::service::answer;
use nixie_tests::world::{World, resend};
use serde_json::json;

fn notification(id: &str, message: &str, attributes: serde_json::Value) -> Message {
    let topic = "arn:aws:sns:eu-west-1:000000000000:order.any";
    let envelope = json!({ "Type": "Notification", "MessageId": id, "TopicArn": topic, "Message": message, "MessageAttributes": attributes });
    Message::new(envelope.to_string())
}

const ORDERS: &str = "[routes.orders]\ntypes = ['order.*']\nurl = 'http://service/{{ type }}/{{ id }}'\n";
const REST: &str = "[routes.rest]\ntypes = ['*']\nurl = 'http://service/rest'\n";

#[tokio::test(start_paused = true)]
async fn the_payload_of_an_envelope_is_delivered_once_under_its_type() {
    let world = World::new(ORDERS).await;
    let event = |id| format!(r#"{{"id":"{id}","detail-type":"order.paid","source":"shop","detail":{{"sum": 1.50}}}}"#);
    let typed = notification("a", "<a/>", json!({ "MessageType": { "Type": "String", "Value": "order.new" } }));
    let all = [
        typed.clone(),
        typed,
        notification("b", "b", json!({})),
        Message::new(event("c")),
        notification("x", &event("d"), json!({})),
    ];
    world.operator.produce(&all).await.unwrap();
    world.settle().await;
    let mut seen = Vec::from_iter(
        world.service.calls().iter().map(|it| format!("{} {}", &it.request.url[15..], it.request.text())),
    );
    seen.sort();
    assert_eq!(
        seen,
        ["order.any/b b", "order.new/a <a/>", r#"order.paid/c {"sum": 1.50}"#, r#"order.paid/d {"sum": 1.50}"#]
    );
}

#[tokio::test(start_paused = true)]
async fn a_route_for_the_rest_gets_the_envelope_and_a_new_route_does_not_get_it_again() {
    let world = World::new(REST).await;
    let message = notification("a", "x", json!({}));
    world.operator.produce(std::slice::from_ref(&message)).await.unwrap();
    world.settle().await;
    world.configure(&format!("{ORDERS}{REST}")).await;
    let later = notification("b", "y", json!({}));
    world.operator.produce(std::slice::from_ref(&later)).await.unwrap();
    world.settle().await;
    world.configure(REST).await;
    world.operator.produce(&[later]).await.unwrap();
    world.settle().await;
    assert_eq!(world.service.bodies(), [&message.body, "y"]);
}

#[test]
fn the_very_type_wins_and_then_the_longest_pattern() {
    let route = |(n, takes): (usize, &str)| format!("[routes.r{n}]\ntypes = ['{takes}']\nurl = 'http://x/'\n");
    let config =
        Config::check(&String::from_iter(["*", "a.*", "a.*.z", "a.b.z", "*b*b"].into_iter().enumerate().map(route)))
            .unwrap();
    for (message_type, name) in
        [("a", "r0"), ("a.", "r1"), ("a.z", "r1"), ("a.c.z", "r2"), ("a.b.z", "r3"), ("b", "r0"), ("xbb", "r4")]
    {
        assert_eq!(config.route_for(message_type).unwrap().name, name, "{message_type}");
    }
}

#[tokio::test(start_paused = true)]
async fn attributes_reach_templates_and_a_trace_reaches_the_service_on_a_resend_too() {
    let settings = "content_type = 'text/xml'\ntemplate = '<a site=\"{{ attributes.site }}\">{{ n }}</a>'\nheaders = { Site = '{{ attributes.site }}' }";
    let world = super::world(settings).await;
    world.service.always(answer(422, ""));
    let trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    let message = world.operator.new_message("T", Some("a"), r#"{"n":1.0}"#.into()).unwrap();
    world
        .operator
        .produce(&[message.with("site", "N&S").with("traceparent", trace).with("tracestate", "a\r\nb")])
        .await
        .unwrap();
    world.settle().await;
    world.act("a", resend(&[])).await.unwrap();
    let calls = world.service.calls();
    let seen = calls
        .iter()
        .map(|it| (it.request.text(), ["Site", "traceparent", "tracestate"].map(|name| it.request.header(name))));
    assert_eq!(
        Vec::from_iter(seen),
        vec![(r#"<a site="N&amp;S">1.0</a>"#.into(), [Some("N&S"), Some(trace), None]); 2]
    );
}

#[tokio::test(start_paused = true)]
async fn a_route_can_end_in_a_queue() {
    let world = World::new("[routes.on]\ntypes = ['T']\nto = 'onward'").await;
    let queue = world.stack.queues.create("onward", Default::default());
    world.send("T", "a", "x").await;
    world.send("T", "a", "x").await;
    world.settle().await;
    let arrived = world.stack.queues.contents(&queue);
    assert_eq!(
        Vec::from_iter(arrived.iter().map(|it| (&*it.message.body, it.message.attribute("MessageId")))),
        [("x", Some("a"))]
    );
}
