//! Follows a path through a document and through the documents that its strings hold.

use std::ops::Range;

use super::{
    Format, Malformed, Match, SPACE,
    decode::{Decoded, Origin},
    describe::{self, Labeller},
    limits,
    path::{INTO, Stage},
    tree::{NodeId, Tree},
};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SelectError {
    #[error("the path is for {path}, but the document is {document}; paths start with / for XML and with $ for JSON")]
    WrongFormat { path: Format, document: Format },
    #[error("the value at {holder} is not text that holds {wanted}; check the path on each side of |>")]
    NothingHeld { holder: String, wanted: Format },
    #[error("the text at {holder} is {cause}; set that text as a whole instead")]
    MalformedInside { holder: String, cause: Malformed },
    #[error("the path matches more than {} places; make it more specific", limits::MATCHES)]
    TooManyMatches,
    #[error("the path takes too much work on this document; make it more specific")]
    TooMuchWork,
}

pub(super) struct Budget {
    visits: usize,
    result_bytes: usize,
}

impl Budget {
    pub fn new() -> Self {
        Self { visits: limits::WORK, result_bytes: limits::RESULT_BYTES }
    }

    pub fn visit(&mut self, nodes: usize) -> Result<(), SelectError> {
        self.visits = self.visits.checked_sub(nodes).ok_or(SelectError::TooMuchWork)?;
        Ok(())
    }

    /// Reading 16 bytes takes about as long as visiting a node.
    pub fn read(&mut self, bytes: usize) -> Result<(), SelectError> {
        self.visit(bytes / 16)
    }

    pub fn produce(&mut self, bytes: usize) -> Result<(), SelectError> {
        self.result_bytes = self.result_bytes.checked_sub(bytes).ok_or(SelectError::TooMuchWork)?;
        Ok(())
    }
}

/// What the last stage of a path looks for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Aim {
    Existing,
    /// The parents that could take the attribute or member that it names.
    Absent,
}

/// The nodes that the first of `stages` selects.
pub(super) fn find(
    tree: &Tree<'_>,
    stages: &[Stage],
    aim: Aim,
    budget: &mut Budget,
) -> Result<Vec<NodeId>, SelectError> {
    match stages {
        [first, ..] if first.format() != tree.format => {
            Err(SelectError::WrongFormat { path: first.format(), document: tree.format })
        }
        [last] if aim == Aim::Absent => last.find_parents(tree, budget),
        [first, ..] => first.find(tree, budget),
        [] => Ok(Vec::new()),
    }
}

/// A document held in the text of a node.
pub(super) struct Held {
    pub holder: NodeId,
    pub decoded: Decoded,
    /// The indentation of the outer document often comes before an inner XML declaration, which allows none.
    pub indent: usize,
}

impl Held {
    /// None if the node holds anything other than `format`.
    pub fn open(tree: &Tree<'_>, holder: NodeId, format: Format) -> Option<Self> {
        let decoded = tree.is_text(holder).then(|| tree.decode(holder, Decoded::with_origins()))?;
        let indent = decoded.text.len() - decoded.text.trim_start_matches(SPACE).len();
        (Format::of(&decoded.text) == format).then_some(Self { holder, decoded, indent })
    }

    pub fn parse(&self, outer: &Tree<'_>) -> Result<Tree<'_>, SelectError> {
        let text = &self.decoded.text[self.indent..];
        Tree::parse(text, Format::of(text))
            .map_err(|cause| SelectError::MalformedInside { holder: describe::exact_path(outer, self.holder), cause })
    }

    pub fn origin(&self, inner: Range<usize>) -> Origin {
        self.decoded.origin(inner.start + self.indent..inner.end + self.indent)
    }
}

/// Visits the documents that `holders` hold. Those that hold none are passed over, unless that is all of them.
fn each_held(
    tree: &Tree<'_>,
    holders: &[NodeId],
    wanted: Format,
    budget: &mut Budget,
    mut visit: impl FnMut(&Held, &Tree<'_>, &mut Budget) -> Result<(), SelectError>,
) -> Result<(), SelectError> {
    let mut found_any = false;
    for &holder in holders {
        if tree.is_text(holder) {
            budget.visit(tree.raw(holder).len() / 4)?;
        }
        if let Some(held) = Held::open(tree, holder, wanted) {
            found_any = true;
            visit(&held, &held.parse(tree)?, budget)?;
        }
    }
    match holders.first() {
        Some(&first) if !found_any => {
            Err(SelectError::NothingHeld { holder: describe::exact_path(tree, first), wanted })
        }
        _ => Ok(()),
    }
}

/// Calls `visit` with each innermost document and the nodes found in it.
fn each_innermost(
    tree: &Tree<'_>,
    stages: &[Stage],
    aim: Aim,
    budget: &mut Budget,
    visit: &mut impl FnMut(&Tree<'_>, Vec<NodeId>, &mut Budget) -> Result<(), SelectError>,
) -> Result<(), SelectError> {
    let found = find(tree, stages, aim, budget)?;
    let Some(next) = stages.get(1) else { return visit(tree, found, budget) };
    each_held(tree, &found, next.format(), budget, |_, inner, budget| {
        each_innermost(inner, &stages[1..], aim, budget, visit)
    })
}

fn within_limit(matches: usize) -> Result<(), SelectError> {
    if matches > limits::MATCHES { Err(SelectError::TooManyMatches) } else { Ok(()) }
}

pub(super) fn count(tree: &Tree<'_>, stages: &[Stage], aim: Aim, budget: &mut Budget) -> Result<usize, SelectError> {
    let mut total = 0;
    each_innermost(tree, stages, aim, budget, &mut |_, mut found, _| {
        found.sort_unstable();
        found.dedup();
        total += found.len();
        within_limit(total)
    })?;
    Ok(total)
}

pub(super) fn values(tree: &Tree<'_>, stages: &[Stage], at_most: usize) -> Result<Vec<String>, SelectError> {
    values_as(tree, stages, at_most, |tree, id| sized(tree.value(id).into()))
}

pub(super) fn sized(text: String) -> (usize, String) {
    (text.len(), text)
}

/// `read` gives each value with its size.
pub(super) fn values_as<T>(
    tree: &Tree<'_>,
    stages: &[Stage],
    at_most: usize,
    read: fn(&Tree<'_>, NodeId) -> (usize, T),
) -> Result<Vec<T>, SelectError> {
    let mut values = Vec::new();
    each_innermost(tree, stages, Aim::Existing, &mut Budget::new(), &mut |tree, found, budget| {
        for id in found.into_iter().take(at_most - values.len()) {
            within_limit(values.len() + 1)?;
            let (size, value) = read(tree, id);
            budget.produce(size)?;
            values.push(value);
        }
        Ok(())
    })?;
    Ok(values)
}

pub(super) fn matches(tree: &Tree<'_>, stages: &[Stage], aim: Aim) -> Result<Vec<Match>, SelectError> {
    matches_within(tree, stages, aim, &mut Budget::new())
}

fn matches_within(tree: &Tree<'_>, stages: &[Stage], aim: Aim, budget: &mut Budget) -> Result<Vec<Match>, SelectError> {
    let found = find(tree, stages, aim, budget)?;
    let mut labeller = Labeller::new(tree, &found);
    let mut matches = Vec::new();
    if let Some(next) = stages.get(1) {
        each_held(tree, &found, next.format(), budget, |held, inner, budget| {
            let (path, context) = (describe::exact_path(tree, held.holder), labeller.context(held.holder));
            budget.produce(path.len())?;
            for inner in matches_within(inner, &stages[1..], aim, budget)? {
                budget.produce(path.len() + context.len())?;
                matches.push(Match {
                    path: format!("{path} {INTO} {}", inner.path),
                    value: inner.value,
                    span: held.origin(inner.span).span,
                    context: describe::join_labels([context.as_str(), inner.context.as_str()]),
                });
            }
            within_limit(matches.len())
        })?;
        return Ok(matches);
    }
    within_limit(found.len())?;
    for id in found {
        let (mut path, context) = (describe::exact_path(tree, id), labeller.context(id));
        let value = match stages[0].addable_name().filter(|_| aim == Aim::Absent) {
            Some(name) => {
                describe::push_named_step(&mut path, tree.format, name);
                String::new()
            }
            None => tree.value(id).into_owned(),
        };
        budget.produce(path.len() + value.len() + context.len())?;
        matches.push(Match { path, value, span: tree.nodes[id].span.clone(), context });
    }
    Ok(matches)
}
