//! Runs a scanner, and observes its exit, its complaints and its report.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use lanelog_engine::internal::{distrust, scanner_exit};
use lanelog_events::{
    Ending, Fact, Format, REPORT_PLACEHOLDER, RepoPath, Report, Row, ScanNeed, ScanOutcome,
    ScanTarget, ScannerExit, ScannerSpec, SourceScanned, text,
};
use lanelog_scan::reports::{
    Age, Anchoring, Detected, LARGEST_REPORT, Locator, RawRow, ReportFile, inside,
};
use lanelog_system::files::{
    Scratch, create_private_folder, native, read_cited, scratch, write_private,
};
use lanelog_system::git::Objects;
use lanelog_system::process::{Job, Limit, Stream, batches};

use super::scope::Source;
use super::survey::{Survey, read_member};
use crate::config::DIR_PLACEHOLDER;
use crate::launcher::{Launcher, SECRET_GONE};
use crate::runtime::now;
use crate::{Error, Result};

const STDERR_BYTES: usize = 64 << 10;

/// One scan, which may start its scanner several times.
pub(super) struct Scanner<'a> {
    pub launcher: Launcher<'a>,
    pub survey: &'a Survey,
    pub spec: &'a ScannerSpec,
    limit: Limit,
    pub scratch: Scratch,
}

/// A value, or why the scan failed.
type OrFailure<T> = std::result::Result<T, String>;

/// What one start of a scanner gave.
pub(crate) struct Batch {
    /// Absent for a report with no rows that could be of several formats.
    format: Option<Format>,
    pub rows: Vec<RawRow>,
    exit: ScannerExit,
}

impl<'a> Scanner<'a> {
    pub fn new(launcher: Launcher<'a>, survey: &'a Survey, spec: &'a ScannerSpec) -> Result<Self> {
        let limit = launcher.limit(spec.timeout)?;
        Ok(Self {
            launcher,
            survey,
            spec,
            limit,
            scratch: scratch()?,
        })
    }

    pub fn run(&self, need: &ScanNeed) -> Result<SourceScanned> {
        let started = Instant::now();
        let mirror = self.scratch.path().join("files");
        let files = self.lay_out(need, &mirror)?;
        let mut exits = Vec::new();
        let outcome = match self.scan(files, &mirror, &mut exits)? {
            Ok((format, mut rows)) => {
                if need.compares_with_base {
                    self.compare_with_base(&mut rows)?;
                }
                ScanOutcome::Reported(Report {
                    format,
                    rows: Fact::new(rows),
                    made_at: now(),
                    head: self.survey.change.head.clone(),
                })
            }
            Err(reason) => ScanOutcome::Failed(reason),
        };
        let duration_ms = started.elapsed().into();
        Ok(SourceScanned {
            source: self.spec.name.clone(),
            outcome,
            duration_ms,
            exits,
        })
    }

    /// Runs it on these files. `mirror` is a folder of copies that stands for the root.
    pub fn scan(
        &self,
        files: Vec<PathBuf>,
        mirror: &Path,
        exits: &mut Vec<ScannerExit>,
    ) -> Result<OrFailure<(Format, Vec<Row>)>> {
        let workspace = self.launcher.workspace;
        let mut format = self.spec.format;
        let mut rows = Vec::new();
        for (index, files) in batches(files).iter().enumerate() {
            let report = self.scratch.path().join(format!("report-{index}.json"));
            let Some(job) = self.job(files, &report, mirror) else {
                return Ok(Err(SECRET_GONE.to_owned()));
            };
            let batch = match self.run_batch(&job, &report)? {
                Ok(batch) => batch,
                Err(reason) => return Ok(Err(workspace.redactor.line(&reason, 400))),
            };
            // The engine has the last word on the exits. Asking it now spares the other batches.
            let failure = batch.distrust(self.spec);
            exits.push(batch.exit);
            if let Some(reason) = failure {
                return Ok(Err(reason));
            }
            format = format.or(batch.format);
            rows.extend(batch.rows);
        }
        let anchoring = Anchoring {
            locator: Locator {
                repo: &workspace.repo,
                directory: None,
                mirror: Some(mirror.to_owned()),
            },
            key: &workspace.key,
            redactor: &workspace.redactor,
            age: Age::Current,
        };
        let (rows, _) = anchoring.rows(rows);
        Ok(Ok((format.unwrap_or(Format::Sarif), rows)))
    }

    fn has_placeholder(&self, placeholder: &str) -> bool {
        self.spec
            .command
            .iter()
            .any(|word| word.contains(placeholder))
    }

    fn job(&self, files: &[PathBuf], report: &Path, mirror: &Path) -> Option<Job> {
        let places = [(REPORT_PLACEHOLDER, report), (DIR_PLACEHOLDER, mirror)];
        let command = &self.spec.command;
        let mut job =
            self.launcher
                .job_on_files(command, files, &places, self.scratch.path(), self.limit)?;
        // Among the copies, the paths that a tool's own exemptions name are the paths that it sees.
        if self.spec.target == ScanTarget::Copy && !self.has_placeholder(DIR_PLACEHOLDER) {
            mirror.clone_into(&mut job.directory);
        }
        Some(job)
    }

    /// The files to name to it. Content that is not in the working tree is copied.
    fn lay_out(&self, need: &ScanNeed, mirror: &Path) -> Result<Vec<PathBuf>> {
        let workspace = self.launcher.workspace;
        create_private_folder(mirror).map_err(Error::io(mirror))?;
        let takes_files = self.spec.target == ScanTarget::Files;
        let mut objects = Objects::new(&workspace.repo);
        let mut files = Vec::new();
        for path in need.files.iter() {
            let Some(member) = self.survey.extent.members.get(path) else {
                continue;
            };
            if takes_files && !matches!(member.source, Source::Blob(_)) {
                files.push(native(path));
                continue;
            }
            let found = read_member(workspace, &mut objects, path, member)?;
            if takes_files && read_cited(workspace.root(), path).bytes() == found.bytes() {
                files.push(native(path));
                continue;
            }
            let copy = copy_into(mirror, path, found.bytes().unwrap_or_default())?;
            if takes_files {
                files.push(copy);
            }
        }
        if self.spec.target == ScanTarget::Copy {
            self.copy_configuration(need, mirror)?;
        }
        Ok(files)
    }

    /// A tool that is pointed at a folder looks for its configuration there.
    fn copy_configuration(&self, need: &ScanNeed, mirror: &Path) -> Result<()> {
        let words = self.spec.config_paths.iter().chain(&self.spec.command);
        let named = words.filter_map(|word| inside(word.rsplit('=').next()?));
        for path in named.filter(|path| !need.files.contains(path)) {
            if let Some(bytes) = read_cited(self.launcher.workspace.root(), &path).bytes() {
                copy_into(mirror, &path, bytes)?;
            }
        }
        Ok(())
    }

    fn run_batch(&self, job: &Job, report: &Path) -> Result<OrFailure<Batch>> {
        let mut printed_report = None;
        if !self.has_placeholder(REPORT_PLACEHOLDER) {
            printed_report = Some(File::create(report).map_err(Error::io(report))?);
        }
        let mut size = 0;
        let mut complaints = Vec::new();
        let mut written = Ok(());
        let ending = self.launcher.run(job, &mut |stream, bytes| match (
            stream,
            &mut printed_report,
        ) {
            (Stream::Out, Some(file)) if size <= LARGEST_REPORT && written.is_ok() => {
                size += bytes.len() as u64;
                written = file.write_all(bytes);
            }
            (Stream::Out, _) => {}
            (Stream::Err, _) => {
                complaints.extend(bytes.iter().take(STDERR_BYTES - complaints.len()))
            }
        })?;
        written.map_err(Error::io(report))?;
        let redactor = &self.launcher.workspace.redactor;
        let complaints = text::plain(&redactor.redact(&String::from_utf8_lossy(&complaints)));
        Ok(Batch::read(self.spec, ending, &complaints, report))
    }
}

impl Batch {
    /// Fails if there is no report to read.
    pub fn read(
        spec: &ScannerSpec,
        ending: Ending,
        complaints: &str,
        report: &Path,
    ) -> OrFailure<Self> {
        let mut exit = scanner_exit(spec, ending, complaints);
        if exit.ending.exit_code().is_none() {
            return Ok(Self {
                format: None,
                rows: Vec::new(),
                exit,
            });
        }
        let read = read_report(spec, report);
        let _ = fs::remove_file(report);
        let (format, rows) = read.map_err(|problem| {
            let sentence = format!("{}, and {problem}: {}", exit.ending, exit.last_words);
            sentence.trim_end_matches([':', ' ']).to_owned()
        })?;
        exit.has_rows = !rows.is_empty();
        Ok(Self { format, rows, exit })
    }

    /// Why the engine will not believe it.
    pub fn distrust(&self, spec: &ScannerSpec) -> Option<String> {
        distrust(spec, &self.exit)
    }
}

pub(super) fn copy_into(mirror: &Path, path: &RepoPath, bytes: &[u8]) -> Result<PathBuf> {
    let copy = mirror.join(native(path));
    create_private_folder(copy.parent().unwrap_or(mirror))
        .and_then(|()| write_private(&copy, bytes))
        .map_err(Error::io(&copy))?;
    Ok(copy)
}

fn read_report(spec: &ScannerSpec, report: &Path) -> OrFailure<(Option<Format>, Vec<RawRow>)> {
    let unusable = |problem: String| format!("its report is not usable ({problem})");
    let file =
        ReportFile::new(File::open(report).map_err(|_| "it wrote no report")?).map_err(unusable)?;
    let format = match (spec.format, file.detect()) {
        (_, Ok(Detected::Blank)) if !spec.command.iter().any(|word| word == "--json=stream") => {
            return Err("it gave no report".to_owned());
        }
        (Some(format), _) | (None, Ok(Detected::Format(format))) => format,
        (None, Ok(_)) => return Ok((None, Vec::new())),
        (None, Err(problem)) => return Err(unusable(problem)),
    };
    let parsed = file.read(format).map_err(unusable)?;
    parsed.failure.map_or(Ok((Some(format), parsed.rows)), Err)
}
