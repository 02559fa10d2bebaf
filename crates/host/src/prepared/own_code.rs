//! Notices an installed copy of the project's own code, which a check could judge in place of the
//! change. It goes by content, and so needs to know no installer.

use std::collections::BTreeMap;

use lanelog_engine::internal::is_code;
use lanelog_system::files::{native, read_entry};
use lanelog_system::git::Objects;

use super::folders::{real_folder, walk};
use super::{Manager, Supplied};
use crate::Result;
use crate::workspace::Workspace;

/// A shorter file with one of these names may well be the same in unrelated packages.
const COMMON_NAMES: &[&str] = &["__init__", "__main__", "index"];
const TELLING_LENGTH: usize = 200;

/// Says so, if the dependencies hold a changed file as it was before the change.
pub(super) fn stale_copy(workspace: &Workspace, supplied: &[Supplied]) -> Result<Option<String>> {
    let root = workspace.root();
    let installed = supplied
        .iter()
        .filter(|supplied| supplied.manager != Manager::Cargo);
    let folders: Vec<_> = installed
        .flat_map(|supplied| &supplied.folders)
        .filter_map(|folder| real_folder(root, folder))
        .collect();
    if folders.is_empty() {
        return Ok(None);
    }
    let status = workspace.repo.status()?;
    let mut changed: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    for (path, entry) in status.entries.iter().filter(|(path, _)| is_code(path)) {
        if let Some(blob) = &entry.head {
            changed
                .entry(path.file_name())
                .or_default()
                .push((path, blob));
        }
    }
    if changed.is_empty() {
        return Ok(None);
    }
    let mut objects = Objects::new(&workspace.repo);
    for entry in folders
        .iter()
        .flat_map(|folder| walk(folder))
        .filter(|entry| entry.found.is_file())
    {
        let name = entry.path.file_name().unwrap_or_default().to_string_lossy();
        for (path, blob) in changed.get(&*name).into_iter().flatten() {
            let before = objects.read(blob.oid.as_str().as_bytes())?;
            let Some(before) = before
                .bytes()
                .filter(|bytes| bytes.len() as u64 == entry.found.len() && !bytes.is_empty())
            else {
                continue;
            };
            let is_common = COMMON_NAMES.iter().any(|common| name.starts_with(common))
                && before.len() < TELLING_LENGTH;
            let is_in_like_folder = native(path).parent().and_then(|folder| folder.file_name())
                == entry.path.parent().and_then(|folder| folder.file_name());
            if (is_in_like_folder || !is_common) && read_entry(&entry.path).bytes() == Some(before)
            {
                let copy = lanelog_events::text::line(&workspace.repo.shown(&entry.path), 200);
                return Ok(Some(format!(
                    "{copy} is a copy of {path} from before the change, and the checks may have judged that"
                )));
            }
        }
    }
    Ok(None)
}
