//! Edits of a place that the person points at in the document, for one record or for its whole cause.

use nixie_core::action::command::{Action, NewValue, Place, Resend, Setting};
use nixie_core::query::group::GroupKey;
use nixie_document::{Document, Format, How};

use super::entry::{Reach, showing_label};
use super::{Entry, Form};
use crate::app::{Selection, Shared, Tone};
use crate::dialogs::confirm::Confirm;
use crate::present::words;
use nixie_core::config::{EditPolicy, Field};

impl Form {
    /// `false` if there is nothing to edit there.
    pub(super) fn edit_node(&mut self, how: How, offset: usize) -> bool {
        let Some(document) =
            Document::parse(&self.full.body).ok().filter(|_| !self.from_original && self.whole.is_none())
        else {
            return false;
        };
        let (node, format) = (document.node_at(offset), document.format());
        let entries: Vec<_> = match how {
            How::Remove | How::Duplicate => {
                let setting = Place::parse(&node.path).map(|place| Setting::reshaping(place, how, ""));
                self.reshapes.extend(setting.ok().filter(|setting| !self.reshapes.contains(setting)));
                Vec::new()
            }
            How::Append => {
                let example =
                    if format == Format::Xml { "such as <Note>text</Note>" } else { r#"a value, or "name": value"# };
                Vec::from_iter(Entry::unnamed("Add", &node.container, Reach::Shape(how), example, ""))
            }
            How::Rename => {
                Vec::from_iter(Entry::unnamed("New name", &node.path, Reach::Shape(how), &node.row, &node.name))
            }
            How::Set | How::SetJson if node.values.is_empty() => return false,
            How::Set | How::SetJson => node
                .values
                .iter()
                .filter_map(|it| Entry::unnamed(&it.context, &it.path, Reach::One, "", &it.value))
                .collect(),
        };
        // Ids come first on a line, and are seldom what is wrong.
        let is_data = |entry: &&Entry| !entry.field.label().to_lowercase().ends_with("id");
        let first = entries.iter().find(is_data).or(entries.first()).cloned();
        self.entries.retain(|entry| entry.setting().is_some());
        entries.into_iter().for_each(|entry| self.pick(entry));
        match first {
            Some(entry) => self.pick(entry),
            None => self.focus = self.row_count() - 1,
        }
        self.named = self.named.min(self.entries.len().saturating_sub(1));
        self.check();
        true
    }

    /// Starts on the place that the records were chosen by.
    pub(super) fn edit_place(&mut self, place: &str, value: Option<&str>) {
        let is_it = |field: &Field| field.name.eq_ignore_ascii_case(place) || field.path.as_str() == place;
        if let Some(row) = self.entries.iter().position(|entry| is_it(&entry.field)) {
            return self.focus = row;
        }
        let (Ok(path), EditPolicy::Any) = (place.parse(), self.rules().edit) else { return };
        let found = Document::parse(self.start()).map(|it| it.typed_values(&path).len()).unwrap_or(0);
        // One value for every row would overwrite the rows that are right.
        let (reach, context) = match value {
            Some(value) => (Some(Reach::Showing(value.into())), format!("{place}, {}", showing_label(value))),
            None => ((!place.contains("[*]") && found < 2).then_some(Reach::One), place.into()),
        };
        let set = reach.and_then(|reach| Entry::unnamed("Set to", place, reach, &context, ""));
        let example = format!("each {place}, such as value|int, value|abs or value|upper");
        let computed = Entry::unnamed("Compute", place, Reach::Computed, &example, "").filter(|_| found > 0);
        self.focus = 0;
        self.entries.splice(..0, set.into_iter().chain(computed));
    }

    pub(super) fn widen(&mut self, shared: &mut Shared) {
        if let Some((obstacle, row)) =
            self.obstacle().filter(|(_, row)| *row + 1 < self.row_count() || self.changes.is_err())
        {
            self.focus_on(row);
            return shared.notify(Tone::Advice, words::sentence(&obstacle));
        }
        let Some(set) = self.resend().set.into_iter().map(|it| self.for_any_record(it)).collect() else {
            return shared.notify(
                Tone::Advice,
                "Nothing in that row tells it from the others, so it cannot be found in other records.",
            );
        };
        if let Some(selection) = Selection::of_cause(shared, &GroupKey::of(&self.full.record.summary)) {
            let action = Action::Resend(Resend { set, from_original: self.from_original, ..Resend::default() });
            self.is_widened = true;
            Confirm::open(&selection, action, self.reason.text(), shared);
        }
    }

    /// By what is there, since a position would be another row in another record.
    fn for_any_record(&self, setting: Setting) -> Option<Setting> {
        let (Place::Path(path), document) = (&setting.place, Document::parse(self.start()).ok()?) else {
            return Some(setting);
        };
        let is_value = matches!(setting.to, NewValue::Set { .. });
        let place = Place::Path(document.without_positions(path, is_value)?);
        Some(if is_value {
            Setting::replacing(place, &document.first(path)?, setting.value())
        } else {
            Setting { place, ..setting }
        })
    }
}
