//! What is unusual at each place, with a first guess from 1 to 10 at how likely that is to be a fault.

use nixie_document::ValueType;

use super::places::{MARKS, Place, Places, Tally};
use super::{Finding, Records};
use crate::query::quote;

/// Values that are so many times the next are another kind of value.
const FAR: f32 = 4.0;
/// With more values than this, one that is rare is nothing special.
const FEW_VALUES: usize = 30;
/// What devices and old systems write when they have no value.
const STAND_INS: [f32; 9] = [-9999.0, -999.0, -99.0, 255.0, 999.0, 9999.0, 65535.0, 99999.0, 2147483647.0];
/// From this guess up, a finding is shown even if it is part of another.
pub(super) const SURE: f64 = 9.5;
const LONGEST_PATTERN: f32 = 500.0;

pub(super) struct Oddity {
    pub guess: f64,
    pub finding: Finding,
}

struct Looking<'a> {
    path: &'a str,
    place: &'a Place,
    found: &'a mut Vec<Oddity>,
}

fn oddity(guess: f64, place: &str, words: String, query: String, records: Records) -> Oddity {
    Oddity { guess, finding: Finding { words, value: None, query: Some(query), place: place.into(), records } }
}

pub(super) fn of(places: &Places) -> Vec<Oddity> {
    let mut found = Vec::new();
    for (form, records) in &places.forms {
        let words =
            if *form == "malformed" { "the payload is malformed".into() } else { format!("the payload is {form}") };
        if *form == "malformed" || records.len() * 2 < places.all.len() {
            found.push(oddity(10.0, "", words, format!("is:{form}"), records.clone()));
        }
    }
    for (path, place) in &places.by_path {
        let mut looking = Looking { path, place, found: &mut found };
        looking.presence(places);
        looking.types();
        looking.sizes();
        looking.shapes();
        looking.values();
    }
    // What all of them have explains nothing, unless it is wrong whatever the others are like.
    found.retain(|it| {
        !it.finding.records.is_empty() && (it.finding.records.len() < places.all.len() || it.guess == 10.0)
    });
    found
}

fn largest_first(tally: &Tally) -> Vec<(&str, &Records, &str)> {
    let mut all: Vec<_> = tally.iter().map(|(key, (records, example))| (&**key, records, &**example)).collect();
    all.sort_by(|a, b| b.1.len().cmp(&a.1.len()).then(a.0.cmp(b.0)));
    all
}

/// A round number in the widest gap between positive values, if that is wide.
fn gap(values: &[(f32, u32)]) -> Option<f32> {
    let mut sorted: Vec<_> = values.iter().map(|(value, _)| *value).filter(|value| *value > 0.0).collect();
    sorted.sort_by(f32::total_cmp);
    // The smallest of any spread of numbers are far apart.
    let pairs = sorted.get(sorted.len() / 20..)?.windows(2);
    let [low, high] = *pairs.max_by(|a, b| (a[1] / a[0]).total_cmp(&(b[1] / b[0])))? else { return None };
    let round: f32 = format!("{:.0e}", low * 2.0).parse().ok()?;
    (high / low >= FAR).then_some(round)
}

impl Looking<'_> {
    /// `term` comes after the path.
    fn add(&mut self, guess: f64, words: String, term: &str, records: Records) {
        let path = self.path;
        self.found.push(oddity(guess, path, format!("{path} {words}"), format!("{path}{term}"), records));
    }

    fn share(&self, records: &Records) -> f64 {
        records.len() as f64 / self.place.present.len() as f64
    }

    fn presence(&mut self, places: &Places) {
        let (Some(parent), place) = (self.place.parent.as_deref(), self.place) else { return };
        let (holders, is_there) = match places.by_path.get(parent) {
            Some(it) if parent.starts_with('/') => (&it.present, "present"),
            Some(it) => (&it.types[ValueType::Object as usize], "object"),
            None => (&places.all, ""),
        };
        let lacking: Records =
            holders.iter().copied().filter(|&it| !place.present.has(it) || place.partly.has(it)).collect();
        let (share, having) =
            (lacking.len() as f64 / holders.len() as f64, place.present.len() as f64 / holders.len() as f64);
        let within = if holders.len() < places.all.len() { format!(" {parent}:{is_there}") } else { String::new() };
        let guess = if share <= 0.25 {
            8.5
        } else if share <= 0.5 {
            6.5
        } else {
            2.0
        };
        self.add(guess, "is missing".into(), &format!(":missing{within}"), lacking);
        if having <= 0.6 {
            self.add(
                if having <= 0.2 { 5.0 } else { 3.0 },
                "is there, and others have none".into(),
                ":present",
                place.present.clone(),
            );
        }
    }

    fn types(&mut self) {
        let of = |value_type: ValueType| &self.place.types[value_type as usize];
        let Some(usual) = ValueType::ALL.into_iter().max_by_key(|it| of(*it).len()) else { return };
        let is_mixed = ValueType::ALL.into_iter().filter(|it| !of(*it).is_empty()).count() > 1;
        for value_type in ValueType::ALL.into_iter().filter(|_| is_mixed) {
            let (records, name) = (of(value_type).clone(), value_type.name());
            let (guess, words) = match value_type {
                ValueType::Null => (if self.share(&records) <= 0.25 { 8.0 } else { 4.0 }, "is null".into()),
                _ if value_type == usual => (3.0, format!("is of type {name}, and some are not")),
                _ => (
                    if usual == ValueType::Null { 3.0 } else { 9.0 },
                    format!("is of type {name}, and most are {}", usual.name()),
                ),
            };
            self.add(guess, words, &format!(":{name}"), records);
        }
        let empty = self.place.empty.clone();
        if empty.len() < self.place.present.len() {
            self.add(if self.share(&empty) <= 0.3 { 8.0 } else { 4.0 }, "is empty".into(), ":empty", empty);
        }
    }

    fn is_numeric(&self) -> bool {
        self.place.numbers.len() * 2 > self.place.lengths[0].len()
    }

    fn sizes(&mut self) {
        let Place { numbers, lengths: [strings, arrays], .. } = self.place;
        let those = |values: &[(f32, u32)], test: &dyn Fn(f32) -> bool| -> Records {
            values.iter().filter(|(value, _)| test(*value)).map(|(_, record)| *record).collect()
        };
        if self.is_numeric() {
            let negative = those(numbers, &|number| number < 0.0);
            self.add(if self.share(&negative) <= 0.4 { 8.5 } else { 5.0 }, "is negative".into(), "<0", negative);
            if let Some(limit) = gap(numbers) {
                let (above, below) = (those(numbers, &|it| it > limit), those(numbers, &|it| it > 0.0 && it < limit));
                let path = self.path;
                match above.len() <= below.len() {
                    true => self.add(7.5, format!("is far above the rest, over {limit}"), &format!(">{limit}"), above),
                    false if path.contains("[*]") => {}
                    false => self.add(
                        7.0,
                        format!("is far below the rest, under {limit}"),
                        &format!("<{limit} {path}>0"),
                        below,
                    ),
                }
            }
        } else if let Some(limit) = gap(strings).map(f32::ceil).filter(|limit| *limit <= LONGEST_PATTERN) {
            let long = those(strings, &|length| length >= limit);
            let guess = if self.share(&long) <= 0.4 { 7.5 } else { 2.0 };
            self.add(guess, format!("has {limit} characters or more"), &format!("~\"(?s)^.{{{limit}}}\""), long);
        }
        if let Some(limit) = gap(arrays).map(f32::ceil) {
            self.add(
                7.0,
                format!("has over {limit} items"),
                &format!("[{limit}]:present"),
                those(arrays, &|it| it > limit),
            );
        }
    }

    fn shapes(&mut self) {
        let (place, is_numeric) = (self.place, self.is_numeric());
        for (with_lengths, shapes) in [false, true].into_iter().zip(&place.shapes) {
            let shapes = largest_first(shapes);
            let Some(((_, most, usual), others)) = shapes.split_first() else { return };
            if self.share(most) < 0.5 || (with_lengths && is_numeric) {
                break;
            }
            for (shape, records, example) in others.iter().take(FEW_VALUES) {
                let guess = match () {
                    () if is_numeric && example.parse::<f64>().is_err() => 8.0,
                    () if is_numeric || others.len() > 6 || self.share(most) < 0.65 => 3.5,
                    () if with_lengths && example.len() != usual.len() => 4.0,
                    () => 7.0,
                };
                let words = format!("looks like \"{example}\", and most like \"{usual}\"");
                self.add(guess, words, &format!("~{}", quote(shape)), (*records).clone());
            }
        }
        for (mark, records) in MARKS.iter().zip(&place.without_mark).filter(|_| !is_numeric) {
            if self.share(records) <= 0.35 && records.len() * 2 < place.types[ValueType::String as usize].len() {
                let guess = if *mark == '@' { 7.5 } else { 6.0 };
                self.add(
                    guess,
                    format!("has no {mark}, and most have"),
                    &format!("~\"^[^{mark}]+$\""),
                    records.clone(),
                );
            }
        }
        for (year, records, example) in largest_first(&place.years).into_iter().skip(1).take(FEW_VALUES) {
            self.add(4.5, format!("is in another year, as \"{example}\""), &format!("~^{year}"), records.clone());
        }
    }

    fn values(&mut self) {
        let values = largest_first(&self.place.values);
        let size = |at: usize| values.get(at).map_or(0, |(_, records, _)| records.len());
        let are_few = values.len() <= FEW_VALUES && size(0) >= 5;
        for (at, (value, records, _)) in values.iter().enumerate().filter(|_| values.len() > 1) {
            let is_zero = value.parse() == Ok(0.0) && self.share(records) <= 0.25;
            // After the first steep drop in the counts, all are rare.
            let is_rare = are_few && (1..=at).any(|at| size(at) * 2 < size(at - 1));
            let is_frequent = !are_few && at < 5 && records.len() >= 5 * size(5).max(1);
            let is_stand_in = value.parse().is_ok_and(|own: f32| {
                let is_far_beyond = |(other, _): &(f32, u32)| *other == own || other / own < 0.75;
                STAND_INS.contains(&own) && self.share(records) <= 0.4 && self.place.numbers.iter().all(is_far_beyond)
            });
            let (guess, remark) = match () {
                () if is_stand_in => (SURE, ", which often stands for no value"),
                () if is_zero => (6.5, ""),
                () if is_rare => (5.5, ", which is less common"),
                () if is_frequent => (6.5, ", far more often than others"),
                () if are_few => (2.0, ""),
                () => continue,
            };
            self.add(guess, format!("is \"{value}\"{remark}"), &format!("={}", quote(value)), (*records).clone());
            self.found.last_mut().into_iter().for_each(|it| it.finding.value = Some((*value).into()));
        }
    }
}
