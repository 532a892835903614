//! One step of a route: the calls that it takes, and what each reply means.

use std::collections::BTreeMap;
use std::time::Duration;

use nixie_core::backoff::backoff;
use nixie_core::config::{Route, Step};
use nixie_core::health::{Admission, Health, Trouble, TroubleKind};
use nixie_core::ledger::{Call, MAX_KEPT_VALUE_BYTES, Verdict};
use nixie_core::outcome::{MAX_REASON_BYTES, Meaning, Reading};
use nixie_core::redact::Redactor;
use nixie_core::reply::{KEEP_BYTES, Reply};
use nixie_core::request::Request;
use nixie_core::text::{clip, one_line};
use nixie_core::time::{MINUTE, Time};

use super::credentials::{LoginError, Turn};
use super::delivery::{Delivery, Stop};
use crate::ports::NoReply;
use crate::retry::LONGEST_PAUSE;

const SECOND: Duration = Duration::from_secs(1);

/// What came of one try.
struct Tried {
    meaning: Meaning,
    retry_after: Option<Duration>,
    /// The credentials have been loaded again, and are different now.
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
            let tried = self.try_once(route, step, &request, turn.as_ref()).await?;
            let may_repeat = self.entry.value.progress.may_repeat(route);
            let kind = match tried.meaning {
                Meaning::Delivered => return Ok(()),
                Meaning::Rejected | Meaning::Conflict | Meaning::Refused => {
                    self.stage.breakers.answered(self.store, route).await;
                    return Err(self.after_refusal(route, &tried));
                }
                Meaning::Unknown if !may_repeat => TroubleKind::Uncertain,
                Meaning::Unauthorized => TroubleKind::Unauthorized,
                Meaning::Unknown | Meaning::NotApplied => TroubleKind::Unavailable,
            };
            if let Some(wait) = tried.retry_after.filter(|w| *w > LONGEST_PAUSE && tried.meaning == Meaning::NotApplied)
            {
                self.stage.breakers.busy(self.store, route, self.store.now() + wait).await;
            }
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

    fn after_refusal(&mut self, route: &Route, tried: &Tried) -> Stop {
        let progress = &self.entry.value.progress;
        let verdict = match tried.meaning {
            Meaning::Conflict if progress.may_be_running(self.parcel.sent_at, self.store.now()) => {
                return self.retry_later(route, tried.retry_after);
            }
            Meaning::Conflict if progress.in_doubt.is_some() => Verdict::Unknown,
            Meaning::Refused => Verdict::Unknown,
            _ => Verdict::Failed,
        };
        let (reason, status) = self.last_error();
        Stop::End { verdict, reason, status }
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
        let Ok(connection) = self.stage.credentials.connection(self.store, step).await else { return false };
        let answer = self.stage.http.call(Request { connection, ..Request::knock(step) }).await;
        answer.is_ok_and(|response| !matches!(response.reply.status, 500 | 502..=504))
    }

    fn hold_for(&self, route: &Route, health: &Health) -> Stop {
        let (now, jitter) = (self.store.now(), self.store.ports.clock.jitter());
        let looks = self.received.receive_count.saturating_sub(1);
        let next_look = backoff(route.retries.first_delay, route.retries.max_delay.min(MINUTE), looks, jitter);
        let (reason, status) = match (&health.paused, &health.latest_error) {
            (None, Some(error)) => (error.without_reply(), error.status),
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
        original: &Request,
        turn: Option<&Turn>,
    ) -> Result<Tried, Stop> {
        let (stage, store, mut request) = (self.stage, self.store, original.clone());
        let login = async {
            request.connection = stage.credentials.connection(store, step).await?;
            let Some(turn) = turn else { return Ok(None) };
            stage.credentials.grant(store, turn, step).await.map(Some)
        };
        let grant = match login.await {
            Ok(grant) => grant,
            Err(LoginError { reason, refused }) => {
                let meaning = if refused { Meaning::Unauthorized } else { Meaning::NotApplied };
                self.note_call(store.now(), step, meaning, &reason, None);
                return Ok(Tried { meaning, retry_after: None, renewed: false });
            }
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
            self.require_live_key(route)?;
            request.timeout = self.time_for_claimed_call(request.timeout)?;
            if let Some(grant) = &grant {
                grant
                    .authorize(&mut request, &self.parcel.idempotency_key(&step.name), store.now())
                    .map_err(Stop::failed)?;
            }
            Ok::<_, Stop>((store.now(), stage.http.call(request).await))
        }
        .await;
        stage.limiter.release(store, route, booking).await;
        let (at, answer) = answer?;

        let mut tried = Tried { meaning: Meaning::NotApplied, retry_after: None, renewed: false };
        let (reason, reply) = match answer {
            Err(NoReply { may_have_landed, message }) => {
                tried.meaning = if may_have_landed { Meaning::Unknown } else { Meaning::NotApplied };
                (message, None)
            }
            Ok(response) => {
                let sent = original.text();
                let reading = Reading::new(&response, &sent);
                (tried.meaning, tried.retry_after) = (reading.meaning(step), response.retry_after(store.now()));
                let reason = match tried.meaning {
                    Meaning::Delivered => {
                        self.keep_values(step, &reading, &stage.credentials.redactor());
                        String::new()
                    }
                    _ => reading.reason(step),
                };
                (reason, Some(response.reply))
            }
        };
        let status = reply.as_ref().map(|reply| reply.status);
        if tried.meaning == Meaning::NotApplied && !matches!(status, Some(429 | 503)) {
            stage.credentials.forget_certificate(step).await;
        }
        if let Some((turn, grant)) = turn.zip(grant) {
            match (tried.meaning, status) {
                // A rule that retries a 403 is about credentials too, so they are loaded again.
                (Meaning::Unauthorized, _) | (Meaning::NotApplied, Some(403)) => {
                    tried.renewed = stage.credentials.renew(store, turn, step, &grant).await
                }
                (Meaning::NotApplied | Meaning::Unknown, _) => {}
                _ => turn.proven(),
            }
        }
        self.note_call(at, step, tried.meaning, &reason, reply);
        Ok(tried)
    }

    /// Credentials are masked before anything is clipped, so that no part of one is left.
    fn note_call(&mut self, at: Time, step: &Step, meaning: Meaning, reason: &str, reply: Option<Reply>) {
        let redactor = self.stage.credentials.redactor();
        let reason = one_line(&redactor.text(&clip(reason, KEEP_BYTES)), MAX_REASON_BYTES);
        let mut reply = reply.map(|reply| redactor.reply(reply));
        reply.iter_mut().for_each(|reply| reply.truncate(KEEP_BYTES));
        self.note(Call { at, step: step.name.clone(), outcome: meaning.outcome(), reason, reply });
    }

    /// Takes what later steps need from a success.
    fn keep_values(&mut self, step: &Step, reading: &Reading, redactor: &Redactor) {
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
}
