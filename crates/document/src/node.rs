//! A place that a person points at, and a path that finds the same place in other documents.

use std::ops::Range;

use super::describe::{self, Labeller};
use super::select::{self, Aim, Budget, SelectError};
use super::tree::{Kind, NodeId, ROOT, Tree};
use super::{Document, Format, Match, Path, escape};

/// An element, a member or an item.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub path: String,
    pub name: String,
    /// With its tags or its name.
    pub span: Range<usize>,
    /// What its row holds, if it is in one of several.
    pub row: String,
    /// Its own text and its attributes or plain members, each with its name as `context`.
    pub values: Vec<Match>,
    /// What an addition here goes into: itself, or its parent if it holds no others.
    pub container: String,
}

impl Document<'_> {
    /// The innermost one at a byte.
    pub fn node_at(&self, offset: usize) -> Node {
        describe_node(&self.tree, innermost(&self.tree, offset))
    }

    /// For a path that matches one place. An attribute gives its element.
    pub fn node(&self, path: &Path) -> Option<Node> {
        let id = self.only(path)?;
        let is_part = matches!(self.tree.nodes[id].kind, Kind::Attribute | Kind::Text);
        Some(describe_node(&self.tree, if is_part { self.tree.nodes[id].parent } else { id }))
    }

    fn only(&self, path: &Path) -> Option<NodeId> {
        let stages = Some(path.stages()).filter(|stages| stages.len() == 1)?;
        Some(
            <[NodeId; 1]>::try_from(select::find(&self.tree, stages, Aim::Existing, &mut Budget::new()).ok()?).ok()?[0],
        )
    }

    /// What `values` gives, as JSON, so that a number can be told from a text.
    pub fn json_values(&self, path: &Path) -> Result<Vec<String>, SelectError> {
        select::values_as(&self.tree, path.stages(), usize::MAX, |tree, id| match tree.format {
            Format::Json => select::sized(tree.json(id).into()),
            _ => select::sized(escape::json_string(&tree.value(id))),
        })
    }

    /// The same place by what its rows hold, since a position would be another row in another document. With
    /// `by_value` the caller goes by the place's own value, so rows need only be of the same kind.
    pub fn without_positions(&self, path: &Path, by_value: bool) -> Option<Path> {
        let (tree, target) = (&self.tree, self.only(path)?);
        let (mut labeller, mut text) =
            (Labeller::new(tree, &[]), String::from(if tree.format == Format::Json { "$" } else { "" }));
        for id in tree.lineage(target).collect::<Vec<_>>().into_iter().rev().skip(1) {
            let (node, is_item) = (&tree.nodes[id], tree.nodes[tree.nodes[id].parent].kind == Kind::Array);
            let is_row =
                tree.rank(id).has_namesakes || is_item || (id == target && tree.attributes(id).next().is_some());
            let telling = labeller.telling(id, if by_value { target } else { ROOT }).filter(|_| is_row);
            let test = match by_value {
                true => telling.filter(|&it| tree.nodes[it].parent == id && tree.nodes[it].name.ends_with("OID")),
                false => telling,
            };
            let test = test.and_then(|it| test_for(tree, id, it));
            match node.kind {
                _ if is_row && !by_value && test.is_none() => return None,
                Kind::Element => text.extend(["/", node.local_name(), &test.unwrap_or_default()]),
                Kind::Text => text.push_str("/text()"),
                _ if is_item => text.push_str(test.as_deref().unwrap_or("[*]")),
                _ => describe::push_named_step(&mut text, tree.format, node.local_name()),
            }
        }
        text.parse().ok().filter(|general| by_value || self.only(general) == Some(target))
    }
}

/// Such as `[ItemData/@Value='Rash']`.
fn test_for(tree: &Tree<'_>, row: NodeId, telling: NodeId) -> Option<String> {
    let (mut steps, value) = (String::new(), tree.value(telling));
    for id in tree.lineage(telling).take_while(|&id| id != row).collect::<Vec<_>>().into_iter().rev() {
        match tree.nodes[id].kind {
            Kind::Element => steps.extend(["/", tree.nodes[id].local_name()]),
            Kind::Text => {}
            _ => describe::push_named_step(&mut steps, tree.format, tree.nodes[id].local_name()),
        }
    }
    if tree.format == Format::Json {
        return Some(format!("[?@{steps}=={}]", escape::json_string(&value)));
    }
    let quote = ['\'', '"'].into_iter().find(|quote| !value.contains(*quote))?;
    Some(format!("[{}={quote}{value}{quote}]", steps.strip_prefix('/').unwrap_or(".")))
}

pub(super) fn innermost(tree: &Tree<'_>, offset: usize) -> NodeId {
    let is_whole = |id: NodeId| !matches!(tree.nodes[id].kind, Kind::Attribute | Kind::Text);
    let mut id =
        if tree.format == Format::Xml { tree.children(ROOT).find(|&id| is_whole(id)).unwrap_or(ROOT) } else { ROOT };
    while let Some((child, _)) = tree.outers(id).find(|(child, outer)| is_whole(*child) && outer.contains(&offset)) {
        id = child;
    }
    id
}

/// What the rows around a node hold, outermost first.
pub(super) fn row_of<'t>(tree: &'t Tree<'t>, labeller: &mut Labeller<'t>, id: NodeId) -> String {
    let rows: Vec<_> = tree.lineage(id).filter(|&id| tree.rank(id).has_namesakes).collect();
    let telling: Vec<_> = rows
        .into_iter()
        .rev()
        .filter_map(|row| labeller.telling(row, ROOT))
        .map(|it| describe::word(&tree.value(it)))
        .collect();
    describe::join_labels(telling.iter().map(String::as_str))
}

fn describe_node(tree: &Tree<'_>, id: NodeId) -> Node {
    let node = &tree.nodes[id];
    let is_value = |&part: &NodeId| match tree.nodes[part].kind {
        Kind::Attribute => !tree.nodes[part].declares_namespace(),
        Kind::Element => {
            part == id && !tree.is_container(id) && (!node.span.is_empty() || tree.attributes(id).next().is_none())
        }
        kind => kind != Kind::Text && !tree.is_container(part),
    };
    let value = |part: NodeId| Match {
        path: describe::exact_path(tree, part),
        value: tree.value(part).into(),
        span: tree.nodes[part].span.clone(),
        context: tree.nodes[part].local_name().into(),
    };
    let holds_others = tree.is_container(id) || tree.nodes[node.parent].kind == Kind::Document;
    Node {
        path: describe::exact_path(tree, id),
        name: if node.name.is_empty() { "item".into() } else { node.local_name().into() },
        span: tree.outer(id),
        row: row_of(tree, &mut Labeller::new(tree, &[]), id),
        values: [id].into_iter().chain(tree.children(id)).filter(is_value).take(30).map(value).collect(),
        container: describe::exact_path(tree, if holds_others { id } else { node.parent }),
    }
}
