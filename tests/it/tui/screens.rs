//! Every screen at 80x24 and at 160x48, and none that random use can break.

use crossterm::event::{MouseButton, MouseEventKind};
use nixie::app::Setup;
use nixie::app::keys::BINDINGS;
use nixie_core::time::MINUTE;
use ratatui::style::{Color, Modifier};

use super::desk::{Desk, key, one_failure, setup, story};

pub fn snapshot(desk: &mut Desk, name: &str) {
    for (columns, rows) in [(160, 48), (80, 24)] {
        desk.resize(columns, rows);
        insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(format!("{name}_{columns}x{rows}"), desk.screen());
        });
    }
}

#[tokio::test(start_paused = true)]
async fn a_repair_looks_as_it_did() {
    let demo = story().await;
    tokio::time::sleep(MINUTE * 5).await;
    let mut desk = Desk::at(&demo.operator).await;
    snapshot(&mut desk, "list");
    desk.press("Enter").await;
    snapshot(&mut desk, "document");
    desk.press("e 2 Enter").await;
    desk.write("Checked the register");
    desk.press("Enter").await;
    desk.until("failed again").await;
    desk.press("[ Tab Tab").await;
    snapshot(&mut desk, "history");
    desk.press("Esc e 4").await;
    snapshot(&mut desk, "form");
    desk.press("Ctrl-R Esc ?").await;
    snapshot(&mut desk, "help");
    desk.press("Esc f 3 r").await;
    snapshot(&mut desk, "doubt");
    desk.press("Esc Esc G E").await;
    snapshot(&mut desk, "editor");
}

#[tokio::test(start_paused = true)]
async fn an_incident_looks_as_it_did() {
    let demo = story().await;
    let mut desk = Desk::at(&demo.operator).await;
    desk.until("shipping is down").await;
    desk.press("2").await;
    snapshot(&mut desk, "overview");
    desk.press("e Right Enter Enter").await;
    snapshot(&mut desk, "preview");
    desk.press("y").await;
    desk.until("The job is done").await;
    snapshot(&mut desk, "jobs");
}

#[tokio::test(start_paused = true)]
async fn without_colour_the_cursor_is_reversed() {
    let demo = story().await;
    let mut desk = Desk::with(&demo.operator, Setup { colour: false, ..setup() }).await;
    desk.press("Down").await;
    let buffer = desk.buffer();
    assert!(buffer.content.iter().all(|cell| (cell.fg, cell.bg) == (Color::Reset, Color::Reset)));
    let reversed = |row| buffer[(40, row)].modifier.contains(Modifier::REVERSED);
    assert_eq!((3..6).map(reversed).collect::<Vec<_>>(), [false, true, false]);
}

#[test]
fn the_guide_names_every_key_in_the_help() {
    let guide = include_str!("../../../docs/tui.md");
    for binding in BINDINGS.iter().filter(|binding| !binding.help.is_empty()) {
        assert!(guide.contains(&format!("`{}`", binding.keys[0])), "{} ({})", binding.keys[0], binding.help);
    }
}

async fn use_at_random(desk: &mut Desk, seed: u64) {
    let mut chance = fastrand::Rng::with_seed(seed);
    let keys = BINDINGS.iter().flat_map(|binding| binding.keys).copied();
    let keys: Vec<_> =
        keys.chain(["4", "東", "\u{301}", "Backspace", "Delete", "Ctrl-W", "Ctrl-K", "\"", ":"]).collect();
    let clicks = [MouseEventKind::Down(MouseButton::Left), MouseEventKind::ScrollDown, MouseEventKind::ScrollUp];
    for _ in 0..600 {
        match chance.u8(..20) {
            0 => desk.resize(chance.u16(1..=50), chance.u16(1..=14)),
            1 => desk.resize(chance.u16(30..=150), chance.u16(8..=42)),
            2 | 3 => desk.point(chance.choice(clicks).unwrap(), chance.u16(..60), chance.u16(..24)),
            4 => desk.paste(chance.choice(["a\r\nb", "\x1b[2J", "👩‍👩‍👧 e\u{301}", "state:any", ""]).unwrap()),
            5..=9 => desk.press(chance.choice(&keys).unwrap()).await,
            _ => desk.send(key(chance.choice(&keys).unwrap())),
        }
    }
    desk.resize(1, 1);
    desk.resize(80, 24);
    desk.press("Esc Esc Esc Esc Esc ?").await;
    desk.sees("Help");
}

#[tokio::test(start_paused = true)]
async fn random_keys_clicks_and_sizes_never_panic() {
    for seed in 0..3 {
        let demo = story().await;
        use_at_random(&mut Desk::at(&demo.operator).await, seed).await;
        let world = one_failure("<a>\r\n\t<row n='1'>東京 👩‍👩‍👧</row><row n=''/>\n\n<b>e\u{301}\u{202e}</b></a>").await;
        use_at_random(&mut Desk::at(&world.operator).await, !seed).await;
    }
}
