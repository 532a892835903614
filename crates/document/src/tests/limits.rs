use super::*;
use crate::limits::*;

fn nested(open: &str, inside: &str, close: &str, depth: usize) -> String {
    [open.repeat(depth), inside.to_owned(), close.repeat(depth)].concat()
}

fn cause(text: &str) -> String {
    Document::parse(text).unwrap_err().cause
}

#[test]
fn the_deepest_documents_fit_a_small_stack_and_deeper_ones_are_refused() {
    on_small_stack(|| {
        for (open, close, source) in
            [("<a>", "</a>", "//a/text()"), ("{\"a\":", "}", "$..[?@==1]"), ("[", "]", "$..[?@==1]")]
        {
            let deepest = nested(open, "1", close, NESTING);
            assert_exact_edit(&deepest, &select(&deepest, source)[0], "2");
            for depth in [NESTING + 1, 511, 100_000] {
                let text = nested(open, "1", close, depth);
                assert!(cause(&text).contains("deeper than the limit"));
                assert!(layout::Layout::of(&text).lines().len() >= depth);
            }
        }
    });
}

#[test]
fn oversized_documents_and_elements_are_refused() {
    assert!(cause(&nested("[", &" ".repeat(DOCUMENT_BYTES), "]", 1)).contains("over the limit"));
    let attributes: String = (0..=ATTRIBUTES_PER_ELEMENT).map(|index| format!(" a{index}=''")).collect();
    assert!(cause(&format!("<a{attributes}/>")).contains("attributes"));
}

#[test]
fn entities_cannot_expand_without_bound() {
    let tenfold: String =
        (1..8).map(|level| format!("<!ENTITY e{level} '{}'>", format!("&e{};", level - 1).repeat(10))).collect();
    for (declarations, content) in [
        (format!("<!ENTITY e0 ''>{tenfold}"), "&e7;".to_owned()),
        (format!("<!ENTITY e '{}'>", "x".repeat(50_000)), "&e;".repeat(50_000)),
        ("<!ENTITY e '&e;'>".to_owned(), "&e;".to_owned()),
    ] {
        assert!(cause(&format!("<!DOCTYPE a [{declarations}]><a>{content}</a>")).contains("expands beyond the limit"));
    }
}

#[test]
fn the_most_involved_paths_parse_and_worse_ones_are_refused() {
    on_small_stack(|| {
        let filters = |depth| format!("${}", nested("[?@", "", "]", depth));
        let functions = |depth: usize| format!("$[?{}==1]", nested("length(", "@", ")", depth - 1));
        for source in [filters(PATH_NESTING), functions(PATH_NESTING), format!("$[?{}@]", "@||".repeat(1300))] {
            assert!(try_select("[[1]]", &source).is_ok());
        }
        assert_eq!(values("<a/>", &format!("/a[{}a]", "a/".repeat(2000))), [""; 0]);
        for source in [filters(PATH_NESTING + 1), "/a".repeat(PATH_BYTES), ["$"; PATH_STAGES + 1].join("|>")] {
            assert!(source.parse::<Path>().unwrap_err().cause.contains("at most"));
        }
    });
}

#[test]
fn descendant_steps_do_not_multiply_the_work() {
    let text = nested("<a>", &"<b/>".repeat(20_000), "</a>", NESTING - 1);
    assert_eq!(values(&text, "//a//a//a//b").len(), 20_000);
}

#[test]
fn queries_that_would_run_away_are_refused() {
    let (deep, wide) = (nested("[", "1", "]", 100), format!("[{}1]", "1,".repeat(20_000)));
    let doubling = format!("${}", "[0,0]".repeat(60));
    for (text, source) in [(&deep, "$..*..*..*..*..*"), (&deep, &doubling), (&wide, "$[?count($[*])>0]")] {
        assert_eq!(try_select(text, source), Err(SelectError::TooMuchWork));
    }
    assert_eq!(values(&wide, "$[?@==$[0]]").len(), 20_001);
    let repeated = nested("<a>", &"x".repeat(1 << 20), "</a>", 100);
    assert_eq!(try_select(&repeated, "//a"), Err(SelectError::TooMuchWork));
}

#[test]
fn tens_of_thousands_of_matches_are_named_and_edited() {
    let text = format!("<r>{}</r>", "<a id='x' v='1'/>".repeat(30_000));
    assert_eq!(select(&text, "//@v")[29_999].path, "/r/a[30000]/@v");
    assert_eq!(apply(&text, &[edit_all("//@v", "22")]).unwrap(), text.replace('1', "22"));
    let too_many = format!("[{}1]", "1,".repeat(MATCHES));
    assert_eq!(try_select(&too_many, "$[*]"), Err(SelectError::TooManyMatches));
    assert_eq!(Document::parse(&too_many).unwrap().first(&path("$[*]")).unwrap(), "1");
}
