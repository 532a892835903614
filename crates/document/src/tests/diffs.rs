use super::*;

fn shown(before: &str, after: &str) -> Vec<String> {
    let show =
        |Change { line, lead, removed, added, trail, .. }| format!("{line}: {lead}[-{removed}][+{added}]{trail}");
    diff(before, after).into_iter().map(show).collect()
}

#[test]
fn changes_are_whole_words_with_context_from_their_line() {
    assert_eq!(shown("same", "same"), [""; 0]);
    assert_eq!(
        shown("<a>\r\n  <b n=\"117\"/>\r\n</a>", "<a>\r\n  <b n=\"118\"/>\r\n</a>"),
        ["2: <b n=\"[-117][+118]\"/>"]
    );
    assert_eq!(shown("MSH|1\rPID|Växjö|x", "MSH|1\rPID|Växjå|x"), ["2: PID|[-Växjö][+Växjå]|x"]);
    assert_eq!(shown("<a b='1'/>", "<a b='1' c='2'/>"), ["1: <a b='1'[-][+ c='2']/>"]);
    assert_eq!(shown("", "new"), ["1: [-][+new]"]);
}

#[test]
fn neighbouring_fields_are_separate_changes() {
    let changes = shown(r#"<g key="1" type="Insert"/>"#, r#"<g key="2" type="Update"/>"#);
    assert_eq!(changes, [r#"1: <g key="[-1][+2]" type=""#, r#"1: " type="[-Insert][+Update]"/>"#]);
}

#[test]
fn changes_far_apart_on_one_long_line_stay_small() {
    let filler = "<item code='A'>text</item>".repeat(40_000);
    let changes = diff(&format!("<a n='1'>{filler}<z>old</z></a>"), &format!("<a n='2'>{filler}<z>new</z></a>"));
    let sides: Vec<_> = changes.iter().map(|change| (&*change.removed, &*change.added, change.cut)).collect();
    assert_eq!(sides, [("1", "2", false), ("old", "new", false)]);
}

#[test]
fn a_change_within_a_huge_word_is_shown_where_it_is() {
    let half = "QUJD".repeat(100_000);
    let [change] = &diff(&format!("{half}x{half}"), &format!("{half}y{half}"))[..] else {
        panic!("expected one change")
    };
    assert_eq!((&*change.removed, &*change.added), ("x", "y"));
}

#[test]
fn the_stored_size_is_bounded_and_says_so() {
    let many = "<item code='A'>text</item>".repeat(40_000);
    for after in [many.replace('A', "B"), "\u{1} ".repeat(500_000), String::new()] {
        let changes = diff(&many, &after);
        assert!(changes.last().unwrap().cut);
        assert!(serde_json::to_string(&changes).unwrap().len() <= 16 << 10);
    }
}
