//! Edits of a dead letter's SQS attributes.

use std::collections::BTreeSet;

use super::command::Resend;
use crate::config::{EditPolicy, Policy};
use crate::record::FieldChange;
use crate::text::clip;
use crate::wire::content::Bytes;
use crate::wire::message::{Attribute, Attributes};

/// An attribute that is there keeps its type.
pub(super) fn edited(
    edit: &Resend,
    start: &Attributes,
    is_dead_letter: bool,
    policy: Policy,
) -> Result<Attributes, String> {
    let mut attributes = start.clone();
    for (name, value) in &edit.attributes {
        let is_reserved = ["aws.", "amazon."].iter().any(|start| name.to_ascii_lowercase().starts_with(start));
        let is_legal = name.len() <= 256
            && name
                .split('.')
                .all(|part| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)));
        let is_number = attributes.get(name).is_some_and(|it| it.data_type.starts_with("Number"));
        match value {
            _ if !is_dead_letter => return Err("only a dead letter's attributes go with it; edit the document".into()),
            _ if policy.edit != EditPolicy::Any => {
                return Err("the config allows no edits to this message's attributes".into());
            }
            None => _ = attributes.remove(name).ok_or_else(|| format!("it has no attribute {}", clip(name, 80)))?,
            Some(_) if is_reserved || !is_legal => {
                return Err(format!("SQS does not allow an attribute named {}", clip(name, 80)));
            }
            Some(value) if is_number && !value.parse::<f64>().is_ok_and(f64::is_finite) => {
                return Err(format!("the attribute {name} takes a number"));
            }
            Some(value) => {
                attributes.entry(name.clone()).or_insert(Attribute::string("")).value = Bytes(value.clone().into())
            }
        }
    }
    Ok(attributes)
}

pub fn attribute_changes(before: &Attributes, after: &Attributes) -> Vec<FieldChange> {
    let names = before.keys().chain(after.keys()).filter(|name| before.get(*name) != after.get(*name));
    let change = |name: &String| {
        let [before, after] =
            [before, after].map(|all| clip(&all.get(name).map(Attribute::display).unwrap_or_default(), 200).into());
        FieldChange { field: format!("attribute {name}"), before, after }
    };
    names.collect::<BTreeSet<_>>().into_iter().map(change).collect()
}
