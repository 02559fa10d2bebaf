//! Snapshots go by themselves: when they are old, and the oldest when all of them are too large.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use lanelog_events::{Digest, Millis, Timestamp, decode, encode};
use lanelog_system::files::write_private;
use lanelog_system::removal::remove_tree;
use serde::{Deserialize, Serialize};

use super::Snapshots;
use crate::{Error, Result, now};

pub(crate) const LIFETIME: Millis = Millis(14 * Millis::DAY.0);
const MOST_BYTES: u64 = 1 << 30;

/// Spares most snapshots the look at all the others.
#[derive(Default, Serialize, Deserialize)]
struct Tally {
    swept: Option<Timestamp>,
    bytes: u64,
}

#[derive(Serialize)]
pub struct SnapshotHoldings {
    pub folder: PathBuf,
    pub snapshots: usize,
    pub bytes: u64,
}

/// With the size of each.
fn files_in(folder: &Path) -> BTreeMap<PathBuf, u64> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let sized = |entry: fs::DirEntry| (entry.path(), entry.metadata().map_or(0, |file| file.len()));
    entries.map(sized).collect()
}

fn name_of(file: &Path) -> Option<Digest> {
    file.file_name()?.to_str()?.parse().ok()
}

impl Snapshots {
    /// Notes that so many bytes were added, and removes what is due. A failure is left for next time.
    pub fn expire(&self, added: u64) {
        self.expire_beyond(added, MOST_BYTES);
    }

    fn expire_beyond(&self, added: u64, most_bytes: u64) {
        let file = self.folder.join("tally");
        let kept = fs::read(&file).ok().and_then(|bytes| decode(&bytes));
        let mut tally: Tally = kept.unwrap_or_default();
        tally.bytes += added;
        let is_recent = |swept: Timestamp| swept <= now() && now().since(swept) < Millis::HOUR;
        let is_due = tally.bytes > most_bytes || !tally.swept.is_some_and(is_recent);
        let lock = || {
            File::open(&self.folder)
                .ok()
                .filter(|folder| folder.try_lock().is_ok())
        };
        if let Some(_alone) = is_due.then(lock).flatten() {
            // Some room is made, so that the next snapshot need not do this again.
            let room = if tally.bytes > most_bytes {
                most_bytes / 4 * 3
            } else {
                most_bytes
            };
            tally = Tally {
                bytes: self.sweep(room),
                swept: Some(now()),
            };
        } else if added == 0 {
            return;
        }
        let _ = write_private(&file, &encode(&tally));
    }

    /// Keeps the newest snapshots that are young enough and fit. Returns their size.
    fn sweep(&self, room: u64) -> u64 {
        let mut doomed = files_in(&self.folder.join("copies"));
        doomed.extend(files_in(&self.folder.join("lists")));
        let mut lists = Vec::new();
        for file in doomed
            .keys()
            .filter(|file| file.starts_with(self.folder.join("lists")))
        {
            let index = name_of(file).and_then(|name| self.index(name));
            lists.extend(index.map(|index| (index, file.clone())));
        }
        lists.retain(|(index, _)| now().since(index.taken) < LIFETIME);
        lists.sort_by_key(|(index, _)| std::cmp::Reverse(index.taken));
        let mut kept_bytes = 0;
        for (index, file) in lists {
            let mut named = BTreeSet::from([file]);
            for page in index.pages {
                if named.insert(self.copy_place(page))
                    && doomed.contains_key(&self.copy_place(page))
                {
                    let files = self.page(page).into_iter().flatten();
                    named.extend(files.map(|(_, listed)| self.copy_place(listed.fingerprint)));
                }
            }
            let bytes: u64 = named.iter().filter_map(|file| doomed.get(file)).sum();
            if kept_bytes > 0 && kept_bytes + bytes > room {
                break;
            }
            kept_bytes += bytes;
            for file in named {
                doomed.remove(&file);
            }
        }
        // Lists come last in order of path. They go first, so that a kill leaves none without copies.
        for file in doomed.keys().rev() {
            let _ = fs::remove_file(file);
        }
        kept_bytes
    }

    pub fn holdings(&self) -> SnapshotHoldings {
        let lists = files_in(&self.folder.join("lists"));
        let copies = files_in(&self.folder.join("copies"));
        SnapshotHoldings {
            folder: self.folder.clone(),
            snapshots: lists.len(),
            bytes: lists.values().chain(copies.values()).sum(),
        }
    }

    pub fn remove_all(&self) -> Result<()> {
        let Ok(folder) = File::open(&self.folder) else {
            return Ok(());
        };
        folder
            .lock()
            .and_then(|()| remove_tree(&self.folder))
            .map_err(Error::io(&self.folder))
    }
}

#[cfg(test)]
mod tests {
    use lanelog_events::RepoPath;
    use lanelog_system::files::OnDisk;

    use super::*;
    use crate::snapshot::{FileMode, List};

    #[test]
    fn beyond_the_cap_the_oldest_go_and_what_a_newer_one_shares_stays() {
        let folder = tempfile::tempdir().unwrap();
        let snapshots = Snapshots {
            folder: folder.path().to_owned(),
        };
        drop(snapshots.hold().unwrap());
        let save = |byte: u8| {
            let file = OnDisk::File {
                bytes: vec![byte; 10_000],
                executable: false,
            };
            snapshots.save(&file, FileMode::of_file(0o644)).unwrap()
        };
        let take = |byte: u8| {
            std::thread::sleep(std::time::Duration::from_millis(2));
            let files = [("shared", save(0)), ("own", save(byte))];
            let list = List::from(files.map(|(path, listed)| (RepoPath::new(path), listed)));
            snapshots.save_list(&list).unwrap()
        };
        let names = [1, 2, 3, 4].map(take);
        snapshots.expire_beyond(50_000, 44_000);
        let lists = names.map(|name| snapshots.list(name));
        assert_eq!(
            lists.each_ref().map(Option::is_some),
            [false, false, true, true]
        );
        for listed in lists.iter().flatten().flat_map(List::values) {
            assert!(snapshots.read(listed).bytes().is_some());
        }
        assert!(snapshots.holdings().bytes < 33_000);
    }
}
