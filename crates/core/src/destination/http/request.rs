//! Builds a step's HTTP request from the document and what earlier steps kept.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::time::Duration;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::config::{Route, Rule, Step, Verify, is_private, template_start};
use crate::destination::http::reply::media_type;
use crate::wire::message::{Attributes, check_body};
use nixie_document::charset;
use nixie_document::template::{self, Target};
use nixie_document::{Document, Format};

/// Has no `Debug`: its headers come to hold credentials.
#[derive(Clone, Default)]
pub struct Request {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    pub timeout: Duration,
    pub connection: Connection,
}

/// How to reach a service. Has no `Debug`: it can hold a private key.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Connection {
    /// PEM certificates to trust beside the system's.
    pub ca: Option<String>,
    /// A PEM certificate chain and its key, to show to the service.
    pub client_certificate: Option<String>,
    /// Each call gets a connection of its own.
    pub single_use: bool,
}

impl Connection {
    /// Without the client certificate, which is in a secret.
    pub fn of(step: &Step) -> Connection {
        Connection { ca: step.ca.clone(), client_certificate: None, single_use: step.reuse_connections == Some(false) }
    }
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(each, _)| each.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// The body, as a service that goes by the content type reads it.
    pub fn text(&self) -> Cow<'_, str> {
        let encoding = charset::of_bytes(&self.body, self.header("Content-Type"));
        encoding.decode_without_bom_handling(&self.body).0
    }

    /// Asks whether anything is there, and changes nothing: no body, no credentials, no part of any message.
    pub fn ping(step: &Step) -> Request {
        let url = &step.url[..template_start(&step.url).unwrap_or(step.url.len())];
        let timeout = step.timeout().min(Duration::from_secs(5));
        Request {
            method: "HEAD".into(),
            url: url.into(),
            timeout,
            connection: Connection::of(step),
            ..Request::default()
        }
    }
}

/// What a step's templates can use.
pub struct Subject<'a> {
    pub id: &'a str,
    pub message_type: &'a str,
    pub document: &'a str,
    pub attributes: &'a Attributes,
    /// The values that each step kept.
    pub steps: &'a BTreeMap<String, BTreeMap<String, String>>,
}

fn displayed(attributes: &Attributes) -> BTreeMap<&str, String> {
    attributes.iter().map(|(name, attribute)| (name.as_str(), attribute.display())).collect()
}

/// The command with the message's attributes as one more member, unless it has one of that name.
fn with_attributes(command: &str, attributes: &Attributes) -> Option<String> {
    let attributes = serde_json::value::to_raw_value(&displayed(attributes)).ok()?;
    let mut members: IndexMap<String, &RawValue> = serde_json::from_str(command.trim_start_matches('\u{feff}')).ok()?;
    members.insert("attributes".into(), &attributes).is_none().then(|| serde_json::to_string(&members).ok())?
}

/// The document that the route's template makes of a JSON command.
pub fn render_document(source: &str, route: &Route, command: &str, attributes: &Attributes) -> Result<String, String> {
    let cannot = |why: String| format!("The template of route {} cannot be rendered: {why}", route.name);
    let extended = source.contains("attributes").then(|| with_attributes(command, attributes)).flatten();
    let rendered =
        template::render(source, target(route.content_type.as_deref()), extended.as_deref().unwrap_or(command));
    let document = rendered.map_err(|error| cannot(error.to_string()))?;
    check_body(&document).map_err(|why| cannot(format!("the result cannot be kept, because {why}")))?;
    Ok(document)
}

pub fn build(route: &Route, step: &Step, subject: &Subject) -> Result<Request, String> {
    let context = LazyCell::new(|| context(route, subject));
    let fill = |source: &str, target: Target, what: &str| match template_start(source) {
        None => Ok(source.to_owned()),
        Some(_) => template::render(source, target, &context)
            .map_err(|error| format!("The {what} of step {} cannot be built: {error}", step.name)),
    };
    let body = match &step.body {
        Some(source) => fill(source, target(step.content_type.as_deref()), "body")?,
        None if step.method() == "GET" => String::new(),
        None => subject.document.to_owned(),
    };
    let mut headers = Vec::with_capacity(step.headers.len() + 3);
    for (name, source) in &step.headers {
        headers.push((name.clone(), fill(source, Target::Header, &format!("header {name}"))?));
    }
    for name in ["traceparent", "tracestate"]
        .into_iter()
        .filter(|name| !step.headers.keys().any(|it| it.eq_ignore_ascii_case(name)))
    {
        let given =
            subject.attributes.iter().find(|(each, _)| each.eq_ignore_ascii_case(name)).and_then(|(_, it)| it.text());
        // A trace is never worth failing a message for.
        let is_fit = |text: &&str| text.len() <= 512 && text.bytes().all(|byte| (b' '..=b'~').contains(&byte));
        headers.extend(given.filter(is_fit).map(|value| (name.into(), value.trim().into())));
    }
    let by_format = || match Format::of(&body) {
        Format::Xml => "application/xml",
        Format::Json => "application/json",
        Format::Text => "text/plain; charset=utf-8",
    };
    let mut bytes = Vec::new();
    if !body.is_empty() {
        let encoded = charset::encode(&body, step.content_type.as_deref().unwrap_or_else(by_format));
        let content_type;
        (bytes, content_type) = encoded.map_err(|why| format!("The document cannot be encoded: {why}"))?;
        headers.push(("Content-Type".into(), content_type));
    }
    let (method, url) = (step.method().into(), fill(&step.url, Target::Url, "URL")?);
    Ok(Request { method, url, headers, body: bytes, timeout: step.timeout(), connection: Connection::of(step) })
}

/// The GET that asks whether the step's call landed, and the rules for its answer.
pub fn question(
    route: &Route,
    step: &Step,
    verify: &Verify,
    subject: &Subject,
) -> Result<(Request, Vec<Rule>), String> {
    let (mut rules, context) = (verify.rules.clone(), context(route, subject));
    for wanted in rules.iter_mut().filter_map(|rule| rule.equals.as_mut()) {
        *wanted = template::render(wanted, Target::Text, &context)
            .map_err(|error| format!("`equals` cannot be built: {error}"))?;
    }
    let mut request = build(route, &step.as_lookup(verify), subject)?;
    // A cache must not answer for the service.
    request.headers.push(("Cache-Control".into(), "no-cache".into()));
    Ok((request, rules))
}

/// The parts of a secret URL that no reply may show. The error is what is wrong with it.
pub fn secret_parts(url: &str, route: &Route) -> Result<Vec<String>, &'static str> {
    let parsed = url::Url::parse(url).ok().filter(|it| matches!(it.scheme(), "http" | "https"));
    let parsed =
        parsed.filter(|it| it.username().is_empty()).ok_or("must hold a web address, with no user or password")?;
    if !is_private(&parsed) && !route.allow_plain_http {
        return Err("must hold an https address, unless the route has `allow_plain_http = true`");
    }
    // The host and words such as `services` are no secret, and other routes' replies can have them.
    let rest = &parsed[url::Position::BeforePath..];
    let tokens: Vec<_> = rest.split(['/', '?', '&', '=']).filter(|piece| piece.len() >= 16).map(Into::into).collect();
    Ok(if tokens.is_empty() { vec![if rest == "/" { url } else { rest }.into()] } else { tokens })
}

fn target(content_type: Option<&str>) -> Target {
    let essence = media_type(content_type);
    match essence {
        _ if essence.ends_with("json") => Target::Json,
        _ if essence.ends_with("xml") => Target::Xml,
        _ if essence.ends_with("x-www-form-urlencoded") => Target::Url,
        _ => Target::Text,
    }
}

fn context(route: &Route, subject: &Subject) -> String {
    #[derive(Serialize)]
    struct Context<'a> {
        id: &'a str,
        #[serde(rename = "type")]
        message_type: &'a str,
        fields: BTreeMap<&'a str, String>,
        steps: &'a BTreeMap<String, BTreeMap<String, String>>,
        attributes: BTreeMap<&'a str, String>,
        /// As written, so that its numbers keep their digits.
        #[serde(skip_serializing_if = "Option::is_none")]
        message: Option<&'a RawValue>,
    }
    let document = Document::parse(subject.document).ok();
    // A field with several different values has no one value to send, so a template that asks for it fails.
    let fields = route.fields.iter().filter_map(|field| {
        let mut values = document.as_ref()?.values(&field.path);
        values.dedup();
        <[String; 1]>::try_from(values).ok().map(|[only]| (field.name.as_str(), only))
    });
    let context = Context {
        id: subject.id,
        message_type: subject.message_type,
        fields: fields.collect(),
        steps: subject.steps,
        attributes: displayed(subject.attributes),
        message: serde_json::from_str(subject.document.trim_start_matches('\u{feff}')).ok(),
    };
    serde_json::to_string(&context).expect("the context has only string keys")
}
