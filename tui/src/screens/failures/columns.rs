//! Chooses the list's columns. The reason always keeps its room, and the named fields take what is left.

use std::collections::{HashMap, HashSet};

use nixie_core::config::{Config, Field};
use nixie_core::record::Summary;

use crate::widgets::text::width;

/// For the mark, the state and the age.
pub const LEAD: usize = 19;
pub const GAP: usize = 2;
const WIDEST_FIELD: usize = 24;
/// Columns that cannot be edited wait until the reason has this much.
const ROOMY_REASON: usize = 58;

pub enum Content<'a> {
    Id,
    Place,
    Field(&'a Field),
    /// The editable fields in one column, where routes with different fields share a narrow list.
    Fields(Vec<&'a Field>),
}

pub struct Column<'a> {
    pub content: Content<'a>,
    pub width: usize,
}

impl Content<'_> {
    pub fn heading(&self) -> &str {
        match self {
            Content::Id => "Id",
            Content::Place => "Route",
            Content::Field(field) => field.label(),
            Content::Fields(_) => "Fields",
        }
    }

    pub fn value(&self, summary: &Summary) -> String {
        match self {
            Content::Id => summary.id.to_string(),
            Content::Place => summary.place().into(),
            Content::Field(field) => summary.fields.display(&field.name),
            Content::Fields(fields) => {
                let values = fields.iter().map(|field| summary.fields.display(&field.name));
                values.filter(|value| !value.is_empty()).collect::<Vec<_>>().join(" · ")
            }
        }
    }
}

/// `widest` remembers the rows that were shown before.
pub fn choose<'a>(
    config: &'a Config,
    rows: &[&Summary],
    widest: &mut HashMap<String, usize>,
    available: usize,
) -> Vec<Column<'a>> {
    let mut measure = |content: Content<'a>, limit: usize| {
        let name = if let Content::Field(field) = content {
            format!("field {}", field.name)
        } else {
            content.heading().into()
        };
        let seen = widest.entry(name).or_default();
        *seen = rows.iter().map(|summary| width(&content.value(summary))).fold(*seen, usize::max);
        (*seen > 0).then(|| Column { width: (*seen).max(width(content.heading())).min(limit), content })
    };
    let mut fields: Vec<&Field> = Vec::new();
    for field in config.fields() {
        if !fields.iter().any(|known| known.name == field.name) {
            fields.push(field);
        }
    }
    fields.sort_by_key(|field| field.read_only);
    let id = measure(Content::Id, (available / 4).min(36));
    let place = measure(Content::Place, WIDEST_FIELD);
    let distinct = |column: &Column| {
        rows.iter().map(|it| column.content.value(it)).filter(|it| !it.is_empty()).collect::<HashSet<_>>().len()
    };
    let (mut read_only, mut editable): (Vec<_>, Vec<_>) = fields
        .iter()
        .filter_map(|field| measure(Content::Field(field), WIDEST_FIELD))
        .partition(|column| matches!(column.content, Content::Field(field) if field.read_only));
    fields.retain(|field| !field.read_only);
    let together = measure(Content::Fields(fields), WIDEST_FIELD);
    read_only.sort_by_key(|column| std::cmp::Reverse(distinct(column)));
    // One that tells the rows apart better than anything editable comes first, unless the ids say the same.
    let is_in_ids = |column: &Column| rows.iter().all(|it| it.id.contains(&column.content.value(it)));
    let tells_most =
        |best: &Column| !is_in_ids(best) && distinct(best) > editable.iter().map(distinct).max().unwrap_or(0).max(1);
    let telling = read_only.first().is_some_and(tells_most).then(|| read_only.remove(0));

    let reason = (available / 3).max(16);
    let mut room = available.saturating_sub(LEAD + reason);
    let needed = |columns: &[Column]| columns.iter().map(|column| column.width + GAP).sum::<usize>();
    if needed(id.as_slice()) + needed(telling.as_slice()) + needed(&editable) > room {
        editable = Vec::from_iter(together);
    }
    let mut columns = Vec::new();
    let essential = id.into_iter().chain(telling).chain(editable).map(|column| (column, 0));
    let optional = read_only.into_iter().chain(place).map(|column| (column, ROOMY_REASON.saturating_sub(reason)));
    for (column, spare) in essential.chain(optional) {
        if column.width + GAP + spare > room {
            break;
        }
        room -= column.width + GAP;
        columns.push(column);
    }
    columns.sort_by_key(|column| !matches!(column.content, Content::Id | Content::Place));
    columns
}
