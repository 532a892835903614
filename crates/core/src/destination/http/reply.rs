//! What a service answered.

use std::borrow::Cow;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::time::{HOUR, Time};
use crate::wire::content::Bytes;
use crate::wire::format::is_default;
use nixie_document::charset;

/// How much of a reply is read, for the rules to judge.
pub const READ_BYTES: usize = 1024 * 1024;
/// How much of a reply goes on the record.
pub const KEEP_BYTES: usize = 64 * 1024;
const LONGEST_RETRY_AFTER: Duration = HOUR.saturating_mul(6);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reply {
    pub status: u16,
    #[serde(default, skip_serializing_if = "is_default")]
    pub content_type: Option<String>,
    pub body: Bytes,
    /// The service sent more than `body` holds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cut: bool,
}

/// A reply, with what is judged but not kept.
#[derive(Clone, Debug, Default)]
pub struct Response {
    /// Up to [`READ_BYTES`] of it.
    pub reply: Reply,
    /// The words of the status line, if they are not the usual ones.
    pub phrase: String,
    pub headers: Vec<(String, String)>,
    /// From the start of the call to the status line.
    pub took: Duration,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(each, _)| each.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// Reads `Retry-After`: seconds, which some services give with a fraction, or a date.
    pub fn retry_after(&self, now: Time) -> Option<Duration> {
        let header = self.header("retry-after")?.trim();
        // A header that was sent twice can arrive as `30, 30`.
        let wait = match header.split(',').next()?.parse::<f64>() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds.clamp(0.0, LONGEST_RETRY_AFTER.as_secs_f64())).ok()?,
            Err(_) => match httpdate::parse_http_date(header) {
                Ok(date) => Time::from(date).since(now),
                Err(_) => Time(header.parse::<jiff::Timestamp>().ok()?.as_millisecond()).since(now),
            },
        };
        Some(wait.min(LONGEST_RETRY_AFTER))
    }
}

impl Reply {
    pub fn text(&self) -> Cow<'_, str> {
        charset::of_bytes(&self.body.0, self.content_type.as_deref()).decode(&self.body.0).0
    }

    /// The content type in lower case, without its parameters.
    pub fn media_type(&self) -> String {
        media_type(self.content_type.as_deref())
    }

    /// Whether it is a PDF, an image or the like, which is no place for a refusal.
    pub fn is_file(&self) -> bool {
        let media_type = self.media_type();
        let textual =
            ["text/", "multipart/", "json", "/xml", "+xml", "form-urlencoded", "hl7", "graphql", "javascript"];
        let signatures: [&[u8]; 5] = [b"%PDF-", b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"PK\x03\x04"];
        let is_gzip = self.body.0.starts_with(b"\x1f\x8b");
        signatures.iter().any(|signature| self.body.0.starts_with(signature))
            || (media_type.contains('/') && !is_gzip && !textual.iter().any(|kind| media_type.contains(kind)))
    }

    /// Whether it is cut by an accident, which another call might not meet, and not by our limit.
    pub fn broke_off(&self) -> bool {
        self.cut && self.body.0.len() < READ_BYTES
    }

    pub fn truncate(&mut self, max_bytes: usize) {
        if self.body.0.len() > max_bytes {
            self.body.0.truncate(max_bytes);
            self.cut = true;
        }
    }

    /// `HTTP 409 Conflict`.
    pub fn status_line(&self) -> String {
        let phrase = http::StatusCode::from_u16(self.status).ok().and_then(|status| status.canonical_reason());
        format!("HTTP {} {}", self.status, phrase.unwrap_or_default()).trim_end().to_owned()
    }
}

pub fn media_type(content_type: Option<&str>) -> String {
    content_type.and_then(|header| header.split(';').next()).unwrap_or_default().trim().to_lowercase()
}

/// Whether the bytes behind this text were compressed or binary. A few letters in the wrong charset do not make it so.
pub fn is_garbled(text: &str) -> bool {
    let start = || text.chars().take(512);
    let odd = start().filter(|c| *c == char::REPLACEMENT_CHARACTER || (c.is_control() && !c.is_whitespace())).count();
    start().any(|c| c == '\0') || (odd > 2 && odd * 6 > start().count())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_follows_the_charset_or_the_byte_order_mark() {
        let reply = |content_type: &str, body: &[u8]| Reply {
            content_type: Some(content_type.into()),
            body: Bytes(body.into()),
            ..Reply::default()
        };
        assert_eq!(reply("text/plain; charset=\"ISO-8859-1\"", b"V\xe4xj\xf6").text(), "Växjö");
        for (declared, town) in [("ISO-8859-1", &b"V\xe4xj\xf6"[..]), ("utf-16", "Växjö".as_bytes())] {
            let body = [format!("<?xml version='1.0' encoding='{declared}'?><a>").as_bytes(), town].concat();
            assert!(reply("text/xml", &body).text().ends_with("<a>Växjö"));
        }
        assert_eq!(reply("text/xml", b"\xff\xfeo\0k\0").text(), "ok");
    }

    #[test]
    fn retry_after_is_seconds_or_a_date_and_is_bounded() {
        let now = Time(1_798_876_420_000);
        for (header, seconds) in [
            ("120", Some(120)),
            ("30.0", Some(30)),
            ("30, 30", Some(30)),
            ("Sat, 02 Jan 2027 07:54:10 GMT", Some(30)),
            ("2027-01-02T07:54:10Z", Some(30)),
            ("99999999999999999999999", Some(6 * 3600)),
            ("NaN", None),
            ("soon", None),
        ] {
            let response = Response { headers: vec![("Retry-After".into(), header.into())], ..Response::default() };
            assert_eq!(response.retry_after(now), seconds.map(Duration::from_secs), "{header}");
        }
    }
}
