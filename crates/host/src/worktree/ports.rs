//! Gives each worktree ten ports that no other of this person's has, in any repository.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};

use lanelog_events::Digest;

use crate::{Error, ErrorCode, Result};

/// Below the ports that systems hand out for outgoing connections.
const FIRST: u16 = 20_000;
const BLOCKS: u16 = 1200;

fn registry_of(folder: &Path) -> PathBuf {
    folder.ancestors().nth(3).unwrap_or(folder).join("ports")
}

fn lock(registry: &Path) -> Result<File> {
    fs::create_dir_all(registry)
        .and_then(|()| File::open(registry))
        .and_then(|file| file.lock().map(|()| file))
        .map_err(Error::io(registry))
}

/// A block is held by a link to its worktree's private folder, and is free again once that folder
/// has gone.
pub fn reserve(folder: &Path) -> Result<u16> {
    let registry = registry_of(folder);
    let _lock = lock(&registry)?;
    let start =
        (Digest::of(folder.as_os_str().as_encoded_bytes()).short() % u64::from(BLOCKS)) as u16;
    let take = |first: &u16| {
        let link = registry.join(first.to_string());
        let is_free = (!link.exists() || fs::read_link(&link).is_ok_and(|holder| holder == folder))
            && (*first..first + 10).all(|port| {
                !TcpListener::bind((Ipv4Addr::LOCALHOST, port))
                    .is_err_and(|error| error.kind() == std::io::ErrorKind::AddrInUse)
            });
        is_free && {
            let _ = fs::remove_file(&link);
            std::os::unix::fs::symlink(folder, &link).is_ok()
        }
    };
    let found = (0..BLOCKS)
        .map(|step| FIRST + (start + step) % BLOCKS * 10)
        .find(take);
    found.ok_or(
        Error::new(ErrorCode::Io, "no ten ports are free for the worktree")
            .hint("answer or cancel the runs and lanes that wait"),
    )
}

/// Only tidies, since a link that is left holds nothing once its folder has gone.
pub fn release(folder: &Path) {
    let registry = registry_of(folder);
    let Ok(_lock) = lock(&registry) else { return };
    for link in fs::read_dir(&registry).into_iter().flatten().flatten() {
        if fs::read_link(link.path()).is_ok_and(|holder| holder == folder) {
            let _ = fs::remove_file(link.path());
        }
    }
}
