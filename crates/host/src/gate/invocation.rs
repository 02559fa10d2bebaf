//! Turns a configured command into jobs: placeholders filled in, and long file lists split.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use lanelog_events::{FILES_PLACEHOLDER, Millis};

use crate::git::REPOSITORY_VARIABLES;
use crate::process::{Job, Limit, Orders};
use crate::{Error, ErrorCode, Host, Result};

const TIMEOUT_VARIABLE: &str = "LANEWARD_CHECK_TIMEOUT_MS";
const DEFAULT_TIMEOUT: Millis = Millis(10 * Millis::MINUTE.0);
/// Well under any Unix's limit on a command line, with room for the environment.
const ARGUMENT_BYTES: usize = 256 << 10;

pub const SECRET_GONE: &str = "its command held a secret, which is not recorded and has since \
                               left the configuration; run `lanelog reload`";

/// A private folder that goes when the work does.
pub fn scratch() -> Result<tempfile::TempDir> {
    use std::os::unix::fs::PermissionsExt;
    let place = std::env::temp_dir();
    let real = place.canonicalize().map_err(Error::io(&place))?;
    tempfile::Builder::new()
        .prefix("lanelog-")
        .permissions(PermissionsExt::from_mode(0o700))
        .tempdir_in(real)
        .map_err(Error::io(&place))
}

/// Groups of files that each fit on a command line. No files make one empty group.
pub fn batches(files: Vec<PathBuf>) -> Vec<Vec<PathBuf>> {
    let mut batches = vec![Vec::new()];
    let mut used = 0;
    for file in files {
        // A name must not be taken for an option, or for a file of options.
        let file = if matches!(file.as_os_str().as_bytes(), [b'-' | b'@', ..]) {
            Path::new(".").join(file)
        } else {
            file
        };
        let size = file.as_os_str().len() + 1 + size_of::<usize>();
        if used + size > ARGUMENT_BYTES {
            batches.push(Vec::new());
            used = 0;
        }
        used += size;
        batches
            .last_mut()
            .into_iter()
            .for_each(|batch| batch.push(file.clone()));
    }
    batches
}

impl Host {
    pub(crate) fn limit(&self, configured: Option<Millis>) -> Result<Limit> {
        let from_variable = |text: String| {
            let wrong = format!("{TIMEOUT_VARIABLE} must be a positive number of milliseconds");
            text.trim()
                .parse()
                .ok()
                .filter(|ms| *ms > 0)
                .map(Millis)
                .ok_or(Error::new(ErrorCode::Config, wrong).hint("correct it, or unset it"))
        };
        let default = std::env::var(TIMEOUT_VARIABLE)
            .ok()
            .filter(|text| !text.is_empty())
            .map(from_variable)
            .transpose()?;
        Ok(Limit::new(
            configured.or(default).unwrap_or(DEFAULT_TIMEOUT),
            self.deadline,
        ))
    }

    /// A job at the root. `None` if the recorded command holds a redacted secret that cannot be restored.
    pub(crate) fn job(
        &self,
        command: &[String],
        files: &[PathBuf],
        places: &[(&str, &Path)],
        scratch: &Path,
        limit: Limit,
    ) -> Option<Job> {
        let mut arguments: Vec<OsString> = Vec::new();
        for word in command {
            if word == FILES_PLACEHOLDER {
                arguments.extend(files.iter().map(OsString::from));
            } else {
                let fill = |word: String, (placeholder, path): &(&str, &Path)| {
                    word.replace(placeholder, &path.to_string_lossy())
                };
                arguments.push(
                    places
                        .iter()
                        .fold(self.redactor.restore(word)?, fill)
                        .into(),
                );
            }
        }
        // Under a git hook these would turn a test's own `git` calls on the person's repository.
        let environment = REPOSITORY_VARIABLES
            .iter()
            .chain(&["DATABASE_URL"])
            .map(|name| (name.into(), None))
            .chain(self.berth_environment()?)
            .collect();
        Some(Job {
            arguments,
            directory: self.repo.root.clone(),
            environment,
            limit,
            merges_output: false,
            orders: Orders {
                scratch: scratch.to_owned(),
                ..Orders::default()
            },
            stop: self.stop.clone(),
        })
    }
}
