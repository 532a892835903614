//! What an action would do: all of it for `--dry-run`, and a sample before asking.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, bail};
use futures::TryStreamExt;
use nixie_core::command::{Action, Target};
use nixie_core::job::Tally;
use nixie_core::message::queue_name;
use nixie_core::record::Refusal;
use nixie_core::text::{count, thousands};
use nixie_engine::operator::{Operator, Preview};
use serde_json::json;

use super::jobs::tally_lines;
use super::output::{Out, progress, tell};
use super::show::revision_lines;

/// How many records are tried before a job is started.
pub const SAMPLE: usize = 50;
const DIFFS_BEFORE_ASKING: usize = 3;
const DIFFS_IN_A_DRY_RUN: usize = 20;

#[derive(Default)]
pub struct Review {
    going: usize,
    edited: usize,
    refused: Tally,
    first_refusal: Option<(String, Refusal)>,
    /// Some refusal was about a record's state, and not about what was asked.
    state_refusals: bool,
    diffs: Vec<Vec<String>>,
    destinations: BTreeSet<String>,
}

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
        let reason = if out.is_some() && reason.is_empty() { "dry run" } else { reason };
        let mut previews =
            operator.preview(Arc::new(operator.config().await?), targets.to_vec(), action.clone(), reason);
        let (mut review, bar) = (Review::default(), progress("Checking", Some(targets.len())));
        while let Some(preview) = previews.try_next().await? {
            bar.inc(1);
            if let Some(out) = out.as_deref_mut().filter(|out| out.json) {
                let revision = preview.outcome.as_ref().ok().and_then(Option::as_ref);
                out.object(&json!({
                    "id": preview.id, "refusal": preview.outcome.as_ref().err().map(Refusal::to_string), "to": preview.destination,
                    "changes": revision.map(|revision| &revision.fields), "diff": revision.map(|revision| &revision.diff),
                }))?;
            }
            review.add(preview);
        }
        drop(bar);
        if let Some(out) = out {
            if !out.json {
                review.lines(DIFFS_IN_A_DRY_RUN, action.verb()).iter().try_for_each(|line| out.line(line))?;
            }
            out.flush()?;
        }
        Ok(review)
    }

    fn add(&mut self, Preview { id, outcome, destination }: Preview) {
        self.destinations.extend(destination.map(|queue| queue_name(&queue).to_owned()));
        match outcome {
            Ok(revision) => {
                self.going += 1;
                self.edited += usize::from(revision.is_some());
                if let Some(revision) = revision.filter(|_| self.diffs.len() < DIFFS_IN_A_DRY_RUN) {
                    let lines = revision_lines(&revision).into_iter().map(|line| format!("  {line}"));
                    self.diffs.push(std::iter::once(id).chain(lines).collect());
                }
            }
            Err(refusal) => {
                self.refused.add(&id, &refusal.to_string());
                self.state_refusals |= !matches!(refusal, Refusal::Invalid(_) | Refusal::ReasonRequired);
                self.first_refusal.get_or_insert((id, refusal));
            }
        }
    }

    fn lines(&self, diffs: usize, verb: &str) -> Vec<String> {
        let mut lines: Vec<String> = self.diffs.iter().take(diffs).flatten().cloned().collect();
        if self.edited > diffs {
            lines.push(format!("and {} like these", count(self.edited - diffs, "more edit")));
        }
        let edits =
            if verb == "repair" { format!(", {} with a change", thousands(self.edited)) } else { String::new() };
        let to = if self.destinations.is_empty() {
            String::new()
        } else {
            format!(", to {}", Vec::from_iter(self.destinations.clone()).join(", "))
        };
        lines.push(format!("Would {verb} {}{edits}{to}.", count(self.going, "record")));
        lines.extend(tally_lines("Would skip", &self.refused));
        lines
    }

    fn refuse_all(&self, verb: &str) -> Result<()> {
        match &self.first_refusal {
            Some((id, refusal)) if self.refused.total() == 1 => bail!("cannot {verb} {id}: {refusal}"),
            Some((id, refusal)) => bail!("cannot {verb} any of these records; for {id}, {refusal}"),
            None => Ok(()),
        }
    }

    /// Ends a dry run, as a failure if nothing at all would go ahead.
    pub fn conclude(&self, verb: &str) -> Result<()> {
        tell("This was a dry run: nothing was changed.");
        if self.going == 0 {
            bail!("no record would go ahead, so there is nothing to {verb}");
        }
        Ok(())
    }

    /// A sample in which nothing would go ahead stops the job, unless the rest could well be different.
    pub fn check_worth_starting(&self, verb: &str, total: usize) -> Result<()> {
        if self.going == 0 && (total <= SAMPLE || !self.state_refusals) { self.refuse_all(verb) } else { Ok(()) }
    }

    pub fn tell_sample(&self, total: usize) {
        if total > SAMPLE {
            tell(format!("Of the first {SAMPLE} (--dry-run checks them all):"));
        }
        let mut lines: Vec<String> = self.diffs.iter().take(DIFFS_BEFORE_ASKING).flatten().cloned().collect();
        lines.extend(self.destinations.iter().map(|queue| format!("They go to the queue {queue}.")));
        lines.extend((total > 1).then(|| format!("{} would go ahead.", thousands(self.going))));
        lines.extend(tally_lines("Would skip", &self.refused));
        lines.iter().for_each(|line| tell(nixie_core::text::printable(line)));
    }
}
