//! What a reply means for the message, and what it says is wrong.
//!
//! [`mend`] and [`outline`] get a structure out of the reply's text. [`refusal`] looks in that for a no, [`gateway`]
//! judges a 503, [`page`] reads web pages, and [`reason`] finds the complaint.

mod gateway;
mod mend;
mod outline;
mod page;
mod reason;
mod refusal;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::cell::OnceCell;

use self::outline::Outline;
use self::refusal::Refusal;
use crate::config::{Auth, Outcome, Rule, Step};
use crate::destination::Meaning;
use crate::destination::http::reply::{Response, is_garbled};
use nixie_document::{Document, Format, Path};

/// A reply's text, parsed only if something asks.
pub struct ParsedReply<'a> {
    response: &'a Response,
    /// What was posted, so that an echo of it is not taken for the service's own words.
    sent: &'a str,
    text: Cow<'a, str>,
    well_formed: OnceCell<Option<String>>,
    outline: OnceCell<Option<Outline>>,
}

impl<'a> ParsedReply<'a> {
    pub fn new(response: &'a Response, sent: &'a str) -> ParsedReply<'a> {
        ParsedReply {
            response,
            sent,
            text: response.reply.text(),
            well_formed: OnceCell::new(),
            outline: OnceCell::new(),
        }
    }

    fn status(&self) -> u16 {
        self.response.reply.status
    }

    fn well_formed(&self) -> Option<&str> {
        self.well_formed.get_or_init(|| mend::well_formed(&self.response.reply, &self.text)).as_deref()
    }

    fn document(&self) -> Option<Document<'_>> {
        Document::parse(self.well_formed()?).ok()
    }

    fn outline(&self) -> Option<&Outline> {
        self.outline.get_or_init(|| Outline::of(self.well_formed().filter(|_| !self.is_web_page())?)).as_ref()
    }

    fn is_web_page(&self) -> bool {
        page::is_page(self.well_formed().unwrap_or(&self.text))
    }

    pub fn is_readable(&self) -> bool {
        self.well_formed().is_some()
    }

    pub fn value(&self, path: &Path) -> Option<String> {
        self.document()?.first(path)
    }

    pub fn meaning(&self, step: &Step) -> Meaning {
        let mut rules_could_read = true;
        for rule in step.rules.iter().filter(|rule| rule.covers(self.status())) {
            match (self.holds(rule), rule.outcome) {
                (Some(true), Outcome::Delivered) => return Meaning::Delivered,
                (Some(true), Outcome::Rejected) => return Meaning::Rejected,
                (Some(true), Outcome::Retry) if self.status() == 401 => return Meaning::Unauthorized,
                (Some(true), Outcome::Retry) => return Meaning::NotApplied,
                (Some(true), Outcome::Unknown) => return Meaning::Unknown,
                (Some(false), _) => {}
                (None, _) => rules_could_read = false,
            }
        }
        let is_signed = matches!(step.auth, Some(Auth::Sigv4 { .. }));
        let fault = || self.outline().and_then(refusal::fault);
        match self.status() {
            200..=299 => match self.refusal() {
                Some(Refusal::NothingApplied) => Meaning::Rejected,
                Some(Refusal::MaybeApplied) => Meaning::Refused,
                None if rules_could_read && self.could_show_a_refusal() => Meaning::Delivered,
                None if rules_could_read && !self.response.reply.broke_off() => Meaning::Refused,
                None => Meaning::Unknown,
            },
            401 => Meaning::Unauthorized,
            _ if self.outline().and_then(refusal::fault_class) == Some("FailedAuthentication") => Meaning::Unauthorized,
            // AWS refuses a signature or a role with 403, and names its own errors in this header.
            403 if is_signed && self.response.header("x-amzn-errortype").is_some() => Meaning::Unauthorized,
            408 | 425 | 429 => Meaning::NotApplied,
            _ if gateway::wants_client_certificate(self) => Meaning::NotApplied,
            409 if fault() == Some(Refusal::NothingApplied) => Meaning::Conflict,
            _ if fault() == Some(Refusal::NothingApplied) => Meaning::Rejected,
            503 if !gateway::may_have_passed_on(self) => Meaning::NotApplied,
            _ if self.outline().is_some_and(|outline| outline.soap_fault().is_some()) => Meaning::Unknown,
            409 => Meaning::Conflict,
            301 | 307 | 308 | 400..=499 => Meaning::Rejected,
            _ => Meaning::Unknown,
        }
    }

    /// That of the first rule that holds, unless one before it cannot tell.
    pub fn by_rules(&self, rules: &[Rule]) -> Option<Outcome> {
        let mut verdicts =
            rules.iter().filter(|rule| rule.covers(self.status())).map(|rule| (self.holds(rule), rule.outcome));
        verdicts.find(|(holds, _)| *holds != Some(false)).and_then(|(holds, outcome)| holds.map(|_| outcome))
    }

    /// `None` when the body is not something that the rule can be asked about.
    fn holds(&self, rule: &Rule) -> Option<bool> {
        if rule.contains.as_ref().is_some_and(|wanted| !self.text.contains(wanted)) {
            return (!self.response.reply.cut).then_some(false);
        }
        let Some(path) = &rule.path else { return Some(true) };
        let values = self.document()?.try_values(path).ok()?;
        // A proxy's or a login page can be well-formed, and still says nothing about the message.
        if values.is_empty() && self.is_web_page() {
            return None;
        }
        Some(values.iter().any(|value| rule.equals.as_ref().is_none_or(|wanted| value.trim() == wanted)))
    }

    /// The no that a 2xx holds.
    fn refusal(&self) -> Option<Refusal> {
        match self.outline() {
            // Lambda's Invoke answers 200 for a function that failed.
            _ if self.response.header("x-amz-function-error").is_some() => Some(Refusal::MaybeApplied),
            _ if self.text.trim() == self.sent.trim() => None,
            Some(outline) => refusal::in_outline(outline, self.status(), self.sent),
            None if self.is_web_page() => page::turns_away(&self.text).then_some(Refusal::MaybeApplied),
            None => refusal::in_text(&self.text).map(|_| Refusal::MaybeApplied),
        }
    }

    /// Whether a 2xx came through well enough that a refusal in it would have been seen.
    fn could_show_a_refusal(&self) -> bool {
        let reply = &self.response.reply;
        let media_type = reply.media_type();
        let looks_structured = match Format::of(&self.text) {
            Format::Json => {
                !self.text.trim_start().strip_prefix('[').is_some_and(|r| r.starts_with(char::is_alphanumeric))
            }
            // PHP calls everything HTML, whose own tags are never in mixed case. `<id@host>` names an email.
            Format::Xml => {
                let tag = self.text.trim_start().split(['<', '>', ' ']).nth(1).unwrap_or_default();
                let is_mixed = tag.contains(char::is_uppercase) && tag.contains(char::is_lowercase);
                !self.is_web_page() && !tag.contains('@') && (media_type != "text/html" || is_mixed || tag == "?xml")
            }
            Format::Text => media_type == "multipart/related",
        };
        match () {
            () if self.outline().is_some() => !reply.cut,
            () if reply.is_file() && Format::of(&self.text) == Format::Text => true,
            () if reply.cut || is_garbled(&self.text) => false,
            // A 207 says only that the parts have statuses of their own.
            () if self.status() == 207 => media_type.starts_with("multipart/"),
            () => !looks_structured || self.text.trim() == self.sent.trim(),
        }
    }

    /// The complaint, whole: credentials are masked before it is clipped to a line.
    pub fn reason(&self, step: &Step) -> String {
        let named = step.reason.as_ref().and_then(|path| self.value(path));
        named.filter(|text| !text.trim().is_empty()).unwrap_or_else(|| reason::of(self))
    }
}
