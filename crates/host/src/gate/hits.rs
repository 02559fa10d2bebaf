//! Has the built-in sources search one file, and ties what they find to its lines.

use std::collections::HashSet;

use lanelog_events::{Digest, Level, Lines, Place, RepoPath, Row, SecretValue, Seen, Subject};
use lanelog_scan::lines::{Text, readings};
use lanelog_scan::secrets;
use lanelog_scan::sources::{self, Evidence, Finds};

use crate::workspace::Workspace;

const COMMENT_DOES_NOT_COUNT: &str = "; a comment that allows it does not count, since an agent can write one. A person can run `lanelog mark ID false-positive`";

#[derive(Clone)]
pub struct Hit {
    pub row: Row,
    pub value: Digest,
    /// The value's text, if it is on one line.
    pub text: Option<Vec<u8>>,
}

pub(super) fn hits_in(
    workspace: &Workspace,
    path: &RepoPath,
    raw: &[u8],
    digest: Digest,
) -> Vec<Hit> {
    let mut hits: Vec<Hit> = Vec::new();
    for reading in readings(raw) {
        let known = HashSet::<[u8; 32]>::from_iter(hits.iter().map(|hit| hit.value.0));
        let found = hits_in_reading(workspace, path, &reading, digest);
        hits.extend(
            found
                .into_iter()
                .filter(|hit| !known.contains(&hit.value.0)),
        );
    }
    hits
}

fn hits_in_reading(
    workspace: &Workspace,
    path: &RepoPath,
    bytes: &[u8],
    digest: Digest,
) -> Vec<Hit> {
    let text = std::cell::LazyCell::new(|| Text::new(bytes));
    let mut hits = Vec::new();
    for (finds, found) in sources::search(path, bytes, |finds| finds != Finds::Notices) {
        let lines = Lines::new(
            text.line_at(found.extent.start),
            text.line_at(found.extent.end - 1),
        );
        let value = found.value_digest(bytes);
        let (subject, level) = match finds {
            Finds::Lint(level) => (Subject::Lint, level),
            Finds::Notices => continue,
            Finds::Secrets => {
                for form in found.forms(bytes) {
                    workspace.redactor.learn(form);
                }
                let start = found
                    .extent
                    .start
                    .saturating_sub(text.range(lines.first).start);
                let secret = SecretValue {
                    digest: workspace.key.seal(&value),
                    start: start as u32,
                    length: found.extent.len() as u32,
                };
                let level = match found.evidence {
                    Evidence::Weak => Level::Warning,
                    Evidence::Likely | Evidence::Strong => Level::Critical,
                };
                (Subject::Secret(Some(secret)), level)
            }
        };
        let anchor = text.anchor(lines, &workspace.key);
        let seen = Seen::File {
            digest,
            anchor,
            relocated: false,
        };
        let mut message = found.rule.title.to_owned();
        if level == Level::Critical && secrets::is_waved_through(bytes, found.extent.clone()) {
            message += COMMENT_DOES_NOT_COUNT;
        }
        let row = Row {
            subject,
            rule: found.rule.id.to_owned(),
            level,
            message,
            place: Some(Place {
                path: path.clone(),
                lines: Some(lines),
                seen,
            }),
        };
        let text = match &found.pieces[..] {
            [piece] => Some(bytes[piece.clone()].to_vec()),
            _ => None,
        };
        hits.push(Hit { row, value, text });
    }
    hits
}

/// Has the redactor learn a file's secrets, so that it knows them in any part of the file.
pub(crate) fn learn_secrets(workspace: &Workspace, path: &RepoPath, raw: &[u8]) {
    hits_in(workspace, path, raw, Digest::default());
    workspace.redactor.study(raw);
}
