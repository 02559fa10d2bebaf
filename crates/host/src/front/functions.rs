//! Released functions whose work is a leaf crate's.

use std::ffi::OsString;
use std::path::Path;

use lanelog_events::RepoPath;
use lanelog_system::{files, process};

use crate::Result;

/// The hidden first argument that makes the lanelog binary a keeper.
pub const KEEPER_COMMAND: &str = process::KEEPER_COMMAND;

/// Acts as a keeper, with the arguments that follow [`KEEPER_COMMAND`].
pub fn keep(arguments: impl Iterator<Item = OsString>) -> std::io::Result<()> {
    process::keep(arguments.collect())
}

/// Whether Ctrl-C or a request to end has come.
/// From the first call on, such a signal is only noted.
pub fn is_interrupted() -> bool {
    process::is_interrupted()
}

/// Has all work in this process end as it does when the process is told to.
pub fn wind_down() {
    process::wind_down();
}

/// Text as UTF-8, or as its byte-order mark says.
pub fn decode(bytes: &[u8]) -> String {
    files::decode(bytes)
}

/// Replaces a file in one step, keeping its permissions and any link that leads to it.
pub fn write_whole(path: &Path, bytes: impl AsRef<[u8]>, new_mode: u32) -> Result<()> {
    Ok(files::write_whole(path, bytes.as_ref(), new_mode)?)
}

/// A relative path in its plain form, unless it leaves the repository.
pub fn inside(path: &str) -> Option<RepoPath> {
    lanelog_scan::reports::inside(path)
}
