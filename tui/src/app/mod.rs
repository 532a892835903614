//! The TUI's state. [`App::update`] takes an [`Event`] and gives [`Effect`]s; nothing here waits or does I/O.
//!
//! Each screen and dialog has its own state. What they all know is `shared`: the `records`, the one that is `opened`,
//! the rest of the `stack`, and the `operations` that are under way. They reach each other only through a `Step`, which
//! the app carries out. `gestures` become commands by the table in [`keys`].

mod chrome;
mod draw;
mod event;
mod gestures;
pub mod keys;
mod notice;
mod open_record;
mod opened;
mod operations;
pub(crate) mod records;
mod selection;
mod shared;
mod stack;

use crossterm::event::{Event as TerminalEvent, KeyEventKind};
use jiff::tz::TimeZone;
use nixie_core::record::Summary;
use nixie_core::time::Time;
use nixie_engine::operator::Update;

pub use self::draw::draw;
pub use self::event::{Effect, Event, Operation, Report, Request, RequestId, Topic};
use self::keys::Scope;
pub(crate) use self::notice::Tone;
pub use self::open_record::OpenRecord;
pub(crate) use self::open_record::{Part, extension};
pub(crate) use self::selection::Selection;
pub(crate) use self::shared::{Shared, Step};
use crate::dialogs::Dialog;
use crate::dialogs::menu::Menu;
use crate::present::words;
use crate::screens::Screens;
use crate::widgets::canvas::Viewport;

/// What stays the same for as long as the TUI runs.
#[derive(Clone)]
pub struct Setup {
    pub stack: String,
    pub region: String,
    pub profile: Option<String>,
    pub identity: String,
    pub demo: bool,
    pub read_only: bool,
    pub colour: bool,
    pub zone: TimeZone,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tab {
    #[default]
    Failures,
    Overview,
    Jobs,
}

impl Tab {
    pub const ALL: [Tab; 3] = [Tab::Failures, Tab::Overview, Tab::Jobs];
}

pub struct App {
    shared: Shared,
    screens: Screens,
    /// The last has the keyboard.
    dialogs: Vec<Dialog>,
    viewport: Viewport,
}

impl App {
    pub fn new(setup: Setup, now: Time) -> App {
        App {
            shared: Shared::new(setup, now),
            screens: Screens::default(),
            dialogs: Vec::new(),
            viewport: Viewport::default(),
        }
    }

    /// The newest first.
    pub fn recall_reasons<'a>(&mut self, reasons: impl DoubleEndedIterator<Item = &'a str>) {
        reasons.rev().for_each(|reason| self.shared.operations.remember_reason(reason));
    }

    pub fn update(&mut self, event: Event) -> Vec<Effect> {
        self.take(event);
        loop {
            while let Some(step) = self.shared.steps.pop_front() {
                self.shared.is_stale = true;
                self.carry_out(step);
            }
            if self.screens.tab == Tab::Overview {
                self.shared.records.causes.rank();
            }
            self.shared.poll(self.screens.tab);
            self.keep_open();
            if self.shared.steps.is_empty() {
                return std::mem::take(&mut self.shared.effects);
            }
        }
    }

    fn take(&mut self, event: Event) {
        let shared = &mut self.shared;
        match event {
            Event::Terminal(TerminalEvent::Key(key)) if key.kind != KeyEventKind::Release => self.press(key),
            Event::Terminal(TerminalEvent::Paste(text)) => self.paste(&text),
            Event::Terminal(TerminalEvent::Mouse(mouse)) => self.point(mouse),
            Event::Terminal(TerminalEvent::Resize(..)) => shared.is_stale = true,
            Event::Terminal(_) => {}
            Event::Tick(now) => {
                shared.now = now;
                shared.expire_notice();
                shared.is_stale |= self.viewport.expires.take_if(|expires| now >= *expires).is_some();
            }
            Event::Feed(update) => match shared.fed(update) {
                Some(Update::Loaded(summaries) | Update::Changed(summaries)) => self.merge(summaries),
                Some(Update::Complete) => self.screens.failures.list.place_cursor(),
                None => {}
            },
            Event::Changed(summary) => self.merge([summary]),
            Event::Polled(topic, report) => shared.polled(topic, report, self.screens.tab),
            Event::Opened(request, record) => {
                let summary = shared.opened(request, record);
                self.merge(summary);
            }
            Event::Searched(request, found) => self.screens.failures.searched(request, found, shared),
            Event::Found(request, progress) => {
                if let Some(Dialog::Findings(findings)) = self.dialogs.first_mut() {
                    findings.heard(request, progress, shared);
                }
            }
            Event::Previewed(request, previews) => {
                if let Some(Dialog::Confirm(confirm)) = self.dialogs.last_mut() {
                    confirm.previewed(request, shared.explained(previews), shared);
                }
            }
            Event::Performed(operation, result) => {
                if result.is_ok() && matches!(operation, Operation::StartJob { .. }) {
                    self.screens.failures.list.clear_marks();
                }
                shared.performed(operation, result);
            }
            Event::Edited(Ok(text)) => shared.step(Step::Edited { text, is_from_outside: true }),
            Event::Sheet(Ok(sheet)) => {
                self.merge(sheet.summaries.clone());
                crate::screens::open_sheet(sheet, &mut self.shared);
            }
            Event::Sheet(Err(why)) => shared.open(Menu::notice("The worksheet cannot be used", &why)),
            Event::Exported(Ok(done)) => shared.notify(Tone::Good, done),
            Event::Edited(Err(why)) | Event::Exported(Err(why)) => shared.notify(Tone::Bad, words::sentence(&why)),
        }
    }

    fn carry_out(&mut self, step: Step) {
        let App { shared, screens, dialogs, viewport } = self;
        match (step, dialogs.last_mut()) {
            (Step::Open(dialog), _) => dialogs.push(dialog),
            (Step::Close, _) => _ = dialogs.pop(),
            (Step::Perform(operation, reason), _) => {
                if let Some(Dialog::Form(form)) = dialogs.pop_if(|dialog| matches!(dialog, Dialog::Form(_))) {
                    form.keep_as_draft(shared);
                }
                shared.perform(&operation, reason);
                // The findings stay up, so that the next one is a key away.
                if !matches!(dialogs.first(), Some(Dialog::Findings(_))) {
                    screens.after(&operation, shared);
                }
            }
            (Step::Filter(text), _) => {
                viewport.columns.clear();
                screens.failures.set_filter(&text, shared);
            }
            (Step::Search, _) => screens.failures.start_search(shared),
            (Step::ShowFailures, _) => (screens.tab, screens.record) = (Tab::Failures, None),
            (Step::Sort(sort), _) => screens.failures.list.set_sort(&shared.records, sort),
            (Step::Find(text), Some(Dialog::Editor(editor))) => editor.find(&text, shared),
            (Step::Find(text), _) => screens.record.iter().for_each(|record| record.find(&text, shared)),
            (Step::Pick(entry), Some(Dialog::Form(form))) => form.pick(*entry),
            (Step::Edited { text, is_from_outside }, Some(Dialog::Form(form))) => {
                form.edited(text, is_from_outside, shared)
            }
            (Step::EditOutside, Some(Dialog::Form(form))) => form.edit_outside(shared),
            (Step::Pick(_) | Step::Edited { .. } | Step::EditOutside, _) => {}
        }
    }

    /// Keeps the current record read in full, and lets a dialog that waits for it go on.
    fn keep_open(&mut self) {
        let wanted = match self.dialogs.last() {
            Some(Dialog::Loading(loading)) => Some(loading.record()),
            _ => self.screens.current().filter(|_| self.screens.tab == Tab::Failures),
        };
        if wanted.is_some_and(|index| self.shared.keep_open(index))
            && let Some(Dialog::Loading(loading)) = self.dialogs.pop_if(|dialog| matches!(dialog, Dialog::Loading(_)))
        {
            self.shared.is_stale = true;
            loading.finish(&mut self.shared);
        }
    }

    fn merge(&mut self, summaries: impl IntoIterator<Item = Summary>) {
        self.screens.failures.merge(summaries, &mut self.shared);
    }

    fn scope(&self) -> Scope {
        self.dialogs.last().map_or(self.screens.scope(), Dialog::scope)
    }

    /// Whether the screen would look different from the last time that it was drawn.
    pub fn needs_drawing(&self) -> bool {
        self.shared.is_stale
    }

    /// Whether a new filter is still being applied. It is done in slices, so that keys get through in between.
    pub fn has_work(&self) -> bool {
        self.screens.failures.list.is_scanning()
    }

    /// Does one slice.
    pub fn work(&mut self) {
        self.screens.failures.list.scan(&self.shared.records);
        self.shared.is_stale |= !self.has_work();
    }
}
