//! Asks a service whether a call in doubt landed. [`verify`] decides what follows.

use std::time::Duration;

use nixie_core::action::TICKET_PATIENCE;
use nixie_core::config::{Config, Outcome, Route, Rule, Step};
use nixie_core::delivery::ledger::Call;
use nixie_core::delivery::mark::{Question, Ticket};
use nixie_core::destination::http::request::{self, Request, Subject};
use nixie_core::record::verify::{self, Answer, Finding};
use nixie_core::record::{Event, State, transition};

use super::Sender;
use crate::capture::read_attributes;
use crate::fault::{Fault, FaultKind};
use crate::runtime::retry::Halt;
use crate::runtime::retry_queue;
use crate::runtime::stage::Invocation;

/// A lookup that fails is made this often before it is left to the sweep.
const QUICK_TRIES: u32 = 3;
const PAUSE: Duration = Duration::from_secs(10);

impl Sender {
    pub(super) async fn verify(
        &self,
        invocation: &Invocation,
        config: &Config,
        question: &Question,
        tries: u32,
    ) -> Result<(), Halt> {
        let store = &invocation.store;
        let found =
            store.record(&question.record).await?.filter(|it| it.value.detail.generation == question.generation);
        let Some(mut stamped) = found else { return Ok(()) };
        let record = stamped.value.clone();
        let is_unpaused = |(route, ..): &(&Route, _, _)| self.breakers.health(route).paused.is_none();
        let Some((route, step, settings)) = verify::due(&record, config).filter(is_unpaused) else { return Ok(()) };
        let mut history = store.history(&record, 1).await?;
        history.truncate(record.summary.version as usize);
        let built = async {
            let body = verify::doubted_body(&record, &history).map_err(Fault::invalid)?;
            let (document, attributes) = futures::try_join!(
                store.text(record.id(), body),
                read_attributes(store, &record, &record.detail.attributes)
            )?;
            let (message_type, steps) = (&record.summary.message_type, &record.detail.progress.done);
            let subject =
                Subject { id: record.id(), message_type, document: &document, attributes: &attributes, steps };
            Ok::<_, Fault>((body, request::question(route, step, settings, &subject).map_err(Fault::invalid)?))
        };
        let event = match built.await {
            Err(fault) if fault.kind == FaultKind::Invalid => Event::Verified {
                finding: Finding::ForAPerson(settings.digest()),
                words: format!("Not asked: {fault}"),
                lookup: None,
            },
            built => {
                let (asked_about, (request, rules)) = built?;
                let (outcome, lookup) = self.look_up(invocation, route, step, request, &rules).await?;
                let is_first = match record.summary.ordered() {
                    Some(place) => {
                        store.line(place).await?.open.first().is_some_and(|it| it.as_deref() == Some(record.id()))
                    }
                    None => true,
                };
                let (status, now) = (lookup.reply.as_ref().map(|reply| reply.status), store.now());
                let answer = Answer { outcome, status, asked_about, is_first, now };
                let (finding, words) = verify::finding(&record, route, settings, answer, now + TICKET_PATIENCE);
                if finding == Finding::Unanswered && tries < QUICK_TRIES {
                    return Err(Halt::Wait(PAUSE * tries));
                }
                Event::Verified { finding, words: format!("{}: {words}", lookup.reason), lookup: Some(lookup.into()) }
            }
        };
        let Ok(change) = transition(&record, event, store.now()) else { return Ok(()) };
        if !store.advance(&mut stamped, change, Vec::new()).await? {
            return Err(Halt::Wait(Duration::from_secs(1)));
        }
        match (stamped.value.summary.state, record.summary.ordered()) {
            (State::Resending, _) => {
                let ticket = Ticket { record: question.record.clone(), generation: stamped.value.detail.generation };
                retry_queue::send_ticket(store, ticket, Some(route.name.clone())).await?;
            }
            (State::Resolved, Some(place)) => self.drain(invocation, config, place, true).await?,
            _ => {}
        }
        Ok(())
    }

    /// Within the route's limits, like any other call.
    async fn look_up(
        &self,
        invocation: &Invocation,
        route: &Route,
        step: &Step,
        mut request: Request,
        rules: &[Rule],
    ) -> Result<(Option<Outcome>, Call), Halt> {
        let (store, later) = (&invocation.store, |wait: Duration| Halt::Wait(wait.max(Duration::from_secs(1))));
        let web = self.web.as_ref().ok_or_else(|| Fault::invalid("only the send function calls web services"))?;
        let _place = self.windows.enter(store, route, step, None).await;
        let booking = self.limiter.booking(invocation, route, false);
        let slot = booking.slot().await?.map_err(later)?;
        let answer = async {
            let start = booking.start(Duration::ZERO).await?.map_err(later)?;
            tokio::time::sleep(start.since(store.now())).await;
            request.timeout = invocation.time_for_call(step.timeout()).ok_or(later(Duration::ZERO))?;
            Ok(web.look_up(store, step, request, rules).await)
        }
        .await;
        if let Some(slot) = slot {
            booking.release(slot, answer.is_ok()).await;
        }
        answer
    }
}
