//! The layers around a payload: opened to show, search and edit it, and closed again to return it.

use std::io::{Read, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::{Compression, read, write};
use indexmap::IndexMap;
use nixie_document::{Document, Edit, ValueKind};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

const MAX_LAYERS: usize = 8;
/// What unpacks to more stays packed. A function opens a hundred messages at once.
const MAX_UNPACKED_BYTES: usize = 2 << 20;
/// A shorter word can be base64 of other text by chance.
const MIN_PLAIN_BYTES: usize = 15;
/// For each call that Scheduler can make with a message: the member with the message, the one with where it goes, and
/// the others that a return has no need of or makes anew.
const REQUESTS: [(&str, &str, &[&str]); 3] = [
    ("MessageBody", "QueueUrl", &["MessageGroupId", "MessageDeduplicationId", "DelaySeconds"]),
    ("Payload", "FunctionName", &["InvocationType"]),
    ("Message", "TopicArn", &["MessageGroupId", "MessageDeduplicationId"]),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Layer {
    Base64,
    Gzip,
    Zlib,
    Sns,
    Celery,
    NServiceBus,
    MassTransit,
    /// Lambda's record of a call.
    Lambda,
    /// EventBridge Scheduler's request. A return takes its place, so it is never closed.
    Scheduler,
}

/// A JSON object's members, as they are written.
#[derive(Default, Serialize)]
pub(super) struct Members<'a>(pub IndexMap<String, &'a RawValue>);

impl<'a> Members<'a> {
    /// Empty for anything but an object.
    pub fn of(text: &'a str) -> Members<'a> {
        Members(serde_json::from_str(text).unwrap_or_default())
    }

    pub fn raw(&self, name: &str) -> Option<&'a str> {
        self.0.get(name).map(|raw| raw.get())
    }

    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.raw(name)?).ok()
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.get(name).filter(|text: &String| !text.is_empty())
    }

    pub fn inside(&self, name: &str) -> Members<'a> {
        Members::of(self.raw(name).unwrap_or_default())
    }

    /// The envelope that these are the members of.
    pub fn layer(&self) -> Option<Layer> {
        let has = |name| self.0.contains_key(name);
        let first_type = || self.get::<Vec<String>>("messageType")?.into_iter().next();
        if self.text("Type").is_some_and(|it| it == "Notification") && has("TopicArn") {
            Some(Layer::Sns)
        } else if has("content-type") && has("body") && self.inside("properties").0.contains_key("delivery_info") {
            Some(Layer::Celery)
        } else if has("Body") && self.inside("Headers").0.keys().any(|name| name.starts_with("NServiceBus.")) {
            Some(Layer::NServiceBus)
        } else {
            (has("message") && first_type()?.starts_with("urn:message:")).then_some(Layer::MassTransit)
        }
    }

    /// If these are a request that a return can stand in for: the member with its message, and where that goes.
    pub fn request(&self) -> Option<(&'static str, String)> {
        REQUESTS.into_iter().find_map(|(message, to, others)| {
            let is_known = |name: &String| name == message || name == to || others.contains(&name.as_str());
            Some((message, self.text(to)?)).filter(|_| self.0.keys().all(is_known))
        })
    }
}

/// `text` with `new` in place of `part`, which is a slice of it.
pub(super) fn spliced(text: &str, part: &str, new: &str) -> String {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    [&text[..start], new, &text[start + part.len()..]].concat()
}

impl Layer {
    pub fn name(self) -> &'static str {
        match self {
            Layer::Base64 => "base64",
            Layer::Gzip => "gzip",
            Layer::Zlib => "zlib",
            Layer::Sns => "SNS",
            Layer::Celery => "Celery",
            Layer::NServiceBus => "NServiceBus",
            Layer::MassTransit => "MassTransit",
            Layer::Lambda => "Lambda",
            Layer::Scheduler => "Scheduler",
        }
    }

    /// For a layer that is a JSON object.
    fn member(self, members: &Members) -> Option<&'static str> {
        match self {
            Layer::Sns => Some("Message"),
            Layer::Celery => Some("body"),
            Layer::NServiceBus => Some("Body"),
            Layer::MassTransit => Some("message"),
            Layer::Lambda => Some("requestPayload"),
            Layer::Scheduler => Some(members.request()?.0),
            Layer::Base64 | Layer::Gzip | Layer::Zlib => None,
        }
    }

    /// The others hold their payload in a string.
    fn holds_json(self) -> bool {
        matches!(self, Layer::MassTransit | Layer::Lambda)
    }

    pub(super) fn open(self, outer: &[u8]) -> Option<Vec<u8>> {
        let unpack = |reader: &mut dyn Read| {
            let mut inner = Vec::new();
            reader.take(MAX_UNPACKED_BYTES as u64 + 1).read_to_end(&mut inner).ok()?;
            Some(inner).filter(|inner| inner.len() <= MAX_UNPACKED_BYTES)
        };
        let inner = match self {
            // Some encoders break their lines.
            Layer::Base64 => {
                STANDARD.decode(Vec::from_iter(outer.iter().copied().filter(|it| !b"\r\n".contains(it)))).ok()?
            }
            Layer::Gzip => unpack(&mut read::MultiGzDecoder::new(outer))?,
            Layer::Zlib => unpack(&mut read::ZlibDecoder::new(outer))?,
            _ => {
                let members = Members::of(str::from_utf8(outer).ok()?);
                let name = self.member(&members)?;
                if self.holds_json() { members.raw(name)?.into() } else { members.text(name)?.into() }
            }
        };
        Some(inner).filter(|inner| !inner.is_empty())
    }

    fn close(self, outer: &[u8], inner: &[u8]) -> Option<Vec<u8>> {
        match self {
            Layer::Base64 => Some(STANDARD.encode(inner).into()),
            Layer::Gzip => {
                let mut packer = write::GzEncoder::new(Vec::new(), Compression::default());
                packer.write_all(inner).and_then(|()| packer.finish()).ok()
            }
            Layer::Zlib => {
                let mut packer = write::ZlibEncoder::new(Vec::new(), Compression::default());
                packer.write_all(inner).and_then(|()| packer.finish()).ok()
            }
            _ => {
                let (outer, inner) = (str::from_utf8(outer).ok()?, str::from_utf8(inner).ok()?);
                let members = Members::of(outer);
                let name = self.member(&members)?;
                if self.holds_json() {
                    serde_json::from_str::<&RawValue>(inner).ok()?;
                    return Some(spliced(outer, members.raw(name)?, inner).into());
                }
                let edit = Edit { kind: ValueKind::Text, ..Edit::new(format!("$.{name}").parse().ok()?, inner) };
                nixie_document::apply(outer, &[edit]).ok().map(Into::into)
            }
        }
    }
}

/// Each layer of `body` from the outside, with what is inside it, down to the last text that a person could read.
pub(super) fn peel(body: &str, mut known: Option<Layer>) -> Vec<(Layer, Vec<u8>)> {
    let (mut peeled, mut readable) = (Vec::<(Layer, Vec<u8>)>::new(), 0);
    while peeled.len() < MAX_LAYERS {
        let (last, outer) = peeled.last().map_or((None, body.as_bytes()), |(layer, inner)| (Some(*layer), inner));
        let layer = known.take().or(match outer {
            [0x1f, 0x8b, ..] => Some(Layer::Gzip),
            [0x78, 0x01 | 0x5e | 0x9c | 0xda, ..] => Some(Layer::Zlib),
            [first, ..] if first.is_ascii_alphanumeric() || b"+/".contains(first) => Some(Layer::Base64),
            _ => str::from_utf8(outer).ok().and_then(|text| Members::of(text).layer()),
        });
        let Some((layer, inner)) = layer.and_then(|layer| Some((layer, layer.open(outer)?))) else { break };
        let is_in_base64 = |layer| matches!(layer, Layer::Celery | Layer::NServiceBus);
        let is_readable = str::from_utf8(&inner).is_ok_and(|text| match layer {
            Layer::Base64 if !last.is_some_and(is_in_base64) => Document::parse(text).is_ok() || is_prose(text),
            _ => !is_in_base64(layer),
        });
        peeled.push((layer, inner));
        readable = if is_readable { peeled.len() } else { readable };
    }
    peeled.truncate(readable);
    peeled
}

fn is_prose(text: &str) -> bool {
    text.len() >= MIN_PLAIN_BYTES && !text.contains(|c: char| c.is_control() && !c.is_ascii_whitespace())
}

/// `outer` with `payload` inside its layers. A layer whose inside is the same keeps its bytes. `tidy` can change each.
pub(super) fn close(
    layers: &[Layer],
    outer: &[u8],
    payload: &str,
    tidy: fn(&str) -> Option<String>,
) -> Result<Vec<u8>, String> {
    let closed = match layers.split_first() {
        None => payload.into(),
        Some((layer, rest)) => {
            let misfit = || match layer.holds_json() {
                true => format!("the payload must be JSON to fit its {} envelope", layer.name()),
                false => format!("the payload does not fit its {} envelope", layer.name()),
            };
            let was = layer.open(outer).ok_or_else(misfit)?;
            match close(rest, &was, payload, tidy)? {
                inner if *layer == Layer::Scheduler => inner,
                inner if inner == was => outer.into(),
                inner => layer.close(outer, &inner).ok_or_else(misfit)?,
            }
        }
    };
    Ok(str::from_utf8(&closed).ok().and_then(tidy).map_or(closed, Into::into))
}
