//! Puts the ending of an attempt on its record.

use nixie_core::config::Config;
use nixie_core::delivery::ledger::{Entry, Phase};
use nixie_core::delivery::mark::{Mark, conflict_id};
use nixie_core::record::{Detail, Event, Fields, Record, Summary};

use super::{Base, MAX_TYPE_BYTES, write};
use crate::fault::{Fault, FaultKind, Result};
use crate::runtime::stage::Invocation;
use crate::store::{RecordItem, Stamped, Store};

/// `known` is the record, if the caller has read it.
pub(crate) async fn apply_mark(
    invocation: &Invocation,
    config: &Config,
    mark: &Mark,
    known: Option<Stamped<Record>>,
) -> Result<()> {
    let store = &invocation.store;
    if mark.generation == 0 && mark.arrival.is_none() {
        if !close_entry(store, mark).await? {
            return Ok(());
        }
        if matches!(store.record_item(&mark.id).await?, RecordItem::Empty) {
            return Err(Fault::passing("the record is still on its way"));
        }
    } else if mark.keep_until.is_some() {
        close_entry(store, mark).await?;
    }
    let wanted = config.route_of(&mark.message_type, mark.route.as_deref()).map_or(&[][..], |route| &route.fields);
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
        Record::unwritten(
            Summary {
                message_type,
                fifo: arrival.fifo.clone().map(Box::new),
                fields: fields.clone(),
                ..Summary::default()
            },
            detail,
        )
    });
    let arrived = mark.arrival.iter().flat_map(|arrival| [&arrival.body, &arrival.attributes]);
    let contents: Vec<_> = arrived.chain(&mark.snapshot).collect();
    let base = fresh.map(Base::Fresh).or(known.map(Base::Known)).unwrap_or(Base::Stored);
    write(invocation, &mark.id, &mark.fingerprint, base, Event::Marked(mark, Some(fields)), &contents).await
}

/// For a first delivery that send may not have written down. Says whether another copy has made a record, which must hear.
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
    Ok(entry.value.needs_mark)
}

async fn is_purged(store: &Store, mark: &Mark) -> Result<bool> {
    for id in [mark.id.clone(), conflict_id(&mark.id, &mark.fingerprint)] {
        if matches!(store.record_item(&id).await?, RecordItem::Purged(tombstone) if tombstone.value.fingerprint == mark.fingerprint)
        {
            return Ok(true);
        }
    }
    Ok(false)
}
