//! The bytes that set or add a value in JSON.

use super::{Edit, EditError, ValueKind, splice::Splice};
use crate::{
    BOM, Format, SPACE, escape,
    tree::{Kind, NodeId, ROOT, Tree},
};

/// Indentation longer than this is not copied, so that an added member cannot double a document.
const LONGEST_INDENT: usize = 256;

pub(super) fn set<'e>(tree: &Tree<'_>, id: NodeId, edit: &'e Edit) -> Result<Option<Splice<'e>>, EditError> {
    let node = &tree.nodes[id];
    let kind = if node.kind == Kind::Null { chosen_kind(edit) } else { node.kind };
    if kind == node.kind && tree.value(id) == edit.value {
        return Ok(None);
    }
    let quotes = usize::from(node.kind == Kind::String);
    write(edit, kind, node.span.start - quotes..node.span.end + quotes, String::new()).map(Some)
}

/// Adds a member after the last one, spaced like the first.
pub(super) fn add<'e>(
    tree: &Tree<'_>,
    object: NodeId,
    name: &str,
    follows_addition: bool,
    edit: &'e Edit,
) -> Result<Splice<'e>, EditError> {
    let span = &tree.nodes[object].span;
    let inside = &tree.text[span.start + 1..span.end - 1];
    let at = span.start + 1 + inside.trim_end_matches(SPACE).len();
    let mut lead = String::from(if follows_addition { "," } else { "" });
    let mut colon = ":";
    if let Some(first) = tree.children(object).next() {
        let indent = &inside[..inside.len() - inside.trim_start_matches(SPACE).len()];
        let before_value = tree.text[..tree.nodes[first].span.start].trim_end_matches('"');
        colon = if before_value.ends_with(' ') { ": " } else { ":" };
        lead = format!(",{}", if (1..=LONGEST_INDENT).contains(&indent.len()) { indent } else { &colon[1..] });
    }
    write(edit, chosen_kind(edit), at..at, format!("{lead}{}{colon}", escape::json_string(name)))
}

fn write<'e>(edit: &'e Edit, kind: Kind, span: std::ops::Range<usize>, lead: String) -> Result<Splice<'e>, EditError> {
    let start = lead.len() as isize;
    if kind == Kind::String {
        return Ok(Splice::new(edit, span, lead + &escape::json_string(&edit.value)).reading_back(kind, start + 1));
    }
    if literal_kind(&edit.value) == Some(kind) {
        return Ok(Splice::new(edit, span, lead + &edit.value).reading_back(kind, start));
    }
    let expected = match kind {
        Kind::Number => "a JSON number",
        Kind::Boolean => "true or false",
        Kind::Array => "a JSON array",
        _ => "a JSON object",
    };
    Err(EditError::WrongType { path: edit.path.to_string(), expected, value: edit.value.clone() })
}

fn chosen_kind(edit: &Edit) -> Kind {
    match edit.kind {
        ValueKind::Keep => literal_kind(&edit.value).unwrap_or(Kind::String),
        ValueKind::Text => Kind::String,
        ValueKind::Number => Kind::Number,
        ValueKind::Boolean => Kind::Boolean,
    }
}

/// The type of a value that is JSON as it stands, with nothing around it.
fn literal_kind(value: &str) -> Option<Kind> {
    let is_bare = !value.starts_with(BOM) && value.trim_matches(SPACE) == value;
    is_bare.then(|| Tree::parse(value, Format::Json).ok()).flatten().map(|tree| tree.nodes[ROOT].kind)
}
