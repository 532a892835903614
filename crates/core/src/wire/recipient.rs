//! What a dead letter can go back to.

use super::message::QueueName;
use crate::text::clip;

/// Each with its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recipient<'a> {
    Queue(&'a str),
    Topic(&'a str),
    Function(&'a str),
}

impl<'a> Recipient<'a> {
    /// A queue's URL, ARN or name, or a topic's or a function's ARN.
    pub fn parse(text: &'a str) -> Result<Recipient<'a>, String> {
        let is_legal = text.len() < 400 && text.chars().all(|c| c.is_ascii_alphanumeric() || ":-_.$".contains(c));
        match text.split(':').collect::<Vec<_>>()[..] {
            ["arn", _, "sns", _, _, name] if is_legal => Ok(Recipient::Topic(name)),
            ["arn", _, "lambda", _, _, "function", name, ..] if is_legal => Ok(Recipient::Function(name)),
            _ => QueueName::parse(text).map(|queue| Recipient::Queue(queue.name)).map_err(|_| {
                let text = clip(text, 200);
                format!(
                    "\"{text}\" is not an SQS queue; give its URL, ARN or name, or the ARN of a topic or a function"
                )
            }),
        }
    }

    /// For text that has been checked, or whose fault will come out when it is used.
    pub fn of(text: &'a str) -> Recipient<'a> {
        Recipient::parse(text).unwrap_or(Recipient::Queue(text))
    }

    pub fn kind_and_name(self) -> (&'static str, &'a str) {
        match self {
            Recipient::Queue(name) => ("queue", name),
            Recipient::Topic(name) => ("topic", name),
            Recipient::Function(name) => ("function", name),
        }
    }

    pub fn is_queue(self) -> bool {
        matches!(self, Recipient::Queue(_))
    }

    pub fn is_fifo(self) -> bool {
        self.kind_and_name().1.ends_with(".fifo")
    }

    /// The name of the route that returns to it.
    pub fn route(self) -> String {
        let (kind, name) = self.kind_and_name();
        format!("{kind}:{name}")
    }

    pub fn is_route(name: &str) -> bool {
        let is_name = |name| QueueName::parse(name).is_ok_and(|it| it.name == name);
        matches!(name.split_once(':'), Some(("queue" | "topic" | "function", name)) if is_name(name))
    }
}

/// `orders`, or `the function bill`.
impl std::fmt::Display for Recipient<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (kind, name) = self.kind_and_name();
        if self.is_queue() { f.write_str(name) } else { write!(f, "the {kind} {name}") }
    }
}
