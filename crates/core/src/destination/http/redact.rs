//! Takes credentials out of what a service says, however it spelled them.
//!
//! Services mix escapes freely, and nest them: JSON in JSON, a URL in HTML. So both the text and each credential are
//! unescaped a layer at a time, and a match at any layer masks the bytes that it came from. They also clip what they
//! echo, so any telling piece of a credential is masked too.

use std::collections::HashMap;
use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};

use crate::destination::http::reply::{Reply, is_garbled};
use crate::wire::content::Bytes;

const MASK: &str = "[redacted]";
const LAYERS: usize = 4;
/// The shortest piece of a credential that is masked.
const PIECE: usize = 8;
/// A piece that could be an ordinary word must be this long.
const WORDLIKE_PIECE: usize = 12;
const ENTITIES: [(&str, char); 8] = [
    ("amp", '&'),
    ("lt", '<'),
    ("gt", '>'),
    ("quot", '"'),
    ("apos", '\''),
    ("sol", '/'),
    ("plus", '+'),
    ("equals", '='),
];

#[derive(Default)]
pub struct Redactor {
    spellings: Option<AhoCorasick>,
    /// In lower case, each with whether it could be an ordinary word.
    pieces: HashMap<[u8; PIECE], bool>,
}

impl Redactor {
    pub fn new<'a>(credentials: impl IntoIterator<Item = &'a str>) -> Redactor {
        let (mut all, mut pieces) = (Vec::new(), HashMap::new());
        for (at, spelling) in credentials.into_iter().flat_map(|secret| encodings(secret).into_iter().enumerate()) {
            // Servers that read Basic credentials as Latin-1 echo them so, whatever their reply's charset.
            all.extend(spelling.chars().map(|character| u8::try_from(character).ok()).collect::<Option<Vec<_>>>());
            for Layer { bytes, .. } in Layer::all_of(spelling.as_bytes()) {
                // Hex and base64 take more characters for the same bytes, so every fourth piece is enough.
                for piece in bytes.array_windows::<PIECE>().step_by(if at == 0 { 1 } else { 4 }) {
                    let is_wordlike = piece[1..].iter().all(|byte| byte.is_ascii_lowercase() || b" -_".contains(byte));
                    pieces.insert(piece.map(|byte| byte.to_ascii_lowercase()), at == 0 && is_wordlike);
                }
                all.push(bytes);
            }
        }
        all.retain(|each| !each.is_empty());
        all.sort();
        all.dedup();
        // Case is ignored because hex comes in both, and some services fold what they echo.
        let built =
            AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).ascii_case_insensitive(true).build(&all);
        Redactor { spellings: Some(built.expect("a few short patterns always fit")), pieces }
    }

    /// Each run of overlapping pieces that is more than a word.
    fn runs_of_pieces(&self, bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
        let mut runs: Vec<(Range<usize>, bool)> = Vec::new();
        for (at, piece) in bytes.array_windows::<PIECE>().enumerate() {
            let Some(&is_wordlike) = self.pieces.get(&piece.map(|byte| byte.to_ascii_lowercase())) else { continue };
            match runs.last_mut() {
                Some((run, all_wordlike)) if at < run.end => {
                    (run.end, *all_wordlike) = (at + PIECE, *all_wordlike && is_wordlike);
                }
                _ => runs.push((at..at + PIECE, is_wordlike)),
            }
        }
        runs.into_iter().filter(|(run, wordlike)| !wordlike || run.len() >= WORDLIKE_PIECE).map(|(run, _)| run)
    }

    fn bytes(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let spellings = self.spellings.as_ref()?;
        let mut found: Vec<Range<usize>> = Vec::new();
        for layer in Layer::all_of(bytes) {
            let hits =
                spellings.find_iter(&layer.bytes).map(|hit| hit.range()).chain(self.runs_of_pieces(&layer.bytes));
            found.extend(hits.map(|hit| layer.origin(hit.start)..layer.origin(hit.end)));
        }
        found.sort_by_key(|range| range.start);
        let (mut clean, mut done) = (Vec::new(), 0);
        for range in &found {
            if range.start >= done {
                clean.extend([&bytes[done..range.start], MASK.as_bytes()].concat());
            }
            done = done.max(range.end);
        }
        (!found.is_empty()).then(|| [&clean, &bytes[done..]].concat())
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
        // What is compressed cannot be searched, and a file or a MIME part can be compressed inside.
        let text = reply.text();
        let text = text.trim_end_matches('\0');
        let has_binary_part = text.contains('\0') || text.matches(char::REPLACEMENT_CHARACTER).count() > 16;
        if is_garbled(text) || has_binary_part {
            let note = "The reply is not text, so it could not be checked for credentials and is not kept";
            return Reply { body: Bytes(note.into()), content_type: None, cut: true, ..reply };
        }
        if let Some(clean) = self.bytes(&reply.body.0) {
            reply.body = Bytes(clean);
        }
        // In another charset the credentials show only once decoded. The mark makes later readers take it as UTF-8.
        let decoded = Some(reply.text()).filter(|text| text.as_bytes() != reply.body.0);
        if let Some(clean) = decoded.and_then(|text| self.bytes(text.as_bytes())) {
            reply.body = Bytes(["\u{feff}".as_bytes(), &clean].concat());
        }
        reply
    }
}

/// The secret itself, and what it becomes in hex and base64.
fn encodings(secret: &str) -> Vec<String> {
    let mut all = vec![secret.to_owned(), hex::encode(secret)];
    for engine in [&BASE64_STANDARD, &BASE64_URL_SAFE] {
        all.push(engine.encode(secret));
        // Inside longer base64 the secret starts at any of three offsets, and shares its edge characters.
        for offset in 0..3usize {
            let encoded = engine.encode([&[0; 2][..offset], secret.as_bytes()].concat());
            let own = encoded.get((offset * 4).div_ceil(3)..(offset + secret.len()) * 4 / 3).unwrap_or_default();
            all.extend((own.len() >= 4).then(|| own.to_owned()));
        }
    }
    all
}

/// Text with some layers of escapes undone.
struct Layer {
    bytes: Vec<u8>,
    /// Where each byte, and the end, was in the first layer. Empty in that layer itself.
    origins: Vec<u32>,
}

impl Layer {
    fn all_of(bytes: &[u8]) -> impl Iterator<Item = Layer> {
        std::iter::successors(Some(Layer { bytes: bytes.into(), origins: Vec::new() }), Layer::unescaped)
            .take(LAYERS + 1)
    }

    fn origin(&self, at: usize) -> usize {
        self.origins.get(at).map_or(at, |origin| *origin as usize)
    }

    /// `None` when there is nothing left to undo.
    fn unescaped(&self) -> Option<Layer> {
        self.bytes.iter().any(|byte| b"%\\&+".contains(byte)).then_some(())?;
        let (mut next, mut at) = (Layer { bytes: Vec::with_capacity(self.bytes.len()), origins: Vec::new() }, 0);
        while let rest @ [first, ..] = &self.bytes[at..] {
            let length = match (first, escaped_character(rest)) {
                (_, Some((character, length))) => {
                    next.bytes.extend(character.encode_utf8(&mut [0; 4]).bytes());
                    length
                }
                (b'%', _) => {
                    let byte = number(rest.get(1..3), 16);
                    next.bytes.push(byte.map_or(b'%', |byte| byte as u8));
                    byte.map_or(1, |_| 3)
                }
                _ => {
                    next.bytes.push(*first);
                    1
                }
            };
            next.origins.resize(next.bytes.len(), self.origin(at) as u32);
            at += length;
        }
        next.origins.push(self.origin(at) as u32);
        (next.bytes != self.bytes).then_some(next)
    }
}

fn number(digits: Option<&[u8]>, radix: u32) -> Option<u32> {
    u32::from_str_radix(str::from_utf8(digits?).ok().filter(|digits| !digits.starts_with('+'))?, radix).ok()
}

/// The character that the text starts by escaping, and the escape's length.
fn escaped_character(text: &[u8]) -> Option<(char, usize)> {
    match text {
        [b'+', ..] => Some((' ', 1)),
        [b'\\', b'u', ..] => {
            let unit =
                |at: usize| number(text.get(at + 2..at + 6).filter(|_| text[at] == b'\\'), 16).map(|unit| unit as u16);
            let character = char::decode_utf16([unit(0)?].into_iter().chain(unit(6))).next()?.ok()?;
            Some((character, character.len_utf16() * 6))
        }
        [b'\\', b'x', ..] => Some((char::from_u32(number(text.get(2..4), 16)?)?, 4)),
        [b'\\', mark, ..] if mark.is_ascii_punctuation() => Some((char::from(*mark), 2)),
        [b'&', rest @ ..] => {
            let name = &rest[..rest.iter().take(10).position(|byte| *byte == b';')?];
            let character = match name {
                [b'#', b'x' | b'X', digits @ ..] => char::from_u32(number(Some(digits), 16)?),
                [b'#', digits @ ..] => char::from_u32(number(Some(digits), 10)?),
                _ => ENTITIES.iter().find(|(each, _)| each.as_bytes() == name).map(|(_, character)| *character),
            };
            Some((character?, name.len() + 2))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PASSWORD: &str = "p&ss/\"wörd+ 9=";

    #[test]
    fn every_mix_of_escapes_is_masked() {
        let redactor = Redactor::new([PASSWORD]);
        for echo in [
            PASSWORD,
            "p&amp;ss&#x2F;&quot;w&#246;rd&#43; 9=",
            "p&amp;amp;ss/&amp;quot;wörd+ 9=",
            r#"p&ss\/\"w\u00f6rd+ 9="#,
            r#"p\\u0026ss/\\\"w\\u00F6rd+ 9="#,
            r#"p&ss/"w\xf6rd+ 9="#,
            "p%26ss/%22w%C3%B6rd%2B%209%3D",
            "p%26ss%2f%22w%c3%b6rd%2B+9%3D",
            "p%2526ss/%2522w%25C3%25B6rd%252B%25209%253D",
            &BASE64_STANDARD.encode(PASSWORD).replace('=', "%3D"),
        ] {
            assert_eq!(redactor.text(&format!("a%20b &lt; {echo}, é")), "a%20b &lt; [redacted], é", "{echo}");
        }
        for prefix in ["", "u:", "me:", "user:"] {
            assert!(redactor.text(&BASE64_STANDARD.encode(format!("{prefix}{PASSWORD} and more"))).contains(MASK));
        }
    }

    #[test]
    fn a_credential_that_looks_escaped_is_masked_too() {
        let redactor = Redactor::new(["41%42&lt;\\/😀"]);
        assert_eq!(redactor.text(r"100%41%42&lt;\/😀 41%2542&amp;lt;\\/\ud83d\ude00"), "100%[redacted] [redacted]");
    }

    #[test]
    fn a_reply_in_another_charset_is_masked_and_a_compressed_one_is_not_kept() {
        let redacted = |body: Vec<u8>| Redactor::new([PASSWORD]).reply(Reply { body: Bytes(body), ..Reply::default() });
        let utf16 = format!("\u{feff}bad {PASSWORD}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(redacted(utf16).text(), "bad [redacted]");
        assert_eq!(redacted(b"bad p&ss/\"w\xf6rd+ 9=\0".into()).text(), "bad [redacted]\0");
        let (gzip, zlib) = (&b"\x1f\x8b\x08"[..], &b"x\x9cKJLQ(P+.\xd6W*?\xbc\xad(E[\xc1\xd2\x16\x00<\xd3\x06?"[..]);
        for compressed in [gzip, zlib, &zlib[2..zlib.len() - 4]] {
            assert!(redacted(compressed.into()).text().ends_with("is not kept"));
        }
    }

    #[test]
    fn a_clipped_echo_is_masked_and_a_word_that_a_password_holds_is_not() {
        let token = "sk_live_4eC39HqLyjWDarjtT1zdp7dc";
        let redactor = Redactor::new([token, "clinical-operations-7"]);
        for piece in [&token[..12], &token[..token.len() - 1], &token[20..], &token[9..17], "clinical-operatio"] {
            assert_eq!(redactor.text(&format!("Bad token {piece}…")), "Bad token [redacted]…");
        }
        assert!(redactor.text(&BASE64_STANDARD.encode(token)[..24]).starts_with(MASK));
        assert_eq!(redactor.text("clinical data for operations"), "clinical data for operations");
    }

    #[test]
    fn a_reply_with_nothing_to_hide_is_untouched() {
        let reply = Reply { body: Bytes(b"V\xe4xj\xf6 %4 \\u12 &#; \\".into()), ..Reply::default() };
        assert_eq!(Redactor::new([PASSWORD]).reply(reply.clone()), reply);
    }
}
