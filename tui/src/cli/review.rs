//! What an action would do: all of it for `--dry-run`, and a sample before asking.

use std::sync::Arc;

use anyhow::{Result, bail};
use futures::TryStreamExt;
use nixie_core::action::command::{Action, Target};
use nixie_core::record::Refusal;
use nixie_core::text::{count, printable, thousands};
use nixie_engine::operator::{Operator, Preview};
use serde_json::{Value, json};

use super::jobs::tally_lines;
use super::output::{Out, progress, tell};
use super::show::change_lines;
use crate::present::Forecast;

const DIFFS_BEFORE_ASKING: usize = 3;
const VALUE_CHANGES_BEFORE_ASKING: usize = 10;
const REMEDY: &str = "--from-original";

pub struct Review(Forecast);

impl Review {
    /// With `out`, this is a dry run and prints as it goes.
    pub async fn of(
        operator: &Operator,
        targets: &[Target],
        action: &Action,
        reason: &str,
        mut out: Option<&mut Out>,
    ) -> Result<Review> {
        // A dry run is for seeing the edit, so it does not stop at a reason that has still to be written.
        let reason = Some(reason).filter(|reason| out.is_none() || !reason.is_empty());
        let mut previews =
            operator.preview(Arc::new(operator.config().await?), targets.to_vec(), action.clone(), reason);
        let (mut forecast, bar) = (Forecast::default(), progress("Checking", Some(targets.len())));
        while let Some(preview) = previews.try_next().await? {
            bar.inc(1);
            if let Some(out) = out.as_deref_mut().filter(|out| out.json) {
                out.object(&as_json(&preview))?;
            }
            forecast.add(preview);
        }
        drop(bar);
        let review = Review(forecast);
        if let Some(out) = out {
            if !out.json {
                review.dry_run_lines(action.verb()).iter().try_for_each(|line| out.line(line))?;
            }
            out.flush()?;
        }
        Ok(review)
    }

    /// Everything is told from the original, so that no earlier edit goes along unseen.
    fn differences(&self, diffs: usize, value_changes: usize) -> Vec<String> {
        let Review(forecast) = self;
        let mut lines = Vec::new();
        for (id, difference) in forecast.examples.iter().take(diffs) {
            lines.push(id.clone());
            lines.extend(change_lines(&difference.fields, &difference.diff).iter().map(|line| format!("  {line}")));
        }
        let more = forecast.different - forecast.examples.len().min(diffs);
        lines.extend((more > 0).then(|| format!("and {} like these", count(more, "more edit"))));
        if forecast.checked() > 1 && forecast.different > 0 {
            lines.push("Values that differ from the originals:".into());
            lines.extend(forecast.value_changes(value_changes).iter().map(|line| format!("  {line}")));
        }
        lines.extend(forecast.carrying());
        lines.extend(forecast.earlier_edits(REMEDY));
        let restored = count(forecast.restored, "record");
        lines.extend(
            (forecast.restored > 0)
                .then(|| format!("Earlier edits are dropped from {restored}, which leaves the original.")),
        );
        lines
    }

    fn dry_run_lines(&self, verb: &str) -> Vec<String> {
        let (Review(forecast), mut lines) = (self, self.differences(usize::MAX, usize::MAX));
        let edits =
            if verb == "repair" { format!(", {} with a change", thousands(forecast.edited)) } else { "".into() };
        let queues = Vec::from_iter(forecast.queues.clone()).join(", ");
        let to = if queues.is_empty() { queues } else { format!(", to {queues}") };
        lines.push(format!("Would {verb} {}{edits}{to}.", count(forecast.going, "record")));
        lines.extend(tally_lines("Would skip", &forecast.skipped));
        // The tally cuts a long refusal, and this one may name the paths to use.
        if let Some((id, refusal)) = forecast.first_refusal.as_ref().filter(|(_, it)| it.to_string().contains('\n')) {
            lines.extend(format!("In full, for {id}: {refusal}").lines().map(str::to_owned));
        }
        lines
    }

    /// Ends a dry run, as a failure if nothing at all would go ahead.
    pub fn conclude(&self, verb: &str) -> Result<()> {
        tell("This was a dry run: nothing was changed.");
        if self.0.going == 0 {
            bail!("no record would go ahead, so there is nothing to {verb}");
        }
        Ok(())
    }

    /// A sample in which nothing would go ahead stops the job, unless the rest could well be different.
    pub fn check_worth_starting(&self, verb: &str, total: usize) -> Result<()> {
        let Review(forecast) = self;
        let may_differ = total > forecast.checked() && forecast.has_state_refusals;
        match &forecast.first_refusal {
            Some(_) if forecast.going > 0 || may_differ => Ok(()),
            Some((id, refusal)) if forecast.checked() == 1 => bail!("cannot {verb} {id}: {refusal}"),
            Some((id, refusal)) => bail!("cannot {verb} any of these records; for {id}, {refusal}"),
            None => Ok(()),
        }
    }

    pub fn tell_sample(&self, total: usize) {
        let Review(forecast) = self;
        if total > forecast.checked() {
            tell(format!("Of the first {} (--dry-run checks them all):", forecast.checked()));
        }
        let mut lines = self.differences(DIFFS_BEFORE_ASKING, VALUE_CHANGES_BEFORE_ASKING);
        lines.extend(forecast.queues.iter().map(|queue| format!("They go to {queue}.")));
        lines.extend((total > 1).then(|| format!("{} would go ahead.", thousands(forecast.going))));
        lines.extend(tally_lines("Would skip", &forecast.skipped));
        lines.iter().for_each(|line| tell(printable(line)));
    }

    /// For when nothing is asked.
    pub fn tell_earlier_edits(&self) {
        if let Some(caution) = self.0.earlier_edits(REMEDY) {
            tell(printable(&format!(
                "{caution} In all: {}",
                self.0.value_changes(VALUE_CHANGES_BEFORE_ASKING).join(", ")
            )));
        }
    }
}

fn as_json(preview: &Preview) -> Value {
    let revision = preview.outcome.as_ref().ok().and_then(Option::as_ref);
    let all = preview.from_original.as_ref();
    json!({
        "id": preview.id, "refusal": preview.outcome.as_ref().err().map(Refusal::to_string), "to": preview.destination,
        "carried_to": preview.carried_to,
        "changes": revision.map(|revision| &revision.fields), "diff": revision.map(|revision| &revision.diff),
        "changes_from_original": all.map(|all| &all.fields), "diff_from_original": all.map(|all| &all.diff),
    })
}
