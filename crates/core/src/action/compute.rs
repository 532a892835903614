//! New values that are worked out from the old ones, by the template engine.

use nixie_document::template::{self, Target};
use nixie_document::{Document, Edit, Format, How, Path};

use crate::config::Field;

/// Each place is rendered by itself.
const MAX_PLACES: usize = 1000;

/// One edit for each place that the path matches.
pub(super) fn edits(
    document: &Document,
    body: &str,
    path: &Path,
    expression: &str,
    fields: &[Field],
) -> Result<Vec<Edit>, String> {
    let found = document.select(path).and_then(|places| Ok((places, document.json_values(path)?)));
    let (places, values) = found.map_err(|error| format!("{path}: {error}"))?;
    if !(1..=MAX_PLACES).contains(&places.len()) {
        return Err(format!("{path} matches {} places, and a computed value needs 1 to {MAX_PLACES}", places.len()));
    }
    let named = fields.iter().filter_map(|field| {
        Some(format!("{}:{}", serde_json::Value::from(&*field.name), document.json_values(&field.path).ok()?.first()?))
    });
    let named = named.collect::<Vec<_>>().join(",");
    // The whole message is read again for each place, so only an expression that can use it gets it.
    let is_wanted = document.format() == Format::Json && expression.contains("message");
    let message = if is_wanted { body.trim_start_matches('\u{feff}') } else { "null" };
    let edit = |(place, value): (nixie_document::Match, String)| {
        let context = format!(r#"{{"value":{value},"fields":{{{named}}},"message":{message}}}"#);
        let json = template::render(&format!("{{{{ ({expression}) }}}}"), Target::Json, &context);
        let json = json.map_err(|error| format!("the expression fails: {}", error.cause))?;
        Ok(Edit { how: How::SetJson, ..Edit::new(place.path.parse().map_err(|error| format!("{error}"))?, json) })
    };
    places.into_iter().zip(values).map(edit).collect()
}

#[cfg(test)]
mod tests {
    use crate::action::command::{NewValue, Place, Setting};
    use crate::action::repair::set;

    #[test]
    fn each_place_gets_the_result_for_its_own_value_and_json_takes_its_type() {
        for (body, path, expression, expected) in [
            (r#"{"q":"4","p":1.50}"#, "$.q", "value|int", Some(r#"{"q":4,"p":1.50}"#)),
            (r#"{"q":4,"p":1.50}"#, "$.q", "message.p", Some(r#"{"q":1.50,"p":1.50}"#)),
            (r#"{"q":4}"#, "$.q", "value + 1", Some(r#"{"q":5}"#)),
            ("<a><c v='É&amp;'/><c v='B'/></a>", "//@v", "value|lower", Some("<a><c v='é&amp;'/><c v='b'/></a>")),
            (r#"{"q":"four"}"#, "$.q", "value|int", None),
            (r#"{"q":4}"#, "$.q", "valeu", None),
        ] {
            let setting =
                Setting { place: Place::parse(path).unwrap(), to: NewValue::Compute { expression: expression.into() } };
            let result = set(body, &[setting], false, Default::default());
            assert_eq!(result.as_ref().ok().map(|it| &*it.body), expected, "{expression}: {result:?}");
        }
    }
}
