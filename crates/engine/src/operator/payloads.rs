//! Reads the payloads of many records, to search them, count them or find what sets some apart.

use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use nixie_core::query::by::CountBy;
use nixie_core::query::profile::{Finding, Profile};
use nixie_core::query::{Payload, Query, Spot};
use nixie_core::record::Summary;
use nixie_core::text::thousands;

use super::{Found, Operator, Result, invalid};
use crate::capture::read_attributes;
use crate::fault::FaultKind;

/// Small, so that progress shows and a cancel is quick.
const LOT: usize = 50;
const LOTS_AT_ONCE: usize = 8;
/// A profile keeps a note of every value.
const MAX_PROFILED: usize = 250_000;

/// The records that match among so many, each with its payload.
pub(super) type Lot = (Vec<(Summary, Payload)>, usize);

/// A finding's records are numbers in `looked_at`.
#[derive(Default)]
pub struct Findings {
    pub looked_at: Vec<Summary>,
    pub findings: Vec<Finding>,
}

impl Operator {
    pub async fn profile(&self, query: &Query, progress: impl FnMut(usize)) -> Result<Findings> {
        let mut profile = Profile::default();
        let lots = self.payloads(query, true);
        let looked_at =
            each(lots, MAX_PROFILED, progress, |n, summary, payload| profile.add(n, summary, payload)).await?;
        Ok(Findings { looked_at, findings: profile.findings() })
    }

    pub async fn count_by(&self, query: &Query, mut by: CountBy, progress: impl FnMut(usize)) -> Result<Findings> {
        let bare =
            |Found { matches, searched }| (matches.into_iter().map(|it| (it, Payload::default())).collect(), searched);
        let lots = match &by.spot {
            Some(spot) => self.payloads(query, matches!(spot, Spot::Attribute(_))),
            None => self.search(query).map_ok(bare).boxed(),
        };
        let looked_at = each(lots, usize::MAX, progress, |n, summary, payload| by.add(n, summary, payload)).await?;
        Ok(Findings { looked_at, findings: by.findings() })
    }

    pub(super) fn payloads(&self, query: &Query, with_attributes: bool) -> BoxStream<'static, Result<Lot>> {
        let with_attributes = with_attributes || query.searches_attributes();
        let lots = self.by_summary(query).map_ok(|found| {
            let passed_over = Found { matches: Vec::new(), searched: found.searched - found.matches.len() };
            let lots = found.matches.chunks(LOT).map(|lot| Found { matches: lot.to_vec(), searched: lot.len() });
            stream::iter(lots.chain([passed_over]).map(Ok).collect::<Vec<Result<Found>>>())
        });
        let (operator, query) = (self.clone(), Arc::new(query.clone()));
        let read = move |lot: Found| {
            let (operator, query) = (operator.gathering(), query.clone());
            // A task of its own, so that lots are decoded on every core.
            let task = tokio::spawn(async move { operator.read_lot(lot.matches, &query, with_attributes).await });
            async move { Ok((task.await.map_err(|_| invalid("a payload could not be searched"))??, lot.searched)) }
        };
        lots.try_flatten().map_ok(read).try_buffered(LOTS_AT_ONCE).boxed()
    }

    async fn read_lot(
        &self,
        lot: Vec<Summary>,
        query: &Query,
        with_attributes: bool,
    ) -> Result<Vec<(Summary, Payload)>> {
        let store = &self.store;
        let records = store.records(lot.iter().map(|summary| &*summary.id)).await?;
        let read = |summary: Summary| async {
            let Some(record) = records.get(&*summary.id) else { return Ok(None) };
            let record = &record.as_ref().map_err(Clone::clone)?.value;
            let attributes = async {
                if with_attributes {
                    read_attributes(store, record, &record.detail.attributes).await
                } else {
                    Ok([].into())
                }
            };
            match futures::try_join!(store.text(record.id(), &record.detail.body), attributes) {
                Ok((body, attributes)) => Ok(Some((summary, Payload { body, attributes }))),
                Err(fault) if fault.kind == FaultKind::Purged => Ok(None),
                Err(fault) => Err(fault),
            }
        };
        let letters = futures::future::try_join_all(lot.into_iter().map(read).collect::<Vec<_>>()).await?;
        Ok(letters.into_iter().flatten().filter(|(_, payload)| query.matches_payload(payload)).collect())
    }
}

/// Numbers the records as they come, and gives them back in that order.
async fn each(
    mut lots: BoxStream<'_, Result<Lot>>,
    most: usize,
    mut progress: impl FnMut(usize),
    mut add: impl FnMut(u32, &Summary, &Payload),
) -> Result<Vec<Summary>> {
    // A record that changed while the index was being read can come twice.
    let (mut all, mut seen) = (Vec::new(), std::collections::HashSet::new());
    while let Some((letters, searched)) = lots.try_next().await? {
        for (summary, payload) in letters.into_iter().filter(|(summary, _)| seen.insert(summary.id.to_string())) {
            add(all.len() as u32, &summary, &payload);
            all.push(summary);
        }
        if all.len() > most {
            return Err(invalid(format!(
                "over {} records match; narrow the query, for example with since:2h",
                thousands(most)
            )));
        }
        progress(searched);
    }
    Ok(all)
}
