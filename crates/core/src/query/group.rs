//! Records counted by cause.

use std::collections::HashMap;

use crate::query::quote;
use crate::record::Summary;
use crate::record::label::Label;
use crate::time::Time;

/// One cause, at one route or source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupKey {
    pub cause: Label,
    pub status: Option<u16>,
    pub route: Option<Label>,
    pub source: Option<Label>,
}

impl GroupKey {
    pub fn of(summary: &Summary) -> GroupKey {
        let Summary { cause, status, route, source, .. } = summary;
        GroupKey { cause: cause.clone(), status: *status, route: route.clone(), source: source.clone() }
    }

    pub fn place(&self) -> &str {
        self.route.as_deref().or(self.source.as_deref()).unwrap_or_default()
    }

    /// Selects exactly this group's open records.
    pub fn query(&self) -> String {
        let key = if self.source.is_some() { "source" } else { "route" };
        let status = self.status.map_or("none".into(), |status| status.to_string());
        format!("{key}:{} status:{status} cause:{}", quote(self.place()), quote(&self.cause))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub key: GroupKey,
    pub count: usize,
    pub oldest: Time,
    pub newest: Time,
    /// The reason of one of them, word for word.
    pub example: String,
}

#[derive(Debug, Default)]
pub struct Groups(HashMap<GroupKey, Group>);

impl Groups {
    pub fn add(&mut self, summary: &Summary) {
        let at = summary.failed_at;
        let first = |key: &GroupKey| Group {
            key: key.clone(),
            count: 0,
            oldest: at,
            newest: at,
            example: summary.reason.to_string(),
        };
        let group = self.0.entry(GroupKey::of(summary)).or_insert_with_key(first);
        group.count += 1;
        (group.oldest, group.newest) = (group.oldest.min(at), group.newest.max(at));
    }

    pub fn largest_first(self) -> Vec<Group> {
        let mut groups: Vec<_> = self.0.into_values().collect();
        groups.sort_by(|a, b| b.count.cmp(&a.count).then_with(|| a.key.cmp(&b.key)));
        groups
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::query::Query;

    #[test]
    fn each_groups_query_selects_that_group_and_no_other() {
        let summary = |cause: &str, route: Option<&str>, status| Summary {
            cause: cause.into(),
            route: route.map(Into::into),
            status,
            ..Summary::default()
        };
        let records = [
            summary("\"#\" is taken, \\ sorry", Some("a"), Some(409)),
            summary("\"#\" is taken, \\ sorry", Some("a"), Some(409)),
            summary("\"#\" is taken, \\ sorry", Some("b"), Some(409)),
            summary("No route", None, None),
        ];
        let mut groups = Groups::default();
        records.iter().for_each(|record| groups.add(record));
        let groups = groups.largest_first();
        assert_eq!(groups.iter().map(|group| group.count).collect::<Vec<_>>(), [2, 1, 1]);
        for group in groups {
            let query = Query::parse(&group.key.query(), &[], Time(0)).unwrap();
            assert_eq!(records.iter().filter(|record| query.matches(record)).count(), group.count);
        }
    }
}
