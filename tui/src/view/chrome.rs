//! What is always in view: where and who at the top; news and the keys that work now at the bottom.

use nixie_core::text::{count, thousands};
use ratatui::layout::Rect;

use super::canvas::{Canvas, padded, row, split_bottom};
use super::text::{self, Line, at_most, hang, head, span, width};
use super::theme;
use crate::app::keys::{Binding, Command, Scope};
use crate::app::prompt::{Prompt, Purpose};
use crate::app::{App, Hit, Overlay, Tab, Tone, Topic, words};

pub fn header(canvas: &mut Canvas, area: Rect, app: &App) {
    let setup = &app.setup;
    let mut badges = vec![span(" nixie ", theme::KEY)];
    for (_, badge) in [(setup.demo, "DEMO"), (setup.read_only, "READ-ONLY")].into_iter().filter(|(is_on, _)| *is_on) {
        badges.extend([span(format!(" {badge} "), theme::BADGE), span(" ", theme::PLAIN)]);
    }
    let room = usize::from(area.width).saturating_sub(badges.iter().map(text::Span::width).sum::<usize>() + 2);
    let short_identity = setup.identity.rsplit(['/', ':']).next().unwrap_or_default();
    let profile = setup.profile.as_ref().map(|profile| format!(" · profile {profile}")).unwrap_or_default();
    let places = [(&*profile, &*setup.identity), (&profile, short_identity), ("", short_identity)]
        .map(|(profile, identity)| format!(" · {}{profile} · {identity}", setup.region));
    let place = places.iter().find(|place| width(&setup.stack) + width(place) <= room).unwrap_or(&places[2]);
    let stack = head(&setup.stack, room.saturating_sub(width(place)).max(room / 2));
    let place = span(head(place, room.saturating_sub(width(&stack))), theme::FAINT);
    canvas.line(row(area, 0), [badges, vec![span(format!(" {stack}"), theme::STRONG), place]].concat());

    let tabs = Tab::ALL.into_iter().zip(1..).map(|(tab, number)| {
        let style = if tab == app.tab { theme::SELECTED.patch(theme::STRONG) } else { theme::PLAIN };
        let number = span(format!(" {number} "), if tab == app.tab { style } else { theme::KEY });
        (Line::from(vec![number, span(format!("{tab:?} "), style)]), Some(Hit::Command(Command::Show(tab))))
    });
    canvas.strip(row(area, 1), tabs);
    let mut facts = alerts(app);
    while facts.len() > 1 && facts.iter().map(text::Span::width).sum::<usize>() + 33 > area.width.into() {
        facts.pop();
    }
    if facts.iter().map(text::Span::width).sum::<usize>() + 33 <= area.width.into() {
        canvas.right(padded(row(area, 1)), facts);
    }
}

/// The most pressing first.
fn alerts(app: &App) -> Vec<text::Span> {
    let open = thousands(app.records.causes.states.open());
    let mut alerts = Vec::from_iter(app.offline.as_ref().map(|_| ("✗ offline".to_owned(), theme::BAD)));
    alerts.push(if app.is_loaded {
        (format!("{open} open"), theme::STRONG)
    } else {
        (format!("{open} open so far, loading…"), theme::CAUTION)
    });
    let unwell: Vec<_> = app.routes.iter().filter(|route| route.health.word(app.now) != "ok").collect();
    match unwell[..] {
        [] => {}
        [route] => alerts.push((format!("{} is {}", route.name, route.health.word(app.now)), theme::CAUTION)),
        _ => alerts.push((format!("{} in trouble", count(unwell.len(), "route")), theme::CAUTION)),
    }
    if !app.quarantined.is_empty() {
        alerts.push((format!("{} quarantined", thousands(app.quarantined.len())), theme::BAD));
    }
    alerts.into_iter().map(|(alert, style)| span(format!("  {alert}"), style)).collect()
}

pub fn status(app: &App, columns: usize) -> Vec<Line> {
    let say = |symbol: &str, text: &str, style| at_most(3, hang(span(symbol, style), text, style, columns));
    match (app.overlays.last(), &app.notice) {
        (Some(Overlay::Prompt(prompt)), _) => prompt_lines(app, prompt, columns),
        (Some(Overlay::Loading { .. }), _) => say("", "Loading the record…", theme::FAINT),
        (_, Some(notice)) => match notice.tone {
            Tone::Plain => say("→ ", &notice.text, theme::ACCENT),
            Tone::Good => say("✓ ", &notice.text, theme::GOOD.patch(theme::STRONG)),
            Tone::Advice => say("! ", &notice.text, theme::CAUTION),
            Tone::Bad => say("✗ ", &notice.text, theme::BAD.patch(theme::STRONG)),
        },
        _ => match app.offline.as_deref().or(app.polls.error(Topic::Config)) {
            Some(why) => say("✗ ", &format!("{} nixie keeps trying.", words::sentence(why)), theme::BAD),
            None => vec![span(head(demo_hint(app), columns), theme::FAINT).into()],
        },
    }
}

fn demo_hint(app: &App) -> &str {
    match app.scope() {
        _ if !app.setup.demo || app.setup.read_only => "",
        Scope::Failures | Scope::Detail => {
            "Demo: press e on a taken record number, and try 4. Press 2 to see the causes."
        }
        Scope::Overview => "Demo: press e on the laboratory's cause to repair all of its records at once.",
        _ => "",
    }
}

fn prompt_lines(app: &App, prompt: &Prompt, columns: usize) -> Vec<Line> {
    let (label, placeholder) = match prompt.purpose {
        Purpose::Filter => ("Filter ", "any word, or status:409 route:… since:2h state:archived body:…"),
        Purpose::Find => ("Find ", ""),
        Purpose::Save(_) => ("Save as ", ""),
    };
    let field = text::input(&prompt.input, columns.saturating_sub(label.len()), true, placeholder);
    let mut lines = vec![Line::from([vec![span(label, theme::KEY)], field].concat())];
    if let Some(error) = &app.filter.error {
        let before: String = prompt.input.text().chars().take(error.column - 1).collect();
        let pointer = format!("{}↑ ", " ".repeat((label.len() + width(&before)).min(columns / 2)));
        lines.extend(at_most(2, hang(span(pointer, theme::CAUTION), &error.message, theme::CAUTION, columns)));
    }
    lines
}

pub fn footer(canvas: &mut Canvas, area: Rect, app: &App, status: Vec<Line>) {
    let (above, keys) = split_bottom(area, 1);
    canvas.lines(padded(above), status);

    let item = |(binding, hint): (&Binding, &str)| {
        let line = Line::from(vec![
            span(format!(" {}", key_name(binding)), theme::KEY),
            span(format!(" {hint} "), theme::PLAIN),
        ]);
        (line, Some(Hit::Command(binding.command)))
    };
    // The ways out keep their place when there is no room for the rest.
    let (last, first): (Vec<_>, Vec<_>) =
        app.hints().partition(|(it, _)| matches!(it.command, Command::Help | Command::Quit));
    let last: Vec<_> = last.into_iter().map(item).collect();
    let last_width = (last.iter().map(|(line, _)| line.width()).sum::<usize>() as u16).min(keys.width);
    let mut used = usize::from(last_width);
    let fitting = first.into_iter().map(item).take_while(|(line, _)| {
        used += line.width();
        used <= keys.width.into()
    });
    canvas.strip(keys, fitting);
    canvas.strip(Rect { x: keys.right() - last_width, width: last_width, ..keys }, last);
}

fn key_name(binding: &Binding) -> &'static str {
    match (binding.command, binding.keys[0]) {
        (Command::Choose(_), _) => "←→",
        (_, "Down") => "↓",
        (_, key) => key,
    }
}
