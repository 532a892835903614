use super::*;

#[test]
fn an_edit_changes_one_value() {
    let set = |text, path: &str| apply(text, &[Edit::new(path.parse().unwrap(), "5")]).unwrap();
    assert_eq!(set("<a><b c='1'/></a>", "//b/@c"), "<a><b c='5'/></a>");
    assert_eq!(set(r#"{"a": "{\"b\":1}"}"#, "$.a |> $.b"), r#"{"a": "{\"b\":5}"}"#);
}
