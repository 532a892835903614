//! The screens. Each has its own state and keys in `mod`, and is drawn by `view`. [`actions`] are what can be done to
//! records from any of them.

mod actions;
pub mod failures;
mod jobs;
mod overview;
pub mod record;
mod sheets;

use nixie_core::action::command::Action;
use nixie_core::text::count;
use ratatui::layout::Rect;

pub use self::actions::{repair, run as act};
use self::failures::Failures;
use self::jobs::Jobs;
use self::overview::Overview;
use self::record::RecordScreen;
pub use self::sheets::open_sheet;
use crate::app::keys::{Command, Scope};
use crate::app::records::RecordIndex;
use crate::app::{Effect, Operation, Part, Selection, Shared, Step, Tab};
use crate::dialogs::confirm::Confirm;
use crate::dialogs::findings::Findings;
use crate::dialogs::prompt::{Prompt, Purpose};
use crate::widgets::canvas::Canvas;
use crate::widgets::cycled;

#[derive(Default)]
pub struct Screens {
    pub tab: Tab,
    pub failures: Failures,
    /// Takes the place of the list while a record is open.
    pub record: Option<RecordScreen>,
    overview: Overview,
    jobs: Jobs,
}

impl Screens {
    pub fn scope(&self) -> Scope {
        match self.tab {
            Tab::Failures if self.record.is_some() => Scope::Detail,
            Tab::Failures => Scope::Failures,
            Tab::Overview => Scope::Overview,
            Tab::Jobs => Scope::Jobs,
        }
    }

    pub fn current(&self) -> Option<RecordIndex> {
        self.record.as_ref().map(|record| record.index).or(self.failures.list.cursor())
    }

    pub fn position(&self, shared: &Shared) -> usize {
        match self.tab {
            Tab::Failures => self.failures.list.position(),
            Tab::Overview => self.overview.position(shared),
            Tab::Jobs => self.jobs.position(shared),
        }
    }

    /// The cause under the cursor, the marked records, or else the current record.
    fn selection(&self, shared: &Shared) -> Option<Selection> {
        match self.scope() {
            Scope::Overview => self.overview.selection(shared),
            Scope::Failures if self.failures.list.marks() > 0 => self.failures.marked(shared),
            _ => Selection::of(shared, &[self.current()?], String::new()),
        }
    }

    pub fn run(&mut self, command: Command, page: usize, shared: &mut Shared) {
        let list = &mut self.failures.list;
        // Nothing may be marked or acted on by a filter that is no longer the one shown.
        while list.is_scanning() && (command.writes() || matches!(command, Command::Mark | Command::MarkAll)) {
            list.scan(&shared.records);
        }
        list.place_cursor();
        match (self.scope(), command) {
            (_, Command::Show(tab)) => (self.tab, self.record) = (tab, None),
            (_, Command::Quit) => quit(shared),
            (_, Command::Refresh) => {
                shared.step(Step::Filter(self.failures.filter.text.clone()));
                shared.step(Step::Search);
                shared.read_all_again();
                shared.effect(Effect::Repaint);
            }
            (Scope::Failures | Scope::Overview | Scope::Jobs, Command::Cycle(step)) => {
                self.tab = Tab::ALL[cycled(self.tab as usize, step, Tab::ALL.len())];
            }
            (_, Command::Copy | Command::Save) => self.current().into_iter().for_each(|index| {
                actions::export(command, index, self.record.as_ref().map(|record| record.part), shared);
            }),
            (_, Command::WriteSheet) => {
                self.selection(shared).into_iter().for_each(|selection| sheets::write(&selection, shared))
            }
            (scope, Command::Profile | Command::CountBy) => {
                let of_cause =
                    self.overview.cause(shared).filter(|_| scope == Scope::Overview).map(|it| it.key.query());
                let filter = of_cause.unwrap_or_else(|| self.failures.filter.text.clone());
                match command {
                    Command::Profile => Findings::open(&filter, None, shared),
                    _ => shared.open(Prompt::new(Purpose::CountBy(filter), Default::default())),
                }
            }
            (_, Command::ReadSheet) => sheets::ask_for_file(shared),
            (Scope::Detail, Command::Node(how)) => {
                self.selection(shared).into_iter().for_each(|it| actions::edit_node(how, it, shared))
            }
            _ if actions::COMMANDS.contains(&command) => {
                self.selection(shared).into_iter().for_each(|selection| actions::run(command, selection, shared));
            }
            (Scope::Overview | Scope::Jobs, Command::Back) => self.tab = Tab::Failures,
            (Scope::Overview, _) => self.overview.run(command, page, shared),
            (Scope::Jobs, _) => self.jobs.run(command, page, shared),
            (Scope::Failures, Command::Enter) => self.open_part(Part::Document, None, shared),
            (Scope::Detail, Command::NextRecord(step)) => {
                let list = &mut self.failures.list;
                list.go_to(list.position().saturating_add_signed(step));
                self.follow_cursor();
            }
            _ => match &mut self.record {
                Some(record) => record.run(command, page, shared),
                None => self.failures.run(command, page, shared),
            },
        }
    }

    pub fn open_part(&mut self, part: Part, row: Option<usize>, shared: &mut Shared) {
        self.record = self.current().map(|index| RecordScreen { index, part });
        if let Some((pager, row)) = self.record.as_ref().and_then(|record| record.pager(shared)).zip(row) {
            pager.cursor = row.min(pager.rows().len().saturating_sub(1));
        }
    }

    fn follow_cursor(&mut self) {
        self.record =
            self.record.take().zip(self.failures.list.cursor()).map(|(record, index)| RecordScreen { index, ..record });
    }

    /// Moves on from what the person has just asked for.
    pub fn after(&mut self, operation: &Operation, shared: &Shared) {
        match operation {
            Operation::OnRecord(target, action) => {
                let Some(index) = shared.records.find(&target.id) else { return };
                self.failures.list.keep_in_place(&shared.records, index);
                self.failures.list.mark(index, false);
                if matches!(action, Action::Resend(_)) && self.failures.list.cursor() == Some(index) {
                    self.failures.go_to_next_at_rest(shared);
                    self.follow_cursor();
                }
            }
            Operation::StartJob { .. } => (self.jobs, self.record, self.tab) = (Jobs::default(), None, Tab::Jobs),
            _ => {}
        }
    }

    pub fn applies(&self, command: Command, shared: &Shared) -> bool {
        let (failures, has_marks) = (&self.failures, self.failures.list.marks() > 0 && self.record.is_none());
        match (self.tab, self.current(), &self.record) {
            (Tab::Overview, ..) => self.overview.applies(command, shared),
            (Tab::Jobs, ..) => self.jobs.applies(command, shared),
            (.., None) if command == Command::Back => has_marks || !failures.filter.text.is_empty(),
            (_, None, _) => matches!(command, Command::Filter | Command::Presets | Command::ReadSheet),
            (_, Some(index), record) => {
                actions::applies(command, index, has_marks, shared)
                    && record.as_ref().is_none_or(|it| it.applies(command, shared))
            }
        }
    }

    /// What the footer calls the command now, if not what the table of keys does.
    pub fn hint(&self, command: Command, shared: &Shared) -> Option<&'static str> {
        match (self.scope(), command) {
            (Scope::Overview, _) => self.overview.hint(command, shared),
            (Scope::Jobs, _) => self.jobs.hint(command, shared),
            (Scope::Failures, Command::Back) if self.failures.filter.search.is_some() => Some("stop"),
            (Scope::Failures, Command::Back) if self.failures.list.marks() > 0 => Some("unmark"),
            (_, Command::Resend) => shared.records.get(self.current()?).source.as_ref().map(|_| "return"),
            _ => None,
        }
    }

    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect, shared: &mut Shared) {
        match (self.tab, &self.record) {
            (Tab::Overview, _) => overview::view::draw(canvas, area, &self.overview, shared),
            (Tab::Jobs, _) => jobs::view::draw(canvas, area, &self.jobs, shared),
            (_, Some(record)) => record::view::draw(canvas, area, record.index, Some(record.part), shared),
            (_, None) => failures::view::draw(canvas, area, &mut self.failures, shared),
        }
    }
}

fn quit(shared: &mut Shared) {
    let explanation = match (shared.operations.unanswered, shared.operations.drafts.len()) {
        (0, 0) => return shared.effect(Effect::Quit),
        (0, drafts) => {
            format!("You have {} that you did not send. Drafts are lost when you quit.", count(drafts, "draft"))
        }
        _ => "Something that you asked for has not been answered yet. If you quit now, it may not happen.".into(),
    };
    shared.open(Confirm::new("Quit?".into(), &explanation, "Quit", None));
}
