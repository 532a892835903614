//! What operators ask of the resend function, and what it answers.

use serde::{Deserialize, Serialize};

use crate::content::Content;
use crate::document::Path;
use crate::format::is_default;
use crate::record::{Act, Refusal, Summary};
use crate::time::Time;

pub const MAX_REASON_BYTES: usize = 4000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Command {
    /// Chosen by the client. One id takes effect once, however often it is delivered.
    pub id: String,
    /// A readable name for the sender, shown beside the principal that SQS reports.
    pub sender_name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: String,
    #[serde(flatten)]
    pub request: Request,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "command")]
pub enum Request {
    StartJob(Plan),
    ControlJob {
        job: String,
        control: Control,
    },
    /// From the sweep, to carry on a job that has lost its driver.
    AdvanceJob {
        job: String,
    },
    PauseRoute {
        route: String,
    },
    ResumeRoute {
        route: String,
    },
    /// `messages` is a JSON list of received messages.
    ImportMessages {
        messages: Content,
        return_to: Option<String>,
    },
    RestoreQuarantined {
        key: String,
    },
    DiscardQuarantined {
        key: String,
    },
    #[serde(untagged)]
    OnRecord {
        target: Target,
        #[serde(flatten)]
        action: Action,
    },
}

/// A record, as it was when a person looked at it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub id: String,
    pub version: u32,
}

impl From<&Summary> for Target {
    fn from(summary: &Summary) -> Target {
        Target { id: summary.id.to_string(), version: summary.version }
    }
}

/// What can be done to one record, alone or as part of a job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "command")]
pub enum Action {
    #[serde(rename = "ResendMessage")]
    Resend(Resend),
    #[serde(rename = "ArchiveMessage")]
    Archive,
    #[serde(rename = "RestoreMessage")]
    Restore,
    /// The note is the command's reason.
    #[serde(rename = "AddNote")]
    Note,
    #[serde(rename = "ConfirmDelivery")]
    Confirm { delivered: bool },
}

impl Action {
    pub fn verb(&self) -> &'static str {
        match self {
            Action::Resend(resend) if resend.is_edit() => "repair",
            Action::Resend(_) => "resend",
            Action::Archive => "archive",
            Action::Restore => "restore",
            Action::Note => "note",
            Action::Confirm { .. } => "confirm",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Resend {
    #[serde(default, skip_serializing_if = "is_default")]
    pub set: Vec<Setting>,
    /// Lets a setting change every place that it matches.
    #[serde(default, skip_serializing_if = "is_default")]
    pub all_matches: bool,
    /// A whole new body.
    #[serde(default, skip_serializing_if = "is_default")]
    pub body: Option<Content>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub may_duplicate: bool,
    /// For a dead letter: the queue to return it to, if not its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub to: Option<String>,
}

impl Resend {
    pub fn is_edit(&self) -> bool {
        !self.set.is_empty() || self.body.is_some()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setting {
    #[serde(flatten)]
    pub place: Place,
    pub value: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    Field(String),
    Path(Path),
}

impl Setting {
    pub fn field(name: &str, value: &str) -> Setting {
        Setting { place: Place::Field(name.into()), value: value.into() }
    }
}

/// A job as it was reviewed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub action: Action,
    /// The query or selection, in words.
    pub description: String,
    pub total: usize,
    /// JSON lists of targets, each full but the last: see [`crate::job::PAGE_TARGETS`].
    pub pages: Vec<Content>,
    pub pace: Pace,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pace {
    /// Resends started a second, at most.
    pub rate: f64,
    /// Resends that must be delivered before the rest follow.
    pub canaries: usize,
}

impl Default for Pace {
    fn default() -> Self {
        Pace { rate: 50.0, canaries: 5 }
    }
}

impl Pace {
    pub fn check(&self) -> Result<(), String> {
        if !(0.001..=100_000.0).contains(&self.rate) {
            return Err("the rate must be from 0.001 to 100000 a second".into());
        }
        if self.canaries > 100 { Err("there can be at most 100 canaries".into()) } else { Ok(()) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Control {
    Pause,
    Resume,
    Cancel,
}

impl Control {
    pub fn past_tense(self) -> &'static str {
        match self {
            Control::Pause => "paused",
            Control::Resume => "resumed",
            Control::Cancel => "cancelled",
        }
    }
}

/// The resend function's answer to a command. It is written with the command's effect, or in place of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    pub at: Time,
    #[serde(default, skip_serializing_if = "is_default")]
    pub refusal: Option<Refusal>,
}

/// An action on something other than a record: the config, a route, a job or the quarantine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogEntry {
    pub what: String,
    pub act: Act,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::{decode, encode};

    #[test]
    fn commands_are_named_on_the_wire_and_read_back() {
        let resend = Action::Resend(Resend { set: vec![Setting::field("n", "8")], ..Resend::default() });
        let target = Target { id: "m".into(), version: 1 };
        let plan =
            Plan { action: Action::Archive, description: "all".into(), total: 0, pages: vec![], pace: Pace::default() };
        for (request, name) in [
            (Request::OnRecord { target: target.clone(), action: resend }, "ResendMessage"),
            (Request::OnRecord { target, action: Action::Note }, "AddNote"),
            (Request::StartJob(plan), "StartJob"),
        ] {
            let command = Command { id: "c".into(), sender_name: "me".into(), reason: String::new(), request };
            let json = encode(&command);
            assert!(json.contains(&format!("\"command\":\"{name}\"")), "{json}");
            assert_eq!(decode(&json), Ok(command));
        }
    }
}
