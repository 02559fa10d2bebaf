//! `[clean_run]` and `[reader]`, from either file. A fault in one spoils only its own layer.

use std::collections::{BTreeMap, BTreeSet};

use lanelog_events::{CleanRunSpec, Expectation, Millis};
use schemars::JsonSchema;
use serde::Deserialize;

const DEFAULT_SEED_TIMEOUT: u64 = 30_000;

pub(super) const CLEAN_RUN_KEYS: &[&str] = &[
    "shell",
    "environment",
    "seed",
    "seed_timeout_ms",
    "start",
    "observation_window_ms",
    "expectations",
];

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CleanRunSection {
    /// An interpreter with its arguments for each platform: `linux`, `darwin`, `win32`.
    shell: Option<BTreeMap<String, Vec<String>>>,
    #[serde(default)]
    environment: BTreeMap<String, String>,
    /// Runs before `start`. Its output is not scored.
    seed: Option<String>,
    seed_timeout_ms: Option<u64>,
    start: Option<String>,
    /// How long the output of `start` is watched.
    observation_window_ms: Option<u64>,
    expectations: Option<Vec<ExpectationEntry>>,
}

/// A name, and exactly one multiline JavaScript pattern.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ExpectationEntry {
    name: Option<String>,
    must_appear: Option<String>,
    must_not_appear: Option<String>,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReaderSection {
    /// Git pathspecs.
    pub test_paths: Vec<String>,
    /// The default is a run's.
    pub agent: Option<String>,
}

impl CleanRunSection {
    pub(super) fn validate(self) -> Result<CleanRunSpec, String> {
        let needs = |key: &str, what: &str| format!("`clean_run.{key}` must be {what}");
        let positive = |key, ms: Option<u64>| {
            ms.filter(|ms| *ms > 0)
                .map(Millis)
                .ok_or(needs(key, "a positive number of milliseconds"))
        };
        if self.environment.contains_key("DATABASE_URL") {
            return Err(
                "`clean_run.environment` must not set DATABASE_URL: the candidate gets its own, \
                 from [worktree] env"
                    .to_owned(),
            );
        }
        let mut names = BTreeSet::new();
        let expectation = |ExpectationEntry {
                               name,
                               must_appear,
                               must_not_appear,
                           }| {
            let name: String = name
                .filter(|name: &String| !name.trim().is_empty())
                .ok_or("each of `clean_run.expectations` needs a `name`")?;
            let (pattern, must_appear): (String, _) = match (must_appear, must_not_appear) {
                _ if !names.insert(name.clone()) => {
                    return Err(format!(
                        "the expectation name `{name}` is used twice; names must be unique"
                    ));
                }
                (Some(pattern), None) => (pattern, true),
                (None, Some(pattern)) => (pattern, false),
                _ => {
                    return Err(format!(
                        "the expectation `{name}` needs exactly one of `must_appear` and \
                         `must_not_appear`"
                    ));
                }
            };
            let compiled = if pattern.is_empty() {
                Err("it is empty".to_owned())
            } else {
                crate::plan::compile(&pattern)
            };
            compiled
                .map_err(|problem| format!("the pattern of `{name}` is not valid: {problem}"))?;
            Ok(Expectation {
                name,
                pattern,
                must_appear,
            })
        };
        let expectations = self
            .expectations
            .filter(|entries| !entries.is_empty())
            .ok_or(needs("expectations", "a non-empty array"))?;
        Ok(CleanRunSpec {
            shell: self.shell.ok_or(needs(
                "shell",
                "given, with an interpreter for each platform",
            ))?,
            environment: self.environment,
            seed: self.seed.filter(|seed| !seed.trim().is_empty()),
            seed_timeout: positive(
                "seed_timeout_ms",
                self.seed_timeout_ms.or(Some(DEFAULT_SEED_TIMEOUT)),
            )?,
            start: self
                .start
                .filter(|start| !start.trim().is_empty())
                .ok_or(needs("start", "a command"))?,
            window: positive("observation_window_ms", self.observation_window_ms)?,
            expectations: expectations
                .into_iter()
                .map(expectation)
                .collect::<Result<_, _>>()?,
        })
    }
}
