//! Removes what lanelog made, whatever modes a tool has given to the folders in it.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use lanelog_events::store::if_present;

/// Removes a file, or a folder with all in it. No link is followed, and it may be gone already.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    let Some(found) = if_present(path.symlink_metadata())? else {
        return Ok(());
    };
    if !found.is_dir() {
        return if_present(fs::remove_file(path)).map(drop);
    }
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            open_folders(path);
            fs::remove_dir_all(path)
        }
        removed => if_present(removed).map(drop),
    }
}

/// Go's module cache, for one, is read-only.
fn open_folders(top: &Path) {
    let mut folders = vec![top.to_owned()];
    while let Some(folder) = folders.pop() {
        let _ = fs::set_permissions(&folder, fs::Permissions::from_mode(0o700));
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(entry.path());
            }
        }
    }
}
