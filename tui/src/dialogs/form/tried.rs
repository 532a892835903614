//! What a record has been sent with before.

use nixie_core::config::Field;
use nixie_core::record::{FieldChange, HistoryEntry, HistoryKind};
use nixie_engine::operator::FullRecord;

/// A set of values that was sent, and what came of it.
pub struct Attempt<'a> {
    pub values: String,
    pub status: Option<u16>,
    pub said: &'a str,
}

/// Oldest first. Of a field in several places, each shows the values at the edited places first.
pub fn attempts<'a>(full: &'a FullRecord, fields: &[&Field]) -> Vec<Attempt<'a>> {
    let FullRecord { record, history, .. } = full;
    let value_at = |at: usize, field: &Field| {
        let side = |entry: &HistoryEntry, side: fn(&FieldChange) -> &str| {
            let changes = entry.revision.iter().flat_map(|revision| &revision.fields);
            let values: Vec<_> = changes.filter(|change| change.field == field.name).map(side).collect();
            (!values.is_empty()).then(|| values.join(", "))
        };
        let edited = (history[..at].iter().rev().find_map(|entry| side(entry, |change| &change.after)))
            .or_else(|| history[at..].iter().find_map(|entry| side(entry, |change| &change.before)));
        let set_later = history[at..].iter().filter_map(|entry| side(entry, |change| &change.after));
        let not_others: Vec<_> = set_later.chain(edited.clone()).collect();
        let is_other = |value: &&str| !not_others.iter().any(|it| it == value || it.split(", ").any(|it| it == *value));
        let others = record.summary.fields.values(&field.name).filter(is_other);
        edited.as_deref().into_iter().chain(others).collect::<Vec<_>>().join(", ")
    };
    let failures = history.iter().enumerate().filter(|(_, entry)| {
        matches!(entry.kind, HistoryKind::Failed | HistoryKind::Unknown | HistoryKind::NotReturned)
    });
    let attempt = |(at, entry): (usize, &'a HistoryEntry)| {
        let values: Vec<_> = fields.iter().map(|field| value_at(at, field)).filter(|value| !value.is_empty()).collect();
        Attempt { values: values.join(" · "), status: entry.status, said: &entry.detail }
    };
    failures.map(attempt).collect()
}
