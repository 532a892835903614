//! Looks for texts, whatever their case.

use aho_corasick::AhoCorasick;

/// Up to here, trying each place that has the first letter beats the automaton, and cannot take long.
const SHORT_BYTES: usize = 512;

#[derive(Clone, Debug)]
pub struct Needles {
    lower: Vec<String>,
    automaton: AhoCorasick,
    /// Both searches fold only ASCII, so other needles cost a lower-cased copy of the text.
    ascii: bool,
    pub has_number: bool,
}

impl Needles {
    pub fn new(texts: &[String]) -> Option<Needles> {
        let lower: Vec<_> = texts.iter().map(|text| text.to_lowercase()).collect();
        Some(Needles {
            automaton: AhoCorasick::builder().ascii_case_insensitive(true).build(&lower).ok()?,
            ascii: texts.iter().all(|text| text.is_ascii()),
            has_number: texts.iter().any(|text| text.bytes().all(|byte| byte.is_ascii_digit())),
            lower,
        })
    }

    pub fn found_in(&self, text: &str) -> bool {
        if !self.ascii && !text.is_ascii() {
            self.automaton.is_match(&text.to_lowercase())
        } else if text.len() <= SHORT_BYTES && self.lower.len() <= 4 {
            self.lower.iter().any(|needle| holds(text.as_bytes(), needle.as_bytes()))
        } else {
            self.automaton.is_match(text)
        }
    }
}

fn holds(text: &[u8], needle: &[u8]) -> bool {
    let Some(first) = needle.first() else { return true };
    let starts = &text[..(text.len() + 1).saturating_sub(needle.len())];
    memchr::memchr2_iter(*first, first.to_ascii_uppercase(), starts)
        .any(|at| text[at..at + needle.len()].eq_ignore_ascii_case(needle))
}
