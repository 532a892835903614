use super::*;

const ORDER: &str = r#"<order xmlns="urn:o" xmlns:x="urn:x">
  <line id="a" x:id="z"><sku>A-1</sku><qty unit="kg">1</qty></line>
  <line id="b"><sku>B-2</sku><qty>2</qty><x:qty>3</x:qty></line>
  <note>one<b/>two</note>
</order>"#;

#[test]
fn xpath_selects_by_name_position_and_value() {
    for (source, expected) in [
        ("/order/line/qty", &["1", "2", "3"][..]),
        ("//x:qty", &["3"]),
        ("//y:qty", &[]),
        ("//qty[1]", &["1", "2"]),
        ("//line[last()]/*[1]", &["B-2"]),
        ("//line[@id='b']/sku", &["B-2"]),
        ("//line[ @id = \"a\" and sku ][1]/sku/text()", &["A-1"]),
        ("//line[sku='B-2']/@id", &["b"]),
        ("//line[qty/@unit='kg']/sku", &["A-1"]),
        ("//qty[@unit]", &["1"]),
        ("//sku[.='A-1']", &["A-1"]),
        ("//@id", &["a", "z", "b"]),
        ("//@x:id", &["z"]),
        ("/order/@*", &[]),
        ("/order/@x", &[]),
        ("/order/@xmlns:x", &["urn:x"]),
        ("//note/text()[2]", &["two"]),
        ("/*[note='onetwo']/note", &["one<b/>two"]),
        ("//*//sku", &["A-1", "B-2"]),
    ] {
        assert_eq!(values(ORDER, source), expected, "{source}");
    }
}

#[test]
fn an_exact_path_has_positions_only_where_they_are_needed() {
    let paths = |text, source| select(text, source).into_iter().map(|found| found.path).collect::<Vec<_>>();
    assert_eq!(paths(ORDER, "//qty"), ["/order/line[1]/qty", "/order/line[2]/qty[1]", "/order/line[2]/qty[2]"]);
    assert_eq!(paths(ORDER, "//@x:id"), ["/order/line[1]/@id[2]"]);
    assert_eq!(paths(r#"{"z":[1],"+1":[2],"it's \"":[3]}"#, "$.*[0]"), ["$.z[0]", "$['+1'][0]", r#"$['it\'s "'][0]"#]);
}

#[test]
fn context_names_what_differs_between_matches() {
    let contexts = |text, source| select(text, source).into_iter().map(|found| found.context).collect::<Vec<_>>();
    let study = r#"<Study OID="S"><Subject SubjectKey="001"><Group OID="AE" RepeatKey="1"/><Group OID="AE" RepeatKey="2"/></Subject>
        <Subject SubjectKey="002"><Group OID="VS" RepeatKey="1"/></Subject></Study>"#;
    assert_eq!(
        contexts(study, "//Group/@OID"),
        ["SubjectKey=001 › RepeatKey=1", "SubjectKey=001 › RepeatKey=2", "SubjectKey=002 › RepeatKey=1"]
    );
    assert_eq!(contexts(r#"{"id":1,"lines":[{"sku":"A","n":1},{"n":2}]}"#, "$..n"), ["sku=A", "lines #2"]);
    assert_eq!(contexts(r#"{"billing":{"zip":1},"shipping":{"zip":2}}"#, "$..zip"), ["billing", "shipping"]);
}

#[test]
fn context_tells_apart_matches_whose_identifiers_are_the_same() {
    let found = select(r#"<a><b type="x"><v/></b><b type="x"><v/></b></a>"#, "//v");
    assert_ne!(found[0].context, found[1].context);
}

#[test]
fn a_path_for_the_other_format_is_an_error() {
    let document = Document::parse("{}").unwrap();
    assert_eq!(
        document.select(&path("/a")),
        Err(SelectError::WrongFormat { path: Format::Xml, document: Format::Json })
    );
    assert_eq!((document.first(&path("/a")), document.values(&path("/a"))), (None, Vec::new()));
}

#[test]
fn first_is_in_document_order() {
    assert_eq!(Document::parse(r#"{"z":{"m":1},"a":{"m":2}}"#).unwrap().first(&path("$..m")).unwrap(), "1");
}

#[test]
fn a_match_inside_a_string_has_its_span_in_the_outer_text() {
    let text = r#"{"n":1,"Message":"{\"x\":\"\u003ca b='\u00e9&amp;'/>\"}"}"#;
    let [found] = &select(text, "$.* |> $.x |> //@b")[..] else { panic!("expected one match") };
    assert_eq!((&*found.path, &*found.value), ("$.Message |> $.x |> /a/@b", "é&"));
    assert_eq!(&text[found.span.clone()], r"\u00e9&amp;");
}

#[test]
fn a_string_that_holds_no_document_is_an_error() {
    let text = r#"{"a":"words","b":"{oops"}"#;
    assert!(matches!(try_select(text, "$.a |> $.x"), Err(SelectError::NothingHeld { holder, .. }) if holder == "$.a"));
    assert!(
        matches!(try_select(text, "$.b |> $.x"), Err(SelectError::MalformedInside { holder, .. }) if holder == "$.b")
    );
    assert_eq!(select(text, "$.c |> $.x"), []);
}
