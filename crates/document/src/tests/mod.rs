#[cfg(feature = "corpus")]
mod corpus;
mod diffs;
mod edits;
mod layouts;
mod limits;
mod parsing;
mod properties;
mod reshaping;
mod selecting;

use proptest::test_runner::{Config, RngSeed};

use super::*;

pub(crate) fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

/// Runs on the stack that a worker thread has, whatever the test runner was given.
pub(crate) fn on_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(2 << 20).spawn(test).unwrap().join().unwrap();
}

fn path(source: &str) -> Path {
    source.parse().unwrap_or_else(|error| panic!("{source}: {error}"))
}

fn try_select(text: &str, source: &str) -> Result<Vec<Match>, SelectError> {
    Document::parse(text).unwrap().select(&path(source))
}

fn select(text: &str, source: &str) -> Vec<Match> {
    try_select(text, source).unwrap()
}

fn values(text: &str, source: &str) -> Vec<String> {
    Document::parse(text).unwrap().try_values(&path(source)).unwrap()
}

fn edit(source: &str, value: &str) -> Edit {
    Edit::new(path(source), value)
}

fn edit_all(source: &str, value: &str) -> Edit {
    Edit { all_matches: true, ..edit(source, value) }
}

fn set(text: &str, source: &str, value: &str) -> String {
    apply(text, &[edit(source, value)]).unwrap_or_else(|error| panic!("{error}"))
}

/// Sets one match, and checks that its value reads back and that the text around it is untouched.
fn assert_exact_edit(text: &str, found: &Match, value: &str) -> String {
    let edited = set(text, &found.path, value);
    assert_eq!(values(&edited, &found.path), [value], "{} in {edited}", found.path);
    // Giving `<a/>` a value has to replace its slash.
    let slash = usize::from(found.span.is_empty() && text[found.span.end..].starts_with('/'));
    let (before, after) = (&text[..found.span.start], &text[found.span.end + slash..]);
    assert!(edited.strip_prefix(before).is_some_and(|rest| rest.ends_with(after)), "{text} became {edited}");
    edited
}

/// Every byte but white space and the BOM is in exactly one token, and folds nest.
fn assert_layout_covers(text: &str) {
    let layout = layout::Layout::of(text);
    let (mut shown, mut folds) = (bom_len(text), Vec::new());
    for (index, line) in layout.lines().iter().enumerate() {
        for token in layout.tokens(index) {
            let span = token.span();
            assert_eq!(text[shown..span.start].trim_matches(SPACE), "", "{text:?}");
            assert!(!span.is_empty() && !text[span.clone()].contains(['\r', '\n']), "{text:?}");
            assert_eq!(layout.line_at(span.start), index);
            shown = span.end;
        }
        folds.retain(|&end| end > index);
        if let Some(end) = line.fold_end() {
            assert!(index < end && end < layout.lines().len() && folds.iter().all(|&outer| end <= outer), "{text:?}");
            folds.push(end);
        }
    }
    assert_eq!(text[shown..].trim_matches(SPACE), "", "{text:?}");
}
