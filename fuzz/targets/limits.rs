//! A shape's name and a size. What is within a stated limit is accepted, and what is past it is refused.
#![no_main]

use nixie_core::action::command::Command;
use nixie_core::config::{self, Config};
use nixie_document::layout::Layout;
use nixie_document::limits::*;
use nixie_document::{Document, Edit, Path, apply};
use nixie_core::query::Query;
use nixie_core::time::Time;

fn nested(open: &str, inside: &str, close: &str, depth: usize) -> String {
    [open.repeat(depth), inside.into(), close.repeat(depth)].concat()
}

/// Exactly `bytes` long, and as dense as `unit` makes it.
fn filled(start: &str, unit: &str, end: &str, bytes: usize) -> String {
    let room = bytes.saturating_sub(start.len() + end.len());
    [start, &unit.repeat(room / unit.len()), &" ".repeat(room % unit.len()), end].concat()
}

/// The layout has no limit of its own: a document that is refused must still be shown.
fn parses(text: &str) -> bool {
    assert!(!Layout::of(text).lines().is_empty());
    Document::parse(text).is_ok()
}

fn is_query(text: &str) -> bool {
    Query::parse(text, &[], Time(0)).is_ok()
}

libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((shape, Ok(size @ 1..=8_388_608))) =
        input.trim().split_once(' ').map(|(shape, size)| (shape, size.parse::<usize>()))
    else {
        return;
    };
    let (accepted, limit) = match shape {
        "xml-bytes" => (parses(&filled("<a>", "<b/>", "</a>", size)), DOCUMENT_BYTES),
        "json-bytes" => (parses(&filled("[", "1,", "1]", size)), DOCUMENT_BYTES),
        "xml-depth" => (parses(&nested("<a>", "1", "</a>", size)), NESTING),
        "json-depth" => (parses(&nested("[", "1", "]", size)), NESTING),
        "attributes" => {
            let attributes: String = (0..size).map(|at| format!(" a{at}=''")).collect();
            (parses(&format!("<a{attributes}/>")), ATTRIBUTES_PER_ELEMENT)
        }
        // Each reference is a thousand bytes, and a little more for being a reference.
        "entity-kilobytes" if !(1001..=ENTITY_BYTES / 1000).contains(&size) => {
            let declaration = format!("<!DOCTYPE a [<!ENTITY e '{}'>]>", "x".repeat(1000));
            (parses(&format!("{declaration}<a>{}</a>", "&e;".repeat(size))), ENTITY_BYTES / 1000)
        }
        "path-bytes" => (format!("/{}", "a".repeat(size - 1)).parse::<Path>().is_ok(), PATH_BYTES),
        "path-depth" => (format!("${}", nested("[?@", "", "]", size)).parse::<Path>().is_ok(), PATH_NESTING),
        "edited-matches" => {
            let edit = Edit { all_matches: true, ..Edit::new("//@v".parse().unwrap(), "22") };
            (apply(&format!("<r>{}</r>", "<a v='1'/>".repeat(size)), &[edit]).is_ok(), MATCHES)
        }
        "query-bytes" => (is_query(&filled("a", ",b", "", size)), 64 * 1024),
        "query-terms" => (is_query(&"a ".repeat(size)), 64),
        "config-bytes" => {
            let text = filled("[routes.a]\nurl = 'http://x/'\ntypes = [", "'t',", "'t']", size);
            (Config::parse(&text).is_ok(), config::MAX_BYTES)
        }
        "config-depth" => (Config::parse(&format!("retention = {}", nested("[", "", "]", size))).is_ok(), 0),
        // serde_json's own limit, less the command's one level.
        "command-depth" => {
            let start = r#"{"format":1,"id":"c","sender_name":"","command":"PauseRoute","route":"r","more":"#;
            (nixie_core::wire::format::decode::<Command>(&format!("{start}{}}}", nested("[", "", "]", size))).is_ok(), 126)
        }
        _ => return,
    };
    assert_eq!(accepted, size <= limit, "{shape} {size}");
});
