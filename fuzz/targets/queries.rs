//! Any text as a query, and as a quoted value in one.
#![no_main]

use nixie_core::query::{Query, quote};
use nixie_core::record::Summary;
use nixie_core::time::Time;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let parse = |text: &str| Query::parse(text, &["record-number"], Time(1_800_000_000_000));
    let summary = Summary { id: text.into(), reason: text.into(), ..Summary::default() };
    match parse(text) {
        // A list is read only if the query wants it, so a match outside it would never be shown.
        Ok(query) => assert!(!query.matches(&summary) || query.wants_open()),
        Err(error) => assert!((1..=text.chars().count() + 1).contains(&error.column)),
    }
    if !text.is_empty() && text.len() < 16 * 1024 {
        assert!(parse(&format!("id:{}", quote(text))).expect("a quoted value is refused").matches(&summary));
    }
});
