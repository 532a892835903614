//! How to ask a service whether a call landed.

use std::time::Duration;

use serde::Deserialize;

use super::{Rule, values};
use crate::text::digest;
use crate::time::MINUTE;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Verify {
    pub url: String,
    #[serde(default, deserialize_with = "values::optional_duration")]
    after: Option<Duration>,
    /// There are no others: a mistyped URL answers 404 too. `equals` is a template here.
    pub rules: Vec<Rule>,
}

impl Verify {
    /// How long a call that nixie has stopped waiting for is given to land.
    pub fn after(&self) -> Duration {
        self.after.unwrap_or(MINUTE)
    }

    /// Changes whenever the answer could.
    pub fn digest(&self) -> String {
        let rules = self
            .rules
            .iter()
            .map(|it| (&it.status, &it.contains, it.path.as_ref().map(ToString::to_string), &it.equals, it.outcome));
        digest(&[&self.url, &format!("{:?}", Vec::from_iter(rules))])
    }
}
