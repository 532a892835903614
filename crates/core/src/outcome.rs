//! What a reply means for the message, and what it says is wrong.

use std::cell::OnceCell;

use serde::{Deserialize, Serialize};

use crate::config::{Rule, Step};
use crate::document::{Document, Format, Path};
use crate::reply::Reply;
use crate::text::one_line;

pub const MAX_REASON_BYTES: usize = 300;

/// Where services commonly put their complaint, most telling first.
const USUAL_REASONS: [&str; 12] = [
    "/Envelope/Body/Fault/faultstring",
    "/Envelope/Body/Fault/Reason/Text",
    "//Message",
    "//message",
    "$.detail",
    "$.error_description",
    "$.error.message",
    "$.message",
    "$.Message",
    "$.errors[0].message",
    "$.error",
    "$.title",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Delivered,
    /// The service refused the data. No retry can help.
    Rejected,
    /// The call was not applied.
    Retry,
    /// The call may have been applied.
    Unknown,
}

/// A reply's text, parsed at most once and only if something asks.
pub struct Reading<'a> {
    reply: &'a Reply,
    text: &'a str,
    document: OnceCell<Option<Document<'a>>>,
}

impl<'a> Reading<'a> {
    pub fn new(reply: &'a Reply, text: &'a str) -> Reading<'a> {
        Reading { reply, text, document: OnceCell::new() }
    }

    fn document(&self) -> Option<&Document<'a>> {
        self.document.get_or_init(|| Document::parse(self.text).ok()).as_ref()
    }

    pub fn is_readable(&self) -> bool {
        self.document().is_some()
    }

    pub fn value(&self, path: &Path) -> Option<String> {
        self.document()?.first(path)
    }

    fn value_at(&self, path: &str) -> Option<String> {
        self.value(&path.parse().ok()?)
    }

    pub fn outcome(&self, rules: &[Rule]) -> Outcome {
        let status = self.reply.status;
        let mut unreadable = false;
        for rule in rules.iter().filter(|rule| rule.covers(status)) {
            match self.holds(rule) {
                Some(true) => return rule.outcome,
                Some(false) => {}
                None => unreadable = true,
            }
        }
        self.soap_fault().unwrap_or(match status {
            200..=299 if unreadable => Outcome::Unknown,
            200..=299 => Outcome::Delivered,
            401 | 408 | 425 | 429 | 503 => Outcome::Retry,
            301 | 307 | 308 | 400..=499 => Outcome::Rejected,
            _ => Outcome::Unknown,
        })
    }

    /// `None` when the body is not something that the rule can be asked about.
    fn holds(&self, rule: &Rule) -> Option<bool> {
        if rule.contains.as_ref().is_some_and(|wanted| !self.text.contains(wanted)) {
            return (!self.reply.cut).then_some(false);
        }
        let Some(path) = &rule.path else { return Some(true) };
        let values = self.document()?.try_values(path).ok()?;
        // A proxy's or a login page can be well-formed, and still says nothing about the message.
        if values.is_empty() && self.is_web_page() {
            return None;
        }
        Some(values.iter().any(|value| rule.equals.as_ref().is_none_or(|wanted| value.trim() == wanted)))
    }

    fn is_web_page(&self) -> bool {
        self.text[..self.text.floor_char_boundary(1024)].to_ascii_lowercase().contains("<html")
    }

    fn soap_fault(&self) -> Option<Outcome> {
        if !self.text.contains("Fault") || !self.text.contains("Envelope") {
            return None;
        }
        if self.document().is_none() {
            // A fault that was cut short or badly escaped is still no success.
            let looks_like_one = ["faultcode>", ":Fault>"].iter().any(|tag| self.text.contains(tag));
            return (looks_like_one && self.reply.status < 300).then_some(Outcome::Unknown);
        }
        self.value_at("/Envelope/Body/Fault")?;
        let code = self
            .value_at("/Envelope/Body/Fault/faultcode")
            .or_else(|| self.value_at("/Envelope/Body/Fault/Code/Value"));
        let code = code.unwrap_or_default();
        let class = code.trim().rsplit(':').next().and_then(|local| local.split('.').next());
        Some(if matches!(class, Some("Client" | "Sender")) { Outcome::Rejected } else { Outcome::Unknown })
    }

    /// One line for the list of failures.
    pub fn reason(&self, step: &Step) -> String {
        let said =
            |value: Option<String>| value.map(|text| one_line(&text, MAX_REASON_BYTES)).filter(|line| !line.is_empty());
        let usual = || USUAL_REASONS.iter().find_map(|path| said(self.value_at(path)));
        let whole = || match Format::of(self.text) {
            _ if self.text.chars().take(512).any(|c| c == '\0' || c == char::REPLACEMENT_CHARACTER) => None,
            // Error pages start their title with the status, which is shown beside the reason anyway.
            _ if self.is_web_page() => said(page_title(self.text))
                .map(|title| title.trim_start_matches(&format!("{} ", self.reply.status)).into()),
            Format::Xml => said(Some(without_tags(self.text))).or_else(|| said(Some(self.text.into()))),
            Format::Json | Format::Text => said(Some(self.text.into())),
        };
        let named = step.reason.as_ref().and_then(|path| said(self.value(path)));
        named.or_else(usual).or_else(whole).unwrap_or_else(|| self.reply.status_line())
    }
}

fn page_title(page: &str) -> Option<String> {
    let lower = page.to_ascii_lowercase();
    let start = lower.find("<title").or_else(|| lower.find("<body"))?;
    let end = lower[start..].find("</title").map_or(page.len(), |length| start + length);
    Some(without_tags(&page[start..end]))
}

fn without_tags(markup: &str) -> String {
    markup.split('<').filter_map(|piece| Some(piece.split_once('>')?.1)).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::Outcome::*;
    use super::*;
    use crate::config::Config;
    use crate::content::Bytes;

    fn judge(settings: &str, status: u16, body: &str) -> (Outcome, String) {
        let config = Config::parse(&format!("[routes.a]\ntypes = [\"A\"]\nurl = \"http://x/\"\n{settings}")).unwrap();
        let step = &config.routes["a"].steps[0];
        let reply = Reply { status, body: Bytes(body.into()), ..Reply::default() };
        let reading = Reading::new(&reply, body);
        (reading.outcome(&step.rules), reading.reason(step))
    }

    fn soap(fault: &str) -> String {
        format!("<s:Envelope xmlns:s='urn:soap'><s:Body><s:Fault>{fault}</s:Fault></s:Body></s:Envelope>")
    }

    #[test]
    fn statuses_have_their_default_outcomes() {
        for (outcome, statuses) in [
            (Delivered, &[200, 201, 204][..]),
            (Rejected, &[301, 307, 308, 400, 403, 404, 409, 422]),
            (Retry, &[401, 408, 425, 429, 503]),
            (Unknown, &[302, 303, 500, 502, 504, 599]),
        ] {
            assert!(statuses.iter().all(|status| judge("", *status, "").0 == outcome), "{outcome:?}");
        }
    }

    #[test]
    fn a_soap_fault_outranks_its_status() {
        let client = soap("<faultcode>s:Client.Auth</faultcode><faultstring>No such site</faultstring>");
        assert_eq!(judge("", 500, &client), (Rejected, "No such site".into()));
        assert_eq!(judge("", 200, &soap("<s:Code><s:Value>s:Sender</s:Value></s:Code>")).0, Rejected);
        assert_eq!(judge("", 200, &soap("<faultcode>s:Server</faultcode>")).0, Unknown);
        assert_eq!(judge("", 200, &soap("<faultcode>s:Server</faultcode> R & D")).0, Unknown);
    }

    #[test]
    fn rules_come_first_and_in_order() {
        let rules = r#"rules = [
            { status = 403, contains = "token expired", outcome = "retry" },
            { status = ["4xx", 500], outcome = "unknown" }]"#;
        assert_eq!(judge(rules, 403, "your token expired").0, Retry);
        assert_eq!(judge(rules, 403, "no").0, Unknown);
        assert_eq!(judge(rules, 200, "token expired").0, Delivered);
    }

    #[test]
    fn a_success_that_the_path_rules_cannot_read_is_unknown() {
        let rules = r#"rules = [{ path = "/Response/@Ok", equals = 0, outcome = "rejected" }]"#;
        assert_eq!(judge(rules, 200, "<Response Ok='0'/>").0, Rejected);
        assert_eq!(judge(rules, 200, "<Response Ok='1'/>").0, Delivered);
        for body in ["", "{\"Ok\":1}", "<Response Ok='1'", "<html><body>Sign in</body></html>"] {
            assert_eq!(judge(rules, 200, body).0, Unknown, "{body}");
        }
        assert_eq!(judge(rules, 409, "").0, Rejected);
    }

    #[test]
    fn every_kind_of_reply_gives_a_reason() {
        for (settings, body, reason) in [
            ("reason = \"/R/@Why\"", "<R Why='Taken'>other</R>", "Taken"),
            ("", r#"{"error":{"message":"Bad\ncode"}}"#, "Bad code"),
            ("", "<!DOCTYPE html><HTML><title>409 Gateway down</title><p>x", "Gateway down"),
            ("", "<e><why>No</why> <what>site</what></e>", "No site"),
            ("", "", "HTTP 409 Conflict"),
            ("", "\0\u{fffd}", "HTTP 409 Conflict"),
        ] {
            assert_eq!(judge(settings, 409, body).1, reason);
        }
    }
}
