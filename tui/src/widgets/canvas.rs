//! The frame that is being drawn, and what drawing it finds out: where clicks land, and when its ages go out of date.

use std::collections::HashMap;
use std::time::Duration;

use jiff::tz::TimeZone;
use nixie_core::time::{DAY, HOUR, MINUTE, Time, short_duration};
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::widgets::{Block, BorderType, Clear, Widget};

use super::text::{Line, head, span, wrap};
use super::theme;
use crate::app::Part;
use crate::app::keys::{Command, Scope};

/// What a click at some place means.
#[derive(Clone, Copy)]
pub enum Hit {
    Command(Command),
    Row(usize),
    Part(Part, Option<usize>),
}

/// What the last frame found out.
#[derive(Default)]
pub struct Viewport {
    pub scope: Option<Scope>,
    pub page: usize,
    pub hits: Vec<(Rect, Hit)>,
    /// When the text of some age on the screen changes.
    pub expires: Option<Time>,
    /// The widest value seen in each of the list's columns, so that they hold still while it scrolls.
    pub columns: HashMap<String, usize>,
}

pub struct Canvas<'a> {
    pub buffer: &'a mut Buffer,
    pub viewport: Viewport,
    pub now: Time,
    pub zone: TimeZone,
}

/// One row of an area. Past its end, the row is empty.
pub fn row(area: Rect, row: usize) -> Rect {
    split(split(area, row).1, 1).0
}

/// The first rows of an area, and the rest.
pub fn split(area: Rect, rows: usize) -> (Rect, Rect) {
    let height = rows.min(area.height.into()) as u16;
    (Rect { height, ..area }, Rect { y: area.y + height, height: area.height - height, ..area })
}

/// All but the last rows of an area, and those.
pub fn split_bottom(area: Rect, rows: usize) -> (Rect, Rect) {
    split(area, usize::from(area.height).saturating_sub(rows))
}

pub fn padded(area: Rect) -> Rect {
    area.inner(Margin::new(1, 0))
}

/// The first row to show, moved as little as will keep the cursor in view.
pub fn scrolled(top: usize, cursor: usize, count: usize, height: usize) -> usize {
    top.min(count.saturating_sub(height)).min(cursor).max((cursor + 1).saturating_sub(height.max(1)))
}

impl Canvas<'_> {
    pub fn line(&mut self, area: Rect, line: impl Into<Line>) {
        line.into().render(area, self.buffer);
    }

    pub fn right(&mut self, area: Rect, line: impl Into<Line>) {
        self.line(area, line.into().right_aligned());
    }

    pub fn lines(&mut self, area: Rect, lines: impl IntoIterator<Item = Line>) {
        area.rows().zip(lines).for_each(|(area, line)| self.line(area, line));
    }

    pub fn hit(&mut self, area: Rect, hit: Hit) {
        self.viewport.hits.push((area, hit));
    }

    /// Spans side by side, each of which can be clicked.
    pub fn strip(&mut self, mut area: Rect, items: impl IntoIterator<Item = (Line, Option<Hit>)>) {
        for (line, hit) in items {
            let width = line.width().min(area.width.into()) as u16;
            self.line(area, line);
            self.viewport.hits.extend(hit.map(|hit| (Rect { width, ..area }, hit)));
            (area.x, area.width) = (area.x + width, area.width - width);
        }
    }

    /// A row of a list, which a click selects.
    pub fn list_row(&mut self, area: Rect, line: impl Into<Line>, position: usize, is_selected: bool) {
        self.line(area, line);
        if is_selected {
            self.buffer.set_style(area, theme::SELECTED);
        }
        self.hit(area, Hit::Row(position));
    }

    pub fn rule(&mut self, area: Rect) {
        self.line(area, span("─".repeat(area.width.into()), theme::FAINT));
    }

    /// What an empty area says for itself.
    pub fn placard(&mut self, area: Rect, title: &str, style: Style, advice: &str) {
        let columns = usize::from(area.width).saturating_sub(4).min(70);
        let lines = [wrap(title, style.patch(theme::STRONG), columns), wrap(advice, theme::FAINT, columns)].concat();
        let (_, area) = split(area, usize::from(area.height).saturating_sub(lines.len()) / 3);
        self.lines(area, lines.into_iter().map(Line::centered));
    }

    /// Gives the area inside it.
    pub fn frame(&mut self, area: Rect, title: &str, is_active: bool) -> Rect {
        let (border, lettering) = if is_active { (theme::ACCENT, theme::KEY) } else { (theme::FAINT, theme::FAINT) };
        let title = span(format!(" {} ", head(title, usize::from(area.width).saturating_sub(4))), lettering);
        let block = Block::bordered().border_type(BorderType::Rounded).border_style(border).title(title);
        let inside = block.inner(area);
        Clear.render(area, self.buffer);
        block.render(area, self.buffer);
        inside
    }

    /// A frame in the middle of `body`, for that many columns and rows, with everything else faded.
    pub fn dialog(&mut self, body: Rect, title: &str, columns: usize, rows: usize) -> Rect {
        for cell in body.positions() {
            self.buffer[cell].set_style(Style::reset().patch(theme::FAINT));
        }
        let width = (columns + 4).min(body.width.into()) as u16;
        let height = (rows + 2).min(body.height.into()) as u16;
        let area = Rect::new(body.x + (body.width - width) / 2, body.y + (body.height - height) / 3, width, height);
        // Half of a wide character would otherwise cover the frame's left edge.
        let margin = Rect { x: area.x.saturating_sub(2), width: width + 4, ..area };
        Clear.render(margin.intersection(body), self.buffer);
        padded(self.frame(area, title, true))
    }

    /// `now`, `5m`, `3h`. Seconds are left out, so that an idle screen stays still.
    pub fn age(&mut self, since: Time) -> String {
        let age = self.now.since(since);
        let unit = if age < HOUR {
            MINUTE
        } else if age < DAY * 2 {
            HOUR
        } else {
            DAY
        };
        self.expire_at(since + Duration::from_secs((age.as_secs() / unit.as_secs() + 1) * unit.as_secs()));
        if age < MINUTE { "now".into() } else { short_duration(age) }
    }

    pub fn ago(&mut self, since: Time) -> String {
        let age = self.age(since);
        if age == "now" { "just now".into() } else { format!("{age} ago") }
    }

    pub fn expire_at(&mut self, time: Time) {
        self.viewport.expires = Some(self.viewport.expires.map_or(time, |earlier| earlier.min(time)));
    }

    pub fn date(&self, time: Time) -> String {
        time.timestamp().to_zoned_datetime(self.zone.clone()).strftime("%Y-%m-%d %H:%M:%S %Z").to_string()
    }
}

/// The columns inside a dialog that would like to have `wanted`.
pub fn dialog_columns(body: Rect, wanted: usize) -> usize {
    wanted.min(usize::from(body.width).saturating_sub(4))
}
