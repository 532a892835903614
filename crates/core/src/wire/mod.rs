//! SQS messages, and how anything that is stored or queued is written.

mod act;
pub mod content;
pub mod event;
pub mod format;
pub mod message;

pub use self::act::Act;
pub mod place;
pub mod published;
pub mod recipient;
