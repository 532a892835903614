//! A message on its way: a producer's own, or the record that a ticket names.

use std::borrow::Cow;

use nixie_core::config::{Config, Route};
use nixie_core::delivery::ledger::{Ending, Entry, Progress, Recipe, Verdict};
use nixie_core::delivery::mark::{Internal, Mark, Question, Ticket, conflict_id, fingerprint, own_id};
use nixie_core::destination::http::request::render_document;
use nixie_core::record::{FifoPlace, Record, State, body_folder};
use nixie_core::text::{clip, digest};
use nixie_core::time::Time;
use nixie_core::wire::format::FormatError;
use nixie_core::wire::message::{Attributes, ID_ATTRIBUTE, Message, Received, TYPE_ATTRIBUTE, check_id, same_queue};
use nixie_core::wire::published;

use crate::capture::{pack_arrival, read_attributes};
use crate::facts::wrapping;
use crate::fault::{Fault, FaultKind, Result};
use crate::store::{RecordItem, Stamped, Store};

#[derive(Default)]
pub struct Outgoing<'a> {
    pub id: String,
    pub generation: u32,
    pub key_generation: u32,
    pub fingerprint: String,
    pub message_type: String,
    pub body: Cow<'a, str>,
    pub attributes: Cow<'a, Attributes>,
    pub unrendered: bool,
    pub progress: Progress,
    /// When the producer or a person sent it.
    pub sent_at: Time,
    /// Why it cannot go to any route.
    pub objection: Option<String>,
    /// The record no longer waits for this generation, so no call may be made for it.
    pub is_superseded: bool,
    /// The queue message that brought it. A return has none when it starts straight from its command.
    pub received: Option<&'a Received>,
    /// It is on the send queue, which must keep flowing, so it leaves for the retry queue sooner than wait.
    pub can_move: bool,
    /// There if it came by the ordered queue.
    pub ordered: Option<FifoPlace>,
    /// There for a resend.
    pub record: Option<Stamped<Record>>,
    /// A dead letter, as it goes back to its queue.
    pub letter: Option<Message>,
}

impl<'a> Outgoing<'a> {
    /// `None` for a ticket that has nothing left to do.
    pub async fn of(store: &Store, received: &'a Received) -> Result<Option<Outgoing<'a>>> {
        // Only producers send to the ordered queue.
        let ticket = match Ticket::read(&received.message).filter(|_| received.sequence.is_none()) {
            Some(Ok(ticket)) => ticket,
            Some(Err(newer @ FormatError::Newer(_))) => return Err(Fault::unreadable("the ticket")(newer)),
            _ => return Ok(Some(Outgoing::first(store, received))),
        };
        let is_return = same_queue(&received.queue_arn, &store.ports.urls.resend);
        let is_ours = |Record { detail, .. }: &Record| {
            detail.origin.is_some() == is_return && (1..=detail.generation).contains(&ticket.generation)
        };
        match store.record_item(&ticket.record).await? {
            RecordItem::Purged(tombstone) if (1..=tombstone.value.generation).contains(&ticket.generation) => Ok(None),
            RecordItem::Record(record) if is_ours(&record.value) => {
                match record.value.detail.generation == ticket.generation {
                    true => Ok(Some(Outgoing { received: Some(received), ..Outgoing::resent(store, *record).await? })),
                    false => Ok(None),
                }
            }
            // It only looks like a ticket, so it is a message like any other.
            _ => Ok(Some(Outgoing::first(store, received))),
        }
    }

    /// What was published, if `received` is an envelope of SNS or EventBridge. A route for `*` gets the envelope whole.
    pub async fn published(store: &Store, config: &Config, received: &Received) -> Result<Option<Received>> {
        let Some(message) = published::opened(&received.message) else { return Ok(None) };
        let opened = Received { message, ..received.clone() };
        let inner = Outgoing::first(store, &opened);
        let should_open = config.route_naming(&inner.message_type).is_some() || config.route_for("").is_none();
        // The two forms have different ids, so a message that has begun in one keeps to it when the config changes.
        let other = if should_open { Outgoing::first(store, received) } else { inner };
        let has_begun = store.entry(&other.id, 0).await?.is_some_and(|it| it.value.fingerprint == other.fingerprint);
        Ok((should_open != has_begun).then_some(opened))
    }

    fn first(store: &Store, received: &'a Received) -> Outgoing<'a> {
        let message = &received.message;
        let message_type = message.attribute(TYPE_ATTRIBUTE).unwrap_or_default();
        let given_id = message.attributes.get(ID_ATTRIBUTE).map(|attribute| {
            let id = attribute.text().unwrap_or_default();
            check_id(id).map(|()| id)
        });
        Outgoing {
            id: given_id.clone().and_then(Result::ok).unwrap_or(&received.id).into(),
            fingerprint: fingerprint(message_type, &message.body),
            message_type: clip(message_type, 256).into_owned(),
            body: Cow::Borrowed(&message.body),
            attributes: Cow::Borrowed(&message.attributes),
            unrendered: true,
            ordered: store.ordered_place(received),
            sent_at: received.sent_at,
            objection: given_id
                .and_then(Result::err)
                .map(|why| format!("The {ID_ATTRIBUTE} attribute cannot be used: {why}"))
                .or_else(|| {
                    Question::read(message).map(|_| format!("The {} attribute is nixie's own", Question::ATTRIBUTE))
                }),
            received: Some(received),
            ..Outgoing::default()
        }
    }

    pub async fn resent(store: &Store, record: Stamped<Record>) -> Result<Outgoing<'a>> {
        let Record { summary, detail } = record.value.clone();
        let is_superseded = summary.state != State::Resending;
        let read = async {
            let body = store.text(&summary.id, &detail.body);
            let Some(origin) = &detail.origin else {
                let attributes = read_attributes(store, &record.value, &detail.attributes);
                return futures::try_join!(body, attributes).map(|(body, attributes)| (body, attributes, None));
            };
            let (payload, (envelope, attributes)) = futures::try_join!(body, wrapping(store, &record.value))?;
            Ok::<_, Fault>((
                String::new(),
                Attributes::new(),
                Some(origin.message(&payload, &envelope, attributes).map_err(Fault::invalid)?),
            ))
        };
        let read = async move { if is_superseded { Ok(Default::default()) } else { read.await } }.await;
        let ((body, attributes, letter), objection) = match read {
            Err(fault) if fault.kind == FaultKind::Invalid && detail.origin.is_some() => {
                (Default::default(), Some(fault.message))
            }
            Err(fault) if fault.kind == FaultKind::Invalid => (Default::default(), Some(unreadable(&fault))),
            read => (read?, None),
        };
        Ok(Outgoing {
            body: body.into(),
            attributes: Cow::Owned(attributes),
            id: summary.id.to_string(),
            generation: detail.generation,
            key_generation: detail.key_generation,
            fingerprint: detail.fingerprint,
            message_type: summary.message_type.to_string(),
            unrendered: detail.unrendered,
            progress: detail.progress,
            sent_at: detail.sent_at,
            objection,
            is_superseded,
            received: None,
            can_move: false,
            ordered: summary.ordered().cloned(),
            record: Some(record),
            letter,
        })
    }

    /// How often it has been received before.
    pub fn looks(&self) -> u32 {
        self.received.map_or(0, |received| received.receive_count.saturating_sub(1))
    }

    pub fn is_return(&self) -> bool {
        self.record.as_ref().is_some_and(|record| record.value.detail.origin.is_some())
    }

    pub fn folder(&self) -> String {
        body_folder(&self.id, &self.fingerprint)
    }

    pub async fn render_again(&self, store: &Store, recipe: &Recipe) -> Result<String> {
        let config = store.config_version(recipe.config).await?.unwrap_or_default().parse()?;
        let found = config.routes.get(&recipe.route).and_then(|route| Some((route.template.as_ref()?, route)));
        let (source, route) = found.ok_or_else(|| Fault::invalid("the config's history has lost its template"))?;
        render_document(source, route, &self.body, &self.attributes)
            .map_err(|_| Fault::invalid("its template no longer renders"))
    }

    /// The fingerprint is in it so that a second message under the same id is never taken for a repeat of the first.
    pub fn idempotency_key(&self, step: &str) -> String {
        digest(&[own_id(&self.id, &self.fingerprint), &self.fingerprint, &self.key_generation.to_string(), step])
    }

    /// Tells capture how `entry` ended. For a first send, it carries the message itself.
    pub async fn mark(&self, store: &Store, route: Option<&Route>, entry: &Entry, ending: Ending) -> Result<Mark> {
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
            arrival: match self.received.filter(|_| self.generation == 0) {
                Some(received) => Some(pack_arrival(store, &self.folder(), received).await?),
                None => None,
            },
            keep_until: route
                .and_then(|route| route.keep_delivered)
                .filter(|_| ending.verdict == Verdict::Delivered && self.generation == 0)
                .map(|keep| ending.at + keep),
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
            keep_until: None,
        }
    }

    /// The mark for a message whose id the ledger gives to another. `doubtful` if it may have been posted before that.
    pub async fn conflict(&self, store: &Store, route: Option<&Route>, doubtful: bool) -> Result<Mark> {
        let (mut entry, mut verdict, mut what) = (Entry::default(), Verdict::Failed, "so this one was not sent");
        if doubtful {
            entry.progress.doubt_next_step(route);
            (verdict, what) = (Verdict::Unknown, "and this one may have been sent before that was known");
        }
        let reason = format!("Conflict: the id {} was already used for a different message, {what}", self.id);
        let ending = Ending { verdict, at: store.now(), reason, status: None };
        let mark = self.mark(store, route, &entry, ending).await?;
        Ok(Mark { id: conflict_id(&self.id, &self.fingerprint), ..mark })
    }
}

pub fn unreadable(fault: &Fault) -> String {
    format!("Not sent: {fault}")
}
