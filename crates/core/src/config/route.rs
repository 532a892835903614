//! Routes: where a type of message goes, and how.

use std::time::Duration;

use indexmap::IndexMap;
use serde::Deserialize;

use super::{EditPolicy, Field, Policy, Rule, Source, Verify, values};
use crate::time::{CLOCKS_APART, DAY, MINUTE};
use crate::wire::recipient::Recipient;
use nixie_document::Path;

/// The name of the only step of a route that gives a `url`.
const ONLY_STEP: &str = "send";
const QUEUE_TIMEOUT: Duration = Duration::from_secs(10);
/// For this long, a FIFO queue ignores a second message with the same deduplication id.
const DEDUPLICATION_WINDOW: Duration = MINUTE.saturating_mul(5);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Route {
    #[serde(skip)]
    pub name: String,
    #[serde(deserialize_with = "values::scalars")]
    pub types: Vec<String>,
    #[serde(default)]
    pub idempotent: bool,
    /// A message that came with no group is kept as a failure.
    #[serde(default)]
    pub ordered: bool,
    #[serde(default, deserialize_with = "values::optional_duration")]
    pub(super) key_lifetime: Option<Duration>,
    /// Credentials may go over plain HTTP to other machines.
    #[serde(default)]
    pub allow_plain_http: bool,
    /// Builds the document from a JSON command.
    pub template: Option<String>,
    #[serde(default)]
    pub retries: Retries,
    #[serde(default)]
    pub limits: Limits,
    #[serde(default)]
    pub edit: EditPolicy,
    #[serde(default)]
    pub require_reason: bool,
    #[serde(default)]
    pub reasons: Vec<String>,
    location: Option<Path>,
    #[serde(default)]
    pub fields: Vec<Field>,
    /// Never empty once the config is parsed, and each step has inherited the settings below.
    #[serde(default)]
    pub steps: Vec<Step>,

    /// How long each delivered message is kept as a record.
    #[serde(default, deserialize_with = "values::optional_duration")]
    pub keep_delivered: Option<Duration>,

    pub(super) url: Option<String>,
    pub(super) url_secret: Option<String>,
    /// A queue, a topic or a function.
    pub(super) to: Option<String>,
    pub(super) verify: Option<Verify>,
    pub(super) method: Option<String>,
    pub content_type: Option<String>,
    #[serde(default)]
    pub(super) headers: IndexMap<String, String>,
    #[serde(default, deserialize_with = "values::optional_duration")]
    pub(super) timeout: Option<Duration>,
    pub(super) auth: Option<Auth>,
    pub(super) ca: Option<String>,
    pub(super) client_certificate: Option<String>,
    reuse_connections: Option<bool>,
    reason: Option<Path>,
    #[serde(default)]
    pub(super) rules: Vec<Rule>,
}

/// One call. Its URL, headers and body are templates over `id`, `fields`, `message`, `attributes` and earlier `steps`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub name: String,
    #[serde(default)]
    pub url: String,
    /// The name of the secret that holds the URL, in place of `url`.
    pub url_secret: Option<String>,
    pub verify: Option<Verify>,
    pub(super) method: Option<String>,
    pub content_type: Option<String>,
    #[serde(default)]
    pub headers: IndexMap<String, String>,
    /// Sent in place of the document.
    pub body: Option<String>,
    #[serde(default, deserialize_with = "values::optional_duration")]
    pub(super) timeout: Option<Duration>,
    pub auth: Option<Auth>,
    /// PEM certificates to trust beside the system's.
    pub ca: Option<String>,
    /// The name of the secret that holds it.
    pub client_certificate: Option<String>,
    pub reuse_connections: Option<bool>,
    pub reason: Option<Path>,
    #[serde(default)]
    pub rules: Vec<Rule>,
    /// Values to take from the reply, for later steps.
    #[serde(default)]
    pub keep: IndexMap<String, Path>,
    pub when: Option<Condition>,
    /// The queue that the step sends to, in place of a URL.
    #[serde(skip)]
    pub queue: Option<String>,
}

/// Holds when a kept value is there, and is or is not a given text.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Condition {
    /// `STEP.NAME`.
    pub value: String,
    #[serde(default, deserialize_with = "values::optional_scalar")]
    pub equals: Option<String>,
    #[serde(default, deserialize_with = "values::optional_scalar")]
    pub not_equals: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Auth {
    /// Lets one step go without the route's credentials.
    None,
    Basic {
        secret: String,
    },
    Bearer {
        secret: String,
    },
    #[serde(alias = "api-key")]
    ApiKey {
        secret: String,
        header: Option<String>,
    },
    Oauth2 {
        secret: String,
        token_url: String,
        scope: Option<String>,
        audience: Option<String>,
        /// For servers that do not take the client's credentials as HTTP Basic.
        #[serde(default)]
        credentials_in_body: bool,
    },
    Hmac {
        secret: String,
    },
    /// AWS Signature Version 4. With no secret, the send function's own role signs.
    Sigv4 {
        service: String,
        region: Option<String>,
        secret: Option<String>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retries {
    pub immediate: u32,
    #[serde(deserialize_with = "values::duration")]
    pub first_delay: Duration,
    #[serde(deserialize_with = "values::duration")]
    pub max_delay: Duration,
    #[serde(deserialize_with = "values::duration")]
    pub park_after: Duration,
    #[serde(deserialize_with = "values::duration")]
    pub give_up_after: Duration,
}

/// Both hold across all instances of a function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    /// Calls in progress at once.
    pub concurrency: Option<u32>,
    /// Calls started a second.
    pub rate: Option<f64>,
}

impl Default for Retries {
    fn default() -> Self {
        Retries {
            immediate: 3,
            first_delay: Duration::from_secs(10),
            max_delay: MINUTE * 15,
            park_after: MINUTE * 15,
            give_up_after: DAY * 7,
        }
    }
}

impl Route {
    /// The route by which dead letters go back to `queue`.
    pub fn to_queue(queue: &str, source: Option<&Source>) -> Route {
        let (retries, limits) = source.map(|source| (source.retries, source.limits)).unwrap_or_default();
        let mut route = Route { to: Some(queue.into()), retries, limits, ..Route::default() };
        route.complete(&Recipient::of(queue).route());
        route
    }

    pub fn policy(&self) -> Policy<'_> {
        Policy {
            edit: self.edit,
            require_reason: self.require_reason || !self.reasons.is_empty(),
            reasons: &self.reasons,
            fields: &self.fields,
            location: self.location.as_ref(),
        }
    }

    /// How long an idempotent service remembers an `Idempotency-Key`.
    pub fn key_lifetime(&self) -> Duration {
        self.key_lifetime.unwrap_or(DAY)
    }

    pub fn step(&self, name: &str) -> Option<&Step> {
        self.steps.iter().find(|step| step.name == name)
    }

    /// Turns `url` or `to` into a step, and hands the route's settings down to its steps.
    pub(super) fn complete(&mut self, name: &str) {
        self.name = name.into();
        if let Some(to) = &self.to {
            self.idempotent = Recipient::of(to).is_fifo();
            self.key_lifetime = Some(DEDUPLICATION_WINDOW - CLOCKS_APART - QUEUE_TIMEOUT);
            self.timeout = Some(QUEUE_TIMEOUT);
        }
        if self.steps.is_empty() {
            let (url, url_secret) = (self.url.take().unwrap_or_default(), self.url_secret.take());
            let (queue, verify) = (self.to.take(), self.verify.take());
            self.steps.push(Step { name: ONLY_STEP.into(), url, url_secret, queue, verify, ..Step::default() });
        }
        for step in &mut self.steps {
            step.method = step.method.take().or_else(|| self.method.clone()).map(|method| method.to_uppercase());
            step.content_type = step.content_type.take().or_else(|| self.content_type.clone());
            step.timeout = step.timeout.or(self.timeout);
            step.auth = step.auth.take().or_else(|| self.auth.clone()).filter(|auth| *auth != Auth::None);
            step.ca = step.ca.take().or_else(|| self.ca.clone());
            step.client_certificate = step.client_certificate.take().or_else(|| self.client_certificate.clone());
            step.reuse_connections = step.reuse_connections.or(self.reuse_connections);
            step.reason = step.reason.take().or_else(|| self.reason.clone());
            step.rules.extend(self.rules.iter().cloned());
            for (name, value) in &self.headers {
                if !step.headers.keys().any(|own| own.eq_ignore_ascii_case(name)) {
                    step.headers.insert(name.clone(), value.clone());
                }
            }
        }
    }
}

impl Step {
    pub fn as_lookup(&self, verify: &Verify) -> Step {
        Step { url: verify.url.clone(), url_secret: None, method: Some("GET".into()), body: None, ..self.clone() }
    }

    pub fn method(&self) -> &str {
        self.method.as_deref().unwrap_or("POST")
    }

    pub fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(DEFAULT_TIMEOUT)
    }
}

impl Condition {
    /// A value that the reply did not have equals nothing.
    pub fn holds(&self, value: Option<&str>) -> bool {
        match (&self.equals, &self.not_equals) {
            (Some(wanted), _) => value == Some(wanted),
            (_, Some(unwanted)) => value != Some(unwanted),
            _ => value.is_some(),
        }
    }
}

impl Auth {
    pub fn secret(&self) -> Option<&str> {
        match self {
            Auth::None => None,
            Auth::Sigv4 { secret, .. } => secret.as_deref(),
            Auth::Basic { secret }
            | Auth::Bearer { secret }
            | Auth::ApiKey { secret, .. }
            | Auth::Oauth2 { secret, .. }
            | Auth::Hmac { secret } => Some(secret),
        }
    }
}
