//! The send function: delivers each message to its route.
//!
//! [`parcel`] works out what a queue message is. [`delivery`] takes it along its route, against the ledger, with
//! [`step`] making each call behind the [`breaker`], the [`limits`] and the [`credentials`]. [`mod@restore`] is the
//! way back from quarantine.

mod breaker;
mod credentials;
mod delivery;
mod limits;
mod oauth;
mod parcel;
mod restore;
mod signing;
mod step;

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use nixie_core::message::Received;

use self::breaker::Breakers;
use self::credentials::Credentials;
use self::delivery::Delivery;
use self::limits::Limiter;
use self::parcel::Parcel;
pub(crate) use self::restore::restore;
use crate::config_cache::ConfigCache;
use crate::ports::{Http, Ports, Secrets};
use crate::retry::Halt;
use crate::stage::{Invocation, Stage, StageName};

pub struct SendStage {
    ports: Ports,
    http: Arc<dyn Http>,
    config: ConfigCache,
    breakers: Breakers,
    limiter: Limiter,
    credentials: Credentials,
}

impl SendStage {
    pub fn new(ports: Ports, secrets: Arc<dyn Secrets>, http: Arc<dyn Http>) -> SendStage {
        let credentials = Credentials::new(secrets, http.clone());
        SendStage {
            ports,
            http,
            credentials,
            config: ConfigCache::default(),
            breakers: Breakers::default(),
            limiter: Limiter::default(),
        }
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
        let (parcel, config, ()) =
            futures::try_join!(Parcel::of(store, received), self.config.get(store), self.breakers.refresh(store))?;
        let Some(parcel) = parcel else { return Ok(()) };
        Delivery::new(self, invocation, received, &parcel, &config).run().await
    }

    async fn access_problems(&self, invocation: &Invocation) -> Vec<String> {
        let Ok(config) = self.config.get(&invocation.store).await else { return Vec::new() };
        let mut problems = BTreeSet::new();
        for route in config.routes.values() {
            for step in &route.steps {
                let problem = self.credentials.check(&invocation.store, step).await.err();
                problems.extend(problem.map(|why| format!("route {}: {why}", route.name)));
            }
        }
        problems.into_iter().collect()
    }
}
