//! Wording and previews that the CLI and the TUI share.

mod csv;
mod forecast;
mod lines;
pub mod queues;
pub mod words;

pub use self::csv::csv_row;
pub use self::forecast::{Forecast, SAMPLE, value_change};
pub use self::lines::{Lines, release_words};
