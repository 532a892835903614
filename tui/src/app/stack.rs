//! What is known of the stack besides its records, and when to read each part again.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use nixie_core::config::Config;
use nixie_core::delivery::traffic::Traffic;
use nixie_core::job::{JobState, JobSummary};
use nixie_core::time::Time;
use nixie_engine::operator::{Result, RouteStatus, Update};

use super::{Report, Request, Shared, Tab, Tone, Topic};
use crate::present::words;

const TOPICS: [Topic; 7] =
    [Topic::Config, Topic::Routes, Topic::SendQueue, Topic::Jobs, Topic::Quarantine, Topic::Unreadable, Topic::Traffic];

#[derive(Default)]
pub struct Stack {
    pub config: Arc<Config>,
    pub has_config: bool,
    pub routes: Vec<RouteStatus>,
    pub traffic: BTreeMap<String, Traffic>,
    pub send_queue: Option<usize>,
    pub jobs: Vec<JobSummary>,
    pub quarantined: Vec<String>,
    /// How many records and jobs only a newer nixie can read.
    pub unreadable: usize,
    /// Every open record has come.
    pub is_loaded: bool,
    /// Why the feed is not getting through.
    pub offline: Option<String>,
    polls: [Poll; TOPICS.len()],
}

#[derive(Default)]
struct Poll {
    /// `None` when it is wanted at once.
    asked_at: Option<Time>,
    is_busy: bool,
    has_answered: bool,
    error: Option<String>,
}

impl Stack {
    pub fn hurry(&mut self, topic: Topic) {
        self.polls[topic as usize].asked_at = None;
    }

    pub fn error(&self, topic: Topic) -> Option<&str> {
        self.polls[topic as usize].error.as_deref()
    }

    pub fn has_answered(&self, topic: Topic) -> bool {
        self.polls[topic as usize].has_answered
    }

    fn interval(&self, topic: Topic, tab: Tab) -> Duration {
        let is_running = self.jobs.iter().any(|job| job.state == JobState::Running);
        Duration::from_secs(match topic {
            Topic::Config if !self.has_config => 2,
            Topic::Routes | Topic::SendQueue if tab == Tab::Overview => 2,
            Topic::Jobs if tab == Tab::Jobs && is_running => 1,
            Topic::Jobs if tab == Tab::Jobs || is_running => 3,
            Topic::Unreadable => 2,
            Topic::Traffic if tab == Tab::Overview => 3,
            Topic::Routes => 5,
            Topic::Config | Topic::Jobs => 30,
            Topic::SendQueue | Topic::Traffic | Topic::Quarantine => 300,
        })
    }
}

impl Shared {
    pub fn read_all_again(&mut self) {
        TOPICS.into_iter().for_each(|topic| self.stack.hurry(topic));
        self.opened.ask_again();
    }

    pub(super) fn fed(&mut self, update: Result<Update>) -> Option<Update> {
        let update = self.explained(update);
        if renew(&mut self.stack.offline, update.as_ref().err().cloned()) {
            self.is_stale = true;
            if update.is_ok() {
                self.read_all_again();
            }
        }
        if let Ok(Update::Complete) = update {
            (self.stack.is_loaded, self.is_stale) = (true, true);
        }
        update.ok()
    }

    pub(super) fn poll(&mut self, tab: Tab) {
        for topic in TOPICS {
            let interval = self.stack.interval(topic, tab);
            let poll = &mut self.stack.polls[topic as usize];
            if !poll.is_busy && poll.asked_at.is_none_or(|at| self.now >= at + interval || self.now < at) {
                (poll.asked_at, poll.is_busy) = (Some(self.now), true);
                let config = self.stack.config.clone();
                self.ask(|_| Request::Poll(topic, config));
            }
        }
    }

    pub(super) fn polled(&mut self, topic: Topic, report: Result<Report>, tab: Tab) {
        let (report, stack) = (self.explained(report), &mut self.stack);
        let poll = &mut stack.polls[topic as usize];
        poll.is_busy = false;
        let first = renew(&mut poll.has_answered, true) | renew(&mut poll.error, report.as_ref().err().cloned());
        let is_news = match report {
            Ok(Report::Config(config)) if !stack.has_config || config.version != stack.config.version => {
                (stack.config, stack.has_config) = (config, true);
                stack.hurry(Topic::Routes);
                self.opened.ask_again();
                true
            }
            Ok(Report::Config(_)) | Err(_) => false,
            Ok(Report::Routes(routes)) => renew(&mut stack.routes, routes),
            Ok(Report::SendQueue(depth)) => renew(&mut stack.send_queue, Some(depth)) && tab == Tab::Overview,
            Ok(Report::Traffic(traffic)) => renew(&mut stack.traffic, traffic) && tab == Tab::Overview,
            Ok(Report::Jobs(jobs)) => self.jobs_polled(jobs, first),
            Ok(Report::Quarantine(keys)) => renew(&mut stack.quarantined, keys),
            Ok(Report::Unreadable(number)) => renew(&mut stack.unreadable, number),
        };
        self.is_stale |= first || is_news;
    }

    /// Says whether anything changed.
    fn jobs_polled(&mut self, jobs: Vec<JobSummary>, is_first: bool) -> bool {
        let identity = self.setup.identity.clone();
        for job in jobs.iter().rev().filter(|job| job.act.name == identity) {
            let before = self.stack.jobs.iter().find(|known| known.id == job.id).map(|known| known.state);
            if is_first {
                self.operations.remember_reason(&job.act.reason);
            } else if before.is_none_or(|before| before == JobState::Running) {
                let tone = if job.failed.total() > 0 { Tone::Bad } else { Tone::Good };
                match job.state {
                    JobState::Done => self.notify(tone, format!("The job is done: {}.", words::results(job))),
                    JobState::Paused => self.notify(tone, format!("The job is {}", words::halt(job))),
                    JobState::Running | JobState::Cancelled => {}
                }
            }
        }
        renew(&mut self.stack.jobs, jobs)
    }
}

/// Says whether the value changed.
fn renew<T: PartialEq>(kept: &mut T, new: T) -> bool {
    std::mem::replace(kept, new) != *kept
}
