//! Runs a scanner, and believes neither its exit code nor its report without the other.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use lanelog_events::*;

use super::invocation::{SECRET_GONE, batches, scratch};
use super::scope::Source;
use super::survey::Survey;
use crate::config::DIR_PLACEHOLDER;
use crate::files::{create_private_folder, native, read_cited, write_private};
use crate::git::Objects;
use crate::process::{Job, Limit, Stream};
use crate::reports::{
    Age, Anchoring, Detected, LARGEST_REPORT, Locator, RawRow, ReportFile, inside,
};
use crate::runtime::now;
use crate::{Error, Host, Result};

const STDERR_BYTES: usize = 64 << 10;

/// Rows, or why there are none to believe.
type Scanned = std::result::Result<(Option<Format>, Vec<RawRow>), String>;

impl Host {
    pub(super) fn run_scanner(
        &self,
        survey: &Survey,
        spec: &ScannerSpec,
        need: &ScanNeed,
    ) -> Result<SourceScanned> {
        let started = Instant::now();
        let limit = self.limit(spec.timeout)?;
        let scratch = scratch()?;
        let mirror = scratch.path().join("files");
        let files = self.lay_out(survey, spec, need, &mirror)?;
        let outcome = match self.scan(spec, files, &mirror, limit)? {
            Ok((format, mut rows)) => {
                self.note_provoked(survey, spec, &mut rows, scratch.path(), limit)?;
                ScanOutcome::Reported(Report {
                    format,
                    rows: Fact::new(rows),
                    made_at: now(),
                    head: survey.change.head.clone(),
                })
            }
            Err(reason) => ScanOutcome::Failed(reason),
        };
        Ok(SourceScanned {
            source: spec.name.clone(),
            outcome,
            duration_ms: started.elapsed().into(),
        })
    }

    /// Runs it on these files. `mirror` is a folder of copies that stands for the root.
    pub(super) fn scan(
        &self,
        spec: &ScannerSpec,
        files: Vec<PathBuf>,
        mirror: &Path,
        limit: Limit,
    ) -> Result<std::result::Result<(Format, Vec<Row>), String>> {
        let scratch = mirror.parent().unwrap_or(mirror);
        let mut format = spec.format;
        let mut rows = Vec::new();
        for (index, batch) in batches(files).iter().enumerate() {
            let report = scratch.join(format!("report-{index}.json"));
            let places = [(REPORT_PLACEHOLDER, &*report), (DIR_PLACEHOLDER, mirror)];
            let Some(mut job) = self.job(&spec.command, batch, &places, scratch, limit) else {
                return Ok(Err(SECRET_GONE.to_owned()));
            };
            // Among the copies, the paths that a tool's own exemptions name are the paths that it sees.
            if spec.target == ScanTarget::Copy
                && !spec
                    .command
                    .iter()
                    .any(|word| word.contains(DIR_PLACEHOLDER))
            {
                job.directory = mirror.to_owned();
            }
            match self.scan_batch(spec, &job, &report)? {
                Ok((told, more)) => {
                    format = format.or(told);
                    () = rows.extend(more);
                }
                Err(reason) => return Ok(Err(self.redactor.line(&reason, 400))),
            }
        }
        let locator = Locator {
            repo: &self.repo,
            directory: None,
            mirror: Some(mirror.to_owned()),
        };
        let (rows, _) = Anchoring {
            locator,
            key: &self.key,
            redactor: &self.redactor,
            age: Age::Current,
        }
        .rows(rows);
        Ok(Ok((format.unwrap_or(Format::Sarif), rows)))
    }

    /// The files to name to the scanner. Content that is not in the working tree, as under `--staged`, is copied.
    fn lay_out(
        &self,
        survey: &Survey,
        spec: &ScannerSpec,
        need: &ScanNeed,
        mirror: &Path,
    ) -> Result<Vec<PathBuf>> {
        create_private_folder(mirror).map_err(Error::io(mirror))?;
        let copy = |path: &RepoPath, bytes: &[u8]| copy_into(mirror, path, bytes);
        let mut objects = Objects::new(&self.repo);
        let mut files = Vec::new();
        for (path, member) in need
            .files
            .iter()
            .filter_map(|path| Some((path, survey.extent.members.get(path)?)))
        {
            if spec.target == ScanTarget::Files && !matches!(member.source, Source::Blob(_)) {
                files.push(native(path));
                continue;
            }
            let found = self.read_member(&mut objects, path, member)?;
            let is_as_on_disk = || read_cited(&self.repo.root, path).bytes() == found.bytes();
            match spec.target {
                ScanTarget::Files if is_as_on_disk() => files.push(native(path)),
                ScanTarget::Files => files.push(copy(path, found.bytes().unwrap_or_default())?),
                _ => drop(copy(path, found.bytes().unwrap_or_default())?),
            }
        }
        // A tool that is pointed at a folder looks for its configuration there.
        let named = spec
            .config_paths
            .iter()
            .chain(&spec.command)
            .filter_map(|word| inside(word.rsplit('=').next()?));
        for path in named.filter(|_| spec.target == ScanTarget::Copy) {
            if let Some(bytes) = read_cited(&self.repo.root, &path)
                .bytes()
                .filter(|_| !need.files.contains(&path))
            {
                copy(&path, bytes)?;
            }
        }
        Ok(files)
    }

    fn scan_batch(&self, spec: &ScannerSpec, job: &Job, report: &Path) -> Result<Scanned> {
        let writes_report = spec
            .command
            .iter()
            .any(|word| word.contains(REPORT_PLACEHOLDER));
        let mut printed = (!writes_report)
            .then(|| File::create(report))
            .transpose()
            .map_err(Error::io(report))?;
        let mut size = 0;
        let mut complaints = Vec::new();
        let mut write_error = None;
        let ending = job.run(
            &self.keeper,
            &mut |stream, bytes| match (stream, &mut printed) {
                (Stream::Out, Some(file)) if size <= LARGEST_REPORT => {
                    size += bytes.len() as u64;
                    write_error = write_error.take().or(file.write_all(bytes).err());
                }
                (Stream::Out, _) => {}
                (Stream::Err, _) => {
                    complaints.extend(bytes.iter().take(STDERR_BYTES - complaints.len()))
                }
            },
        )?;
        write_error.map_or(Ok(()), Err).map_err(Error::io(report))?;

        Ok(believe(
            spec,
            &ending,
            &text::plain(&self.redactor.redact(&String::from_utf8_lossy(&complaints))),
            report,
        ))
    }
}

/// A scan's rows, if its exit, its complaints and its report agree.
pub(crate) fn believe(
    spec: &ScannerSpec,
    ending: &Ending,
    complaints: &str,
    report: &Path,
) -> Scanned {
    let alarm = complaints.lines().find(|line| {
        line.split_whitespace()
            .any(|word| spec.failure_texts.iter().any(|text| text == word))
    });
    let lines: Vec<&str> = complaints
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    let last_words = alarm.map_or(
        lines[lines.len().saturating_sub(4)..].join(" "),
        str::to_owned,
    );
    let last_words = if last_words.is_empty() {
        last_words
    } else {
        format!(": {last_words}")
    };
    let code = match ending {
        Ending::Exited(code) => *code,
        Ending::Signalled(_) => return Err(format!("{ending}{last_words}")),
        _ => return Err(ending.to_string()),
    };
    let scanned = read_report(spec, report)
        .map_err(|problem| format!("exited {code}, and {problem}{last_words}"));
    let _ = fs::remove_file(report);
    scanned.and_then(|(format, rows)| {
        let fits = match rows.is_empty() {
            true => spec.clean_exits.contains(&code),
            false => spec.finding_exits.is_empty() || spec.finding_exits.contains(&code),
        };
        if fits && alarm.is_none() {
            Ok((format, rows))
        } else {
            Err(format!("exited {code}{last_words}"))
        }
    })
}

pub(super) fn copy_into(mirror: &Path, path: &RepoPath, bytes: &[u8]) -> Result<PathBuf> {
    let copy = mirror.join(native(path));
    create_private_folder(copy.parent().unwrap_or(mirror))
        .and_then(|()| write_private(&copy, bytes))
        .map_err(Error::io(&copy))?;
    Ok(copy)
}

fn read_report(spec: &ScannerSpec, report: &Path) -> Scanned {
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
