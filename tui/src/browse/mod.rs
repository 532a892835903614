//! The TUI for a region with no stack: its dead-letter queues, and a look at their messages. It changes nothing.

mod view;

use crossterm::event::KeyEvent;
use nixie_core::dead_letter::queues::Peeking;
use nixie_core::wire::message::Received;
use nixie_engine::survey::{Survey, Surveyed, dead_letter_queues};

pub use self::view::draw;
use crate::app::keys::{self, BINDINGS, Command, Scope};
use crate::present::queues::Peeked;
use crate::widgets::pager::Pager;

const PEEKED: usize = 100;

pub enum Request {
    Queues,
    Messages(Box<Surveyed>),
    Quit,
}

pub enum Answer {
    Queues(Vec<Surveyed>),
    Messages(Vec<Received>),
    Fault(String),
}

impl Request {
    pub async fn answer(self, survey: Survey) -> Answer {
        let answer = match self {
            Request::Messages(queue) => survey.peek(&queue, PEEKED).await.map(Answer::Messages),
            _ => survey.queues().await.map(dead_letter_queues).map(Answer::Queues),
        };
        answer.unwrap_or_else(|fault| Answer::Fault(fault.message))
    }
}

#[derive(Default)]
pub struct Browser {
    /// Which stack is not there.
    pub missing: String,
    pub has_colour: bool,
    queues: Vec<Surveyed>,
    queue: usize,
    /// Of that queue, while it is open.
    messages: Option<Vec<Peeked>>,
    message: usize,
    /// That message's payload.
    pager: Option<Pager>,
    is_in_payload: bool,
    is_waiting: bool,
    trouble: Option<String>,
    page: usize,
}

impl Browser {
    pub fn new(missing: String, has_colour: bool) -> Browser {
        Browser { missing, has_colour, is_waiting: true, ..Browser::default() }
    }

    pub fn hear(&mut self, answer: Answer) {
        self.is_waiting = false;
        match answer {
            Answer::Queues(queues) => {
                (self.queue, self.queues) = (self.queue.min(queues.len().saturating_sub(1)), queues)
            }
            Answer::Messages(messages) => {
                self.messages = Some(messages.into_iter().map(Peeked::new).collect());
                self.show(0);
            }
            Answer::Fault(why) => self.trouble = Some(why),
        }
    }

    fn show(&mut self, message: usize) {
        let peeked = self.messages.as_ref().and_then(|all| all.get(message));
        (self.message, self.pager) = (message, peeked.map(|it| Pager::new(it.payload().into(), Vec::new(), 0)));
    }

    pub fn press(&mut self, key: KeyEvent) -> Option<Request> {
        let name = keys::name(key);
        let command =
            BINDINGS.iter().find(|it| it.scopes.contains(&Scope::Failures) && it.keys.contains(&&*name))?.command;
        self.trouble = None;
        let count = self.messages.as_ref().map(Vec::len);
        match (command, count, &mut self.pager) {
            (Command::Quit, ..) => return Some(Request::Quit),
            // A peek that was cut short would leave messages hidden.
            _ if self.is_waiting => {}
            (Command::Move(motion), None, _) => self.queue = motion.apply(self.queue, self.queues.len(), self.page),
            (Command::Move(motion), _, Some(pager)) if self.is_in_payload => {
                pager.cursor = motion.apply(pager.cursor, pager.rows().len(), self.page)
            }
            (Command::Move(motion), Some(count), _) => self.show(motion.apply(self.message, count, self.page)),
            (Command::Enter, None, _) => {
                let queue = self.queues.get(self.queue)?;
                match queue.queue.peeking() {
                    Peeking::Never(why) => self.trouble = Some(why),
                    _ => return self.ask(Request::Messages(Box::new(queue.clone()))),
                }
            }
            (Command::Enter | Command::Cycle(_), _, Some(_)) => self.is_in_payload = !self.is_in_payload,
            (Command::Back, ..) if self.is_in_payload => self.is_in_payload = false,
            (Command::Back, ..) => (self.messages, self.pager) = (None, None),
            (Command::Refresh, None, _) => return self.ask(Request::Queues),
            (command, ..)
                if command.writes() || matches!(command, Command::Filter | Command::Profile | Command::CountBy) =>
            {
                self.trouble =
                    Some("that needs a stack: deploy one with `make deploy`, and then `nixie import` the queue".into())
            }
            _ => {}
        }
        None
    }

    fn ask(&mut self, request: Request) -> Option<Request> {
        self.is_waiting = true;
        Some(request)
    }
}
