//! One message's way along its route. [`Attempt`] decides, and this reads and writes the ledger for it.

use std::borrow::Cow;
use std::time::Duration;

use nixie_core::action::carry;
use nixie_core::config::{Config, Route, Step};
use nixie_core::delivery::attempt::{AfterClose, Attempt, Facts, Next, Start, Written};
use nixie_core::delivery::ledger::{About, Ending, Entry, Phase, Recipe, Verdict};
use nixie_core::delivery::mark::Mark;
use nixie_core::delivery::retry::{self, Age};
use nixie_core::delivery::traffic::Flow;
use nixie_core::delivery::{Stop, Why};
use nixie_core::destination::http::request::render_document;
use nixie_core::text::sha256;
use nixie_core::wire::content::{Content, INLINE_BYTES};
use nixie_core::wire::event::{self, Event};

use super::outgoing::unreadable;
use super::windows::Place;
use super::{Outgoing, Sender};
use crate::capture::apply_mark;
use crate::fault::{Fault, FaultKind, Result};
use crate::runtime::metrics::Metric;
use crate::runtime::retry::Halt;
use crate::runtime::stage::Invocation;
use crate::store::{RACES, Stamped, Store};

const SECOND: Duration = Duration::from_secs(1);

/// Why no further call is made now.
pub enum Break {
    Stop(Stop),
    /// Another copy of the message wrote the ledger first.
    Raced,
    Halt(Halt),
}

impl Break {
    /// It will go on from here in a fresh invocation.
    pub fn out_of_time() -> Break {
        Break::Halt(Halt::Wait(SECOND))
    }
}

impl From<Stop> for Break {
    fn from(stop: Stop) -> Break {
        Break::Stop(stop)
    }
}

impl From<Fault> for Break {
    fn from(fault: Fault) -> Break {
        Break::Halt(fault.into())
    }
}

/// How one pass from the ledger entry ended, unless the message must stay in its queue.
#[must_use]
enum Pass {
    Finished,
    Raced,
}

pub struct Delivery<'a> {
    pub(super) sender: &'a Sender,
    pub(super) invocation: &'a Invocation,
    pub(super) store: &'a Store,
    pub(super) outgoing: &'a Outgoing<'a>,
    config: &'a Config,
    route: Option<&'a Route>,
    pub(super) attempt: Attempt,
    /// Of the ledger entry, as it was last read or written.
    stamp: Option<String>,
    /// It is the one message that an open breaker lets through.
    pub(super) is_probe: bool,
    pub(super) place: Option<Place>,
    /// How long it took, and among how many, until the window has heard of it.
    pub(super) latest_call: Option<(Duration, usize)>,
}

impl<'a> Delivery<'a> {
    pub fn new(
        sender: &'a Sender,
        invocation: &'a Invocation,
        config: &'a Config,
        route: Option<&'a Route>,
        outgoing: &'a Outgoing,
    ) -> Self {
        let entry = Entry {
            fingerprint: outgoing.fingerprint.clone(),
            progress: outgoing.progress.clone(),
            about: About {
                route: route.map(|it| it.name.clone()).unwrap_or_default(),
                sent_at: outgoing.sent_at,
                is_retrying: false,
            },
            ..Entry::default()
        };
        let (store, attempt) = (&invocation.store, Attempt::new(entry));
        Delivery {
            sender,
            invocation,
            store,
            outgoing,
            config,
            route,
            attempt,
            stamp: None,
            is_probe: false,
            place: None,
            latest_call: None,
        }
    }

    /// Says whether the ledger ends with a delivery.
    pub async fn run(mut self) -> Result<bool, Halt> {
        // A first receipt claims without reading: if there is an entry after all, the claim fails.
        if self.outgoing.looks() > 0 || self.outgoing.is_superseded {
            self.load().await?;
        }
        for _ in 0..2 {
            match self.pass().await? {
                Pass::Finished => {
                    let is_delivered =
                        matches!(self.attempt.entry.phase, Phase::Closed(Ending { verdict: Verdict::Delivered, .. }));
                    if is_delivered && self.attempt.entry.fingerprint == self.outgoing.fingerprint {
                        self.announce().await?;
                    }
                    return Ok(is_delivered);
                }
                Pass::Raced => self.load().await?,
            }
        }
        Err(Halt::Wait(SECOND))
    }

    /// A first delivery has no record to write its event with. The message stays in its queue until that is sent.
    async fn announce(&self) -> Result<()> {
        let Outgoing { id, fingerprint, message_type, generation, .. } = self.outgoing;
        if *generation > 0 || !self.store.wants(event::DELIVERED) || event::is_event(message_type) {
            return Ok(());
        }
        let event = Event::delivered(id, fingerprint, message_type, &self.attempt.entry.about.route);
        self.store.enqueue(&self.store.ports.urls.retry, event.to_message()).await.map(drop)
    }

    async fn load(&mut self) -> Result<()> {
        if let Some(Stamped { value: mut entry, stamp }) = self.stored_entry().await? {
            // The record can know of a step that succeeded too late for the ledger.
            let known = &self.outgoing.progress;
            known.done.keys().for_each(|step| entry.progress.adopt(known, step));
            (self.attempt, self.stamp) = (Attempt::new(entry), stamp);
        }
        Ok(())
    }

    async fn stored_entry(&self) -> Result<Option<Stamped<Entry>>> {
        self.store.entry(&self.outgoing.id, self.outgoing.generation).await
    }

    pub(super) fn facts(&self) -> Facts<'a> {
        let Outgoing { fingerprint, message_type, objection, is_superseded, sent_at, .. } = self.outgoing;
        let (route, objection, now) = (self.route, objection.as_deref(), self.store.now());
        Facts { fingerprint, message_type, route, objection, is_superseded: *is_superseded, sent_at: *sent_at, now }
    }

    async fn pass(&mut self) -> Result<Pass, Halt> {
        match self.attempt.start(self.facts()) {
            Start::Conflict => self.tell(self.outgoing.conflict(self.store, self.route, false).await?).await?,
            Start::Ended(ending) if self.attempt.entry.needs_mark => self.report(ending).await?,
            Start::Ended(_) | Start::Superseded => {}
            Start::Wait(wait) => return Err(Halt::Wait(wait)),
            Start::Go => return self.go().await,
        }
        Ok(Pass::Finished)
    }

    async fn go(&mut self) -> Result<Pass, Halt> {
        let halt = match self.travel().await {
            Ok(stop) | Err(Break::Stop(stop)) => match self.parked(stop) {
                Stop::End(verdict, why) => return Ok(self.close(verdict, why).await?),
                Stop::Wait(wait, _) => Halt::Wait(wait),
            },
            Err(Break::Raced) => return Ok(self.give_way().await?),
            Err(Break::Halt(halt)) => halt,
        };
        if let Some(entry) = self.attempt.release()
            && !self.save(entry).await?
        {
            self.report_late_step().await?;
        }
        Err(halt)
    }

    async fn travel(&mut self) -> Result<Stop, Break> {
        let mut document = None;
        if self.must_join_line(&mut document).await? {
            return Ok(Stop::End(Verdict::Held, "Held behind an earlier message of its group".to_owned().into()));
        }
        loop {
            let (route, step) = match self.attempt.next(self.facts()) {
                Next::Call(route, step) => (route, step),
                Next::Stop(stop) => {
                    let is_delivered = matches!(stop, Stop::End(Verdict::Delivered, _)) && self.attempt.has_called();
                    if let Some(route) = self.route.filter(|_| is_delivered) {
                        self.sender.breakers.answered(self.store, route, self.caller(), true).await;
                        self.sender.traffic.add(&route.name, Flow { delivered: 1, failed: 0 }, self.store.now());
                    }
                    return Ok(stop);
                }
            };
            let text = match &document {
                Some(text) => text,
                None => &*document.insert(self.document(route).await?),
            };
            self.run_step(route, step, text).await?;
        }
    }

    /// Renders the document if there is a line, since repairs are carried to that.
    async fn must_join_line(&mut self, document: &mut Option<Cow<'a, str>>) -> Result<bool, Break> {
        let is_untried = self.outgoing.generation == 0 && self.attempt.entry.calls.kept.is_empty();
        let Some(place) = self.outgoing.ordered.as_ref().filter(|_| is_untried) else { return Ok(false) };
        let mut line = self.store.line(place).await?;
        if let Some(route) = self.route.filter(|_| !line.open.is_empty() || !line.rules.is_empty()) {
            let text = document.insert(self.document(route).await?);
            if carry::broken(&line.rules, place, text, &route.fields).is_some() {
                return Ok(true);
            }
        }
        Ok(!line.open.is_empty() || !self.store.pass(&mut line, place).await?)
    }

    fn parked(&self, stop: Stop) -> Stop {
        let Some(route) = self.route else { return stop };
        let (sent_at, now) = (self.outgoing.sent_at, self.store.now());
        let age = Age { sent_at, queued_at: self.outgoing.received.map_or(now, |received| received.sent_at), now };
        retry::park(stop, &route.retries, age, self.attempt.entry.progress.in_doubt.is_some())
    }

    /// The template renders once. After that, the snapshot is the document.
    async fn document(&mut self, route: &Route) -> Result<Cow<'a, str>, Break> {
        let (outgoing, entry) = (self.outgoing, &mut self.attempt.entry);
        let kept = match (&entry.snapshot, &entry.recipe) {
            (Some(Content::Text(snapshot)), _) => Some(Ok(snapshot.clone())),
            (Some(Content::Stored(snapshot)), _) => Some(self.store.text(&outgoing.id, snapshot).await),
            (None, Some(recipe)) => Some(outgoing.render_again(self.store, recipe).await.and_then(|again| {
                let differs = || Fault::invalid("this version of nixie renders its template differently; resend it");
                if sha256(again.as_bytes()) == recipe.sha256 { Ok(again) } else { Err(differs()) }
            })),
            (None, None) => None,
        };
        match kept {
            Some(Err(fault)) if fault.kind == FaultKind::Invalid => return Err(Stop::failed(unreadable(&fault)).into()),
            Some(kept) => return Ok(kept?.into()),
            None => {}
        }
        let Some(source) = route.template.as_ref().filter(|_| outgoing.unrendered && entry.calls.kept.is_empty())
        else {
            return Ok(Cow::Borrowed(&outgoing.body));
        };
        let document = render_document(source, route, &outgoing.body, &outgoing.attributes).map_err(Stop::failed)?;
        if outgoing.generation == 0 && document.len() > INLINE_BYTES {
            let (config, route) = (self.config.version, route.name.clone());
            entry.recipe = Some(Recipe { config, route, sha256: sha256(document.as_bytes()) });
        } else {
            entry.snapshot = Some(self.store.pack(&outgoing.folder(), &document).await?);
        }
        Ok(document.into())
    }

    pub(super) async fn claim(&mut self, route: &Route, step: &Step) -> Result<(), Break> {
        if let Some(entry) = self.attempt.claim(route, step, self.store.now(), self.invocation.lease_end()) {
            if !self.save(entry.clone()).await? {
                return Err(Break::Raced);
            }
            self.attempt.claimed(step, entry);
        }
        Ok(())
    }

    async fn save(&mut self, entry: Entry) -> Result<bool> {
        let retry = &self.store.retry;
        let store =
            self.store.with_retry(if self.attempt.has_called() { retry.insistent(SECOND * 3) } else { retry.clone() });
        let mut stamped = Stamped { value: entry, stamp: self.stamp.clone() };
        let saved = store.save_entry(&self.outgoing.id, self.outgoing.generation, &mut stamped).await?;
        self.stamp = stamped.stamp;
        Ok(saved)
    }

    /// Closes the ledger entry before the record hears of it, so that no stray copy can call once a record is at rest.
    async fn close(&mut self, verdict: Verdict, Why { reason, status }: Why) -> Result<Pass> {
        let ending = Ending { verdict, at: self.store.now(), reason, status };
        let is_kept = self.route.is_some_and(|route| route.keep_delivered.is_some());
        let entry = self.attempt.close(&ending, self.outgoing.generation > 0 || is_kept);
        let mut saved = self.save(entry.clone()).await;
        for _ in 0..RACES {
            if saved != Ok(false) || !self.attempt.overrules(verdict) {
                break;
            }
            let theirs = self.stored_entry().await?.filter(|theirs| !matches!(theirs.value.phase, Phase::Closed(_)));
            let Some(theirs) = theirs else { break };
            self.stamp = theirs.stamp;
            saved = self.save(entry.clone()).await;
        }
        let written =
            saved.as_ref().map_or(Written::Failed, |&saved| if saved { Written::Yes } else { Written::Beaten });
        match self.attempt.after_close(verdict, written, self.route) {
            AfterClose::Finish => {}
            AfterClose::Report => self.report(ending).await?,
            AfterClose::AskCaptureToClose => self.tell_capture(self.outgoing.bare_mark(ending)).await?,
            AfterClose::Reload => return self.give_way().await,
            AfterClose::TryAgain => return saved.map(|_| Pass::Raced),
        }
        match verdict {
            Verdict::Delivered if self.outgoing.is_return() => self.invocation.metrics.add(Metric::Returned, 1),
            Verdict::Delivered => self.invocation.metrics.add(Metric::Delivered, 1),
            Verdict::Waiting => self.invocation.metrics.add(Metric::Parked, 1),
            Verdict::Failed | Verdict::Unknown => self.ask_later().await,
            Verdict::Held => {}
        }
        tracing::info!(id = self.outgoing.id, generation = self.outgoing.generation, status, ?verdict, "attempt ended");
        Ok(Pass::Finished)
    }

    /// Has a call in doubt verified. If this fails, the sweep does.
    async fn ask_later(&self) {
        let doubted = self.route.zip(self.attempt.entry.progress.in_doubt.as_ref());
        let Some((route, verify)) = doubted.and_then(|(route, step)| Some((route, route.step(step)?.verify.as_ref()?)))
        else {
            return;
        };
        if let Err(fault) = self.store.send_question(&self.outgoing.id, self.outgoing.generation, route, verify).await {
            tracing::warn!(id = self.outgoing.id, error = fault.message, "the sweep will have it verified");
        }
    }

    async fn give_way(&self) -> Result<Pass> {
        self.report_late_step().await.map(|()| Pass::Raced)
    }

    /// After losing our claim: a step that succeeded under it must still never be repeated.
    async fn report_late_step(&self) -> Result<()> {
        let Some(step) = self.attempt.succeeded_under_claim() else { return Ok(()) };
        // A write whose reply was lost looks like a lost claim too, while another copy carries the message on.
        if !self.stored_entry().await?.is_some_and(|theirs| theirs.value.ended_unknown_at(step)) {
            return Ok(());
        }
        let reason = format!("Step {step} succeeded after it had been given up as unknown");
        self.report(Ending { verdict: Verdict::Failed, at: self.store.now(), reason, status: None }).await
    }

    async fn report(&self, ending: Ending) -> Result<()> {
        self.tell(self.outgoing.mark(self.store, self.route, &self.attempt.entry, ending).await?).await
    }

    /// In a line the next message must find this one on the record, and capture would be too late for that.
    async fn tell(&self, mark: Mark) -> Result<()> {
        if !self.outgoing.is_return() && self.outgoing.ordered.is_none() {
            return self.tell_capture(mark).await;
        }
        let applied = apply_mark(self.invocation, self.config, &mark, self.outgoing.record.clone()).await;
        if applied.is_err() && self.attempt.has_called() && !self.outgoing.is_return() {
            // The message stays in its queue, but what the service said is known only here.
            self.tell_capture(mark).await?;
        }
        applied
    }

    async fn tell_capture(&self, mark: Mark) -> Result<()> {
        self.store.enqueue(&self.store.ports.urls.capture, mark.into_message()).await.map(drop)
    }
}
