//! One record: the reason first, then its parts, side by side on a wide screen and in turn on a narrow one.

use nixie_core::record::Summary;
use nixie_core::text::{count, thousands};
use nixie_core::wire::message::queue_name;
use ratatui::layout::{Constraint, Layout, Rect};

use super::history;
use crate::app::Part;
use crate::app::records::RecordIndex;
use crate::app::{OpenRecord, Shared};
use crate::present::words;
use crate::screens::failures::view as list;
use crate::widgets::canvas::{Canvas, Hit, padded, split};
use crate::widgets::text::{Line, at_most, hang, head, span, wrap};
use crate::widgets::{document, theme};

pub fn is_wide(area: Rect) -> bool {
    area.width >= 130 && area.height >= 20
}

/// A closed record still carries its last failure, which must not read as news.
pub fn reason_lead(summary: &Summary) -> String {
    let earlier = if summary.state.is_open() { "" } else { "Had failed: " };
    format!("{earlier}{}", words::status_before(summary.status, &summary.reason))
}

pub fn reason(summary: &Summary, columns: usize) -> Vec<Line> {
    let (status_style, style) = match summary.state.is_open() {
        true => (theme::BAD.patch(theme::STRONG), theme::STRONG),
        false => (theme::FAINT, theme::FAINT),
    };
    hang(span(reason_lead(summary), status_style), &summary.reason, style, columns)
}

pub fn facts(canvas: &mut Canvas, summary: &Summary) -> String {
    let verb = if summary.state == nixie_core::record::State::Held { "joined" } else { "failed" };
    let failed = format!("{verb} {}", canvas.ago(summary.failed_at));
    let facts = [&*summary.id, summary.place(), &count(summary.attempts as usize, "attempt"), &failed];
    facts.into_iter().filter(|fact| !fact.is_empty()).collect::<Vec<_>>().join(" · ")
}

fn heading(canvas: &mut Canvas, shared: &Shared, index: RecordIndex, columns: usize) -> Vec<Line> {
    let summary = shared.records.get(index);
    let mut lines = at_most(3, reason(summary, columns));
    let state = list::state_label(shared, index);
    let facts = head(&format!(" · {}", facts(canvas, summary)), columns.saturating_sub(state.width()));
    lines.push(vec![state, span(facts, theme::FAINT)].into());
    let mut caution = |text: &str| lines.extend(hang(span("! ", theme::CAUTION), text, theme::CAUTION, columns));
    if summary.doubtful {
        caution(words::DOUBT);
    }
    if let Some(((held, since), fifo)) = shared.records.lines.behind(summary).zip(summary.ordered()) {
        caution(&format!(
            "It holds {} of group {}, the oldest since {}.",
            count(held, "later message"),
            fifo.group,
            canvas.ago(since)
        ));
    }
    summary.not_returned.iter().for_each(|why| caution(&words::sentence(why)));
    let Some(open) = shared.open_record(index) else { return lines };
    if let Some(malformed) = &open.malformed {
        caution(&format!("The document is {malformed}."));
    }
    let record = &open.full.record;
    if let Some(origin) = &record.detail.origin {
        origin.caution().into_iter().for_each(caution);
        let destination = words::destination(&shared.stack.config, record).unwrap_or("a queue that you name".into());
        let back =
            if origin.kind.obstacle().is_some() { "".into() } else { format!(", which returns to {destination}") };
        let mut route = format!("Dead letter from {}{back}.", queue_name(&origin.queue_arn));
        route.extend(Some(origin.envelope()).filter(|it| !it.is_empty()).map(|it| format!(" Inside {it}.")));
        route.extend(origin.group.iter().map(|group| format!(" FIFO group {group}.")));
        route.extend(origin.earlier.iter().map(|earlier| format!(" It failed before as {earlier}.")));
        lines.extend(wrap(&route, theme::PLAIN, columns));
        let attributes = open.full.attributes.iter().map(|(name, it)| format!("@{name}={}", head(&it.display(), 40)));
        if !open.full.attributes.is_empty() {
            lines.extend(at_most(2, wrap(&Vec::from_iter(attributes).join("  "), theme::FAINT, columns)));
        }
    }
    lines
}

pub fn draw(canvas: &mut Canvas, area: Rect, index: RecordIndex, focus: Option<Part>, shared: &mut Shared) {
    let heading = heading(canvas, shared, index, usize::from(area.width) - 2);
    let (top, rest) = split(area, heading.len().min(usize::from(area.height) / 2));
    canvas.lines(padded(top), heading);

    let Some(open) = shared.open_record_mut(index) else {
        let inside = canvas.frame(rest, "Document", false);
        return match &shared.opened.error {
            Some(why) => canvas.placard(inside, "✗ The record cannot be read", theme::BAD, &words::sentence(why)),
            None => canvas.placard(inside, "Loading…", theme::FAINT, ""),
        };
    };
    if is_wide(area) {
        let [left, right] = Layout::horizontal([Constraint::Fill(3), Constraint::Fill(2)]).areas(rest);
        let details = if focus.is_some() { 3 } else { 0 };
        let [reply, history, details] = Layout::vertical([2, 3, details].map(Constraint::Fill)).areas(right);
        for (part, area) in Part::ALL.into_iter().zip([left, reply, history, details]) {
            let inside = canvas.frame(area, &title(open, part), focus == Some(part));
            canvas.hit(area, Hit::Part(part, None));
            draw_part(canvas, inside, open, part, focus == Some(part));
        }
    } else {
        let (strip, inside) = split(rest, 1);
        canvas.rule(strip);
        let tabs = Part::ALL.into_iter().flat_map(|part| {
            let style = if focus == Some(part) { theme::SELECTED.patch(theme::STRONG) } else { theme::PLAIN };
            let tab = (span(format!(" {part:?} "), style).into(), Some(Hit::Part(part, None)));
            [(span("─", theme::FAINT).into(), None), tab]
        });
        canvas.strip(strip, tabs);
        let part = focus.unwrap_or_default();
        if let Some((_, note)) = title(open, part).split_once(" · ").filter(|_| strip.width >= 76) {
            canvas.right(padded(strip), span(format!(" {} ", head(note, 33)), theme::FAINT));
        }
        draw_part(canvas, inside, open, part, true);
    }
}

fn title(open: &OpenRecord, part: Part) -> String {
    let OpenRecord { full, document, .. } = open;
    if let Some(pager) = open.pager(part).filter(|pager| pager.is_searched) {
        return match pager.matches.len() {
            0 => format!("{part:?} · No match"),
            all => format!("{part:?} · Match {} of {}", thousands(pager.current_match + 1), thousands(all)),
        };
    }
    match (part, full.reply()) {
        (Part::Document, _) => {
            let edited = if full.original.is_some() { ", edited" } else { "" };
            format!("Document · {}, {} bytes{edited}", document.layout.format(), thousands(full.body.len()))
        }
        (Part::Reply, Some(reply)) => {
            format!("Reply · {}{}", reply.status_line(), if reply.cut { ", cut short" } else { "" })
        }
        _ => format!("{part:?}"),
    }
}

fn draw_part(canvas: &mut Canvas, area: Rect, open: &mut OpenRecord, part: Part, is_focused: bool) {
    if is_focused {
        canvas.viewport.page = area.height.into();
    }
    let columns = usize::from(area.width).saturating_sub(2);
    let (lines, top) = match part {
        Part::Reply if open.reply.text.is_empty() => {
            let said = if open.full.reply().is_some() { "The reply was empty." } else { "There was no reply." };
            return canvas.line(padded(area), span(said, theme::FAINT));
        }
        Part::Document => return document::pager(canvas, area, &mut open.document, part, is_focused),
        Part::Reply => return document::pager(canvas, area, &mut open.reply, part, is_focused),
        Part::History => (history::timeline(canvas, open, columns), &mut open.history_top),
        Part::Details => (history::details(canvas, open, columns), &mut open.details_top),
    };
    document::scroll(canvas, area, lines, top);
}
