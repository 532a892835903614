//! A record's timeline, and its attributes and other particulars.

use nixie_core::record::{HistoryEntry, HistoryKind};
use nixie_core::text::{clip, count};

use crate::app::OpenRecord;
use crate::present::words::capitalised;
use crate::widgets::canvas::Canvas;
use crate::widgets::text::{self, Line, cell, hang, head, span, width};
use crate::widgets::theme;

/// An attribute can be as large as the message.
const LONGEST_VALUE: usize = 2000;

/// Newest first.
pub fn timeline(canvas: &Canvas, open: &OpenRecord, columns: usize) -> Vec<Line> {
    open.full.history.iter().rev().flat_map(|entry| event(canvas, open, entry, columns)).collect()
}

fn event(canvas: &Canvas, open: &OpenRecord, entry: &HistoryEntry, columns: usize) -> Vec<Line> {
    use HistoryKind::*;
    let style = match entry.kind {
        Failed | GaveUp | NotReturned => theme::BAD,
        Unknown | Waiting | Held | NotVerified => theme::CAUTION,
        Delivered | LateSuccess | Returned | ConfirmedDelivered | VerifiedDelivered => theme::GOOD,
        Resent
        | Edited
        | Carried
        | Uncarried
        | Forgot
        | Released
        | Archived
        | Restored
        | Note
        | VerifiedNotDelivered
        | ConfirmedNotDelivered => theme::ACCENT,
    };
    let mut what = format!("● {}", capitalised(entry.words()));
    what.extend(entry.status.map(|status| format!(" {status}")));
    what.extend(entry.act.as_ref().map(|act| format!(" by {}", act.who())));
    let date = format!("  {}", canvas.date(entry.at));
    let what = head(&what, columns.saturating_sub(date.len()).max(columns / 2));
    let mut lines = vec![Line::from(vec![span(what, style.patch(theme::STRONG)), span(date, theme::FAINT)])];

    let mut say = |text: &str, style| lines.extend(hang(span("  ", style), text, style, columns));
    if !entry.detail.is_empty() {
        say(&entry.detail, theme::PLAIN);
    }
    if let Some(act) = entry.act.as_ref().filter(|act| !act.reason.is_empty()) {
        say(&format!("“{}”", act.reason), theme::PLAIN);
    }
    let calls = entry.calls.kept.len() + entry.calls.omitted as usize;
    if let Some(last) = entry.calls.kept.last().filter(|_| calls > 1) {
        say(&format!("{}, the last at step {}", count(calls, "call"), last.step), theme::FAINT);
    }
    if let Some(revision) = &entry.revision {
        for change in &revision.fields {
            say(&format!("{}: {} → {}", open.label(&change.field), change.before, change.after), theme::PLAIN);
        }
        lines.extend(text::diff(&revision.diff, 2, columns));
    }
    lines
}

pub fn details(canvas: &Canvas, open: &OpenRecord, columns: usize) -> Vec<Line> {
    let full = &open.full;
    let (summary, origin) = (&full.record.summary, full.record.detail.origin.as_ref());
    let particulars = [
        ("Id", Some(summary.id.to_string())),
        ("Type", Some(summary.message_type.to_string())),
        ("Route", summary.route.as_deref().map(str::to_owned)),
        ("Came from", origin.map(|origin| origin.queue_arn.clone())),
        ("Meant for", origin.and_then(|origin| origin.meant_for().map(Into::into).or(origin.other_target.clone()))),
        ("Envelope", origin.map(|origin| origin.envelope()).filter(|it| !it.is_empty())),
        ("FIFO group", origin.and_then(|origin| origin.group.clone())),
        ("Earlier record", origin.and_then(|origin| origin.earlier.clone())),
        ("Failed", Some(canvas.date(summary.failed_at))),
        ("Version", Some(summary.version.to_string())),
    ];
    let particulars = particulars.into_iter().filter_map(|(name, value)| Some((name, value?)));
    let fields = summary.fields.iter().map(|(name, values)| (open.label(name), values.collect::<Vec<_>>().join(", ")));
    let attributes = full.attributes.iter().map(|(name, attribute)| match &*attribute.data_type {
        "String" => (&**name, attribute.display()),
        data_type => (&**name, format!("({data_type}) {}", attribute.display())),
    });
    let sections: [(&str, Vec<_>); 3] =
        [("Attributes", attributes.collect()), ("Fields", fields.collect()), ("Record", particulars.collect())];

    let names = sections.iter().flat_map(|(_, rows)| rows).map(|(name, _)| width(name));
    let indent = names.max().unwrap_or(0).min(columns / 3);
    let mut lines = Vec::new();
    for (title, rows) in sections.iter().filter(|(_, rows)| !rows.is_empty()) {
        lines.push(span(title, theme::STRONG).into());
        for (name, value) in rows {
            let name = span(format!("  {}  ", cell(name, indent)), theme::FAINT);
            lines.extend(hang(name, &clip(value, LONGEST_VALUE), theme::PLAIN, columns));
        }
    }
    lines
}
