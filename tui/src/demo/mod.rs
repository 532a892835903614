//! The whole flow in one process: the real engine on the memory twins, and the sample partner in place of a network.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use nixie_core::destination::http::reply::{Reply, Response};
use nixie_core::destination::http::request::Request;
use nixie_core::record::Act;
use nixie_core::wire::content::Bytes;
use nixie_engine::operator::Operator;
use nixie_engine::ports::{Clock, Http, NoReply, SystemClock};
use nixie_engine::runtime::retry::Retry;
use nixie_engine::store::Store;
use nixie_memory::MemoryStack;
use nixie_memory::poller;
use nixie_sample::{Partner, story};
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::session::Session;
use crate::terminal;

const BASE_URL: &str = "https://partner.example";
const IDENTITY: &str = "you";
const TYPE_IN_OUTAGE: &str = "ShipmentRequested";
/// Long enough to see a record being resent, as one would with a real service.
const LATENCY: Duration = Duration::from_millis(400);

/// The sample partner as the engine's HTTP port.
struct LocalPartner {
    partner: Partner,
    started: Instant,
    /// The story is told at full speed, and the partner slows down once a person is watching.
    is_watched: AtomicBool,
}

#[async_trait]
impl Http for LocalPartner {
    async fn call(&self, request: Request) -> Result<Response, NoReply> {
        if self.is_watched.load(Ordering::Relaxed) {
            tokio::time::sleep(LATENCY).await;
        }
        let path = request.url.strip_prefix(BASE_URL).unwrap_or_default();
        let nixie_sample::Reply { status, content_type, body } =
            self.partner.handle(&request.method, path, &request.body, self.started.elapsed());
        let reply = Reply { status, content_type: Some(content_type.into()), body: Bytes(body.into()), cut: false };
        Ok(Response { reply, ..Response::default() })
    }
}

/// A stack in memory on which the story has been told. Dropping it stops the functions.
pub struct Demo {
    pub stack: MemoryStack,
    pub operator: Operator,
    _functions: JoinSet<()>,
}

impl Demo {
    pub async fn start(clock: Arc<dyn Clock>) -> anyhow::Result<Demo> {
        let stack = MemoryStack::new(clock);
        let operator = Operator::new(stack.ports.clone()).named(IDENTITY);
        // No function runs yet, so none can be asked whether it reads the config.
        let store = Store::new(stack.ports.clone(), Retry::for_operator(stack.ports.clock.clone()));
        store
            .apply_config(&story::config(BASE_URL), &Act { at: store.now(), name: IDENTITY.into(), ..Act::default() })
            .await?;
        let partner =
            Arc::new(LocalPartner { partner: Partner::new(), started: Instant::now(), is_watched: false.into() });
        let functions = poller::start(&stack.ports, stack.secrets.clone(), partner.clone(), 4);
        let produce = async |story::Message { id, message_type, group, body }| {
            let message = operator.new_message(message_type, Some(&id), body)?;
            operator
                .produce(&[if let Some(group) = group { operator.in_group(message, group)? } else { message }])
                .await
        };
        let (held_up, answered): (Vec<_>, Vec<_>) =
            story::messages().into_iter().partition(|message| message.message_type == TYPE_IN_OUTAGE);
        // One at a time, so that the list is in the same order on every run.
        for message in answered {
            produce(message).await?;
            while stack.queued() > 0 {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        }
        for message in held_up {
            produce(message).await?;
        }
        partner.is_watched.store(true, Ordering::Relaxed);
        Ok(Demo { stack, operator, _functions: functions })
    }
}

pub async fn run(read_only: bool) -> anyhow::Result<()> {
    let demo = Demo::start(Arc::new(SystemClock)).await?;
    let operator = demo.operator.clone().read_only(read_only);
    let (stack, region) = ("Sample data".into(), "no AWS, and nothing is kept".into());
    terminal::run(Session { operator, stack, region, profile: None, demo: true }).await
}
