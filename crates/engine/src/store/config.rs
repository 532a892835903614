//! The config and its history.

use nixie_core::config::Config;
use nixie_core::record::Act;
use serde::{Deserialize, Serialize};

use super::{RACES, Stamped, Store, keys};
use crate::fault::{Fault, Result};
use crate::ports::{Expect, Put, Range};

/// Version 0 is the empty config of a new stack.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredConfig {
    pub version: u32,
    pub text: String,
    pub act: Act,
}

impl StoredConfig {
    pub fn parse(&self) -> Result<Config> {
        let unreadable =
            |error| Fault::invalid(format!("the stored config does not suit this version of nixie: {error}"));
        Config::parse(&self.text).map_err(unreadable)
    }
}

impl Store {
    pub async fn config(&self) -> Result<Stamped<StoredConfig>> {
        Ok(self.read("the config", &keys::config()).await?.unwrap_or_default())
    }

    /// Says which version holds `text`, and whether that is a new one.
    pub async fn apply_config(&self, text: &str, act: &Act) -> Result<(u32, bool)> {
        for _ in 0..RACES {
            let mut current = self.config().await?;
            if current.value.version > 0 && current.value.text == text {
                return Ok((current.value.version, false));
            }
            let next = StoredConfig { version: current.value.version + 1, text: text.into(), act: act.clone() };
            let history = Put { item: self.item(keys::config_history(next.version), &next), expect: Expect::Nothing };
            if self.replace("the config", &mut current, self.item(keys::config(), &next), vec![history]).await? {
                return Ok((next.version, true));
            }
        }
        Err(Fault::contended("the config"))
    }

    pub async fn config_version(&self, version: u32) -> Result<Option<StoredConfig>> {
        Ok(self.read("the config's history", &keys::config_history(version)).await?.map(|stored| stored.value))
    }

    /// The newest first.
    pub async fn config_history(&self, limit: usize) -> Result<Vec<StoredConfig>> {
        self.read_all(
            "the config's history",
            Range { descending: true, limit: Some(limit), ..keys::config_histories() },
        )
        .await
    }
}
