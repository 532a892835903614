//! Commands about routes, imports and the quarantine.

use futures::{StreamExt, stream};
use nixie_core::delivery::mark::{Internal, Ticket};
use nixie_core::record::Refusal;
use nixie_core::text::suggestion;
use nixie_core::wire::content::Content;
use nixie_core::wire::message::Received;
use nixie_core::wire::recipient::Recipient;

use super::{Handler, obey, raced, read_command};
use crate::capture::{Import, apply_mark, capture, keep_dead_letter};
use crate::fault::{Fault, FaultKind, Result};
use crate::runtime::metrics::Metric;
use crate::runtime::quarantine::{self, Quarantined};
use crate::runtime::retry::Halt;
use crate::runtime::stage::StageName;
use crate::send;
use crate::store::decode;
use crate::sweep::Sweep;

impl Handler<'_> {
    pub(super) async fn switch_route(&self, route: &str, replaces: Option<&str>, pause: bool) -> Result<(), Halt> {
        let act = &self.act;
        if !Recipient::is_route(route)
            && (!self.actor.config.routes.contains_key(replaces.unwrap_or(route)) || route.len() > 80)
        {
            let names: Vec<_> = self.actor.config.routes.keys().map(String::as_str).collect();
            return self
                .refuse(Refusal::Invalid(format!("there is no such route; {}", suggestion(route, &names))))
                .await;
        }
        let mut health = self.store.health(route).await?;
        if pause {
            health.value.paused = Some(act.clone())
        } else {
            health.value.resume(act.at)
        }
        let what = format!("{} route {route}", if pause { "paused" } else { "resumed" });
        if !self.store.save_health(route, &mut health, self.store.logged(what, act)).await? {
            return Err(raced());
        }
        if !pause {
            // A head start only: the sweep would release them within the minute.
            Sweep::new(self.actor.invocation, &self.actor.config, std::time::Duration::from_secs(2))
                .release_waiting()
                .await;
        }
        Ok(())
    }

    /// The client has deleted these from their queue, so each must end up in a record or in quarantine.
    pub(super) async fn import(&self, messages: &Content, return_to: Option<&str>) -> Result<(), Halt> {
        let act = &self.act;
        let letters: Vec<Received> = serde_json::from_str(&self.store.unpack(messages).await?)
            .map_err(|_| Fault::invalid("the imported messages cannot be read"))?;
        if letters.iter().any(|letter| self.store.ports.urls.is_own(&letter.queue_arn)) {
            return self.refuse(Refusal::Invalid("nixie's own queues cannot be imported".into())).await;
        }
        let keep = async |at: usize| match keep_dead_letter(
            self.actor.invocation,
            &self.actor.config,
            &letters[at],
            Some(Import { act, return_to }),
        )
        .await
        {
            Err(fault) if fault.kind == FaultKind::Invalid => {
                self.actor.invocation.metrics.add(Metric::Quarantined, 1);
                quarantine::set_aside(self.store, StageName::Capture, &letters[at], &fault.message).await.map(drop)
            }
            kept => kept,
        };
        let kept: Vec<_> = stream::iter(0..letters.len()).map(keep).buffer_unordered(16).collect().await;
        kept.into_iter().collect::<Result<()>>()?;
        self.accept().await?;
        self.remove_imported(messages).await
    }

    pub(super) async fn remove_imported(&self, messages: &Content) -> Result<(), Halt> {
        match messages.reference().key.filter(|key| key.starts_with(crate::operator::IMPORTS)) {
            Some(key) => Ok(self.store.delete_blob(&key).await?),
            None => Ok(()),
        }
    }

    pub(super) async fn discard_quarantined(&self, key: &str) -> Result<(), Halt> {
        let act = &self.act;
        let kept_at = key.strip_prefix(quarantine::FOLDER).map(|name| format!("bodies/discarded/{name}"));
        let found = match kept_at.filter(|_| key.len() < 100) {
            // A command that comes back after the delete finds its own copy.
            Some(kept_at) => {
                self.store.blob(key).await?.or(self.store.blob(&kept_at).await?).map(|text| (kept_at, text))
            }
            None => None,
        };
        let Some((kept_at, text)) = found else {
            return self.refuse(Refusal::Invalid("it is not in quarantine".into())).await;
        };
        self.store.put_blob(&kept_at, &text).await?;
        if let Ok(kept) = decode::<Quarantined>(key, &text) {
            self.let_line_go(&kept).await?;
        }
        self.store.delete_blob(key).await?;
        self.store
            .put("the log", &self.store.logged(format!("discarded {key}, which is kept as {kept_at}"), act))
            .await?;
        Ok(())
    }

    pub(super) async fn restore_quarantined(&self, key: &str) -> Result<(), Halt> {
        let act = &self.act;
        let restored = async {
            let kept = quarantine::read(self.store, key).await?;
            let kept = kept.ok_or_else(|| Fault::invalid("it is not in quarantine"))?;
            self.bring_back(&kept).await?;
            Ok(self.let_line_go(&kept).await?)
        };
        match restored.await {
            Err(Halt::Fault(fault)) if fault.kind == FaultKind::Invalid => {
                return self.refuse(Refusal::Invalid(fault.message)).await;
            }
            other => other?,
        }
        // Logged first: once it has left the quarantine, a second try could only refuse. If the delete fails instead,
        // it is listed still, and restoring it again changes nothing.
        if !self.store.put("the log", &self.store.logged(format!("restored {key}"), act)).await? {
            return Err(raced());
        }
        Ok(self.store.delete_blob(key).await?)
    }

    async fn let_line_go(&self, kept: &Quarantined) -> Result<()> {
        let Some(place) = self.store.ordered_place(&kept.received) else { return Ok(()) };
        send::keep_place(self.store, &self.actor.config, &kept.received, &place).await?;
        self.store.hold_line(&place, None).await?;
        crate::lines::move_on(self.actor.invocation, &self.actor.config, &place).await
    }

    async fn bring_back(&self, kept: &Quarantined) -> Result<(), Halt> {
        let received = &kept.received;
        match kept.stage {
            StageName::Capture => Ok(capture(self.actor.invocation, &self.actor.config, received).await?),
            // Its record is still `resending`, and the sweep makes new tickets.
            StageName::Resend if matches!(Ticket::read(&received.message), Some(Ok(_))) => Ok(()),
            StageName::Resend => {
                // It is obeyed in its first sender's name.
                let command = read_command(received)?;
                let receipt = self.store.receipt(&command.id).await?;
                Box::pin(obey(self.actor, &command, received, receipt)).await
            }
            StageName::Send => match send::restore(self.store, &self.actor.config, kept).await? {
                Some(mark) => Ok(apply_mark(self.actor.invocation, &self.actor.config, &mark, None).await?),
                None => Ok(()),
            },
        }
    }
}
