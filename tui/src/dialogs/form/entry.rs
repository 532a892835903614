//! One field of the form.

use nixie_core::action::command::{NewValue, Place, Setting};
use nixie_core::config::{Field, FieldType};
use nixie_document::{How, Match};

use crate::widgets::cycled;
use crate::widgets::input::Input;

/// Which of the places that it matches a row changes.
#[derive(Clone, PartialEq, Eq)]
pub enum Reach {
    One,
    All,
    /// Those with this value. A position would be another row in another record.
    Showing(String),
    /// The place itself is added to or renamed.
    Shape(How),
    /// Each gets the result of an expression.
    Computed,
}

#[derive(Clone)]
pub struct Entry {
    pub field: Field,
    /// `None` for the row that stands for a field with several places, and opens the picker.
    pub place: Option<Place>,
    pub reach: Reach,
    /// Which of several places this is.
    pub context: String,
    /// Empty where there is no one value: in bulk, for all places at once, or when the document lacks the field.
    pub original: String,
    pub input: Input,
    /// What has been typed to pick a choice.
    typed: String,
}

impl Entry {
    pub fn new(field: &Field, place: Option<Place>, context: String, original: &str) -> Entry {
        let (original, input) = (original.to_owned(), Input::selected(original));
        Entry { field: field.clone(), place, reach: Reach::One, context, original, input, typed: String::new() }
    }

    pub fn at_one_place(field: &Field, found: &Match) -> Option<Entry> {
        Some(Entry::new(field, Some(Place::Path(found.path.parse().ok()?)), place_label(found).into(), &found.value))
    }

    /// For a place that no field names.
    pub fn unnamed(label: &str, path: &str, reach: Reach, context: &str, original: &str) -> Option<Entry> {
        let field = Field::unnamed(label, path.parse().ok()?);
        Some(Entry { reach, ..Entry::new(&field, Some(Place::Path(field.path.clone())), context.into(), original) })
    }

    pub fn reaching(field: &Field, reach: Reach) -> Entry {
        let context = if let Reach::Showing(value) = &reach { showing_label(value) } else { "every place".into() };
        Entry { reach, ..Entry::new(field, Some(Place::Field(field.name.clone())), context, "") }
    }

    pub fn setting(&self) -> Option<Setting> {
        let value = self.input.text();
        let place = self.place.clone().filter(|_| value != self.original)?;
        Some(match &self.reach {
            Reach::One => Setting::new(place, value),
            Reach::Shape(how) => Setting::reshaping(place, *how, value),
            Reach::Computed => Setting { place, to: NewValue::Compute { expression: value.into() } },
            Reach::All => Setting::everywhere(place, value),
            Reach::Showing(old) => Setting::replacing(place, old, value),
        })
    }

    pub fn problem(&self) -> Option<String> {
        self.field.check(self.setting()?.value()).err()
    }

    /// Empty for a field that is typed freely.
    pub fn choices(&self) -> Vec<&str> {
        match self.field.field_type {
            _ if self.place.is_none() => Vec::new(),
            FieldType::Boolean if self.field.one_of.is_empty() => vec!["true", "false"],
            _ => self.field.one_of.iter().map(String::as_str).collect(),
        }
    }

    pub fn choose(&mut self, step: isize) {
        let mut choices = self.choices();
        if !choices.contains(&&*self.original) {
            choices.insert(0, &self.original);
        }
        let current = choices.iter().position(|choice| *choice == self.input.text()).unwrap_or(0);
        self.input = Input::selected(choices[cycled(current, step, choices.len())]);
        self.typed.clear();
    }

    /// Picks the choice that starts with what has been typed.
    pub fn type_choice(&mut self, text: &str) {
        for typed in [format!("{}{text}", self.typed), text.to_owned()] {
            let (choices, start) = (self.choices(), typed.to_lowercase());
            let starting = choices.into_iter().filter(|choice| choice.to_lowercase().starts_with(&start));
            if let Some(choice) = starting.min_by_key(|choice| choice.len() != typed.len()) {
                (self.input, self.typed) = (Input::selected(choice), typed);
                return;
            }
        }
    }
}

pub fn place_label(found: &Match) -> &str {
    if found.context.is_empty() { &found.path } else { &found.context }
}

pub fn showing_label(value: &str) -> String {
    format!("wherever it is “{value}”")
}
