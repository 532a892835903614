//! The list of failures, with as much of the current record under it as there is room for.

use nixie_core::record::State;
use nixie_core::text::{count, thousands};
use ratatui::layout::Rect;

use super::Failures;
use super::columns::{self, Column, GAP, LEAD};
use crate::app::Shared;
use crate::app::records::RecordIndex;
use crate::screens::record::view as detail;
use crate::widgets::canvas::{Canvas, padded, row, scrolled, split, split_bottom};
use crate::widgets::text::{Line, Span, at_most, cell, head, span, width};
use crate::widgets::theme;

const ROWS_FOR_PANES: u16 = 34;
const ROWS_FOR_SUMMARY: u16 = 16;
const SUMMARY_ROWS: usize = 3;

pub fn draw(canvas: &mut Canvas, area: Rect, screen: &mut Failures, shared: &mut Shared) {
    let below = match area.height {
        _ if screen.list.cursor().is_none() => 0,
        ROWS_FOR_PANES.. if detail::is_wide(area) => usize::from(area.height) * 3 / 5,
        ROWS_FOR_SUMMARY.. => SUMMARY_ROWS,
        _ => 0,
    };
    let (list, below) = split_bottom(area, below + 1);
    let (rule, below) = split(below, 1);
    table(canvas, list, screen, shared);
    caption(canvas, rule, screen, shared);
    let page = canvas.viewport.page;
    match screen.list.cursor() {
        Some(index) if usize::from(below.height) > SUMMARY_ROWS => detail::draw(canvas, below, index, None, shared),
        Some(index) => summary(canvas, padded(below), shared, index),
        None => {}
    }
    canvas.viewport.page = page;
}

fn table(canvas: &mut Canvas, area: Rect, screen: &mut Failures, shared: &mut Shared) {
    if screen.list.count() == 0 {
        return nothing(canvas, area, screen, shared);
    }
    let (headings, area) = split(area, 1);
    let height = usize::from(area.height);
    screen.list.top = scrolled(screen.list.top, screen.list.position(), screen.list.count(), height);
    canvas.viewport.page = height;
    let indexes: Vec<_> = screen.list.rows_from(screen.list.top).take(height).collect();
    let summaries: Vec<_> = indexes.iter().map(|&index| shared.records.get(index)).collect();
    let columns = columns::choose(&shared.stack.config, &summaries, &mut canvas.viewport.columns, area.width.into());

    let named: String = columns.iter().map(|it| cell(&head(it.content.heading(), it.width), it.width + GAP)).collect();
    canvas.line(headings, span(format!("  State       Age  {named}Reason"), theme::FAINT));
    for (at, &index) in indexes.iter().enumerate() {
        let line = record_row(canvas, screen, shared, index, &columns, area.width.into());
        canvas.list_row(row(area, at), line, screen.list.top + at, screen.list.cursor() == Some(index));
    }
}

/// The state's own name, under a sign that can say more.
pub fn state_label(shared: &Shared, index: RecordIndex) -> Span {
    let state = shared.state_of(index);
    let (symbol, style) = match theme::state(state) {
        _ if state.is_at_rest() && shared.has_draft(index) => {
            return span("* draft", theme::CAUTION.patch(theme::STRONG));
        }
        _ if state.is_at_rest() && shared.records.get(index).doubtful => theme::state(State::Unknown),
        (_, style) if state == State::Failed && shared.has_failed_again(index) => ("↩", style.patch(theme::STRONG)),
        plain => plain,
    };
    span(format!("{symbol} {state}"), style)
}

fn record_row(
    canvas: &mut Canvas,
    screen: &Failures,
    shared: &Shared,
    index: RecordIndex,
    columns: &[Column],
    available: usize,
) -> Line {
    let summary = shared.records.get(index);
    let style = if summary.state.is_open() { theme::PLAIN } else { theme::FAINT };
    let state = state_label(shared, index);
    let mut spans = vec![
        span(if screen.list.is_marked(index) { "● " } else { "  " }, theme::KEY),
        span(cell(&state.content, 11), state.style),
        span(format!("{:>4}  ", canvas.age(summary.failed_at)), theme::FAINT),
    ];
    let value = |column: &Column| cell(&head(&column.content.value(summary), column.width), column.width + GAP);
    spans.extend(columns.iter().map(|column| span(value(column), style)));
    let reason = detail::reason_lead(summary) + &summary.reason;
    let held = shared.records.lines.behind(summary).filter(|_| summary.state != State::Held);
    let held =
        held.map(|(held, since)| format!("+{} held {} ", thousands(held), canvas.age(since))).unwrap_or_default();
    spans.push(span(held.clone(), theme::CAUTION));
    let used = width(&held) + LEAD + columns.iter().map(|column| column.width + GAP).sum::<usize>();
    spans.push(span(head(&reason, available.saturating_sub(used + 1)), style));
    spans.into()
}

fn nothing(canvas: &mut Canvas, area: Rect, screen: &Failures, shared: &Shared) {
    let (title, style, advice) = match () {
        () if screen.filter.search.is_some() => ("Searching…", theme::PLAIN, "Esc stops the search."),
        () if screen.needs_search() => {
            ("Press Enter to search", theme::PLAIN, "Closed records and documents are searched on request.")
        }
        () if !shared.stack.is_loaded && shared.stack.offline.is_some() => {
            ("✗ The records cannot be read", theme::BAD, "")
        }
        () if !shared.stack.is_loaded => ("Loading…", theme::PLAIN, ""),
        () if screen.filter.text.is_empty() => ("✓ Nothing needs attention", theme::GOOD, "New failures appear here."),
        () => {
            ("Nothing matches", theme::PLAIN, "Esc clears the filter. To look among closed records too, add state:any.")
        }
    };
    canvas.placard(area, title, style, advice);
}

/// The rule under the list, which says what it shows.
fn caption(canvas: &mut Canvas, area: Rect, screen: &Failures, shared: &Shared) {
    let list = &screen.list;
    let mut facts = Vec::new();
    if list.marks() > 0 {
        facts.push(span(format!(" {} marked ·", thousands(list.marks())), theme::KEY));
    }
    let more = match &screen.filter.search {
        _ if list.is_scanning() => ", filtering…".into(),
        Some(search) => format!(", searching… {} read", count(search.searched, "record")),
        None if screen.filter.is_partial => ", search stopped".into(),
        None if !shared.stack.is_loaded => " so far".into(),
        None => format!(" · {}", list.sort().words()),
    };
    let position = thousands((list.position() + 1).min(list.count()));
    facts.push(span(format!(" {position} of {}{more} ", thousands(list.count())), theme::FAINT));
    canvas.rule(area);
    if !screen.filter.text.is_empty() {
        let room = usize::from(area.width).saturating_sub(facts.iter().map(Span::width).sum::<usize>() + 13);
        let filter = span(format!("{} ", head(&screen.filter.text, room)), theme::STRONG);
        canvas.line(padded(area), vec![span(" Filter ", theme::KEY), filter]);
    }
    canvas.right(padded(area), facts);
}

fn summary(canvas: &mut Canvas, area: Rect, shared: &Shared, index: RecordIndex) {
    let (summary, columns) = (shared.records.get(index), usize::from(area.width));
    let mut lines = at_most(SUMMARY_ROWS - 1, detail::reason(summary, columns));
    let mut spans = Vec::new();
    let mut room = columns;
    let fields = summary.fields.iter().map(|(name, values)| {
        let label = shared.stack.config.fields().find(|field| field.name == name).map_or(name, |field| field.label());
        (label.to_owned(), values.collect::<Vec<_>>().join(", "))
    });
    let attributes = shared.open_record(index).filter(|_| summary.source.is_some()).map(|open| &open.full.attributes);
    let attributes = attributes.into_iter().flatten().map(|(name, it)| (format!("@{name}"), head(&it.display(), 30)));
    for (label, values) in fields.chain(attributes) {
        let Some(left) = room.checked_sub(width(&label) + width(&values) + 1) else { break };
        spans.extend([span(format!("{label} "), theme::FAINT), span(format!("{values}   "), theme::PLAIN)]);
        room = left.saturating_sub(3);
    }
    lines.extend((!spans.is_empty()).then(|| spans.into()));
    lines.push(span(head(&detail::facts(canvas, summary), columns), theme::FAINT).into());
    canvas.lines(area, lines);
}
