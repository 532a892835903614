use super::*;
use crate::layout::{Layout, TokenKind};

fn drawn(text: &str) -> String {
    assert_layout_covers(text);
    let layout = Layout::of(text);
    let draw_line = |(index, line): (usize, &layout::Line)| {
        let tokens = layout.tokens(index).iter();
        let tokens = tokens.flat_map(|token| [if token.space_before { " " } else { "" }, &text[token.span()]]);
        "  ".repeat(line.depth.into()) + &tokens.collect::<String>()
    };
    layout.lines().iter().enumerate().map(draw_line).collect::<Vec<_>>().join("\n")
}

#[test]
fn xml_has_one_element_to_a_line() {
    let text = "\u{feff}<?xml version='1.0'?><a x='>'\r\n y=\"2\"><!-- c --><b> 1 </b><c/><d>\n</d><e><![CDATA[<z>]]></e>tail</a>";
    let expected = "<?xml version='1.0'?>\n<a x='>' y=\"2\">\n  <!-- c -->\n  <b> 1 </b>\n  <c/>\n  <d></d>\n  <e><![CDATA[<z>]]></e>\n  tail\n</a>";
    assert_eq!(drawn(text), expected);
}

#[test]
fn json_has_one_member_to_a_line_and_keeps_its_digits() {
    let expected = "{\n  \"ledger\": 9007199254740993,\n  \"a\": [\n    {},\n    \"\\\"]\"\n  ]\n}";
    assert_eq!(drawn(r#"{"ledger":9007199254740993 , "a":[{ },"\"]"]}"#), expected);
}

#[test]
fn plain_text_keeps_its_lines_whatever_ends_them() {
    assert_eq!(drawn("MSH|1\rPID| 2\r\n\n  end\n"), "MSH|1\nPID| 2\n\n  end");
    assert_eq!(Layout::of("").lines(), []);
}

#[test]
fn malformed_text_is_shown_and_not_blank() {
    assert_eq!(drawn("<order><who>Fish & Chips</who></order>"), "<order>\n  <who>Fish & Chips</who>\n</order>");
    assert_eq!(drawn("<p><br><i a='x>1 < 2</b></p><"), "<p>\n  <br>\n    <i a='x>1 < 2</b>\n</p>\n<");
    assert_eq!(drawn("{\"a\":\"open\n\"b\":two words]]"), "{\n  \"a\": \"open\n  \"b\": two words\n]\n]");
}

#[test]
fn tokens_have_kinds_for_colouring() {
    use TokenKind::*;
    let kinds = |text| {
        let layout = Layout::of(text);
        let all = (0..layout.lines().len()).flat_map(|line| layout.tokens(line)).map(|token| token.kind);
        all.filter(|&kind| kind != Punctuation).collect::<Vec<_>>()
    };
    assert_eq!(kinds(r#"{"a":["b",-1e3,null,oops]}"#), [Key, String, Number, Literal, Invalid]);
    assert_eq!(kinds("<!DOCTYPE a><a b='c'><!---->d</a>"), [Declaration, Tag, Key, String, Comment, Text, Tag]);
}

#[test]
fn a_match_leads_to_its_line_and_a_container_folds_to_its_end() {
    let text = "<a><b><c>1</c></b><d>2</d></a>";
    let layout = Layout::of(text);
    assert_eq!(layout.line_at(select(text, "//d")[0].span.start), 4);
    let folds: Vec<_> = layout.lines().iter().map(layout::Line::fold_end).collect();
    assert_eq!(folds, [Some(5), Some(3), None, None, None, None]);
    assert_eq!(layout.line_at(usize::MAX), 5);
}
