//! Secrets in commit messages, which enter history as files do.

use lanelog_events::{Arrival, Digest, Oid, SecretHit, review};

use super::hits::hits_in;
use crate::Result;
use crate::workspace::Workspace;

pub(crate) fn in_message(workspace: &Workspace, text: &[u8], arrival: &Arrival) -> Vec<SecretHit> {
    let hits = hits_in(workspace, &review::commit_message(), text, Digest::of(text));
    let traced = hits.into_iter().map(|hit| SecretHit {
        row: hit.row,
        arrival: arrival.clone(),
    });
    traced.collect()
}

pub(super) fn in_commits(workspace: &Workspace, commits: &[Oid]) -> Result<Vec<SecretHit>> {
    let messages = workspace.repo.messages(commits)?.into_iter();
    let hits =
        messages.flat_map(|(commit, text)| in_message(workspace, &text, &Arrival::History(commit)));
    Ok(hits.collect())
}
