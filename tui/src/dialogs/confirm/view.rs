//! Draws a confirmation.

use nixie_core::text::thousands;
use ratatui::layout::Rect;

use super::{Confirm, PURGE_WORD, Question};
use crate::app::keys::Command;
use crate::present::{Forecast, words};
use crate::widgets::canvas::{Canvas, Hit, dialog_columns, row, split_bottom};
use crate::widgets::field::{REASON, RETURN_TO, labelled, queue_placeholder, reason_placeholder, recent};
use crate::widgets::text::{self, Line, at_most, hang, head, span, width, wrap};
use crate::widgets::theme;

const COLUMNS: usize = 70;
const SHOWN_REFUSALS: usize = 3;
const SHOWN_VALUE_CHANGES: usize = 6;

pub fn draw(canvas: &mut Canvas, body: Rect, confirm: &Confirm, recent_reasons: &[String]) {
    let columns = dialog_columns(body, COLUMNS.max(width(&confirm.title)));
    let mut said: Vec<_> =
        confirm.explanation.iter().flat_map(|it| at_most(3, wrap(it, theme::PLAIN, columns))).collect();
    let choices = confirm.resend().into_iter().flat_map(|resend| {
        [
            (resend.from_original, "Earlier edits are dropped."),
            (resend.out_of_order, "You chose to send out of order."),
            (resend.no_carry, "You chose to leave the held messages as they are."),
            (resend.break_signature, "You chose to break the signature."),
        ]
    });
    said.extend(choices.filter(|(made, _)| *made).flat_map(|(_, words)| wrap(words, theme::CAUTION, columns)));
    match &confirm.forecast {
        Some(_) if confirm.is_redirected() => {}
        Some(Ok(checked)) => said.extend(forecast(checked, confirm.job_size(), columns)),
        Some(Err(why)) => said.extend(wrap(&format!("No preview. {}", words::sentence(why)), theme::BAD, columns)),
        None if confirm.is_checking() && confirm.job_size().is_some() => {
            said.extend([Line::default(), span("Checking what would happen…", theme::FAINT).into()]);
        }
        None => {}
    }

    let (indent, room) = (REASON.len(), columns.saturating_sub(REASON.len() + 4));
    let mut answers = vec![(Line::default(), None)];
    for (at, answer) in confirm.answers.iter().enumerate() {
        let (label, placeholder) = match answer.question {
            Question::ReturnTo => (RETURN_TO, queue_placeholder(answer.required).into()),
            Question::Reason => (REASON, reason_placeholder(answer.required).into()),
            Question::Rate => ("Rate", format!("{} a second", nixie_core::action::command::Pace::default().rate)),
            Question::Note => ("Note", String::new()),
            Question::PurgeWord => ("Confirm", format!("type the word {PURGE_WORD}")),
        };
        let field = text::input(&answer.input, room, at == confirm.focus, &placeholder);
        answers.push((labelled(label, indent, at == confirm.focus, field), Some(at)));
        let recent = recent(recent_reasons, room).filter(|_| answer.question == Question::Reason);
        answers.extend(recent.map(|recent| (labelled("", indent, false, vec![recent]), Some(at))));
    }

    let below = answers.len() + 1 + usize::from(!confirm.answers.is_empty());
    let (above, area) = split_bottom(canvas.dialog(body, &confirm.title, columns, said.len() + below), below);
    canvas.lines(above, said);
    for (at, (line, answer)) in answers.into_iter().enumerate() {
        canvas.line(row(area, at), line);
        canvas.viewport.hits.extend(answer.map(|answer| (row(area, at), Hit::Row(answer))));
    }
    let button = |label: &str, is_focused: bool, command| {
        let style = if is_focused { theme::SELECTED.patch(theme::STRONG) } else { theme::PLAIN };
        (Line::from(span(format!("[ {label} ]"), style)), Some(Hit::Command(command)))
    };
    let gap = |columns: usize| (Line::from(" ".repeat(columns)), None);
    let buttons = [
        gap(columns.saturating_sub(width(&confirm.verb) + 17) / 2),
        button("Cancel", confirm.focus == confirm.answers.len(), Command::Back),
        gap(3),
        button(&confirm.verb, confirm.is_on_verb(), Command::Accept),
    ];
    canvas.strip(split_bottom(area, 1).1, buttons);
}

fn forecast(forecast: &Forecast, job_size: Option<usize>, columns: usize) -> Vec<Line> {
    let mut lines = Vec::new();
    let mut say =
        |symbol: &str, text: &str, style| lines.extend(at_most(3, hang(span(symbol, style), text, style, columns)));
    if !forecast.queues.is_empty() {
        say("→ ", &format!("To {}", Vec::from_iter(forecast.queues.iter().cloned()).join(", ")), theme::STRONG);
    }
    let (ready, checked) = (forecast.going, forecast.checked());
    if let Some(total) = job_size {
        let of = if total > checked { "the first " } else { "" };
        let (symbol, style) = if ready > 0 { ("✓ ", theme::GOOD) } else { ("✗ ", theme::BAD) };
        say(symbol, &format!("{} of {of}{} can go ahead.", thousands(ready), thousands(checked)), style);
    }
    for refused in forecast.skipped.examples().into_iter().take(SHOWN_REFUSALS) {
        let text = match job_size {
            Some(_) => format!("{} will be skipped: {}.", thousands(refused.count), words::example(refused)),
            None => words::sentence(&words::example(refused)),
        };
        say("! ", &text, theme::CAUTION);
    }
    forecast.carrying().iter().for_each(|carrying| say("→ ", carrying, theme::STRONG));
    forecast.earlier_edits("Ctrl-B").iter().for_each(|caution| say("! ", caution, theme::CAUTION));
    if forecast.different > 0 {
        say("≠ ", &forecast.value_changes(SHOWN_VALUE_CHANGES).join(", "), theme::STRONG);
    }
    if let Some((id, difference)) = forecast.examples.first() {
        lines.push(span(head(&format!("For example, in {id}:"), columns), theme::FAINT).into());
        lines.extend(text::diff(&difference.diff[..difference.diff.len().min(2)], 0, columns));
    }
    if !lines.is_empty() {
        lines.insert(0, Line::default());
    }
    lines
}
