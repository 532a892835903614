//! The list of failures, with as much of the current record under it as there is room for.

use nixie_core::record::State;
use nixie_core::text::{count, thousands};
use ratatui::layout::Rect;

use super::canvas::{Canvas, padded, row, scrolled, split, split_bottom};
use super::columns::{self, Column, GAP, LEAD};
use super::text::{Line, Span, at_most, cell, head, span, width};
use super::{detail, theme};
use crate::app::App;
use crate::app::records::Slot;

const ROWS_FOR_PANES: u16 = 34;
const ROWS_FOR_SUMMARY: u16 = 16;
const SUMMARY_ROWS: usize = 3;

pub fn draw(canvas: &mut Canvas, area: Rect, app: &mut App) {
    let below = match area.height {
        _ if app.list.cursor().is_none() => 0,
        ROWS_FOR_PANES.. if detail::is_wide(area) => usize::from(area.height) * 3 / 5,
        ROWS_FOR_SUMMARY.. => SUMMARY_ROWS,
        _ => 0,
    };
    let (list, below) = split_bottom(area, below + 1);
    let (rule, below) = split(below, 1);
    table(canvas, list, app);
    caption(canvas, rule, app);
    let page = canvas.viewport.page;
    match app.list.cursor() {
        Some(_) if usize::from(below.height) > SUMMARY_ROWS => detail::draw(canvas, below, app),
        Some(slot) => summary(canvas, padded(below), app, slot),
        None => {}
    }
    canvas.viewport.page = page;
}

fn table(canvas: &mut Canvas, area: Rect, app: &mut App) {
    if app.list.count() == 0 {
        return nothing(canvas, area, app);
    }
    let (headings, area) = split(area, 1);
    let height = usize::from(area.height);
    app.list.top = scrolled(app.list.top, app.list.position(), app.list.count(), height);
    canvas.viewport.page = height;
    let slots: Vec<_> = app.list.rows_from(app.list.top).take(height).collect();
    let summaries: Vec<_> = slots.iter().map(|&slot| app.records.get(slot)).collect();
    let columns = columns::choose(&app.config, &summaries, &mut canvas.viewport.columns, area.width.into());

    let named: String = columns.iter().map(|it| cell(&head(it.content.heading(), it.width), it.width + GAP)).collect();
    canvas.line(headings, span(format!("  State       Age  {named}Reason"), theme::FAINT));
    for (at, &slot) in slots.iter().enumerate() {
        let line = record_row(canvas, app, slot, &columns, area.width.into());
        canvas.list_row(row(area, at), line, app.list.top + at, app.list.cursor() == Some(slot));
    }
}

/// In the operator's words, which say more than the state's name where they can.
pub fn state_label(app: &App, slot: Slot) -> Span {
    let state = app.state_of(slot);
    let (symbol, style) = theme::state(state);
    match state {
        _ if state.is_at_rest() && app.has_draft(slot) => span("* draft", theme::CAUTION.patch(theme::STRONG)),
        _ if state.is_at_rest() && app.records.get(slot).doubtful => span("? doubtful", theme::CAUTION),
        State::Failed if app.has_bounced(slot) => span("✗ bounced", style.patch(theme::STRONG)),
        _ => span(format!("{symbol} {state}"), style),
    }
}

fn record_row(canvas: &mut Canvas, app: &App, slot: Slot, columns: &[Column], available: usize) -> Line {
    let summary = app.records.get(slot);
    let style = if summary.state.is_open() { theme::PLAIN } else { theme::FAINT };
    let state = state_label(app, slot);
    let mut spans = vec![
        span(if app.list.is_marked(slot) { "● " } else { "  " }, theme::KEY),
        span(cell(&state.content, 11), state.style),
        span(format!("{:>4}  ", canvas.age(summary.failed_at)), theme::FAINT),
    ];
    let value = |column: &Column| cell(&head(&column.content.value(summary), column.width), column.width + GAP);
    spans.extend(columns.iter().map(|column| span(value(column), style)));
    let reason = detail::reason_lead(summary) + &summary.reason;
    let used = LEAD + columns.iter().map(|column| column.width + GAP).sum::<usize>();
    spans.push(span(head(&reason, available.saturating_sub(used + 1)), style));
    spans.into()
}

fn nothing(canvas: &mut Canvas, area: Rect, app: &App) {
    let (title, style, advice) = match () {
        () if app.filter.search.is_some() => ("Searching…", theme::PLAIN, "Esc stops the search."),
        () if app.needs_search() && !app.overlays.is_empty() => {
            ("Press Enter to search", theme::PLAIN, "Closed records and documents are searched on request.")
        }
        () if !app.is_loaded && app.offline.is_some() => ("✗ The records cannot be read", theme::BAD, ""),
        () if !app.is_loaded => ("Loading…", theme::PLAIN, ""),
        () if app.filter.text.is_empty() => ("✓ Nothing needs attention", theme::GOOD, "New failures appear here."),
        () => {
            ("Nothing matches", theme::PLAIN, "Esc clears the filter. To look among closed records too, add state:any.")
        }
    };
    canvas.placard(area, title, style, advice);
}

/// The rule under the list, which says what it shows.
fn caption(canvas: &mut Canvas, area: Rect, app: &App) {
    let list = &app.list;
    let mut facts = Vec::new();
    if list.marks() > 0 {
        facts.push(span(format!(" {} marked ·", thousands(list.marks())), theme::KEY));
    }
    let more = match &app.filter.search {
        _ if list.is_scanning() => ", filtering…".into(),
        Some(search) => format!(", searching… {} read", count(search.searched, "record")),
        None if app.filter.is_partial => ", search stopped".into(),
        None if !app.is_loaded => " so far".into(),
        None => format!(" · {}", list.sort().words()),
    };
    let position = thousands((list.position() + 1).min(list.count()));
    facts.push(span(format!(" {position} of {}{more} ", thousands(list.count())), theme::FAINT));
    canvas.rule(area);
    if !app.filter.text.is_empty() {
        let room = usize::from(area.width).saturating_sub(facts.iter().map(Span::width).sum::<usize>() + 13);
        let filter = span(format!("{} ", head(&app.filter.text, room)), theme::STRONG);
        canvas.line(padded(area), vec![span(" Filter ", theme::KEY), filter]);
    }
    canvas.right(padded(area), facts);
}

fn summary(canvas: &mut Canvas, area: Rect, app: &App, slot: Slot) {
    let (summary, columns) = (app.records.get(slot), usize::from(area.width));
    let mut lines = at_most(SUMMARY_ROWS - 1, detail::reason(summary, columns));
    let mut spans = Vec::new();
    let mut room = columns;
    for (name, values) in summary.fields.iter() {
        let label = app.config.fields().find(|field| field.name == name).map_or(name, |field| field.label());
        let values = values.collect::<Vec<_>>().join(", ");
        let Some(left) = room.checked_sub(width(label) + width(&values) + 1) else { break };
        spans.extend([span(format!("{label} "), theme::FAINT), span(format!("{values}   "), theme::PLAIN)]);
        room = left.saturating_sub(3);
    }
    lines.extend((!spans.is_empty()).then(|| spans.into()));
    lines.push(span(head(&detail::facts(canvas, summary), columns), theme::FAINT).into());
    canvas.lines(area, lines);
}
