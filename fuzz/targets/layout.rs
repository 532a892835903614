//! Any text, through each lexer. Every byte but white space is shown once, in order.
#![no_main]

use nixie_document::Format;
use nixie_document::layout::Layout;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let is_blank = |gap: &str| gap.trim_matches([' ', '\t', '\r', '\n']).is_empty();
    for format in [Format::Xml, Format::Json, Format::Text] {
        let layout = Layout::with_format(text, format);
        let mut shown = text.len() - text.strip_prefix('\u{feff}').unwrap_or(text).len();
        for (index, line) in layout.lines().iter().enumerate() {
            for span in layout.tokens(index).iter().map(|token| token.span()) {
                assert!(is_blank(&text[shown..span.start]) && !span.is_empty());
                assert!(!text[span.clone()].contains(['\r', '\n']));
                assert_eq!(layout.line_at(span.start), index);
                shown = span.end;
            }
            assert!(line.fold_end().is_none_or(|end| index < end && end < layout.lines().len()));
        }
        assert!(is_blank(&text[shown..]));
    }
});
