//! Fits text to the screen. Everything that is drawn is made by [`span`], so no control character gets through.

use nixie_core::text::printable;
use nixie_document::Change;
use ratatui::style::Style;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::theme;
use crate::widgets::input::Input;

pub type Span = ratatui::text::Span<'static>;
pub type Line = ratatui::text::Line<'static>;

/// Less than a diff keeps, so that a lead which starts in mid-line gets its ellipsis.
const LONGEST_LEAD: usize = 36;

pub fn span(text: impl AsRef<str>, style: Style) -> Span {
    Span::styled(printable(text.as_ref()).into_owned(), style)
}

pub fn width(text: &str) -> usize {
    printable(text).width()
}

/// How many bytes of the graphemes fit.
fn fitting<'a>(graphemes: impl Iterator<Item = &'a str>, columns: usize) -> usize {
    let mut used = 0;
    let fits = |grapheme: &&str| {
        used += width(grapheme);
        used <= columns
    };
    graphemes.take_while(fits).map(str::len).sum()
}

/// The start of the text, with an ellipsis if there is more.
pub fn head(text: &str, columns: usize) -> String {
    match fitting(text.graphemes(true), columns) {
        all if all == text.len() => text.into(),
        _ if columns == 0 => String::new(),
        _ => format!("{}…", &text[..fitting(text.graphemes(true), columns - 1)]),
    }
}

/// The end of the text, with an ellipsis if there is more.
pub fn tail(text: &str, columns: usize) -> String {
    match fitting(text.graphemes(true).rev(), columns) {
        all if all == text.len() => text.into(),
        _ if columns == 0 => String::new(),
        _ => format!("…{}", &text[text.len() - fitting(text.graphemes(true).rev(), columns - 1)..]),
    }
}

/// Exactly that wide.
pub fn cell(text: &str, columns: usize) -> String {
    let text = head(text, columns);
    format!("{text}{}", " ".repeat(columns.saturating_sub(width(&text))))
}

/// Word-wrapped after `lead`, with the later lines indented as far.
pub fn hang(lead: Span, text: &str, style: Style, columns: usize) -> Vec<Line> {
    let (indent, mut lead) = (lead.width(), Some(lead));
    let room = columns.saturating_sub(indent).max(2);
    let mut lines = Vec::new();
    let mut rest = text;
    while !rest.is_empty() || lead.is_some() {
        let end = match fitting(rest.graphemes(true), room) {
            all if all == rest.len() || rest[all..].starts_with(' ') => all,
            0 => rest.ceil_char_boundary(1),
            end => rest[..end].rfind(' ').filter(|space| *space > 0).unwrap_or(end),
        };
        let lead = lead.take().unwrap_or_else(|| span(" ".repeat(indent), theme::PLAIN));
        lines.push(Line::from(vec![lead, span(&rest[..end], style)]));
        rest = rest[end..].trim_start_matches(' ');
    }
    lines
}

pub fn wrap(text: &str, style: Style, columns: usize) -> Vec<Line> {
    hang(Span::default(), text, style, columns)
}

/// The first lines, with an ellipsis if there were more.
pub fn at_most(count: usize, mut lines: Vec<Line>) -> Vec<Line> {
    if lines.len() > count {
        lines.truncate(count);
        if let Some(last) = lines.last_mut().and_then(|line| line.spans.last_mut()) {
            last.content = head(&format!("{}……", last.content), last.width()).into();
        }
    }
    lines
}

/// A text field, scrolled so that its cursor shows.
pub fn input(input: &Input, columns: usize, is_focused: bool, placeholder: &str) -> Vec<Span> {
    let mut spans = if !is_focused {
        vec![span(head(input.text(), columns), theme::PLAIN)]
    } else if input.selected && !input.text().is_empty() {
        vec![span(head(input.text(), columns), theme::SELECTED)]
    } else {
        let (before, after) = input.text().split_at(input.cursor());
        let before = tail(before, columns.saturating_sub(2));
        let under = after.graphemes(true).next().unwrap_or_default();
        let after = head(&after[under.len()..], columns.saturating_sub(width(&before) + width(under).max(1)));
        let under = if under.is_empty() { " " } else { under };
        vec![span(before, theme::PLAIN), span(under, theme::CURSOR), span(after, theme::PLAIN)]
    };
    let room = columns.saturating_sub(spans.iter().map(Span::width).sum());
    spans.push(span(cell(if input.text().is_empty() { placeholder } else { "" }, room), theme::FAINT));
    if is_focused {
        spans.iter_mut().for_each(|span| span.style = span.style.patch(theme::INPUT));
    }
    spans
}

/// Two lines for each change: as it was, and as it will be.
pub fn diff(changes: &[Change], indent: usize, columns: usize) -> Vec<Line> {
    let room = columns.saturating_sub(indent + 2);
    let mut lines = Vec::new();
    for Change { lead, removed, added, trail, cut, row, .. } in changes {
        lines.extend(
            (!row.is_empty())
                .then(|| span(format!("{:indent$}{}", "", head(&format!("in “{row}”"), room)), theme::FAINT).into()),
        );
        if lead.is_empty() && trail.is_empty() && (removed.is_empty() || added.is_empty()) {
            let (sign, style, text) =
                if added.is_empty() { ("- ", theme::BAD, removed) } else { ("+ ", theme::GOOD, added) };
            lines.extend(at_most(4, hang(span(format!("{:indent$}{sign}", ""), style), text, style, columns)));
            continue;
        }
        let changed = width(removed).max(width(added));
        let lead = tail(lead, (room.saturating_sub(changed) * 2 / 3).min(LONGEST_LEAD));
        for (sign, sign_style, text, style) in
            [("- ", theme::BAD, removed, theme::REMOVED), ("+ ", theme::GOOD, added, theme::ADDED)]
        {
            let text = head(text, room.saturating_sub(width(&lead)));
            let trail = head(if *cut { "…" } else { trail }, room.saturating_sub(width(&lead) + width(&text)));
            let sign = span(format!("{:indent$}{sign}", ""), sign_style);
            lines.push(vec![sign, span(&lead, theme::FAINT), span(text, style), span(trail, theme::FAINT)].into());
        }
    }
    lines
}
