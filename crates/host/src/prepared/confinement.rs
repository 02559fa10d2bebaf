//! Keeps a check in a prepared tree from reading the person's sources, and one on trial in the
//! person's checkout from changing them.

use std::path::{Path, PathBuf};

use lanelog_engine::internal::{TOOL_MARKS, is_tool_output};
use lanelog_events::{RepoPath, SandboxSettings};
use lanelog_system::files::native;
use lanelog_system::git::Repo;
use lanelog_system::process::Job;
use lanelog_system::sandbox::{Confinement, Hidden};

use crate::Result;
use crate::workspace::Workspace;

/// They are handed to the keeper in one argument, whose length the system limits.
const MOST_PLACES: usize = 400;

/// The places in a checkout that git does not track, the outermost first.
fn untracked(
    checkout: &Repo,
    is_wanted: impl Fn(&RepoPath, &Path) -> bool,
) -> Result<Vec<PathBuf>> {
    let mut paths = checkout.strangers()?;
    paths.sort_by_key(|path| path.as_str().matches('/').count());
    let place = |path: &RepoPath| {
        let place = checkout.root.join(native(path));
        (place.to_str().is_some() && is_wanted(path, &place)).then_some(place)
    };
    Ok(paths.iter().filter_map(place).take(MOST_PLACES).collect())
}

/// The checks' sandbox for a job in this workspace.
pub(crate) fn confinement(
    workspace: &Workspace,
    settings: &SandboxSettings,
    job: &Job,
) -> Result<Confinement> {
    let root = workspace.root();
    let scratch = &job.orders.scratch;
    let Some(own) = &workspace.own else {
        return Ok(Confinement::for_check(settings, root, scratch));
    };
    let data = [own.data_folder()].into_iter();
    if own.is_visiting(workspace) {
        let is_tools = |path: &RepoPath, place: &Path| {
            let is_marked = TOOL_MARKS.iter().any(|mark| place.join(mark).exists());
            (is_tool_output(path.file_name()) || is_marked) && !place.is_symlink()
        };
        let tool_folders = untracked(&workspace.repo, is_tools)?.into_iter();
        return Ok(
            Confinement::for_check(settings, scratch, scratch).writing(data.chain(tool_folders))
        );
    }
    let confinement = Confinement::for_check(settings, root, scratch).writing(data);
    if settings.read_checkout {
        return Ok(confinement);
    }

    let mut hidden = Hidden::default();
    let mut checkouts = vec![
        PathBuf::from(&own.berth.origin),
        workspace.repo.main_checkout(),
    ];
    checkouts.dedup();
    for checkout in checkouts
        .iter()
        .filter(|folder| folder.join(".git").exists())
    {
        let checkout = Repo::discover(checkout)?;
        hidden.but_for.extend(untracked(&checkout, |path, _| {
            path.file_name() != "__pycache__"
        })?);
        hidden.folders.push(checkout.root);
    }
    // A person may name a script of the checkout just so that no agent can edit it.
    let named = job
        .arguments
        .iter()
        .map(PathBuf::from)
        .filter(|word| word.is_absolute() && word.to_str().is_some() && word.is_file());
    hidden.but_for.extend(named.take(2));
    hidden.but_for.extend([
        root.to_owned(),
        scratch.clone(),
        workspace.repo.common_dir.clone(),
    ]);
    Ok(confinement.hiding(hidden))
}
