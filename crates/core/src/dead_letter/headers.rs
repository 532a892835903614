//! What an envelope's headers say of its message, and which of them only describe the failure.

use super::envelope::{Layer, Members, spliced};
use crate::text::digest;
use crate::wire::content::Bytes;
use crate::wire::message::{Attributes, Message, QueueName};

/// Where NServiceBus puts its headers when it does not wrap the message.
const NSERVICEBUS_ATTRIBUTE: &str = "NServiceBus.AmazonSQS.Headers";
/// The starts of the names that ServiceControl drops for a retry.
const NSERVICEBUS_FAILURE: [&str; 6] = [
    "NServiceBus.Retries",
    "NServiceBus.FailedQ",
    "NServiceBus.TimeOfFailure",
    "NServiceBus.ExceptionInfo.",
    "NServiceBus.Timeout.Expire",
    "ServiceControl.EditOf",
];
const MASSTRANSIT_FAILURE: [&str; 3] = ["MT-Reason", "MT-Fault-", "MT-Host-"];

#[derive(Default)]
pub(super) struct Said {
    pub message_type: Option<String>,
    pub reason: Option<String>,
    /// The queue whose consumer failed on it.
    pub queue: Option<String>,
    /// Its framework's id for it, which it keeps when its SQS id changes.
    pub id: Option<String>,
}

impl Said {
    fn or(self, other: Said) -> Said {
        Said {
            message_type: self.message_type.or(other.message_type),
            reason: self.reason.or(other.reason),
            queue: self.queue.or(other.queue),
            id: self.id.or(other.id),
        }
    }
}

/// `texts` are the payload and then what is around it. The innermost that says a thing counts.
pub(super) fn read(texts: &[&str], message: &Message, dead_letter_queue: &str) -> Said {
    let of_text = |text: &&str| {
        let members = Members::of(text);
        match members.layer() {
            Some(Layer::NServiceBus) => nservicebus(&members.inside("Headers")),
            Some(Layer::Celery) => Said { message_type: members.inside("headers").text("task"), ..Said::default() },
            Some(Layer::MassTransit) => {
                let urn = members.get::<Vec<String>>("messageType").and_then(|types| types.into_iter().next());
                let message_type = urn.map(|urn| urn.trim_start_matches("urn:message:").replace(':', "."));
                Said { message_type, id: members.text("messageId"), ..Said::default() }
            }
            _ => Said::default(),
        }
    };
    let unwrapped = nservicebus(&Members::of(message.attribute(NSERVICEBUS_ATTRIBUTE).unwrap_or_default()));
    let said = texts.iter().map(of_text).fold(unwrapped.or(masstransit(message, dead_letter_queue)), Said::or);
    let queue = said.queue.filter(|queue| QueueName::parse(queue).is_ok());
    // One published event can fail at several endpoints.
    let id = said.id.zip(queue.as_ref()).map(|(id, queue)| digest(&[&id, queue]));
    Said { queue, id, ..said }
}

pub(super) fn joined(code: Option<String>, words: Option<String>) -> Option<String> {
    [code, words].into_iter().flatten().reduce(|code, words| format!("{code}: {words}"))
}

fn nservicebus(headers: &Members) -> Said {
    let header = |name: &str| headers.text(&format!("NServiceBus.{name}"));
    // Its SQS transport names a queue after its address, with a dash for what SQS does not allow.
    let queue_of = |address: String| {
        let (stem, ending) = address.strip_suffix(".fifo").map_or((&*address, ""), |stem| (stem, ".fifo"));
        stem.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-") + ending
    };
    Said {
        message_type: header("EnclosedMessageTypes").and_then(|types| types.split([',', ';']).next().map(Into::into)),
        reason: joined(header("ExceptionInfo.ExceptionType"), header("ExceptionInfo.Message")),
        queue: header("FailedQ").map(queue_of),
        id: header("MessageId"),
    }
}

fn masstransit(message: &Message, dead_letter_queue: &str) -> Said {
    let attribute = |name| message.attribute(name).map(str::to_owned);
    let Some(moved_for) = attribute("MT-Reason").or(attribute("MT-Fault-Message")) else { return Said::default() };
    let named =
        message.attribute("MT-Fault-InputAddress").and_then(|it| it.split('?').next()?.rsplit(['/', ':']).next());
    // It names both of an endpoint's other queues after that endpoint.
    let (stem, ending) = dead_letter_queue.strip_suffix(".fifo").map_or((dead_letter_queue, ""), |it| (it, ".fifo"));
    let by_name = stem.strip_suffix("_error").or(stem.strip_suffix("_skipped")).map(|stem| format!("{stem}{ending}"));
    let skipped = (moved_for == "dead-letter").then(|| "No consumer of its endpoint takes this type".into());
    Said {
        reason: joined(attribute("MT-Fault-ExceptionType"), attribute("MT-Fault-Message")).or(skipped),
        queue: named.map(Into::into).or(by_name),
        id: attribute("MessageId"),
        ..Said::default()
    }
}

/// An NServiceBus envelope without its failure headers, if `text` is one that has any.
pub(super) fn without_failure(text: &str) -> Option<String> {
    let members = Members::of(Some(text).filter(|text| text.contains("NServiceBus."))?);
    let headers = members.raw("Headers").filter(|_| members.layer() == Some(Layer::NServiceBus))?;
    Some(spliced(text, headers, &kept_headers(headers)?))
}

pub(super) fn drop_failure(attributes: &mut Attributes) {
    attributes.retain(|name, _| !MASSTRANSIT_FAILURE.iter().any(|start| name.starts_with(start)));
    if let Some(attribute) = attributes.get_mut(NSERVICEBUS_ATTRIBUTE)
        && let Some(kept) = attribute.text().and_then(kept_headers)
    {
        attribute.value = Bytes(kept.into());
    }
}

/// `None` if there is nothing to drop.
fn kept_headers(json: &str) -> Option<String> {
    let mut headers = Members::of(json);
    let before = headers.0.len();
    headers.0.retain(|name, _| !NSERVICEBUS_FAILURE.iter().any(|start| name.starts_with(start)));
    serde_json::to_string(&headers).ok().filter(|_| headers.0.len() < before)
}
