//! `nixie import`.

use anyhow::{Context, Result, bail};
use nixie_core::dead_letter;
use nixie_core::dead_letter::queues::Sign;
use nixie_core::query::quote;
use nixie_core::text::{clip, count};
use nixie_core::wire::message::same_queue;
use nixie_core::wire::recipient::Recipient;
use nixie_engine::operator::{Error, ImportProgress, Operator};
use nixie_engine::survey::{Surveyed, dead_letter_queues};
use serde_json::json;

use super::args::ImportArgs;
use super::list::or_dash;
use super::output::{Out, ask, progress, require_person, tell};
use crate::present::queues::PEEKING;

pub async fn run(operator: &Operator, args: &ImportArgs, out: &mut Out) -> Result<()> {
    if !args.yes && !args.dry_run {
        require_person("import")?;
    }
    let mut queues = chosen(operator, args).await?;
    if args.return_to.as_ref().is_some_and(|to| queues.iter().any(|queue| same_queue(to, &queue.info.arn))) {
        bail!("--return-to names the dead-letter queue itself; give the queue that its consumer reads");
    }
    let mut refusals = Vec::new();
    for queue in std::mem::take(&mut queues) {
        let objections = if args.force {
            Vec::new()
        } else {
            operator.objections_to_import(&queue, args.return_to.as_deref()).await?
        };
        match objections.is_empty() {
            true => queues.push(queue),
            false => refusals.push(format!(
                "{}\nTo import {} all the same, add --force.",
                objections.join("; and "),
                queue.name()
            )),
        }
    }
    // One queue that cannot go back is no reason to leave all the others.
    if !refusals.is_empty() && (!args.all || queues.is_empty()) {
        bail!("nothing was imported: {}", refusals.join("\n"));
    }
    if queues.is_empty() {
        tell("No dead-letter queue has messages.");
    } else if !args.yes && !args.dry_run {
        let each = queues.iter().map(|it| format!("{} from {}", count(it.messages(), "message"), it.name()));
        ask(&format!("Move about {} into nixie, and delete them there?", Vec::from_iter(each).join(", ")))?;
    }
    for queue in &queues {
        if args.dry_run {
            dry_run(operator, args, queue, out).await?
        } else {
            import(operator, args, queue, out).await?
        }
        out.flush()?;
    }
    if args.dry_run {
        tell(format!("This was a dry run. {PEEKING}"));
    }
    if !refusals.is_empty() {
        bail!("{} left out: {}", count(refusals.len(), "queue"), refusals.join("\n"));
    }
    Ok(())
}

async fn chosen(operator: &Operator, args: &ImportArgs) -> Result<Vec<Surveyed>> {
    if !args.all {
        let mut queues = futures::future::try_join_all(args.queues.iter().map(|queue| operator.look_at(queue))).await?;
        let mut seen = std::collections::HashSet::new();
        queues.retain(|queue| seen.insert(queue.info.arn.clone()));
        return Ok(queues);
    }
    let mut all = dead_letter_queues(operator.survey().queues().await.map_err(Error::from)?);
    all.retain(|it| it.messages() > 0 && !operator.ports().urls.is_own(&it.url));
    // Draining a live queue would take its consumer's work.
    for unsure in all.extract_if(.., |it| it.queue.sign < Sign::Name || it.queue.moves_to.is_some()) {
        tell(format!("{0} may be a live queue, so it is left out. `nixie import {0}` takes it.", unsure.name()));
    }
    Ok(all)
}

async fn import(operator: &Operator, args: &ImportArgs, queue: &Surveyed, out: &mut Out) -> Result<()> {
    let (info, name, total) = (&queue.info, queue.name(), queue.messages());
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
    let imported = operator.import(&queue.url, args.return_to.as_deref(), &args.reason, &show).await;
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

async fn dry_run(operator: &Operator, args: &ImportArgs, queue: &Surveyed, out: &mut Out) -> Result<()> {
    let (config, sample) = futures::try_join!(operator.config(), operator.peek(queue))?;
    let (mut rows, total) = (Vec::new(), queue.messages());
    for received in &sample {
        let source = config.source_for(&received.queue_arn).map(|(_, source)| source);
        let letter = dead_letter::open(received, source);
        let destination = letter.origin.destination(args.return_to.as_deref(), source);
        let unknown = if letter.origin.kind.obstacle().is_some() { "(cannot go back)" } else { "(not known)" };
        let destination = destination.map_or(unknown.into(), |to| Recipient::of(&to).to_string());
        let attributes =
            received.message.attributes.iter().map(|(name, it)| format!("{name}={}", clip(&it.display(), 20)));
        rows.push(vec![
            received.id.clone(),
            or_dash(Some(letter.message_type)),
            destination,
            or_dash(Some(Vec::from_iter(attributes).join(" "))),
            letter.reason,
        ]);
    }
    if out.json {
        let sample: Vec<_> = rows
            .iter().zip(&sample).map(|(row, received)| { let attributes = super::json::attributes(&received.message.attributes); json!({ "id": row[0], "type": row[1], "returns_to": row[2], "reason": row[4], "attributes": attributes }) })
            .collect();
        out.object(&json!({ "queue": queue.name(), "messages": total, "sample": sample }))?;
    } else {
        out.table(&["ID", "TYPE", "RETURNS TO", "ATTRIBUTES", "REASON"], &rows)?;
        out.line(format!("Would import about {} from {}.", count(total, "message"), queue.name()))?;
    }
    Ok(())
}
