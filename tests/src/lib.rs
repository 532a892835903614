//! What the tests and benchmarks share: a scripted [`service`], ports with [`faults`], and a [`world`] that runs the real
//! handlers on them; or else a real [`stack`] on an emulator, with a [`proxy`] that spoils its calls.
#![allow(clippy::unwrap_used, reason = "a test's helper fails the test")]

pub mod faults;
pub mod proxy;
pub mod pty;
pub mod service;
pub mod simulation;
pub mod stack;
pub mod tls;
pub mod world;
