//! The edit form: what the service said, the fields and the reason, and then the change and what was tried before.

use nixie_core::text::{count, thousands};
use ratatui::layout::Rect;

use super::tried::attempts;
use super::{Entry, Form};
use crate::app::Shared;
use crate::present::value_change;
use crate::present::words;
use crate::screens::record::view as detail;
use crate::widgets::canvas::{Canvas, Hit, dialog_columns, row, scrolled};
use crate::widgets::text::{self, Line, Span, at_most, cell, hang, head, span, width, wrap};
use crate::widgets::{field, theme};

const COLUMNS: usize = 96;
const VALUE_COLUMNS: usize = 24;
const SHOWN_ATTEMPTS: usize = 4;

pub fn draw(canvas: &mut Canvas, body: Rect, form: &Form, shared: &Shared) {
    let columns = dialog_columns(body, COLUMNS);
    let mut lines: Vec<(Line, Option<usize>)> = Vec::new();
    lines.extend(introduction(form, shared, columns).into_iter().map(|line| (line, None)));
    lines.extend(rows(form, shared, columns));
    let focused = lines.iter().rposition(|(_, row)| *row == Some(form.focus)).unwrap_or(0);

    let tried = tried(form, columns);
    let room = usize::from(body.height).saturating_sub(2 + lines.len() + tried.len()).max(4);
    lines.extend(change(form, columns, room).into_iter().chain(tried).map(|line| (line, None)));

    let verb = form.selection.resend_verb().to_lowercase();
    let to = form.destination().filter(|to| !to.is_empty()).map(|to| format!(" to {to}")).unwrap_or_default();
    let area = canvas.dialog(body, &format!("Edit {} and {verb}{to}", form.selection.name()), columns, lines.len());
    let top = scrolled(0, focused, lines.len(), area.height.into());
    for (at, (line, form_row)) in lines.into_iter().skip(top).enumerate() {
        canvas.line(row(area, at), line);
        canvas.viewport.hits.extend(form_row.map(|form_row| (row(area, at), Hit::Row(form_row))));
    }
}

fn introduction(form: &Form, shared: &Shared, columns: usize) -> Vec<Line> {
    let record = &form.full.record;
    let mut lines = at_most(2, detail::reason(&record.summary, columns));
    let fixed = form.rules().fields.iter().filter(|field| field.read_only && !form.selection.is_bulk);
    let fixed = fixed.filter(|field| record.summary.fields.values(&field.name).next().is_some());
    let fixed: Vec<_> = fixed.map(|it| format!("{} {}", it.label(), record.summary.fields.display(&it.name))).collect();
    if !fixed.is_empty() {
        lines.push(span(head(&fixed.join(" · "), columns), theme::FAINT).into());
    }
    let has_changed = !form.selection.is_bulk
        && !shared.records.get(form.selection.example).is_unchanged_since(record.summary.version);
    let cautions = [
        has_changed.then_some("Someone has just changed this record. Press Esc, then e: your draft is kept."),
        form.warning,
        form.full.original.as_ref().map(|_| match form.from_original {
            true => "This starts from the original. Earlier edits are dropped.",
            false => "It keeps an earlier edit. Ctrl-B goes back to the original.",
        }),
        form.breaks_signature.then_some("The document is signed, and this breaks the signature."),
        form.may_duplicate.then_some("The first one may have arrived, so this could create a duplicate."),
        record.detail.origin.as_ref().and_then(|origin| origin.caution()),
    ];
    for caution in cautions.into_iter().flatten() {
        lines.extend(hang(span("! ", theme::CAUTION), caution, theme::CAUTION, columns));
    }
    lines.push(Line::default());
    lines
}

fn rows(form: &Form, shared: &Shared, columns: usize) -> Vec<(Line, Option<usize>)> {
    let labels = form.entries.iter().map(|entry| width(entry.field.label()));
    let indent = labels.fold(field::REASON.len(), usize::max).min(columns / 3);
    let room = columns.saturating_sub(indent + 4);
    let mut rows = Vec::new();
    let mut add = |at: usize, label: &str, value: Vec<Span>, under: Option<Span>| {
        rows.push((field::labelled(label, indent, at == form.focus, value), Some(at)));
        rows.extend(under.map(|under| (field::labelled("", indent, false, vec![under]), Some(at))));
    };
    for (at, entry) in form.entries.iter().enumerate() {
        let context = Some(&entry.context).filter(|context| entry.place.is_some() && !context.is_empty());
        let context = context.map(|context| span(text::tail(context, room), theme::FAINT));
        add(at, entry.field.label(), value(entry, at == form.focus, room, form.selection.is_bulk), context);
    }
    if form.whole.is_some() {
        add(form.row_count(), "Document", vec![span("edited as a whole; Ctrl-E opens it again", theme::FAINT)], None);
    }
    if let Some(queue) = &form.return_to {
        let at = form.entries.len();
        add(at, field::RETURN_TO, text::input(queue, room, at == form.focus, field::queue_placeholder(true)), None);
    }
    let is_required = form.rules().require_reason || form.selection.needs_reason;
    let reason = text::input(&form.reason, room, form.is_on_reason(), field::reason_placeholder(is_required));
    add(form.row_count() - 1, field::REASON, reason, field::recent(shared.reasons(&form.selection.reasons), room));
    rows
}

fn value(entry: &Entry, is_focused: bool, room: usize, is_bulk: bool) -> Vec<Span> {
    if entry.place.is_none() {
        let style = if is_focused { theme::SELECTED } else { theme::PLAIN };
        return vec![span(format!("in {}: pick one…", entry.context), style)];
    }
    let (text, choices) = (entry.input.text(), entry.choices());
    let placeholder = if is_bulk || !entry.context.is_empty() { "unchanged" } else { "empty" };
    let mut spans = if choices.is_empty() {
        text::input(&entry.input, (width(text) + 2).max(VALUE_COLUMNS).min(room), is_focused, placeholder)
    } else {
        let mut all = choices.clone();
        if !choices.contains(&&*entry.original) {
            all.insert(0, &entry.original);
        }
        options(&all, text, placeholder, is_focused, room)
    };
    if entry.setting().is_some() && !entry.original.is_empty() && choices.is_empty() {
        let room = room.saturating_sub(spans.iter().map(Span::width).sum());
        spans.push(span(head(&format!("  was {}", entry.original), room), theme::FAINT));
    }
    spans
}

/// All the choices if they fit, and otherwise the chosen one between arrows.
fn options(all: &[&str], chosen: &str, placeholder: &str, is_focused: bool, room: usize) -> Vec<Span> {
    let shown = |choice: &str| if choice.is_empty() { placeholder.to_owned() } else { choice.to_owned() };
    let chosen_style = if is_focused { theme::SELECTED } else { theme::PLAIN };
    if all.iter().map(|choice| width(&shown(choice)) + 5).sum::<usize>() > room {
        return vec![span(format!("← {} →", head(&shown(chosen), room.saturating_sub(4))), chosen_style)];
    }
    let option = |choice: &&str| match *choice == chosen {
        true => span(format!("● {}", shown(choice)), chosen_style),
        false => span(format!("○ {}", shown(choice)), theme::FAINT),
    };
    all.iter().flat_map(|choice| [option(choice), span("   ", theme::PLAIN)]).collect()
}

/// At least four lines, so that the dialog holds still as the person types.
fn change(form: &Form, columns: usize, room: usize) -> Vec<Line> {
    let title = match form.selection.is_bulk {
        true => format!("The change to {}, for example", form.full.record.id()),
        false if form.full.original.is_some() => "Every change from the original".into(),
        false => "The change".into(),
    };
    let mut lines = vec![Line::default(), span(head(&title, columns), theme::STRONG).into()];
    match &form.changes {
        Err(problem) => {
            lines.extend(at_most(3, hang(span("✗ ", theme::BAD), &words::sentence(problem), theme::BAD, columns)))
        }
        Ok(changes) if changes.is_empty() => {
            lines.extend(wrap(if form.from_original { "None." } else { "Nothing yet." }, theme::FAINT, columns))
        }
        Ok(changes) => {
            let shown = if changes.len() * 2 + 2 <= room { changes.len() } else { ((room - 3) / 2).max(1) };
            lines.extend(text::diff(&changes[..shown], 0, columns));
            if shown < changes.len() {
                let rest: Vec<_> = changes[shown..].iter().map(|it| value_change(&it.removed, &it.added)).collect();
                let rest = format!("and {}: {}", count(rest.len(), "more change"), rest.join(", "));
                lines.extend(at_most(3, wrap(&rest, theme::CAUTION, columns)));
            }
        }
    }
    lines.resize(lines.len().max(4), Line::default());
    lines
}

fn tried(form: &Form, columns: usize) -> Vec<Line> {
    let attempts = attempts(&form.full, &form.editable.iter().map(|(field, _)| field).collect::<Vec<_>>());
    if attempts.is_empty() || form.selection.is_bulk {
        return Vec::new();
    }
    let shown = &attempts[attempts.len().saturating_sub(SHOWN_ATTEMPTS)..];
    let of = format!(", the last {} of {}", shown.len(), thousands(attempts.len()));
    let title = format!("Already tried{}", if shown.len() < attempts.len() { &of } else { "" });
    let indent = shown.iter().map(|attempt| width(&attempt.values)).max().unwrap_or(0).min(columns / 2);
    let lines = shown.iter().map(|attempt| {
        let values = if indent == 0 { String::new() } else { format!("{}  ", cell(&attempt.values, indent)) };
        let said = words::with_status(attempt.status, attempt.said);
        let said = head(&said, columns.saturating_sub(width(&values)));
        Line::from(vec![span(values, theme::PLAIN), span(said, theme::FAINT)])
    });
    [Line::default(), span(title, theme::STRONG).into()].into_iter().chain(lines).collect()
}
