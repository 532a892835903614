//! A person's edit, held to the record's policy and field types.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use crate::action::command::{NewValue, Place, Setting};
use crate::config::{EditPolicy, Field, Policy};
use crate::record::{FieldChange, Fields};
use crate::text::{clip, suggestion};
use crate::wire::message::check_body;
use nixie_document::{Document, Edit, How, Path, ValueKind};

const MAX_SETTINGS: usize = 100;
const MAX_SHOWN_BYTES: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repaired {
    pub body: String,
    pub changes: Vec<FieldChange>,
    pub fields: Fields,
}

/// Sets fields and paths in `body`.
pub fn set(body: &str, settings: &[Setting], all_matches: bool, rules: Policy) -> Result<Repaired, String> {
    forbid_if(rules.edit == EditPolicy::None, NO_EDITS)?;
    forbid_if(settings.len() > MAX_SETTINGS, "one repair sets at most 100 values; replace the whole body instead")?;
    let before = Document::parse(body).map_err(|malformed| {
        let advice = if rules.edit == EditPolicy::Any { "replace the whole body instead" } else { FIELDS_ONLY };
        format!("no field can be set, because the document cannot be read ({malformed}); {advice}")
    })?;
    let mut edits = Vec::new();
    let mut changes = Vec::new();
    for setting in settings {
        let (path, field) = match &setting.place {
            Place::Field(name) => named(name, rules.fields).map(|field| (&field.path, Some(field)))?,
            Place::Path(path) => (path, field_at(&before, path, rules.fields)),
        };
        if let Some(field) = field {
            forbid_if(field.read_only, &read_only(field))?;
            if matches!(setting.to, NewValue::Set { .. } | NewValue::Replace { .. }) {
                field.check(setting.value())?;
            }
        }
        forbid_if(field.is_none() && rules.edit == EditPolicy::Fields, FIELDS_ONLY)?;
        let kind = field.map_or(ValueKind::Keep, Field::value_kind);
        let name = field.map_or_else(|| path.to_string(), |field| field.name.clone());
        let (value, mut old) = (setting.value(), before.values(path));
        let (all_matches, only) = match &setting.to {
            NewValue::Compute { expression } => {
                edits.extend(super::compute::edits(&before, body, path, expression, rules.fields)?);
                continue;
            }
            NewValue::Reshape { how, text } => {
                forbid_if(*how != How::SetJson && rules.edit == EditPolicy::Fields, FIELDS_ONLY)?;
                edits.push(Edit { how: *how, all_matches, ..Edit::new(path.clone(), text) });
                continue;
            }
            NewValue::Set { all_matches: own, .. } => (all_matches || *own, None),
            NewValue::Replace { old: only, .. } => {
                old.retain(|value| value == only);
                forbid_if(old.is_empty(), &format!("{name} is nowhere \"{}\" in this message", clip(only, 60)))?;
                (true, Some(only.clone()))
            }
        };
        edits.push(Edit { path: path.clone(), value: value.into(), kind, all_matches, only, how: How::Set });
        if old.is_empty() || old.iter().any(|old| old != value) {
            changes.push(FieldChange { field: name, before: shown(&old), after: shown(&[value]) });
        }
    }
    let after = before.apply(&edits).map_err(|error| error.to_string())?;
    // A path can reach a field without naming it, by setting something that contains it.
    let mut repaired = checked(Some(&before), after, rules.fields)?;
    let only_sets = settings.iter().all(|it| matches!(it.to, NewValue::Set { .. } | NewValue::Replace { .. }));
    repaired.changes.retain(|found| !only_sets && changes.iter().all(|named| named.field != found.field));
    repaired.changes.splice(..0, changes);
    Ok(repaired)
}

/// Puts `new_body` in place of `body`.
pub fn replace(body: &str, new_body: String, rules: Policy) -> Result<Repaired, String> {
    forbid_if(rules.edit == EditPolicy::None, NO_EDITS)?;
    forbid_if(rules.edit == EditPolicy::Fields, FIELDS_ONLY)?;
    checked(Document::parse(body).ok().as_ref(), new_body, rules.fields)
}

/// The named fields whose values differ, whatever the policy allows.
pub fn field_changes(before: &str, after: &str, fields: &[Field]) -> Vec<FieldChange> {
    let [before, after] = [before, after].map(|text| Document::parse(text).ok());
    let change = |field: &Field| {
        let [old, new] = [&before, &after].map(|it| it.as_ref().map(|it| it.values(&field.path)).unwrap_or_default());
        (old != new).then(|| change_of(field, &old, &new))
    };
    fields.iter().filter_map(change).collect()
}

/// Of a field in several places, only those that differ.
fn change_of(field: &Field, old: &[String], new: &[String]) -> FieldChange {
    let (old, new): (Vec<_>, Vec<_>) = match old.len() == new.len() {
        true => old.iter().zip(new).filter(|(old, new)| old != new).unzip(),
        false => (surplus(old, new), surplus(new, old)),
    };
    FieldChange { field: field.name.clone(), before: shown(&old), after: shown(&new) }
}

/// What `values` has more of than `others`.
fn surplus<'a>(values: &'a [String], others: &[String]) -> Vec<&'a String> {
    let mut counts: HashMap<_, isize> = HashMap::new();
    others.iter().for_each(|value| *counts.entry(value.as_str()).or_default() += 1);
    values
        .iter()
        .filter(|value| *counts.entry(value.as_str()).and_modify(|left| *left -= 1).or_insert(-1) < 0)
        .collect()
}

const NO_EDITS: &str = "the config allows no edits to this message; resend it unchanged or archive it";
const FIELDS_ONLY: &str = "the config allows edits only to this message's named fields";

fn forbid_if(forbidden: bool, why: &str) -> Result<(), String> {
    if forbidden { Err(why.into()) } else { Ok(()) }
}

fn read_only(field: &Field) -> String {
    format!("{} is read-only; leave it as it is", field.label())
}

fn checked(before: Option<&Document>, body: String, fields: &[Field]) -> Result<Repaired, String> {
    let (changes, fields) = match (Document::parse(&body), before) {
        (Ok(after), _) => (changed_fields(before, &after, fields)?, Fields::within(&after, fields)),
        (Err(malformed), Some(_)) => return Err(format!("the edit breaks the document: {malformed}")),
        (Err(_), None) => Default::default(),
    };
    check_body(&body).map_err(|why| format!("the edited message cannot be sent: {why}"))?;
    Ok(Repaired { body, changes, fields })
}

pub(super) fn named<'a>(name: &str, fields: &'a [Field]) -> Result<&'a Field, String> {
    let is_it = |field: &&Field| field.name.eq_ignore_ascii_case(name) || field.label().eq_ignore_ascii_case(name);
    fields.iter().find(is_it).ok_or_else(|| {
        let names: Vec<_> = fields.iter().map(|field| field.name.as_str()).collect();
        format!("this message has no field `{}`; {}", clip(name, 80), suggestion(name, &names))
    })
}

/// The field that `path` picks places of, and nothing else. This is how one match of an ambiguous field is named.
fn field_at<'a>(document: &Document, path: &Path, fields: &'a [Field]) -> Option<&'a Field> {
    let places = |path: &Path| -> HashSet<(Range<usize>, String)> {
        document.select(path).unwrap_or_default().into_iter().map(|found| (found.span, found.path)).collect()
    };
    if let Some(field) = fields.iter().find(|field| field.path == *path) {
        return Some(field);
    }
    let picked = (!fields.is_empty()).then(|| places(path)).filter(|picked| !picked.is_empty())?;
    fields.iter().find(|field| picked.is_subset(&places(&field.path)))
}

/// The fields whose values differ, if each was free to change and its new values fit.
fn changed_fields(before: Option<&Document>, after: &Document, fields: &[Field]) -> Result<Vec<FieldChange>, String> {
    let mut changes = Vec::new();
    for field in fields {
        let old = before.map(|before| before.values(&field.path)).unwrap_or_default();
        let new = after.values(&field.path);
        if old == new {
            continue;
        }
        forbid_if(field.read_only && before.is_some(), &read_only(field))?;
        let known: BTreeSet<_> = old.iter().collect();
        new.iter().filter(|value| !known.contains(value)).try_for_each(|value| field.check(value))?;
        changes.push(change_of(field, &old, &new));
    }
    Ok(changes)
}

fn shown(values: &[impl AsRef<str>]) -> String {
    let mut first: Vec<_> =
        values.iter().take(MAX_SHOWN_BYTES).map(|value| clip(value.as_ref(), MAX_SHOWN_BYTES)).collect();
    first.dedup();
    clip(&first.join(", "), MAX_SHOWN_BYTES).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    const BODY: &str = "<a study='S1'><g n='1'/><g n='2'/><note>x</note></a>";

    fn with_rules<T>(edit: &str, run: impl Fn(Policy) -> T) -> T {
        let config = Config::parse(&format!(
            r#"[routes.r]
            types = ["T"]
            url = "http://x/"
            edit = "{edit}"
            fields = [
              {{ name = "number", path = "//g/@n", type = "integer" }},
              {{ name = "study", path = "/a/@study", read_only = true }}]"#
        ));
        run(config.unwrap().routes["r"].policy())
    }

    fn set_one(edit: &str, place: &str, value: &str) -> Result<String, String> {
        let place = place.parse().map_or_else(|_| Place::Field(place.into()), Place::Path);
        let settings = [Setting::new(place, value)];
        with_rules(edit, |rules| set(BODY, &settings, false, rules)).map(|repaired| repaired.body)
    }

    #[test]
    fn an_exact_path_picks_one_match_of_a_field_and_keeps_its_type() {
        assert!(set_one("fields", "number", "9").unwrap_err().contains("g[2]"));
        assert_eq!(set_one("fields", "/a/g[2]/@n", "9").unwrap(), BODY.replace("'2'", "'9'"));
        assert!(set_one("any", "/a/g[2]/@n", "nine").unwrap_err().contains("whole number"));
    }

    #[test]
    fn each_setting_says_for_itself_which_of_several_places_it_changes() {
        let body = "<a><g n='1' k='x'/><g n='2' k='y'/><g n='1' k='z'/></a>";
        let run = |settings: &[Setting]| with_rules("any", |rules| set(body, settings, false, rules)).map(|it| it.body);
        let (number, key) = (Place::Field("number".into()), Place::parse("//@k").unwrap());
        assert_eq!(run(&[Setting::replacing(number.clone(), "1", "9")]), Ok(body.replace('1', "9")));
        assert!(run(&[Setting::replacing(number.clone(), "7", "9")]).unwrap_err().contains("nowhere \"7\""));
        let refusal = run(&[Setting::everywhere(number, "9"), Setting::new(key, "w")]).unwrap_err();
        assert!(refusal.starts_with("//@k matches 3 places"), "{refusal}");
    }

    #[test]
    fn the_policy_holds_for_every_way_of_editing() {
        assert_eq!(set_one("any", "/a/note", "y").unwrap(), BODY.replace(">x<", ">y<"));
        assert_eq!(set_one("fields", "/a/note", "y").unwrap_err(), FIELDS_ONLY);
        assert_eq!(set_one("none", "/a/g[1]/@n", "9").unwrap_err(), NO_EDITS);
        assert_eq!(with_rules("fields", |rules| replace(BODY, "<a/>".into(), rules)).unwrap_err(), FIELDS_ONLY);
        assert!(set_one("any", "numbr", "9").unwrap_err().ends_with("did you mean `number`?"));
    }

    #[test]
    fn a_whole_body_cannot_get_round_the_fields() {
        let whole = |new: String| with_rules("any", |rules| replace(BODY, new.clone(), rules));
        assert!(whole(BODY.replace("S1", "S2")).unwrap_err().contains("read-only"));
        assert!(whole(BODY.replace("'2'", "'two'")).unwrap_err().contains("whole number"));
        assert!(whole(BODY.replace("</a>", "")).unwrap_err().contains("breaks the document"));
        let changed = whole(BODY.replace("'2'", "'3'")).unwrap().changes;
        assert_eq!(changed, [FieldChange { field: "number".into(), before: "2".into(), after: "3".into() }]);
    }
}
