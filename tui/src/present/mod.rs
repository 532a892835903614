//! Wording and previews that the CLI and the TUI share.

mod forecast;
pub mod words;

pub use self::forecast::{Forecast, SAMPLE, value_change};
