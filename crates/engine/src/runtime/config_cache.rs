//! The config, as a warm function remembers it.

use std::sync::Arc;
use std::time::Duration;

use nixie_core::config::Config;
use nixie_core::time::Time;
use tokio::sync::Mutex;

use crate::fault::{Fault, Result};
use crate::store::Store;

/// How long a function goes by the config and the routes' health that it has read. Whoever changes either waits this
/// long before saying that it is done.
pub const MAX_AGE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct ConfigCache {
    cached: Mutex<Option<Cached>>,
    is_whole: bool,
}

struct Cached {
    read_at: Time,
    config: Arc<Config>,
}

impl ConfigCache {
    /// For whoever applies a policy, and so must know of former routes and sources too.
    pub fn whole() -> ConfigCache {
        ConfigCache { is_whole: true, ..ConfigCache::default() }
    }

    /// From here on, `store` makes the events that the config has routes for.
    pub async fn get(&self, store: &Store) -> Result<Arc<Config>> {
        self.read(store).await.inspect(|config| store.make_events_for(config))
    }

    async fn read(&self, store: &Store) -> Result<Arc<Config>> {
        let since = store.now() - MAX_AGE;
        let mut cached = self.cached.lock().await;
        if let Some(fresh) = cached.as_ref().filter(|cached| cached.read_at > since) {
            return Ok(fresh.config.clone());
        }
        let read_at = store.now();
        // A config that this build cannot read is no fault of any message's, so they wait instead of being set aside.
        let passing = |fault: Fault| Fault::passing(fault.message);
        let stored = store.config().await.map_err(passing)?.value;
        let config = match cached.take() {
            Some(old) if old.config.version == stored.version => old.config,
            _ if self.is_whole => Arc::new(store.whole_config(&stored).await.map_err(passing)?),
            _ => Arc::new(stored.parse().map_err(passing)?),
        };
        *cached = Some(Cached { read_at, config: config.clone() });
        Ok(config)
    }
}
