//! Only the very commit that was verified is brought into a branch.

use lanelog_events::{
    Body, CandidateRequested, CommandRefused, LayerName, MergeAllowed, MergeRequested, Oid,
    PlanMerged, RefusalCode, VerifyRequested, text,
};

use super::{Candidate, Next, refuse};
use crate::admin::person_only;

impl Candidate {
    /// Conflict markers are never merged, forced or not.
    fn is_built(&self) -> bool {
        self.faults()
            .all(|layer| layer.name != LayerName::Construction)
    }

    /// What is built keeps its repairs.
    fn again_on(self, head: &Oid) -> Body {
        let (merged, conflicted) = if self.is_built() {
            (self.commit, Vec::new())
        } else {
            (self.request.merged, self.request.conflicted)
        };
        Body::CandidateRequested(CandidateRequested {
            base: head.clone(),
            merged,
            conflicted,
            ..self.request
        })
    }

    fn refuse_other_branch(&self) -> Result<(), CommandRefused> {
        refuse(
            RefusalCode::CandidateUnfit,
            format!(
                "this branch lacks {}, which the plan was built on, so commits that are not the \
                 plan's would come along",
                self.request.base.short()
            ),
            "check out the branch that has it; `lanelog plan merge --force` takes those commits \
             too",
        )
    }
}

impl Next {
    pub(super) fn verify(&mut self, request: &VerifyRequested) -> Result<(), CommandRefused> {
        let candidate = self.finished_candidate()?;
        if candidate.is_merged {
            return refuse(
                RefusalCode::CandidateUnfit,
                "the candidate is merged",
                "`lanelog gate --all` judges the branch",
            );
        }
        if !request.has_base {
            return candidate.refuse_other_branch();
        }
        self.decide(candidate.again_on(&request.head));
        Ok(())
    }

    pub(super) fn merge(&mut self, request: &MergeRequested) -> Result<(), CommandRefused> {
        let candidate = self.finished_candidate()?;
        let plan = self.plan.id.clone();
        if request.force {
            person_only(&request.actor, "force a merge")?;
        }
        let fault = candidate.faults().next().cloned();
        let is_built = candidate.is_built();
        let is_forced = request.force && is_built && fault.is_some();
        let has_moved = request.head != candidate.request.base;
        let commit = match (candidate.commit.clone(), &fault) {
            (Some(commit), _) if request.has_candidate => {
                let lanes = candidate
                    .request
                    .lanes
                    .into_iter()
                    .map(|(id, _)| id)
                    .collect();
                if !candidate.is_merged {
                    self.decide(Body::PlanMerged(PlanMerged {
                        plan,
                        commit,
                        lanes,
                    }));
                }
                return Ok(());
            }
            _ if !request.has_base && !request.force => return candidate.refuse_other_branch(),
            (Some(commit), _) if fault.is_none() || is_forced || (has_moved && is_built) => commit,
            _ => {
                let (layer, reason) = fault.map_or((LayerName::Construction, None), |layer| {
                    (layer.name, layer.reason)
                });
                let force = if layer == LayerName::Construction {
                    ""
                } else {
                    ", and --force merges it as it is"
                };
                let message = format!(
                    "the candidate has failed at {layer}: {}",
                    reason.unwrap_or_default()
                );
                return refuse(
                    RefusalCode::CandidateUnfit,
                    message,
                    format!(
                        "`lanelog plan repair {plan}` gives it to an agent, `lanelog plan verify \
                         {plan}` tries it again{force}"
                    ),
                );
            }
        };
        if !request.dirty.is_empty() {
            return refuse(
                RefusalCode::CandidateUnfit,
                format!("the checkout is dirty: {}", text::sample(&request.dirty, 3)),
                "commit those files first, or `git stash -u` them",
            );
        }
        self.decide(if has_moved {
            candidate.again_on(&request.head)
        } else {
            Body::MergeAllowed(MergeAllowed {
                commit,
                is_override: is_forced,
            })
        });
        Ok(())
    }
}
