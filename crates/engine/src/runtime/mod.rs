//! What the three functions share: a [`stage`] runs a batch, with [`retry`] around each call to AWS, and puts in
//! [`quarantine`] what it cannot process.

mod access;
pub(crate) mod config_cache;
pub mod metrics;
pub mod quarantine;
pub mod retry;
pub(crate) mod retry_queue;
pub mod stage;
pub mod traffic;
