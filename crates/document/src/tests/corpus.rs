//! `NIXIE_CORPUS` names a folder with sample documents in `payloads/`, and the JSONPath Compliance Test Suite as
//! `jsonpath/cts.json`.

use std::{fs, path::PathBuf};

use serde_json::{Value, value::RawValue};

use super::*;

fn corpus(part: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("NIXIE_CORPUS").expect("set NIXIE_CORPUS to the corpus folder")).join(part)
}

#[derive(serde::Deserialize)]
struct Suite {
    tests: Vec<Case>,
}

#[derive(serde::Deserialize)]
struct Case {
    name: String,
    selector: String,
    #[serde(default)]
    invalid_selector: bool,
    document: Option<Box<RawValue>>,
    result: Option<Vec<Value>>,
    /// Given where the order of members is open.
    #[serde(default)]
    results: Vec<Vec<Value>>,
}

fn passes(case: &Case) -> bool {
    let (Ok(path), Some(document)) = (case.selector.parse::<Path>(), &case.document) else {
        return case.invalid_selector && case.selector.parse::<Path>().is_err();
    };
    let text = document.get();
    let as_json = |found: Match| match text[found.span.end..].starts_with('"') {
        true => Value::String(found.value),
        false => serde_json::from_str(&found.value).unwrap(),
    };
    let selected: Vec<_> = Document::parse(text).unwrap().select(&path).unwrap().into_iter().map(as_json).collect();
    case.result.iter().chain(&case.results).any(|expected| *expected == selected)
}

#[test]
fn json_paths_pass_the_compliance_suite() {
    let suite: Suite = serde_json::from_str(&fs::read_to_string(corpus("jsonpath/cts.json")).unwrap()).unwrap();
    assert!(suite.tests.len() >= 703);
    let failed: Vec<_> =
        suite.tests.iter().filter(|case| !passes(case)).map(|case| (&case.name, &case.selector)).collect();
    assert!(failed.is_empty(), "{failed:#?}");
}

#[test]
fn every_sample_is_laid_out_and_edited_exactly() {
    let mut edited_files = 0;
    for file in fs::read_dir(corpus("payloads")).unwrap().map(|entry| entry.unwrap().path()) {
        // A message body is always UTF-8.
        let Ok(text) = fs::read_to_string(&file) else { continue };
        assert_layout_covers(&text);
        let sources = match file.extension().and_then(|extension| extension.to_str()) {
            Some("xml") => &["//@*", "//text()"][..],
            Some("json") => &["$..[?@>='']"],
            _ => {
                assert!(Document::parse(&text).is_err(), "{file:?}");
                continue;
            }
        };
        let found: Vec<_> = sources.iter().flat_map(|source| select(&text, source)).collect();
        let unchanged: Vec<_> = found.iter().take(100).map(|found| edit(&found.path, &found.value)).collect();
        assert!(!found.is_empty() && apply(&text, &unchanged).unwrap() == text, "{file:?}");
        for found in found.iter().step_by(found.len().div_ceil(8)) {
            let edited = assert_exact_edit(&text, found, "Växjö <東京> & \"it's\" ]]>\r\n\\");
            assert!(!diff(&text, &edited).is_empty());
        }
        edited_files += 1;
    }
    assert!(edited_files > 0, "the corpus has no XML or JSON");
}

#[test]
fn reshaping_any_payload_leaves_every_other_byte() {
    let (mut folders, mut made) = (vec![corpus("payloads")], 0);
    while let Some(folder) = folders.pop() {
        for file in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            folders.extend(file.is_dir().then(|| file.clone()));
            let Some(text) = fs::read_to_string(&file).ok().filter(|text| Document::parse(text).is_ok()) else {
                continue;
            };
            made += (0..12)
                .map(|part| super::reshaping::assert_exact_reshapes(&text, text.len() * part / 12))
                .sum::<usize>();
        }
    }
    assert!(made > 500, "{made}");
}
