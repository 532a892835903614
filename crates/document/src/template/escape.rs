//! Replaces each marked value with its escaped form. Only the template's own text decides where a value stands.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{
    MAX_OUTPUT_BYTES, Target, TemplateError,
    print::{self, END, MARKS, STRUCTURE, TEXT},
};
use crate::escape::{self, CDATA_END, CDATA_START, XmlPlace};

const ALL_BUT_UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Clone, Copy, PartialEq, Eq)]
enum Within {
    Nothing,
    JsonString,
    /// Just after a backslash in a JSON string.
    JsonEscape,
    Cdata,
    XmlComment,
}

pub(super) fn resolve(marked: &str, target: Target) -> Result<String, TemplateError> {
    let ascii_only = target == Target::Xml && escape::declares_other_encoding(marked);
    let (mut out, mut rest, mut within) = (String::new(), marked, Within::Nothing);
    loop {
        let (own_text, from_mark) = rest.split_at(rest.find(MARKS).unwrap_or(rest.len()));
        within = within.after(own_text, target);
        out.push_str(own_text);
        if out.len() > MAX_OUTPUT_BYTES {
            return Err(TemplateError::too_large());
        }
        let mut characters = from_mark.chars();
        let Some(mark) = characters.next() else { break };
        let (value, after) = (characters.as_str().split_once(END))
            .filter(|(value, _)| mark != END && !value.contains(MARKS))
            .ok_or_else(|| TemplateError::new("a macro's output was cut in the middle of a value; print it whole"))?;
        if value.len() > MAX_OUTPUT_BYTES {
            return Err(TemplateError::too_large());
        }
        out.push_str(&escaped(mark, value, target, within, ascii_only).map_err(TemplateError::new)?);
        rest = after;
    }
    match out.chars().find(|character| target == Target::Header && character.is_control()) {
        Some(control) => Err(TemplateError::new(cannot_hold("a header", control))),
        None => Ok(out),
    }
}

fn escaped(mark: char, value: &str, target: Target, within: Within, ascii_only: bool) -> Result<String, String> {
    match (target, within, mark) {
        (Target::Json, Within::Nothing, TEXT) => Ok(escape::json_string(value)),
        (Target::Json, Within::Nothing, _) => Ok(value.to_owned()),
        (_, _, STRUCTURE) => Err(print::not_text(value).to_owned()),
        (_, Within::JsonEscape, _) => Err("a value follows a backslash; double the backslash or remove it".to_owned()),
        (Target::Json, ..) => Ok(escape::json_text(value)),
        (Target::Xml, ..) => {
            let place = if within == Within::Cdata { XmlPlace::Cdata } else { XmlPlace::Anywhere };
            let mut text = escape::xml(value, place, ascii_only).map_err(|illegal| cannot_hold("XML", illegal))?;
            // With a `>` in the template's text, brackets at the end of the value would close the section.
            if within == Within::Cdata && text.ends_with(']') {
                text.extend([CDATA_END, CDATA_START]);
            }
            Ok(text)
        }
        (Target::Url, ..) if matches!(value, "." | "..") => {
            Err(format!("the value \"{value}\" would change the path of the URL; correct the message"))
        }
        (Target::Url, ..) => Ok(utf8_percent_encode(value, ALL_BUT_UNRESERVED).to_string()),
        (Target::Text | Target::Header, ..) => Ok(value.to_owned()),
    }
}

fn cannot_hold(place: &str, character: char) -> String {
    format!("{place} cannot hold the character U+{:04X}; take it out of the value", u32::from(character))
}

impl Within {
    fn after(self, text: &str, target: Target) -> Self {
        (0..text.len()).map(|at| &text.as_bytes()[at..]).fold(self, |within, rest| match (target, within, rest) {
            (Target::Json, Self::Nothing, [b'"', ..]) | (_, Self::JsonEscape, _) => Self::JsonString,
            (_, Self::JsonString, [b'\\', ..]) => Self::JsonEscape,
            (Target::Xml, Self::Nothing, [b'<', b'!', b'[', ..]) => Self::Cdata,
            (Target::Xml, Self::Nothing, [b'<', b'!', b'-', b'-', ..]) => Self::XmlComment,
            (_, Self::JsonString, [b'"', ..])
            | (_, Self::Cdata, [b']', b']', b'>', ..])
            | (_, Self::XmlComment, [b'-', b'-', b'>', ..]) => Self::Nothing,
            _ => within,
        })
    }
}
