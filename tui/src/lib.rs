//! The `nixie` command.
//!
//! [`cli`] is the command line. The TUI is [`app`] (state, update, keys), [`view`] (drawing) and [`terminal`] (the loop).
//! Both work through a [`session`]; [`demo`] makes one with no AWS.

pub mod app;
pub mod cli;
pub mod demo;
mod present;
pub mod session;
pub mod terminal;
pub mod view;
