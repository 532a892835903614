//! The signals that end the TUI, caught so that the terminal is restored first.

use std::io;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{CtrlBreak, CtrlClose, ctrl_break, ctrl_close};

#[cfg(unix)]
pub struct Signals {
    from_outside: [Signal; 2],
    from_keys: [Signal; 2],
}

#[cfg(windows)]
pub struct Signals {
    from_outside: [CtrlClose; 1],
    from_keys: [CtrlBreak; 1],
}

impl Signals {
    #[cfg(unix)]
    pub fn listen() -> io::Result<Signals> {
        Ok(Signals {
            from_outside: [signal(SignalKind::terminate())?, signal(SignalKind::hangup())?],
            from_keys: [signal(SignalKind::interrupt())?, signal(SignalKind::quit())?],
        })
    }

    #[cfg(windows)]
    pub fn listen() -> io::Result<Signals> {
        Ok(Signals { from_outside: [ctrl_close()?], from_keys: [ctrl_break()?] })
    }

    pub async fn stop(&mut self) {
        self.wait(true).await;
    }

    /// The keys that raise signals are then meant for the editor.
    pub async fn stop_while_editing(&mut self) {
        self.wait(false).await;
    }

    async fn wait(&mut self, keys_too: bool) {
        std::future::poll_fn(|context| {
            let is_raised = self.from_outside.iter_mut().any(|signal| signal.poll_recv(context).is_ready())
                || (keys_too && self.from_keys.iter_mut().any(|signal| signal.poll_recv(context).is_ready()));
            if is_raised { std::task::Poll::Ready(()) } else { std::task::Poll::Pending }
        })
        .await;
    }
}
