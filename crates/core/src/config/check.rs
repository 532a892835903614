//! The checks that span more than one value.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use indexmap::IndexMap;

use super::place::{Finding, Place};
use super::{Auth, Config, EditPolicy, Field, FieldType, Limits, Outcome, Retries, Route, Rule, Source, Step, Verify};
use crate::text::suggestion;
use crate::time::{DAY, HOUR, MINUTE};
use crate::wire::message::{QueueName, same_queue};
use crate::wire::recipient::Recipient;
use nixie_document::template;

const MAX_STEPS: usize = 20;
const MAX_KEPT_VALUES: usize = 16;
const MAX_FIELDS: usize = 32;
const NEEDS_CONTENT_TYPE: &str = "a template needs `content_type`, which decides how values are escaped; add it";
const METHODS: [&str; 5] = ["POST", "PUT", "PATCH", "DELETE", "GET"];
/// Headers that nixie or the HTTP client writes, and what to use instead.
const OWN_HEADERS: [(&str, &str); 6] = [
    ("authorization", "use `auth`, which keeps the credentials in Secrets Manager"),
    ("content-type", "use `content_type`"),
    ("content-length", "remove it"),
    ("transfer-encoding", "remove it"),
    ("accept-encoding", "remove it"),
    ("idempotency-key", "remove it"),
];

pub fn findings(config: &Config) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut top = Place::top(&mut findings);
    let mut takers = HashMap::new();
    for (name, route) in &config.routes {
        let mut routes = top.at("routes");
        let mut place = routes.at(name);
        check_name(&mut place, name);
        check_route(&mut place, route);
        for message_type in &route.types {
            if let Some(other) = takers.insert(message_type, name).filter(|other| *other != name) {
                place
                    .at("types")
                    .report(format!("route `{other}` already takes `{message_type}`; keep it in one route"));
            }
        }
    }
    let queue_of = |name: &String, source: &Source| if source.queue.is_empty() { name } else { &source.queue }.clone();
    for (index, (name, source)) in config.sources.iter().enumerate() {
        let mut sources = top.at("sources");
        let mut place = sources.at(name);
        check_name(&mut place, name.strip_suffix(".fifo").unwrap_or(name));
        let queue = queue_of(name, source);
        let return_to = source.return_to.as_deref().and_then(|to| Recipient::parse(to).err());
        for (key, problem) in [("queue", QueueName::parse(&queue).err()), ("return_to", return_to)] {
            if let Some(why) = problem {
                place.at(key).report(why);
            }
        }
        if let Some((other, _)) = config.sources.iter().take(index).find(|(n, s)| same_queue(&queue_of(n, s), &queue)) {
            place.at("queue").report(format!("source `{other}` already describes this queue; keep one of them"));
        }
        check_fields(&mut place, &source.fields, source.edit);
        check_pace(&mut place, source.retries, source.limits);
    }
    findings
}

fn check_name(place: &mut Place, name: &str) {
    let legal = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    if !legal || !name.starts_with(|c: char| c.is_ascii_alphanumeric()) || name.len() > 80 {
        place.report(format!("`{name}` cannot be a name; use up to 80 letters, digits, `-` and `_`"));
    }
}

fn check_route(place: &mut Place, route: &Route) {
    place.require(!route.types.is_empty(), "types", "list at least one message type, or \"*\" for all");
    let ways = [route.url.is_some(), route.url_secret.is_some(), route.to.is_some(), !route.steps.is_empty()];
    match (ways.into_iter().filter(|it| *it).count(), &route.url) {
        (0, _) => place.report("the key `url` is missing; add it, or list `steps`"),
        (1, _) => route.url.iter().for_each(|url| check_url(&mut place.at("url"), url)),
        (_, Some(_)) if ways[3] => place.at("url").report("a route has either `url` or `steps`; remove one"),
        _ => place.report("a route has only one of `url`, `url_secret`, `to` and `steps`; remove the others"),
    }
    place.require(route.steps.len() <= MAX_STEPS, "steps", format!("a route has at most {MAX_STEPS} steps"));
    if let Some(to) = &route.to {
        Recipient::parse(to).err().into_iter().for_each(|why| place.at("to").report(why));
        let is_for_the_web =
            route.auth.is_some() || route.method.is_some() || route.idempotent || route.verify.is_some();
        let advice = "`to` takes no `auth`, `method`, `headers`, `rules`, `idempotent` or `verify`; remove them";
        place.require(!is_for_the_web && route.headers.is_empty() && route.rules.is_empty(), "to", advice);
    }
    let advice = "each step has its own `verify`; move it into one";
    place.require(route.verify.is_none() || route.steps.is_empty(), "verify", advice);
    let keep_fits = route.keep_delivered.is_none_or(|keep| keep >= MINUTE);
    place.require(keep_fits, "keep_delivered", "`keep_delivered` must be 1m or more");
    let inherited = Step {
        method: route.method.clone(),
        content_type: route.content_type.clone(),
        headers: route.headers.clone(),
        timeout: route.timeout,
        auth: route.auth.clone(),
        ca: route.ca.clone(),
        client_certificate: route.client_certificate.clone(),
        rules: route.rules.clone(),
        url_secret: route.url_secret.clone(),
        verify: route.verify.clone(),
        ..Step::default()
    };
    check_request(place, &inherited);
    if let Some(source) = &route.template {
        check_template(&mut place.at("template"), source);
        place.require(route.content_type.is_some(), "template", NEEDS_CONTENT_TYPE);
    }
    for (index, step) in route.steps.iter().enumerate() {
        let typed = step.content_type.is_some() || route.content_type.is_some();
        let templated = step.body.as_deref().and_then(template_start).is_some();
        place.at("steps").at(index).require(typed || !templated, "body", NEEDS_CONTENT_TYPE);
    }
    check_steps(place, &route.steps);
    check_fields(place, &route.fields, route.edit);

    let lifetime_applies = route.idempotent || route.key_lifetime.is_none();
    place.require(lifetime_applies, "key_lifetime", "`key_lifetime` needs `idempotent = true`; add that, or remove it");
    check_pace(place, route.retries, route.limits);
}

fn check_pace(place: &mut Place, retries: Retries, limits: Limits) {
    let second = Duration::from_secs(1);
    let mut at_retries = place.at("retries");
    at_retries.require(retries.immediate <= 10, "immediate", "`immediate` is at most 10");
    for (key, length, longest, spelled) in [
        ("first_delay", retries.first_delay, HOUR * 6, "6h"),
        ("max_delay", retries.max_delay, HOUR * 6, "6h"),
        // The queue forgets a message after 14 days, so it must be parked well before.
        ("park_after", retries.park_after, DAY * 7, "7d"),
        ("give_up_after", retries.give_up_after, DAY * 366, "1y"),
    ] {
        at_retries.require((second..=longest).contains(&length), key, format!("`{key}` must be from 1s to {spelled}"));
    }
    let mut at_limits = place.at("limits");
    let concurrency_fits = limits.concurrency.is_none_or(|limit| (1..=200).contains(&limit));
    at_limits.require(concurrency_fits, "concurrency", "`concurrency` must be from 1 to 200");
    let rate_fits = limits.rate.is_none_or(|rate| (0.001..=200.0).contains(&rate));
    at_limits.require(rate_fits, "rate", "`rate` must be from 0.001 to 200 calls a second");
}

fn check_steps(route: &mut Place, steps: &[Step]) {
    let mut kept: Vec<String> = Vec::new();
    let mut names = HashSet::new();
    for (index, step) in steps.iter().enumerate() {
        let mut list = route.at("steps");
        let mut place = list.at(index);
        check_name(&mut place.at("name"), &step.name);
        place.require(names.insert(&step.name), "name", format!("there is already a step `{}`; rename one", step.name));
        match (step.url.is_empty(), &step.url_secret) {
            (true, None) => place.report("the key `url` is missing; add it"),
            (false, None) => check_url(&mut place.at("url"), &step.url),
            (is_alone, Some(_)) => {
                place.require(is_alone, "url", "a step has either `url` or `url_secret`; remove one")
            }
        }
        check_request(&mut place, step);
        if let Some(body) = &step.body {
            check_template(&mut place.at("body"), body);
        }
        if let Some(when) = &step.when {
            let known: Vec<&str> = kept.iter().map(String::as_str).collect();
            let hint = suggestion(&when.value, &known);
            place.require(
                kept.contains(&when.value),
                "when",
                format!("no earlier step keeps `{}`; {hint}", when.value),
            );
            let both = when.equals.is_some() && when.not_equals.is_some();
            place.require(!both, "when", "give `equals` or `not_equals`, not both");
        }
        for name in step.keep.keys() {
            check_name(&mut place.at("keep"), name);
            kept.push(format!("{}.{name}", step.name));
        }
    }
    route.require(kept.len() <= MAX_KEPT_VALUES, "steps", format!("a route keeps at most {MAX_KEPT_VALUES} values"));
}

/// The settings that a route and a step can both have.
fn check_request(place: &mut Place, step: &Step) {
    let method = step.method().to_uppercase();
    place.require(METHODS.contains(&&*method), "method", format!("unknown method; {}", suggestion(&method, &METHODS)));
    let timeout_fits = (Duration::from_millis(1)..=MINUTE * 14).contains(&step.timeout());
    place.require(timeout_fits, "timeout", "`timeout` must be from 1ms to 14m");
    let is_media_type = |text: &String| text.parse::<mime::Mime>().is_ok();
    let content_type_fits = step.content_type.as_ref().is_none_or(is_media_type);
    place.require(content_type_fits, "content_type", "this is not a content type; write one like \"text/xml\"");
    let is_pem =
        step.ca.as_ref().is_none_or(|ca| ca.contains("-----BEGIN CERTIFICATE-----") && !ca.contains("PRIVATE KEY"));
    place.require(is_pem, "ca", "`ca` must be the text of PEM certificates, with no private key; paste them in");
    check_headers(place, &step.headers);
    match &step.auth {
        Some(Auth::Oauth2 { token_url, .. }) => check_url(&mut place.at("auth"), token_url),
        Some(Auth::ApiKey { header: Some(header), .. }) => check_header_name(&mut place.at("auth"), header),
        Some(Auth::Sigv4 { service, region, .. }) => {
            [service].into_iter().chain(region).for_each(|name| check_name(&mut place.at("auth"), name));
        }
        _ => {}
    }
    let names_secret = |name: &String| !name.is_empty() && !name.contains("-----BEGIN");
    let advice = "`client_certificate` must name a secret that holds the certificate and its key";
    place.require(step.client_certificate.as_ref().is_none_or(names_secret), "client_certificate", advice);
    place.require(step.auth.as_ref().and_then(Auth::secret) != Some(""), "auth", "`secret` must name a secret");
    for (index, rule) in step.rules.iter().enumerate() {
        check_rule(&mut place.at("rules").at(index), rule);
    }
    let is_name = step.url_secret.as_ref().is_none_or(|name| !name.is_empty() && !name.contains("://"));
    place.require(is_name, "url_secret", "`url_secret` must name a secret that holds the URL");
    step.verify.iter().for_each(|verify| check_verify(&mut place.at("verify"), verify));
}

fn check_verify(place: &mut Place, verify: &Verify) {
    check_url(&mut place.at("url"), &verify.url);
    let is_about_one = template_start(&verify.url).is_some() || verify.rules.iter().any(|it| it.equals.is_some());
    place.require(is_about_one, "url", "this asks the same about every message; put {{ id }} or a field in it");
    // The question waits in a queue, which delays for no longer.
    let after_fits = (Duration::from_secs(1)..=MINUTE * 15).contains(&verify.after());
    place.require(after_fits, "after", "`after` must be from 1s to 15m");
    place.require(!verify.rules.is_empty(), "rules", "list a rule at least, since `verify` has none of its own");
    for (index, rule) in verify.rules.iter().enumerate() {
        let mut rules = place.at("rules");
        let mut place = rules.at(index);
        check_rule(&mut place, rule);
        rule.equals.iter().for_each(|source| check_template(&mut place, source));
        place.require(rule.outcome != Outcome::Rejected, "outcome", "here it is delivered, retry or unknown");
    }
}

fn check_headers(request: &mut Place, headers: &IndexMap<String, String>) {
    for (name, value) in headers {
        let mut all = request.at("headers");
        let mut place = all.at(name);
        check_header_name(&mut place, name);
        if let Some((_, instead)) = OWN_HEADERS.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)) {
            place.report(format!("nixie writes the header `{name}` itself; {instead}"));
        }
        if value.chars().any(char::is_control) {
            place.report(format!("the header `{name}` holds a line break or control character; remove it"));
        }
        check_template(&mut place, value);
    }
}

fn check_header_name(place: &mut Place, name: &str) {
    if name.parse::<http::HeaderName>().is_err() {
        place.report(format!("`{name}` cannot be a header's name; use letters, digits and `-`"));
    }
}

fn check_rule(place: &mut Place, rule: &Rule) {
    if rule.equals.is_some() && rule.path.is_none() {
        place.report("`equals` needs a `path` to compare");
    } else if rule.status.is_empty() && rule.contains.is_none() && rule.path.is_none() {
        place.report("this rule has no condition; add `status`, `contains` or `path`");
    }
}

fn check_url(place: &mut Place, url: &str) {
    check_template(place, url);
    let fixed = template_start(url).map_or(url, |start| &url[..start]);
    match url::Url::parse(fixed) {
        Ok(parsed) if !parsed.username().is_empty() || parsed.password().is_some() => {
            place.report("the URL holds credentials; use `auth`, which keeps them in Secrets Manager");
        }
        // A message must not be able to choose who receives it, and the credentials with it.
        Ok(_) if fixed != url && fixed.matches('/').count() < 3 => {
            place.report("a template can fill in only the path and query of a URL; write the host out");
        }
        Ok(parsed) if matches!(parsed.scheme(), "http" | "https") => {}
        _ => place.report(format!("\"{url}\" is not a web address; write one like \"https://example.com/path\"")),
    }
}

/// Where the first template tag is, if there is one.
pub fn template_start(text: &str) -> Option<usize> {
    ["{{", "{%", "{#"].into_iter().filter_map(|tag| text.find(tag)).min()
}

fn check_template(place: &mut Place, source: &str) {
    if let Some(Err(error)) = template_start(source).map(|_| template::check(source)) {
        place.report(format!("this template is not valid: {error}"));
    }
}

fn check_fields(owner: &mut Place, fields: &[Field], edit: EditPolicy) {
    owner.require(fields.len() <= MAX_FIELDS, "fields", format!("there can be at most {MAX_FIELDS} fields"));
    let editable = edit != EditPolicy::Fields || fields.iter().any(|field| !field.read_only);
    owner.require(editable, "edit", "`edit = \"fields\"` needs a field that can be edited; add one, or use \"none\"");
    let mut names = HashSet::new();
    for (index, field) in fields.iter().enumerate() {
        let mut list = owner.at("fields");
        let mut place = list.at(index);
        let name = field.name.to_lowercase();
        check_name(&mut place.at("name"), &field.name);
        place.require(
            !super::QUERY_KEYS.contains(&&*name),
            "name",
            format!("`{name}:` is part of the query language; rename it"),
        );
        place.require(names.insert(name), "name", format!("there is already a field `{}`; rename one", field.name));
        let numeric = matches!(field.field_type, FieldType::Integer | FieldType::Decimal);
        let bounded = field.min.is_some() || field.max.is_some();
        place.require(numeric || !bounded, "type", "`min` and `max` need `type = \"integer\"` or \"decimal\"");
        place.require(field.min.zip(field.max).is_none_or(|(min, max)| min <= max), "min", "`min` is above `max`");
        if let Some(why) = field.one_of.iter().find_map(|choice| field.check(choice).err()) {
            place.at("one_of").report(why);
        }
    }
}
