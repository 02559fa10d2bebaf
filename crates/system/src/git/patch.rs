//! Diffs as text. They can be of any size, so each goes to a file that has no name.

use std::fs::File;
use std::io::Seek;
use std::path::Path;
use std::process::Command;

use lanelog_events::Oid;

use super::{Repo, Running};
use crate::{Error, Result};

/// Runs a git command that `git` begins, and returns what it printed.
///
/// Git needs many times a file's size to compare its lines. Where it cannot have that, it is asked
/// again to say of each large file only that it differs.
pub(super) fn spooled(git: impl Fn() -> Command, arguments: &[&str]) -> Result<File> {
    let attempt = |settings: &[&str]| {
        let folder: &Path = &std::env::temp_dir();
        let mut file = tempfile::tempfile_in(folder).map_err(Error::io(folder))?;
        let mut command = git();
        command
            .args(["-c", "core.quotePath=false"])
            .args(settings)
            .args(arguments)
            .stdout(file.try_clone().map_err(Error::io(folder))?);
        Running::start(&mut command)?.finish()?;
        file.rewind().map_err(Error::io(folder))?;
        Ok(file)
    };
    attempt(&[]).or_else(|error: Error| {
        if error.message.contains("memory") {
            attempt(&["-c", "core.bigFileThreshold=2m"])
        } else {
            Err(error)
        }
    })
}

impl Repo {
    /// Between two commits, limited by pathspecs.
    pub fn patch(&self, from: &Oid, to: &Oid, pathspecs: &[String]) -> Result<File> {
        let mut arguments = vec!["diff-tree", "-r", "--patch", "-M"];
        arguments.extend([from.as_str(), to.as_str(), "--"]);
        arguments.extend(pathspecs.iter().map(String::as_str));
        spooled(|| self.command(), &arguments)
    }
}
