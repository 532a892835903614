//! The line at the bottom that takes a filter, a text to find or a file name; and the search that a filter can start.

use nixie_core::query::{Query, QueryError};
use nixie_core::record::State;
use nixie_engine::operator::Found;

use super::event::{Request, Ticket};
use super::input::Input;
use super::{App, Effect, Overlay, Tab, Tone, words};

/// Closed records are never forgotten, so a search stops before it fills the memory.
const MOST_FOUND: usize = 100_000;

pub enum Purpose {
    Filter,
    Find,
    Save(Vec<u8>),
}

pub struct Prompt {
    pub purpose: Purpose,
    pub input: Input,
}

#[derive(Default)]
pub struct Filter {
    /// The last text that could be read as a query.
    pub text: String,
    /// What is wrong with the text that is being typed.
    pub error: Option<QueryError>,
    pub search: Option<Search>,
    /// The search ended before it had seen everything.
    pub is_partial: bool,
}

/// Reads what the feed does not hold: closed records and bodies.
pub struct Search {
    ticket: Ticket,
    pub searched: usize,
    found: usize,
}

impl App {
    pub(super) fn prompt(&mut self, purpose: Purpose, input: Input) {
        self.overlays.push(Overlay::Prompt(Prompt { purpose, input }));
    }

    pub(super) fn prompt_changed(&mut self) {
        let Some(Overlay::Prompt(Prompt { purpose, input })) = self.overlays.last() else { return };
        let text = input.text().to_owned();
        match purpose {
            Purpose::Filter => self.set_filter(&text),
            Purpose::Find if self.overlays.len() == 1 => self.pager().into_iter().for_each(|pager| pager.find(&text)),
            _ => {}
        }
    }

    pub(super) fn finish_prompt(&mut self, prompt: Prompt) {
        let text = prompt.input.text().to_owned();
        match prompt.purpose {
            Purpose::Filter if self.filter.error.is_some() => self.overlays.push(Overlay::Prompt(prompt)),
            Purpose::Filter => self.start_search(),
            Purpose::Save(bytes) => self.effects.push(Effect::Save { path: text, bytes }),
            Purpose::Find => {
                if let Some(Overlay::Editor(editor)) = self.overlays.last_mut()
                    && !editor.find(&text)
                {
                    self.notify(Tone::Advice, format!("\"{text}\" is not in the document."));
                }
            }
        }
    }

    pub(super) fn cancel_prompt(&mut self, prompt: &Prompt) {
        match prompt.purpose {
            Purpose::Filter => self.set_filter(""),
            Purpose::Find => self.pager().into_iter().for_each(|pager| pager.find("")),
            Purpose::Save(_) => {}
        }
    }

    pub(super) fn set_filter(&mut self, text: &str) {
        let fields: Vec<_> = self.config.fields().map(|field| field.name.as_str()).collect();
        match Query::parse(text, &fields, self.now) {
            Err(error) => self.filter.error = Some(error),
            Ok(query) => {
                self.stop_search();
                self.filter = Filter { text: text.trim().into(), ..Filter::default() };
                self.viewport.columns = Default::default();
                self.list.set_query(&self.records, query);
            }
        }
    }

    pub(super) fn show_records(&mut self, query: &str) {
        (self.tab, self.detail) = (Tab::Failures, None);
        self.set_filter(query);
        self.start_search();
    }

    pub(crate) fn needs_search(&self) -> bool {
        self.list.query().wants_closed() || self.list.query().searches_bodies()
    }

    fn start_search(&mut self) {
        if self.needs_search() {
            let (ticket, query) = (self.ticket(), self.list.query().clone());
            let closed: Vec<_> = State::ALL.into_iter().filter(|state| !state.is_open()).collect();
            // The feed has the open records already.
            let query = if query.searches_bodies() { query } else { query.or_in(&closed) };
            self.filter.search = Some(Search { ticket, searched: 0, found: 0 });
            self.ask(Request::Search(ticket, query));
        }
    }

    pub(super) fn stop_search(&mut self) {
        if self.filter.search.take().is_some() {
            self.filter.is_partial = true;
            self.ask(Request::StopSearch);
        }
    }

    pub(super) fn searched(&mut self, ticket: Ticket, found: Option<Result<Found, String>>) {
        let Some(search) = self.filter.search.as_mut().filter(|search| search.ticket == ticket) else { return };
        self.is_stale = true;
        let Found { matches, searched } = match found {
            Some(Ok(found)) => found,
            Some(Err(why)) => {
                self.stop_search();
                return self.notify(Tone::Bad, format!("The search stopped. {}", words::sentence(&why)));
            }
            None => return self.filter.search = None,
        };
        search.searched += searched;
        search.found += matches.len();
        if search.found >= MOST_FOUND {
            self.stop_search();
            self.notify(Tone::Advice, "There are too many to show. Narrow the filter, for example with since:7d.");
        }
        let by_body = matches.iter().filter(|_| self.list.query().searches_bodies());
        let ids: Vec<_> = by_body.map(|summary| summary.id.clone()).collect();
        self.merge(matches);
        for slot in ids.iter().filter_map(|id| self.records.find(id)) {
            self.list.found(&self.records, slot);
        }
        self.list.settle(&self.records);
    }
}
