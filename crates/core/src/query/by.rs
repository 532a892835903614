//! Records counted by a field, a path or an attribute.

use std::collections::HashMap;

use nixie_document::Document;

use super::payload::{Payload, Spot};
use super::profile::{Finding, Records};
use super::quote;
use crate::record::Summary;
use crate::text::suggestion;

/// A longer value is no category, and would not fit a query.
const MAX_VALUE_BYTES: usize = 4096;

pub struct CountBy {
    key: String,
    /// `None` for a field.
    pub spot: Option<Spot>,
    values: HashMap<String, Records>,
    without: Records,
    too_long: Records,
}

impl CountBy {
    pub fn new(key: &str, fields: &[&str]) -> Result<CountBy, String> {
        let spot = key.starts_with(['$', '/', '@']).then(|| Spot::parse(key)).transpose()?;
        if spot.is_none() && !fields.iter().any(|field| field.eq_ignore_ascii_case(key)) {
            let hint = if fields.is_empty() { String::new() } else { format!("; {}", suggestion(key, fields)) };
            return Err(format!(
                "`{key}` is no field; write a path as $.{key} or //{key}, and an attribute as @{key}{hint}"
            ));
        }
        let (values, without, too_long) = Default::default();
        Ok(CountBy { key: key.replace(" |> ", "|>"), spot, values, without, too_long })
    }

    /// A record with several values counts for each.
    pub fn add(&mut self, record: u32, summary: &Summary, payload: &Payload) {
        let values: Vec<String> = match &self.spot {
            Some(spot) => {
                let document = Document::parse(&payload.body).ok();
                spot.values(payload, document.as_ref()).into_iter().map(|value| value.text.into()).collect()
            }
            None => summary.fields.values(&self.key).map(Into::into).collect(),
        };
        if values.is_empty() {
            self.without.add(record);
        }
        for value in values {
            if value.len() > MAX_VALUE_BYTES { &mut self.too_long } else { self.values.entry(value).or_default() }
                .add(record);
        }
    }

    /// The largest first.
    pub fn findings(self) -> Vec<Finding> {
        let CountBy { key, spot, values, without, too_long } = self;
        let operator = if spot.is_some() { '=' } else { ':' };
        let finding =
            |words: String, value, query, records| Finding { words, value, query, place: key.clone(), records };
        let of_value = |(value, records): (String, _)| {
            let query = format!("{key}{operator}{}", quote(&value));
            finding(if value.is_empty() { "(empty)".into() } else { value.clone() }, Some(value), Some(query), records)
        };
        let mut findings: Vec<_> = values.into_iter().map(of_value).collect();
        findings.push(finding("(none)".into(), None, spot.is_some().then(|| format!("-{key}:present")), without));
        findings.push(finding("(too long to count)".into(), None, None, too_long));
        findings.retain(|finding| !finding.records.is_empty());
        findings.sort_by(|a, b| b.records.len().cmp(&a.records.len()).then_with(|| a.words.cmp(&b.words)));
        findings
    }
}
