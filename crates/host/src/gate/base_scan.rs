//! Scans the base's versions too, to tell lint that it had from lint that the change caused on an
//! old line, as by deleting what that line uses.

use std::collections::{BTreeMap, BTreeSet};

use lanelog_engine::internal::mark_caused_by_change;
use lanelog_events::{Keyed, RepoPath, Row};
use lanelog_scan::lines::{Text, Wanted, unmarked};
use lanelog_system::git::Objects;

use super::scanner::{Scanner, copy_into};
use super::survey::read_member;
use crate::Result;

impl Scanner<'_> {
    /// Scans copies of both versions, since a copy may be judged otherwise than the file itself.
    /// Only the files in which an old line is cited are worth that.
    pub(super) fn compare_with_base(&self, rows: &mut [Row]) -> Result<()> {
        let workspace = self.launcher.workspace;
        let mut cited: BTreeMap<&RepoPath, BTreeSet<(Keyed, u32)>> = BTreeMap::new();
        for row in rows.iter() {
            if let (Some(place), Some(anchor)) = (&row.place, row.anchor()) {
                cited
                    .entry(&place.path)
                    .or_default()
                    .insert((anchor.content, anchor.span));
            }
        }
        let old_mirror = self.scratch.path().join("before");
        let new_mirror = self.scratch.path().join("after");
        let mut old_copies = Vec::new();
        let mut new_copies = Vec::new();
        let mut objects = Objects::new(&workspace.repo);
        for (path, lines) in cited {
            let Some(member) = self.survey.extent.members.get(path) else {
                continue;
            };
            let Some(base) = &member.base else { continue };
            let old = objects
                .bytes(base.oid.as_str().as_bytes())?
                .unwrap_or_default();
            let old_hits =
                Text::new(&unmarked(&old)).find(&Wanted::from_iter(&lines), &workspace.key);
            if old_hits.is_empty() {
                continue;
            }
            old_copies.push(copy_into(&old_mirror, path, &old)?);
            drop(old);
            let new = read_member(workspace, &mut objects, path, member)?;
            new_copies.push(copy_into(
                &new_mirror,
                path,
                new.bytes().unwrap_or_default(),
            )?);
        }
        if old_copies.is_empty() {
            return Ok(());
        }
        let before = self.scan(old_copies, &old_mirror, &mut Vec::new())?;
        let after = self.scan(new_copies, &new_mirror, &mut Vec::new())?;
        if let (Ok((_, before)), Ok((_, after))) = (before, after) {
            mark_caused_by_change(rows, &before, &after);
        }
        Ok(())
    }
}
