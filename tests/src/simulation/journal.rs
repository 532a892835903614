//! What really happened: what was produced, asked for, stored and received. No part of nixie writes here.

use std::collections::BTreeMap;

use nixie_core::action::command::Action;
use nixie_core::delivery::ledger::{Entry, Phase};
use nixie_core::record::{HistoryEntry, Record, Summary};
use nixie_core::time::Time;
use nixie_core::wire::event::Event;
use nixie_core::wire::format::decode;
use nixie_engine::operator;
use nixie_engine::ports::Put;
use nixie_engine::runtime::quarantine::Quarantined;

use super::letter::{Letter, Operation};
use super::partner::TOKEN;
use super::report::{Breach, Reached, Report};

/// The order of events, which the clock is too coarse to give.
pub type Tick = u64;

/// A call that reached the service.
#[derive(Clone, Debug)]
pub struct Post {
    pub tick: Tick,
    pub at: Time,
    pub invocation: Tick,
    /// When that invocation last wrote the letter's ledger entry before the call.
    pub claimed: Option<Tick>,
    /// It wrote the entry after the call too, so the answer was not lost.
    pub noted: bool,
    pub operation: Operation,
    pub key: String,
    /// It went to an address that honours the key.
    pub keyed: bool,
    pub body: String,
    pub status: u16,
    pub result: Answer,
    pub applied: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Accepted,
    Rejected,
    /// A no inside a 2xx, which does not say whether anything was applied.
    Refused,
    Busy,
    /// A 409 for a key whose earlier call is still running.
    Running,
    /// The caller cannot tell whether it was applied.
    Unclear,
}

/// Every version that one record has had.
#[derive(Default)]
pub struct Life {
    pub versions: Vec<Version>,
    pub purged: Option<Tick>,
}

pub struct Version {
    pub tick: Tick,
    pub record: Record,
    pub entry: HistoryEntry,
}

impl Life {
    pub fn last(&self) -> &Record {
        &self.versions[self.versions.len() - 1].record
    }
}

/// What a person asked for. Its reason is its place in the journal, which is how the history is matched to it.
pub struct Order {
    pub tick: Tick,
    pub principal: String,
    pub action: Action,
    pub targets: BTreeMap<String, u32>,
    pub is_job: bool,
    /// `None` if the client died waiting.
    pub answer: Option<operator::Result<()>>,
}

#[derive(Default)]
pub struct Journal {
    tick: Tick,
    pub report: Report,
    pub breaches: Vec<(Breach, String)>,
    pub letters: Vec<Letter>,
    pub by_fingerprint: BTreeMap<String, usize>,
    /// By letter.
    pub posts: Vec<Vec<Post>>,
    /// The bodies that were put on someone else's queue.
    pub returns: Vec<(Tick, String)>,
    /// The events that the service received.
    pub events: Vec<serde_json::Value>,
    /// Those that were written to the table.
    pub outbox: Vec<Event>,
    pub orders: Vec<Order>,
    pub lives: Vec<Life>,
    living: BTreeMap<String, usize>,
    /// By key, with whether it is still there.
    pub quarantined: BTreeMap<String, (Quarantined, bool)>,
    /// SQS's `SenderId`, by message id.
    pub senders: BTreeMap<String, String>,
    /// The latest write of a letter's ledger entry, by letter and invocation.
    pub ledger_writes: BTreeMap<(usize, Tick), Tick>,
    /// The invocation that holds each letter's claim.
    claims: BTreeMap<usize, Tick>,
    /// Each time that one invocation took over from another's claim, with the letter.
    pub takeovers: Vec<(usize, Time)>,
}

impl Journal {
    pub fn tick(&mut self, now: Time, what: &str) -> Tick {
        let bytes = now.0.to_le_bytes().into_iter().chain(what.bytes());
        self.report.digest =
            bytes.fold(self.report.digest, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
        self.tick += 1;
        self.tick
    }

    pub fn reach(&mut self, state: Reached) {
        *self.report.reached.entry(state).or_default() += 1;
    }

    /// Looks at text on its way into the table, the bucket or a queue.
    pub fn screen(&mut self, place: &str, text: &str) {
        if text.contains(TOKEN) {
            self.breaches.push((Breach::Leaked, format!("the token was written to {place}")));
        }
    }

    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.lives.iter().filter(|life| life.purged.is_none()).map(Life::last)
    }

    /// A transaction has been applied.
    pub fn stored(&mut self, now: Time, invocation: Tick, puts: &[Put]) {
        for item in puts.iter().map(|put| &put.item) {
            let tick = self.tick(now, &item.stamp);
            self.screen(&item.key.partition, &item.data);
            if item.key.partition.starts_with("event#") {
                self.outbox.push(decode(&item.data).unwrap());
            }
            if item.key.partition.starts_with("ledger#") {
                self.ledger_written(now, tick, invocation, &decode(&item.data).unwrap());
            }
            let id = item.key.partition.strip_prefix("record#").filter(|_| item.key.sort == "summary");
            let Some(id) = id else { continue };
            let Some(detail) = &item.detail else {
                if let Some(life) = self.living.remove(id) {
                    self.lives[life].purged = Some(tick);
                }
                continue;
            };
            self.screen(id, detail);
            let record = Record { summary: decode(&item.data).unwrap(), detail: decode(detail).unwrap() };
            let mut own = puts.iter().filter(|put| put.item.key.partition == item.key.partition);
            let history = own.find(|put| put.item.key.sort.starts_with("history#"));
            self.recorded(tick, record, history.map(|put| decode(&put.item.data).unwrap()));
        }
    }

    fn ledger_written(&mut self, now: Time, tick: Tick, invocation: Tick, entry: &Entry) {
        let Some(&letter) = self.by_fingerprint.get(&entry.fingerprint) else { return };
        self.ledger_writes.insert((letter, invocation), tick);
        if self.claims.remove(&letter).is_some_and(|holder| holder != invocation) {
            self.takeovers.push((letter, now));
        }
        let is_claim = matches!(entry.phase, Phase::Claimed { .. });
        self.claims.extend(is_claim.then_some((letter, invocation)));
        // A claim that straggles in after the call knows nothing of its answer.
        let own = self.posts[letter].iter_mut().filter(|post| post.invocation == invocation);
        own.for_each(|post| post.noted |= !is_claim);
    }

    fn recorded(&mut self, tick: Tick, record: Record, entry: Option<HistoryEntry>) {
        let life = self.living.get(record.id()).copied();
        let latest =
            life.and_then(|life| self.lives[life].versions.last_mut()).map(|latest| &mut latest.record.summary);
        let (version, known) = (record.summary.version, latest.as_ref().map_or(0, |latest| latest.version));
        // A write that is sent again makes no version. Nor does one that only moves the due time, renames the source, or
        // for an open record reads its fields again or moves it up its line.
        let same = |latest: &&mut Summary| {
            let mut expected = Summary { source: record.summary.source.clone(), ..(**latest).clone() };
            if latest.state.is_open()
                && record.summary.fifo <= latest.fifo
                && record.summary.changed_at > latest.changed_at
            {
                let Summary { fields, fifo, changed_at, .. } = record.summary.clone();
                expected = Summary { fields, fifo, changed_at, ..expected };
            }
            expected == record.summary
        };
        if let Some(latest) = latest.filter(same) {
            let before = std::mem::replace(latest, record.summary.clone());
            let changes = [
                (before.source != record.summary.source, Reached::SourceRenamed),
                (before.fields != record.summary.fields, Reached::FieldsReread),
            ];
            return changes
                .into_iter()
                .filter(|(has_changed, _)| *has_changed)
                .for_each(|(_, state)| self.reach(state));
        }
        let Some(entry) = entry.filter(|entry| entry.version == version && version == known + 1) else {
            let what = format!("{} went from version {known} to {version} without the one history entry", record.id());
            return self.breaches.push((Breach::Unaccounted, what));
        };
        let life = life.unwrap_or_else(|| {
            self.living.insert(record.id().into(), self.lives.len());
            self.lives.push(Life::default());
            self.lives.len() - 1
        });
        self.lives[life].versions.push(Version { tick, record, entry });
    }
}
