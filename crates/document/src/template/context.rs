//! The message as template values.

use std::sync::Arc;

use indexmap::IndexMap;
use minijinja::{
    Value,
    value::{Enumerator, Object},
};

use super::{TemplateError, number};
use crate::{
    Format,
    tree::{Kind, NodeId, ROOT, Tree},
};

pub(super) fn parse(json: &str) -> Result<Value, TemplateError> {
    let needs_object =
        |found: String| TemplateError::new(format!("the message must be a JSON object, but it is {found}"));
    let tree = match Format::of(json) {
        Format::Json => Tree::parse(json, Format::Json).map_err(|cause| needs_object(cause.to_string()))?,
        other => return Err(needs_object(other.to_string())),
    };
    match tree.nodes[ROOT].kind {
        Kind::Object => Ok(to_value(&tree, ROOT)),
        _ => Err(needs_object("an array".to_owned())),
    }
}

fn to_value(tree: &Tree<'_>, id: NodeId) -> Value {
    match tree.nodes[id].kind {
        Kind::Object => {
            let members = tree.children(id).map(|id| (Value::from(&*tree.nodes[id].name), to_value(tree, id)));
            Value::from_object(Members(members.collect()))
        }
        Kind::Array => tree.children(id).map(|id| to_value(tree, id)).collect(),
        Kind::String => Value::from(&*tree.value(id)),
        Kind::Number => number::from_digits(tree.raw(id)),
        Kind::Boolean => Value::from(tree.raw(id) == "true"),
        _ => Value::from(()),
    }
}

/// An object that keeps the order of its members, which Jinja's own maps do not.
#[derive(Debug)]
struct Members(IndexMap<Value, Value>);

impl Object for Members {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.0.get(key).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.0.keys().cloned().collect())
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(self.0.len())
    }
}
