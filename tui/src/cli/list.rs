//! `nixie list` and `nixie groups`.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt};
use nixie_core::query::Query;
use nixie_core::query::group::{Group, Groups};
use nixie_core::record::{State, Summary};
use nixie_core::text::{printable, thousands};
use nixie_core::time::{Time, short_duration};
use nixie_engine::operator::Operator;
use serde_json::json;
use unicode_width::UnicodeWidthStr;

use super::Usage;
use super::json::Listed;
use super::output::{Columns, Out, progress, tell};
use crate::present::Lines;

/// Reads the config only if the query has a key that could be a field's name.
pub async fn parse_query(operator: &Operator, text: &str) -> Result<Query> {
    if let Ok(query) = Query::parse(text, &[], operator.now()) {
        return Ok(query);
    }
    let config = operator.config().await?;
    let fields: Vec<_> = config.fields().map(|field| field.name.as_str()).collect();
    Query::parse(text, &fields, operator.now()).map_err(|error| {
        let before: String = text.chars().take(error.column - 1).collect();
        let pointer = format!("\n  {}\n  {}^", printable(text), " ".repeat(printable(&before).width()));
        Usage(format!("the query is wrong at {error}{}", if text.len() < 500 { &pointer } else { "" })).into()
    })
}

/// The held records, if any of these can have some behind it.
pub async fn lines_of(operator: &Operator, summaries: &[Summary]) -> Result<Lines> {
    let mut lines = Lines::default();
    let ordered: Vec<_> = summaries.iter().filter(|it| it.state.is_open()).filter_map(Summary::ordered).collect();
    let held = match ordered[..] {
        [] => Vec::new(),
        [one] => operator.behind(one).await?,
        _ => operator.select(&Query::default().or_in(&[State::Held]), |_| {}).await?,
    };
    held.iter().for_each(|summary| lines.add(summary));
    Ok(lines)
}

pub fn state_word(summary: &Summary) -> String {
    let flagged = summary.doubtful && summary.state != State::Unknown;
    format!("{}{}", summary.state, if flagged { ",doubtful" } else { "" })
}

pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).filter(|text| !text.is_empty()).unwrap_or_else(|| "-".into())
}

pub async fn records(
    operator: &Operator,
    text: &str,
    limit: Option<usize>,
    only_ids: bool,
    out: &mut Out,
) -> Result<()> {
    let query = parse_query(operator, text).await?;
    let bar = query.searches_bodies().then(|| progress("Searched", None));
    let (mut search, mut columns) = (operator.search(&query).fuse(), Columns::default());
    let (mut listed, limit) = (0, limit.unwrap_or(usize::MAX));
    while listed < limit
        && let Some(mut found) = search.try_next().await?
    {
        // The rest of a line can be anywhere in the list.
        if found.matches.iter().any(|summary| summary.fifo.is_some()) {
            while let Some(more) = search.try_next().await? {
                found.matches.extend(more.matches);
                bar.iter().for_each(|bar| bar.inc(more.searched as u64));
            }
            put_lines_in_order(&mut found.matches);
        }
        found.matches.truncate(limit - listed);
        listed += found.matches.len();
        let lines = lines_of(operator, &found.matches).await?;
        let mut print = || print(&found.matches, &lines, only_ids, operator.now(), &mut columns, out);
        match &bar {
            Some(bar) => bar.suspend(print).map(|()| bar.inc(found.searched as u64))?,
            None => print()?,
        }
    }
    drop(bar);
    if listed == 0 && !out.json {
        tell(nothing(&query));
    }
    Ok(())
}

pub fn print(
    summaries: &[Summary],
    lines: &Lines,
    only_ids: bool,
    now: Time,
    columns: &mut Columns,
    out: &mut Out,
) -> Result<()> {
    if only_ids {
        summaries.iter().try_for_each(|summary| out.line(&*summary.id))?;
    } else if out.json {
        summaries.iter().try_for_each(|summary| {
            let mut listed = Listed::from(summary);
            listed.held_behind = Some(lines.count_behind(summary));
            out.object(&listed)
        })?;
    } else {
        let rows: Vec<_> = summaries.iter().map(|summary| row(summary, lines, now)).collect();
        columns.print(out, &["ID", "STATE", "AGE", "TRIES", "ROUTE", "STATUS", "REASON"], &rows)?;
    }
    out.flush()
}

pub async fn count(operator: &Operator, text: &str, out: &mut Out) -> Result<()> {
    let search = operator.search(&parse_query(operator, text).await?);
    let count = search.try_fold(0, async |count, found| Ok(count + found.matches.len())).await?;
    if out.json { out.object(&json!({ "count": count })) } else { out.line(count.to_string()) }
}

pub async fn worksheet(operator: &Operator, text: &str, file: &Path) -> Result<()> {
    let as_xlsx = crate::worksheet::is_xlsx(file);
    ensure!(
        as_xlsx || file.extension().is_some_and(|it| it.eq_ignore_ascii_case("csv")),
        Usage("the file's name must end in .xlsx or .csv".into())
    );
    let query = parse_query(operator, text).await?;
    let summaries = operator.select(&query, |_| {}).await?;
    ensure!(!summaries.is_empty(), "no record matches, so no worksheet was written");
    let bytes = crate::worksheet::write(&summaries.iter().collect::<Vec<_>>(), &operator.config().await?, as_xlsx)?;
    // One that is there may have been filled in.
    let written = std::fs::File::create_new(file).and_then(|mut file| file.write_all(&bytes));
    written.with_context(|| format!("cannot write a new file {}", file.display()))?;
    tell(format!(
        "Wrote {}. Fill it in, and run `nixie resend --from {}`.",
        nixie_core::text::count(summaries.len(), "row"),
        file.display()
    ));
    Ok(())
}

/// The records of each FIFO group share out the rows that they have, first in line first.
fn put_lines_in_order(summaries: &mut [Summary]) {
    let mut lines: HashMap<_, Vec<usize>> = HashMap::new();
    for (row, summary) in summaries.iter().enumerate() {
        if let Some(fifo) = &summary.fifo {
            lines.entry((summary.source.clone(), fifo.group.clone())).or_default().push(row);
        }
    }
    for rows in lines.into_values() {
        let mut line: Vec<_> = rows.iter().map(|&row| std::mem::take(&mut summaries[row])).collect();
        line.sort_by(|a, b| a.fifo.cmp(&b.fifo));
        rows.into_iter().zip(line).for_each(|(row, summary)| summaries[row] = summary);
    }
}

pub fn nothing(query: &Query) -> &'static str {
    if query.is_empty() { "There are no open records." } else { "No record matches." }
}

fn row(summary: &Summary, lines: &Lines, now: Time) -> Vec<String> {
    let held = lines.behind(summary).filter(|_| summary.state != State::Held).zip(summary.ordered());
    let held = held.map(|((held, since), fifo)| {
        format!(" [group {}: {held} held for {}]", fifo.group, short_duration(now.since(since)))
    });
    vec![
        summary.id.to_string(),
        state_word(summary),
        short_duration(now.since(summary.failed_at)),
        summary.attempts.to_string(),
        or_dash(Some(summary.place())),
        or_dash(summary.status),
        format!("{}{}", summary.reason, held.unwrap_or_default()),
    ]
}

pub async fn groups(operator: &Operator, text: &str, out: &mut Out) -> Result<()> {
    let query = parse_query(operator, text).await?;
    let (mut search, mut groups, bar) = (operator.search(&query), Groups::default(), progress("Counted", None));
    while let Some(found) = search.try_next().await? {
        found.matches.iter().for_each(|summary| groups.add(summary));
        bar.inc(found.searched as u64);
    }
    drop(bar);
    let groups = groups.largest_first();
    if out.json {
        return groups.iter().try_for_each(|Group { key, count, oldest, newest, example }| {
            out.object(&json!({
                "reason": key.cause, "count": count, "route": key.route, "source": key.source, "status": key.status,
                "oldest": oldest.to_string(), "newest": newest.to_string(), "example": example, "query": key.query(),
            }))
        });
    }
    if groups.is_empty() {
        tell(nothing(&query));
    }
    let age = |time| short_duration(operator.now().since(time));
    let row = |Group { key, count, oldest, newest, .. }: &Group| {
        vec![
            thousands(*count),
            age(*oldest),
            age(*newest),
            or_dash(Some(key.place())),
            or_dash(key.status),
            key.cause.to_string(),
        ]
    };
    out.table(&["COUNT", "OLDEST", "NEWEST", "ROUTE", "STATUS", "CAUSE"], &groups.iter().map(row).collect::<Vec<_>>())
}
