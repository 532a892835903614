//! One call to a web service: its `credentials`, the request, and what the reply means.

mod credentials;
mod oauth;
mod signing;

use std::collections::BTreeMap;
use std::sync::Arc;

use nixie_core::config::{Outcome, Route, Rule, Step};
use nixie_core::delivery::Stop;
use nixie_core::delivery::ledger::{Call, MAX_KEPT_VALUE_BYTES, Progress};
use nixie_core::delivery::retry::Tried;
use nixie_core::destination::http::outcome::ParsedReply;
use nixie_core::destination::http::reply::{KEEP_BYTES, Reply};
use nixie_core::destination::http::request::{self, Request, Subject};
use nixie_core::destination::{MAX_REASON_BYTES, Meaning};
use nixie_core::text::{clip, digest, one_line};
use nixie_core::time::Time;

use self::credentials::{Credentials, LoginError, Turn};
use super::delivery::{Break, Delivery};
use crate::fault::Fault;
use crate::ports::{Http, NoReply, Secrets};
use crate::store::Store;

pub struct Web {
    http: Arc<dyn Http>,
    pub(super) credentials: Credentials,
}

impl Web {
    pub fn new(secrets: Arc<dyn Secrets>, http: Arc<dyn Http>) -> Web {
        Web { credentials: Credentials::new(secrets, http.clone()), http }
    }

    /// The status of the answer to a request that changes nothing.
    pub async fn ping(&self, store: &Store, route: &Route, step: &Step) -> Option<u16> {
        let mut request = Request::ping(step);
        self.credentials.address(store, route, step, &mut request).await.ok()?;
        Some(self.http.call(request).await.ok()?.reply.status)
    }

    /// What the rules make of the answer, and the call as the history shows it.
    pub async fn look_up(
        &self,
        store: &Store,
        step: &Step,
        mut request: Request,
        rules: &[Rule],
    ) -> (Option<Outcome>, Call) {
        let (credentials, at, url) = (&self.credentials, store.now(), request.url.clone());
        let answer = async {
            request.connection = credentials.connection(store, step).await?;
            let Some(auth) = &step.auth else { return self.http.call(request).await.map_err(|it| it.message) };
            let turn = credentials.turn(auth).await;
            let grant = credentials.grant(store, &turn, step).await.map_err(|it| it.reason)?;
            grant.authorize(&mut request, &digest(&[&url]), store.now())?;
            let response = self.http.call(request).await.map_err(|it| it.message)?;
            match response.reply.status {
                401 => _ = credentials.renew(store, &turn, step, &grant).await,
                200..=299 | 404 => turn.proven(),
                _ => {}
            }
            Ok(response)
        }
        .await;
        let (redactor, outcome) =
            (credentials.redactor(), answer.as_ref().ok().and_then(|it| ParsedReply::new(it, "").by_rules(rules)));
        let heard = answer.as_ref().map_or_else(|why| format!("no answer ({why})"), |it| it.reply.status.to_string());
        let reason = one_line(&redactor.text(&format!("GET {url} got {heard}")), MAX_REASON_BYTES);
        let mut reply = answer.ok().map(|response| redactor.reply(response.reply));
        reply.iter_mut().for_each(|reply| reply.truncate(KEEP_BYTES));
        let shown = outcome.unwrap_or(Outcome::Unknown);
        (outcome, Call { at, step: step.name.clone(), outcome: shown, reason, reply, interrupted: false })
    }
}

/// One step's request, built once for all its tries.
pub struct WebCall<'a> {
    web: &'a Web,
    step: &'a Step,
    request: Request,
    key: String,
}

impl<'a> WebCall<'a> {
    pub fn new(delivery: &Delivery<'a>, route: &Route, step: &'a Step, document: &str) -> Result<WebCall<'a>, Break> {
        let web =
            delivery.sender.web.as_ref().ok_or_else(|| Fault::invalid("only the send function calls web services"))?;
        let (outgoing, steps) = (delivery.outgoing, &delivery.attempt.entry.progress.done);
        let subject = Subject {
            id: &outgoing.id,
            message_type: &outgoing.message_type,
            document,
            attributes: &outgoing.attributes,
            steps,
        };
        let mut request = request::build(route, step, &subject).map_err(Stop::failed)?;
        let key = outgoing.idempotency_key(&step.name);
        request.headers.push(("Idempotency-Key".into(), format!("\"{key}\"")));
        Ok(WebCall { web, step, request, key })
    }

    pub async fn turn(&self) -> Option<Turn> {
        Some(self.web.credentials.turn(self.step.auth.as_ref()?).await)
    }

    pub async fn try_once(
        &self,
        delivery: &mut Delivery<'_>,
        route: &Route,
        turn: Option<&Turn>,
    ) -> Result<Tried, Break> {
        let (Web { http, credentials }, step, store) = (self.web, self.step, delivery.store);
        let mut request = self.request.clone();
        let login = async {
            credentials.address(store, route, step, &mut request).await?;
            let Some(turn) = turn else { return Ok(None) };
            credentials.grant(store, turn, step).await.map(Some)
        };
        let grant = match login.await {
            Ok(grant) => grant,
            Err(LoginError { reason, refused }) => {
                let meaning = if refused { Meaning::Unauthorized } else { Meaning::NotApplied };
                self.note(delivery, store.now(), meaning, &reason, None);
                return Ok(meaning.into());
            }
        };
        let call = async |timeout| {
            request.timeout = timeout;
            if let Some(grant) = &grant {
                grant.authorize(&mut request, &self.key, store.now()).map_err(Stop::failed)?;
            }
            Ok(http.call(request).await)
        };
        let (at, answer) = delivery.claimed_call(route, step, call).await?;

        let (mut tried, reason, reply): (Tried, _, _) = match answer {
            Err(NoReply { may_have_landed: true, message }) => (Meaning::Unknown.into(), message, None),
            Err(NoReply { message, .. }) => (Meaning::NotApplied.into(), message, None),
            Ok(response) => {
                let sent = self.request.text();
                let parsed = ParsedReply::new(&response, &sent);
                let tried = Tried { retry_after: response.retry_after(store.now()), ..parsed.meaning(step).into() };
                let reason = match tried.meaning {
                    Meaning::Delivered => {
                        self.keep_values(&parsed, &mut delivery.attempt.entry.progress);
                        String::new()
                    }
                    _ => parsed.reason(step),
                };
                (tried, reason, Some(response.reply))
            }
        };
        let status = reply.as_ref().map(|reply| reply.status);
        if tried.meaning == Meaning::NotApplied && !matches!(status, Some(429 | 503)) {
            credentials.forget(step.client_certificate.as_ref()).await;
        }
        if tried.meaning != Meaning::Delivered {
            credentials.forget(step.url_secret.as_ref()).await;
        }
        if let Some((turn, grant)) = turn.zip(grant) {
            match (tried.meaning, status) {
                // A rule that retries a 403 is about credentials too, so they are loaded again.
                (Meaning::Unauthorized, _) | (Meaning::NotApplied, Some(403)) => {
                    tried.has_new_credentials = credentials.renew(store, turn, step, &grant).await
                }
                (Meaning::NotApplied | Meaning::Unknown, _) => {}
                _ => turn.proven(),
            }
        }
        self.note(delivery, at, tried.meaning, &reason, reply);
        Ok(tried)
    }

    /// Credentials are masked before anything is cut short, so that no part of one is left.
    fn note(&self, delivery: &mut Delivery, at: Time, meaning: Meaning, reason: &str, reply: Option<Reply>) {
        let redactor = self.web.credentials.redactor();
        let mut reply = reply.map(|reply| redactor.reply(reply));
        reply.iter_mut().for_each(|reply| reply.truncate(KEEP_BYTES));
        delivery.note_call(at, self.step, meaning, &redactor.text(&clip(reason, KEEP_BYTES)), reply);
    }

    /// Takes what later steps need from a success.
    fn keep_values(&self, reply: &ParsedReply, progress: &mut Progress) {
        let (step, redactor) = (self.step, self.web.credentials.redactor());
        let found = step.keep.iter().filter_map(|(name, path)| Some((name.clone(), reply.value(path)?)));
        // Kept values go on the record, so one that echoes a credential counts as unread.
        let (kept, unusable): (BTreeMap<_, _>, _) = found.partition(|(_, value)| {
            serde_json::to_string(value).is_ok_and(|json| json.len() <= MAX_KEPT_VALUE_BYTES + 2)
                && redactor.text(value) == *value
        });
        if !unusable.is_empty() || (!step.keep.is_empty() && !reply.is_readable()) {
            progress.unread.push(step.name.clone());
        }
        progress.done.insert(step.name.clone(), kept);
    }
}
