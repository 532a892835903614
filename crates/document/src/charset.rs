//! Text to bytes and back, such that the bytes, the content type and an XML declaration agree.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt::Write;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use xmlparser::{Token, Tokenizer};

use crate::Format;

/// The encoding that the text's XML declaration names.
pub fn declared(text: &str) -> Option<&str> {
    let declaration = text.trim_start_matches('\u{feff}').trim_start().strip_prefix("<?xml")?.split_once("?>")?.0;
    declaration.split_once("encoding")?.1.split(['"', '\'']).nth(1).map(str::trim)
}

pub fn in_content_type(content_type: &str) -> Option<&str> {
    content_type.split(';').skip(1).find_map(charset_parameter)
}

pub fn can_write(label: &str) -> bool {
    Encoding::for_label_no_replacement(label.as_bytes()).is_some()
}

fn charset_parameter(parameter: &str) -> Option<&str> {
    let (name, value) = parameter.split_once('=')?;
    name.trim().eq_ignore_ascii_case("charset").then(|| value.trim().trim_matches('"'))
}

/// As XML and HTTP rank them: the byte order mark, UTF-16's zero bytes, the content type, the declaration, or UTF-8.
pub fn of_bytes(bytes: &[u8], content_type: Option<&str>) -> &'static Encoding {
    let labelled = |label: Option<&str>| Encoding::for_label_no_replacement(label?.as_bytes());
    let start = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    match (Encoding::for_bom(bytes), bytes) {
        (Some((encoding, _)), _) => encoding,
        (_, [0, b' '..=b'~', 0, ..]) => UTF_16BE,
        (_, [b' '..=b'~', 0, _, 0, ..]) => UTF_16LE,
        // What starts with none of those is not UTF-16, whatever it says.
        _ => labelled(content_type.and_then(in_content_type))
            .or(labelled(declared(start)))
            .unwrap_or(UTF_8)
            .output_encoding(),
    }
}

/// A document from a file. Valid UTF-8 is taken byte for byte whatever it declares, since that is what `nixie show` writes.
pub fn read_document(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let encoding = of_bytes(bytes, None);
    match str::from_utf8(bytes) {
        Ok(text) if encoding.is_ascii_compatible() => Some(text.into()),
        _ => Some(encoding.decode_with_bom_removal(bytes)).filter(|(_, malformed)| !malformed).map(|(text, _)| text),
    }
}

/// The bytes of a request's body, and the content type that goes with them. A document's own declaration outranks the
/// route's charset, since the header can be changed to agree and the document cannot.
pub fn encode(text: &str, content_type: &str) -> Result<(Vec<u8>, String), String> {
    let named = in_content_type(content_type);
    let Some(label) = declared(text).or(named) else { return Ok((text.into(), content_type.into())) };
    let encoding = Encoding::for_label_no_replacement(label.as_bytes());
    let unmarked = text.trim_start_matches('\u{feff}');
    let bytes: Vec<u8> = match encoding {
        Some(encoding) if encoding == UTF_8 => text.into(),
        Some(encoding) if encoding == UTF_16LE || encoding == UTF_16BE => {
            let mark = (!label.to_ascii_lowercase().ends_with('e')).then_some(0xfeff);
            let order = if encoding == UTF_16BE { u16::to_be_bytes } else { u16::to_le_bytes };
            mark.into_iter().chain(unmarked.encode_utf16()).flat_map(order).collect()
        }
        Some(encoding) => encoding.encode(&with_references(unmarked, label, encoding)?).0.into(),
        None if unmarked.is_ascii() && !["utf", "ucs"].iter().any(|wide| label.to_lowercase().starts_with(wide)) => {
            unmarked.into()
        }
        None => return Err(format!("nixie cannot write the encoding {label}; declare UTF-8 instead")),
    };
    let is_plain_ascii = bytes.iter().all(|byte| (1..128).contains(byte));
    let agrees = match named {
        Some(named) if named.eq_ignore_ascii_case(label) => true,
        Some(named) => is_plain_ascii && !named.to_lowercase().starts_with("utf-16"),
        None => is_plain_ascii || encoding == Some(UTF_8),
    };
    if agrees {
        return Ok((bytes, content_type.into()));
    }
    let others: Vec<_> = content_type.split(';').filter(|parameter| charset_parameter(parameter).is_none()).collect();
    Ok((bytes, format!("{}; charset={label}", others.join(";"))))
}

/// The text with a character reference for each character that the encoding lacks. XML has them only in text and
/// attribute values.
fn with_references<'a>(text: &'a str, label: &str, encoding: &'static Encoding) -> Result<Cow<'a, str>, String> {
    let mut known = HashMap::new();
    let mut lacks = |c: char| !c.is_ascii() && *known.entry(c).or_insert_with(|| !holds(label, encoding, c));
    let mut lacking = text.char_indices().filter(|(_, c)| lacks(*c)).peekable();
    if lacking.peek().is_none() {
        return Ok(text.into());
    }
    let tokens = Tokenizer::from(if Format::of(text) == Format::Xml { text } else { "" }).map_while(Result::ok);
    let mut values = tokens
        .filter_map(|token| match token {
            Token::Text { text: value } | Token::Attribute { value, .. } => Some(value.range()),
            _ => None,
        })
        .peekable();
    let (mut written, mut done) = (String::with_capacity(text.len()), 0);
    for (at, character) in lacking {
        while values.next_if(|value| value.end <= at).is_some() {}
        if !values.peek().is_some_and(|value| value.contains(&at)) {
            let (line, code) = (text[..at].matches('\n').count() + 1, u32::from(character));
            return Err(format!(
                "line {line} holds \"{character}\" (U+{code:04X}), which {label} cannot hold there; change it, or use UTF-8"
            ));
        }
        _ = write!(written, "{}&#{};", &text[done..at], u32::from(character));
        done = at + character.len_utf8();
    }
    Ok((written + &text[done..]).into())
}

/// encoding_rs follows browsers, which take ASCII and some ISO charsets to mean their Windows supersets. XML parsers do not.
fn holds(label: &str, encoding: &'static Encoding, character: char) -> bool {
    let (label, text) = (label.to_ascii_lowercase(), character.to_string());
    let (bytes, _, unmappable) = encoding.encode(&text);
    let is_ascii = encoding == WINDOWS_1252 && (label.contains("ascii") || label.starts_with("ansi"));
    let is_iso = encoding.name().starts_with("windows-") && !label.contains("125") && !label.contains("874");
    let is_euc = label.contains("2312") || label == "euc-kr";
    let only_in_superset = is_ascii
        || (is_euc && bytes.iter().any(|byte| *byte < 0xa1))
        || (is_iso && bytes[0] < 0xa0 && u32::from(bytes[0]) != u32::from(character));
    !unmappable && !only_in_superset && encoding.decode_without_bom_handling(&bytes).0 == text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn xml(encoding: &str, rest: &str) -> String {
        format!("<?xml version=\"1.0\" encoding=\"{encoding}\"?>{rest}")
    }

    #[test]
    fn bytes_header_and_declaration_agree() {
        let latin = |rest: &[u8]| [xml("ISO-8859-1", "").as_bytes(), rest].concat();
        for (text, content_type, bytes, header) in [
            (
                xml("ISO-8859-1", "<s>Växjö</s>"),
                "text/xml",
                latin(b"<s>V\xe4xj\xf6</s>"),
                "text/xml; charset=ISO-8859-1",
            ),
            (
                xml("ISO-8859-1", "<s>ä</s>"),
                "text/xml;charset=utf-8;a=b",
                latin(b"<s>\xe4</s>"),
                "text/xml;a=b; charset=ISO-8859-1",
            ),
            (xml("ISO-8859-1", "<s a='€'>東</s>"), "text/xml", latin(b"<s a='&#8364;'>&#26481;</s>"), "text/xml"),
            (format!("\u{feff}{}", xml("ISO-8859-1", "<s/>")), "text/xml", latin(b"<s/>"), "text/xml"),
            (xml("US-ASCII", "<s>ä</s>"), "text/xml", xml("US-ASCII", "<s>&#228;</s>").into(), "text/xml"),
            (xml("UTF-8", "<s>ä</s>"), "text/xml", xml("UTF-8", "<s>ä</s>").into(), "text/xml"),
            (
                xml("UTF-8", "<s>ä</s>"),
                "text/xml; charset=latin1",
                xml("UTF-8", "<s>ä</s>").into(),
                "text/xml; charset=UTF-8",
            ),
            (xml("cp850", "<s/>"), "text/xml", xml("cp850", "<s/>").into(), "text/xml"),
            ("Växjö".into(), "text/plain; charset=\"latin1\"", b"V\xe4xj\xf6".into(), "text/plain; charset=\"latin1\""),
            ("€".into(), "text/plain; charset=windows-1252", b"\x80".into(), "text/plain; charset=windows-1252"),
            (
                "<s>¥東</s>".into(),
                "text/xml; charset=Shift_JIS",
                b"<s>&#165;\x93\x8c</s>".into(),
                "text/xml; charset=Shift_JIS",
            ),
            (
                "<s>中國</s>".into(),
                "text/xml; charset=GB2312",
                b"<s>\xd6\xd0&#22283;</s>".into(),
                "text/xml; charset=GB2312",
            ),
            ("ä".into(), "text/plain; charset=utf-16", b"\xff\xfe\xe4\0".into(), "text/plain; charset=utf-16"),
            ("ä".into(), "text/plain; charset=UTF-16BE", b"\0\xe4".into(), "text/plain; charset=UTF-16BE"),
        ] {
            assert_eq!(encode(&text, content_type), Ok((bytes, header.into())), "{text} as {content_type}");
        }
    }

    #[test]
    fn what_cannot_be_encoded_is_named() {
        for rest in ["\n<s><![CDATA[€]]></s>", "\n<s><!-- € --></s>", "<s>€</s>\n<?pi €?>"] {
            let why = encode(&xml("ISO-8859-1", rest), "text/xml").unwrap_err();
            assert!(why.starts_with("line 2 holds \"€\" (U+20AC), which ISO-8859-1 cannot"), "{why}");
        }
        assert!(encode("€", "text/plain; charset=latin1").is_err());
        assert!(encode(&xml("UTF-32", "<s/>"), "text/xml").unwrap_err().contains("cannot write the encoding UTF-32"));
        assert!(encode(&xml("cp850", "<s>ä</s>"), "text/xml").is_err());
    }

    #[test]
    fn a_file_is_read_as_it_is_and_sent_as_it_was() {
        for encoding in ["ISO-8859-1", "UTF-16", "UTF-16BE", "UTF-16LE", "UTF-8"] {
            let text = xml(encoding, "<s>Växjö</s>");
            assert_eq!(read_document(&encode(&text, "text/xml").unwrap().0).unwrap(), text);
            assert_eq!(read_document(text.as_bytes()).unwrap(), text);
        }
        assert_eq!(read_document(b"<s>V\xe4xj\xf6</s>"), None);
    }
}
