use base64::Engine;
use serde_json::json;
use std::io::Write;

use super::*;

fn opened(message: Message) -> Opened {
    open(&Received { queue_arn: "arn:aws:sqs:r:1:dlq".into(), message, ..Received::default() }, None)
}

#[test]
fn an_sns_payload_goes_back_in_its_envelope_with_the_rest_untouched() {
    let envelope = r#"{ "Type" : "Notification", "TopicArn" : "arn:aws:sns:r:1:orders", "Message" : "{\"url\":\"a\/b\",\"qty\":-3}" }"#;
    let letter = opened(Message::new(envelope));
    let payload = letter.payload.unwrap();
    assert_eq!((&*payload, &*letter.message_type), (r#"{"url":"a/b","qty":-3}"#, "orders"));
    assert_eq!(letter.origin.message(&payload, envelope, [].into()).unwrap().body, envelope);
    let edited = letter.origin.message(r#"{"qty":3}"#, envelope, [].into()).unwrap().body;
    assert!(edited.ends_with(r#":1:orders", "Message" : "{\"qty\":3}" }"#), "{edited}");
}

#[test]
fn a_lambda_failure_gives_its_event_its_reason_and_its_function() {
    let letter = opened(Message::new(
        r#"{"requestContext":{"functionArn":"arn:aws:lambda:r:1:function:bill:$LATEST","condition":"RetriesExhausted"},
                "requestPayload": {"total": 1.50}, "responsePayload":{"errorType":"KeyError","errorMessage":"vat"}}"#,
    ));
    assert_eq!((letter.payload.unwrap(), letter.reason), (r#"{"total": 1.50}"#.into(), "KeyError: vat".into()));
    assert_eq!(letter.origin.destination(None, None).unwrap(), "arn:aws:lambda:r:1:function:bill:$LATEST");
    assert_eq!(letter.origin.destination(Some("bills"), None).unwrap(), "bills");
}

#[test]
fn failure_attributes_give_the_reason_and_do_not_go_back() {
    let event = Message::new(r#"{"detail-type":"Order"}"#)
        .with("RULE_ARN", "arn:aws:events:r:1:rule/x")
        .with("TARGET_ARN", "arn:aws:sqs:r:1:orders")
        .with("ERROR_CODE", "NO_PERMISSIONS")
        .with("own", "kept");
    let letter = opened(event.clone());
    assert_eq!((&*letter.reason, &*letter.message_type), ("NO_PERMISSIONS", "Order"));
    assert_eq!(letter.origin.destination(None, None).unwrap(), "arn:aws:sqs:r:1:orders");
    assert_eq!(
        letter.origin.message("{}", "", event.attributes).unwrap().attributes.into_keys().collect::<Vec<_>>(),
        ["own"]
    );

    let lambda = Message::new("{}").with("RequestID", "1").with("ErrorCode", "200").with("ErrorMessage", "Timed out");
    assert_eq!(opened(lambda).reason, "Timed out");
}

#[test]
fn what_a_redrive_policy_moved_goes_back_whole_whatever_it_looks_like() {
    let success = r#"{"requestContext":{"functionArn":"arn:aws:lambda:r:1:function:f","condition":"Success"},
            "requestPayload": {"n":1} ,"responsePayload":{"total":4}}"#;
    for message in [
        Message::new(success),
        Message::new("{}").with("RequestID", "1").with("ErrorCode", "200").with("ErrorMessage", "Timed out"),
        Message::new("{}").with("RULE_ARN", "rule").with("ERROR_CODE", "X").with("TARGET_ARN", "arn:aws:sqs:r:1:q"),
        Message::new(STREAM),
        truncated(),
    ] {
        let source_arn = Some("arn:aws:sqs:r:1:results".to_owned());
        let letter = open(&Received { message: message.clone(), source_arn, ..Received::default() }, None);
        let back = |payload| letter.origin.message(payload, &message.body, message.attributes.clone());
        assert_eq!(back(letter.payload.as_deref().unwrap_or(&message.body)), Ok(message.clone()));
        assert!(letter.reason.starts_with("The consumer of results"), "{}", letter.reason);
        if letter.payload.is_some() {
            assert_eq!(back(r#"{"n":2}"#).unwrap().body, success.replace(":1}", ":2}"));
            assert!(back("not JSON").is_err());
        }
    }
}

const STREAM: &str = r#"{"requestContext":{"functionArn":"arn:aws:lambda:r:1:function:f",
        "condition":"RetryAttemptsExhausted"},"KinesisBatchInfo":{"shardId":"shardId-1","batchSize":500}}"#;

fn truncated() -> Message {
    (Message::new(r#"{"MessageBody":"cut sho"#).with("SCHEDULE_ARN", "arn:aws:scheduler:r:1:schedule/default/x"))
        .with("TARGET_ARN", "arn:aws:scheduler:::aws-sdk:sqs:sendMessage")
        .with("ERROR_CODE", "AccessDenied")
        .with("IS_PAYLOAD_TRUNCATED", "true")
}

#[test]
fn what_holds_no_whole_message_says_so_and_cannot_go_back() {
    for (message, kind, words) in [
        (truncated(), Kind::Truncated, "cut its payload short"),
        (Message::new(STREAM), Kind::StreamPositions, "only the positions"),
        (Message::new(STREAM.replace("Kinesis", "DDBStream")), Kind::StreamPositions, "only the positions"),
    ] {
        let origin = opened(message.clone()).origin;
        assert_eq!(origin.kind, kind);
        assert!(origin.destination(Some("orders"), None).is_none() && kind.obstacle().unwrap().contains(words));
        let from_format_1 = Origin { kind: Kind::Plain, ..origin };
        assert!(from_format_1.message(&message.body, "", message.attributes).unwrap_err().contains(words));
    }
    assert_eq!(opened(truncated().with("IS_PAYLOAD_TRUNCATED", "false")).origin.kind, Kind::Scheduler);
}

fn base64(bytes: impl AsRef<[u8]>) -> String {
    base64::engine::general_purpose::STANDARD.encode(bytes)
}

fn gzip(text: &str) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(text.as_bytes()).unwrap();
    packer.finish().unwrap()
}

fn sns(message: &str) -> String {
    json!({ "Type": "Notification", "TopicArn": "arn:aws:sns:r:1:orders", "Message": message }).to_string()
}

fn celery(body: impl AsRef<[u8]>) -> String {
    let properties = json!({ "body_encoding": "base64", "delivery_info": {} });
    let headers = json!({ "task": "shop.bill" });
    json!({ "body": base64(body), "content-type": "application/json", "headers": headers, "properties": properties })
        .to_string()
}

fn masstransit(message: &str) -> String {
    format!(r#"{{ "messageId": "7", "messageType": ["urn:message:Shop:Bill"], "message": {message} }}"#)
}

#[test]
fn nested_layers_open_and_close_and_an_unedited_payload_goes_back_byte_for_byte() {
    type Wrap = fn(&str) -> String;
    let cases: [(Wrap, &str, &str); 7] = [
        (|it| base64(it), "base64", ""),
        (|it| base64(gzip(it)), "base64 › gzip", ""),
        (|it| sns(&base64(gzip(it))), "SNS › base64 › gzip", "orders"),
        (|it| base64(celery(it)), "base64 › Celery › base64", "shop.bill"),
        (|it| celery(gzip(it)), "Celery › base64 › gzip", "shop.bill"),
        (|it| sns(&masstransit(it)), "SNS › MassTransit", "Shop.Bill"),
        (|it| sns(&sns(it)), "SNS › SNS", "orders"),
    ];
    for (wrap, envelope, message_type) in cases {
        let (payload, edited) = (r#"{ "site": "Växjö", "qty": -3 }"#, r#"{ "site": "Växjö", "qty": 3 }"#);
        let (body, letter) = (wrap(payload), opened(Message::new(wrap(payload))));
        assert_eq!((&*letter.origin.envelope(), &*letter.message_type), (envelope, message_type));
        assert_eq!(letter.payload.as_deref(), Some(payload));
        assert_eq!(letter.origin.message(payload, &body, [].into()).unwrap().body, body);
        let again = opened(letter.origin.message(edited, &body, [].into()).unwrap());
        assert_eq!((again.payload.as_deref(), &*again.origin.envelope()), (Some(edited), envelope));
    }
}

#[test]
fn what_only_looks_encoded_or_cannot_be_read_or_unpacks_too_far_stays_as_it_is() {
    let bomb = base64(gzip(&" ".repeat(3 << 20)));
    for body in
        ["ping", "dGVzdA==", "0123456789abcdef0123456789abcdef", &base64([0x80, 4, 0x95]), &bomb, &celery([0x80, 4])]
    {
        assert_eq!(opened(Message::new(body)).payload, None, "{body:.40}");
    }
    let pickled = opened(Message::new(base64(celery([0x80, 4]))));
    assert_eq!((&*pickled.origin.envelope(), &*pickled.message_type), ("base64", "shop.bill"));
    let deep = (0..20).fold(r#"{"a":"many layers down"}"#.to_owned(), |inner, _| base64(inner));
    assert_eq!(opened(Message::new(deep)).origin.layers.len(), 8);
}

#[test]
fn a_frameworks_failure_names_its_queue_and_goes_back_without_its_failure_headers() {
    let kept = r#""NServiceBus.MessageId":"7","NServiceBus.EnclosedMessageTypes":"Shop.Bill, Shop, Version=1.0.0.0;Shop.IBill""#;
    let failure = r#""NServiceBus.FailedQ":"Shop.Billing","NServiceBus.Retries.Timestamp":"x",
        "NServiceBus.ExceptionInfo.ExceptionType":"System.FormatException","NServiceBus.ExceptionInfo.Message":"No VAT""#;
    let wrapped = |headers: &str, payload| {
        Message::new(format!(r#"{{"Headers":{{{headers}}},"Body":"{}","S3BodyKey":null}}"#, base64(payload)))
    };
    let unwrapped =
        |headers: &str, payload| Message::new(payload).with("NServiceBus.AmazonSQS.Headers", &format!("{{{headers}}}"));
    let faulted = (Message::new(masstransit("{}")).with("MT-Reason", "fault").with("Content-Type", "x"))
        .with("MT-Fault-Message", "System.FormatException: No VAT")
        .with("MT-Fault-InputAddress", "amazonsqs://eu-west-1/Shop-Billing?durable=true");
    for (failed, back) in [
        (wrapped(&format!("{kept},{failure}"), "{}"), wrapped(kept, "[1]")),
        (unwrapped(&format!("{failure},{kept}"), "{}"), unwrapped(kept, "[1]")),
        (faulted, Message::new(masstransit("[1]")).with("Content-Type", "x")),
    ] {
        let letter = opened(failed.clone());
        assert_eq!((&*letter.message_type, &*letter.reason), ("Shop.Bill", "System.FormatException: No VAT"));
        assert_eq!(
            (letter.origin.destination(None, None).unwrap(), letter.other_ids.len()),
            ("Shop-Billing".into(), 1)
        );
        assert_eq!(letter.origin.message("[1]", &failed.body, failed.attributes), Ok(back));
    }
    let skipped = Message::new(masstransit("{}")).with("MT-Reason", "dead-letter");
    let letter = open(
        &Received { queue_arn: "arn:aws:sqs:r:1:bill_skipped".into(), message: skipped, ..Received::default() },
        None,
    );
    assert_eq!((letter.origin.meant_for(), &letter.reason[..11]), (Some("bill"), "No consumer"));
    assert!(check_editable(&[r#"{"Headers":{},"Body":"","S3BodyKey":"large/7"}"#], &[].into()).is_err());
}

#[test]
fn only_the_message_of_a_schedulers_request_goes_back_and_to_where_it_was_meant() {
    for (request, to, group) in [
        (
            json!({ "MessageBody": "{}", "QueueUrl": "https://h/1/a.fifo", "MessageGroupId": "g" }),
            Some("https://h/1/a.fifo"),
            Some("g"),
        ),
        (
            json!({ "Payload": "{}", "FunctionName": "f", "InvocationType": "Event" }),
            Some("arn:aws:lambda:r:1:function:f"),
            None,
        ),
        (json!({ "Message": "{}", "TopicArn": "arn:aws:sns:r:1:t" }), Some("arn:aws:sns:r:1:t"), None),
        (json!({ "Message": "{}", "TopicArn": "arn:aws:sns:r:1:t", "Subject": "would be lost" }), None, None),
    ] {
        let failed = Message { body: request.to_string(), ..truncated().with("IS_PAYLOAD_TRUNCATED", "false") };
        let letter = opened(failed.clone());
        let back = letter
            .origin
            .message(letter.payload.as_ref().unwrap_or(&failed.body), &failed.body, failed.attributes)
            .unwrap();
        assert_eq!((letter.origin.meant_for(), back.group.as_deref(), back.attributes.len()), (to, group, 0));
        assert_eq!(back.body, if to.is_some() { "{}" } else { &failed.body });
    }
}
