//! Every failure and every archiving is told, under one id, and nothing else is.

use std::collections::{BTreeMap, BTreeSet};

use nixie_core::record::{HistoryKind, State};
use nixie_core::wire::event::is_event;
use nixie_engine::store::Store;

use super::super::journal::Journal;
use super::super::report::{Breach, Reached};
use super::Findings;

pub(super) async fn check(journal: &Journal, store: &Store, found: &mut Findings) {
    if store.config().await.unwrap().value.parse().unwrap().events().is_empty() {
        return;
    }
    let mut told: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for event in &journal.events {
        let about = (
            event["id"].as_str().unwrap(),
            event["version"].as_u64().unwrap(),
            event["at"].as_str().unwrap().to_owned(),
        );
        told.entry(about).or_default().insert(event["event_id"].as_str().unwrap());
    }
    // An event can fail, as any message can.
    let failed = journal.outbox.iter().filter(|event| journal.lives.iter().any(|life| life.last().id() == event.id));
    let failed: Vec<serde_json::Value> = failed.map(|event| serde_json::from_str(&event.json).unwrap()).collect();
    for life in journal.lives.iter().filter(|life| !is_event(&life.last().summary.message_type)) {
        let befores = [State::Resending].into_iter().chain(life.versions.iter().map(|it| it.record.summary.state));
        for (before, version) in befores.zip(&life.versions) {
            let (id, state, entry) = (version.record.id(), version.record.summary.state, &version.entry);
            let needs_a_person = |state| matches!(state, State::Failed | State::Unknown);
            let is_news = (needs_a_person(state) && !needs_a_person(before) && entry.kind != HistoryKind::Restored)
                || (state == State::Archived && before != state);
            let ids = told.remove(&(id, entry.version.into(), entry.at.to_string())).map_or(0, |ids| ids.len());
            let is_on_record = failed.iter().any(|event| event["id"] == id && event["version"] == entry.version);
            found.count(ids > 0, Reached::EventTold);
            found.require(ids == usize::from(is_news) || (ids == 0 && is_on_record), Breach::Untrue, || {
                format!("version {} of {id} was told {ids} times", entry.version)
            });
        }
    }
    found.require(told.is_empty(), Breach::Untrue, || format!("{told:?} never happened"));
}
