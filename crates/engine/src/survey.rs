//! Looks at the region's queues and their messages. It needs no stack.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use nixie_core::dead_letter::queues::{Peeking, Queue, Sign, classify};
use nixie_core::wire::message::{QueueName, Received, queue_name, same_queue};

use crate::fault::{Fault, FaultKind, Result};
use crate::ports::{Clock, QueueInfo, Queues};
use crate::runtime::retry::Retry;

const AT_ONCE: usize = 32;
/// If we are killed, what we had in hand comes back this soon.
const HIDE_FOR: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Survey {
    queues: Arc<dyn Queues>,
    clock: Arc<dyn Clock>,
    retry: Retry,
}

#[derive(Clone)]
pub struct Surveyed {
    pub url: String,
    pub info: QueueInfo,
    pub queue: Queue,
}

impl Surveyed {
    pub fn name(&self) -> &str {
        queue_name(&self.info.arn)
    }

    pub fn messages(&self) -> usize {
        self.info.visible + self.info.hidden
    }
}

impl Survey {
    pub fn new(queues: Arc<dyn Queues>, clock: Arc<dyn Clock>) -> Survey {
        Survey { queues, retry: Retry::for_operator(clock.clone()), clock }
    }

    /// Every queue that we may look at, the fullest first.
    pub async fn queues(&self) -> Result<Vec<Surveyed>> {
        self.describe(self.retry.step("list the queues", || self.queues.list()).await?).await
    }

    async fn describe(&self, urls: Vec<String>) -> Result<Vec<Surveyed>> {
        let describe = |url: String| async move {
            match self.retry.step("look at a queue", || self.queues.describe(&url)).await {
                Err(fault) if matches!(fault.kind, FaultKind::Denied | FaultKind::Missing) => Ok(None),
                info => info.map(|info| Some((url, info))),
            }
        };
        let found: Vec<_> = stream::iter(urls).map(describe).buffered(AT_ONCE).try_collect().await?;
        let found: Vec<_> = found.into_iter().flatten().collect();
        let queues = classify(&Vec::from_iter(found.iter().map(|(_, it)| (&*it.arn, it.dead_letter_queue.as_deref()))));
        let mut all: Vec<_> =
            found.into_iter().zip(queues).map(|((url, info), queue)| Surveyed { url, info, queue }).collect();
        all.sort_by(|a, b| b.messages().cmp(&a.messages()).then(a.name().cmp(b.name())));
        Ok(all)
    }

    /// By its URL, ARN or name. A URL needs no right to list queues.
    pub async fn find(&self, queue: &str) -> Result<Surveyed> {
        let name = QueueName::parse(queue).map_err(Fault::invalid)?.name;
        let is_url = queue.contains("://");
        let mut urls = match self.retry.step("list the queues", || self.queues.list()).await {
            Err(fault) if fault.kind == FaultKind::Denied && is_url => Vec::new(),
            urls => urls?,
        };
        urls.extend((is_url && !urls.iter().any(|url| same_queue(url, queue))).then(|| queue.into()));
        let mut all = self.describe(urls).await?;
        let Some(at) = all.iter().position(|it| same_queue(&it.info.arn, queue)) else {
            let near = nixie_core::text::nearest(name, all.iter().map(Surveyed::name));
            let hint = near
                .filter(|near| *near != name)
                .map_or("see `nixie queues`".into(), |near| format!("did you mean {near}?"));
            return Err(Fault::new(
                FaultKind::Missing,
                format!("there is no queue {name} that you may look at here; {hint}"),
            ));
        };
        Ok(all.swap_remove(at))
    }

    /// Some of a queue's messages, which are left in it. Their receive counts go up.
    pub async fn peek(&self, Surveyed { url, info, queue }: &Surveyed, limit: usize) -> Result<Vec<Received>> {
        let hide_for = match queue.peeking() {
            Peeking::Never(why) => return Err(Fault::invalid(why)),
            Peeking::Unhidden => Duration::ZERO,
            Peeking::Hiding if limit <= 10 && info.visible <= 10 => Duration::ZERO,
            Peeking::Hiding => HIDE_FOR,
        };
        let (mut all, mut seen, until) = (Vec::new(), HashSet::new(), self.clock.now() + HIDE_FOR / 2);
        let mut outcome = Ok(());
        while all.len() < limit.min(info.visible.max(1)) && self.clock.now() < until {
            // Only a long poll asks every SQS server.
            let receive = || self.queues.receive(url, Duration::from_secs(1), Some(hide_for));
            let (batch, before) = (self.retry.step("receive from the queue", receive).await, all.len());
            outcome = batch.map(|batch| all.extend(batch.into_iter().filter(|it| seen.insert(it.id.clone()))));
            if all.len() == before || (hide_for.is_zero() && all.len() >= 10) {
                break;
            }
        }
        let hidden = all.iter().filter(|_| !hide_for.is_zero()).map(|it| it.receipt_handle.clone());
        let show = |handle: String| async move {
            self.retry.step("put a message back", || self.queues.hide(url, &handle, Duration::ZERO)).await
        };
        // One that cannot be put back comes back by itself.
        stream::iter(hidden.collect::<Vec<_>>()).map(show).buffer_unordered(AT_ONCE).for_each(async |_| {}).await;
        all.truncate(limit);
        all.iter_mut().for_each(|received| received.queue_arn.clone_from(&info.arn));
        outcome.map(|()| all)
    }
}

pub fn dead_letter_queues(all: Vec<Surveyed>) -> Vec<Surveyed> {
    all.into_iter().filter(|it| it.queue.sign != Sign::None).collect()
}
