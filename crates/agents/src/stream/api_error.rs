//! Tells an expired login and a usage limit from other failures, mostly by the agent's words.

use std::time::SystemTime;

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use lanelog_events::{AgentEnding, Millis, Timestamp};
use lanelog_scan::secrets::Redactor;
use regex::bytes::RegexBuilder;

const LOGIN: &[&str] = &[
    "401 unauthorized",
    "status 401",
    "error 401",
    "error: 401",
    "not logged in",
    "run /login",
    "invalid api key",
    "api key not valid",
    "missing environment variable",
    "token has expired",
    "sign in again",
];
const LIMIT: &[&str] = &[
    "429 too many",
    "status 429",
    "error 429",
    "usage limit",
    "rate limit",
    "hit your limit",
    "quota will reset",
    "resource_exhausted",
];
/// Its group is a length of time.
const RESET_AFTER: &str = concat!(
    r"(?:retry|again|resets?) (?:in|after) ",
    r"((?:[0-9.]+ ?(?:days?|hours?|minutes?|seconds?|ms|[dhms]) ?)+)",
);
/// Its groups are the day, the hour, the minute, and `a` or `p`.
const RESET_AT: &str = concat!(
    r"(?:again at|resets(?: at)?) ",
    r"(?:([a-z]{3} [0-9]{1,2})[a-z]*,? (?:[0-9]{4} |at )?)?",
    r"([0-9]{1,2})(?::([0-9]{2}))? ?([ap])m",
);

#[derive(Clone, Default)]
pub struct ApiError {
    pub status: Option<u64>,
    pub message: String,
    pub resets_at: Option<Timestamp>,
}

impl ApiError {
    /// `None` for any other failure.
    pub fn ending(&self, redactor: &Redactor) -> Option<AgentEnding> {
        let lower = self.message.to_lowercase();
        let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
        let message = || redactor.line(&self.message, 500);
        if self.status == Some(401) || mentions(LOGIN) {
            return Some(AgentEnding::LoginExpired(message()));
        }
        let is_limit = self.status == Some(429) || self.resets_at.is_some() || mentions(LIMIT);
        is_limit.then(|| AgentEnding::UsageLimit {
            message: message(),
            resets_at: self
                .resets_at
                .or_else(|| reset_in(&lower, SystemTime::now().into(), TimeZone::system())),
        })
    }
}

/// The groups of a pattern's first match, each empty where it took no part.
fn groups(pattern: &str, text: &str) -> Option<Vec<String>> {
    let found = RegexBuilder::new(pattern)
        .unicode(false)
        .build()
        .ok()?
        .captures(text.as_bytes())?;
    Some(
        found
            .iter()
            .skip(1)
            .map(|group| {
                group
                    .map(|group| String::from_utf8_lossy(group.as_bytes()).into_owned())
                    .unwrap_or_default()
            })
            .collect(),
    )
}

/// The reset that a message names, as a length of time or by the local clock.
fn reset_in(message: &str, now: Timestamp, zone: TimeZone) -> Option<Timestamp> {
    if let Some(length) = groups(RESET_AFTER, message) {
        return length[0]
            .trim()
            .parse::<Millis>()
            .ok()
            .map(|length| now.plus(length));
    }
    let [day, hour, minute, half] = <[String; 4]>::try_from(groups(RESET_AT, message)?).ok()?;
    let time = Time::new(
        hour.parse::<i8>().ok()? % 12 + if half == "p" { 12 } else { 0 },
        minute.parse().unwrap_or(0),
        0,
        0,
    )
    .ok()?;
    let today = now.instant().to_zoned_datetime(zone.clone()).date();
    let dates = match day.as_str() {
        "" => [Some(today), today.tomorrow().ok()],
        _ => [0, 1].map(|later| {
            Date::strptime("%Y %b %d", format!("{} {day}", today.year() + later)).ok()
        }),
    };
    let instant = |date: Date| {
        Some(Timestamp(
            date.to_datetime(time)
                .to_zoned_datetime(zone.clone())
                .ok()?
                .timestamp()
                .as_millisecond(),
        ))
    };
    // The time is cut to its minute, so the reset is sure only at that minute's end.
    dates
        .into_iter()
        .flatten()
        .filter_map(instant)
        .map(|start| start.plus(Millis::MINUTE))
        .find(|reset| *reset > now)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resets_are_read_in_each_agents_words() {
        let now: Timestamp = "2026-12-25T14:00:00Z".parse().unwrap();
        for (message, expected) in [
            (
                "Your quota will reset after 1h2m3s.",
                Some("2026-12-25T15:02:03Z"),
            ),
            ("Please retry in 12.5s", Some("2026-12-25T14:00:12.5Z")),
            (
                "You’ve hit your usage limit. Try again at 3:15 PM.",
                Some("2026-12-25T15:16:00Z"),
            ),
            (
                "or try again at Jan 2nd, 2027 12:05 AM.",
                Some("2027-01-02T00:06:00Z"),
            ),
            (
                "You've hit your limit · resets 9am (UTC)",
                Some("2026-12-26T09:01:00Z"),
            ),
            ("429 Too Many Requests", None),
        ] {
            assert_eq!(
                reset_in(&message.to_lowercase(), now, TimeZone::UTC),
                expected.map(|time| time.parse().unwrap()),
                "{message}"
            );
        }
    }
}
