//! Takes credentials out of what a service says, however it spelled them.

use aho_corasick::{AhoCorasick, MatchKind};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::content::Bytes;
use crate::reply::Reply;

const MASK: &str = "[redacted]";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Default)]
pub struct Redactor {
    spellings: Option<AhoCorasick>,
}

impl Redactor {
    pub fn new<'a>(credentials: impl IntoIterator<Item = &'a str>) -> Redactor {
        let mut all: Vec<_> = credentials.into_iter().flat_map(spellings).filter(|each| !each.is_empty()).collect();
        all.sort();
        all.dedup();
        // Case is ignored because hex escapes come in both, and some services fold what they echo.
        let built =
            AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).ascii_case_insensitive(true).build(&all);
        Redactor { spellings: Some(built.expect("a few short patterns always fit")) }
    }

    fn bytes(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let spellings = self.spellings.as_ref().filter(|spellings| spellings.is_match(bytes))?;
        Some(spellings.replace_all_bytes(bytes, &vec![MASK; spellings.patterns_len()]))
    }

    pub fn text(&self, text: &str) -> String {
        self.bytes(text.as_bytes())
            .map_or_else(|| text.to_owned(), |clean| String::from_utf8_lossy(&clean).into_owned())
    }

    /// A reply with nothing to hide keeps its exact bytes.
    pub fn reply(&self, mut reply: Reply) -> Reply {
        if self.spellings.is_none() {
            return reply;
        }
        reply.content_type = reply.content_type.map(|header| self.text(&header));
        if let Some(clean) = self.bytes(&reply.body.0) {
            reply.body = Bytes(clean);
        }
        // In another charset the credentials show only once decoded. The mark makes later readers take it as UTF-8.
        if let Some(clean) = self.bytes(reply.text().as_bytes()).filter(|_| reply.text().as_bytes() != reply.body.0) {
            reply.body = Bytes(["\u{feff}".as_bytes(), &clean].concat());
        }
        reply
    }
}

fn spellings(secret: &str) -> Vec<String> {
    let json = serde_json::Value::from(secret).to_string();
    let json = &json[1..json.len() - 1];
    let unicode_escaped = |escapes: fn(char) -> bool| {
        let escape =
            |c: char| c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect::<String>();
        json.chars().map(|c| if escapes(c) { escape(c) } else { c.to_string() }).collect::<String>()
    };
    let markup = secret.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let mut all = vec![
        secret.to_owned(),
        json.to_owned(),
        json.replace('/', "\\/"),
        unicode_escaped(|c| !c.is_ascii()),
        unicode_escaped(|c| "<>&".contains(c)),
        unicode_escaped(|c| "<>&='".contains(c)),
        unicode_escaped(|c| !c.is_ascii() || "<>&'+".contains(c)),
        markup.clone(),
        utf8_percent_encode(secret, NON_ALPHANUMERIC).to_string(),
        utf8_percent_encode(secret, RESERVED).to_string(),
        url::form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
        hex::encode(secret),
    ];
    for apostrophe in ["'", "&apos;", "&#39;", "&#x27;"] {
        all.extend(["&quot;", "&#34;"].map(|quote| markup.replace('"', quote).replace('\'', apostrophe)));
    }
    for engine in [&BASE64_STANDARD, &BASE64_URL_SAFE] {
        all.push(engine.encode(secret));
        // Inside longer base64 the secret starts at any of three offsets, and shares its edge characters.
        for offset in 0..3usize {
            let encoded = engine.encode([&[0; 2][..offset], secret.as_bytes()].concat());
            let own = encoded.get((offset * 4).div_ceil(3)..(offset + secret.len()) * 4 / 3).unwrap_or_default();
            all.extend((own.len() >= 4).then(|| [own.to_owned(), own.replace('/', "\\/")]).into_iter().flatten());
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    const PASSWORD: &str = "p&ss/\"wörd<9";

    #[test]
    fn every_common_spelling_is_masked() {
        let redactor = Redactor::new([PASSWORD]);
        for echo in [
            PASSWORD,
            "p&amp;ss/&quot;wörd&lt;9",
            r#"p&ss\/\"wörd<9"#,
            r#"p&ss/\"w\u00F6rd<9"#,
            "p%26ss%2f%22w%C3%B6rd%3C9",
            &BASE64_STANDARD.encode(PASSWORD),
        ] {
            assert_eq!(redactor.text(&format!("got {echo}.")), "got [redacted].", "{echo}");
        }
        for prefix in ["", "u:", "me:", "user:"] {
            assert!(redactor.text(&BASE64_STANDARD.encode(format!("{prefix}{PASSWORD} and more"))).contains(MASK));
        }
    }

    #[test]
    fn a_reply_in_another_charset_is_masked_and_still_readable() {
        let utf16 = format!("\u{feff}bad {PASSWORD}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let reply = Redactor::new([PASSWORD]).reply(Reply { body: Bytes(utf16), ..Reply::default() });
        assert_eq!(reply.text(), "bad [redacted]");
    }

    #[test]
    fn a_reply_with_nothing_to_hide_is_untouched() {
        let reply = Reply { body: Bytes(b"\0\x9f\xff\xc3\x28\x80".into()), ..Reply::default() };
        assert_eq!(Redactor::new([PASSWORD]).reply(reply.clone()), reply);
    }
}
