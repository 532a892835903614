//! The place in a document that a service's reply complains of.

use std::ops::Range;

use nixie_document::{Document, Format, Path};

/// Medidata Rave, FHIR, JSON:API and RFC 9457, and JSON Schema validators.
const USUAL: [&str; 7] = [
    "//@ErrorOriginLocation",
    "//issue/expression/@value",
    "$.issue[*].expression[0]",
    "$.issue[*].location[0]",
    "$..pointer",
    "$..instancePath",
    "$..instanceLocation",
];

/// The bytes of that place. Where it is missing from the document, those of the nearest thing that should hold it.
pub fn locate(reply: &str, said_at: Option<&Path>, document: &Document) -> Option<Range<usize>> {
    let reply = Document::parse(reply).ok()?;
    let usual = || USUAL.iter().find_map(|path| reply.first(&path.parse().ok()?));
    let mut steps = steps(said_at.map_or_else(usual, |path| reply.first(path))?.trim(), document.format());
    while !steps.is_empty() {
        if let Ok(path) = steps.concat().parse::<Path>()
            && let Ok([found]) = <[_; 1]>::try_from(document.select(&path).unwrap_or_default())
        {
            let is_attribute = steps.last().is_some_and(|step| step.starts_with("/@"));
            return Some(document.node(&path).filter(|_| !is_attribute).map_or(found.span, |node| node.span));
        }
        steps.pop();
    }
    None
}

/// An XPath, a JSONPath, a JSON pointer or a FHIRPath, as the steps of one of our paths.
fn steps(location: &str, format: Format) -> Vec<String> {
    let member = |name: &str| match name.parse::<usize>() {
        Ok(index) => format!("[{index}]"),
        Err(_) => format!("[{}]", serde_json::Value::from(name.replace("~1", "/").replace("~0", "~"))),
    };
    let root = || std::iter::once("$".to_owned());
    let dotted = location.split(['.', '[', ']']).filter(|part| !part.is_empty());
    match (format, location.trim_start_matches('#').strip_prefix('/')) {
        (Format::Xml, Some(rest)) => rest.split('/').take(64).map(|step| format!("/{step}")).collect(),
        (Format::Xml, None) => dotted
            .take(64)
            .map(|it| it.parse::<u32>().map_or(format!("/{it}"), |n| format!("[{}]", u64::from(n) + 1)))
            .collect(),
        (_, Some(pointer)) => root().chain(pointer.split('/').take(64).map(member)).collect(),
        (_, None) => {
            // A FHIRPath starts with the resource's type, which is no member.
            let has_root = location.starts_with(|c: char| c == '$' || c.is_ascii_uppercase());
            root().chain(dotted.skip(has_root.into()).take(64).map(|it| member(it.trim_matches(['\'', '"'])))).collect()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_usual_way_of_naming_a_place_finds_it_or_what_should_hold_it() {
        let (xml, json) = ("<P><name n='1'/><name n='2'/></P>", r#"{"name":[{"a/b":1},{"given":"x"}]}"#);
        for (reply, body, expected) in [
            ("<R ErrorOriginLocation='/P/name[2]'/>", xml, Some("<name n='2'/>")),
            ("<R ErrorOriginLocation='/P/name[2]/@n'/>", xml, Some("2")),
            ("<R ErrorOriginLocation='/P/name[1]/missing[1]'/>", xml, Some("<name n='1'/>")),
            (r#"{"issue":[{"expression":["P.name[1]"]}]}"#, xml, Some("<name n='2'/>")),
            (r#"{"issue":[{"expression":["Patient.name[1].given"]}]}"#, json, Some(r#""given":"x""#)),
            (r##"{"errors":[{"pointer":"#/name/0/a~1b"}]}"##, json, Some(r#""a/b":1"#)),
            (r#"{"error":"no"}"#, json, None),
        ] {
            assert_eq!(
                locate(reply, None, &Document::parse(body).unwrap()).map(|span| &body[span]),
                expected,
                "{reply}"
            );
        }
    }
}
