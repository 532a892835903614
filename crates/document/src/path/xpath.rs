//! Evaluates XPath one step at a time over sets of nodes, so that each step visits a node at most once.

use crate::{
    SelectError,
    decode::Decoded,
    select::Budget,
    tree::{Kind, Node, NodeId, ROOT, Tree},
};

pub(crate) struct XPath {
    pub(super) steps: Vec<Step>,
}

pub(super) struct Step {
    /// Written after `//`.
    pub at_any_depth: bool,
    pub test: Test,
    pub predicates: Vec<Predicate>,
}

pub(super) struct Test {
    pub kind: Kind,
    /// None for `*` and `text()`.
    pub name: Option<String>,
}

pub(super) enum Predicate {
    /// Counted from 1.
    Position(usize),
    Last,
    /// An empty path is `.`, the node itself.
    Has {
        path: Vec<Test>,
        value: Option<String>,
    },
}

impl XPath {
    pub(super) fn find(&self, tree: &Tree<'_>, budget: &mut Budget) -> Result<Vec<NodeId>, SelectError> {
        follow(&self.steps, tree, budget)
    }

    pub(super) fn addable_name(&self) -> Option<&str> {
        let last = self.steps.last()?;
        let is_plain_attribute = last.test.kind == Kind::Attribute && !last.at_any_depth && last.predicates.is_empty();
        last.test.name.as_deref().filter(|_| is_plain_attribute && self.steps.len() > 1)
    }

    pub(super) fn find_holders(&self, tree: &Tree<'_>, budget: &mut Budget) -> Result<Vec<NodeId>, SelectError> {
        match self.steps.split_last() {
            Some((last, before)) if !last.at_any_depth => follow(before, tree, budget),
            _ => Ok(Vec::new()),
        }
    }

    pub(super) fn find_parents(&self, tree: &Tree<'_>, budget: &mut Budget) -> Result<Vec<NodeId>, SelectError> {
        match self.addable_name() {
            Some(_) => follow(&self.steps[..self.steps.len() - 1], tree, budget),
            None => Ok(Vec::new()),
        }
    }
}

fn follow(steps: &[Step], tree: &Tree<'_>, budget: &mut Budget) -> Result<Vec<NodeId>, SelectError> {
    let (mut current, mut candidates) = (vec![ROOT], Vec::new());
    for step in steps {
        if step.at_any_depth {
            current = with_descendants(&current, tree);
        }
        let mut next = Vec::new();
        for parent in current {
            candidates.clear();
            step.test.collect_children(parent, tree, budget, &mut candidates)?;
            for predicate in &step.predicates {
                if candidates.is_empty() {
                    break;
                }
                predicate.narrow(&mut candidates, tree, budget)?;
            }
            next.extend_from_slice(&candidates);
        }
        next.sort_unstable();
        current = next;
    }
    Ok(current)
}

/// Subtrees within one another are taken once, which keeps `//a//b` linear.
fn with_descendants(sorted: &[NodeId], tree: &Tree<'_>) -> Vec<NodeId> {
    let (mut all, mut covered) = (Vec::new(), 0);
    for &id in sorted {
        if id >= covered {
            covered = tree.nodes[id].end;
            all.extend((id..covered).filter(|&id| tree.nodes[id].end > id + 1));
        }
    }
    all
}

impl Test {
    fn accepts(&self, node: &Node<'_>) -> bool {
        node.kind == self.kind
            && match &self.name {
                // Most names end differently, which is far quicker to see than where a prefix ends.
                Some(name) => {
                    node.name.as_bytes().last() == name.as_bytes().last()
                        && (node.name == *name || node.local_name() == name)
                }
                None => !node.declares_namespace(),
            }
    }

    fn collect_children(
        &self,
        parent: NodeId,
        tree: &Tree<'_>,
        budget: &mut Budget,
        into: &mut Vec<NodeId>,
    ) -> Result<(), SelectError> {
        let mut visited = 1;
        into.extend(tree.children(parent).inspect(|_| visited += 1).filter(|&id| self.accepts(&tree.nodes[id])));
        budget.visit(visited)
    }
}

impl Predicate {
    fn narrow(&self, nodes: &mut Vec<NodeId>, tree: &Tree<'_>, budget: &mut Budget) -> Result<(), SelectError> {
        budget.visit(nodes.len())?;
        *nodes = match self {
            Self::Position(position) => nodes.get(position - 1).copied().into_iter().collect(),
            Self::Last => nodes.last().copied().into_iter().collect(),
            Self::Has { path, value } => {
                let mut kept = Vec::new();
                for &id in nodes.iter() {
                    if has(id, path, value.as_deref(), tree, budget)? {
                        kept.push(id);
                    }
                }
                kept
            }
        };
        Ok(())
    }
}

fn has(
    id: NodeId,
    path: &[Test],
    value: Option<&str>,
    tree: &Tree<'_>,
    budget: &mut Budget,
) -> Result<bool, SelectError> {
    let Some((test, rest)) = path.split_first() else {
        let Some(value) = value else { return Ok(true) };
        budget.visit(tree.nodes[id].end - id)?;
        let text = if tree.is_container(id) { tree.decode(id, Decoded::default()).text.into() } else { tree.value(id) };
        budget.read(text.len().max(tree.raw(id).len()))?;
        return Ok(text == value);
    };
    let mut children = Vec::new();
    test.collect_children(id, tree, budget, &mut children)?;
    for child in children {
        if has(child, rest, value, tree, budget)? {
            return Ok(true);
        }
    }
    Ok(false)
}
