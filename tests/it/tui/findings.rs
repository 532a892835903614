//! Dead letters with no reason: from a finding to its repair, and the queues with no stack.

use crossterm::event::KeyCode;
use nixie::browse::{Browser, Request, draw};
use nixie_core::wire::message::Message;
use nixie_tests::world::{World, until};
use ratatui::Terminal;
use ratatui::backend::TestBackend;

use super::desk::{Desk, text_of};
use crate::engine::dead_letters::Pair;

fn order(n: usize, is_repaired: bool) -> String {
    let quantity = if n < 4 && !is_repaired { "\"2\"" } else { "2" };
    let unit = if (4..7).contains(&n) && !is_repaired { "MG" } else { "mg" };
    format!(r#"{{"id":{},"unit":"{unit}","items":[{{"quantity":1}},{{"quantity":{quantity}}}]}}"#, 100 + n)
}

#[tokio::test(start_paused = true)]
async fn one_key_leads_from_a_finding_or_a_value_to_the_repair_of_its_records() {
    let world = World::new("").await;
    let pair = Pair::new(&world, "orders");
    for n in 0..20 {
        pair.capture(&world, Message::new(order(n, false)).with("site", "north")).await;
    }
    let mut desk = Desk::at(&world.operator).await;
    desk.until("@site north").await;
    desk.press("P").await;
    desk.until("4  $.items[*].quantity is of type string").await;
    insta::assert_snapshot!("profile", desk.screen());
    desk.press("e").await;
    desk.until("Compute").await;
    desk.write("value|int");
    desk.press("Enter Enter").await;
    desk.until("4 of 4 can go ahead").await;
    desk.press("y").await;
    desk.until("✓ $.items").await;

    desk.press("Esc B").await;
    desk.write("$.unit");
    desk.press("Enter").await;
    desk.until("3  MG").await;
    desk.press("Down e").await;
    desk.until("wherever it is “MG”").await;
    desk.write("mg");
    desk.press("Tab Enter Enter").await;
    desk.until("3 of 3 can go ahead").await;
    desk.press("y").await;
    desk.until("✓ MG").await;
    until("all are back", nixie_core::time::MINUTE, async || (pair.messages(&world).len() == 7).then_some(())).await;
    let mut back: Vec<_> = pair.messages(&world).into_iter().map(|message| message.body).collect();
    back.sort();
    assert_eq!(back, Vec::from_iter((0..7).map(|n| order(n, true))));
}

#[tokio::test(start_paused = true)]
async fn with_no_stack_the_queues_and_their_messages_can_be_read() {
    let world = World::new("").await;
    let dead = world.stack.queues.create("orders-dlq", Default::default());
    let message = Message::new("eyJxdHkiOi0zLCJub3RlIjoiXHUwMDFiWzJKIn0=").with("site", "north\u{1b}[2J");
    world.ports.queues.send(&dead, &[message]).await.unwrap();
    let (mut browser, survey) = (Browser::new("No stack".into(), true), world.operator.survey());
    browser.hear(Request::Queues.answer(survey.clone()).await);
    let mut screens = String::new();
    for key in [KeyCode::Down, KeyCode::Enter, KeyCode::Char('r')] {
        if let Some(request) = browser.press(key.into()) {
            browser.hear(request.answer(survey.clone()).await);
        }
        for (columns, rows) in [(1, 1), (12, 5), (80, 14)] {
            let mut terminal = Terminal::new(TestBackend::new(columns, rows)).unwrap();
            terminal.draw(|frame| draw(frame, &mut browser, world.operator.now())).unwrap();
            screens.extend((columns == 80).then(|| text_of(terminal.backend().buffer()) + "\n"));
        }
    }
    insta::assert_snapshot!("no_stack", screens);
}
