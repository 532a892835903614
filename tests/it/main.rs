//! The one integration binary. Only [`stack`] needs anything running: `make test` starts it.
#![allow(clippy::unwrap_used, reason = "a test's helper fails the test")]

mod cli;
mod contract;
mod engine;
mod formats;
mod functions;
mod http;
mod simulation;
mod stack;
mod tui;
