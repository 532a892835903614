//! The state of the TUI.
