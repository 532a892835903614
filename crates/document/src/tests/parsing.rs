use super::*;

#[test]
fn the_first_significant_character_decides_the_format() {
    assert_eq!(Format::of("\u{feff} \r\n<broken"), Format::Xml);
    assert_eq!(Format::of("\u{feff}{\"bay\":4}"), Format::Json);
    assert_eq!(Format::of("\t["), Format::Json);
    for text in ["", " ", "MSH|^~\\&", "42", "\"quoted\""] {
        assert_eq!(Format::of(text), Format::Text);
    }
}

#[test]
fn malformed_text_is_refused_with_its_cause_and_place() {
    for (text, offset, message) in [
        ("plain", 0, "the text is neither XML nor JSON (line 1, column 1)"),
        (
            "<order><who>Fish & Chips</who></order>",
            17,
            "malformed XML: a lone & must be written as &amp; (line 1, column 18)",
        ),
        ("<a>\r\n é<b></a>", 11, "malformed XML: expected </b>, found </a> (line 2, column 6)"),
        ("\u{feff}<a b=1/>", 8, "malformed XML: expected a quotation mark in an attribute (line 1, column 6)"),
        ("<a><b>", 6, "malformed XML: the text ends before <b> is closed (line 1, column 7)"),
        ("<a b='1' b='2'/>", 9, "malformed XML: the attribute b is given twice (line 1, column 10)"),
        ("<a>&nbsp;</a>", 3, "malformed XML: the entity &nbsp; is not declared (line 1, column 4)"),
        ("<a>&#1;</a>", 3, "malformed XML: &#1; is not a character that XML allows (line 1, column 4)"),
        ("{\"ok\":", 6, "malformed JSON: the text ends before the value is complete (line 1, column 7)"),
        ("{\n\"é\":1,}", 9, "malformed JSON: key must be a string (line 2, column 7)"),
    ] {
        let error = Document::parse(text).unwrap_err();
        assert_eq!((error.offset, error.to_string().as_str()), (offset, message));
    }
}

#[test]
fn nothing_lenient_is_accepted() {
    let json = [
        "[1,]",
        "[1 2]",
        "{a:1}",
        "['a']",
        "[0x1]",
        "[+1]",
        "[.5]",
        "[01]",
        "[NaN]",
        "[1]//",
        "[\"\t\"]",
        "[\u{a0}1]",
        "{}{}",
    ];
    let xml = [
        "<a/><b/>",
        "<a/>x",
        "<!-- -->",
        " <?xml version='1.0'?><a/>",
        "<a>]]></a>",
        "<a b='<'/>",
        "<a>\u{1}</a>",
        "<a",
    ];
    for text in json.into_iter().chain(xml) {
        assert!(Document::parse(text).is_err(), "{text}");
    }
}

#[test]
fn xml_text_reads_as_a_parser_gives_it() {
    let text = "<a b=' 1\t2\r\n3&#10;&#039;'>x\r\ny\r&lt;<![CDATA[&amp;\r\n]]><!-- no -->&#x1F600;</a>";
    assert_eq!(values(text, "/a/@b"), [" 1 2 3\n'"]);
    assert_eq!(values(text, "/a"), ["x\ny\n<&amp;\n😀"]);
}

#[test]
fn json_strings_are_decoded_and_other_values_read_as_written() {
    let text = r#"["\u00e9\ud83d\ude00\n\/", 1.50, 9007199254740993, 1E+999, null, { "a" : 1 }]"#;
    assert_eq!(values(text, "$[*]"), ["é😀\n/", "1.50", "9007199254740993", "1E+999", "null", r#"{ "a" : 1 }"#]);
}

#[test]
fn internal_entities_expand_and_external_ones_stay_as_written() {
    let text = r#"<!DOCTYPE a [<!ENTITY in "x&more;&#38;#60;"><!ENTITY more "y"><!ENTITY out SYSTEM "part.xml">]><a>&in; &out;</a>"#;
    assert_eq!(values(text, "/a"), ["xy< &out;"]);
    assert_eq!(values("<!DOCTYPE a SYSTEM 'a.dtd'><a>&nbsp;</a>", "/a"), ["&nbsp;"]);
    let markup = Document::parse("<!DOCTYPE a [<!ENTITY e '<b/>'>]><a>&e;</a>").unwrap_err();
    assert!(markup.cause.contains("holds markup"), "{markup}");
    assert!(Document::parse("<!DOCTYPE a [<!ENTITY % e 'x'>]><a>&e;</a>").is_err());
}

#[test]
fn a_bad_path_is_refused_with_its_column() {
    for (source, column, cause) in [
        ("", 1, "start a path with /"),
        ("order/id", 1, "start a path with /"),
        ("/é/", 4, "expected a name"),
        ("/a[0]", 4, "counted from 1"),
        ("/a[@b=1]", 7, "in quotes"),
        ("/a[@b='1]", 7, "never closed"),
        ("/a[@b", 6, "expected ]"),
        ("/a/@b/c", 6, "must be the last step"),
        ("/a/..", 4, "axes"),
        ("/a[contains(.,'x')]", 4, "only functions"),
        ("$.a |> b", 8, "start a path with /"),
        ("$.a |> $.b-c", 11, "JSONPath"),
        ("$[?@.id==9007199254740993]", 10, "too large to compare"),
    ] {
        let error = source.parse::<Path>().unwrap_err();
        assert!(error.column == column && error.cause.contains(cause), "{source}: {error}");
    }
}

#[test]
fn a_path_is_stored_as_it_was_written() {
    let json = r#""$['a |> b'] |> //c[@d='|>']""#;
    let stored: Path = serde_json::from_str(json).unwrap();
    assert_eq!((stored.stages().len(), stored.format()), (2, Format::Json));
    assert_eq!(serde_json::to_string(&stored).unwrap(), json);
    assert!(serde_json::from_str::<Path>(r#""/a[""#).unwrap_err().to_string().contains("column 4"));
}

#[test]
fn a_json_path_that_ends_inside_a_string_is_refused_at_its_quote() {
    for source in ["$['a", r"$['a\", r"$['a\u", r#"$["\u00"#, r"$['\ud83d\"] {
        let error = source.parse::<Path>().unwrap_err();
        assert_eq!((error.column, error.cause.contains("never closed")), (3, true), "{source}");
    }
}
