//! Jobs.

use nixie_core::job::Job;
use nixie_core::time::Time;
use nixie_core::wire::format;

use super::{Stamped, Store, decode, keys};
use crate::fault::Result;
use crate::ports::{Index, Item, Key, Put, Range};

impl Store {
    pub async fn job(&self, id: &str) -> Result<Option<Stamped<Job>>> {
        let Some(item) = self.get("the job", &keys::job(&nixie_core::text::clip(id, 100))).await? else {
            return Ok(None);
        };
        let job =
            Job { summary: decode("a job", &item.data)?, work: decode("a job", &item.detail.unwrap_or_default())? };
        Ok(Some(Stamped { value: job, stamp: Some(item.stamp) }))
    }

    pub async fn save_job(&self, job: &mut Stamped<Job>, others: Vec<Put>) -> Result<bool> {
        job.value.summary.changed_at = self.now();
        self.rewrite_job(job, others).await
    }

    /// As `save_job`, for what is no change to the job's progress.
    pub async fn rewrite_job(&self, job: &mut Stamped<Job>, others: Vec<Put>) -> Result<bool> {
        let Job { summary, work } = &job.value;
        let has_text = || {
            let mut bare = job.value.clone();
            bare.forget();
            bare != job.value
        };
        let sorted_by = |time| format!("{}#{}", keys::instant(time), summary.id);
        let item = Item {
            detail: Some(format::encode(work)),
            changes: Some(Key::new(keys::JOBS, sorted_by(summary.act.at))),
            work: match summary.is_still() {
                false => Some(Key::new(keys::ACTIVE_JOBS, sorted_by(summary.changed_at))),
                true => has_text().then(|| Key::new(keys::JOB_TEXTS, sorted_by(summary.act.at))),
            },
            ..self.item(keys::job(&summary.id), summary)
        };
        self.replace("the job", job, item, others).await
    }

    /// Their ids, taken from the keys so that a job which cannot be read hides no other.
    pub async fn jobs_before(&self, list: &str, time: Time) -> Result<Vec<String>> {
        let range = Range { to: Some(keys::instant(time)), limit: Some(1000), ..keys::indexed(Index::Work, list) };
        Ok(self.all("jobs for the sweep", range).await?.iter().map(|item| keys::job_id(&item.key).into()).collect())
    }
}
