//! FIFO dead letters go back in order, unless a person chose otherwise.

use nixie_core::record::HistoryKind;

use super::super::journal::{Life, Tick};
use super::super::report::{Breach, Reached};
use super::{Case, Findings, order_of};

/// The letters are in the order that they were sent in.
pub(super) fn check(cases: &[Case], found: &mut Findings) {
    let line: Vec<_> = cases.iter().filter(|case| case.letter.in_line).collect();
    for (place, case) in line.iter().enumerate() {
        for version in case.versions().filter(|version| version.entry.kind == HistoryKind::Resent) {
            let Some((_, order)) = order_of(case.journal, version) else { continue };
            let mut ahead = line[..place].iter().flat_map(|earlier| &earlier.lives);
            let passed = ahead.find(|life| was_open_throughout(life, order.tick, version.tick));
            let by_choice = order.action.resend().is_some_and(|resend| resend.out_of_order);
            found.require(passed.is_none() || by_choice, Breach::Reordered, || {
                format!("{} passed {:?}", case.name(), passed.map(|life| life.last().id()))
            });
            found.count(passed.is_some(), Reached::ReturnedOutOfOrder);
            found.count(passed.is_none() && place > 0, Reached::ReturnedInOrder);
        }
    }
}

fn was_open_throughout(life: &Life, from: Tick, to: Tick) -> bool {
    let Some(first) = life.versions.iter().rposition(|version| version.tick < from) else { return false };
    life.versions[first..].iter().take_while(|version| version.tick < to).all(|it| it.record.summary.state.is_open())
}
