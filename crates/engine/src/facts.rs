//! Reads what [`action::decide`] needs to know, for a client's preview and for the resend function alike.

use std::collections::HashMap;

use nixie_core::action::carry::Behind;
use nixie_core::action::command::Resend;
use nixie_core::action::{self, Asked, Facts, Standing, Texts};
use nixie_core::config::Config;
use nixie_core::record::{Record, Refusal};
use nixie_core::time::Time;
use nixie_core::wire::message::Attributes;
use nixie_core::wire::recipient::Recipient;

use crate::capture::read_attributes;
use crate::fault::{Fault, FaultKind, Result};
use crate::store::{ReturnQueues, Store};

pub struct Reader<'a> {
    pub store: &'a Store,
    pub config: &'a Config,
    pub queues: &'a ReturnQueues,
    /// A preview also shows the earlier edits of what is sent unchanged, and is not made with the stack's rights.
    pub is_preview: bool,
}

#[derive(Default)]
pub struct Read {
    pub texts: Option<OwnedTexts>,
    pub queue_problem: Option<String>,
    pub standing: Standing,
    pub behind: Option<Behind>,
    /// Of the records behind it, by id.
    pub stamps: HashMap<String, String>,
}

#[derive(Default)]
pub struct OwnedTexts {
    pub body: String,
    pub original: String,
    given: Option<String>,
    envelope: String,
    pub attributes: Attributes,
    pub original_attributes: Option<Attributes>,
}

impl Read {
    pub fn facts(&self, now: Time) -> Facts<'_> {
        let texts = self.texts.as_ref().map(|OwnedTexts { body, original, given, envelope, attributes, .. }| Texts {
            body,
            original,
            given: given.as_deref(),
            envelope,
            attributes,
        });
        Facts {
            original_attributes: self.texts.as_ref().and_then(|texts| texts.original_attributes.as_ref()),
            now,
            texts,
            queue_problem: self.queue_problem.clone(),
            standing: self.standing.clone(),
            behind: self.behind.as_ref(),
        }
    }
}

impl Reader<'_> {
    pub async fn read(&self, record: &Record, asked: Asked<'_>) -> Result<Result<Read, Refusal>> {
        let queue = match action::admit(record, self.config, asked) {
            Ok(queue) => queue,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let (resend, edit) = (asked.action.resend(), asked.action.edit());
        // A body in the bucket can have been deleted there, which a dry run should tell.
        let is_worth_a_look = record.may_be_edited() || record.detail.body.key.is_some();
        let shows_earlier_edits = self.is_preview && resend.is_some() && is_worth_a_look;
        let line = record.summary.ordered().filter(|_| action::may_carry(record, asked.action));
        let read = futures::try_join!(
            async {
                if edit.is_some() || shows_earlier_edits || line.is_some() {
                    self.texts(record, edit).await.map(Some)
                } else {
                    Ok(None)
                }
            },
            async { if let Some(queue) = &queue { self.queue_problem(queue).await } else { Ok(None) } },
            async { if resend.is_some() { self.store.standing(record).await } else { Ok(Standing::First) } },
            async {
                let Some(place) = line else { return Ok(Default::default()) };
                crate::lines::behind(self.store, record, place).await.map(|(behind, stamps)| (Some(behind), stamps))
            },
        );
        match read {
            Ok((texts, queue_problem, standing, (behind, stamps))) => {
                Ok(Ok(Read { texts, queue_problem, standing, behind, stamps }))
            }
            // A body that is missing or altered will be so next time too, and the person should hear of it.
            Err(Fault { kind: FaultKind::Invalid, message, .. }) => Ok(Err(Refusal::Invalid(message))),
            Err(Fault { kind: FaultKind::Purged, .. }) => Ok(Err(Refusal::NotFound)),
            Err(fault) => Err(fault),
        }
    }

    pub async fn queue_problem(&self, queue: &str) -> Result<Option<String>> {
        match self.queues.find(self.store, queue).await {
            Ok(_) => Ok(None),
            Err(fault) if matches!(fault.kind, FaultKind::Passing | FaultKind::Credentials) => Err(fault),
            Err(fault) if fault.kind == FaultKind::Denied && self.is_preview => Ok(None),
            Err(fault) => Ok(Some(with_advice(fault, Recipient::of(queue)))),
        }
    }

    async fn texts(&self, record: &Record, edit: Option<&Resend>) -> Result<OwnedTexts> {
        let store = self.store;
        let original = async {
            let history = if record.may_be_edited() { store.history(record, 1).await? } else { Vec::new() };
            original_of(store, record, &history).await
        };
        let given = async {
            let Some(content) = edit.and_then(|edit| edit.body.as_ref()) else { return Ok(None) };
            store.unpack(content).await.map(Some)
        };
        let wrapping = async {
            let is_needed =
                (edit.is_some() || record.detail.original_attributes.is_some()) && record.detail.origin.is_some();
            if is_needed { wrapping(store, record).await } else { Ok(Default::default()) }
        };
        let (body, original, given, (envelope, attributes)) =
            futures::try_join!(store.text(record.id(), &record.detail.body), original, given, wrapping)?;
        let original_attributes = match &record.detail.original_attributes {
            Some(stored) => Some(read_attributes(store, record, stored).await?),
            None => None,
        };
        Ok(OwnedTexts {
            original_attributes,
            original: original.unwrap_or_else(|| body.clone()),
            body,
            given,
            envelope,
            attributes,
        })
    }
}

/// The body before any person changed it, unless that is its body still.
pub async fn original_of(
    store: &Store,
    record: &Record,
    history: &[nixie_core::record::HistoryEntry],
) -> Result<Option<String>> {
    match record.unedited(history) {
        same if *same == record.detail.body => Ok(None),
        original => store.text(record.id(), original).await.map(Some),
    }
}

/// A dead letter's envelope, which is empty if it has none, and its attributes.
pub async fn wrapping(store: &Store, record: &Record) -> Result<(String, Attributes)> {
    let is_wrapped = record.detail.origin.as_ref().is_some_and(|origin| origin.payload.is_some());
    let envelope =
        async { if is_wrapped { store.text(record.id(), &record.detail.original).await } else { Ok("".into()) } };
    futures::try_join!(envelope, read_attributes(store, record, &record.detail.attributes))
}

/// For a fault on a dead letter's way back.
pub fn with_advice(fault: Fault, to: Recipient) -> String {
    let kind = to.kind_and_name().0;
    let remedy = match to {
        Recipient::Queue(_) => "ReturnQueueArns, or attach it with infra/source.yaml",
        Recipient::Topic(_) => "ReturnTopicArns",
        Recipient::Function(_) => "ReturnFunctionArns",
    };
    match fault.kind {
        FaultKind::Missing => format!("{fault}; create the {kind}, or name another"),
        FaultKind::Denied => format!("the stack may not send to this {kind}; add it to {remedy} ({fault})"),
        _ => fault.message,
    }
}
