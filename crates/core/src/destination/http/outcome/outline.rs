//! XML and JSON as one kind of value, so that each convention for errors is written once for both.

use serde_json::{Map, Value};
use xmlparser::{ElementEnd, Token, Tokenizer};

use nixie_document::Format;

pub struct Outline {
    /// XML's root element, or FHIR's `resourceType`.
    pub name: String,
    pub value: Value,
}

/// The member that holds an element's own text, when it has attributes or children too.
const TEXT: &str = "message";

impl Outline {
    /// The text must be well-formed, which also bounds its depth.
    pub fn of(text: &str) -> Option<Outline> {
        if Format::of(text) == Format::Xml {
            return of_xml(text);
        }
        let value: Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
        Some(Outline { name: value["resourceType"].as_str().unwrap_or_default().into(), value })
    }

    pub fn soap_body(&self) -> Option<&Value> {
        member(&self.value, "Body").filter(|_| self.name == "Envelope")
    }

    pub fn soap_fault(&self) -> Option<&Value> {
        member(self.soap_body()?, "Fault")
    }
}

fn of_xml(text: &str) -> Option<Outline> {
    let mut open: Vec<(&str, Map<String, Value>, String)> = Vec::new();
    for token in Tokenizer::from(text) {
        match token.ok()? {
            Token::ElementStart { local, .. } => open.push((local.as_str(), Map::new(), String::new())),
            Token::Attribute { prefix, local, value, .. } if prefix.is_empty() && local != "xmlns" => {
                add(&mut open.last_mut()?.1, &local, html_escape::decode_html_entities(&*value).into());
            }
            Token::Text { text } => open.last_mut()?.2.push_str(&html_escape::decode_html_entities(&*text)),
            Token::Cdata { text, .. } => open.last_mut()?.2.push_str(&text),
            Token::ElementEnd { end: ElementEnd::Empty | ElementEnd::Close(..), .. } => {
                let (name, mut members, text) = open.pop()?;
                let value = match text.trim() {
                    text if members.is_empty() => text.into(),
                    // FHIR writes `<code value="x"/>` for JSON's `"code": "x"`.
                    "" if members.len() == 1 && members.contains_key("value") => members.remove("value")?,
                    "" => members.into(),
                    text => {
                        members.entry(TEXT).or_insert(text.into());
                        members.into()
                    }
                };
                match open.last_mut() {
                    Some((_, siblings, _)) => add(siblings, name, value),
                    None => return Some(Outline { name: name.into(), value }),
                }
            }
            _ => {}
        }
    }
    None
}

/// A name that repeats becomes a list.
fn add(members: &mut Map<String, Value>, name: &str, value: Value) {
    match members.get_mut(name) {
        Some(Value::Array(list)) => list.push(value),
        Some(first) => *first = Value::Array(vec![first.take(), value]),
        None => _ = members.insert(name.into(), value),
    }
}

/// Finds `fieldErrors`, `field_errors` and `Field-Errors` alike.
pub fn member<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    let letters = |name: &'_ str| {
        name.bytes().filter(|byte| !b"-_".contains(byte)).map(|byte| byte.to_ascii_lowercase()).collect::<Vec<_>>()
    };
    let wanted = letters(name);
    let is_wanted = |key: &str| (wanted.len()..wanted.len() + 3).contains(&key.len()) && letters(key) == wanted;
    object.as_object()?.iter().find_map(|(key, value)| is_wanted(key).then_some(value))
}

pub fn text_of<'a>(object: &'a Value, name: &str) -> Option<&'a str> {
    member(object, name)?.as_str().map(str::trim).filter(|text| !text.is_empty())
}

/// A list's items. XML cannot tell a list of one from a single value.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}
