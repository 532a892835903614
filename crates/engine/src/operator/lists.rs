//! Reads summaries from the index, all shards at once.

use std::collections::{BinaryHeap, HashMap};

use futures::stream::BoxStream;
use futures::{FutureExt, Stream, StreamExt, TryStreamExt, stream};
use nixie_core::query::Query;
use nixie_core::record::{Shelf, Summary};
use nixie_core::time::Time;
use tokio::sync::mpsc;

use super::payloads::Lot;
use super::{Operator, Result};
use crate::ports::{Index, Range};
use crate::store::keys;

/// Enough from each shard to fill a screen, and small enough to come at once.
const FIRST_PAGE: usize = 50;
/// Every shard has a page in flight, and a summary takes ten times its own memory on the way.
const PAGE: usize = 500;
const BATCH: usize = 1024;

pub type Summaries = BoxStream<'static, Result<Vec<Summary>>>;

/// Part of a search's result.
#[derive(Clone, Debug, Default)]
pub struct Found {
    pub matches: Vec<Summary>,
    /// How many records were looked at to find them.
    pub searched: usize,
}

pub(super) fn shard_range(shelf: Shelf, shard: usize, since: Option<Time>) -> Range {
    Range {
        from: since.map(keys::instant),
        descending: true,
        ..keys::indexed(Index::Changes, keys::list(shelf, shard))
    }
}

/// A shard's pages, newest first. A task reads and decodes one page ahead, and ends when the stream is dropped.
pub(super) fn shard_pages(operator: &Operator, mut range: Range) -> Summaries {
    let (pages, mut receiver) = mpsc::channel(1);
    let operator = operator.clone();
    tokio::spawn(async move {
        range.limit = Some(FIRST_PAGE);
        while let Ok(place) = pages.reserve().await {
            let page = operator.store.page("records", &range).await;
            let page = page.map(|page| (operator.readable(&page.items), page.next)).map_err(Into::into);
            (range.after, range.limit) = (page.as_ref().ok().and_then(|(_, next)| next.clone()), Some(PAGE));
            place.send(page.map(|(summaries, _)| summaries));
            if range.after.is_none() {
                break;
            }
        }
    });
    stream::poll_fn(move |context| receiver.poll_recv(context)).boxed()
}

impl Operator {
    /// The records that match, most recently changed first, as they are found. Dropping the stream cancels the search.
    pub fn search(&self, query: &Query) -> BoxStream<'static, Result<Found>> {
        if !query.searches_bodies() {
            return self.by_summary(query);
        }
        let found =
            |(letters, searched): Lot| Found { matches: letters.into_iter().map(|it| it.0).collect(), searched };
        self.payloads(query, false).map_ok(found).boxed()
    }

    /// Leaves out the terms that need a payload.
    pub(super) fn by_summary(&self, query: &Query) -> BoxStream<'static, Result<Found>> {
        let (candidates, query) = (self.candidates(query), query.clone());
        let found = candidates.map_ok(move |mut matches| {
            let searched = matches.len();
            matches.retain(|summary| query.matches(summary));
            Found { matches, searched }
        });
        found.boxed()
    }

    /// Everything that matches, each record once.
    pub async fn select(&self, query: &Query, mut progress: impl FnMut(usize)) -> Result<Vec<Summary>> {
        let mut all: Vec<Summary> = Vec::new();
        let mut search = self.search(query);
        while let Some(found) = search.try_next().await? {
            progress(found.searched);
            all.extend(found.matches);
        }
        // A record that changed while the index was being read can be there twice. The newer one came first.
        let mut seen = HashMap::with_capacity(all.len());
        let first: Vec<bool> = all.iter().map(|summary| seen.insert(&*summary.id, ()).is_none()).collect();
        let mut first = first.into_iter();
        all.retain(|_| first.next().unwrap_or(false));
        Ok(all)
    }

    /// Those that exist, in the order given, read consistently.
    pub async fn summaries(&self, ids: &[String]) -> Result<Vec<Summary>> {
        let mut summaries = Vec::new();
        for ids in ids.chunks(2000) {
            let mut records = self.store.records(ids.iter().map(String::as_str)).await?;
            for record in ids.iter().filter_map(|id| records.remove(id)) {
                summaries.push(record?.value.summary);
            }
        }
        Ok(summaries)
    }

    fn candidates(&self, query: &Query) -> Summaries {
        if let Some(ids) = query.ids() {
            let operator = self.clone();
            return stream::once(async move { operator.summaries(&ids).await }).boxed();
        }
        let lists = [Shelf::Open, Shelf::Closed, Shelf::Kept].into_iter().filter(|shelf| query.wants_shelf(*shelf));
        // `since:` is by the failing function's clock and the index by capture's, which can be a little behind.
        let since = query.earliest().map(|time| time - nixie_core::time::MINUTE);
        let ranges = lists.flat_map(|shelf| (0..keys::SHARDS).map(move |shard| shard_range(shelf, shard, since)));
        merged(ranges.map(|range| shard_pages(self, range)).collect()).boxed()
    }
}

struct Merge {
    shards: Vec<(Summaries, std::vec::IntoIter<Summary>)>,
    /// The time of each shard's next summary.
    heads: BinaryHeap<(Time, usize)>,
    /// Shards that need their next page before anything more can be put in order.
    drained: Vec<usize>,
}

fn merged(shards: Vec<Summaries>) -> impl Stream<Item = Result<Vec<Summary>>> {
    let drained = (0..shards.len()).collect();
    let shards = shards.into_iter().map(|pages| (pages, Vec::new().into_iter())).collect();
    stream::try_unfold(Merge { shards, heads: BinaryHeap::new(), drained }, |mut merge| async move {
        let mut batch = Vec::new();
        while batch.len() < BATCH {
            let at = match merge.drained.last() {
                None => {
                    let Some((_, at)) = merge.heads.pop() else { break };
                    batch.extend(merge.shards[at].1.next());
                    at
                }
                Some(&at) => {
                    let next = merge.shards[at].0.try_next();
                    // What is in hand is not held back for the network.
                    let Some(next) = (if batch.is_empty() { Some(next.await) } else { next.now_or_never() }) else {
                        break;
                    };
                    merge.drained.pop();
                    let Some(page) = next? else { continue };
                    merge.shards[at].1 = page.into_iter();
                    at
                }
            };
            match merge.shards[at].1.as_slice().first() {
                Some(head) => merge.heads.push((head.changed_at, at)),
                None => merge.drained.push(at),
            }
        }
        Ok((!batch.is_empty()).then_some((batch, merge)))
    })
}
