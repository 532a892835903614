//! The checks for a config that is about to be applied. A stored one is never held to them, so that it keeps loading
//! after an upgrade. Every new check belongs here.

use url::{Host, Url};

use super::place::{Finding, Place};
use super::{Auth, Config, Route, Step, template_start};
use crate::text::suggestion;
use crate::wire::event;
use nixie_document::{charset, template};

/// What the templates of a step can use. A route's `template` has the members of the message instead.
const VARIABLES: [&str; 6] = ["id", "type", "fields", "steps", "message", "attributes"];

/// Takes a config whose steps have inherited their route's settings.
pub fn findings(config: &Config) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut top = Place::top(&mut findings);
    for route in config.routes.values() {
        let mut routes = top.at("routes");
        let mut place = routes.at(&route.name);
        if let Some(source) = &route.template {
            check_names(&mut place.at("template"), source, None);
        }
        for name in route.types.iter().filter(|name| name.starts_with("nixie.")) {
            let advice = format!("there is no event `{name}`; {}", suggestion(name, &event::TYPES));
            place.require(event::is_event(name), "types", advice);
            place.require(!route.ordered, "ordered", "events have no group; give them a route that is not ordered");
        }
        for (index, step) in route.steps.iter().enumerate() {
            check_templates(&mut place, route, index);
            check_untemplated(&mut place, step);
            check_plain_http(&mut place, route, step);
            let label = step.content_type.as_deref().and_then(charset::in_content_type).unwrap_or("utf-8");
            let message = format!("nixie cannot write the charset {label}; use one such as utf-8 or iso-8859-1");
            place.require(charset::can_write(label), "content_type", message);
        }
    }
    findings
}

fn check_templates(route_place: &mut Place, route: &Route, index: usize) {
    let step = &route.steps[index];
    let kept = route.steps[..index].iter().flat_map(|earlier| {
        let step = format!("steps.{}", earlier.name);
        earlier.keep.keys().map(|name| format!("{step}.{name}")).chain([step.clone()]).collect::<Vec<_>>()
    });
    let members: Vec<_> = route.fields.iter().map(|field| format!("fields.{}", field.name)).chain(kept).collect();
    let mut steps = route_place.at("steps");
    let mut place = steps.at(index);
    let headers = step.headers.values().map(|value| ("headers", value));
    let asked = step.verify.iter().flat_map(|it| it.rules.iter().flat_map(|rule| &rule.equals).chain([&it.url]));
    let headers = headers.chain(asked.map(|source| ("verify", source)));
    for (key, source) in [("url", &step.url)].into_iter().chain(step.body.iter().map(|it| ("body", it))).chain(headers)
    {
        if template_start(source).is_some() {
            check_names(&mut place.at(key), source, Some(&members));
        }
    }
}

/// `members` are those of `fields` and `steps`, for a template that has those.
fn check_names(place: &mut Place, source: &str, members: Option<&[String]>) {
    let names = template::names(source);
    names.unknown.into_iter().for_each(|why| place.report(why));
    let Some(members) = members else { return };
    for variable in names.variables {
        let parts: Vec<_> = variable.split('.').collect();
        let (used, known) = match parts[0] {
            "fields" | "steps" if parts.len() > 1 => {
                let depth = parts.len().min(if parts[0] == "steps" { 3 } else { 2 });
                let alike = members.iter().filter(|it| it.starts_with(parts[0]) && it.split('.').count() == depth);
                (parts[..depth].join("."), alike.map(String::as_str).collect())
            }
            root => (root.to_owned(), VARIABLES.to_vec()),
        };
        if !known.contains(&&*used) {
            place.report(format!("a template here has no `{used}`; {}", suggestion(&used, &known)));
        }
    }
}

fn check_untemplated(place: &mut Place, step: &Step) {
    let of_auth = match &step.auth {
        Some(Auth::Oauth2 { token_url, scope, audience, .. }) => {
            vec![Some(token_url), scope.as_ref(), audience.as_ref()]
        }
        _ => Vec::new(),
    };
    let of_auth = of_auth.into_iter().flatten().map(String::as_str).chain(step.auth.as_ref().and_then(Auth::secret));
    let others = [
        ("client_certificate", &step.client_certificate),
        ("url_secret", &step.url_secret),
        ("content_type", &step.content_type),
    ];
    let others = others.into_iter().filter_map(|(key, text)| Some((key, text.as_deref()?)));
    for (key, text) in of_auth.map(|text| ("auth", text)).chain(others) {
        let message = format!("`{key}` takes no template; write the value out, with a route for each");
        place.require(template_start(text).is_none(), key, message);
    }
}

fn check_plain_http(place: &mut Place, route: &Route, step: &Step) {
    let Some(auth) = step.auth.as_ref().filter(|_| !route.allow_plain_http) else { return };
    let token_url = if let Auth::Oauth2 { token_url, .. } = auth { Some(token_url) } else { None };
    for url in [&step.url].into_iter().chain(token_url).chain(step.verify.as_ref().map(|it| &it.url)) {
        let Ok(url) = Url::parse(&url[..template_start(url).unwrap_or(url.len())]) else { continue };
        let (host, advice) = (url.host_str().unwrap_or_default(), "use https, or set `allow_plain_http = true`");
        let message = format!("the credentials would go to {host} unencrypted; {advice} on the route");
        place.require(is_private(&url), "auth", message);
    }
}

/// Whether nobody on the way can read a call to it.
pub fn is_private(url: &Url) -> bool {
    match url.host() {
        _ if url.scheme() == "https" => true,
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}
