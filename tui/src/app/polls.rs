//! When to read the config, routes, jobs and quarantine again, and what to do with each report.

use std::time::Duration;

use nixie_core::job::JobState;
use nixie_core::time::Time;

use super::event::{Report, Request, Topic};
use super::{App, Tab};

const TOPICS: [Topic; 5] = [Topic::Config, Topic::Routes, Topic::SendQueue, Topic::Jobs, Topic::Quarantine];

#[derive(Default)]
struct Poll {
    /// `None` when it is wanted at once.
    asked_at: Option<Time>,
    is_busy: bool,
    has_answered: bool,
    error: Option<String>,
}

#[derive(Default)]
pub struct Polls([Poll; TOPICS.len()]);

impl Polls {
    pub fn hurry(&mut self, topic: Topic) {
        self.0[topic as usize].asked_at = None;
    }

    pub fn hurry_all(&mut self) {
        TOPICS.into_iter().for_each(|topic| self.hurry(topic));
    }

    pub fn error(&self, topic: Topic) -> Option<&str> {
        self.0[topic as usize].error.as_deref()
    }

    pub fn has_answered(&self, topic: Topic) -> bool {
        self.0[topic as usize].has_answered
    }
}

impl App {
    fn interval(&self, topic: Topic) -> Duration {
        let is_running = self.jobs.iter().any(|job| job.state == JobState::Running);
        Duration::from_secs(match topic {
            Topic::Config if self.config_version.is_none() => 2,
            Topic::Routes | Topic::SendQueue if self.tab == Tab::Overview => 2,
            Topic::Jobs if self.tab == Tab::Jobs && is_running => 1,
            Topic::Jobs if self.tab == Tab::Jobs || is_running => 3,
            Topic::Routes => 5,
            Topic::Config | Topic::Jobs => 30,
            Topic::SendQueue | Topic::Quarantine => 300,
        })
    }

    pub(super) fn poll(&mut self) {
        for topic in TOPICS {
            let interval = self.interval(topic);
            let poll = &mut self.polls.0[topic as usize];
            if !poll.is_busy && poll.asked_at.is_none_or(|at| self.now >= at + interval || self.now < at) {
                (poll.asked_at, poll.is_busy) = (Some(self.now), true);
                self.ask(Request::Poll(topic, self.config.clone()));
            }
        }
    }

    pub(super) fn polled(&mut self, topic: Topic, report: Result<Report, String>) {
        let poll = &mut self.polls.0[topic as usize];
        poll.is_busy = false;
        let first = renew(&mut poll.has_answered, true) | renew(&mut poll.error, report.as_ref().err().cloned());
        let is_news = match report {
            Err(_) => false,
            Ok(Report::Config(config)) => {
                let is_new = renew(&mut self.config_version, Some(config.version));
                if is_new {
                    self.config = config;
                    self.opened.ask_again();
                    self.polls.hurry(Topic::Routes);
                }
                is_new
            }
            Ok(Report::Routes(routes)) => renew(&mut self.routes, routes),
            Ok(Report::SendQueue(depth)) => renew(&mut self.send_queue, Some(depth)) && self.tab == Tab::Overview,
            Ok(Report::Jobs(jobs)) => self.jobs_polled(jobs, first),
            Ok(Report::Quarantine(keys)) => renew(&mut self.quarantined, keys),
        };
        self.is_stale |= first || is_news;
    }
}

/// Says whether the value changed.
pub fn renew<T: PartialEq>(kept: &mut T, new: T) -> bool {
    std::mem::replace(kept, new) != *kept
}
