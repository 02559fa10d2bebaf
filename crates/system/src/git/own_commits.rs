//! Which commits were made in a worktree since it was pinned.
//!
//! A commit is its own if the worktree's reflog shows it, or one with its authorship, being
//! written. So is a new commit by this user that nothing else explains: plumbing leaves no such
//! entry, and a removed worktree takes its reflog with it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use lanelog_events::{Digest, Oid, Pin, PinnedRefs};

use super::reflog::{self, Listed, STEPS_READ, Step};
use super::{Commit, Repo};
use crate::Result;

/// Each oldest first.
#[derive(Default)]
pub struct OwnCommits {
    pub behind_head: Vec<Commit>,
    /// On other branches, under tags, on a remote, or in a stash.
    pub elsewhere: Vec<Commit>,
    /// Those that a stash is made of.
    pub stashed: Vec<Oid>,
    /// Older commits that were amended. What they held is nothing new in their successors.
    pub amended: Vec<Oid>,
    /// All but the stashed ones, with those that change no file.
    pub written: Vec<Oid>,
}

fn authorships<'a>(commits: impl IntoIterator<Item = &'a Listed>) -> BTreeSet<Digest> {
    commits
        .into_iter()
        .map(|commit| commit.authorship)
        .collect()
}

fn of_step(steps: &[Listed], step: Step) -> impl Iterator<Item = &Listed> {
    steps.iter().filter(move |entry| entry.step() == step)
}

fn not_older_than(second: i64) -> String {
    format!("--max-age={second}")
}

impl Repo {
    /// `second` is the time now.
    pub fn pin_refs(&self, second: i64) -> Result<PinnedRefs> {
        let stashes = self.reflog("refs/stash", STEPS_READ);
        Ok(PinnedRefs {
            second,
            recent: Vec::from_iter(authorships(&self.recent_commits(second, &[])?)),
            stashes: stashes.into_iter().map(|stash| stash.oid).collect(),
        })
    }

    /// Whether a commit is older than a pin.
    pub fn was_there(&self, commit: &Oid, refs: &PinnedRefs) -> bool {
        let listed = self.log(&["-n1", commit.as_str()]).unwrap_or_default();
        listed.first().is_some_and(|commit| {
            commit.committed < refs.second || refs.recent.contains(&commit.authorship)
        })
    }

    /// Wherever a commit can be left, besides `HEAD` and the stash.
    fn tips(&self) -> Vec<String> {
        let mut tips = ["--branches", "--tags", "--remotes"]
            .map(String::from)
            .to_vec();
        for other in self.other_worktrees() {
            tips.push(match other.git_dir.strip_prefix(&self.common_dir) {
                Ok(name) if other.git_dir != self.common_dir => format!("{}/HEAD", name.display()),
                _ => "main-worktree/HEAD".to_owned(),
            });
        }
        tips
    }

    fn recent_commits(&self, second: i64, more: &[&str]) -> Result<Vec<Listed>> {
        let mut arguments = self.tips();
        arguments.extend([not_older_than(second), "HEAD".to_owned()]);
        arguments.extend(more.iter().map(|tip| tip.to_string()));
        self.log(&arguments)
    }

    /// Without a reflog, all behind `head` count. `allies` are the git folders of worktrees whose
    /// commits count too, once they are behind `head`.
    pub fn own_commits(
        &self,
        pin: &Pin,
        head: Option<&Oid>,
        allies: &[PathBuf],
    ) -> Result<OwnCommits> {
        let mut recent = Vec::new();
        if let Some(refs) = &pin.refs {
            recent = self.recent_commits(refs.second, &["refs/stash"])?;
            recent.retain(|commit| !refs.recent.contains(&commit.authorship));
        }
        let pinned_bytes = pin.reflog.and_then(|place| place.bytes);
        let is_unmoved = pinned_bytes.is_some() && pinned_bytes == self.reflog_bytes();
        if is_unmoved && pin.head.as_ref() == head && recent.is_empty() {
            return Ok(OwnCommits::default());
        }

        let entries = self.reflog("HEAD", STEPS_READ);
        let steps = reflog::since(&entries, pin.reflog);
        let written = authorships(of_step(steps, Step::Wrote));
        let unexplained = self.unexplained(pin, steps, &recent, &written, &[])?;
        let or_allied = if allies.iter().all(|ally| *ally == self.git_dir) {
            unexplained.clone()
        } else {
            self.unexplained(pin, steps, &recent, &written, allies)?
        };
        let amended = amended(pin, steps, &written);
        let is_written = |commit: &Listed| {
            written.contains(&commit.authorship) && !amended.contains(&commit.oid)
        };

        let mut range = ["--reverse", "--topo-order"].map(String::from).to_vec();
        range.extend(pin.head.iter().map(|pinned| format!("^{pinned}")));
        let mut behind_head = Vec::new();
        let may_have_any = !written.is_empty() || !or_allied.is_empty();
        if let Some(head) = head {
            if may_have_any || entries.is_empty() {
                behind_head = self.log(&[&range[..], &[head.to_string()]].concat())?;
                behind_head.retain(|commit| {
                    entries.is_empty() || is_written(commit) || or_allied.contains(&commit.oid)
                });
            }
            range.push(format!("^{head}"));
        }
        let mut elsewhere = Vec::new();
        if may_have_any {
            let times = of_step(steps, Step::Wrote).map(|commit| commit.committed);
            let oldest = times.chain(pin.refs.iter().map(|refs| refs.second)).min();
            range.extend(oldest.map(not_older_than));
            range.extend(self.tips());
            range.push("refs/stash".to_owned());
            elsewhere = self.log(&range)?;
            // Beside a worktree of lanelog's, others are at work by design.
            elsewhere.retain(|commit| {
                is_written(commit) || (!self.is_guarded && unexplained.contains(&commit.oid))
            });
        }
        let stashed = self.new_stashes(pin)?;
        let oids = |commits: Vec<Listed>| Vec::from_iter(commits.into_iter().map(|it| it.oid));
        let (behind_head, elsewhere) = (oids(behind_head), oids(elsewhere));
        let written = behind_head
            .iter()
            .chain(&elsewhere)
            .filter(|oid| !stashed.contains(oid));
        Ok(OwnCommits {
            written: written.cloned().collect(),
            behind_head: self.commits(&behind_head)?,
            elsewhere: self.commits(&[elsewhere, stashed.clone()].concat())?,
            stashed,
            amended,
        })
    }

    /// The recent commits by this user that did not come from anywhere else.
    fn unexplained(
        &self,
        pin: &Pin,
        steps: &[Listed],
        recent: &[Listed],
        written: &BTreeSet<Digest>,
        allies: &[PathBuf],
    ) -> Result<BTreeSet<Oid>> {
        let mut recent = Vec::from_iter(recent);
        recent.retain(|commit| !written.contains(&commit.authorship));
        let Some(refs) = pin.refs.as_ref().filter(|_| !recent.is_empty()) else {
            return Ok(BTreeSet::new());
        };
        let user = self
            .ask(&["var", "GIT_COMMITTER_IDENT"])?
            .unwrap_or_default();
        recent.retain(|commit| user.contains(&format!("<{}>", commit.committer)));
        if recent.is_empty() {
            return Ok(BTreeSet::new());
        }
        let mut explained = authorships(&self.brought_in(refs.second, steps)?);
        explained.extend(authorships(of_step(steps, Step::Merged)));
        let is_old = |commit: &&Listed| commit.authored < refs.second;
        explained.extend(authorships(of_step(steps, Step::Copied).filter(is_old)));
        for other in self.other_worktrees() {
            let theirs = other.reflog("HEAD", STEPS_READ);
            if !allies.contains(&other.git_dir) {
                explained.extend(authorships(of_step(&theirs, Step::Wrote)));
            }
            explained.extend(authorships(of_step(&theirs, Step::Merged)));
            explained.extend(authorships(of_step(&theirs, Step::Copied).filter(is_old)));
        }
        let stashes = self.reflog("refs/stash", STEPS_READ);
        let stashes: Vec<Oid> = stashes.into_iter().map(|stash| stash.oid).collect();
        let stashed = self.parts_of(&stashes)?;
        recent.retain(|it| !explained.contains(&it.authorship) && !stashed.contains(&it.oid));
        Ok(recent
            .into_iter()
            .map(|commit| commit.oid.clone())
            .collect())
    }

    /// The recent commits that were fetched or pulled, or that lanelog's runs made.
    fn brought_in(&self, second: i64, steps: &[Listed]) -> Result<Vec<Listed>> {
        let mut tips = vec![not_older_than(second), "--remotes".to_owned()];
        tips.extend(self.current_branch()?.map(|own| format!("--exclude={own}")));
        tips.push("--branches=lanelog/*".to_owned());
        let fetched = std::fs::read(self.git_dir.join("FETCH_HEAD")).unwrap_or_default();
        let fetched = String::from_utf8_lossy(&fetched);
        let fetched = fetched.lines().filter_map(|line| line.split('\t').next());
        let is_oid = |word: &&str| word.bytes().all(|byte| byte.is_ascii_hexdigit());
        tips.extend(fetched.filter(is_oid).take(FETCHED_TIPS).map(str::to_owned));
        for pull in steps.iter().filter(|step| step.action.starts_with("pull")) {
            match pull.step() {
                Step::Merged => tips.push(format!("{}^2", pull.oid)),
                Step::Moved if !pull.action.contains("(finish)") => tips.push(pull.oid.to_string()),
                _ => {}
            }
        }
        self.log(&tips)
    }

    /// All worktrees share one stash, and each entry names the branch that it was made on.
    fn new_stashes(&self, pin: &Pin) -> Result<Vec<Oid>> {
        let Some(refs) = &pin.refs else {
            return Ok(Vec::new());
        };
        let mut stashes = self.reflog("refs/stash", STEPS_READ);
        stashes.retain(|stash| !refs.stashes.contains(&stash.oid));
        if stashes.is_empty() {
            return Ok(Vec::new());
        }
        let was_made_in = |stash: &Listed, branch: &Option<String>| {
            let (opening, _) = stash.action.split_once(": ").unwrap_or_default();
            branch.as_deref() == opening.rsplit(' ').next()
        };
        if self.is_guarded {
            let branch = self.current_branch()?;
            stashes.retain(|stash| was_made_in(stash, &branch));
        }
        for other in self.other_worktrees() {
            let branch = other.current_branch()?;
            stashes.retain(|stash| !was_made_in(stash, &branch));
        }
        let stashes: Vec<Oid> = stashes.into_iter().rev().map(|stash| stash.oid).collect();
        self.parts_of(&stashes)
    }

    /// A stash is a commit of the working files. Its parents after the first hold the index and
    /// the untracked files.
    pub(super) fn parts_of(&self, stashes: &[Oid]) -> Result<Vec<Oid>> {
        if stashes.is_empty() {
            return Ok(Vec::new());
        }
        let mut names = vec!["--no-walk=unsorted".to_owned()];
        for stash in stashes {
            names.extend([
                format!("{stash}^2"),
                format!("{stash}^3"),
                stash.to_string(),
            ]);
        }
        Ok(self.log(&names)?.into_iter().map(|part| part.oid).collect())
    }
}

/// Keeps git's command line short. The others are on a remote's branches as well.
const FETCHED_TIPS: usize = 1000;

/// The commits from before the pin that `HEAD` moved to, and that were then written anew.
fn amended(pin: &Pin, steps: &[Listed], written: &BTreeSet<Digest>) -> Vec<Oid> {
    let Some(refs) = &pin.refs else {
        return Vec::new();
    };
    let mut seen = BTreeSet::new();
    let mut amended = Vec::new();
    for commit in steps.iter().rev() {
        let is_first = seen.insert(commit.authorship);
        let was_there = commit.committed < refs.second || refs.recent.contains(&commit.authorship);
        let is_original = is_first && was_there && commit.step() == Step::Moved;
        if is_original && written.contains(&commit.authorship) {
            amended.push(commit.oid.clone());
        }
    }
    amended
}
