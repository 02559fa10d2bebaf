//! Sources: which scans are due, what each has reported, and how far it can be relied on.

use std::collections::{BTreeMap, BTreeSet};

use lanelog_events::{
    Arrival, Body, CommandRefused, Content, Coverage, CoverageStatus, Digest, Fact,
    IngestRequested, Level, Millis, Need, Place, RefusalCode, RepoPath, Report, Row, Rules, Scan,
    ScanNeed, ScanOutcome, ScanTarget, ScannerSpec, Settings, SourceName, SourceScanned,
    SourceScope, SourceState, SourceUpdated, Subject, text,
};

use super::{Turn, scans};
use crate::Scene;
use crate::admin::person_only;
use crate::gate::digestible;

/// A report older than this is labelled. It never expires.
const AGED_AFTER: Millis = Millis(30 * Millis::MINUTE.0);

/// One set of rows from one source, with the terms on which they count.
pub(super) struct Feed<'a> {
    pub source: SourceName,
    pub scope: SourceScope,
    pub blocks: Option<Level>,
    /// No mark or ignore hides its blockers.
    pub binding: bool,
    /// Absent for the built-in scanner and providers, whose rows were taken in this very gate.
    pub report: Option<&'a Report>,
    /// Its rows were replaced by someone who may not clear a blocker, and last only while they
    /// hold.
    pub held: bool,
    pub rows: Vec<(&'a Row, Option<&'a Arrival>)>,
}

/// A row, and where it came from.
#[derive(Clone, Copy)]
pub(super) struct Reported<'a> {
    pub feed: &'a Feed<'a>,
    pub row: &'a Row,
    pub arrival: Option<&'a Arrival>,
}

impl Feed<'_> {
    pub fn rows(&self) -> impl Iterator<Item = Reported<'_>> {
        self.rows.iter().map(|(row, arrival)| Reported {
            feed: self,
            row,
            arrival: *arrival,
        })
    }
}

/// Whether a row blocks while it holds.
pub(super) fn blocks(row: &Row, threshold: Option<Level>) -> bool {
    match row.subject {
        Subject::Secret(_) => true,
        Subject::Pinned(_) => row.level >= threshold.unwrap_or(Level::Critical),
        Subject::Lint | Subject::Misconfiguration | Subject::Assessed => {
            threshold.is_some_and(|lowest| row.level >= lowest)
        }
        Subject::Reached(_) | Subject::License(_) => false,
    }
}

fn scanner<'a>(settings: &'a Settings, source: &SourceName) -> Option<&'a ScannerSpec> {
    settings.scanners.iter().find(|spec| spec.name == *source)
}

/// Reads each source, once for the whole turn.
pub(super) fn feeds<'a>(turn: &Turn<'a>) -> Vec<Feed<'a>> {
    let rows = turn
        .secrets
        .hits
        .iter()
        .map(|hit| (&hit.row, Some(&hit.arrival)))
        .collect();
    let source = SourceName::builtin();
    let scope = SourceScope::Change;
    let mut feeds = vec![Feed {
        source,
        scope,
        blocks: Some(Level::Error),
        binding: false,
        report: None,
        held: false,
        rows,
    }];
    for (source, state) in &turn.worktree.sources {
        let spec = scanner(turn.settings, source);
        let mut add = |scope, report: &'a Report, held, wanted: &dyn Fn(&Row) -> bool| {
            let rows = report
                .rows
                .iter()
                .filter(|row| wanted(row))
                .map(|row| (row, None))
                .collect();
            let blocks = spec.and_then(|spec| spec.blocks);
            feeds.push(Feed {
                source: source.clone(),
                scope,
                blocks,
                binding: false,
                report: Some(report),
                held,
                rows,
            });
        };
        if let Some((scope, report)) = &state.ingested {
            add(*scope, report, false, &|_| true);
        }
        for (scope, report) in &state.held {
            add(*scope, report, true, &|_| true);
        }
        if let Some((spec, scan)) = spec.zip(state.scanned.as_ref()) {
            // A scan of changed files says nothing about a file that has since been reverted or
            // committed.
            let is_current = |place: &Place| {
                spec.target == ScanTarget::Tree
                    || !scan.covered.contains_key(&place.path)
                    || turn
                        .file(&place.path)
                        .is_some_and(|file| file.content != Content::Absent)
            };
            add(spec.scope, &scan.report, false, &|row| {
                row.place.as_ref().is_none_or(is_current)
            });
        }
    }
    feeds
}

/// Names all that a scan's rows depend on, besides the content of each file that it is given.
fn definition(turn: &Turn, spec: &ScannerSpec) -> Digest {
    let content = |patterns: &[String]| {
        let matcher = crate::PathMatcher::of(patterns);
        turn.change
            .files
            .iter()
            .filter(|file| matcher.admits(&file.path))
            .collect::<Vec<_>>()
    };
    let configuration =
        (!spec.config_paths.is_empty()).then(|| (&turn.change.head, content(&spec.config_paths)));
    let tree = (spec.target == ScanTarget::Tree).then(|| (&turn.change.head, content(&spec.paths)));
    let spec = &digestible(turn.rules, spec);
    let scan = Digest::of_value(&(&spec.command, spec.target, spec.format, configuration, tree));
    // Older rules left the rest out. A what-if that makes a scanner block must not.
    let recorded = scanner(&turn.request.settings, &spec.name);
    let is_as_recorded = recorded.is_none_or(|recorded| {
        scans::compares_with_base(recorded) || !scans::compares_with_base(spec)
    });
    if turn.rules < Rules::EARNED_PASS && is_as_recorded {
        return scan;
    }
    let compared_with = scans::compares_with_base(spec).then_some(&turn.change.base);
    let trusted_if = (&spec.clean_exits, &spec.finding_exits, &spec.failure_texts);
    Digest::of_value(&(scan, compared_with, trusted_if))
}

fn earlier_scan<'a>(turn: &Turn<'a>, spec: &ScannerSpec) -> Option<&'a Scan> {
    turn.worktree.sources.get(&spec.name)?.scanned.as_ref()
}

pub(super) fn needs(turn: &Turn) -> Vec<Need> {
    let need = |spec: &ScannerSpec| {
        let ran = turn.facts.scans.get(&spec.name);
        if scans::failure(turn, &spec.name).is_some() || turn.is_provider(&spec.name) {
            return None;
        }
        // A scan that was compared with the base serves a scanner that only advises, too.
        let blocking = ScannerSpec {
            blocks: Some(Level::Error),
            ..spec.clone()
        };
        let serves = |scan: &&Scan| {
            scan.definition == definition(turn, spec)
                || (ran.is_some() && scan.definition == definition(turn, &blocking))
        };
        let reusable = earlier_scan(turn, spec)
            .filter(|_| ran.is_some() || !turn.request.fresh)
            .filter(serves);
        let files: Vec<RepoPath> = match spec.target {
            ScanTarget::Tree if reusable.is_none() && turn.touches(&spec.paths) => Vec::new(),
            ScanTarget::Tree => return None,
            ScanTarget::Files | ScanTarget::Copy => {
                let mut files = turn.files_matching(&spec.paths);
                files.retain(|(path, digest)| {
                    reusable.is_none_or(|scan| scan.covered.get(*path) != Some(digest))
                });
                files.first()?;
                files.into_iter().map(|(path, _)| path.clone()).collect()
            }
        };
        Some(Need::Scan(ScanNeed {
            source: spec.name.clone(),
            files: Fact::new(files),
            compares_with_base: turn.rules >= Rules::BASE_SCANS && scans::compares_with_base(spec),
        }))
    };
    turn.settings.scanners.iter().filter_map(need).collect()
}

/// Joins a scan's rows to those for the changed files that it did not need to see again.
pub(super) fn absorb(turn: &Turn, need: &ScanNeed, scanned: &SourceScanned) -> Vec<Body> {
    let (Some(spec), ScanOutcome::Reported(report)) =
        (scanner(turn.settings, &need.source), &scanned.outcome)
    else {
        return Vec::new();
    };
    if scans::failure(turn, &spec.name).is_some() {
        return Vec::new();
    }
    let definition = definition(turn, spec);
    let mut report = report.clone();
    let mut covered = BTreeMap::new();
    if spec.target != ScanTarget::Tree {
        let given: BTreeSet<&RepoPath> = need.files.iter().collect();
        let earlier = earlier_scan(turn, spec).filter(|scan| scan.definition == definition);
        let is_covered = |(path, digest): &(&RepoPath, Digest)| {
            given.contains(path)
                || earlier.is_some_and(|scan| scan.covered.get(*path) == Some(digest))
        };
        let files = turn
            .files_matching(&spec.paths)
            .into_iter()
            .filter(is_covered);
        covered = files.map(|(path, digest)| (path.clone(), digest)).collect();
        let still_holds = |row: &&Row| {
            row.place.as_ref().is_some_and(|place| {
                covered.contains_key(&place.path) && !given.contains(&place.path)
            })
        };
        let kept = earlier
            .iter()
            .flat_map(|scan| scan.report.rows.iter())
            .filter(still_holds);
        report.rows = kept.chain(report.rows.iter()).cloned().collect();
    }
    let scanned = Some(Scan {
        report,
        definition,
        covered: Fact::new(covered),
    });
    let state = SourceState {
        scanned,
        ..turn
            .worktree
            .sources
            .get(&spec.name)
            .cloned()
            .unwrap_or_default()
    };
    vec![Body::SourceUpdated(SourceUpdated {
        worktree: turn.worktree_id.clone(),
        source: spec.name.clone(),
        state,
    })]
}

pub(crate) fn ingest(scene: &Scene, request: &IngestRequested) -> Result<Body, CommandRefused> {
    let source = request.source.clone();
    let is_provider = request.providers.contains(&source) && request.outcome.is_some();
    if is_provider
        || [
            SourceName::builtin(),
            SourceName::checks(),
            SourceName::policy(),
        ]
        .contains(&source)
    {
        return Err(CommandRefused {
            code: RefusalCode::ReservedSource,
            message: format!(
                "the source name `{source}` is {} own",
                if is_provider {
                    "a provider's"
                } else {
                    "lanelog's"
                }
            ),
            hint: "choose another with --source".to_owned(),
        });
    }
    let mut state = scene
        .worktree
        .sources
        .get(&source)
        .cloned()
        .unwrap_or_default();
    match &request.outcome {
        Some(ScanOutcome::Failed(reason)) => state.failure = Some(reason.clone()),
        Some(ScanOutcome::Reported(report)) => {
            let replaced = state.ingested.replace((request.scope, report.clone()));
            state.failure = None;
            if request.actor.is_person() {
                state.held.clear();
            } else {
                let threshold = scanner(&request.settings, &source).and_then(|spec| spec.blocks);
                let held = replaced.and_then(|replaced| {
                    blockers_lost(replaced, (request.scope, report), threshold)
                });
                state
                    .held
                    .extend(held.filter(|held| !state.held.contains(held)));
            }
        }
        None if state == SourceState::default() => {
            return Err(CommandRefused {
                code: RefusalCode::UnknownSource,
                message: format!("this worktree has no source `{source}`"),
                hint: "`lanelog doctor` lists the sources".to_owned(),
            });
        }
        None => {
            person_only(&request.actor, "forget a source")?;
            state = SourceState::default();
        }
    }
    Ok(Body::SourceUpdated(SourceUpdated {
        worktree: scene.session.worktree.clone(),
        source,
        state,
    }))
}

/// The blocking rows of a replaced report that its replacement does not repeat on the same terms.
fn blockers_lost(
    (scope, replaced): (SourceScope, Report),
    (new_scope, new): (SourceScope, &Report),
    threshold: Option<Level>,
) -> Option<(SourceScope, Report)> {
    let repeated: BTreeSet<Digest> = new
        .rows
        .iter()
        .filter(|_| new_scope == scope)
        .map(Digest::of_value)
        .collect();
    let lost = replaced
        .rows
        .iter()
        .filter(|row| blocks(row, threshold) && !repeated.contains(&Digest::of_value(row)));
    let rows: Fact<Vec<Row>> = lost.cloned().collect();
    (!rows.is_empty()).then_some((scope, Report { rows, ..replaced }))
}

pub(super) fn coverage(turn: &Turn) -> Vec<Coverage> {
    let ingested = turn
        .worktree
        .sources
        .iter()
        .filter(|(_, state)| state.ingested.is_some() || state.failure.is_some());
    let configured = turn
        .settings
        .scanners
        .iter()
        .map(|spec| &spec.name)
        .filter(|name| !turn.is_provider(name));
    let names: BTreeSet<&SourceName> = ingested.map(|(name, _)| name).chain(configured).collect();
    let of_source = |source: &SourceName| {
        let state = turn.worktree.sources.get(source);
        let ran = turn.facts.scans.get(source);
        let failure = scans::failure(turn, source).or_else(|| state?.failure.clone());
        let (status, detail) = match (failure, age_if_aged(turn, source)) {
            (Some(reason), _) => (CoverageStatus::Failed, Some(reason)),
            (None, Some(age)) => (
                CoverageStatus::Aged,
                Some(format!("its report is {age} old")),
            ),
            (None, None) => (CoverageStatus::Ok, None),
        };
        let required = scanner(turn.settings, source).is_none_or(|spec| spec.required);
        Coverage {
            source: source.clone(),
            status,
            detail,
            required,
            duration_ms: ran.map(|ran| ran.duration_ms),
        }
    };
    [builtin_coverage(turn)]
        .into_iter()
        .chain(names.into_iter().map(of_source))
        .collect()
}

pub(super) fn age_if_aged(turn: &Turn, source: &SourceName) -> Option<Millis> {
    let (_, report) = turn.worktree.sources.get(source)?.ingested.as_ref()?;
    Some(turn.now.since(report.made_at)).filter(|age| *age > AGED_AFTER)
}

fn builtin_coverage(turn: &Turn) -> Coverage {
    let unreadable = turn.files.iter().filter_map(|file| match &file.content {
        Content::Unreadable(reason) => Some((&file.path, reason)),
        _ => None,
    });
    let unread = unreadable.chain(
        turn.secrets
            .unread
            .iter()
            .map(|(path, reason)| (path, reason)),
    );
    let unread: Vec<String> = unread
        .filter(|(path, _)| turn.ignore_for(Some(path), None).is_none())
        .map(|(path, reason)| format!("{path} ({reason})"))
        .collect();
    let detail = (!unread.is_empty()).then(|| {
        format!(
            "could not read {}; if that is expected, cover it with [[ignore]]",
            text::sample(&unread, 3)
        )
    });
    Coverage {
        source: SourceName::builtin(),
        status: if detail.is_some() {
            CoverageStatus::Partial
        } else {
            CoverageStatus::Ok
        },
        detail,
        required: true,
        duration_ms: Some(turn.secrets.duration_ms),
    }
}
