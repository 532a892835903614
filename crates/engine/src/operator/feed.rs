//! Keeps a client's copy of the open records current: one full read, then only the newest end of each shard.

use std::time::Duration;

use futures::future::try_join_all;
use futures::stream::SelectAll;
use futures::{StreamExt, TryStreamExt};
use nixie_core::record::Summary;
use nixie_core::time::Time;
use tokio::time::Instant;

use super::lists::{Summaries, shard_pages, shard_range};
use super::{Operator, Result};
use crate::ports::Range;
use crate::store::{decode, keys};

const POLL_EVERY: Duration = Duration::from_secs(1);
/// A change can reach the index this long after the time that it carries: retries, index lag and writers' clocks.
const OVERLAP: Duration = Duration::from_secs(30);
/// Most polls look back only this far, so that a busy stack is not read thirty times over.
const SHORT_OVERLAP: Duration = Duration::from_secs(3);
const POLLS_BETWEEN_LONG_LOOKS: u32 = 10;

/// Summaries can repeat and come out of order. The one with the highest version is right.
#[derive(Clone, Debug)]
pub enum Update {
    /// Part of the full read.
    Loaded(Vec<Summary>),
    /// Every record that was open at the start has been given.
    Complete,
    /// Records that changed lately, closed ones too. Empty when the stack is reachable and quiet.
    Changed(Vec<Summary>),
}

pub struct Feed {
    operator: Operator,
    load: Option<SelectAll<Summaries>>,
    complete: bool,
    /// The newest change seen, and when. The stack's clock is reckoned from this, so that ours need not be right.
    newest: Option<(Time, Instant)>,
    started: Instant,
    /// When the last successful short and long looks began.
    looked: [Instant; 2],
    polls: u32,
    next_poll: Instant,
}

impl Operator {
    pub fn feed(&self) -> Feed {
        let now = Instant::now();
        Feed {
            operator: self.clone(),
            load: None,
            complete: false,
            newest: None,
            started: now,
            looked: [now; 2],
            polls: 0,
            next_poll: now + POLL_EVERY,
        }
    }
}

fn in_lots(pages: Summaries) -> Summaries {
    let lots = |page: Vec<Summary>| futures::stream::iter(page).chunks(Feed::LOT).map(Ok::<_, super::Error>);
    pages.map_ok(lots).try_flatten().boxed()
}

impl Feed {
    /// The most summaries in one part of the full read: few enough that a client takes them in between two keys.
    pub const LOT: usize = 500;

    /// Waits for the next update. After an error, calling it again carries on. It must not be cancelled and resumed.
    pub async fn next(&mut self) -> Result<Update> {
        if !self.complete {
            let store = &self.operator.store;
            let all_shards =
                || (0..keys::SHARDS).map(|shard| in_lots(shard_pages(store, shard_range(true, shard, None)))).collect();
            let load = self.load.get_or_insert_with(all_shards);
            match tokio::time::timeout_at(self.next_poll, load.try_next()).await {
                Ok(Ok(Some(summaries))) => return Ok(Update::Loaded(self.seen(summaries))),
                Ok(Ok(None)) => {
                    (self.load, self.complete) = (None, true);
                    return Ok(Update::Complete);
                }
                Ok(Err(error)) => {
                    self.load = None;
                    tokio::time::sleep(POLL_EVERY).await;
                    return Err(error);
                }
                Err(_poll_is_due) => {}
            }
        }
        tokio::time::sleep_until(self.next_poll).await;
        let changed = self.poll().await;
        self.next_poll = Instant::now() + POLL_EVERY;
        changed.map(Update::Changed)
    }

    async fn poll(&mut self) -> Result<Vec<Summary>> {
        let ranges = || [true, false].into_iter().flat_map(|open| (0..keys::SHARDS).map(move |shard| (open, shard)));
        let store = self.operator.store.clone();
        if self.polls == 0 {
            let latest = ranges()
                .map(|(open, shard)| store.all("records", Range { limit: Some(1), ..shard_range(open, shard, None) }));
            let items = try_join_all(latest).await?.concat();
            self.seen(items.iter().map(|item| decode("a record", &item.data)).collect::<Result<_, _>>()?);
        }
        let began = Instant::now();
        let long = self.polls % POLLS_BETWEEN_LONG_LOOKS == POLLS_BETWEEN_LONG_LOOKS - 1;
        let last_look = self.looked[usize::from(long)].max(self.started);
        let since = self.newest.map(|(time, seen)| {
            // No later than the stack's own time at the last look, since that change had been made when we saw it.
            let at_last_look =
                time + last_look.saturating_duration_since(seen) - seen.saturating_duration_since(last_look);
            at_last_look - if long { OVERLAP } else { SHORT_OVERLAP }
        });
        let tails = ranges().map(|(open, shard)| shard_pages(&store, shard_range(open, shard, since)));
        let changed = tails.collect::<SelectAll<_>>().boxed().try_concat().await?;
        self.looked[0] = began;
        self.looked[usize::from(long)] = began;
        self.polls += 1;
        Ok(self.seen(changed))
    }

    fn seen(&mut self, summaries: Vec<Summary>) -> Vec<Summary> {
        let newest = summaries.iter().map(|summary| summary.changed_at).max();
        if let Some(time) = newest.filter(|time| self.newest.is_none_or(|(known, _)| *time > known)) {
            self.newest = Some((time, Instant::now()));
        }
        summaries
    }
}
