//! Names a node twice over: by an exact path for nixie, and by a label for people.

use std::{collections::HashMap, fmt::Write};

use super::{
    Format, escape,
    tree::{Kind, NodeId, Tree},
};
use crate::clip;

/// Endings of names whose values tell one record from the next, best first.
const IDENTIFYING_ENDINGS: [&str; 10] = ["id", "key", "name", "code", "number", "sku", "ref", "lang", "type", "system"];
/// Identifiers come early in a record. Looking no further keeps a label's cost constant.
const CHILDREN_EXAMINED: usize = 24;
const FACTS_PER_LABEL: usize = 2;
const LABELS_PER_CONTEXT: usize = 5;
const WORD_BYTES: usize = 40;

/// Uses names and positions only, so that it still holds after values have been edited.
pub(super) fn exact_path(tree: &Tree<'_>, id: NodeId) -> String {
    let mut path = String::from(if tree.format == Format::Json { "$" } else { "" });
    let lineage: Vec<_> = tree.lineage(id).collect();
    for &id in lineage.iter().rev().skip(1) {
        let (node, rank) = (&tree.nodes[id], tree.rank(id));
        match node.kind {
            Kind::Element => path.extend(["/", node.local_name()]),
            Kind::Text => path.push_str("/text()"),
            _ if tree.nodes[node.parent].kind == Kind::Array => _ = write!(path, "[{}]", rank.index),
            _ => push_named_step(&mut path, tree.format, node.local_name()),
        }
        if tree.format == Format::Xml && rank.has_namesakes {
            _ = write!(path, "[{}]", rank.index + 1);
        }
    }
    path
}

/// Appends the step to an attribute or a member.
pub(super) fn push_named_step(path: &mut String, format: Format, name: &str) {
    let is_word = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    match format {
        Format::Xml => path.extend(["/@", name]),
        _ if is_word => path.extend([".", name]),
        _ => path.extend(["['", &escape::json_text(name).replace("\\\"", "\"").replace('\'', "\\'"), "']"]),
    }
}

pub(super) fn join_labels<'a>(labels: impl IntoIterator<Item = &'a str>) -> String {
    labels.into_iter().filter(|label| !label.is_empty()).collect::<Vec<_>>().join(" › ")
}

pub(super) struct Labeller<'t> {
    tree: &'t Tree<'t>,
    /// The first and last of several matches. An ancestor of both is common to all, and so tells none apart.
    extent: Option<(NodeId, NodeId)>,
    facts: HashMap<NodeId, Vec<(NodeId, String)>>,
    /// By parent and label. A later sibling with the same label is given its position too.
    first_labelled: HashMap<(NodeId, String), NodeId>,
    /// By parent: in how many places among its rows each value is.
    values: HashMap<NodeId, HashMap<&'t str, usize>>,
}

impl<'t> Labeller<'t> {
    pub fn new(tree: &'t Tree<'t>, matches: &[NodeId]) -> Self {
        let extent = matches.iter().copied().min().zip(matches.iter().copied().max());
        Self {
            tree,
            extent: extent.filter(|(first, last)| first != last),
            facts: HashMap::new(),
            first_labelled: HashMap::new(),
            values: HashMap::new(),
        }
    }

    pub fn context(&mut self, id: NodeId) -> String {
        let (tree, extent) = (self.tree, self.extent);
        let is_common = |id: NodeId| extent.is_some_and(|(first, last)| id <= first && last < tree.nodes[id].end);
        let distinct: Vec<_> = tree.lineage(id).take_while(|&id| !is_common(id)).collect();
        // Outermost first: the subject says more than the form, and the form more than the row.
        let (mut labels, mut inward) = (Vec::new(), distinct.iter().rev());
        while let Some(&ancestor) = inward.next().filter(|_| labels.len() < LABELS_PER_CONTEXT - 1) {
            labels.extend(self.label(ancestor, id));
            if labels.len() == LABELS_PER_CONTEXT - 1 {
                labels.extend(inward.by_ref().rev().find_map(|&nearest| self.label(nearest, id)));
            }
        }
        if labels.is_empty() && extent.is_some() {
            labels.extend(distinct.last().map(|&id| word(tree.nodes[id].local_name())));
        }
        join_labels(labels.iter().map(String::as_str))
    }

    fn label(&mut self, id: NodeId, matched: NodeId) -> Option<String> {
        let mut facts = self.facts_about(id, matched);
        if let Some(telling) = self.telling(id, matched).filter(|_| self.tree.rank(id).has_namesakes) {
            let words = word(&self.tree.value(telling));
            if !facts.contains(&words) {
                facts = [format!("“{words}”"), facts]
                    .into_iter()
                    .filter(|it| !it.is_empty())
                    .collect::<Vec<_>>()
                    .join(", ");
            }
        }
        let Some(position) = position(self.tree, id) else { return Some(facts).filter(|facts| !facts.is_empty()) };
        if facts.is_empty() {
            return Some(position);
        }
        let first_with_these = *self.first_labelled.entry((self.tree.nodes[id].parent, facts.clone())).or_insert(id);
        Some(if first_with_these == id { facts } else { format!("{facts} ({position})") })
    }

    /// The first value in a row that is in words, and that no other row has.
    pub fn telling(&mut self, row: NodeId, except: NodeId) -> Option<NodeId> {
        let (tree, parent) = (self.tree, self.tree.nodes[row].parent);
        let counts = self.values.entry(parent).or_insert_with(|| {
            let mut counts = HashMap::new();
            tree.children(parent)
                .flat_map(|row| words_in(tree, row))
                .for_each(|id| *counts.entry(tree.raw(id)).or_default() += 1);
            counts
        });
        let is_excepted =
            |id: NodeId| id == except || (tree.nodes[id].parent == except && tree.nodes[id].kind == Kind::Text);
        let mut unique = words_in(tree, row).filter(|&id| !is_excepted(id) && counts.get(tree.raw(id)) == Some(&1));
        // A row's own id says more than what is inside it. Deeper down, ids name the form's fields.
        unique.find(|&id| tree.nodes[id].parent == row || !tree.nodes[id].name.ends_with("OID"))
    }

    fn facts_about(&mut self, id: NodeId, matched: NodeId) -> String {
        let tree = self.tree;
        if tree.nodes[id].end == id + 1 {
            return String::new();
        }
        let facts = self.facts.entry(id).or_insert_with(|| identifying_facts(tree, id));
        let others = facts.iter().filter(|(fact, _)| !(*fact..tree.nodes[*fact].end).contains(&matched));
        others.take(FACTS_PER_LABEL).map(|(_, text)| text.as_str()).collect::<Vec<_>>().join(", ")
    }
}

fn words_in(tree: &Tree<'_>, row: NodeId) -> impl Iterator<Item = NodeId> {
    (row + 1..tree.nodes[row].end).take(CHILDREN_EXAMINED * 2).filter(|&id| {
        let is_text = matches!(tree.nodes[id].kind, Kind::Attribute | Kind::Text | Kind::String)
            && !tree.nodes[id].declares_namespace();
        is_text && tree.raw(id).len() <= 4 * WORD_BYTES && tree.raw(id).trim_start().starts_with(char::is_alphabetic)
    })
}

/// Such as `line #2`, for an element or an item that is one of several.
fn position(tree: &Tree<'_>, id: NodeId) -> Option<String> {
    let (node, rank) = (&tree.nodes[id], tree.rank(id));
    let parent = &tree.nodes[node.parent];
    let name = match node.kind {
        Kind::Element => node.local_name(),
        Kind::Text => "text",
        _ if parent.kind != Kind::Array => return None,
        _ if parent.name.is_empty() => "item",
        _ => &parent.name,
    };
    rank.has_namesakes.then(|| format!("{} #{}", word(name), rank.index + 1))
}

pub(super) fn word(text: &str) -> String {
    clip(text.trim(), WORD_BYTES).replace(char::is_control, " ")
}

fn identifying_facts(tree: &Tree<'_>, id: NodeId) -> Vec<(NodeId, String)> {
    let is_short_value = |&child: &NodeId| {
        let node = &tree.nodes[child];
        let is_short = (1..=4 * WORD_BYTES).contains(&node.span.len());
        is_short && node.kind != Kind::Null && !node.declares_namespace() && !tree.is_container(child)
    };
    let merit = |child: NodeId| {
        let name = tree.nodes[child].name.as_bytes();
        let ends_with = |end: &&str| name[name.len().saturating_sub(end.len())..].eq_ignore_ascii_case(end.as_bytes());
        IDENTIFYING_ENDINGS.iter().position(ends_with).map(|merit| (merit, child))
    };
    let mut best: Vec<_> = tree.children(id).take(CHILDREN_EXAMINED).filter(is_short_value).filter_map(merit).collect();
    best.sort_unstable();
    // One to spare, since a match is not labelled with its own value.
    best.truncate(FACTS_PER_LABEL + 1);
    let describe = |child: NodeId| format!("{}={}", word(tree.nodes[child].local_name()), word(&tree.value(child)));
    best.into_iter().map(|(_, child)| (child, describe(child))).collect()
}
