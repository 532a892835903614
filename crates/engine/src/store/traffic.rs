//! The instances' counts, and the ledger entries of the messages that are retrying.

use std::collections::BTreeMap;

use futures::future::try_join_all;
use nixie_core::delivery::ledger::Entry;
use nixie_core::delivery::traffic::{Counts, Traffic};
use nixie_core::time::{DAY, HOUR, MINUTE, Time};

use super::{Store, decode, keys};
use crate::fault::Result;
use crate::ports::{Expect, Index, Item, Put, Range};

/// A thousand instances make a hundred writes a second.
const COUNT_SHARDS: usize = 2;
/// Of one route in one shard. The overview reads them again and again.
const MOST_COUNTED: usize = 200;

impl Store {
    pub(crate) async fn save_counts(&self, counts: &Counts) -> Result<()> {
        let key = keys::scattered(keys::traffic, COUNT_SHARDS, counts.at, self.ports.clock.random());
        let item = Item { expires: Some(self.now() + HOUR), ..self.item(key, counts) };
        self.put("the traffic", &[Put::new(item, Expect::Anything)]).await.map(drop)
    }

    /// By route.
    pub async fn traffic(&self) -> Result<BTreeMap<String, Traffic>> {
        let lately =
            |shard| Range { from: Some(keys::instant(self.now() - MINUTE)), ..keys::partition(keys::traffic(shard)) };
        let (counts, retrying) = futures::try_join!(
            try_join_all((0..COUNT_SHARDS).map(|shard| self.read_all::<Counts>("the traffic", lately(shard)))),
            try_join_all((0..keys::SHARDS).map(|shard| self.retrying(shard))),
        )?;
        let mut routes: BTreeMap<String, Traffic> = BTreeMap::new();
        for (route, flow) in counts.into_iter().flatten().flat_map(|counts| counts.routes) {
            routes.entry(route).or_default().last_minute += flow;
        }
        for (route, sent_at, has_more) in retrying.into_iter().flatten() {
            let traffic = routes.entry(route).or_default();
            (traffic.retrying, traffic.has_more) = (traffic.retrying + 1, traffic.has_more || has_more);
            traffic.oldest = Some(traffic.oldest.unwrap_or(sent_at).min(sent_at));
        }
        Ok(routes)
    }

    /// Each message's route and time, and whether the rest of that route was passed over.
    async fn retrying(&self, shard: usize) -> Result<Vec<(String, Time, bool)>> {
        let mut range = Range { limit: Some(MOST_COUNTED), ..keys::indexed(Index::Work, keys::retrying(shard)) };
        let read = |item: &Item| {
            decode::<Entry>("the ledger", &item.data).ok().map(|it| (it.about.route, it.about.sent_at, false))
        };
        let mut found = Vec::new();
        loop {
            let page = self.page("retrying messages", &range).await?;
            let mut messages: Vec<_> = page.items.iter().filter_map(read).collect();
            (range.from, range.after) = (None, page.next);
            if let [first, .., last] = &mut messages[..]
                && range.after.is_some()
                && first.0 == last.0
            {
                (range.from, range.after, last.2) = (Some(format!("{}$", last.0)), None, true);
            }
            // No queue holds a message for longer.
            found.extend(messages.into_iter().filter(|(_, sent_at, _)| self.now().since(*sent_at) < DAY * 14));
            if range.from.is_none() && range.after.is_none() {
                return Ok(found);
            }
        }
    }
}
