//! The bytes that set or add a value in JSON.

use super::{Edit, EditError, How, ValueKind, splice::Splice};
use crate::{
    BOM, Format, SPACE, escape,
    tree::{Kind, NodeId, ROOT, Tree},
};

/// Indentation longer than this is not copied, so that an added member cannot double a document.
const LONGEST_INDENT: usize = 256;

pub(super) fn set<'e>(tree: &Tree<'_>, id: NodeId, edit: &'e Edit) -> Result<Option<Splice<'e>>, EditError> {
    let node = &tree.nodes[id];
    if edit.how == How::SetJson && tree.json(id) == edit.value.trim_matches(SPACE) {
        return Ok(None);
    }
    let kind = if node.kind == Kind::Null { chosen_kind(edit) } else { node.kind };
    if edit.how == How::Set && kind == node.kind && tree.value(id) == edit.value {
        return Ok(None);
    }
    let quotes = usize::from(node.kind == Kind::String);
    write(edit, kind, node.span.start - quotes..node.span.end + quotes, String::new()).map(Some)
}

/// A JSON string's text, or a number's or a boolean's.
pub(super) fn as_text(edit: &Edit) -> Result<String, EditError> {
    let value = Tree::parse(&edit.value, Format::Json)
        .ok()
        .filter(|it| !it.is_container(ROOT) && it.nodes[ROOT].kind != Kind::Null);
    Ok(value
        .ok_or_else(|| EditError::unfit(edit, "XML holds only text here; give a text, a number, true or false"))?
        .value(ROOT)
        .into())
}

/// Adds a member after the last one, spaced like the first.
pub(super) fn add<'e>(
    tree: &Tree<'_>,
    object: NodeId,
    name: &str,
    follows_addition: bool,
    edit: &'e Edit,
) -> Result<Splice<'e>, EditError> {
    let (at, lead, colon) = place_for_last(tree, object, follows_addition);
    write(edit, chosen_kind(edit), at..at, format!("{lead}{}{colon}", escape::json_string(name)))
}

/// Where a last member or item goes, what comes before it, and how the object writes its colons.
pub(super) fn place_for_last(tree: &Tree<'_>, object: NodeId, follows_addition: bool) -> (usize, String, &'static str) {
    let span = &tree.nodes[object].span;
    let inside = &tree.text[span.start + 1..span.end - 1];
    let at = span.start + 1 + inside.trim_end_matches(SPACE).len();
    let mut lead = String::from(if follows_addition { "," } else { "" });
    let mut colon = ":";
    if let Some(first) = tree.children(object).next() {
        let indent = &inside[..inside.len() - inside.trim_start_matches(SPACE).len()];
        let before_value = tree.text[..tree.nodes[first].span.start].trim_end_matches('"');
        let is_spaced =
            if tree.nodes[object].kind == Kind::Array { inside.contains(", ") } else { before_value.ends_with(' ') };
        colon = if is_spaced { ": " } else { ":" };
        lead = format!(",{}", if (1..=LONGEST_INDENT).contains(&indent.len()) { indent } else { &colon[1..] });
    }
    (at, lead, colon)
}

fn write<'e>(edit: &'e Edit, kind: Kind, span: std::ops::Range<usize>, lead: String) -> Result<Splice<'e>, EditError> {
    if edit.how == How::SetJson {
        let value = edit.value.trim_matches(SPACE);
        literal_kind(value)
            .ok_or_else(|| EditError::unfit(edit, "the value is not JSON; put text in double quotes"))?;
        return Ok(Splice::new(edit, span, lead + value));
    }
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
pub(super) fn literal_kind(value: &str) -> Option<Kind> {
    let is_bare = !value.starts_with(BOM) && value.trim_matches(SPACE) == value;
    is_bare.then(|| Tree::parse(value, Format::Json).ok()).flatten().map(|tree| tree.nodes[ROOT].kind)
}
