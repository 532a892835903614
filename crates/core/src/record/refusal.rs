//! Why a record was left as it is.

use serde::{Deserialize, Serialize};

use super::State;
use crate::text::count;

/// Its words are the command line's. The TUI has its own for those that name an option.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    #[error("there is no such record; check the id with `nixie list`")]
    NotFound,
    #[error("someone else changed it first, and it is now {state} at version {version}; look at it again")]
    Changed { state: State, version: u32 },
    #[error("{}", wrong_state(*.0))]
    WrongState(State),
    #[error(
        "an earlier call may have landed; check with the service, then `nixie confirm` or resend with --may-duplicate"
    )]
    Doubtful,
    #[error("a reason is required; give one with --reason")]
    ReasonRequired,
    #[error(
        "an earlier message of its FIFO group, {ahead}, is still open; send or archive that first, or add --out-of-order"
    )]
    OutOfOrder { ahead: String },
    #[error("later messages of its FIFO group went while it was archived; add --out-of-order to send it after them")]
    Overtaken,
    /// Each field that it changes, with how many held messages have the original value.
    #[error("{}; add --carry {} to change them too, or --no-carry", Refusal::shared_words(.0), .0.first().map_or("", |it| &it.0))]
    Carry(Vec<(String, usize)>),
    #[error("the document is signed, and an edit breaks the signature; have it signed again, or add --break-signature")]
    Signed,
    #[error("{}; name a queue with --to, or with `return_to` for this source in the config", no_queue(.meant_for))]
    NoQueue { meant_for: Option<String> },
    /// What is wrong with the queue that it would go to.
    #[error("{0}")]
    Queue(String),
    /// What is wrong with the edit. That can quote the body, so a receipt, which can outlast the record, leaves it out.
    #[error("{}", .0.as_deref().unwrap_or("the edit does not fit the message; --dry-run says why"))]
    Edit(Option<String>),
    #[error("{0}")]
    Invalid(String),
    /// A duplicate or stale event, with nothing to add.
    #[error("it is already on the record")]
    Known,
}

impl Refusal {
    pub fn of_edit(why: impl Into<String>) -> Refusal {
        Refusal::Edit(Some(why.into()))
    }

    pub fn shared_words(shared: &[(String, usize)]) -> String {
        let each = shared.iter().map(|(field, held)| format!("{field} is also in {}", count(*held, "held message")));
        format!("the old {}", each.collect::<Vec<_>>().join(", and the old "))
    }

    pub fn without_quotes(self) -> Refusal {
        if matches!(self, Refusal::Edit(_)) { Refusal::Edit(None) } else { self }
    }

    /// Whether it is about where this record stands, so that others could well go ahead.
    pub fn is_about_state(&self) -> bool {
        use Refusal::*;
        matches!(
            self,
            NotFound | Changed { .. } | WrongState(_) | Doubtful | OutOfOrder { .. } | Overtaken | Carry(_) | Known
        )
    }
}

fn wrong_state(state: State) -> String {
    match state {
        State::Resending => "it is already taken: a resend is on its way; wait for the result".into(),
        State::Archived => "it is archived; restore it first".into(),
        State::Resolved | State::Returned => format!("it is already {state}"),
        State::Delivered => "it is already delivered; only a resend with --may-duplicate sends it again".into(),
        _ => format!("it is {state}, not archived"),
    }
}

fn no_queue(meant_for: &Option<String>) -> String {
    match meant_for {
        Some(target) => format!("it was meant for {target}, which is no queue, topic or function"),
        None => "it does not say which queue it came from".into(),
    }
}
