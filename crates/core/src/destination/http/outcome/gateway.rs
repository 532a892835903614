//! Replies that a gateway makes up in the service's place.

use std::time::Duration;

use super::{ParsedReply, reason};

/// A service that turns a call away does so at once. A later 503 is someone giving up on a call that was running.
const PROMPT: Duration = Duration::from_secs(2);

/// What Envoy, Fastly and Heroku say, in a body or a status line, when they had nobody to pass the call to.
const NEVER_CONNECTED: [&str; 13] = [
    "no healthy upstream",
    "reset reason: connection failure",
    "reset reason: connection timeout",
    "reset reason: local connection failure",
    "reset reason: remote connection failure",
    "reset reason: overflow",
    "backend is unhealthy",
    "no healthy backends",
    "backend.max_conn reached",
    "503 connection refused",
    "503 connection timed out",
    "error-pages/maintenance-mode",
    "no server is available to handle this request",
];
/// What they, Varnish, Akamai, Azure Front Door, Cloud Run, Akka and Spring say when they may have.
const PASSED_ON: [&str; 13] = [
    "connection to the instance had an error",
    "timely response",
    "timeoutexception",
    "backend fetch failed",
    "guru meditation",
    "guru mediation",
    "backend read error",
    "backend write error",
    "reset before headers",
    "upstream reset",
    "error-pages/application-error",
    "zero size object",
    "origininvalidresponse",
];
/// A gateway puts its name in `Server` only on a reply of its own.
const OWN_REPLIES: [&str; 3] = ["varnish", "akamaighost", "cloudfront"];
/// How the errors of RFC 9209's `Proxy-Status` begin when no request was sent.
const UNSENT_ERRORS: [&str; 7] =
    ["dns_", "destination_", "tls_", "http_request_", "connection_refused", "connection_timeout", "connection_limit"];

/// Whether the call behind a 503 may have been applied. `Via` and `Retry-After` show nothing either way.
pub fn may_have_passed_on(reading: &ParsedReply) -> bool {
    let response = reading.response;
    let header = |name| response.header(name).unwrap_or_default().to_ascii_lowercase();
    let said = format!("503 {} {}", response.phrase, reading.text).to_ascii_lowercase();
    let says = |signs: &[&str]| signs.iter().any(|sign| said.contains(sign));
    let proxy_status = header("proxy-status");
    let mut proxy_errors = proxy_status.split("error=").skip(1).peekable();
    let (server, squid_error) = (header("server"), header("x-squid-error"));
    match () {
        () if response.took > PROMPT || response.reply.cut => true,
        () if !squid_error.is_empty() => !squid_error.starts_with("err_connect") && !squid_error.starts_with("err_dns"),
        () if proxy_errors.peek().is_some() => {
            proxy_errors.any(|error| !UNSENT_ERRORS.iter().any(|unsent| error.starts_with(unsent)))
        }
        // Envoy names only its last try.
        () if says(&["retried and the latest reset reason"]) => true,
        () if says(&NEVER_CONNECTED) => false,
        () if says(&PASSED_ON) || OWN_REPLIES.contains(&&*server) => true,
        // Envoy puts its name on every reply, and times those that the service made.
        () if server.ends_with("envoy") && response.header("x-envoy-upstream-service-time").is_none() => true,
        () if response.header("apigw-requestid").is_some() && says(&[r#"{"message":"service unavailable"}"#]) => true,
        // A framework's timeout handler answers while the work goes on.
        () => {
            let complaint = format!("{} {}", response.phrase, reason::of(reading)).to_ascii_lowercase();
            ["timeout", "time-out", "timed out", "deadline"].iter().any(|word| complaint.contains(word))
        }
    }
}

/// nginx and IIS finish the handshake without a client certificate, and then refuse the request.
pub fn wants_client_certificate(reading: &ParsedReply) -> bool {
    let signs = ["No required SSL certificate", "The SSL certificate error", "403.7 ", "403.16 "];
    match reading.status() {
        495 | 496 => true,
        400 | 403 => reading.is_web_page() && signs.iter().any(|sign| reading.text.contains(sign)),
        _ => false,
    }
}
