//! Reads a provider's result into the record's terms.
//! Whether any of it is believed is the engine's to say.

use std::collections::{BTreeMap, BTreeSet};

use lanelog_asp::Severity;
use lanelog_engine::provider::is_reserved;
use lanelog_events::{
    Digest, Level, Lines, Place, ProviderFault, ProviderResult, Question, Reply, RepoPath,
    ResultPayload, ResultStatus, Row, Seen, Subject, ValidAsOf, text,
};
use lanelog_scan::lines::{Text, unmarked};
use lanelog_system::git::Objects;
use serde::Deserialize;
use serde_json::Value;

use super::Providers;
use super::connection::RequestFailure;
use super::window::Window;
use super::wire::{self, items, strings};
use crate::Result;

const MOST_DIAGNOSTICS: usize = 10_000;
const MESSAGE_CHARS: usize = 500;

/// What is wrong with the shape of a result.
pub type Malformed = String;

fn reserved_keys<'a>(value: &'a Value, question: Question, found: &mut BTreeSet<&'a str>) {
    for (key, inner) in value.as_object().into_iter().flatten() {
        if is_reserved(key, question) {
            found.insert(key.as_str());
        }
        reserved_keys(inner, question, found);
    }
    for item in items(value) {
        reserved_keys(item, question, found);
    }
}

fn gaps(result: &Value) -> Vec<String> {
    let coverage = &result["coverage"];
    let explained = items(&coverage["degraded"]).chain(items(&coverage["unsupported"]));
    let explained = explained.chain(
        ["incomplete", "unsupported", "refusal"]
            .iter()
            .filter_map(|key| result.get(key)),
    );
    let said = |gap: &Value| {
        gap["detail"]
            .as_str()
            .or(gap["reason"].as_str())
            .unwrap_or("no reason given")
            .to_owned()
    };
    let flagged = [
        (
            coverage["truncated"] == true || result["truncated"] == true,
            "it is truncated",
        ),
        (coverage["exhaustive"] == false, "it is not exhaustive"),
        (
            coverage["covered"] != coverage["requested"],
            "it covers less than was asked",
        ),
    ];
    explained
        .take(10)
        .map(said)
        .chain(
            flagged
                .iter()
                .filter(|(is, _)| *is)
                .map(|(_, gap)| (*gap).to_owned()),
        )
        .collect()
}

fn short_digests<'a>(ids: impl Iterator<Item = &'a str>) -> Vec<u32> {
    Vec::from_iter(BTreeSet::from_iter(
        ids.map(|id| Digest::of(id.as_bytes()).short() as u32),
    ))
}

impl Providers<'_> {
    /// `changeset` is the one that was sent, for a question whose answer must name it.
    pub(super) fn read_result(
        &self,
        result: &Value,
        question: Question,
        changeset: Option<&Value>,
        window: &mut Window,
        payload: std::result::Result<ResultPayload, Malformed>,
    ) -> Result<Reply> {
        let is_inspection = matches!(question, Question::Inspect | Question::Impact);
        let status = result["status"]
            .as_str()
            .and_then(|word| word.parse().ok())
            .or(is_inspection.then_some(ResultStatus::Complete));
        let (status, payload) = match status
            .ok_or("it has no known `status`".to_owned())
            .and_then(|status| Ok((status, payload?)))
        {
            Ok(read) if result.is_object() => read,
            problem => {
                let problem = problem.err().unwrap_or("it is not an object".to_owned());
                return Ok(Reply::Failure(
                    ProviderFault::Malformed,
                    self.workspace
                        .redactor
                        .line(&format!("its answer is malformed: {problem}"), 300),
                ));
            }
        };
        let valid = &result["validAsOf"];
        let issued = &window.shown.baseline;
        // An inspection names only the baseline's revision.
        let baselines = if is_inspection {
            [
                &issued["rev"],
                valid.get("rev").unwrap_or(&valid["baseline"]["rev"]),
            ]
        } else {
            [issued, &valid["baseline"]]
        };
        let [issued, claimed] =
            baselines.map(|baseline| Digest::of(wire::digest(baseline).as_bytes()));
        let mut foreign_blobs = 0;
        for id in strings(&valid["blobs"]) {
            foreign_blobs += u32::from(!window.may_read(id)?);
        }
        let mut reserved = BTreeSet::new();
        reserved_keys(result, question, &mut reserved);
        Ok(Reply::Result(Box::new(ProviderResult {
            status,
            gaps: gaps(result)
                .iter()
                .map(|gap| self.workspace.redactor.line(gap, 200))
                .collect(),
            reserved_keys: reserved.into_iter().map(str::to_owned).collect(),
            config_digest: result["provider"]["configDigest"]
                .as_str()
                .map(|digest| self.workspace.redactor.line(digest, 100)),
            issued: ValidAsOf {
                baseline: issued,
                changeset: changeset
                    .map(|changeset| Digest::of(wire::digest(changeset).as_bytes())),
                blobs: short_digests(window.served.iter().map(String::as_str)),
            },
            claimed: ValidAsOf {
                baseline: claimed,
                changeset: valid["changesetDigest"]
                    .as_str()
                    .map(|digest| Digest::of(digest.as_bytes())),
                blobs: short_digests(
                    strings(&valid["blobs"]).filter(|id| window.served.contains(*id)),
                ),
            },
            foreign_blobs,
            payload,
        })))
    }

    pub(super) fn read_failure(&self, failure: RequestFailure) -> Result<Reply> {
        Ok(match failure {
            RequestFailure::Interrupted => return Err(crate::Error::interrupted()),
            RequestFailure::Fault(reason, detail) => {
                Reply::Failure(reason, self.workspace.redactor.line(&detail, 400))
            }
            RequestFailure::Refused(error) => Reply::Error {
                fail_class: error["data"]["failClass"]
                    .as_str()
                    .and_then(|word| word.parse().ok()),
                message: self
                    .workspace
                    .redactor
                    .line(&super::connection::describe(&error), 300),
            },
        })
    }

    pub(super) fn outside_path(&self, spelled: &str) -> RepoPath {
        RepoPath::new(&self.workspace.redactor.redact(&text::clip(spelled, 4096)))
    }

    /// Ties each diagnostic to its line, in the content that was judged.
    /// One that says it is old answers no comparison.
    pub(super) fn read_diagnostics(
        &self,
        result: &Value,
        is_compared: bool,
        window: &Window,
    ) -> Result<std::result::Result<ResultPayload, Malformed>> {
        let diagnostics = match result["diagnostics"].as_array() {
            Some(diagnostics) if diagnostics.len() <= MOST_DIAGNOSTICS => diagnostics,
            Some(_) => {
                return Ok(Err(
                    "it floods the host with over 10,000 diagnostics".to_owned()
                ));
            }
            None => return Ok(Err("it has no `diagnostics`".to_owned())),
        };
        let mut by_path: BTreeMap<Option<&str>, Vec<&Value>> = BTreeMap::new();
        for diagnostic in diagnostics
            .iter()
            .filter(|diagnostic| !is_compared || diagnostic["introduced"] != false)
        {
            by_path
                .entry(diagnostic["location"]["path"].as_str())
                .or_default()
                .push(diagnostic);
        }
        let mut objects = Objects::new(&self.workspace.repo);
        let mut rows = Vec::new();
        for (path, mut group) in by_path {
            let path = path.map(|path| self.outside_path(path));
            let stored = path
                .as_ref()
                .filter(|path| window.cap.allows(path))
                .map(|path| window.shown.after(&self.workspace.repo, path))
                .transpose()?;
            let found = stored
                .flatten()
                .map(|stored| stored.read(&self.workspace.repo, &mut objects))
                .transpose()?;
            let bytes = found.as_ref().and_then(|found| found.bytes());
            // A message may quote a secret from its file, without the name that shows it to be one.
            if let Some(bytes) = bytes {
                self.workspace.redactor.study(bytes);
            }
            let content = unmarked(bytes.unwrap_or_default());
            let digest = bytes.map(Digest::of);
            let text = Text::new(&content);
            let line = |diagnostic: &Value| {
                u32::try_from(diagnostic["location"]["range"]["start"]["line"].as_u64()?)
                    .ok()?
                    .checked_add(1)
            };
            group.sort_by_key(|diagnostic| line(diagnostic));
            for diagnostic in group {
                let Ok(level) = Severity::deserialize(&diagnostic["severity"]).map(Level::from)
                else {
                    return Ok(Err(
                        "a diagnostic's `severity` is not error, warning or info".to_owned(),
                    ));
                };
                let Some((code, message)) = diagnostic["code"]
                    .as_str()
                    .zip(diagnostic["message"].as_str())
                else {
                    return Ok(Err("a diagnostic has no `code` or no `message`".to_owned()));
                };
                let lines = line(diagnostic).map(|line| Lines::new(line, line));
                let seen = digest.map_or(Seen::Nothing, |digest| Seen::File {
                    digest,
                    anchor: lines.and_then(|lines| text.anchor(lines, &self.workspace.key)),
                    relocated: false,
                });
                let row = Row {
                    subject: Subject::Assessed,
                    rule: self.workspace.redactor.line(&text::clip(code, 4096), 120),
                    level,
                    message: self
                        .workspace
                        .redactor
                        .line(&text::clip(message, 64 << 10), MESSAGE_CHARS),
                    place: path.clone().map(|path| Place { path, lines, seen }),
                };
                rows.push((
                    row,
                    diagnostic["fingerprint"]
                        .as_str()
                        .map(|fingerprint| Digest::of(fingerprint.as_bytes())),
                ));
            }
        }
        Ok(Ok(ResultPayload::Diagnostics(rows)))
    }
}
