//! The bytes that remove, add, rename or copy a node, laid out as its siblings are.

use std::collections::BTreeMap;

use super::{Edit, EditError, How, json, splice::Splice, xml};
use crate::tree::{Kind, NodeId, ROOT, Tree};
use crate::{Format, SPACE, escape};

/// The line end and indentation before `at`, if nothing else is on its line before it.
fn lead<'t>(tree: &Tree<'t>, at: usize) -> &'t str {
    let indented = tree.text[..at].trim_end_matches([' ', '\t']);
    let line_end = ["\r\n", "\n", "\r"].into_iter().find_map(|end| indented.strip_suffix(end));
    line_end.map_or("", |before| &tree.text[before.len()..at])
}

pub(super) fn removals<'e>(tree: &Tree<'_>, parent: NodeId, removed: &BTreeMap<NodeId, &'e Edit>) -> Vec<Splice<'e>> {
    let siblings: Vec<_> = tree.outers(parent).collect();
    let first_kept = siblings.iter().position(|(id, _)| !removed.contains_key(id));
    let removal = |(at, (id, outer)): (usize, &(NodeId, std::ops::Range<usize>))| {
        let edit = removed.get(id)?;
        let ends_line = || tree.text[outer.end..].trim_start_matches([' ', '\t']).starts_with(['\r', '\n']);
        let span = match tree.nodes[*id].kind {
            Kind::Element if ends_line() => outer.start - lead(tree, outer.start).len()..outer.end,
            Kind::Element | Kind::Text => outer.clone(),
            Kind::Attribute => tree.text[..outer.start].trim_end_matches(SPACE).len()..outer.end,
            _ if first_kept.is_some_and(|kept| at < kept) => outer.start..siblings[at + 1].1.start,
            _ if at == 0 => tree.nodes[parent].span.start + 1..outer.end,
            _ => siblings[at - 1].1.end..outer.end,
        };
        Some(Splice::new(edit, span, String::new()))
    };
    siblings.iter().enumerate().filter_map(removal).collect()
}

pub(super) fn splices<'e>(
    tree: &Tree<'_>,
    id: NodeId,
    edit: &'e Edit,
    follows_addition: bool,
) -> Result<Vec<Splice<'e>>, EditError> {
    // Markup cannot be written with character references.
    if let Some(character) = edit.value.chars().find(|character| tree.ascii_only && !character.is_ascii()) {
        return Err(EditError::IllegalCharacter { path: edit.path.to_string(), character });
    }
    let splices = match edit.how {
        How::Append if tree.format == Format::Xml => append_xml(tree, id, edit.value.trim_matches(SPACE)),
        How::Append => append_json(tree, id, edit.value.trim_matches(SPACE), follows_addition),
        How::Rename => rename(tree, id, &edit.value),
        _ => duplicate(tree, id),
    };
    let splices = splices.map_err(|why| EditError::unfit(edit, why))?;
    Ok(splices.into_iter().map(|(span, text)| Splice::new(edit, span, text)).collect())
}

type Replacements = Result<Vec<(std::ops::Range<usize>, String)>, &'static str>;

/// Gives the fragment's later lines the document's line ends and the indentation of its first.
fn indented(fragment: &str, lead: &str) -> String {
    let line_start = lead.trim_start_matches(',');
    if line_start.starts_with(['\r', '\n']) {
        fragment.lines().collect::<Vec<_>>().join(line_start)
    } else {
        fragment.into()
    }
}

fn append_xml(tree: &Tree<'_>, id: NodeId, fragment: &str) -> Replacements {
    let node = &tree.nodes[id];
    if node.kind != Kind::Element {
        return Err("only an element can be added to");
    }
    let wrapped = format!("<a>{fragment}</a>");
    let parsed = Tree::parse(&wrapped, Format::Xml).ok().filter(|_| fragment.starts_with('<'));
    let parsed = parsed.ok_or("what is added must be whole XML, such as <Note>text</Note>")?;
    let is_known = |(own, added): (NodeId, &crate::tree::Node<'_>)| {
        added
            .name
            .split_once(':')
            .is_none_or(|(prefix, _)| xml::is_declared(tree, id, prefix) || xml::is_declared(&parsed, own, prefix))
    };
    if !parsed.nodes.iter().enumerate().all(is_known) {
        return Err("what is added has a prefix that the document does not declare");
    }
    if xml::is_self_closing(tree, id) {
        return Ok(vec![(node.span.start..node.span.start + 1, format!(">{fragment}</{}", node.name))]);
    }
    let last = tree.outers(id).filter(|(child, _)| tree.nodes[*child].kind == Kind::Element).last();
    let lead = last.as_ref().map_or("", |(_, outer)| lead(tree, outer.start));
    let at = if last.is_some() { tree.text[..node.span.end].trim_end_matches(SPACE).len() } else { node.span.end };
    Ok(vec![(at..at, format!("{lead}{}", indented(fragment, lead)))])
}

fn append_json(tree: &Tree<'_>, id: NodeId, fragment: &str, follows_addition: bool) -> Replacements {
    match tree.nodes[id].kind {
        Kind::Array => {
            _ = json::literal_kind(fragment).ok_or("what is added must be a JSON value; put text in double quotes")?
        }
        Kind::Object => {
            let wrapped = format!("{{{fragment}}}");
            let added = Tree::parse(&wrapped, Format::Json).ok().filter(|added| added.nodes.len() > 1);
            let added = added.ok_or(r#"what is added to an object is written "name": value"#)?;
            if added.children(ROOT).any(|new| has_member(tree, id, &added.nodes[new].name)) {
                return Err("it has a member of that name already; change that one");
            }
        }
        _ => return Err("only an object or an array can be added to"),
    }
    let (at, lead, _) = json::place_for_last(tree, id, follows_addition);
    Ok(vec![(at..at, format!("{lead}{}", indented(fragment, &lead)))])
}

fn has_member(tree: &Tree<'_>, parent: NodeId, name: &str) -> bool {
    tree.children(parent).any(|child| tree.nodes[child].kind != Kind::Element && tree.nodes[child].name == name)
}

fn rename(tree: &Tree<'_>, id: NodeId, name: &str) -> Replacements {
    let (node, outer) = (&tree.nodes[id], tree.outer(id));
    // A name with no prefix stays in its namespace.
    let prefix = node.name.strip_suffix(node.local_name()).filter(|_| !name.contains(':')).unwrap_or_default();
    let (name, old) = (format!("{prefix}{name}"), node.name.len());
    let is_xml_name = name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || "_-.:".contains(c))
        && name.split_once(':').is_none_or(|(prefix, local)| !local.is_empty() && xml::is_declared(tree, id, prefix));
    match node.kind {
        Kind::Text | Kind::Document => Err("it has no name"),
        _ if tree.format == Format::Json && (id == ROOT || tree.nodes[node.parent].kind != Kind::Object) => {
            Err("it has no name")
        }
        _ if name == node.name => Ok(Vec::new()),
        Kind::Element | Kind::Attribute if !is_xml_name || node.declares_namespace() => {
            Err("XML does not allow that name here")
        }
        Kind::Element => {
            let starts =
                [outer.start + 1].into_iter().chain((!xml::is_self_closing(tree, id)).then_some(node.span.end + 2));
            Ok(starts.map(|at| (at..at + old, name.clone())).collect())
        }
        _ if has_member(tree, node.parent, &name) => Err("that name is taken; remove the other one first"),
        Kind::Attribute => Ok(vec![(outer.start..outer.start + old, name)]),
        _ => {
            let key = tree.text[..outer.end - tree.json(id).len()].trim_end_matches(SPACE).trim_end_matches(':');
            Ok(vec![(outer.start..key.trim_end_matches(SPACE).len(), escape::json_string(&name))])
        }
    }
}

fn duplicate(tree: &Tree<'_>, id: NodeId) -> Replacements {
    let (parent, outer) = (tree.nodes[tree.nodes[id].parent].kind, tree.outer(id));
    let comma = match (parent, tree.nodes[id].kind) {
        (Kind::Element, Kind::Element) => "",
        (Kind::Array, _) if id != ROOT => ",",
        _ => return Err("only an element or an item of a list can be copied"),
    };
    Ok(vec![(outer.end..outer.end, format!("{comma}{}{}", lead(tree, outer.start), &tree.text[outer.clone()]))])
}
