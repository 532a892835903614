//! Moves an ordered line on: its first record goes, if that is held.
//!
//! Whoever joins or leaves a line writes first and then looks here, so of two that cross, one sees the other.

use std::collections::{BTreeSet, HashMap, VecDeque};

use futures::{StreamExt, TryStreamExt, stream};
use nixie_core::action::TICKET_PATIENCE;
use nixie_core::action::carry::{self, Behind, Follower, Turn};
use nixie_core::config::Config;
use nixie_core::record::{Carried, Event, FifoPlace, Record, State, transition};

use crate::facts::original_of;
use crate::fault::{Fault, FaultKind, Result};
use crate::runtime::metrics::Metric;
use crate::runtime::stage::Invocation;
use crate::store::{Line, RACES, Stamped, Store};

const READ_AT_ONCE: usize = 32;

pub struct Mover<'a> {
    invocation: &'a Invocation,
    config: &'a Config,
    place: &'a FifoPlace,
    line: Line,
    /// The held records at the front, as far as they have been read.
    front: VecDeque<Stamped<Record>>,
    /// How many to read at a time.
    reach: usize,
}

/// For the resend function, which makes no calls itself.
pub async fn move_on(invocation: &Invocation, config: &Config, place: &FifoPlace) -> Result<()> {
    let released = Mover::new(invocation, config, place).next(false).await?;
    invocation.store.send_tickets(released.iter().map(|record| &record.value)).await
}

/// Before a person's resend, which passes whatever is in the archive in front of it.
pub async fn pass_archived(store: &Store, place: &FifoPlace) -> Result<bool> {
    store.pass(&mut store.line(place).await?, place).await
}

impl<'a> Mover<'a> {
    pub fn new(invocation: &'a Invocation, config: &'a Config, place: &'a FifoPlace) -> Mover<'a> {
        Mover { invocation, config, place, line: Line::default(), front: VecDeque::new(), reach: 1 }
    }

    /// Releases the first record, which then needs a ticket. `has_gone` says that the one before was just delivered.
    pub async fn next(&mut self, has_gone: bool) -> Result<Option<Stamped<Record>>> {
        let store = &self.invocation.store;
        if has_gone {
            self.reach = usize::MAX
        } else {
            self.front.clear()
        }
        for _ in 0..RACES {
            if self.front.is_empty() {
                self.line = store.line(self.place).await?;
                let ids: Vec<_> = self.line.open.iter().map_while(Option::as_deref).take(self.reach).collect();
                let mut records = store.records(ids.iter().copied()).await?;
                let held = ids
                    .iter()
                    .map_while(|id| records.remove(*id)?.ok().filter(|it| it.value.summary.state == State::Held));
                self.front = held.collect();
            }
            let Some(mut first) = self.front.pop_front() else { return Ok(None) };
            if self.take_turn(&mut first).await? && first.value.summary.state == State::Resending {
                return Ok(Some(first));
            }
            self.front.clear();
        }
        Err(Fault::contended("the line"))
    }

    /// `false` if something changed first.
    async fn take_turn(&mut self, first: &mut Stamped<Record>) -> Result<bool> {
        let store = &self.invocation.store;
        let event = match self.turn(&first.value).await? {
            Turn::Undo(decision) => {
                let puts = store.body_puts(&decision).await?;
                return store.advance(first, (decision.next, decision.entry), puts).await;
            }
            Turn::Stop(event) => event,
            Turn::Go if store.pass(&mut self.line, first.value.summary.ordered().unwrap_or(self.place)).await? => {
                Event::TakeTurn { due: store.now() + TICKET_PATIENCE }
            }
            Turn::Go => return Ok(false),
        };
        let Ok(step) = transition(&first.value, event, store.now()) else { return Ok(false) };
        let applied = store.advance(first, step, Vec::new()).await?;
        self.invocation
            .metrics
            .add(Metric::NewFailures, (applied && first.value.summary.state == State::Failed).into());
        Ok(applied)
    }

    async fn turn(&self, first: &Record) -> Result<Turn> {
        let (store, carried) = (&self.invocation.store, &first.detail.carry.carried);
        if carried.is_empty() && self.line.rules.is_empty() {
            return Ok(Turn::Go);
        }
        let sources = sources(store, carried.iter()).await?;
        let has_gone =
            |it: &Carried| sources.get(&it.from).is_some_and(|source| source.summary.state == State::Resolved);
        let holds = |it: &Carried| has_gone(it) && carry::holds(it, sources.get(&it.from));
        if let Some(event) = carried.iter().find_map(|it| carry::stop_for_doubt(it, sources.get(&it.from)?)) {
            return Ok(Turn::Stop(event));
        }
        let is_muddled = carried.iter().any(|it| has_gone(it) && !holds(it));
        match follower(store, first.clone(), holds).await {
            Err(fault) if fault.kind == FaultKind::Invalid => {
                Ok(Turn::Stop(Event::Stop { reason: format!("Not sent: {fault}"), offered: None }))
            }
            first => carry::turn(&first?, is_muddled, &self.line.rules, self.config, store.now())
                .map_err(|refusal| Fault::invalid(refusal.to_string())),
        }
    }
}

/// The held records behind one that is about to be changed or sent, with their stamps by id.
pub async fn behind(store: &Store, source: &Record, place: &FifoPlace) -> Result<(Behind, HashMap<String, String>)> {
    let (line, ids) = futures::try_join!(store.line(place), store.behind(place))?;
    let mut records = store.records(ids.iter().map(String::as_str)).await?;
    let mut held = ids.iter().filter_map(|id| records.remove(id)).collect::<Result<Vec<_>>>()?;
    held.retain(|record| record.value.summary.state == State::Held);
    let stamps = held.iter().filter_map(|it| Some((it.value.id().to_owned(), it.stamp.clone()?))).collect();
    let sources = sources(store, held.iter().flat_map(|it| &it.value.detail.carry.carried).collect::<Vec<_>>()).await?;
    // Whatever this record carried before is undone, unless it is carried again.
    let holds = |it: &Carried| it.from != source.id() && carry::holds(it, sources.get(&it.from));
    let reads: Vec<_> = held.into_iter().map(|record| follower(store, record.value, holds)).collect();
    let held = stream::iter(reads).buffered(READ_AT_ONCE).try_collect().await?;
    Ok((Behind { held, rules: line.rules }, stamps))
}

async fn sources(store: &Store, carried: impl IntoIterator<Item = &Carried>) -> Result<HashMap<String, Record>> {
    let ids: BTreeSet<_> = carried.into_iter().map(|it| it.from.as_str()).collect();
    store.records(ids.into_iter()).await?.into_iter().map(|(id, record)| Ok((id, record?.value))).collect()
}

async fn follower(store: &Store, record: Record, holds: impl Fn(&Carried) -> bool) -> Result<Follower> {
    let history = if record.may_be_edited() { store.history(&record, 1).await? } else { Vec::new() };
    let body = store.text(record.id(), &record.detail.body).await?;
    let original = original_of(store, &record, &history).await?.unwrap_or_else(|| body.clone());
    let undone = match carry::undo(&record, holds) {
        Some((kept, stored)) if *stored == record.detail.body => Some((kept, body.clone())),
        Some((kept, stored)) => Some((kept, store.text(record.id(), stored).await?)),
        None => None,
    };
    Ok(Follower { record, original, body, undone })
}
