//! Watching and steering bulk work.

use nixie_core::command::Control;
use nixie_core::job::{JobState, JobSummary, Stopped};
use nixie_core::query::quote;
use nixie_core::text::{count, thousands};

use super::confirm::{Confirm, Question};
use super::event::Deed;
use super::polls::renew;
use super::{App, Tone};

/// `38 delivered, 2 failed`.
pub fn results(job: &JobSummary) -> String {
    let counts = [(job.failed.total(), "failed"), (job.skipped.total(), "skipped")];
    let counts = [(job.succeeded, job.success_word())].into_iter().chain(counts.into_iter().filter(|(n, _)| *n > 0));
    counts.map(|(number, word)| format!("{} {word}", thousands(number))).collect::<Vec<_>>().join(", ")
}

/// `paused by someone`, or `paused: ` and what went wrong.
pub fn halt(job: &JobSummary) -> String {
    match &job.stopped {
        Some(by @ Stopped::By(_)) => format!("{} {by}", job.state),
        Some(Stopped::Canary(why)) => format!("{}: one of its first records was not delivered: {why}", job.state),
        _ => format!("{}: {}", job.state, job.why),
    }
}

impl App {
    pub(crate) fn job_position(&self) -> usize {
        self.jobs.iter().position(|job| Some(&job.id) == self.job_cursor.as_ref()).unwrap_or(0)
    }

    pub(crate) fn selected_job(&self) -> Option<&JobSummary> {
        self.jobs.get(self.job_position())
    }

    /// Says whether anything changed.
    pub(super) fn jobs_polled(&mut self, jobs: Vec<JobSummary>, is_first: bool) -> bool {
        let identity = self.setup.identity.clone();
        for job in jobs.iter().rev().filter(|job| job.act.name == identity) {
            let before = self.jobs.iter().find(|known| known.id == job.id).map(|known| known.state);
            if is_first {
                self.remember_reason(&job.act.reason);
            } else if before.is_none_or(|before| before == JobState::Running) {
                let tone = if job.failed.total() > 0 { Tone::Bad } else { Tone::Good };
                match job.state {
                    JobState::Done => self.notify(tone, format!("The job is done: {}.", results(job))),
                    JobState::Paused => self.notify(tone, format!("The job is {}", halt(job))),
                    JobState::Running | JobState::Cancelled => {}
                }
            }
        }
        renew(&mut self.jobs, jobs)
    }

    pub(super) fn pause_job(&mut self) {
        let Some(job) = self.selected_job() else { return };
        match job.state {
            JobState::Running => self.perform(Deed::ControlJob(job.id.clone(), Control::Pause), String::new()),
            JobState::Paused => self.confirm_control(Control::Resume, "Resume", "will be worked on"),
            state => self.notify(Tone::Advice, format!("The job is already {state}.")),
        }
    }

    pub(super) fn cancel_job(&mut self) {
        match self.selected_job().map(|job| job.state) {
            Some(JobState::Running | JobState::Paused) => {
                self.confirm_control(Control::Cancel, "End", "will stay open")
            }
            Some(state) => self.notify(Tone::Advice, format!("The job is already {state}.")),
            None => {}
        }
    }

    fn confirm_control(&mut self, control: Control, verb: &str, fate: &str) {
        let Some(job) = self.selected_job() else { return };
        let explanation = format!("The {} that it has not reached {fate}.", count(job.not_reached(), "record"));
        let deed = Some(Deed::ControlJob(job.id.clone(), control));
        let confirm = Confirm::new(format!("{verb} this job?"), &explanation, &format!("{verb} the job"), deed);
        self.confirm(confirm.asking(Question::Reason, "", false));
    }

    pub(super) fn show_job_problems(&mut self) {
        let examples =
            self.selected_job().into_iter().flat_map(|job| job.failed.0.values().chain(job.skipped.0.values()));
        let ids: Vec<_> = examples.map(|example| quote(&example.id)).collect();
        if !ids.is_empty() {
            self.show_records(&format!("id:{}", ids.join(",")));
        }
    }
}
