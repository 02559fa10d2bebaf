//! SARIF 2.1. Nearly every field is optional, and indexes and bases belong to their run.

use std::collections::{BTreeMap, HashMap};

use lanelog_events::{Level, Subject};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Base, Many, Parsed, Quote, RawRow, ReportFile, first};

/// How many bases may refer to one another before it is taken for a cycle.
const DEEPEST_BASE: usize = 16;

const KINDS: &[&str] = &[
    "fail",
    "review",
    "open",
    "pass",
    "notApplicable",
    "informational",
];
const LEVELS: &[&str] = &["error", "warning", "note", "none"];
const SUPPRESSION_KINDS: &[&str] = &["inSource", "external"];

#[derive(Deserialize)]
struct Log {
    version: Option<String>,
    #[serde(default)]
    runs: Many<Run>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Run {
    tool: Tool,
    results: Option<Vec<Outcome>>,
    artifacts: Many<Artifact>,
    original_uri_base_ids: Option<BTreeMap<String, ArtifactLocation>>,
    invocations: Many<Invocation>,
    external_property_file_references: Option<ExternalFiles>,
}

#[derive(Deserialize)]
struct ExternalFiles {
    results: Option<Vec<IgnoredAny>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tool {
    driver: Component,
    extensions: Many<Component>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Component {
    name: Option<String>,
    rules: Many<Rule>,
    global_message_strings: Option<BTreeMap<String, Message>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Rule {
    id: Option<String>,
    short_description: Option<Message>,
    default_configuration: Option<Configuration>,
    message_strings: Option<BTreeMap<String, Message>>,
}

#[derive(Deserialize)]
struct Configuration {
    level: Option<String>,
}

#[derive(Default, Deserialize)]
struct Message {
    text: Option<String>,
    id: Option<String>,
    arguments: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Invocation {
    execution_successful: Option<bool>,
    end_time_utc: Option<String>,
    tool_execution_notifications: Many<Notification>,
    tool_configuration_notifications: Many<Notification>,
}

#[derive(Deserialize)]
struct Notification {
    level: Option<String>,
    message: Option<Message>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Outcome {
    kind: Option<Box<str>>,
    level: Option<Box<str>>,
    baseline_state: Option<Box<str>>,
    suppressions: Many<Suppression>,
    rule_id: Option<String>,
    rule_index: Option<i64>,
    rule: Option<Box<Reference>>,
    message: Option<Message>,
    #[serde(deserialize_with = "first")]
    locations: Option<Box<Location>>,
}

#[derive(Deserialize)]
struct Suppression {
    kind: Option<Box<str>>,
    #[serde(alias = "state")]
    status: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reference {
    id: Option<String>,
    index: Option<i64>,
    tool_component: Option<Box<Reference>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Location {
    physical_location: Option<PhysicalLocation>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PhysicalLocation {
    artifact_location: Option<ArtifactLocation>,
    region: Option<Region>,
}

#[derive(Deserialize)]
struct Artifact {
    location: Option<ArtifactLocation>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ArtifactLocation {
    uri: Option<String>,
    uri_base_id: Option<String>,
    index: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Region {
    start_line: Option<i64>,
    end_line: Option<i64>,
    snippet: Option<Snippet>,
}

#[derive(Deserialize)]
struct Snippet {
    text: Option<String>,
}

/// An index of -1 means that there is none.
fn item<T>(items: &Many<T>, index: Option<i64>) -> Option<&T> {
    items.0.get(usize::try_from(index?).ok()?)
}

/// Some tools do not encode their addresses, so a bad escape is kept as it is.
fn decoded(uri: &str) -> String {
    percent_encoding::percent_decode_str(uri)
        .decode_utf8()
        .map_or(uri.to_owned(), String::from)
}

/// Fills in `{0}` and `{1}`. Doubled braces stand for single ones.
fn filled(template: &str, arguments: &[String]) -> String {
    let fill = |piece: &str| {
        let mut parts = piece.split('{');
        let head = parts.next().unwrap_or_default().to_owned();
        parts.fold(head, |text, part| {
            let placeholder = part.split_once('}').and_then(|(index, rest)| {
                Some((arguments.get(index.parse::<usize>().ok()?)?, rest))
            });
            match placeholder.filter(|_| text.len() < 4096) {
                Some((argument, rest)) => text + argument + rest,
                None => text + "{" + part,
            }
        })
    };
    template
        .split("{{")
        .map(|piece| fill(piece).replace("}}", "}"))
        .collect::<Vec<_>>()
        .join("{")
}

/// A word that SARIF does not define could hide a result, or lower its level.
fn check_word(field: &str, word: Option<&str>, defined: &[&str]) -> Result<(), String> {
    if word.is_none_or(|word| defined.contains(&word)) {
        return Ok(());
    }
    Err(format!(
        "its `{field}` is not one that SARIF defines ({})",
        defined.join(", ")
    ))
}

impl Outcome {
    fn check(&self) -> Result<(), String> {
        check_word("kind", self.kind.as_deref(), KINDS)?;
        check_word("level", self.level.as_deref(), LEVELS)?;
        for suppression in &self.suppressions.0 {
            let kind = suppression.kind.as_deref().unwrap_or_default();
            check_word("suppressions.kind", Some(kind), SUPPRESSION_KINDS)?;
        }
        Ok(())
    }

    /// The tool could not decide, and leaves it to a person.
    fn is_undecided(&self) -> bool {
        matches!(self.kind.as_deref(), Some("review" | "open"))
    }

    fn counts(&self) -> bool {
        let is_accepted = |suppression: &Suppression| {
            suppression
                .status
                .as_deref()
                .is_none_or(|status| status == "accepted")
        };
        (self.kind.as_deref().is_none_or(|kind| kind == "fail") || self.is_undecided())
            && self.baseline_state.as_deref() != Some("absent")
            && !self.suppressions.0.iter().any(is_accepted)
    }
}

impl Run {
    fn rules(&self) -> impl Iterator<Item = &Rule> {
        let components = self.tool.extensions.0.iter().chain([&self.tool.driver]);
        components.flat_map(|component| &component.rules.0)
    }

    /// Refuses what would be read as less than the tool meant.
    fn check(&self) -> Result<(), String> {
        if self
            .tool
            .driver
            .name
            .as_deref()
            .is_none_or(|name| name.trim().is_empty())
        {
            return Err("it has no `tool.driver.name`, which SARIF requires".to_owned());
        }
        let external = self.external_property_file_references.as_ref();
        if external
            .and_then(|files| files.results.as_ref()?.first())
            .is_some()
        {
            return Err("its results are in other files; have the tool write one file".to_owned());
        }
        for (rule, number) in self.rules().zip(1..) {
            let configuration = rule.default_configuration.as_ref();
            let level = configuration.and_then(|configuration| configuration.level.as_deref());
            check_word("level", level, LEVELS)
                .map_err(|cause| format!("rule {number}: {cause}"))?;
        }
        for (outcome, number) in self.results.iter().flatten().zip(1..) {
            outcome
                .check()
                .map_err(|cause| format!("result {number}: {cause}"))?;
        }
        Ok(())
    }

    fn failure(&self) -> Option<String> {
        let Some(failed) = self
            .invocations
            .0
            .iter()
            .find(|invocation| invocation.execution_successful == Some(false))
        else {
            return self
                .results
                .is_none()
                .then(|| "its report has no `results`, so nothing was scanned".to_owned());
        };
        let notifications = failed
            .tool_execution_notifications
            .0
            .iter()
            .chain(&failed.tool_configuration_notifications.0);
        let worst =
            notifications.min_by_key(|notification| notification.level.as_deref() != Some("error"));
        let reason = worst.and_then(|notification| notification.message.as_ref()?.text.as_deref());
        Some(format!(
            "it reports that its run failed: {}",
            reason.unwrap_or("no reason given")
        ))
    }

    fn base(&self, id: Option<&String>) -> Base {
        let defined = |id: Option<&String>| self.original_uri_base_ids.as_ref()?.get(id?);
        let mut folder = String::new();
        for base in std::iter::successors(defined(id), |base| defined(base.uri_base_id.as_ref()))
            .take(DEEPEST_BASE)
        {
            if let Some(uri) = base
                .uri
                .as_deref()
                .filter(|_| !folder.contains(":/") && !folder.starts_with('/'))
            {
                folder = format!("{}/{folder}", decoded(uri).trim_end_matches('/'));
            }
        }
        if folder.is_empty() {
            Base::Unknown
        } else {
            Base::Folder(folder)
        }
    }

    fn row(&self, outcome: Outcome, rules_by_id: &HashMap<&str, &Rule>) -> RawRow {
        let is_undecided = outcome.is_undecided();
        let reference = outcome.rule.unwrap_or_default();
        let extension = reference
            .tool_component
            .and_then(|component| item(&self.tool.extensions, component.index));
        let component = extension.unwrap_or(&self.tool.driver);
        let id = outcome.rule_id.or(reference.id);
        let rule = item(&component.rules, outcome.rule_index.or(reference.index))
            .or_else(|| rules_by_id.get(id.as_deref()?).copied());
        let level = match outcome
            .level
            .as_deref()
            .or_else(|| rule?.default_configuration.as_ref()?.level.as_deref())
        {
            _ if is_undecided => Level::Note,
            Some("error") => Level::Error,
            Some("note" | "none") => Level::Note,
            _ => Level::Warning,
        };

        let message = outcome.message.unwrap_or_default();
        let catalogues = [
            rule.and_then(|rule| rule.message_strings.as_ref()),
            component.global_message_strings.as_ref(),
        ];
        let catalogued = catalogues
            .into_iter()
            .flatten()
            .find_map(|strings| strings.get(message.id.as_ref()?));
        let template = [
            Some(&message),
            catalogued,
            rule.and_then(|rule| rule.short_description.as_ref()),
        ];
        let template = template
            .into_iter()
            .flatten()
            .find_map(|message| message.text.as_deref())
            .unwrap_or_default();
        let text = filled(template, message.arguments.as_deref().unwrap_or_default());

        let physical = outcome
            .locations
            .and_then(|location| location.physical_location)
            .unwrap_or_default();
        let mut location = physical.artifact_location.unwrap_or_default();
        let region = physical.region.unwrap_or_default();
        if location.uri.is_none() {
            location = item(&self.artifacts, location.index)
                .and_then(|artifact| artifact.location.clone())
                .unwrap_or_default();
        }
        // semgrep puts these words where the snippet belongs.
        let snippet = region
            .snippet
            .and_then(|snippet| snippet.text)
            .filter(|text| text != "requires login");
        let text = snippet
            .iter()
            .map(|snippet| snippet.trim())
            .filter(|snippet| snippet.len() > 5)
            .fold(text, |text, snippet| text.replace(snippet, "…"));
        let line = |number: Option<i64>| u32::try_from(number?).ok();
        let row = RawRow::new(
            Subject::Lint,
            id.or_else(|| rule?.id.clone())
                .unwrap_or("unnamed".to_owned()),
            level,
            text,
        );
        let row = row.at(
            location.uri.as_deref().map(decoded),
            self.base(location.uri_base_id.as_ref()),
            line(region.start_line),
            line(region.end_line),
        );
        // SARIF has no word for a secret. All that this tool reports is one, and is its snippet.
        if self.tool.driver.name.as_deref() == Some("kingfisher") {
            let value = snippet.filter(|snippet| !snippet.contains("REDACTED"));
            return RawRow {
                subject: Subject::Secret(None),
                level: Level::Critical,
                value,
                ..row
            };
        }
        RawRow {
            quote: snippet.and_then(|snippet| Quote::with_gaps(&snippet, "REDACTED")),
            ..row
        }
    }
}

pub(super) fn read(file: &ReportFile) -> Result<Parsed, String> {
    let mut parsed = Parsed::default();
    for log in file.values::<Log>()? {
        let log = log?;
        if log
            .version
            .is_some_and(|version| !version.starts_with("2."))
        {
            return Err("it is not SARIF 2.1; have the tool write that version".to_owned());
        }
        if log.runs.0.is_empty() {
            parsed.failure = Some("its report has no `runs`, so nothing was scanned".to_owned());
        }
        for (mut run, number) in log.runs.0.into_iter().zip(1..) {
            run.check()
                .map_err(|cause| format!("run {number}: {cause}"))?;
            parsed.failure = parsed.failure.or(run.failure());
            parsed.tool = parsed.tool.or(run.tool.driver.name.clone());
            let ended = run
                .invocations
                .0
                .iter()
                .filter_map(|invocation| invocation.end_time_utc.as_ref()?.parse().ok());
            parsed.made_at = ended.chain(parsed.made_at).min();
            let outcomes = run.results.take().unwrap_or_default();
            let rules_by_id = run
                .rules()
                .filter_map(|rule| Some((rule.id.as_deref()?, rule)))
                .collect();
            parsed.rows.reserve(outcomes.len());
            parsed.rows.extend(
                outcomes
                    .into_iter()
                    .filter(Outcome::counts)
                    .map(|outcome| run.row(outcome, &rules_by_id)),
            );
        }
    }
    Ok(parsed)
}
