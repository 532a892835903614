//! The resend function: the only writer that operators can reach. It checks each command and writes the history.
//!
//! A command is `on_record`, or starts or steers a job; either way an `actor` changes each record. `admin` has the
//! commands about routes, imports and the quarantine.

mod actor;
mod admin;
mod on_job;
mod on_record;

use async_trait::async_trait;
use nixie_core::action::command::{Command, MAX_REASON_BYTES, Receipt, Request};
use nixie_core::delivery::mark::{Internal, Ticket};
use nixie_core::record::{Act, Refusal};
use nixie_core::text::{clip, one_line};
use nixie_core::time::Time;
use nixie_core::wire::message::Received;

pub(crate) use self::actor::Actor;
use crate::fault::{Fault, Result};
use crate::jobs::Driver;
use crate::ports::Ports;
use crate::runtime::config_cache::ConfigCache;
use crate::runtime::metrics::Counts;
use crate::runtime::retry::Halt;
use crate::runtime::stage::{Invocation, Stage, StageName};
use crate::send::{Outgoing, Sender};
use crate::store::{Store, decode};
use crate::sweep::Sweep;

const MAX_COMMAND_ID_BYTES: usize = 100;

pub struct ResendStage {
    ports: Ports,
    config: ConfigCache,
    sender: Sender,
}

/// Carries out one command.
struct Handler<'a> {
    actor: &'a Actor<'a>,
    store: &'a Store,
    act: Act,
}

impl ResendStage {
    pub fn new(ports: Ports) -> ResendStage {
        ResendStage { ports, config: ConfigCache::whole(), sender: Sender::default() }
    }

    /// Whatever it cannot do now is still there for the next one, so its faults are counted and not raised.
    pub async fn sweep(&self, deadline: Time) -> SweepReport {
        let invocation = Invocation::new(&self.ports, deadline);
        let faults = match self.config.get(&invocation.store).await {
            Ok(config) => Sweep::new(&invocation, &config, crate::sweep::LONGEST).run().await,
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
        let (store, sender) = (&invocation.store, &self.sender);
        if let Some(Ok(_)) = Ticket::read(&received.message) {
            let (outgoing, config) = futures::try_join!(Outgoing::of(store, received), self.config.get(store))?;
            return match outgoing {
                Some(outgoing) if outgoing.is_return() => {
                    sender.deliver(invocation, &config, &outgoing).await.map(drop)
                }
                Some(_) => Err(Fault::invalid("the ticket names no dead letter that was resent").into()),
                None => Ok(()),
            };
        }
        let command = read_command(received)?;
        // For a record, a receipt that is there after all only makes the write fail, and the command come back.
        let is_fresh = received.receive_count == 1 && matches!(command.request, Request::OnRecord { .. });
        let receipt = async { if is_fresh { Ok(None) } else { store.receipt(&command.id).await } };
        let (config, receipt) = futures::try_join!(self.config.get(store), receipt)?;
        obey(&Actor { invocation, config, sender }, &command, received, receipt).await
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

/// With a receipt, the command has been decided already, and only what follows from it can be left to do.
async fn obey(actor: &Actor<'_>, command: &Command, received: &Received, receipt: Option<Receipt>) -> Result<(), Halt> {
    let store = &actor.invocation.store;
    let act = Act {
        at: store.now(),
        principal: received.sender.clone(),
        name: one_line(&command.sender_name, 256),
        // One byte over is enough for the length to be refused.
        reason: clip(&command.reason, MAX_REASON_BYTES + 1).into_owned(),
        command: command.id.clone(),
    };
    let handler = Handler { actor, store, act };
    match receipt {
        None => handler.begin(&command.request).await?,
        Some(Receipt { refusal: None, .. }) => handler.go_on(&command.request).await?,
        Some(_) => {}
    }
    Ok(handler.remove_staged_edit(command).await?)
}

impl Handler<'_> {
    async fn begin(&self, request: &Request) -> Result<(), Halt> {
        match request {
            Request::OnRecord { target, action } => self.act_on_record(target, action).await,
            Request::StartJob(plan) => self.start_job(plan).await,
            Request::ControlJob { job, control } => self.control_job(job, *control).await,
            Request::AdvanceJob { job } => self.drive(job).await,
            Request::PauseRoute { route, replaces } => self.switch_route(route, replaces.as_deref(), true).await,
            Request::ResumeRoute { route } => self.switch_route(route, None, false).await,
            Request::ImportMessages { messages, return_to } => self.import(messages, return_to.as_deref()).await,
            Request::CheckQueue { queue } => match self.actor.reader().queue_problem(queue).await? {
                Some(problem) => self.refuse(Refusal::Queue(problem)).await,
                None => self.accept().await,
            },
            Request::DiscardQuarantined { key } => self.discard_quarantined(key).await,
            Request::RestoreQuarantined { key } => self.restore_quarantined(key).await,
        }
    }

    async fn go_on(&self, request: &Request) -> Result<(), Halt> {
        match request {
            Request::OnRecord { target, action } => self.finish_on_record(target, action).await,
            Request::StartJob(_) => self.drive(&self.act.command).await,
            Request::ControlJob { job, .. } | Request::AdvanceJob { job } => self.drive(job).await,
            Request::ImportMessages { messages, .. } => self.remove_imported(messages).await,
            _ => Ok(()),
        }
    }

    async fn drive(&self, job: &str) -> Result<(), Halt> {
        Driver { actor: self.actor, store: self.store }.drive(job, &self.act.command).await
    }

    /// For a command whose effect needs no transaction.
    async fn accept(&self) -> Result<(), Halt> {
        Ok(self.store.put("the receipt", &[self.store.receipt_put(&self.act.command, None)]).await.map(drop)?)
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

    async fn refuse(&self, refusal: Refusal) -> Result<(), Halt> {
        let act = &self.act;
        tracing::info!(command = act.command, principal = act.principal, "refused");
        let written = self.store.put("the receipt", &[self.store.receipt_put(&act.command, Some(refusal))]).await?;
        if written { Ok(()) } else { Err(raced()) }
    }
}

/// Something changed between a read and a write. The command comes straight back, and starts again from its receipt.
fn raced() -> Halt {
    Halt::Wait(std::time::Duration::ZERO)
}
