use super::*;

fn refusal(text: &str, edits: &[Edit]) -> EditError {
    apply(text, edits).unwrap_err()
}

#[test]
fn a_large_integer_beside_the_edit_keeps_its_digits() {
    let edited = set(r#"{"ledger":9007199254740993,"state":"hold"}"#, "$.state", "go");
    assert_eq!(edited, r#"{"ledger":9007199254740993,"state":"go"}"#);
}

#[test]
fn a_bom_is_still_there_once() {
    assert_eq!(set("\u{feff}{\"bay\":4}", "$.bay", "5"), "\u{feff}{\"bay\":5}");
    assert_eq!(set("\u{feff}<a>\r\n<b>4</b>\r\n</a>", "//b", "5"), "\u{feff}<a>\r\n<b>5</b>\r\n</a>");
}

#[test]
fn a_document_in_another_encoding_gets_character_references() {
    for declaration in [r#"<?xml version="1.0" encoding="ISO-8859-1"?>"#, "<?xml\nversion='1.0' encoding='us-ascii'?>"]
    {
        let edited = set(&format!("{declaration}<s><town>Lund</town></s>"), "//town", "Växjö 東京");
        assert_eq!(edited, format!("{declaration}<s><town>V&#228;xj&#246; &#26481;&#20140;</town></s>"));
    }
    assert!(set("<?xml version='1.0' encoding='utf-8'?><a/>", "/a", "ä").ends_with("<a>ä</a>"));
}

#[test]
fn xml_values_are_escaped_for_their_place() {
    for (text, source, value, expected) in [
        ("<o><code>OLD</code></o>", "//code", "NEW", "<o><code>NEW</code></o>"),
        ("<a b='1'/>", "/a/@b", "'\"<&\t\r\n", "<a b='&apos;\"&lt;&amp;&#9;&#13;&#10;'/>"),
        ("<a b=\"\"/>", "/a/@b", "'\"", "<a b=\"'&quot;\"/>"),
        ("<a>1</a>", "/a", "]]>&\r\n\"", "<a>]]&gt;&amp;&#13;\n\"</a>"),
        ("<a><![CDATA[1]]></a>", "/a", "<&]]>\r", "<a><![CDATA[<&]]]]><![CDATA[>]]>&#13;<![CDATA[]]></a>"),
        ("<a>1<![CDATA[2]]>3</a>", "/a", "4", "<a><![CDATA[4]]></a>"),
        ("<x:a b='/' />", "/a", "1", "<x:a b='/' >1</x:a>"),
        ("<a></a>", "/a", "1", "<a>1</a>"),
        ("<a>1</a>", "/a", "", "<a></a>"),
        ("<a><!--x-->1<?y?>2</a>", "/a", "3", "<a><!--x-->3<?y?></a>"),
        ("<a>1<b/>2</a>", "/a/text()[2]", "3", "<a>1<b/>3</a>"),
        ("<a>1<b/>2</a>", "/a/text()[1]", "", "<a><b/>2</a>"),
        (
            "<!DOCTYPE a [<!ENTITY e 'x'>]><a b='&e;'>&e;</a>",
            "/a",
            "y",
            "<!DOCTYPE a [<!ENTITY e 'x'>]><a b='&e;'>y</a>",
        ),
    ] {
        assert_eq!(set(text, source, value), expected);
    }
}

#[test]
fn xml_refuses_what_it_cannot_hold() {
    assert!(refusal("<a/>", &[edit("/a", "\u{1b}")]).to_string().contains("U+001B"));
    assert!(matches!(refusal("<a><b/></a>", &[edit("/a", "1")]), EditError::HoldsElements { .. }));
    assert!(matches!(refusal("<a/>", &[edit("/a/@x:b", "1")]), EditError::UndeclaredPrefix { .. }));
    let legacy = "<?xml version='1.0' encoding='us-ascii'?><a/>";
    assert!(refusal(legacy, &[edit("/a/@é", "1")]).to_string().contains("U+00E9"));
}

#[test]
fn json_keeps_the_type_that_is_there() {
    let text = r#"{"qty":-3,"code":"7","ok":true,"list":[1]}"#;
    let edits = [
        edit("$.qty", "3"),
        Edit { kind: ValueKind::Number, ..edit("$.code", "8") },
        edit("$.ok", "false"),
        edit("$.list", "[ ]"),
    ];
    assert_eq!(apply(text, &edits).unwrap(), r#"{"qty":3,"code":"8","ok":false,"list":[ ]}"#);
    for (source, value) in
        [("$.qty", "03"), ("$.qty", "3 "), ("$.qty", "3,\"x\":1"), ("$.qty", "null"), ("$.ok", "1"), ("$.list", "{}")]
    {
        assert!(matches!(refusal(text, &[edit(source, value)]), EditError::WrongType { .. }), "{value}");
    }
    assert_eq!(set(r#"[""]"#, "$[0]", "\"\\\n\u{ffff}"), r#"["\"\\\n\uffff"]"#);
}

#[test]
fn the_kind_decides_over_null_and_for_a_new_member() {
    for (kind, value, written) in [
        (ValueKind::Keep, "1.50", Some("1.50")),
        (ValueKind::Keep, "null", Some("null")),
        (ValueKind::Keep, "007", Some("\"007\"")),
        (ValueKind::Keep, "\"a\"", Some(r#""\"a\"""#)),
        (ValueKind::Text, "null", Some("\"null\"")),
        (ValueKind::Boolean, "true", Some("true")),
        (ValueKind::Number, "many", None),
    ] {
        for text in [r#"{"a":null}"#, "{}"] {
            let edited = apply(text, &[Edit { kind, ..edit("$.a", value) }]);
            assert_eq!(edited.ok(), written.map(|json| format!("{{\"a\":{json}}}")));
        }
    }
}

#[test]
fn what_is_absent_is_added_in_the_style_of_its_neighbours() {
    for (text, source, expected) in [
        ("<a />", "/a/@b", "<a b=\"1\" />"),
        ("<a c='2'\n>x</a>", "/a/@b", "<a c='2' b='1'\n>x</a>"),
        ("<r xmlns:x='u'><a/></r>", "//a/@x:b", "<r xmlns:x='u'><a x:b=\"1\"/></r>"),
        ("{\r\n  \"a\": \"\"\r\n}", "$.b", "{\r\n  \"a\": \"\",\r\n  \"b\": 1\r\n}"),
        (r#"{"a": 0}"#, r"$['it\'s']", r#"{"a": 0, "it's": 1}"#),
        (r#"[{"id":1},{"id":2}]"#, "$[?@.id==2].b", r#"[{"id":1},{"id":2,"b":1}]"#),
    ] {
        assert_eq!(set(text, source, "1"), expected);
    }
    assert_eq!(apply("{}", &[edit("$.a", "1"), edit("$.b", "2")]).unwrap(), r#"{"a":1,"b":2}"#);
    assert_eq!(apply("<a/>", &[edit("/a", "1"), edit("/a/@b", "2")]).unwrap(), r#"<a b="2">1</a>"#);
    for (text, source) in
        [("<a/>", "//@b"), ("<a/>", "/a/b"), ("{}", "$.a.b"), ("{}", "$..a"), ("[]", "$[0]"), ("[]", "$.a")]
    {
        assert!(matches!(refusal(text, &[edit(source, "1")]), EditError::NoMatch { .. }), "{source}");
    }
}

#[test]
fn setting_the_value_that_is_there_changes_nothing() {
    for (text, source, value) in [("<a b='&#039;'/>", "/a/@b", "'"), ("<a/>", "/a", ""), (r#"["\u00e9"]"#, "$[0]", "é")]
    {
        assert_eq!(set(text, source, value), text);
    }
}

#[test]
fn an_ambiguous_edit_lists_a_bounded_choice() {
    let text = format!("<r>{}</r>", (1..=12).map(|id| format!("<a id='{id}' v='x'/>")).collect::<String>());
    let message = refusal(&text, &[edit("//a/@v", "y")]).to_string();
    assert!(message.starts_with("//a/@v matches 12 places") && message.ends_with("and 2 more"), "{message}");
    assert!(message.contains("\n  /r/a[2]/@v = \"x\"  (id=2)\n"), "{message}");
    assert_eq!(apply(&text, &[edit_all("//a/@v", "y")]).unwrap(), text.replace('x', "y"));

    let EditError::Ambiguous { matches, .. } = refusal(&text, &[edit("//a/@new", "y")]) else {
        panic!("not ambiguous")
    };
    assert_eq!(matches[11].path, "/r/a[12]/@new");
    assert_eq!(set("[1]", "$[0,0]", "2"), "[2]");
}

#[test]
fn paths_are_resolved_before_any_edit() {
    let edits = [edit("//a[@k='1']/@k", "2"), edit("//a[@k='2']/@k", "1"), edit("//a[@k='1']", "first")];
    assert_eq!(apply("<r><a k='1'/><a k='2'/></r>", &edits).unwrap(), "<r><a k='2'>first</a><a k='1'/></r>");
}

#[test]
fn overlapping_edits_are_refused() {
    for (text, first, second) in [
        ("<a b='0'/>", edit("/a/@b", "0"), edit("//@b", "1")),
        ("<a>0</a>", edit("/a", "1"), edit("/a/text()", "2")),
        ("{}", edit("$.a", "1"), edit("$['a']", "2")),
        (r#"{"a":{"b":0}}"#, edit("$.a.b", "1"), edit("$.a", "{}")),
        (r#"{"a":{}}"#, edit("$.a", "{}"), edit("$.a.b", "1")),
        (r#"{"a":"[0]"}"#, edit("$.a", "[0]"), edit("$.a |> $[0]", "1")),
        (r#"{"a":"[0]"}"#, edit("$.a |> $[0]", "1"), edit("$.* |> $[0]", "2")),
    ] {
        assert!(matches!(refusal(text, &[first, second]), EditError::Overlap { .. }), "{text}");
    }
}

#[test]
fn a_duplicate_member_is_never_edited_silently() {
    let text = r#"{"a":{"x":1},"\u0061":{},"b":{"x":2}}"#;
    for edit in [edit("$.a", "{}"), edit("$.a.x", "3"), edit_all("$..x", "3")] {
        assert!(matches!(refusal(text, &[edit]), EditError::DuplicateMember { member, .. } if member == "$.a"));
    }
    assert_eq!(set(text, "$.b.x", "3"), text.replace('2', "3"));
    let filtered = refusal(r#"[{"id":1,"id":2,"v":0}]"#, &[edit("$[?@.id==2].v", "1")]);
    assert!(matches!(filtered, EditError::DuplicateMember { .. }));
}

#[test]
fn an_edit_inside_a_string_leaves_the_other_escapes_alone() {
    for (text, source, value, expected) in [
        (
            r#"{"m":"{\"u\":\"\u00e9\/\",\"v\":\"\"}"}"#,
            "$.m |> $.v",
            "\"",
            r#"{"m":"{\"u\":\"\u00e9\/\",\"v\":\"\\\"\"}"}"#,
        ),
        (r#"{"m":"{}"}"#, "$.m |> $.v", "1", r#"{"m":"{\"v\":1}"}"#),
        (r#"["\u003ca/>"]"#, "$[0] |> /a", "&", r#"["\u003ca>&amp;</a>"]"#),
        ("<m>&#60;a>1&#60;/a></m>", "/m |> /a", "<", "<m>&#60;a>&amp;lt;&#60;/a></m>"),
        ("<m j='[\"\"]'/>", "/m/@j |> $[0]", "'", "<m j='[\"&apos;\"]'/>"),
        (
            "<m>\n <![CDATA[<?xml version='1.0'?><a>1</a>]]></m>",
            "/m |> /a",
            "2",
            "<m>\n <![CDATA[<?xml version='1.0'?><a>2</a>]]></m>",
        ),
        ("<m><![CDATA[[1]]>2]</m>", "/m |> $[0]", "3", "<m><![CDATA[[3]]>]</m>"),
    ] {
        assert_eq!(set(text, source, value), expected);
    }
}

#[test]
fn an_edit_that_would_not_read_back_is_refused() {
    let inside_an_entity = "<!DOCTYPE m [<!ENTITY e '[1,2]'>]><m>&e;</m>";
    assert!(matches!(refusal(inside_an_entity, &[edit("/m |> $[0]", "3")]), EditError::NotReadBack { .. }));
}

#[test]
fn malformed_text_is_refused_with_its_position_and_a_way_forward() {
    let message = refusal("<order><who>Fish & Chips</who></order>", &[edit("//who", "x")]).to_string();
    assert!(message.contains("line 1, column 18") && message.contains("edit the body as a whole"), "{message}");
    assert_eq!(apply("plain words", &[]).unwrap(), "plain words");
}

#[test]
fn a_value_takes_the_place_of_a_nil_mark() {
    let with = |row: &str| format!("<p xmlns:i='http://www.w3.org/2001/XMLSchema-instance' xmlns:o='o'>{row}</p>");
    for (before, value, after) in [
        ("<due i:nil='true'/>", "5", "<due>5</due>"),
        ("<due\n i:nil = \"1\" unit='d'></due>", "5", "<due unit='d'>5</due>"),
        ("<due i:nil='true'/>", "", "<due i:nil='true'/>"),
        ("<due i:nil='false'/>", "5", "<due i:nil='false'>5</due>"),
        ("<due o:nil='true'/>", "5", "<due o:nil='true'>5</due>"),
    ] {
        assert_eq!(apply(&with(before), &[edit("/p/due", value)]), Ok(with(after)));
    }
    let both = apply(&with("<due i:nil='true'/>"), &[edit("/p/due", "5"), edit("/p/due/@nil", "false")]);
    assert_eq!(both, Ok(with("<due i:nil='false'>5</due>")));
}
