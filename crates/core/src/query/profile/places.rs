//! Which records have what at each path. Each list here is what one query term would select.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use indexmap::IndexMap;
use nixie_document::{Document, Value, ValueType};

use super::Records;
use crate::query::payload::{self, Payload, characters};

/// An object whose member names are ids has no end of paths.
const MAX_PLACES: usize = 2000;
const MAX_VALUES: usize = 1000;
const MAX_SHAPES: usize = 200;
const MAX_VALUE_BYTES: usize = 80;
const MAX_SHAPE_BYTES: usize = 200;
/// What an address, a date, a time or a URL would be wrong without.
pub(super) const MARKS: [char; 4] = ['@', '-', ':', '/'];

#[derive(Default)]
pub(super) struct Places {
    pub all: Records,
    pub forms: BTreeMap<&'static str, Records>,
    pub by_path: IndexMap<String, Place>,
}

/// The records with each key, and a value that has it.
pub(super) type Tally = HashMap<String, (Records, String)>;

#[derive(Default)]
pub(super) struct Place {
    /// Of the place that could lack it by name.
    pub parent: Option<String>,
    pub present: Records,
    /// Some of its parents have it, and others do not.
    pub partly: Records,
    pub types: [Records; 6],
    pub empty: Records,
    pub values: Tally,
    /// By regular expression, without the lengths of runs and with them.
    pub shapes: [Tally; 2],
    pub years: Tally,
    pub without_mark: [Records; MARKS.len()],
    pub numbers: Vec<(f32, u32)>,
    /// Of strings, and of arrays.
    pub lengths: [Vec<(f32, u32)>; 2],
}

impl Places {
    pub fn add(&mut self, record: u32, payload: &Payload) {
        let document = Document::parse(&payload.body).ok();
        self.all.add(record);
        self.forms.entry(payload::form(&payload.body, document.as_ref())).or_default().add(record);
        for (name, attribute) in &payload.attributes {
            self.note(&format!("@{name}"), Some(""), record, &payload::text(attribute.display()));
        }
        // For each place: how many of it could hold others, how many parents have it, and the last of those.
        let mut seen: HashMap<usize, (usize, usize, Option<usize>)> = HashMap::new();
        document.iter().for_each(|document| {
            document.outline(|it| {
                let parent = Some(it.parent_path).filter(|path| it.is_named && !path.is_empty());
                let Some(at) = self.note(it.path, parent, record, &it.value) else { return };
                let (holders, parents, last) = seen.entry(at).or_default();
                *holders += usize::from(it.path.starts_with('/') || it.value.value_type == ValueType::Object);
                *parents += usize::from(last.replace(it.parent) != Some(it.parent));
            })
        });
        for (&at, (_, parents, _)) in &seen {
            let parent = self.by_path[at].parent.as_ref().and_then(|path| self.by_path.get_index_of(path));
            if parent.and_then(|parent| seen.get(&parent)).is_some_and(|(holders, ..)| holders > parents) {
                self.by_path[at].partly.add(record);
            }
        }
    }

    fn note(&mut self, path: &str, parent: Option<&str>, record: u32, value: &Value) -> Option<usize> {
        let at = match self.by_path.get_index_of(path) {
            Some(at) => at,
            None if self.by_path.len() == MAX_PLACES => return None,
            None => {
                self.by_path.insert_full(path.into(), Place { parent: parent.map(Into::into), ..Place::default() }).0
            }
        };
        self.by_path[at].note(record, value);
        Some(at)
    }
}

impl Place {
    fn note(&mut self, record: u32, value: &Value) {
        self.present.add(record);
        self.types[value.value_type as usize].add(record);
        if value.value_type == ValueType::Array {
            self.lengths[1].push((value.size as f32, record));
        }
        if value.is_empty() {
            return self.empty.add(record);
        }
        if !value.value_type.is_container() && value.text.len() <= MAX_VALUE_BYTES {
            tally(&mut self.values, payload::plain(value, &value.text), MAX_VALUES, record, "");
        }
        let Some(text) = characters(value) else { return };
        self.numbers.extend(payload::number(value).map(|number| (number as f32, record)));
        self.lengths[0].push((text.chars().count() as f32, record));
        for (with_lengths, shapes) in [false, true].into_iter().zip(&mut self.shapes) {
            shape(text, with_lengths).into_iter().for_each(|shape| tally(shapes, &shape, MAX_SHAPES, record, text));
        }
        if let Some(year) =
            text.get(..5).filter(|it| it.ends_with('-') && it.bytes().take(4).all(|it| it.is_ascii_digit()))
        {
            tally(&mut self.years, year, MAX_SHAPES, record, text);
        }
        MARKS
            .iter()
            .zip(&mut self.without_mark)
            .filter(|(mark, _)| !text.contains(**mark))
            .for_each(|(_, it)| it.add(record));
    }
}

/// A key that comes after the tally is full is left out for good, so that no list is ever partial.
fn tally(tally: &mut Tally, key: &str, most: usize, record: u32, example: &str) {
    if let Some((records, _)) = tally.get_mut(key) {
        records.add(record);
    } else if tally.len() < most {
        tally.insert(key.into(), (Records::from_iter([record]), crate::text::clip(example, 40).into()));
    }
}

/// The regular expression that matches the texts with the same runs of digits and letters.
fn shape(text: &str, with_lengths: bool) -> Option<String> {
    let class = |c: char| match c {
        '0'..='9' => Some("[0-9]"),
        'A'..='Z' => Some("[A-Z]"),
        'a'..='z' => Some("[a-z]"),
        ' '..='~' => None,
        _ => Some("[^ -~]"),
    };
    let (mut shape, mut chars) = (String::from("^"), text.chars().peekable());
    while let Some(first) = chars.next().filter(|_| shape.len() <= MAX_SHAPE_BYTES) {
        let Some(name) = class(first) else {
            shape.extend((r"\.+*?()|[]{}^$".contains(first).then_some('\\')).into_iter().chain([first]));
            continue;
        };
        let length = 1 + std::iter::from_fn(|| chars.next_if(|next| class(*next) == Some(name))).count();
        if with_lengths { write!(shape, "{name}{{{length}}}") } else { write!(shape, "{name}+") }.ok()?;
    }
    Some(shape + "$").filter(|shape| shape.len() <= MAX_SHAPE_BYTES)
}
