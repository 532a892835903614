//! The single-item things: ledger entries, route health, gates, receipts, links, the log and access reports.

use std::collections::BTreeMap;
use std::time::Duration;

use nixie_core::action::command::{LogEntry, Receipt};
use nixie_core::delivery::health::Health;
use nixie_core::delivery::ledger::{Entry, Phase};
use nixie_core::delivery::limit::Gate;
use nixie_core::record::{Act, Refusal};
use nixie_core::time::{DAY, Time};
use nixie_core::wire::format::is_default;
use serde::{Deserialize, Serialize};

use super::{Stamped, Store, keys, stamped};
use crate::fault::Result;
use crate::ports::{Expect, Item, Key, Put, Range};
use crate::runtime::stage::StageName;

/// Twice a queue's retention: by then no copy of a message or command can still arrive.
pub const AFTERLIFE: Duration = DAY.saturating_mul(30);

#[derive(Serialize, Deserialize)]
pub(super) struct Link {
    pub record: String,
}

/// How far the sweep has got in bringing stored records and jobs in line with the config and with this version.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Refresh {
    /// A digest of what they must be in line with.
    pub goal: String,
    /// The version of the config that the sweep last saw.
    #[serde(default)]
    pub config: u32,
    /// When a pass has to start for nothing to be hidden from it.
    pub final_from: Time,
    pub is_final: bool,
    pub is_done: bool,
    /// Which list the pass is in, and where in it.
    pub list: usize,
    pub from: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct AccessReport {
    pub problems: Vec<String>,
    /// The problems are with the config that came with the check.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_read_config: bool,
}

impl Store {
    pub(super) fn expiring(&self, item: Item, expect: Expect) -> Put {
        Put::new(Item { expires: Some(self.now() + AFTERLIFE), ..item }, expect)
    }

    pub async fn entry(&self, id: &str, generation: u32) -> Result<Option<Stamped<Entry>>> {
        self.read("the ledger", &keys::ledger(id, generation)).await
    }

    /// An entry that belongs to a record lives as long as the record does.
    pub async fn save_entry(&self, id: &str, generation: u32, entry: &mut Stamped<Entry>) -> Result<bool> {
        let expires = (generation == 0 && !entry.value.needs_mark).then(|| self.now() + AFTERLIFE);
        let Entry { about, phase, .. } = &entry.value;
        let is_retrying = generation == 0 && about.is_retrying && !matches!(phase, Phase::Closed(_));
        let work = is_retrying.then(|| keys::among_retrying(id, &about.route, about.sent_at));
        let item = Item { expires, work, ..self.item(keys::ledger(id, generation), &entry.value) };
        self.replace("the ledger", entry, item, Vec::new()).await
    }

    /// Only routes that have met trouble or been paused are here.
    pub async fn healths(&self) -> Result<BTreeMap<String, Stamped<Health>>> {
        let items = self.all("the routes' health", keys::partition(keys::ROUTES)).await?;
        items.into_iter().map(|item| Ok((item.key.sort.clone(), stamped("a route's health", item)?))).collect()
    }

    pub async fn health(&self, route: &str) -> Result<Stamped<Health>> {
        Ok(self.read("the route's health", &keys::health(route)).await?.unwrap_or_default())
    }

    pub async fn save_health(&self, route: &str, health: &mut Stamped<Health>, others: Vec<Put>) -> Result<bool> {
        self.replace("the route's health", health, self.item(keys::health(route), &health.value), others).await
    }

    pub async fn gate(&self, route: &str) -> Result<Stamped<Gate>> {
        Ok(self.read("the route's limits", &keys::gate(route)).await?.unwrap_or_default())
    }

    pub async fn save_gate(&self, route: &str, gate: &mut Stamped<Gate>) -> Result<bool> {
        self.replace("the route's limits", gate, self.item(keys::gate(route), &gate.value), Vec::new()).await
    }

    pub async fn receipt(&self, command: &str) -> Result<Option<Receipt>> {
        Ok(self.read("the command's receipt", &keys::receipt(command)).await?.map(|receipt| receipt.value))
    }

    /// Goes in the same transaction as the command's effect, which therefore cannot happen twice or after a refusal.
    pub(crate) fn receipt_put(&self, command: &str, refusal: Option<Refusal>) -> Put {
        let refusal = refusal.map(Refusal::without_quotes);
        self.expiring(self.item(keys::receipt(command), &Receipt { at: self.now(), refusal }), Expect::Nothing)
    }

    pub async fn linked_record(&self, message_id: &str) -> Result<Option<String>> {
        Ok(self.read::<Link>("a link", &keys::link(message_id)).await?.map(|link| link.value.record))
    }

    /// Notes that a message which this command or job returned has come back as `record`.
    pub(crate) async fn note_bounce(&self, command: &str, record: &str) -> Result<()> {
        let item = self.item(Key::new(keys::bounces(command).partition, record), &Link { record: record.into() });
        self.put("a bounce", &[self.expiring(item, Expect::Anything)]).await.map(drop)
    }

    pub async fn bounces(&self, job: &str) -> Result<usize> {
        Ok(self.all("the bounces", keys::bounces(job)).await?.len())
    }

    pub(crate) fn link_put(&self, message_id: &str, record: &str) -> Put {
        self.expiring(self.item(keys::link(message_id), &Link { record: record.into() }), Expect::Anything)
    }

    /// The receipt and the log entry for a command that acts on something other than a record.
    pub(crate) fn logged(&self, what: String, act: &Act) -> Vec<Put> {
        let item = self.item(keys::log_entry(act.at, &act.command), &LogEntry { what, act: act.clone(), purged: 0 });
        vec![self.receipt_put(&act.command, None), Put::new(item, Expect::Anything)]
    }

    /// The newest first.
    pub async fn log(&self, limit: usize) -> Result<Vec<LogEntry>> {
        self.read_all("the log", Range { descending: true, limit: Some(limit), ..keys::log() }).await
    }

    pub(crate) async fn refresh(&self) -> Result<Stamped<Refresh>> {
        Ok(self.read("the sweep's place", &keys::refresh()).await?.unwrap_or_default())
    }

    pub(crate) async fn save_refresh(&self, refresh: &mut Stamped<Refresh>) -> Result<bool> {
        self.replace("the sweep's place", refresh, self.item(keys::refresh(), &refresh.value), Vec::new()).await
    }

    pub async fn access_report(&self, stage: StageName, check: &str) -> Result<Option<AccessReport>> {
        let report = self.read::<AccessReport>("an access report", &keys::access_report(stage, check)).await?;
        Ok(report.map(|report| report.value))
    }

    pub(crate) async fn save_access_report(&self, stage: StageName, check: &str, report: &AccessReport) -> Result<()> {
        let item = self.item(keys::access_report(stage, check), report);
        self.put("an access report", &[self.expiring(item, Expect::Anything)]).await.map(drop)
    }
}
