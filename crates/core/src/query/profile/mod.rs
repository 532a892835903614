//! Finds what sets some payloads apart from the others of their type, for failures that came with no reason.
//!
//! `places` notes what each record has at each path. `oddities` says what is unusual there, and `rank` puts first what
//! is likeliest to be a cause.

mod oddities;
mod places;
mod rank;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use self::places::Places;
use super::payload::Payload;
use super::quote;
use crate::record::Summary;

/// Records by their numbers, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Records(Vec<u32>);

impl Records {
    /// Each is no earlier than the last.
    pub fn add(&mut self, record: u32) {
        if self.0.last() != Some(&record) {
            self.0.push(record);
        }
    }

    pub fn has(&self, record: u32) -> bool {
        self.0.binary_search(&record).is_ok()
    }
}

impl std::ops::Deref for Records {
    type Target = [u32];

    fn deref(&self) -> &[u32] {
        &self.0
    }
}

impl FromIterator<u32> for Records {
    fn from_iter<I: IntoIterator<Item = u32>>(records: I) -> Records {
        let mut records = Vec::from_iter(records);
        records.sort_unstable();
        records.dedup();
        Records(records)
    }
}

/// Something that some records share.
#[derive(Clone, Debug)]
pub struct Finding {
    pub words: String,
    /// If it is about one value.
    pub value: Option<String>,
    /// The terms that select exactly these from the records that were looked at, if a query can.
    pub query: Option<String>,
    /// The path, attribute or field that it is about.
    pub place: String,
    pub records: Records,
}

impl Finding {
    /// The whole query, given the one that chose the records to look at.
    pub fn within(&self, query: &str) -> Option<String> {
        Some(format!("{query} {}", self.query.as_ref()?).trim().into())
    }
}

/// The term for a route or source, and a type in lower case.
type Sort = (String, String);

#[derive(Default)]
pub struct Profile(BTreeMap<Sort, Places>);

impl Profile {
    pub fn add(&mut self, record: u32, summary: &Summary, payload: &Payload) {
        let place = match &summary.source {
            Some(source) => format!("source:{}", quote(source)),
            None => format!("route:{} source:\"\"", quote(summary.place())),
        };
        self.0.entry((place, summary.message_type.to_lowercase())).or_default().add(record, payload);
    }

    /// The likeliest causes first.
    pub fn findings(self) -> Vec<Finding> {
        let mut all = Vec::new();
        for (sort, places) in &self.0 {
            let scope = self.scope(sort);
            all.extend(rank::ranked(oddities::of(places), places.all.len()).into_iter().map(|(score, mut finding)| {
                finding.query = finding.query.map(|terms| format!("{scope} {terms}").trim().into());
                if !scope.is_empty() {
                    let name =
                        if sort.1.is_empty() { sort.0.split([':', ' ']).nth(1).unwrap_or_default() } else { &sort.1 };
                    finding.words = format!("{name}: {}", finding.words);
                }
                (score, finding)
            }));
        }
        all.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        all.into_iter().map(|(_, finding)| finding).collect()
    }

    /// The terms that select one sort from the others. `type:` matches any part of a name.
    fn scope(&self, (place, name): &Sort) -> String {
        let others = self.0.keys().filter(|(at, other)| at == place && other != name).map(|(_, other)| other);
        let longer: Vec<_> = others.clone().filter(|other| other.contains(name)).map(|other| quote(other)).collect();
        let terms = [
            self.0.keys().any(|(at, _)| at != place).then(|| place.clone()),
            (!name.is_empty() && others.count() > 0).then(|| format!("type:{}", quote(name))),
            (!longer.is_empty()).then(|| format!("-type:{}", longer.join(","))),
        ];
        terms.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}
