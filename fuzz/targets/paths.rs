//! A path on the first line, and a document after it.
#![no_main]

use nixie_document::{Document, Path};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (source, text) = input.split_once('\n').unwrap_or((input, "<a/>"));
    let path = match source.parse::<Path>() {
        Ok(path) => path,
        Err(error) => return assert!((1..=source.chars().count() + 1).contains(&error.column)),
    };
    let document = match Document::parse(text) {
        Ok(document) => document,
        Err(error) => return assert!(text.is_char_boundary(error.offset)),
    };
    let Ok(matches) = document.select(&path) else { return };
    assert!(matches.iter().map(|found| &found.value).eq(&document.values(&path)));
    for found in matches.iter().take(3) {
        assert!(text.get(found.span.clone()).is_some(), "the span cuts a character");
        // An exact path can be over the limits that a typed one is held to.
        let Ok(exact) = found.path.parse::<Path>() else { continue };
        assert_eq!(document.values(&exact), [found.value.as_str()], "{exact} is not exact");
    }
});
