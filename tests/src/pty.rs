//! A program on a pseudo-terminal of 80x24.

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use vt100::{MouseProtocolMode, Parser, Screen};

use crate::stack::PATIENCE;

pub struct Pty {
    master: Box<dyn MasterPty + Send>,
    pub keyboard: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    pub parser: Parser,
    pub child: Box<dyn Child + Send + Sync>,
    settings_before: String,
}

impl Pty {
    pub fn run(mut command: CommandBuilder) -> Pty {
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

    pub fn until_screen(&mut self, what: &str, holds: impl Fn(&Screen) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !holds(self.parser.screen()) {
            match self.output.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(bytes) => self.parser.process(&bytes),
                Err(error) => panic!("{what}: {error}\n{}", self.parser.screen().contents()),
            }
        }
    }

    pub fn until(&mut self, text: &str) {
        self.until_screen(text, |screen| screen.contents().contains(text));
    }

    pub fn press(&mut self, keys: &str, then: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self.until(then);
    }

    /// How many bytes the program writes in this long.
    pub fn listen(&mut self, length: Duration) -> usize {
        let deadline = Instant::now() + length;
        let chunks =
            std::iter::from_fn(|| self.output.recv_timeout(deadline.checked_duration_since(Instant::now())?).ok());
        chunks.inspect(|bytes| self.parser.process(bytes)).map(|bytes| bytes.len()).sum()
    }

    /// Says whether the program succeeded.
    pub fn ends_restored(&mut self) -> bool {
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
