//! Delivery, and the send function that does most of it.
//!
//! `outgoing` works out what a queue message stands for. `delivery` takes it along its route, with the ledger as its
//! memory. `step` makes each call behind the `windows`, the `breaker` and the `limits`, to a `web` service or to a `queue`. `drain` sends the rest
//! of a line, `verify` asks about a call in doubt, and `restore` is the way back from quarantine.

mod breaker;
mod delivery;
mod drain;
mod limits;
mod outgoing;
mod queue;
mod restore;
mod step;
mod verify;
mod web;
mod windows;

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use nixie_core::config::Config;
use nixie_core::delivery::mark::Question;
use nixie_core::wire::message::Received;

use self::breaker::Breakers;
use self::delivery::Delivery;
use self::limits::Limiter;
pub(crate) use self::outgoing::Outgoing;
pub(crate) use self::restore::{keep_place, restore};
use self::web::Web;
use self::windows::Windows;
use crate::ports::{Http, Ports, Secrets};
use crate::runtime::config_cache::ConfigCache;
use crate::runtime::retry::Halt;
use crate::runtime::retry_queue;
use crate::runtime::stage::{Invocation, Stage, StageName};
use crate::runtime::traffic::Counter;

/// What one instance of a function remembers of its routes between messages.
#[derive(Default)]
pub(crate) struct Sender {
    breakers: Breakers,
    limiter: Limiter,
    windows: Windows,
    traffic: Counter,
    /// Only the send function calls web services.
    web: Option<Web>,
}

impl Sender {
    /// `Ok` means that the attempt has ended, and that whoever must know of it does. It says whether it was delivered.
    pub async fn deliver(
        &self,
        invocation: &Invocation,
        config: &Config,
        outgoing: &Outgoing<'_>,
    ) -> Result<bool, Halt> {
        self.breakers.refresh(&invocation.store).await?;
        let back = outgoing.record.as_ref().and_then(|record| record.value.return_route(config));
        let route = back.as_ref().or_else(|| config.route_for(&outgoing.message_type));
        Delivery::new(self, invocation, config, route, outgoing).run().await
    }
}

pub struct SendStage {
    ports: Ports,
    config: ConfigCache,
    sender: Sender,
}

impl SendStage {
    pub fn new(ports: Ports, secrets: Arc<dyn Secrets>, http: Arc<dyn Http>) -> SendStage {
        let sender = Sender { web: Some(Web::new(secrets, http)), ..Sender::default() };
        SendStage { ports, config: ConfigCache::default(), sender }
    }
}

#[async_trait]
impl Stage for SendStage {
    fn name(&self) -> StageName {
        StageName::Send
    }

    fn ports(&self) -> &Ports {
        &self.ports
    }

    async fn handle(&self, invocation: &Invocation, received: &Received) -> Result<(), Halt> {
        let store = &invocation.store;
        let (config, ()) = futures::try_join!(self.config.get(store), self.sender.breakers.refresh(store))?;
        if let Some(question) = retry_queue::own::<Question>(store, received) {
            return self.sender.verify(invocation, &config, &question?, received.receive_count).await;
        }
        let published = Outgoing::published(store, &config, received).await?;
        let outgoing = Outgoing::of(store, published.as_ref().unwrap_or(received)).await?;
        let Some(outgoing) = outgoing else { return Ok(()) };
        let mut outgoing = Outgoing { can_move: retry_queue::can_move(store, received), ..outgoing };
        let route = config.route_for(&outgoing.message_type);
        if let Some(route) =
            route.filter(|route| route.ordered && outgoing.generation == 0 && outgoing.ordered.is_none())
        {
            let name = &route.name;
            outgoing.objection = Some(format!(
                "Route {name} is ordered, and the message came with no group; send such messages to the ordered queue"
            ));
        }
        match (self.sender.deliver(invocation, &config, &outgoing).await, &outgoing.ordered) {
            (Err(Halt::Wait(wait)), _) if outgoing.can_move => {
                Ok(retry_queue::move_there(store, received, route.map_or("-", |route| &route.name), wait).await?)
            }
            // It has joined its line, or left it.
            (Ok(is_delivered), Some(place)) if is_delivered == (outgoing.generation > 0) => {
                let may_stay = is_delivered && !outgoing.can_move;
                Ok(self.sender.drain(invocation, &config, place, may_stay).await?)
            }
            (result, _) => result.map(drop),
        }
    }

    async fn finish(&self, invocation: &Invocation) {
        self.sender.traffic.write(&invocation.store).await;
    }

    async fn access_problems(&self, invocation: &Invocation) -> Vec<String> {
        let (Ok(config), Some(web)) = (self.config.get(&invocation.store).await, &self.sender.web) else {
            return Vec::new();
        };
        let mut problems = BTreeSet::new();
        for route in config.routes.values() {
            for step in &route.steps {
                let problem = web.credentials.check(&invocation.store, route, step).await.err();
                problems.extend(problem.map(|why| format!("route {}: {why}", route.name)));
            }
        }
        problems.into_iter().collect()
    }
}
