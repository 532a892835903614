//! The TUI: at a [`desk`], with the real engine behind it and tokio's clock paused, and on a real [`terminal`].

mod bulk;
mod desk;
mod drafts;
mod findings;
mod lines;
mod list;
mod nodes;
mod repair;
mod screens;
mod slips;
#[cfg(unix)]
mod terminal;
mod untrusted;
