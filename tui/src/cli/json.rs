//! The JSON that the commands print. Its keys are a contract; the stored format is not.

use std::collections::BTreeMap;

use nixie_core::config::Outcome;
use nixie_core::delivery::ledger::Call;
use nixie_core::record::{FieldChange, Fields, HistoryEntry, HistoryKind, State, Summary};
use nixie_document::Change;
use nixie_engine::operator::FullRecord;
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Serialize)]
pub struct Listed<'a> {
    id: &'a str,
    state: State,
    doubtful: bool,
    #[serde(rename = "type")]
    message_type: &'a str,
    route: Option<&'a str>,
    source: Option<&'a str>,
    status: Option<u16>,
    reason: &'a str,
    failed_at: String,
    changed_at: String,
    attempts: u32,
    version: u32,
    fields: &'a Fields,
    group: Option<&'a str>,
    /// How many are held behind it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_behind: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    not_returned: Option<&'a str>,
}

impl<'a> From<&'a Summary> for Listed<'a> {
    fn from(summary: &'a Summary) -> Self {
        Listed {
            id: &summary.id,
            state: summary.state,
            doubtful: summary.doubtful,
            message_type: &summary.message_type,
            route: summary.route.as_deref(),
            source: summary.source.as_deref(),
            status: summary.status,
            reason: &summary.reason,
            failed_at: summary.failed_at.to_string(),
            changed_at: summary.changed_at.to_string(),
            attempts: summary.attempts,
            version: summary.version,
            fields: &summary.fields,
            group: summary.fifo.as_ref().map(|fifo| &*fifo.group),
            held_behind: None,
            not_returned: summary.not_returned.as_deref(),
        }
    }
}

#[derive(Serialize)]
pub struct Shown<'a> {
    #[serde(flatten)]
    pub summary: Listed<'a>,
    attributes: BTreeMap<&'a str, Value>,
    steps_done: Vec<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dead_letter: Option<Value>,
    history: Vec<Entry<'a>>,
}

pub fn attributes(all: &nixie_core::wire::message::Attributes) -> BTreeMap<&str, Value> {
    all.iter().map(|(name, each)| (name.as_str(), json!({ "type": each.data_type, "value": each.display() }))).collect()
}

impl<'a> From<&'a FullRecord> for Shown<'a> {
    fn from(full: &'a FullRecord) -> Self {
        let detail = &full.record.detail;
        let dead_letter = detail.origin.as_ref().map(|origin| {
            json!({
                "kind": origin.kind, "queue": origin.queue_arn, "source_queue": origin.source_arn, "group": origin.group,
                "returned_to": detail.destination, "earlier_record": origin.earlier, "envelope": origin.layers(),
                "meant_for": origin.meant_for(), "imported": full.history.first().is_some_and(HistoryEntry::is_import),
            })
        });
        Shown {
            summary: (&full.record.summary).into(),
            attributes: attributes(&full.attributes),
            steps_done: detail.progress.done.keys().map(String::as_str).collect(),
            dead_letter,
            history: full.history.iter().map(Entry::from).collect(),
        }
    }
}

#[derive(Serialize)]
struct Entry<'a> {
    version: u32,
    at: String,
    kind: HistoryKind,
    #[serde(flatten)]
    act: Option<Value>,
    #[serde(skip_serializing_if = "str::is_empty")]
    detail: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<u16>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    calls: Vec<Called<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    calls_omitted: Option<u32>,
    #[serde(flatten)]
    revision: Option<Revised<'a>>,
}

#[derive(Serialize)]
struct Revised<'a> {
    changes: &'a [FieldChange],
    diff: &'a [Change],
    before_sha256: &'a str,
    after_sha256: &'a str,
}

impl<'a> From<&'a HistoryEntry> for Entry<'a> {
    fn from(entry: &'a HistoryEntry) -> Self {
        Entry {
            version: entry.version,
            at: entry.at.to_string(),
            kind: entry.kind,
            act: entry.act.as_ref().map(|act| json!({ "actor": act.principal, "actor_name": act.name, "reason": act.reason, "command": act.command })),
            detail: &entry.detail,
            status: entry.status,
            calls: entry.calls.kept.iter().map(Called::from).collect(),
            calls_omitted: Some(entry.calls.omitted).filter(|omitted| *omitted > 0),
            revision: entry.revision.as_ref().map(|revision| Revised {
                changes: &revision.fields,
                diff: &revision.diff,
                before_sha256: &revision.before.sha256,
                after_sha256: &revision.after.sha256,
            }),
        }
    }
}

#[derive(Serialize)]
struct Called<'a> {
    at: String,
    step: &'a str,
    outcome: Outcome,
    reason: &'a str,
    status: Option<u16>,
    reply: Option<String>,
    reply_cut: bool,
}

impl<'a> From<&'a Call> for Called<'a> {
    fn from(call: &'a Call) -> Self {
        let reply = call.reply.as_ref();
        Called {
            at: call.at.to_string(),
            step: &call.step,
            outcome: call.outcome,
            reason: &call.reason,
            status: reply.map(|reply| reply.status),
            reply: reply.map(|reply| reply.text().into_owned()),
            reply_cut: reply.is_some_and(|reply| reply.cut),
        }
    }
}
