//! Counts of the open records by cause, route and state, kept current one record at a time.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use nixie_core::query::group::GroupKey;
use nixie_core::record::label::Label;
use nixie_core::record::{State, Summary};
use nixie_core::time::{DAY, HOUR, MINUTE, Time};

#[derive(Clone, Copy, Default)]
pub struct StateCounts([usize; State::ALL.len()]);

impl StateCounts {
    pub fn of(&self, states: &[State]) -> usize {
        states.iter().map(|&state| self.0[state as usize]).sum()
    }

    /// Without the held ones, which are nobody's work.
    pub fn open(&self) -> usize {
        self.0.iter().sum::<usize>() - self.of(&[State::Held])
    }
}

pub struct Cause {
    pub key: GroupKey,
    pub count: usize,
    /// By the start of the minute or hour in which they failed.
    periods: BTreeMap<Time, Period>,
}

struct Period {
    count: u32,
    first: Time,
}

impl Cause {
    pub fn oldest(&self) -> Time {
        self.periods.values().next().map_or(Time(0), |period| period.first)
    }

    /// Failures in each of `N` steps of time, of which the last holds `now`.
    pub fn over_time<const N: usize>(&self, now: Time, step: Duration) -> [u32; N] {
        let start = floor(now, step) - step * (N as u32 - 1);
        let mut counts = [0; N];
        for (at, period) in self.periods.range(start..) {
            counts[((at.since(start).as_secs() / step.as_secs()) as usize).min(N - 1)] += period.count;
        }
        counts
    }
}

fn floor(time: Time, step: Duration) -> Time {
    Time(time.0.saturating_sub(time.0.rem_euclid(step.as_millis() as i64)))
}

pub struct Causes {
    all: Vec<Cause>,
    numbers: HashMap<GroupKey, usize>,
    /// The numbers of the causes that have open records, largest first. Sorted only when someone looks.
    ranked: Vec<usize>,
    ranking_is_stale: bool,
    /// Failures before this are counted by the hour, to bound the memory.
    recent: Time,
    routes: HashMap<Label, StateCounts>,
    pub states: StateCounts,
}

impl Causes {
    pub fn new(now: Time) -> Causes {
        Causes {
            all: Vec::new(),
            numbers: HashMap::new(),
            ranked: Vec::new(),
            ranking_is_stale: false,
            recent: now - DAY,
            routes: HashMap::new(),
            states: StateCounts::default(),
        }
    }

    pub fn add(&mut self, summary: &Summary) {
        self.count(summary, 1);
    }

    pub fn remove(&mut self, summary: &Summary) {
        self.count(summary, -1);
    }

    fn count(&mut self, summary: &Summary, change: i32) {
        if !summary.state.is_open() {
            return;
        }
        let apply = |count: &mut usize| *count = count.saturating_add_signed(change as isize);
        apply(&mut self.states.0[summary.state as usize]);
        if let Some(route) = &summary.route {
            apply(&mut self.routes.entry(route.clone()).or_default().0[summary.state as usize]);
        }
        if summary.state == State::Held {
            return;
        }
        let number = *self.numbers.entry(GroupKey::of(summary)).or_insert_with_key(|key| {
            self.all.push(Cause { key: key.clone(), count: 0, periods: BTreeMap::new() });
            self.all.len() - 1
        });
        let (cause, at) = (&mut self.all[number], summary.failed_at);
        apply(&mut cause.count);
        let start = floor(at, if at < self.recent { HOUR } else { MINUTE });
        let period = cause.periods.entry(start).or_insert(Period { count: 0, first: at });
        (period.count, period.first) = (period.count.saturating_add_signed(change), period.first.min(at));
        if period.count == 0 {
            cause.periods.remove(&start);
        }
        self.ranking_is_stale = true;
    }

    pub fn rank(&mut self) {
        if std::mem::take(&mut self.ranking_is_stale) {
            let all = &self.all;
            self.ranked = (0..all.len()).filter(|&number| all[number].count > 0).collect();
            self.ranked.sort_unstable_by_key(|&number| (std::cmp::Reverse(all[number].count), &all[number].key));
        }
    }

    /// As of the last [`Causes::rank`].
    pub fn ranked(&self) -> &[usize] {
        &self.ranked
    }

    pub fn get(&self, number: usize) -> &Cause {
        &self.all[number]
    }

    pub fn of_route(&self, route: &str) -> StateCounts {
        self.routes.get(&Label::from(route)).copied().unwrap_or_default()
    }
}
