//! `nixie.toml`: routes, sources and retention, validated as a whole.

mod changes;
mod check;
mod error;
mod field;
mod newer;
mod place;
mod review;
mod route;
mod rule;
#[cfg(test)]
mod tests;
mod values;
mod verify;

use std::time::Duration;

use indexmap::IndexMap;
use serde::Deserialize;

pub use self::changes::changes;
pub use self::check::template_start;
pub use self::error::{ConfigError, Problem};
pub use self::field::{EditPolicy, Field, FieldType, Policy, QUERY_KEYS};
pub use self::newer::unknown_to_format_1;
pub(crate) use self::review::is_private;
pub use self::route::{Auth, Condition, Limits, Retries, Route, Step};
pub use self::rule::{Outcome, Rule, parse_status};
pub use self::verify::Verify;
use crate::wire::event;
use crate::wire::message::{queue_name, same_queue};
use nixie_document::Path;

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
    /// Its number in the config's history.
    #[serde(skip)]
    pub version: u32,
    /// Routes and sources that earlier versions had. Their records keep their policy.
    #[serde(skip)]
    pub former_routes: IndexMap<String, Route>,
    #[serde(skip)]
    pub former_sources: Vec<Source>,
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
    pub retries: Retries,
    #[serde(default)]
    pub limits: Limits,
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

    /// All that decides what a record's summary says of its body, and how its doubt is verified. When this changes, records are read again.
    pub fn what_it_reads(&self) -> String {
        let paths = |fields: &[Field]| Vec::from_iter(fields.iter().map(|it| format!("{}={}", it.name, it.path)));
        let sources =
            self.sources.iter().map(|(name, it)| (name, &it.queue, &it.message_type, &it.reason, paths(&it.fields)));
        let routes = self.routes.values().filter(|it| !it.fields.is_empty()).map(|it| (&it.types, paths(&it.fields)));
        let questions =
            self.routes.values().flat_map(|it| &it.steps).filter_map(|it| Some(it.verify.as_ref()?.digest()));
        format!("{:?}{:?}{}", Vec::from_iter(sources), Vec::from_iter(routes), String::from_iter(questions))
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
        self.route_naming(message_type).or_else(|| self.route_for_the_rest(message_type))
    }

    /// Whose policy a record is under, given the name of the route that it took, which may have gone since.
    pub fn route_of(&self, message_type: &str, took: Option<&str>) -> Option<&Route> {
        let own = took.and_then(|name| self.routes.get(name).or(self.former_routes.get(name)));
        self.route_naming(message_type).or(own).or_else(|| self.route_for_the_rest(message_type))
    }

    /// The route that has the very type, or else the longest pattern for it. An event fits no pattern.
    pub fn route_naming(&self, message_type: &str) -> Option<&Route> {
        let types = || self.routes.values().flat_map(|route| route.types.iter().map(move |each| (each, route)));
        let fitting =
            || types().filter(|(each, _)| *each != "*" && !event::is_event(message_type) && fits(each, message_type));
        let exact = types().find(|(each, _)| *each == message_type);
        exact.or_else(|| fitting().min_by_key(|(each, _)| std::cmp::Reverse(each.len()))).map(|(_, route)| route)
    }

    fn route_for_the_rest(&self, message_type: &str) -> Option<&Route> {
        self.route_naming("*").filter(|_| !event::is_event(message_type))
    }

    /// The types of event that some route takes. No others are made.
    pub fn events(&self) -> Vec<&'static str> {
        let named = self.routes.values().flat_map(|route| &route.types);
        named.filter_map(|each| event::TYPES.into_iter().find(|it| it == each)).collect()
    }

    /// Takes what only `earlier` has, and says whether there was any. Later versions must be offered first.
    pub fn remember(&mut self, earlier: Config) -> bool {
        let known = self.former_routes.len() + self.former_sources.len();
        for (name, route) in earlier.routes.into_iter().filter(|(name, _)| !self.routes.contains_key(name)) {
            self.former_routes.entry(name).or_insert(route);
        }
        for source in earlier.sources.into_values() {
            if self.last_source_for(&source.queue).is_none() {
                self.former_sources.push(source);
            }
        }
        self.former_routes.len() + self.former_sources.len() > known
    }

    /// What the records of a dead-letter queue are listed under.
    pub fn source_name<'a>(&'a self, queue_arn: &'a str) -> &'a str {
        self.source_for(queue_arn).map_or(queue_name(queue_arn), |(name, _)| name)
    }

    pub fn source_for(&self, queue_arn: &str) -> Option<(&str, &Source)> {
        let found = self.sources.iter().find(|(_, source)| same_queue(&source.queue, queue_arn));
        found.map(|(name, source)| (name.as_str(), source))
    }

    /// The queue's source, or else the last that it had.
    pub fn last_source_for(&self, queue: &str) -> Option<&Source> {
        self.sources.values().chain(&self.former_sources).find(|source| same_queue(&source.queue, queue))
    }

    /// Every route's and source's fields. A name can appear more than once.
    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        let of_routes = self.routes.values().flat_map(|route| &route.fields);
        of_routes.chain(self.sources.values().flat_map(|source| &source.fields))
    }
}

/// Each `*` stands for any text.
fn fits(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return false };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inside = text.strip_prefix(start).and_then(|it| it.strip_suffix(end));
    inside.and_then(|it| middle.split('*').try_fold(it, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

impl Source {
    pub fn policy(&self) -> Policy<'_> {
        Policy { edit: self.edit, require_reason: self.require_reason, fields: &self.fields, ..Policy::default() }
    }
}
