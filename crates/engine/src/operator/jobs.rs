//! Starting, watching and steering bulk work.

use futures::{StreamExt, TryStreamExt, stream};
use nixie_core::action::command::{Action, Control, Pace, Plan, Request, Target};
use nixie_core::job::{JobSummary, PAGE_TARGETS};
use nixie_core::record::Summary;
use nixie_core::wire::content::Content;
use rayon::prelude::*;

use super::{Operator, Result, STAGED, invalid};
use crate::store::keys;

const LISTED_JOBS: usize = 200;

/// Freezes a selection.
pub fn in_sending_order<'a>(selection: impl IntoIterator<Item = &'a Summary>) -> Vec<Target> {
    let mut order: Vec<_> = selection.into_iter().map(|summary| (summary.sending_order(), summary)).collect();
    order.par_sort_by_key(|(place, _)| *place);
    order.into_par_iter().map(|(_, summary)| summary.into()).collect()
}

impl Operator {
    /// Returns the job's id once the resend function has accepted it. From then on it needs no client.
    pub async fn start_job(
        &self,
        targets: &[Target],
        action: Action,
        description: &str,
        pace: Pace,
        reason: &str,
    ) -> Result<String> {
        let store = self.writer()?;
        pace.check().map_err(invalid)?;
        self.require_known(&action).await?;
        // From the back, or archiving the first of a line would release those that were to be archived next.
        let backwards = (action == Action::Archive).then(|| targets.iter().rev().cloned().collect::<Vec<_>>());
        let targets = backwards.as_deref().unwrap_or(targets);
        // By number, so that only the pages that are on their way exist as text.
        let stage = async |page: usize| {
            let page = targets.chunks(PAGE_TARGETS).nth(page);
            store.pack(STAGED, &serde_json::to_string(&page).expect("targets are plain data")).await
        };
        let pages = stream::iter(0..targets.len().div_ceil(PAGE_TARGETS)).map(stage);
        let pages: Vec<Content> = pages.buffered(8).try_collect().await?;
        let plan = Plan {
            action,
            description: nixie_core::text::one_line(description, 400),
            total: targets.len(),
            pages,
            pace,
        };
        self.command(Request::StartJob(plan), reason).await
    }

    /// The latest jobs, newest first.
    pub async fn jobs(&self) -> Result<Vec<JobSummary>> {
        Ok(self.readable(&self.store.all("jobs", keys::latest_jobs(LISTED_JOBS)).await?))
    }

    /// By its id, or by the start of a recent job's.
    pub async fn job(&self, id: &str) -> Result<JobSummary> {
        let mut job = self.stored_job(id).await?;
        // Its returns can come back after it has stopped looking.
        if job.returns && job.is_still() {
            job.bounced = job.bounced.max(self.store.bounces(&job.id).await?);
        }
        Ok(job)
    }

    async fn stored_job(&self, id: &str) -> Result<JobSummary> {
        if let Some(job) = self.store.job(id).await? {
            return Ok(job.value.summary);
        }
        let mut recent = self.jobs().await?;
        recent.retain(|job| job.id.starts_with(id));
        match <[JobSummary; 1]>::try_from(recent) {
            Ok([only]) => Ok(self.store.job(&only.id).await?.map_or(only, |job| job.value.summary)),
            Err(none) if none.is_empty() => Err(invalid(format!("there is no job {id}; see `nixie jobs`"))),
            Err(_) => Err(invalid(format!("several jobs start with {id}; give more of the id"))),
        }
    }

    pub async fn control_job(&self, id: &str, control: Control, reason: &str) -> Result<()> {
        self.command(Request::ControlJob { job: self.job(id).await?.id, control }, reason).await.map(drop)
    }
}
