//! The one function through which every record changes.

use std::time::Duration;

use super::verify::{Finding, Verified};
use super::{Act, Carried, Detail, Fields, HistoryEntry, HistoryKind, Record, Refusal, Revision, Rule, State};
use crate::delivery::ledger::{Call, Calls, Progress, Verdict};
use crate::delivery::mark::Mark;
use crate::destination::MAX_REASON_BYTES;
use crate::record::cause::cause_of;
use crate::text::one_line;
use crate::time::Time;
use crate::wire::recipient::Recipient;

const MAX_ACTORS_BYTES: usize = 1024;
/// Whoever joins or leaves a line moves it on. In case they die first, the sweep looks after this long.
const LINE_PATIENCE: Duration = Duration::from_secs(60);
/// Whoever leaves a record in doubt has it verified. In case that question is lost, the sweep asks after this long.
const QUESTION_PATIENCE: Duration = Duration::from_secs(180);

#[derive(Clone, Debug)]
pub enum Event<'a> {
    /// An attempt ended. The fields are those of the mark's snapshot, if it has one.
    Marked(&'a Mark, Option<Fields>),
    /// Arrived from a dead-letter queue; by a person's import, if there is an act.
    DeadLettered {
        reason: String,
        act: Option<Act>,
    },
    Resend(Act, Box<Resending>),
    Edit(Act, Box<Editing>),
    Archive(Act),
    Restore(Act),
    Note(Act),
    Confirm {
        act: Act,
        delivered: bool,
    },
    Release {
        due: Time,
    },
    GiveUp,
    /// A held record is first in line, and goes.
    TakeTurn {
        due: Time,
    },
    /// It is first in line, and needs a person.
    Stop {
        reason: String,
        offered: Option<Rule>,
    },
    /// A held record's carried edits are now these. Without an act, some have only been undone.
    Carry {
        act: Option<Act>,
        carried: Vec<Carried>,
        revision: Option<Box<(Revision, Fields)>>,
    },
    Forget(Act),
    /// The service was asked about the call in doubt, unless there is no `lookup`.
    Verified {
        finding: Finding,
        words: String,
        lookup: Option<Box<Call>>,
    },
}

#[derive(Clone, Debug, Default)]
pub struct Editing {
    pub revision: Option<(Revision, Fields)>,
    pub may_duplicate: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Resending {
    pub editing: Editing,
    /// The person chose to pass others of its line.
    pub out_of_order: bool,
    pub progress: Progress,
    pub destination: Option<String>,
    /// When the sweep should check that the resend got under way.
    pub due: Time,
}

/// The record's next version, and the history entry that must be written with it.
pub fn transition(record: &Record, event: Event, now: Time) -> Result<(Record, HistoryEntry), Refusal> {
    let mut next = record.clone();
    next.summary.version += 1;
    // Clients poll by this, so it must rise even when two writers' clocks disagree.
    next.summary.changed_at = now.max(record.summary.changed_at + Duration::from_millis(1));
    let mut entry = HistoryEntry {
        version: next.summary.version,
        at: now,
        kind: HistoryKind::Note,
        act: None,
        detail: String::new(),
        status: None,
        calls: Calls::default(),
        revision: None,
    };
    entry.kind = apply(&mut next, &mut entry, event)?;
    next.summary.noted = if entry.kind.is_remark() { record.summary.noted.saturating_add(1) } else { 0 };
    if next.rests_in_doubt() {
        next.detail.due = if record.rests_in_doubt() { next.detail.due } else { Some(now + QUESTION_PATIENCE) };
    } else if !matches!(next.summary.state, State::Resending | State::Waiting) {
        let may_move_line = next.summary.state == State::Held || next.summary.state.shelf() == super::Shelf::Closed;
        next.detail.due = (may_move_line && next.summary.ordered().is_some()).then(|| now + LINE_PATIENCE);
    }
    if let Some(act) = &entry.act {
        note_actor(&mut next, act);
    }
    Ok((next, entry))
}

fn apply(record: &mut Record, entry: &mut HistoryEntry, event: Event) -> Result<HistoryKind, Refusal> {
    let state = record.summary.state;
    let require = |holds: bool| if holds { Ok(()) } else { Err(Refusal::WrongState(state)) };
    match event {
        Event::Marked(mark, fields) => marked(record, entry, mark, fields),
        Event::DeadLettered { reason, act } => {
            require(entry.version == 1).map_err(|_| Refusal::Known)?;
            record.summary.attempts = 1;
            fail(record, State::Failed, &reason, None, record.detail.sent_at.min(entry.at));
            (entry.detail, entry.act) = (reason, act);
            Ok(HistoryKind::Failed)
        }
        Event::Resend(act, resending) => {
            require(state.may_be_resent(resending.editing.may_duplicate))?;
            entry.act = Some(act);
            resend(record, entry, *resending)
        }
        Event::Edit(act, editing) => {
            require(state.is_at_rest())?;
            entry.act = Some(act);
            edit(record, entry, *editing)?;
            // A waiting record goes by itself, and would take the edit with it.
            record.summary.state = if state == State::Waiting { for_a_person(record) } else { state };
            Ok(HistoryKind::Edited)
        }
        Event::Archive(act) => {
            require(state.is_at_rest())?;
            (record.summary.state, entry.act) = (State::Archived, Some(act));
            Ok(HistoryKind::Archived)
        }
        Event::Restore(act) => {
            require(state == State::Archived)?;
            (record.summary.state, entry.act) = (for_a_person(record), Some(act));
            record.detail.restored = record.summary.fifo.is_some();
            Ok(HistoryKind::Restored)
        }
        Event::Note(act) if act.reason.trim().is_empty() => {
            Err(Refusal::Invalid("the note is empty; write one".into()))
        }
        Event::Note(act) => {
            entry.act = Some(act);
            Ok(HistoryKind::Note)
        }
        Event::Confirm { act, delivered } => {
            require(state.is_at_rest() || (record.summary.doubtful && state != State::Resending))?;
            entry.act = Some(act);
            confirm(record, entry, delivered)
        }
        Event::Release { due } => {
            require(state == State::Waiting)?;
            record.summary.state = State::Resending;
            record.detail.generation += 1;
            record.detail.due = Some(due);
            Ok(HistoryKind::Released)
        }
        Event::TakeTurn { due } => {
            require(state == State::Held)?;
            let Record { summary, detail } = record;
            (summary.state, detail.generation) = (State::Resending, detail.generation + 1);
            // The time that it was held does not count towards `give_up_after`.
            (detail.sent_at, detail.due) = (entry.at, Some(due));
            detail.carry.carried.clear();
            Ok(HistoryKind::Released)
        }
        Event::Stop { reason, offered } => {
            require(state == State::Held)?;
            fail(record, State::Failed, &reason, None, entry.at);
            (entry.detail, record.detail.carry.offered) = (reason, offered);
            Ok(HistoryKind::Failed)
        }
        Event::Carry { act, carried, revision } => {
            require(state == State::Held)?;
            edit(record, entry, Editing { revision: revision.map(|it| *it), may_duplicate: false })?;
            let newest = carried.last().filter(|it| act.as_ref().is_some_and(|act| act.command == it.command));
            entry.detail = newest.map(|it| format!("From {}", it.from)).unwrap_or_default();
            let kind = if newest.is_some() { HistoryKind::Carried } else { HistoryKind::Uncarried };
            (entry.act, record.detail.carry.carried) = (act, carried);
            Ok(kind)
        }
        Event::Forget(act) => {
            record.rule().ok_or_else(|| Refusal::Invalid("its group remembers no change of this record".into()))?;
            (entry.act, record.detail.carry.rule) = (Some(act), None);
            Ok(HistoryKind::Forgot)
        }
        Event::Verified { finding, words, lookup } => {
            require(record.rests_in_doubt())?;
            entry.status = lookup.as_ref().and_then(|call| call.reply.as_ref()).map(|reply| reply.status);
            entry.calls.kept.extend(lookup.map(|call| *call));
            verified(record, entry, finding, words)
        }
        Event::GiveUp => {
            require(state == State::Waiting)?;
            entry.detail = format!("Gave up retrying: {}", record.summary.latest_failure());
            fail(record, for_a_person(record), &entry.detail, record.summary.status, entry.at);
            Ok(HistoryKind::GaveUp)
        }
    }
}

fn marked(
    record: &mut Record,
    entry: &mut HistoryEntry,
    mark: &Mark,
    fields: Option<Fields>,
) -> Result<HistoryKind, Refusal> {
    let awaited = record.summary.state == State::Resending && mark.generation == record.detail.generation;
    let ending = &mark.ending;
    (entry.at, entry.status) = (ending.at, ending.status);
    (entry.detail, entry.calls) = (ending.reason.clone(), mark.calls.clone());
    if mark.calls.last_reply().is_some() {
        record.detail.reply_version = Some(entry.version);
    }
    if !awaited {
        return marked_late(record, mark);
    }

    let Record { summary, detail } = record;
    let is_return = detail.origin.is_some();
    summary.attempts += u32::from(ending.verdict != Verdict::Held);
    summary.route = mark.route.as_deref().filter(|_| !is_return).map(Into::into);
    // A late success can have added steps while this attempt was under way.
    let earlier = std::mem::replace(&mut detail.progress, mark.progress.clone());
    earlier.done.keys().for_each(|step| detail.progress.adopt(&earlier, step));
    // Without its steps, confirming the one in doubt would look like the end of the route.
    detail.progress.pin = detail.progress.pin.take().or(earlier.pin);
    if let Some(snapshot) = &mark.snapshot {
        detail.body = snapshot.reference();
        summary.fields = fields.unwrap_or_default();
    }
    detail.unrendered &= mark.snapshot.is_none() && mark.calls.kept.is_empty();
    if let Some(step) = &mark.progress.in_doubt {
        summary.doubtful = true;
        detail.doubted_step = Some(step.clone());
    }
    let (state, kind) = match ending.verdict {
        Verdict::Delivered => {
            (summary.state, summary.not_returned) = (closed_state(detail), None);
            if mark.keep_until.is_some() && entry.version == 1 {
                (summary.state, summary.status, summary.failed_at) = (State::Delivered, ending.status, ending.at);
                detail.keep_until = mark.keep_until;
            }
            detail.delivered.push(mark.generation);
            let Some((queue, id)) = detail.destination.as_deref().zip(mark.message_id()) else {
                return Ok(HistoryKind::Delivered);
            };
            entry.detail = match Recipient::of(queue) {
                to @ Recipient::Function(_) => format!("Given to {to} as request {id}"),
                to => format!("Put on {to} as message {id}"),
            };
            return Ok(HistoryKind::Returned);
        }
        Verdict::Failed if is_return => {
            entry.detail = format!("Not returned: {}", ending.reason);
            (State::Failed, HistoryKind::NotReturned)
        }
        Verdict::Failed => (State::Failed, HistoryKind::Failed),
        Verdict::Unknown => (State::Unknown, HistoryKind::Unknown),
        Verdict::Waiting => (State::Waiting, HistoryKind::Waiting),
        Verdict::Held => (State::Held, HistoryKind::Held),
    };
    detail.due = Some(mark.not_before).filter(|due| *due > ending.at);
    fail(record, state, &entry.detail, ending.status, ending.at);
    Ok(kind)
}

/// A mark for a generation that has already ended counts only for a success that nobody knew of.
fn marked_late(record: &mut Record, mark: &Mark) -> Result<HistoryKind, Refusal> {
    let Record { summary, detail } = record;
    if mark.generation > detail.generation || detail.delivered.contains(&mark.generation) {
        return Err(Refusal::Known);
    }
    if mark.ending.verdict == Verdict::Delivered {
        detail.delivered.push(mark.generation);
        summary.state = closed_state(detail);
        return Ok(HistoryKind::LateSuccess);
    }
    let still_to_run = |step: &&String| detail.progress.remaining().any(|name| name == *step);
    let same_route = mark.route.as_deref() == detail.progress.pin.as_ref().map(|pin| pin.route.as_str());
    let step = mark.progress.done.keys().find(still_to_run).filter(|_| same_route).ok_or(Refusal::Known)?;
    detail.progress.adopt(&mark.progress, step);
    Ok(HistoryKind::LateSuccess)
}

fn edit(record: &mut Record, entry: &mut HistoryEntry, editing: Editing) -> Result<(), Refusal> {
    let Record { summary, detail } = record;
    if summary.doubtful && !editing.may_duplicate {
        return Err(Refusal::Doubtful);
    }
    if let Some((revision, fields)) = editing.revision {
        (detail.body, summary.fields) = (revision.after.clone(), fields);
        // Under the old key, the service would answer for the old body.
        detail.key_generation = detail.generation + 1;
        entry.revision = Some(revision);
    }
    Ok(())
}

fn resend(record: &mut Record, entry: &mut HistoryEntry, resending: Resending) -> Result<HistoryKind, Refusal> {
    edit(record, entry, resending.editing)?;
    let Record { summary, detail } = record;
    // Its line may have moved on since it closed.
    detail.restored |= !summary.state.is_open() && summary.fifo.is_some();
    let is_replay = matches!(summary.state, State::Resolved | State::Returned | State::Delivered);
    let choices =
        [(summary.doubtful || is_replay, "knowing that it may duplicate"), (resending.out_of_order, "out of order")];
    let choices: Vec<_> = choices.into_iter().filter_map(|(made, words)| made.then_some(words)).collect();
    if !choices.is_empty() {
        entry.detail = format!("Resent {}", choices.join(", and "));
    }
    if let Some(origin) = &mut detail.origin {
        origin.returned_by = entry.act.as_ref().map(|act| act.command.clone());
    }
    detail.generation += 1;
    // The old key lets the service recognise a call that did land. In any other case it would replay the old error.
    if !summary.doubtful || is_replay {
        detail.key_generation = detail.generation;
    }
    detail.verified = Verified::default();
    (summary.state, summary.not_returned) = (State::Resending, None);
    (detail.progress, detail.destination) = (resending.progress, resending.destination);
    if is_replay {
        // The service is to get every step anew.
        detail.progress = Progress { pin: detail.progress.pin.take(), ..Progress::default() };
    }
    (detail.sent_at, detail.due) = (entry.at, Some(resending.due));
    // The person has seen what goes.
    (detail.carry.carried, detail.carry.offered) = Default::default();
    Ok(HistoryKind::Resent)
}

fn confirm(record: &mut Record, entry: &mut HistoryEntry, delivered: bool) -> Result<HistoryKind, Refusal> {
    let Record { summary, detail } = record;
    let was_doubtful = std::mem::take(&mut summary.doubtful);
    let step = detail.doubted_step.take();
    detail.progress.clear_doubt();
    if summary.state == State::Unknown {
        summary.state = State::Failed;
    }
    if !delivered {
        let nothing_to_confirm = Refusal::Invalid("it is already known not to have been delivered".into());
        return if was_doubtful { Ok(HistoryKind::ConfirmedNotDelivered) } else { Err(nothing_to_confirm) };
    }
    if let Some(step) = step {
        if !detail.progress.done.contains_key(&step) {
            detail.progress.done.insert(step.clone(), Default::default());
            detail.progress.unread.push(step.clone());
        }
        // Resolving here would drop the rest of the route.
        if detail.progress.remaining().next().is_some() && !matches!(summary.state, State::Resolved | State::Returned) {
            entry.detail = format!("Step {step} is confirmed; resend to run the remaining steps");
            let state = summary.state;
            fail(record, state, &entry.detail, None, entry.at);
            return Ok(HistoryKind::ConfirmedDelivered);
        }
    }
    summary.state = if summary.state == State::Returned || (was_doubtful && detail.origin.is_some()) {
        State::Returned
    } else {
        State::Resolved
    };
    Ok(HistoryKind::ConfirmedDelivered)
}

fn verified(
    record: &mut Record,
    entry: &mut HistoryEntry,
    finding: Finding,
    words: String,
) -> Result<HistoryKind, Refusal> {
    let Finding::Settled { landed, goes_on } = finding else {
        let detail = &mut record.detail;
        match finding {
            Finding::ForAPerson(digest) => (detail.verified.given_up, detail.due) = (Some(digest), None),
            _ if std::mem::replace(&mut detail.verified.is_unanswered, true) => return Err(Refusal::Known),
            _ => {}
        }
        entry.detail = words;
        return Ok(HistoryKind::NotVerified);
    };
    confirm(record, entry, landed)?;
    entry.detail = words;
    let Record { summary, detail } = record;
    detail.verified = Verified { retries: detail.verified.retries + u8::from(!landed), ..Verified::default() };
    if goes_on.is_some() && summary.state.is_open() {
        // Under the same key, so a service that knows keys would still recognise a call that lands after all.
        (summary.state, detail.generation, detail.due) = (State::Resending, detail.generation + 1, goes_on);
    }
    Ok(if landed { HistoryKind::VerifiedDelivered } else { HistoryKind::VerifiedNotDelivered })
}

/// nixie cannot see what a queue's consumer makes of a message, so that one is only `returned`.
fn closed_state(detail: &Detail) -> State {
    if detail.origin.is_some() { State::Returned } else { State::Resolved }
}

fn for_a_person(record: &Record) -> State {
    if record.summary.doubtful { State::Unknown } else { State::Failed }
}

fn fail(record: &mut Record, state: State, reason: &str, status: Option<u16>, at: Time) {
    let summary = &mut record.summary;
    // A dead letter's reason stays what its consumer failed on, which is what the record is grouped by.
    if record.detail.destination.is_some() {
        (summary.state, summary.not_returned) = (state, Some(one_line(reason, MAX_REASON_BYTES).as_str().into()));
        return;
    }
    summary.set_reason(reason);
    (summary.state, summary.status, summary.failed_at) = (state, status, at);
}

impl super::Summary {
    pub fn set_reason(&mut self, reason: &str) {
        self.reason = one_line(reason, MAX_REASON_BYTES).into();
        self.cause = cause_of(&self.reason).as_str().into();
    }
}

fn note_actor(record: &mut Record, act: &Act) {
    let line = one_line(&format!("{} {}", act.name, act.principal), 300);
    let known = record.summary.actors.as_deref().unwrap_or_default();
    if !known.lines().any(|each| each == line) {
        // The newest come first, so that it is the oldest who drop out of the summary. The history keeps them all.
        let all = format!("{line}\n{known}");
        record.summary.actors = Some(all[..all.floor_char_boundary(MAX_ACTORS_BYTES)].into());
    }
}
