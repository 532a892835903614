//! Every value of a document with its type, under a path that finds the same place in other documents.

use std::borrow::Cow;
use std::collections::HashSet;

use super::select::{self, Aim, Budget};
use super::tree::{Kind, NodeId, ROOT, Tree};
use super::{Document, Format, Path, describe};

/// In XML, an element with others inside is an object, and all else is a string.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ValueType {
    String,
    Number,
    Boolean,
    Null,
    Object,
    Array,
}

impl ValueType {
    pub const ALL: [ValueType; 6] = [Self::String, Self::Number, Self::Boolean, Self::Null, Self::Object, Self::Array];

    pub fn name(self) -> &'static str {
        ["string", "number", "boolean", "null", "object", "array"][self as usize]
    }

    pub fn is_container(self) -> bool {
        self >= ValueType::Object
    }
}

#[derive(Clone, Debug)]
pub struct Value<'a> {
    pub value_type: ValueType,
    /// As it is written, for a container.
    pub text: Cow<'a, str>,
    /// How many members, items or elements it holds.
    pub size: usize,
}

impl Value<'_> {
    pub fn is_empty(&self) -> bool {
        if self.value_type.is_container() { self.size == 0 } else { self.text.is_empty() }
    }
}

pub struct Outlined<'a, 'p> {
    pub path: &'p str,
    /// The start of `path` that is its parent's.
    pub parent_path: &'p str,
    /// Tells one parent from another with the same path.
    pub parent: usize,
    /// A parent could lack it by name, as it cannot an item.
    pub is_named: bool,
    pub value: Value<'a>,
}

fn value<'a>(tree: &Tree<'a>, id: NodeId) -> Value<'a> {
    let value_type = match tree.nodes[id].kind {
        Kind::Array => ValueType::Array,
        _ if tree.is_container(id) => ValueType::Object,
        Kind::Number => ValueType::Number,
        Kind::Boolean => ValueType::Boolean,
        Kind::Null => ValueType::Null,
        _ => ValueType::String,
    };
    let is_held = |&child: &NodeId| !matches!(tree.nodes[child].kind, Kind::Attribute | Kind::Text);
    Value { value_type, text: tree.value(id), size: tree.children(id).filter(is_held).count() }
}

impl<'a> Document<'a> {
    /// What `values` gives, with types.
    pub fn typed_values(&self, path: &Path) -> Vec<Value<'static>> {
        let read = |tree: &Tree<'_>, id| {
            let Value { value_type, text, size } = value(tree, id);
            (text.len(), Value { value_type, text: text.into_owned().into(), size })
        };
        select::values_as(&self.tree, path.stages(), usize::MAX, read).unwrap_or_default()
    }

    /// Whether the path matches nothing, or one of the objects or elements that its last step looks in has no match.
    pub fn lacks(&self, path: &Path) -> bool {
        let ([stage], budget) = (path.stages(), &mut Budget::new()) else { return self.first(path).is_none() };
        let found = select::find(&self.tree, path.stages(), Aim::Existing, budget).unwrap_or_default();
        let having: HashSet<_> = found.iter().map(|&id| self.tree.nodes[id].parent).collect();
        found.is_empty()
            || stage.find_holders(&self.tree, budget).unwrap_or_default().iter().any(|id| !having.contains(id))
    }

    /// Parents come before their children.
    pub fn outline(&self, mut visit: impl FnMut(Outlined<'a, '_>)) {
        let tree = &self.tree;
        let mut path = String::from(if tree.format == Format::Json { "$" } else { "" });
        // Each open node, and the length of its path.
        let mut open = vec![(ROOT, path.len())];
        if tree.format == Format::Json {
            visit(Outlined { path: "$", parent_path: "", parent: ROOT, is_named: false, value: value(tree, ROOT) });
        }
        // Such as Celery's `[args, kwargs, options]`, where a position is a name.
        let is_tuple = tree.nodes[ROOT].kind == Kind::Array
            && tree.nodes.get(1).is_some_and(|first| first.kind == Kind::Array)
            && tree.children(ROOT).count() <= 3;
        for (id, node) in tree.nodes.iter().enumerate().skip(1) {
            if node.kind == Kind::Text || node.declares_namespace() {
                continue;
            }
            while open.pop_if(|(parent, _)| *parent != node.parent).is_some() {}
            let start = open.last().map_or(0, |(_, length)| *length);
            path.truncate(start);
            let is_item = tree.nodes[node.parent].kind == Kind::Array;
            match node.kind {
                Kind::Element => path.extend(["/", node.local_name(), &told_by_oid(tree, id).unwrap_or_default()]),
                _ if is_item && is_tuple && node.parent <= 1 => path.push_str(&format!("[{}]", tree.rank(id).index)),
                _ if is_item => path.push_str("[*]"),
                _ => describe::push_named_step(&mut path, tree.format, node.local_name()),
            }
            open.push((id, path.len()));
            let (parent_path, value) = (&path[..start], value(tree, id));
            visit(Outlined { path: &path, parent_path, parent: node.parent, is_named: !is_item, value });
        }
    }
}

/// Clinical XML gives every value the same element name, and tells them apart by an attribute.
fn told_by_oid(tree: &Tree<'_>, id: NodeId) -> Option<String> {
    let oid =
        tree.attributes(id).find(|&it| tree.nodes[it].name.ends_with("OID")).filter(|_| !tree.is_container(id))?;
    Some(format!("[@{}='{}']", tree.nodes[oid].local_name(), Some(tree.value(oid)).filter(|it| !it.contains('\''))?))
}
