//! What AWS puts in other people's dead-letter queues, and how to put it back.

use serde::{Deserialize, Serialize};

use crate::config::{Lookup, Source};
use crate::content::Stored;
use crate::document::{self, Document, Edit, Path, ValueKind};
use crate::format::is_default;
use crate::message::{Attributes, Received, TYPE_ATTRIBUTE, queue_name};

const LAMBDA_ATTRIBUTES: [&str; 3] = ["RequestID", "ErrorCode", "ErrorMessage"];
const EVENTBRIDGE_ATTRIBUTES: [&str; 6] =
    ["RULE_ARN", "TARGET_ARN", "ERROR_CODE", "ERROR_MESSAGE", "EXHAUSTED_RETRY_CONDITION", "RETRY_ATTEMPTS"];
const POINTER_CLASSES: [&str; 2] =
    ["software.amazon.payloadoffloading.PayloadS3Pointer", "com.amazon.sqs.javamessaging.MessageS3Pointer"];
const SNS_PAYLOAD: &str = "$.Message";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Plain,
    /// The payload is a string inside an SNS envelope, and goes back inside it.
    Sns,
    LambdaDeadLetter,
    /// The payload is inside Lambda's record of the failure, and goes back alone.
    LambdaDestination,
    EventBridge,
    /// The body only points at a payload in S3.
    S3Pointer,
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
    let kind = if attribute("RULE_ARN").is_some() && attribute("ERROR_CODE").is_some() {
        (message_type, target) = (at("$['detail-type']"), attribute("TARGET_ARN"));
        reason = joined(attribute("ERROR_CODE"), attribute("ERROR_MESSAGE"));
        Kind::EventBridge
    } else if LAMBDA_ATTRIBUTES.iter().all(|name| attribute(name).is_some()) {
        (reason, target) = (attribute("ErrorMessage"), Some("a Lambda function".into()));
        Kind::LambdaDeadLetter
    } else if let (Some(function), Some(found)) = (at("$.requestContext.functionArn"), request_payload(&message.body)) {
        let said = at("$.responsePayload.errorMessage").or_else(|| at("$.requestContext.condition"));
        reason = joined(at("$.responsePayload.errorType"), said);
        (payload, message_type) = (Some(found), function.split(':').nth(6).map(str::to_owned));
        target = Some(function);
        Kind::LambdaDestination
    } else if at("$[0]").is_some_and(|class| POINTER_CLASSES.contains(&&*class)) {
        Kind::S3Pointer
    } else if let (Some("Notification"), Some(topic)) = (at("$.Type").as_deref(), at("$.TopicArn")) {
        payload = at(SNS_PAYLOAD).filter(|inner| !inner.is_empty());
        message_type =
            at("$.MessageAttributes.MessageType.Value").or_else(|| topic.rsplit(':').next().map(str::to_owned));
        target = Some(format!("a subscriber of {topic}"));
        if payload.is_some() { Kind::Sns } else { Kind::Plain }
    } else {
        Kind::Plain
    };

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

/// As written, quotes and all: the event can be any JSON value.
fn request_payload(body: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct Failure<'a> {
        #[serde(borrow, rename = "requestPayload")]
        request_payload: &'a serde_json::value::RawValue,
    }
    Some(serde_json::from_str::<Failure>(body).ok()?.request_payload.get().to_owned())
}

impl Origin {
    /// What a person said comes before what AWS said, and nothing is guessed.
    pub fn destination(&self, asked: Option<&str>, source: Option<&Source>) -> Result<String, String> {
        let configured = source.and_then(|source| source.return_to.as_deref());
        let known = asked.or(self.return_to.as_deref()).or(configured).or(self.source_arn.as_deref());
        known.map(str::to_owned).ok_or_else(|| {
            let why = match &self.other_target {
                Some(target) => format!("it was meant for {target}, and nixie returns messages only to queues"),
                None => "it does not say which queue it came from".into(),
            };
            format!("{why}; name a queue with --to, or with `return_to` for this source in the config")
        })
    }

    pub fn check_editable(&self) -> Result<(), String> {
        match self.kind {
            Kind::S3Pointer => {
                Err("its body only points at a payload in S3, so it can be returned but not edited".into())
            }
            _ => Ok(()),
        }
    }

    /// The body to return, given the whole message as it arrived and its payload as it is now.
    pub fn wrap(&self, original: &str, payload: &str) -> Result<String, String> {
        if self.kind != Kind::Sns {
            return Ok(payload.to_owned());
        }
        let path: Path = SNS_PAYLOAD.parse().map_err(|error| format!("{error}"))?;
        let edit = Edit { path, value: payload.to_owned(), kind: ValueKind::Text, all_matches: false };
        document::apply(original, &[edit])
            .map_err(|error| format!("the payload does not fit its SNS envelope: {error}"))
    }

    /// Drops what AWS added to describe the failure: it was never part of the message.
    pub fn own_attributes(&self, mut attributes: Attributes) -> Attributes {
        let added: &[&str] = match self.kind {
            Kind::LambdaDeadLetter => &LAMBDA_ATTRIBUTES,
            Kind::EventBridge => &EVENTBRIDGE_ATTRIBUTES,
            _ => &[],
        };
        attributes.retain(|name, _| !added.contains(&name.as_str()));
        attributes
    }

    /// What an operator should know before returning it.
    pub fn caution(&self) -> Option<&'static str> {
        match self.kind {
            Kind::Sns => Some("It goes back inside its SNS envelope. An edit makes the envelope's signature invalid."),
            Kind::LambdaDestination => Some("Only the event goes back, without Lambda's record of the failure."),
            Kind::S3Pointer => Some("The body only points at a payload in S3. Check that the object still exists."),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::Message;

    fn opened(message: Message) -> Opened {
        open(&Received { queue_arn: "arn:aws:sqs:r:1:dlq".into(), message, ..Received::default() }, None)
    }

    #[test]
    fn an_sns_payload_goes_back_in_its_envelope_with_the_rest_untouched() {
        let envelope = r#"{ "Type" : "Notification", "TopicArn" : "arn:aws:sns:r:1:orders", "Message" : "{\"url\":\"a\/b\",\"qty\":-3}" }"#;
        let letter = opened(Message::new(envelope));
        let payload = letter.payload.unwrap();
        assert_eq!((&*payload, &*letter.message_type), (r#"{"url":"a/b","qty":-3}"#, "orders"));
        assert_eq!(letter.origin.wrap(envelope, &payload).unwrap(), envelope);
        let edited = letter.origin.wrap(envelope, r#"{"qty":3}"#).unwrap();
        assert!(edited.ends_with(r#":1:orders", "Message" : "{\"qty\":3}" }"#), "{edited}");
    }

    #[test]
    fn a_lambda_failure_gives_its_event_and_reason_but_no_destination() {
        let letter = opened(Message::new(
            r#"{"requestContext":{"functionArn":"arn:aws:lambda:r:1:function:bill:$LATEST","condition":"RetriesExhausted"},
                "requestPayload": {"total": 1.50}, "responsePayload":{"errorType":"KeyError","errorMessage":"vat"}}"#,
        ));
        assert_eq!((letter.payload.unwrap(), letter.reason), (r#"{"total": 1.50}"#.into(), "KeyError: vat".into()));
        assert!(letter.origin.destination(None, None).unwrap_err().contains("function:bill"));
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
        assert_eq!(letter.origin.own_attributes(event.attributes).into_keys().collect::<Vec<_>>(), ["own"]);

        let lambda =
            Message::new("{}").with("RequestID", "1").with("ErrorCode", "200").with("ErrorMessage", "Timed out");
        assert_eq!(opened(lambda).reason, "Timed out");
    }

    #[test]
    fn a_pointer_to_s3_is_never_edited() {
        let pointer = format!(r#"["{}",{{"s3BucketName":"b","s3Key":"k"}}]"#, POINTER_CLASSES[0]);
        assert!(opened(Message::new(pointer)).origin.check_editable().is_err());
    }
}
