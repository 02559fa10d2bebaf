//! What `git status` does not list: files behind a flag of the index, and folders that it cannot
//! open.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Stdio;

use lanelog_events::RepoPath;

use super::status::TRACKED;
use super::{Repo, Running, Status, failure, fields};
use crate::files::scratch;
use crate::{Error, Result};

/// Reads git's warnings. It exits 0 after them, as if there were nothing in those places.
pub(super) fn unlisted(complaints: &[u8]) -> Vec<(RepoPath, String)> {
    const DENIED: &[u8] = b": Permission denied\n";
    const FOLDER: &[u8] = b"warning: could not open directory '";
    let mut found = Vec::new();
    let mut lines = complaints.split_inclusive(|byte| *byte == b'\n');
    while let Some(line) = lines.next() {
        if let Some(rest) = line.strip_prefix(FOLDER) {
            let mut rest = rest.to_vec();
            // A folder's name may hold a line break.
            while memchr::memmem::rfind(&rest, b"': ").is_none()
                && let Some(more) = lines.next()
            {
                rest.extend(more);
            }
            let end = memchr::memmem::rfind(&rest, b"': ").unwrap_or(rest.len());
            let (folder, cause) = rest.split_at(end);
            let cause = String::from_utf8_lossy(cause).to_lowercase();
            found.push((
                RepoPath::from_bytes(folder.strip_suffix(b"/").unwrap_or(folder)),
                cause.trim_start_matches("':").trim().to_owned(),
            ));
        } else if let Some(file) = line.strip_suffix(DENIED)
            && !file.starts_with(b"warning: ")
        {
            found.push((RepoPath::from_bytes(file), "permission denied".to_owned()));
        }
    }
    found
}

/// The files that git does not compare, each ended by a zero byte.
#[derive(Default)]
struct Flagged {
    assumed_unchanged: Vec<u8>,
    skipped: Vec<u8>,
}

impl Flagged {
    /// From `ls-files -v`. A skipped file that is absent lies outside a sparse checkout.
    fn of(root: &Path, listing: &[u8]) -> Self {
        let mut flagged = Self::default();
        for record in fields(listing) {
            let [letter, b' ', path @ ..] = record else {
                continue;
            };
            if letter.eq_ignore_ascii_case(&b's') {
                if root
                    .join(OsStr::from_bytes(path))
                    .symlink_metadata()
                    .is_err()
                {
                    continue;
                }
                flagged.skipped.extend(path.iter().chain(&[0]));
            }
            if letter.is_ascii_lowercase() {
                flagged.assumed_unchanged.extend(path.iter().chain(&[0]));
            }
        }
        flagged
    }
}

/// Git trusts the times in an index only if they are older than the index, so those are kept.
fn copy_index(repo: &Repo, copy: &Path) -> Result<()> {
    let index = repo.run(&["rev-parse", "--path-format=absolute", "--git-path", "index"])?;
    let index = index
        .strip_suffix(b"\n")
        .ok_or_else(|| failure("it names no index"))?;
    let index = Path::new(OsStr::from_bytes(index));
    let copied = fs::metadata(index).and_then(|original| {
        fs::copy(index, copy)?;
        File::open(copy)?.set_modified(original.modified()?)
    });
    copied.map_err(Error::io(index))
}

/// Asks git again, with a copy of the index that has no flags, and adds what it then sees.
pub(super) fn reveal(repo: &Repo, listing: &[u8], status: &mut Status) -> Result<()> {
    let flagged = Flagged::of(&repo.root, listing);
    if flagged.assumed_unchanged.is_empty() && flagged.skipped.is_empty() {
        return Ok(());
    }
    let scratch = scratch()?;
    let index = scratch.path().join("index");
    copy_index(repo, &index)?;
    let on_copy = |arguments: &[&str], input: Vec<u8>| {
        let mut git = repo.guarded().command();
        git.env("GIT_INDEX_FILE", &index).stdin(Stdio::piped());
        git.args(["-c", "core.splitIndex=false", "-c", "core.ignoreStat=false"]);
        Running::start(git.args(arguments))?.feed(input).finish()
    };
    let clear = |flag, paths| on_copy(&["update-index", flag, "-z", "--stdin"], paths);
    clear("--no-assume-unchanged", flagged.assumed_unchanged)?;
    clear("--no-skip-worktree", flagged.skipped)?;
    let asking = [TRACKED, &["--ignore-submodules=dirty"]].concat();
    for (path, mut entry) in Status::parse(&on_copy(&asking, Vec::new())?)?.entries {
        let was_seen = status
            .entries
            .get(&path)
            .is_some_and(|seen| seen.is_unstaged);
        if entry.is_unstaged && !was_seen {
            entry.is_hidden = true;
            status.entries.insert(path, entry);
        }
    }
    Ok(())
}
