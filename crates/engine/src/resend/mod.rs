//! The resend function: the only writer that operators can reach. It checks each command and writes the history.
//!
//! [`single`] acts on one record and [`job`] on many. [`dispatch`] gets a resend under way, [`sweep`] finds what nobody
//! is carrying on, and [`admin`] has the commands that are about routes, imports and the quarantine.

mod admin;
mod dispatch;
mod flight;
mod job;
mod refresh;
mod retention;
mod single;
mod sweep;

use std::sync::Arc;

use async_trait::async_trait;
use nixie_core::command::{Command, Receipt, Request};
use nixie_core::config::Config;
use nixie_core::message::Received;
use nixie_core::record::{Act, Refusal};
use nixie_core::text::{clip, one_line};
use nixie_core::time::Time;

use crate::config_cache::ConfigCache;
use crate::facts::Reader;
use crate::fault::{Fault, Result};
use crate::metrics::Counts;
use crate::ports::Ports;
use crate::retry::Halt;
use crate::stage::{Invocation, Stage, StageName};
use crate::store::{ReturnQueues, Store, decode};

const MAX_COMMAND_ID_BYTES: usize = 100;

pub struct ResendStage {
    ports: Ports,
    config: ConfigCache,
}

/// What the work on one command shares.
struct Work<'a> {
    invocation: &'a Invocation,
    store: &'a Store,
    config: Arc<Config>,
    queues: ReturnQueues,
}

impl ResendStage {
    pub fn new(ports: Ports) -> ResendStage {
        ResendStage { ports, config: ConfigCache::whole() }
    }

    async fn work<'a>(&self, invocation: &'a Invocation) -> Result<Work<'a>> {
        let config = self.config.get(&invocation.store).await?;
        Ok(Work { invocation, store: &invocation.store, config, queues: Default::default() })
    }

    /// Whatever it cannot do now is still there for the next one, so its faults are counted and not raised.
    pub async fn sweep(&self, deadline: Time) -> SweepReport {
        let invocation = Invocation::new(&self.ports, deadline);
        let faults = match self.work(&invocation).await {
            Ok(work) => work.sweep().await,
            Err(fault) => vec![fault],
        };
        faults.iter().for_each(|fault| tracing::error!(error = fault.message, "the sweep met a fault"));
        SweepReport { faults, metrics: invocation.metrics.take() }
    }
}

pub struct SweepReport {
    pub faults: Vec<Fault>,
    pub metrics: Counts,
}

#[async_trait]
impl Stage for ResendStage {
    fn name(&self) -> StageName {
        StageName::Resend
    }

    fn ports(&self) -> &Ports {
        &self.ports
    }

    async fn handle(&self, invocation: &Invocation, received: &Received) -> Result<(), Halt> {
        let command = read_command(received)?;
        // For a record, a receipt that is there after all only makes the write fail, and the command come back.
        let is_fresh = received.receive_count == 1 && matches!(command.request, Request::OnRecord { .. });
        let receipt = async { if is_fresh { Ok(None) } else { invocation.store.receipt(&command.id).await } };
        let (work, receipt) = futures::try_join!(self.work(invocation), receipt)?;
        work.obey(&command, received, receipt).await?;
        Ok(work.remove_staged_edit(&command).await?)
    }
}

fn read_command(received: &Received) -> Result<Command> {
    let command: Command = decode("the command", &received.message.body)?;
    let id_fits = command.id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    if !id_fits || !(1..=MAX_COMMAND_ID_BYTES).contains(&command.id.len()) {
        return Err(Fault::invalid("a command's id must be up to 100 letters, digits, `-` and `_`"));
    }
    Ok(command)
}

impl Work<'_> {
    /// With a receipt, the command has been decided already, and only what follows from it can be left to do.
    async fn obey(&self, command: &Command, received: &Received, receipt: Option<Receipt>) -> Result<(), Halt> {
        if receipt.as_ref().is_some_and(|receipt| receipt.refusal.is_some()) {
            return Ok(());
        }
        let accepted = receipt.is_some();
        let act = Act {
            at: self.store.now(),
            principal: received.sender.clone(),
            name: one_line(&command.sender_name, 256),
            // One byte over is enough for the length to be refused.
            reason: clip(&command.reason, nixie_core::command::MAX_REASON_BYTES + 1).into_owned(),
            command: command.id.clone(),
        };
        match &command.request {
            Request::OnRecord { target, action } if accepted => self.finish_on_record(target, action).await,
            Request::OnRecord { target, action } => self.act_on_record(target, action, &act).await,
            Request::StartJob(_) if accepted => self.drive(&command.id, &command.id).await,
            Request::StartJob(plan) => self.start_job(plan, &act).await,
            Request::ControlJob { job, control } if !accepted => self.control_job(job, *control, &act).await,
            Request::ControlJob { job, .. } | Request::AdvanceJob { job } => self.drive(job, &command.id).await,
            Request::ImportMessages { messages, .. } if accepted => self.remove_imported(messages).await,
            _ if accepted => Ok(()),
            Request::PauseRoute { route, replaces } => self.switch_route(route, replaces.as_deref(), true, &act).await,
            Request::ResumeRoute { route } => self.switch_route(route, None, false, &act).await,
            Request::ImportMessages { messages, return_to } => self.import(messages, return_to.as_deref(), &act).await,
            Request::CheckQueue { queue } => match self.reader().queue_problem(queue).await? {
                Some(problem) => self.refuse(&act, Refusal::Queue(problem)).await,
                None => {
                    Ok(self.store.put("the receipt", &[self.store.receipt_put(&act.command, None)]).await.map(drop)?)
                }
            },
            Request::DiscardQuarantined { key } => self.discard_quarantined(key, &act).await,
            Request::RestoreQuarantined { key } => self.restore_quarantined(key, &act).await,
        }
    }

    fn reader(&self) -> Reader<'_> {
        Reader { store: self.store, config: &self.config, queues: &self.queues, is_preview: false }
    }

    /// The record has its own copy by now. Format 1 gave an edit no folder of its own, so another command may need it.
    async fn remove_staged_edit(&self, command: &Command) -> Result<()> {
        let Request::OnRecord { action, .. } = &command.request else { return Ok(()) };
        let key = action.edit().and_then(|edit| edit.body.as_ref()?.reference().key);
        match key.filter(|key| key.starts_with(crate::operator::STAGED_EDITS)) {
            Some(key) => self.store.delete_blob(&key).await,
            None => Ok(()),
        }
    }

    async fn refuse(&self, act: &Act, refusal: Refusal) -> Result<(), Halt> {
        tracing::info!(command = act.command, principal = act.principal, "refused");
        let written = self.store.put("the receipt", &[self.store.receipt_put(&act.command, Some(refusal))]).await?;
        if written { Ok(()) } else { Err(raced()) }
    }
}

/// Something changed between a read and a write. The command comes straight back, and starts again from its receipt.
fn raced() -> Halt {
    Halt::Wait(std::time::Duration::ZERO)
}
