//! The real program on a pseudo-terminal.

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use vt100::{MouseProtocolMode, Parser, Screen};

const PATIENCE: Duration = Duration::from_secs(60);
/// Tells a copy of this test binary that it is the one to panic.
const PANICKING_COPY: &str = "NIXIE_PANICKING_COPY";

struct Pty {
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    parser: Parser,
    child: Box<dyn Child + Send + Sync>,
    settings_before: String,
}

impl Pty {
    fn run(mut command: CommandBuilder) -> Pty {
        let (rows, cols) = (24, 80);
        let pair = native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        let settings_before = format!("{:?}", pair.master.get_termios());
        command.env("TERM", "xterm-256color");
        let child = pair.slave.spawn_command(command).unwrap();
        let (mut reader, (sender, output)) = (pair.master.try_clone_reader().unwrap(), channel());
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(read @ 1..) = reader.read(&mut bytes) {
                _ = sender.send(bytes[..read].to_vec());
            }
        });
        let parser = Parser::new(NonZeroU16::new(rows).unwrap(), NonZeroU16::new(cols).unwrap(), 0);
        Pty {
            keyboard: pair.master.take_writer().unwrap(),
            master: pair.master,
            output,
            parser,
            child,
            settings_before,
        }
    }

    fn demo(editor: &str) -> Pty {
        let mut command =
            CommandBuilder::new(std::env::current_exe().unwrap().parent().unwrap().with_file_name("nixie"));
        command.arg("demo");
        command.env("VISUAL", editor);
        let mut pty = Pty::run(command);
        pty.until("47 open");
        assert!(pty.parser.screen().alternate_screen());
        pty
    }

    fn until_screen(&mut self, what: &str, holds: impl Fn(&Screen) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !holds(self.parser.screen()) {
            match self.output.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(bytes) => self.parser.process(&bytes),
                Err(error) => panic!("{what}: {error}\n{}", self.parser.screen().contents()),
            }
        }
    }

    fn until(&mut self, text: &str) {
        self.until_screen(text, |screen| screen.contents().contains(text));
    }

    fn press(&mut self, keys: &str, then: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self.until(then);
    }

    /// Says whether the program succeeded.
    fn ends_restored(&mut self) -> bool {
        self.until_screen("the terminal is restored", |screen| {
            let has_modes = screen.bracketed_paste() || screen.mouse_protocol_mode() != MouseProtocolMode::None;
            !screen.alternate_screen() && !screen.hide_cursor() && !has_modes
        });
        let status = self.child.wait().unwrap();
        assert_eq!(format!("{:?}", self.master.get_termios()), self.settings_before);
        status.success()
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            _ = self.child.kill();
        }
    }
}

#[test]
fn a_whole_repair_on_a_real_terminal() {
    let mut pty = Pty::demo("false");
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
    let mut pty = Pty::demo(script);
    pty.press("Ge", "Already tried");
    pty.press("\x0f", "Which unit?");
    assert!(!pty.parser.screen().alternate_screen());
    pty.press("mg/dL\r", r#""unit":"mg/dL"}"#);
    pty.press("\r", "lab-2007 was delivered");
}

#[test]
fn the_terminal_is_restored_after_a_signal() {
    for signal in ["-TERM", "-INT", "-HUP"] {
        let mut pty = Pty::demo("false");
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
