//! A route's own verdicts on replies.

use std::ops::RangeInclusive;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use super::values;
use nixie_document::Path;

/// The four outcomes that rules give and the history shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Delivered,
    /// The service refused the data. No retry can help.
    Rejected,
    /// The call was not applied.
    Retry,
    /// The call may have been applied.
    Unknown,
}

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
    texts.iter().map(|text| parse_status(text).map_err(D::Error::custom)).collect()
}

/// Reads `409` or `4xx`.
pub fn parse_status(text: &str) -> Result<RangeInclusive<u16>, String> {
    let range = match text.to_lowercase().strip_suffix("xx") {
        Some(class) => class.parse::<u8>().ok().map(|class| u16::from(class) * 100..=u16::from(class) * 100 + 99),
        None => text.parse().ok().map(|status| status..=status),
    };
    range
        .filter(|range| (100..=999).contains(range.start()))
        .ok_or_else(|| format!("\"{text}\" is not an HTTP status; write one like 409 or 5xx"))
}
