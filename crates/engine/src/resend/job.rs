//! Carries a job on. Its command stays in the queue as its driver, and does a short slice of work each time it is received.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use nixie_core::command::{Control, Plan, Target};
use nixie_core::content::Stored;
use nixie_core::job::{Flight, Job, MAX_TARGETS, PAGE_TARGETS, STALE_AFTER};
use nixie_core::record::{Act, Refusal};
use nixie_core::text::thousands;
use nixie_core::time::MINUTE;

use super::{Work, raced};
use crate::fault::{Fault, FaultKind, Result};
use crate::retry::Halt;
use crate::store::Stamped;

/// Short, so that a single repair never waits long behind a job, even where one invocation runs at a time.
const SLICE: Duration = Duration::from_millis(1500);
const BETWEEN_ROUNDS: Duration = Duration::from_millis(100);
/// The action is rewritten with the job on every round.
const MAX_ACTION_BYTES: usize = 64 * 1024;

/// The page of the frozen list that the cursor is in.
#[derive(Default)]
struct OpenPage(Option<(usize, Vec<Target>)>);

impl Work<'_> {
    pub(super) async fn start_job(&self, plan: &Plan, act: &Act) -> Result<(), Halt> {
        if let Some(queue) = plan.action.resend().and_then(|resend| resend.to.as_ref())
            && let Some(problem) = self.reader().queue_problem(queue).await?
        {
            return self.refuse(act, Refusal::Queue(problem)).await;
        }
        let pages = match self.freeze(plan, &act.command).await {
            Err(fault) if fault.kind == FaultKind::Invalid => {
                return self.refuse(act, Refusal::Invalid(fault.message)).await;
            }
            pages => pages?,
        };
        let mut job = Stamped::unwritten(Job::new(plan, pages, act));
        let what = format!(
            "started job {}: {} {}",
            act.command,
            plan.action.verb(),
            nixie_core::text::count(plan.total, "record")
        );
        if !self.store.save_job(&mut job, self.store.logged(what, act)).await? {
            return Err(raced());
        }
        self.drive(&act.command, &act.command).await
    }

    /// Copies the list to where operators cannot write and nothing expires.
    async fn freeze(&self, plan: &Plan, job: &str) -> Result<Vec<Stored>> {
        plan.pace.check().map_err(Fault::invalid)?;
        if !(1..=MAX_TARGETS).contains(&plan.total) || plan.pages.len() != plan.total.div_ceil(PAGE_TARGETS) {
            return Err(Fault::invalid(format!(
                "a job takes from 1 to {} records; narrow the query",
                thousands(MAX_TARGETS)
            )));
        }
        if plan.action.edit().is_some_and(|edit| edit.body.is_some()) {
            return Err(Fault::invalid("a whole body can replace only one record's; set fields or paths instead"));
        }
        if nixie_core::format::encode(&plan.action).len() > MAX_ACTION_BYTES {
            return Err(Fault::invalid(
                "the values that a job sets must fit 64 KiB; repair these records one at a time",
            ));
        }
        let copy = async |index: usize| {
            let json = self.store.unpack(&plan.pages[index]).await?;
            let targets = read_page(&json)?;
            let fits = targets.iter().all(|target| target.id.len() <= 300);
            if !fits || targets.len() != PAGE_TARGETS.min(plan.total - index * PAGE_TARGETS) {
                return Err(Fault::invalid("the job's list does not match its total"));
            }
            self.store.put_in(&format!("jobs/{job}"), &json).await
        };
        stream::iter(0..plan.pages.len()).map(copy).buffered(8).try_collect().await
    }

    pub(super) async fn control_job(&self, id: &str, control: Control, act: &Act) -> Result<(), Halt> {
        let what = format!("{} job {id}", control.past_tense());
        // A running job writes itself several times a second, so one try is not enough.
        for _ in 0..crate::store::RACES {
            let Some(mut job) = self.store.job(id).await? else {
                return self.refuse(act, Refusal::Invalid("there is no such job; see `nixie jobs`".into())).await;
            };
            if job.value.work.driver == act.command {
                break;
            }
            if let Err(why) = job.value.control(control, act) {
                return self.refuse(act, Refusal::Invalid(why)).await;
            }
            if self.store.save_job(&mut job, self.store.logged(what.clone(), act)).await? {
                return self.drive(id, &act.command).await;
            }
        }
        Err(raced())
    }

    pub(super) async fn drive(&self, id: &str, driver: &str) -> Result<(), Halt> {
        let slice_end = self.store.now() + SLICE;
        let mut page = OpenPage::default();
        loop {
            let job = self
                .store
                .job(id)
                .await?
                .filter(|job| job.value.work.driver == driver && !job.value.summary.is_still());
            let Some(mut job) = job else { return Ok(()) };
            let before = job.value.clone();
            let flown = self.fly(&mut job.value).await;
            let admitted = if flown.is_ok() { self.take_more(&mut job.value, &mut page).await? } else { 0 };
            // A sweep's time is added, as it is for a job at rest.
            if self.config.retention.is_some_and(|kept| before.summary.act.at + kept + MINUTE < self.store.now()) {
                job.value.forget();
            }
            let idle_for = self.store.now().since(before.summary.changed_at);
            if job.value != before || idle_for > STALE_AFTER / 3 {
                // If someone else wrote first, the next round finds the same results again.
                self.store.save_job(&mut job, Vec::new()).await?;
            }
            flown?;
            if admitted == 0 && !job.value.summary.is_still() {
                // Nothing has moved for a while, so the route is probably down. Waiting in the queue is free.
                if job.value == before && idle_for > SLICE * 2 {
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
        for _ in 0..admitted {
            let (index, offset) = (job.summary.reached / PAGE_TARGETS, job.summary.reached % PAGE_TARGETS);
            let targets = match &mut page.0 {
                Some((open, targets)) if *open == index => targets,
                other => {
                    &mut other.insert((index, read_page(&self.store.text_in_bucket(&job.work.pages[index]).await?)?)).1
                }
            };
            job.work.in_flight.push(Flight { target: targets[offset].clone(), started: false });
            job.summary.reached += 1;
        }
        Ok(admitted)
    }
}

fn read_page(json: &str) -> Result<Vec<Target>> {
    serde_json::from_str(json).map_err(|_| Fault::invalid("the job's list cannot be read"))
}
