//! One message's way along its route, with the ledger as its memory.

use std::borrow::Cow;
use std::time::Duration;

use nixie_core::action::no_route;
use nixie_core::backoff::backoff;
use nixie_core::config::{Config, Route, Step};
use nixie_core::content::{Content, INLINE_BYTES};
use nixie_core::ledger::{Call, Ending, Entry, INTERRUPTED, Phase, Pin, Recipe, Verdict};
use nixie_core::mark::Mark;
use nixie_core::message::Received;
use nixie_core::outcome::Outcome;
use nixie_core::request::{self, Subject};
use nixie_core::text::sha256;

use super::parcel::unreadable;
use super::{Parcel, SendStage};
use crate::fault::{Fault, FaultKind, Result};
use crate::metrics::Metric;
use crate::retry::Halt;
use crate::stage::Invocation;
use crate::store::{RACES, Stamped, Store};

const SECOND: Duration = Duration::from_secs(1);

/// Why the message goes no further along its route for now.
pub enum Stop {
    /// The attempt is over.
    End {
        verdict: Verdict,
        reason: String,
        status: Option<u16>,
    },
    /// The route cannot take it yet. If that goes on long enough, it is parked with this reason.
    Hold {
        wait: Duration,
        reason: String,
        status: Option<u16>,
    },
    /// Another copy of the message wrote the ledger first.
    Raced,
    Halt(Halt),
}

impl Stop {
    pub fn failed(reason: String) -> Stop {
        Stop::End { verdict: Verdict::Failed, reason, status: None }
    }

    /// It will go on from here in a fresh invocation.
    pub fn out_of_time() -> Stop {
        Stop::Halt(Halt::Wait(SECOND))
    }
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Stop {
        Stop::Halt(fault.into())
    }
}

pub struct Delivery<'a> {
    pub(super) stage: &'a SendStage,
    pub(super) invocation: &'a Invocation,
    pub(super) store: &'a Store,
    pub(super) received: &'a Received,
    pub(super) parcel: &'a Parcel<'a>,
    config: &'a Config,
    route: Option<&'a Route>,
    pub(super) entry: Stamped<Entry>,
    /// The entry knows something that the table does not.
    unsaved: bool,
    /// The step that the table shows as claimed by us.
    claimed: Option<String>,
    /// A call has been made in this invocation.
    called: bool,
    /// This message holds the open breaker's probe.
    pub(super) probing: bool,
}

impl<'a> Delivery<'a> {
    pub fn new(
        stage: &'a SendStage,
        invocation: &'a Invocation,
        received: &'a Received,
        parcel: &'a Parcel,
        config: &'a Config,
    ) -> Self {
        let entry = Stamped::unwritten(Entry {
            fingerprint: parcel.fingerprint.clone(),
            progress: parcel.progress.clone(),
            ..Entry::default()
        });
        let store = &invocation.store;
        Delivery {
            stage,
            invocation,
            store,
            received,
            parcel,
            config,
            route: config.route_for(&parcel.message_type),
            entry,
            unsaved: false,
            claimed: None,
            called: false,
            probing: false,
        }
    }

    pub async fn run(mut self) -> Result<(), Halt> {
        // A first receipt claims without reading: if there is an entry after all, the claim fails.
        if self.received.receive_count > 1 || self.parcel.superseded {
            self.load().await?;
        }
        for _ in 0..2 {
            match self.settle().await {
                Err(Stop::Raced) => self.load().await?,
                Err(Stop::Halt(halt)) => return Err(halt),
                Err(_) | Ok(()) => return Ok(()),
            }
        }
        Err(Halt::Wait(SECOND))
    }

    async fn load(&mut self) -> Result<()> {
        if let Some(entry) = self.store.entry(&self.parcel.id, self.parcel.generation).await? {
            self.entry = entry;
            (self.unsaved, self.claimed, self.called) = (false, None, false);
            // The record can know of a step that succeeded too late for the ledger.
            let known = &self.parcel.progress;
            known.done.keys().for_each(|step| self.entry.value.progress.adopt(known, step));
        }
        Ok(())
    }

    /// Ends only in `Ok`, `Raced` or `Halt`.
    async fn settle(&mut self) -> Result<(), Stop> {
        if self.entry.value.fingerprint != self.parcel.fingerprint {
            let mark = self.parcel.conflict(self.store, self.received, self.route, false).await?;
            return Ok(self.send_mark(mark).await?);
        }
        let now = self.store.now();
        match self.entry.value.phase.clone() {
            Phase::Closed(ending) => return Ok(self.report(ending).await?),
            _ if self.parcel.superseded => return Ok(()),
            Phase::Claimed { until, .. } if until > now => {
                return Err(Stop::Halt(Halt::Wait(until.since(now).min(SECOND * 10))));
            }
            Phase::Claimed { step, since, .. } => {
                let (at, reason) = (since.unwrap_or(self.parcel.sent_at), INTERRUPTED.into());
                self.note(Call { at, step, outcome: Outcome::Unknown, reason, reply: None });
            }
            Phase::Open => {}
        }
        let stop = match self.travel().await {
            Ok(()) => Stop::End { verdict: Verdict::Delivered, reason: String::new(), status: self.last_status() },
            Err(stop) => self.park_if_overdue(stop),
        };
        let halt = match stop {
            Stop::End { verdict, reason, status } => {
                return self.close(Ending { verdict, at: self.store.now(), reason, status }).await;
            }
            Stop::Raced => return self.report_late_step().await.map_err(Stop::from).and(Err(Stop::Raced)),
            Stop::Hold { wait, .. } => Halt::Wait(wait),
            Stop::Halt(halt) => halt,
        };
        if self.unsaved {
            self.entry.value.phase = Phase::Open;
            if !self.save().await? {
                self.report_late_step().await?;
            }
        }
        Err(Stop::Halt(halt))
    }

    async fn travel(&mut self) -> Result<(), Stop> {
        let (parcel, now) = (self.parcel, self.store.now());
        let progress = &self.entry.value.progress;
        if progress.in_doubt.is_some() && !self.route.is_some_and(|route| progress.may_repeat(route)) {
            let (reason, status) = self.last_error();
            return Err(Stop::End { verdict: Verdict::Unknown, reason, status });
        }
        let route = self.route.ok_or_else(|| Stop::failed(no_route(&parcel.message_type)))?;
        let progress = &mut self.entry.value.progress;
        progress.unpin_if_free(route);
        if let Some(reason) = parcel.objection.clone().or_else(|| progress.misfit(route)) {
            return Err(Stop::failed(reason));
        }
        self.require_live_key(route)?;
        let document = self.document(route).await?;
        if self.entry.value.not_before > now {
            let (reason, status) = self.last_error();
            return Err(Stop::Hold { wait: self.entry.value.not_before.since(now), reason, status });
        }
        let names: Vec<String> = match &self.entry.value.progress.pin {
            Some(_) => self.entry.value.progress.remaining().cloned().collect(),
            None => Pin::of(route).steps,
        };
        for step in names.iter().filter_map(|name| route.step(name)) {
            if !self.is_wanted(step)? {
                self.entry.value.progress.done.insert(step.name.clone(), Default::default());
                continue;
            }
            let subject = Subject {
                id: &parcel.id,
                message_type: &parcel.message_type,
                document: &document,
                progress: &self.entry.value.progress,
            };
            let mut request = request::build(route, step, &subject).map_err(Stop::failed)?;
            request.headers.push(("Idempotency-Key".into(), format!("\"{}\"", parcel.idempotency_key(&step.name))));
            self.run_step(route, step, request).await?;
        }
        if self.called {
            self.stage.breakers.answered(self.store, route).await;
        }
        Ok(())
    }

    pub(super) fn require_live_key(&self, route: &Route) -> Result<(), Stop> {
        if !self.entry.value.progress.key_has_expired(route, self.parcel.sent_at, self.store.now()) {
            return Ok(());
        }
        let (reason, status) = self.last_error();
        let reason = format!("Gave up retrying, as the service may have forgotten the key: {reason}");
        Err(Stop::End { verdict: Verdict::Unknown, reason, status })
    }

    fn verdict_on_giving_up(&self) -> Verdict {
        if self.entry.value.progress.in_doubt.is_some() { Verdict::Unknown } else { Verdict::Failed }
    }

    /// The template renders once. After that, the snapshot is the document.
    async fn document(&mut self, route: &Route) -> Result<Cow<'a, str>, Stop> {
        let (parcel, entry) = (self.parcel, &mut self.entry.value);
        let kept = match (&entry.snapshot, &entry.recipe) {
            (Some(Content::Text(snapshot)), _) => Some(Ok(snapshot.clone())),
            (Some(Content::Stored(snapshot)), _) => Some(self.store.text(&parcel.id, snapshot).await),
            (None, Some(recipe)) => Some(parcel.render_again(self.store, recipe).await.and_then(|again| {
                let differs = || Fault::invalid("this version of nixie renders its template differently; resend it");
                if sha256(again.as_bytes()) == recipe.sha256 { Ok(again) } else { Err(differs()) }
            })),
            (None, None) => None,
        };
        match kept {
            Some(Err(fault)) if fault.kind == FaultKind::Invalid => return Err(Stop::failed(unreadable(&fault))),
            Some(kept) => return Ok(kept?.into()),
            None => {}
        }
        let Some(source) = route.template.as_ref().filter(|_| parcel.unrendered && entry.calls.kept.is_empty()) else {
            return Ok(Cow::Borrowed(&parcel.body));
        };
        let document = request::render_document(source, route, &parcel.body).map_err(Stop::failed)?;
        if parcel.generation == 0 && document.len() > INLINE_BYTES {
            let (config, route) = (self.config.version, route.name.clone());
            entry.recipe = Some(Recipe { config, route, sha256: sha256(document.as_bytes()) });
        } else {
            entry.snapshot = Some(self.store.pack(&parcel.folder(), &document).await?);
        }
        self.unsaved = true;
        Ok(document.into())
    }

    fn is_wanted(&self, step: &Step) -> Result<bool, Stop> {
        let Some(when) = &step.when else { return Ok(true) };
        let progress = &self.entry.value.progress;
        match progress.unread.iter().find(|earlier| when.value.split('.').next() == Some(earlier)) {
            Some(earlier) => Err(Stop::failed(format!(
                "Step {} depends on the reply to step {earlier}, which could not be read",
                step.name
            ))),
            None => Ok(when.holds(progress.value(&when.value))),
        }
    }

    /// Immediate retries go on under the claim that is already held, unless another copy could have taken over from it.
    pub(super) async fn claim(&mut self, route: &Route, step: &Step) -> Result<(), Stop> {
        // One call that the service may not recognise again is enough, whatever the route becomes later.
        self.entry.value.progress.pin.get_or_insert_with(|| Pin::of(route)).idempotent &= route.idempotent;
        if self.claimed.as_ref() != Some(&step.name) || !self.is_fenced() {
            let (since, until) = (Some(self.store.now()), self.invocation.lease_end());
            self.entry.value.phase = Phase::Claimed { step: step.name.clone(), since, until };
            if !self.save().await? {
                return Err(Stop::Raced);
            }
            self.claimed = Some(step.name.clone());
        }
        self.called = true;
        Ok(())
    }

    /// If the claim took the time that the call needed, it is given back unused.
    pub(super) fn time_for_claimed_call(&mut self, wanted: Duration) -> Result<Duration, Stop> {
        let timeout = self.invocation.time_for_call(wanted);
        self.unsaved |= timeout.is_none();
        timeout.ok_or_else(Stop::out_of_time)
    }

    pub(super) fn note(&mut self, call: Call) {
        let entry = &mut self.entry.value;
        match call.outcome {
            Outcome::Unknown => entry.progress.doubt(&call.step, call.at),
            // The same key was accepted, so the step has landed exactly once.
            Outcome::Delivered => entry.progress.clear_doubt(),
            Outcome::Rejected | Outcome::Retry => {}
        }
        entry.calls.push(call);
        self.unsaved = true;
    }

    /// Schedules the next delayed retry.
    pub(super) fn retry_later(&mut self, route: &Route, asked: Option<Duration>) -> Stop {
        let (entry, retries) = (&mut self.entry.value, route.retries);
        let wait = backoff(retries.first_delay, retries.max_delay, entry.waits, self.store.ports.clock.jitter())
            .max(asked.unwrap_or_default());
        (entry.waits, entry.not_before) = (entry.waits + 1, self.store.now() + wait);
        self.invocation.metrics.add(Metric::Retried, 1);
        let (reason, status) = self.last_error();
        tracing::info!(id = self.parcel.id, route = route.name, status, wait_seconds = wait.as_secs(), "will retry");
        Stop::Hold { wait, reason, status }
    }

    fn last_status(&self) -> Option<u16> {
        self.entry.value.calls.last_reply().map(|reply| reply.status)
    }

    pub(super) fn last_error(&self) -> (String, Option<u16>) {
        let last = self.entry.value.calls.kept.last().map(|call| call.reason.clone());
        (last.unwrap_or_else(|| "An earlier call may have landed".into()), self.last_status())
    }

    fn park_if_overdue(&self, stop: Stop) -> Stop {
        let Some(route) = self.route else { return stop };
        let Stop::Hold { wait, reason, status } = stop else { return stop };
        let now = self.store.now();
        let give_up_at = self.parcel.sent_at + route.retries.give_up_after;
        let park_at = self.received.sent_at + route.retries.park_after;
        if now >= give_up_at {
            Stop::End { verdict: self.verdict_on_giving_up(), reason: format!("Gave up retrying: {reason}"), status }
        } else if now >= park_at {
            Stop::End { verdict: Verdict::Waiting, reason, status }
        } else {
            Stop::Hold { wait: wait.min(park_at.min(give_up_at).since(now)), reason, status }
        }
    }

    async fn save(&mut self) -> Result<bool> {
        let retry = if self.called { self.store.retry.insistent(SECOND * 3) } else { self.store.retry.clone() };
        let store = Store::new(self.store.ports.clone(), retry);
        let saved = store.save_entry(&self.parcel.id, self.parcel.generation, &mut self.entry).await?;
        self.unsaved &= !saved;
        Ok(saved)
    }

    /// Closes the ledger entry, and only then tells capture: no stray copy can post once a record exists.
    async fn close(&mut self, ending: Ending) -> Result<(), Stop> {
        let delivered = ending.verdict == Verdict::Delivered;
        self.entry.value.phase = Phase::Closed(ending.clone());
        self.entry.value.needs_mark = !delivered || self.parcel.generation > 0;
        let evidence = self.entry.value.clone();
        if !evidence.needs_mark {
            self.entry.value = evidence.without_evidence();
        }
        let mut saved = self.save().await;
        for _ in 0..RACES {
            if saved == Ok(false) && delivered && self.called {
                // A copy that took over from our claim must not go on calling for a message that is delivered.
                let theirs = self.store.entry(&self.parcel.id, self.parcel.generation).await?;
                let Some(theirs) = theirs.filter(|theirs| !matches!(theirs.value.phase, Phase::Closed(_))) else {
                    break;
                };
                self.entry.stamp = theirs.stamp;
                saved = self.save().await;
            }
        }
        self.entry.value = evidence;
        match saved {
            Ok(true) => {}
            // Someone took our claim for a lapsed one and reported `unknown`. The record must hear that it landed.
            Ok(false) if delivered && self.called => self.entry.value.needs_mark = true,
            Ok(false) => return self.report_late_step().await.map_err(Stop::from).and(Err(Stop::Raced)),
            // The entry may still hold replies, and a stray copy would take its claim for a call in doubt.
            Err(_) if self.called && !self.entry.value.needs_mark => {
                self.send_mark(self.parcel.bare_mark(ending.clone())).await?
            }
            // Our claim still stops other copies, and an outcome that we know is better reported than lost.
            Err(_) if self.called && (delivered || (ending.verdict != Verdict::Waiting && self.is_fenced())) => {}
            Err(fault) => return Err(fault.into()),
        }
        match ending.verdict {
            Verdict::Delivered => self.invocation.metrics.add(Metric::Delivered, 1),
            Verdict::Waiting => self.invocation.metrics.add(Metric::Parked, 1),
            Verdict::Failed | Verdict::Unknown => {}
        }
        tracing::info!(id = self.parcel.id, generation = self.parcel.generation, status = ending.status, verdict = ?ending.verdict, "attempt ended");
        Ok(self.report(ending).await?)
    }

    /// Whether no other copy could carry the message on, so that an ending which the ledger lacks is still the last word.
    fn is_fenced(&self) -> bool {
        let may_repeat = self.route.is_some_and(|route| self.entry.value.progress.may_repeat(route));
        self.claimed.is_some() && !may_repeat
    }

    async fn report(&self, ending: Ending) -> Result<()> {
        if !self.entry.value.needs_mark {
            return Ok(());
        }
        self.send_mark(self.parcel.mark(self.store, self.received, self.route, &self.entry.value, ending).await?).await
    }

    /// After losing our claim: a step that succeeded under it must still never be repeated.
    async fn report_late_step(&mut self) -> Result<()> {
        let Some(step) = self.claimed.clone().filter(|step| self.entry.value.progress.done.contains_key(step)) else {
            return Ok(());
        };
        // A write whose reply was lost looks like a lost claim too, while another copy carries the message on.
        let theirs = self.store.entry(&self.parcel.id, self.parcel.generation).await?;
        if !theirs.is_some_and(|theirs| theirs.value.ended_unknown_at(&step)) {
            return Ok(());
        }
        self.entry.value.needs_mark = true;
        let reason = format!("Step {step} succeeded after it had been given up as unknown");
        self.report(Ending { verdict: Verdict::Failed, at: self.store.now(), reason, status: None }).await
    }

    async fn send_mark(&self, mark: Mark) -> Result<()> {
        self.store.enqueue(&self.store.ports.urls.capture, mark.into_message()).await.map(drop)
    }
}
