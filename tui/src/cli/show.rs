//! `nixie show` and `nixie log`.

use anyhow::{Context, Result};
use nixie_core::action::command::LogEntry;
use nixie_core::query::quote;
use nixie_core::record::{FieldChange, HistoryEntry, Record, Revision, State};
use nixie_core::text::{clip, count, one_line, thousands};
use nixie_core::wire::message::queue_name;
use nixie_document::{Change, Document, Format, changed_values};
use nixie_engine::operator::{FullRecord, Operator};
use serde_json::json;

use super::args::ShowArgs;
use super::json::Shown;
use super::list::{or_dash, state_word};
use super::output::{Out, tell};
use crate::present::value_change;

pub async fn run(operator: &Operator, args: &ShowArgs, out: &mut Out) -> Result<()> {
    let id = &args.id;
    let named = || format!("cannot show {id}");
    let wants_body = args.body || args.original || args.command;
    if operator.summaries(std::slice::from_ref(id)).await.with_context(named)?.is_empty() {
        return super::ledger::show(operator, id, wants_body || args.response, out).await;
    }
    if wants_body {
        let detail = operator.record(id).await.with_context(named)?.detail;
        let stored = match args {
            ShowArgs { command: true, .. } => detail
                .command
                .context("no template had rendered this message when it first failed, so it is all in --original")?,
            ShowArgs { original: true, .. } => detail.original,
            _ => detail.body,
        };
        return out.exact(operator.text(id, &stored).await?.as_bytes());
    }
    let full = operator.full_record(id).await.with_context(named)?;
    if args.response {
        let reply =
            full.reply().with_context(|| format!("no service has replied to {id}: {}", full.record.summary.reason))?;
        if reply.cut {
            tell(format!("The reply was cut: these are its first {} bytes.", thousands(reply.body.0.len())));
        }
        return out.exact(&reply.body.0);
    }
    let summary = &full.record.summary;
    let held = super::list::lines_of(operator, std::slice::from_ref(summary)).await?.count_behind(summary);
    if out.json {
        let mut shown = Shown::from(&full);
        shown.summary.held_behind = Some(held);
        return out.object(&shown);
    }
    for (label, value) in facts(&full, held).into_iter().filter(|(_, value)| !value.is_empty()) {
        out.line(format!("{label:<12}{value}"))?;
    }
    out.line("")?;
    out.line("History")?;
    full.history.iter().flat_map(history_lines).try_for_each(|line| out.line(format!("  {line}")))
}

fn facts(full: &FullRecord, held: usize) -> Vec<(&'static str, String)> {
    let Record { summary, detail } = &full.record;
    let text = |value: Option<&str>| value.unwrap_or_default().to_owned();
    let doubt = "A call may have reached the service. Check there, then use `nixie confirm`.";
    let mut facts = vec![
        ("Id", summary.id.to_string()),
        (
            "State",
            format!(
                "{} (version {}, {})",
                state_word(summary),
                summary.version,
                count(summary.attempts as usize, "attempt")
            ),
        ),
        ("Doubt", text(summary.doubtful.then_some(doubt))),
        ("Reason", summary.reason.to_string()),
        ("Return", text(summary.not_returned.as_deref())),
        ("Status", summary.status.map(|status| status.to_string()).unwrap_or_default()),
        (
            if detail.keep_until.is_some() && summary.reason.is_empty() { "Delivered" } else { "Failed at" },
            summary.failed_at.to_string(),
        ),
        (
            "Kept until",
            detail
                .keep_until
                .filter(|_| summary.state == State::Delivered)
                .map(|it| it.to_string())
                .unwrap_or_default(),
        ),
        ("Type", summary.message_type.to_string()),
        ("Route", text(summary.route.as_deref())),
    ];
    if detail.progress.pin.as_ref().is_some_and(|pin| pin.steps.len() > 1) {
        facts.push(("Steps left", detail.progress.remaining().cloned().collect::<Vec<_>>().join(", ")));
    }
    facts.extend(summary.ordered().map(|fifo| ("Group", format!("{}, with {held} held behind it", fifo.group))));
    for rule in full.record.rule().into_iter().chain(&detail.carry.offered) {
        let remedy = format!("Later messages with the old value are stopped until `nixie forget {}`.", rule.record);
        facts.extend(
            rule.swaps
                .iter()
                .map(|it| ("Rule", format!("--replace {} {} {}", it.field, quote(&it.old), quote(&it.new)))),
        );
        facts.push(("", remedy));
    }
    if let Some(origin) = &detail.origin {
        facts.extend([
            ("Source", queue_name(&origin.queue_arn).to_owned()),
            ("Meant for", text(origin.meant_for().or(origin.other_target.as_deref()))),
            ("Envelope", origin.envelope()),
            ("Group", text(origin.group.as_deref())),
            ("Earlier", origin.earlier.as_ref().map(|id| format!("returned before, as {id}")).unwrap_or_default()),
            ("Caution", text(origin.caution())),
        ]);
    }
    facts
        .extend(summary.fields.iter().map(|(name, _)| ("Field", format!("{name} = {}", summary.fields.display(name)))));
    let attributes = full
        .attributes
        .iter()
        .map(|(name, each)| format!("{name} ({}) = {}", each.data_type, clip(&each.display(), 200)));
    facts.extend(attributes.map(|attribute| ("Attribute", attribute)));
    facts.push(("Body", format!("{} (print it with --body)", count(detail.body.len, "byte"))));
    let edits = full.original.iter().flat_map(|original| changed_values(original, &full.body));
    facts.extend(edits.map(|(old, new)| ("Edited", value_change(&old, &new))));
    if let Some(malformed) = malformation(&full.body) {
        facts.push(("Malformed", malformed));
    }
    if let Some(reply) = full.reply() {
        let cut = if reply.cut { ", cut short" } else { "" };
        facts.push((
            "Reply",
            format!("{}, {}{cut} (print it with --response)", reply.status_line(), count(reply.body.0.len(), "byte")),
        ));
    }
    facts
}

fn malformation(body: &str) -> Option<String> {
    Document::parse(body).err().filter(|_| Format::of(body) != Format::Text).map(|malformed| malformed.to_string())
}

fn history_lines(entry: &HistoryEntry) -> Vec<String> {
    let status = entry.status.map(|status| format!(" ({status})")).unwrap_or_default();
    let actor = entry.act.as_ref().map(|act| format!(" by {}", act.who())).unwrap_or_default();
    let mut lines = vec![format!("{}  {}{status}{actor}", entry.at, entry.words())];
    let mut details: Vec<String> = Vec::new();
    details.extend(entry.act.iter().filter(|act| !act.reason.is_empty()).map(|act| format!("\"{}\"", act.reason)));
    details.extend(Some(one_line(&entry.detail, 1000)).filter(|detail| !detail.is_empty()));
    if entry.calls.kept.len() > 1 {
        details.extend(entry.calls.kept.iter().map(|call| {
            let status = or_dash(call.reply.as_ref().map(|reply| reply.status));
            format!("{}  {}  {status}  {}", call.at, call.step, call.reason)
        }));
    }
    details.extend(
        (entry.calls.omitted > 0)
            .then(|| format!("and {} between these", count(entry.calls.omitted as usize, "more call"))),
    );
    details.extend(entry.revision.iter().flat_map(revision_lines));
    lines.extend(details.into_iter().map(|detail| format!("    {detail}")));
    lines
}

pub fn revision_lines(revision: &Revision) -> Vec<String> {
    change_lines(&revision.fields, &revision.diff)
}

pub fn change_lines(fields: &[FieldChange], diff: &[Change]) -> Vec<String> {
    let fields = fields.iter().map(|change| {
        format!("{}: {} → {}", change.field, or_dash(Some(&change.before)), or_dash(Some(&change.after)))
    });
    let diff = diff.iter().flat_map(|change| {
        let side = |sign: char, text: &str| {
            format!(
                "{sign} {:>4}  {}{text}{}{}",
                change.line,
                change.lead,
                change.trail,
                if change.cut { " …" } else { "" }
            )
        };
        let is_whole = change.lead.is_empty() && change.trail.is_empty();
        let sides = [('-', &change.removed), ('+', &change.added)]
            .into_iter()
            .filter(|(_, text)| !is_whole || !text.is_empty());
        let row = (!change.row.is_empty()).then(|| format!("in “{}”", change.row));
        row.into_iter().chain(sides.map(|(sign, text)| side(sign, text))).collect::<Vec<_>>()
    });
    fields.chain(diff).collect()
}

pub async fn log(operator: &Operator, limit: usize, out: &mut Out) -> Result<()> {
    let entries = operator.log(limit).await?;
    if out.json {
        return entries.iter().try_for_each(|LogEntry { what, act, .. }| {
            out.object(&json!({ "at": act.at.to_string(), "what": what, "actor": act.principal, "actor_name": act.name, "reason": act.reason }))
        });
    }
    let row = |LogEntry { what, act, .. }: &LogEntry| {
        let reason = if act.reason.is_empty() { String::new() } else { format!(": \"{}\"", act.reason) };
        vec![act.at.to_string(), act.who(), format!("{what}{reason}")]
    };
    out.table(&["AT", "WHO", "WHAT"], &entries.iter().map(row).collect::<Vec<_>>())
}
