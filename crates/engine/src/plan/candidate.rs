//! Scores a candidate's layers, and has a failed one repaired.

use std::collections::BTreeSet;

use lanelog_events::veil::id_of;
use lanelog_events::{
    Body, CandidateRequested, ChecksOverall, CommandRefused, Conflict, Finding, Freshness, Kind,
    Layer, LayerConcluded, LayerName, LayerObserved, LayerSeen, LayerStatus, RefusalCode, Remark,
    RepairEnded, RepairOpened, Sighting, SightingsUpdated, SourceName, Surface, Tier, Verdict,
    text,
};

use super::{Candidate, Next, clean_run, refuse};
use crate::Scene;

fn describe(conflict: &Conflict) -> String {
    let files = text::sample(&conflict.files, 8);
    match &conflict.lanes[..] {
        [] => format!("a conflict stands in {files}"),
        lanes => format!("the lanes {} conflict in {files}", text::list(lanes)),
    }
}

fn advisory(remark: &Remark) -> Finding {
    Finding {
        id: id_of(remark),
        tier: Tier::Advisory,
        kind: Kind::Lint,
        sources: vec![SourceName::new(LayerName::Reader.word())],
        rule: "weak-test".to_owned(),
        path: remark.path.clone(),
        line: remark.line,
        freshness: Freshness::Unchecked,
        message: remark.message.clone(),
        surface: Surface::Lint,
        commit: None,
        mark: None,
        needs_person: false,
    }
}

/// Lets `mark` find the reader's findings.
fn remember(findings: &[Finding], scene: &Scene) -> Body {
    let sighting = |finding: &Finding| Sighting {
        id: finding.id,
        kind: finding.kind,
        rule: finding.rule.clone(),
        test: None,
        path: finding.path.clone(),
        content: Vec::new(),
        context: 0,
        blocks: false,
        binding: false,
        exit_code: None,
        new_since: None,
        needs_person: false,
    };
    let earlier = scene
        .worktree
        .sightings()
        .iter()
        .filter(|known| findings.iter().all(|finding| finding.id != known.id));
    Body::SightingsUpdated(SightingsUpdated {
        worktree: scene.session.worktree.clone(),
        sightings: findings
            .iter()
            .map(sighting)
            .chain(earlier.cloned())
            .collect(),
    })
}

impl Next {
    pub(super) fn score(&mut self, observed: &LayerObserved, scene: &Scene) {
        let LayerObserved {
            name,
            candidate,
            seen,
            output,
            branch,
        } = observed;
        if !self
            .plan
            .candidate
            .as_ref()
            .is_some_and(|known| known.asked == *candidate && known.next_layer() == Some(*name))
        {
            return;
        }
        let mut layer = Layer {
            name: *name,
            status: LayerStatus::Passed,
            reason: None,
            delivery: None,
            output: *output,
            findings: Vec::new(),
        };
        let mut built = None;
        let mut conflicted = BTreeSet::new();
        let because = |status, reason: &str| (status, Some(reason.to_owned()));
        (layer.status, layer.reason) = match seen {
            LayerSeen::Nothing(reason) => because(LayerStatus::Skipped, reason),
            LayerSeen::Unrunnable(reason) => because(LayerStatus::Unrunnable, reason),
            LayerSeen::Built {
                commit,
                conflicts,
                regenerate,
            } => {
                built = Some(commit.clone());
                conflicted.extend(conflicts.iter().flat_map(|conflict| conflict.files.clone()));
                let faults = Vec::from_iter(
                    conflicts.iter().map(describe).chain(
                        regenerate
                            .iter()
                            .map(|(command, ending)| format!("`{command}` {ending}")),
                    ),
                );
                if faults.is_empty() {
                    (LayerStatus::Passed, None)
                } else {
                    because(LayerStatus::Failed, &faults.join("; "))
                }
            }
            LayerSeen::Gated {
                delivery,
                verdict,
                checks,
                grounds,
            } => {
                layer.delivery = Some(*delivery);
                match verdict {
                    Verdict::Pass if *checks == ChecksOverall::Passed => {
                        (LayerStatus::Passed, None)
                    }
                    Verdict::Pass => because(
                        LayerStatus::Passed,
                        &format!(
                            "no check ran ({checks}); only secrets, scanners and providers were \
                             judged"
                        ),
                    ),
                    Verdict::Blocked => because(LayerStatus::Failed, &grounds.join("; ")),
                    Verdict::Unverified => because(LayerStatus::Unrunnable, &grounds.join("; ")),
                }
            }
            LayerSeen::CleanRan {
                seed,
                start,
                expectations,
            } => clean_run::score(seed.as_ref(), start.as_ref(), expectations),
            LayerSeen::Read(None) => because(
                LayerStatus::Unrunnable,
                "the reader's answer could not be read, so nothing is known of the tests",
            ),
            LayerSeen::Read(Some(remarks)) => {
                let mut ids = BTreeSet::new();
                layer.findings = remarks
                    .iter()
                    .map(advisory)
                    .filter(|finding| ids.insert(finding.id))
                    .collect();
                (
                    LayerStatus::Passed,
                    (!remarks.is_empty()).then(|| text::count(layer.findings.len(), "advisory")),
                )
            }
        };
        if !layer.findings.is_empty() {
            self.decisions.push(remember(&layer.findings, scene));
        }
        let is_unbuilt = *name == LayerName::Construction && layer.status != LayerStatus::Passed;
        self.decide(Body::LayerConcluded(LayerConcluded {
            plan: self.plan.id.clone(),
            layer,
            commit: built,
            conflicted: Vec::from_iter(conflicted),
            branch: branch.clone(),
        }));
        for name in LayerName::ALL[1..].iter().copied().filter(|_| is_unbuilt) {
            let reason = Some("there is no merged tree".to_owned());
            self.decide(Body::LayerConcluded(LayerConcluded {
                plan: self.plan.id.clone(),
                layer: Layer {
                    name,
                    status: LayerStatus::Skipped,
                    reason,
                    delivery: None,
                    output: None,
                    findings: Vec::new(),
                },
                commit: None,
                conflicted: Vec::new(),
                branch: None,
            }));
        }
    }

    /// The candidate of this revision, once all of its layers are in.
    pub(super) fn finished_candidate(&self) -> Result<Candidate, CommandRefused> {
        match self.plan.candidate.as_ref().filter(|candidate| {
            candidate.next_layer().is_none() && candidate.request.revision == self.plan.revision
        }) {
            Some(candidate) => Ok(candidate.clone()),
            None => refuse(
                RefusalCode::CandidateUnfit,
                format!("the plan `{}` has no candidate", self.plan.id),
                "`lanelog conduct` builds one once all lanes are completed, and with --partial \
                 from those that are",
            ),
        }
    }

    /// A repair that is under way is carried on.
    /// A candidate that the host could not even build is built again.
    pub(super) fn open_repair(&mut self) -> Result<(), CommandRefused> {
        let candidate = self.finished_candidate()?;
        if candidate.faults().next().is_none() {
            return refuse(
                RefusalCode::CandidateUnfit,
                "the candidate has not failed",
                format!("`lanelog plan merge {}` brings it in", self.plan.id),
            );
        }
        self.decide(match candidate.commit {
            Some(_) => Body::RepairOpened(RepairOpened {
                session: candidate.repair.unwrap_or(self.new_session("repair")),
            }),
            None => Body::CandidateRequested(candidate.request),
        });
        Ok(())
    }

    pub(super) fn end_repair(&mut self, ended: &RepairEnded) {
        let candidate =
            self.plan.candidate.clone().filter(|candidate| {
                candidate.repair == Some(ended.session) && ended.commit.is_some()
            });
        if let Some(Candidate {
            request,
            conflicted,
            ..
        }) = candidate
        {
            self.plan.candidate = None;
            self.decide(Body::CandidateRequested(CandidateRequested {
                merged: ended.commit.clone(),
                conflicted,
                ..request
            }));
        }
    }
}
