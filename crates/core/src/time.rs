//! Instants and lengths of time, as stored and as people write them.

use std::fmt;
use std::ops::{Add, Sub};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);
pub const DAY: Duration = Duration::from_secs(86_400);
/// How far two instances' clocks may disagree without a call being repeated.
pub const CLOCKS_APART: Duration = MINUTE.saturating_mul(3);

const LONGEST: Duration = Duration::from_secs(200 * 365 * 86_400);

/// Milliseconds since the Unix epoch. Displays as RFC 3339 in UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Time(pub i64);

impl Time {
    /// Zero when `earlier` is in fact later, as it can be between two machines' clocks.
    pub fn since(self, earlier: Time) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).max(0) as u64)
    }

    pub fn timestamp(self) -> jiff::Timestamp {
        jiff::Timestamp::from_millisecond(self.0).unwrap_or(jiff::Timestamp::MAX)
    }

    pub fn seconds(self) -> i64 {
        self.0.div_euclid(1000)
    }
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        Time(0) + time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
    }
}

impl Add<Duration> for Time {
    type Output = Time;
    fn add(self, length: Duration) -> Time {
        Time(self.0.saturating_add(millis(length)))
    }
}

impl Sub<Duration> for Time {
    type Output = Time;
    fn sub(self, length: Duration) -> Time {
        Time(self.0.saturating_sub(millis(length)))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", self.timestamp())
    }
}

fn millis(length: Duration) -> i64 {
    length.as_millis().try_into().unwrap_or(i64::MAX)
}

/// Reads `500ms`, `20s`, `1h 30m`, `7d` or `25y`. A day is 24 hours and a year 366 days, so that a retention in years is
/// never short.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let invalid = || format!("\"{text}\" is not a length of time; write one like 20s, 15m, 2h, 7d or 1y");
    let span: jiff::Span = text.trim().to_lowercase().parse().map_err(|_| invalid())?;
    if span.get_months() != 0 {
        return Err(invalid());
    }
    let years = jiff::SignedDuration::from_hours(i64::from(span.get_years()) * 366 * 24);
    let rest = span.years(0).to_duration(jiff::SpanRelativeTo::days_are_24_hours()).map_err(|_| invalid())?;
    Duration::try_from(years + rest).ok().filter(|length| *length <= LONGEST).ok_or_else(invalid)
}

/// The largest whole unit: `45s`, `12m`, `3h`, `9d`.
pub fn short_duration(length: Duration) -> String {
    match length.as_secs() {
        seconds @ 0..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m", seconds / 60),
        seconds @ 3600..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_as_people_write_them() {
        assert_eq!(parse_duration("500ms"), Ok(Duration::from_millis(500)));
        assert_eq!(parse_duration("1H 30m"), Ok(MINUTE * 90));
        assert_eq!(parse_duration("7d"), Ok(DAY * 7));
        assert_eq!(parse_duration("2y"), Ok(DAY * 732));
        for bad in ["", "20", "-5s", "soon", "3 months", "9999y"] {
            assert!(parse_duration(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn time_displays_in_utc() {
        assert_eq!(Time(1_798_876_421_050).to_string(), "2027-01-02T07:53:41.050Z");
    }
}
