//! The rules of nixie, with no I/O.
//!
//! - What travels: [`message`], [`mark`], [`command`], [`dead_letter`], all written through [`format`].
//! - Delivery: [`config`], [`template`], [`request`], [`reply`], [`outcome`], [`redact`], [`ledger`], [`health`], [`limit`],
//!   [`backoff`].
//! - Repair: [`record`], [`cause`], [`group`], [`document`], [`action`], [`query`], [`job`].

pub mod action;
pub mod backoff;
pub mod cause;
pub mod charset;
pub mod command;
pub mod config;
pub mod content;
pub mod dead_letter;
pub mod document;
pub mod format;
pub mod group;
pub mod health;
pub mod job;
pub mod label;
pub mod ledger;
pub mod limit;
pub mod mark;
pub mod message;
pub mod outcome;
pub mod query;
pub mod record;
pub mod redact;
pub mod reply;
pub mod request;
pub mod template;
pub mod text;
pub mod time;
