use proptest::prelude::*;

use super::*;

const ROWS: &str = "<d xmlns:p='u'>\r\n  <r n='1'><v>Rash</v></r>\r\n  <r n='2'><v>Nausea</v></r>\r\n  <p:e/>\r\n</d>";

fn reshape(text: &str, how: How, source: &str, value: &str) -> Result<String, EditError> {
    apply(text, &[Edit { how, ..edit_all(source, value) }])
}

#[test]
fn each_edit_changes_its_own_bytes_and_follows_its_siblings() {
    use How::*;
    for (text, how, source, value, old, new) in [
        (ROWS, Remove, "//r[1]", "", "\r\n  <r n='1'><v>Rash</v></r>", ""),
        (ROWS, Remove, "//r[2]/@n", "", " n='2'", ""),
        (ROWS, Append, "/d", "<x>\n</x>", "<p:e/>", "<p:e/>\r\n  <x>\r\n  </x>"),
        (ROWS, Append, "//e", "<x/>", "<p:e/>", "<p:e><x/></p:e>"),
        (ROWS, Rename, "//e", "f", "p:e", "p:f"),
        (ROWS, Rename, "//r[1]/v", "term", "<v>Rash</v>", "<term>Rash</term>"),
        (ROWS, Duplicate, "//e", "", "<p:e/>", "<p:e/>\r\n  <p:e/>"),
        (ROWS, SetJson, "//r[1]/v", r#""a<b""#, "Rash", "a&lt;b"),
        ("[1, 2, 3]", Remove, "$[0,1]", "", "1, 2, ", ""),
        ("[1, 2, 3]", Remove, "$[1,2]", "", ", 2, 3", ""),
        ("[1, 2, 3]", Remove, "$[*]", "", "1, 2, 3", ""),
        ("[1, 2]", Append, "$", "{}", "2", "2, {}"),
        ("{\n \"a\": \"4\"\n}", Append, "$", r#""b": 1"#, "\"4\"", "\"4\",\n \"b\": 1"),
        (r#"{"a:" : "4"}"#, Rename, "$['a:']", "b", "a:", "b"),
        (r#"{"a":"4"}"#, SetJson, "$.a", "4", r#""4""#, "4"),
        (r#"{"m":"{\"a\":1,\"b\":2}"}"#, Remove, "$.m |> $.a", "", r#"\"a\":1,"#, ""),
    ] {
        assert_eq!(reshape(text, how, source, value), Ok(text.replace(old, new)), "{how:?} {source}");
    }
}

#[test]
fn what_would_change_more_than_it_says_is_refused() {
    use How::*;
    for (text, how, source, value) in [
        (ROWS, Remove, "/d", ""),
        (ROWS, Append, "//r[1]", "</r><r>"),
        (ROWS, Append, "/d", "<q:x/>"),
        (ROWS, Rename, "//e", "f g='1'"),
        ("[1]", Append, "$", "1],[2"),
        (r#"{"a":1}"#, Append, "$", r#""a":2"#),
        (r#"{"a":1,"b":2}"#, Rename, "$.a", "b"),
        (r#"{"a":1}"#, SetJson, "$.a", r#"1,"b":2"#),
    ] {
        assert!(matches!(reshape(text, how, source, value), Err(EditError::Unfit { .. })), "{how:?} {value}");
    }
    let both = [Edit { how: Remove, ..edit("//r[1]", "") }, edit("//r[1]/@n", "9")];
    assert!(matches!(apply(ROWS, &both), Err(EditError::Overlap { .. })));
}

#[test]
fn a_row_is_named_and_found_again_by_what_it_holds() {
    let document = Document::parse(ROWS).unwrap();
    assert!(select(ROWS, "//r/@n")[1].context.starts_with("“Nausea”"));
    assert_eq!(document.without_positions(&path("/d/r[2]"), false).unwrap().as_str(), "/d/r[v='Nausea']");
    assert_eq!(document.without_positions(&path("/d/r[2]/@n"), true).unwrap().as_str(), "/d/r/@n");
    let removed = diff(ROWS, &reshape(ROWS, How::Remove, "//r[1]", "").unwrap());
    assert_eq!((removed.len(), &*removed[0].removed, &*removed[0].row), (1, "<r n='1'><v>Rash</v></r>", "Rash"));
    assert_eq!(diff(ROWS, &set(ROWS, "//r[2]/@n", "9"))[0].row, "Nausea");
}

/// Tries each edit on the node at `offset`, and gives how many were made.
pub(super) fn assert_exact_reshapes(text: &str, offset: usize) -> usize {
    let node = Document::parse(text).unwrap().node_at(offset);
    let addition = match Format::of(text) {
        Format::Xml => "<zz/>",
        _ if text[node.span.clone()].ends_with(']') => "0",
        _ => r#""zz":0"#,
    };
    let edits =
        [(How::Remove, ""), (How::Append, addition), (How::Rename, "zz"), (How::Duplicate, ""), (How::SetJson, "7")];
    let made = edits.into_iter().filter_map(|(how, value)| Some((how, reshape(text, how, &node.path, value).ok()?)));
    made.inspect(|(how, edited)| {
        let (before, after) = (&text[..node.span.start], &text[node.span.end..]);
        if *how != How::Remove {
            return assert!(
                edited.strip_prefix(before).is_some_and(|rest| rest.ends_with(after)),
                "{how:?}: {text} became {edited}"
            );
        }
        let [before, after] = [
            before.trim_end_matches([' ', '\t', '\r', '\n', ',']),
            after.trim_start_matches([' ', '\t', '\r', '\n', ',']),
        ];
        let between = edited.strip_prefix(before).and_then(|rest| rest.strip_suffix(after));
        assert!(between.is_some_and(|it| it.chars().all(|c| c == ',' || SPACE.contains(&c))), "{text} became {edited}");
    })
    .count()
}

fn any_document() -> impl Strategy<Value = String> {
    let space = || prop::sample::select(vec!["", " ", "\n  ", "\r\n\t"]);
    let nested = |leaves: Vec<&'static str>, wrap: fn(Vec<String>, &str, bool) -> String| {
        let leaf = prop::sample::select(leaves).prop_map(str::to_owned);
        let inner = leaf.prop_recursive(3, 16, 4, move |inner| {
            (prop::collection::vec(inner, 0..4), space(), any::<bool>())
                .prop_map(move |(parts, space, kind)| wrap(parts, space, kind))
        });
        (prop::collection::vec(inner, 1..4), space()).prop_map(move |(parts, space)| wrap(parts, space, true))
    };
    let xml = nested(vec!["<a/>", "<a b='>'>é&amp;</a >", "<b><![CDATA[<]]></b>"], |parts, space, has_comment| {
        format!("<r>{}{space}{}{space}</r>", if has_comment { "<!-- < -->" } else { "" }, parts.join(space))
    });
    let json = nested(vec!["1.50", r#""a\",""#, "null"], |parts, space, is_array| {
        let parts = parts
            .iter()
            .enumerate()
            .map(|(at, it)| if is_array { it.clone() } else { format!("\"k{at}\"{space}: {it}") });
        let inside = parts.collect::<Vec<_>>().join(&format!(",{space}"));
        if is_array { format!("[{space}{inside}{space}]") } else { format!("{{{space}{inside}{space}}}") }
    });
    prop_oneof![xml, json]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn every_other_byte_stays_the_same(text in any_document()) {
        prop_assert!((0..text.len()).step_by(3).map(|offset| assert_exact_reshapes(&text, offset)).sum::<usize>() > 0);
    }
}
