//! Looks once at each file that a report cites.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::{Duration, Instant};

use lanelog_events::{
    Digest, Fact, FileSight, Found, Keyed, LineHit, PathQuery, PathsNeed, PathsObserved, RepoPath,
    Sight, Tracking,
};
use lanelog_scan::lines::{Text, Wanted, unmarked};
use lanelog_system::files::{OnDisk, native, read_cited};
use lanelog_system::git::Objects;

use super::scope::Source;
use super::survey::{Survey, read_member};
use crate::Result;
use crate::workspace::Workspace;

/// How long git gets to say which files it ignores.
const PATIENCE: Duration = Duration::from_secs(3);

/// A shorter value could be any word. Each length costs one pass over the file.
const SHORTEST_SOUGHT: u32 = 8;
const LENGTHS_SOUGHT: usize = 8;

pub(super) fn look(
    workspace: &Workspace,
    survey: &Survey,
    need: &PathsNeed,
) -> Result<PathsObserved> {
    let started = Instant::now();
    let mut objects = Objects::new(&workspace.repo);
    let mut sights = Vec::with_capacity(need.queries.len());
    let mut missing = Vec::new();
    for query in need.queries.iter() {
        let found = match read_judged(workspace, survey, &mut objects, &query.path)? {
            OnDisk::File { bytes, .. } => {
                Found::File(sight(workspace, survey, &mut objects, query, bytes)?)
            }
            OnDisk::Missing => Found::Missing,
            _ => Found::Unreadable,
        };
        if found == Found::Missing && !query.versions.is_empty() {
            missing.push(query);
        }
        sights.push(Sight {
            path: query.path.clone(),
            found,
            newcomer: false,
            renamed_from: None,
        });
    }
    if !missing.is_empty() {
        add_newcomers(workspace, survey, &mut objects, need, &missing, &mut sights)?;
    }
    add_tracking(workspace, &mut sights);
    Ok(PathsObserved {
        sights: Fact::new(sights),
        duration_ms: started.elapsed().into(),
    })
}

/// The content that this gate judges: the index's under `--staged`, else the file's.
fn read_judged(
    workspace: &Workspace,
    survey: &Survey,
    objects: &mut Objects,
    path: &RepoPath,
) -> Result<OnDisk> {
    match survey
        .extent
        .members
        .get(path)
        .filter(|member| matches!(member.source, Source::Blob(_)))
    {
        Some(member) => read_member(workspace, objects, path, member),
        None => Ok(read_cited(&workspace.repo.root, path)),
    }
}

fn sight(
    workspace: &Workspace,
    survey: &Survey,
    objects: &mut Objects,
    query: &PathQuery,
    bytes: Vec<u8>,
) -> Result<FileSight> {
    let digest = Digest::of(&bytes);
    let base = survey
        .extent
        .members
        .get(&query.path)
        .and_then(|member| member.base.as_ref());
    let mut sight = FileSight {
        digest,
        tracking: Tracking::Own,
        hits: Vec::new(),
        base_hits: Vec::new(),
    };
    let lines_matter = query.versions != [digest] || base.is_some();
    if query.wanted.is_empty() || (!lines_matter && query.secrets.is_empty()) {
        return Ok(sight);
    }
    let wanted = Wanted::from_iter(&query.wanted);
    let content = unmarked(&bytes);
    let text = Text::new(&content);
    let mut hits = text.find(&wanted, &workspace.key);
    for hit in &hits {
        let from = query
            .secrets
            .partition_point(|(content, _)| *content < hit.content);
        for (_, value) in query.secrets[from..]
            .iter()
            .take_while(|(content, _)| *content == hit.content)
        {
            let at = value.start as usize..value.start as usize + value.length as usize;
            if let Some(secret) = text.line(hit.line).get(at) {
                workspace.redactor.learn(secret);
            }
        }
    }
    hits.extend(reformatted_secrets(workspace, &text, query, &hits));
    // Each version may be as large as a file can be.
    drop(text);
    drop(content);
    drop(bytes);
    if let Some(before) = base
        .map(|blob| objects.bytes_as_seen(&query.path, blob.oid.as_str().as_bytes()))
        .transpose()?
        .flatten()
    {
        sight.base_hits = Text::new(&unmarked(&before)).find(&wanted, &workspace.key);
    }
    Ok(FileSight {
        hits: if lines_matter { hits } else { Vec::new() },
        ..sight
    })
}

/// A secret whose line was rewritten is still there.
/// Its value is sought, by digest, on the other lines.
fn reformatted_secrets(
    workspace: &Workspace,
    text: &Text,
    query: &PathQuery,
    hits: &[LineHit],
) -> Vec<LineHit> {
    let (found, taken): (HashSet<Keyed>, HashSet<u32>) =
        hits.iter().map(|hit| (hit.content, hit.line)).unzip();
    let lost = query
        .secrets
        .iter()
        .filter(|(content, value)| !found.contains(content) && value.length >= SHORTEST_SOUGHT);
    let lengths: BTreeSet<usize> = lost
        .clone()
        .map(|(_, value)| value.length as usize)
        .collect();
    let lost: HashMap<Keyed, Keyed> = lost
        .map(|(content, value)| (value.digest, *content))
        .collect();
    let is_edge = |at: usize| !text.bytes.get(at).is_some_and(u8::is_ascii_alphanumeric);
    let places = lengths
        .into_iter()
        .take(LENGTHS_SOUGHT)
        .flat_map(|length| text.bytes.windows(length).enumerate());
    let hit = |(start, value): (usize, &[u8])| {
        let content = *lost.get(&workspace.key.digest(value))?;
        workspace.redactor.learn(value);
        let line = Some(text.line_at(start)).filter(|line| !taken.contains(line))?;
        Some(LineHit {
            content,
            context: text.context(line, 1, &workspace.key),
            line,
        })
    };
    places
        .filter(|(start, value)| is_edge(start.wrapping_sub(1)) && is_edge(start + value.len()))
        .filter_map(hit)
        .collect()
}

/// Looks in the files added since the reports for what the missing ones held.
fn add_newcomers(
    workspace: &Workspace,
    survey: &Survey,
    objects: &mut Objects,
    need: &PathsNeed,
    missing: &[&PathQuery],
    sights: &mut Vec<Sight>,
) -> Result<()> {
    // Each new file, with the name that git says it had.
    let mut candidates: BTreeMap<RepoPath, Option<RepoPath>> = BTreeMap::new();
    match &survey.change.head {
        Some(_) if need.since.is_empty() => candidates.extend(
            workspace
                .repo
                .paths(&["ls-files", "-z"])?
                .into_iter()
                .map(|path| (path, None)),
        ),
        Some(head) => {
            // A commit that has been rewritten and pruned names no newcomers.
            let deltas = need
                .since
                .iter()
                .filter(|since| *since != head)
                .flat_map(|since| workspace.repo.deltas(since, head))
                .flatten();
            candidates.extend(
                deltas
                    .filter(|delta| delta.before.is_empty() || delta.renamed_from.is_some())
                    .map(|delta| (delta.path, delta.renamed_from)),
            );
        }
        None => {}
    }
    for (path, member) in survey
        .tree
        .dirty
        .keys()
        .map(|path| (path, survey.extent.members.get(path)))
    {
        if member.is_none_or(|member| member.base.is_none() || member.renamed_from.is_some()) {
            candidates
                .entry(path.clone())
                .or_insert(member.and_then(|member| member.renamed_from.clone()));
        }
    }
    let versions: HashSet<[u8; 32]> = missing
        .iter()
        .flat_map(|query| &query.versions)
        .map(|digest| digest.0)
        .collect();
    let lost: HashSet<Keyed> = missing
        .iter()
        .flat_map(|query| &query.wanted)
        .map(|(content, _)| *content)
        .collect();
    let wanted = Wanted::from_iter(need.queries.iter().flat_map(|query| &query.wanted));
    for (path, renamed_from) in candidates {
        let renamed_from = renamed_from.filter(|before| {
            missing
                .binary_search_by(|query| query.path.cmp(before))
                .is_ok()
        });
        let OnDisk::File { bytes, .. } = read_judged(workspace, survey, objects, &path)? else {
            continue;
        };
        let digest = Digest::of(&bytes);
        let hits = Text::new(&unmarked(&bytes)).find(&wanted, &workspace.key);
        drop(bytes);
        let cited = need
            .queries
            .binary_search_by(|query| query.path.cmp(&path))
            .ok();
        // A file that a report cites as it is now was there at the time, so nothing has become it
        // since.
        let was_there = cited.is_some_and(|index| need.queries[index].versions.contains(&digest));
        if was_there
            || !(renamed_from.is_some()
                || versions.contains(&digest.0)
                || hits.iter().any(|hit| lost.contains(&hit.content)))
        {
            continue;
        }
        let base = survey
            .extent
            .members
            .get(&path)
            .and_then(|member| member.base.as_ref());
        let before = base
            .map(|blob| objects.bytes_as_seen(&path, blob.oid.as_str().as_bytes()))
            .transpose()?
            .flatten()
            .unwrap_or_default();
        let base_hits = Text::new(&unmarked(&before)).find(&wanted, &workspace.key);
        let sight = Sight {
            path,
            found: Found::File(FileSight {
                digest,
                tracking: Tracking::Own,
                hits,
                base_hits,
            }),
            newcomer: true,
            renamed_from,
        };
        match cited {
            Some(index) => sights[index] = sight,
            None => sights.push(sight),
        }
    }
    Ok(())
}

fn add_tracking(workspace: &Workspace, sights: &mut [Sight]) {
    let mut is_repository: HashMap<String, bool> = HashMap::new();
    let mut is_nested = |path: &RepoPath| {
        path.as_str().match_indices('/').any(|(at, _)| {
            let has_git = |folder: &String| {
                workspace
                    .repo
                    .root
                    .join(native(&RepoPath::new(folder)))
                    .join(".git")
                    .exists()
            };
            *is_repository
                .entry(path.as_str()[..at].to_owned())
                .or_insert_with_key(has_git)
        })
    };
    let mut own = Vec::new();
    for Sight { path, found, .. } in sights {
        match found {
            Found::File(sight) if is_nested(path) => sight.tracking = Tracking::Nested,
            Found::File(sight) => own.push((&*path, sight)),
            _ => {}
        }
    }
    if own.is_empty() {
        return;
    }
    let ignored = workspace
        .repo
        .ignored(&Vec::from_iter(own.iter().map(|(path, _)| *path)), PATIENCE)
        .map(HashSet::<RepoPath>::from_iter);
    for (path, sight) in own {
        sight.tracking = match &ignored {
            Some(ignored) if ignored.contains(path) => Tracking::Ignored,
            Some(_) => Tracking::Own,
            None => Tracking::Unknown,
        };
    }
}
