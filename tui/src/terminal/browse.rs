//! The loop for a region with no stack.

use anyhow::Context;
use crossterm::event::{Event, EventStream, KeyEventKind};
use futures::future::{Fuse, FusedFuture};
use futures::{FutureExt, StreamExt};
use nixie_engine::ports::{Clock, SystemClock};
use nixie_engine::survey::Survey;

use super::signals::Signals;
use super::{Screen, blank_display, has_colour};
use crate::browse::{Browser, Request, draw};

/// `missing` says which stack is not there.
pub async fn browse(survey: Survey, missing: String) -> anyhow::Result<()> {
    let (mut browser, mut signals) = (Browser::new(missing, has_colour()), Signals::listen()?);
    let _screen = Screen::enter().context("cannot set up the terminal")?;
    let (mut display, mut input) = (blank_display()?, EventStream::new());
    let ask = |request: Request| -> Fuse<_> { request.answer(survey.clone()).boxed().fuse() };
    let mut answer = ask(Request::Queues);
    loop {
        display.draw(|frame| draw(frame, &mut browser, SystemClock.now()))?;
        tokio::select! {
            () = signals.stop() => return Ok(()),
            answer = &mut answer, if !answer.is_terminated() => browser.hear(answer),
            event = input.next() => match event.context("the terminal has closed")?? {
                Event::Key(key) if key.kind != KeyEventKind::Release => match browser.press(key) {
                    Some(Request::Quit) => return Ok(()),
                    Some(request) => answer = ask(request),
                    None => {}
                },
                _ => {}
            },
        }
    }
}
