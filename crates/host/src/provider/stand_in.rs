//! The folder that an `asp/0.1` provider is given as the workspace's root.
//!
//! Such a provider gets the sources through the host, but starts its tools in the root's folders,
//! and reads Node's manifests and dependencies from there. Only the host can write to it.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use lanelog_engine::provider::apply::is_in_tree;
use lanelog_events::{Enrolment, RepoPath};
use lanelog_system::files::native;
use lanelog_system::git::{Objects, Repo};

use super::window::Window;
use crate::{Error, Result};

pub const DEPENDENCIES: &str = "node_modules";
const MANIFEST: &str = "package.json";

/// The repository's dependencies, if it may read them. A link there could lead anywhere.
pub fn dependencies(repo: &Repo, enrolment: &Enrolment) -> Option<PathBuf> {
    let folder = repo.root.join(DEPENDENCIES);
    let is_folder = folder.symlink_metadata().is_ok_and(|found| found.is_dir());
    (enrolment.reads_dependencies && is_folder).then_some(folder)
}

/// Fills it for one question.
pub fn furnish(root: &Path, repo: &Repo, enrolment: &Enrolment, window: &Window) -> Result<()> {
    for entry in fs::read_dir(root).map_err(Error::io(root))?.flatten() {
        let old = entry.path();
        fs::remove_file(&old)
            .or_else(|_| fs::remove_dir_all(&old))
            .map_err(Error::io(&old))?;
    }
    let changed = window
        .shown
        .changes
        .keys()
        .filter(|path| window.cap.allows(path) && is_in_tree(path));
    let parents = changed
        .flat_map(|path| Vec::from_iter(native(path).ancestors().skip(1).map(Path::to_owned)));
    let mut objects = Objects::new(repo);
    for folder in BTreeSet::from_iter(parents)
        .iter()
        .filter(|folder| !folder.starts_with(DEPENDENCIES))
    {
        let place = root.join(folder);
        // A name that is a file in the base and a folder in the change is not needed twice.
        if fs::create_dir_all(&place).is_err() {
            continue;
        }
        let manifest = RepoPath::from_bytes(folder.join(MANIFEST).as_os_str().as_encoded_bytes());
        let stored = window
            .shown
            .after(repo, &manifest)?
            .filter(|_| window.cap.allows(&manifest));
        let found = stored
            .map(|stored| stored.read(repo, &mut objects))
            .transpose()?;
        if let Some(bytes) = found.as_ref().and_then(|found| found.bytes()) {
            fs::write(place.join(MANIFEST), bytes).map_err(Error::io(&place))?;
        }
    }
    if let Some(real) = dependencies(repo, enrolment) {
        symlink(real, root.join(DEPENDENCIES)).map_err(Error::io(root))?;
    }
    Ok(())
}
