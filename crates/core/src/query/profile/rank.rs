//! Tells causes from ordinary variety.
//!
//! One fault is enough to fail a message, so records with one cause seldom have another. An optional member or a
//! country is spread evenly over them all.

use std::collections::HashSet;

use super::oddities::{Oddity, SURE};
use super::{Finding, Records};

/// The oddities that the others are compared with: those with at least this guess, and no more than so many.
const LIKELY: f64 = 6.5;
const MOST_LIKELY: usize = 20;
const WORTH_SHOWING: f64 = 3.5;
const MOST_FINDINGS: usize = 100;

fn in_both(a: &Records, b: &Records) -> usize {
    let (few, many) = if a.len() < b.len() { (a, b) } else { (b, a) };
    few.iter().filter(|record| many.has(**record)).count()
}

/// Two that are about one place, or about one and something in it, can exclude each other by their nature.
fn are_related(a: &str, b: &str) -> bool {
    let is_in = |inner: &str, outer| {
        inner.strip_prefix(outer).is_some_and(|it| it.is_empty() || it.starts_with(['.', '[', '/']))
    };
    a.is_empty() || b.is_empty() || is_in(a, b) || is_in(b, a)
}

fn score(Oddity { guess, finding }: &Oddity, likely: &[Oddity], total: usize) -> f64 {
    let (mut compared, mut apart) = (0, 0);
    for Oddity { finding: other, .. } in likely.iter().filter(|it| !are_related(&it.finding.place, &finding.place)) {
        let by_chance = (finding.records.len() * other.records.len()) as f64 / total as f64;
        if by_chance >= 2.0 {
            compared += 1;
            apart += usize::from(in_both(&finding.records, &other.records) as f64 <= by_chance / 10.0);
        }
    }
    let evidence = if apart == 0 && compared >= 2 { -3.0 } else { apart.min(3) as f64 * 1.5 };
    guess + evidence + (finding.records.len() as f64).log10()
}

/// Each with its score, the highest first.
pub(super) fn ranked(mut oddities: Vec<Oddity>, total: usize) -> Vec<(f64, Finding)> {
    oddities.sort_by(|a, b| b.guess.total_cmp(&a.guess).then(b.finding.records.len().cmp(&a.finding.records.len())));
    // Of those that select the same records, the likeliest says it best.
    let mut seen = HashSet::new();
    oddities.retain(|it| seen.insert(it.finding.records.clone()));
    let likely = &oddities[..oddities.iter().take(MOST_LIKELY).take_while(|it| it.guess >= LIKELY).count()];
    let scores: Vec<_> = oddities.iter().map(|it| score(it, likely, total)).collect();
    let mut scored: Vec<_> = scores.into_iter().zip(oddities).collect();
    scored.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    let mut kept: Vec<(f64, Finding)> = Vec::new();
    for (score, Oddity { guess, finding }) in scored.into_iter().filter(|(score, _)| *score >= WORTH_SHOWING) {
        let is_part_of = |other: &Finding| {
            other.place == finding.place && in_both(&other.records, &finding.records) == finding.records.len()
        };
        if kept.len() < MOST_FINDINGS && (guess >= SURE || !kept.iter().any(|(_, other)| is_part_of(other))) {
            kept.push((score, finding));
        }
    }
    kept
}
