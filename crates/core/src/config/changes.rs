//! What differs between two configs, key by key.

use toml::{Table, Value};

use crate::text::one_line;

const MAX_VALUE_BYTES: usize = 80;

/// A line for each key that is added, removed or changed. A text that is not TOML counts as empty.
pub fn changes(before: &str, after: &str) -> Vec<String> {
    let mut lines = Vec::new();
    compare("", &before.parse().unwrap_or_default(), &after.parse().unwrap_or_default(), &mut lines);
    lines
}

fn compare(prefix: &str, before: &Table, after: &Table, lines: &mut Vec<String>) {
    let (empty, shown) = (Table::new(), |value: &Value| one_line(&value.to_string(), MAX_VALUE_BYTES));
    for key in before.keys().chain(after.keys().filter(|key| !before.contains_key(*key))) {
        let name = format!("{prefix}{key}");
        match (before.get(key), after.get(key)) {
            (Some(Value::Table(old)), Some(Value::Table(new))) => compare(&format!("{name}."), old, new, lines),
            (Some(Value::Table(old)), None) if prefix.is_empty() => compare(&format!("{name}."), old, &empty, lines),
            (None, Some(Value::Table(new))) if prefix.is_empty() => compare(&format!("{name}."), &empty, new, lines),
            (Some(Value::Array(old)), Some(Value::Array(new))) if old.iter().chain(new).all(Value::is_table) => {
                compare(&format!("{name}."), &by_name(old), &by_name(new), lines);
            }
            (Some(old), Some(new)) if old != new => lines.push(format!("~ {name}: {} → {}", shown(old), shown(new))),
            (Some(Value::Table(_)), None) => lines.push(format!("- {name}")),
            (None, Some(Value::Table(_))) => lines.push(format!("+ {name}")),
            (Some(old), None) => lines.push(format!("- {name} = {}", shown(old))),
            (None, Some(new)) => lines.push(format!("+ {name} = {}", shown(new))),
            _ => {}
        }
    }
}

/// Steps and fields have names. Rules have only their place.
fn by_name(items: &[Value]) -> Table {
    let name =
        |at: usize, item: &Value| item.get("name").and_then(Value::as_str).map_or((at + 1).to_string(), Into::into);
    items.iter().enumerate().map(|(at, item)| (name(at, item), item.clone())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_changed_key_is_named_and_comments_are_not() {
        let before = "retention = '25y'\n[routes.a]\nedit = 'none'\nfields = [{ name = 'n', max = 1 }]\n[sources.s]";
        let after = "# new\nretention = '1s'\n[routes.a]\nfields = [{ name = 'n', max = 2 }]\n[routes.b]";
        let expected = [
            r#"~ retention: "25y" → "1s""#,
            r#"- routes.a.edit = "none""#,
            "~ routes.a.fields.n.max: 1 → 2",
            "+ routes.b",
            "- sources.s",
        ];
        assert_eq!(changes(before, after), expected);
    }
}
