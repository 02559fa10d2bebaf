//! Reading the working tree without leaving it, and writing settings without tearing them.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use lanelog_events::RepoPath;
use lanelog_events::store::if_present;
use rustix::fs::OFlags;

pub use crate::scratch::{Scratch, scratch};
use crate::{Error, Result};

/// A larger file is not read, and so is never clean.
pub const LARGEST_FILE: u64 = 256 << 20;
pub const TOO_LARGE: &str = "larger than 256 MiB";
pub const LARGEST_SETTINGS: u64 = 8 << 20;
/// Threads hold files up to this size side by side.
const LARGEST_SHARED: u64 = 8 << 20;

#[derive(Clone, PartialEq)]
pub enum OnDisk {
    Missing,
    File { bytes: Vec<u8>, executable: bool },
    Symlink(Vec<u8>),
    Folder,
    Unreadable(String),
}

impl OnDisk {
    pub fn bytes(&self) -> Option<&[u8]> {
        match self {
            Self::File { bytes, .. } | Self::Symlink(bytes) => Some(bytes),
            _ => None,
        }
    }
}

pub fn native(path: &RepoPath) -> PathBuf {
    OsString::from_vec(path.to_bytes()).into()
}

/// Reads what is at a path. A link there is not followed, and nothing but a regular file is opened.
pub fn read_entry(path: &Path) -> OnDisk {
    let read = || {
        let metadata = fs::symlink_metadata(path)?;
        Ok(match metadata.file_type() {
            kind if kind.is_symlink() => {
                OnDisk::Symlink(fs::read_link(path)?.into_os_string().into_vec())
            }
            kind if kind.is_dir() => OnDisk::Folder,
            kind if !kind.is_file() => OnDisk::Unreadable("not a regular file".to_owned()),
            _ if metadata.len() > LARGEST_FILE => OnDisk::Unreadable(TOO_LARGE.to_owned()),
            _ => {
                let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32;
                let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
                File::options()
                    .read(true)
                    .custom_flags(flags)
                    .open(path)?
                    .take(LARGEST_FILE)
                    .read_to_end(&mut bytes)?;
                OnDisk::File {
                    bytes,
                    executable: metadata.permissions().mode() & 0o100 != 0,
                }
            }
        })
    };
    read().unwrap_or_else(unreadable)
}

/// A thread keeps this while it holds a file's bytes, so that one large file is held at a time.
pub fn turn_to_hold(root: &Path, path: &RepoPath) -> Option<MutexGuard<'static, ()>> {
    static TURN: Mutex<()> = Mutex::new(());
    let metadata = fs::symlink_metadata(root.join(native(path))).ok()?;
    let is_large = metadata.is_file() && metadata.len() > LARGEST_SHARED;
    is_large.then(|| TURN.lock().unwrap_or_else(PoisonError::into_inner))
}

fn unreadable(error: io::Error) -> OnDisk {
    match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => OnDisk::Missing,
        kind => OnDisk::Unreadable(kind.to_string()),
    }
}

/// Reads a path that a report cites. Links are followed only while they stay below `root`.
pub fn read_cited(root: &Path, path: &RepoPath) -> OnDisk {
    match root.join(native(path)).canonicalize() {
        Ok(real) if real.starts_with(root) => read_entry(&real),
        Ok(_) => OnDisk::Unreadable("a link out of the repository".to_owned()),
        Err(error) => unreadable(error),
    }
}

/// Text as UTF-8, or as its byte-order mark says.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// A small text file, if there is one.
pub fn read_settings(path: &Path) -> Result<Option<String>> {
    let read = || {
        let metadata = fs::metadata(path)?;
        if !metadata.is_file() || metadata.len() > LARGEST_SETTINGS {
            return Err(io::Error::other(
                "it is not a regular file of at most 8 MiB",
            ));
        }
        fs::read(path)
    };
    Ok(if_present(read())
        .map_err(Error::io(path))?
        .as_deref()
        .map(decode))
}

/// Replaces a file in one step, keeping its permissions and any link that leads to it.
pub fn write_whole(path: &Path, bytes: impl AsRef<[u8]>, new_mode: u32) -> Result<()> {
    let write = || {
        let real =
            if_present(path.canonicalize())?.map_or_else(|| std::path::absolute(path), Ok)?;
        if real.exists() && !real.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let folder = real.parent().unwrap_or(&real);
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes.as_ref())?;
        let permissions = if_present(fs::metadata(&real))?.map(|metadata| metadata.permissions());
        file.as_file()
            .set_permissions(permissions.unwrap_or(fs::Permissions::from_mode(new_mode)))?;
        file.persist(&real).map(drop).map_err(io::Error::from)
    };
    write().map_err(Error::io(path))
}

/// Where a program would be found.
pub fn which(program: &str, from: &Path) -> Option<PathBuf> {
    let is_executable = |path: &PathBuf| {
        fs::metadata(path)
            .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    if program.contains('/') {
        return Some(from.join(program)).filter(is_executable);
    }
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|folder| folder.join(program))
        .find(is_executable)
}

/// Creates a folder, and any parents, that only its owner can enter.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    std::os::unix::fs::DirBuilderExt::mode(fs::DirBuilder::new().recursive(true), 0o700)
        .create(path)
}

pub fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o600)
        .open(path)?
        .write_all(bytes)
}

/// A rewritten file keeps the line ends that it had.
pub fn with_line_ends_of(before: &str, after: String) -> String {
    if before.contains("\r\n") {
        after.replace("\r\n", "\n").replace('\n', "\r\n")
    } else {
        after
    }
}

/// A folder of the XDG convention, by its variable and its default in the home folder.
pub fn base_folder(variable: &str, default: &str) -> Option<PathBuf> {
    let named = std::env::var_os(variable)
        .map(PathBuf::from)
        .filter(|path| path.is_absolute());
    named.or_else(|| Some(std::env::home_dir()?.join(default)))
}

/// lanelog's own folder in one of those.
pub fn user_folder(variable: &str, default: &str) -> Option<PathBuf> {
    Some(base_folder(variable, default)?.join("lanelog"))
}

/// The place of a path below `root`, unless a link on the way could lead out of that.
pub fn below(root: &Path, path: &Path) -> Option<PathBuf> {
    let place = root.join(path);
    let mut above = place
        .ancestors()
        .skip(1)
        .take_while(|folder| *folder != root);
    let is_direct = !above.any(Path::is_symlink);
    is_direct.then_some(place)
}
