//! One step of a route: its calls, each behind the breaker, the limits and a claim. [`retry`] decides what follows each.

use std::time::Duration;

use nixie_core::config::{Route, Step};
use nixie_core::delivery::Stop;
use nixie_core::delivery::health::{Admission, Caller, Ping, Trouble};
use nixie_core::delivery::ledger::{About, Call};
use nixie_core::delivery::limit::is_late;
use nixie_core::delivery::retry::{self, Choice, Setback, Situation, Tried};
use nixie_core::delivery::traffic::Flow;
use nixie_core::delivery::window::Sample;
use nixie_core::destination::http::reply::Reply;
use nixie_core::destination::{Destination, MAX_REASON_BYTES, Meaning};
use nixie_core::text::one_line;
use nixie_core::time::Time;

use super::delivery::{Break, Delivery};
use super::limits::Booking;
use super::web::WebCall;
use super::windows::Place;
use crate::runtime::metrics::Metric;
use crate::runtime::retry::Halt;

/// How long past its timeout a probe keeps others from probing.
const PROBE_MARGIN: Duration = Duration::from_secs(10);
/// The longest that a message waits in an invocation of the send queue, for a retry or behind calls that do not end.
const SEND_QUEUE_PATIENCE: Duration = Duration::from_millis(1500);
/// A claim is written this long before a booked start, so that its own time does not delay the call.
const CLAIM_AHEAD: Duration = Duration::from_millis(250);

impl<'a> Delivery<'a> {
    /// `Ok` once the step has succeeded.
    pub(super) async fn run_step(&mut self, route: &Route, step: &'a Step, document: &str) -> Result<(), Break> {
        let result = self.make_calls(route, step, document).await;
        self.place = None;
        result
    }

    async fn make_calls(&mut self, route: &Route, step: &'a Step, document: &str) -> Result<(), Break> {
        let web = match Destination::of(step) {
            Destination::Http => Some(WebCall::new(self, route, step, document)?),
            Destination::Queue(_) => None,
        };
        let (mut retried, mut has_tried_new_credentials) = (0, false);
        loop {
            self.place = None;
            // Held until the breaker has heard the result, so that those who wait behind a bad password never try it.
            let turn = if let Some(web) = &web { web.turn().await } else { None };
            self.place = Some(self.enter_window(route, step).await?);
            self.invocation.time_for_call(step.timeout()).ok_or_else(Break::out_of_time)?;
            self.pass_breaker(route, step).await?;
            let began = self.store.now();
            let tried = match &web {
                Some(web) => web.try_once(self, route, turn.as_ref()).await?,
                None => self.try_queue(route, step, document).await?,
            };
            self.learn(route, step).await;
            if tried.meaning != Meaning::Delivered {
                self.sender.traffic.add(&route.name, Flow { delivered: 0, failed: 1 }, self.store.now());
                self.note_retrying(route);
            }
            if let Some(wait) = retry::busy_for(tried) {
                self.sender.breakers.busy(self.store, route, self.store.now() + wait).await;
            }
            let situation = Situation {
                route,
                progress: &self.attempt.entry.progress,
                sent_at: self.outgoing.sent_at,
                now: self.store.now(),
                time_left: self.store.retry.remaining(),
                jitter: self.store.ports.clock.jitter(),
                breaker_is_open: self.sender.breakers.health(route).outage.is_some(),
                retried,
                has_tried_new_credentials,
            };
            let stop = match retry::choose(tried, situation) {
                Choice::Succeeded => return Ok(()),
                Choice::WithNewCredentials => {
                    has_tried_new_credentials = true;
                    continue;
                }
                Choice::AtOnce(pause) if self.outgoing.can_move && pause > SEND_QUEUE_PATIENCE / 2 => {
                    self.attempt.entry.not_before = self.store.now() + pause;
                    return Err(Break::Halt(Halt::Wait(pause)));
                }
                Choice::AtOnce(pause) => {
                    self.place = None;
                    drop(turn);
                    tokio::time::sleep(pause).await;
                    retried += 1;
                    continue;
                }
                Choice::Later => None,
                Choice::End(verdict) => Some(Stop::End(verdict, self.attempt.last_error())),
            };
            self.tell_breaker(route, step, tried.meaning, began).await;
            return Err(stop.unwrap_or_else(|| self.retry_later(route, tried)).into());
        }
    }

    async fn enter_window(&self, route: &Route, step: &Step) -> Result<Place, Break> {
        let leave = || Break::Halt(Halt::Wait(Duration::ZERO));
        let can_move = self.outgoing.can_move && !self.is_probe;
        let is_slow = || can_move && !self.attempt.has_called() && self.sender.breakers.health(route).is_slow;
        if is_slow() {
            return Err(leave());
        }
        let patience = can_move.then_some(SEND_QUEUE_PATIENCE);
        self.sender.windows.enter(self.store, route, step, patience).await.filter(|_| !is_slow()).ok_or_else(leave)
    }

    /// Tells the window how the call went, and the other instances if the route has become slow or quick.
    async fn learn(&mut self, route: &Route, step: &Step) {
        let (Some(place), Some((took, among))) = (&self.place, self.latest_call.take()) else { return };
        let (status, timeout) = (self.attempt.last_error().status, step.timeout());
        place.learn(self.store, Sample { took, among, timeout, was_too_much: status == Some(429) || took >= timeout });
        let window = place.with(|window| *window);
        self.sender.breakers.change(self.store, route, |health| health.is_slow = window.is_slow(health.is_slow)).await;
    }

    fn retry_later(&mut self, route: &Route, tried: Tried) -> Stop {
        let (why, breakers) = (self.attempt.last_error(), &self.sender.breakers);
        self.invocation.metrics.add(Metric::Retried, 1);
        tracing::info!(id = self.outgoing.id, route = route.name, status = why.status, "will retry");
        let setback = Setback {
            tried,
            why,
            retries: &route.retries,
            breaker_is_open: breakers.health(route).outage.is_some(),
            others_delivered_at: breakers.delivered_at(route),
            now: self.store.now(),
            jitter: self.store.ports.clock.jitter(),
        };
        retry::after_setback(&mut self.attempt.entry, setback)
    }

    fn note_retrying(&mut self, route: &Route) {
        self.attempt.entry.about =
            About { route: route.name.clone(), sent_at: self.outgoing.sent_at, is_retrying: true };
    }

    pub(super) fn caller(&self) -> Caller<'a> {
        let has_failed = self.attempt.entry.progress.setbacks.count > 0;
        Caller { id: &self.outgoing.id, sent_at: self.outgoing.sent_at, has_failed }
    }

    async fn tell_breaker(&self, route: &Route, step: &Step, meaning: Meaning, began: Time) {
        let (breakers, why) = (&self.sender.breakers, self.attempt.last_error());
        let Some(kind) = retry::trouble(meaning, self.attempt.entry.progress.may_repeat(route)) else {
            return breakers.answered(self.store, route, self.caller(), false).await;
        };
        let trouble =
            Trouble { at: self.store.now(), kind, step: step.name.clone(), status: why.status, reason: why.reason };
        breakers.failed(self.store, route, self.caller(), trouble, self.is_probe, began).await;
    }

    async fn pass_breaker(&mut self, route: &Route, step: &Step) -> Result<(), Stop> {
        let (breakers, store, caller, retries) = (&self.sender.breakers, self.store, self.caller(), &route.retries);
        if breakers.health(route).admission_for(caller, retries, store.now()) == Admission::Go {
            return Ok(());
        }
        self.place.iter().for_each(|place| place.with(|window| window.start_again()));
        breakers.change(store, route, |health| health.turn_away(caller, retries)).await;
        let (health, now) = (breakers.health(route), store.now());
        match health.admission_for(caller, retries, now) {
            Admission::Go => return Ok(()),
            Admission::Wait { .. } if self.is_probe => return Ok(()),
            Admission::Probe
                if breakers.claim_probe(store, route, caller, now + step.timeout() + PROBE_MARGIN).await =>
            {
                let ping = match health.step_to_ping().and_then(|name| route.step(name)) {
                    Some(doubted) => self.ping(route, doubted).await,
                    None => Ping::Up,
                };
                self.is_probe = health.risks(caller, ping, retries, store.now());
                if self.is_probe {
                    return Ok(());
                }
                breakers.change(store, route, |health| health.ping_failed(ping, retries, store.now())).await;
            }
            _ => {}
        }
        let (health, jitter) = (breakers.health(route), store.ports.clock.jitter());
        self.note_retrying(route);
        Err(retry::wait_for_route(route, &health, caller, self.outgoing.looks(), store.now(), jitter))
    }

    async fn ping(&self, route: &Route, step: &Step) -> Ping {
        match (Destination::of(step), &self.sender.web) {
            (Destination::Http, Some(web)) => Ping::of(web.ping(self.store, route, step).await),
            (Destination::Queue(queue), _) if self.store.find_recipient(queue).await.is_ok() => Ping::Up,
            _ => Ping::Down(None),
        }
    }

    /// Makes the call within the route's limits and under a claim. `call` is given its timeout.
    pub(super) async fn claimed_call<T>(
        &mut self,
        route: &Route,
        step: &Step,
        call: impl AsyncFnOnce(Duration) -> Result<T, Stop>,
    ) -> Result<(Time, T), Break> {
        let is_newcomer = self.outgoing.can_move && !self.is_probe && !self.attempt.has_called();
        let booking = self.sender.limiter.booking(self.invocation, route, is_newcomer);
        let slot = booking.slot().await?.map_err(|wait| self.wait_for_turn(route, wait))?;
        let answer = async {
            self.claim_in_turn(route, step, &booking).await?;
            // The claim can have taken a while.
            self.attempt.require_live_key(route, self.facts())?;
            let timeout = self.invocation.time_for_call(step.timeout()).ok_or_else(Break::out_of_time)?;
            let (at, among) = (self.store.now(), self.place.as_ref().map_or(1, |place| place.with(|it| it.running)));
            let answer = call(timeout).await?;
            self.latest_call = Some((self.store.now().since(at), among));
            Ok((at, answer))
        }
        .await;
        if let Some(slot) = slot {
            booking.release(slot, answer.is_ok()).await;
        }
        answer
    }

    /// Returns at the booked start. A slow write can make that pass, and then it books again, or calls would bunch.
    async fn claim_in_turn(&mut self, route: &Route, step: &Step, booking: &Booking<'_>) -> Result<(), Break> {
        let (store, mut lead) = (self.store, Duration::from_millis(20));
        for _ in 0..3 {
            let asked_at = store.now();
            let start = booking.start(lead).await?.map_err(|wait| self.wait_for_turn(route, wait))?;
            lead = lead.max(store.now().since(asked_at) * 2);
            sleep_until(start - CLAIM_AHEAD, store.now()).await;
            self.invocation.time_for_call(step.timeout()).ok_or_else(Break::out_of_time)?;
            self.claim(route, step).await?;
            sleep_until(start, store.now()).await;
            if !is_late(route.limits, start, store.now()) {
                return Ok(());
            }
        }
        Err(Break::out_of_time())
    }

    fn wait_for_turn(&self, route: &Route, wait: Duration) -> Stop {
        let least = if self.outgoing.can_move { Duration::ZERO } else { Duration::from_secs(1) };
        Stop::Wait(wait.max(least), format!("Waiting its turn under the limits of route {}", route.name).into())
    }

    pub(super) fn note_call(&mut self, at: Time, step: &Step, meaning: Meaning, reason: &str, reply: Option<Reply>) {
        let (step, outcome, reason) = (step.name.clone(), meaning.outcome(), one_line(reason, MAX_REASON_BYTES));
        self.attempt.note(Call { at, step, outcome, reason, reply, interrupted: false });
    }
}

/// Tokio's own rounds up to the next millisecond, even for a time that has passed.
async fn sleep_until(time: Time, now: Time) {
    if time > now {
        tokio::time::sleep(time.since(now)).await;
    }
}
