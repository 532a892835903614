//! The TUI's state. [`App::update`] takes an [`Event`] and gives [`Effect`]s; nothing here waits or does I/O.
//!
//! - What is known: `records`, and the `reading` of one of them, which `open` keeps current. `polls` has the rest.
//! - What is shown: `list`, `overview`, `jobs`, `pager` and a `notice`; over them `form`, `editor`, `confirm`, `menu`
//!   and `prompt`.
//! - What is done: `gestures` become `commands` by the table in `keys`, and `hints` says which apply. `repair` and
//!   `export` carry them through, and `deeds` follows each change to its end.

mod commands;
pub(crate) mod confirm;
mod deeds;
pub(crate) mod editor;
mod event;
mod export;
pub(crate) mod form;
mod gestures;
mod hints;
pub(crate) mod input;
pub(crate) mod jobs;
pub mod keys;
mod list;
pub(crate) mod menu;
mod notice;
mod open;
mod overview;
pub(crate) mod pager;
mod polls;
pub(crate) mod prompt;
pub(crate) mod reading;
pub(crate) mod records;
mod repair;
pub(crate) mod selection;
pub(crate) mod words;

use std::collections::HashMap;
use std::sync::Arc;

use crossterm::event::{Event as TerminalEvent, KeyEventKind};
use jiff::tz::TimeZone;
use nixie_core::config::Config;
use nixie_core::job::JobSummary;
use nixie_core::record::Summary;
use nixie_core::time::Time;
use nixie_engine::operator::{Error, RouteStatus, Update};
use ratatui::layout::Rect;

pub use self::event::{Deed, Effect, Event, Report, Request, Ticket, Topic};
use self::keys::{Command, Scope};
pub(crate) use self::notice::Tone;
use self::reading::Part;
pub use self::reading::Reading;
use self::records::{Records, Slot};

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tab {
    Failures,
    Overview,
    Jobs,
}

impl Tab {
    pub const ALL: [Tab; 3] = [Tab::Failures, Tab::Overview, Tab::Jobs];
}

/// Something over the screen. The topmost has the keyboard.
pub(crate) enum Overlay {
    Help { about: Scope, top: usize },
    Prompt(prompt::Prompt),
    Menu(menu::Menu),
    Confirm(Box<confirm::Confirm>),
    Form(Box<form::Form>),
    Editor(editor::Editor),
    Loading { intent: open::Intent, typed: String },
}

/// What a click at some place means.
#[derive(Clone, Copy)]
pub(crate) enum Hit {
    Command(Command),
    Row(usize),
    Part(Part, Option<usize>),
}

/// What the last frame found out.
#[derive(Default)]
pub(crate) struct Viewport {
    pub scope: Option<Scope>,
    pub page: usize,
    pub hits: Vec<(Rect, Hit)>,
    /// When the text of some age on the screen changes.
    pub expires: Option<Time>,
    /// The widest value seen in each of the list's columns, so that they hold still while it scrolls.
    pub columns: HashMap<String, usize>,
}

pub struct App {
    pub(crate) setup: Setup,
    pub(crate) now: Time,
    pub(crate) config: Arc<Config>,
    config_version: Option<u32>,
    pub(crate) records: Records,
    pub(crate) is_loaded: bool,
    /// Why the feed is not getting through.
    pub(crate) offline: Option<String>,
    pub(crate) polls: polls::Polls,
    pub(crate) routes: Vec<RouteStatus>,
    pub(crate) send_queue: Option<usize>,
    pub(crate) quarantined: Vec<String>,
    pub(crate) jobs: Vec<JobSummary>,
    pub(crate) opened: open::Opened,

    pub(crate) tab: Tab,
    pub(crate) list: list::List,
    pub(crate) filter: prompt::Filter,
    pub(crate) detail: Option<Slot>,
    pub(crate) part: Part,
    subject: Option<overview::Subject>,
    job_cursor: Option<String>,
    pub(crate) overlays: Vec<Overlay>,
    pub(crate) notice: Option<notice::Notice>,
    pub(crate) viewport: Viewport,

    /// By [`selection::Selection::draft_key`].
    drafts: HashMap<(Slot, bool), form::Form>,
    pub(crate) recent_reasons: Vec<String>,
    watches: HashMap<Slot, deeds::Watch>,
    unanswered: usize,
    last_ticket: Ticket,
    effects: Vec<Effect>,
    pub(crate) is_stale: bool,
}

impl App {
    pub fn new(setup: Setup, now: Time) -> App {
        App {
            setup,
            now,
            config: Arc::default(),
            config_version: None,
            records: Records::new(now),
            is_loaded: false,
            offline: None,
            polls: Default::default(),
            routes: Vec::new(),
            send_queue: None,
            quarantined: Vec::new(),
            jobs: Vec::new(),
            opened: Default::default(),
            tab: Tab::Failures,
            list: Default::default(),
            filter: Default::default(),
            detail: None,
            part: Part::Document,
            subject: None,
            job_cursor: None,
            overlays: Vec::new(),
            notice: None,
            viewport: Viewport::default(),
            drafts: HashMap::new(),
            recent_reasons: Vec::new(),
            watches: HashMap::new(),
            unanswered: 0,
            last_ticket: 0,
            effects: Vec::new(),
            is_stale: true,
        }
    }

    pub fn update(&mut self, event: Event) -> Vec<Effect> {
        match event {
            Event::Terminal(TerminalEvent::Key(key)) if key.kind != KeyEventKind::Release => {
                self.is_stale = true;
                self.press(key);
            }
            Event::Terminal(TerminalEvent::Paste(text)) => {
                self.is_stale = true;
                self.paste(&text);
            }
            Event::Terminal(TerminalEvent::Mouse(mouse)) => self.point(mouse),
            Event::Terminal(TerminalEvent::Resize(..)) => self.is_stale = true,
            Event::Terminal(_) => {}
            Event::Tick(now) => self.tick(now),
            Event::Feed(update) => self.fed(self.explained(update)),
            Event::Changed(summary) => self.merge([summary]),
            Event::Polled(topic, report) => self.polled(topic, self.explained(report)),
            Event::Opened(ticket, reading) => self.opened(ticket, self.explained(reading)),
            Event::Searched(ticket, found) => self.searched(ticket, found.map(|found| self.explained(found))),
            Event::Previewed(ticket, previews) => self.previewed(ticket, self.explained(previews)),
            Event::Performed(deed, result) => {
                self.is_stale = true;
                self.performed(deed, result);
            }
            Event::Edited(edited) => {
                self.is_stale = true;
                self.edited(edited);
            }
            Event::Exported(Ok(done)) => self.notify(Tone::Good, done),
            Event::Exported(Err(why)) => self.notify(Tone::Bad, words::sentence(&why)),
        }
        if self.tab == Tab::Overview {
            self.records.causes.rank();
        }
        self.poll();
        self.keep_open();
        std::mem::take(&mut self.effects)
    }

    /// Whether the screen would look different from the last time that it was drawn.
    pub fn needs_drawing(&self) -> bool {
        self.is_stale
    }

    /// Whether a new filter is still being applied. It is done in slices, so that keys get through in between.
    pub fn has_work(&self) -> bool {
        self.list.is_scanning()
    }

    /// Does one slice.
    pub fn work(&mut self) {
        self.list.scan(&self.records);
        self.is_stale |= !self.has_work();
    }

    /// The screen under any overlays.
    pub(crate) fn screen(&self) -> Scope {
        match self.tab {
            Tab::Failures if self.detail.is_some() => Scope::Detail,
            Tab::Failures => Scope::Failures,
            Tab::Overview => Scope::Overview,
            Tab::Jobs => Scope::Jobs,
        }
    }

    pub(crate) fn scope(&self) -> Scope {
        match self.overlays.last() {
            None => self.screen(),
            Some(Overlay::Help { .. }) => Scope::Help,
            Some(Overlay::Prompt(_)) => Scope::Prompt,
            Some(Overlay::Menu(_)) => Scope::Menu,
            Some(Overlay::Confirm(confirm)) if confirm.focus < confirm.answers.len() => Scope::Answer,
            Some(Overlay::Confirm(_)) => Scope::Buttons,
            Some(Overlay::Form(_)) => Scope::Form,
            Some(Overlay::Editor(_)) => Scope::Editor,
            Some(Overlay::Loading { .. }) => Scope::Loading,
        }
    }

    pub(crate) fn current(&self) -> Option<Slot> {
        self.detail.or(self.list.cursor())
    }

    fn ticket(&mut self) -> Ticket {
        self.last_ticket += 1;
        self.last_ticket
    }

    fn ask(&mut self, request: Request) {
        self.effects.push(Effect::Ask(request));
    }

    fn explain(&self, error: &Error) -> String {
        words::error(error, self.setup.profile.as_deref())
    }

    fn explained<T>(&self, result: Result<T, Error>) -> Result<T, String> {
        result.map_err(|error| self.explain(&error))
    }

    fn tick(&mut self, now: Time) {
        self.now = now;
        self.expire_notice();
        self.is_stale |= self.viewport.expires.take_if(|expires| now >= *expires).is_some();
    }

    fn fed(&mut self, update: Result<Update, String>) {
        if polls::renew(&mut self.offline, update.as_ref().err().cloned()) {
            self.is_stale = true;
            if self.offline.is_none() {
                self.polls.hurry_all();
                self.opened.ask_again();
            }
        }
        match update {
            Ok(Update::Loaded(summaries) | Update::Changed(summaries)) => self.merge(summaries),
            Ok(Update::Complete) => {
                self.list.place_cursor();
                (self.is_loaded, self.is_stale) = (true, true);
            }
            Err(_) => {}
        }
    }

    fn merge(&mut self, summaries: impl IntoIterator<Item = Summary>) {
        let mut is_news = false;
        for summary in summaries {
            let Some(merged) = self.records.merge(summary) else { continue };
            self.list.merged(&self.records, &merged);
            if merged.replaced.is_some() {
                self.report_outcome(merged.slot);
            }
            is_news = true;
        }
        if is_news {
            self.list.settle(&self.records);
            self.is_stale = true;
        }
    }
}

/// A step forwards or back through `count` things, round the ends.
fn cycled(position: usize, step: isize, count: usize) -> usize {
    (position as isize + step).rem_euclid(count as isize) as usize
}
