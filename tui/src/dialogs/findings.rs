//! A profile, or a count by value. Each row leads to its records.

use nixie_core::query::by::CountBy;
use nixie_core::query::profile::Finding;
use nixie_core::text::{count, thousands};
use nixie_engine::operator;
use ratatui::layout::Rect;

use super::form::Start;
use crate::app::keys::Command;
use crate::app::{Request, RequestId, Selection, Shared, Step, Tone};
use crate::present::words;
use crate::widgets::canvas::{Canvas, padded, row, scrolled, split_bottom};
use crate::widgets::text::{at_most, head, span, wrap};
use crate::widgets::{document, theme};

pub struct Findings {
    title: String,
    /// Selects the records that are looked at.
    filter: String,
    request: RequestId,
    read: usize,
    result: Option<Result<operator::Findings, String>>,
    pub cursor: usize,
}

pub enum Progress {
    Read(usize),
    Done(operator::Result<operator::Findings>),
}

impl Findings {
    /// A profile, unless there is a key to count by.
    pub fn open(filter: &str, key: Option<&str>, shared: &mut Shared) {
        let fields: Vec<_> = shared.stack.config.fields().map(|field| field.name.as_str()).collect();
        let by = match key.map(|key| CountBy::new(key.trim(), &fields).map(Box::new)).transpose() {
            Ok(by) => by,
            Err(why) => return shared.notify(Tone::Advice, why),
        };
        let Ok(query) = shared.query(filter) else { return };
        let request = shared.ask(|number| Request::Find { number, query, by });
        let title = key.map_or("What sets some apart".into(), |key| format!("Counted by {key}"));
        shared.open(Findings { title, filter: filter.into(), request, read: 0, result: None, cursor: 0 });
    }

    pub fn heard(&mut self, request: RequestId, progress: Progress, shared: &mut Shared) {
        shared.is_stale = true;
        match progress {
            _ if request != self.request => {}
            Progress::Read(read) => self.read = read,
            Progress::Done(result) => self.result = Some(shared.explained(result)),
        }
    }

    fn all(&self) -> &[Finding] {
        self.result.as_ref().and_then(|result| result.as_ref().ok()).map_or(&[], |it| &it.findings)
    }

    pub fn applies(&self, command: Command) -> bool {
        command == Command::Back || !self.all().is_empty()
    }

    pub fn run(&mut self, command: Command, page: usize, shared: &mut Shared) {
        if let Command::Move(motion) = command {
            return self.cursor = motion.apply(self.cursor, self.all().len(), page);
        }
        let (Some(Ok(found)), Some(finding), false) =
            (&self.result, self.all().get(self.cursor), command == Command::Back)
        else {
            shared.ask(|_| Request::StopFinding);
            return shared.step(Step::Close);
        };
        if command == Command::Enter {
            let Some(query) = finding.within(&self.filter) else {
                return shared.notify(Tone::Advice, "No filter selects these. e and r still act on them.");
            };
            shared.step(Step::Close);
            return shared.show_records(&query);
        }
        // One that has changed since may no longer have what was found.
        let unchanged = finding.records.iter().map(|&at| &found.looked_at[at as usize]).filter_map(|was| {
            shared.records.find(&was.id).filter(|&index| shared.records.get(index).is_unchanged_since(was.version))
        });
        let Some(selection) = Selection::of(shared, &unchanged.collect::<Vec<_>>(), finding.words.clone()) else {
            return shared.notify(Tone::Advice, "These records have changed since, or are closed.");
        };
        match command {
            Command::Repair if finding.place.starts_with('@') => {
                shared.notify(Tone::Advice, "Change an attribute with `nixie resend --set-attribute`.")
            }
            Command::Repair if finding.place.is_empty() && selection.is_bulk => {
                shared.notify(Tone::Advice, "Each of these needs a repair of its own. Enter shows them.")
            }
            Command::Repair => {
                crate::screens::repair(&selection, Start::Place(finding.place.clone(), finding.value.clone()), shared)
            }
            _ => crate::screens::act(command, selection, shared),
        }
    }

    pub fn draw(&self, canvas: &mut Canvas, body: Rect, shared: &Shared) {
        let area = canvas.frame(body, &self.title, true);
        let found = match &self.result {
            None => {
                return canvas.placard(
                    area,
                    "Reading…",
                    theme::PLAIN,
                    &format!("{} so far", count(self.read, "record")),
                );
            }
            Some(Err(why)) => return canvas.placard(area, "✗ They cannot be read", theme::BAD, &words::sentence(why)),
            Some(Ok(found)) if found.looked_at.is_empty() => {
                return canvas.placard(area, "No record matches", theme::PLAIN, "");
            }
            Some(Ok(found)) if found.findings.is_empty() => {
                return canvas.placard(area, "No findings", theme::PLAIN, words::NO_FINDINGS);
            }
            Some(Ok(found)) => found,
        };
        let (list, below) = split_bottom(area, 3);
        let (total, columns) = (thousands(found.looked_at.len()), usize::from(area.width));
        let top = scrolled(0, self.cursor, found.findings.len(), list.height.into());
        for (at, finding) in found.findings.iter().enumerate().skip(top).take(list.height.into()) {
            let number = format!(" {:>width$}  ", thousands(finding.records.len()), width = total.len());
            // The two ends stand for what can be very many.
            let is_closed = |at: &u32| {
                shared.records.find(&found.looked_at[*at as usize].id).is_some_and(|it| !shared.state_of(it).is_open())
            };
            let is_done = finding.records.first().into_iter().chain(finding.records.last()).all(is_closed);
            let words = head(
                &format!("{}{}", if is_done { "✓ " } else { "" }, finding.words),
                columns.saturating_sub(number.len() + 1),
            );
            canvas.list_row(
                row(list, at - top),
                vec![span(number, theme::STRONG), span(words, theme::PLAIN)],
                at,
                at == self.cursor,
            );
        }
        document::scrollbar(canvas, list, top, found.findings.len());
        canvas.viewport.page = list.height.into();
        canvas.rule(row(below, 0));
        let query = found.findings[self.cursor].query.as_deref().map(|it| format!(": {it}")).unwrap_or_default();
        let lines = wrap(
            &format!("Of {}{query}", count(found.looked_at.len(), "record")),
            theme::FAINT,
            columns.saturating_sub(2),
        );
        canvas.lines(padded(split_bottom(below, 2).1), at_most(2, lines));
    }
}
