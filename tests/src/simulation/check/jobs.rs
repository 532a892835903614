//! Jobs: each comes to rest, counts only what happened, and stops at its canaries.

use nixie_core::action::command::Action;
use nixie_core::job::JobState;
use nixie_core::record::State;
use nixie_engine::store::Store;

use super::super::journal::{Journal, Version};
use super::super::report::{Breach, Reached};
use super::{Findings, order_of};

pub(super) async fn check(journal: &Journal, store: &Store, wide_skew: bool, found: &mut Findings) {
    let log = store.log(usize::MAX).await.unwrap();
    for listed in nixie_engine::operator::Operator::new(store.ports.clone()).jobs().await.unwrap() {
        let job = store.job(&listed.id).await.unwrap().unwrap().value;
        let (summary, id) = (&job.summary, &listed.id);
        found.count(summary.state == JobState::Done, Reached::JobDone);
        found.count(summary.failed.0.values().any(|it| it.reason.contains("retention")), Reached::JobForgot);
        found.count(summary.state == JobState::Cancelled, Reached::JobCancelled);
        found.count(summary.why.contains("not delivered"), Reached::JobPausedItself);
        found.count(!log.iter().any(|entry| entry.act.command == job.work.driver), Reached::JobRestartedBySweep);
        found.require(summary.is_still(), Breach::Stranded, || format!("job {id} is still {}", summary.state));

        // Each record that the job acted on, from that version on.
        let is_ours = |version: &Version| {
            order_of(journal, version).is_some_and(|(place, _)| place.to_string() == summary.act.reason)
        };
        let touched: Vec<&[Version]> = (journal.lives.iter())
            .filter_map(|life| Some(&life.versions[life.versions.iter().position(is_ours)?..]))
            .collect();
        let resends = matches!(job.work.action, Action::Resend(_));
        let ending = |versions: &'_ [Version]| {
            let ended = versions.iter().find(|version| version.record.summary.state != State::Resending);
            ended.map(|version| (version.record.summary.state, version.tick))
        };
        let succeeded_at = |versions: &&[Version]| {
            ending(versions)
                .filter(|(state, _)| !resends || matches!(state, State::Resolved | State::Returned))
                .map(|(_, tick)| tick)
        };
        let successes: Vec<_> = touched.iter().filter_map(succeeded_at).collect();
        let adds_up = summary.succeeded <= successes.len()
            && touched.len() <= summary.reached
            && (summary.state != JobState::Done || summary.settled() == summary.total);
        found.require(adds_up, Breach::Untrue, || {
            format!("job {id} touched {}, of which {} succeeded, and says {summary:?}", touched.len(), successes.len())
        });

        let canaries = summary.pace.canaries;
        if resends && canaries > 0 {
            let first_success = successes.iter().min().copied().unwrap_or(u64::MAX);
            let unproven = touched.iter().filter(|versions| versions[0].tick < first_success).count();
            let starts = 1 + log.iter().filter(|entry| entry.what == format!("resumed job {id}")).count();
            // A canary that was purged before the job looked again counts as skipped, which lets one other go.
            let purged = journal.lives.iter().filter(|life| life.versions.iter().any(is_ours));
            let replaced = purged.filter(|life| life.purged.is_some_and(|at| at < first_success)).count();
            found.require(unproven <= canaries * starts + replaced, Breach::PostedUnasked, || {
                format!("job {id} resent {unproven} before any was delivered")
            });
            let mut in_order = touched.clone();
            in_order.sort_by_key(|versions| versions[0].tick);
            let is_attached =
                |it: &[Version]| it[0].record.detail.origin.as_ref().is_some_and(|origin| origin.attached);
            if let Some((first, [next, ..])) = in_order.split_at_checked(canaries).filter(|_| starts == 1 && !wide_skew)
                && first.iter().all(|it| {
                    succeeded_at(it).is_some() && it.iter().all(|it| it.record.summary.state != State::Archived)
                })
                && let Some(watched) = first.iter().find(|it| is_attached(it))
                && summary.skipped.total() == 0
            {
                found.count(true, Reached::WatchedCanaries);
                found.require(
                    next[0].entry.at.since(watched[0].entry.at).as_secs() >= 5,
                    Breach::PostedUnasked,
                    || format!("job {id} went on before its canaries could come back"),
                );
            }
        }
    }
}
