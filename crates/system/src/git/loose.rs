//! What lies in a working tree, and can be in no commit of it.

use lanelog_events::RepoPath;

use super::{Mode, Repo, fields};
use crate::Result;

const STATUS: &[&str] = &[
    "status",
    "--porcelain",
    "-z",
    "--ignored=matching",
    "--untracked-files=all",
    "--ignore-submodules=all",
    "--no-renames",
];

impl Repo {
    /// The files and folders that git ignores, nested repositories, and the folders of submodules.
    pub fn uncommittable(&self) -> Result<Vec<RepoPath>> {
        let mut paths = Vec::new();
        for record in fields(&self.run(STATUS)?) {
            let folder = record.strip_suffix(b"/");
            let ignored = folder.unwrap_or(record).strip_prefix(b"!! ");
            // Any other folder that git does not track is listed file by file.
            let nested = folder.and_then(|record| record.strip_prefix(b"?? "));
            paths.extend(ignored.or(nested).map(RepoPath::from_bytes));
        }
        if self.root.join(".gitmodules").exists() {
            for (path, blob) in self.blobs(&self.commit("HEAD")?)? {
                if blob.mode == Mode::Submodule {
                    paths.push(path);
                }
            }
        }
        Ok(paths)
    }
}
