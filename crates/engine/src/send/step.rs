//! One step of a route: the calls that it takes, and what each reply means.

use std::collections::BTreeMap;
use std::time::Duration;

use nixie_core::backoff::backoff;
use nixie_core::config::{Route, Step};
use nixie_core::health::{Admission, Health, Trouble, TroubleKind};
use nixie_core::ledger::{Call, MAX_KEPT_VALUE_BYTES, Verdict};
use nixie_core::outcome::{MAX_REASON_BYTES, Outcome, Reading};
use nixie_core::redact::Redactor;
use nixie_core::reply::{KEEP_BYTES, Reply, parse_retry_after};
use nixie_core::request::Request;
use nixie_core::text::one_line;
use nixie_core::time::MINUTE;

use super::credentials::{LoginError, Turn};
use super::delivery::{Delivery, Stop};
use crate::ports::{NoReply, Response};

const SECOND: Duration = Duration::from_secs(1);

/// What came of one try.
struct Tried {
    outcome: Outcome,
    retry_after: Option<Duration>,
    /// The credentials were refused.
    unauthorized: bool,
    /// They have been loaded again, and are different now.
    renewed: bool,
}

impl Delivery<'_> {
    /// `Ok` once the step has succeeded.
    pub(super) async fn run_step(&mut self, route: &Route, step: &Step, request: Request) -> Result<(), Stop> {
        let (mut retried, mut renewals) = (0, 0);
        loop {
            // Held until the breaker has heard the result, so that those who wait behind a bad password never try it.
            let turn = match &step.auth {
                Some(auth) => Some(self.stage.credentials.turn(auth).await),
                None => None,
            };
            self.invocation.time_for_call(request.timeout).ok_or_else(Stop::out_of_time)?;
            self.pass_breaker(route, step).await?;
            let began = self.store.now();
            let tried = self.try_once(route, step, request.clone(), turn.as_ref()).await?;
            let may_repeat = self.entry.value.progress.may_repeat(route);
            let kind = match tried.outcome {
                Outcome::Delivered => return Ok(()),
                Outcome::Rejected => {
                    self.stage.breakers.answered(self.store, route).await;
                    let (reason, status) = self.last_error();
                    return Err(Stop::End { verdict: Verdict::Failed, reason, status });
                }
                Outcome::Unknown if !may_repeat => TroubleKind::Uncertain,
                _ if tried.unauthorized => TroubleKind::Unauthorized,
                _ => TroubleKind::Unavailable,
            };
            if kind == TroubleKind::Unauthorized && tried.renewed && renewals == 0 {
                renewals += 1;
                continue;
            }
            // A probe is one call, and an open breaker ends the immediate retries of calls that were already under way.
            let closed = self.stage.breakers.health(route).outage.is_none();
            if kind == TroubleKind::Unavailable && closed {
                drop(turn);
                if self.store.retry.pause(retried, route.retries.immediate, tried.retry_after).await {
                    retried += 1;
                    continue;
                }
            }
            let (reason, status) = self.last_error();
            let trouble =
                Trouble { at: self.store.now(), kind, step: step.name.clone(), status, reason: reason.clone() };
            self.stage.breakers.failed(self.store, route, trouble, self.probing, began).await;
            return Err(match kind {
                TroubleKind::Uncertain => Stop::End { verdict: Verdict::Unknown, reason, status },
                _ => self.retry_later(route, tried.retry_after),
            });
        }
    }

    async fn pass_breaker(&mut self, route: &Route, step: &Step) -> Result<(), Stop> {
        let (breakers, now) = (&self.stage.breakers, self.store.now());
        let health = breakers.health(route);
        match health.admission(now) {
            Admission::Go => return Ok(()),
            Admission::Wait { .. } if self.probing => return Ok(()),
            Admission::Probe if breakers.claim_probe(self.store, route, now + step.timeout() + SECOND * 10).await => {
                let doubted = health.step_to_knock_at(now).and_then(|name| route.step(name));
                self.probing = match doubted {
                    Some(doubted) => self.knock(doubted).await,
                    None => true,
                };
                if self.probing {
                    return Ok(());
                }
                breakers.knock_failed(self.store, route).await;
            }
            _ => {}
        }
        Err(self.hold_for(route, &breakers.health(route)))
    }

    /// Whether anything but a failing gateway answers.
    async fn knock(&self, step: &Step) -> bool {
        let answer = self.stage.http.call(Request::knock(step)).await;
        answer.is_ok_and(|response| !matches!(response.reply.status, 500 | 502..=504))
    }

    fn hold_for(&self, route: &Route, health: &Health) -> Stop {
        let (now, jitter) = (self.store.now(), self.store.ports.clock.jitter());
        let looks = self.received.receive_count.saturating_sub(1);
        let next_look = backoff(route.retries.first_delay, route.retries.max_delay.min(MINUTE), looks, jitter);
        let (reason, status) = match (&health.paused, &health.latest_error) {
            (None, Some(error)) => (error.reason.clone(), error.status),
            _ => (format!("Route {} is paused", route.name), None),
        };
        let wait = match health.admission(now) {
            Admission::Wait { until } => next_look.min(until.since(now) + next_look.mul_f64(jitter / 4.0)),
            Admission::Paused => next_look.min(SECOND * 15),
            Admission::Go | Admission::Probe => SECOND,
        };
        Stop::Hold { wait, reason, status }
    }

    async fn try_once(
        &mut self,
        route: &Route,
        step: &Step,
        mut request: Request,
        turn: Option<&Turn>,
    ) -> Result<Tried, Stop> {
        let (stage, store) = (self.stage, self.store);
        let grant = match turn {
            None => None,
            Some(turn) => match stage.credentials.grant(store, turn, step).await {
                Ok(grant) => Some(grant),
                Err(LoginError { reason, refused }) => {
                    let reason = one_line(&stage.credentials.redactor().text(&reason), MAX_REASON_BYTES);
                    self.note(Call {
                        at: store.now(),
                        step: step.name.clone(),
                        outcome: Outcome::Retry,
                        reason,
                        reply: None,
                    });
                    return Ok(Tried {
                        outcome: Outcome::Retry,
                        retry_after: None,
                        unauthorized: refused,
                        renewed: false,
                    });
                }
            },
        };
        let Some(booking) = stage.limiter.book(self.invocation, route).await? else {
            let looks = self.received.receive_count.saturating_sub(1);
            let wait = backoff(SECOND * 2, SECOND * 20, looks, 0.0).mul_f64(store.ports.clock.jitter());
            return Err(Stop::Hold {
                wait,
                reason: format!("Waiting its turn under the limits of route {}", route.name),
                status: None,
            });
        };
        let answer = async {
            self.invocation.time_for_call(request.timeout).ok_or_else(Stop::out_of_time)?;
            self.claim(route, step).await?;
            request.timeout = self.time_for_claimed_call(request.timeout)?;
            if let Some(grant) = &grant {
                grant.authorize(&mut request, &self.parcel.idempotency_key(&step.name), store.now());
            }
            Ok::<_, Stop>((store.now(), stage.http.call(request).await))
        }
        .await;
        stage.limiter.release(store, route, booking).await;
        let (at, answer) = answer?;

        let redactor = stage.credentials.redactor();
        let mut tried = Tried { outcome: Outcome::Retry, retry_after: None, unauthorized: false, renewed: false };
        let (reason, reply) = match answer {
            Err(NoReply { may_have_landed, message }) => {
                tried.outcome = if may_have_landed { Outcome::Unknown } else { Outcome::Retry };
                (one_line(&redactor.text(&message), MAX_REASON_BYTES), None)
            }
            Ok(Response { reply, retry_after }) => {
                tried.outcome = self.judge(step, &reply, &redactor);
                tried.retry_after = retry_after.and_then(|header| parse_retry_after(&header, store.now()));
                // A rule that retries a 403 is about credentials too, so they are loaded again.
                tried.unauthorized = tried.outcome == Outcome::Retry && reply.status == 401;
                let stale = tried.outcome == Outcome::Retry && matches!(reply.status, 401 | 403);
                match turn.zip(grant) {
                    Some((turn, grant)) if stale => {
                        tried.renewed = stage.credentials.renew(store, turn, step, &grant).await
                    }
                    Some((turn, _)) if matches!(tried.outcome, Outcome::Delivered | Outcome::Rejected) => turn.proven(),
                    _ => {}
                }
                let mut reply = redactor.reply(reply);
                let said =
                    (tried.outcome != Outcome::Delivered).then(|| Reading::new(&reply, &reply.text()).reason(step));
                reply.truncate(KEEP_BYTES);
                (redactor.text(&said.unwrap_or_default()), Some(reply))
            }
        };
        self.note(Call { at, step: step.name.clone(), outcome: tried.outcome, reason, reply });
        Ok(tried)
    }

    /// Judges the reply as it came, and takes what later steps need from a success.
    fn judge(&mut self, step: &Step, reply: &Reply, redactor: &Redactor) -> Outcome {
        let text = reply.text();
        let reading = Reading::new(reply, &text);
        let outcome = reading.outcome(&step.rules);
        if outcome == Outcome::Delivered {
            let found = step.keep.iter().filter_map(|(name, path)| Some((name.clone(), reading.value(path)?)));
            // Kept values go on the record, so one that echoes a credential counts as unread.
            let (kept, unusable): (BTreeMap<_, _>, _) = found.partition(|(_, value)| {
                serde_json::to_string(value).is_ok_and(|json| json.len() <= MAX_KEPT_VALUE_BYTES + 2)
                    && redactor.text(value) == *value
            });
            let progress = &mut self.entry.value.progress;
            if !unusable.is_empty() || (!step.keep.is_empty() && !reading.is_readable()) {
                progress.unread.push(step.name.clone());
            }
            progress.done.insert(step.name.clone(), kept);
        }
        outcome
    }
}
