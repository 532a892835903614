//! What is always in view: where and who at the top; news and the keys that work now at the bottom.

use nixie_core::text::{count, thousands};
use ratatui::layout::Rect;

use super::keys::{Binding, Command, Scope};
use super::{App, Tab, Tone, Topic};
use crate::dialogs::Dialog;
use crate::present::words;
use crate::widgets::canvas::{Canvas, Hit, padded, row, split_bottom};
use crate::widgets::text::{self, Line, at_most, hang, head, span, width};
use crate::widgets::theme;

pub fn header(canvas: &mut Canvas, area: Rect, app: &App) {
    let setup = &app.shared.setup;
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
        let style = if tab == app.screens.tab { theme::SELECTED.patch(theme::STRONG) } else { theme::PLAIN };
        let number = span(format!(" {number} "), if tab == app.screens.tab { style } else { theme::KEY });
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
    let open = thousands(app.shared.records.causes.states.open());
    let mut alerts = Vec::from_iter(app.shared.stack.offline.as_ref().map(|_| ("✗ offline".to_owned(), theme::BAD)));
    alerts.push(if app.shared.stack.is_loaded {
        let held =
            Some(app.shared.records.causes.states.of(&[nixie_core::record::State::Held])).filter(|held| *held > 0);
        (
            format!("{open} open{}", held.map(|held| format!(", {} held", thousands(held))).unwrap_or_default()),
            theme::STRONG,
        )
    } else {
        (format!("{open} open so far, loading…"), theme::CAUTION)
    });
    let unwell: Vec<_> =
        app.shared.stack.routes.iter().filter(|route| route.health.word(app.shared.now) != "ok").collect();
    match unwell[..] {
        [] => {}
        [route] => alerts.push((format!("{} is {}", route.name, route.health.word(app.shared.now)), theme::CAUTION)),
        _ => alerts.push((format!("{} in trouble", count(unwell.len(), "route")), theme::CAUTION)),
    }
    if !app.shared.stack.quarantined.is_empty() {
        alerts.push((format!("{} quarantined", thousands(app.shared.stack.quarantined.len())), theme::BAD));
    }
    if app.shared.stack.unreadable > 0 {
        alerts.insert(1, (format!("{} need a newer nixie", thousands(app.shared.stack.unreadable)), theme::BAD));
    }
    alerts.into_iter().map(|(alert, style)| span(format!("  {alert}"), style)).collect()
}

pub fn status(app: &App, columns: usize) -> Vec<Line> {
    let say = |symbol: &str, text: &str, style| at_most(3, hang(span(symbol, style), text, style, columns));
    match (app.dialogs.last(), &app.shared.notice) {
        (Some(Dialog::Prompt(prompt)), _) => prompt.lines(columns),
        (Some(Dialog::Loading(_)), _) => say("", "Loading the record…", theme::FAINT),
        (_, Some(notice)) => match notice.tone {
            Tone::Plain => say("→ ", &notice.text, theme::ACCENT),
            Tone::Good => say("✓ ", &notice.text, theme::GOOD.patch(theme::STRONG)),
            Tone::Advice => say("! ", &notice.text, theme::CAUTION),
            Tone::Bad => say("✗ ", &notice.text, theme::BAD.patch(theme::STRONG)),
        },
        _ => match app.shared.stack.offline.as_deref().or(app.shared.stack.error(Topic::Config)) {
            Some(why) => say("✗ ", &format!("{} nixie keeps trying.", words::sentence(why)), theme::BAD),
            None => vec![span(head(demo_hint(app), columns), theme::FAINT).into()],
        },
    }
}

fn demo_hint(app: &App) -> &str {
    match app.scope() {
        _ if !app.shared.setup.demo || app.shared.setup.read_only => "",
        Scope::Failures | Scope::Detail => {
            "Demo: press e on a taken record number, and try 4. Press 2 to see the causes."
        }
        Scope::Overview => "Demo: press e on the laboratory's cause to repair all of its records at once.",
        _ => "",
    }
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
