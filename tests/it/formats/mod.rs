//! Format version 1, as it lies in tables and queues. The samples in `v1/` are never edited: a new format gets a folder
//! of its own, and these tests go on passing.

mod newer;
mod working;

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::path::PathBuf;

use nixie_core::action::command::{Command, Control, LogEntry, Receipt};
use nixie_core::dead_letter::Kind;
use nixie_core::delivery::health::{Health, TroubleKind};
use nixie_core::delivery::ledger::{Entry, Verdict};
use nixie_core::delivery::limit::Gate;
use nixie_core::delivery::mark::{AccessCheck, Mark, Ticket};
use nixie_core::job::{JobState, JobSummary, JobWork};
use nixie_core::record::{Detail, HistoryEntry, HistoryKind, Refusal, State, Summary};
use nixie_core::wire::format::{decode, encode};
use nixie_core::wire::message::Message;
use nixie_engine::ports::{Expect, Item, Key, Put, Table};
use nixie_engine::runtime::quarantine::Quarantined;
use nixie_engine::runtime::stage::StageName;
use nixie_engine::store::{StoredConfig, Tombstone};
use nixie_tests::world::World;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

fn folder() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("it/formats/v1")
}

fn sample(name: &str) -> String {
    std::fs::read_to_string(folder().join(format!("{name}.json"))).unwrap().trim_end().into()
}

fn item(partition: &str, sort: &str, data: String) -> Item {
    Item { key: Key::new(partition, sort), stamp: "1".into(), data, ..Item::default() }
}

async fn put(world: &World, items: impl IntoIterator<Item = Item>) {
    let puts: Vec<_> = items.into_iter().map(|item| Put::new(item, Expect::Anything)).collect();
    assert!(world.stack.table.put(&puts).await.unwrap());
}

/// The failed record `m-1`, under the keys that version 1 gave it.
fn failed_record() -> [Item; 5] {
    let summary = Item {
        detail: Some(sample("detail")),
        changes: Some(Key::new("open#2", "01798876800000#m-1")),
        ..item("record#m-1", "summary", sample("summary"))
    };
    let content = |sha256, name| item("record#m-1", &format!("content#{sha256}"), sample(name));
    [
        summary,
        item("record#m-1", "history#0000000001", sample("history")),
        content("73d1d631127409f9c207bcd2ff83c0a21345ca3e93b26dcaace5ff6bbffe82d4", "content"),
        content("19fa87521ce87191f51e94674d61a07e7bda4bcc2069ab8338cca527578bdf8d", "content-attributes"),
        item("ledger#m-1", "0000000000", sample("ledger-closed")),
    ]
}

/// A later version may add members, but must keep all of these.
fn is_within(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            old.iter().all(|(name, old)| name == "format" || new.get(name).is_some_and(|new| is_within(old, new)))
        }
        (Value::Array(old), Value::Array(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_within(old, new))
        }
        _ => old == new,
    }
}

fn again<T: Serialize + DeserializeOwned>(json: &str) -> String {
    encode(&decode::<T>(json).unwrap_or_else(|error| panic!("{error}: {json}")))
}

#[test]
fn every_sample_is_read_with_nothing_left_out() {
    let mut private = BTreeSet::new();
    for file in std::fs::read_dir(folder()).unwrap() {
        let name = file.unwrap().path().file_stem().unwrap().to_str().unwrap().to_owned();
        let read: fn(&str) -> String = match name.split('-').collect::<Vec<_>>()[..] {
            ["summary", ..] => again::<Summary>,
            ["detail", ..] => again::<Detail>,
            ["history", ..] => again::<HistoryEntry>,
            ["ledger", ..] => again::<Entry>,
            ["command", ..] => again::<Command>,
            ["mark", ..] => |json| Mark::read(&Message::new(json)).unwrap().into_message().body,
            ["job", "summary"] => again::<JobSummary>,
            ["job", "work"] => again::<JobWork>,
            ["tombstone"] => again::<Tombstone>,
            ["health"] => again::<Health>,
            ["gate"] => again::<Gate>,
            ["receipt"] => again::<Receipt>,
            ["log", "entry"] => again::<LogEntry>,
            ["config"] => again::<StoredConfig>,
            ["quarantined"] => again::<Quarantined>,
            ["ticket"] => again::<Ticket>,
            ["access", "check"] => again::<AccessCheck>,
            _ => {
                private.insert(name);
                continue;
            }
        };
        let (old, new) = (sample(&name), read(&sample(&name)));
        assert!(is_within(&old.parse().unwrap(), &new.parse().unwrap()), "{name} came back as {new}");
    }
    // These have no public type, and `working` reads them through the store.
    assert_eq!(Vec::from_iter(private), ["access-report", "content", "content-attributes", "link"]);
}

fn spelled<T: Serialize + DeserializeOwned + Debug>(words: Value) {
    assert_eq!(json!(serde_json::from_value::<Vec<T>>(words.clone()).unwrap()), words);
}

#[test]
fn every_word_of_version_1_keeps_its_spelling() {
    spelled::<State>(json!(["failed", "unknown", "resending", "waiting", "resolved", "archived", "returned"]));
    spelled::<Verdict>(json!(["delivered", "failed", "unknown", "waiting"]));
    spelled::<HistoryKind>(json!(["failed", "unknown", "waiting", "delivered", "late_success", "resent", "released"]));
    spelled::<HistoryKind>(json!(["gave_up", "returned", "not_returned", "archived", "restored", "note"]));
    spelled::<HistoryKind>(json!(["confirmed_delivered", "confirmed_not_delivered"]));
    spelled::<Kind>(json!(["plain", "sns", "lambda_dead_letter", "lambda_destination", "event_bridge", "s3_pointer"]));
    spelled::<JobState>(json!(["running", "paused", "cancelled", "done"]));
    spelled::<Control>(json!(["pause", "resume", "cancel"]));
    spelled::<TroubleKind>(json!(["unavailable", "unauthorized", "uncertain"]));
    spelled::<StageName>(json!(["send", "capture", "resend"]));
    spelled::<Refusal>(json!(["not_found", "doubtful", "reason_required", "known"]));
    spelled::<Refusal>(json!([{ "wrong_state": "archived" }, { "invalid": "why" }]));
}
