//! The three handlers of nixie and its operator operations, with no SDK and no terminal.
//!
//! - [`ports`] are the ways out, and [`memory`] holds their twins. [`store`] is the key layout on top of them.
//! - [`retry`] is the retry service, and [`stage`] runs a batch through it for [`send`], [`capture`] and [`resend`].
//!   [`poller`] stands in for Lambda's event source mapping.
//! - [`operator`] is what the CLI and the TUI share.

mod access;
pub mod capture;
mod config_cache;
mod facts;
pub mod fault;
pub mod memory;
pub mod metrics;
pub mod operator;
pub mod poller;
pub mod ports;
pub mod quarantine;
pub mod resend;
pub mod retry;
pub mod send;
pub mod stage;
pub mod store;
