//! The capture function: puts failures on the record, from send's marks and from other people's dead-letter queues.

use async_trait::async_trait;
use nixie_core::config::Config;
use nixie_core::content::Content;
use nixie_core::dead_letter;
use nixie_core::ledger::{Entry, Phase};
use nixie_core::mark::{Arrival, Mark, conflict_id, fingerprint};
use nixie_core::message::{Attributes, Message, Received, same_queue};
use nixie_core::record::{Act, Detail, Event, Fields, FifoPlace, Record, State, Summary, body_folder, transition};

use crate::config_cache::ConfigCache;
use crate::fault::{Fault, FaultKind, Result};
use crate::metrics::Metric;
use crate::ports::Ports;
use crate::retry::Halt;
use crate::stage::{Invocation, Stage, StageName};
use crate::store::{RACES, Slot, Stamped, Store};

pub struct CaptureStage {
    ports: Ports,
    config: ConfigCache,
}

impl CaptureStage {
    pub fn new(ports: Ports) -> CaptureStage {
        CaptureStage { ports, config: ConfigCache::default() }
    }
}

#[async_trait]
impl Stage for CaptureStage {
    fn name(&self) -> StageName {
        StageName::Capture
    }

    fn ports(&self) -> &Ports {
        &self.ports
    }

    async fn handle(&self, invocation: &Invocation, received: &Received) -> Result<(), Halt> {
        let config = self.config.get(&invocation.store).await?;
        Ok(capture(invocation, &config, received).await?)
    }
}

/// Only our own queue carries marks. Anything from another is data, whatever it looks like.
pub(crate) async fn capture(invocation: &Invocation, config: &Config, received: &Received) -> Result<()> {
    if same_queue(&received.queue_arn, &invocation.store.ports.urls.capture) {
        apply_mark(invocation, config, &Mark::read(&received.message).map_err(Fault::unreadable("the command"))?).await
    } else {
        keep_dead_letter(invocation, config, received, None).await
    }
}

pub(crate) async fn apply_mark(invocation: &Invocation, config: &Config, mark: &Mark) -> Result<()> {
    let store = &invocation.store;
    if mark.generation == 0 && mark.arrival.is_none() && !close_entry(store, mark).await? {
        return Ok(());
    }
    let wanted = mark.route.as_ref().and_then(|name| config.routes.get(name)).map_or(&[][..], |route| &route.fields);
    let document = mark.snapshot.as_ref().or(mark.arrival.as_ref().map(|arrival| &arrival.body));
    let fields = match document.filter(|_| !wanted.is_empty()) {
        Some(document) => match store.unpack(document).await {
            // A late copy of the mark can outlast the bodies that were purged with its record. And a record must hear
            // that its resend has ended, even if that is because its body is missing.
            Err(fault)
                if fault.kind == FaultKind::Invalid && (mark.generation > 0 || is_purged(store, mark).await?) =>
            {
                Fields::default()
            }
            text => Fields::of(&text?, wanted),
        },
        None => Fields::default(),
    };
    let fresh = mark.arrival.as_ref().map(|arrival| {
        let original = mark.snapshot.as_ref().unwrap_or(&arrival.body).reference();
        let detail = Detail {
            command: mark.snapshot.as_ref().map(|_| arrival.body.reference()),
            unrendered: true,
            ..Detail::new(&mark.fingerprint, original, arrival.attributes.reference(), arrival.sent_at)
        };
        let message_type = nixie_core::text::one_line(&mark.message_type, MAX_TYPE_BYTES).as_str().into();
        Record::unwritten(Summary { message_type, fields: fields.clone(), ..Summary::default() }, detail)
    });
    let arrived = mark.arrival.iter().flat_map(|arrival| [&arrival.body, &arrival.attributes]);
    let contents: Vec<_> = arrived.chain(&mark.snapshot).collect();
    write(invocation, &mark.id, &mark.fingerprint, fresh, Event::Marked(mark, Some(fields)), &contents).await
}

/// For a first delivery that send could not write down. Says whether another copy has made a record, which must hear.
async fn close_entry(store: &Store, mark: &Mark) -> Result<bool> {
    let entry = store.entry(&mark.id, 0).await?.filter(|entry| entry.value.fingerprint == mark.fingerprint);
    let Some(mut entry) = entry else { return Ok(false) };
    if !matches!(entry.value.phase, Phase::Closed(_)) {
        entry.value = Entry { phase: Phase::Closed(mark.ending.clone()), ..entry.value.without_evidence() };
        return if store.save_entry(&mark.id, 0, &mut entry).await? {
            Ok(false)
        } else {
            Err(Fault::contended("the ledger"))
        };
    }
    if entry.value.needs_mark && matches!(store.slot(&mark.id).await?, Slot::Empty) {
        return Err(Fault::passing("the record is still on its way"));
    }
    Ok(entry.value.needs_mark)
}

async fn is_purged(store: &Store, mark: &Mark) -> Result<bool> {
    for id in [mark.id.clone(), conflict_id(&mark.id, &mark.fingerprint)] {
        if matches!(store.slot(&id).await?, Slot::Purged(tombstone) if tombstone.value.fingerprint == mark.fingerprint)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

const MAX_TYPE_BYTES: usize = 256;

/// Who imported a dead letter, and where they said it should go back to.
pub(crate) struct Import<'a> {
    pub act: &'a Act,
    pub return_to: Option<&'a str>,
}

pub(crate) async fn keep_dead_letter(
    invocation: &Invocation,
    config: &Config,
    received: &Received,
    import: Option<Import<'_>>,
) -> Result<()> {
    let store = &invocation.store;
    nixie_core::message::check_id(&received.id).map_err(Fault::invalid)?;
    let source = config.source_for(&received.queue_arn).map(|(_, source)| source);
    let mut letter = dead_letter::open(received, source);
    let fingerprint = fingerprint("", &received.message.body);
    let folder = body_folder(&received.id, &fingerprint);
    let (arrival, earlier) =
        futures::try_join!(pack_arrival(store, &folder, received), store.linked_record(&received.id))?;
    let payload = match &letter.payload {
        Some(payload) => Some(store.pack(&folder, payload).await?),
        None => None,
    };
    let fifo = fifo_place(store, received, earlier.as_deref()).await?;
    letter.origin.earlier = earlier;
    letter.origin.payload = payload.as_ref().map(Content::reference);
    letter.origin.return_to = import.as_ref().and_then(|import| import.return_to).map(str::to_owned);

    let document = letter.payload.as_ref().unwrap_or(&received.message.body);
    let summary = Summary {
        message_type: nixie_core::text::one_line(&letter.message_type, MAX_TYPE_BYTES).as_str().into(),
        source: Some(config.source_name(&received.queue_arn).into()),
        queue: Some(received.queue_arn.as_str().into()),
        fields: Fields::of(document, source.map_or(&[], |source| &source.fields)),
        fifo,
        ..Summary::default()
    };
    let detail = Detail {
        body: payload.as_ref().unwrap_or(&arrival.body).reference(),
        origin: Some(letter.origin),
        ..Detail::new(&fingerprint, arrival.body.reference(), arrival.attributes.reference(), received.sent_at)
    };
    let reason = nixie_core::text::clip(&letter.reason, 4000).into_owned();
    let event = Event::DeadLettered { reason, act: import.map(|import| import.act.clone()) };
    let contents: Vec<_> = [&arrival.body, &arrival.attributes].into_iter().chain(&payload).collect();
    write(invocation, &received.id, &fingerprint, Some(Record::unwritten(summary, detail)), event, &contents).await
}

/// A message that was returned and has failed again takes the place that it had, in front of those that still wait.
async fn fifo_place(store: &Store, received: &Received, earlier: Option<&str>) -> Result<Option<Box<FifoPlace>>> {
    let Some((group, sequence)) = received.message.group.clone().zip(received.sequence.clone()) else {
        return Ok(None);
    };
    let earlier = if let Some(id) = earlier { store.record(id).await? } else { None };
    let earlier =
        earlier.map(|record| record.value.summary).filter(|it| it.queue.as_deref() == Some(&received.queue_arn));
    Ok(earlier.and_then(|summary| summary.fifo).or(Some(Box::new(FifoPlace { group, sequence }))))
}

pub(crate) async fn pack_arrival(store: &Store, folder: &str, received: &Received) -> Result<Arrival> {
    let Message { body, attributes, .. } = &received.message;
    let attributes = serde_json::to_string(attributes).map_err(|error| Fault::invalid(error.to_string()))?;
    let (body, attributes) = futures::try_join!(store.pack(folder, body), store.pack(folder, &attributes))?;
    Ok(Arrival { sent_at: received.sent_at, body, attributes })
}

pub(crate) async fn read_attributes(store: &Store, record: &Record) -> Result<Attributes> {
    let json = store.text(record.id(), &record.detail.attributes).await?;
    serde_json::from_str(&json).map_err(|_| Fault::invalid(format!("the attributes of {} cannot be read", record.id())))
}

/// Applies `event` to the message's record, which is made from `fresh` if there is none.
async fn write(
    invocation: &Invocation,
    id: &str,
    fingerprint: &str,
    fresh: Option<Record>,
    event: Event<'_>,
    contents: &[&Content],
) -> Result<()> {
    let store = &invocation.store;
    let mut id = id.to_owned();
    // A first failure nearly always has no record yet, so the write is tried without a read.
    let mut slot = if fresh.is_some() { Slot::Empty } else { store.slot(&id).await? };
    for _ in 0..RACES {
        let record = match (slot, &fresh) {
            (Slot::Record(record), _) if record.value.detail.fingerprint == fingerprint => Some(*record),
            (Slot::Purged(mut tombstone), _) if tombstone.value.fingerprint == fingerprint => {
                // This copy may have put its body in the bucket after the purge.
                let in_bucket = contents.iter().any(|content| matches!(content, Content::Stored(_)));
                let is_dealt_with = !in_bucket || store.purge_again(&mut tombstone).await?;
                return if is_dealt_with { Ok(()) } else { Err(Fault::contended("the tombstone")) };
            }
            (Slot::Empty, Some(fresh)) => {
                let summary = Summary { id: id.as_str().into(), ..fresh.summary.clone() };
                Some(Stamped::unwritten(Record { summary, detail: fresh.detail.clone() }))
            }
            (Slot::Record(_) | Slot::Purged(_), _) => None,
            (Slot::Empty, None) => {
                return Err(Fault::invalid(format!("the command is about the record {id}, which does not exist")));
            }
        };
        if let Some(mut record) = record {
            let Ok(step) = transition(&record.value, event.clone(), store.now()) else { return Ok(()) };
            if store.advance(&mut record, step, store.content_puts(&id, contents.iter().copied())).await? {
                let needs_a_person = matches!(record.value.summary.state, State::Failed | State::Unknown);
                invocation.metrics.add(Metric::NewFailures, needs_a_person.into());
                return Ok(());
            }
        } else {
            id = conflict_id(&id, fingerprint);
        }
        slot = store.slot(&id).await?;
    }
    Err(Fault::contended("the record"))
}
