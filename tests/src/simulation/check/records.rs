//! What is stored: every letter is delivered or on record, its original is intact, and its record tells the truth.

use nixie_core::action::policy;
use nixie_core::record::{Fields, HistoryKind, Record, State, verify};
use nixie_core::time::DAY;
use nixie_engine::store::Store;

use super::super::journal::{Answer, Journal, Life, Version};
use super::super::letter::{Kind, number_in};
use super::super::report::{Breach, Reached};
use super::super::scene::Scene;
use super::{Case, Findings};

pub(super) async fn check(case: &Case<'_>, store: &Store, found: &mut Findings) {
    let (letter, name) = (case.letter, || case.name());
    let body = letter.body();
    let set_aside = case.journal.quarantined.values().any(|(kept, there)| *there && kept.received.message.body == body);
    let accounted_for = match letter.kind {
        Kind::Unreadable => set_aside,
        _ => case.is_delivered() || !case.lives.is_empty(),
    };
    found.require(accounted_for, Breach::Lost, || format!("{} is neither delivered nor on record", name()));
    let is_large_document = letter.kind == Kind::Built && letter.padding > 0;
    found.count(is_large_document && case.is_delivered() && case.lives.is_empty(), Reached::LargeDocumentDelivered);
    let one_at_a_time =
        case.lives.windows(2).all(|pair| pair[0].purged.is_some_and(|at| at < pair[1].versions[0].tick));
    found.require(one_at_a_time, Breach::Untrue, || format!("{} has two records", name()));

    let heard = case.lives.iter().any(|life| {
        life.purged.is_some()
            || life.versions.iter().any(|it| matches!(it.record.summary.state, State::Resolved | State::Delivered))
    });
    let must_hear = letter.reported_delivered || (letter.reported_bare && !case.lives.is_empty());
    found.require(heard || !must_hear, Breach::Untrue, || format!("{} never heard of its success", name()));

    for life in &case.lives {
        let Record { summary, detail } = life.last();
        life.versions.iter().for_each(|version| count(version, found));
        found.count(life.purged.is_some(), Reached::Purged);
        found.count(summary.id.contains('~'), Reached::Conflict);
        found.count(matches!(letter.kind, Kind::Forged(_)), Reached::ForgedTicket);
        found.count(detail.original.key.is_some(), Reached::LargeBody);

        for version in life
            .versions
            .iter()
            .filter(|version| matches!(version.record.summary.state, State::Resolved | State::Delivered))
        {
            let applied = |operation| {
                case.posts.iter().any(|post| post.applied && post.operation == operation && post.tick < version.tick)
            };
            let accepted = letter.operations().iter().copied().all(applied);
            found.require(accepted, Breach::Untrue, || {
                format!("{} is resolved, and the service does not have it", name())
            });
        }
        for version in life.versions.iter().filter(|version| version.entry.kind == HistoryKind::Failed) {
            let last = case.posts.iter().rfind(|post| post.tick < version.tick && post.noted);
            let resent = life.versions.iter().any(|each| each.tick < version.tick && each.entry.act.is_some());
            let misread =
                !resent && version.entry.status == Some(409) && last.is_some_and(|post| post.result == Answer::Running);
            found.require(!misread, Breach::Untrue, || format!("{} is rejected, and was still running", name()));
        }
        if summary.state.is_open() && life.purged.is_none() && !detail.unrendered {
            let config = store.config().await.unwrap().value.parse().unwrap();
            let is_forgotten = verify::due(life.last(), &config).is_some()
                && store.record(&summary.id).await.unwrap().unwrap().value.detail.due.is_none();
            found.require(!is_forgotten, Breach::Stranded, || format!("{} is in doubt, and nobody will ask", name()));
            let (body, fields) = (store.text(&summary.id, &detail.body).await, policy(&config, summary).fields);
            let is_read = fields.is_empty() || body.is_ok_and(|body| Fields::of(&body, fields) == summary.fields);
            found.require(is_read, Breach::Untrue, || format!("{} does not have the fields of its body", name()));
        }
        let returned_at = case
            .journal
            .returns
            .iter()
            .rfind(|(_, body)| number_in(body, "letter") == Some(letter.number))
            .map(|(tick, _)| *tick);
        found.require(summary.state != State::Returned || returned_at.is_some(), Breach::Lost, || {
            format!("{} was never returned", name())
        });

        let confirmed = life.versions.iter().any(|version| {
            matches!(version.entry.kind, HistoryKind::ConfirmedDelivered | HistoryKind::ConfirmedNotDelivered)
        });
        // After a replay, the record speaks of that.
        let has_gone =
            |it: &Version| matches!(it.record.summary.state, State::Resolved | State::Returned | State::Delivered);
        let replay =
            life.versions.windows(2).rfind(|pair| has_gone(&pair[0]) && pair[1].entry.kind == HistoryKind::Resent);
        let since = replay.map_or(0, |pair| pair[1].tick);
        let is_applied =
            |step: &_| case.posts.iter().any(|post| post.applied && post.operation == *step && post.tick > since);
        let landed = letter.operations().iter().all(is_applied) || returned_at.is_some_and(|tick| tick > since);
        let says_so = matches!(summary.state, State::Resolved | State::Returned | State::Delivered)
            || summary.doubtful
            || confirmed;
        found.require(!landed || says_so, Breach::Untrue, || {
            format!("{} landed, and is {} with no doubt", name(), summary.state)
        });
        let one_ending_each = summary.attempts <= detail.generation + 1;
        found.require(one_ending_each, Breach::Untrue, || format!("{} has more endings than attempts", name()));

        let unchanged = life.versions.iter().all(|version| version.record.detail.original == detail.original);
        found.require(unchanged, Breach::Corrupted, || format!("the original of {} was replaced", name()));
        match life.purged {
            Some(_) => {
                found.require(!summary.state.is_open(), Breach::Lost, || format!("{} was purged while open", name()))
            }
            None => check_bodies(case, life, store, found).await,
        }
    }
}

async fn check_bodies(case: &Case<'_>, life: &Life, store: &Store, found: &mut Findings) {
    let (record, name) = (life.last(), || case.name());
    let there = store.record(record.id()).await.unwrap().is_some_and(|stored| stored.value.summary == record.summary);
    found.require(there, Breach::Lost, || format!("the record of {} is gone", name()));
    let sent = store.text(record.id(), record.detail.command.as_ref().unwrap_or(&record.detail.original)).await;
    found.require(sent == Ok(case.letter.body()), Breach::Corrupted, || {
        format!("the original of {} is not what was sent", name())
    });
    let revisions = life.versions.iter().filter_map(|version| version.entry.revision.as_ref());
    let bodies = revisions.flat_map(|revision| [&revision.before, &revision.after]);
    for stored in bodies.chain([&record.detail.original, &record.detail.body, &record.detail.attributes]) {
        let text = store.text(record.id(), stored).await;
        found.require(text.is_ok(), Breach::Corrupted, || format!("{}: {text:?}", name()));
    }
}

fn count(Version { record, entry, .. }: &Version, found: &mut Findings) {
    found.reached.extend(match entry.kind {
        HistoryKind::Unknown => Some(Reached::Unknown),
        HistoryKind::Waiting => Some(Reached::Parked),
        HistoryKind::Released => Some(Reached::Released),
        HistoryKind::GaveUp => Some(Reached::GaveUp),
        HistoryKind::LateSuccess => Some(Reached::LateSuccess),
        HistoryKind::Delivered => Some(Reached::Resolved),
        HistoryKind::ConfirmedDelivered | HistoryKind::ConfirmedNotDelivered => Some(Reached::Confirmed),
        HistoryKind::VerifiedDelivered => Some(Reached::VerifiedDelivered),
        HistoryKind::VerifiedNotDelivered if record.summary.state == State::Resending => {
            Some(Reached::VerifiedAndSentAgain)
        }
        HistoryKind::Edited => Some(Reached::EditedUnsent),
        HistoryKind::Held => Some(Reached::Held),
        HistoryKind::Uncarried => Some(Reached::CarryUndone),
        HistoryKind::Forgot => Some(Reached::RuleEnded),
        HistoryKind::Restored => Some(Reached::Restored),
        HistoryKind::Returned => Some(Reached::Returned),
        _ => None,
    });
    found.count(entry.revision.is_some(), Reached::Repaired);
    found.count(record.summary.state == State::Delivered, Reached::Kept);
    found.count(entry.kind == HistoryKind::Resent && !record.detail.delivered.is_empty(), Reached::Replayed);
    found.count(entry.kind == HistoryKind::Unknown && record.detail.origin.is_some(), Reached::ReturnInDoubt);
    found.count(entry.kind == HistoryKind::Resent && record.summary.doubtful, Reached::ResentInDoubt);
    found.count(entry.version == 1 && entry.act.is_some(), Reached::Imported);
    found.count(entry.detail.contains("stopped in the middle"), Reached::LapsedClaim);
    found.count(entry.detail.contains("while others are delivered"), Reached::PoisonToAPerson);
    found.count(entry.detail.contains("forgotten the key"), Reached::KeyGivenUp);
    found.count(entry.detail.contains("no longer has") || entry.detail.contains("began on route"), Reached::Misfit);
}

/// The queues are empty, and nothing was set aside that nixie should have been able to handle.
pub(super) fn check_queues(scene: &Scene, journal: &Journal, found: &mut Findings) {
    let urls = &scene.stack.ports.urls;
    for url in urls.all().into_iter().chain([&*scene.attached, &scene.imported, &scene.ordered]) {
        let left = scene.stack.queues.contents(url);
        found.require(left.is_empty(), Breach::Stranded, || format!("{url} still holds {:.200}", left[0].message.body));
    }
    for (key, (kept, _)) in &journal.quarantined {
        let unreadable = kept.received.message.body.starts_with(r#"{"format":2"#);
        let old = kept.at.since(kept.received.sent_at) > DAY * 12;
        found.count(unreadable, Reached::Quarantined);
        found.count(old && !unreadable, Reached::QuarantinedForAge);
        let breach = if kept.why.contains("panicked") { Breach::Panicked } else { Breach::Stranded };
        found.require(unreadable || (old && breach != Breach::Panicked), breach, || {
            format!("{key} was set aside because {}", kept.why)
        });
    }
}
