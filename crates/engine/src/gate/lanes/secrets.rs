//! Secrets from every source, merged by place so that each is said once.

use std::collections::BTreeMap;

use lanelog_events::{
    Arrival, Format, Kind, Level, Lines, Oid, RepoPath, SourceName, SourceScope, Surface, Tracking,
    review,
};

use crate::gate::lane::{
    Candidate, ClaimedPlace, Declared, Gated, OnMissing, Reported, Sifted, TurnEndLane,
    TurnEndLaneContext, TurnEndLaneParts,
};

pub struct Contract;

impl TurnEndLane for Contract {
    type Kept = (Sifted, Vec<ClaimedPlace>);

    fn collect(&self, context: &TurnEndLaneContext) -> Declared {
        let is_ast_grep = |reported: &Reported| {
            reported
                .feed
                .report
                .is_some_and(|report| report.format == Format::AstGrep)
        };
        context.declare(OnMissing::Drop, |reported| {
            reported.row.subject.kind() == Kind::Secret || is_ast_grep(reported)
        })
    }

    fn gate(&self, rows: Vec<Gated>, context: &TurnEndLaneContext) -> Self::Kept {
        let (mut secrets, hints): (Vec<_>, Vec<_>) = rows
            .into_iter()
            .partition(|row| row.reported.row.subject.kind() == Kind::Secret);
        // A guess is not worth the rewriting of history.
        secrets.retain(|row| !(is_guess(row) && matches!(version(row), Version::Commit(_))));
        let mut clusters = merge(secrets);
        add_hints(&mut clusters, &hints);
        let sifted = context.sift(
            clusters
                .iter()
                .map(|cluster| cluster.candidate(context))
                .collect(),
        );
        let claim = |cluster: &Cluster| {
            let (path, lines) = cluster.rows[0].path.zip(cluster.lines)?;
            let is_current = version(&cluster.rows[0]) == Version::Current;
            is_current.then(|| ClaimedPlace {
                path: path.clone(),
                lines,
                merged: cluster.hints.clone(),
            })
        };
        (sifted, clusters.iter().filter_map(claim).collect())
    }

    fn render(&self, (sifted, places): Self::Kept, _: &TurnEndLaneContext) -> TurnEndLaneParts {
        let headings = [
            (Surface::Secrets, "Secrets: remove them, then rotate them"),
            (
                Surface::StaleSecrets,
                "Stale secrets: their lines are gone; rotate any that were real",
            ),
            (
                Surface::UntrackedSecrets,
                "Secrets in ignored files or nested repositories: keep them out of git",
            ),
            (
                Surface::PossibleSecrets,
                "Possible secrets: if one is real, take it out",
            ),
        ];
        TurnEndLaneParts {
            places,
            ..TurnEndLaneParts::new(sifted, &headings)
        }
    }
}

/// Lines are comparable only within one version of a file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Version<'a> {
    Current,
    Earlier,
    Commit(&'a Oid),
}

fn version<'a>(row: &Gated<'a>) -> Version<'a> {
    match row.reported.arrival {
        Some(Arrival::History(commit)) => Version::Commit(commit),
        _ if row.holds() => Version::Current,
        _ => Version::Earlier,
    }
}

/// The built-in scanner has only weak evidence for it.
fn is_guess(row: &Gated) -> bool {
    row.reported.arrival.is_some() && row.reported.row.level < Level::Error
}

/// Rows on overlapping lines.
struct Cluster<'a> {
    rows: Vec<Gated<'a>>,
    lines: Option<Lines>,
    /// The ast-grep sources that match there too.
    hints: Vec<SourceName>,
}

fn merge(mut rows: Vec<Gated>) -> Vec<Cluster> {
    rows.sort_by_key(|row| {
        (
            row.path,
            version(row),
            row.lines,
            row.reported.row.rule.as_str(),
        )
    });
    let mut clusters: Vec<Cluster> = Vec::new();
    for row in rows {
        let joined = clusters.last_mut().filter(|cluster| {
            let last = &cluster.rows[cluster.rows.len() - 1];
            let overlaps = match (cluster.lines, row.lines) {
                (Some(ours), Some(theirs)) => theirs.first <= ours.last,
                _ => last.reported.row == row.reported.row,
            };
            last.path == row.path && version(last) == version(&row) && overlaps
        });
        match joined {
            Some(cluster) => {
                cluster.lines = cluster
                    .lines
                    .zip(row.lines)
                    .map(|(ours, theirs)| Lines::new(ours.first, ours.last.max(theirs.last)));
                cluster.rows.push(row);
            }
            None => clusters.push(Cluster {
                lines: row.lines,
                rows: vec![row],
                hints: Vec::new(),
            }),
        }
    }
    clusters
}

/// ast-grep matches code that looks like a secret. That confirms a finding, and never makes one.
fn add_hints(clusters: &mut [Cluster], hints: &[Gated]) {
    let mut by_start: BTreeMap<(&RepoPath, bool, u32), &mut Cluster> = BTreeMap::new();
    for cluster in clusters
        .iter_mut()
        .filter(|cluster| !matches!(version(&cluster.rows[0]), Version::Commit(_)))
    {
        if let Some((path, lines)) = cluster.rows[0].path.zip(cluster.lines) {
            by_start.insert((path, cluster.rows[0].holds(), lines.first), cluster);
        }
    }
    for hint in hints {
        let Some((path, lines)) = hint.path.zip(hint.lines) else {
            continue;
        };
        let before_end = by_start
            .range_mut((path, hint.holds(), 0)..=(path, hint.holds(), lines.last))
            .rev();
        let overlapping = before_end
            .take_while(|(_, cluster)| cluster.lines.is_some_and(|ours| ours.last >= lines.first));
        for (_, cluster) in overlapping {
            cluster.hints.push(hint.reported.feed.source.clone());
        }
    }
}

impl Cluster<'_> {
    fn candidate(&self, context: &TurnEndLaneContext) -> Candidate {
        // The built-in scanner follows a value through reformatting, so it knows best what the base
        // had.
        let builtin = || {
            self.rows
                .iter()
                .filter(|row| row.reported.arrival.is_some())
        };
        let known_old = builtin().next().is_some() && builtin().all(|row| row.inherited);
        let is_old = |row: &&Gated| {
            row.inherited || (known_old && row.reported.feed.scope == SourceScope::Change)
        };
        let new = || builtin().chain(&self.rows).filter(|row| !is_old(row));
        let lead = new().find(|row| !is_guess(row)).or(new().next());
        let surface = match lead.unwrap_or(&self.rows[0]) {
            row if !row.holds() => Surface::StaleSecrets,
            row if is_guess(row) => Surface::PossibleSecrets,
            row if matches!(row.tracking, Tracking::Ignored | Tracking::Nested) => {
                Surface::UntrackedSecrets
            }
            _ => Surface::Secrets,
        };
        let mut candidate = Candidate::merged(lead.unwrap_or(&self.rows[0]), &self.rows, surface);
        candidate.inherited = lead.is_none();
        candidate.sources.extend(self.hints.iter().cloned());
        let is_in_message = candidate.path == Some(review::commit_message());
        match lead.and_then(|row| row.reported.arrival) {
            Some(Arrival::Uncommitted) if is_in_message => {
                candidate.message += "; it is in the commit's message"
            }
            Some(Arrival::Committed(commit)) => candidate.commit = Some(commit.clone()),
            Some(Arrival::History(commit)) => {
                candidate.commit = Some(commit.clone());
                candidate.message += if is_in_message {
                    "; it is in that commit's message, so reword the commit"
                } else if context.is_stashed(commit) {
                    "; gone from the file but still in a stash, so pop that and remove it"
                } else {
                    "; gone from the file but still in history, so rewrite that commit"
                };
            }
            _ => {}
        }
        candidate
    }
}
