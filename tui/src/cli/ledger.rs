//! `nixie show` for a message that has no record.

use anyhow::{Result, bail};
use nixie_core::delivery::ledger::{Entry, Phase, Verdict};
use nixie_core::time::{Time, short_duration};
use nixie_engine::operator::Operator;
use nixie_engine::store::AFTERLIFE;
use serde_json::json;

use super::output::Out;

pub async fn show(operator: &Operator, id: &str, wants_text: bool, out: &mut Out) -> Result<()> {
    let known_since = operator.now() - AFTERLIFE;
    let Some(Entry { phase, about, calls, not_before, needs_mark, .. }) = operator.first_attempt(id).await? else {
        bail!(
            "cannot show {id}: there is no such record, and no message with this id has been tried in the last {} (since \
             {known_since}). It may be older, or still on its queue; check the id",
            short_duration(AFTERLIFE)
        );
    };
    let ending = if let Phase::Closed(ending) = &phase { Some(ending) } else { None };
    let (state, remark) = match ending.map(|ending| ending.verdict) {
        Some(Verdict::Delivered) if needs_mark => ("delivered", "Its record is being written."),
        Some(Verdict::Delivered) => ("delivered", "Its body is not kept. `keep_delivered` on a route keeps them."),
        Some(_) if needs_mark => ("recording", "Its attempt has ended, and its record is being written."),
        Some(_) => ("purged", "It had a record, which was closed and has been removed."),
        None => ("retrying", "nixie is still trying, and its body is on the queue."),
    };
    if wants_text {
        bail!("cannot show that of {id}: its state is {state}. {remark}");
    }
    let time = |time: Time| (time != Time::default()).then(|| time.to_string());
    let latest = calls.kept.last();
    let status = ending.and_then(|ending| ending.status).or(calls.last_reply().map(|reply| reply.status));
    let facts = [
        ("id", "Id", json!(id)),
        ("state", "State", json!(state)),
        ("route", "Route", json!(Some(&about.route).filter(|route| !route.is_empty()))),
        ("sent_at", "Sent at", json!(time(about.sent_at))),
        ("delivered_at", "Delivered", json!(ending.filter(|_| state == "delivered").and_then(|it| time(it.at)))),
        ("status", "Status", json!(status.filter(|_| state != "purged"))),
        ("reason", "Reason", json!(latest.map(|call| &call.reason).filter(|reason| !reason.is_empty()))),
        ("tried_at", "Last try", json!(latest.and_then(|call| time(call.at)))),
        ("next_try", "Next try", json!(time(not_before).filter(|_| ending.is_none() && not_before > operator.now()))),
        ("known_since", "Known since", json!(known_since.to_string())),
    ];
    if out.json {
        return out.object(&serde_json::Map::from_iter(facts.map(|(key, _, value)| (key.to_owned(), value))));
    }
    for (_, label, value) in facts.iter().filter(|(key, _, value)| !value.is_null() && *key != "known_since") {
        out.line(format!("{label:<12}{}", value.as_str().map_or_else(|| value.to_string(), Into::into)))?;
    }
    out.line("")?;
    out.line(format!("{remark} A message with no record is remembered for {}.", short_duration(AFTERLIFE)))
}
