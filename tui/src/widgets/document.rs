//! Long text: a pager's coloured rows, and lines that scroll.

use std::ops::Range;

use ratatui::layout::Rect;
use ratatui::style::Style;

use super::canvas::{Canvas, Hit, padded, row, scrolled};
use super::text::{Line, Span, span, width};
use super::theme;
use crate::app::Part;
use crate::widgets::pager::{Pager, Row};

/// For the cursor and the sign of a fold.
const GUTTER: usize = 2;

pub fn pager(canvas: &mut Canvas, area: Rect, pager: &mut Pager, part: Part, is_focused: bool) {
    let (columns, height) = (usize::from(area.width).saturating_sub(GUTTER + 1), usize::from(area.height));
    pager.fit(columns);
    let count = pager.rows().len();
    let top = scrolled(pager.top.unwrap_or(pager.cursor.saturating_sub(height / 2)), pager.cursor, count, height);
    pager.top = Some(top);
    for (at, shown) in pager.rows().iter().enumerate().skip(top).take(height) {
        let is_on = |other: Option<&Row>| other.is_some_and(|other| other.line == shown.line);
        let starts_line = at == 0 || !is_on(pager.rows().get(at - 1));
        let is_folded = pager.is_folded(shown.line);
        let mut spans = vec![
            span(if is_focused && at == pager.cursor { "▌" } else { " " }, theme::ACCENT),
            match pager.located.as_ref().filter(|at| at.start < shown.span.end && shown.span.start < at.end) {
                Some(_) if !is_folded => span("!", theme::BAD.patch(theme::STRONG)),
                _ => span(if is_folded && starts_line { "▸" } else { " " }, theme::KEY),
            },
            span(" ".repeat(shown.indent), theme::PLAIN),
        ];
        spans.extend(tokens(pager, shown));
        if is_folded && !is_on(pager.rows().get(at + 1)) {
            spans.push(span(" …", theme::KEY));
        }
        let first = pager.fields.partition_point(|(field, _)| field.start < shown.span.start);
        let fields = pager.fields[first..].iter().take_while(|(field, _)| field.start < shown.span.end);
        let labels = fields.map(|(_, label)| &**label).collect::<Vec<_>>().join(", ");
        let room = (columns + GUTTER).saturating_sub(spans.iter().map(Span::width).sum());
        if !labels.is_empty() && width(&labels) + 3 <= room {
            spans.push(span(format!(" ← {labels}"), theme::FAINT));
        }
        canvas.line(row(area, at - top), spans);
        canvas.hit(row(area, at - top), Hit::Part(part, Some(at)));
    }
    scrollbar(canvas, area, top, count);
}

fn tokens(pager: &Pager, shown: &Row) -> Vec<Span> {
    let all = pager.layout.tokens(shown.line);
    let all = &all[all.partition_point(|token| token.span().end <= shown.span.start)..];
    let mut spans = Vec::new();
    for token in all.iter().take_while(|token| token.span().start < shown.span.end) {
        let (mut at, end) = (token.span().start.max(shown.span.start), token.span().end.min(shown.span.end));
        if token.space_before && !spans.is_empty() {
            spans.push(span(" ", theme::PLAIN));
        }
        while at < end {
            let (style, until) = highlight(pager, at);
            spans.push(span(&pager.text[at..until.min(end)], style.unwrap_or(theme::token(token.kind))));
            at = until;
        }
    }
    spans
}

/// The highlight at a byte, if there is one, and where it may next differ.
fn highlight(pager: &Pager, at: usize) -> (Option<Style>, usize) {
    let found = pager.matches.partition_point(|found| found.end <= at);
    let found_style = if found == pager.current_match { theme::BADGE } else { theme::FOUND };
    let field = pager.fields.get(pager.fields.partition_point(|(field, _)| field.end <= at));
    let next: [(Option<&Range<usize>>, Style); 2] =
        [(pager.matches.get(found), found_style), (field.map(|(field, _)| field), theme::FIELD)];
    let next = next.into_iter().filter_map(|(range, style)| Some((range.filter(|range| range.end > at)?, style)));
    let until = next.clone().map(|(range, _)| if range.start > at { range.start } else { range.end }).min();
    (next.clone().find(|(range, _)| range.start <= at).map(|(_, style)| style), until.unwrap_or(usize::MAX))
}

pub fn scroll(canvas: &mut Canvas, area: Rect, lines: Vec<Line>, top: &mut usize) {
    *top = lines.len().saturating_sub(area.height.into()).min(*top);
    scrollbar(canvas, area, *top, lines.len());
    canvas.lines(padded(area), lines.into_iter().skip(*top));
}

/// In the area's last column, if not everything shows.
pub fn scrollbar(canvas: &mut Canvas, area: Rect, top: usize, count: usize) {
    let height = usize::from(area.height);
    if count > height && !area.is_empty() {
        let length = (height * height / count).max(1);
        let start = (height - length) * top / (count - height);
        (start..start + length).for_each(|at| canvas.right(row(area, at), span("▐", theme::FAINT)));
    }
}
