//! Tells the agent's files that no commit can take from those of `setup` and of the checks.
//!
//! The account is kept in the worktree's git folder, where no confined process can write, for as
//! long as the worktree lasts.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use lanelog_engine::internal::{TOOL_MARKS, is_tool_output};
use lanelog_events::{RepoPath, Timestamp, WorktreeSettings, decode, encode};
use lanelog_scan::reports::inside;
use lanelog_system::files::{native, write_whole};
use lanelog_system::git::Repo;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::workspace::Workspace;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Stamp {
    bytes: u64,
    modified: SystemTime,
}

type Listing = BTreeMap<RepoPath, Stamp>;

#[derive(Default, Serialize, Deserialize)]
struct Account {
    by_agent: BTreeSet<RepoPath>,
    /// How things stood when the agent started, until it is known to have ended.
    before: Option<Listing>,
}

impl Account {
    fn agents_files(&self, now: &Listing) -> BTreeSet<RepoPath> {
        let is_agents = |path: &&RepoPath| {
            let has_changed = |before: &Listing| before.get(*path) != now.get(*path);
            self.by_agent.contains(*path) || self.before.as_ref().is_some_and(has_changed)
        };
        now.keys().filter(is_agents).cloned().collect()
    }
}

/// The files of the person's checkout that each worktree gets. They are never committed.
pub(crate) fn copies(settings: &WorktreeSettings) -> Vec<RepoPath> {
    settings
        .copy
        .iter()
        .filter_map(|file| inside(file))
        .collect()
}

pub(crate) struct LooseFiles<'a> {
    pub repo: &'a Repo,
    pub settings: &'a WorktreeSettings,
}

impl<'a> LooseFiles<'a> {
    /// `None` in the person's own checkout, where nothing is committed.
    pub fn of(workspace: &'a Workspace) -> Option<Self> {
        Some(Self {
            repo: &workspace.repo,
            settings: &workspace.own.as_ref()?.settings.worktree,
        })
    }

    fn account_file(&self) -> PathBuf {
        self.repo.git_dir.join("lanelog-loose")
    }

    /// Without an account, any file may be the agent's, but for the copies.
    fn read(&self, now: &Listing) -> Account {
        let bytes = fs::read(self.account_file()).unwrap_or_default();
        decode(&bytes).unwrap_or_else(|| {
            let copies = copies(self.settings);
            let unknown = now.keys().filter(|path| !copies.contains(path));
            Account {
                by_agent: unknown.cloned().collect(),
                before: None,
            }
        })
    }

    fn write(&self, account: &Account) -> Result<()> {
        Ok(write_whole(&self.account_file(), encode(account), 0o600)?)
    }

    /// Tools' output is passed over, and a nested repository's `.git` counts as one file.
    fn list(&self) -> Result<Listing> {
        let mut listing = Listing::new();
        let mut waiting = self.repo.uncommittable()?;
        waiting.retain(|path| !self.is_in_tool_output(path));
        waiting.extend(copies(self.settings));
        while let Some(path) = waiting.pop() {
            let place = self.repo.root.join(native(&path));
            let Ok(found) = place.symlink_metadata() else {
                continue;
            };
            let is_walked = found.is_dir() && path.file_name() != ".git";
            if is_walked && let Ok(entries) = fs::read_dir(&place) {
                for entry in entries.flatten() {
                    let inner = native(&path).join(entry.file_name());
                    let inner = RepoPath::from_bytes(inner.as_os_str().as_bytes());
                    let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
                    let is_tools = is_tool_output(inner.file_name())
                        || (is_folder && is_marked(&entry.path()));
                    if !is_tools {
                        waiting.push(inner);
                    }
                }
                continue;
            }
            let stamp = Stamp {
                bytes: found.len(),
                modified: found.modified().unwrap_or(UNIX_EPOCH).max(UNIX_EPOCH),
            };
            listing.insert(path, stamp);
        }
        Ok(listing)
    }

    /// A folder that ignores its own content is listed file by file.
    fn is_in_tool_output(&self, path: &RepoPath) -> bool {
        let relative = native(path);
        let mut above = relative
            .ancestors()
            .filter(|part| part.file_name().is_some());
        path.as_str().split('/').any(is_tool_output)
            || above.any(|folder| is_marked(&self.repo.root.join(folder)))
    }

    /// For a worktree that has just been made.
    pub fn open_account(&self) -> Result<()> {
        self.write(&Account::default())
    }

    pub fn before_agent(&self) -> Result<()> {
        let now = self.list()?;
        self.write(&Account {
            by_agent: self.read(&now).agents_files(&now),
            before: Some(now),
        })
    }

    /// All of the agent's that is there now, from any round.
    pub fn after_agent(&self) -> Result<BTreeSet<RepoPath>> {
        let now = self.list()?;
        let account = Account {
            by_agent: self.read(&now).agents_files(&now),
            before: None,
        };
        self.write(&account)?;
        Ok(account.by_agent)
    }

    /// The agent's, and those that anybody has written since the run ended.
    pub fn of_value(&self, ended: Timestamp) -> Result<BTreeSet<RepoPath>> {
        let now = self.list()?;
        let mut paths = self.read(&now).agents_files(&now);
        for (path, stamp) in now {
            if Timestamp::from(stamp.modified) > ended {
                paths.insert(path);
            }
        }
        Ok(paths)
    }
}

fn is_marked(folder: &Path) -> bool {
    TOOL_MARKS.iter().any(|mark| folder.join(mark).exists())
}
