//! The `nixie` command.
//!
//! [`cli`] is the command line. The TUI is an [`app`] of `screens` and `dialogs`, which are drawn with `widgets` and run
//! by the loop in [`terminal`]. Both `present` the same previews, read and write a [`worksheet`], and work
//! through a [`session`]; [`demo`] makes one
//! with no AWS.

pub mod app;
pub mod browse;
pub mod cli;
pub mod demo;
mod dialogs;
mod present;
mod screens;
pub mod session;
pub mod terminal;
mod widgets;
pub mod worksheet;
