//! One member or item to a line.

use super::{Builder, TokenKind, is_space};

pub(super) fn lay_out(builder: &mut Builder<'_>, mut at: usize) {
    let bytes = builder.text.as_bytes();
    let mut follows_value = false;
    while let Some(&byte) = bytes.get(at) {
        let mut end = at + 1;
        match byte {
            b'{' | b'[' => {
                builder.push(TokenKind::Punctuation, at..end);
                builder.open("");
                builder.end_line();
            }
            b'}' | b']' => {
                builder.space_is_due = false;
                builder.close(at..end);
            }
            b',' | b':' => {
                builder.space_is_due = false;
                builder.push(TokenKind::Punctuation, at..end);
                (builder.line_is_over, builder.space_is_due) = (byte == b',', true);
            }
            // White space matters only between values that lack a comma, as in JSON Lines or prose.
            _ if is_space(byte) => {
                end = builder.scan(at, |byte| !is_space(byte));
                let next_is_value = bytes.get(end).is_some_and(|next| !b",:]}".contains(next));
                if follows_value && next_is_value {
                    builder.space_is_due = true;
                    builder.line_is_over |= super::line_len(&builder.text[at..end]).is_some();
                }
            }
            b'"' => {
                end = string_end(bytes, at);
                let is_key = bytes.get(builder.scan(end, |byte| !is_space(byte))) == Some(&b':');
                builder.push(if is_key { TokenKind::Key } else { TokenKind::String }, at..end);
            }
            _ => {
                end = builder.scan(at, |byte| is_space(byte) || b"{}[],:\"".contains(&byte));
                builder.push(word_kind(&builder.text[at..end]), at..end);
            }
        }
        follows_value = !b"{[,:".contains(&byte);
        at = end;
    }
}

/// A string that is never closed ends with its line, so that the rest of the document keeps its colours.
fn string_end(bytes: &[u8], start: usize) -> usize {
    let mut escaped = false;
    for (at, &byte) in bytes.iter().enumerate().skip(start + 1) {
        match byte {
            b'\r' | b'\n' => return at,
            b'"' if !escaped => return at + 1,
            _ => escaped = !escaped && byte == b'\\',
        }
    }
    bytes.len()
}

fn word_kind(word: &str) -> TokenKind {
    match word {
        "true" | "false" | "null" => TokenKind::Literal,
        _ if word.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E')) => {
            TokenKind::Number
        }
        _ => TokenKind::Invalid,
    }
}
