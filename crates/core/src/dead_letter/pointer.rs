//! Bodies that only point at a payload in S3, as the SQS and SNS extended clients write them.

use serde_json::Value;

use crate::wire::message::Attributes;

const CLASSES: [&str; 2] =
    ["software.amazon.payloadoffloading.PayloadS3Pointer", "com.amazon.sqs.javamessaging.MessageS3Pointer"];
const ATTRIBUTES: [&str; 4] = ["ExtendedPayloadSize", "SQSLargePayloadSize", "S3MessageBodyKey", "S3BodyKey"];
const MEMBERS: [&str; 2] = ["s3BucketName", "s3Key"];

/// `layers` are the payload and whatever envelope it came in.
pub fn check_editable(layers: &[&str], attributes: &Attributes) -> Result<(), String> {
    match layers.iter().any(|layer| is_pointer(layer, attributes)) {
        true => Err("its body only points at a payload in S3, so it can be returned but not edited".into()),
        false => Ok(()),
    }
}

pub(super) fn is_pointer(body: &str, attributes: &Attributes) -> bool {
    ATTRIBUTES.iter().any(|name| attributes.contains_key(*name)) || holds_pointer(body)
}

fn holds_pointer(text: &str) -> bool {
    let has_a_sign = CLASSES.iter().chain(&ATTRIBUTES).chain(&MEMBERS).any(|sign| text.contains(sign));
    let Some(Ok(value)) = has_a_sign.then(|| serde_json::from_str::<Value>(text)) else { return false };
    let is_pointer = match &value {
        Value::Array(items) => items.first().and_then(Value::as_str).is_some_and(|class| CLASSES.contains(&class)),
        // With other members, it is an ordinary document that names an object.
        Value::Object(members) => members.len() == 2 && MEMBERS.iter().all(|name| members.contains_key(*name)),
        _ => false,
    };
    let says_so = ATTRIBUTES.iter().any(|name| !value["MessageAttributes"][name].is_null());
    let is_nservicebus = value["S3BodyKey"].as_str().is_some_and(|key| !key.is_empty());
    is_pointer || says_so || is_nservicebus || in_a_string(&value)
}

/// An envelope holds its payload as a string.
fn in_a_string(value: &Value) -> bool {
    match value {
        Value::String(text) => holds_pointer(text),
        Value::Array(items) => items.iter().any(in_a_string),
        Value::Object(members) => members.values().any(in_a_string),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::wire::message::Message;

    #[test]
    fn a_pointer_is_known_in_any_shape_or_layer() {
        let bare = json!({ "s3BucketName": "b", "s3Key": "k" });
        for (message, editable) in [
            (Message::new(json!([CLASSES[0], bare]).to_string()), false),
            (Message::new(bare.to_string()), false),
            (Message::new("(bucket)key").with("ExtendedPayloadSize", "300000"), false),
            (Message::new(json!({ "Message": json!([CLASSES[1], bare]).to_string() }).to_string()), false),
            (Message::new(json!({ "Records": [{ "body": bare.to_string() }] }).to_string()), false),
            (Message::new(json!({ "MessageAttributes": { "SQSLargePayloadSize": {} } }).to_string()), false),
            (Message::new(json!({ "order": 1, "s3BucketName": "b", "s3Key": "k" }).to_string()), true),
            (Message::new(json!({ "order": 1, "scan": bare }).to_string()), true),
        ] {
            assert_eq!(check_editable(&[&message.body], &message.attributes).is_ok(), editable, "{message:?}");
        }
    }
}
