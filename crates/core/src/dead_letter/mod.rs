//! What AWS puts in other people's dead-letter queues, and how to put it back.

mod pointer;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use self::pointer::check_editable;
use crate::config::{Lookup, Source};
use crate::wire::content::Stored;
use crate::wire::format::is_default;
use crate::wire::message::{Attributes, Message, Received, TYPE_ATTRIBUTE, queue_name, same_queue};
use nixie_document::{Document, Edit, Path, ValueKind};

const LAMBDA_ATTRIBUTES: [&str; 3] = ["RequestID", "ErrorCode", "ErrorMessage"];
const EVENTBRIDGE_ATTRIBUTES: [&str; 6] =
    ["RULE_ARN", "TARGET_ARN", "ERROR_CODE", "ERROR_MESSAGE", "EXHAUSTED_RETRY_CONDITION", "RETRY_ATTEMPTS"];
const SCHEDULER_ATTRIBUTES: [&str; 10] = [
    "SCHEDULE_ARN",
    "TARGET_ARN",
    "ERROR_CODE",
    "ERROR_MESSAGE",
    "EXECUTION_ID",
    "EXHAUSTED_RETRY_CONDITION",
    "IS_PAYLOAD_INVALID",
    "IS_PAYLOAD_TRUNCATED",
    "RETRY_ATTEMPTS",
    "SCHEDULED_TIME",
];
const STREAM_POSITIONS: [&str; 3] = ["KinesisBatchInfo", "DDBStreamBatchInfo", "KafkaBatchInfo"];
const SNS_PAYLOAD: &str = "$.Message";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Plain,
    /// The payload is a string inside an SNS envelope, and goes back inside it.
    Sns,
    LambdaDeadLetter,
    /// The payload is inside Lambda's record of the call, and goes back alone unless a redrive policy moved the record.
    LambdaDestination,
    EventBridge,
    /// The body only points at a payload in S3.
    S3Pointer,
    /// The body is the request that EventBridge Scheduler could not make.
    Scheduler,
    /// The same, cut short to fit the queue.
    Truncated,
    /// Lambda's record of a failed batch of a stream. It says where the records are, and holds none.
    StreamPositions,
}

impl Kind {
    /// Why nothing of this kind can go back.
    pub fn obstacle(self) -> Option<&'static str> {
        match self {
            Kind::Truncated => Some(
                "EventBridge Scheduler cut its payload short, so it cannot be returned; run the schedule again, and archive this",
            ),
            Kind::StreamPositions => Some(
                "it holds only the positions of a failed batch in a stream, so it cannot be returned; read those records from the stream before they expire, and archive this",
            ),
            _ => None,
        }
    }
}

/// The kinds that hold no whole message.
fn incomplete(body: &str, attributes: &Attributes) -> Option<Kind> {
    let flag = attributes.get("IS_PAYLOAD_TRUNCATED").and_then(|flag| flag.text());
    if attributes.contains_key("SCHEDULE_ARN") && flag.is_some_and(|flag| flag.eq_ignore_ascii_case("true")) {
        return Some(Kind::Truncated);
    }
    let document = Document::parse(Some(body).filter(|body| body.contains("BatchInfo"))?).ok()?;
    let has = |member: &str| format!("$.{member}").parse().is_ok_and(|path| document.first(&path).is_some());
    (has("requestContext.functionArn") && STREAM_POSITIONS.into_iter().any(has)).then_some(Kind::StreamPositions)
}

/// Where a dead letter came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub kind: Kind,
    pub queue_arn: String,
    /// The queue that AWS says it was meant for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub source_arn: Option<String>,
    /// What it was meant for, when that is not a queue.
    #[serde(default, skip_serializing_if = "is_default")]
    pub other_target: Option<String>,
    /// From `nixie import --return-to`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub return_to: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub group: Option<String>,
    /// The payload as it arrived, when it was wrapped. The record's original is the whole wrapping.
    #[serde(default, skip_serializing_if = "is_default")]
    pub payload: Option<Stored>,
    /// The record that this message was returned from before it failed again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub earlier: Option<String>,
}

/// A dead letter, understood.
#[derive(Debug)]
pub struct Opened {
    pub origin: Origin,
    /// What is shown and edited, if that is not the whole body.
    pub payload: Option<String>,
    pub message_type: String,
    pub reason: String,
}

pub fn open(received: &Received, source: Option<&Source>) -> Opened {
    let message = &received.message;
    let outer = Document::parse(&message.body).ok();
    let at = |path: &str| outer.as_ref()?.first(&path.parse().ok()?);
    let attribute = |name: &str| message.attribute(name).map(str::to_owned);
    let joined = |code: Option<String>, words: Option<String>| {
        Some([code, words].into_iter().flatten().collect::<Vec<_>>().join(": "))
    };

    let (mut payload, mut message_type, mut reason, mut target) = (None, None, None, None);
    let was_moved = received.source_arn.is_some();
    let incomplete = incomplete(&message.body, &message.attributes).filter(|_| !was_moved);
    let kind = if attribute("SCHEDULE_ARN").is_some() && attribute("ERROR_CODE").is_some() && !was_moved {
        message_type = attribute("SCHEDULE_ARN").and_then(|arn| arn.rsplit('/').next().map(str::to_owned));
        target = attribute("TARGET_ARN").map(|target| format!("a schedule's call to {target}"));
        reason = joined(attribute("ERROR_CODE"), attribute("ERROR_MESSAGE"));
        incomplete.unwrap_or(Kind::Scheduler)
    } else if let Some(kind) = incomplete {
        target = at("$.requestContext.functionArn");
        message_type = target.as_deref().and_then(function_name);
        reason = joined(Some("A batch of a stream failed".into()), at("$.requestContext.condition"));
        kind
    } else if attribute("RULE_ARN").is_some() && attribute("ERROR_CODE").is_some() {
        (message_type, target) = (at("$['detail-type']"), attribute("TARGET_ARN"));
        reason = joined(attribute("ERROR_CODE"), attribute("ERROR_MESSAGE"));
        Kind::EventBridge
    } else if LAMBDA_ATTRIBUTES.iter().all(|name| attribute(name).is_some()) {
        (reason, target) = (attribute("ErrorMessage"), Some("a Lambda function".into()));
        Kind::LambdaDeadLetter
    } else if is_lambda_success(&message.body) && !was_moved {
        Kind::Plain
    } else if let (Some(function), Some(found)) = (at("$.requestContext.functionArn"), request_payload(&message.body)) {
        let said = at("$.responsePayload.errorMessage").or_else(|| at("$.requestContext.condition"));
        reason = joined(at("$.responsePayload.errorType"), said);
        (payload, message_type) = (Some(message.body[found].to_owned()), function_name(&function));
        target = Some(function);
        Kind::LambdaDestination
    } else if let (Some("Notification"), Some(topic)) = (at("$.Type").as_deref(), at("$.TopicArn")) {
        payload = at(SNS_PAYLOAD).filter(|inner| !inner.is_empty());
        message_type =
            at("$.MessageAttributes.MessageType.Value").or_else(|| topic.rsplit(':').next().map(str::to_owned));
        target = Some(format!("a subscriber of {topic}"));
        if payload.is_some() { Kind::Sns } else { Kind::Plain }
    } else if pointer::is_pointer(&message.body, &message.attributes) {
        Kind::S3Pointer
    } else {
        Kind::Plain
    };
    // What a moved message says of a call is about the time before its consumer got it.
    let reason = reason.filter(|_| !was_moved);

    let inner = payload.as_deref().and_then(|payload| Document::parse(payload).ok());
    let look_up = |lookup: &Lookup| match lookup {
        Lookup::Path(path) => inner.iter().chain(&outer).find_map(|document| document.first(path)),
        Lookup::Attribute(name) => attribute(name),
        Lookup::Fixed(text) => Some(text.clone()),
    };
    let message_type = source
        .and_then(|source| look_up(source.message_type.as_ref()?))
        .or_else(|| attribute(TYPE_ATTRIBUTE))
        .or(message_type);
    let reason = source
        .and_then(|source| look_up(source.reason.as_ref()?))
        .or(reason)
        .filter(|reason| !reason.trim().is_empty());
    let (queue_target, other_target) = match target {
        Some(arn) if arn.split(':').nth(2) == Some("sqs") && arn.starts_with("arn:") => (Some(arn), None),
        other => (None, other),
    };
    let source_arn = received.source_arn.clone().or(queue_target);
    let reason = reason.unwrap_or_else(|| match &source_arn {
        Some(arn) => format!("The consumer of {} did not process it; SQS gives no reason", queue_name(arn)),
        None => format!("Found in {}, with no reason given", queue_name(&received.queue_arn)),
    });
    let origin = Origin {
        kind,
        queue_arn: received.queue_arn.clone(),
        source_arn,
        other_target,
        return_to: None,
        group: message.group.clone(),
        payload: None,
        earlier: None,
    };
    Opened { origin, payload, message_type: message_type.unwrap_or_default(), reason }
}

/// Its event has been handled, so only the whole record is of use to anyone.
fn is_lambda_success(body: &str) -> bool {
    let record = Some(body).filter(|body| body.contains("requestPayload")).and_then(|it| Document::parse(it).ok());
    let condition = record.and_then(|record| record.first(&"$.requestContext.condition".parse().ok()?));
    condition.as_deref() == Some("Success")
}

fn function_name(arn: &str) -> Option<String> {
    arn.split(':').nth(6).map(str::to_owned)
}

/// Where the event is written, quotes and all: it can be any JSON value.
fn request_payload(body: &str) -> Option<Range<usize>> {
    #[derive(Deserialize)]
    struct Failure<'a> {
        #[serde(borrow, rename = "requestPayload")]
        request_payload: &'a serde_json::value::RawValue,
    }
    let event = serde_json::from_str::<Failure>(body).ok()?.request_payload.get();
    let start = event.as_ptr().addr() - body.as_ptr().addr();
    Some(start..start + event.len())
}

impl Origin {
    /// What a person said comes before what AWS said, and nothing is guessed.
    pub fn destination(&self, asked: Option<&str>, source: Option<&Source>) -> Option<String> {
        let configured = source.and_then(|source| source.return_to.as_deref());
        let known = asked.or(self.return_to.as_deref()).or(configured).or(self.source_arn.as_deref());
        known.filter(|_| self.kind.obstacle().is_none()).map(str::to_owned)
    }

    /// Why `queue` is no place for it.
    pub fn objection_to(&self, queue: &str) -> Option<String> {
        let name = queue_name(queue);
        if same_queue(queue, &self.queue_arn) {
            return Some(format!("{name} is the dead-letter queue itself; name the queue that its consumer reads"));
        }
        (name.ends_with(".fifo") && self.group.is_none())
            .then(|| format!("{name} is a FIFO queue, and the message has no group; name another queue"))
    }

    /// The message to return, given its payload as it is now, and its envelope and attributes as they arrived.
    pub fn message(&self, payload: &str, envelope: &str, mut attributes: Attributes) -> Result<Message, String> {
        // A redrive policy adds nothing, so all of what it moved is the message. EventBridge names the queue itself.
        let target = attributes.get("TARGET_ARN").and_then(|target| target.text());
        let was_moved = self.source_arn.is_some() && self.source_arn.as_deref() != target;
        // Format 1 took these for plain messages.
        if let Some(why) = incomplete(payload, &attributes).and_then(Kind::obstacle).filter(|_| !was_moved) {
            return Err(why.into());
        }
        let body = match self.kind {
            Kind::Sns => in_sns_envelope(envelope, payload)?,
            Kind::LambdaDestination if was_moved || is_lambda_success(envelope) => in_lambda_record(envelope, payload)?,
            _ => payload.to_owned(),
        };
        let added_by_aws: &[&str] = match self.kind {
            _ if was_moved => &[],
            Kind::LambdaDeadLetter => &LAMBDA_ATTRIBUTES,
            Kind::EventBridge => &EVENTBRIDGE_ATTRIBUTES,
            Kind::Scheduler => &SCHEDULER_ATTRIBUTES,
            _ => &[],
        };
        attributes.retain(|name, _| !added_by_aws.contains(&name.as_str()));
        Ok(Message { body, attributes, group: self.group.clone(), ..Message::default() })
    }

    /// What an operator should know before returning it.
    pub fn caution(&self) -> Option<&'static str> {
        Some(match self.kind {
            Kind::Sns => "It goes back inside its SNS envelope. An edit makes the envelope's signature invalid.",
            Kind::LambdaDestination if self.source_arn.is_some() => "It goes back inside Lambda's record of the call.",
            Kind::LambdaDestination => "Only the event goes back, without Lambda's record of the failure.",
            Kind::S3Pointer => "The body only points at a payload in S3. Check that the object still exists.",
            Kind::Scheduler => "The body is EventBridge Scheduler's request to its target, with the message inside it.",
            Kind::Truncated => "EventBridge Scheduler cut this payload short, so it cannot be returned.",
            Kind::StreamPositions => {
                "This holds only positions in a stream, so it cannot be returned. Read the records before they expire."
            }
            Kind::Plain | Kind::LambdaDeadLetter | Kind::EventBridge => return None,
        })
    }
}

fn in_sns_envelope(envelope: &str, payload: &str) -> Result<String, String> {
    let path: Path = SNS_PAYLOAD.parse().map_err(|error| format!("{error}"))?;
    nixie_document::apply(envelope, &[Edit { kind: ValueKind::Text, ..Edit::new(path, payload) }])
        .map_err(|error| format!("the payload does not fit its SNS envelope: {error}"))
}

fn in_lambda_record(record: &str, event: &str) -> Result<String, String> {
    let is_json = serde_json::from_str::<serde::de::IgnoredAny>(event).is_ok();
    let place = request_payload(record).filter(|_| is_json).ok_or("the event must be JSON to fit Lambda's record")?;
    Ok([&record[..place.start], event, &record[place.end..]].concat())
}

#[cfg(test)]
mod tests {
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
    fn a_lambda_failure_gives_its_event_and_reason_but_no_destination() {
        let letter = opened(Message::new(
            r#"{"requestContext":{"functionArn":"arn:aws:lambda:r:1:function:bill:$LATEST","condition":"RetriesExhausted"},
                "requestPayload": {"total": 1.50}, "responsePayload":{"errorType":"KeyError","errorMessage":"vat"}}"#,
        ));
        assert_eq!((letter.payload.unwrap(), letter.reason), (r#"{"total": 1.50}"#.into(), "KeyError: vat".into()));
        assert_eq!(letter.origin.destination(None, None), None);
        assert!(letter.origin.other_target.as_ref().unwrap().contains("function:bill"));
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

        let lambda =
            Message::new("{}").with("RequestID", "1").with("ErrorCode", "200").with("ErrorMessage", "Timed out");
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
}
