//! The way back from quarantine for a message of the send queue.

use nixie_core::config::Config;
use nixie_core::delivery::ledger::{Ending, Entry, Phase, Verdict};
use nixie_core::delivery::mark::{Mark, Question};
use nixie_core::record::{FifoPlace, Record};
use nixie_core::wire::message::Received;

use super::Outgoing;
use crate::fault::Fault;
use crate::runtime::quarantine::Quarantined;
use crate::runtime::retry::Halt;
use crate::runtime::retry_queue;
use crate::store::{Stamped, Store};

/// The mark that puts it on the record, unless it needs none. It is never posted from here: its ledger entry may have
/// expired, so a person has to decide.
pub(crate) async fn restore(store: &Store, config: &Config, kept: &Quarantined) -> Result<Option<Mark>, Halt> {
    let first = match retry_queue::own(store, &kept.received) {
        Some(moved) => retry_queue::open(store, &kept.received, &moved?).await?,
        None => Some(kept.received.clone()),
    };
    // The sweep asks a question again.
    let Some(first) = first.filter(|it| retry_queue::own::<Question>(store, it).is_none()) else { return Ok(None) };
    let received = &Outgoing::published(store, config, &first).await?.unwrap_or(first);
    // A ticket's record is still `resending`, and the sweep makes new tickets.
    let Some(outgoing) = Outgoing::of(store, received).await?.filter(|outgoing| outgoing.generation == 0) else {
        return Ok(None);
    };
    let route = config.route_for(&outgoing.message_type);
    let unwritten = || Stamped::unwritten(Entry { fingerprint: outgoing.fingerprint.clone(), ..Entry::default() });
    let mut entry = store.entry(&outgoing.id, 0).await?.unwrap_or_else(unwritten);
    if entry.value.fingerprint != outgoing.fingerprint {
        return Ok(Some(outgoing.conflict(store, route, true).await?));
    }
    let now = store.now();
    let ending = match entry.value.phase.clone() {
        Phase::Closed(_) if !entry.value.needs_mark => return Ok(None),
        Phase::Closed(ending) => ending,
        Phase::Claimed { until, .. } if until > now => return Err(Halt::Wait(until.since(now))),
        Phase::Claimed { .. } | Phase::Open => {
            let reason = format!("Restored from quarantine, where it was put because {}", kept.why);
            let ending = Ending { verdict: Verdict::Unknown, at: now, reason, status: None };
            entry.value.progress.doubt_next_step(route);
            (entry.value.phase, entry.value.needs_mark) = (Phase::Closed(ending.clone()), true);
            // Closed first, so that no stray copy can post once the record exists.
            if !store.save_entry(&outgoing.id, 0, &mut entry).await? {
                return Err(Halt::Wait(std::time::Duration::ZERO));
            }
            ending
        }
    };
    Ok(Some(outgoing.mark(store, route, &entry.value, ending).await?))
}

/// A producer's repeat of a message in quarantine can have joined the line further back. It moves up to `place`.
pub(crate) async fn keep_place(
    store: &Store,
    config: &Config,
    received: &Received,
    place: &FifoPlace,
) -> Result<(), Fault> {
    let published = Outgoing::published(store, config, received).await?;
    let Some(outgoing) = Outgoing::of(store, published.as_ref().unwrap_or(received)).await? else { return Ok(()) };
    let is_further_back = |Stamped { value: Record { summary, detail }, .. }: &Stamped<Record>| {
        let is_behind = summary.ordered().is_some_and(|own| own.group == place.group && own > place);
        detail.fingerprint == outgoing.fingerprint && summary.state.is_open() && is_behind
    };
    let Some(mut record) = store.record(&outgoing.id).await?.filter(is_further_back) else { return Ok(()) };
    let mut next = record.value.clone();
    next.summary.fifo = Some(Box::new(place.clone()));
    next.summary.changed_at = store.now().max(next.summary.changed_at + std::time::Duration::from_millis(1));
    if store.rewrite(&mut record, next, Vec::new()).await? { Ok(()) } else { Err(Fault::contended("the record")) }
}
