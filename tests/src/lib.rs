//! What the tests and benchmarks share: a scripted [`service`], ports with [`faults`], and a [`world`] that runs the real
//! handlers on them.
#![allow(clippy::unwrap_used, reason = "a test's helper fails the test")]

pub mod faults;
pub mod service;
pub mod world;
