//! `nixie export`.

use std::collections::BTreeMap;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use nixie_core::record::{HistoryEntry, Refusal, State, Summary};
use nixie_engine::operator::{Error, FullRecord, Operator};
use serde::Serialize;

use super::args::{ExportArgs, ExportFormat};
use super::json::Shown;
use super::list::parse_query;
use super::output::{Out, progress};
use super::show::revision_lines;
use crate::present::csv_row;

const AT_ONCE: usize = 80;
const HEADER: [&str; 17] = [
    "id",
    "state",
    "doubtful",
    "type",
    "route",
    "source",
    "fields",
    "version",
    "at",
    "kind",
    "actor",
    "actor_name",
    "reason",
    "status",
    "detail",
    "changes",
    "reply",
];

#[derive(Serialize)]
struct Exported<'a> {
    #[serde(flatten)]
    record: Shown<'a>,
    body: &'a str,
    original: &'a str,
    /// Each body that a revision's hashes name, and that is neither of the two above; and a template's command.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    other_bodies: BTreeMap<&'a str, &'a str>,
}

pub async fn run(operator: &Operator, args: &ExportArgs, out: &mut Out) -> Result<()> {
    let query = parse_query(operator, &args.query.text()).await?.or_in(&State::ALL);
    let csv = args.format == ExportFormat::Csv;
    if csv {
        // Without the mark, Excel reads UTF-8 as the local code page.
        out.exact(&["\u{feff}".as_bytes(), &csv_row(HEADER.map(String::from))?].concat())?;
    }
    let bar = progress("Exported", None);
    let summaries =
        operator.search(&query).map_ok(|found| stream::iter(found.matches).map(Ok::<_, Error>)).try_flatten();
    let operator = &operator.gathering();
    let mut records = summaries.map_ok(|summary| read(operator, summary, !csv)).try_buffered(AT_ONCE);
    while let Some(record) = records.next().await {
        let (full, bodies) = match record {
            // Retention removed it after it was listed.
            Err(Error::Refused(Refusal::NotFound)) => continue,
            other => other?,
        };
        bar.inc(1);
        if csv {
            for entry in &full.history {
                out.exact(&csv_row(cells(&full.record.summary, entry))?)?;
            }
            continue;
        }
        let mut other_bodies: BTreeMap<_, _> =
            bodies.iter().map(|(hash, text)| (hash.as_str(), text.as_str())).collect();
        let original = other_bodies.remove(&*full.record.detail.original.sha256).unwrap_or(&full.body);
        out.object(&Exported { record: (&full).into(), body: &full.body, original, other_bodies })?;
    }
    Ok(())
}

/// With its earlier bodies by hash, if they are wanted.
async fn read(
    operator: &Operator,
    summary: Summary,
    with_bodies: bool,
) -> Result<(FullRecord, BTreeMap<String, String>), Error> {
    let full = operator.full_record(&summary.id).await?;
    let detail = &full.record.detail;
    let revised = full.history.iter().filter_map(|entry| Some(&entry.revision.as_ref()?.before));
    let mut bodies = BTreeMap::new();
    for stored in revised
        .chain([&detail.original])
        .chain(&detail.command)
        .filter(|stored| with_bodies && stored.sha256 != detail.body.sha256)
    {
        if !bodies.contains_key(&stored.sha256) {
            bodies.insert(stored.sha256.clone(), operator.text(&summary.id, stored).await?);
        }
    }
    Ok((full, bodies))
}

fn cells(summary: &Summary, entry: &HistoryEntry) -> [String; 17] {
    let fields: Vec<_> =
        summary.fields.iter().map(|(name, _)| format!("{name}={}", summary.fields.display(name))).collect();
    let act = entry.act.clone().unwrap_or_default();
    [
        summary.id.to_string(),
        summary.state.to_string(),
        summary.doubtful.to_string(),
        summary.message_type.to_string(),
        summary.route.as_deref().unwrap_or_default().into(),
        summary.source.as_deref().unwrap_or_default().into(),
        fields.join("; "),
        entry.version.to_string(),
        entry.at.to_string(),
        entry.kind.words().into(),
        act.principal,
        act.name,
        act.reason,
        entry.status.map(|status| status.to_string()).unwrap_or_default(),
        entry.detail.clone(),
        entry.revision.iter().flat_map(revision_lines).collect::<Vec<_>>().join("\n"),
        entry.calls.last_reply().map(|reply| reply.text().into_owned()).unwrap_or_default(),
    ]
}
