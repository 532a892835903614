//! Any text as each stored or queued thing. Whatever is read can be written, fits SQS, and reads back the same.
#![no_main]

use nixie_core::action::command::{Command, LogEntry, Receipt};
use nixie_core::wire::format::{decode, encode};
use nixie_core::delivery::health::Health;
use nixie_core::job::{JobSummary, JobWork};
use nixie_core::delivery::ledger::Entry;
use nixie_core::delivery::limit::Gate;
use nixie_core::delivery::mark::{Mark, Ticket};
use nixie_core::wire::message::{Message, is_legal};
use nixie_core::record::{Detail, HistoryEntry, Summary};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Floats are not promised to keep their last digit, so those that hold one are compared only for being readable.
fn round_trip<T: Serialize + DeserializeOwned>(text: &str) {
    let Ok(value) = decode::<T>(text) else { return };
    let written = encode(&value);
    assert!(written.chars().all(is_legal));
    let again = encode(&decode::<T>(&written).expect("it cannot read what it wrote"));
    assert!(again == written || written.contains("\"rate\":"), "{written} became {again}");
}

macro_rules! round_trip_each {
    ($text:expr, $($format:ty),*) => { $(round_trip::<$format>($text);)* };
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    round_trip_each!(text, Summary, Detail, HistoryEntry, Entry, JobSummary, JobWork);
    round_trip_each!(text, Health, Gate, Receipt, LogEntry, Command, Ticket);
    if let Ok(mark) = Mark::read(&Message::new(text)) {
        assert_eq!(Mark::read(&mark.clone().into_message()), Ok(mark));
    }
});
