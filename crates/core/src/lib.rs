//! The rules of nixie, with no I/O. Each module uses only those above it in this list.
//!
//! - [`text`] and [`time`]: small helpers.
//! - [`wire`]: SQS messages, and how anything that is stored or queued is written.
//! - [`config`]: routes and sources.
//! - [`destination`]: the request that each kind of destination gets, and what its answer means.
//! - [`dead_letter`]: what AWS and frameworks put in other people's queues.
//! - [`delivery`]: the next step of an attempt, retries, the ledger, the breaker and limits.
//! - [`record`]: a failed message and its history.
//! - [`query`]: finding and grouping records.
//! - [`action`]: what an operator's command does to a record.
//! - [`job`]: an action on many records.

pub mod action;
pub mod config;
pub mod dead_letter;
pub mod delivery;
pub mod destination;
pub mod job;
#[cfg(test)]
mod layers;
pub mod query;
pub mod record;
pub mod text;
pub mod time;
pub mod wire;
