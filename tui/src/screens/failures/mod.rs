//! The list of failures, its filter, and the search that a filter can start.

mod columns;
mod list;
mod order;
pub mod view;

use nixie_core::record::{State, Summary};
use nixie_core::text::count;
use nixie_engine::operator::{Found, Result};

use self::list::List;
pub use self::order::Sort;
use crate::app::keys::Command;
use crate::app::{Request, RequestId, Selection, Shared, Step, Tone};
use crate::dialogs::menu::Menu;
use crate::dialogs::prompt::{Prompt, Purpose};
use crate::present::words;
use crate::widgets::input::Input;

/// Closed records are never forgotten, so a search stops before it fills the memory.
const MOST_FOUND: usize = 100_000;
/// How far down to look for the next record that needs a person.
const NEXT_WITHIN: usize = 200;

#[derive(Default)]
pub struct Failures {
    pub list: List,
    pub filter: Filter,
}

#[derive(Default)]
pub struct Filter {
    pub text: String,
    pub search: Option<Search>,
    has_searched: bool,
    /// The search ended before it had seen everything.
    is_partial: bool,
}

/// Reads what the feed does not hold: closed records and bodies.
pub struct Search {
    request: RequestId,
    searched: usize,
    found: usize,
}

impl Failures {
    pub fn run(&mut self, command: Command, page: usize, shared: &mut Shared) {
        let (list, text) = (&mut self.list, &self.filter.text);
        match command {
            Command::Move(motion) => list.go_to(motion.apply(list.position(), list.count(), page)),
            Command::Back if self.filter.search.is_some() => self.stop_search(shared),
            Command::Back if list.marks() > 0 => list.clear_marks(),
            Command::Back if !text.is_empty() => shared.step(Step::Filter(String::new())),
            Command::Filter if text.is_empty() => shared.open(Prompt::new(Purpose::Filter, Input::default())),
            Command::Filter => shared.open(Prompt::new(Purpose::Filter, Input::new(format!("{text} ")))),
            Command::Presets => shared.open(Menu::presets(text)),
            Command::Sort => shared.open(Menu::sorts(list.sort(), &shared.stack.config)),
            Command::MarkAll => list.mark_all_shown(),
            Command::Mark => {
                if let Some(index) = list.cursor() {
                    list.mark(index, !list.is_marked(index));
                    list.go_to(list.position() + 1);
                }
            }
            _ => {}
        }
    }

    pub fn marked(&self, shared: &Shared) -> Option<Selection> {
        let (list, description) = (&self.list, count(self.list.marks(), "marked record"));
        let selection = Selection::of_all(shared, |index, _| list.is_marked(index), description)?;
        Some(Selection { hidden: list.hidden_marks(), ..selection })
    }

    pub fn go_to_next_at_rest(&mut self, shared: &Shared) {
        let from = self.list.position() + 1;
        let next = self
            .list
            .rows_from(from)
            .take(NEXT_WITHIN)
            .position(|index| shared.state_of(index).is_at_rest() && shared.state_of(index) != State::Held);
        next.into_iter().for_each(|rows| self.list.go_to(from + rows));
    }

    pub fn merge(&mut self, summaries: impl IntoIterator<Item = Summary>, shared: &mut Shared) {
        let mut is_news = false;
        for summary in summaries {
            let Some(merged) = shared.records.merge(summary) else { continue };
            self.list.merged(&shared.records, &merged);
            if merged.replaced.is_some() {
                shared.report_outcome(merged.index);
            }
            is_news = true;
        }
        if is_news {
            self.list.settle(&shared.records);
            shared.is_stale = true;
        }
    }

    pub fn set_filter(&mut self, text: &str, shared: &mut Shared) {
        if let Ok(query) = shared.query(text) {
            self.stop_search(shared);
            self.filter = Filter { text: text.trim().into(), ..Filter::default() };
            self.list.set_query(&shared.records, query);
        }
    }

    fn needs_search(&self) -> bool {
        !self.filter.has_searched && (self.list.query().wants_closed() || self.list.query().searches_bodies())
    }

    pub fn start_search(&mut self, shared: &mut Shared) {
        if self.needs_search() {
            let query = self.list.query().clone();
            let closed: Vec<_> = State::ALL.into_iter().filter(|state| !state.is_open()).collect();
            // The feed has the open records already.
            let query = if query.searches_bodies() { query } else { query.or_in(&closed) };
            let request = shared.ask(|number| Request::Search(number, query));
            (self.filter.search, self.filter.has_searched) = (Some(Search { request, searched: 0, found: 0 }), true);
        }
    }

    fn stop_search(&mut self, shared: &mut Shared) {
        if self.filter.search.take().is_some() {
            self.filter.is_partial = true;
            shared.ask(|_| Request::StopSearch);
        }
    }

    pub fn searched(&mut self, request: RequestId, found: Option<Result<Found>>, shared: &mut Shared) {
        let Some(search) = self.filter.search.as_mut().filter(|search| search.request == request) else { return };
        shared.is_stale = true;
        let Found { matches, searched } = match found.map(|found| shared.explained(found)) {
            Some(Ok(found)) => found,
            Some(Err(why)) => {
                self.stop_search(shared);
                return shared.notify(Tone::Bad, format!("The search stopped. {}", words::sentence(&why)));
            }
            None => return self.filter.search = None,
        };
        search.searched += searched;
        search.found += matches.len();
        if search.found >= MOST_FOUND {
            self.stop_search(shared);
            shared.notify(Tone::Advice, "There are too many to show. Narrow the filter, for example with since:7d.");
        }
        let by_body = matches.iter().filter(|_| self.list.query().searches_bodies());
        let ids: Vec<_> = by_body.map(|summary| summary.id.clone()).collect();
        self.merge(matches, shared);
        for index in ids.iter().filter_map(|id| shared.records.find(id)) {
            self.list.found(&shared.records, index);
        }
        self.list.settle(&shared.records);
    }
}
