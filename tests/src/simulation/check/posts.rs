//! What the service received: nothing twice, nothing unasked, and nothing changed.

use std::collections::{BTreeMap, BTreeSet};

use nixie_core::command::Action;
use nixie_core::record::{HistoryKind, State};

use super::super::journal::{Answer, Post, Tick};
use super::super::letter::{Kind, number_in};
use super::super::report::Breach;
use super::{Case, Findings, order_of};

impl Case<'_> {
    /// How many of people's actions of one sort had been accepted by then.
    fn actions(&self, before: Tick, counts: impl Fn(&Action) -> bool) -> usize {
        let orders = self
            .versions()
            .filter(|version| version.tick < before)
            .filter_map(|version| order_of(self.journal, version));
        orders.filter(|(_, order)| counts(&order.action)).count()
    }

    fn resends(&self, before: Tick) -> usize {
        self.actions(before, |action| matches!(action, Action::Resend(_)))
    }

    /// The times that a person chose to have it posted again, knowing that it may have landed.
    fn choices(&self, before: Tick) -> usize {
        self.actions(before, |action| match action {
            Action::Resend(resend) => resend.may_duplicate,
            other => *other == Action::Confirm { delivered: false },
        })
    }
}

pub(super) fn check(case: &Case, found: &mut Findings) {
    for (at, post) in case.posts.iter().enumerate() {
        let before = &case.posts[..at];
        let same_step: Vec<&Post> = before.iter().filter(|each| each.operation == post.operation).collect();
        let what = |wrong: &str| format!("{}: call {at} ({:?}) {wrong}", case.name(), post.operation);

        // Calls under one key to an address that honours it are one call.
        let risky = same_step
            .iter()
            .filter(|each| matches!(each.result, Answer::Accepted | Answer::Unclear) && !case.is_excused(each));
        let counted = risky.chain([&post].into_iter().filter(|_| !case.is_excused(post)));
        let distinct: BTreeSet<_> =
            counted.map(|each| if each.keyed { Ok(&each.key) } else { Err(each.tick) }).collect();
        found.require(distinct.len() <= 1 + case.choices(post.tick), Breach::DoublePosted, || {
            what("follows one that may have landed")
        });

        let keys: BTreeSet<_> = same_step.iter().chain([&post]).map(|each| &each.key).collect();
        let new_keys_allowed = 1 + case.resends(post.tick) + usize::from(case.is_excused(&case.posts[0]));
        found.require(keys.len() <= new_keys_allowed, Breach::DoublePosted, || {
            what("has a new key that nobody asked for")
        });
        let same_body = same_step.iter().all(|each| each.key != post.key || each.body == post.body);
        found.require(same_body, Breach::Corrupted, || what("has another body under the same key"));

        // On an idempotent route, a rejection that a crash kept from being noted is asked for again.
        let rejections = before.iter().filter(|each| each.result == Answer::Rejected && !each.keyed).count();
        let asked = rejections <= case.resends(post.tick) || case.is_excused(post);
        found.require(asked, Breach::PostedUnasked, || what("follows a rejection"));
        let mut earlier = case.letter.operations().iter().take_while(|operation| **operation != post.operation);
        let in_order = earlier.all(|operation| before.iter().any(|each| each.applied && each.operation == *operation));
        found.require(in_order, Breach::PostedUnasked, || what("comes before an earlier step was applied"));
        let state = case
            .versions()
            .filter(|version| version.tick < post.tick)
            .last()
            .map(|version| version.record.summary.state);
        let awaited = state.is_none_or(|state| state == State::Resending) || case.wide_skew || case.is_excused(post);
        found.require(awaited, Breach::PostedUnasked, || what(&format!("was made while the record was {state:?}")));

        found.require(is_faithful(case, &post.body, post.tick), Breach::Corrupted, || {
            what(&format!("carried {:.200}", post.body))
        });
    }
    let returns = case.journal.returns.iter().filter(|(_, body)| number_in(body, "letter") == Some(case.letter.number));
    for (tick, body) in returns {
        let asked = case.letter.kind == Kind::DeadLetter && case.resends(*tick) > 0;
        found.require(asked, Breach::PostedUnasked, || format!("{} was returned", case.name()));
        found.require(is_faithful(case, body, *tick), Breach::Corrupted, || {
            format!("{} was returned as {body:.200}", case.name())
        });
    }
}

/// Byte for byte the first rendering, but for a record number that a person had set by then.
fn is_faithful(case: &Case, body: &str, tick: Tick) -> bool {
    let template = case.posts.first().and_then(|first| number_in(&first.body, "template")).unwrap_or_default();
    let Some(record) = number_in(body, "record") else { return false };
    let edits = case.versions().filter(|version| version.tick < tick && version.entry.kind == HistoryKind::Resent);
    let mut asked = edits.filter_map(|version| order_of(case.journal, version)).map(|(place, _)| place + 1);
    (record == 0 || asked.any(|number| number == record)) && body == case.letter.document(record, template)
}

/// Of the letters that share an id, only one goes out by itself.
pub(super) fn check_conflicts(cases: &[Case], found: &mut Findings) {
    let mut first_under: BTreeMap<&str, usize> = BTreeMap::new();
    for case in cases {
        let unasked = case.posts.iter().any(|post| !case.is_unclaimed(post) && case.resends(post.tick) == 0);
        let Some(id) = case.letter.id.as_deref().filter(|_| unasked) else { continue };
        if let Some(other) = first_under.insert(id, case.letter.number) {
            found
                .breaches
                .push((Breach::PostedUnasked, format!("{} and letter {other} were both posted as {id}", case.name())));
        }
    }
}
