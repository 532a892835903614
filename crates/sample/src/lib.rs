//! A sample partner service, and a story to tell with it.
//!
//! - [`Partner`] is the service: a function from request to reply, with state and no I/O.
//! - [`serve`] puts it on a socket.
//! - [`documents`] writes what it accepts.
//! - [`story`] is the demo's configuration and messages.

pub mod documents;
mod partner;
mod server;
pub mod story;

pub use partner::{Partner, Received, Reply};
pub use server::serve;
