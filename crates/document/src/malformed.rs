use super::{Format, bom_len};
use crate::clip;

/// Why a text cannot be read as XML or JSON, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{cause} (line {line}, column {column})", heading(*.format))]
pub struct Malformed {
    pub format: Format,
    pub cause: String,
    /// In bytes, and always on a character boundary.
    pub offset: usize,
    pub line: usize,
    /// In characters, from 1.
    pub column: usize,
}

impl Malformed {
    pub(super) fn new(format: Format, text: &str, offset: usize, cause: impl AsRef<str>) -> Self {
        let offset = text.floor_char_boundary(offset);
        let before = &text[bom_len(text).min(offset)..offset];
        let line_start = before.rfind(['\r', '\n']).map_or(0, |at| at + 1);
        let column = before[line_start..].chars().count() + 1;
        Self {
            format,
            cause: clip(cause.as_ref(), 300).into_owned(),
            offset,
            line: line_ends(text, 0..offset) + 1,
            column,
        }
    }
}

fn heading(format: Format) -> String {
    match format {
        Format::Text => String::new(),
        _ => format!("malformed {format}: "),
    }
}

/// Counts LF, CRLF and bare CR, which HL7 uses.
pub(super) fn line_ends(text: &str, range: std::ops::Range<usize>) -> usize {
    let bytes = &text.as_bytes()[range.start..];
    memchr::memchr2_iter(b'\r', b'\n', &bytes[..range.len()]).filter(|&at| !bytes[at..].starts_with(b"\r\n")).count()
}
