//! Looks for texts, whatever their case. A query does this to a million summaries between two keys.

use std::cell::RefCell;

use aho_corasick::AhoCorasick;
use memchr::memmem::Finder;

/// Up to this many, a pass for each beats one pass of the automaton.
const FEW: usize = 4;
/// No UTF-8 text holds it, so no needle can run from one text into the next.
const BETWEEN_TEXTS: u8 = 0xff;

thread_local! {
    static FOLDED: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// Texts to find anywhere in another.
#[derive(Clone, Debug)]
pub struct Needles {
    searcher: Searcher,
    /// Then only ASCII needs folding, which is far quicker.
    ascii: bool,
    pub has_number: bool,
}

#[derive(Clone, Debug)]
enum Searcher {
    Few(Vec<Finder<'static>>),
    Many(AhoCorasick),
}

impl Needles {
    pub fn new(texts: &[String]) -> Option<Needles> {
        let lower = texts.iter().map(|text| text.to_lowercase());
        Some(Needles {
            searcher: match texts.len() {
                ..=FEW => Searcher::Few(lower.map(|text| Finder::new(&text).into_owned()).collect()),
                _ => Searcher::Many(AhoCorasick::new(lower).ok()?),
            },
            ascii: texts.iter().all(|text| text.is_ascii()),
            has_number: texts.iter().any(|text| text.bytes().all(|byte| byte.is_ascii_digit())),
        })
    }

    /// The texts are folded into one, because starting a search costs more than running it over a summary.
    pub fn found_in(&self, texts: &[&str]) -> bool {
        FOLDED.with_borrow_mut(|folded| {
            folded.clear();
            for text in texts {
                if self.ascii || text.is_ascii() {
                    folded.extend_from_slice(text.as_bytes());
                } else {
                    folded.extend_from_slice(text.to_lowercase().as_bytes());
                }
                folded.push(BETWEEN_TEXTS);
            }
            // Whole blocks, so that folding needs no slow loop for the last few bytes.
            folded.resize(folded.len().next_multiple_of(32), BETWEEN_TEXTS);
            folded.make_ascii_lowercase();
            match &self.searcher {
                Searcher::Few(finders) => finders.iter().any(|finder| finder.find(folded).is_some()),
                Searcher::Many(automaton) => automaton.is_match(&folded[..]),
            }
        })
    }
}

/// Texts that another must equal.
#[derive(Clone, Debug)]
pub struct Choices {
    /// In lower case, shortest first.
    sorted: Vec<String>,
}

impl Choices {
    pub fn new(mut texts: Vec<String>) -> Choices {
        texts.iter_mut().for_each(|text| text.make_ascii_lowercase());
        texts.sort_by(|one, other| (one.len(), one).cmp(&(other.len(), other)));
        Choices { sorted: texts }
    }

    pub fn has(&self, text: &str) -> bool {
        let lower = || text.bytes().map(|byte| byte.to_ascii_lowercase());
        let place = |each: &String| each.len().cmp(&text.len()).then_with(|| each.bytes().cmp(lower()));
        self.sorted.binary_search_by(place).is_ok()
    }
}
