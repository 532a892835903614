use proptest::{collection::vec, prelude::*, sample::Index};

use super::*;

fn joined(pieces: &'static [&'static str], at_most: usize) -> impl Strategy<Value = String> + Clone {
    vec(proptest::sample::select(pieces), 0..=at_most).prop_map(|pieces| pieces.concat())
}

fn value() -> impl Strategy<Value = String> {
    joined(&["a", "é", "😀", " ", "\t", "\r", "\n", "<", ">", "&", "&amp;", "\"", "'", "]", "]]>", "\\", "--", "/>"], 6)
}

fn xml() -> impl Strategy<Value = String> {
    let name = || proptest::sample::select(&["a", "b", "p:a"][..]);
    let attributes = || proptest::sample::select(&["", " ", " k='1'", "\r\n k = \"&#039;\t\" p:k=''"][..]);
    let text = joined(&["x", "é", "\r\n", " ", "&lt;", "&#13;", "<![CDATA[<]]]>", "<![CDATA[]]>", "<!-- c -->"], 3);
    let element = move |(name, attributes, content): (&str, &str, Option<String>)| match content {
        Some(content) => format!("<{name}{attributes}>{content}</{name}>"),
        None => format!("<{name}{attributes}/>"),
    };
    let leaf = (name(), attributes(), proptest::option::of(text)).prop_map(element);
    let tree = leaf.prop_recursive(3, 12, 4, move |inner| {
        (name(), attributes(), vec(inner, 1..4).prop_map(|children| Some(children.join("\n")))).prop_map(element)
    });
    let prolog =
        proptest::sample::select(&["", "\u{feff}", "<?xml version='1.0' encoding='latin1'?>", "<!DOCTYPE r>"][..]);
    (prolog, tree).prop_map(|(prolog, tree)| format!("{prolog}<r xmlns:p='urn:p'>{tree}</r>"))
}

fn json() -> impl Strategy<Value = String> {
    let leaves = &["1.50", "9007199254740993", "null", "true", r#""""#, r#""\u00e9\/\ud83d\ude00""#, "[ ]"][..];
    let tree = proptest::sample::select(leaves).prop_map(String::from).prop_recursive(3, 12, 4, |inner| {
        let object = |values: Vec<String>| {
            let members = ["z", "é |> '", r#"\"\\\n\u007f"#, ""].iter().zip(values);
            format!(
                "{{{}}}",
                members.map(|(name, value)| format!("\r\n\"{name}\" : {value}")).collect::<Vec<_>>().join(",")
            )
        };
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(|items| format!("[{}]", items.join(", "))),
            vec(inner, 0..5).prop_map(object)
        ]
    });
    tree.prop_map(|tree| format!("[\"s\",{tree}]"))
}

fn markup_soup() -> impl Strategy<Value = String> {
    let pieces = &[
        "<",
        ">",
        "</",
        "/>",
        "<a",
        "<a>",
        "</a>",
        "<b>",
        "</b>",
        "<!--",
        "-->",
        "<![CDATA[",
        "]]>",
        "<?",
        "?>",
        "<!DOCTYPE a [",
        "<!ENTITY e ",
        "]>",
        "&e;",
        "&",
        "&#",
        ";",
        "{",
        "}",
        "[",
        "]",
        ",",
        ":",
        "\"",
        "'",
        "\\",
        "\\ud83d",
        "=",
        "1",
        "é",
        " ",
        "\r",
        "\n",
        "\u{feff}",
        "\0",
    ];
    (proptest::sample::select(&["<", "<a>", "{", "[", ""][..]), joined(pieces, 24))
        .prop_map(|(start, rest)| start.to_owned() + &rest)
}

fn xml_leaves(text: &str) -> Vec<Match> {
    let elements =
        select(text, "//*").into_iter().filter(|found| values(text, &format!("{}/*", found.path)).is_empty());
    elements.chain(select(text, "//@*")).collect()
}

fn json_strings(text: &str) -> Vec<Match> {
    select(text, "$..[?@>='']")
}

/// The values of `xml_leaves`, as a parser that shares no code with ours reads them.
fn independent_reading(text: &str) -> Vec<String> {
    let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
    let document = roxmltree::Document::parse_with_options(text, options).unwrap();
    let leaves = document.descendants().filter(|node| node.is_element() && node.first_element_child().is_none());
    let texts =
        leaves.map(|leaf| leaf.children().filter(|node| node.is_text()).filter_map(|node| node.text()).collect());
    texts
        .chain(document.descendants().flat_map(|node| node.attributes()).map(|found| found.value().to_owned()))
        .collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn an_xml_edit_changes_only_its_span_and_reads_back(text in xml(), choice: Index, value in value()) {
        let leaves = xml_leaves(&text);
        let chosen = choice.index(leaves.len());
        let edited = assert_exact_edit(&text, &leaves[chosen], &value);
        let mut expected: Vec<_> = leaves.into_iter().map(|found| found.value).collect();
        expected[chosen] = value;
        prop_assert_eq!(independent_reading(&edited), expected, "{:?}", edited);
    }

    #[test]
    fn a_json_edit_changes_only_its_span_and_reads_back(text in json(), choice: Index, value in any::<String>()) {
        assert_exact_edit(&text, choice.get(&json_strings(&text)), &value);
    }

    #[test]
    fn an_edit_of_a_held_document_is_the_same_edit(inner in prop_oneof![xml(), json()], holder in 0..4usize, choice: Index, value in value()) {
        let leaves = if Format::of(&inner) == Format::Xml { xml_leaves(&inner) } else { json_strings(&inner) };
        let (text, outer) = [("[\"\"]", "$[0]"), ("<m/>", "/m"), ("<m><![CDATA[]]></m>", "/m"), ("<m v=''/>", "/m/@v")][holder];
        let inner_path = &choice.get(&leaves).path;
        let edited = set(&set(text, outer, &inner), &format!("{outer} |> {inner_path}"), &value);
        prop_assert_eq!(values(&edited, outer), [set(&inner, inner_path, &value)]);
    }

    #[test]
    fn an_exact_path_selects_only_its_match(text in prop_oneof![xml(), json()]) {
        let sources = if Format::of(&text) == Format::Xml { &["//*", "//@*", "//text()"][..] } else { &["$..*"] };
        for found in sources.iter().flat_map(|source| select(&text, source)) {
            let again: Vec<_> = select(&text, &found.path).into_iter().map(|again| (again.path, again.span)).collect();
            prop_assert_eq!(again, [(found.path, found.span)]);
        }
    }

    #[test]
    fn the_layout_covers_any_text(text in prop_oneof![4 => markup_soup(), 1 => xml(), 1 => json()]) {
        assert_layout_covers(&text);
    }

    #[test]
    fn any_text_parses_or_is_refused_at_a_place_within_it(text in markup_soup()) {
        match Document::parse(&text) {
            Ok(document) => {
                let everything = path(if document.format() == Format::Xml { "//*" } else { "$" });
                prop_assert!(!document.select(&everything).unwrap().is_empty());
            }
            Err(error) => prop_assert!(text.is_char_boundary(error.offset)),
        }
    }

    #[test]
    fn any_path_parses_or_is_refused_at_a_column_within_it(
        start in "[/$]",
        rest in joined(&["/", "$", ".", "..", "a", "é", "@", "*", "[", "]", "(", ")", "?", "'", "\"", "\\", "=", "==", "1", ":", ",", " ", "|>", "text()"], 8),
    ) {
        let source = start + &rest;
        match source.parse::<Path>() {
            Ok(path) => {
                let document = Document::parse(if path.format() == Format::Xml { "<a a='[1]'>1</a>" } else { r#"{"a":[1,"<a/>"]}"# }).unwrap();
                let selected = document.select(&path).unwrap_or_default();
                prop_assert_eq!(selected.into_iter().map(|found| found.value).collect::<Vec<_>>(), document.values(&path));
            }
            Err(error) => prop_assert!((1..=source.chars().count() + 1).contains(&error.column)),
        }
    }

    #[test]
    fn a_diff_accounts_for_every_byte_gained_or_lost(before in markup_soup(), shared in markup_soup(), after in markup_soup()) {
        let (before, after) = (format!("{before}{shared}{after}"), format!("{after}{shared}{shared}"));
        let changes = diff(&before, &after);
        prop_assert_eq!(changes.is_empty(), before == after);
        let (removed, added) = changes.iter().fold((0, 0), |(removed, added), change| (removed + change.removed.len(), added + change.added.len()));
        prop_assert_eq!(before.len() - removed + added, after.len());
        for Change { lead, removed, added, trail, .. } in changes {
            let (was, now) = (format!("{lead}{removed}{trail}"), format!("{lead}{added}{trail}"));
            prop_assert!(before.contains(&was) && after.contains(&now));
        }
    }
}
