//! Carries out what the core decides, with no SDK and no terminal.
//!
//! - [`ports`] are the ways out, and [`store`] is the key layout on top of them.
//! - [`runtime`] runs a batch for one of the three functions: [`send`], [`capture`], and the resend function, which
//!   obeys [`commands`], drives `jobs` and runs the `sweep`.
//! - [`operator`] is what the CLI and the TUI share, and [`survey`] what they can do with no stack.

pub mod capture;
pub mod commands;
mod facts;
pub mod fault;
mod jobs;
mod lines;
pub mod operator;
pub mod ports;
pub mod runtime;
pub mod send;
pub mod store;
pub mod survey;
mod sweep;
