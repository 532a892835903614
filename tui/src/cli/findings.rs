//! `nixie profile` and `nixie groups --by`.

use anyhow::Result;
use nixie_core::query::by::CountBy;
use nixie_core::text::{count, thousands};
use nixie_engine::operator::{Findings, Operator};
use serde_json::json;

use super::Usage;
use super::list::{nothing, parse_query};
use super::output::{Out, progress, tell};
use crate::present::words;

pub async fn profile(operator: &Operator, text: &str, limit: usize, out: &mut Out) -> Result<()> {
    let (query, bar) = (parse_query(operator, text).await?, progress("Read", None));
    let Findings { looked_at, findings } = operator.profile(&query, |read| bar.inc(read as u64)).await?;
    drop(bar);
    for finding in findings.iter().take(limit) {
        let (selecting, number) = (finding.within(text), finding.records.len());
        if out.json {
            let example = &*looked_at[finding.records[0] as usize].id;
            out.object(&json!({ "count": number, "finding": finding.words, "query": selecting, "example": example }))?;
        } else {
            out.line(format!("{:>7}  {}", thousands(number), finding.words))?;
            out.line(format!("{:7}  --query {}", "", shell_words::quote(&selecting.unwrap_or_default())))?;
        }
    }
    out.flush()?;
    let left_out = findings.len().saturating_sub(limit);
    match (looked_at.len(), findings.len()) {
        (0, _) => tell(nothing(&query)),
        (_, 0) => tell(words::NO_FINDINGS),
        _ if out.json => {}
        (all, _) if left_out == 0 => tell(format!("Of {}, the likeliest causes first.", count(all, "record"))),
        (all, _) => {
            tell(format!("Of {}, the likeliest causes first. --limit shows {left_out} more.", count(all, "record")))
        }
    }
    Ok(())
}

pub async fn count_by(operator: &Operator, text: &str, key: &str, out: &mut Out) -> Result<()> {
    let (query, config) = (parse_query(operator, text).await?, operator.config().await?);
    let fields: Vec<_> = config.fields().map(|field| field.name.as_str()).collect();
    let (by, bar) =
        (CountBy::new(key, &fields).map_err(|why| Usage(format!("--by: {why}")))?, progress("Counted", None));
    let Findings { findings, .. } = operator.count_by(&query, by, |read| bar.inc(read as u64)).await?;
    drop(bar);
    if out.json {
        let as_json = |it: &nixie_core::query::profile::Finding| json!({ "count": it.records.len(), "value": it.value, "query": it.within(text) });
        return findings.iter().try_for_each(|finding| out.object(&as_json(finding)));
    }
    if findings.is_empty() {
        tell(nothing(&query));
    }
    out.table(
        &["COUNT", "VALUE"],
        &Vec::from_iter(findings.into_iter().map(|it| vec![thousands(it.records.len()), it.words])),
    )
}
