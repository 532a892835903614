//! A path, a value and a document, a line each. An edit either is refused or changes only its own bytes.
#![no_main]

use nixie_document::{Document, Edit, How, Path, apply, diff};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let [source, value, text] = input.splitn(3, '\n').collect::<Vec<_>>()[..] else { return };
    let Ok(path) = source.parse::<Path>() else { return };
    if let Some(node) = Document::parse(text).ok().and_then(|document| document.node(&path)) {
        let separators = [' ', '\t', '\r', '\n', ','];
        let (before, after) = (text[..node.span.start].trim_end_matches(separators), text[node.span.end..].trim_start_matches(separators));
        for how in [How::SetJson, How::Remove, How::Append, How::Rename, How::Duplicate] {
            let Ok(edited) = apply(text, &[Edit { how, ..Edit::new(path.clone(), value) }]) else { continue };
            assert!(edited.strip_prefix(before).is_some_and(|rest| rest.ends_with(after)), "{text} became {edited}");
            assert_eq!(diff(text, &edited).is_empty(), text == edited);
        }
    }
    let Ok(edited) = apply(text, &[Edit::new(path.clone(), value)]) else { return };
    Document::parse(&edited).expect("the edit broke the document");
    assert_eq!(diff(text, &edited).is_empty(), text == edited);

    // With no match, the edit added a member or an attribute.
    let Ok([found]) = <[_; 1]>::try_from(Document::parse(text).unwrap().select(&path).unwrap_or_default()) else {
        return;
    };
    let (before, after) = (&text[..found.span.start], &text[found.span.end..]);
    // Giving `<a/>` a value replaces its slash, which is escaped or not according to what holds the element.
    let after = if found.span.is_empty() { after.split_once('/').map_or(after, |(_, rest)| rest) } else { after };
    assert!(edited.strip_prefix(before).is_some_and(|rest| rest.ends_with(after)), "{text} became {edited}");
});
