use super::*;

#[test]
fn a_json_value_works_alone_and_inside_a_string() {
    let rendered = render(
        r#"{"a": {{ x }}, "b": "Dr {{ x }}", "c": {{ n }}, "d": {{ n > 1 }}}"#,
        Target::Json,
        r#"{"x":"O\"N","n":1.50}"#,
    );
    assert_eq!(rendered.unwrap(), r#"{"a": "O\"N", "b": "Dr O\"N", "c": 1.50, "d": true}"#);
}
