//! Draws the app. The layout is worked out from the frame's size each time.
//!
//! `chrome` is the header and the footer. The screens are `list`, `detail` (with `document` and `history`), `overview`
//! and `jobs`. Over them go `form`, `dialogs` and `help`. All draw on a `canvas`, with `text` and `theme`.

mod canvas;
mod chrome;
mod columns;
mod detail;
mod dialogs;
mod document;
mod form;
mod help;
mod history;
mod jobs;
mod list;
mod overview;
mod text;
mod theme;

use ratatui::Frame;
use ratatui::layout::Rect;

use self::canvas::{Canvas, split, split_bottom};
use crate::app::keys::Scope;
use crate::app::{App, Overlay, Viewport};

const SMALLEST: (u16, u16) = (30, 8);

/// It changes only what depends on the size: scrolling, wrapping and where clicks land.
pub fn draw(frame: &mut Frame, app: &mut App) {
    let area = frame.area();
    let columns = std::mem::take(&mut app.viewport.columns);
    let viewport = Viewport { scope: Some(app.scope()), columns, ..Viewport::default() };
    let mut canvas = Canvas { buffer: frame.buffer_mut(), viewport, now: app.now, zone: app.setup.zone.clone() };
    if area.width < SMALLEST.0 || area.height < SMALLEST.1 {
        canvas.lines(area, text::wrap("Too small. Ctrl-C quits.", theme::PLAIN, area.width.into()));
    } else {
        draw_all(&mut canvas, area, app);
    }
    if !app.setup.colour {
        theme::remove_colour(canvas.buffer);
    }
    (app.viewport, app.is_stale) = (canvas.viewport, false);
}

fn draw_all(canvas: &mut Canvas, area: Rect, app: &mut App) {
    let status = chrome::status(app, usize::from(area.width) - 2);
    let (header, rest) = split(area, 2);
    let (body, footer) = split_bottom(rest, status.len().max(1) + 1);
    chrome::header(canvas, header, app);
    match app.screen() {
        Scope::Overview => overview::draw(canvas, body, app),
        Scope::Jobs => jobs::draw(canvas, body, app),
        Scope::Detail => detail::draw(canvas, body, app),
        _ => list::draw(canvas, body, app),
    }
    if !app.overlays.is_empty() {
        canvas.viewport.hits.clear();
    }
    let mut overlays = std::mem::take(&mut app.overlays);
    match overlays.iter_mut().rfind(|it| !matches!(it, Overlay::Prompt(_) | Overlay::Loading { .. })) {
        Some(Overlay::Help { about, top }) => help::draw(canvas, body, app, *about, top),
        Some(Overlay::Menu(menu)) => dialogs::menu(canvas, body, menu),
        Some(Overlay::Confirm(confirm)) => dialogs::confirm(canvas, body, confirm, &app.recent_reasons),
        Some(Overlay::Form(form)) => form::draw(canvas, body, form, app),
        Some(Overlay::Editor(editor)) => document::editor(canvas, body, editor),
        _ => {}
    }
    app.overlays = overlays;
    chrome::footer(canvas, footer, app, status);
}
