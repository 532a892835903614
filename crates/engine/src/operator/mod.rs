//! The operations that the CLI and the TUI share. They read the table and send commands; they write no record.
//!
//! [`lists`] and [`feed`] read summaries, [`payloads`] bodies, [`full_record`] one record, [`actions`] and [`jobs`] change records, [`import`]
//! drains a queue, and [`admin`] has the config, routes, quarantine and producing.

mod actions;
mod admin;
mod feed;
mod full_record;
mod import;
mod jobs;
mod lists;
mod payloads;
mod preview;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use nixie_core::action::command::{Command, Receipt, Request};
use nixie_core::record::Refusal;
use nixie_core::time::Time;
use nixie_core::wire::format;
use nixie_core::wire::message::Message;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;

pub use self::admin::{AccessReport, RouteStatus};
pub use self::feed::{Feed, Update};
pub use self::full_record::FullRecord;
pub(crate) use self::import::FOLDER as IMPORTS;
pub use self::import::{ImportProgress, Imported};
pub use self::jobs::in_sending_order;
pub use self::lists::{Found, Summaries};
pub use self::payloads::Findings;
pub use self::preview::Preview;
use crate::fault::{Fault, FaultKind};
use crate::ports::{Item, Key, Ports};
use crate::runtime::retry::Retry;
use crate::store::Store;

/// How long to wait for the resend function's answer.
const PATIENCE: Duration = Duration::from_secs(90);
/// Where operators may put what is too large for a command.
const STAGED: &str = "staged";
/// Each edit has a folder of its own here, so that it can be removed once it is used.
pub(crate) const STAGED_EDITS: &str = "staged/edits/";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Fault(Fault),
    #[error("nixie is in read-only mode; start it without --read-only to change anything")]
    ReadOnly,
    #[error(
        "the command is queued, but the resend function has not answered; it will still be carried out once. Run `nixie doctor`"
    )]
    Unanswered,
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Error {
        if fault.kind == FaultKind::Purged { Refusal::NotFound.into() } else { Error::Fault(fault) }
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

fn invalid(why: impl Into<String>) -> Error {
    Refusal::Invalid(why.into()).into()
}

#[derive(Clone)]
pub struct Operator {
    store: Store,
    name: String,
    read_only: bool,
    unreadable: Arc<Mutex<BTreeSet<Key>>>,
}

impl Operator {
    pub fn new(ports: Ports) -> Operator {
        let retry = Retry::for_operator(ports.clock.clone());
        Operator { store: Store::new(ports, retry), name: String::new(), read_only: false, unreadable: Arc::default() }
    }

    /// The readable name that goes on the record beside the AWS principal.
    pub fn named(self, name: impl Into<String>) -> Operator {
        Operator { name: name.into(), ..self }
    }

    pub fn read_only(self, read_only: bool) -> Operator {
        Operator { read_only, ..self }
    }

    /// For reading many records at once: they share requests.
    pub fn gathering(&self) -> Operator {
        Operator { store: self.store.gathering(), ..self.clone() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn is_read_only(&self) -> bool {
        self.read_only
    }

    pub fn now(&self) -> Time {
        self.store.now()
    }

    pub fn ports(&self) -> &Ports {
        &self.store.ports
    }

    /// How many records and jobs have been left out of lists so far, because a newer nixie wrote them.
    pub fn unreadable(&self) -> usize {
        self.unreadable.lock().len()
    }

    fn readable<T: DeserializeOwned>(&self, items: &[Item]) -> Vec<T> {
        let read = |item: &Item| {
            format::decode(&item.data).inspect_err(|_| _ = self.unreadable.lock().insert(item.key.clone())).ok()
        };
        items.iter().filter_map(read).collect()
    }

    /// Every operation that changes anything gets the store from here.
    fn writer(&self) -> Result<&Store> {
        if self.read_only { Err(Error::ReadOnly) } else { Ok(&self.store) }
    }

    /// Queues a command and gives its id. From here on it takes effect with or without this client.
    async fn submit(&self, request: Request, reason: &str) -> Result<String> {
        let store = self.writer()?;
        let command = Command {
            id: store.ports.clock.new_id(),
            sender_name: self.name.clone(),
            reason: reason.trim().into(),
            request,
        };
        let message = Message::new(format::encode(&command));
        message
            .check(nixie_core::wire::message::MAX_BYTES)
            .map_err(|why| invalid(format!("the command cannot be sent: {why}")))?;
        store.enqueue(&store.ports.urls.resend, message).await?;
        Ok(command.id)
    }

    async fn answer(&self, command: &str, patience: Duration) -> Result<()> {
        match self.wait_for(patience, || self.store.receipt(command)).await? {
            Some(Receipt { refusal: Some(refusal), .. }) => Err(refusal.into()),
            Some(_) => Ok(()),
            None => Err(Error::Unanswered),
        }
    }

    async fn command(&self, request: Request, reason: &str) -> Result<String> {
        let id = self.submit(request, reason).await?;
        self.answer(&id, PATIENCE).await.map(|()| id)
    }

    /// Looks often at first, when an answer is likeliest, and then less.
    async fn wait_for<T, F: Future<Output = Result<Option<T>, Fault>>>(
        &self,
        patience: Duration,
        look: impl Fn() -> F,
    ) -> Result<Option<T>> {
        let started = self.now();
        loop {
            let waited = self.now().since(started);
            tokio::time::sleep((waited / 8).clamp(Duration::from_millis(20), Duration::from_secs(1))).await;
            match look().await? {
                None if waited < patience => {}
                found => return Ok(found),
            }
        }
    }
}
