//! The live list.

use crossterm::event::{MouseButton, MouseEventKind};
use nixie::app::Event;
use nixie_core::record::{State, Summary};
use nixie_core::time::{HOUR, MINUTE, Time};
use nixie_engine::operator::Update;
use nixie_tests::service::answer;
use nixie_tests::world::{ROUTE, START, World};

use super::desk::{Desk, one_failure, story};

fn summary(number: i64, version: u32, state: State) -> Summary {
    Summary {
        id: format!("m{number}").as_str().into(),
        version,
        state,
        route: Some("main".into()),
        reason: format!("reason {}", number % 7).into(),
        cause: "reason #".into(),
        failed_at: Time(START.0 - number),
        ..Summary::default()
    }
}

#[tokio::test(start_paused = true)]
async fn the_cursor_stays_on_its_record_as_others_arrive() {
    let world = one_failure("<row n='1'/>").await;
    let mut desk = Desk::at(&world.operator).await;
    world.service.always(answer(409, "Also taken"));
    world.fail("newer", "<row n='2'/>").await;
    desk.until("2 of 2").await;
    desk.sees("m · main · 1 attempt");
}

#[tokio::test(start_paused = true)]
async fn an_idle_screen_is_drawn_only_when_an_age_changes() {
    let world = one_failure("<row n='1'/>").await;
    world.pass(HOUR * 3 - MINUTE * 2).await;
    let mut desk = Desk::at(&world.operator).await;
    let frames = desk.frames;
    desk.point(MouseEventKind::Moved, 5, 5);
    desk.pass(MINUTE).await;
    assert_eq!(desk.frames, frames);
    desk.pass(MINUTE * 2).await;
    desk.sees("3h");
    assert_eq!(desk.frames, frames + 1);
}

#[tokio::test(start_paused = true)]
async fn many_records_are_counted_filtered_and_sorted_and_a_stale_copy_reopens_none() {
    let world = World::new(ROUTE).await;
    let mut desk = Desk::at(&world.operator).await;
    let all = (0..21_000).map(|number| summary(number, 1, State::Failed));
    desk.send(Event::Feed(Ok(Update::Changed(vec![summary(3, 2, State::Resolved)]))));
    desk.send(Event::Feed(Ok(Update::Loaded(all.collect()))));
    desk.sees("20,999 open");
    desk.press("/").await;
    desk.paste("reason:3");
    desk.press("Enter End").await;
    desk.sees("2,999 of 2,999");
    desk.sees("m20996 · main");
    desk.press("s 2").await;
    desk.sees("1 of 2,999 · oldest first");
    desk.sees("m20996 · main");
    desk.press("2").await;
    desk.sees("20,999 records of main");
}

#[tokio::test(start_paused = true)]
async fn a_filter_applies_as_it_is_typed_and_a_body_search_on_enter() {
    let demo = story().await;
    let mut desk = Desk::at(&demo.operator).await;
    desk.press("/").await;
    desk.write("taken");
    desk.sees("of 5 ");
    desk.write(" statu:4");
    desk.sees("unknown key `statu`");
    desk.press("Esc /").await;
    desk.write("body:S-1008");
    desk.sees("Press Enter to search");
    desk.press("Enter").await;
    desk.until("1 of 5 · newest").await;
    desk.sees("lab-2039");
}

#[tokio::test(start_paused = true)]
async fn the_mouse_scrolls_selects_and_opens() {
    let demo = story().await;
    let mut desk = Desk::at(&demo.operator).await;
    let click = MouseEventKind::Down(MouseButton::Left);
    desk.point(MouseEventKind::ScrollDown, 30, 8);
    desk.sees("4 of 47");
    desk.point(click, 30, 4);
    desk.sees("2 of 47");
    desk.point(click, 30, 4);
    desk.until("<ItemGroupData").await;
    desk.point(click, 18, 1);
    desk.sees("Retrying");
}

#[tokio::test(start_paused = true)]
async fn finding_text_opens_the_folds_that_hide_it() {
    let demo = story().await;
    let mut desk = Desk::at(&demo.operator).await;
    desk.press("Enter z").await;
    desk.does_not_see("DIASTOLIC_BP");
    desk.press("/").await;
    desk.write("_bp");
    desk.press("Enter n").await;
    desk.sees("DIASTOLIC_BP");
    desk.sees("Match 2 of 2");
}
