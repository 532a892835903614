//! Named, typed places in a document, and who may change what.

use serde::Deserialize;

use super::values;
use crate::text::clip;
use nixie_document::{Path, ValueKind};

/// The query language's own keys. A field's name is a key too, so it cannot be one of these.
pub const QUERY_KEYS: [&str; 13] = [
    "type", "status", "state", "since", "until", "id", "route", "source", "reason", "cause", "actor", "doubtful",
    "body",
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EditPolicy {
    #[default]
    Any,
    Fields,
    None,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FieldType {
    #[default]
    #[serde(alias = "string")]
    Text,
    Integer,
    #[serde(alias = "number")]
    Decimal,
    Boolean,
    Date,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Field {
    pub name: String,
    label: Option<String>,
    pub path: Path,
    #[serde(default, rename = "type")]
    pub field_type: FieldType,
    #[serde(default, deserialize_with = "values::scalars")]
    pub one_of: Vec<String>,
    pub min: Option<i64>,
    pub max: Option<i64>,
    #[serde(default)]
    pub read_only: bool,
    /// It names the data that a message is about, so a group remembers a change to it.
    #[serde(default)]
    pub key: bool,
}

/// What a route or a source allows an operator to do.
#[derive(Clone, Copy, Debug, Default)]
pub struct Policy<'a> {
    pub edit: EditPolicy,
    pub require_reason: bool,
    /// If there are any, a reason must start with one of them.
    pub reasons: &'a [String],
    pub fields: &'a [Field],
    /// Where a reply names the offending place.
    pub location: Option<&'a Path>,
}

impl Policy<'_> {
    pub fn allows_reason(&self, reason: &str) -> bool {
        let reason = reason.trim().to_lowercase();
        let starts = |allowed: &String| {
            reason.strip_prefix(&allowed.to_lowercase()).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
        };
        self.reasons.is_empty() || self.reasons.iter().any(starts)
    }
}

impl Field {
    /// For a place that the config does not name.
    pub fn unnamed(label: &str, path: Path) -> Field {
        let (name, label, field_type) = (path.to_string(), Some(label.into()), FieldType::Text);
        Field { name, label, path, field_type, one_of: Vec::new(), min: None, max: None, read_only: false, key: false }
    }

    pub fn label(&self) -> &str {
        self.label.as_deref().unwrap_or(&self.name)
    }

    /// Why `value` does not fit, as a sentence for the person who typed it.
    pub fn check(&self, value: &str) -> Result<(), String> {
        let refuse = |wanted: String| Err(format!("{} must be {wanted}, not \"{}\"", self.label(), clip(value, 60)));
        if !self.one_of.is_empty() && !self.one_of.iter().any(|choice| choice == value) {
            return refuse(self.one_of.join(" or "));
        }
        let digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let unsigned = value.strip_prefix('-').unwrap_or(value);
        let (fits, wanted) = match self.field_type {
            FieldType::Text => (true, ""),
            FieldType::Integer => (digits(unsigned), "a whole number"),
            FieldType::Decimal => (unsigned.splitn(2, '.').all(digits), "a number such as 12 or 12.5"),
            FieldType::Boolean => (matches!(value, "true" | "false"), "true or false"),
            FieldType::Date => {
                (value.len() == 10 && value.parse::<jiff::civil::Date>().is_ok(), "a date such as 2027-01-31")
            }
        };
        if !fits {
            return refuse(wanted.into());
        }
        let compared = |bound: i64| match value.parse::<i128>() {
            Ok(whole) => Some(whole.cmp(&bound.into())),
            Err(_) => value.parse::<f64>().ok()?.partial_cmp(&(bound as f64)),
        };
        match (self.min, self.max) {
            (Some(min), _) if compared(min).is_some_and(|order| order.is_lt()) => refuse(format!("at least {min}")),
            (_, Some(max)) if compared(max).is_some_and(|order| order.is_gt()) => refuse(format!("at most {max}")),
            _ => Ok(()),
        }
    }

    pub fn value_kind(&self) -> ValueKind {
        match self.field_type {
            FieldType::Text | FieldType::Date => ValueKind::Text,
            FieldType::Integer | FieldType::Decimal => ValueKind::Number,
            FieldType::Boolean => ValueKind::Boolean,
        }
    }
}
