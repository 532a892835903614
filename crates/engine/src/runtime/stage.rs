//! Runs a batch: each message on its own, and none acknowledged unless it was finished or durably set aside.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::join_all;
use nixie_core::delivery::backoff::backoff;
use nixie_core::delivery::mark::{AccessCheck, Internal};
use nixie_core::time::{DAY, MINUTE, Time};
use nixie_core::wire::message::{QueueName, Received};
use serde::{Deserialize, Serialize};

use super::{access, quarantine, retry_queue};
use crate::fault::{Fault, FaultKind};
use crate::ports::{Ports, QueueUrls};
use crate::runtime::metrics::{Counts, Metric, Metrics};
use crate::runtime::retry::{Halt, Retry};
use crate::store::{ReturnQueues, Store};

/// A message that still meets faults at this age is set aside, a day before SQS would delete it.
const OLDEST: Duration = DAY.saturating_mul(13);
/// More than a redrive policy usually allows, so that an old dead letter still gets its turn.
const MANY_RECEIVES: u32 = 100;
/// How far two instances' clocks may disagree without one taking the other's live claim for a lapsed one.
const CLOCK_SKEW: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StageName {
    Send,
    Capture,
    Resend,
}

impl StageName {
    pub fn as_str(self) -> &'static str {
        match self {
            StageName::Send => "send",
            StageName::Capture => "capture",
            StageName::Resend => "resend",
        }
    }

    pub fn queue(self, urls: &QueueUrls) -> &str {
        match self {
            StageName::Send => &urls.send,
            StageName::Capture => &urls.capture,
            StageName::Resend => &urls.resend,
        }
    }
}

#[async_trait]
pub trait Stage: Send + Sync {
    fn name(&self) -> StageName;
    fn ports(&self) -> &Ports;
    /// `Ok` means that the message may be deleted.
    async fn handle(&self, invocation: &Invocation, received: &Received) -> Result<(), Halt>;

    /// After each batch. Nothing here can fail a message.
    async fn finish(&self, _invocation: &Invocation) {}

    /// What this stage in particular needs and cannot reach.
    async fn access_problems(&self, _invocation: &Invocation) -> Vec<String> {
        Vec::new()
    }
}

/// One run of a function. Nothing in it outlives the run.
pub struct Invocation {
    pub store: Store,
    pub metrics: Metrics,
    pub queues: ReturnQueues,
    pub started: Time,
    pub deadline: Time,
}

impl Invocation {
    pub fn new(ports: &Ports, deadline: Time) -> Invocation {
        let started = ports.clock.now();
        // The rest is for hiding the unfinished messages and answering Lambda.
        let work_until = deadline - (deadline.since(started) / 20).min(Duration::from_secs(2));
        let store = Store::new(ports.clone(), Retry::until(ports.clock.clone(), work_until)).gathering();
        Invocation { store, metrics: Metrics::default(), queues: ReturnQueues::default(), started, deadline }
    }

    /// When this invocation is certainly over, by anyone's clock.
    pub fn lease_end(&self) -> Time {
        self.deadline + CLOCK_SKEW
    }

    /// The timeout to give an HTTP call now, if there is time left to make it and record it.
    pub fn time_for_call(&self, wanted: Duration) -> Option<Duration> {
        let timeout = wanted.min(longest_call(self.deadline.since(self.started)));
        let reserve = reserve(self.deadline.since(self.started));
        (self.store.now() + timeout + reserve <= self.deadline).then_some(timeout)
    }
}

fn reserve(function_timeout: Duration) -> Duration {
    (function_timeout / 6).min(Duration::from_secs(6))
}

/// The longest that an HTTP call can be given, whatever its route asks for.
pub fn longest_call(function_timeout: Duration) -> Duration {
    function_timeout - reserve(function_timeout) * 2
}

/// One record of a Lambda event.
pub struct Input {
    pub received: Received,
    /// The record could not be understood, and `received` holds it raw.
    pub unreadable: bool,
}

impl From<Received> for Input {
    fn from(received: Received) -> Input {
        Input { received, unreadable: false }
    }
}

#[derive(Debug, Default)]
pub struct BatchReport {
    /// The SQS ids of the messages that must stay in the queue.
    pub unfinished: Vec<String>,
    pub metrics: Counts,
}

pub async fn run_batch(stage: &dyn Stage, batch: &[Input], deadline: Time) -> BatchReport {
    let invocation = Invocation::new(stage.ports(), deadline);
    let own = batch.iter().map(|input| &input.received).filter(|received| is_own(stage, received));
    let oldest = own.map(|received| invocation.started.since(received.sent_at)).max().unwrap_or_default();
    invocation.metrics.add(Metric::OldestMessageAge, oldest.as_secs());

    let mut groups: BTreeMap<Result<&String, usize>, Vec<&Input>> = BTreeMap::new();
    for (at, input) in batch.iter().enumerate() {
        let fifo_group = input.received.sequence.as_ref().and(input.received.message.group.as_ref());
        groups.entry(fifo_group.ok_or(at)).or_default().push(input);
    }
    let unfinished = join_all(groups.values().map(|group| run_in_order(stage, &invocation, group))).await.concat();
    let retry = Retry::until(stage.ports().clock.clone(), deadline - Duration::from_millis(200));
    let hiding = join_all(unfinished.iter().map(|(received, wait)| hide(stage.ports(), &retry, received, *wait)));
    let briefly = invocation.store.with_retry(invocation.store.retry.brief());
    futures::join!(hiding, briefly.send_written_events(), stage.finish(&invocation));
    let unfinished = unfinished.into_iter().map(|(received, _)| received.id.clone()).collect();
    BatchReport { unfinished, metrics: invocation.metrics.take() }
}

fn is_own(stage: &dyn Stage, received: &Received) -> bool {
    stage.ports().urls.is_own(&received.queue_arn)
}

/// Gives those that must stay, each with its wait. In a FIFO group, none may pass one that stays.
async fn run_in_order<'a>(
    stage: &dyn Stage,
    invocation: &Invocation,
    group: &[&'a Input],
) -> Vec<(&'a Received, Duration)> {
    for (at, input) in group.iter().enumerate() {
        if let Some(wait) = run_one(stage, invocation, input).await {
            return group[at..].iter().map(|input| (&input.received, wait)).collect();
        }
    }
    Vec::new()
}

/// How long the message must wait in its queue, if it is not finished.
async fn run_one(stage: &dyn Stage, invocation: &Invocation, input: &Input) -> Option<Duration> {
    let (received, store) = (&input.received, &invocation.store);
    if input.unreadable {
        let fault = Fault::invalid("the Lambda event's record is not in the form that SQS gives");
        return after_fault(stage, invocation, received, fault).await;
    }
    let Some(moved) = retry_queue::own(store, received) else { return handle(stage, invocation, received).await };
    let carried = async {
        let moved = moved?;
        let Some(first) = retry_queue::open(store, received, &moved).await? else { return Ok(None) };
        match handle(stage, invocation, &first).await {
            None => retry_queue::finish(store, &moved).await.map(|()| None),
            wait => Ok(wait),
        }
    };
    match carried.await {
        Ok(wait) => wait,
        Err(fault) => after_fault(stage, invocation, received, fault).await,
    }
}

async fn handle(stage: &dyn Stage, invocation: &Invocation, received: &Received) -> Option<Duration> {
    let store = &invocation.store;
    let is_old = store.now().since(received.sent_at) > OLDEST;
    let work = async {
        match AccessCheck::read(&received.message) {
            // Whatever kills the process raises no fault, so it has to be caught before the work begins.
            _ if is_old && received.receive_count > MANY_RECEIVES => {
                Err(Fault::invalid("it has been tried for 13 days").into())
            }
            Some(Ok(check)) if is_own(stage, received) => Ok(access::run(stage, invocation, &check).await?),
            _ => stage.handle(invocation, received).await,
        }
    };
    // Every call has its own bound. This one is for whatever waits between them.
    let bounded = tokio::time::timeout(store.retry.remaining(), AssertUnwindSafe(work).catch_unwind());
    let fault = match bounded.await {
        Ok(Ok(Ok(()))) => return None,
        Ok(Ok(Err(Halt::Wait(wait)))) => return Some(wait),
        Ok(Ok(Err(Halt::Fault(fault)))) => fault,
        Ok(Err(_)) => Fault::invalid("nixie panicked on this message; please report it"),
        Err(_) => Fault::passing("the invocation ran out of time"),
    };
    after_fault(stage, invocation, received, fault).await
}

async fn after_fault(
    stage: &dyn Stage,
    invocation: &Invocation,
    received: &Received,
    mut fault: Fault,
) -> Option<Duration> {
    let store = &invocation.store;
    if fault.kind == FaultKind::Invalid || store.now().since(received.sent_at) > OLDEST {
        match quarantine::set_aside(store, stage.name(), received, &fault.message).await {
            Ok(key) => {
                invocation.metrics.add(Metric::Quarantined, 1);
                tracing::error!(sqs_id = received.id, key, error = fault.message, "quarantined");
                return None;
            }
            Err(worse) => fault = worse,
        }
    }
    tracing::warn!(sqs_id = received.id, error = fault.message, "will try again");
    let earlier_waits = received.receive_count.saturating_sub(1);
    Some(backoff(Duration::from_secs(2), MINUTE * 5, earlier_waits, store.ports.clock.jitter()))
}

/// If this fails, the message still comes back, after the queue's own visibility timeout.
async fn hide(ports: &Ports, retry: &Retry, received: &Received, wait: Duration) {
    let Ok(queue) = QueueName::parse(&received.queue_arn) else { return };
    let (url, wait) = (ports.urls.url_of(&queue), Duration::from_secs(wait.as_secs_f64().ceil() as u64));
    if let Err(fault) =
        retry.step("delay the message", || ports.queues.hide(&url, &received.receipt_handle, wait)).await
    {
        tracing::warn!(sqs_id = received.id, error = fault.message, "will wait for the queue's own timeout");
    }
}
