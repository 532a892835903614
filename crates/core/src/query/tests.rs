use super::*;
use crate::time::HOUR;

const NOW: Time = Time(1_798_876_421_000);

fn parse(text: &str) -> Result<Query, QueryError> {
    Query::parse(text, &["record-number"], NOW)
}

fn summary(state: State) -> Summary {
    Summary {
        id: "m-1".into(),
        state,
        message_type: "ConsultationCompleted".into(),
        route: Some("consultation".into()),
        status: Some(409),
        reason: "Nummer 17 är \"upptaget\", sa Åsele".into(),
        failed_at: NOW - HOUR,
        fields: [("record-number", vec!["17", "18"])].into_iter().collect(),
        actors: Some("arn:aws:iam::1:user/oncall AIDA1".into()),
        ..Summary::default()
    }
}

#[test]
fn terms_select_by_the_summary() {
    let record = summary(State::Failed);
    for query in [
        "",
        "type:Consultation status:409,422 state:failed since:2h",
        "STATUS:4XX -status:none Route:Consultation",
        "record-number:18 -record-number:1",
        "since:2027-01-02 until:2027-01-02 until:30m since:2027-01-02T07:00+01:00",
        "åsele 409 actor:oncall doubtful:no",
        &format!("reason:{}", quote("är \"upptaget\",")),
        "body:anything",
    ] {
        assert!(parse(query).unwrap().matches(&record), "{query}");
    }
    for query in ["-taken,17", "since:30m", "until:2027-01-01", "id:m", "route:consult", "source:x", "state:closed"] {
        assert!(!parse(query).unwrap().matches(&record), "{query}");
    }
}

#[test]
fn many_alternatives_match_as_few_do_and_no_word_spans_two_texts() {
    let record = summary(State::Failed);
    for others in ["", "zz1,ZZ22,zz333,zz4,zz5,"] {
        for (key, value, expected) in [
            ("", "UPPTAGET", true),
            ("", "ÅSELE", true),
            ("", "m-1consultation", false),
            ("route:", "CONSULTATION", true),
            ("record-number:", "18", true),
            ("record-number:", "19", false),
            ("id:", "m-1", true),
            ("id:", "M-1", false),
        ] {
            let query = format!("{key}{others}{value}");
            assert_eq!(parse(&query).unwrap().matches(&record), expected, "{query}");
        }
    }
}

#[test]
fn closed_records_match_only_when_a_state_or_id_is_asked_for() {
    let resolved = summary(State::Resolved);
    for (query, expected) in
        [("", false), ("-state:waiting", false), ("-id:x", false), ("id:m-1", true), ("state:any", true)]
    {
        let query = parse(query).unwrap();
        assert_eq!((query.matches(&resolved), query.wants_closed()), (expected, expected));
    }
}

#[test]
fn body_terms_wait_for_the_body() {
    let query = parse("body:\"<a b\" -body:draft").unwrap();
    let holds = |body: &str| query.matches_payload(&Payload { body: body.into(), ..Payload::default() });
    assert!(query.searches_bodies() && holds("<A B/>") && !holds("<a b>Draft"));
}

#[test]
fn errors_point_at_their_column() {
    for (query, column, words) in [
        ("å stauts:409", 3, "did you mean `status`?"),
        ("status:409,abc", 12, "not an HTTP status"),
        ("state:fialed", 7, "did you mean `failed`?"),
        ("x body:\"open", 8, "never closed"),
        ("since:01/02/2027", 7, "not a time"),
        ("type: x", 6, "a value is missing"),
    ] {
        let error = parse(query).unwrap_err();
        assert!(error.column == column && error.message.contains(words), "{query}: {error}");
    }
}

#[test]
fn a_key_of_an_unknown_kind_is_an_error_and_not_an_empty_result() {
    let parse = |text| Query::parse(text, &["unit"], Time(0));
    for wrong in ["order.qty:3", "status=409", "unit=mg", "status>400"] {
        assert!(parse(wrong).unwrap_err().message.contains("is no term"), "{wrong}");
    }
    for word in ["\"$.qty=3\"", "07:53", "dGVzdA==", "<order>", "reason:a=b"] {
        assert!(parse(word).is_ok(), "{word}");
    }
}

#[test]
fn a_path_or_an_attribute_is_matched_whole_and_in_its_case() {
    let json = r#"{ "unit" : "mg", "qty": -3, "id": "4", "tags": [], "odd key": null, "rows": [{"a": 1}, {}], "in": "<x y='1'/>" }"#;
    let xml = "<s:Order xmlns:s='u' id='7'><Line n='a b'>1</Line><Line>2</Line></s:Order>";
    let attributes = crate::wire::message::Message::new("").with("site", "north").attributes;
    for (body, holding, failing) in [
        (
            json,
            "$.unit=mg $.unit=g,mg @site=north -@other:present",
            &["$.unit=MG", "$.unit=m", "@site=North", "@Site=north"][..],
        ),
        (
            json,
            "$.qty=-3 $.qty=-3.0 -$.id=4.0 $.qty<0 $.qty>=-3 $.id>3 $.id:string $.qty:number",
            &["$.qty>-3", "$.unit<1", "$.id:number"],
        ),
        (json, "$.tags:empty $['odd key']:null $.rows[*].a:missing $.x.y:missing", &["$.unit:missing", "$.rows:empty"]),
        (
            json,
            r#"$.unit~^m $.rows[?@.a>=1]:present $.in|>/x/@y=1 is:json"#,
            &["$.unit~^g", "/unit=mg", "is:malformed"],
        ),
        (xml, "/s:Order/@id=7 //Line[@n='a b']=1 //Line=2 /Order/Line/@n:missing", &["/Order/Line:missing", "$.id=7"]),
        ("{cut", "is:malformed -$.a=1", &["is:json,text", "$.a:missing"]),
    ] {
        let payload = Payload { body: body.into(), attributes: attributes.clone() };
        let holds = |text| Query::parse(text, &[], Time(0)).unwrap().matches_payload(&payload);
        assert!(holds(holding), "{holding}");
        failing.iter().for_each(|text| assert!(!holds(text), "{text}"));
    }
    for (wrong, advice) in [
        ("$.a!=1", "write -$.a="),
        ("$.a:3", "write = before"),
        ("$.a<x", "a number"),
        ("-$.a==1", "write $.a=VALUE"),
        ("$.a=<1", "$.a<=N"),
        ("$.a='x'", "double"),
        ("$.a = 1", "no spaces"),
        (".a=1", "no term"),
        ("$.a=1 OR $.a=2", "there is no OR"),
        ("$.a~(", "regular"),
        ("$.=1", "member name"),
    ] {
        let error = Query::parse(wrong, &[], Time(0)).unwrap_err().message;
        assert!(error.contains(advice), "{wrong}: {error}");
    }
}
