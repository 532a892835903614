//! The capture function: puts failures on the record, from send's `marks` and from other people's `dead_letters`.

mod dead_letters;
mod marks;

use async_trait::async_trait;
use nixie_core::config::Config;
use nixie_core::delivery::mark::{Arrival, Internal, Mark, conflict_id};
use nixie_core::delivery::traffic::Counts;
use nixie_core::record::{Event, Record, State, Summary, transition};
use nixie_core::wire::content::{Content, Stored};
use nixie_core::wire::message::{Attributes, Message, Received, same_queue};

pub(crate) use self::dead_letters::{Import, keep_dead_letter};
pub(crate) use self::marks::apply_mark;
use crate::fault::{Fault, Result};
use crate::ports::Ports;
use crate::runtime::config_cache::ConfigCache;
use crate::runtime::metrics::Metric;
use crate::runtime::retry::Halt;
use crate::runtime::stage::{Invocation, Stage, StageName};
use crate::runtime::traffic::Counter;
use crate::store::{RACES, RecordItem, Stamped, Store};

const MAX_TYPE_BYTES: usize = 256;

pub struct CaptureStage {
    ports: Ports,
    config: ConfigCache,
    traffic: Counter,
}

impl CaptureStage {
    pub fn new(ports: Ports) -> CaptureStage {
        CaptureStage { ports, config: ConfigCache::default(), traffic: Counter::default() }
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
        if let Some(counts) = counts_in(&invocation.store, received) {
            return self.traffic.adopt(counts, invocation.store.now()).map_err(Halt::Wait);
        }
        let config = self.config.get(&invocation.store).await?;
        Ok(capture(invocation, &config, received).await?)
    }

    async fn finish(&self, invocation: &Invocation) {
        self.traffic.write(&invocation.store).await;
    }
}

/// What an instance had counted, and could not write yet.
fn counts_in(store: &Store, received: &Received) -> Option<Counts> {
    Counts::read(&received.message)?.ok().filter(|_| same_queue(&received.queue_arn, &store.ports.urls.capture))
}

/// Only our own queue carries marks. Anything from another is data, whatever it looks like.
pub(crate) async fn capture(invocation: &Invocation, config: &Config, received: &Received) -> Result<()> {
    if counts_in(&invocation.store, received).is_some() {
        // They are back from quarantine, and long out of date.
        Ok(())
    } else if same_queue(&received.queue_arn, &invocation.store.ports.urls.capture) {
        apply_mark(invocation, config, &Mark::read(&received.message).map_err(Fault::unreadable("the command"))?, None)
            .await
    } else {
        keep_dead_letter(invocation, config, received, None).await
    }
}

pub(crate) async fn pack_arrival(store: &Store, folder: &str, received: &Received) -> Result<Arrival> {
    let Message { body, attributes, .. } = &received.message;
    let attributes = serde_json::to_string(attributes).map_err(|error| Fault::invalid(error.to_string()))?;
    let (body, attributes) = futures::try_join!(store.pack(folder, body), store.pack(folder, &attributes))?;
    Ok(Arrival { sent_at: received.sent_at, body, attributes, fifo: store.ordered_place(received) })
}

pub(crate) async fn read_attributes(store: &Store, record: &Record, stored: &Stored) -> Result<Attributes> {
    let json = store.text(record.id(), stored).await?;
    serde_json::from_str(&json).map_err(|_| Fault::invalid(format!("the attributes of {} cannot be read", record.id())))
}

enum Base {
    /// Makes the record, if there is none.
    Fresh(Record),
    /// The record as it was read a while ago, which saves a read unless it has changed since.
    Known(Stamped<Record>),
    Stored,
}

/// Applies `event` to the message's record.
async fn write(
    invocation: &Invocation,
    id: &str,
    fingerprint: &str,
    base: Base,
    event: Event<'_>,
    contents: &[&Content],
) -> Result<()> {
    let store = &invocation.store;
    let mut id = id.to_owned();
    let (mut item, fresh) = match base {
        // A first failure nearly always has no record yet, so the write is tried without a read.
        Base::Fresh(fresh) => (RecordItem::Empty, Some(fresh)),
        Base::Known(record) => (RecordItem::Record(Box::new(record)), None),
        Base::Stored => (store.record_item(&id).await?, None),
    };
    for _ in 0..RACES {
        let record = match (item, &fresh) {
            (RecordItem::Record(record), _) if record.value.detail.fingerprint == fingerprint => Some(*record),
            (RecordItem::Purged(mut tombstone), _) if tombstone.value.fingerprint == fingerprint => {
                // This copy may have put its body in the bucket after the purge.
                let in_bucket = contents.iter().any(|content| matches!(content, Content::Stored(_)));
                let is_dealt_with = !in_bucket || store.purge_again(&mut tombstone).await?;
                return if is_dealt_with { Ok(()) } else { Err(Fault::contended("the tombstone")) };
            }
            (RecordItem::Empty, Some(fresh)) => {
                let summary = Summary { id: id.as_str().into(), ..fresh.summary.clone() };
                Some(Stamped::unwritten(Record { summary, detail: fresh.detail.clone() }))
            }
            (RecordItem::Record(_) | RecordItem::Purged(_), _) => None,
            (RecordItem::Empty, None) => {
                return Err(Fault::invalid(format!("the command is about the record {id}, which does not exist")));
            }
        };
        if let Some(mut record) = record {
            let Ok(step) = transition(&record.value, event.clone(), store.now()) else { return Ok(()) };
            let mut puts = store.content_puts(&id, contents.iter().copied());
            if let Event::Marked(mark, _) = &event {
                let own_id = record.value.detail.origin.as_ref().and_then(|origin| origin.own_id.as_deref());
                let ids = mark.message_id().into_iter().flat_map(|returned| [Some(returned), own_id]).flatten();
                puts.extend(ids.map(|returned| store.link_put(returned, &id)));
            }
            if store.advance(&mut record, step, puts).await? {
                let needs_a_person = matches!(record.value.summary.state, State::Failed | State::Unknown);
                invocation.metrics.add(Metric::NewFailures, needs_a_person.into());
                return Ok(());
            }
        } else {
            id = conflict_id(&id, fingerprint);
        }
        item = store.record_item(&id).await?;
    }
    Err(Fault::contended("the record"))
}
