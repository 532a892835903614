//! Gets well-formed XML or JSON out of a reply that is wrapped, or slightly broken.

use serde::de::IgnoredAny;
use xmlparser::XmlCharExt;

use crate::destination::http::reply::Reply;
use nixie_document::escape::{CDATA_END, CDATA_START};
use nixie_document::{Document, Format};

pub fn well_formed(reply: &Reply, text: &str) -> Option<String> {
    let media_type = reply.media_type();
    let root = (media_type == "multipart/related").then(|| root_part(reply)).flatten();
    let text = root.as_ref().map_or(text.into(), Reply::text);
    let events = || text.lines().filter_map(|line| line.strip_prefix("data:")).collect::<String>();
    let text = if media_type == "text/event-stream" { events().into() } else { text };
    let parses = |text: &String| Document::parse(text).is_ok();
    // Scripts print their warnings ahead of the document.
    let start = match Format::of(&text) {
        Format::Json => Some(0),
        _ if media_type.ends_with("json") => text.find('{'),
        Format::Xml if text.trim_start().starts_with("<br") && text.trim_end().ends_with('}') => text.find('{'),
        Format::Xml => text.find("<?xml").or(Some(0)),
        Format::Text => text.find("<?xml"),
    };
    let mended = || {
        let text = text[start?..].trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        if text.starts_with('<') { xml(text) } else { json(text) }
    };
    Some(text.to_string()).filter(parses).or_else(|| mended().filter(parses))
}

/// The envelope of an MTOM reply, or of SOAP with attachments.
fn root_part(reply: &Reply) -> Option<Reply> {
    let mime = [b"Content-Type: ", reply.content_type.as_ref()?.as_bytes(), b"\r\n\r\n", &reply.body.0].concat();
    let whole = mailparse::parse_mail(&mime).ok()?;
    let header = |part: &mailparse::ParsedMail, name| mailparse::MailHeaderMap::get_first_value(&*part.headers, name);
    let start = whole.ctype.params.get("start");
    let named = whole.subparts.iter().find(|part| start.is_some() && header(part, "Content-ID").as_ref() == start);
    let root = named.or(whole.subparts.first())?;
    let body = crate::wire::content::Bytes(root.get_body_raw().ok()?);
    Some(Reply { content_type: header(root, "Content-Type"), body, ..Reply::default() })
}

/// Drops what follows the root and the characters that XML forbids, and escapes each `&` that starts no reference.
fn xml(text: &str) -> Option<String> {
    let root = text.split('<').find(|tag| tag.starts_with(char::is_alphabetic))?;
    let end_tag = format!("</{}>", root.split([' ', '\t', '\r', '\n', '>', '/']).next()?);
    let text = text.rfind(&end_tag).map_or(text, |at| &text[..at + end_tag.len()]);
    let (mut mended, mut in_cdata) = (String::with_capacity(text.len()), false);
    for (at, character) in text.char_indices() {
        let rest = &text[at..];
        in_cdata = rest.starts_with(CDATA_START) || (in_cdata && !rest.starts_with(CDATA_END));
        match character {
            '&' if !in_cdata && !starts_reference(&rest[1..]) => mended.push_str("&amp;"),
            _ if character.is_xml_char() => mended.push(character),
            _ => mended.push(' '),
        }
    }
    Some(mended)
}

fn starts_reference(text: &str) -> bool {
    let Some((name, _)) = text[..text.floor_char_boundary(10)].split_once(';') else { return false };
    let code = match name.strip_prefix('#') {
        Some(digits) => digits.strip_prefix('x').map_or_else(|| digits.parse(), |hex| u32::from_str_radix(hex, 16)),
        None => return matches!(name, "amp" | "lt" | "gt" | "quot" | "apos"),
    };
    code.ok().and_then(char::from_u32).is_some_and(|character| character.is_xml_char())
}

/// Blanks raw control characters and drops trailing text. Several values in a row become a list.
fn json(text: &str) -> Option<String> {
    let text = text.replace(|c: char| c.is_ascii_control(), " ");
    let mut stream = serde_json::Deserializer::from_str(&text).into_iter::<IgnoredAny>();
    let mut values = Vec::new();
    while Format::of(&text[stream.byte_offset()..]) == Format::Json {
        let start = stream.byte_offset();
        stream.next()?.ok()?;
        values.push(&text[start..stream.byte_offset()]);
    }
    match values[..] {
        [] => None,
        [only] => Some(only.into()),
        _ => Some(format!("[{}]", values.join(","))),
    }
}
