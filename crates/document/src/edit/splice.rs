//! Puts replacements into a text, then parses the result to see that each value reads back.

use std::{collections::BTreeMap, ops::Range};

use super::{Edit, EditError};
use crate::clip;
use crate::tree::{Kind, Tree};

pub(super) struct Splice<'e> {
    pub edit: &'e Edit,
    pub span: Range<usize>,
    pub text: String,
    pub expected: Option<Expected>,
}

/// A node that the edited document must have.
pub(super) struct Expected {
    pub kind: Kind,
    /// Where its value starts, counted from the start of the splice.
    pub offset: isize,
    pub value: String,
}

impl<'e> Splice<'e> {
    pub fn new(edit: &'e Edit, span: Range<usize>, text: String) -> Self {
        Self { edit, span, text, expected: None }
    }

    /// The same, as part of another edit.
    pub fn of<'o>(self, edit: &'o Edit) -> Splice<'o> {
        Splice { edit, span: self.span, text: self.text, expected: self.expected }
    }

    /// Expects the edit's value in a node that starts `offset` bytes into the replacement.
    pub fn reading_back(self, kind: Kind, offset: isize) -> Self {
        Self { expected: Some(Expected { kind, offset, value: self.edit.value.clone() }), ..self }
    }
}

/// Takes splices in document order.
pub(super) fn perform(tree: &Tree<'_>, splices: &[Splice<'_>]) -> Result<String, EditError> {
    if splices.is_empty() {
        return Ok(tree.text.to_owned());
    }
    if let Some([first, second]) = splices.windows(2).find(|pair| pair[1].span.start < pair[0].span.end) {
        return Err(EditError::overlap(first.edit, second.edit));
    }
    let (mut edited, mut copied, mut awaited) = (String::with_capacity(tree.text.len()), 0, BTreeMap::new());
    for splice in splices {
        edited.push_str(&tree.text[copied..splice.span.start]);
        if let Some(expected) = &splice.expected {
            awaited
                .insert((edited.len().saturating_add_signed(expected.offset), expected.kind), (expected, splice.edit));
        }
        edited.push_str(&splice.text);
        copied = splice.span.end;
    }
    edited.push_str(&tree.text[copied..]);

    let reread =
        Tree::parse(&edited, tree.format).map_err(|cause| EditError::NotReadBack { cause: cause.to_string() })?;
    for (id, node) in reread.nodes.iter().enumerate() {
        let key = (node.span.start, node.kind);
        if awaited.get(&key).is_some_and(|(expected, _)| reread.value(id) == expected.value) {
            awaited.remove(&key);
        }
    }
    match awaited.pop_first() {
        Some((_, (_, edit))) => Err(EditError::NotReadBack { cause: format!("at {}", clip(edit.path.as_str(), 400)) }),
        None => Ok(edited),
    }
}
