use jiff::tz::TimeZone;
use nixie_core::text::{count, one_line, thousands};
use nixie_core::time::Time;
use ratatui::Frame;
use ratatui::layout::Rect;

use super::Browser;
use crate::app::Part;
use crate::present::queues::{PEEKING, Peeked, sources};
use crate::present::words::sentence;
use crate::widgets::canvas::{Canvas, Viewport, padded, row, scrolled, split, split_bottom};
use crate::widgets::text::{Line, at_most, cell, head, span, wrap};
use crate::widgets::{document, theme};

pub fn draw(frame: &mut Frame, browser: &mut Browser, now: Time) {
    let (area, viewport) = (frame.area(), Viewport::default());
    let canvas = &mut Canvas { buffer: frame.buffer_mut(), viewport, now, zone: TimeZone::UTC };
    let columns = usize::from(area.width).saturating_sub(2).max(10);
    let status = match &browser.trouble {
        Some(why) => wrap(&sentence(why), theme::CAUTION, columns),
        None => wrap(if browser.is_waiting { "Reading…" } else { PEEKING }, theme::FAINT, columns),
    };
    let (header, rest) = split(area, 2);
    let (body, footer) = split_bottom(rest, status.len() + 1);
    canvas.line(row(header, 0), vec![span(" nixie ", theme::KEY), span(&browser.missing, theme::FAINT)]);
    canvas.rule(row(header, 1));
    let keys = match (&browser.messages, browser.is_in_payload) {
        (None, _) => [("Enter", "peek"), ("Ctrl-R", "refresh")],
        (_, false) => [("Enter", "scroll it"), ("Esc", "queues")],
        (_, true) => [("↑↓", "scroll"), ("Esc", "messages")],
    };
    let keys = keys.into_iter().chain([("q", "quit")]);
    let keys =
        keys.flat_map(|(key, hint)| [span(format!(" {key}"), theme::KEY), span(format!(" {hint} "), theme::PLAIN)]);
    canvas.line(row(footer, status.len()), Vec::from_iter(keys));
    canvas.lines(padded(footer), status);
    if browser.messages.is_some() {
        messages(canvas, body, browser)
    } else {
        queues(canvas, body, browser)
    }
    browser.page = canvas.viewport.page;
    if !browser.has_colour {
        theme::remove_colour(canvas.buffer);
    }
}

fn list(canvas: &mut Canvas, area: Rect, heading: &str, rows: Vec<Line>, cursor: usize) {
    let (first, area) = split(area, 1);
    canvas.line(first, span(heading, theme::FAINT));
    let top = scrolled(0, cursor, rows.len(), area.height.into());
    document::scrollbar(canvas, area, top, rows.len());
    for (at, line) in rows.into_iter().enumerate().skip(top).take(area.height.into()) {
        canvas.list_row(row(area, at - top), line, at, at == cursor);
    }
    canvas.viewport.page = area.height.into();
}

fn queues(canvas: &mut Canvas, area: Rect, browser: &Browser) {
    if browser.queues.is_empty() {
        let advice = "`nixie queues --all` lists every queue. Name your stack with --stack, or try `nixie demo`.";
        let is_known = !browser.is_waiting && browser.trouble.is_none();
        return if is_known {
            canvas.placard(area, "No dead-letter queues here", theme::PLAIN, advice)
        };
    }
    let names =
        browser.queues.iter().map(|it| it.name().len()).max().unwrap_or(0).clamp(5, usize::from(area.width / 2).max(5))
            + 2;
    let rows = browser.queues.iter().map(|it| {
        let style = if it.messages() > 0 { theme::STRONG } else { theme::FAINT };
        let start = format!(" {:>9}  {}", thousands(it.messages()), cell(it.name(), names));
        Line::from(vec![span(start, style), span(sources(it), theme::FAINT)])
    });
    list(canvas, area, &format!("  Messages  {:names$}Sources", "Queue"), rows.collect(), browser.queue);
}

fn messages(canvas: &mut Canvas, area: Rect, browser: &mut Browser) {
    let (Some(all), queue) = (&browser.messages, &browser.queues[browser.queue]) else { return };
    let (Some(current), Some(pager)) = (all.get(browser.message), &mut browser.pager) else {
        return canvas.placard(area, &format!("{} shows no message", queue.name()), theme::PLAIN, "");
    };
    let (above, below) = split(area, (usize::from(area.height) / 3).min(all.len() + 1));
    let line = |it: &Peeked| {
        let age = span(format!(" {:>4}  ", canvas.age(it.received.sent_at)), theme::FAINT);
        let message_type = Some(&it.opened.message_type).filter(|it| !it.is_empty()).map(|it| format!("{it}  "));
        Line::from(vec![
            age,
            span(message_type.unwrap_or_default(), theme::STRONG),
            span(one_line(it.payload(), 400), theme::PLAIN),
        ])
    };
    let rows = all.iter().map(line).collect();
    let heading = format!(" {} of about {} in {}", all.len(), count(queue.messages(), "message"), queue.name());
    list(canvas, above, &heading, rows, browser.message);
    let inside = canvas.frame(below, &current.received.id, browser.is_in_payload);
    let fact = |(name, fact): (String, String)| {
        let fact = head(&fact, usize::from(inside.width).saturating_sub(name.len().max(9) + 4));
        Line::from(vec![span(format!("{name:9}  "), theme::FAINT), span(fact, theme::PLAIN)])
    };
    let facts = at_most((usize::from(inside.height) / 2).max(1), current.facts().into_iter().map(fact).collect());
    let (top, rest) = split(inside, facts.len());
    canvas.lines(padded(top), facts);
    document::pager(canvas, rest, pager, Part::Document, browser.is_in_payload);
}
