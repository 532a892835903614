//! The sweep's pass over everything that is stored, after an upgrade or a change to the config. It gives each dead
//! letter its source's name and its place in its line, and each open record the fields, type and reason that it would
//! get now. It also has older doubt verified, and lists each job for retention.

use std::time::Duration;

use futures::future::try_join_all;
use nixie_core::action::{policy, reread, with_source_named};
use nixie_core::record::{Record, Shelf, Summary, verify};
use nixie_core::text::digest;
use nixie_core::time::MINUTE;

use super::Sweep;
use crate::capture::read_attributes;
use crate::fault::{Fault, FaultKind, Result};
use crate::ports::{Index, Item, Range};
use crate::store::{RACES, Refresh, decode, keys};

/// Raise it when a pass must run again after an upgrade.
const EDITION: &str = "2";
const PAGE: usize = 500;
const AT_ONCE: usize = 50;
/// Open records, closed ones, and then jobs.
const LISTS: usize = keys::SHARDS * 2 + 1;

impl Sweep<'_> {
    pub(super) async fn refresh(&self) -> Result<()> {
        let goal = digest(&[EDITION, &self.config.what_it_reads()]);
        let mut stored = self.store.refresh().await?;
        let pass = &mut stored.value;
        let (seen, config) = (std::mem::replace(&mut pass.config, self.config.version), self.config.version);
        // A version that came and went between two sweeps can have made records too.
        if pass.goal != goal || config > seen + 1 {
            // Until then, functions may still write by the old config, and the index may not show it.
            *pass = Refresh { goal, config, final_from: self.store.now() + MINUTE * 2, ..Refresh::default() };
        } else if pass.is_done && seen == config {
            return Ok(());
        } else if pass.is_done {
            return self.store.save_refresh(&mut stored).await.map(drop);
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
        let list = if is_jobs {
            keys::JOBS.into()
        } else {
            keys::list([Shelf::Open, Shelf::Closed][pass.list / keys::SHARDS], pass.list % keys::SHARDS)
        };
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
        let name = summary.queue.as_deref().map(|queue| self.config.source_name(queue));
        summary.source.as_deref() != name
            || (summary.doubtful && summary.state.is_open())
            || self.is_worth_rereading(summary)
    }

    fn is_worth_rereading(&self, summary: &Summary) -> bool {
        summary.state.is_open() && (summary.source.is_some() || !policy(self.config, summary).fields.is_empty())
    }

    /// `None` if it is as it should be.
    async fn refreshed(&self, record: &Record) -> Result<Option<Record>> {
        let mut next = with_source_named(record, self.config).unwrap_or_else(|| record.clone());
        if self.is_worth_rereading(&next.summary) {
            let Record { summary, detail } = &next;
            let arrived = async {
                let Some(_) = detail.origin else { return Ok(None) };
                let attributes = detail.original_attributes.as_ref().unwrap_or(&detail.attributes);
                let original = self.store.text(&summary.id, &detail.original);
                futures::try_join!(original, read_attributes(self.store, &next, attributes)).map(Some)
            };
            let (body, arrived) = futures::try_join!(self.store.text(&summary.id, &detail.body), arrived)?;
            let summary = reread(&next, self.config, &body, arrived);
            // Clients poll by this.
            let changed_at = self.store.now().max(summary.changed_at + Duration::from_millis(1));
            if summary != next.summary {
                next.summary = Summary { changed_at, ..summary };
            }
        }
        if verify::due(&next, self.config).is_some() {
            next.detail.due.get_or_insert(self.store.now());
        }
        Ok(Some(next).filter(|next| next != record))
    }

    async fn refresh_item(&self, item: &Item, is_job: bool) -> Result<()> {
        let rewrite = async || {
            if is_job {
                let job = self.store.job(keys::job_id(&item.key)).await?.filter(|job| job.value.summary.is_still());
                let Some(mut job) = job else { return Ok(true) };
                return self.store.rewrite_job(&mut job, Vec::new()).await;
            }
            let Some(mut record) = self.store.record(keys::record_id(&item.key)).await? else { return Ok(true) };
            let Some(next) = self.refreshed(&record.value).await? else { return Ok(true) };
            self.store.rewrite(&mut record, next, Vec::new()).await
        };
        for _ in 0..RACES {
            match rewrite().await {
                Ok(false) => {}
                // What a newer nixie wrote needs nothing from this one.
                Err(fault) if matches!(fault.kind, FaultKind::Invalid | FaultKind::Purged) => return Ok(()),
                done => return done.map(drop),
            }
        }
        Err(Fault::contended("the record"))
    }
}
