//! The partner's endpoints, and its log of what it was sent.

mod clinical;
mod laboratory;

use std::time::Duration;

use parking_lot::Mutex;
use serde_json::json;

/// How long `/shipments` is down after the service starts.
const OUTAGE: Duration = Duration::from_secs(25);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reply {
    pub status: u16,
    pub content_type: &'static str,
    pub body: String,
}

impl Reply {
    fn json(status: u16, body: serde_json::Value) -> Self {
        Self { status, content_type: "application/json", body: body.to_string() }
    }

    fn error(status: u16, message: &str) -> Self {
        Self::json(status, json!({ "error": { "message": message } }))
    }
}

/// A request, and the status it was answered with.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Received {
    pub method: String,
    pub path: String,
    pub body: Vec<u8>,
    pub status: u16,
}

/// A web service that fails in the ways real partners do.
///
/// | POST to | Behaviour |
/// |---|---|
/// | `/clinical-data` | Keeps record numbers per subject: 409 to an Insert of a taken one, 404 to an Update of a missing one. Subjects `S-1001` to `S-1008` start with 1 to 3. The first record of `S-1099` is stored but answered 504. |
/// | `/lab-results` | 422 unless `unit` is `mmol/L` or `mg/dL`. |
/// | `/shipments` | 503 for the first 25 seconds. |
#[derive(Debug, Default)]
pub struct Partner {
    register: Mutex<clinical::Register>,
    received: Mutex<Vec<Received>>,
}

impl Partner {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn handle(&self, method: &str, path: &str, body: &[u8], since_start: Duration) -> Reply {
        let reply = match path {
            _ if method != "POST" => Reply::error(405, "Only POST is allowed"),
            "/clinical-data" => self.register.lock().submit(body),
            "/lab-results" => laboratory::submit(body),
            "/shipments" if since_start < OUTAGE => Reply::error(503, "Down for maintenance"),
            "/shipments" => Reply::json(202, json!({ "accepted": true })),
            _ => Reply::error(404, "No such endpoint"),
        };
        let request = Received { method: method.into(), path: path.into(), body: body.into(), status: reply.status };
        self.received.lock().push(request);
        reply
    }

    /// Every request so far, oldest first.
    pub fn received(&self) -> Vec<Received> {
        self.received.lock().clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_outage_heals_after_25_seconds() {
        let partner = Partner::new();
        let status = |millis| partner.handle("POST", "/shipments", b"{}", Duration::from_millis(millis)).status;
        assert_eq!((status(24_999), status(25_000)), (503, 202));
    }

    #[test]
    fn refused_requests_are_logged_too() {
        let partner = Partner::new();
        partner.handle("GET", "/clinical-data", b"", Duration::ZERO);
        partner.handle("POST", "/elsewhere", b"\xff", Duration::ZERO);
        let log: Vec<_> = partner.received().into_iter().map(|request| (request.status, request.body)).collect();
        assert_eq!(log, [(405, vec![]), (404, vec![0xff])]);
    }
}
