//! Worksheets: a row for each record, which a site fills in and sends back.
//!
//! [`write`] makes one. [`load`] takes one back as targets: `grid` reads the file, and `cell` makes each value fit its field.

mod cell;
mod grid;

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail};
use nixie_core::action::command::{Place, Setting, Target};
use nixie_core::action::policy;
use nixie_core::config::{Config, EditPolicy, Field, FieldType};
use nixie_core::record::Summary;
use nixie_core::text::{clip, count, suggestion};
use nixie_engine::operator::Operator;

use self::grid::Grid;
use crate::present::csv_row;

const NOW: &str = "(now)";
const SHOWN_PROBLEMS: usize = 20;

pub fn is_xlsx(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("xlsx"))
}

pub fn write(summaries: &[&Summary], config: &Config, as_xlsx: bool) -> Result<Vec<u8>> {
    let (mut shown, mut editable) = (Vec::new(), Vec::new());
    for policy in summaries.iter().map(|summary| policy(config, summary)) {
        for field in policy.fields {
            shown.extend(Some(&field.name).filter(|name| !shown.contains(name)));
            let is_editable = !field.read_only && policy.edit != EditPolicy::None;
            editable.extend(Some(&field.name).filter(|name| is_editable && !editable.contains(name)));
        }
    }
    let header = ["id", "version", "reason"]
        .map(String::from)
        .into_iter()
        .chain(shown.iter().map(|name| format!("{name} {NOW}")));
    // A field's name can be a word that the first columns have.
    let to_fill = editable.iter().map(|name| if *name == "version" { "version (new)".into() } else { (*name).clone() });
    let row = |summary: &&Summary| -> Vec<String> {
        let first = [summary.id.to_string(), summary.version.to_string(), summary.reason.to_string()];
        first
            .into_iter()
            .chain(shown.iter().map(|name| summary.fields.display(name)))
            .chain(editable.iter().map(|_| String::new()))
            .collect()
    };
    let rows = std::iter::once(header.chain(to_fill).collect()).chain(summaries.iter().map(row));
    if !as_xlsx {
        // Without the mark, Excel reads UTF-8 as the local code page.
        return std::iter::once(Ok("\u{feff}".into()))
            .chain(rows.map(csv_row))
            .collect::<Result<Vec<_>>>()
            .map(|it| it.concat());
    }
    let (mut book, text) = (rust_xlsxwriter::Workbook::new(), rust_xlsxwriter::Format::new().set_num_format("@"));
    let sheet = book.add_worksheet().set_freeze_panes(1, 1)?;
    for (row, cells) in (0..).zip(rows) {
        sheet
            .write_row_with_format(row, 0, cells, &text)
            .context("a spreadsheet holds about a million rows; narrow the query")?;
    }
    sheet.set_autofit_max_width(400).autofit();
    Ok(book.save_to_buffer()?)
}

/// The rows that have something filled in.
pub struct Sheet {
    /// In sending order.
    pub targets: Vec<Target>,
    pub summaries: Vec<Summary>,
    /// About rows that will be skipped.
    pub cautions: Vec<String>,
}

enum Column {
    Id,
    Version,
    ToRead,
    Unnamed,
    Value(Place),
}

fn column(heading: &str, config: &Config) -> Result<Column, String> {
    let name = heading.to_lowercase();
    let name = name.strip_suffix(" (new)").map_or((&*name, true), |name| (name, false));
    let is_named = |field: &&Field| [&field.name, field.label()].iter().any(|it| it.to_lowercase() == name.0);
    Ok(match (name, config.fields().find(is_named)) {
        (("id", true), _) => Column::Id,
        (("version", true), _) => Column::Version,
        (("", _), _) => Column::Unnamed,
        ((name, _), _) if name == "reason" || name.ends_with(NOW) => Column::ToRead,
        (_, Some(field)) => Column::Value(Place::Field(field.name.clone())),
        _ if heading.starts_with(['/', '$']) => Column::Value(Place::parse(heading)?),
        _ => {
            let hint = suggestion(name.0, &config.fields().map(|field| field.name.as_str()).collect::<Vec<_>>());
            return Err(format!("the column \"{}\" is no field; delete it or rename it: {hint}", clip(heading, 60)));
        }
    })
}

pub async fn load(operator: &Operator, file: &Path) -> Result<Sheet> {
    let name = file.display();
    let (Grid { header, rows, has_decimal_commas }, config) =
        (grid::read(file).with_context(|| format!("cannot read {name}"))?, operator.config().await?);
    let mut problems = Vec::new();
    let columns = header.1.iter().map(|heading| {
        column(heading, &config).unwrap_or_else(|why| {
            problems.push(format!("row {}: {why}", header.0));
            Column::ToRead
        })
    });
    let columns: Vec<_> = columns.collect();
    for (at, column) in columns.iter().enumerate() {
        if let Column::Value(place) = column
            && columns[..at].iter().any(|it| matches!(it, Column::Value(other) if other == place))
        {
            problems.push(format!("row {}: the column \"{}\" is there twice; keep one", header.0, header.1[at]));
        }
    }
    let cell_of = |cells: &[String], is_it: fn(&Column) -> bool| {
        columns.iter().position(is_it).and_then(|at| cells.get(at)).cloned().unwrap_or_default()
    };
    let is_filled = |cells: &[String]| {
        (0..cells.len()).any(|at| {
            !cells[at].is_empty() && matches!(columns.get(at), None | Some(Column::Value(_) | Column::Unnamed))
        })
    };
    let rows: Vec<_> = rows
        .into_iter()
        .filter(|(_, cells)| is_filled(cells))
        .map(|(row, cells)| (row, cell_of(&cells, |it| matches!(it, Column::Id)), cells))
        .collect();
    let ids: Vec<_> = rows.iter().map(|(_, id, _)| id.clone()).filter(|id| !id.is_empty()).collect();
    let found: HashMap<_, _> = operator.summaries(&ids).await?.into_iter().map(|it| (it.id.to_string(), it)).collect();

    let (mut seen, mut filled, mut cautions) = (HashMap::new(), Vec::new(), Vec::new());
    for (row, id, cells) in &rows {
        let read = || {
            if id.is_empty() {
                return Err("it has a value and no id; put back the id that it had".into());
            }
            let summary =
                found.get(id).ok_or_else(|| format!("there is no record \"{}\"; check its id", clip(id, 80)))?;
            let version = match &*cell_of(cells, |it| matches!(it, Column::Version)) {
                "" => summary.version,
                text => text
                    .strip_suffix(".0")
                    .unwrap_or(text)
                    .parse()
                    .map_err(|_| "its version is no whole number; put back the one that it had")?,
            };
            let set = settings(&columns, cells, summary, &config, has_decimal_commas)?;
            Ok::<_, String>((Target { id: id.clone(), version, set }, summary))
        };
        match (read(), seen.insert(id, row)) {
            (Err(why), _) => problems.push(format!("row {row}: {why}")),
            (Ok(_), Some(first)) => problems.push(format!("row {row}: {id} is in row {first} too; keep one of them")),
            (Ok((target, summary)), None) => {
                if !summary.is_unchanged_since(target.version) {
                    cautions.push(format!("row {row}: {id} has changed since the sheet was made, so it is skipped; make a new sheet for it"));
                }
                filled.push((target, summary.clone()));
            }
        }
    }
    if !problems.is_empty() {
        let more = problems.split_off(problems.len().min(SHOWN_PROBLEMS)).len();
        problems.extend((more > 0).then(|| format!("and {}", count(more, "more problem"))));
        bail!("nothing was changed, because of {name}:\n  {}", problems.join("\n  "));
    }
    if filled.is_empty() {
        bail!("no row of {name} has a new value; fill in a column that has a field's name, and no {NOW}");
    }
    filled.sort_by(|(_, a), (_, b)| a.sending_order().cmp(&b.sending_order()));
    let (targets, summaries) = filled.into_iter().unzip();
    Ok(Sheet { targets, summaries, cautions })
}

fn settings(
    columns: &[Column],
    cells: &[String],
    summary: &Summary,
    config: &Config,
    has_decimal_commas: bool,
) -> Result<Vec<Setting>, String> {
    let (fields, mut set) = (policy(config, summary).fields, Vec::new());
    for (at, text) in cells.iter().enumerate().filter(|(_, text)| !text.is_empty()) {
        match columns.get(at) {
            Some(Column::Value(_)) if text == cell::NO_RESULT => {
                return Err("a formula has no result; type its value, or empty the cell".into());
            }
            Some(Column::Value(_)) if cell::is_error(text) => {
                return Err(format!("a cell shows the error {text}; type its value"));
            }
            Some(Column::Value(Place::Field(name))) => {
                let field = fields
                    .iter()
                    .find(|field| field.name == *name)
                    .ok_or_else(|| format!("this record has no {name}; empty that cell"))?;
                if summary.fields.values(name).nth(1).is_some() {
                    return Err(format!(
                        "{} is in several places in this record; empty that cell, and repair the record by itself",
                        field.label()
                    ));
                }
                let now = summary.fields.display(name);
                if field.field_type == FieldType::Text && cell::has_lost_zeros(text, &now) {
                    return Err(format!(
                        "{} is {text} in place of {now}, so it may have lost its leading zeros; format the column as text and type it again, or repair the record by itself",
                        field.label()
                    ));
                }
                set.push(Setting::field(name, &cell::value(text, field, has_decimal_commas)?));
            }
            Some(Column::Value(path)) => set.push(Setting::new(path.clone(), text)),
            None | Some(Column::Unnamed) => {
                return Err(format!("\"{}\" is in a column with no heading; move or delete it", clip(text, 40)));
            }
            Some(_) => {}
        }
    }
    Ok(set)
}
