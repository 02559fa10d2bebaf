//! Splits a long list of files over several command lines.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Well under any Unix's limit on a command line, with room for the environment.
const ARGUMENT_BYTES: usize = 256 << 10;

/// Groups of files that each fit on a command line. No files make one empty group.
pub fn batches(files: Vec<PathBuf>) -> Vec<Vec<PathBuf>> {
    let mut batches = Vec::new();
    let mut batch = Vec::new();
    let mut used = 0;
    for mut file in files {
        // A name must not be taken for an option, or for a file of options.
        if matches!(file.as_os_str().as_bytes(), [b'-' | b'@', ..]) {
            file = Path::new(".").join(file);
        }
        let size = file.as_os_str().len() + 1 + size_of::<usize>();
        if used + size > ARGUMENT_BYTES {
            batches.push(std::mem::take(&mut batch));
            used = 0;
        }
        used += size;
        batch.push(file);
    }
    batches.push(batch);
    batches
}
