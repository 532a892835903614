//! A line of ordered messages, as an operator meets it.

use super::desk::Desk;
use crate::engine::ordered::{applied, body, line};

#[tokio::test(start_paused = true)]
async fn a_failure_shows_its_line_a_repair_asks_about_it_and_a_remembered_change_takes_one_key() {
    let world = line().await;
    let mut desk = Desk::at(&world.operator).await;
    desk.until("1 open, 3 held").await;
    desk.until("+3 held").await;
    desk.press("o").await;
    desk.until("1 of 4").await;
    desk.press("D").await;
    desk.until("This releases 3 held messages").await;
    desk.press("Esc Esc e 9 Enter Enter").await;
    desk.until("also in 2 held messages").await;
    desk.press("y").await;
    desk.until("Press c to change").await;
    desk.press("c").await;
    desk.until("carried to 2 held messages").await;
    desk.press("y").await;
    desk.until("0 open").await;

    world.send_in("S1", "stale", &body("stale", 3)).await;
    desk.until("1 open").await;
    desk.press("Ctrl-R").await;
    desk.until("same change").await;
    desk.press("A").await;
    desk.until("3 → 9").await;
    desk.press("y").await;
    desk.until("stale was delivered").await;
    assert_eq!(applied(&world), ["insertn9", "an9", "othern5", "bn9", "stalen9"]);
}
