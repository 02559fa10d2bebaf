//! Commits as `git log` lists them, and the steps that a worktree's `HEAD` has taken.

use lanelog_events::{Digest, Oid, ReflogPlace};

use super::Repo;
use crate::Result;

const FORMAT: &str = "--format=%H%x01%gd%x01%gs%x01%ct%x01%ce%x01%at%x01%ae %s";

pub(super) struct Listed {
    pub oid: Oid,
    pub committed: i64,
    pub committer: String,
    pub authored: i64,
    /// Of its author, date and subject: what a rebase keeps, and so what its copies share.
    pub authorship: Digest,
    /// In a reflog, when the step was taken and what it was.
    pub second: i64,
    pub action: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    /// It wrote new content or words.
    Wrote,
    /// It put a commit's change on another parent.
    Copied,
    /// Git merged with no conflict, so nothing in the commit is new.
    Merged,
    Moved,
}

impl Listed {
    fn parse(record: &str) -> Option<Self> {
        let mut columns = record.splitn(7, '\x01');
        let oid = Oid::new(columns.next()?);
        let selector = columns.next()?.trim_end_matches('}');
        let second = selector.rsplit('{').next()?.parse().unwrap_or_default();
        let action = columns.next()?.to_owned();
        let committed = columns.next()?.parse().unwrap_or_default();
        let committer = columns.next()?.to_owned();
        let authored = columns.next()?.parse().unwrap_or_default();
        Some(Self {
            oid,
            committed,
            committer,
            authored,
            authorship: Digest::of_value(&(authored, columns.next()?)),
            second,
            action,
        })
    }

    pub fn step(&self) -> Step {
        const WRITING: [&str; 3] = ["commit", "revert", "am"];
        const WRITING_IN_REBASE: [&str; 4] = ["(reword)", "(squash)", "(fixup)", "(continue)"];
        let (verb, rest) = self.action.split_once(": ").unwrap_or_default();
        if WRITING.iter().any(|word| verb.starts_with(word))
            || WRITING_IN_REBASE.iter().any(|word| verb.ends_with(word))
        {
            Step::Wrote
        } else if verb == "cherry-pick" || verb.ends_with("(pick)") || verb.ends_with("(edit)") {
            Step::Copied
        } else if rest.starts_with("Merge made by") || verb.ends_with("(merge)") {
            Step::Merged
        } else {
            Step::Moved
        }
    }
}

impl Repo {
    /// Revisions that name nothing are left out.
    pub(super) fn log(&self, arguments: &[impl AsRef<str>]) -> Result<Vec<Listed>> {
        let mut all = vec!["log", "-z", "--no-show-signature", "--date=unix", FORMAT];
        all.push("--ignore-missing");
        all.extend(arguments.iter().map(AsRef::as_ref));
        all.push("--");
        let output = self.run(&all)?;
        let output = String::from_utf8_lossy(&output);
        Ok(output.split('\0').filter_map(Listed::parse).collect())
    }

    /// Newest first. A reference may have none.
    pub(super) fn reflog(&self, reference: &str, most: u32) -> Vec<Listed> {
        self.log(&["-g", &format!("-n{most}"), reference])
            .unwrap_or_default()
    }

    pub(super) fn reflog_bytes(&self) -> Option<u64> {
        let file = self.git_dir.join("logs/HEAD").metadata().ok()?;
        Some(file.len())
    }

    pub fn reflog_place(&self) -> Result<Option<ReflogPlace>> {
        let entries = self.reflog("HEAD", 200);
        let Some(newest) = entries.first() else {
            return Ok(None);
        };
        let of_that_second = entries
            .iter()
            .take_while(|entry| entry.second == newest.second);
        Ok(Some(ReflogPlace {
            second: newest.second,
            entries: of_that_second.count() as u32,
            bytes: self.reflog_bytes(),
        }))
    }

    /// The commit at which a linked worktree was made.
    pub fn first_head(&self) -> Option<Oid> {
        self.reflog("HEAD", STEPS_READ).pop().map(|entry| entry.oid)
    }
}

pub(super) const STEPS_READ: u32 = 20_000;

/// Those of a reflog's entries that are newer than a place in it.
pub(super) fn since(entries: &[Listed], place: Option<ReflogPlace>) -> &[Listed] {
    let Some(place) = place else {
        return entries;
    };
    let newer = match entries
        .iter()
        .rposition(|entry| entry.second == place.second)
    {
        Some(last) => (last + 1).saturating_sub(place.entries as usize),
        None => entries
            .iter()
            .take_while(|entry| entry.second > place.second)
            .count(),
    };
    &entries[..newer]
}
