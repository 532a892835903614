//! Builds the tree from strict JSON, and the `Value` that JSONPath queries run on.

use std::borrow::Cow;

use jsonc_parser::{CollectOptions, ParseOptions, ast, common::Ranged};
use serde_json::Value;

use super::{
    bom_len, limits,
    tree::{Fault, Kind, NodeId, ROOT, Tree},
};

const STRICT: ParseOptions = ParseOptions {
    allow_comments: false,
    allow_loose_object_property_names: false,
    allow_trailing_commas: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub(super) fn read(tree: &mut Tree<'_>) -> Result<(), Fault> {
    let base = bom_len(tree.text);
    let json = &tree.text[base..];
    // Even at its strictest, the parser that gives ranges lets through raw control characters and Unicode spaces.
    serde_json::from_str::<serde::de::IgnoredAny>(json).map_err(|error| explain(json, base, &error))?;
    let parsed = jsonc_parser::parse_to_ast(json, &CollectOptions::default(), &STRICT).map_err(|error| {
        let offset = base + error.range().start;
        match error.kind() {
            jsonc_parser::errors::ParseErrorKind::NestingDepthExceeded => Fault::too_deep(offset),
            kind => Fault::new(offset, kind.to_string()),
        }
    })?;
    let value = parsed.value.ok_or_else(|| Fault::new(base, "there is no value"))?;
    add(tree, value, "".into(), ROOT, 1)
}

fn explain(json: &str, base: usize, error: &serde_json::Error) -> Fault {
    if error.is_eof() {
        return Fault::new(base + json.len(), "the text ends before the value is complete");
    }
    let line_start: usize = json.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
    Fault::new((base + line_start + error.column()).saturating_sub(1), cause)
}

fn add<'a>(
    tree: &mut Tree<'a>,
    value: ast::Value<'a>,
    name: Cow<'a, str>,
    parent: NodeId,
    depth: usize,
) -> Result<(), Fault> {
    let base = bom_len(tree.text);
    let (start, end) = (base + value.start(), base + value.end());
    let (kind, span) = match value {
        ast::Value::Object(_) | ast::Value::Array(_) if depth > limits::NESTING => return Err(Fault::too_deep(start)),
        ast::Value::Object(_) => (Kind::Object, start..end),
        ast::Value::Array(_) => (Kind::Array, start..end),
        ast::Value::StringLit(_) => (Kind::String, start + 1..end - 1),
        ast::Value::NumberLit(_) => (Kind::Number, start..end),
        ast::Value::BooleanLit(_) => (Kind::Boolean, start..end),
        ast::Value::NullKeyword(_) => (Kind::Null, start..end),
    };
    let id = tree.push(kind, name, parent, span);
    match value {
        ast::Value::Object(object) => {
            for member in object.properties {
                let name = match member.name {
                    ast::ObjectPropName::String(name) => name.value,
                    ast::ObjectPropName::Word(name) => name.value.into(),
                };
                add(tree, member.value, name, id, depth + 1)?;
            }
        }
        ast::Value::Array(array) => {
            for element in array.elements {
                add(tree, element, "".into(), id, depth + 1)?;
            }
        }
        _ => {}
    }
    tree.nodes[id].end = tree.nodes.len();
    Ok(())
}

/// The document as a query sees it. Of members that share a name, it holds the last.
#[derive(Debug)]
pub(super) struct View {
    pub value: Box<Value>,
    pub depth: usize,
    /// Sorted. A query returns references, and their addresses lead back to nodes without building a location for each.
    ids_by_address: Vec<(usize, NodeId)>,
}

impl View {
    pub fn of(tree: &Tree<'_>) -> Self {
        let value = Box::new(to_value(tree, ROOT));
        let (mut ids_by_address, mut depth) = (Vec::with_capacity(tree.nodes.len()), 0);
        let mut pending = vec![(&*value, ROOT, 1)];
        while let Some((value, id, level)) = pending.pop() {
            ids_by_address.push((address(value), id));
            depth = level.max(depth);
            match value {
                Value::Array(items) => {
                    pending.extend(items.iter().zip(tree.children(id)).map(|(item, id)| (item, id, level + 1)));
                }
                Value::Object(members) => {
                    let mut children: Vec<_> = tree.children(id).collect();
                    if children.len() > members.len() {
                        let mut seen = std::collections::HashSet::new();
                        children = children.into_iter().rev().filter(|&id| seen.insert(&tree.nodes[id].name)).collect();
                    }
                    pending.extend(children.into_iter().map(|id| (&members[&*tree.nodes[id].name], id, level + 1)));
                }
                _ => {}
            }
        }
        ids_by_address.sort_unstable();
        Self { value, depth, ids_by_address }
    }

    pub fn id_of(&self, value: &Value) -> Option<NodeId> {
        let found = self.ids_by_address.binary_search_by_key(&address(value), |&(address, _)| address);
        found.ok().map(|index| self.ids_by_address[index].1)
    }
}

fn address(value: &Value) -> usize {
    std::ptr::from_ref(value).addr()
}

fn to_value(tree: &Tree<'_>, id: NodeId) -> Value {
    let raw = tree.raw(id);
    match tree.nodes[id].kind {
        Kind::Object => tree.children(id).map(|id| (&*tree.nodes[id].name, to_value(tree, id))).collect(),
        Kind::Array => tree.children(id).map(|id| to_value(tree, id)).collect(),
        Kind::String => tree.value(id).into(),
        // Only a number beyond the range of a double fails to parse.
        Kind::Number => match raw.parse() {
            Ok(number) => Value::Number(number),
            Err(_) => if raw.starts_with('-') { f64::MIN } else { f64::MAX }.into(),
        },
        Kind::Boolean => (raw == "true").into(),
        _ => Value::Null,
    }
}
