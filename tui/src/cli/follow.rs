//! `nixie list --follow`.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use nixie_core::record::{Shelf, Summary};
use nixie_engine::operator::{Operator, Update};

use super::Usage;
use super::list::{lines_of, parse_query, print};
use super::output::{Columns, Out, tell};

pub async fn run(operator: &Operator, text: &str, only_ids: bool, out: &mut Out) -> Result<()> {
    let query = parse_query(operator, text).await?;
    ensure!(
        !query.searches_bodies(),
        Usage("--follow does not look into payloads; use a field, or leave the term out".into())
    );
    let mut feed = operator.feed().only_changes(query.wants_shelf(Shelf::Kept));
    // The feed takes its bearings first, so that nothing falls between it and the list.
    feed.next().await?;
    let mut changed = operator.select(&query, |_| {}).await?;
    // The latest version that was printed, and whether that matched.
    let (mut printed, mut columns, mut is_offline) = (HashMap::new(), Columns::default(), false);
    loop {
        changed.sort_by_key(|summary| summary.changed_at);
        changed.retain(|summary: &Summary| {
            let (version, did_match) = printed.get(&summary.id).copied().unwrap_or_default();
            let is_news = summary.version > version && (did_match || query.matches(summary));
            is_news.then(|| printed.insert(summary.id.clone(), (summary.version, query.matches(summary)))).is_some()
        });
        if !changed.is_empty() {
            let lines = lines_of(operator, &changed).await.unwrap_or_default();
            print(&changed, &lines, only_ids, operator.now(), &mut columns, out)?;
        }
        let update = feed.next().await;
        if let Some(error) = update.as_ref().err().filter(|_| !is_offline) {
            tell(format!("nixie: {error}; still trying"));
        }
        is_offline = update.is_err();
        changed = if let Ok(Update::Changed(changed)) = update { changed } else { Vec::new() };
    }
}
