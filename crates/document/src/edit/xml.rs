//! The bytes that set or add a value in XML.

use std::ops::Range;

use super::{Edit, EditError, splice::Splice};
use crate::{
    SPACE,
    decode::Origin,
    escape::{self, CDATA_END, CDATA_START, XmlPlace},
    tree::{Kind, NodeId, Tree},
};

const SCHEMA_INSTANCE: &str = "http://www.w3.org/2001/XMLSchema-instance";

pub(super) fn set<'e>(tree: &Tree<'_>, id: NodeId, edit: &'e Edit) -> Result<Vec<Splice<'e>>, EditError> {
    if tree.is_container(id) {
        return Err(EditError::HoldsElements { path: edit.path.to_string() });
    }
    if tree.value(id) == edit.value {
        return Ok(Vec::new());
    }
    let node = &tree.nodes[id];
    let splice = match node.kind {
        Kind::Element => return set_content(tree, id, edit),
        Kind::Attribute => Splice::new(edit, node.span.clone(), escaped(tree, &edit.value, place_of(tree, id), edit)?),
        // An empty text node is no node at all, so there is nothing to read back.
        _ if edit.value.is_empty() => return Ok(vec![replace_run(tree, id, edit)?]),
        _ => replace_run(tree, id, edit)?,
    };
    Ok(vec![splice.reading_back(node.kind, 0)])
}

/// The value goes where the element's first text is. Comments and processing instructions stay.
fn set_content<'e>(tree: &Tree<'_>, id: NodeId, edit: &'e Edit) -> Result<Vec<Splice<'e>>, EditError> {
    let element = &tree.nodes[id];
    let start = element.span.start;
    let mut runs = tree.children(id).filter(|&child| tree.nodes[child].kind == Kind::Text);
    let first = match runs.next() {
        Some(run) => {
            let offset = start as isize - tree.nodes[run].span.start as isize;
            replace_run(tree, run, edit)?.reading_back(Kind::Element, offset)
        }
        None => {
            let text = escaped(tree, &edit.value, XmlPlace::Text, edit)?;
            if is_self_closing(tree, id) {
                Splice::new(edit, start..start + 1, format!(">{text}</{}", element.name)).reading_back(Kind::Element, 1)
            } else {
                Splice::new(edit, start..start, text).reading_back(Kind::Element, 0)
            }
        }
    };
    let removals = runs.map(|run| Splice::new(edit, tree.nodes[run].span.clone(), String::new()));
    Ok([first].into_iter().chain(removals).collect())
}

fn replace_run<'e>(tree: &Tree<'_>, run: NodeId, edit: &'e Edit) -> Result<Splice<'e>, EditError> {
    let text = if tree.raw(run).contains(CDATA_START) {
        format!("{CDATA_START}{}{CDATA_END}", escaped(tree, &edit.value, XmlPlace::Cdata, edit)?)
    } else {
        escaped(tree, &edit.value, XmlPlace::Text, edit)?
    };
    Ok(Splice::new(edit, tree.nodes[run].span.clone(), text))
}

/// Adds an attribute after the last one, in the same kind of quotes.
pub(super) fn add<'e>(tree: &Tree<'_>, id: NodeId, name: &str, edit: &'e Edit) -> Result<Splice<'e>, EditError> {
    if let Some((prefix, _)) = name.split_once(':')
        && !is_declared(tree, id, prefix)
    {
        return Err(EditError::UndeclaredPrefix { path: edit.path.to_string(), prefix: prefix.to_owned() });
    }
    // A name cannot be written with character references.
    if let Some(character) = name.chars().find(|character| tree.ascii_only && !character.is_ascii()) {
        return Err(EditError::IllegalCharacter { path: edit.path.to_string(), character });
    }
    let tag_end = tree.nodes[id].span.start - usize::from(!is_self_closing(tree, id));
    let before = tree.text[..tag_end].trim_end_matches(SPACE);
    let quote = if before.ends_with('\'') { '\'' } else { '"' };
    let opening = format!(" {name}={quote}");
    let text = format!("{opening}{}{quote}", escaped(tree, &edit.value, XmlPlace::Attribute { quote }, edit)?);
    Ok(Splice::new(edit, before.len()..before.len(), text).reading_back(Kind::Attribute, opening.len() as isize))
}

/// Escapes a replacement for part of a node's text, which may begin in a CDATA section and end outside it.
pub(super) fn escape_part(
    tree: &Tree<'_>,
    holder: NodeId,
    origin: &Origin,
    text: &str,
    edit: &Edit,
) -> Result<String, EditError> {
    let place = if origin.starts_in_cdata { XmlPlace::Cdata } else { place_of(tree, holder) };
    let switch = match (origin.starts_in_cdata, origin.ends_in_cdata) {
        (true, false) => CDATA_END,
        (false, true) => CDATA_START,
        _ => "",
    };
    Ok(escaped(tree, text, place, edit)? + switch)
}

fn escaped(tree: &Tree<'_>, text: &str, place: XmlPlace, edit: &Edit) -> Result<String, EditError> {
    escape::xml(text, place, tree.ascii_only)
        .map_err(|character| EditError::IllegalCharacter { path: edit.path.to_string(), character })
}

fn place_of(tree: &Tree<'_>, id: NodeId) -> XmlPlace {
    let node = &tree.nodes[id];
    match node.kind {
        Kind::Attribute => XmlPlace::Attribute { quote: tree.text.as_bytes()[node.span.end].into() },
        _ => XmlPlace::Text,
    }
}

pub(super) fn is_self_closing(tree: &Tree<'_>, id: NodeId) -> bool {
    tree.text[tree.nodes[id].span.end..].starts_with("/>")
}

pub(super) fn is_declared(tree: &Tree<'_>, id: NodeId, prefix: &str) -> bool {
    matches!(prefix, "xml" | "xmlns") || declaration(tree, id, prefix).is_some()
}

fn declaration(tree: &Tree<'_>, id: NodeId, prefix: &str) -> Option<NodeId> {
    let mut in_scope = tree.lineage(id).flat_map(|element| tree.attributes(element));
    in_scope.find(|&id| tree.nodes[id].name.strip_prefix("xmlns:") == Some(prefix))
}

/// The `xsi:nil="true"` of an element, under any prefix, and its bytes with the white space before it.
pub(super) fn nil_mark(tree: &Tree<'_>, id: NodeId) -> Option<(NodeId, Range<usize>)> {
    let mark = tree.attributes(id).find(|&attribute| {
        let prefix = tree.nodes[attribute].name.strip_suffix(":nil");
        let namespace = prefix.and_then(|prefix| declaration(tree, id, prefix));
        namespace.is_some_and(|namespace| tree.value(namespace) == SCHEMA_INSTANCE)
            && matches!(tree.value(attribute).trim(), "true" | "1")
    })?;
    let node = &tree.nodes[mark];
    let name_at = tree.text[..node.span.start].rfind(&*node.name)?;
    Some((mark, tree.text[..name_at].trim_end_matches(SPACE).len()..node.span.end + 1))
}
