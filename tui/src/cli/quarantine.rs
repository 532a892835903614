//! `nixie quarantine`.

use anyhow::{Context, Result, bail};
use futures::{StreamExt, TryStreamExt, stream};
use nixie_core::text::count;
use nixie_core::time::short_duration;
use nixie_core::wire::message::queue_name;
use nixie_engine::operator::Operator;
use serde_json::json;

use super::args::QuarantineCommand;
use super::output::{Out, progress, tell};

const AT_ONCE: usize = 16;

pub async fn run(operator: &Operator, command: Option<&QuarantineCommand>, out: &mut Out) -> Result<()> {
    match command {
        None => list(operator, out).await,
        Some(QuarantineCommand::Discard { key, reason }) => {
            operator.discard_quarantined(key, reason).await?;
            tell(format!("Discarded {key}."));
            Ok(())
        }
        Some(QuarantineCommand::Show { key }) => {
            let kept = operator
                .quarantined(key)
                .await?
                .with_context(|| format!("{key} is not in quarantine; see `nixie quarantine`"))?;
            if out.json { out.object(&kept) } else { out.exact(kept.received.message.body.as_bytes()) }
        }
        Some(QuarantineCommand::Restore { all: true, reason, .. }) => {
            restore(operator, &all_keys(operator).await?, reason, out).await
        }
        Some(QuarantineCommand::Restore { keys, reason, .. }) => restore(operator, keys, reason, out).await,
    }
}

async fn all_keys(operator: &Operator) -> Result<Vec<String>> {
    let mut keys: Vec<String> = Vec::new();
    loop {
        let page = operator.quarantine_keys(keys.last().map(String::as_str)).await?;
        if page.is_empty() {
            return Ok(keys);
        }
        keys.extend(page);
    }
}

async fn list(operator: &Operator, out: &mut Out) -> Result<()> {
    let keys = all_keys(operator).await?;
    let mut read = stream::iter(&keys)
        .map(|key| async move { operator.quarantined(key).await.map(|kept| (key, kept)) })
        .buffered(AT_ONCE);
    let mut rows = Vec::new();
    while let Some((key, kept)) = read.try_next().await? {
        let Some(kept) = kept else { continue };
        let queue = queue_name(&kept.received.queue_arn);
        if out.json {
            out.object(&json!({ "key": key, "at": kept.at.to_string(), "stage": kept.stage, "queue": queue, "sqs_id": kept.received.id, "why": kept.why }))?;
        } else {
            rows.push(vec![key.clone(), short_duration(operator.now().since(kept.at)), queue.into(), kept.why.clone()]);
        }
    }
    if keys.is_empty() && !out.json {
        tell("Nothing is in quarantine.");
    }
    out.table(&["KEY", "AGE", "QUEUE", "WHY"], &rows)
}

async fn restore(operator: &Operator, keys: &[String], reason: &str, out: &mut Out) -> Result<()> {
    let bar = progress("Restoring", Some(keys.len()));
    let restores = stream::iter(keys).map(|key| async move { (key, operator.restore_quarantined(key, reason).await) });
    let results: Vec<_> = restores.buffered(AT_ONCE).inspect(|_| bar.inc(1)).collect().await;
    drop(bar);
    let refused: Vec<_> =
        results.iter().filter_map(|(key, result)| Some(format!("{key}: {}", result.as_ref().err()?))).collect();
    let restored = keys.len() - refused.len();
    if out.json {
        out.object(&json!({ "restored": restored, "refused": refused }))
    } else {
        out.line(format!("Restored {}.", count(restored, "message")))
    }?;
    out.flush()?;
    if !refused.is_empty() {
        bail!(
            "{} could not be restored, and nothing of them is lost:\n{}",
            count(refused.len(), "message"),
            refused.join("\n")
        );
    }
    Ok(())
}
