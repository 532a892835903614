//! The overview's cursor, which runs through the causes and then the routes, and what can be done from there.

use nixie_core::query::quote;
use nixie_core::text::count;
use nixie_engine::operator::RouteStatus;

use super::App;
use super::confirm::{Confirm, Question};
use super::event::Deed;
use super::records::Cause;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    Cause(usize),
    Route(usize),
}

impl App {
    fn subjects(&self) -> impl Iterator<Item = Subject> {
        let causes = self.records.causes.ranked().iter().map(|&number| Subject::Cause(number));
        causes.chain((0..self.routes.len()).map(Subject::Route))
    }

    pub(super) fn subject_count(&self) -> usize {
        self.records.causes.ranked().len() + self.routes.len()
    }

    pub(crate) fn subject_position(&self) -> usize {
        self.subject.and_then(|subject| self.subjects().position(|each| each == subject)).unwrap_or(0)
    }

    pub(super) fn go_to_subject(&mut self, position: usize) {
        let subject = self.subjects().nth(position);
        self.subject = subject;
    }

    pub(crate) fn selected_cause(&self) -> Option<&Cause> {
        self.records.causes.ranked().get(self.subject_position()).map(|&number| self.records.causes.get(number))
    }

    pub(crate) fn selected_route(&self) -> Option<&RouteStatus> {
        self.routes.get(self.subject_position().checked_sub(self.records.causes.ranked().len())?)
    }

    pub(super) fn show_subject(&mut self) {
        let of_route = || self.selected_route().map(|route| format!("route:{}", quote(&route.name)));
        if let Some(query) = self.selected_cause().map(|cause| cause.key.query()).or_else(of_route) {
            self.show_records(&query);
        }
    }

    pub(super) fn pause_route(&mut self) {
        let Some(RouteStatus { name, health }) = self.selected_route() else { return };
        let (verb, explanation, deed) = match health.paused {
            Some(_) => ("Resume", "Its waiting messages are sent.", Deed::ResumeRoute(name.clone())),
            None => {
                ("Pause", "Its messages wait until someone resumes it. None is lost.", Deed::PauseRoute(name.clone()))
            }
        };
        let confirm = Confirm::new(format!("{verb} the route {name}?"), explanation, verb, Some(deed));
        self.confirm(confirm.asking(Question::Reason, "", false));
    }

    pub(super) fn bring_back(&mut self) {
        if self.quarantined.is_empty() {
            return;
        }
        let title = format!("Bring back {}?", count(self.quarantined.len(), "quarantined message"));
        let explanation = "They were set aside because nixie could not process them. Any that it still cannot \
                           process stay in quarantine.";
        let confirm = Confirm::new(title, explanation, "Bring back", Some(Deed::BringBack(self.quarantined.clone())));
        self.confirm(confirm.asking(Question::Reason, "", false));
    }
}
