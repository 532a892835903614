//! What a message on the send queue stands for: itself, or the record that its ticket names.

use std::borrow::Cow;

use nixie_core::config::Route;
use nixie_core::format::FormatError;
use nixie_core::ledger::{Ending, Entry, Progress, Recipe, Verdict};
use nixie_core::mark::{Internal, Mark, Ticket, conflict_id, fingerprint, own_id};
use nixie_core::message::{ID_ATTRIBUTE, Received, TYPE_ATTRIBUTE, check_id};
use nixie_core::record::{Record, State, body_folder};
use nixie_core::request::render_document;
use nixie_core::text::{clip, digest};
use nixie_core::time::Time;

use crate::capture::pack_arrival;
use crate::fault::{Fault, FaultKind, Result};
use crate::store::{Slot, Store};

pub struct Parcel<'a> {
    pub id: String,
    pub generation: u32,
    pub key_generation: u32,
    pub fingerprint: String,
    pub message_type: String,
    pub body: Cow<'a, str>,
    pub unrendered: bool,
    pub progress: Progress,
    pub sent_at: Time,
    /// Why it cannot go to any route.
    pub objection: Option<String>,
    /// The record no longer waits for this generation, so no call may be made for it.
    pub superseded: bool,
}

impl<'a> Parcel<'a> {
    /// `None` for a ticket that has nothing left to do.
    pub async fn of(store: &Store, received: &'a Received) -> Result<Option<Parcel<'a>>> {
        let ticket = match Ticket::read(&received.message) {
            Some(Ok(ticket)) => ticket,
            Some(Err(newer @ FormatError::Newer(_))) => return Err(Fault::unreadable("the ticket")(newer)),
            _ => return Ok(Some(Parcel::first(received))),
        };
        let is_ours = |record: &Record| {
            record.detail.origin.is_none() && (1..=record.detail.generation).contains(&ticket.generation)
        };
        match store.slot(&ticket.record).await? {
            Slot::Purged(tombstone) if (1..=tombstone.value.generation).contains(&ticket.generation) => Ok(None),
            Slot::Record(record) if is_ours(&record.value) => {
                let current = record.value.detail.generation == ticket.generation;
                if current { Parcel::resent(store, record.value).await.map(Some) } else { Ok(None) }
            }
            // It only looks like a ticket, so it is a message like any other.
            _ => Ok(Some(Parcel::first(received))),
        }
    }

    fn first(received: &'a Received) -> Parcel<'a> {
        let message = &received.message;
        let message_type = message.attribute(TYPE_ATTRIBUTE).unwrap_or_default();
        let given_id = message.attributes.get(ID_ATTRIBUTE).map(|attribute| {
            let id = attribute.text().unwrap_or_default();
            check_id(id).map(|()| id)
        });
        Parcel {
            id: given_id.clone().and_then(Result::ok).unwrap_or(&received.id).into(),
            generation: 0,
            key_generation: 0,
            fingerprint: fingerprint(message_type, &message.body),
            message_type: clip(message_type, 256).into_owned(),
            body: Cow::Borrowed(&message.body),
            unrendered: true,
            progress: Progress::default(),
            sent_at: received.sent_at,
            objection: given_id
                .and_then(Result::err)
                .map(|why| format!("The {ID_ATTRIBUTE} attribute cannot be used: {why}")),
            superseded: false,
        }
    }

    async fn resent(store: &Store, record: Record) -> Result<Parcel<'a>> {
        let Record { summary, detail } = record;
        let superseded = summary.state != State::Resending;
        let body = if superseded { Ok(String::new()) } else { store.text(&summary.id, &detail.body).await };
        let (body, objection) = match body {
            Err(fault) if fault.kind == FaultKind::Invalid => (String::new(), Some(unreadable(&fault))),
            body => (body?, None),
        };
        Ok(Parcel {
            body: body.into(),
            id: summary.id.to_string(),
            generation: detail.generation,
            key_generation: detail.key_generation,
            fingerprint: detail.fingerprint,
            message_type: summary.message_type.to_string(),
            unrendered: detail.unrendered,
            progress: detail.progress,
            sent_at: detail.sent_at,
            objection,
            superseded,
        })
    }

    pub fn folder(&self) -> String {
        body_folder(&self.id, &self.fingerprint)
    }

    pub async fn render_again(&self, store: &Store, recipe: &Recipe) -> Result<String> {
        let config = store.config_version(recipe.config).await?.unwrap_or_default().parse()?;
        let found = config.routes.get(&recipe.route).and_then(|route| Some((route.template.as_ref()?, route)));
        let (source, route) = found.ok_or_else(|| Fault::invalid("the config's history has lost its template"))?;
        render_document(source, route, &self.body).map_err(|_| Fault::invalid("its template no longer renders"))
    }

    /// The fingerprint is in it so that a second message under the same id is never taken for a repeat of the first.
    pub fn idempotency_key(&self, step: &str) -> String {
        digest(&[own_id(&self.id, &self.fingerprint), &self.fingerprint, &self.key_generation.to_string(), step])
    }

    /// Tells capture how `entry` ended. For a first send, it carries the message itself.
    pub async fn mark(
        &self,
        store: &Store,
        received: &Received,
        route: Option<&Route>,
        entry: &Entry,
        ending: Ending,
    ) -> Result<Mark> {
        let pinned = entry.progress.pin.as_ref().map(|pin| &pin.route);
        Ok(Mark {
            route: pinned.or(route.map(|route| &route.name)).cloned(),
            calls: entry.calls.clone(),
            progress: entry.progress.clone(),
            not_before: entry.not_before,
            snapshot: match &entry.recipe {
                Some(recipe) => Some(store.pack(&self.folder(), &self.render_again(store, recipe).await?).await?),
                None => entry.snapshot.clone(),
            },
            arrival: if self.generation == 0 {
                Some(pack_arrival(store, &self.folder(), received).await?)
            } else {
                None
            },
            ..self.bare_mark(ending)
        })
    }

    /// With no message and no replies. For a first delivery, it asks capture to close the ledger entry in our place.
    pub fn bare_mark(&self, ending: Ending) -> Mark {
        Mark {
            id: self.id.clone(),
            generation: self.generation,
            fingerprint: self.fingerprint.clone(),
            message_type: self.message_type.clone(),
            route: None,
            ending,
            calls: Default::default(),
            progress: Progress::default(),
            not_before: Time::default(),
            snapshot: None,
            arrival: None,
        }
    }

    /// The mark for a message whose id the ledger gives to another. `doubtful` if it may have been posted before that.
    pub async fn conflict(
        &self,
        store: &Store,
        received: &Received,
        route: Option<&Route>,
        doubtful: bool,
    ) -> Result<Mark> {
        let (mut entry, mut verdict, mut what) = (Entry::default(), Verdict::Failed, "so this one was not sent");
        if doubtful {
            entry.progress.doubt_next_step(route);
            (verdict, what) = (Verdict::Unknown, "and this one may have been sent before that was known");
        }
        let reason = format!("Conflict: the id {} was already used for a different message, {what}", self.id);
        let ending = Ending { verdict, at: store.now(), reason, status: None };
        let mark = self.mark(store, received, route, &entry, ending).await?;
        Ok(Mark { id: conflict_id(&self.id, &self.fingerprint), ..mark })
    }
}

pub fn unreadable(fault: &Fault) -> String {
    format!("Not sent: {fault}")
}
