//! Tells lint that the base had from lint that a change caused on an old line, as by deleting what that line uses.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use lanelog_events::*;

use super::scanner::copy_into;
use super::survey::Survey;
use crate::git::Objects;
use crate::lines::{Text, Wanted, unmarked};
use crate::process::Limit;
use crate::{Host, Result};

/// Each rule's messages in each file.
type Said = BTreeMap<(RepoPath, String), Vec<String>>;

impl Host {
    /// Scans copies of both versions, since a copy may be judged otherwise than the file itself.
    /// That is two more runs, so it is done only for a scanner that can block, and only when old lines are cited.
    pub(super) fn note_provoked(
        &self,
        survey: &Survey,
        spec: &ScannerSpec,
        rows: &mut [Row],
        scratch: &Path,
        limit: Limit,
    ) -> Result<()> {
        if spec.blocks.is_none()
            || spec.scope != SourceScope::Change
            || spec.target != ScanTarget::Files
        {
            return Ok(());
        }
        let mut cited: BTreeMap<&RepoPath, BTreeSet<(Keyed, u32)>> = BTreeMap::new();
        for (place, anchor) in rows
            .iter()
            .filter_map(|row| row.place.as_ref().zip(row.anchor()))
        {
            cited
                .entry(&place.path)
                .or_default()
                .insert((anchor.content, anchor.span));
        }
        let mirrors = [scratch.join("before"), scratch.join("after")];
        let mut objects = Objects::new(&self.repo);
        let mut copies = [Vec::new(), Vec::new()];
        for (path, lines) in cited {
            let Some((member, base)) = survey
                .extent
                .members
                .get(path)
                .and_then(|member| Some((member, member.base.as_ref()?)))
            else {
                continue;
            };
            let before = objects
                .bytes(base.oid.as_str().as_bytes())?
                .unwrap_or_default();
            if !Text::new(&unmarked(&before))
                .find(&Wanted::from_iter(&lines), &self.key)
                .is_empty()
            {
                copies[0].push(copy_into(&mirrors[0], path, &before)?);
                copies[1].push(copy_into(
                    &mirrors[1],
                    path,
                    self.read_member(&mut objects, path, member)?
                        .bytes()
                        .unwrap_or_default(),
                )?);
            }
        }
        let said = |side: usize| -> Result<Option<Said>> {
            let Ok((_, rows)) = self.scan(spec, copies[side].clone(), &mirrors[side], limit)?
            else {
                return Ok(None);
            };
            let mut said = Said::new();
            for (place, row) in rows
                .iter()
                .filter_map(|row| Some((row.place.as_ref()?, row)))
            {
                said.entry((place.path.clone(), row.rule.clone()))
                    .or_default()
                    .push(row.message.clone());
            }
            said.values_mut().for_each(|messages| messages.sort());
            Ok(Some(said))
        };
        let Some((before, after)) = (if copies[0].is_empty() {
            None
        } else {
            said(0)?.zip(said(1)?)
        }) else {
            return Ok(());
        };
        for row in rows {
            if let Some(Place {
                path,
                seen:
                    Seen::File {
                        anchor: Some(anchor),
                        ..
                    },
                ..
            }) = &mut row.place
            {
                let [before, after] = [&before, &after].map(|said| {
                    said.get(&(path.clone(), row.rule.clone()))
                        .map_or(&[][..], Vec::as_slice)
                });
                anchor.provoked =
                    after.len() > before.len() && before.binary_search(&row.message).is_err();
            }
        }
        Ok(())
    }
}
