//! Lambda's event, the partial batch response and the metrics line.

use nixie_core::time::{MINUTE, Time};
use nixie_engine::runtime::metrics::Metric;
use nixie_engine::runtime::stage::{Input, run_batch};
use nixie_engine::send::SendStage;
use nixie_functions::event::{Answer, Event};
use nixie_tests::faults::Happens;
use nixie_tests::service::answer;
use nixie_tests::world::{ROUTE, START, World};
use serde_json::{Value, json};

fn record(id: &str, attributes: Value) -> Value {
    let mut record = json!({
        "messageId": id, "receiptHandle": "h", "body": id, "eventSourceARN": "arn:aws:sqs:memory:000000000000:nixie-send",
        "attributes": { "SentTimestamp": (START.0 - 90_000).to_string(), "ApproximateReceiveCount": "1", "SenderId": "AIDA1", "MessageGroupId": null },
        "messageAttributes": attributes,
    });
    record["messageAttributes"]["MessageType"] = json!({ "dataType": "String", "stringValue": "T" });
    record
}

fn batch(records: &[Value]) -> Result<Vec<Input>, &'static str> {
    serde_json::from_str::<Event>(&json!({ "Records": records }).to_string()).unwrap().into_batch(START)
}

#[test]
fn attributes_are_read_with_their_types_whatever_nulls_stand_beside_them() {
    let attributes = json!({
        "lane": { "dataType": "String", "stringValue": "x", "binaryValue": null, "stringListValues": [], "binaryListValues": null },
        "tag": { "dataType": "Binary.gz", "stringValue": null, "binaryValue": "Af4=" },
    });
    let received = batch(&[record("m", attributes)]).unwrap().remove(0).received;
    assert_eq!(
        (received.message.attribute("lane"), &*received.sender, received.sent_at),
        (Some("x"), "AIDA1", Time(START.0 - 90_000))
    );
    let tag = &received.message.attributes["tag"];
    assert_eq!((&*tag.data_type, &*tag.value.0), ("Binary.gz", &[0x01, 0xfe][..]));
    assert!(batch(&[json!({ "body": "no id" })]).is_err());
}

#[tokio::test(start_paused = true)]
async fn only_unfinished_messages_are_reported_and_a_warm_function_holds_no_grudge() {
    let mut world = World::new(ROUTE).await;
    world.kill();
    world.service.script(|request| answer(if request.text() == "busy" { 503 } else { 200 }, ""));
    let stage =
        SendStage::new(world.ports.clone(), world.stack.secrets.clone(), std::sync::Arc::new(world.service.clone()));
    // It can then neither move to the retry queue nor finish.
    world.fate(|call| if call.action == "send" { Happens::Fails } else { Happens::Works });
    let odd = record("odd", json!({ "tag": { "dataType": "Binary", "binaryValue": "not base64!" } }));
    let report = run_batch(
        &stage,
        &batch(&[record("fine", json!({})), odd, record("busy", json!({}))]).unwrap(),
        START + MINUTE,
    )
    .await;
    assert_eq!(
        json!(Answer::leaving(report.unfinished)),
        json!({ "batchItemFailures": [{ "itemIdentifier": "busy" }] })
    );
    assert_eq!(world.operator.quarantine_keys(None).await.unwrap().len(), 1);

    let line: Value =
        serde_json::from_str(&nixie_functions::telemetry::metrics_line(&report.metrics, "prod", START)).unwrap();
    assert_eq!([&line["Delivered"], &line["Retried"], &line["Quarantined"], &line["OldestMessageAge"]], [1, 1, 1, 90]);
    assert_eq!(
        line["_aws"]["CloudWatchMetrics"][0]["Metrics"][3],
        json!({ "Name": Metric::OldestMessageAge, "Unit": "Seconds" })
    );

    world.service.always(answer(200, ""));
    world.pass(MINUTE).await;
    let report = run_batch(&stage, &batch(&[record("busy", json!({}))]).unwrap(), START + MINUTE * 3).await;
    assert_eq!((report.unfinished.len(), world.service.accepted()), (0, vec!["busy".into(), "fine".into()]));
}

#[test]
fn the_template_watches_every_metric_under_the_name_that_it_is_emitted_with() {
    use Metric::*;
    let template = std::fs::read_to_string(nixie_tests::stack::repository().join("infra/template.yaml")).unwrap();
    for metric in
        [Delivered, Retried, Parked, NewFailures, Quarantined, OldestMessageAge, OpenBreakers, Resent, Returned]
    {
        assert!(template.contains(json!(metric).as_str().unwrap()), "{metric:?}");
    }
}
