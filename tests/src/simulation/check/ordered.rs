//! Each group is applied in order unless a person chose otherwise, no line is left stuck, and repairs carry as chosen.

use std::collections::BTreeMap;

use nixie_core::action::command::Action;
use nixie_core::record::{HistoryKind, State};

use super::super::journal::{Post, Tick};
use super::super::letter::number_in;
use super::super::report::{Breach, Reached};
use super::super::weather::Weather;
use super::{Case, Findings, cause_of};

impl Case<'_> {
    fn was(&self, before: Tick, is_it: impl Fn(State) -> bool) -> bool {
        self.versions().any(|version| version.tick < before && is_it(version.record.summary.state))
    }

    fn may_pass(&self, before: Tick) -> bool {
        self.actions(before, |action| action.resend().is_some_and(|resend| resend.out_of_order)) > 0
    }

    /// Delivered whole, or closed by a person.
    fn is_out_of_the_way(&self, before: Tick) -> bool {
        let applied =
            |operation| self.posts.iter().any(|it| it.applied && it.operation == operation && it.tick < before);
        self.letter.operations().iter().copied().all(applied) || self.was(before, |state| !state.is_open())
    }

    fn was_quarantined(&self) -> bool {
        self.journal.quarantined.values().any(|(kept, _)| kept.received.message.body == self.letter.body())
    }

    /// The record numbers that it had when it was resolved.
    fn resolved_with(&self, before: Tick) -> impl Iterator<Item = usize> {
        let resolved = self.versions().filter(move |it| it.tick < before && it.record.summary.state == State::Resolved);
        resolved.filter_map(|version| version.record.summary.fields.display("record").parse().ok())
    }
}

pub(super) fn check(cases: &[Case], weather: &Weather, found: &mut Findings) {
    let mut groups: BTreeMap<usize, Vec<&Case>> = BTreeMap::new();
    cases.iter().for_each(|case| case.letter.group.into_iter().for_each(|it| groups.entry(it).or_default().push(case)));
    for group in groups.values() {
        for (place, case) in group.iter().enumerate() {
            check_order(case, &group[..place], &group[place + 1..], found);
            check_holding(case, &group[..place], found);
            for post in case.posts.iter().filter(|post| case.resends(post.tick) == 0) {
                check_carrying(case, post, &group[..place], weather, found);
            }
        }
    }
}

fn check_order(case: &Case, earlier: &[&Case], later: &[&Case], found: &mut Findings) {
    for post in case.posts {
        let passed = earlier.iter().find(|it| !it.is_out_of_the_way(post.tick));
        found.require(passed.is_none() || case.may_pass(post.tick), Breach::Reordered, || {
            format!("{} passed {:?}", case.name(), passed.map(|it| it.name()))
        });
        found.count(passed.is_some(), Reached::Overtook);
        let has_gone =
            |it: &&&Case| it.posts.iter().any(|it| it.applied && it.tick < post.tick) && !it.may_pass(post.tick);
        let gone = later.iter().find(has_gone).filter(|_| post.applied);
        found.require(gone.is_none() || case.may_pass(post.tick), Breach::Reordered, || {
            format!("{} came after {:?}", case.name(), gone.map(|it| it.name()))
        });
    }
}

fn check_holding(case: &Case, earlier: &[&Case], found: &mut Findings) {
    if let Some(held) = case.versions().find(|version| version.entry.kind == HistoryKind::Held) {
        let has_cause = earlier.iter().any(|it| it.was(held.tick, |_| true) || it.was_quarantined());
        found.require(has_cause || case.was_quarantined(), Breach::Starved, || {
            format!("{} was held for nothing", case.name())
        });
        found.count(case.is_delivered() && case.resends(Tick::MAX) == 0, Reached::WentInTurn);
    }
    for (before, version) in case.versions().zip(case.versions().skip(1)) {
        let is_released = before.record.summary.state == State::Held && version.entry.kind == HistoryKind::Released;
        found.require(!is_released || version.record.detail.sent_at >= version.entry.at, Breach::Untrue, || {
            format!("the time that {} was held counts against it", case.name())
        });
    }
    found.count(case.versions().any(|it| it.record.detail.carry.offered.is_some()), Reached::StoppedByRule);
    let state = |case: &Case| case.lives.last().map(|life| life.last().summary.state);
    let awaits_a_person = earlier.iter().any(|it| matches!(state(it), Some(State::Failed | State::Unknown)));
    found.require(state(case) != Some(State::Held) || awaits_a_person, Breach::Stranded, || {
        format!("nobody will release {}", case.name())
    });
}

/// For a call that no person asked for.
fn check_carrying(case: &Case, post: &Post, earlier: &[&Case], weather: &Weather, found: &mut Findings) {
    let number = number_in(&post.body, "record").unwrap_or_default();
    let is_its_own = case.versions().any(|it| it.entry.kind == HistoryKind::Edited && it.tick < post.tick);
    let went_with_it = earlier.iter().any(|it| it.resolved_with(post.tick).any(|theirs| theirs == number));
    found.require(number == 0 || is_its_own || went_with_it, Breach::Corrupted, || {
        format!("{} carries {number}, which no earlier message was delivered with", case.name())
    });
    found.count(number > 0 && !is_its_own, Reached::CarriedAndSent);
    // A route that is gone has no fields to go by.
    if number > 0 || is_its_own || weather.changing_config {
        return;
    }
    let is_forgotten = earlier.iter().any(|it| it.actions(post.tick, |action| *action == Action::Forget) > 0);
    for source in earlier.iter().filter(|it| it.resolved_with(case.letter.written).any(|number| number > 0)) {
        let was_chosen = source.actions(post.tick, |action| action.resend().is_some()) > 0;
        found.require(!weather.has_keys || is_forgotten || !was_chosen, Breach::Corrupted, || {
            format!("{} went with the key that {} had changed", case.name(), source.name())
        });
    }
    for source in earlier.iter().filter(|it| it.resolved_with(post.tick).any(|number| number > 0)) {
        let Some(resent) = source.versions().filter(|it| it.entry.kind == HistoryKind::Resent).last() else { continue };
        let Some((_, order)) = cause_of(case.journal, resent) else { continue };
        let is_held_at = |tick| {
            case.versions().filter(|it| it.tick < tick).last().is_some_and(|it| it.record.summary.state == State::Held)
        };
        let was_held = is_held_at(order.tick) && is_held_at(resent.tick);
        let is_left = order.action.resend().is_some_and(|resend| resend.no_carry);
        found.require(!was_held || is_left, Breach::Corrupted, || {
            format!("{} went without the change to {}, by nobody's choice", case.name(), source.name())
        });
    }
}
