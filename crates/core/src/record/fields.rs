//! The values of a record's named fields.

use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::config::Field;
use crate::record::label::Label;
use crate::text::{clip, printable};
use nixie_document::Document;

const BETWEEN_FIELDS: char = '\x1e';
const BETWEEN_VALUES: char = '\x1f';
const MAX_VALUE_BYTES: usize = 200;
/// A field that matches many places lists its first distinct values, up to this much.
const MAX_FIELD_BYTES: usize = 400;

/// Packed into one allocation, with the names shared between records.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fields {
    names: Label,
    values: Box<str>,
}

impl Fields {
    pub fn of(body: &str, fields: &[Field]) -> Fields {
        let document = (!fields.is_empty()).then(|| Document::parse(body).ok()).flatten();
        document.map(|document| Fields::within(&document, fields)).unwrap_or_default()
    }

    pub fn within(document: &Document, fields: &[Field]) -> Fields {
        fields.iter().map(|field| (field.name.as_str(), document.values(&field.path))).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    /// Each field's name and distinct values.
    pub fn iter(&self) -> impl Iterator<Item = (&str, impl Iterator<Item = &str> + Clone)> {
        let values = self.values.split(BETWEEN_FIELDS).map(|values| values.split(BETWEEN_VALUES));
        self.names.split_terminator(BETWEEN_FIELDS).zip(values)
    }

    pub fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        let at = parts(&self.names, BETWEEN_FIELDS).position(|each| each.eq_ignore_ascii_case(name));
        let values = at.filter(|_| !name.is_empty()).and_then(|at| parts(&self.values, BETWEEN_FIELDS).nth(at));
        values.into_iter().flat_map(|values| parts(values, BETWEEN_VALUES))
    }

    /// A field's values for a column: `17`, or `17, 18`.
    pub fn display(&self, name: &str) -> String {
        self.values(name).collect::<Vec<_>>().join(", ")
    }

    /// Every value, for a plain search.
    pub fn as_text(&self) -> &str {
        &self.values
    }
}

/// As `split`, which costs several times as much on texts this short. A query asks it of a million records.
fn parts(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut start = 0;
    text.as_bytes().split(move |byte| *byte == separator as u8).map(move |bytes| {
        let part = &text[start..start + bytes.len()];
        start += bytes.len() + 1;
        part
    })
}

impl<N: AsRef<str>, V: AsRef<str>> FromIterator<(N, Vec<V>)> for Fields {
    fn from_iter<I: IntoIterator<Item = (N, Vec<V>)>>(fields: I) -> Self {
        let (mut names, mut packed) = (String::new(), String::new());
        for (name, values) in fields.into_iter().filter(|(_, values)| !values.is_empty()) {
            names.push_str(name.as_ref());
            names.push(BETWEEN_FIELDS);
            let start = packed.len();
            for value in &values {
                let clipped = clip(value.as_ref(), MAX_VALUE_BYTES);
                let value = printable(&clipped);
                if packed.len() - start > MAX_FIELD_BYTES {
                    break;
                }
                if !packed[start..].split_terminator(BETWEEN_VALUES).any(|seen| seen == value) {
                    packed.push_str(&value);
                    packed.push(BETWEEN_VALUES);
                }
            }
            packed.pop();
            packed.push(BETWEEN_FIELDS);
        }
        Fields { names: names.as_str().into(), values: packed.into() }
    }
}

/// An object: a string for a field with one distinct value, and a list for one with more.
impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(untagged)]
        enum Values<'a> {
            One(&'a str),
            Many(Vec<&'a str>),
        }
        serializer.collect_map(self.iter().map(|(name, values)| match values.collect::<Vec<_>>() {
            values if values.len() == 1 => (name, Values::One(values[0])),
            values => (name, Values::Many(values)),
        }))
    }
}

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(FieldsVisitor)
    }
}

struct FieldsVisitor;

impl<'de> Visitor<'de> for FieldsVisitor {
    type Value = Fields;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object of field values")
    }

    // Stored values are already distinct, short and printable, so they are packed as they come.
    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Fields, M::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Values {
            One(compact_str::CompactString),
            Many(Vec<String>),
        }
        let (mut names, mut packed) = (String::with_capacity(128), String::with_capacity(128));
        while let Some((name, values)) = map.next_entry::<compact_str::CompactString, Values>()? {
            names.push_str(&name);
            names.push(BETWEEN_FIELDS);
            match values {
                Values::One(value) => packed.push_str(&value),
                Values::Many(values) => packed.push_str(&values.join(&BETWEEN_VALUES.to_string())),
            }
            packed.push(BETWEEN_FIELDS);
        }
        Ok(Fields { names: names.as_str().into(), values: packed.as_str().into() })
    }
}
