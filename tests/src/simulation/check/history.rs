//! The audit trail against what people did: each accepted action once, under its principal, and nothing else.

use std::collections::BTreeSet;

use nixie_core::action::command::Action;
use nixie_core::record::{HistoryKind, Record};
use nixie_engine::operator::Error;
use nixie_engine::store::Store;

use super::super::journal::{Journal, Life, Order, Version};
use super::super::report::{Breach, Reached};
use super::{Findings, cause_of, order_of};

pub(super) async fn check(journal: &Journal, store: &Store, found: &mut Findings) {
    let mut carried_out = BTreeSet::new();
    for life in &journal.lives {
        let id = life.last().id();
        if life.purged.is_none() {
            let stored = store.history(life.last(), 1).await.unwrap();
            let whole = stored.iter().eq(life.versions.iter().map(|version| &version.entry));
            found.require(whole, Breach::Unaccounted, || format!("the history of {id} is not what was written"));
        }
        for (before, version) in life.versions.iter().zip(&life.versions[1..]) {
            let what = |wrong: &str| format!("version {} of {id} {wrong}", version.entry.version);
            check_change(&before.record, version, &what, found);
            let Some((place, order)) = order_of(journal, version) else {
                let options =
                    cause_of(journal, version).and_then(|(_, order)| order.action.resend().or(order.action.edit()));
                let is_accounted_for = match version.entry.kind {
                    HistoryKind::Carried => options.is_some_and(|options| !options.carry.is_empty()),
                    HistoryKind::Uncarried => !before.record.detail.carry.carried.is_empty(),
                    _ => version.entry.act.is_none(),
                };
                found.require(is_accounted_for, Breach::Unaccounted, || what("was asked for by nobody"));
                continue;
            };
            found.require(carried_out.insert((place, id)), Breach::Unaccounted, || what("repeats an action"));
            found.require(fits(order, life, version), Breach::Unaccounted, || what("is not what was asked for"));
            let is_late = order.targets.get(id).is_some_and(|seen| seen + 1 < version.entry.version);
            found.count(is_late && order.action != Action::Note, Reached::ActedPastANote);
            if order.action.edit().is_some_and(|edit| edit.from_original && edit.set.is_empty()) {
                let number = version.record.summary.fields.display("record");
                found.require(matches!(&*number, "" | "0"), Breach::Corrupted, || what("keeps an earlier edit"));
                found.count(version.entry.revision.is_some(), Reached::BackToOriginal);
            }
        }
    }
    for (place, order) in journal.orders.iter().enumerate() {
        let done = order.targets.keys().any(|id| carried_out.contains(&(place, &**id)));
        let as_answered = match &order.answer {
            Some(Ok(())) => done || order.is_job,
            Some(Err(Error::Refused(_))) => !done,
            _ => true,
        };
        found.require(as_answered, Breach::Unaccounted, || {
            format!("order {place} was answered {:?}, and done: {done}", order.answer)
        });
    }
    let log = store.log(usize::MAX).await.unwrap();
    let (logged, purged): (usize, _) =
        (log.iter().map(|entry| entry.purged).sum(), journal.lives.len() - journal.records().count());
    found.require(purged == logged, Breach::Unaccounted, || format!("{purged} were purged, and the log says {logged}"));
    for (key, _) in journal.quarantined.iter().filter(|(_, (_, there))| !there) {
        let logged = log.iter().any(|entry| entry.what.contains(key));
        found.require(logged, Breach::Unaccounted, || format!("{key} left the quarantine with no entry in the log"));
    }
}

/// Doubt ends only with a person's or the service's word, and a body changes only with both sides kept.
fn check_change(before: &Record, version: &Version, what: &dyn Fn(&str) -> String, found: &mut Findings) {
    let Version { record, entry, .. } = version;
    let confirmed = entry.kind.ends_doubt() && (entry.act.is_some() || entry.calls.last_reply().is_some());
    let doubt_persists = !before.summary.doubtful || record.summary.doubtful || confirmed;
    found.require(doubt_persists, Breach::Untrue, || what("forgets the doubt"));
    let sides = entry.revision.as_ref().map(|revision| (&revision.before, &revision.after));
    let rendered = before.detail.unrendered && !record.detail.unrendered;
    let shown = before.detail.body == record.detail.body
        || rendered
        || sides == Some((&before.detail.body, &record.detail.body));
    found.require(shown, Breach::Unaccounted, || what("changes the body and does not show it"));
}

fn fits(order: &Order, life: &Life, Version { entry, .. }: &Version) -> bool {
    let kind = match order.action {
        Action::Resend(_) => HistoryKind::Resent,
        Action::Edit(_) => HistoryKind::Edited,
        Action::Archive => HistoryKind::Archived,
        Action::Restore => HistoryKind::Restored,
        Action::Note => HistoryKind::Note,
        Action::Forget => HistoryKind::Forgot,
        Action::Confirm { delivered: true } => HistoryKind::ConfirmedDelivered,
        Action::Confirm { delivered: false } => HistoryKind::ConfirmedNotDelivered,
    };
    let only_notes_since = |&seen: &u32| {
        let between = life.versions.get(seen as usize..entry.version as usize - 1);
        between.is_some_and(|between| between.iter().all(|version| version.entry.kind.is_remark()))
    };
    let pinned = order
        .targets
        .get(life.last().id())
        .is_some_and(|it| only_notes_since(it) || matches!(order.action, Action::Note | Action::Forget));
    pinned && entry.kind == kind && entry.act.as_ref().is_some_and(|act| act.principal == order.principal)
}
