//! Keeps a client's copy of the open records current: one full read, then only the newest end of each shard.

use std::time::Duration;

use futures::future::try_join_all;
use futures::stream::SelectAll;
use futures::{StreamExt, TryStreamExt};
use nixie_core::record::{Shelf, Summary};
use nixie_core::time::{DAY, HOUR, MINUTE, Time};
use tokio::time::Instant;

use super::lists::{Summaries, shard_pages, shard_range};
use super::{Operator, Result};
use crate::ports::Range;
use crate::store::keys;

const POLL_EVERY: Duration = Duration::from_secs(1);
/// A change can reach the index this long after the time that it carries: retries, index lag and writers' clocks.
const OVERLAP: Duration = Duration::from_secs(30);
/// Most polls look back only this far, so that a busy stack is not read thirty times over.
const SHORT_OVERLAP: Duration = Duration::from_secs(3);
const POLLS_BETWEEN_LONG_LOOKS: u32 = 10;
/// Nothing bounds an index's lag, so every so many polls a look goes this much further back, beside the polls.
const DEEP_LOOKS: [(u32, Duration); 3] = [(7200, DAY), (600, HOUR), (60, MINUTE.saturating_mul(10))];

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
    shelves: &'static [Shelf],
    /// The full read, and after it each deep look.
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
            shelves: &[Shelf::Open, Shelf::Closed],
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

    /// With no full read, and with kept deliveries if they are wanted.
    pub fn only_changes(self, with_kept: bool) -> Feed {
        let shelves = if with_kept { &[Shelf::Open, Shelf::Closed, Shelf::Kept] } else { self.shelves };
        Feed { complete: true, shelves, next_poll: self.started, ..self }
    }

    /// Waits for the next update. After an error, calling it again carries on. It must not be cancelled and resumed.
    pub async fn next(&mut self) -> Result<Update> {
        if !self.complete && self.load.is_none() {
            let shard = |shard| in_lots(shard_pages(&self.operator, shard_range(Shelf::Open, shard, None)));
            self.load = Some((0..keys::SHARDS).map(shard).collect());
        }
        if let Some(load) = &mut self.load {
            match tokio::time::timeout_at(self.next_poll, load.try_next()).await {
                Ok(Ok(Some(summaries))) if self.complete => return Ok(Update::Changed(self.seen(summaries))),
                Ok(Ok(Some(summaries))) => return Ok(Update::Loaded(self.seen(summaries))),
                Ok(Ok(None)) => {
                    self.load = None;
                    if !std::mem::replace(&mut self.complete, true) {
                        return Ok(Update::Complete);
                    }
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
        let shelves = self.shelves;
        let ranges = || shelves.iter().flat_map(|&shelf| (0..keys::SHARDS).map(move |shard| (shelf, shard)));
        let operator = self.operator.clone();
        if self.polls == 0 {
            let latest = ranges().map(|(shelf, shard)| {
                operator.store.all("records", Range { limit: Some(1), ..shard_range(shelf, shard, None) })
            });
            let items = try_join_all(latest).await?.concat();
            self.seen(operator.readable(&items));
        }
        let began = Instant::now();
        let long = self.polls % POLLS_BETWEEN_LONG_LOOKS == POLLS_BETWEEN_LONG_LOOKS - 1;
        let last_look = self.looked[usize::from(long)].max(self.started);
        // No later than the stack's own time at the last look, since that change had been made when we saw it.
        let at_last_look = self.newest.map(|(time, seen)| {
            time + last_look.saturating_duration_since(seen) - seen.saturating_duration_since(last_look)
        });
        let since = at_last_look.map(|time| time - if long { OVERLAP } else { SHORT_OVERLAP });
        let tails = ranges().map(|(shelf, shard)| shard_pages(&operator, shard_range(shelf, shard, since)));
        let changed = tails.collect::<SelectAll<_>>().boxed().try_concat().await?;
        self.looked[0] = began;
        self.looked[usize::from(long)] = began;
        self.polls += 1;
        let depth = DEEP_LOOKS.iter().find(|(every, _)| self.polls.is_multiple_of(*every)).map(|(_, depth)| *depth);
        if let Some((depth, time)) = depth.zip(at_last_look).filter(|_| self.complete && self.load.is_none()) {
            let look = |(shelf, shard)| in_lots(shard_pages(&operator, shard_range(shelf, shard, Some(time - depth))));
            self.load = Some(ranges().map(look).collect());
        }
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
