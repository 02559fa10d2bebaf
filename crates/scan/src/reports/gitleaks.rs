//! gitleaks' JSON: one array, from version 7 or 8.

use lanelog_events::{Level, Subject};
use serde::Deserialize;

use super::{Base, Parsed, Quote, RawRow, ReportFile};

const REDACTED: &str = "REDACTED";

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Leak {
    #[serde(rename = "RuleID", alias = "rule")]
    rule: Option<String>,
    description: Option<String>,
    #[serde(alias = "file")]
    file: String,
    #[serde(alias = "lineNumber")]
    start_line: Option<u32>,
    end_line: Option<u32>,
    #[serde(rename = "Match")]
    matched: Option<String>,
    #[serde(alias = "offender")]
    secret: Option<String>,
    #[serde(alias = "commit")]
    commit: Option<String>,
    tags: Option<Vec<String>>,
}

impl From<Leak> for RawRow {
    fn from(leak: Leak) -> Self {
        let secret = leak.secret.filter(|secret| !secret.is_empty());
        // `--redact` leaves a word, or with a percentage the secret's beginning and three dots.
        let is_hidden = |secret: &str| secret == REDACTED || secret.ends_with("...");
        let quote = match (leak.matched.filter(|matched| !matched.is_empty()), &secret) {
            // What it found by decoding is not in the file in that form.
            _ if leak
                .tags
                .iter()
                .flatten()
                .any(|tag| tag.starts_with("decoded:")) =>
            {
                None
            }
            (Some(matched), Some(secret)) if !is_hidden(secret) && matched.contains(secret) => {
                Quote::around(&matched, secret)
            }
            (_, Some(secret)) if !is_hidden(secret) => Quote::exact(secret),
            (Some(matched), Some(secret)) if secret != REDACTED => {
                Quote::with_gaps(&matched, "...")
            }
            (matched, _) => matched.and_then(|matched| Quote::with_gaps(&matched, REDACTED)),
        };
        let description = leak.description.unwrap_or_default();
        let rule = leak
            .rule
            .filter(|rule| !rule.is_empty())
            .unwrap_or_else(|| description.clone());
        let row = Self::new(Subject::Secret(None), rule, Level::Critical, description);
        Self {
            quote,
            value: secret.filter(|secret| !is_hidden(secret)),
            commit: leak.commit.filter(|commit| {
                commit.len() >= 7 && commit.bytes().all(|digit| digit.is_ascii_hexdigit())
            }),
            ..row.at(
                Some(leak.file),
                Base::Unknown,
                leak.start_line,
                leak.end_line,
            )
        }
    }
}

pub(super) fn read(file: &ReportFile) -> Result<Parsed, String> {
    super::rows::<Leak>(file)
}
