//! Bulk work and its progress.

use nixie_core::job::{JobState, JobSummary};
use nixie_core::text::thousands;
use ratatui::layout::Rect;

use super::Jobs;
use crate::app::{Shared, Topic};
use crate::present::words;
use crate::present::words::{halt, results};
use crate::widgets::canvas::{Canvas, padded, row, scrolled, split};
use crate::widgets::text::{Line, Span, at_most, hang, head, span, wrap};
use crate::widgets::{document, theme};

pub fn draw(canvas: &mut Canvas, area: Rect, screen: &Jobs, shared: &Shared) {
    let Some(selected) = screen.selected(shared) else {
        return match shared.stack.error(Topic::Jobs) {
            Some(why) => canvas.placard(area, "✗ The jobs cannot be read", theme::BAD, &words::sentence(why)),
            None if !shared.stack.has_answered(Topic::Jobs) => canvas.placard(area, "Loading…", theme::PLAIN, ""),
            None => {
                let advice = "Acting on several records at once starts a job. Mark them in the list with Space, or \
                              pick a cause in the overview.";
                canvas.placard(area, "No jobs yet", theme::PLAIN, advice);
            }
        };
    };
    let (headings, area) = split(area, 1);
    let (list, below) = split(area, usize::from(area.height).div_ceil(2).min(shared.stack.jobs.len() + 1));
    let bar_width = usize::from(area.width) / 6;
    let counts = shared.stack.jobs.iter().map(|job| thousands(job.total).len()).max().unwrap_or(0);
    let progress_width = bar_width + counts * 2 + 7;
    canvas.line(headings, span(format!(" State        Age  {:progress_width$}Job", "Progress"), theme::FAINT));

    let position = screen.position(shared);
    let top = scrolled(0, position, shared.stack.jobs.len(), list.height.into());
    for (at, job) in shared.stack.jobs.iter().enumerate().skip(top).take(list.height.into()) {
        let (symbol, style) = match job.state {
            JobState::Running => ("→", theme::ACCENT),
            JobState::Paused => ("!", theme::CAUTION),
            JobState::Cancelled => ("-", theme::FAINT),
            JobState::Done if job.failed.total() > 0 => ("✗", theme::BAD),
            JobState::Done => ("✓", theme::GOOD),
        };
        let filled = (bar_width * job.settled() / job.total.max(1)).min(bar_width);
        let mut spans = vec![
            span(format!(" {symbol} {:9}", job.state), style),
            span(format!("{:>5}  ", canvas.age(job.act.at)), theme::FAINT),
            span("━".repeat(filled), style),
            span("·".repeat(bar_width - filled), theme::FAINT),
            span(format!(" {:>counts$} of {:counts$}  ", thousands(job.settled()), thousands(job.total)), theme::PLAIN),
        ];
        let room = usize::from(area.width).saturating_sub(spans.iter().map(Span::width).sum::<usize>() + 1);
        spans.push(span(head(&title(job), room), theme::PLAIN));
        canvas.list_row(row(list, at - top), spans, at, at == position);
    }
    document::scrollbar(canvas, list, top, shared.stack.jobs.len());
    canvas.viewport.page = list.height.into();

    let (rule, below) = split(below, 1);
    canvas.rule(rule);
    let lines = particulars(canvas, selected, usize::from(area.width) - 2);
    canvas.lines(padded(below), lines);
}

fn title(job: &JobSummary) -> String {
    format!("{} {}", words::capitalised(&job.verb), job.description)
}

fn particulars(canvas: &Canvas, job: &JobSummary, columns: usize) -> Vec<Line> {
    let mut lines = at_most(2, wrap(&title(job), theme::STRONG, columns));
    let mut say =
        |symbol: &str, text: &str, style| lines.extend(at_most(2, hang(span(symbol, style), text, style, columns)));
    let reason = if job.act.reason.is_empty() { String::new() } else { format!(": “{}”", job.act.reason) };
    say("", &format!("Started by {}, {}{reason}", job.act.who(), canvas.date(job.act.at)), theme::FAINT);
    say("", &format!("{}, {} to go.", results(job), thousands(job.total.saturating_sub(job.settled()))), theme::PLAIN);
    if !job.why.is_empty() {
        say("! ", &words::sentence(&halt(job)), theme::CAUTION);
    }
    if let Some(returns) = words::returns(job, canvas.now) {
        say("! ", &returns, theme::CAUTION);
    }
    for (tally, symbol, word, style) in
        [(&job.failed, "✗ ", "failed", theme::BAD), (&job.skipped, "- ", "skipped", theme::PLAIN)]
    {
        for example in tally.examples() {
            say(symbol, &format!("{} {word}: {}", thousands(example.count), words::example(example)), style);
        }
    }
    lines
}
