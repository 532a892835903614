//! The config, routes, the log, the quarantine, the access check, and putting new messages on the send queue.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::TryStreamExt;
use futures::future::try_join_all;
use nixie_core::action::command::{LogEntry, Request};
use nixie_core::config::{Config, unknown_to_format_1};
use nixie_core::delivery::health::Health;
use nixie_core::delivery::ledger::Entry;
use nixie_core::delivery::mark::{AccessCheck, Internal};
use nixie_core::delivery::traffic::Traffic;
use nixie_core::record::{Act, Shelf};
use nixie_core::time::MINUTE;
use nixie_core::wire::message::{ID_ATTRIBUTE, MAX_BYTES, Message, TYPE_ATTRIBUTE, check_id};

use super::lists::{shard_pages, shard_range};
use super::{Operator, Result, invalid};
use crate::ports::{QueueInfo, Range};
use crate::runtime::quarantine::{self, Quarantined};
use crate::runtime::stage::StageName;
use crate::store::{StoredConfig, keys};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RouteStatus {
    pub name: String,
    pub health: Health,
}

pub struct AccessReport {
    pub stage: StageName,
    /// `None` if the function never answered.
    pub problems: Option<Vec<String>>,
}

impl Operator {
    pub async fn stored_config(&self) -> Result<StoredConfig> {
        Ok(self.store.config().await?.value)
    }

    pub async fn config(&self) -> Result<Config> {
        Ok(self.store.whole_config(&self.stored_config().await?).await?)
    }

    /// How many closed records the next sweep would purge under `after`, and would not under `before`.
    pub async fn newly_expired(&self, before: Option<Duration>, after: Option<Duration>) -> Result<usize> {
        let Some(after) = after.filter(|after| before.is_none_or(|before| *after < before)) else { return Ok(0) };
        let cutoff = |retention| keys::instant(self.now() + MINUTE - retention);
        let count = |shard| {
            let range = Range { to: Some(cutoff(after)), ..shard_range(Shelf::Closed, shard, None) };
            let pages = shard_pages(self, Range { from: before.map(cutoff), ..range });
            pages.try_fold(0, |count, page| async move { Ok(count + page.len()) })
        };
        Ok(try_join_all((0..keys::SHARDS).map(count)).await?.into_iter().sum())
    }

    pub async fn config_version(&self, version: u32) -> Result<StoredConfig> {
        self.store
            .config_version(version)
            .await?
            .ok_or_else(|| invalid(format!("there is no config version {version}; see `nixie log`")))
    }

    /// Refuses a config that the deployed functions cannot read, since it would halt them.
    pub async fn require_readable(&self, text: &str) -> Result<()> {
        let newer = Vec::from_iter(unknown_to_format_1(text));
        if newer.is_empty() {
            return Ok(());
        }
        let why = match self.ask_to_read(text).await? {
            Some(problems) if problems.is_empty() => return Ok(()),
            Some(problems) => problems.join("; "),
            None => format!("they do not know `{}`", newer.join("`, `")),
        };
        Err(invalid(format!(
            "the stack's functions are older than this nixie, and cannot read this config: {why}; deploy this version first"
        )))
    }

    /// What the resend function finds wrong with a config. `None` if it is of the first release, which does not look.
    pub(super) async fn ask_to_read(&self, text: &str) -> Result<Option<Vec<String>>> {
        let store = self.writer()?;
        let check = AccessCheck { check: store.ports.clock.new_id(), config: Some(text.into()) };
        store.enqueue(&store.ports.urls.resend, check.to_message()).await?;
        let report = self.wait_for(super::PATIENCE, || store.access_report(StageName::Resend, &check.check)).await?;
        let report = report.ok_or_else(|| {
            invalid("the resend function does not say which version it is, so nothing was changed; run `nixie doctor`")
        })?;
        Ok(report.has_read_config.then_some(report.problems))
    }

    /// Each paused route, with a new route of `config` that takes its messages. A rename must not release them.
    pub async fn inherited_pauses(&self, config: &Config) -> Result<BTreeSet<(String, String)>> {
        let before = self.stored_config().await?.parse().unwrap_or_default();
        let paused = self.routes(&before).await?.into_iter().filter(|route| route.health.paused.is_some());
        let heirs = paused.filter_map(|route| before.routes.get(&route.name)).flat_map(|old| {
            let heirs = old.types.iter().filter_map(|each| config.route_for(each));
            heirs.filter(|new| !before.routes.contains_key(&new.name)).map(|new| (old.name.clone(), new.name.clone()))
        });
        Ok(heirs.collect())
    }

    /// An administrator's right. Gives the version, and whether it is a new one.
    pub async fn apply_config(&self, text: &str, principal: &str, reason: &str) -> Result<(u32, bool)> {
        let config = Config::check(text).map_err(|error| invalid(error.to_string()))?;
        self.require_readable(text).await?;
        for (paused, route) in self.inherited_pauses(&config).await? {
            let reason = format!("It takes over from the paused route {paused}");
            self.command(Request::PauseRoute { route, replaces: Some(paused) }, &reason).await?;
        }
        let reason = nixie_core::text::clip(reason, nixie_core::action::command::MAX_REASON_BYTES).into_owned();
        let act = Act {
            at: self.now(),
            principal: principal.into(),
            name: self.name.clone(),
            reason,
            command: self.ports().clock.new_id(),
        };
        Ok(self.writer()?.apply_config(text, &act).await?)
    }

    /// Returns when every running function will see a config or a pause that has just been written.
    pub async fn until_in_force(&self) {
        tokio::time::sleep(crate::runtime::config_cache::MAX_AGE).await;
    }

    /// Actions on the config, routes, jobs and the quarantine, newest first.
    pub async fn log(&self, limit: usize) -> Result<Vec<LogEntry>> {
        let (mut entries, configs) = futures::try_join!(self.store.log(limit), self.store.config_history(limit))?;
        let applied = |config: StoredConfig| LogEntry {
            what: format!("applied config version {}", config.version),
            act: config.act,
            purged: 0,
        };
        entries.extend(configs.into_iter().map(applied));
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.act.at));
        entries.truncate(limit);
        Ok(entries)
    }

    /// In the config's order, and then any route to a dead letter's queue that is not well.
    pub async fn routes(&self, config: &Config) -> Result<Vec<RouteStatus>> {
        let mut healths = self.store.healths().await?;
        let status =
            |name: &String| RouteStatus { name: name.clone(), health: healths.remove(name).unwrap_or_default().value };
        let mut routes: Vec<_> = config.routes.keys().map(status).collect();
        healths.retain(|name, health| {
            nixie_core::wire::recipient::Recipient::is_route(name) && health.value.word(self.now()) != "ok"
        });
        routes.extend(healths.into_iter().map(|(name, health)| RouteStatus { name, health: health.value }));
        Ok(routes)
    }

    /// By route. One that has done nothing lately is left out.
    pub async fn traffic(&self) -> Result<BTreeMap<String, Traffic>> {
        Ok(self.store.traffic().await?)
    }

    /// What the ledger knows of a message as its producer sent it.
    pub async fn first_attempt(&self, id: &str) -> Result<Option<Entry>> {
        if check_id(id).is_err() {
            return Ok(None);
        }
        Ok(self.store.entry(id, 0).await?.map(|entry| entry.value))
    }

    pub async fn pause_route(&self, route: &str, reason: &str) -> Result<()> {
        self.command(Request::PauseRoute { route: route.into(), replaces: None }, reason).await.map(drop)
    }

    pub async fn resume_route(&self, route: &str, reason: &str) -> Result<()> {
        self.command(Request::ResumeRoute { route: route.into() }, reason).await.map(drop)
    }

    pub async fn own_queue(&self, url: &str) -> Result<QueueInfo> {
        Ok(self.store.describe_queue(url).await?)
    }

    /// How many messages are waiting to be sent, or being sent.
    pub async fn queued(&self) -> Result<usize> {
        let urls = &self.ports().urls;
        let queues = try_join_all(
            BTreeSet::from([&urls.send, &urls.ordered, &urls.retry]).into_iter().map(|url| self.own_queue(url)),
        )
        .await?;
        Ok(queues.iter().map(|queue| queue.visible + queue.hidden).sum())
    }

    /// Up to 1,000 keys after `after`.
    pub async fn quarantine_keys(&self, after: Option<&str>) -> Result<Vec<String>> {
        Ok(self.store.blob_keys(quarantine::FOLDER, after).await?)
    }

    pub async fn quarantined(&self, key: &str) -> Result<Option<Quarantined>> {
        Ok(quarantine::read(&self.store, key).await?)
    }

    pub async fn restore_quarantined(&self, key: &str, reason: &str) -> Result<()> {
        self.command(Request::RestoreQuarantined { key: key.into() }, reason).await.map(drop)
    }

    /// Takes it out of quarantine for good. Its file is kept, under `bodies/discarded/`.
    pub async fn discard_quarantined(&self, key: &str, reason: &str) -> Result<()> {
        self.command(Request::DiscardQuarantined { key: key.into() }, reason).await.map(drop)
    }

    /// Has each function try its own permissions and secrets.
    pub async fn check_access(&self, patience: Duration) -> Result<Vec<AccessReport>> {
        let store = self.writer()?;
        let check = AccessCheck { check: store.ports.clock.new_id(), config: None };
        store.enqueue(&store.ports.urls.resend, check.to_message()).await?;
        let mut reports: Vec<AccessReport> = Vec::new();
        for stage in [StageName::Resend, StageName::Send, StageName::Capture] {
            let report = self.wait_for(patience, || store.access_report(stage, &check.check)).await?;
            let problems = report.map(|report| report.problems);
            let silent = problems.is_none();
            reports.push(AccessReport { stage, problems });
            // The check is passed from one to the next, so silence says nothing about those further on.
            if silent {
                break;
            }
        }
        Ok(reports)
    }

    /// A message as a producer would send it. Without an id it gets a new one.
    pub fn new_message(&self, message_type: &str, id: Option<&str>, body: String) -> Result<Message> {
        let id = id.map_or_else(|| self.ports().clock.new_id(), str::to_owned);
        check_id(&id).map_err(invalid)?;
        let message = Message::new(body).with(TYPE_ATTRIBUTE, message_type).with(ID_ATTRIBUTE, &id);
        message.check(MAX_BYTES).map_err(invalid)?;
        Ok(message)
    }

    /// The same, for the ordered queue. Sending it twice within five minutes queues it once.
    pub fn in_group(&self, message: Message, group: &str) -> Result<Message> {
        if !self.ports().urls.ordered.ends_with(".fifo") {
            return Err(invalid("the stack has no ordered queue; deploy this version first"));
        }
        if !(1..=128).contains(&group.len()) || !group.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(invalid("a group is 1 to 128 ASCII letters, digits and punctuation marks, with no spaces"));
        }
        let [id, kind] = [ID_ATTRIBUTE, TYPE_ATTRIBUTE].map(|name| message.attribute(name).unwrap_or_default());
        let deduplication_id = Some(nixie_core::text::digest(&[id, kind, &message.body]));
        Ok(Message { group: Some(group.into()), deduplication_id, ..message })
    }

    pub async fn produce(&self, messages: &[Message]) -> Result<()> {
        let (store, urls) = (self.writer()?, &self.ports().urls);
        for run in messages.chunk_by(|one, next| one.group.is_none() && next.group.is_none()) {
            match run {
                // One at a time: a batch can fail in part, and that part would then come after the rest.
                [message] if message.group.is_some() => _ = store.enqueue(&urls.ordered, message.clone()).await?,
                _ => {
                    for lot in run.chunks(200) {
                        store.enqueue_all(&urls.send, lot).await?;
                    }
                }
            }
        }
        Ok(())
    }
}
