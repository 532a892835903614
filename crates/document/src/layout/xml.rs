//! One element to a line, with its text beside it when that is all it holds.

use super::{Builder, TokenKind, is_space, line_len};
use crate::{
    SPACE,
    escape::{CDATA_END, CDATA_START},
};

/// How many unclosed elements an end tag can close on its way out. A bound keeps stray end tags linear.
const UNCLOSED_ELEMENTS: usize = 16;

pub(super) fn lay_out(builder: &mut Builder<'_>, mut at: usize) {
    while at < builder.text.len() {
        let rest = &builder.text[at..];
        at = match rest.as_bytes() {
            [b'<', b'/', ..] => end_tag(builder, at),
            [b'<', b'?', ..] => aside(builder, TokenKind::Declaration, at, len_through(rest, "?>")),
            [b'<', b'!', b'-', b'-', ..] => aside(builder, TokenKind::Comment, at, len_through(rest, "-->")),
            [b'<', b'!', ..] if rest.starts_with(CDATA_START) => cdata(builder, at),
            // Each declaration inside a DOCTYPE is taken by itself.
            [b'<', b'!', ..] => {
                let len = rest.find(['>', '[']).map_or(rest.len(), |last| last + 1);
                aside(builder, TokenKind::Declaration, at, len)
            }
            [b']', b'>', ..] if builder.open.is_empty() => aside(builder, TokenKind::Declaration, at, 2),
            [b'<', first, ..] if first.is_ascii_alphabetic() || *first == b'_' || !first.is_ascii() => {
                start_tag(builder, at)
            }
            [b'<', ..] => {
                builder.push(TokenKind::Invalid, at..at + 1);
                at + 1
            }
            _ => text(builder, at),
        };
    }
}

fn len_through(text: &str, closer: &str) -> usize {
    text.find(closer).map_or(text.len(), |at| at + closer.len())
}

fn aside(builder: &mut Builder<'_>, kind: TokenKind, start: usize, len: usize) -> usize {
    builder.end_line();
    builder.push_lines(kind, start..start + len);
    builder.end_line();
    start + len
}

fn cdata(builder: &mut Builder<'_>, start: usize) -> usize {
    let inside = start + CDATA_START.len();
    let closer = builder.text[inside..].find(CDATA_END).map(|len| inside + len..inside + len + CDATA_END.len());
    let closer = closer.unwrap_or(builder.text.len()..builder.text.len());
    builder.push(TokenKind::Punctuation, start..inside);
    builder.push_lines(TokenKind::Text, inside..closer.start);
    builder.push(TokenKind::Punctuation, closer.clone());
    closer.end
}

fn text(builder: &mut Builder<'_>, start: usize) -> usize {
    let rest = &builder.text[start..];
    let text = &rest[..rest.find('<').unwrap_or(rest.len())];
    let end = start + text.len();
    let before_child = matches!(rest.as_bytes().get(text.len() + 1), Some(next) if next.is_ascii_alphabetic());
    // Spaces around a value are part of it, and may be why it was rejected.
    if !builder.line_is_over && !before_child && line_len(text).is_none() {
        builder.push(TokenKind::Text, start..end);
    } else {
        let first = end - text.trim_start_matches(SPACE).len();
        if first < end {
            builder.end_line();
            builder.push_lines(TokenKind::Text, first..start + text.trim_end_matches(SPACE).len());
        }
    }
    end
}

fn name_end(builder: &Builder<'_>, start: usize) -> usize {
    builder.scan(start, |byte| is_space(byte) || b"<>/=\"'".contains(&byte))
}

fn start_tag(builder: &mut Builder<'_>, start: usize) -> usize {
    let name = start + 1..name_end(builder, start + 1);
    builder.end_line();
    builder.push(TokenKind::Punctuation, start..name.start);
    builder.push(TokenKind::Tag, name.clone());
    builder.open(&builder.text[name.clone()]);
    let (end, is_self_closing) = rest_of_tag(builder, name.end);
    if is_self_closing {
        builder.open.pop();
        builder.end_line();
    }
    end
}

fn end_tag(builder: &mut Builder<'_>, start: usize) -> usize {
    let name = start + 2..name_end(builder, start + 2);
    let mut nearest = builder.open.iter().rev().take(UNCLOSED_ELEMENTS);
    match nearest.position(|(_, open)| *open == &builder.text[name.clone()]) {
        Some(unclosed) => {
            (0..unclosed).for_each(|_| builder.fold_innermost());
            builder.close(start..name.start);
            builder.push(TokenKind::Tag, name.clone());
        }
        None => builder.push(TokenKind::Invalid, start..name.end),
    }
    let (end, _) = rest_of_tag(builder, name.end);
    builder.end_line();
    end
}

/// Returns where the tag ends, and whether it ends with `/>`.
fn rest_of_tag(builder: &mut Builder<'_>, mut at: usize) -> (usize, bool) {
    loop {
        let start = builder.scan(at, |byte| !is_space(byte));
        builder.space_is_due = start > at;
        let (kind, end) = match builder.text.as_bytes()[start..] {
            [] | [b'<', ..] => return (start, false),
            [b'/', b'>', ..] => {
                builder.push(TokenKind::Punctuation, start..start + 2);
                return (start + 2, true);
            }
            [b'>', ..] => {
                builder.push(TokenKind::Punctuation, start..start + 1);
                return (start + 1, false);
            }
            [b'=', ..] => (TokenKind::Punctuation, start + 1),
            [b'/', ..] => (TokenKind::Invalid, start + 1),
            // A value cannot hold `<`, so one that is never closed ends at the next tag.
            [quote @ (b'"' | b'\''), ..] => {
                let stop = builder.scan(start + 1, |byte| byte == quote || byte == b'<');
                (TokenKind::String, stop + usize::from(builder.text.as_bytes().get(stop) == Some(&quote)))
            }
            _ => (TokenKind::Key, name_end(builder, start)),
        };
        builder.push_lines(kind, start..end);
        at = end;
    }
}
