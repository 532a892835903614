//! `nixie.toml`: routes, sources and retention, validated as a whole.

mod check;
mod error;
mod field;
mod place;
mod review;
mod route;
mod rule;
#[cfg(test)]
mod tests;
mod values;

use std::time::Duration;

use indexmap::IndexMap;
use serde::Deserialize;

pub use self::check::template_start;
pub use self::error::{ConfigError, Problem};
pub use self::field::{EditPolicy, Field, FieldType, RepairRules};
pub use self::route::{Auth, Condition, Limits, Retries, Route, Step};
pub use self::rule::Rule;
use crate::document::Path;
use crate::message::same_queue;

/// The config is stored in one table item, beside its history entry.
pub const MAX_BYTES: usize = 256 * 1024;

/// What `nixie config init` writes.
pub const STARTER: &str = include_str!("starter.toml");

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// How long closed records are kept. `None` is for ever.
    #[serde(default, deserialize_with = "values::retention")]
    pub retention: Option<Duration>,
    #[serde(default)]
    pub routes: IndexMap<String, Route>,
    #[serde(default)]
    pub sources: IndexMap<String, Source>,
}

/// Someone else's dead-letter queue.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Source {
    /// The dead-letter queue's name, URL or ARN. By default, the source's own name.
    #[serde(default)]
    pub queue: String,
    pub return_to: Option<String>,
    #[serde(rename = "type")]
    pub message_type: Option<Lookup>,
    pub reason: Option<Lookup>,
    #[serde(default)]
    pub edit: EditPolicy,
    #[serde(default)]
    pub require_reason: bool,
    #[serde(default)]
    pub fields: Vec<Field>,
}

/// Where a dead letter says something: a path into its body, `@name` for an attribute, or else fixed text.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub enum Lookup {
    Path(Path),
    Attribute(String),
    Fixed(String),
}

impl TryFrom<String> for Lookup {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        if text.starts_with(['/', '$']) {
            return text.parse::<Path>().map(Lookup::Path).map_err(|error| error.to_string());
        }
        Ok(text.strip_prefix('@').map_or_else(|| Lookup::Fixed(text.clone()), |name| Lookup::Attribute(name.into())))
    }
}

impl Config {
    /// For a config that is about to be applied.
    pub fn check(text: &str) -> Result<Config, ConfigError> {
        let config = Config::parse(text)?;
        match review::findings(&config) {
            findings if findings.is_empty() => Ok(config),
            findings => Err(ConfigError::from_findings(text, findings)),
        }
    }

    /// For one that is stored.
    pub fn parse(text: &str) -> Result<Config, ConfigError> {
        if text.len() > MAX_BYTES {
            return Err(ConfigError::too_large(text.len()));
        }
        let mut config: Config = toml::from_str(text).map_err(|error| ConfigError::from_toml(text, &error))?;
        let findings = check::findings(&config);
        if !findings.is_empty() {
            return Err(ConfigError::from_findings(text, findings));
        }
        for (name, route) in &mut config.routes {
            route.complete(name);
        }
        for (name, source) in config.sources.iter_mut().filter(|(_, source)| source.queue.is_empty()) {
            source.queue = name.clone();
        }
        Ok(config)
    }

    pub fn route_for(&self, message_type: &str) -> Option<&Route> {
        let taking = |wanted: &str| self.routes.values().find(|route| route.types.iter().any(|each| each == wanted));
        taking(message_type).or_else(|| taking("*"))
    }

    pub fn source_for(&self, queue_arn: &str) -> Option<(&str, &Source)> {
        let found = self.sources.iter().find(|(_, source)| same_queue(&source.queue, queue_arn));
        found.map(|(name, source)| (name.as_str(), source))
    }

    /// Every route's and source's fields. A name can appear more than once.
    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        let of_routes = self.routes.values().flat_map(|route| &route.fields);
        of_routes.chain(self.sources.values().flat_map(|source| &source.fields))
    }
}

impl Source {
    pub fn repair_rules(&self) -> RepairRules<'_> {
        RepairRules { edit: self.edit, require_reason: self.require_reason, fields: &self.fields }
    }
}
