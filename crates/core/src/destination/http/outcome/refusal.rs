//! The ways in which a service says no inside a reply's body.
//!
//! Only the top level counts, and each part's status in a batch. Anything deeper is data, which may well mention errors.

use serde_json::Value;

use super::outline::{Outline, items, member, text_of};
use nixie_document::Document;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The protocol promises so.
    NothingApplied,
    MaybeApplied,
}

/// SOAP's own codes for a message that was not processed, and those of WS-Security and WS-Addressing.
const UNPROCESSED_FAULTS: [&str; 12] = [
    "Client",
    "Sender",
    "VersionMismatch",
    "MustUnderstand",
    "DataEncodingUnknown",
    "FailedAuthentication",
    "FailedCheck",
    "InvalidSecurity",
    "InvalidSecurityToken",
    "MessageExpired",
    "ActionNotSupported",
    "DestinationUnreachable",
];
/// JSON-RPC's codes for a call that never reached its method.
const UNPROCESSED_CALLS: [i64; 4] = [-32700, -32600, -32601, -32602];
/// Where batch APIs list their parts. FHIR's `entry` and WebDAV's `response` count only in their own documents.
const LISTS_OF_PARTS: [&str; 4] = ["responses", "compositeResponse", "results", "batchItemResponse"];
/// Where AWS's batch calls list or count the parts that failed.
const FAILED_PARTS: [&str; 4] = ["failed", "failedEntryCount", "failedRecordCount", "failedPutCount"];

fn refusal(nothing_applied: bool) -> Option<Refusal> {
    Some(if nothing_applied { Refusal::NothingApplied } else { Refusal::MaybeApplied })
}

/// A SOAP fault or a JSON-RPC error, which mean the same under any status.
pub fn fault(outline: &Outline) -> Option<Refusal> {
    if let Some(class) = fault_class(outline) {
        return refusal(UNPROCESSED_FAULTS.iter().any(|each| each.eq_ignore_ascii_case(class)));
    }
    let calls = items(&outline.value);
    let is_unprocessed = |call: &Value| call["error"]["code"].as_i64().is_some_and(|c| UNPROCESSED_CALLS.contains(&c));
    let failed = calls.iter().any(|call| call.get("jsonrpc").is_some() && !call["error"].is_null());
    refusal(calls.iter().all(is_unprocessed)).filter(|_| failed)
}

/// `Client` for a SOAP fault whose code is `soap:Client.Auth`.
pub fn fault_class(outline: &Outline) -> Option<&str> {
    let fault = outline.soap_fault()?;
    let code = text_of(fault, "faultcode").or_else(|| text_of(member(fault, "Code")?, "Value"));
    Some(code.and_then(|code| code.rsplit(':').next()?.split('.').next()).unwrap_or_default())
}

pub fn in_outline(outline: &Outline, status: u16, sent: &str) -> Option<Refusal> {
    let found = |outline: &Outline| fault(outline).or_else(|| in_own_words(outline, status, sent));
    found(outline)?;
    let Some(ours) = Document::parse(sent).ok().and_then(|_| Outline::of(sent)) else { return found(outline) };
    let value = without_echo(&outline.value, &ours.value);
    let is_echo = outline.name == ours.name && value != outline.value;
    found(&Outline { name: if is_echo { String::new() } else { outline.name.clone() }, value })
}

/// Takes our members out of a reply that has most of them. One that has only a few may agree with us by chance.
fn without_echo(theirs: &Value, ours: &Value) -> Value {
    match (theirs, ours) {
        (Value::Object(all), Value::Object(ours))
            if ours.keys().filter(|n| all.contains_key(*n)).count() * 2 > ours.len() =>
        {
            all.iter()
                // `jsonrpc` names the protocol, which is needed to read the rest.
                .filter(|(name, value)| ours.get(*name) != Some(value) || *name == "jsonrpc")
                .map(|(n, v)| (n.clone(), v.clone()))
                .collect()
        }
        (Value::Array(rows), Value::Object(_)) if rows.len() == 1 => vec![without_echo(&rows[0], ours)].into(),
        (Value::Array(theirs), Value::Array(ours)) if theirs.len() == ours.len() => {
            theirs.iter().zip(ours).map(|(theirs, ours)| without_echo(theirs, ours)).collect()
        }
        _ => theirs.clone(),
    }
}

/// A call with no body sent no batch, so a list in its reply is data.
fn in_own_words(outline: &Outline, status: u16, sent: &str) -> Option<Refusal> {
    let Outline { name, value } = outline;
    let parts = parts(outline, status);
    if !sent.is_empty() && parts.iter().any(|part| has_failed(part)) {
        // FHIR lists every part. Others may leave out those that succeeded.
        let all_rejected = parts.iter().all(|part| status_of(part).is_some_and(|status| status / 100 == 4));
        return refusal(name == "Bundle" && all_rejected);
    }
    let says_no = match &*name.to_ascii_lowercase() {
        "operationoutcome" => member(value, "issue").is_some_and(|issues| items(issues).iter().any(is_fhir_error)),
        "error" | "errors" => is_an_error(value),
        "methodresponse" => member(value, "fault").is_some(),
        "bundle" => member(value, "entry").and_then(|entries| items(entries).first()).is_some_and(|header| {
            let header = member(header, "resource").map(|inner| member(inner, "MessageHeader").unwrap_or(inner));
            let code = header.and_then(|header| text_of(member(header, "response")?, "code"));
            code.is_some_and(|code| code.ends_with("-error"))
        }),
        _ => match outline.soap_body().and_then(Value::as_object) {
            // .NET wraps what a method returns: `SaveResponse`, then `SaveResult`.
            Some(body) => body.values().any(|answer| {
                let mut inner = answer.as_object().into_iter().flatten();
                says_no(answer) || inner.any(|(name, result)| name.ends_with("Result") && says_no(result))
            }),
            // What has an id is a thing that was stored, and its status is its own.
            None => says_no(value) || (member(value, "id").is_none() && reports_failure(value)),
        },
    };
    // GraphQL leaves `data` out exactly when the request failed before it ran.
    let is_graphql = ["\"query\"", "persistedQuery", "mutation"].iter().any(|sign| sent.contains(sign));
    let never_ran = (is_graphql || value["errors"][0].get("locations").is_some())
        && value.as_object().is_some_and(|all| all.keys().all(|key| key == "errors" || key == "extensions"))
        && value["errors"].as_array().is_some_and(|errors| errors.iter().all(|error| error["message"].is_string()));
    refusal(never_ran).filter(|_| says_no)
}

/// The parts of a batch's reply, if it is one.
pub fn parts(outline: &Outline, status: u16) -> Vec<&Value> {
    let Outline { name, value } = outline;
    let list = |name| member(value, name).map_or(&[][..], items);
    match (&**name, value) {
        (_, Value::Array(parts)) => parts.iter().collect(),
        ("Bundle", _) if text_of(value, "type").is_some_and(|kind| kind.ends_with("-response")) => {
            list("entry").iter().filter_map(|entry| member(entry, "response")).collect()
        }
        ("multistatus", _) => {
            let properties = list("response").iter().filter_map(|part| member(part, "propstat")).flat_map(items);
            list("response").iter().chain(properties).collect()
        }
        (_, Value::Object(members)) if status == 207 => members.values().flat_map(items).collect(),
        _ => LISTS_OF_PARTS.into_iter().flat_map(list).chain(value["data"].as_array().into_iter().flatten()).collect(),
    }
}

pub fn has_failed(part: &Value) -> bool {
    says_no(part) || status_of(part).is_some_and(|status| (400..600).contains(&status))
}

fn reports_failure(reply: &Value) -> bool {
    has_failed(reply)
        || member(reply, "status").is_some_and(|status| is_one_of(status, &["failed", "failure"]))
        || FAILED_PARTS.into_iter().filter_map(|name| member(reply, name)).any(is_an_error)
}

/// Reads `404`, `"404 Not Found"` and `"HTTP/1.1 404 Not Found"`.
fn status_of(part: &Value) -> Option<u64> {
    // Without a message, a `code` is as likely an account's or a country's.
    let code = text_of(part, "message").map(|_| "code");
    ["status", "statusCode", "httpStatusCode"].into_iter().chain(code).find_map(|name| match member(part, name)? {
        Value::String(line) => line.split(' ').find(|word| !word.starts_with("HTTP/"))?.parse().ok(),
        number => number.as_u64(),
    })
}

pub fn is_fhir_error(issue: &Value) -> bool {
    matches!(text_of(issue, "severity"), Some("error" | "fatal"))
}

fn says_no(object: &Value) -> bool {
    let is_false = |flag: &Value| *flag == false || *flag == 0 || is_one_of(flag, &["false", "0"]);
    let any =
        |names: &[&str], holds: &dyn Fn(&Value) -> bool| names.iter().filter_map(|n| member(object, n)).any(holds);
    any(&["ok", "success", "isSuccess", "succeeded"], &is_false)
        || any(&["error", "errors"], &is_an_error)
        || any(&["fault"], &Value::is_object)
        // JSend.
        || any(&["status"], &|status| is_one_of(status, &["error", "fail"]))
}

/// Whether what stands under `error` or `errors` is more than a way to say that there is none.
pub fn is_an_error(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_f64() != Some(0.0),
        // Rails writes an empty list as `<errors type="array"/>`.
        Value::String(text) => !is_one_of(value, &["", "0", "false", "null", "array"]) && !says_all_is_well(text),
        Value::Array(list) => list.iter().any(is_an_error),
        Value::Object(members) => {
            let mut levels =
                ["severity", "severityCode", "level", "type"].into_iter().filter_map(|name| member(value, name));
            let is_warning =
                levels.any(|level| is_one_of(level, &["warning", "warn", "info", "information", "notice"]));
            let has_code_zero = member(value, "code").is_some_and(|code| *code == 0 || *code == "0");
            // With a message, code 0 is as often an exception that nobody gave a code.
            let is_no_error = has_code_zero && text_of(value, "message").is_none();
            let is_no_error = is_no_error || text_of(value, "message").is_some_and(says_all_is_well);
            !is_warning && !is_no_error && members.values().any(is_an_error)
        }
    }
}

fn says_all_is_well(message: &str) -> bool {
    is_one_of(&message.trim_end_matches('.').into(), &["ok", "success", "no error", "none"])
}

fn is_one_of(value: &Value, words: &[&str]) -> bool {
    value.as_str().is_some_and(|text| words.iter().any(|word| word.eq_ignore_ascii_case(text.trim())))
}

/// The line that says no in a reply with no outline: a failed part of a multipart batch, or an HL7 v2 acknowledgement.
pub fn in_text(text: &str) -> Option<&str> {
    let is_refusal = |line: &&str| match line.split([' ', '|']).take(2).collect::<Vec<_>>()[..] {
        ["HTTP/1.1" | "HTTP/1.0", status] => status.starts_with(['4', '5']),
        ["MSA", code] => matches!(code, "AE" | "AR" | "CE" | "CR"),
        _ => false,
    };
    text.split(['\r', '\n']).find(is_refusal)
}
