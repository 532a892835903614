//! What the service received: nothing twice, nothing unasked, and nothing changed.

use std::collections::{BTreeMap, BTreeSet};

use nixie_core::action::command::Action;
use nixie_core::record::{HistoryKind, State};
use nixie_core::time::MINUTE;

use super::super::journal::{Answer, Journal, Life, Post, Tick};
use super::super::letter::{Kind, number_in};
use super::super::partner::KEY_LIFETIME;
use super::super::report::{Breach, Reached};
use super::{Case, Findings, cause_of, order_of};

impl Case<'_> {
    /// How many of people's actions of one sort had been accepted by then.
    pub(super) fn actions(&self, before: Tick, counts: impl Fn(&Action) -> bool) -> usize {
        let orders = self
            .versions()
            .filter(|version| version.tick < before)
            .filter_map(|version| order_of(self.journal, version));
        orders.filter(|(_, order)| counts(&order.action)).count()
    }

    pub(super) fn resends(&self, before: Tick) -> usize {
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

        found.require(post.claimed.is_some(), Breach::PostedUnasked, || what("was made with no claim"));
        // Calls under one key to an address that honours it are one call, for as long as it remembers the key.
        let is_cleared = |each: &Post| {
            let mut since = case.versions().filter(|version| (each.tick..post.tick).contains(&version.tick));
            !each.applied && since.any(|version| version.entry.kind == HistoryKind::VerifiedNotDelivered)
        };
        let may_have_landed = |each: &&&Post| {
            each.result == Answer::Accepted
                || (matches!(each.result, Answer::Unclear | Answer::Refused) && !is_cleared(each))
        };
        let risky: Vec<&Post> = same_step.iter().filter(may_have_landed).copied().chain([post]).collect();
        let mut distinct: Vec<&Post> = Vec::new();
        for each in risky {
            let is_repeat_of = |first: &&Post| {
                each.keyed && first.keyed && first.key == each.key && each.at.since(first.at) < KEY_LIFETIME
            };
            if !distinct.iter().any(is_repeat_of) {
                distinct.push(each);
            }
        }
        found.require(distinct.len() <= 1 + case.choices(post.tick), Breach::DoublePosted, || {
            what("follows one that may have landed")
        });

        let keys: BTreeSet<_> = same_step.iter().chain([&post]).map(|each| &each.key).collect();
        found.require(keys.len() <= 1 + case.resends(post.tick), Breach::DoublePosted, || {
            what("has a new key that nobody asked for")
        });
        let same_body = same_step.iter().all(|each| each.key != post.key || each.body == post.body);
        found.require(same_body, Breach::Corrupted, || what("has another body under the same key"));

        let is_refusal = |(at, each): &(usize, &Post)| match each.result {
            // If a crash lost the answer, nixie knows only that the call did not land.
            Answer::Rejected | Answer::Refused if !each.noted && is_cleared(each) => false,
            Answer::Rejected | Answer::Refused => !may_be_asked_again(case, *at),
            _ => false,
        };
        let refusals = before.iter().enumerate().filter(is_refusal).count();
        found.require(refusals <= case.resends(post.tick), Breach::PostedUnasked, || what("follows a rejection"));
        found.count(post.result == Answer::Rejected && may_be_asked_again(case, at), Reached::RejectionAskedAgain);
        let mut earlier = case.letter.operations().iter().take_while(|operation| **operation != post.operation);
        let in_order = earlier.all(|operation| before.iter().any(|each| each.applied && each.operation == *operation));
        found.require(in_order, Breach::PostedUnasked, || what("comes before an earlier step was applied"));
        // With a wrong clock, a live claim can be taken for a lapsed one while its call is about to be made.
        let judged_at = post.claimed.filter(|_| case.wide_skew).unwrap_or(post.tick);
        let latest = case.versions().filter(|version| version.tick < judged_at).last();
        let state = latest.map(|version| version.record.summary.state);
        let awaited = state.is_none_or(|state| state == State::Resending);
        found.require(awaited, Breach::PostedUnasked, || what(&format!("was made while the record was {state:?}")));

        found.require(is_faithful(case, &post.body, post.tick), Breach::Corrupted, || {
            what(&format!("carried {:.200}", post.body))
        });
    }
    let returns = case.journal.returns.iter().filter(|(_, body)| number_in(body, "letter") == Some(case.letter.number));
    for (earlier, (tick, body)) in returns.enumerate() {
        found.require(earlier <= case.choices(*tick), Breach::DoublePosted, || {
            format!("{} was returned twice", case.name())
        });
        let asked = case.letter.kind == Kind::DeadLetter && case.resends(*tick) > 0;
        found.require(asked, Breach::PostedUnasked, || format!("{} was returned", case.name()));
        found.require(is_faithful(case, body, *tick), Breach::Corrupted, || {
            format!("{} was returned as {body:.200}", case.name())
        });
    }
}

/// Where the service honours keys, a refusal is asked for again under its key in two cases. A crash, a fault or a wrong
/// clock kept it from the ledger. Or it was a 409 soon after a call in doubt, and so may have meant that this call was still running.
fn may_be_asked_again(case: &Case, at: usize) -> bool {
    let (posts, refused) = (case.posts, &case.posts[at]);
    let Some(next) = posts[at + 1..].iter().find(|next| next.operation == refused.operation) else { return false };
    let unclear = posts[..at].iter().filter(|each| each.key == refused.key && each.result == Answer::Unclear);
    let takeovers =
        case.journal.takeovers.iter().filter(|(letter, at)| *letter == case.letter.number && *at <= refused.at);
    let mut doubts = unclear.map(|each| each.at).chain(takeovers.map(|(_, at)| *at));
    let after_doubt = refused.status == 409 && doubts.any(|at| refused.at.since(at) < MINUTE * 10);
    refused.keyed && next.key == refused.key && next.invocation != refused.invocation && (!refused.noted || after_doubt)
}

/// Byte for byte the first rendering, but for a record number that a person had set by then.
fn is_faithful(case: &Case, body: &str, tick: Tick) -> bool {
    let template = case.posts.first().and_then(|first| number_in(&first.body, "template")).unwrap_or_default();
    let Some(record) = number_in(body, "record") else { return false };
    let is_asked = case.lives.iter().any(|life| was_asked_for(case.journal, life, record, tick));
    (record == 0 || is_asked) && body == case.letter.document(record, template)
}

/// For this record, or for one whose change was carried to it.
fn was_asked_for(journal: &Journal, life: &Life, number: usize, before: Tick) -> bool {
    let mut edits = life.versions.iter().filter(|version| version.tick < before && version.entry.revision.is_some());
    edits.any(|version| {
        let from = version.record.detail.carry.carried.last().filter(|_| version.entry.kind == HistoryKind::Carried);
        let mut sources = journal.lives.iter().filter(|it| from.is_some_and(|carried| carried.from == it.last().id()));
        cause_of(journal, version).is_some_and(|(place, _)| place + 1 == number)
            || sources.any(|source| was_asked_for(journal, source, number, version.tick))
    })
}

/// Of the letters that share an id, only one goes out by itself.
pub(super) fn check_conflicts(cases: &[Case], found: &mut Findings) {
    let mut first_under: BTreeMap<&str, usize> = BTreeMap::new();
    for case in cases {
        let unasked = case.posts.iter().any(|post| case.resends(post.tick) == 0);
        let Some(id) = case.letter.id.as_deref().filter(|_| unasked) else { continue };
        if let Some(other) = first_under.insert(id, case.letter.number) {
            found
                .breaches
                .push((Breach::PostedUnasked, format!("{} and letter {other} were both posted as {id}", case.name())));
        }
    }
}
