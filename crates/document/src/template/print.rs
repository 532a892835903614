//! Prints values between marks. How to escape one depends on the text around it, which is known only at the end.

use std::{fmt, sync::Arc};

use minijinja::{
    Error, Output, State, Value,
    value::{Object, ObjectRepr, ValueKind},
};

use super::{number, refusal};
use crate::{escape, limits};

// Unicode sets these noncharacters aside for use within a program.
pub(super) const TEXT: char = '\u{fdd0}';
/// A number, a boolean or the result of `tojson`: the same characters serve as JSON and as text.
pub(super) const LITERAL: char = '\u{fdd1}';
/// Null, a list or an object: JSON that would be a mistake as text.
pub(super) const STRUCTURE: char = '\u{fdd2}';
pub(super) const END: char = '\u{fdd3}';
pub(super) const MARKS: [char; 4] = [TEXT, LITERAL, STRUCTURE, END];

pub(super) fn marked(out: &mut Output, state: &mut State, value: &Value) -> Result<(), Error> {
    let (mark, content) = match value.kind() {
        // Only `x if y` with no else gets this far undefined.
        ValueKind::Undefined => return Ok(()),
        ValueKind::String if value.is_safe() => return Ok(write!(out, "{value}")?),
        ValueKind::String => (TEXT, value.to_string()),
        ValueKind::Bool | ValueKind::Number | ValueKind::Plain => (LITERAL, json(state, value)?),
        _ => (STRUCTURE, json(state, value)?),
    };
    if content.contains(MARKS) {
        return Err(refusal(
            "a value holds a noncharacter from U+FDD0 to U+FDD3, or is a macro's output that a filter has taken apart",
        ));
    }
    Ok(write!(out, "{mark}{content}{END}")?)
}

/// A value as a string, spelled as it would be printed.
pub(super) fn text(state: &State, value: &Value) -> Result<Value, Error> {
    match value.kind() {
        ValueKind::String => Ok(value.clone()),
        ValueKind::Undefined => minijinja::filters::string(state, value),
        ValueKind::Bool | ValueKind::Number | ValueKind::Plain => json(state, value).map(Value::from),
        ValueKind::None => Err(refusal(not_text("null"))),
        _ => Err(refusal(not_text("[]"))),
    }
}

pub(super) fn not_text(json: &str) -> &'static str {
    match json {
        "null" => "a value is null, which cannot be written as text; give it a |default(...)",
        _ => "a list or an object cannot be written as text; loop over it, or use |join or |tojson",
    }
}

/// The result of `tojson`.
#[derive(Debug)]
pub(super) struct JsonText(pub String);

impl Object for JsonText {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub(super) fn json(state: &State, value: &Value) -> Result<String, Error> {
    let mut out = String::new();
    write_json(state, value, 0, &mut out)?;
    Ok(out)
}

fn write_json(state: &State, value: &Value, depth: usize, out: &mut String) -> Result<(), Error> {
    descend(state, value, depth)?;
    match value.kind() {
        ValueKind::None => out.push_str("null"),
        ValueKind::Bool => out.push_str(if value.is_true() { "true" } else { "false" }),
        ValueKind::String => out.push_str(&escape::json_string(&unmarked(value))),
        ValueKind::Undefined => out.push_str(&escape::json_string(&text(state, value)?.to_string())),
        ValueKind::Seq | ValueKind::Iterable | ValueKind::Map => {
            let is_map = value.kind() == ValueKind::Map;
            out.push(if is_map { '{' } else { '[' });
            for (index, mut item) in value.try_iter()?.enumerate() {
                out.push_str(if index > 0 { "," } else { "" });
                if is_map {
                    write_json(state, &text(state, &item)?, depth, out)?;
                    out.push(':');
                    item = value.get_item(&item)?;
                }
                write_json(state, &item, depth + 1, out)?;
            }
            out.push(if is_map { '}' } else { ']' });
        }
        _ if number::is_number(value) && number::is_finite(value) => out.push_str(&value.to_string()),
        _ => match value.downcast_object_ref() {
            Some(JsonText(json)) => {
                state.consume_fuel(json.len() as u64 / 64)?;
                out.push_str(json);
            }
            None => return Err(refusal(format!("{value} cannot be printed; check the expression that gives it"))),
        },
    }
    Ok(())
}

/// A string's text. What a macro or a block gives has marks in it.
pub(super) fn unmarked(string: &Value) -> String {
    if string.is_safe() { string.to_string().replace(MARKS, "") } else { string.to_string() }
}

/// Pays for one step of a walk through a value, since Jinja does not meter our own code.
pub(super) fn descend(state: &State, value: &Value, depth: usize) -> Result<(), Error> {
    if depth > limits::NESTING {
        return Err(refusal(format!("a value is nested deeper than the limit of {} levels", limits::NESTING)));
    }
    state.consume_fuel(1 + value.as_str().map_or(0, |text| text.len() as u64 / 64))
}
