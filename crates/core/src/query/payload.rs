//! The terms that look inside a message: `$.qty=3`, `/order/@id:missing`, `@site~^north`.

use nixie_document::{Document, Format, Path, Value, ValueType};

use crate::text::suggestion;
use crate::wire::message::Attributes;

/// A message's body, without any envelope, and its attributes if they were wanted.
#[derive(Clone, Debug, Default)]
pub struct Payload {
    pub body: String,
    pub attributes: Attributes,
}

pub const FORMS: [&str; 4] = ["json", "xml", "text", "malformed"];

/// One of [`FORMS`].
pub fn form(body: &str, document: Option<&Document>) -> &'static str {
    match Format::of(body) {
        Format::Text => "text",
        _ if document.is_none() => "malformed",
        Format::Json => "json",
        Format::Xml => "xml",
    }
}

#[derive(Clone, Debug)]
pub enum Spot {
    Path(Path),
    Attribute(String),
}

impl Spot {
    pub fn parse(text: &str) -> Result<Spot, String> {
        match text.strip_prefix('@') {
            Some("") => Err("an attribute's name is missing after the @".into()),
            Some(name) => Ok(Spot::Attribute(name.into())),
            None => text.parse().map(Spot::Path).map_err(|error: nixie_document::PathError| error.cause),
        }
    }

    pub fn values(&self, payload: &Payload, document: Option<&Document>) -> Vec<Value<'static>> {
        match self {
            Spot::Path(path) => document.map(|document| document.typed_values(path)).unwrap_or_default(),
            Spot::Attribute(name) => payload.attributes.get(name).map(|it| text(it.display())).into_iter().collect(),
        }
    }
}

pub fn text(text: String) -> Value<'static> {
    Value { value_type: ValueType::String, text: text.into(), size: 0 }
}

/// A string's or a number's.
pub fn characters<'a>(value: &'a Value) -> Option<&'a str> {
    (value.value_type <= ValueType::Number).then_some(&value.text)
}

/// `text` as it is compared with `value`: to a number, 5.0 and 5 are the same.
pub fn plain<'a>(value: &Value, text: &'a str) -> &'a str {
    let is_decimal = value.value_type == ValueType::Number && text.contains('.') && !text.contains(['e', 'E']);
    if is_decimal { text.trim_end_matches('0').trim_end_matches('.') } else { text }
}

pub fn number(value: &Value) -> Option<f64> {
    characters(value)?.parse().ok().filter(|number: &f64| number.is_finite())
}

/// Each but the first holds if it does for any value at the spot.
#[derive(Clone, Debug)]
pub enum Check {
    Missing,
    Present,
    Empty,
    Is(ValueType),
    Equals(String),
    Compares(&'static str, f64),
    Matches(regex::Regex),
}

/// The longer first.
pub const OPERATORS: [&str; 7] = ["<=", ">=", "=", "<", ">", "~", ":"];

impl Check {
    pub fn parse(operator: &'static str, text: &str) -> Result<Check, String> {
        let words = [("missing", Check::Missing), ("present", Check::Present), ("empty", Check::Empty)];
        let words = || words.clone().into_iter().chain(ValueType::ALL.map(|it| (it.name(), Check::Is(it))));
        match operator {
            "=" => Ok(Check::Equals(text.into())),
            "~" => regex::Regex::new(text).map(Check::Matches).map_err(|error| {
                let error = error.to_string();
                let why = error.rsplit("error: ").next().unwrap_or_default();
                format!("this is no regular expression: {why}; put one with a comma or a space in quotes")
            }),
            ":" => words().find(|(word, _)| text.eq_ignore_ascii_case(word)).map(|(_, check)| check).ok_or_else(|| {
                let known: Vec<_> = words().map(|(word, _)| word).collect();
                format!("write = before a value. After a colon comes what it is; {}", suggestion(text, &known))
            }),
            _ => match text.parse() {
                Ok(number) if f64::is_finite(number) => Ok(Check::Compares(operator, number)),
                _ => Err(format!("{operator} takes a number")),
            },
        }
    }

    fn holds_for(&self, value: &Value) -> bool {
        match self {
            Check::Missing => false,
            Check::Present => true,
            Check::Empty => value.is_empty(),
            Check::Is(value_type) => value.value_type == *value_type,
            Check::Equals(text) => plain(value, &value.text) == plain(value, text),
            Check::Matches(pattern) => characters(value).is_some_and(|text| pattern.is_match(text)),
            Check::Compares(operator, limit) => number(value).is_some_and(|number| {
                let sign = if number == *limit {
                    '='
                } else if number < *limit {
                    '<'
                } else {
                    '>'
                };
                operator.contains(sign)
            }),
        }
    }
}

pub fn holds(spot: &Spot, checks: &[Check], payload: &Payload, document: Option<&Document>) -> bool {
    let values = spot.values(payload, document);
    checks.iter().any(|check| match (check, spot, document) {
        (Check::Missing, Spot::Path(path), Some(document)) => document.lacks(path),
        // Nobody can say what a malformed payload lacks.
        (Check::Missing, Spot::Path(_), None) => form(&payload.body, None) == "text",
        (Check::Missing, ..) => values.is_empty(),
        _ => values.iter().any(|value| check.holds_for(value)),
    })
}
