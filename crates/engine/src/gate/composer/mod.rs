//! The composer: owns what no lane can, which is whatever spans sources or concerns the whole turn.

mod account;
mod freshness;
pub(super) mod message;
pub(super) mod notes;
mod queries;

use std::collections::{BTreeMap, BTreeSet};

use lanelog_events::{
    Body, CheckSpec, Content, Delivery, Digest, Disposition, Fact, Finding, FindingId, Heading,
    Kind, Memory, Need, RepoPath, Rules, Scope, Sighting, Speech, Surface, Tier, Verdict, Withheld,
    Withholding,
};

use super::checks::{self, Resolution};
use super::cross_check::Examination;
use super::lane::{ClaimedPlace, Declared, Sifted, TurnEndLaneContext, TurnEndLaneParts};
use super::lanes::TURN_END_LANES;
use super::providers::Heard;
use super::sources::{self, Reported};
use super::{
    Progress, Turn, cross_check, identity, known_output, marks, ownership, packages, proposals,
    providers, review,
};
use crate::gate::digestible;

type Resolved<'a> = [(&'a CheckSpec, Resolution<'a>)];

/// The observations still wanted.
pub(super) fn needs(turn: &Turn, rows: &[Reported], checks: &Resolved) -> Vec<Need> {
    let mut needs = Vec::new();
    if !turn.is_baseline() {
        needs = sources::needs(turn);
        // Scans bring rows, and there is to be one look at all the files that rows cite.
        if needs.is_empty() {
            needs.extend(queries::need(turn, rows));
        }
        needs.extend(providers::needs(turn));
        needs.extend(cross_check::need_for_judges(turn));
    }
    needs.extend(
        checks
            .iter()
            .filter_map(|(_, resolution)| match resolution {
                Resolution::Wanted(need) => Some(Need::Check(need.clone())),
                _ => None,
            }),
    );
    if needs.is_empty() {
        needs = checks::environment::needs(turn, checks);
    }
    needs
}

/// Concludes in one step, with the decisions that come before the delivery, or says what it
/// [`needs`].
pub(super) fn compose(turn: &Turn) -> Result<(Progress, Vec<Body>), Vec<Need>> {
    let heard = providers::hear(turn);
    let feeds: Vec<_> = sources::feeds(turn)
        .into_iter()
        .chain(heard.iter().map(Heard::feed))
        .collect();
    let rows: Vec<Reported> = feeds.iter().flat_map(|feed| feed.rows()).collect();
    let resolved = checks::resolve_all(turn);
    let needs = needs(turn, &rows, &resolved);
    if !needs.is_empty() {
        return Err(needs);
    }
    let examinations = cross_check::examine_all(turn, &resolved)?;
    let mut whole = checks::conclude(turn, &resolved);
    if turn.is_baseline() {
        return Ok((Progress::Marked, mark_known(turn, whole.sifted.sightings)));
    }

    let context = TurnEndLaneContext::new(turn, &rows);
    let declared: Vec<Declared> = TURN_END_LANES
        .iter()
        .map(|lane| lane.declare(&context))
        .collect();
    let pass = freshness::Pass::run(turn, &rows);
    let mut decisions = pass.tallies(&declared);
    for (lane, declared) in TURN_END_LANES.iter().zip(&declared) {
        whole.absorb(lane.conclude(pass.gated(declared), &context));
    }
    whole.absorb(packages::conclude(
        pass.labelled(&packages::declare(&context)),
        turn,
    ));
    whole.absorb(review::conclude(
        pass.gated(&review::declare(&context)),
        turn,
    ));
    let new_lines = pass.into_new_lines();
    whole.absorb(ownership::conclude(turn));
    whole.absorb(cross_check::conclude(turn, &examinations));

    let TurnEndLaneParts {
        mut sifted,
        headings,
        places,
    } = whole;
    say_each_place_once(&mut sifted, &places);
    if turn.rules >= Rules::EARNED_PASS {
        sifted
            .standing
            .sort_by_cached_key(|finding| nearness(turn, &new_lines, finding));
    }
    decisions.extend(checks::retire(turn));
    if turn.request.scope != Scope::Proposed {
        let seen = std::mem::take(&mut sifted.sightings);
        decisions.extend(proposals::lapse(turn, &seen));
        decisions.extend(identity::remember(turn, seen));
    }
    let (delivery, memory) = deliver(turn, sifted, headings, &resolved, &examinations, &heard);
    Ok((Progress::Concluded { delivery, memory }, decisions))
}

/// How near a finding lies to the change. Every list is cut short, so the nearest come first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Nearness {
    OnItsLines,
    InItsFiles,
    Elsewhere,
}

fn nearness(turn: &Turn, new_lines: &BTreeSet<(&RepoPath, u32)>, finding: &Finding) -> Nearness {
    let has_changed_lines = |path: &&RepoPath| {
        turn.file(path)
            .is_some_and(|file| matches!(file.content, Content::File(_)))
    };
    let Some(path) = finding.path.as_ref().filter(has_changed_lines) else {
        return Nearness::Elsewhere;
    };
    if finding
        .line
        .is_some_and(|line| new_lines.contains(&(path, line)))
    {
        Nearness::OnItsLines
    } else {
        Nearness::InItsFiles
    }
}

impl TurnEndLaneParts {
    fn absorb(&mut self, parts: Self) {
        self.sifted.standing.extend(parts.sifted.standing);
        self.sifted.withheld.extend(parts.sifted.withheld);
        self.sifted.sightings.extend(parts.sifted.sightings);
        self.headings.extend(parts.headings);
        self.places.extend(parts.places);
    }
}

fn mark_known(turn: &Turn, failures: Vec<Sighting>) -> Vec<Body> {
    let actor = &turn.request.actor;
    let may_mark = |failure: &&Sighting| {
        actor.is_person()
            || turn
                .repository
                .marks
                .get(&failure.id)
                .is_none_or(|mark| !mark.by.is_person())
    };
    let mark = |failure| {
        let mut mark = marks::new_mark(failure, Disposition::Known, actor, turn.now);
        mark.output = known_output::take(turn.rules, turn.worktree, &mark);
        Body::MarkSet(mark)
    };
    let mut decisions: Vec<Body> = failures.iter().filter(may_mark).map(mark).collect();
    decisions.extend(identity::remember(turn, failures));
    decisions
}

/// Lint at a claimed place goes if it was merged into the finding there, or would repeat a blocker
/// lower down.
fn say_each_place_once(sifted: &mut Sifted, places: &[ClaimedPlace]) {
    let by_start: BTreeMap<_, _> = places
        .iter()
        .map(|place| ((&place.path, place.lines.first), place))
        .collect();
    let claim_on = |finding: &Finding| {
        let (path, line) = finding.path.as_ref().zip(finding.line)?;
        let (start, place) = by_start.range((path, 0)..=(path, line)).next_back()?;
        (line <= place.lines.last).then_some((start.1, *place))
    };
    let secrets = sifted
        .standing
        .iter()
        .filter(|finding| finding.surface == Surface::Secrets);
    let blocked: BTreeSet<(RepoPath, u32)> = secrets
        .filter_map(claim_on)
        .map(|(first, place)| (place.path.clone(), first))
        .collect();
    let is_repeat = |finding: &mut Finding| {
        finding.kind == Kind::Lint
            && finding.surface != Surface::ProviderBlockers
            && claim_on(finding).is_some_and(|(first, place)| {
                let is_merged = finding
                    .sources
                    .iter()
                    .all(|source| place.merged.contains(source));
                is_merged
                    || (finding.tier != Tier::Blocker
                        && blocked.contains(&(place.path.clone(), first)))
            })
    };
    let repeats = sifted.standing.extract_if(.., is_repeat);
    sifted.withheld.extend(repeats.map(|finding| Withheld {
        finding,
        because: Withholding::SaidElsewhere,
    }));
}

fn deliver(
    turn: &Turn,
    sifted: Sifted,
    headings: Vec<Heading>,
    resolved: &Resolved,
    examinations: &[Examination],
    heard: &[Heard],
) -> (Box<Delivery>, Memory) {
    let Sifted {
        mut standing,
        withheld,
        ..
    } = sifted;
    standing.sort_by_key(|finding| (finding.tier, finding.surface));
    let checks = checks::results(turn, resolved);
    let coverage = [sources::coverage(turn), providers::coverage(turn, heard)].concat();
    let account = account::draw_up(turn, resolved, examinations, &checks, &coverage, &standing);
    let verdict = match standing.first() {
        Some(first) if first.tier == Tier::Blocker => Verdict::Blocked,
        _ if account::is_whole(&account, &checks, &coverage) => Verdict::Pass,
        _ => Verdict::Unverified,
    };

    // Ids alone, so that a label that changes with time does not make a repeat look new.
    let ids: BTreeMap<FindingId, Tier> = standing
        .iter()
        .map(|finding| (finding.id, finding.tier))
        .collect();
    let signature = Some(Digest::of_value(&ids));
    let told = turn
        .memory
        .iter()
        .flat_map(|memory| &memory.told)
        .filter(|id| ids.contains_key(id));
    let memory = Memory {
        signature,
        told: told.copied().collect(),
    };

    let count = |because: Withholding| {
        withheld
            .iter()
            .filter(|withheld| withheld.because == because)
            .count() as u32
    };
    let dropped = count(Withholding::Dropped);
    let inherited = count(Withholding::Inherited);
    let suppressed = notes::suppressed(&withheld);
    let mut delivery = Box::new(Delivery {
        verdict,
        call_site: turn.request.call_site,
        audience: turn.request.audience,
        head: turn.change.head.clone(),
        base: turn.change.base.clone(),
        config: digestible(turn.rules, turn.settings).digest(),
        tree: turn.change.tree,
        files: turn.files.iter().map(|file| (*file).clone()).collect(),
        headings: notes::label_ages(turn, headings, &standing),
        notes: notes::notes(turn, &account, &checks, &standing, &withheld),
        notice: notes::notice(&suppressed),
        findings: Fact::new(standing),
        withheld: Fact::new(withheld),
        suppressed,
        dropped,
        inherited,
        checks,
        coverage,
        providers: heard.iter().map(Heard::evidence).collect(),
        repeated: turn
            .memory
            .is_some_and(|earlier| earlier.signature == signature),
        message: String::new(),
        said: Vec::new(),
        account: (turn.rules >= Rules::EARNED_PASS).then_some(account),
        cross_checks: examinations
            .iter()
            .map(|examination| examination.result.clone())
            .collect(),
        duration_ms: [
            turn.change.duration_ms,
            turn.secrets.duration_ms,
            turn.now.since(turn.gate.asked_at),
        ]
        .into_iter()
        .sum(),
    });
    let brief = message::Brief::verdict(&delivery, &memory);
    Speech {
        message: delivery.message,
        said: delivery.said,
        ..
    } = message::speak(&delivery, &brief, turn.settings);
    (delivery, memory)
}
