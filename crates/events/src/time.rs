//! Time as the record holds it: whole milliseconds.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Milliseconds since 1970, in UTC.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(pub i64);

crate::text_in_json!(Timestamp, "An RFC 3339 time");

impl Timestamp {
    /// Zero when the clock has gone backwards.
    pub fn since(self, earlier: Self) -> Millis {
        Millis(self.0.saturating_sub(earlier.0).max(0).unsigned_abs())
    }

    pub fn plus(self, span: Millis) -> Self {
        Self(self.0.saturating_add_unsigned(span.0))
    }

    pub fn instant(self) -> jiff::Timestamp {
        jiff::Timestamp::from_millisecond(self.0).unwrap_or(jiff::Timestamp::MAX)
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self(0).plus(
            time.duration_since(SystemTime::UNIX_EPOCH)
                .unwrap_or_default()
                .into(),
        )
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", self.instant())
    }
}

impl FromStr for Timestamp {
    type Err = jiff::Error;

    fn from_str(text: &str) -> Result<Self, jiff::Error> {
        Ok(Self(text.parse::<jiff::Timestamp>()?.as_millisecond()))
    }
}

/// A length of time in milliseconds.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct Millis(pub u64);

impl Millis {
    pub const MINUTE: Self = Self(60_000);
    pub const HOUR: Self = Self(3_600_000);
    pub const DAY: Self = Self(86_400_000);

    pub fn duration(self) -> Duration {
        Duration::from_millis(self.0)
    }
}

impl From<Duration> for Millis {
    fn from(duration: Duration) -> Self {
        Self(duration.as_millis().try_into().unwrap_or(u64::MAX))
    }
}

impl std::iter::Sum for Millis {
    fn sum<I: Iterator<Item = Self>>(spans: I) -> Self {
        Self(spans.fold(0, |total, span| total.saturating_add(span.0)))
    }
}

/// Rounded for a reader: `31 ms`, `4.2 s`, `12 min`, `3 h`, `5 days`.
impl fmt::Display for Millis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match self.0 {
            ms @ ..1_000 => format!("{ms} ms"),
            ms @ ..120_000 => format!("{}.{} s", ms / 1000, ms % 1000 / 100),
            ms @ ..7_200_000 => format!("{} min", ms / Self::MINUTE.0),
            ms @ ..172_800_000 => format!("{} h", ms / Self::HOUR.0),
            ms => format!("{} days", ms / Self::DAY.0),
        })
    }
}

/// Reads `500ms`, `30s`, `20m`, `1h 30m` or `7d`.
impl FromStr for Millis {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let days = jiff::SpanRelativeTo::days_are_24_hours();
        let span = text
            .parse::<jiff::Span>()
            .and_then(|span| span.to_duration(days));
        let duration = span.ok().and_then(|signed| Duration::try_from(signed).ok());
        duration
            .map(Self::from)
            .ok_or_else(|| "expected a length of time, such as 30s, 20m, 1h or 7d".to_owned())
    }
}
