//! Judges a finished run from outside: by what the service received, what people asked for, and what is stored.
//!
//! [`posts`] holds the calls to the promises, [`records`] the records, [`history`] the audit trail, [`jobs`] bulk
//! work, [`lines`] the order of FIFO returns and [`ordered`] that of deliveries.
//! [`mod@leftovers`] looks for what should be gone.

mod events;
mod history;
mod jobs;
mod leftovers;
mod lines;
mod ordered;
mod posts;
mod records;

use std::collections::BTreeMap;

use nixie_core::record::HistoryKind;
use nixie_core::wire::event::is_event;
use nixie_engine::store::Store;

pub use self::leftovers::leftovers;
use super::journal::{Journal, Life, Order, Post, Version};
use super::letter::{Letter, Operation};
use super::report::{Breach, Reached};
use super::scene::Scene;
use super::weather::TOLERATED_SKEW;

#[derive(Default)]
struct Findings {
    breaches: Vec<(Breach, String)>,
    reached: Vec<Reached>,
}

impl Findings {
    fn require(&mut self, holds: bool, breach: Breach, what: impl FnOnce() -> String) {
        if !holds {
            self.breaches.push((breach, what()));
        }
    }

    fn count(&mut self, holds: bool, state: Reached) {
        self.reached.extend(holds.then_some(state));
    }
}

/// Everything that is known about one letter.
struct Case<'a> {
    journal: &'a Journal,
    letter: &'a Letter,
    posts: &'a [Post],
    /// It has a second record only if the first was purged.
    lives: Vec<&'a Life>,
    /// A live claim can have been taken for a lapsed one.
    wide_skew: bool,
}

impl Case<'_> {
    fn versions(&self) -> impl Iterator<Item = &Version> {
        self.lives.iter().flat_map(|life| &life.versions)
    }

    fn applied(&self, operation: Operation) -> bool {
        self.posts.iter().any(|post| post.applied && post.operation == operation)
    }

    fn is_delivered(&self) -> bool {
        self.letter.operations().iter().all(|operation| self.applied(*operation))
    }

    fn name(&self) -> String {
        let record = self.lives.last().map(|life| format!(", record {}", life.last().id()));
        format!("letter {} ({:?}{})", self.letter.number, self.letter.kind, record.unwrap_or_default())
    }
}

/// The order that a version was made for, with its place, unless it was only carried from another record.
fn order_of<'a>(journal: &'a Journal, version: &Version) -> Option<(usize, &'a Order)> {
    cause_of(journal, version).filter(|_| !matches!(version.entry.kind, HistoryKind::Carried | HistoryKind::Uncarried))
}

fn cause_of<'a>(journal: &'a Journal, version: &Version) -> Option<(usize, &'a Order)> {
    let place = version.entry.act.as_ref()?.reason.parse().ok()?;
    Some((place, journal.orders.get(place)?))
}

pub async fn all(scene: &Scene, store: &Store, journal: &mut Journal) {
    let mut found = Findings::default();
    let mut lives: BTreeMap<&str, Vec<&Life>> = BTreeMap::new();
    for life in &journal.lives {
        lives.entry(&life.last().detail.fingerprint).or_default().push(life);
    }
    let wide_skew = scene.weather.skew > TOLERATED_SKEW;
    let cases: Vec<Case> = (journal.letters.iter().zip(&journal.posts))
        .map(|(letter, posts)| {
            let lives = lives.remove(&*letter.fingerprint()).unwrap_or_default();
            Case { journal, letter, posts, lives, wide_skew }
        })
        .collect();
    for life in lives.into_values().flatten().filter(|life| !is_event(&life.last().summary.message_type)) {
        found.breaches.push((Breach::Untrue, format!("{} is a record of nothing that was sent", life.last().id())));
    }
    for case in &cases {
        posts::check(case, &mut found);
        records::check(case, store, &mut found).await;
    }
    posts::check_conflicts(&cases, &mut found);
    lines::check(&cases, &mut found);
    ordered::check(&cases, &scene.weather, &mut found);
    records::check_queues(scene, journal, &mut found);
    events::check(journal, store, &mut found).await;
    history::check(journal, store, &mut found).await;
    jobs::check(journal, store, wide_skew, &mut found).await;
    journal.breaches.extend(found.breaches);
    found.reached.into_iter().for_each(|state| journal.reach(state));
}
