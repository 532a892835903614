//! A web service: the [`request`] that it gets, its [`reply`], the [`outcome`] that this means, and how to [`redact`]
//! credentials from it.

pub mod location;
pub mod outcome;
pub mod redact;
pub mod reply;
pub mod request;
