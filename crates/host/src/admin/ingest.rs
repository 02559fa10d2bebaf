//! Takes in a report that was made elsewhere.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use lanelog_events::{
    Body, Event, Fact, Format, IngestRequested, Kind, RepoPath, Report, ScanOutcome, SourceName,
    SourceScope, SourceState, Timestamp,
};
use lanelog_scan::reports::{Age, Anchoring, Detected, LARGEST_REPORT, Locator, ReportFile};
use schemars::JsonSchema;
use serde::Serialize;

use super::AdminHandle;
use crate::{Error, ErrorCode, Result, now};

pub struct IngestOptions {
    /// Standard input when absent.
    pub file: Option<PathBuf>,
    pub source: Option<String>,
    pub format: Option<Format>,
    pub scope: SourceScope,
}

/// What a report held, counted before any merging or filtering.
#[derive(Serialize, JsonSchema)]
pub struct Ingested {
    pub source: SourceName,
    pub findings: usize,
    pub by_kind: BTreeMap<Kind, usize>,
    /// In the repository where they were found there, else as the report spells them.
    pub paths: BTreeSet<String>,
    /// The report says that its own scan failed, so it replaced nothing.
    pub execution_failed: bool,
    pub error: Option<String>,
    /// How many earlier blockers still stand because the actor may not clear them.
    pub held: usize,
}

impl AdminHandle<'_> {
    pub fn ingest(&mut self, options: IngestOptions) -> Result<Ingested> {
        let settings = self.workspace.settings()?;
        let name = options
            .file
            .as_deref()
            .unwrap_or(Path::new("standard input"))
            .to_owned();
        let refuse = |problem: String| {
            Error::new(
                ErrorCode::BadReport,
                format!("{}: {problem}", name.display()),
            )
            .hint(
                "nothing was changed; run the scanner again with JSON or SARIF output, or name \
                 the format with --format",
            )
        };
        let (file, written) = open(options.file.as_deref()).map_err(Error::io(&name))?;
        let file = ReportFile::new(file).map_err(refuse)?;
        let named = |text: &str| {
            Format::ALL
                .iter()
                .copied()
                .find(|format| text.contains(format.word()))
        };
        let format = match options
            .format
            .map_or_else(|| file.detect(), |format| Ok(Detected::Format(format)))
            .map_err(refuse)?
        {
            Detected::Format(format) => format,
            Detected::Blank
                if options.source.as_deref().and_then(named) != Some(Format::AstGrep) =>
            {
                return Err(refuse("it is empty".to_owned()));
            }
            _ => self.format_of_empty_list(&options, &name).map_err(refuse)?,
        };
        let parsed = file.read(format).map_err(refuse)?;
        let source = options
            .source
            .or(parsed.tool.map(|tool| tool.to_lowercase()))
            .unwrap_or(format.to_string());
        let source = self.source_name(&source)?;

        let made_at = parsed.made_at.or(written).unwrap_or(now()).min(now());
        let directory = self.workspace.directory.canonicalize().ok();
        let directory = directory.and_then(|real| {
            Some(RepoPath::new(
                real.strip_prefix(&self.workspace.repo.root)
                    .ok()?
                    .to_str()?,
            ))
        });
        let locator = Locator {
            repo: &self.workspace.repo,
            directory: directory.filter(|path| !path.as_str().is_empty()),
            mirror: None,
        };
        let (rows, paths) = Anchoring {
            locator,
            key: &self.workspace.key,
            redactor: &self.workspace.redactor,
            age: Age::MadeAt(made_at),
        }
        .rows(parsed.rows);
        let mut by_kind: BTreeMap<Kind, usize> = Kind::ALL
            .iter()
            .filter(|kind| **kind != Kind::Check)
            .map(|kind| (*kind, 0))
            .collect();
        for row in rows.iter() {
            *by_kind.entry(row.subject.kind()).or_default() += 1;
        }
        let findings = rows.len();
        let error = parsed
            .failure
            .map(|reason| self.workspace.redactor.line(&reason, 400));
        let outcome = match &error {
            Some(reason) => ScanOutcome::Failed(reason.clone()),
            None => ScanOutcome::Reported(Report {
                format,
                rows: Fact::new(rows),
                made_at,
                head: self.workspace.repo.resolve("HEAD")?,
            }),
        };

        let actor = self.workspace.actor.clone();
        let scope = options.scope;
        let request = IngestRequested {
            actor,
            source: source.clone(),
            scope,
            outcome: Some(outcome),
            providers: self.workspace.policy()?.providers.into_keys().collect(),
            settings,
        };
        let held = |event: &Event| match &event.body {
            Body::SourceUpdated(update) => update
                .state
                .held
                .iter()
                .map(|(_, report)| report.rows.len())
                .sum(),
            _ => 0,
        };
        let held = self
            .recorder
            .command(self.workspace, Body::IngestRequested(request))?
            .iter()
            .map(held)
            .sum();
        Ok(Ingested {
            source,
            findings,
            by_kind,
            paths,
            execution_failed: error.is_some(),
            error,
            held,
        })
    }

    /// Forgets all that a source has reported in this worktree.
    pub fn forget(&mut self, source: &str) -> Result<Vec<Event>> {
        let actor = self.workspace.actor.clone();
        let source = self.source_name(source)?;
        let settings = self.workspace.settings()?;
        self.recorder.command(
            self.workspace,
            Body::IngestRequested(IngestRequested {
                actor,
                source,
                scope: SourceScope::Tree,
                outcome: None,
                providers: Vec::new(),
                settings,
            }),
        )
    }

    fn source_name(&self, text: &str) -> Result<SourceName> {
        let name = Some(self.workspace.redactor.line(text, 100)).filter(|name| !name.is_empty());
        name.map(|name| SourceName::new(&name)).ok_or(
            Error::new(ErrorCode::Usage, "the source has no name").hint("give one with --source"),
        )
    }

    /// gitleaks and ast-grep both write `[]`, and one's clean report must not clear the other's
    /// findings.
    fn format_of_empty_list(
        &mut self,
        options: &IngestOptions,
        file: &Path,
    ) -> std::result::Result<Format, String> {
        let names: Vec<String> = options
            .source
            .iter()
            .cloned()
            .chain(file.iter().rev().map(|part| part.to_string_lossy().into()))
            .collect();
        let named = names.iter().find_map(|name| {
            [Format::AstGrep, Format::Gitleaks, Format::Trivy]
                .into_iter()
                .find(|format| name.contains(format.word()))
        });
        let is_ast_grep = |source: &SourceState| {
            source
                .ingested
                .as_ref()
                .is_some_and(|(_, report)| report.format == Format::AstGrep)
        };
        let has_ast_grep = self
            .recorder
            .read_worktree(&self.workspace.worktree)
            .is_ok_and(|worktree| worktree.sources.values().any(is_ast_grep));
        match named {
            Some(format) => Ok(format),
            None if has_ast_grep && options.source.is_none() => {
                Err("an empty list could come from gitleaks or from ast-grep".to_owned())
            }
            None => Ok(Format::Gitleaks),
        }
    }
}

/// A file that can be read twice, and when it was written.
/// A stream is kept in a file without a name.
fn open(path: Option<&Path>) -> std::io::Result<(File, Option<Timestamp>)> {
    let stream: Box<dyn Read> = match path.map(File::open).transpose()? {
        Some(file) if file.metadata()?.is_file() => {
            return Ok((file.try_clone()?, Some(file.metadata()?.modified()?.into())));
        }
        Some(pipe) => Box::new(pipe),
        None => Box::new(std::io::stdin()),
    };
    let mut kept = tempfile::tempfile()?;
    std::io::copy(&mut stream.take(LARGEST_REPORT + 1), &mut kept)?;
    Ok((kept, None))
}
