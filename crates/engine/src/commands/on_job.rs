//! The commands that start and steer a job.

use futures::{StreamExt, TryStreamExt, stream};
use nixie_core::action::command::{Control, Plan, Target};
use nixie_core::job::{Job, MAX_TARGET_BYTES, MAX_TARGETS, PAGE_TARGETS};
use nixie_core::record::Refusal;
use nixie_core::text::thousands;
use nixie_core::wire::content::Stored;

use super::{Handler, raced};
use crate::fault::{Fault, FaultKind, Result};
use crate::jobs::read_page;
use crate::runtime::retry::Halt;
use crate::store::Stamped;

/// The action is rewritten with the job on every round.
const MAX_ACTION_BYTES: usize = 64 * 1024;

impl Handler<'_> {
    pub(super) async fn start_job(&self, plan: &Plan) -> Result<(), Halt> {
        let act = &self.act;
        if let Some(queue) = plan.action.resend().and_then(|resend| resend.to.as_ref())
            && let Some(problem) = self.actor.reader().queue_problem(queue).await?
        {
            return self.refuse(Refusal::Queue(problem)).await;
        }
        let pages = match self.freeze(plan, &act.command).await {
            Err(fault) if fault.kind == FaultKind::Invalid => {
                return self.refuse(Refusal::Invalid(fault.message)).await;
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
        self.drive(&act.command).await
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
        if nixie_core::wire::format::encode(&plan.action).len() > MAX_ACTION_BYTES {
            return Err(Fault::invalid(
                "the values that a job sets must fit 64 KiB; repair these records one at a time",
            ));
        }
        let copy = async |index: usize| {
            let json = self.store.unpack(&plan.pages[index]).await?;
            let targets = read_page(&json)?;
            if let Some(Target { id, .. }) = targets.iter().find(|target| target.size() > MAX_TARGET_BYTES) {
                return Err(Fault::invalid(format!(
                    "the values for {id:.300} are over 16 KiB; repair that record by itself"
                )));
            }
            let fits = targets.iter().all(|target| target.id.len() <= 300);
            if !fits || targets.len() != PAGE_TARGETS.min(plan.total - index * PAGE_TARGETS) {
                return Err(Fault::invalid("the job's list does not match its total"));
            }
            self.store.put_in(&format!("jobs/{job}"), &json).await
        };
        stream::iter(0..plan.pages.len()).map(copy).buffered(8).try_collect().await
    }

    pub(super) async fn control_job(&self, id: &str, control: Control) -> Result<(), Halt> {
        let act = &self.act;
        let what = format!("{} job {id}", control.past_tense());
        // A running job writes itself several times a second, so one try is not enough.
        for _ in 0..crate::store::RACES {
            let Some(mut job) = self.store.job(id).await? else {
                return self.refuse(Refusal::Invalid("there is no such job; see `nixie jobs`".into())).await;
            };
            if job.value.work.driver == act.command {
                break;
            }
            // What came back while it stood still is no news to whoever resumes it.
            if job.value.summary.returns {
                job.value.summary.bounced = self.store.bounces(id).await?;
            }
            if let Err(why) = job.value.control(control, act) {
                return self.refuse(Refusal::Invalid(why)).await;
            }
            if self.store.save_job(&mut job, self.store.logged(what.clone(), act)).await? {
                return self.drive(id).await;
            }
        }
        Err(raced())
    }
}
