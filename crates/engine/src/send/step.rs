//! One step of a route: its calls, each behind the breaker, the limits and a claim. [`retry`] decides what follows each.

use std::time::Duration;

use nixie_core::config::{Route, Step};
use nixie_core::delivery::Stop;
use nixie_core::delivery::health::{Admission, Trouble};
use nixie_core::delivery::ledger::Call;
use nixie_core::delivery::retry::{self, Choice, Situation, Tried};
use nixie_core::destination::http::reply::Reply;
use nixie_core::destination::{Destination, MAX_REASON_BYTES, Meaning};
use nixie_core::text::one_line;
use nixie_core::time::Time;

use super::delivery::{Break, Delivery};
use super::web::WebCall;
use crate::runtime::metrics::Metric;

/// How long past its timeout a probe keeps others from probing.
const PROBE_MARGIN: Duration = Duration::from_secs(10);

impl<'a> Delivery<'a> {
    /// `Ok` once the step has succeeded.
    pub(super) async fn run_step(&mut self, route: &Route, step: &'a Step, document: &str) -> Result<(), Break> {
        let web = match Destination::of(step) {
            Destination::Http => Some(WebCall::new(self, route, step, document)?),
            Destination::Queue(_) => None,
        };
        let (mut retried, mut has_tried_new_credentials) = (0, false);
        loop {
            // Held until the breaker has heard the result, so that those who wait behind a bad password never try it.
            let turn = if let Some(web) = &web { web.turn().await } else { None };
            self.invocation.time_for_call(step.timeout()).ok_or_else(Break::out_of_time)?;
            self.pass_breaker(route, step).await?;
            let began = self.store.now();
            let tried = match &web {
                Some(web) => web.try_once(self, route, turn.as_ref()).await?,
                None => self.try_queue(route, step).await?,
            };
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
                Choice::AtOnce(pause) => {
                    drop(turn);
                    tokio::time::sleep(pause).await;
                    retried += 1;
                    continue;
                }
                Choice::Later => self.retry_later(route, tried),
                Choice::End(verdict) => Stop::End(verdict, self.attempt.last_error()),
            };
            self.tell_breaker(route, step, tried.meaning, began).await;
            return Err(stop.into());
        }
    }

    fn retry_later(&mut self, route: &Route, tried: Tried) -> Stop {
        let (why, entry) = (self.attempt.last_error(), &mut self.attempt.entry);
        let wait = retry::delay(&route.retries, entry.waits, tried.retry_after, self.store.ports.clock.jitter());
        (entry.waits, entry.not_before) = (entry.waits + 1, self.store.now() + wait);
        self.invocation.metrics.add(Metric::Retried, 1);
        tracing::info!(
            id = self.outgoing.id,
            route = route.name,
            status = why.status,
            wait_seconds = wait.as_secs(),
            "will retry"
        );
        Stop::Wait(wait, why)
    }

    async fn tell_breaker(&self, route: &Route, step: &Step, meaning: Meaning, began: Time) {
        let Some(kind) = retry::trouble(meaning, self.attempt.entry.progress.may_repeat(route)) else {
            return self.sender.breakers.answered(self.store, route).await;
        };
        let why = self.attempt.last_error();
        let trouble =
            Trouble { at: self.store.now(), kind, step: step.name.clone(), status: why.status, reason: why.reason };
        self.sender.breakers.failed(self.store, route, trouble, self.is_probe, began).await;
    }

    async fn pass_breaker(&mut self, route: &Route, step: &Step) -> Result<(), Stop> {
        let (breakers, now) = (&self.sender.breakers, self.store.now());
        let health = breakers.health(route);
        match health.admission(now) {
            Admission::Go => return Ok(()),
            Admission::Wait { .. } if self.is_probe => return Ok(()),
            Admission::Probe if breakers.claim_probe(self.store, route, now + step.timeout() + PROBE_MARGIN).await => {
                self.is_probe = match health.step_to_ping(now).and_then(|name| route.step(name)) {
                    Some(doubted) => self.ping(doubted).await,
                    None => true,
                };
                if self.is_probe {
                    return Ok(());
                }
                breakers.ping_failed(self.store, route).await;
            }
            _ => {}
        }
        let (health, jitter) = (breakers.health(route), self.store.ports.clock.jitter());
        Err(retry::wait_for_route(route, &health, self.outgoing.looks(), self.store.now(), jitter))
    }

    /// Whether the destination answers a request that changes nothing.
    async fn ping(&self, step: &Step) -> bool {
        match (Destination::of(step), &self.sender.web) {
            (Destination::Http, Some(web)) => web.ping(self.store, step).await,
            (Destination::Http, None) => false,
            (Destination::Queue(queue), _) => self.store.find_queue(queue).await.is_ok(),
        }
    }

    /// Makes the call within the route's limits and under a claim. `call` is given its timeout.
    pub(super) async fn claimed_call<T>(
        &mut self,
        route: &Route,
        step: &Step,
        call: impl AsyncFnOnce(Duration) -> Result<T, Stop>,
    ) -> Result<(Time, T), Break> {
        let Some(booking) = self.sender.limiter.book(self.invocation, route).await? else {
            return Err(retry::wait_for_turn(route, self.outgoing.looks(), self.store.ports.clock.jitter()).into());
        };
        let answer = async {
            let timeout = || self.invocation.time_for_call(step.timeout()).ok_or_else(Break::out_of_time);
            timeout()?;
            self.claim(route, step).await?;
            // The claim can have taken a while.
            self.attempt.require_live_key(route, self.facts())?;
            Ok((self.store.now(), call(timeout()?).await?))
        }
        .await;
        self.sender.limiter.release(self.store, route, booking).await;
        answer
    }

    pub(super) fn note_call(&mut self, at: Time, step: &Step, meaning: Meaning, reason: &str, reply: Option<Reply>) {
        let (step, outcome, reason) = (step.name.clone(), meaning.outcome(), one_line(reason, MAX_REASON_BYTES));
        self.attempt.note(Call { at, step, outcome, reason, reply, interrupted: false });
    }
}
