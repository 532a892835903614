//! Readers for config values that TOML has no type for.

use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use crate::time::parse_duration;

pub fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let text = scalar(deserializer)?;
    parse_duration(&text).map_err(D::Error::custom)
}

pub fn optional_duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    duration(deserializer).map(Some)
}

pub fn retention<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    match scalar(deserializer)? {
        text if text.eq_ignore_ascii_case("forever") => Ok(None),
        text => match parse_duration(&text).map_err(D::Error::custom)? {
            Duration::ZERO => {
                Err(D::Error::custom("this would delete each record as it closes; to keep them for ever, leave it out"))
            }
            length => Ok(Some(length)),
        },
    }
}

/// Documents hold text, so `equals = 0` and `equals = "0"` mean the same.
#[derive(Deserialize)]
#[serde(untagged, expecting = "text, a whole number, true or false")]
enum Scalar {
    Text(String),
    Integer(i64),
    Boolean(bool),
}

impl From<Scalar> for String {
    fn from(scalar: Scalar) -> String {
        match scalar {
            Scalar::Text(text) => text,
            Scalar::Integer(number) => number.to_string(),
            Scalar::Boolean(truth) => truth.to_string(),
        }
    }
}

fn scalar<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Scalar::deserialize(deserializer).map(String::from)
}

pub fn optional_scalar<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    scalar(deserializer).map(Some)
}

/// A list, or one value standing for a list of one.
pub fn scalars<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a value or a list of values")]
    enum Scalars {
        One(Scalar),
        Many(Vec<Scalar>),
    }
    Ok(match Scalars::deserialize(deserializer)? {
        Scalars::One(one) => vec![one.into()],
        Scalars::Many(many) => many.into_iter().map(String::from).collect(),
    })
}
