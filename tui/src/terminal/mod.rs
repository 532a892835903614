//! The terminal and the loop, which carries out what the app asks for.
//!
//! [`Screen`] takes the terminal over and gives it back, [`Worker`] does the work on the network, `outside` has the
//! clipboard, files and `$EDITOR`, and `signals` says when to stop.

mod browse;
mod outside;
mod screen;
mod signals;
mod worker;

use std::io::{self, BufWriter, IsTerminal, Stdout};
use std::time::Duration;

use anyhow::{Context, ensure};
use crossterm::event::EventStream;
use futures::StreamExt;
use jiff::tz::TimeZone;
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use tokio::time::{Instant, MissedTickBehavior};

pub use self::browse::browse;
pub use self::screen::Screen;
use self::signals::Signals;
pub use self::worker::Worker;
use crate::app::{App, Effect, Event, Setup, draw};
use crate::session::Session;

/// News from the stack is drawn at most this often. A key is drawn at once.
const FRAME: Duration = Duration::from_millis(30);

type Display = Terminal<CrosstermBackend<BufWriter<Stdout>>>;

/// A new one assumes a blank screen, and so draws everything.
fn blank_display() -> io::Result<Display> {
    crossterm::execute!(io::stdout(), crossterm::terminal::Clear(crossterm::terminal::ClearType::All))?;
    Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(1 << 16, io::stdout())))
}

fn has_colour() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

pub async fn run(session: Session) -> anyhow::Result<()> {
    ensure!(
        io::stdout().is_terminal() && io::stdin().is_terminal(),
        "the TUI needs a terminal; in a script, use a command such as `nixie list`"
    );
    let Session { operator, stack, region, profile, demo } = session;
    let setup = Setup {
        stack,
        region,
        profile,
        identity: operator.name().into(),
        demo,
        read_only: operator.is_read_only(),
        colour: has_colour(),
        zone: TimeZone::system(),
    };
    let mut app = App::new(setup, operator.now());
    // The demo keeps nothing.
    let reasons = dirs::config_dir().filter(|_| !demo).map(|folder| folder.join("nixie").join("reasons"));
    app.recall_reasons(
        reasons.as_ref().and_then(|file| std::fs::read_to_string(file).ok()).unwrap_or_default().lines(),
    );
    let mut worker = Worker::start(operator.clone());
    let mut signals = Signals::listen()?;
    let screen = Screen::enter().context("cannot set up the terminal")?;
    let mut display = blank_display()?;
    let mut input = EventStream::new();
    let mut ticks = tokio::time::interval(Duration::from_millis(500));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    let mut next_frame = Instant::now();
    let mut answers = Vec::new();

    loop {
        ensure!(screen.is_taken(), "a task failed, so the TUI has stopped");
        let event = tokio::select! {
            biased;
            () = signals.stop() => return Ok(()),
            answer = async { answers.pop() }, if !answers.is_empty() => answer,
            event = input.next() => {
                next_frame = Instant::now();
                Some(Event::Terminal(event.context("the terminal has closed")??))
            }
            () = sleep_until(next_frame), if app.needs_drawing() => {
                display.draw(|frame| draw(frame, &mut app))?;
                next_frame = Instant::now() + FRAME;
                None
            }
            _ = ticks.tick() => Some(Event::Tick(operator.now())),
            () = std::future::ready(()), if app.has_work() => {
                app.work();
                None
            }
            event = worker.next() => Some(event),
        };
        for effect in event.map(|event| app.update(event)).unwrap_or_default() {
            match effect {
                Effect::Ask(request) => worker.ask(request),
                Effect::Quit => return Ok(()),
                Effect::KeepReasons(recent) => _ = reasons.as_ref().map(|file| outside::keep_reasons(file, &recent)),
                Effect::Repaint => display = blank_display()?,
                Effect::Copy { what, text } => {
                    answers.push(Event::Exported(outside::copy(&mut io::stdout(), what, &text)))
                }
                Effect::Save { path, bytes } => answers.push(Event::Exported(outside::save(&path, &bytes).await)),
                Effect::Edit { text, extension } => {
                    // Our reader would otherwise take the editor's keys.
                    drop(input);
                    screen.give_back();
                    let edited = tokio::select! {
                        edited = outside::edit(&text, extension) => edited,
                        () = signals.stop_while_editing() => return Ok(()),
                    };
                    screen.take()?;
                    (display, input, signals) = (blank_display()?, EventStream::new(), Signals::listen()?);
                    answers.push(Event::Edited(edited));
                }
            }
        }
    }
}

/// Tokio's own rounds up to the next millisecond, even for a time that has passed.
async fn sleep_until(time: Instant) {
    if time > Instant::now() {
        tokio::time::sleep_until(time).await;
    }
}
