//! The first layer: merges the lanes' work into one commit, and settles the shared files.

use lanelog_engine::PathMatcher;
use lanelog_events::{Conflict, LaneId, LayerSeen, Oid, RepoPath, text};
use lanelog_system::files::read_cited;
use lanelog_system::git::Repo;

use super::candidate::{CandidateTree, LayerWork, Seen};
use crate::Result;
use crate::worktree::{Contents, copies};

pub(super) fn construct(layer: &LayerWork, tree: &mut CandidateTree) -> Result<Seen> {
    let commands = &layer.plan.shared.regenerate;
    let shared = PathMatcher::of(&layer.plan.shared.globs);
    let is_settled = |path: &RepoPath| !commands.is_empty() && shared.matches(path);
    let conflicts = merge(layer, tree, &is_settled)?;
    let mut regenerate = None;
    let mut output = None;
    if conflicts.is_empty() && !commands.is_empty() {
        tree.prepare(Contents::WithCopies)?;
        let launcher = tree.launcher();
        for command in commands {
            let chore = launcher.chore(command, launcher.own_sandbox())?;
            output = Some(chore.output);
            if !chore.has_succeeded() {
                regenerate = Some((text::line(&command.join(" "), 100), chore.ending));
                break;
            }
        }
        let repo = &tree.workspace.repo;
        let copies = copies(&layer.settings.worktree);
        let status = repo.status()?;
        let files: Vec<_> = status
            .entries
            .keys()
            .filter(|path| shared.matches(path) && !copies.contains(path))
            .collect();
        repo.commit_files(tree.workspace.branch(), &files, "Regenerate shared files")?;
    }
    let commit = tree.workspace.repo.commit("HEAD")?;
    Ok((
        LayerSeen::Built {
            commit,
            conflicts,
            regenerate,
        },
        output,
    ))
}

/// Merges the commit that holds the lanes' work already, or else each lane.
fn merge(
    layer: &LayerWork,
    tree: &CandidateTree,
    is_settled: &dyn Fn(&RepoPath) -> bool,
) -> Result<Vec<Conflict>> {
    let request = &layer.candidate.request;
    let repo = &tree.workspace.repo;
    let branch = tree.workspace.branch();
    let mut conflicts = Vec::new();
    if let Some(commit) = &request.merged {
        let message = format!("Merge plan {}", layer.plan.id);
        let mut files = repo.merge(branch, commit, &message, is_settled)?;
        files.extend(
            request
                .conflicted
                .iter()
                .filter(|path| has_markers(repo, path))
                .cloned(),
        );
        if !files.is_empty() {
            conflicts.push(Conflict {
                lanes: Vec::new(),
                files,
            });
        }
        return Ok(conflicts);
    }
    for (index, (lane, commit)) in request.lanes.iter().enumerate() {
        let Some(commit) = commit else { continue };
        let files = repo.merge(branch, commit, &format!("Merge lane {lane}"), is_settled)?;
        if !files.is_empty() {
            let mut lanes = authors(repo, &request.lanes[..index], &files)?;
            lanes.push(lane.clone());
            conflicts.push(Conflict { lanes, files });
        }
    }
    Ok(conflicts)
}

fn has_markers(repo: &Repo, path: &RepoPath) -> bool {
    let found = read_cited(&repo.root, path);
    let mut lines = found
        .bytes()
        .unwrap_or_default()
        .split(|byte| *byte == b'\n');
    lines.any(|line| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> "))
}

/// The lanes whose own commits touch any of these files.
fn authors(
    repo: &Repo,
    lanes: &[(LaneId, Option<Oid>)],
    files: &[RepoPath],
) -> Result<Vec<LaneId>> {
    let mut authors = Vec::new();
    for (lane, commit) in lanes {
        let Some(commit) = commit else { continue };
        let deltas = repo.deltas(&Oid::new(&format!("{commit}^")), commit)?;
        let mut paths = deltas
            .iter()
            .flat_map(|delta| delta.renamed_from.iter().chain([&delta.path]));
        if paths.any(|path| files.contains(path)) {
            authors.push(lane.clone());
        }
    }
    Ok(authors)
}
