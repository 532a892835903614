//! Works out the splices for one document, and for the documents held in its strings.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{
    Edit, EditError, How, json, reshape,
    splice::{self, Expected, Splice},
    xml,
};
use crate::{
    Format, describe, escape,
    path::Stage,
    select::{self, Aim, Budget, Held},
    tree::{Kind, NodeId, ROOT, Tree},
};

/// An edit, with the stages of its path that are still to be followed.
#[derive(Clone, Copy)]
pub(super) struct Request<'e> {
    pub edit: &'e Edit,
    pub stages: &'e [Stage],
    pub aim: Aim,
}

/// Returns the splices in document order.
pub(super) fn splices<'e>(
    tree: &Tree<'_>,
    requests: &[Request<'e>],
    budget: &mut Budget,
) -> Result<Vec<Splice<'e>>, EditError> {
    let mut plan = Plan {
        tree,
        splices: Vec::new(),
        set: BTreeMap::new(),
        added: HashMap::new(),
        grown: HashSet::new(),
        removed: BTreeMap::new(),
    };
    let mut inner_requests: BTreeMap<NodeId, Vec<Request<'e>>> = BTreeMap::new();
    let mut entered = Vec::new();
    for &request in requests {
        let Request { edit, stages, aim } = request;
        let over_budget = |cause| EditError::select(edit, cause);
        let mut found = select::find(tree, stages, aim, budget).map_err(over_budget)?;
        found.sort_unstable();
        found.dedup();
        refuse_duplicate_members(tree, request, &found)?;
        for id in found {
            let planned = plan.splices.len();
            match (stages, stages[0].addable_name()) {
                ([_], Some(name)) if aim == Aim::Absent => {
                    plan.add(id, name, edit)?;
                    entered.extend((tree.format == Format::Json).then_some((id, edit)));
                }
                ([_], _) if edit.only.as_ref().is_some_and(|only| tree.value(id) != *only) => {}
                ([_], _) if matches!(edit.how, How::Append | How::Rename | How::Duplicate) => {
                    let follows_addition = edit.how == How::Append && !plan.grown.insert(id);
                    plan.splices.extend(reshape::splices(tree, id, edit, follows_addition)?);
                    entered.push((id, edit));
                }
                ([_], _) => plan.set(id, edit)?,
                _ => inner_requests.entry(id).or_default().push(Request { stages: &stages[1..], ..request }),
            }
            budget
                .produce(plan.splices[planned..].iter().map(|splice| splice.text.len()).sum())
                .map_err(over_budget)?;
        }
    }
    for (holder, requests) in inner_requests {
        for format in [Format::Xml, Format::Json] {
            let requests: Vec<_> =
                requests.iter().copied().filter(|inner| inner.stages[0].format() == format).collect();
            if let Some(first) = requests.first()
                && let Some(held) = Held::open(tree, holder, format)
            {
                entered.push((holder, first.edit));
                plan.edit_held(&held, &requests, budget)?;
            }
        }
    }
    plan.refuse_overlaps(&entered)?;
    plan.remove_nil_marks();
    for (parent, removed) in &plan.removed {
        plan.splices.extend(reshape::removals(tree, *parent, removed));
    }
    plan.splices.sort_by_key(|splice| (splice.span.start, splice.span.end));
    Ok(plan.splices)
}

/// Queries see only the last of two members with one name, while the service may read the first.
fn refuse_duplicate_members(tree: &Tree<'_>, request: Request<'_>, found: &[NodeId]) -> Result<(), EditError> {
    let is_member = |&id: &NodeId| id != ROOT && tree.nodes[tree.nodes[id].parent].kind == Kind::Object;
    let duplicate = if request.stages[0].searches_json() {
        (0..tree.nodes.len()).filter(is_member).find(|&id| tree.rank(id).has_namesakes)
    } else {
        found.iter().flat_map(|&id| tree.lineage(id)).filter(is_member).find(|&id| {
            let member = &tree.nodes[id];
            tree.children(member.parent).any(|sibling| sibling != id && tree.nodes[sibling].name == member.name)
        })
    };
    duplicate.map_or(Ok(()), |id| {
        Err(EditError::DuplicateMember { path: request.edit.path.to_string(), member: describe::exact_path(tree, id) })
    })
}

struct Plan<'t, 'e> {
    tree: &'t Tree<'t>,
    splices: Vec<Splice<'e>>,
    set: BTreeMap<NodeId, &'e Edit>,
    added: HashMap<(NodeId, &'e str), &'e Edit>,
    /// Objects that have been given a member, so that the next one needs a comma.
    grown: HashSet<NodeId>,
    /// By parent, since which separator goes depends on which siblings stay.
    removed: BTreeMap<NodeId, BTreeMap<NodeId, &'e Edit>>,
}

impl<'e> Plan<'_, 'e> {
    fn set(&mut self, id: NodeId, edit: &'e Edit) -> Result<(), EditError> {
        if let Some(earlier) = self.set.insert(id, edit) {
            return Err(EditError::overlap(earlier, edit));
        }
        match self.tree.format {
            _ if edit.how == How::Remove => {
                let (node, parent) = (&self.tree.nodes[id], self.tree.nodes[id].parent);
                if id == ROOT || self.tree.nodes[parent].kind == Kind::Document || node.declares_namespace() {
                    return Err(EditError::unfit(
                        edit,
                        "the document cannot do without this; remove something inside it",
                    ));
                }
                self.removed.entry(parent).or_default().insert(id, edit);
            }
            Format::Xml if edit.how == How::SetJson => {
                let as_text = Edit { value: json::as_text(edit)?, how: How::Set, ..edit.clone() };
                self.splices.extend(xml::set(self.tree, id, &as_text)?.into_iter().map(|splice| splice.of(edit)));
            }
            Format::Xml => self.splices.extend(xml::set(self.tree, id, edit)?),
            _ => self.splices.extend(json::set(self.tree, id, edit)?),
        }
        Ok(())
    }

    fn add(&mut self, parent: NodeId, name: &'e str, edit: &'e Edit) -> Result<(), EditError> {
        if let Some(earlier) = self.added.insert((parent, name), edit) {
            return Err(EditError::overlap(earlier, edit));
        }
        self.splices.push(match self.tree.format {
            Format::Xml if edit.how == How::SetJson => return Err(EditError::NoMatch { path: edit.path.to_string() }),
            Format::Xml => xml::add(self.tree, parent, name, edit)?,
            _ => json::add(self.tree, parent, name, !self.grown.insert(parent), edit)?,
        });
        Ok(())
    }

    /// Carries the inner document's splices outward, so that the rest of the holder keeps the escapes it had.
    fn edit_held(&mut self, held: &Held, requests: &[Request<'e>], budget: &mut Budget) -> Result<(), EditError> {
        let inner = held.parse(self.tree).map_err(|cause| EditError::select(requests[0].edit, cause))?;
        let inner_splices = splices(&inner, requests, budget)?;
        let edited = splice::perform(&inner, &inner_splices)?;
        let holder = &self.tree.nodes[held.holder];
        let mut whole_value = Some(format!("{}{edited}", &held.decoded.text[..held.indent]));
        for Splice { edit, span, text, .. } in inner_splices {
            let origin = held.origin(span);
            let text = match holder.kind {
                Kind::String => escape::json_text(&text),
                _ => xml::escape_part(self.tree, held.holder, &origin, &text, edit)?,
            };
            let offset = holder.span.start as isize - origin.span.start as isize;
            let expected = whole_value.take().map(|value| Expected { kind: holder.kind, offset, value });
            self.splices.push(Splice { edit, span: origin.span, text, expected });
        }
        Ok(())
    }

    /// An element that is marked nil and has a value is invalid, and most readers ignore the value.
    fn remove_nil_marks(&mut self) {
        for (&id, edit) in self.set.iter().filter(|(_, edit)| !edit.value.is_empty() && edit.how != How::Remove) {
            let mark = xml::nil_mark(self.tree, id).filter(|(mark, _)| !self.set.contains_key(mark));
            self.splices.extend(mark.map(|(_, span)| Splice::new(edit, span, String::new())));
        }
    }

    /// `entered` are the nodes that an edit changes from within. Even an edit that changes nothing claims its node.
    fn refuse_overlaps(&self, entered: &[(NodeId, &Edit)]) -> Result<(), EditError> {
        let set = self.set.iter().map(|(&id, &edit)| (id, edit, 1));
        for (id, edit, own) in set.chain(entered.iter().map(|&(id, edit)| (id, edit, 0))) {
            // An attribute lies outside the content of its element.
            let covers = |outer: NodeId, edit: &&&Edit| {
                self.tree.nodes[id].kind != Kind::Attribute || outer == id || edit.how == How::Remove
            };
            let own =
                own + usize::from(edit.how == How::Rename && self.set.get(&id).is_some_and(|it| it.how != How::Remove));
            if let Some(outer) =
                self.tree.lineage(id).skip(own).find_map(|id| self.set.get(&id).filter(|it| covers(id, it)))
            {
                return Err(EditError::overlap(outer, edit));
            }
        }
        Ok(())
    }
}
