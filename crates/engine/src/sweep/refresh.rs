//! The sweep's pass over everything that is stored, after an upgrade or a change to the sources. It gives each dead
//! letter its source's name and its place in its line, and lists each job for retention.

use futures::future::try_join_all;
use nixie_core::action::with_source_named;
use nixie_core::record::Summary;
use nixie_core::text::digest;
use nixie_core::time::MINUTE;

use super::Sweep;
use crate::fault::{Fault, FaultKind, Result};
use crate::ports::{Index, Item, Range};
use crate::store::{RACES, Refresh, decode, keys};

/// Raise it when a pass must run again after an upgrade.
const EDITION: &str = "1";
const PAGE: usize = 500;
const AT_ONCE: usize = 50;
/// Open records, closed ones, and then jobs.
const LISTS: usize = keys::SHARDS * 2 + 1;

impl Sweep<'_> {
    pub(super) async fn refresh(&self) -> Result<()> {
        let sources = self.config.sources.iter().flat_map(|(name, source)| [&**name, &source.queue]);
        let goal = digest(&[EDITION].into_iter().chain(sources).collect::<Vec<_>>());
        let mut stored = self.store.refresh().await?;
        let pass = &mut stored.value;
        if pass.goal != goal {
            // Until then, functions may still write by the old config, and the index may not show it.
            *pass = Refresh { goal, final_from: self.store.now() + MINUTE * 2, ..Refresh::default() };
        } else if pass.is_done {
            return Ok(());
        } else if pass.list == LISTS {
            (pass.list, pass.is_final) = (0, self.store.now() >= pass.final_from);
        }
        let mut outcome = Ok(());
        while pass.list < LISTS && self.store.now() < self.until && outcome.is_ok() {
            outcome = self.refresh_page(pass).await;
        }
        pass.is_done = pass.is_final && pass.list == LISTS;
        self.store.save_refresh(&mut stored).await.and(outcome)
    }

    async fn refresh_page(&self, pass: &mut Refresh) -> Result<()> {
        let is_jobs = pass.list == LISTS - 1;
        let list =
            if is_jobs { keys::JOBS.into() } else { keys::list(pass.list < keys::SHARDS, pass.list % keys::SHARDS) };
        let range = Range { from: pass.from.clone(), limit: Some(PAGE), ..keys::indexed(Index::Changes, list) };
        let mut page = self.store.page("the lists", &range).await?;
        page.items.retain(|item| is_jobs || decode("a record", &item.data).is_ok_and(|it| self.is_outdated(&it)));
        for items in page.items.chunks(AT_ONCE) {
            try_join_all(items.iter().map(|item| self.refresh_item(item, is_jobs))).await?;
        }
        pass.from = page.next.map(|next| next.sort);
        pass.list += usize::from(pass.from.is_none());
        Ok(())
    }

    fn is_outdated(&self, summary: &Summary) -> bool {
        summary.source.as_deref() != summary.queue.as_deref().map(|queue| self.config.source_name(queue))
    }

    async fn refresh_item(&self, item: &Item, is_job: bool) -> Result<()> {
        let rewrite = async || {
            if is_job {
                let job = self.store.job(keys::job_id(&item.key)).await?.filter(|job| job.value.summary.is_still());
                let Some(mut job) = job else { return Ok(true) };
                return self.store.rewrite_job(&mut job, Vec::new()).await;
            }
            let Some(mut record) = self.store.record(keys::record_id(&item.key)).await? else { return Ok(true) };
            let Some(named) = with_source_named(&record.value, self.config) else { return Ok(true) };
            self.store.rewrite(&mut record, named, Vec::new()).await
        };
        for _ in 0..RACES {
            match rewrite().await {
                Ok(false) => {}
                // What a newer nixie wrote needs nothing from this one.
                Err(fault) if fault.kind == FaultKind::Invalid => return Ok(()),
                done => return done.map(drop),
            }
        }
        Err(Fault::contended("the record"))
    }
}
