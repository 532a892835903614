//! The query language: terms that must all hold. [`parse`] reads it, and this file evaluates it.

pub mod by;
pub mod group;
mod needles;
mod parse;
mod payload;
pub mod profile;
#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;

use compact_str::ToCompactString;
use indexmap::IndexSet;

use self::needles::{Choices, Needles};
pub use self::parse::{QueryError, quote};
use self::payload::Check;
pub use self::payload::{Payload, Spot};
use crate::record::{Shelf, State, Summary};
use crate::time::Time;
use nixie_document::Document;

#[derive(Clone, Debug, Default)]
pub struct Query {
    terms: Vec<Term>,
}

#[derive(Clone, Debug)]
struct Term {
    negated: bool,
    test: Test,
}

/// Each holds when any of its alternatives does.
#[derive(Clone, Debug)]
enum Test {
    Word(Needles),
    Type(Needles),
    Reason(Needles),
    Actor(Needles),
    Body(Needles),
    At(Spot, Vec<Check>),
    /// Of [`payload::FORMS`].
    Form(Vec<&'static str>),
    Id(IndexSet<String>),
    Route(Choices),
    Source(Choices),
    Cause(Vec<String>),
    Field(String, Choices),
    /// A FIFO group, exactly. A config can have a field of this name too.
    Group(Vec<String>, Choices),
    /// `None` stands for a failure with no reply.
    Status(Vec<Option<RangeInclusive<u16>>>),
    State(Vec<State>),
    Doubtful(bool),
    Since(Time),
    Until(Time),
}

impl Query {
    pub fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }

    /// Whether every term holds that needs no payload. With no word about state or id, only open records match, and
    /// held ones only if a group is named.
    pub fn matches(&self, summary: &Summary) -> bool {
        self.wants_state(summary.state)
            && self.terms.iter().all(|term| term.test.holds(summary).is_none_or(|holds| holds != term.negated))
    }

    pub fn searches_bodies(&self) -> bool {
        self.terms.iter().any(|term| matches!(term.test, Test::Body(_) | Test::At(..) | Test::Form(_)))
    }

    pub fn searches_attributes(&self) -> bool {
        self.terms.iter().any(|term| matches!(term.test, Test::At(Spot::Attribute(_), _)))
    }

    /// Whether the other terms hold.
    pub fn matches_payload(&self, payload: &Payload) -> bool {
        let document = std::cell::LazyCell::new(|| Document::parse(&payload.body).ok());
        self.terms.iter().all(|term| match &term.test {
            Test::Body(needles) => needles.found_in(&[&payload.body]) != term.negated,
            Test::At(spot, checks) => payload::holds(spot, checks, payload, document.as_ref()) != term.negated,
            Test::Form(forms) => forms.contains(&payload::form(&payload.body, document.as_ref())) != term.negated,
            _ => true,
        })
    }

    /// Whether a record in this state can match.
    pub fn wants_state(&self, state: State) -> bool {
        let mut named = state.is_open() && state != State::Held;
        for term in &self.terms {
            match &term.test {
                Test::State(states) if states.contains(&state) == term.negated => return false,
                // `-state:waiting` narrows the open records. It must not bring in the closed ones.
                Test::State(_) | Test::Id(_) => named |= !term.negated,
                Test::Group(..) => named |= !term.negated && state.is_open(),
                _ => {}
            }
        }
        named
    }

    pub fn wants_open(&self) -> bool {
        self.wants_shelf(Shelf::Open)
    }

    pub fn wants_closed(&self) -> bool {
        self.wants_shelf(Shelf::Closed) || self.wants_shelf(Shelf::Kept)
    }

    pub fn wants_shelf(&self, shelf: Shelf) -> bool {
        State::ALL.into_iter().any(|state| state.shelf() == shelf && self.wants_state(state))
    }

    /// The only ids that can match, so that they can be read directly.
    pub fn ids(&self) -> Option<Vec<String>> {
        self.terms.iter().find_map(|term| match &term.test {
            Test::Id(ids) if !term.negated => Some(ids.iter().cloned().collect()),
            _ => None,
        })
    }

    /// No record that last changed before this can match.
    pub fn earliest(&self) -> Option<Time> {
        let since =
            |term: &Term| if let (Test::Since(time), false) = (&term.test, term.negated) { Some(*time) } else { None };
        self.terms.iter().filter_map(since).max()
    }

    /// The same query, over these states if it names none itself.
    pub fn or_in(mut self, states: &[State]) -> Query {
        if !self.terms.iter().any(|term| matches!(term.test, Test::State(_)) && !term.negated) {
            self.terms.push(Term { negated: false, test: Test::State(states.to_vec()) });
        }
        self
    }
}

impl Test {
    /// `None` when the summary cannot tell.
    fn holds(&self, summary: &Summary) -> Option<bool> {
        Some(match self {
            Test::Word(needles) => {
                let status = summary.status.filter(|_| needles.has_number).map(|status| status.to_compact_string());
                needles.found_in(&[
                    &summary.reason,
                    summary.fields.as_text(),
                    &summary.id,
                    &summary.message_type,
                    summary.place(),
                    summary.state.name(),
                    status.as_deref().unwrap_or_default(),
                ])
            }
            Test::Type(needles) => needles.found_in(&[&summary.message_type]),
            Test::Reason(needles) => needles.found_in(&[&summary.reason]),
            Test::Actor(needles) => needles.found_in(&[summary.actors.as_deref().unwrap_or_default()]),
            Test::Body(_) | Test::At(..) | Test::Form(_) => return None,
            Test::Id(ids) => ids.contains(&*summary.id),
            Test::Route(names) => names.has(summary.route.as_deref().unwrap_or_default()),
            Test::Source(names) => names.has(summary.source.as_deref().unwrap_or_default()),
            Test::Cause(causes) => causes.iter().any(|cause| {
                **cause == *summary.cause
                    || (cause.starts_with('#') && *cause == crate::record::cause_key(&summary.cause))
            }),
            Test::Field(name, wanted) => summary.fields.values(name).any(|value| wanted.has(value)),
            Test::Group(groups, wanted) => {
                summary.fifo.as_ref().is_some_and(|fifo| groups.contains(&fifo.group))
                    || summary.fields.values("group").any(|value| wanted.has(value))
            }
            Test::Status(ranges) => ranges.iter().any(|range| match (range, summary.status) {
                (Some(range), Some(status)) => range.contains(&status),
                (range, status) => range.is_none() && status.is_none(),
            }),
            Test::State(states) => states.contains(&summary.state),
            Test::Doubtful(wanted) => summary.doubtful == *wanted,
            Test::Since(time) => summary.failed_at >= *time,
            Test::Until(time) => summary.failed_at < *time,
        })
    }
}
