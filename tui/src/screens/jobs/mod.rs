//! Watching and steering bulk work.

pub mod view;

use nixie_core::action::command::Control;
use nixie_core::job::{JobState, JobSummary};
use nixie_core::query::quote;
use nixie_core::text::count;

use crate::app::keys::Command;
use crate::app::{Operation, Shared, Step, Tone};
use crate::dialogs::confirm::{Confirm, Question};

#[derive(Default)]
pub struct Jobs {
    /// A job's id. With none, the cursor stays on the newest.
    cursor: Option<String>,
}

impl Jobs {
    pub fn position(&self, shared: &Shared) -> usize {
        shared.stack.jobs.iter().position(|job| Some(&job.id) == self.cursor.as_ref()).unwrap_or(0)
    }

    fn selected<'a>(&self, shared: &'a Shared) -> Option<&'a JobSummary> {
        shared.stack.jobs.get(self.position(shared))
    }

    pub fn run(&mut self, command: Command, page: usize, shared: &mut Shared) {
        let Some(job) = self.selected(shared) else { return };
        match (command, job.state) {
            (Command::Move(motion), _) => {
                let jobs = &shared.stack.jobs;
                self.cursor = jobs.get(motion.apply(self.position(shared), jobs.len(), page)).map(|job| job.id.clone());
            }
            (Command::Enter, _) if self.applies(command, shared) => {
                let ids: Vec<_> = job.failed.0.values().chain(job.skipped.0.values()).map(|it| quote(&it.id)).collect();
                shared.show_records(&format!("id:{}", ids.join(",")));
            }
            (Command::Pause, JobState::Running) => {
                shared.step(Step::Perform(
                    Box::new(Operation::ControlJob(job.id.clone(), Control::Pause)),
                    String::new(),
                ));
            }
            (Command::Pause, JobState::Paused) => {
                shared.open(confirm(job, Control::Resume, "Resume", "will be worked on"))
            }
            (Command::CancelJob, JobState::Running | JobState::Paused) => {
                shared.open(confirm(job, Control::Cancel, "End", "will stay open"));
            }
            (Command::Pause | Command::CancelJob, state) => {
                shared.notify(Tone::Advice, format!("The job is already {state}."))
            }
            _ => {}
        }
    }

    pub fn applies(&self, command: Command, shared: &Shared) -> bool {
        let Some(job) = self.selected(shared) else { return command == Command::Back };
        match command {
            Command::Pause | Command::CancelJob => matches!(job.state, JobState::Running | JobState::Paused),
            Command::Enter => job.failed.total() + job.skipped.total() > 0,
            _ => true,
        }
    }

    pub fn hint(&self, command: Command, shared: &Shared) -> Option<&'static str> {
        (command == Command::Pause && self.selected(shared)?.state == JobState::Paused).then_some("resume")
    }
}

fn confirm(job: &JobSummary, control: Control, verb: &str, fate: &str) -> Confirm {
    let explanation = format!("The {} that it has not reached {fate}.", count(job.not_reached(), "record"));
    let operation = Some(Operation::ControlJob(job.id.clone(), control));
    Confirm::new(format!("{verb} this job?"), &explanation, &format!("{verb} the job"), operation).asking(
        Question::Reason,
        "",
        false,
    )
}
