//! What AWS and messaging frameworks put in other people's dead-letter queues, and how to put it back.

mod envelope;
mod headers;
mod pointer;
pub mod queues;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use self::envelope::Layer;
use self::envelope::Members;
use self::headers::joined;
pub use self::pointer::check_editable;
use crate::config::{Lookup, Source};
use crate::destination::queue::lacks_group;
use crate::wire::content::Stored;
use crate::wire::format::is_default;
use crate::wire::message::{Attributes, Message, Received, TYPE_ATTRIBUTE, check_id, queue_name, same_queue};
use crate::wire::recipient::Recipient;
use nixie_document::Document;

const MAX_TYPE_BYTES: usize = 256;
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Plain,
    /// The payload is a string inside an SNS envelope, and goes back inside it.
    Sns,
    /// The payload is inside other layers, or more than one.
    Wrapped,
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
    /// What is around the payload, from the outside. Format 1 has only those that `kind` implies.
    #[serde(default, skip_serializing_if = "is_default")]
    pub layers: Vec<Layer>,
    /// Where its envelope says that it failed, or was to go.
    #[serde(default, skip_serializing_if = "is_default")]
    pub named: Option<String>,
    /// What it is known by if its framework dead-letters it again, under a new SQS id.
    #[serde(default, skip_serializing_if = "is_default")]
    pub own_id: Option<String>,
    /// Capture took it from its queue, and so would take it again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attached: bool,
    /// The command or job that last returned it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub returned_by: Option<String>,
}

/// A dead letter, understood.
#[derive(Debug)]
pub struct Opened {
    pub origin: Origin,
    /// What is shown and edited, if that is not the whole body.
    pub payload: Option<String>,
    pub message_type: String,
    pub reason: String,
    /// The ids that it would have if nixie had returned it, besides its SQS id.
    pub other_ids: Vec<String>,
}

pub fn open(received: &Received, source: Option<&Source>) -> Opened {
    let message = &received.message;
    let outer = Document::parse(&message.body).ok();
    let at = |path: &str| outer.as_ref()?.first(&path.parse().ok()?);
    let attribute = |name: &str| message.attribute(name).map(str::to_owned);
    let (mut message_type, mut reason, mut target, mut sent_as) = (None, None, None, None);
    let (mut peeled, mut named, mut group) = (Vec::new(), None, message.group.clone());
    let was_moved = received.source_arn.is_some();
    let incomplete = incomplete(&message.body, &message.attributes).filter(|_| !was_moved);
    let kind = if attribute("SCHEDULE_ARN").is_some() && attribute("ERROR_CODE").is_some() && !was_moved {
        message_type = attribute("SCHEDULE_ARN").and_then(|arn| arn.rsplit('/').next().map(str::to_owned));
        target = attribute("TARGET_ARN").map(|target| format!("a schedule's call to {target}"));
        reason = joined(attribute("ERROR_CODE"), attribute("ERROR_MESSAGE"));
        let request = Members::of(&message.body);
        if let Some((_, to)) = request.request().filter(|_| incomplete.is_none()) {
            peeled = envelope::peel(&message.body, Some(Layer::Scheduler));
            group = request.text("MessageGroupId").or(group);
            let is_bare_name = request.raw("FunctionName").is_some() && !to.starts_with("arn:");
            let to = if is_bare_name { function_beside(&received.queue_arn, &to) } else { to };
            named = Some(to).filter(|to| !peeled.is_empty() && Recipient::parse(to).is_ok());
        }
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
        sent_as = attribute("RequestID");
        Kind::LambdaDeadLetter
    } else if is_lambda_success(&message.body) && !was_moved {
        Kind::Plain
    } else if let Some(function) = at("$.requestContext.functionArn")
        && let Some(event) = Layer::Lambda.open(message.body.as_bytes())
    {
        let said = at("$.responsePayload.errorMessage").or_else(|| at("$.requestContext.condition"));
        reason = joined(at("$.responsePayload.errorType"), said);
        (peeled, message_type) = (vec![(Layer::Lambda, event)], function_name(&function));
        (target, sent_as) = (Some(function), at("$.requestContext.requestId"));
        Kind::LambdaDestination
    } else if at("$.Type").as_deref() != Some("Notification") && pointer::is_pointer(&message.body, &message.attributes)
    {
        Kind::S3Pointer
    } else {
        if let (Some("Notification"), Some(topic)) = (at("$.Type").as_deref(), at("$.TopicArn")) {
            message_type = topic.rsplit(':').next().map(str::to_owned);
            (target, sent_as) = (Some(format!("a subscriber of {topic}")), at("$.MessageId"));
        }
        peeled = envelope::peel(&message.body, None);
        match peeled[..] {
            [] => Kind::Plain,
            [(Layer::Sns, _)] => Kind::Sns,
            _ => Kind::Wrapped,
        }
    };
    let inside = peeled.iter().rev().filter_map(|(_, inner)| str::from_utf8(inner).ok());
    let texts: Vec<_> = inside.chain([&*message.body]).collect();
    let said = headers::read(&texts, message, queue_name(&received.queue_arn));
    let published_as = at("$.MessageAttributes.MessageType.Value").filter(|_| at("$.TopicArn").is_some());
    let message_type = published_as.or(said.message_type).or(message_type);
    // What a moved message says of a call is about the time before its consumer got it.
    let reason = reason.or(said.reason).filter(|_| !was_moved);

    let look_up = |lookup: &Lookup| match lookup {
        Lookup::Path(path) => texts.iter().find_map(|text| Document::parse(text).ok()?.first(path)),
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
        group,
        payload: None,
        earlier: None,
        layers: peeled.iter().map(|(layer, _)| *layer).collect(),
        named: named.or(said.queue),
        own_id: said.id.clone(),
        attached: false,
        returned_by: None,
    };
    let payload = (!peeled.is_empty()).then(|| texts[0].to_owned());
    let other_ids = said.id.into_iter().chain(sent_as.filter(|id| check_id(id).is_ok())).collect();
    Opened {
        origin,
        payload,
        message_type: crate::text::one_line(&message_type.unwrap_or_default(), MAX_TYPE_BYTES),
        reason,
        other_ids,
    }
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

/// The ARN of the function of that name in a queue's account and region.
fn function_beside(queue_arn: &str, name: &str) -> String {
    format!("{}:function:{name}", queue_arn.rsplit_once(':').unwrap_or_default().0.replacen(":sqs:", ":lambda:", 1))
}

impl Origin {
    /// What a person said comes before what AWS said, and nothing is guessed.
    pub fn destination(&self, asked: Option<&str>, source: Option<&Source>) -> Option<String> {
        let configured = source.and_then(|source| source.return_to.as_deref());
        let known = asked.or(self.return_to.as_deref()).or(configured).or(self.meant_for());
        known.filter(|_| self.kind.obstacle().is_none()).map(str::to_owned)
    }

    /// Where AWS or its envelope says that it was to go, if nixie can send there.
    pub fn meant_for(&self) -> Option<&str> {
        let other = self.other_target.as_deref().filter(|it| Recipient::parse(it).is_ok_and(|it| !it.is_queue()));
        self.source_arn.as_deref().or(self.named.as_deref()).or(other)
    }

    pub fn layers(&self) -> &[Layer] {
        match self.kind {
            Kind::Sns => &[Layer::Sns],
            Kind::LambdaDestination => &[Layer::Lambda],
            _ => &self.layers,
        }
    }

    /// `base64 › Celery › base64`.
    pub fn envelope(&self) -> String {
        self.layers().iter().map(|layer| layer.name()).collect::<Vec<_>>().join(" › ")
    }

    /// Why `to` is no place for it.
    pub fn objection_to(&self, to: &str) -> Option<String> {
        let recipient = Recipient::of(to);
        if same_queue(to, &self.queue_arn) {
            return Some(format!(
                "{recipient} is the dead-letter queue itself; name the queue that its consumer reads"
            ));
        }
        lacks_group(recipient, self.group.as_deref())
    }

    /// A redrive policy adds nothing, so all of what it moved is the message. EventBridge names the queue itself.
    fn was_moved(&self, attributes: &Attributes) -> bool {
        let target = attributes.get("TARGET_ARN").and_then(|target| target.text());
        self.source_arn.is_some() && self.source_arn.as_deref() != target
    }

    /// The message as it was found, for reading it by a later config.
    pub fn arrival(&self, body: String, attributes: Attributes) -> Received {
        Received {
            queue_arn: self.queue_arn.clone(),
            source_arn: self.source_arn.clone().filter(|_| self.was_moved(&attributes)),
            message: Message { attributes, ..Message::new(body) },
            ..Received::default()
        }
    }

    /// The message to return, given its payload as it is now, and its envelope and attributes as they arrived.
    pub fn message(&self, payload: &str, envelope: &str, mut attributes: Attributes) -> Result<Message, String> {
        let was_moved = self.was_moved(&attributes);
        // Format 1 took these for plain messages.
        if let Some(why) = incomplete(payload, &attributes).and_then(Kind::obstacle).filter(|_| !was_moved) {
            return Err(why.into());
        }
        let goes_alone = self.kind == Kind::LambdaDestination && !was_moved && !is_lambda_success(envelope);
        let layers = if goes_alone { &[] } else { self.layers() };
        let tidy = if was_moved { |_: &str| None } else { headers::without_failure };
        let body = envelope::close(layers, envelope.as_bytes(), payload, tidy)?;
        let body = String::from_utf8(body).map_err(|_| "its envelope is not text")?;
        if !was_moved {
            headers::drop_failure(&mut attributes);
        }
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
            _ if self.layers().contains(&Layer::Sns) => {
                "It goes back inside its SNS envelope. An edit makes the envelope's signature invalid."
            }
            Kind::LambdaDestination if self.source_arn.is_some() => "It goes back inside Lambda's record of the call.",
            Kind::LambdaDestination => "Only the event goes back, without Lambda's record of the failure.",
            Kind::S3Pointer => "The body only points at a payload in S3. Check that the object still exists.",
            Kind::Scheduler if !self.layers.is_empty() => "Only the message goes back, without Scheduler's request.",
            Kind::Scheduler => "The body is EventBridge Scheduler's request to its target, with the message inside it.",
            Kind::Truncated => "EventBridge Scheduler cut this payload short, so it cannot be returned.",
            Kind::StreamPositions => {
                "This holds only positions in a stream, so it cannot be returned. Read the records before they expire."
            }
            Kind::Plain | Kind::Sns | Kind::Wrapped | Kind::LambdaDeadLetter | Kind::EventBridge => return None,
        })
    }
}
