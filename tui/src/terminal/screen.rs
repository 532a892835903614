//! Takes the terminal over, and gives it back however the program ends.

use std::io;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use crossterm::event::{DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture};
use crossterm::terminal::{EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode};
use crossterm::{cursor, execute};

static IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// The terminal is restored when this is dropped, and before a panic on any thread prints its message.
pub struct Screen(());

impl Screen {
    pub fn enter() -> io::Result<Screen> {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let earlier = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                restore();
                earlier(panic);
            }));
        });
        let screen = Screen(());
        screen.take()?;
        Ok(screen)
    }

    pub(super) fn take(&self) -> io::Result<()> {
        IS_TAKEN.store(true, Ordering::SeqCst);
        enable_raw_mode()?;
        execute!(io::stdout(), EnterAlternateScreen, cursor::Hide, EnableMouseCapture)?;
        // An old Windows console has no such mode, and is usable without it.
        _ = execute!(io::stdout(), EnableBracketedPaste);
        Ok(())
    }

    pub(super) fn give_back(&self) {
        restore();
    }

    pub(super) fn is_taken(&self) -> bool {
        IS_TAKEN.load(Ordering::SeqCst)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore();
    }
}

/// Each step is tried whatever became of the others: there is nowhere to report a failure.
fn restore() {
    if IS_TAKEN.swap(false, Ordering::SeqCst) {
        _ = execute!(io::stdout(), DisableBracketedPaste);
        _ = execute!(io::stdout(), DisableMouseCapture);
        _ = execute!(io::stdout(), LeaveAlternateScreen, cursor::Show);
        _ = disable_raw_mode();
    }
}
