//! What a change brings that a reviewer would want to hear of: whatever a file has more of than its
//! base has.

use std::collections::BTreeMap;

use lanelog_events::{
    Arrival, Digest, Level, Lines, Place, RepoPath, Row, SecretHit, Seen, Subject, review, text,
};
use lanelog_scan::lines::{Text, unmarked};
use lanelog_scan::sources::{self, Finds, Match};
use lanelog_system::files::native;
use lanelog_system::git::Objects;

use super::scope::Member;
use crate::Result;
use crate::workspace::Workspace;

/// Of one file. More would say nothing new.
const MOST_LISTED: usize = 20;

pub(super) struct Notice {
    row: Row,
    kind: Kind,
    /// The digest of its line, without the space around that.
    line: Digest,
}

/// A rule, and the digest of what it found.
type Kind = (&'static str, Digest);

fn matches(path: &RepoPath, bytes: &[u8]) -> impl Iterator<Item = Match> + use<> {
    sources::search(path, bytes, |finds| finds == Finds::Notices)
        .into_iter()
        .map(|(_, found)| found)
}

fn line_of(found: &Match, bytes: &[u8]) -> Digest {
    let before = bytes[..found.extent.start]
        .rsplit(|byte| *byte == b'\n')
        .next()
        .unwrap_or_default();
    let after = bytes[found.extent.start..]
        .split(|byte| *byte == b'\n')
        .next()
        .unwrap_or_default();
    Digest::of_value(&(
        Digest::of(before.trim_ascii_start()),
        Digest::of(after.trim_ascii_end()),
    ))
}

pub(super) fn notices_in(
    workspace: &Workspace,
    path: &RepoPath,
    raw: &[u8],
    digest: Digest,
) -> Vec<Notice> {
    let bytes = unmarked(raw);
    let text = std::cell::LazyCell::new(|| Text::new(&bytes));
    let notice = |found: Match| {
        // What starts at the first byte and has no text of its own is about the whole file.
        let is_of_file = found.pieces.is_empty() && found.extent == (0..1);
        let line = (!is_of_file).then(|| text.line_at(found.extent.start));
        let lines = line.map(|line| Lines::new(line, line));
        let message = match &found.pieces[..] {
            [marker] => format!(
                "{}: {}",
                found.rule.title,
                workspace
                    .redactor
                    .line(&String::from_utf8_lossy(&bytes[marker.clone()]), 80)
            ),
            _ => found.rule.title.to_owned(),
        };
        let anchor = lines.and_then(|lines| text.anchor(lines, &workspace.key));
        Notice {
            kind: (found.rule.id, found.value_digest(&bytes)),
            line: if is_of_file {
                Digest::default()
            } else {
                line_of(&found, &bytes)
            },
            row: Row {
                subject: Subject::Lint,
                rule: found.rule.id.to_owned(),
                level: Level::Note,
                message: text::line(&message, 200),
                place: Some(Place {
                    path: path.clone(),
                    lines,
                    seen: Seen::File {
                        digest,
                        anchor,
                        relocated: false,
                    },
                }),
            },
        }
    };
    matches(path, &bytes).map(notice).collect()
}

fn has_lock_file(workspace: &Workspace, manifest: &RepoPath) -> bool {
    let locks = review::locks_of(manifest.file_name());
    let place = native(manifest);
    let mut near = place.ancestors().skip(1).flat_map(|folder| {
        locks
            .iter()
            .map(move |lock| workspace.root().join(folder).join(lock))
    });
    near.any(|lock| lock.exists() && workspace.repo.tracks(&lock))
}

/// Those of a file's notices that are new. The base is read only if there are any.
pub(super) fn brought(
    workspace: &Workspace,
    objects: &mut Objects,
    path: &RepoPath,
    member: &Member,
    notices: Vec<Notice>,
) -> Result<Vec<SecretHit>> {
    let mut old: BTreeMap<Kind, Vec<Digest>> = BTreeMap::new();
    if let Some(blob) = member.base.as_ref().filter(|_| !notices.is_empty()) {
        let raw = objects
            .bytes_as_seen(path, blob.oid.as_str().as_bytes())?
            .unwrap_or_default();
        let bytes = unmarked(&raw);
        for found in matches(path, &bytes) {
            old.entry((found.rule.id, found.value_digest(&bytes)))
                .or_default()
                .push(line_of(&found, &bytes));
        }
    }
    // Each old one answers for one on the same line, or else for one whose line was edited.
    let mut answers_for = |notice: &Notice, by_line: bool| {
        let lines = old.entry(notice.kind).or_default();
        let place = lines
            .iter()
            .position(|line| !by_line || *line == notice.line);
        place.map(|place| lines.swap_remove(place)).is_some()
    };
    let mut new = notices;
    new.retain(|notice| !answers_for(notice, true));
    new.retain(|notice| !answers_for(notice, false));
    new.retain(|notice| notice.kind.0 != review::LOCK_BEHIND || has_lock_file(workspace, path));
    let hit = |notice: Notice| SecretHit {
        row: notice.row,
        arrival: Arrival::Uncommitted,
    };
    Ok(new.into_iter().take(MOST_LISTED).map(hit).collect())
}
