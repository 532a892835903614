//! What a service answered.

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::time::Duration;

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};

use crate::content::Bytes;
use crate::format::is_default;
use crate::time::{HOUR, Time};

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

impl Reply {
    /// By its byte order mark, else by the charset that its content type or XML declaration names, else as UTF-8.
    pub fn text(&self) -> Cow<'_, str> {
        let media_type = self.content_type.as_ref().and_then(|header| header.parse::<mime::Mime>().ok());
        let in_header = media_type.as_ref().and_then(|media| Some(media.get_param("charset")?.as_str()));
        let start = self.body.0.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let declared = || match xmlparser::Tokenizer::from(start).next()? {
            Ok(xmlparser::Token::Declaration { encoding, .. }) => encoding.map(|name| name.as_str()),
            _ => None,
        };
        let charset = in_header.and_then(|name| Encoding::for_label(name.as_bytes()));
        // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
        let charset = charset.or_else(|| Some(Encoding::for_label(declared()?.as_bytes())?.output_encoding()));
        charset.unwrap_or(encoding_rs::UTF_8).decode(&self.body.0).0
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

/// Reads a `Retry-After` header: whole seconds, or a date.
pub fn parse_retry_after(header: &str, now: Time) -> Option<Duration> {
    let wait = match header.trim().parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => Time::from(httpdate::parse_http_date(header.trim()).ok()?).since(now),
    };
    Some(wait.min(LONGEST_RETRY_AFTER))
}

/// Reads `409` or `4xx`.
pub fn parse_status(text: &str) -> Result<RangeInclusive<u16>, String> {
    let range = match text.to_lowercase().strip_suffix("xx") {
        Some(class) => class.parse::<u8>().ok().map(|class| u16::from(class) * 100..=u16::from(class) * 100 + 99),
        None => text.parse().ok().map(|status| status..=status),
    };
    range
        .filter(|range| (100..=999).contains(range.start()))
        .ok_or_else(|| format!("\"{text}\" is not an HTTP status; write one like 409 or 5xx"))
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
        assert_eq!(parse_retry_after("120", now), Some(Duration::from_secs(120)));
        assert_eq!(parse_retry_after("Sat, 02 Jan 2027 07:54:10 GMT", now), Some(Duration::from_secs(30)));
        assert_eq!(parse_retry_after("99999999", now), Some(HOUR * 6));
        assert_eq!(parse_retry_after("soon", now), None);
    }
}
