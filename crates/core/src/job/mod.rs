//! Bulk work: a frozen list of records, one cursor, and the pacing that keeps a bad repair from reaching them all.

mod tally;
mod watch;

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::tally::{Example, Tally};
pub use self::watch::{Watch, patience};
use crate::action::command::{Action, Control, Pace, Plan, Target};
use crate::record::{Act, HistoryEntry, HistoryKind, Refusal};
use crate::text::{count, one_line};
use crate::time::Time;
use crate::wire::content::Stored;
use crate::wire::format::is_default;

/// The frozen list is stored in pages of this many, so that a job reads only the part that it has reached.
pub const PAGE_TARGETS: usize = 5000;
pub const MAX_TARGETS: usize = 2_000_000;
const MAX_IN_FLIGHT: usize = 400;
/// Targets in flight are kept in the job's item, with their own values.
pub const MAX_TARGET_BYTES: usize = 16 << 10;
pub const MAX_IN_FLIGHT_BYTES: usize = 150 << 10;
/// A job pauses itself when this many of its last `RECENT` resends have failed.
const FAILURES_TO_PAUSE: u32 = 5;
const RECENT: u32 = 50;
const MAX_INTERRUPTED: usize = 100;
const MAX_HELD_GROUPS: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobState {
    Running,
    Paused,
    Cancelled,
    Done,
}

impl fmt::Display for JobState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            JobState::Running => "running",
            JobState::Paused => "paused",
            JobState::Cancelled => "cancelled",
            JobState::Done => "done",
        })
    }
}

/// Who or what paused or cancelled a job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Stopped {
    #[error("by {0}")]
    By(String),
    #[error("a canary was not delivered: {0}")]
    Canary(String),
    #[error("{} were not delivered: {reason}", count(*.failures, "recent resend"))]
    Failures { failures: usize, reason: String },
    #[error("{0}")]
    Queue(String),
    #[error("{MAX_HELD_GROUPS} FIFO groups could not be returned")]
    HeldGroups,
    #[error("{} came back to the dead-letter queue", count(*.0, "returned message"))]
    Bounced(usize),
}

/// What lists of jobs show.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobSummary {
    pub id: String,
    pub verb: String,
    pub description: String,
    pub act: Act,
    pub pace: Pace,
    pub state: JobState,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stopped: Option<Stopped>,
    /// `stopped` in words, which is all that format 1 has.
    #[serde(default, skip_serializing_if = "is_default")]
    pub why: String,
    pub changed_at: Time,
    pub total: usize,
    /// The cursor: how many targets have been taken from the list.
    pub reached: usize,
    /// How many of those are untouched, and wait for the job to be resumed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub put_back: usize,
    /// Delivered or returned; for other work, simply done.
    pub succeeded: usize,
    /// It has dead letters, which are returned and not delivered.
    #[serde(default, skip_serializing_if = "is_default")]
    pub returns: bool,
    /// How many of those have been dead-lettered again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bounced: usize,
    /// It waits to see whether its canaries come back, until then at the latest.
    #[serde(default, skip_serializing_if = "is_default")]
    pub watching_until: Option<Time>,
    /// nixie could not see some canary come back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unwatched: bool,
    pub failed: Tally,
    pub skipped: Tally,
}

impl JobSummary {
    pub fn settled(&self) -> usize {
        self.succeeded + self.failed.total() + self.skipped.total()
    }

    /// Nothing more will happen unless a person asks.
    pub fn is_still(&self) -> bool {
        self.state != JobState::Running && self.settled() + self.put_back == self.reached
    }

    pub fn has_ended(&self) -> bool {
        self.is_still() && self.state != JobState::Paused
    }

    pub fn in_flight(&self) -> usize {
        self.reached - self.settled() - self.put_back
    }

    pub fn not_reached(&self) -> usize {
        self.total - self.reached + self.put_back
    }

    fn set_state(&mut self, state: JobState, stopped: Option<Stopped>) {
        self.why = stopped.as_ref().map(Stopped::to_string).unwrap_or_default();
        (self.state, self.stopped, self.watching_until) = (state, stopped, None);
    }

    pub fn success_word(&self) -> &'static str {
        match &*self.verb {
            "resend" | "repair" if self.returns => "returned",
            "resend" | "repair" => "delivered",
            _ => "done",
        }
    }
}

/// A target that the cursor has passed and that has no result yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InFlight {
    #[serde(flatten)]
    pub target: Target,
    /// The resend is written and its ticket is known to be on the queue.
    #[serde(default, skip_serializing_if = "is_default")]
    pub started: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Settled {
    Succeeded,
    /// The service did not take it.
    Failed(String),
    /// A crash or a lost reply from AWS left it in doubt.
    Interrupted(String),
    /// Its queue did not take it. This says nothing about the rest of the job, so it pauses nothing.
    NotReturned(Refusal),
    Skipped(Refusal),
}

impl Settled {
    /// The result of a resend, if this entry of its record's history ended it.
    pub fn by(entry: &HistoryEntry, is_return: bool) -> Option<Settled> {
        let why = entry.detail.clone();
        let was_cut_off = is_return || entry.calls.kept.last().is_some_and(|call| call.interrupted);
        Some(match entry.kind {
            HistoryKind::Delivered | HistoryKind::Returned => Settled::Succeeded,
            HistoryKind::NotReturned => Settled::NotReturned(Refusal::Invalid(why)),
            HistoryKind::Unknown if was_cut_off => Settled::Interrupted(why),
            HistoryKind::Failed | HistoryKind::Unknown | HistoryKind::Waiting => Settled::Failed(why),
            _ => return None,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobWork {
    pub action: Action,
    pub pages: Vec<Stored>,
    /// The command whose queue message carries the job on. Any other that tries is dropped.
    pub driver: String,
    pub in_flight: Vec<InFlight>,
    /// Deliveries since it was started or resumed.
    pub proven: usize,
    /// A bit for each recent result, set for a failure.
    pub recent: u64,
    /// The rate has been used up to here, in microseconds since the epoch.
    pub paced_to: i64,
    /// FIFO groups with a message that could not go back. Their later messages stay too, to keep the order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub held_groups: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub watch: Watch,
    /// How many had come back when it was last resumed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bounced_before: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub summary: JobSummary,
    pub work: JobWork,
}

impl Job {
    /// The job takes its command's id, and that command is its first driver.
    pub fn new(plan: &Plan, pages: Vec<Stored>, act: &Act) -> Job {
        let summary = JobSummary {
            id: act.command.clone(),
            verb: plan.action.verb().into(),
            description: one_line(&plan.description, 400),
            act: act.clone(),
            pace: plan.pace,
            state: JobState::Running,
            stopped: None,
            why: String::new(),
            changed_at: act.at,
            total: plan.total,
            reached: 0,
            put_back: 0,
            succeeded: 0,
            returns: false,
            bounced: 0,
            watching_until: None,
            unwatched: false,
            failed: Tally::default(),
            skipped: Tally::default(),
        };
        let work = JobWork {
            action: plan.action.clone(),
            pages,
            driver: act.command.clone(),
            in_flight: Vec::new(),
            proven: 0,
            recent: 0,
            paced_to: 0,
            held_groups: BTreeSet::new(),
            watch: Watch::default(),
            bounced_before: 0,
        };
        Job { summary, work }
    }

    /// How many more targets may be taken now. Taking them spends the rate.
    pub fn admit(&mut self, now: Time) -> usize {
        let Job { summary, work } = self;
        if summary.state != JobState::Running {
            return 0;
        }
        let left = summary.total - summary.reached;
        if !matches!(work.action, Action::Resend(_)) {
            return left.min(MAX_IN_FLIGHT.saturating_sub(work.in_flight.len()));
        }
        let Pace { rate, canaries } = summary.pace;
        let window = match canaries.saturating_sub(work.proven) {
            0 if summary.watching_until.is_some() => 0,
            0 => (work.proven * 2).max(5).min(((rate * 4.0) as usize).clamp(5, MAX_IN_FLIGHT)),
            canaries_left => canaries_left,
        };
        // Unused rate is saved up for one second at most, so a stall is not followed by a flood.
        let (now, interval) = (now.0 * 1000, (1e6 / rate).ceil() as i64);
        let from = work.paced_to.max(now - interval.max(1_000_000));
        let admitted =
            left.min(window.saturating_sub(work.in_flight.len())).min(((now - from).max(0) / interval) as usize);
        if admitted > 0 {
            work.paced_to = from + admitted as i64 * interval;
        }
        admitted
    }

    pub fn settle(&mut self, id: &str, result: &Settled) {
        let Job { summary, work } = self;
        match result {
            Settled::Succeeded => {
                summary.succeeded += 1;
                work.proven += 1;
                work.recent <<= 1;
            }
            Settled::Skipped(why) => summary.skipped.add(id, why),
            Settled::NotReturned(why) => summary.failed.add(id, why),
            // One crash cuts off a whole batch, and says nothing against the repair or the service.
            Settled::Interrupted(why)
                if work.proven >= summary.pace.canaries && summary.failed.total() < MAX_INTERRUPTED =>
            {
                summary.failed.add(id, &Refusal::Invalid(why.clone()));
            }
            Settled::Failed(why) | Settled::Interrupted(why) => {
                summary.failed.add(id, &Refusal::Invalid(why.clone()));
                work.recent = work.recent << 1 | 1;
                let failures = (work.recent & ((1 << RECENT) - 1)).count_ones();
                let canary = work.proven < summary.pace.canaries;
                if summary.state == JobState::Running && (canary || failures >= FAILURES_TO_PAUSE) {
                    let (failures, reason) = (failures as usize, why.clone());
                    let stopped = if canary { Stopped::Canary(reason) } else { Stopped::Failures { failures, reason } };
                    summary.set_state(JobState::Paused, Some(stopped));
                }
            }
        }
        if summary.settled() == summary.total && summary.state != JobState::Cancelled {
            summary.set_state(JobState::Done, None);
        }
    }

    /// Ends the job if there are too many to remember.
    pub fn hold_group(&mut self, group: String) {
        self.work.held_groups.insert(group);
        if self.work.held_groups.len() >= MAX_HELD_GROUPS && self.summary.state == JobState::Running {
            self.summary.set_state(JobState::Cancelled, Some(Stopped::HeldGroups));
        }
    }

    /// The one queue that the job sends to cannot be used, so `untouched` of its targets wait for a person.
    pub fn pause_for_queue(&mut self, why: &str, untouched: usize) {
        self.summary.put_back = untouched;
        if self.summary.state == JobState::Running {
            self.summary.set_state(JobState::Paused, Some(Stopped::Queue(one_line(why, 300))));
        }
    }

    /// Drops all that can quote a body or a reply. A job that can still be resumed keeps the values that it sets.
    pub fn forget(&mut self) {
        let Job { summary, work } = self;
        summary.description = count(summary.total, "record");
        summary.failed.forget();
        summary.skipped.forget();
        if matches!(summary.stopped, None | Some(Stopped::Canary(_) | Stopped::Failures { .. })) {
            (summary.stopped, summary.why) = Default::default();
        }
        let has_ended = summary.has_ended();
        if let Some(options) = work.action.options_mut().filter(|_| has_ended) {
            (options.set, options.attributes) = Default::default();
        }
    }

    pub fn control(&mut self, control: Control, act: &Act) -> Result<(), String> {
        let Job { summary, work } = self;
        let state = match (control, summary.state) {
            (Control::Pause, JobState::Running) => JobState::Paused,
            (Control::Cancel, JobState::Running | JobState::Paused) => JobState::Cancelled,
            (Control::Resume, JobState::Paused) => {
                // Whatever paused it may still be there, so it starts again with canaries.
                (work.proven, work.recent, work.watch, work.bounced_before) = (0, 0, Watch::default(), summary.bounced);
                JobState::Running
            }
            (_, state) => return Err(format!("the job is already {state}")),
        };
        summary.set_state(state, (control != Control::Resume).then(|| Stopped::By(act.who())));
        summary.put_back = 0;
        work.driver = act.command.clone();
        Ok(())
    }
}

/// How long a job may go without a write before the sweep gives it a new driver.
pub const STALE_AFTER: Duration = Duration::from_secs(90);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::action::command::Resend;

    fn job(total: usize, rate: f64) -> Job {
        let action = Action::Resend(Resend::default());
        let plan = Plan { action, description: String::new(), total, pages: vec![], pace: Pace { rate, canaries: 5 } };
        Job::new(&plan, vec![], &Act::default())
    }

    /// Takes what the job admits at `second`, and settles it all at once.
    fn round(job: &mut Job, second: i64, result: Settled) -> usize {
        let admitted = job.admit(Time(second * 1000));
        job.summary.reached += admitted;
        (0..admitted).for_each(|_| job.settle("m", &result));
        admitted
    }

    #[test]
    fn it_ramps_from_the_canaries_up_to_the_rate() {
        let mut job = job(1000, 50.0);
        let rounds: Vec<_> = (1..=5).map(|second| round(&mut job, second, Settled::Succeeded)).collect();
        assert_eq!(rounds, [5, 10, 30, 50, 50]);
        assert_eq!(job.admit(Time(5000)), 0);
    }

    #[test]
    fn skipped_records_prove_nothing_and_a_failed_canary_pauses() {
        let mut job = job(300, 50.0);
        assert_eq!(round(&mut job, 1, Settled::Skipped(Refusal::Doubtful)), 5);
        assert_eq!(round(&mut job, 2, Settled::Failed("taken".into())), 5);
        assert_eq!((job.summary.state, job.admit(Time(9000))), (JobState::Paused, 0));
        assert_eq!(job.summary.why, "a canary was not delivered: taken");
    }

    #[test]
    fn failures_that_return_pause_it_and_resuming_starts_with_canaries() {
        let mut job = job(300, 50.0);
        round(&mut job, 1, Settled::Succeeded);
        round(&mut job, 2, Settled::Failed("taken".into()));
        assert_eq!(job.summary.state, JobState::Paused);
        job.control(Control::Resume, &Act::default()).unwrap();
        assert_eq!(job.admit(Time(9000)), 5);
    }

    #[test]
    fn a_job_with_nothing_left_is_done_even_if_it_all_failed() {
        let mut job = job(3, 0.5);
        assert_eq!(round(&mut job, 2, Settled::Succeeded), 1);
        assert_eq!(round(&mut job, 3, Settled::Succeeded), 0);
        job.summary.pace.rate = 10.0;
        round(&mut job, 4, Settled::Failed("taken".into()));
        assert_eq!((job.summary.state, job.summary.failed.total()), (JobState::Done, 2));
    }
}
