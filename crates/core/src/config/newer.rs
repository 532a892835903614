//! What the first release's functions cannot read. Later ones are simply asked.

use std::collections::BTreeSet;

use toml::{Table, Value};

use crate::wire::event::is_event;

/// For each kind of table, named by the key that holds it, the keys that the first release knew. This never changes.
const KNOWN: [(&str, &str); 10] = [
    ("", "retention routes sources"),
    (
        "routes",
        "types url steps method content_type headers timeout idempotent auth ca reason rules retries limits template edit \
         require_reason fields",
    ),
    ("sources", "queue return_to type reason edit require_reason fields"),
    ("steps", "name url method content_type headers body timeout auth ca reason rules keep when"),
    ("auth", "kind secret header token_url scope audience credentials_in_body"),
    ("rules", "status contains path equals outcome"),
    ("fields", "name label path type one_of min max read_only"),
    ("retries", "immediate first_delay max_delay park_after give_up_after"),
    ("limits", "concurrency rate"),
    ("when", "value equals not_equals"),
];
const AUTH_KINDS: [&str; 7] = ["none", "basic", "bearer", "api_key", "api-key", "oauth2", "hmac"];

pub fn unknown_to_format_1(text: &str) -> BTreeSet<String> {
    let mut unknown = BTreeSet::new();
    look("", &Value::Table(text.parse::<Table>().unwrap_or_default()), &mut unknown);
    unknown
}

fn look(kind: &str, value: &Value, unknown: &mut BTreeSet<String>) {
    let Some((_, known)) = KNOWN.iter().find(|(each, _)| *each == kind) else { return };
    value.as_array().into_iter().flatten().for_each(|item| look(kind, item, unknown));
    for (key, value) in value.as_table().into_iter().flatten() {
        match (kind, &**key, value) {
            _ if !known.split_whitespace().any(|each| each == key) => _ = unknown.insert(key.clone()),
            ("auth", "kind", Value::String(name)) if !AUTH_KINDS.contains(&&**name) => _ = unknown.insert(name.clone()),
            ("routes", "types", types) => {
                let all = types
                    .as_array()
                    .map_or(std::slice::from_ref(value), Vec::as_slice)
                    .iter()
                    .filter_map(Value::as_str);
                unknown.extend(all.filter(|it| (it.contains('*') && *it != "*") || is_event(it)).map(Into::into));
            }
            ("", _, Value::Table(named)) => named.values().for_each(|each| look(key, each, unknown)),
            _ => look(key, value, unknown),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_keys_and_kinds_are_found_at_any_depth_and_peoples_own_names_are_not() {
        let text = "[routes.ca]\nkey_lifetime = '1h'\nheaders = { Odd = 'x' }\nlimits = { rate = 1 }\n\
            steps = [{ keep = { own = '$.a' }, auth = { kind = 'sigv4', service = 's' } }]\n[sources.s]\nlimits = {}";
        assert_eq!(Vec::from_iter(unknown_to_format_1(text)), ["key_lifetime", "limits", "service", "sigv4"]);
    }
}
