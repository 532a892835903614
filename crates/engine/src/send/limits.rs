//! Books calls under a route's limits. A route with no limits costs nothing here.
//!
//! What the messages of a batch ask at one moment goes in one write, and a slot passes among them with none.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use nixie_core::config::Route;
use nixie_core::delivery::limit::{Answer, Ask, Gate};
use nixie_core::time::Time;
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use crate::fault::{Fault, Result};
use crate::runtime::stage::Invocation;
use crate::store::{RACES, Stamped, Store};

/// How long a message waits in the invocation for its turn: on the send queue, and elsewhere.
const NEWCOMERS_PATIENCE: Duration = Duration::from_millis(250);
const PATIENCE: Duration = Duration::from_secs(4);
const LOOK_AGAIN: Duration = Duration::from_millis(150);

#[derive(Default)]
pub struct Limiter(Mutex<BTreeMap<String, Arc<Shared>>>);

type Asked = (Ask, bool, oneshot::Sender<Result<Answer>>);

#[derive(Default)]
struct Shared {
    /// As this instance last saw it, and when, so that an uncontested booking needs no read.
    gate: tokio::sync::Mutex<(Stamped<Gate>, Time)>,
    asked: Mutex<Vec<Asked>>,
    /// Slots that one message has finished with while another waits.
    spare: Mutex<Vec<Slot>>,
    /// Each message that waits for a slot holds a clone.
    waiting: Arc<()>,
    passed_on: Notify,
}

pub struct Slot {
    owner: String,
    lapses: Time,
    taken_at: Time,
    /// How long it was held for the call before.
    last_call: Duration,
}

/// One message's dealings with its route's gate. An `Err` inside is how long it must wait in the queue.
pub struct Booking<'a> {
    shared: Arc<Shared>,
    invocation: &'a Invocation,
    route: &'a Route,
    is_newcomer: bool,
}

impl Limiter {
    pub fn booking<'a>(&self, invocation: &'a Invocation, route: &'a Route, is_newcomer: bool) -> Booking<'a> {
        Booking { shared: self.0.lock().entry(route.name.clone()).or_default().clone(), invocation, route, is_newcomer }
    }
}

impl Booking<'_> {
    /// `None` if the route does not limit concurrency.
    pub async fn slot(&self) -> Result<Result<Option<Slot>, Duration>> {
        if self.route.limits.concurrency.is_none() {
            return Ok(Ok(None));
        }
        let waiting = self.shared.waiting.clone();
        let slot = self.wait_for_slot().await;
        drop(waiting);
        self.give_back_spares().await;
        Ok(slot?.map(Some))
    }

    async fn wait_for_slot(&self) -> Result<Result<Slot, Duration>> {
        let (store, lapses) = (&self.invocation.store, self.invocation.lease_end());
        let (owner, mut since) = (format!("{:016x}", store.ports.clock.random() as u64), store.now());
        loop {
            let passed_on = self.shared.passed_on.notified();
            if let Some(slot) = self.shared.spare.lock().pop().filter(|slot| slot.lapses == lapses) {
                return Ok(Ok(Slot { taken_at: store.now(), ..slot }));
            }
            let patience = PATIENCE.max(self.shared.gate.lock().await.0.value.call_length());
            let can_wait = !self.is_newcomer && store.now().since(since) < patience;
            match self.ask(store, Ask::Slot { owner: owner.clone(), lapses, can_wait }).await? {
                Answer::Go(taken_at) => return Ok(Ok(Slot { owner, lapses, taken_at, last_call: Duration::ZERO })),
                Answer::Later(wait) => return Ok(Err(wait)),
                Answer::Full if tokio::time::timeout(LOOK_AGAIN, passed_on).await.is_ok() => since = store.now(),
                Answer::Full => {}
            }
        }
    }

    pub async fn release(&self, slot: Slot, has_called: bool) {
        let held = self.invocation.store.now().since(slot.taken_at);
        self.shared.spare.lock().push(Slot { last_call: if has_called { held } else { slot.last_call }, ..slot });
        self.shared.passed_on.notify_waiters();
        self.give_back_spares().await;
    }

    /// If this fails, the slot lapses with the invocation.
    async fn give_back_spares(&self) {
        let store = self.invocation.store.with_retry(self.invocation.store.retry.brief());
        while let Some(Slot { owner, last_call, .. }) = self.unwanted_spare() {
            if let Err(fault) = self.ask(&store, Ask::GiveBack { owner, call: last_call }).await {
                tracing::warn!(route = self.route.name, error = fault.message, "a slot was not given back");
            }
        }
    }

    fn unwanted_spare(&self) -> Option<Slot> {
        if Arc::strong_count(&self.shared.waiting) > 1 { None } else { self.shared.spare.lock().pop() }
    }

    /// When the call may start, which is at least `lead` from now.
    pub async fn start(&self, lead: Duration) -> Result<Result<Time, Duration>> {
        let store = &self.invocation.store;
        if self.route.limits.rate.is_none() {
            return Ok(Ok(store.now()));
        }
        let patience = if self.is_newcomer { NEWCOMERS_PATIENCE } else { PATIENCE };
        Ok(match self.ask(store, Ask::Start { lead, patience }).await? {
            Answer::Go(start) => Ok(start),
            Answer::Later(wait) => Err(wait),
            Answer::Full => Err(LOOK_AGAIN),
        })
    }

    async fn ask(&self, store: &Store, ask: Ask) -> Result<Answer> {
        let (sender, answer) = oneshot::channel();
        self.shared.asked.lock().push((ask, self.is_newcomer, sender));
        // The other messages get as far as this before any comes back to it.
        tokio::task::yield_now().await;
        let mut seen = self.shared.gate.lock().await;
        let asked = std::mem::take(&mut *self.shared.asked.lock());
        if !asked.is_empty() {
            let answers = self.answer_all(store, &mut seen, &asked).await;
            for (at, (.., sender)) in asked.into_iter().enumerate() {
                sender.send(answers.as_ref().map(|answers| answers[at]).map_err(Fault::clone)).ok();
            }
        }
        drop(seen);
        answer.await.unwrap_or_else(|_| Err(Fault::passing("the booking was cut off")))
    }

    async fn answer_all(
        &self,
        store: &Store,
        seen: &mut (Stamped<Gate>, Time),
        asked: &[Asked],
    ) -> Result<Vec<Answer>> {
        for race in 0..RACES * 2 {
            let (mut gate, now) = (seen.0.clone(), store.now());
            let answers = asked
                .iter()
                .map(|(ask, is_newcomer, _)| gate.value.answer(ask, *is_newcomer, self.route.limits, now))
                .collect();
            if gate == seen.0 && now.since(seen.1) < LOOK_AGAIN {
                return Ok(answers);
            }
            if gate != seen.0 && store.save_gate(&self.route.name, &mut gate).await? {
                *seen = (gate, store.now());
                return Ok(answers);
            }
            if race > 0 {
                tokio::time::sleep(Duration::from_millis(20 * race as u64).mul_f64(store.ports.clock.jitter())).await;
            }
            *seen = (store.gate(&self.route.name).await?, store.now());
        }
        Err(Fault::contended("the route's limits"))
    }
}
