//! The overview's cursor, which runs through the causes and then the routes, and what can be done from there.

pub mod view;

use nixie_core::query::quote;
use nixie_core::text::count;
use nixie_engine::operator::RouteStatus;

use crate::app::keys::Command;
use crate::app::records::Cause;
use crate::app::{Operation, Selection, Shared};
use crate::dialogs::confirm::{Confirm, Question};

#[derive(Default)]
pub struct Overview {
    cursor: Option<Subject>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Subject {
    Cause(usize),
    Route(usize),
}

fn subjects(shared: &Shared) -> impl Iterator<Item = Subject> {
    let causes = shared.records.causes.ranked().iter().map(|&number| Subject::Cause(number));
    causes.chain((0..shared.stack.routes.len()).map(Subject::Route))
}

impl Overview {
    pub fn position(&self, shared: &Shared) -> usize {
        self.cursor.and_then(|cursor| subjects(shared).position(|each| each == cursor)).unwrap_or(0)
    }

    pub fn cause<'a>(&self, shared: &'a Shared) -> Option<&'a Cause> {
        shared.records.causes.ranked().get(self.position(shared)).map(|&number| shared.records.causes.get(number))
    }

    fn route<'a>(&self, shared: &'a Shared) -> Option<&'a RouteStatus> {
        shared.stack.routes.get(self.position(shared).checked_sub(shared.records.causes.ranked().len())?)
    }

    pub fn selection(&self, shared: &Shared) -> Option<Selection> {
        Selection::of_cause(shared, &self.cause(shared)?.key)
    }

    pub fn run(&mut self, command: Command, page: usize, shared: &mut Shared) {
        match (command, self.route(shared)) {
            (Command::Move(motion), _) => {
                self.cursor = subjects(shared).nth(motion.apply(self.position(shared), subjects(shared).count(), page));
            }
            (Command::Enter, route) => {
                let of_route = route.map(|route| format!("route:{}", quote(&route.name)));
                let query = self.cause(shared).map(|cause| cause.key.query()).or(of_route);
                query.iter().for_each(|query| shared.show_records(query));
            }
            (Command::Pause, Some(route)) => shared.open(switch(route).asking(Question::Reason, "", false)),
            (Command::BringBack, _) if !shared.stack.quarantined.is_empty() => {
                shared.open(bring_back(&shared.stack.quarantined).asking(Question::Reason, "", false));
            }
            _ => {}
        }
    }

    pub fn applies(&self, command: Command, shared: &Shared) -> bool {
        match command {
            Command::Repair | Command::Resend | Command::Archive | Command::WriteSheet => self.cause(shared).is_some(),
            Command::Profile => self.cause(shared).is_some_and(|it| it.key.source.is_some()),
            Command::Pause => self.route(shared).is_some(),
            Command::BringBack => !shared.stack.quarantined.is_empty(),
            Command::Enter => subjects(shared).next().is_some(),
            _ => true,
        }
    }

    pub fn hint(&self, command: Command, shared: &Shared) -> Option<&'static str> {
        match command {
            Command::Resend => self.cause(shared)?.key.source.as_ref().map(|_| "return all"),
            Command::Pause => self.route(shared)?.health.paused.as_ref().map(|_| "resume"),
            _ => None,
        }
    }
}

fn switch(RouteStatus { name, health }: &RouteStatus) -> Confirm {
    let (verb, explanation, operation) = match health.paused {
        Some(_) => ("Resume", "Its waiting messages are sent.", Operation::ResumeRoute(name.clone())),
        None => {
            ("Pause", "Its messages wait until someone resumes it. None is lost.", Operation::PauseRoute(name.clone()))
        }
    };
    Confirm::new(format!("{verb} the route {name}?"), explanation, verb, Some(operation))
}

fn bring_back(keys: &[String]) -> Confirm {
    let title = format!("Bring back {}?", count(keys.len(), "quarantined message"));
    let explanation = "They were set aside because nixie could not process them. Any that it still cannot \
                       process stay in quarantine.";
    Confirm::new(title, explanation, "Bring back", Some(Operation::BringBack(keys.to_vec())))
}
