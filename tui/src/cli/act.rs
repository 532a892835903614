//! `nixie resend`, `edit`, `archive`, `restore`, `note` and `confirm`: one record by a command, and more by a job.

use anyhow::{Context, Result, bail, ensure};
use nixie_core::action::command::{Action, Pace, Target};
use nixie_core::record::{Refusal, State, Summary};
use nixie_core::text::{count, printable};
use nixie_engine::operator::{Error, Operator, in_sending_order};
use serde_json::json;

use super::args::Selection;
use super::json::Listed;
use super::list::{lines_of, parse_query};
use super::output::{Out, ask, progress, require_person, tell};
use super::review::Review;
use super::{Usage, jobs};
use crate::present::{SAMPLE, release_words};
use crate::worksheet::{self, Sheet};

/// Other work on this many records takes a moment, so the command waits for it unasked.
const QUICK: usize = 400;
/// With nobody to read a preview, only this many are tried before a job is started.
const UNREAD_SAMPLE: usize = 50;

pub async fn run(
    operator: &Operator,
    selection: &Selection,
    action: Action,
    pace: Option<Pace>,
    out: &mut Out,
) -> Result<()> {
    let pace = pace.unwrap_or_default();
    check_usage(selection, &action, pace)?;
    let verb = action.verb();
    let (summaries, rows) = match &selection.from {
        Some(file) => {
            let Sheet { targets, summaries, cautions } = worksheet::load(operator, file).await?;
            cautions.iter().for_each(|caution| tell(printable(caution)));
            (summaries, Some(targets))
        }
        None => (select(operator, selection, &action).await?, None),
    };
    let summaries = without_held(summaries, &action)?;
    if matches!(action, Action::Archive | Action::Confirm { delivered: true }) {
        release_words(lines_of(operator, &summaries).await?.released_by(&summaries)).into_iter().for_each(tell);
    }
    // What can be undone, adds to the history or answers a doubt goes ahead for records that were named one by one.
    let closes_a_sure_failure =
        action == Action::Confirm { delivered: true } && summaries.iter().any(|summary| !summary.doubtful);
    let weighty = matches!(action, Action::Resend(_) | Action::Edit(_) | Action::Archive)
        || closes_a_sure_failure
        || selection.query.is_some();
    let asking = weighty && !selection.yes && !selection.dry_run;
    if asking {
        require_person(verb)?;
    }
    if summaries.is_empty() {
        tell("No record matches, so there is nothing to do.");
        return Ok(());
    }
    let mut targets = rows.unwrap_or_else(|| in_sending_order(&summaries));
    if let Some(version) = selection.if_version {
        targets[0].version = version;
    }
    let single =
        summaries.len() == 1 && selection.from.is_none() && (selection.query.is_none() || replaces_body(&action));
    if !single && replaces_body(&action) {
        bail!("--body-file replaces one record's body, and the query matches {}; narrow it", summaries.len());
    }

    if selection.dry_run {
        return Review::of(operator, &targets, &action, &selection.reason, Some(out)).await?.conclude(verb);
    }
    let may_keep_an_edit = action.resend().is_some() && summaries[0].version > 1;
    if asking || !single || may_keep_an_edit {
        let sample = &targets[..targets.len().min(if asking { SAMPLE } else { UNREAD_SAMPLE })];
        let review = Review::of(operator, sample, &action, &selection.reason, None).await?;
        review.check_worth_starting(verb, targets.len())?;
        if !asking {
            review.tell_earlier_edits();
        } else {
            review.tell_sample(targets.len());
            if closes_a_sure_failure {
                tell(
                    "The service is known to have refused this, or never got it. Confirm only what was delivered some other way: it cannot be undone.",
                );
            }
            ask(&question(&summaries, verb))?;
        }
    }
    if single {
        return act_on_one(operator, &summaries[0], targets.remove(0), action, selection, out).await;
    }
    let description = selection.query.clone().unwrap_or_else(|| format!("{} by id", count(targets.len(), "record")));
    let wait = selection.wait || (!matches!(action, Action::Resend(_)) && targets.len() <= QUICK);
    let job = operator.start_job(&targets, action, &description, pace, &selection.reason).await?;
    tell(format!(
        "Job {job} will {verb} {}. It runs in the stack, so it is safe to close this.",
        count(targets.len(), "record")
    ));
    if wait {
        return jobs::wait(operator, &job, out).await;
    }
    if out.json { out.object(&json!({ "job": job, "total": targets.len() })) } else { out.line(job) }
}

/// They go by themselves once the first has gone, which would be before a job had reached them.
fn without_held(mut summaries: Vec<Summary>, action: &Action) -> Result<Vec<Summary>> {
    let held = summaries.iter().filter(|summary| summary.state == State::Held).count();
    let Some(resend) = action.resend().filter(|it| !it.out_of_order && (1..summaries.len()).contains(&held)) else {
        return Ok(summaries);
    };
    let held = count(held, "held record");
    if resend.is_edit() {
        bail!(
            "the selection has {held}; repair the first in line with --carry FIELD, or change those first with `nixie edit`"
        );
    }
    tell(format!("{held} will follow unasked, in order."));
    summaries.retain(|summary| summary.state != State::Held);
    Ok(summaries)
}

fn replaces_body(action: &Action) -> bool {
    action.edit().is_some_and(|edit| edit.body.is_some())
}

fn check_usage(selection: &Selection, action: &Action, pace: Pace) -> Result<(), Usage> {
    let wrong = match action {
        _ if selection.ids.len() > 1 && selection.if_version.is_some() => "--if-version is for one record; give one id",
        _ if selection.ids.len() > 1 && replaces_body(action) => "--body-file is for one record; give one id",
        // An unset shell variable must not select everything.
        _ if selection.query.as_ref().is_some_and(|query| query.trim().is_empty()) => {
            "the query is empty; for every open record, write state:open"
        }
        _ if selection.from.is_some() && action.edit().is_none() => "--from is for resend and edit",
        Action::Edit(edit) if !edit.is_edit() => "say what to change, as with --set FIELD=VALUE",
        Action::Note if selection.reason.trim().is_empty() => "give the note with --text",
        _ => return pace.check().map_err(Usage),
    };
    Err(Usage(wrong.into()))
}

async fn select(operator: &Operator, selection: &Selection, action: &Action) -> Result<Vec<Summary>> {
    if let Some(text) = &selection.query {
        let query = parse_query(operator, text).await?;
        let query = if *action == Action::Restore { query.or_in(&[State::Archived]) } else { query };
        let bar = progress("Searched", None);
        return Ok(operator.select(&query, |searched| bar.inc(searched as u64)).await?);
    }
    let mut ids = selection.ids.clone();
    if ids == ["-"] {
        let text = std::io::read_to_string(std::io::stdin()).context("cannot read the ids from standard input")?;
        ids = text
            .trim_start_matches('\u{feff}')
            .lines()
            .map(str::trim)
            .filter(|id| !id.is_empty())
            .map(Into::into)
            .collect();
        ensure!(
            ids.len() < 2 || selection.if_version.is_none(),
            Usage("--if-version is for one record; give one id".into())
        );
    }
    let summaries = operator.summaries(&ids).await?;
    let found: std::collections::HashSet<&str> = summaries.iter().map(|summary| &*summary.id).collect();
    match ids.iter().find(|id| !found.contains(id.as_str())) {
        Some(id) => Err(Error::from(Refusal::NotFound)).context(format!("cannot {} {id}", action.verb())),
        None => Ok(summaries),
    }
}

fn question(summaries: &[Summary], verb: &str) -> String {
    let mut places: Vec<_> = summaries.iter().map(Summary::place).filter(|place| !place.is_empty()).collect();
    places.sort_unstable();
    places.dedup();
    let what = if let [one] = summaries { one.id.to_string() } else { count(summaries.len(), "record") };
    let of = if places.is_empty() { String::new() } else { format!(" ({})", places.join(", ")) };
    format!("{}{} {what}{of}?", verb[..1].to_uppercase(), &verb[1..])
}

async fn act_on_one(
    operator: &Operator,
    summary: &Summary,
    target: Target,
    action: Action,
    selection: &Selection,
    out: &mut Out,
) -> Result<()> {
    let (id, verb, is_resend) = (&summary.id, action.verb(), matches!(action, Action::Resend(_)));
    let bar = progress("Waiting for the resend function", None);
    operator.act(target, action, &selection.reason).await.with_context(|| format!("cannot {verb} {id}"))?;
    // A dead letter's result comes at once, and whether its queue took it is what the person wants to know.
    let awaited = is_resend && (selection.wait || summary.source.is_some());
    let record = if awaited {
        let routes = operator.routes(&operator.config().await?).await?;
        let held = routes.iter().find(|route| {
            route.name == summary.place() && matches!(route.health.word(operator.now()), "paused" | "busy" | "down")
        });
        if let Some(route) = held {
            bar.suspend(|| {
                tell(format!(
                    "Route {} is {}, so {id} waits until it is well. See `nixie routes`.",
                    route.name,
                    route.health.word(operator.now())
                ))
            });
        }
        bar.set_prefix("Accepted, so it is safe to close this. Waiting for the result");
        operator.outcome(id).await?
    } else {
        operator.record(id).await?
    };
    drop(bar);
    let now = &record.summary;
    if out.json {
        out.object(&Listed::from(now))?;
    }
    let result = match now.state {
        State::Resolved | State::Returned => format!("{id} is {}.", now.state),
        _ if awaited => {
            out.flush()?;
            bail!(
                "{id} was not delivered, and is now {} after {}: {}",
                now.state,
                count(now.attempts as usize, "attempt"),
                now.latest_failure()
            )
        }
        _ if is_resend => format!("{id} is on its way. `nixie show {id}` has the result; --wait waits for it."),
        State::Held if verb == "edit" => format!("The edit of {id} is saved, and goes in its turn."),
        _ if verb == "forget" => format!("The rule of {id} is ended. Resend what it has stopped."),
        _ if verb == "edit" => format!("The edit of {id} is saved, and not sent. `nixie resend {id}` sends it."),
        _ if verb == "note" => format!("The note is on the history of {id}."),
        State::Failed if verb == "confirm" => format!("{id} is failed, and safe to resend: {}", now.reason),
        state if state.is_open() => format!("{id} is open, in the state {state}."),
        state => format!("{id} is {state}."),
    };
    if out.json { Ok(()) } else { out.line(result) }
}
