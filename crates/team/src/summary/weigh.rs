//! Draws one verdict from several gates. It is a pass only if one of them saw exactly this content.

use std::collections::{BTreeMap, BTreeSet};

use lanelog_events::{
    CheckStatus, Finding, Kind, LayerName, LayerStatus, RepoPath, Tier, Verdict, Withheld,
};
use lanelog_projections::CandidateRow;
use lanelog_replay::gates::Gate;

use super::{CheckEvidence, Citation, Override, Subject, Summary};
use crate::Teammate;

/// A gate that bears on the work. All of its facts are loaded.
pub(super) struct Witness {
    pub gate: Gate,
    pub teammate: Option<Teammate>,
    /// The work's files that it judged as they are now.
    pub judged: BTreeSet<RepoPath>,
    /// The whole tree that it saw is the work's.
    pub is_exact: bool,
}

impl Witness {
    fn citation(&self) -> Citation {
        Citation {
            session: self.gate.session,
            seq: self.gate.seq,
            teammate: self.teammate.clone(),
        }
    }

    /// What this clone has seen for itself outweighs a teammate's word.
    fn weight(&self) -> impl Ord + use<> {
        (
            self.is_exact,
            self.teammate.is_none(),
            self.gate.at,
            self.gate.seq,
        )
    }
}

/// What the gates that speak for the work have found.
#[derive(Default)]
struct Testimony<'a> {
    speakers: Vec<&'a Witness>,
    findings: Vec<&'a Finding>,
    hidden: Vec<Withheld>,
    unjudged: BTreeSet<RepoPath>,
}

impl<'a> Testimony<'a> {
    /// Each file is spoken for by the first gate that judged it. The very first gate, and one that saw
    /// exactly this content, also speak for the whole.
    fn hear(&mut self, witness: &'a Witness) {
        let own_files = self
            .unjudged
            .extract_if(.., |path| witness.judged.contains(path));
        let own_files = BTreeSet::from_iter(own_files);
        let is_first = self.speakers.is_empty();
        if own_files.is_empty() && !(is_first && witness.is_exact) {
            return;
        }
        let is_its_own = |finding: &Finding| {
            is_first
                || witness.is_exact
                || finding
                    .path
                    .as_ref()
                    .is_some_and(|path| own_files.contains(path))
        };
        let delivery = &witness.gate.delivery;
        self.findings.extend(
            delivery
                .findings
                .iter()
                .filter(|finding| is_its_own(finding)),
        );
        let withheld = delivery
            .withheld
            .iter()
            .filter(|withheld| withheld.because.is_suppression());
        self.hidden.extend(
            withheld
                .filter(|withheld| is_its_own(&withheld.finding))
                .cloned(),
        );
        self.speakers.push(witness);
    }
}

/// Of the gates that saw exactly this content, one that judged all of its files is preferred.
fn chief<'a>(weightiest_first: &[&'a Witness], files: &BTreeSet<RepoPath>) -> Option<&'a Witness> {
    let first = *weightiest_first.first().filter(|first| first.is_exact)?;
    let is_peer = |witness: &&Witness| {
        witness.is_exact && witness.teammate.is_none() == first.teammate.is_none()
    };
    let mut peers = weightiest_first.iter().copied().filter(is_peer);
    peers
        .find(|witness| witness.judged.is_superset(files))
        .or(Some(first))
}

pub(super) fn weigh(
    subject: Subject,
    files: &BTreeSet<RepoPath>,
    witnesses: &[Witness],
) -> Summary {
    let mut weightiest_first = Vec::from_iter(witnesses);
    weightiest_first.sort_by_key(|witness| std::cmp::Reverse(witness.weight()));
    let chief = chief(&weightiest_first, files);
    let mut testimony = Testimony {
        unjudged: files.clone(),
        ..Testimony::default()
    };
    for witness in chief.iter().chain(&weightiest_first) {
        testimony.hear(witness);
    }
    let Testimony {
        speakers,
        mut findings,
        hidden,
        unjudged,
    } = testimony;

    let is_in_doubt = |witness: &&Witness| witness.gate.delivery.verdict == Verdict::Unverified;
    let doubtful = Vec::from_iter(speakers.iter().copied().filter(is_in_doubt));
    let mut is_whole = unjudged.is_empty() && doubtful.is_empty();
    let mut gaps = BTreeSet::from_iter(
        chief
            .iter()
            .chain(&doubtful)
            .flat_map(|witness| witness.gate.delivery.gaps()),
    );

    // A gate that did not run a check does not clear its failure in another.
    let checks = checks(&weightiest_first);
    for (check, witness) in checks
        .iter()
        .filter(|(check, _)| check.status == CheckStatus::Failed)
    {
        let is_of_check =
            |finding: &&Finding| finding.kind == Kind::Check && finding.rule == check.name.as_str();
        let mut blockers = witness.gate.delivery.blockers().filter(is_of_check);
        if witness.is_exact {
            findings.extend(blockers);
        } else if blockers.next().is_some() {
            is_whole = false;
            gaps.insert(format!(
                "check {} failed on other content, and has not run on this",
                check.name
            ));
        }
    }
    let mut seen = BTreeSet::new();
    findings.retain(|finding| seen.insert(finding.id));
    findings.sort_by_key(|finding| finding.tier);

    let verdict = match chief.map(|chief| chief.gate.delivery.verdict) {
        _ if findings.iter().any(|finding| finding.tier == Tier::Blocker) => Verdict::Blocked,
        Some(Verdict::Pass) if is_whole => Verdict::Pass,
        _ => Verdict::Unverified,
    };
    let (urgent, others): (Vec<&Finding>, Vec<&Finding>) = findings
        .iter()
        .partition(|finding| finding.tier != Tier::Advisory || finding.needs_person);
    let overridden = |witness: &Witness| {
        Some(Override {
            how: witness.gate.overridden.clone()?,
            gate: witness.citation(),
        })
    };
    let exact = chief
        .iter()
        .chain(&weightiest_first)
        .filter(|witness| witness.is_exact);
    let exact = exact.map(|witness| &witness.gate.delivery);
    let cross_checked = exact
        .clone()
        .find(|delivery| !delivery.cross_checks.is_empty());
    Summary {
        subject,
        verdict,
        gate: chief.map(Witness::citation),
        grounds: chief.map(|chief| chief.gate.delivery.summary()),
        for_a_person: urgent.into_iter().cloned().collect(),
        advisories: others.len(),
        gaps: Vec::from_iter(gaps),
        unjudged: Vec::from_iter(unjudged),
        checks: checks.into_iter().map(|(check, _)| check).collect(),
        cross_checks: cross_checked
            .map(|delivery| delivery.cross_checks.clone())
            .unwrap_or_default(),
        claim: exact
            .clone()
            .find_map(|delivery| delivery.account.as_ref()?.claim.clone()),
        hidden,
        marked: others
            .into_iter()
            .filter(|finding| finding.mark.is_some())
            .cloned()
            .collect(),
        overrides: witnesses.iter().filter_map(overridden).collect(),
        accepted_marks: speakers.iter().any(|witness| witness.gate.accepted_marks),
        shares: Vec::new(),
        ungated: Vec::new(),
        prompts: Vec::new(),
        unread: Vec::new(),
    }
}

pub(super) fn weigh_layers(summary: &mut Summary, candidate: &CandidateRow) {
    if candidate.partial {
        summary.doubt(
            Verdict::Unverified,
            "the candidate lacks some of the plan's lanes".to_owned(),
        );
    }
    if candidate.layers.len() < LayerName::ALL.len() {
        summary.doubt(
            Verdict::Unverified,
            "the candidate has not been through all its layers".to_owned(),
        );
    }
    for layer in candidate.layers.iter().filter(|layer| layer.is_fault()) {
        let verdict = if layer.status == LayerStatus::Failed {
            Verdict::Blocked
        } else {
            Verdict::Unverified
        };
        let reason = layer.reason.as_deref().unwrap_or_default();
        summary.doubt(
            verdict,
            format!("the layer {} is {}: {reason}", layer.name, layer.status),
        );
    }
    for finding in candidate.layers.iter().flat_map(|layer| &layer.findings) {
        if finding.mark.is_some() {
            summary.marked.push(finding.clone());
        } else if summary
            .for_a_person
            .iter()
            .all(|listed| listed.id != finding.id)
        {
            summary.for_a_person.push(finding.clone());
        }
    }
}

/// How much a check's result says, least first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Thoroughness {
    Skipped,
    Unrunnable,
    RelatedTests,
    Whole,
}

impl Thoroughness {
    fn of(check: &CheckEvidence) -> Self {
        match check.status {
            CheckStatus::Skipped => Self::Skipped,
            CheckStatus::Unrunnable => Self::Unrunnable,
            _ if check.related_only => Self::RelatedTests,
            CheckStatus::Passed | CheckStatus::Failed => Self::Whole,
        }
    }
}

/// For each check, its most thorough run on this content, or else its weightiest on any other.
fn checks<'a>(weightiest_first: &[&'a Witness]) -> Vec<(CheckEvidence, &'a Witness)> {
    let mut checks = BTreeMap::<_, (CheckEvidence, _)>::new();
    for witness in weightiest_first {
        for check in &witness.gate.delivery.checks.checks {
            let has_run = check.status != CheckStatus::Skipped;
            let evidence = CheckEvidence {
                name: check.name.clone(),
                status: check.status,
                exact: has_run && witness.is_exact,
                related_only: has_run && witness.gate.partial_checks.contains(&check.name),
                flaky: check.flaky,
                detail: check.error.clone().or(check.detail.clone()),
                gate: witness.citation(),
            };
            let says_more = |known: Thoroughness| {
                Thoroughness::of(&evidence) > known
                    && (witness.is_exact || known == Thoroughness::Skipped)
            };
            let known = checks.get(&check.name);
            if known.is_none_or(|(known, _)| says_more(Thoroughness::of(known))) {
                checks.insert(&check.name, (evidence, *witness));
            }
        }
    }
    checks.into_values().collect()
}
