//! Lines: the records of one FIFO group, in their order. They are written with the records, so they never lag.
//!
//! A line is four lists, named so that one query reads all but the first.

use nixie_core::action::Standing;
use nixie_core::record::{FifoPlace, Record, Rule, State};

use super::small::Link;
use super::{Store, decode, keys};
use crate::fault::Result;
use crate::ports::{Expect, Item, Key, Put, Range};

/// A dead letter has been sent from here; or with `$` after the place, a later message has passed it in the archive.
const GONE: &str = "gone";
const RULE: &str = "key";
/// An ordered message that is in the archive, and has not been passed yet.
const LEFT: &str = "left";
/// With no id after the place, a message in quarantine.
const OPEN: &str = "open";
const PAGE: usize = 25;

/// The front of an ordered line.
#[derive(Default)]
pub struct Line {
    pub rules: Vec<Rule>,
    left: Vec<Item>,
    /// The ids of the first few open records. `None` stands for a message in quarantine.
    pub open: Vec<Option<String>>,
}

fn key(record: &Record, list: &str, mark: char) -> Option<Key> {
    let key = keys::in_line(&record.summary.line()?, list, record.summary.fifo.as_ref()?);
    Some(Key { sort: format!("{}{mark}{}", key.sort, record.id()), ..key })
}

fn places(record: &Record) -> Vec<Key> {
    let (summary, is_ordered) = (&record.summary, record.summary.ordered().is_some());
    let lists = [
        (OPEN, summary.state.is_open()),
        (GONE, !is_ordered && (summary.doubtful || matches!(summary.state, State::Resending | State::Returned))),
        (LEFT, is_ordered && summary.state == State::Archived),
        (RULE, record.rule().is_some()),
    ];
    lists.into_iter().filter(|(_, is_in)| *is_in).filter_map(|(list, _)| key(record, list, '#')).collect()
}

impl Store {
    /// What keeps the line true when a record comes, changes or goes.
    pub(super) fn line_puts(&self, before: Option<&Record>, after: Option<&Record>) -> Vec<Put> {
        let (mut old, new) = (before.map(places).unwrap_or_default(), after.map(places).unwrap_or_default());
        old.extend(
            before.filter(|it| after.is_none() && it.summary.ordered().is_some()).and_then(|it| key(it, GONE, '$')),
        );
        let item = |key: &Key| match after.and_then(Record::rule).filter(|_| key.sort.starts_with(RULE)) {
            Some(rule) => self.item(key.clone(), rule),
            None => self.item(key.clone(), &Link { record: after.map(Record::id).unwrap_or_default().into() }),
        };
        let added = new.iter().filter(|key| !old.contains(key)).map(|key| Put::new(item(key), Expect::Anything));
        old.iter().filter(|key| !new.contains(key)).cloned().map(Put::removal).chain(added).collect()
    }

    pub async fn standing(&self, record: &Record) -> Result<Standing> {
        let Some((name, place)) = record.summary.line().zip(record.summary.fifo.as_deref()) else {
            return Ok(Standing::First);
        };
        let [open, gone] = [OPEN, GONE].map(|list| keys::in_line(&name, list, place).sort);
        let last_between = async |from: String, to: String| {
            let range = Range { from: Some(from), to: Some(to), descending: true, limit: Some(1), ..keys::line(&name) };
            self.read_all::<Link>("the line", range).await.map(|mut links| links.pop())
        };
        if record.detail.restored && last_between(format!("{gone}$"), format!("{GONE}$")).await?.is_some() {
            return Ok(Standing::Overtaken);
        }
        Ok(last_between(OPEN.into(), open).await?.map_or(Standing::First, |link| Standing::Behind(link.record)))
    }

    /// One request, unless much of the line is in the archive.
    pub async fn line(&self, place: &FifoPlace) -> Result<Line> {
        let (name, mut line) = (place.line(None), Line::default());
        let mut range = Range { from: Some(RULE.into()), limit: Some(PAGE), ..keys::line(&name) };
        loop {
            let page = self.page("the line", &range).await?;
            for item in page.items {
                match item.key.sort.splitn(3, '#').collect::<Vec<_>>()[..] {
                    [RULE, ..] => line.rules.push(decode("the line", &item.data)?),
                    [LEFT, ..] => line.left.push(item),
                    [_, _, id] => line.open.push(Some(id.into())),
                    _ => line.open.push(None),
                }
            }
            range.after = page.next;
            if range.after.is_none() || !line.open.is_empty() {
                return Ok(line);
            }
        }
    }

    /// The ids of all the open records behind a place.
    pub async fn behind(&self, place: &FifoPlace) -> Result<Vec<String>> {
        let name = place.line(None);
        let range = Range { from: Some(format!("{}$", keys::in_line(&name, OPEN, place).sort)), ..keys::line(&name) };
        Ok(self.read_all::<Link>("the line", range).await?.into_iter().map(|link| link.record).collect())
    }

    /// Notes that the message at `place` passes the archived ones before it. `false` if one was restored first.
    pub async fn pass(&self, line: &mut Line, place: &FifoPlace) -> Result<bool> {
        let own = keys::in_line(&place.line(None), LEFT, place);
        let passed: Vec<_> = line.left.extract_if(.., |item| item.key < own).collect();
        for lot in passed.chunks(PAGE) {
            let mut puts = Vec::new();
            for Item { key, stamp, data, .. } in lot {
                let sort = format!("{GONE}#{}", key.sort[LEFT.len() + 1..].replacen('#', "$", 1));
                let link: Link = decode("the line", data)?;
                puts.push(Put::new(self.item(Key { sort, ..key.clone() }, &link), Expect::Anything));
                puts.push(Put { expect: Expect::Stamp(stamp.clone()), ..Put::removal(key.clone()) });
            }
            if !self.put("the line", &puts).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Removes the holds at the front whose messages have left the quarantine: a slow write can land after its removal.
    /// `true` if a hold is still in front.
    pub(crate) async fn drop_stale_holds(&self, place: &FifoPlace) -> Result<bool> {
        let range = Range { from: Some(OPEN.into()), limit: Some(PAGE), ..keys::line(&place.line(None)) };
        for Item { key, stamp, data, .. } in self.page("the line", &range).await?.items {
            if key.sort.splitn(3, '#').count() > 2 {
                break;
            }
            // The stamp keeps a hold that has been written again since.
            let removal = Put { expect: Expect::Stamp(stamp), ..Put::removal(key) };
            let is_kept = self.blob(&decode::<Link>("the line", &data)?.record).await?.is_some();
            if is_kept || !self.put("the line", &[removal]).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Has a message in quarantine hold its line, or with `None` lets go.
    pub(crate) async fn hold_line(&self, place: &FifoPlace, quarantined_as: Option<&str>) -> Result<()> {
        let key = keys::in_line(&place.line(None), OPEN, place);
        let put = match quarantined_as {
            Some(name) => Put::new(self.item(key, &Link { record: name.into() }), Expect::Anything),
            None => Put::removal(key),
        };
        self.put("the line", &[put]).await.map(drop)
    }
}
