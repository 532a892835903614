//! The events that a change of a record makes.

use serde_json::json;

use super::{HistoryEntry, HistoryKind, Record, State};
use crate::text::digest;
use crate::wire::event::{ARCHIVED, Event, FAILED, NEW_CAUSE, RESOLVED, is_event};

/// Names a cause without quoting it. `cause:` takes it in place of the text.
pub fn cause_key(cause: &str) -> String {
    format!("#{}", &digest(&[cause])[..12])
}

pub fn events(before: State, Record { summary, detail }: &Record, entry: &HistoryEntry) -> Vec<Event> {
    if before == summary.state || is_event(&summary.message_type) {
        return Vec::new();
    }
    let (id, message_type, route, status) = (&*summary.id, &*summary.message_type, summary.place(), summary.status);
    let of_record = |kind| {
        let (state, at, version) = (summary.state, entry.at.to_string(), summary.version);
        let members = json!({
            "id": id, "type": message_type, "route": route, "state": state, "status": status, "at": at, "version": version,
        });
        Event::new(kind, &detail.fingerprint, members)
    };
    let delivered = || Event::delivered(id, &detail.fingerprint, message_type, route);
    match summary.state {
        State::Failed | State::Unknown if entry.kind != HistoryKind::Restored && before != State::Unknown => {
            let key = if summary.source.is_some() { "source" } else { "route" };
            let (code, cause) = (status.map_or("none".into(), |it| it.to_string()), cause_key(&summary.cause));
            let query = format!("{key}:{} status:{code} cause:{cause}", if route.is_empty() { "\"\"" } else { route });
            let new_cause = Event::new(NEW_CAUSE, "", json!({ "route": route, "status": status, "query": query }));
            vec![of_record(FAILED), new_cause]
        }
        State::Resolved => vec![of_record(RESOLVED), delivered()],
        State::Returned => vec![of_record(RESOLVED)],
        State::Archived => vec![of_record(ARCHIVED)],
        _ => Vec::new(),
    }
}
