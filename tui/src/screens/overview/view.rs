//! An incident on one screen: the causes over time, and the routes' health.

use std::time::Duration;

use nixie_core::record::State;
use nixie_core::text::{count, thousands};
use nixie_core::time::{DAY, HOUR, MINUTE, short_duration};
use nixie_engine::operator::RouteStatus;
use ratatui::layout::Rect;

use super::Overview;
use crate::app::records::Cause;
use crate::app::{Shared, Topic};
use crate::present::words;
use crate::widgets::canvas::{Canvas, padded, row, scrolled, split, split_bottom};
use crate::widgets::text::{Line, Span, at_most, cell, hang, head, span, width, wrap};
use crate::widgets::{document, theme};

/// A full block would run into the row above.
const BARS: [char; 7] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇'];
const STEPS: usize = 12;
const STEP_LENGTHS: [Duration; 6] =
    [MINUTE, MINUTE.saturating_mul(5), MINUTE.saturating_mul(30), HOUR.saturating_mul(2), DAY, DAY.saturating_mul(5)];

pub fn draw(canvas: &mut Canvas, area: Rect, screen: &Overview, shared: &Shared) {
    let roomy = usize::from(area.height >= 16);
    let totals = totals(shared, usize::from(area.width) - 2);
    let (top, area) = split(split(area, roomy).1, totals.len() + roomy);
    canvas.lines(padded(top), totals);

    let (area, selected) = split_bottom(area, roomy * 3);
    let ranked = shared.records.causes.ranked().len();
    let route_rows = (shared.stack.routes.len().max(1) + 1 + roomy).min(usize::from(area.height) / 2);
    let (upper, lower) = split(area, (ranked.max(1) + 1).min(usize::from(area.height) - route_rows));
    causes(canvas, upper, screen, shared);
    routes(canvas, split(lower, roomy).1, screen, shared);
    canvas.viewport.page = upper.height.into();

    let (rule, selected) = split(selected, 1);
    canvas.rule(rule);
    let (selected, columns) = (padded(selected), usize::from(area.width) - 2);
    let text = match (screen.cause(shared), screen.route(shared)) {
        (Some(cause), _) => format!("{} of {}: {}", count(cause.count, "record"), cause.key.place(), cause_text(cause)),
        (_, Some(route)) => format!("{} is {}. {}", route.name, route.health.word(shared.now), trouble(canvas, route)),
        _ => String::new(),
    };
    canvas.lines(selected, at_most(2, wrap(&text, theme::PLAIN, columns)));
}

fn totals(shared: &Shared, columns: usize) -> Vec<Line> {
    let states = &shared.records.causes.states;
    let totals = [
        (Some(states.of(&[State::Failed])), "failed", theme::BAD),
        (Some(states.of(&[State::Unknown])), "unknown", theme::CAUTION),
        (Some(states.of(&[State::Waiting])), "waiting", theme::ACCENT),
        (Some(states.of(&[State::Resending])), "resending", theme::ACCENT),
        (shared.stack.send_queue, "in the send queue", theme::ACCENT),
    ];
    let total = |(number, words, style): (Option<usize>, &str, _)| {
        let (style, words_style) =
            if number? > 0 { (theme::STRONG.patch(style), theme::PLAIN) } else { (theme::FAINT, theme::FAINT) };
        Some([span(thousands(number?), style), span(format!(" {words}   "), words_style)])
    };
    let mut lines = vec![Line::from(totals.into_iter().filter_map(total).flatten().collect::<Vec<_>>())];
    if !shared.stack.quarantined.is_empty() {
        let remedy = if shared.setup.read_only { "" } else { " Press b to bring them back." };
        let text =
            format!("{} could not be processed.{remedy}", count(shared.stack.quarantined.len(), "quarantined message"));
        lines.extend(hang(span("! ", theme::BAD), &text, theme::BAD, columns));
    }
    lines
}

fn cause_text(cause: &Cause) -> String {
    words::with_status(cause.key.status, &cause.key.cause)
}

fn causes(canvas: &mut Canvas, area: Rect, screen: &Overview, shared: &Shared) {
    let (headings, area) = split(area, 1);
    let (ranked, position) = (shared.records.causes.ranked(), screen.position(shared));
    let top = scrolled(0, position.min(ranked.len().saturating_sub(1)), ranked.len(), area.height.into());
    let shown: Vec<_> =
        ranked.iter().skip(top).take(area.height.into()).map(|&it| shared.records.causes.get(it)).collect();

    let oldest = shown.iter().map(|cause| canvas.now.since(cause.oldest())).max().unwrap_or_default();
    let covers = |step: &Duration| *step * (STEPS as u32 - 1) >= oldest;
    let step = STEP_LENGTHS.into_iter().find(covers).unwrap_or(STEP_LENGTHS[STEP_LENGTHS.len() - 1]);
    let step_millis = step.as_millis() as i64;
    canvas.expire_at(canvas.now + Duration::from_millis((step_millis - canvas.now.0.rem_euclid(step_millis)) as u64));

    let counts = shown.first().map_or(0, |_| thousands(shared.records.causes.get(ranked[0]).count).len()).max(5);
    let places = shown.iter().map(|cause| width(cause.key.place())).fold(5, usize::max).min(20);
    // Each step is two columns wide where there is room, and the chart goes where there is none.
    let bar_width = usize::from(area.width >= 76) + usize::from(area.width >= 120);
    let chart_heading = format!("Last {}", short_duration(step * STEPS as u32));
    let chart_heading = if bar_width > 0 { cell(&chart_heading, STEPS * bar_width + 2) } else { String::new() };
    let so_far = if shared.stack.is_loaded { "" } else { ", still loading" };
    let heading = format!(" {:>counts$}  Oldest  {chart_heading}{}  Cause{so_far}", "Count", cell("Route", places));
    canvas.line(headings, span(heading, theme::FAINT));
    if ranked.is_empty() && shared.stack.is_loaded {
        canvas.line(padded(area), span("✓ There are no open records.", theme::GOOD));
    }
    for (at, cause) in shown.into_iter().enumerate() {
        let mut spans = vec![
            span(format!(" {:>counts$}  ", thousands(cause.count)), theme::STRONG),
            span(format!("{:>6}  ", canvas.age(cause.oldest())), theme::FAINT),
        ];
        if bar_width > 0 {
            spans.extend(sparkline(&cause.over_time::<STEPS>(canvas.now, step), bar_width));
            spans.push(span("  ", theme::PLAIN));
        }
        spans.push(span(format!("{}  ", cell(cause.key.place(), places)), theme::PLAIN));
        let room = usize::from(area.width).saturating_sub(spans.iter().map(Span::width).sum::<usize>() + 1);
        spans.push(span(head(&cause_text(cause), room), theme::PLAIN));
        canvas.list_row(row(area, at), spans, top + at, top + at == position);
    }
    document::scrollbar(canvas, area, top, ranked.len());
}

fn sparkline(counts: &[u32], bar_width: usize) -> Vec<Span> {
    let most = counts.iter().copied().max().unwrap_or(0) as usize;
    let bar = |&count: &u32| match count as usize {
        0 => span("·".to_owned() + &" ".repeat(bar_width - 1), theme::FAINT),
        count => span(BARS[(count * BARS.len()).div_ceil(most) - 1].to_string().repeat(bar_width), theme::BAD),
    };
    counts.iter().map(bar).collect()
}

fn trouble(canvas: &mut Canvas, route: &RouteStatus) -> String {
    match (&route.health.paused, &route.health.latest_error) {
        (Some(act), _) => format!("By {}, {}. {}", act.who(), canvas.ago(act.at), act.reason),
        (_, Some(error)) => {
            format!("{} ({})", words::with_status(error.status, &error.reason), canvas.ago(error.at))
        }
        _ => String::new(),
    }
}

fn routes(canvas: &mut Canvas, area: Rect, screen: &Overview, shared: &Shared) {
    let (headings, area) = split(area, 1);
    let names = shared.stack.routes.iter().map(|route| width(&route.name)).fold(5, usize::max).min(24);
    let heading = format!(" {}  Health      Open Backlog  OK/min Fail/min Retrying Oldest", cell("Route", names));
    let room = usize::from(area.width).saturating_sub(width(&heading) + 3);
    canvas.line(headings, span(format!("{heading}  {}", if room >= 12 { "Latest error" } else { "" }), theme::FAINT));
    if let Some(why) = shared.stack.error(Topic::Routes) {
        return canvas.lines(padded(area), wrap(&words::sentence(why), theme::BAD, padded(area).width.into()));
    }
    if shared.stack.routes.is_empty() {
        let said = if shared.stack.has_answered(Topic::Routes) { "The config has no routes." } else { "Loading…" };
        return canvas.line(padded(area), span(said, theme::FAINT));
    }
    let (first, position) = (shared.records.causes.ranked().len(), screen.position(shared));
    let top = scrolled(0, position.saturating_sub(first), shared.stack.routes.len(), area.height.into());
    for (at, route) in shared.stack.routes.iter().enumerate().skip(top).take(area.height.into()) {
        let (symbol, style) = match route.health.word(shared.now) {
            "ok" => ("✓", theme::GOOD),
            "down" => ("✗", theme::BAD),
            _ => ("!", theme::CAUTION),
        };
        let states = shared.records.causes.of_route(&route.name);
        let traffic = shared.stack.traffic.get(&route.name).copied().unwrap_or_default();
        let backlog = states.of(&[State::Waiting, State::Held, State::Resending]) + traffic.retrying;
        let [delivered, failed, retrying] = words::traffic(traffic);
        let oldest = traffic.oldest.map(|at| canvas.age(at)).unwrap_or_default();
        let trouble = if room >= 12 { head(&trouble(canvas, route), room) } else { String::new() };
        let spans = vec![
            span(format!(" {}  ", cell(&route.name, names)), theme::PLAIN),
            span(format!("{symbol} {:7}", route.health.word(shared.now)), style),
            span(format!("{:>7}{:>8}", thousands(states.open()), thousands(backlog)), theme::PLAIN),
            span(format!("{delivered:>8}{failed:>9}{retrying:>9}{oldest:>7}  "), theme::PLAIN),
            span(trouble, if symbol == "✓" { theme::FAINT } else { theme::PLAIN }),
        ];
        canvas.list_row(row(area, at - top), spans, first + at, first + at == position);
    }
    document::scrollbar(canvas, area, top, shared.stack.routes.len());
}
