//! `nixie jobs`.

use std::time::Duration;

use crate::present::words;
use anyhow::{Result, bail};
use nixie_core::action::command::Control;
use nixie_core::job::{JobState, JobSummary, Tally};
use nixie_core::text::{count, printable, thousands};
use nixie_core::time::short_duration;
use nixie_engine::operator::Operator;
use nixie_engine::ports::{Clock, SystemClock};
use serde_json::{Value, json};

use super::args::JobsCommand;
use super::output::{Out, progress, tell};

const LOOK_EVERY: Duration = Duration::from_millis(200);

pub async fn run(operator: &Operator, command: Option<&JobsCommand>, out: &mut Out) -> Result<()> {
    let (control, args) = match command {
        None => return list(operator, out).await,
        Some(JobsCommand::Show { id }) => return report(&operator.job(id).await?, out),
        Some(JobsCommand::Wait { id }) => return wait(operator, id, out).await,
        Some(JobsCommand::Pause(args)) => (Control::Pause, args),
        Some(JobsCommand::Resume(args)) => (Control::Resume, args),
        Some(JobsCommand::Cancel(args)) => (Control::Cancel, args),
    };
    operator.control_job(&args.name, control, &args.reason).await?;
    report(&operator.job(&args.name).await?, out)
}

async fn list(operator: &Operator, out: &mut Out) -> Result<()> {
    let jobs = operator.jobs().await?;
    if out.json {
        return jobs.iter().try_for_each(|job| out.object(&as_json(job)));
    }
    if jobs.is_empty() {
        tell("There are no jobs.");
    }
    let row = |job: &JobSummary| {
        let counts = [job.total, job.succeeded, job.failed.total(), job.skipped.total()].map(thousands);
        let why = if job.why.is_empty() { String::new() } else { format!(" ({}: {})", job.state, job.why) };
        let start =
            [job.id.clone(), job.state.to_string(), short_duration(operator.now().since(job.act.at)), job.act.who()];
        start.into_iter().chain(counts).chain([format!("{} {}{why}", job.verb, job.description)]).collect()
    };
    out.table(
        &["ID", "STATE", "AGE", "WHO", "TOTAL", "DONE", "FAILED", "SKIPPED", "WHAT"],
        &jobs.iter().map(row).collect::<Vec<_>>(),
    )
}

fn as_json(job: &JobSummary) -> Value {
    let because = |tally: &Tally| -> Value {
        tally.examples().iter().map(|it| json!({ "count": it.count, "id": it.id, "reason": it.reason })).collect()
    };
    json!({
        "id": job.id, "state": job.state, "why": job.why, "action": job.verb, "selection": job.description,
        "started_at": job.act.at.to_string(), "actor": job.act.principal, "actor_name": job.act.name, "reason": job.act.reason,
        "total": job.total, "delivered": job.succeeded, "failed": job.failed.total(), "skipped": job.skipped.total(),
        "in_flight": job.in_flight(), "not_reached": job.not_reached(),
        "bounced": job.bounced, "unwatched": job.unwatched, "watching_until": job.watching_until.map(|it| it.to_string()),
        "failed_because": because(&job.failed), "skipped_because": because(&job.skipped),
    })
}

fn counts(job: &JobSummary) -> String {
    let [succeeded, failed, skipped] = [job.succeeded, job.failed.total(), job.skipped.total()].map(thousands);
    format!("{succeeded} {}, {failed} failed, {skipped} skipped", job.success_word())
}

pub fn tally_lines(what: &str, tally: &Tally) -> Vec<String> {
    let line = |example: &nixie_core::job::Example| {
        let which = if example.count == 1 {
            example.id.clone()
        } else {
            format!("{}, such as {}", thousands(example.count), example.id)
        };
        format!("{what} {which}: {}", example.reason)
    };
    tally.examples().into_iter().map(line).collect()
}

fn report(job: &JobSummary, out: &mut Out) -> Result<()> {
    if out.json {
        return out.object(&as_json(job));
    }
    let rest = [(job.in_flight(), "on the way"), (job.not_reached(), "not reached")];
    let rest: String = rest
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, what)| format!(", {} {what}", thousands(*number)))
        .collect();
    let why = if job.why.is_empty() { String::new() } else { format!(" ({})", job.why) };
    out.line(format!("Job {} is {}{why}.", job.id, job.state))?;
    out.line(format!("Of {}: {}{rest}.", count(job.total, "record"), counts(job)))?;
    words::returns(job, SystemClock.now())
        .into_iter()
        .chain(tally_lines("Failed", &job.failed))
        .chain(tally_lines("Skipped", &job.skipped))
        .try_for_each(|line| out.line(line))
}

/// Fails unless every record succeeded.
pub async fn wait(operator: &Operator, id: &str, out: &mut Out) -> Result<()> {
    let mut job = operator.job(id).await?;
    let bar = progress(&printable(&job.verb), Some(job.total));
    while !job.is_still() {
        bar.set_position(job.settled() as u64);
        bar.set_message(
            words::returns(&job, operator.now()).filter(|_| job.watching_until.is_some()).unwrap_or(counts(&job)),
        );
        tokio::time::sleep(LOOK_EVERY).await;
        job = operator.job(&job.id).await?;
    }
    drop(bar);
    report(&job, out)?;
    out.flush()?;
    match job.state {
        JobState::Done if job.bounced > 0 => bail!("{} came back", count(job.bounced, "returned message")),
        _ if job.succeeded == job.total => Ok(()),
        JobState::Paused => bail!(
            "the job is paused; look at what failed, then `nixie jobs resume {0}` or `nixie jobs cancel {0}`",
            job.id
        ),
        _ => bail!(
            "{} of {} not {}",
            thousands(job.total - job.succeeded),
            count(job.total, "record"),
            job.success_word()
        ),
    }
}
