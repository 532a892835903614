//! Small operations on text that came from outside.

use std::borrow::Cow;

pub use nixie_document::clip;
use sha2::{Digest, Sha256};

/// SHA-256 in lower-case hex.
pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A 128-bit name for a sequence of parts. Lengths are hashed too, so parts cannot run into each other.
pub fn digest(parts: &[&str]) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_be_bytes());
        hasher.update(part);
    }
    hex::encode(&hasher.finalize()[..16])
}

/// The start of the text on one line, with each run of white space or control characters as one space.
pub fn one_line(text: &str, max_bytes: usize) -> String {
    let mut line = String::new();
    for word in text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty()) {
        if !line.is_empty() {
            line.push(' ');
        }
        line.push_str(&word[..word.ceil_char_boundary(max_bytes + 1)]);
        if line.len() > max_bytes {
            break;
        }
    }
    clip(&line, max_bytes).into_owned()
}

/// Whether a terminal would act on the character, or reorder its neighbours, instead of showing it.
pub fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text with a visible symbol in place of each character that [`is_unprintable`].
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.chars().any(is_unprintable) {
        return text.into();
    }
    let symbol = |c: char| match c {
        '\0'..='\x1f' => char::from_u32(0x2400 + c as u32).unwrap_or(char::REPLACEMENT_CHARACTER),
        '\x7f' => '␡',
        c if is_unprintable(c) => char::REPLACEMENT_CHARACTER,
        c => c,
    };
    text.chars().map(symbol).collect::<String>().into()
}

/// The candidate that `word` is most likely a slip for.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = clip(word, 64).to_lowercase();
    let scored = candidates.into_iter().map(|each| (strsim::jaro_winkler(&word, &each.to_lowercase()), each));
    scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, each)| each)
}

/// What to write in place of an unknown `word`: the nearest candidate, or else all of them.
pub fn suggestion(word: &str, candidates: &[&str]) -> String {
    match nearest(word, candidates.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None if candidates.is_empty() => "there are none".into(),
        None => format!("use one of: {}", candidates.join(", ")),
    }
}

/// `1 record`, `12,000 records`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", thousands(number), if number == 1 { "" } else { "s" })
}

pub fn thousands(number: usize) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", thousands(number / 1000), number % 1000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_and_direction_overrides_become_symbols() {
        assert_eq!(printable("a\x1b[2J\u{9b}\u{202e}\n東"), "a␛[2J\u{fffd}\u{fffd}␊東");
    }

    #[test]
    fn one_line_folds_space_and_cuts_between_characters() {
        assert_eq!(one_line("  a\r\n\tb\0c ", 80), "a b c");
        assert_eq!(one_line("東京東京", 7), "東京…");
    }

    #[test]
    fn digest_keeps_parts_apart() {
        assert_ne!(digest(&["ab", "c"]), digest(&["a", "bc"]));
    }

    #[test]
    fn counts_read_naturally() {
        assert_eq!(count(1, "record"), "1 record");
        assert_eq!(count(1_000_020, "record"), "1,000,020 records");
    }
}
