//! Git's `pre-push` hook, which has a push of the record follow each of git's.

use std::path::{Path, PathBuf};

use lanelog_system::files::read_settings;
use lanelog_system::git::Repo;

use super::{Done, FileAction, git_hook, put};
use crate::{Error, Result};

const OPENING: &str = "#!/bin/sh\n# Shares lanelog's record, if your policy asks for that.\n";
/// Git waits for whatever holds its streams, so the push gets none of them.
const CALL: &str = "share follow -- \"$1\" </dev/null >/dev/null 2>&1 &";

pub(super) fn path(repo: &Repo) -> PathBuf {
    git_hook::path(repo).with_file_name("pre-push")
}

fn is_only_ours(script: &str) -> bool {
    let rest = script.strip_prefix(OPENING);
    rest.is_some_and(|rest| rest.lines().count() == 1 && rest.contains(CALL))
}

/// Returns what a person must do, where the hook is another's or serves more than this clone.
#[doc(hidden)]
pub fn internal_follow_git_push(repo: &crate::Repo, program: &Path) -> Result<Option<String>> {
    let repo = repo.git();
    let hook = path(&repo);
    let before = read_settings(&hook)?;
    let is_free = before.as_deref().map_or(!hook.is_symlink(), is_only_ours);
    if is_free && hook.starts_with(&repo.common_dir) {
        let program = program.to_string_lossy();
        let script = format!("{OPENING}{} {CALL}\n", shell_words::quote(&program));
        return put(&hook, before.as_deref(), &script, 0o755).map(|_| None);
    }
    let is_called = before.is_some_and(|script| script.contains("share follow"));
    Ok((!is_called).then(|| format!("have git's pre-push hook run `lanelog {CALL}`")))
}

pub(super) fn remove(hook: &Path) -> Done {
    if !read_settings(hook)?.is_some_and(|script| is_only_ours(&script)) {
        return Ok(None);
    }
    std::fs::remove_file(hook).map_err(Error::io(hook))?;
    Ok(Some((
        FileAction::Removed,
        "the push of the record".to_owned(),
    )))
}
