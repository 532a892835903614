//! Lines: the dead letters of one FIFO group, in their order. They are written with the records, so they never lag.

use nixie_core::action::Standing;
use nixie_core::record::{Record, State, Summary};

use super::small::Link;
use super::{Store, keys};
use crate::fault::Result;
use crate::ports::{Expect, Key, Put, Range};

const OPEN: &str = "open";
const GONE: &str = "gone";

fn places(summary: &Summary) -> Vec<Key> {
    let lists = [
        (OPEN, summary.state.is_open()),
        (GONE, summary.doubtful || matches!(summary.state, State::Resending | State::Returned)),
    ];
    let places = lists.into_iter().filter(|(_, is_in)| *is_in).filter_map(|(list, _)| keys::in_line(summary, list));
    places.map(|key| Key { sort: format!("{}#{}", key.sort, summary.id), ..key }).collect()
}

impl Store {
    /// What keeps the line true when a record comes, changes or goes.
    pub(super) fn line_puts(&self, before: Option<&Summary>, after: Option<&Summary>) -> Vec<Put> {
        let (old, new) = (before.map(places).unwrap_or_default(), after.map(places).unwrap_or_default());
        let link = Link { record: after.map(|summary| summary.id.to_string()).unwrap_or_default() };
        let added = new.iter().filter(|key| !old.contains(key));
        let added = added.map(|key| Put::new(self.item(key.clone(), &link), Expect::Anything));
        old.iter().filter(|key| !new.contains(key)).cloned().map(Put::removal).chain(added).collect()
    }

    pub async fn standing(&self, record: &Record) -> Result<Standing> {
        let Some((open, gone)) = keys::in_line(&record.summary, OPEN).zip(keys::in_line(&record.summary, GONE)) else {
            return Ok(Standing::First);
        };
        let last_between = async |from: String, to: String| {
            let line = keys::partition(&open.partition);
            let range = Range { from: Some(from), to: Some(to), descending: true, limit: Some(1), ..line };
            self.read_all::<Link>("the line", range).await.map(|mut links| links.pop())
        };
        if record.detail.restored && last_between(format!("{}$", gone.sort), format!("{GONE}$")).await?.is_some() {
            return Ok(Standing::Overtaken);
        }
        let ahead = last_between(OPEN.into(), open.sort.clone()).await?;
        Ok(ahead.map_or(Standing::First, |link| Standing::Behind(link.record)))
    }
}
