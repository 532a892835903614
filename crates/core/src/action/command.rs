//! What operators ask of the resend function, and what it answers.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::record::{Act, Refusal, Summary};
use crate::time::Time;
use crate::wire::content::Content;
use crate::wire::format::is_default;
use nixie_document::{How, Path};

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
        /// The route that it is about to replace, if the config does not have it yet.
        #[serde(default, skip_serializing_if = "is_default")]
        replaces: Option<String>,
    },
    ResumeRoute {
        route: String,
    },
    /// `messages` is a JSON list of received messages.
    ImportMessages {
        messages: Content,
        return_to: Option<String>,
    },
    /// Refused unless the resend function may return messages to the queue. It changes nothing.
    CheckQueue {
        queue: String,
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
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub id: String,
    pub version: u32,
    /// Its own values, from a worksheet.
    #[serde(default, skip_serializing_if = "is_default")]
    pub set: Vec<Setting>,
}

impl Target {
    pub fn new(id: &str, version: u32) -> Target {
        Target { id: id.into(), version, set: Vec::new() }
    }

    pub fn size(&self) -> usize {
        serde_json::to_string(self).map_or(0, |json| json.len())
    }
}

impl From<&Summary> for Target {
    fn from(summary: &Summary) -> Target {
        Target::new(&summary.id, summary.version)
    }
}

/// What can be done to one record, alone or as part of a job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "command")]
pub enum Action {
    #[serde(rename = "ResendMessage")]
    Resend(Resend),
    /// Saves the edit, and sends nothing.
    #[serde(rename = "EditMessage")]
    Edit(Resend),
    #[serde(rename = "ArchiveMessage")]
    Archive,
    #[serde(rename = "RestoreMessage")]
    Restore,
    /// The note is the command's reason.
    #[serde(rename = "AddNote")]
    Note,
    #[serde(rename = "ConfirmDelivery")]
    Confirm { delivered: bool },
    /// Ends the rule that the record's repair made.
    #[serde(rename = "ForgetChange")]
    Forget,
}

impl Action {
    pub fn verb(&self) -> &'static str {
        match self {
            Action::Resend(resend) if resend.is_edit() => "repair",
            Action::Resend(_) => "resend",
            Action::Edit(_) => "edit",
            Action::Archive => "archive",
            Action::Restore => "restore",
            Action::Note => "note",
            Action::Confirm { .. } => "confirm",
            Action::Forget => "forget",
        }
    }

    pub fn resend(&self) -> Option<&Resend> {
        if let Action::Resend(resend) = self { Some(resend) } else { None }
    }

    /// The options of an action that changes the body.
    pub fn edit(&self) -> Option<&Resend> {
        match self {
            Action::Resend(edit) | Action::Edit(edit) => Some(edit).filter(|edit| edit.is_edit()),
            _ => None,
        }
    }

    /// With the target's own values.
    pub fn for_target(&self, target: &Target) -> Cow<'_, Action> {
        let mut action = Cow::Borrowed(self);
        if !target.set.is_empty()
            && let Some(options) = action.to_mut().options_mut()
        {
            options.set.extend(target.set.iter().cloned());
        }
        action
    }

    pub fn options_mut(&mut self) -> Option<&mut Resend> {
        if let Action::Resend(options) | Action::Edit(options) = self { Some(options) } else { None }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Resend {
    #[serde(default, skip_serializing_if = "is_default")]
    pub set: Vec<Setting>,
    /// Lets each setting change every place that it matches.
    #[serde(default, skip_serializing_if = "is_default")]
    pub all_matches: bool,
    /// Each target brings values of its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub per_target: bool,
    /// A dead letter's SQS attributes to set, or with `None` to remove.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attributes: BTreeMap<String, Option<String>>,
    /// A whole new body.
    #[serde(default, skip_serializing_if = "is_default")]
    pub body: Option<Content>,
    /// Starts from the original, which drops every earlier edit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub from_original: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub may_duplicate: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub out_of_order: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub break_signature: bool,
    /// The named fields whose changes are made in the held messages behind it too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub carry: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub no_carry: bool,
    /// For a dead letter: the queue to return it to, if not its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub to: Option<String>,
    /// For a dead letter that has no FIFO group.
    #[serde(default, skip_serializing_if = "is_default")]
    pub group: Option<String>,
}

impl Resend {
    pub fn is_edit(&self) -> bool {
        !self.set.is_empty()
            || self.body.is_some()
            || self.from_original
            || self.per_target
            || !self.attributes.is_empty()
    }

    /// Whether the first release would leave part of it out, or not read it at all.
    pub fn is_newer_than_format_1(&self) -> bool {
        let has_new_setting = self.set.iter().any(|setting| !matches!(setting.to, NewValue::Set { .. }));
        self.from_original || self.per_target || !self.attributes.is_empty() || has_new_setting
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setting {
    #[serde(flatten)]
    pub place: Place,
    #[serde(flatten)]
    pub to: NewValue,
}

/// No other has a `value`, so a nixie which knows only the first cannot mistake another for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum NewValue {
    /// Whatever is there. Without `all_matches`, a place that matches more than once is refused.
    Set {
        value: String,
        #[serde(default, skip_serializing_if = "is_default")]
        all_matches: bool,
    },
    /// Every match whose value is `old`, and no other.
    Replace {
        old: String,
        new: String,
    },
    /// Every match, each from its own value.
    Compute {
        expression: String,
    },
    Reshape {
        how: How,
        text: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    Field(String),
    Path(Path),
}

impl Place {
    /// A path starts with `/` or `$`, and a field's name never does.
    pub fn parse(text: &str) -> Result<Place, String> {
        match text.starts_with(['/', '$']) {
            true => text.parse().map(Place::Path).map_err(|error| format!("{text}: {error}")),
            false => Ok(Place::Field(text.into())),
        }
    }
}

impl Setting {
    pub fn new(place: Place, value: &str) -> Setting {
        Setting { place, to: NewValue::Set { value: value.into(), all_matches: false } }
    }

    pub fn field(name: &str, value: &str) -> Setting {
        Setting::new(Place::Field(name.into()), value)
    }

    pub fn everywhere(place: Place, value: &str) -> Setting {
        Setting { place, to: NewValue::Set { value: value.into(), all_matches: true } }
    }

    pub fn replacing(place: Place, old: &str, new: &str) -> Setting {
        Setting { place, to: NewValue::Replace { old: old.into(), new: new.into() } }
    }

    pub fn reshaping(place: Place, how: How, text: &str) -> Setting {
        Setting { place, to: NewValue::Reshape { how, text: text.into() } }
    }

    pub fn value(&self) -> &str {
        let (NewValue::Set { value, .. }
        | NewValue::Replace { new: value, .. }
        | NewValue::Compute { expression: value }
        | NewValue::Reshape { text: value, .. }) = &self.to;
        value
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

/// An action that no record's history can hold: on the config, a route, a job or the quarantine, or a day's purges.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogEntry {
    pub what: String,
    pub act: Act,
    #[serde(default, skip_serializing_if = "is_default")]
    pub purged: usize,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::format::{decode, encode};

    #[test]
    fn commands_are_named_on_the_wire_and_read_back() {
        let set = vec![Setting::field("n", "8"), Setting::replacing(Place::Field("unit".into()), "g", "mg")];
        let resend = Action::Resend(Resend { set, ..Resend::default() });
        let target = Target::new("m", 1);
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
