//! Finds the runners' hooks and settings that git ignores.

use lanelog_engine::internal::Judges;
use lanelog_events::{Digest, IgnoredJudge, RepoPath, Settings};
use lanelog_system::files::{native, read_entry};

use crate::Result;
use crate::workspace::Workspace;

/// A folder that is ignored as a whole is not looked into, since those hold the dependencies.
pub(crate) fn ignored_judges(
    workspace: &Workspace,
    settings: &Settings,
) -> Result<Vec<IgnoredJudge>> {
    if settings.checks.is_empty() {
        return Ok(Vec::new());
    }
    let checks = Vec::from_iter(settings.checks.iter().map(Judges::of));
    let ignored = workspace.repo.paths(&[
        "ls-files",
        "-z",
        "--others",
        "--ignored",
        "--exclude-standard",
        "--directory",
    ])?;
    let steers = |path: &RepoPath| checks.iter().any(|judges| judges.is_steered_by(path));
    let read = |path: RepoPath| {
        let found = read_entry(&workspace.root().join(native(&path)));
        let content = Digest::of(found.bytes()?);
        Some(IgnoredJudge { path, content })
    };
    Ok(ignored
        .into_iter()
        .filter(steers)
        .filter_map(read)
        .collect())
}
