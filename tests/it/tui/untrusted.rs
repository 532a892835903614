//! Messages and replies that are hostile, huge or broken.

use nixie_core::text::is_unprintable;
use nixie_tests::service::answer;
use nixie_tests::world::{ROUTE, World};

use super::desk::{Desk, one_failure};

#[tokio::test(start_paused = true)]
async fn escape_sequences_never_reach_the_terminal() {
    let field = r#"fields = [{ name = "text", label = "A\u001b[1mB", path = "$.text" }]"#;
    let world = World::new(&format!("{ROUTE}{field}")).await;
    world.service.always(answer(400, "no\x1b]0;title\x07\x1b[2J\u{9b}31m\u{202e}"));
    world.fail("m", "{\"text\":\"\\u001b[2J\\u0007\", \"raw\":\"\u{9b}2J\u{202e}\"}").await;
    let mut desk = Desk::at(&world.operator).await;
    desk.resize(160, 48);
    desk.sees("no␛]0;title␇␛[2J");
    for keys in ["Enter", "Tab", "Tab", "Tab", "e", "Ctrl-E", "Esc Esc 2", "1 /"] {
        desk.press(keys).await;
        desk.paste("\x1b[5m\u{202e}");
        let mut symbols = desk.buffer().content.iter().flat_map(|cell| cell.symbol().chars());
        assert_eq!(symbols.find(|&c| is_unprintable(c)), None, "after {keys}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_paste_is_never_taken_for_keys() {
    let world = one_failure("<row n='1'/>").await;
    let mut desk = Desk::at(&world.operator).await;
    desk.paste("ry");
    desk.press("e").await;
    desk.paste("8\r\r");
    desk.press("Enter").await;
    desk.paste("why\r\r");
    desk.sees("+ <row n='8'/>");
    assert_eq!(world.record("m").await.summary.version, 1);
}

#[tokio::test(start_paused = true)]
async fn a_megabyte_on_one_line_is_shown_searched_and_edited() {
    let body = |number| format!("<a><blob>{}needle</blob><row n='{number}'/></a>", "x".repeat(1_040_000));
    let world = one_failure(&body(1)).await;
    let mut desk = Desk::at(&world.operator).await;
    desk.press("Enter").await;
    desk.sees("<row n='1'/> ← Number");
    desk.press("Home /").await;
    desk.paste("NEEDLE");
    desk.sees("Match 1 of 1");
    desk.press("Enter e 2").await;
    desk.sees("<row n='2'/>");
    desk.press("Enter Enter").await;
    desk.until("was delivered").await;
    assert!(world.service.accepted() == [body(2)]);
}

#[tokio::test(start_paused = true)]
async fn malformed_and_wide_text_is_shown_whole() {
    let world = one_failure(&format!("<a><b>{}終</c>\t", "東".repeat(100))).await;
    let mut desk = Desk::at(&world.operator).await;
    desk.press("Enter").await;
    desk.sees("The document is malformed XML");
    assert_eq!((desk.screen().matches('東').count(), desk.screen().matches('終').count()), (100, 1));
}
