//! A route's own verdicts on replies.

use std::ops::RangeInclusive;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::values;
use crate::document::Path;
use crate::outcome::Outcome;

/// Gives its outcome when all of its conditions hold.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    #[serde(default, deserialize_with = "statuses")]
    pub status: Vec<RangeInclusive<u16>>,
    pub contains: Option<String>,
    /// Alone, it holds when the path matches anything.
    pub path: Option<Path>,
    #[serde(default, deserialize_with = "values::optional_scalar")]
    pub equals: Option<String>,
    pub outcome: Outcome,
}

impl Rule {
    pub fn covers(&self, status: u16) -> bool {
        self.status.is_empty() || self.status.iter().any(|range| range.contains(&status))
    }
}

fn statuses<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<RangeInclusive<u16>>, D::Error> {
    let texts = values::scalars(deserializer)?;
    texts.iter().map(|text| crate::reply::parse_status(text).map_err(D::Error::custom)).collect()
}
