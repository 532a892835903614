//! Moves each of a job's targets one step nearer to its result. Any of it can be done again after a crash.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use nixie_core::command::Action;
use nixie_core::job::{Flight, Job, JobState, Settled};
use nixie_core::mark::Ticket;
use nixie_core::record::{Act, HistoryKind, Record, Refusal, State};
use nixie_core::text::digest;

use super::Work;
use super::dispatch::Dispatched;
use crate::fault::{Fault, Result};
use crate::store::Stamped;

const AT_ONCE: usize = 64;

enum Moved {
    Settled(Settled),
    /// It is written, and starts when this is sent.
    Ticket(Ticket),
    Pending,
}

/// Targets that must be handled in order: the messages of one FIFO group, or a single record.
struct Chain {
    group: Option<String>,
    flights: Vec<(usize, Option<Result<Stamped<Record>>>)>,
}

impl Work<'_> {
    /// Settles what it can. A fault leaves the targets that it touched in flight.
    pub(super) async fn fly(&self, job: &mut Job) -> Result<()> {
        let mut records = self.store.records(job.work.in_flight.iter().map(|flight| flight.target.id.as_str())).await?;
        let mut chains: BTreeMap<Result<String, usize>, Chain> = BTreeMap::new();
        for (at, flight) in job.work.in_flight.iter().enumerate() {
            let record = records.remove(&flight.target.id);
            let summary = record.as_ref().and_then(|record| record.as_ref().ok()).map(|record| &record.value.summary);
            job.summary.returns |= summary.is_some_and(|summary| summary.source.is_some());
            let group = summary
                .and_then(|summary| Some(digest(&[summary.place(), &summary.fifo.as_ref()?.group])[..16].to_owned()));
            let group = group.filter(|_| matches!(job.work.action, Action::Resend(_)));
            chains
                .entry(group.clone().ok_or(at))
                .or_insert(Chain { group, flights: Vec::new() })
                .flights
                .push((at, record));
        }
        let runs: Vec<_> = chains.into_values().map(|chain| self.run_chain(job, chain)).collect();
        let runs: Vec<_> = stream::iter(runs).buffer_unordered(AT_ONCE).collect().await;

        let (mut moves, mut outcome) = (BTreeMap::new(), Ok(()));
        for run in runs {
            moves.extend(run.moves);
            outcome = outcome.and(run.fault.map_or(Ok(()), Err));
            run.held_group.into_iter().for_each(|group| job.hold_group(group));
        }
        let tickets: Vec<_> = moves
            .values()
            .filter_map(|moved| if let Moved::Ticket(ticket) = moved { Some(ticket.clone()) } else { None })
            .collect();
        let sent = self.send_tickets(&tickets).await;
        for (at, mut flight) in std::mem::take(&mut job.work.in_flight).into_iter().enumerate() {
            match moves.get(&at) {
                Some(Moved::Settled(result)) => job.settle(&flight.target.id, result),
                moved => {
                    flight.started |= sent.is_ok() && matches!(moved, Some(Moved::Ticket(_)));
                    job.work.in_flight.push(flight);
                }
            }
        }
        outcome.and(sent)
    }

    async fn run_chain(&self, job: &Job, chain: Chain) -> ChainRun {
        let mut run = ChainRun::default();
        let mut held = chain.group.as_ref().is_some_and(|group| job.work.held_groups.contains(group));
        for (at, record) in chain.flights {
            let moved = match record {
                None => Ok(skipped(Refusal::NotFound)),
                Some(Err(unreadable)) => Ok(skipped(unreadable)),
                Some(Ok(record)) => self.move_one(job, &job.work.in_flight[at], record, held).await,
            };
            match moved {
                Ok(Moved::Settled(result)) => {
                    if chain.group.is_some() && matches!(result, Settled::NotReturned(_)) {
                        (held, run.held_group) = (true, chain.group.clone());
                    }
                    run.moves.push((at, Moved::Settled(result)));
                    continue;
                }
                Ok(other) => run.moves.push((at, other)),
                Err(fault) => run.fault = Some(fault),
            }
            break;
        }
        run
    }

    async fn move_one(
        &self,
        job: &Job,
        flight: &Flight,
        mut record: Stamped<Record>,
        group_held: bool,
    ) -> Result<Moved> {
        let (target, action) = (&flight.target, &job.work.action);
        let (version, state) = (record.value.summary.version, record.value.summary.state);
        let mut just_written = false;
        if version == target.version {
            if job.summary.state == JobState::Cancelled {
                return Ok(skipped("the job was cancelled"));
            }
            if group_held {
                return Ok(skipped("an earlier message of its FIFO group was not returned"));
            }
            let act = Act { at: self.store.now(), ..job.summary.act.clone() };
            match self.apply(&mut record, action, &act, Vec::new()).await? {
                Ok(true) => just_written = true,
                Ok(false) => return Ok(Moved::Pending),
                // A dead letter that cannot go back must hold up the rest of its group.
                Err(Refusal::Invalid(why)) if record.value.summary.fifo.is_some() => {
                    return Ok(Moved::Settled(Settled::NotReturned(why)));
                }
                Err(refusal) => return Ok(skipped(refusal)),
            }
        } else if !flight.started {
            let next = self.store.history_entry(&target.id, target.version.saturating_add(1)).await?;
            if next.and_then(|entry| entry.act).is_none_or(|act| act.command != job.summary.id) {
                return Ok(skipped(Refusal::Changed { state, version }));
            }
        }
        if !matches!(action, Action::Resend(_)) {
            return Ok(Moved::Settled(Settled::Succeeded));
        }
        if let Some(result) = self.result_of(&record.value, target.version + 1).await? {
            return Ok(Moved::Settled(result));
        }
        if flight.started {
            return Ok(Moved::Pending);
        }
        Ok(match self.dispatch(&mut record, just_written).await? {
            Dispatched::Ticket(ticket) => Moved::Ticket(ticket),
            Dispatched::Busy { .. } => Moved::Pending,
            Dispatched::Ended => {
                self.result_of(&record.value, target.version + 1).await?.map_or(Moved::Pending, Moved::Settled)
            }
        })
    }

    /// How the resend that made version `resent` ended, whatever has happened to the record since.
    async fn result_of(&self, record: &Record, resent: u32) -> Result<Option<Settled>> {
        let summary = &record.summary;
        let failed = |why: &str| {
            if record.detail.origin.is_some() { Settled::NotReturned(why.into()) } else { Settled::Failed(why.into()) }
        };
        if summary.version <= resent + 1 {
            return Ok(match summary.state {
                State::Resending => None,
                State::Resolved | State::Returned => Some(Settled::Succeeded),
                _ => Some(failed(&summary.reason)),
            });
        }
        let history = self.store.history(record, resent + 1).await?;
        let ended = history.iter().find_map(|entry| match entry.kind {
            HistoryKind::Delivered | HistoryKind::Returned => Some(Settled::Succeeded),
            HistoryKind::Failed | HistoryKind::Unknown | HistoryKind::Waiting | HistoryKind::NotReturned => {
                Some(failed(&entry.detail))
            }
            _ => None,
        });
        // A late success resolves a record with no ending of the resend's own.
        Ok(ended.or((summary.state == State::Resolved).then_some(Settled::Succeeded)))
    }
}

#[derive(Default)]
struct ChainRun {
    moves: Vec<(usize, Moved)>,
    held_group: Option<String>,
    fault: Option<Fault>,
}

fn skipped(why: impl ToString) -> Moved {
    Moved::Settled(Settled::Skipped(why.to_string()))
}
