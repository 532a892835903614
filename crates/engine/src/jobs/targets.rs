//! Moves each of a job's targets one step nearer to its result. Any of it can be done again after a crash.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use nixie_core::action::Asked;
use nixie_core::action::command::Action;
use nixie_core::job::{InFlight, Job, JobState, Settled};
use nixie_core::record::{Act, HistoryEntry, Record, Refusal, State, Summary};
use nixie_core::text::digest;

use super::Driver;
use crate::fault::{Fault, FaultKind, Result};
use crate::store::Stamped;

const AT_ONCE: usize = 64;

enum Moved {
    Settled(Settled),
    /// Its resend is written, and starts when it has a ticket.
    Ticket(Box<Record>),
    Pending,
    /// The job's own queue cannot be sent to, for this reason.
    Blocked(String),
}

/// Targets that must be handled in order: the messages of one FIFO group, or a single record.
struct Chain {
    group: Option<String>,
    flights: Vec<(usize, Option<Result<Stamped<Record>>>)>,
}

impl Driver<'_> {
    /// Settles what it can. A fault leaves the targets that it touched in flight.
    pub(super) async fn move_targets(&self, job: &mut Job) -> Result<()> {
        let mut records = self.store.records(job.work.in_flight.iter().map(|flight| flight.target.id.as_str())).await?;
        let mut chains: BTreeMap<Result<String, usize>, Chain> = BTreeMap::new();
        for (at, flight) in job.work.in_flight.iter().enumerate() {
            let record = records.remove(&flight.target.id);
            let summary = record.as_ref().and_then(|record| record.as_ref().ok()).map(|record| &record.value.summary);
            job.summary.returns |= summary.is_some_and(|summary| summary.source.is_some());
            let group =
                summary.and_then(group_of).filter(|_| matches!(job.work.action, Action::Resend(_) | Action::Archive));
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
        let written =
            moves.values().filter_map(|moved| if let Moved::Ticket(record) = moved { Some(&**record) } else { None });
        let sent = self.store.send_tickets(written.collect::<Vec<_>>()).await;
        let are_canaries = job.summary.returns && job.is_on_canaries() && job.work.action.resend().is_some();
        let returned = moves.iter().filter(|(_, it)| are_canaries && matches!(it, Moved::Settled(Settled::Succeeded)));
        let returned: Vec<_> = returned.map(|(at, _)| job.work.in_flight[*at].target.id.as_str()).collect();
        let canaries = self.store.records(returned.into_iter()).await?;
        for (at, mut flight) in std::mem::take(&mut job.work.in_flight).into_iter().enumerate() {
            match moves.get(&at) {
                Some(Moved::Settled(result)) => {
                    if let Some(record) = canaries.get(&flight.target.id).and_then(|it| it.as_ref().ok()) {
                        self.watch(job, &record.value).await;
                    }
                    job.settle(&flight.target.id, result)
                }
                moved => {
                    flight.started |= sent.is_ok() && matches!(moved, Some(Moved::Ticket(_)));
                    job.work.in_flight.push(flight);
                }
            }
        }
        let blocked: Vec<_> =
            moves.values().filter_map(|moved| if let Moved::Blocked(why) = moved { Some(why) } else { None }).collect();
        job.summary.put_back = 0;
        if let Some(why) = blocked.first() {
            job.pause_for_queue(why, blocked.len());
        }
        outcome.and(sent)
    }

    async fn run_chain(&self, job: &Job, chain: Chain) -> ChainRun {
        let mut run = ChainRun::default();
        let mut held = chain.group.as_ref().is_some_and(|group| job.work.held_groups.contains(group));
        for (at, record) in chain.flights {
            // Its line holds those behind it in any case, unless the job may pass others or it has no line yet.
            let may_pass = job.work.action.resend().is_some_and(|resend| resend.out_of_order);
            let must_hold = matches!(&record, Some(Ok(Stamped { value: Record { summary, .. }, .. }))
                if summary.state.is_open() && (may_pass || (summary.line().is_none() && job.work.action.resend().is_some())));
            let moved = match record {
                None => Ok(skipped(Refusal::NotFound)),
                Some(Err(unreadable)) => Ok(skipped(Refusal::Invalid(unreadable.message))),
                Some(Ok(record)) => self.move_one(job, &job.work.in_flight[at], record, held).await,
            };
            match moved {
                Ok(moved @ (Moved::Settled(_) | Moved::Blocked(_))) => {
                    if must_hold && matches!(&moved, Moved::Settled(result) if *result != Settled::Succeeded) {
                        (held, run.held_group) = (chain.group.is_some(), chain.group.clone());
                    }
                    run.moves.push((at, moved));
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
        flight: &InFlight,
        mut record: Stamped<Record>,
        group_held: bool,
    ) -> Result<Moved> {
        let (target, action) = (&flight.target, &*job.work.action.for_target(&flight.target));
        let (made, just_written) = match self.version_made(job, flight, &record.value).await? {
            Some(version) => (version, false),
            None if job.summary.state == JobState::Cancelled => return Ok(skipped_because("the job was cancelled")),
            None if group_held => return Ok(skipped_because("an earlier message of its FIFO group did not go")),
            None => {
                let act = Act { at: self.store.now(), ..job.summary.act.clone() };
                match self
                    .actor
                    .apply(&mut record, Asked { action, act: &act, seen: target.version }, Vec::new())
                    .await?
                {
                    Ok(true) => (record.value.summary.version, true),
                    Ok(false) => return Ok(Moved::Pending),
                    Err(Refusal::Queue(why)) if action.resend().is_some_and(|resend| resend.to.is_some()) => {
                        return Ok(Moved::Blocked(why));
                    }
                    Err(refusal @ Refusal::Queue(_)) => return Ok(Moved::Settled(Settled::NotReturned(refusal))),
                    Err(refusal) => return Ok(skipped(refusal)),
                }
            }
        };
        if action.resend().is_none() {
            return Ok(Moved::Settled(Settled::Succeeded));
        }
        if let Some(result) = self.result_of(&record.value, made).await? {
            return Ok(Moved::Settled(result));
        }
        if flight.started {
            return Ok(Moved::Pending);
        }
        if !just_written || !self.actor.return_at_once(&record).await {
            return Ok(Moved::Ticket(Box::new(record.value)));
        }
        let Some(ended) = self.store.record(&target.id).await? else { return Ok(Moved::Pending) };
        Ok(self.result_of(&ended.value, made).await?.map_or(Moved::Pending, Moved::Settled))
    }

    /// The version that the job has already made of the record. Notes can have come between it and the frozen one.
    async fn version_made(&self, job: &Job, flight: &InFlight, record: &Record) -> Result<Option<u32>> {
        let next = flight.target.version.saturating_add(1);
        if record.summary.version < next {
            return Ok(None);
        }
        // With room for only the resend and one more, the state tells the result whichever came first.
        if flight.started && record.summary.version <= next + 1 {
            return Ok(Some(next));
        }
        let is_ours = |entry: &&HistoryEntry| entry.act.as_ref().is_some_and(|act| act.command == job.summary.id);
        match self.store.history(record, next).await {
            Err(fault) if fault.kind == FaultKind::Purged => Ok(None),
            history => {
                Ok(history?.iter().filter(|it| it.version <= record.summary.version).find(is_ours).map(|it| it.version))
            }
        }
    }

    /// How the resend that made version `resent` ended, whatever has happened to the record since.
    async fn result_of(&self, record: &Record, resent: u32) -> Result<Option<Settled>> {
        let summary = &record.summary;
        match summary.state {
            State::Resending if summary.version <= resent + 1 => return Ok(None),
            State::Resolved | State::Returned if summary.version <= resent + 1 => return Ok(Some(Settled::Succeeded)),
            _ => {}
        }
        let history = match self.store.history(record, resent + 1).await {
            Err(fault) if fault.kind == FaultKind::Purged => return Ok(None),
            history => history?,
        };
        let ended = history.iter().find_map(|entry| Settled::by(entry, record.detail.origin.is_some()));
        // A late success resolves a record with no ending of the resend's own.
        Ok(ended.or(matches!(summary.state, State::Resolved | State::Returned).then_some(Settled::Succeeded)))
    }
}

#[derive(Default)]
struct ChainRun {
    moves: Vec<(usize, Moved)>,
    held_group: Option<String>,
    fault: Option<Fault>,
}

/// Short, since a job can hold thousands.
fn group_of(summary: &Summary) -> Option<String> {
    Some(digest(&[summary.source.as_deref().unwrap_or_default(), &summary.fifo.as_ref()?.group])[..16].to_owned())
}

fn skipped(refusal: Refusal) -> Moved {
    Moved::Settled(Settled::Skipped(refusal))
}

fn skipped_because(why: &str) -> Moved {
    skipped(Refusal::Invalid(why.into()))
}
