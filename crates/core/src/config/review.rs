//! The checks for a config that is about to be applied. A stored one is never held to them, so that it keeps loading
//! after an upgrade. Every new check belongs here.

use url::{Host, Url};

use super::place::{Finding, Place};
use super::{Auth, Config, Route, Step, template_start};
use crate::charset;

/// Takes a config whose steps have inherited their route's settings.
pub fn findings(config: &Config) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut top = Place::top(&mut findings);
    for route in config.routes.values() {
        let mut routes = top.at("routes");
        let mut place = routes.at(&route.name);
        for step in &route.steps {
            check_plain_http(&mut place, route, step);
            let label = step.content_type.as_deref().and_then(charset::in_content_type).unwrap_or("utf-8");
            let message = format!("nixie cannot write the charset {label}; use one such as utf-8 or iso-8859-1");
            place.require(charset::can_write(label), "content_type", message);
        }
    }
    findings
}

fn check_plain_http(place: &mut Place, route: &Route, step: &Step) {
    let Some(auth) = step.auth.as_ref().filter(|_| !route.allow_plain_http) else { return };
    let token_url = if let Auth::Oauth2 { token_url, .. } = auth { Some(token_url) } else { None };
    for url in [&step.url].into_iter().chain(token_url) {
        let Ok(url) = Url::parse(&url[..template_start(url).unwrap_or(url.len())]) else { continue };
        let is_loopback = match url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        };
        let (host, advice) = (url.host_str().unwrap_or_default(), "use https, or set `allow_plain_http = true`");
        let message = format!("the credentials would go to {host} unencrypted; {advice} on the route");
        place.require(url.scheme() == "https" || is_loopback, "auth", message);
    }
}
