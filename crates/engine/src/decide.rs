//! What an action would do to a record. Clients show this as a preview, and the resend function writes it.

use nixie_core::command::{Action, MAX_REASON_BYTES, Resend};
use nixie_core::config::{Config, RepairRules};
use nixie_core::content::{Content, Stored};
use nixie_core::dead_letter::Origin;
use nixie_core::message::{MAX_BYTES, Message};
use nixie_core::record::{Act, Event, HistoryEntry, Record, Refusal, Resending, Revision, transition};
use nixie_core::time::Time;
use nixie_core::{document, repair};

use crate::capture::read_attributes;
use crate::fault::{Fault, FaultKind, Result};
use crate::ports::Put;
use crate::store::{INLINE_BYTES, Stamped, Store};

pub struct Decision {
    pub next: Record,
    pub entry: HistoryEntry,
    /// The edited body, which is not stored yet.
    pub body: Option<String>,
}

enum Unable {
    Refused(Refusal),
    Fault(Fault),
}

impl From<String> for Unable {
    fn from(why: String) -> Self {
        Unable::Refused(Refusal::Invalid(why))
    }
}

impl From<Refusal> for Unable {
    fn from(refusal: Refusal) -> Self {
        Unable::Refused(refusal)
    }
}

impl From<Fault> for Unable {
    /// A body that is missing or altered will be so next time too, and the person should hear of it.
    fn from(fault: Fault) -> Self {
        match fault.kind {
            FaultKind::Invalid => fault.message.into(),
            FaultKind::Purged => Refusal::NotFound.into(),
            _ => Unable::Fault(fault),
        }
    }
}

/// The policy of the record's route or source, as the config is now.
pub fn repair_rules<'a>(config: &'a Config, record: &Record) -> RepairRules<'a> {
    match &record.detail.origin {
        Some(origin) => config.source_for(&origin.queue_arn).map(|(_, source)| source.repair_rules()),
        None => config.route_for(&record.summary.message_type).map(|route| route.repair_rules()),
    }
    .unwrap_or_default()
}

/// Reads what it needs and writes nothing. `due` is when the sweep should check on a resend.
pub async fn decide(
    store: &Store,
    config: &Config,
    record: &Record,
    action: &Action,
    act: &Act,
    due: Time,
) -> Result<Result<Decision, Refusal>> {
    let decided = async {
        let mut body = None;
        let act = act.clone();
        let (reason_given, reason_bytes) = (!act.reason.trim().is_empty(), act.reason.len());
        let event = match action {
            Action::Archive => Event::Archive(act),
            Action::Restore => Event::Restore(act),
            Action::Note => Event::Note(act),
            Action::Confirm { delivered } => Event::Confirm { act, delivered: *delivered },
            Action::Resend(resend) => {
                // The record's state comes first, so that nobody corrects an edit only to hear that it was moot.
                let bare = Resending { may_duplicate: resend.may_duplicate, due, ..Resending::default() };
                transition(record, Event::Resend(act.clone(), Box::new(bare.clone())), store.now())?;
                let (resending, edited) = plan_resend(store, config, record, resend, bare).await?;
                body = edited;
                Event::Resend(act, Box::new(resending))
            }
        };
        let (next, entry) = transition(record, event, store.now())?;
        if repair_rules(config, record).require_reason && !reason_given {
            return Err(Refusal::ReasonRequired.into());
        }
        if reason_bytes > MAX_REASON_BYTES {
            return Err(format!("a reason or note is at most {MAX_REASON_BYTES} bytes; shorten it").into());
        }
        Ok(Decision { next, entry, body })
    };
    match decided.await {
        Ok(decision) => Ok(Ok(decision)),
        Err(Unable::Refused(refusal)) => Ok(Err(refusal)),
        Err(Unable::Fault(fault)) => Err(fault),
    }
}

async fn plan_resend(
    store: &Store,
    config: &Config,
    record: &Record,
    resend: &Resend,
    mut plan: Resending,
) -> Result<(Resending, Option<String>), Unable> {
    let Record { summary, detail } = record;
    if let Some(origin) = &detail.origin {
        let source = config.source_for(&origin.queue_arn).map(|(_, source)| source);
        let destination = origin.destination(resend.to.as_deref(), source)?;
        store.url_of_other(&destination)?;
        plan.destination = Some(destination);
    } else if resend.to.is_some() {
        return Err("only a message from a dead-letter queue can be sent to a queue; leave out --to".to_owned().into());
    } else {
        let no_route = || format!("{}; add a route to the config first", crate::send::no_route(&summary.message_type));
        let (progress, lost_step) =
            detail.progress.repinned(config.route_for(&summary.message_type).ok_or_else(no_route)?);
        if let Some(step) = lost_step.filter(|_| !resend.may_duplicate) {
            let advice = "put it back in the config, or resend with --may-duplicate";
            return Err(format!(
                "step {step} succeeded, but its route no longer has it, so it could be repeated; {advice}"
            )
            .into());
        }
        plan.progress = progress;
    }
    if !resend.is_edit() {
        return Ok((plan, None));
    }

    detail.origin.as_ref().map_or(Ok(()), Origin::check_editable)?;
    let (rules, before) = (repair_rules(config, record), store.text(record.id(), &detail.body).await?);
    let repaired = match &resend.body {
        Some(_) if !resend.set.is_empty() => Err("give either a whole body or values to set, not both".to_owned()),
        Some(content) => repair::replace(&before, store.unpack(content).await?, rules),
        None => repair::set(&before, &resend.set, resend.all_matches, rules),
    }?;
    if repaired.body == before {
        return Ok((plan, None));
    }
    if let Some(origin) = &detail.origin {
        let message = returning(store, record, origin, &repaired.body).await?;
        message.check(MAX_BYTES).map_err(|why| format!("the edited message cannot be sent: {why}"))?;
    }
    let after = match repaired.body.len() {
        ..=INLINE_BYTES => Stored::in_table(&repaired.body),
        _ => Stored::in_bucket(&record.folder(), &repaired.body),
    };
    let revision = Revision {
        before: detail.body.clone(),
        after,
        fields: repaired.changes,
        diff: document::diff(&before, &repaired.body),
    };
    plan.revision = Some((revision, repaired.fields));
    Ok((plan, Some(repaired.body)))
}

/// The message that puts a dead letter back, with `payload` as its payload.
pub async fn returning(store: &Store, record: &Record, origin: &Origin, payload: &str) -> Result<Message> {
    let original = async {
        if origin.payload.is_some() {
            store.text(record.id(), &record.detail.original).await
        } else {
            Ok(String::new())
        }
    };
    let (original, attributes) = futures::try_join!(original, read_attributes(store, record))?;
    let body = origin.wrap(&original, payload).map_err(Fault::invalid)?;
    Ok(Message {
        body,
        attributes: origin.own_attributes(attributes),
        group: origin.group.clone(),
        deduplication_id: None,
    })
}

impl Decision {
    /// Writes the body first and then the rest in one transaction, unless the record has changed since it was read.
    pub(crate) async fn commit(
        self,
        store: &Store,
        record: &mut Stamped<Record>,
        mut others: Vec<Put>,
    ) -> Result<bool> {
        if let Some(body) = &self.body {
            let content: Content = store.pack(&self.next.folder(), body).await?;
            others.extend(store.content_puts(self.next.id(), [&content]));
        }
        store.advance(record, (self.next, self.entry), others).await
    }
}
