//! `nixie import`.

use anyhow::{Context, Result, bail};
use nixie_core::dead_letter;
use nixie_core::query::quote;
use nixie_core::text::count;
use nixie_core::wire::message::{queue_name, same_queue};
use nixie_engine::operator::{ImportProgress, Operator};
use serde_json::json;

use super::args::ImportArgs;
use super::list::or_dash;
use super::output::{Out, ask, progress, require_person, tell};

pub async fn run(operator: &Operator, args: &ImportArgs, out: &mut Out) -> Result<()> {
    if !args.yes && !args.dry_run {
        require_person("import")?;
    }
    if args.return_to.as_ref().is_some_and(|queue| same_queue(queue, &args.queue)) {
        bail!("--return-to names the dead-letter queue itself; give the queue that its consumer reads");
    }
    let (_, info) = operator.find_queue(&args.queue).await?;
    let (name, total) = (queue_name(&info.arn), info.visible + info.hidden);
    if !args.force {
        let objections = operator.objections_to_import(&args.queue, args.return_to.as_deref()).await?;
        if !objections.is_empty() {
            bail!("nothing was imported: {}\nTo import {name} all the same, add --force.", objections.join("; and "));
        }
    }
    if args.dry_run {
        return dry_run(operator, args, total, out).await;
    }
    if !args.yes {
        ask(&format!(
            "Move about {} from {name} into nixie, and delete them from the queue?",
            count(total, "message")
        ))?;
    }
    let bar = progress("Moving", Some(total));
    let recorded = std::sync::OnceLock::new();
    let show = |step| match step {
        ImportProgress::HandedOn(moved) => {
            bar.set_message("");
            bar.inc(moved as u64);
        }
        ImportProgress::WaitingForHidden(hidden) => {
            bar.set_message(format!("waiting for {hidden} that another reader has hidden"))
        }
        ImportProgress::Recorded(number) => {
            recorded.get_or_init(|| {
                bar.update(|state| state.set_len(state.pos()));
                bar.reset();
                bar.set_prefix("Recording");
                bar.set_message("safe to close");
            });
            bar.inc(number as u64);
        }
    };
    let imported = operator.import(&args.queue, args.return_to.as_deref(), &args.reason, &show).await;
    drop(bar);
    let imported = imported.context("the import stopped; nothing is lost, and it is safe to run again")?;
    let config = operator.config().await?;
    let source = config.source_name(&info.arn);
    if out.json {
        out.object(&json!({ "imported": imported.moved, "left": imported.left, "source": source }))?;
    } else {
        out.line(format!(
            "Imported {}. See them with `nixie list source:{}`.",
            count(imported.moved, "message"),
            quote(source)
        ))?;
    }
    if imported.left > 0 {
        out.flush()?;
        bail!(
            "{} stayed in {name}, held by another reader; stop that reader, and run this again",
            count(imported.left, "message")
        );
    }
    Ok(())
}

async fn dry_run(operator: &Operator, args: &ImportArgs, total: usize, out: &mut Out) -> Result<()> {
    let (config, sample) = futures::try_join!(operator.config(), operator.peek(&args.queue))?;
    let mut rows = Vec::new();
    for received in &sample {
        let source = config.source_for(&received.queue_arn).map(|(_, source)| source);
        let letter = dead_letter::open(received, source);
        let destination = letter.origin.destination(args.return_to.as_deref(), source);
        let unknown = if letter.origin.kind.obstacle().is_some() { "(cannot go back)" } else { "(not known)" };
        let destination = destination.as_deref().map_or(unknown, queue_name);
        rows.push(vec![received.id.clone(), or_dash(Some(letter.message_type)), destination.into(), letter.reason]);
    }
    if out.json {
        let sample: Vec<_> = rows
            .iter()
            .map(|row| json!({ "id": row[0], "type": row[1], "returns_to": row[2], "reason": row[3] }))
            .collect();
        out.object(&json!({ "messages": total, "sample": sample }))?;
    } else {
        out.table(&["ID", "TYPE", "RETURNS TO", "REASON"], &rows)?;
        out.line(format!("Would import about {} from {}.", count(total, "message"), queue_name(&args.queue)))?;
    }
    out.flush()?;
    tell("This was a dry run: every message is still in the queue.");
    Ok(())
}
