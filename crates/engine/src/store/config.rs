//! The config and its history.

use futures::future::try_join_all;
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
    /// The earlier versions that have a route or source which this one lacks, latest first. Format 1 did not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub former: Option<Vec<u32>>,
}

impl StoredConfig {
    pub fn parse(&self) -> Result<Config> {
        let unreadable =
            |error| Fault::invalid(format!("the stored config does not suit this version of nixie: {error}"));
        Ok(Config { version: self.version, ..Config::parse(&self.text).map_err(unreadable)? })
    }
}

impl Store {
    pub async fn config(&self) -> Result<Stamped<StoredConfig>> {
        Ok(self.read("the config", &keys::config()).await?.unwrap_or_default())
    }

    /// With the routes and sources that it no longer has.
    pub async fn whole_config(&self, stored: &StoredConfig) -> Result<Config> {
        let mut config = stored.parse()?;
        for earlier in self.former_configs(stored).await?.iter().filter_map(|earlier| earlier.parse().ok()) {
            config.remember(earlier);
        }
        Ok(config)
    }

    async fn former_configs(&self, stored: &StoredConfig) -> Result<Vec<StoredConfig>> {
        match &stored.former {
            _ if stored.version <= 1 => Ok(Vec::new()),
            Some(versions) => {
                let configs = try_join_all(versions.iter().map(|version| self.config_version(*version))).await?;
                Ok(configs.into_iter().flatten().collect())
            }
            None => self.config_history(usize::MAX).await,
        }
    }

    /// Says which version holds `text`, and whether that is a new one.
    pub async fn apply_config(&self, text: &str, act: &Act) -> Result<(u32, bool)> {
        for _ in 0..RACES {
            let mut current = self.config().await?;
            if current.value.version > 0 && current.value.text == text {
                return Ok((current.value.version, false));
            }
            let mut config = Config::parse(text).unwrap_or_default();
            let earlier = [current.value.clone()].into_iter().chain(self.former_configs(&current.value).await?);
            let former = earlier.filter(|earlier| earlier.parse().is_ok_and(|earlier| config.remember(earlier)));
            let former = Some(former.map(|earlier| earlier.version).collect());
            let next = StoredConfig { version: current.value.version + 1, text: text.into(), act: act.clone(), former };
            let history = Put::new(self.item(keys::config_history(next.version), &next), Expect::Nothing);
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
