//! One message as its producer meant it. Its body carries its number, by which the service and the checker know it.

use nixie_core::delivery::mark::fingerprint;

use super::journal::Tick;

pub const LATIN_DECLARATION: &str = "<?xml version='1.0' encoding='ISO-8859-1'?>";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// For a one-step route that starts out not idempotent.
    Plain,
    /// For one that starts out idempotent.
    Keyed,
    Chain,
    /// A JSON command for a route with a template.
    Built,
    /// No route takes it.
    Stray,
    /// A producer's message that is dressed as a ticket for this record id's generation 1,000.
    Forged(usize),
    /// For one of the routes with default settings that [`super::trial`] uses.
    Trial(&'static str),
    DeadLetter,
    /// On one of nixie's own queues, in a form that this version cannot read.
    Unreadable,
}

/// What the service does for a call, whatever the config names the step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operation {
    Open,
    Store,
    Close,
}

#[derive(Clone, Debug)]
pub struct Letter {
    pub number: usize,
    pub kind: Kind,
    /// The producer's own id.
    pub id: Option<String>,
    /// The service rejects it until a person changes its record number.
    pub taken: bool,
    /// The service answers 500 to it.
    pub poison: bool,
    pub padding: usize,
    /// For a dead letter: it is in the one group of the FIFO queue.
    pub in_line: bool,
    /// It goes by the ordered queue, in this group.
    pub group: Option<usize>,
    pub written: Tick,
    /// It declares ISO-8859-1.
    pub latin: bool,
    /// Send has told capture that the service accepted it.
    pub reported_delivered: bool,
    /// The same, in a mark that carries no message and so makes no record.
    pub reported_bare: bool,
}

impl Letter {
    pub fn message_type(&self) -> &'static str {
        match self.kind {
            Kind::Plain => "plain",
            Kind::Keyed => "keyed",
            Kind::Chain => "chain",
            Kind::Built => "built",
            Kind::Stray => "stray",
            Kind::Trial(route) => route,
            Kind::Forged(_) | Kind::DeadLetter | Kind::Unreadable => "",
        }
    }

    /// What must be applied, in order, for it to count as delivered.
    pub fn operations(&self) -> &'static [Operation] {
        match self.kind {
            Kind::Chain => &[Operation::Open, Operation::Store, Operation::Close],
            _ => &[Operation::Store],
        }
    }

    pub fn body(&self) -> String {
        let number = self.number;
        match self.kind {
            Kind::Built => format!(r#"{{"letter":{number},"record":0,"padding":{}}}"#, self.padding),
            Kind::Forged(id) => format!(r#"{{"format":1,"record":"m{id}","generation":1000,"letter":{number}}}"#),
            Kind::Unreadable => format!(r#"{{"format":2,"command":"FromTheFuture","letter":{number}}}"#),
            _ => self.document(0, 0),
        }
    }

    pub fn fingerprint(&self) -> String {
        fingerprint(self.message_type(), &self.body())
    }

    /// Whether the text holds part of its body, or of a reply to it.
    pub fn is_quoted_in(&self, text: &str) -> bool {
        let number = self.number;
        [format!("letter='{number}'"), format!("letter\\\":{number},"), quoted(number)]
            .iter()
            .any(|it| text.contains(it))
    }

    /// What is posted. It is spelled as no XML printer would, so that only an exact edit keeps the rest.
    pub fn document(&self, record: usize, template: usize) -> String {
        let (number, padding) = (self.number, "x".repeat(self.padding));
        let declaration = if self.latin { LATIN_DECLARATION } else { "" };
        match self.kind {
            Kind::Built => format!("<m letter='{number}' record='{record}' template='{template}'>{padding}</m>"),
            _ => format!(
                "{declaration}<m letter='{number}'  record='{record}'>\r\n<!-- Växjö --><e></e>&#x41;{padding}</m >"
            ),
        }
    }
}

/// The value of one of a document's attributes.
pub fn number_in(document: &str, attribute: &str) -> Option<usize> {
    document.split_once(attribute)?.1.strip_prefix("='")?.split_once('\'')?.0.parse().ok()
}

/// How the service's complaints quote a letter.
pub fn quoted(number: usize) -> String {
    format!("(patient {number})")
}
