//! The real program on a pseudo-terminal.

use nixie_tests::pty::Pty;
use nixie_tests::stack::built;
use portable_pty::CommandBuilder;

/// Tells a copy of this test binary that it is the one to panic.
const PANICKING_COPY: &str = "NIXIE_PANICKING_COPY";

fn demo(editor: &str) -> Pty {
    let mut command = CommandBuilder::new(built("nixie"));
    command.arg("demo");
    command.env("VISUAL", editor);
    let mut pty = Pty::run(command);
    pty.until("47 open");
    assert!(pty.parser.screen().alternate_screen());
    pty
}

#[test]
fn a_whole_repair_on_a_real_terminal() {
    let mut pty = demo("false");
    pty.until("1 of 47 · newest");
    pty.press("e", "Already tried");
    pty.press("4\rNext free number\r", "consultation-S-1001 was delivered");
    pty.until("46 open");
    pty.press("q", "");
    assert!(pty.ends_restored());
}

#[test]
fn the_persons_own_editor_gets_the_keyboard_and_its_change_is_sent() {
    let script = r#"sh -c 'echo Which unit?; read unit; text=$(sed "s|mmol|$unit|" "$0"); echo "$text" >"$0"'"#;
    let mut pty = demo(script);
    pty.press("Ge", "Already tried");
    pty.press("\x0f", "Which unit?");
    assert!(!pty.parser.screen().alternate_screen());
    pty.press("mg/dL\r", r#""unit":"mg/dL"}"#);
    pty.press("\r", "lab-2007 was delivered");
}

#[test]
fn the_terminal_is_restored_after_a_signal() {
    for signal in ["-TERM", "-INT", "-HUP"] {
        let mut pty = demo("false");
        let id = pty.child.process_id().unwrap();
        assert!(
            std::process::Command::new("sh").args(["-c", &format!("kill {signal} {id}")]).status().unwrap().success()
        );
        pty.ends_restored();
    }
}

#[test]
fn the_terminal_is_restored_before_a_panic_is_printed() {
    if std::env::var_os(PANICKING_COPY).is_some() {
        // With no drop to fall back on, only the hook can restore it.
        std::mem::forget(nixie::terminal::Screen::enter().unwrap());
        panic!("on purpose");
    }
    let mut command = CommandBuilder::new(std::env::current_exe().unwrap());
    command.args(["the_terminal_is_restored_before_a_panic_is_printed", "--nocapture"]);
    command.env(PANICKING_COPY, "1");
    command.env("RUST_BACKTRACE", "0");
    let mut pty = Pty::run(command);
    pty.until("on purpose");
    assert!(!pty.parser.screen().alternate_screen());
    assert!(!pty.ends_restored());
}
