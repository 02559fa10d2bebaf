//! Which cited files to look at: each once, whoever cites it, under one budget.

use std::collections::{BTreeMap, BTreeSet};

use lanelog_events::{
    Kind, Need, Oid, PathQuery, PathsNeed, Place, RepoPath, Rules, Seen, SourceName, Subject,
};

use super::{Reported, Turn};

/// The place of a row whose freshness depends on a look at its file.
pub(super) fn cited<'a>(reported: &Reported<'a>) -> Option<&'a Place> {
    reported
        .row
        .place
        .as_ref()
        .filter(|place| reported.feed.report.is_some() && place.seen != Seen::Outside)
}

/// Takes a path from each source in turn, so that a flood from one cannot starve another.
/// Within a source, secrets come first, and then the change's own files.
fn within_budget<'a>(turn: &Turn, rows: &[Reported<'a>]) -> BTreeSet<&'a RepoPath> {
    let budget = turn.settings.path_budget as usize;
    let mut by_source: BTreeMap<&SourceName, BTreeSet<(bool, bool, &RepoPath)>> = BTreeMap::new();
    for reported in rows {
        if let Some(place) = cited(reported) {
            let can_wait = reported.row.subject.kind() != Kind::Secret;
            let is_elsewhere = turn.rules >= Rules::EARNED_PASS && turn.file(&place.path).is_none();
            by_source.entry(&reported.feed.source).or_default().insert((
                can_wait,
                is_elsewhere,
                &place.path,
            ));
        }
    }
    let mut queues: Vec<_> = by_source.into_values().map(BTreeSet::into_iter).collect();
    let mut chosen = BTreeSet::new();
    while !queues.is_empty() {
        queues.retain_mut(|queue| {
            chosen.len() < budget && queue.any(|(.., path)| chosen.insert(path))
        });
    }
    chosen
}

/// `None` when the files have been looked at for all these rows.
pub(super) fn need(turn: &Turn, rows: &[Reported]) -> Option<Need> {
    let empty = |path: &RepoPath| PathQuery {
        path: path.clone(),
        versions: vec![],
        wanted: vec![],
        secrets: vec![],
    };
    let mut queries: BTreeMap<&RepoPath, PathQuery> = within_budget(turn, rows)
        .into_iter()
        .map(|path| (path, empty(path)))
        .collect();
    for reported in rows {
        let Some(Place {
            path,
            seen: Seen::File { digest, anchor, .. },
            ..
        }) = cited(reported)
        else {
            continue;
        };
        let Some(query) = queries.get_mut(path) else {
            continue;
        };
        query.versions.push(*digest);
        query
            .wanted
            .extend(anchor.map(|anchor| (anchor.content, anchor.span)));
        if let (Subject::Secret(Some(value)), Some(anchor)) = (&reported.row.subject, anchor) {
            query.secrets.push((anchor.content, *value));
        }
    }
    for query in queries.values_mut() {
        make_set(&mut query.versions);
        make_set(&mut query.wanted);
        make_set(&mut query.secrets);
    }

    let asked: &[PathQuery] = turn
        .facts
        .queries
        .as_ref()
        .map_or(&[], |need| &need.queries);
    let was_asked = |query: &PathQuery| {
        asked
            .binary_search_by(|asked| asked.path.cmp(&query.path))
            .is_ok_and(|index| {
                is_subset(&query.versions, &asked[index].versions)
                    && is_subset(&query.wanted, &asked[index].wanted)
            })
    };
    if queries.values().all(was_asked) {
        return None;
    }
    let since: BTreeSet<&Oid> = rows
        .iter()
        .filter_map(|reported| reported.feed.report?.head.as_ref())
        .collect();
    Some(Need::Paths(PathsNeed {
        queries: queries.into_values().collect(),
        since: since.into_iter().cloned().collect(),
    }))
}

fn make_set<T: Ord>(items: &mut Vec<T>) {
    items.sort_unstable();
    items.dedup();
}

fn is_subset<T: Ord>(part: &[T], whole: &[T]) -> bool {
    part.iter().all(|item| whole.binary_search(item).is_ok())
}
