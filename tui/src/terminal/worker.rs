//! Does the app's requests in the background, through the operations that the CLI uses too.

use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, StreamExt, TryStreamExt};
use nixie_core::action::command::Action;
use nixie_core::config::Config;
use nixie_core::time::MINUTE;
use nixie_engine::fault::Fault;
use nixie_engine::operator::{Feed, Operator, Result};
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};

use crate::app::{Event, OpenRecord, Operation, Report, Request, Topic};
use crate::dialogs::findings::Progress;

/// A held arrow key passes over records faster than this, and so reads none of them.
const DWELL: Duration = Duration::from_millis(40);
/// The feed answers every second, even when nothing has changed.
const SILENCE: Duration = Duration::from_secs(7);

#[derive(Clone, Copy)]
enum Read {
    Open,
    Search,
    Preview,
    Find,
}

/// Dropping it stops everything that it started.
pub struct Worker {
    operator: Operator,
    sender: mpsc::Sender<Event>,
    events: mpsc::Receiver<Event>,
    tasks: JoinSet<()>,
    reads: [Option<AbortHandle>; 4],
    last_opened: Option<tokio::time::Instant>,
}

impl Worker {
    pub fn start(operator: Operator) -> Worker {
        // Short, so that a fast load cannot pile up pages in memory.
        let (sender, events) = mpsc::channel(4);
        let mut tasks = JoinSet::new();
        tasks.spawn(follow(operator.feed(), sender.clone()).map(drop));
        Worker { operator, sender, events, tasks, reads: Default::default(), last_opened: None }
    }

    pub async fn next(&mut self) -> Event {
        self.events.recv().await.expect("the worker holds a sender")
    }

    pub fn ask(&mut self, request: Request) {
        while self.tasks.try_join_next().is_some() {}
        let read = match request {
            Request::Open { .. } => Some(Read::Open),
            Request::Search(..) | Request::StopSearch => Some(Read::Search),
            Request::Preview { .. } => Some(Read::Preview),
            Request::Find { .. } | Request::StopFinding => Some(Read::Find),
            Request::Poll(..) | Request::ReadSheet(_) | Request::Perform { .. } => None,
        };
        let is_hurried = matches!(read, Some(Read::Open))
            && self.last_opened.replace(tokio::time::Instant::now()).is_some_and(|last| last.elapsed() < DWELL * 2);
        let (operator, events) = (self.operator.clone(), self.sender.clone());
        let task = self.tasks.spawn(async move {
            if is_hurried {
                tokio::time::sleep(DWELL).await;
            }
            _ = answer(&operator, request, &events).await;
        });
        if let Some(earlier) = read.and_then(|read| self.reads[read as usize].replace(task)) {
            earlier.abort();
        }
    }
}

/// A call that hangs takes minutes to fail, and until then the list would look live.
async fn follow(mut feed: Feed, events: mpsc::Sender<Event>) -> Option<()> {
    loop {
        let mut next = std::pin::pin!(feed.next());
        let update = match tokio::time::timeout(SILENCE, &mut next).await {
            Ok(update) => update,
            Err(_) => {
                events.send(Event::Feed(Err(Fault::passing("AWS is not answering").into()))).await.ok()?;
                next.await
            }
        };
        events.send(Event::Feed(update)).await.ok()?;
    }
}

/// `None` once nobody is listening, or there is no more to say.
async fn answer(operator: &Operator, request: Request, events: &mpsc::Sender<Event>) -> Option<()> {
    let event = match request {
        Request::StopSearch | Request::StopFinding => return None,
        Request::Find { number, query, by } => {
            let mut read = 0;
            // A count that finds the channel full is dropped, and the next one says more.
            let progress = |more| {
                read += more;
                _ = events.try_send(Event::Found(number, Progress::Read(read)));
            };
            let found = match by {
                Some(by) => operator.count_by(&query, *by, progress).await,
                None => operator.profile(&query, progress).await,
            };
            Event::Found(number, Progress::Done(found))
        }
        Request::Poll(topic, config) => Event::Polled(topic, poll(operator, topic, &config).await),
        Request::Open { number, id, config } => {
            Event::Opened(number, operator.full_record(&id).await.map(|full| Box::new(OpenRecord::new(full, &config))))
        }
        Request::Preview { number, config, targets, action } => {
            Event::Previewed(number, operator.preview(config, targets, action, None).try_collect().await)
        }
        Request::ReadSheet(file) => {
            Event::Sheet(crate::worksheet::load(operator, file.as_ref()).await.map_err(|why| format!("{why:#}")))
        }
        Request::Search(number, query) => {
            let mut search = operator.search(&query);
            while let Some(found) = search.next().await {
                events.send(Event::Searched(number, Some(found))).await.ok()?;
            }
            Event::Searched(number, None)
        }
        Request::Perform { operation, reason } => {
            let result = perform(operator, &operation, &reason).await;
            events.send(Event::Performed((*operation).clone(), result)).await.ok()?;
            let Operation::OnRecord(target, action) = *operation else { return None };
            // The feed would bring this too, but up to a second later.
            let record = match action {
                Action::Resend(_) => tokio::time::timeout(MINUTE, operator.outcome(&target.id)).await.ok()?,
                _ => operator.record(&target.id).await,
            };
            Event::Changed(record.ok()?.summary)
        }
    };
    events.send(event).await.ok()
}

async fn poll(operator: &Operator, topic: Topic, config: &Arc<Config>) -> Result<Report> {
    Ok(match topic {
        Topic::Config if operator.stored_config().await?.version == config.version => Report::Config(config.clone()),
        Topic::Config => Report::Config(Arc::new(operator.config().await?)),
        Topic::Routes => Report::Routes(operator.routes(config).await?),
        Topic::SendQueue => Report::SendQueue(operator.queued().await?),
        Topic::Unreadable => Report::Unreadable(operator.unreadable()),
        Topic::Traffic => Report::Traffic(operator.traffic().await?),
        Topic::Jobs => Report::Jobs(operator.jobs().await?),
        Topic::Quarantine => Report::Quarantine(operator.quarantine_keys(None).await?),
    })
}

async fn perform(operator: &Operator, operation: &Operation, reason: &str) -> Result<()> {
    match operation {
        Operation::OnRecord(target, action) => operator.act(target.clone(), action.clone(), reason).await,
        Operation::StartJob { targets, action, description, pace } => {
            operator.start_job(targets, action.clone(), description, *pace, reason).await.map(drop)
        }
        Operation::ControlJob(job, control) => operator.control_job(job, *control, reason).await,
        Operation::PauseRoute(route) => operator.pause_route(route, reason).await,
        Operation::ResumeRoute(route) => operator.resume_route(route, reason).await,
        Operation::BringBack(keys) => {
            // One that is refused must not hold back the rest.
            let restores: Vec<_> = keys.iter().map(|key| operator.restore_quarantined(key, reason)).collect();
            let results: Vec<_> = futures::stream::iter(restores).buffer_unordered(16).collect().await;
            results.into_iter().collect()
        }
    }
}
