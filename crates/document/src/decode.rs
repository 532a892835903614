//! Turns written text into the text it stands for, and can remember where each part was written.

use std::{collections::HashMap, ops::Range};

use xmlparser::XmlCharExt;

use super::{
    escape::{CDATA_END, CDATA_START},
    limits,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Text,
    Attribute,
    Cdata,
}

#[derive(Debug, Default)]
pub(super) struct Decoded {
    pub text: String,
    pieces: Option<Vec<Piece>>,
}

#[derive(Debug)]
struct Piece {
    decoded_start: usize,
    written: Range<usize>,
    /// Written as it reads, so offsets within it carry over. An escape has only a start and an end.
    is_verbatim: bool,
    in_cdata: bool,
}

/// Where a range of decoded text was written.
pub(super) struct Origin {
    pub span: Range<usize>,
    pub starts_in_cdata: bool,
    pub ends_in_cdata: bool,
}

impl Decoded {
    pub fn with_origins() -> Self {
        Self { text: String::new(), pieces: Some(Vec::new()) }
    }

    pub fn origin(&self, range: Range<usize>) -> Origin {
        let pieces = self.pieces.as_deref().unwrap_or_default();
        let piece_at = |offset| &pieces[pieces.partition_point(|piece| piece.decoded_start <= offset) - 1];
        let carried_over = |piece: &Piece, offset: usize| piece.written.start + offset - piece.decoded_start;
        let first = piece_at(range.start);
        let start = if first.is_verbatim { carried_over(first, range.start) } else { first.written.start };
        if range.is_empty() {
            return Origin { span: start..start, starts_in_cdata: first.in_cdata, ends_in_cdata: first.in_cdata };
        }
        let last = piece_at(range.end - 1);
        let end = if last.is_verbatim { carried_over(last, range.end) } else { last.written.end };
        Origin { span: start..end, starts_in_cdata: first.in_cdata, ends_in_cdata: last.in_cdata }
    }

    /// Takes text that the parser has accepted.
    pub fn push_xml(&mut self, raw: &str, base: usize, place: Place, entities: &Entities<'_>) {
        let mut at = 0;
        while at < raw.len() {
            let (rest, decoded_start) = (&raw[at..], self.text.len());
            let plain = rest.bytes().position(|byte| is_special(byte, place)).unwrap_or(rest.len());
            let len = match rest.as_bytes()[0] {
                _ if plain > 0 => {
                    self.text.push_str(&rest[..plain]);
                    plain
                }
                b'<' => {
                    let end = rest.find(CDATA_END).unwrap_or(rest.len());
                    self.push_xml(&rest[CDATA_START.len()..end], base + at + CDATA_START.len(), Place::Cdata, entities);
                    at += end + CDATA_END.len();
                    continue;
                }
                b'&' => entities.expand(rest, place, &mut { limits::ENTITY_BYTES }, &mut self.text).unwrap_or(1),
                _ => {
                    self.text.push(if place == Place::Attribute { ' ' } else { '\n' });
                    if rest.starts_with("\r\n") { 2 } else { 1 }
                }
            };
            self.note(decoded_start, base + at..base + at + len, plain > 0, place == Place::Cdata);
            at += len;
        }
    }

    /// Takes the inside of a string that the parser has accepted.
    pub fn push_json(&mut self, raw: &str, base: usize) {
        let mut at = 0;
        while at < raw.len() {
            let (rest, decoded_start) = (&raw[at..], self.text.len());
            let plain = rest.find('\\').unwrap_or(rest.len());
            let len = if plain > 0 {
                self.text.push_str(&rest[..plain]);
                plain
            } else {
                let (character, len) = json_escape(rest).unwrap_or((char::REPLACEMENT_CHARACTER, 1));
                self.text.push(character);
                len
            };
            self.note(decoded_start, base + at..base + at + len, plain > 0, false);
            at += len;
        }
    }

    fn note(&mut self, decoded_start: usize, written: Range<usize>, is_verbatim: bool, in_cdata: bool) {
        if let Some(pieces) = &mut self.pieces {
            pieces.push(Piece { decoded_start, written, is_verbatim, in_cdata });
        }
    }
}

fn is_special(byte: u8, place: Place) -> bool {
    match place {
        Place::Text => matches!(byte, b'&' | b'<' | b'\r'),
        Place::Attribute => matches!(byte, b'&' | b'\t' | b'\r' | b'\n'),
        Place::Cdata => byte == b'\r',
    }
}

fn json_escape(text: &str) -> Option<(char, usize)> {
    let unit = |at: usize| u16::from_str_radix(text.get(at..at + 4)?, 16).ok();
    let character = match *text.as_bytes().get(1)? {
        b'u' => {
            let character = char::decode_utf16([unit(2)?].into_iter().chain(unit(8))).next()?.ok()?;
            return Some((character, 6 * character.len_utf16()));
        }
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        other => other.into(),
    };
    Some((character, 2))
}

/// What a DOCTYPE declares. External entities are never fetched: a reference to one reads as it is written.
#[derive(Debug, Default)]
pub(super) struct Entities<'a> {
    replacements: HashMap<&'a str, Option<String>>,
    pub has_external_subset: bool,
}

impl<'a> Entities<'a> {
    pub fn declare(&mut self, name: &'a str, value: Option<&str>) {
        self.replacements.entry(name).or_insert_with(|| value.map(replace_character_references));
    }

    /// Appends what the reference at the start of `text` stands for, and returns its written length.
    pub fn expand(&self, text: &str, place: Place, allowance: &mut usize, out: &mut String) -> Result<usize, String> {
        self.expand_within(text, place, 0, allowance, out)
    }

    fn expand_within(
        &self,
        text: &str,
        place: Place,
        depth: usize,
        allowance: &mut usize,
        out: &mut String,
    ) -> Result<usize, String> {
        let name = reference_name(text).ok_or("a lone & must be written as &amp;")?;
        let len = name.len() + 2;
        if let Some(character) = predefined(name).or_else(|| numbered(name)) {
            out.push(character);
            return Ok(len);
        }
        let mut rest = match self.replacements.get(name) {
            _ if name.starts_with('#') => return Err(format!("&{name}; is not a character that XML allows")),
            Some(Some(replacement)) => replacement.as_str(),
            None if !self.has_external_subset => return Err(format!("the entity &{name}; is not declared")),
            _ => {
                out.push_str(&text[..len]);
                return Ok(len);
            }
        };
        *allowance = (allowance.checked_sub(rest.len()).filter(|_| depth < limits::ENTITY_NESTING))
            .ok_or_else(|| format!("the entity &{name}; expands beyond the limit on size or nesting"))?;
        while let Some(character) = rest.chars().next() {
            let mut taken = character.len_utf8();
            match character {
                '&' => taken = self.expand_within(rest, place, depth + 1, allowance, out)?,
                '<' => return Err(format!("the entity &{name}; holds markup, which nixie does not expand")),
                '\t' | '\r' | '\n' if place == Place::Attribute => out.push(' '),
                _ => out.push(character),
            }
            rest = &rest[taken..];
        }
        Ok(len)
    }
}

/// XML replaces these when an entity is declared, and other references when it is used.
fn replace_character_references(value: &str) -> String {
    let (mut replaced, mut rest) = (String::new(), value);
    while let Some(at) = rest.find('&') {
        replaced.push_str(&rest[..at]);
        let reference = reference_name(&rest[at..]).and_then(|name| Some((numbered(name)?, name.len() + 2)));
        let (character, len) = reference.unwrap_or(('&', 1));
        replaced.push(character);
        rest = &rest[at + len..];
    }
    replaced + rest
}

fn reference_name(text: &str) -> Option<&str> {
    let rest = text.strip_prefix('&')?;
    let len = rest.find(|character: char| character != '#' && !character.is_xml_name())?;
    (len > 0 && rest[len..].starts_with(';')).then(|| &rest[..len])
}

fn predefined(name: &str) -> Option<char> {
    Some(match name {
        "amp" => '&',
        "lt" => '<',
        "gt" => '>',
        "quot" => '"',
        "apos" => '\'',
        _ => return None,
    })
}

fn numbered(name: &str) -> Option<char> {
    let digits = name.strip_prefix('#')?;
    let code = digits.strip_prefix('x').map_or_else(|| digits.parse(), |hex| u32::from_str_radix(hex, 16));
    char::from_u32(code.ok()?).filter(XmlCharExt::is_xml_char)
}
