//! Word-level changes, small enough to store with every revision.
//!
//! After each difference the two texts are rejoined at the nearest run of words that they share. Unlike a shortest
//! edit script this takes linear time, so it needs no deadline, and the same texts always give the same changes.

use std::{collections::HashMap, ops::Range};

use serde::{Deserialize, Serialize};

use super::{Document, SPACE, describe::Labeller, malformed::line_ends, node, tree::Tree};

const CONTEXT_BYTES: usize = 40;
const SIDE_BYTES: usize = 1024;
/// As JSON, which is how changes are stored.
const TOTAL_BYTES: usize = 16 << 10;
/// Fewer shared words than this, such as a quote and a space, are likely to be chance.
const REJOIN_WORDS: usize = 4;
/// Finding a change's row takes a walk along the rows.
const LABELLED: usize = 20;
const SEARCH_WINDOWS: [usize; 5] = [16, 128, 1024, 8192, 32_768];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    /// In the earlier text, from 1.
    pub line: usize,
    /// Unchanged text before the change, from the same line.
    pub lead: String,
    pub removed: String,
    pub added: String,
    pub trail: String,
    /// `removed` or `added` was shortened, or this is the last change listed and more follow.
    pub cut: bool,
    /// What the row that it is in holds, if that is one of several.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub row: String,
}

/// Adding or removing one node among others like it. Word by word, that would read as a change to each later one.
fn whole_node(before: &str, after: &str) -> Option<Change> {
    let (long, short) = if before.len() > after.len() { (before, after) } else { (after, before) };
    let latest = long.bytes().zip(short.bytes()).take_while(|(a, b)| a == b).count();
    let earliest = short.len() - long.bytes().rev().zip(short.bytes().rev()).take_while(|(a, b)| a == b).count();
    let (length, Document { tree }) =
        (long.len() - short.len(), (earliest <= latest).then(|| Document::parse(long).ok())??);
    let is_separator = |text: &str| text.chars().all(|c| c == ',' || SPACE.contains(&c));
    for id in
        tree.lineage(node::innermost(&tree, latest + length / 2)).chain(tree.lineage(node::innermost(&tree, latest)))
    {
        let outer = tree.outer(id);
        let Some(extra) = length.checked_sub(outer.len()) else { continue };
        let fits = |start: usize| {
            let around = long.get(start..outer.start).zip(long.get(outer.end..start + length));
            (earliest..=latest).contains(&start)
                && around.is_some_and(|(lead, trail)| is_separator(lead) && is_separator(trail))
        };
        if fits(outer.start) || outer.start.checked_sub(extra).is_some_and(fits) {
            let words = long[outer.clone()].split(['\r', '\n']).map(str::trim).collect::<Vec<_>>().join(" ");
            let (cut, words) = (words.len() > SIDE_BYTES, words[..words.floor_char_boundary(SIDE_BYTES)].to_owned());
            let (removed, added) =
                if before.len() > after.len() { (words, String::new()) } else { (String::new(), words) };
            let (line, row) =
                (1 + line_ends(long, 0..outer.start), node::row_of(&tree, &mut Labeller::new(&tree, &[]), id));
            return Some(Change { line, lead: String::new(), removed, added, trail: String::new(), cut, row });
        }
    }
    None
}

pub fn diff(before: &str, after: &str) -> Vec<Change> {
    if before == after {
        return Vec::new();
    }
    if let Some(change) = whole_node(before, after) {
        return vec![change];
    }
    let tree = Document::parse(before).ok().map(|document| document.tree);
    let mut labeller = tree.as_ref().map(|tree| (tree, Labeller::new(tree, &[])));
    let suffix = common_suffix(before, after, common_prefix(before, after));
    let (old, new) = (&before[..before.len() - suffix], &after[..after.len() - suffix]);
    let mut changes: Vec<Change> = Vec::new();
    let (mut old_at, mut new_at, mut counted, mut line, mut size) = (0, 0, 0, 1, 0);
    loop {
        let same = common_prefix(&old[old_at..], &new[new_at..]);
        let unchanged_from = old_at;
        (old_at, new_at) = (old_at + same, new_at + same);
        if old_at == old.len() && new_at == new.len() {
            return changes;
        }
        if let Some(previous) = changes.last_mut() {
            previous.trail.truncate(same);
        }
        let (removed, added) = rejoin(&old[old_at..], &new[new_at..]);
        line += line_ends(before, counted..old_at);
        counted = old_at;
        let mut change = describe(before, unchanged_from, old_at..old_at + removed, &new[new_at..new_at + added], line);
        if let Some((tree, labeller)) = labeller.as_mut().filter(|_| changes.len() < LABELLED) {
            change.row = node::row_of(tree, labeller, node::innermost(tree, old_at));
        }
        size += serde_json::to_string(&change).map_or(0, |json| json.len() + 1);
        if let Some(previous) = changes.last_mut().filter(|_| size >= TOTAL_BYTES) {
            previous.cut = true;
            return changes;
        }
        changes.push(change);
        (old_at, new_at) = (old_at + removed, new_at + added);
    }
}

/// Each value that differs, as it was and as it is. Where the two differ in shape, or a value is long, these are words.
pub fn changed_values(before: &str, after: &str) -> Vec<(String, String)> {
    let words = |before: &str, after: &str| {
        diff(before, after).into_iter().map(|change| {
            let named = |text: String| {
                if text.starts_with(['<', '{']) && !change.row.is_empty() {
                    format!("the row “{}”", change.row)
                } else {
                    text
                }
            };
            (named(change.removed), named(change.added))
        })
    };
    let (Ok(Document { tree: old }), Ok(Document { tree: new })) = (Document::parse(before), Document::parse(after))
    else {
        return words(before, after).collect();
    };
    let shape = |tree: &Tree<'_>| tree.nodes.iter().map(|node| (node.end, node.name.to_string())).collect::<Vec<_>>();
    if shape(&old) != shape(&new) {
        return words(before, after).collect();
    }
    let mut values = Vec::new();
    for leaf in (0..old.nodes.len()).filter(|&id| old.nodes[id].end == id + 1 && old.raw(id) != new.raw(id)) {
        match (old.value(leaf), new.value(leaf)) {
            (old, new) if old.len().max(new.len()) > LONGEST_WORD * 2 => values.extend(words(&old, &new)),
            (old, new) => values.push((old.into(), new.into())),
        }
    }
    values
}

fn describe(before: &str, unchanged_from: usize, removed: Range<usize>, added: &str, line: usize) -> Change {
    let head = |text: &str, bytes| text[..text.floor_char_boundary(bytes)].to_owned();
    let lead_start = before.ceil_char_boundary(removed.start.saturating_sub(CONTEXT_BYTES)).max(unchanged_from);
    let lead = before[lead_start..removed.start].rsplit(['\r', '\n']).next().unwrap_or_default();
    let mut trail = head(&before[removed.end..], CONTEXT_BYTES);
    trail.truncate(trail.find(['\r', '\n']).unwrap_or(trail.len()));
    Change {
        line,
        lead: lead.trim_start().to_owned(),
        cut: removed.len().max(added.len()) > SIDE_BYTES,
        removed: head(&before[removed], SIDE_BYTES),
        added: head(added, SIDE_BYTES),
        trail,
        row: String::new(),
    }
}

/// Dots and hyphens count, so that an amount, a date or an id is shown whole.
fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii() || matches!(byte, b'_' | b'.' | b'-')
}

/// How far a change is widened to take in a whole word. In base64, the word may be the whole document.
const LONGEST_WORD: usize = 64;

fn splits_word(text: &str, at: usize) -> bool {
    at > 0 && text.as_bytes().get(at - 1..=at).is_some_and(|pair| pair.iter().copied().all(is_word_byte))
}

fn common_prefix(a: &str, b: &str) -> usize {
    let same = a.floor_char_boundary(a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count());
    let mut nearby = (same.saturating_sub(LONGEST_WORD)..=same).rev();
    nearby.find(|&at| !splits_word(a, at) && !splits_word(b, at)).unwrap_or(same)
}

fn common_suffix(a: &str, b: &str, prefix: usize) -> usize {
    let same = a[prefix..].bytes().rev().zip(b[prefix..].bytes().rev()).take_while(|(a, b)| a == b).count();
    let same = a.len() - a.ceil_char_boundary(a.len() - same);
    let mut nearby = (same.saturating_sub(LONGEST_WORD)..=same).rev();
    nearby.find(|&len| !splits_word(a, a.len() - len) && !splits_word(b, b.len() - len)).unwrap_or(same)
}

/// The start of each of the first `count` words, and the end of the last.
fn word_bounds(text: &str, count: usize) -> Vec<usize> {
    (0..=text.len()).filter(|&at| !splits_word(text, at)).take(count + 1).collect()
}

/// How many bytes to skip in each text before they agree again.
fn rejoin(old: &str, new: &str) -> (usize, usize) {
    for window in SEARCH_WINDOWS {
        let (old_bounds, new_bounds) = (word_bounds(old, window), word_bounds(new, window));
        let mut new_runs = HashMap::with_capacity(new_bounds.len());
        for (index, run) in new_bounds.windows(REJOIN_WORDS + 1).enumerate() {
            new_runs.entry(&new[run[0]..run[REJOIN_WORDS]]).or_insert(index);
        }
        let shared = (old_bounds.windows(REJOIN_WORDS + 1).enumerate())
            .filter_map(|(index, run)| Some((index, *new_runs.get(&old[run[0]..run[REJOIN_WORDS]])?)));
        if let Some((in_old, in_new)) = shared.filter(|&skips| skips != (0, 0)).min_by_key(|(old, new)| old + new) {
            return (old_bounds[in_old], new_bounds[in_new]);
        }
        if old_bounds.len().max(new_bounds.len()) <= window {
            break;
        }
    }
    (old.len(), new.len())
}
