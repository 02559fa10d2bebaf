//! Removes what lanelog made, whatever modes a tool has given to the folders in it.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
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

/// The bytes that a file, or a folder with all in it, takes on the disk. No link is followed, and
/// what cannot be read is not counted.
pub fn size_on_disk(path: &Path) -> u64 {
    let mut bytes = 0;
    let mut linked = BTreeSet::new();
    let mut waiting = vec![path.to_owned()];
    while let Some(path) = waiting.pop() {
        let Ok(found) = path.symlink_metadata() else {
            continue;
        };
        if found.is_dir() {
            let entries = fs::read_dir(&path).into_iter().flatten().flatten();
            waiting.extend(entries.map(|entry| entry.path()));
        }
        if found.nlink() == 1 || linked.insert((found.dev(), found.ino())) {
            bytes += found.blocks() * 512;
        }
    }
    bytes
}
