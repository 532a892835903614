//! `nixie queues` and `nixie peek`, which need no stack.

use anyhow::Result;
use nixie_core::dead_letter::queues::{Peeking, Sign};
use nixie_core::text::{clip, count, thousands};
use nixie_core::time::short_duration;
use nixie_core::wire::message::queue_name;
use nixie_engine::operator::Error;
use nixie_engine::ports::{Clock, SystemClock};
use nixie_engine::survey::{Survey, Surveyed, dead_letter_queues};
use serde_json::json;

use super::output::{Out, tell};
use crate::present::queues::{PEEKING, Peeked, sources};

const SHOWN_BYTES: usize = 2000;

pub async fn list(survey: &Survey, all: bool, out: &mut Out) -> Result<()> {
    let found = survey.queues().await.map_err(Error::from)?;
    let total = found.len();
    let queues = if all { found } else { dead_letter_queues(found) };
    if out.json {
        return queues.iter().try_for_each(|it| {
            let sources: Vec<_> = it.queue.sources.iter().map(|arn| queue_name(arn)).collect();
            out.object(&json!({
                "queue": it.name(), "messages": it.messages(), "sources": sources, "url": it.url, "arn": it.info.arn,
                "hidden": it.info.hidden, "retention_seconds": it.info.retention.as_secs(), "is_sure": it.queue.sign >= Sign::Name,
            }))
        });
    }
    let row = |it: &Surveyed| {
        vec![it.name().into(), thousands(it.messages()), short_duration(it.info.retention), sources(it)]
    };
    out.table(&["QUEUE", "MESSAGES", "KEPT FOR", "SOURCES"], &queues.iter().map(row).collect::<Vec<_>>())?;
    out.flush()?;
    match queues.first().filter(|it| it.messages() > 0) {
        Some(fullest) => tell(format!("See its messages with `nixie peek {}`.", fullest.name())),
        None if queues.is_empty() => {
            tell(format!("No dead-letter queue is among {}. --all lists them.", count(total, "queue")))
        }
        None => tell("They are all empty."),
    }
    Ok(())
}

pub async fn peek(survey: &Survey, name: &str, limit: usize, out: &mut Out) -> Result<()> {
    let queue = survey.find(name).await.map_err(Error::from)?;
    let mut messages = survey.peek(&queue, limit).await.map_err(Error::from)?;
    if !queue.name().ends_with(".fifo") {
        messages.sort_by_key(|received| received.sent_at);
    }
    let shown = messages.len();
    for peeked in messages.into_iter().map(Peeked::new) {
        let Peeked { received, opened } = &peeked;
        if out.json {
            out.object(&json!({
                "id": received.id, "sent_at": received.sent_at.to_string(), "receive_count": received.receive_count,
                "type": opened.message_type, "reason": opened.reason, "returns_to": opened.origin.meant_for(),
                "envelope": opened.origin.layers(), "group": received.message.group,
                "attributes": super::json::attributes(&received.message.attributes),
                "body": peeked.payload(), "original": received.message.body,
            }))?;
            continue;
        }
        let (age, receives) =
            (short_duration(SystemClock.now().since(received.sent_at)), received.receive_count as usize);
        out.line(format!("{}  sent {age} ago, received {}", received.id, count(receives, "time")))?;
        peeked.facts().iter().try_for_each(|(name, fact)| out.line(format!("  {name:9}  {}", clip(fact, 300))))?;
        clip(peeked.payload(), SHOWN_BYTES).lines().try_for_each(|line| out.line(format!("    {line}")))?;
        out.line("")?;
    }
    out.flush()?;
    tell(format!("Showed {shown} of about {} in {}. {PEEKING}", count(queue.messages(), "message"), queue.name()));
    if shown < limit.min(queue.info.visible) && queue.queue.peeking() == Peeking::Unhidden {
        tell(
            "To see more, some would have to be hidden, which could hold up a consumer. If these are dead letters, import them.",
        );
    }
    Ok(())
}
