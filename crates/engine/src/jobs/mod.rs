//! Carries a job on. Its command stays in the queue as its driver, and does a short slice of work each time it is received.

mod targets;
mod watch;

use std::time::Duration;

use nixie_core::action::command::Target;
use nixie_core::job::{InFlight, Job, MAX_IN_FLIGHT_BYTES, PAGE_TARGETS, STALE_AFTER};
use nixie_core::time::MINUTE;

use crate::commands::Actor;
use crate::fault::{Fault, Result};
use crate::runtime::retry::Halt;
use crate::store::Store;

/// Short, so that a single repair never waits long behind a job, even where one invocation runs at a time.
const SLICE: Duration = Duration::from_millis(1500);
const BETWEEN_ROUNDS: Duration = Duration::from_millis(100);

/// The page of the frozen list that the cursor is in.
#[derive(Default)]
struct OpenPage(Option<(usize, Vec<Target>)>);

pub struct Driver<'a> {
    pub actor: &'a Actor<'a>,
    pub store: &'a Store,
}

impl Driver<'_> {
    pub async fn drive(&self, id: &str, driver: &str) -> Result<(), Halt> {
        let slice_end = self.store.now() + SLICE;
        let (mut page, mut has_looked) = (OpenPage::default(), false);
        loop {
            let job = self
                .store
                .job(id)
                .await?
                .filter(|job| job.value.work.driver == driver && !job.value.summary.is_still());
            let Some(mut job) = job else { return Ok(()) };
            let before = job.value.clone();
            if before.summary.returns && !std::mem::replace(&mut has_looked, true) {
                self.look_for_bounces(&mut job.value).await?;
            }
            let moved = self.move_targets(&mut job.value).await;
            let admitted = if moved.is_ok() { self.take_more(&mut job.value, &mut page).await? } else { 0 };
            // A sweep's time is added, as it is for a job at rest.
            if self.actor.config.retention.is_some_and(|kept| before.summary.act.at + kept + MINUTE < self.store.now())
            {
                job.value.forget();
            }
            let idle_for = self.store.now().since(before.summary.changed_at);
            if job.value != before || idle_for > STALE_AFTER / 3 {
                // If someone else wrote first, the next round finds the same results again.
                self.store.save_job(&mut job, Vec::new()).await?;
            }
            moved?;
            if admitted == 0 && !job.value.summary.is_still() {
                // Nothing has moved for a while, so the route is probably down. Waiting in the queue is free.
                let only_watches = job.value.summary.watching_until.is_some() && job.value.work.in_flight.is_empty();
                if only_watches || (job.value == before && idle_for > SLICE * 2) {
                    return Err(Halt::Wait(Duration::from_secs(2)));
                }
                tokio::time::sleep(BETWEEN_ROUNDS).await;
            }
            if self.store.now() >= slice_end {
                return Err(Halt::Wait(Duration::ZERO));
            }
        }
    }

    /// Moves the cursor. The targets are acted on only in the next round, after this has been written.
    async fn take_more(&self, job: &mut Job, page: &mut OpenPage) -> Result<usize> {
        let admitted = job.admit(self.store.now());
        let mut bytes: usize = job.work.in_flight.iter().map(|flight| flight.target.size()).sum();
        for taken in 0..admitted {
            if bytes > MAX_IN_FLIGHT_BYTES {
                return Ok(taken);
            }
            let (index, offset) = (job.summary.reached / PAGE_TARGETS, job.summary.reached % PAGE_TARGETS);
            let targets = match &mut page.0 {
                Some((open, targets)) if *open == index => targets,
                other => {
                    &mut other.insert((index, read_page(&self.store.text_in_bucket(&job.work.pages[index]).await?)?)).1
                }
            };
            bytes += targets[offset].size();
            job.work.in_flight.push(InFlight { target: targets[offset].clone(), started: false });
            job.summary.reached += 1;
        }
        Ok(admitted)
    }
}

pub fn read_page(json: &str) -> Result<Vec<Target>> {
    serde_json::from_str(json).map_err(|_| Fault::invalid("the job's list cannot be read"))
}
