//! The specific complaint in a reply. Failures are grouped by it, so boilerplate would merge different causes.

use serde_json::Value;

use super::outline::{Outline, items, member, text_of};
use super::{ParsedReply, page, refusal};
use crate::destination::http::reply::{READ_BYTES, is_garbled};
use crate::text::thousands;
use nixie_document::Format;

const MAX_COMPLAINTS: usize = 3;
/// Members that hold a complaint for each thing that is wrong, or a whole error of their own.
const LISTS: [&str; 16] = [
    "errors",
    "embedded",
    "elements",
    "invalidParams",
    "violations",
    "fieldViolations",
    "fieldErrors",
    "validationErrors",
    "modelState",
    "issues",
    "details",
    "detail",
    "messages",
    "message",
    "error",
    "fault",
];
/// Members that hold one complaint, the most telling first.
const SENTENCES: [&str; 15] = [
    "detail",
    "errorDescription",
    "defaultMessage",
    "message",
    "errorMessage",
    "msg",
    "faultString",
    "description",
    "details",
    "reason",
    "responseDescription",
    "errors",
    "error",
    "title",
    "value",
];
/// Members that say which value a complaint is about.
const PLACES: [&str; 10] =
    ["field", "instancePath", "fieldName", "propertyPath", "property", "pointer", "param", "loc", "path", "name"];
/// Members that differ from call to call, or repeat what is shown anyway.
const NOISE: [&str; 9] =
    ["timestamp", "path", "traceid", "requestid", "instance", "id", "status", "statuscode", "type"];
/// Sentences that fit any failure, in lower case. Status phrases are boilerplate too.
const BOILERPLATE: [&str; 19] = [
    "a validation exception occurred",
    "an exception has been raised as a result of client data",
    "this application has no explicit mapping for /error, so you are seeing this as a",
    "error",
    "errors",
    "failed",
    "server error",
    "internal error",
    "invalid params",
    "invalid request",
    "validation error",
    "validation failed",
    "unprocessable content",
    "no message available",
    "the request is invalid",
    "the given data was invalid",
    "fault occurred while processing",
    "one or more validation errors occurred",
    "whitelabel error page",
];

pub fn of(reading: &ParsedReply) -> String {
    let (response, text) = (reading.response, &*reading.text);
    let (reply, status) = (&response.reply, reading.status());
    if let Some(address) = response.header("location").filter(|_| status / 100 == 3) {
        // The query is left out: it can hold a session, and would make each failure a cause of its own.
        return format!("The service redirects to {}", address.split('?').next().unwrap_or(address));
    }
    if status / 100 == 2 && reading.refusal().is_none() && !reading.could_show_a_refusal() {
        let why = match () {
            () if reply.body.0.len() >= READ_BYTES => format!("is over {} bytes", thousands(READ_BYTES)),
            () if reply.broke_off() => "broke off, or could not be decompressed".into(),
            () if is_garbled(text) => "is not text".into(),
            () => "is not well-formed".into(),
        };
        return format!("The reply cannot be read: it {why}");
    }
    let said: Vec<String> = match reading.outline() {
        Some(outline) => in_outline(outline, status),
        None if is_garbled(text) || text.starts_with("%PDF-") => Vec::new(),
        None if reading.is_web_page() => in_page(text, status),
        None if Format::of(text) == Format::Xml => vec![page::words(text)],
        None => match refusal::in_text(text) {
            // HL7 v2 gives the detail in a segment of its own.
            Some(line) => vec![text.split(['\r', '\n']).find(|each| each.starts_with("ERR|")).unwrap_or(line).into()],
            None => vec![text.into()],
        },
    };
    let challenge = response.header("www-authenticate").and_then(|value| value.split("error_description=\"").nth(1));
    let in_headers = [
        challenge.and_then(|rest| rest.split('"').next()).map(str::to_owned),
        response.header("allow").filter(|_| status == 405).map(|methods| format!("The service allows only {methods}")),
        Some(response.phrase.clone()),
    ];
    best(said.into_iter().chain(in_headers.into_iter().flatten())).unwrap_or_else(|| reply.status_line())
}

/// The first that is specific, or else the first.
fn best(candidates: impl IntoIterator<Item = String>) -> Option<String> {
    let said: Vec<_> = candidates.into_iter().filter(|text| !text.trim().is_empty()).collect();
    said.iter().find(|text| !is_boilerplate(text)).or(said.first()).cloned()
}

fn is_boilerplate(text: &str) -> bool {
    let text = text[..text.floor_char_boundary(80)].to_lowercase();
    let text = text.trim_start_matches("http").trim_start_matches(" status").trim_start_matches("error ");
    let text = text.trim_matches(|c: char| !c.is_alphabetic());
    let mut phrases = (200..600).filter_map(|code| http::StatusCode::from_u16(code).ok()?.canonical_reason());
    text.is_empty() || BOILERPLATE.contains(&text) || phrases.any(|phrase| phrase.eq_ignore_ascii_case(text))
}

fn in_page(text: &str, status: u16) -> Vec<String> {
    // Error pages start with the status, which is shown beside the reason anyway, and end with the server's name.
    let is_signature = |line: &String| !line.contains(' ') && line.chars().any(|c| c == '/' || c.is_lowercase());
    let statements = page::statements(text).take(8).enumerate().filter(|(at, line)| *at == 0 || !is_signature(line));
    let said = statements.map(|(_, line)| line.trim_start_matches(&format!("{status} ")).to_owned());
    match status {
        200..=299 => vec![format!("A web page came in place of an answer: {}", best(said).unwrap_or_default())],
        _ => said.collect(),
    }
}

fn in_outline(outline: &Outline, status: u16) -> Vec<String> {
    let value = &outline.value;
    if let Some(fault) = outline.soap_fault() {
        let headline = member(fault, "faultstring").or_else(|| member(member(fault, "Reason")?, "Text"));
        let headline = headline.and_then(|texts| complaint(items(texts).first()?));
        let detail = member(fault, "detail").and_then(anywhere).or_else(|| flattened(member(fault, "detail")?));
        return headline.into_iter().chain(detail).collect();
    }
    let failed_parts = refusal::parts(outline, status).into_iter().filter(|part| refusal::has_failed(part));
    let of_parts = joined(failed_parts.filter_map(|part| {
        let inner = ["outcome", "body", "result"].into_iter().find_map(|name| member(part, name));
        let inner = inner.map(|inner| member(inner, "OperationOutcome").unwrap_or(inner));
        inner.and_then(complaint).or_else(|| complaint(part)).or_else(|| flattened(member(part, "status")?))
    }));
    let own = best(complaint(value).into_iter().chain(by_field(value)));
    // Other members are worth showing only when no member is a complaint.
    let found: Vec<_> = of_parts.into_iter().chain(own).chain(anywhere(value)).collect();
    if found.is_empty() { flattened(value).into_iter().collect() } else { found }
}

fn joined(complaints: impl Iterator<Item = String>) -> Option<String> {
    let mut distinct = Vec::new();
    for complaint in complaints {
        if !distinct.contains(&complaint) {
            distinct.push(complaint);
        }
        if distinct.len() == MAX_COMPLAINTS {
            break;
        }
    }
    (!distinct.is_empty()).then(|| distinct.join("; "))
}

/// What an error says: a sentence, a list of errors, or an object of any of the usual shapes.
fn complaint(error: &Value) -> Option<String> {
    match error {
        Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
        Value::Array(list) => joined(list.iter().filter(|each| refusal::is_an_error(each)).filter_map(placed)),
        Value::Object(_) => {
            let lists = LISTS.into_iter().filter_map(|name| member(error, name)).filter(|list| !list.is_string());
            let listed = lists.filter_map(|list| placed(list).or_else(|| by_field(list)).or_else(|| by_name(list)));
            // Google's `details` are typed, and only its field violations are for people.
            let sentences = SENTENCES.into_iter().filter(|_| error.get("@type").is_none());
            let sentences = sentences.filter_map(|name| text_of(error, name).map(str::to_owned));
            let data = member(error, "data").filter(|_| member(error, "code").is_some());
            let data = data.and_then(|data| complaint(data).or_else(|| by_field(data)));
            best(fhir_issues(error).into_iter().chain(listed).chain(sentences).chain(data))
        }
        _ => None,
    }
}

/// A complaint, with the value that it is about unless it names that itself.
fn placed(error: &Value) -> Option<String> {
    let said = complaint(error).or_else(|| text_of(error, "code").map(str::to_owned))?;
    // GraphQL's `path` is into its answer, and an exception's `name` is its class.
    let names = PLACES.into_iter().filter(|name| match *name {
        "path" => error.get("locations").is_none() && error.get("extensions").is_none(),
        "name" => member(error, "reason").is_some(),
        _ => true,
    });
    let place = names.filter_map(|name| member(error, name)).next().or_else(|| error.get("source")?.get("pointer"));
    let place = place.and_then(|place| items(place).iter().rev().find_map(Value::as_str)?.rsplit('/').next());
    Some(about(place.unwrap_or_default(), &said))
}

fn about(field: &str, said: &str) -> String {
    let is_named = said.to_lowercase().contains(&field.to_lowercase()) || field == "non_field_errors";
    if is_named { said.into() } else { format!("{field}: {said}") }
}

/// `{"depot": ["is required"]}`, as Rails, Laravel, Django and ASP.NET write it.
fn by_field(errors: &Value) -> Option<String> {
    let fields = errors.as_object()?.iter().filter_map(|(field, said)| match said {
        Value::Array(list) => {
            Some(about(field, &complaint(said).or_else(|| joined(list.iter().filter_map(by_field)))?))
        }
        _ => Some(about(field, &by_field(said)?)),
    });
    joined(fields)
}

/// `{"depot": "is required"}`, which is a complaint only under a name such as `errors`.
fn by_name(errors: &Value) -> Option<String> {
    joined(errors.as_object()?.iter().filter_map(|(field, said)| Some(about(field, &complaint(said)?))))
}

fn fhir_issues(outcome: &Value) -> Option<String> {
    let errors = items(member(outcome, "issue")?).iter().filter(|issue| refusal::is_fhir_error(issue));
    joined(errors.filter_map(|issue| {
        let details = member(issue, "details");
        let coded = details.and_then(|details| text_of(items(member(details, "coding")?).first()?, "display"));
        let said = [details.and_then(|details| text_of(details, "text")), text_of(issue, "diagnostics"), coded];
        match said {
            [Some(text), Some(more), _] if !text.contains(more) && !more.contains(text) => {
                Some(format!("{text}: {more}"))
            }
            [text, more, _] => [text, more].into_iter().flatten().max_by_key(|text| text.len()).map(str::to_owned),
        }
        .or_else(|| coded.or(text_of(issue, "code")).map(str::to_owned))
    }))
}

/// The shallowest member whose name ends in `message`, for services that follow no convention.
fn anywhere(value: &Value) -> Option<String> {
    let mut level = vec![value];
    while !level.is_empty() {
        let members: Vec<_> = level.into_iter().flat_map(items).filter_map(Value::as_object).flatten().collect();
        let messages = members.iter().filter(|(name, _)| name.to_ascii_lowercase().ends_with("message"));
        if let Some(found) = messages.filter_map(|(_, said)| complaint(said)).find(|said| !is_boilerplate(said)) {
            return Some(found);
        }
        level = members.into_iter().map(|(_, value)| value).collect();
    }
    None
}

fn flattened(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(_) => complaint(value),
        Value::Array(list) => joined(list.iter().filter_map(flattened)),
        Value::Object(members) => {
            let telling = members.iter().filter(|(name, _)| !NOISE.contains(&&*name.to_lowercase().replace('_', "")));
            joined(telling.filter_map(|(name, value)| Some(format!("{name}: {}", flattened(value)?))))
        }
        other => Some(other.to_string()),
    }
}
