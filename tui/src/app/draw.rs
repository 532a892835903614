//! Draws the app. The layout is worked out from the frame's size each time.

use ratatui::Frame;
use ratatui::layout::Rect;

use super::{App, chrome};
use crate::widgets::canvas::{Canvas, Viewport, split, split_bottom};
use crate::widgets::{text, theme};

const SMALLEST: (u16, u16) = (30, 8);

/// It changes only what depends on the size: scrolling, wrapping and where clicks land.
pub fn draw(frame: &mut Frame, app: &mut App) {
    let area = frame.area();
    let columns = std::mem::take(&mut app.viewport.columns);
    let viewport = Viewport { scope: Some(app.scope()), columns, ..Viewport::default() };
    let mut canvas =
        Canvas { buffer: frame.buffer_mut(), viewport, now: app.shared.now, zone: app.shared.setup.zone.clone() };
    if area.width < SMALLEST.0 || area.height < SMALLEST.1 {
        canvas.lines(area, text::wrap("Too small. Ctrl-C quits.", theme::PLAIN, area.width.into()));
    } else {
        draw_all(&mut canvas, area, app);
    }
    if !app.shared.setup.colour {
        theme::remove_colour(canvas.buffer);
    }
    (app.viewport, app.shared.is_stale) = (canvas.viewport, false);
}

fn draw_all(canvas: &mut Canvas, area: Rect, app: &mut App) {
    let status = chrome::status(app, usize::from(area.width) - 2);
    let (header, rest) = split(area, 2);
    let (body, footer) = split_bottom(rest, status.len().max(1) + 1);
    chrome::header(canvas, header, app);
    app.screens.draw(canvas, body, &mut app.shared);
    if !app.dialogs.is_empty() {
        canvas.viewport.hits.clear();
    }
    if let Some(dialog) = app.dialogs.iter_mut().rfind(|dialog| dialog.covers_the_screen()) {
        dialog.draw(canvas, body, &app.shared);
    }
    chrome::footer(canvas, footer, app, status);
}
