//! Only the very commit that was verified is brought into a branch.

use lanelog_events::*;

use super::{Next, refuse};
use crate::admin::person_only;

impl Next {
    pub(super) fn merge(&mut self, request: &MergeRequested) -> Result<(), CommandRefused> {
        let (candidate, plan) = (self.finished_candidate()?, self.plan.id.clone());
        if request.force {
            person_only(&request.actor, "force a merge")?;
        }
        let fault = candidate.faults().next().cloned();
        // Conflict markers are never merged, forced or not.
        let is_built = fault.as_ref().is_none_or(|layer| layer.name != LayerName::Construction);
        let (is_forced, has_moved) =
            (request.force && is_built && fault.is_some(), request.head != candidate.request.base);
        let commit = match (candidate.commit.clone(), &fault) {
            (Some(commit), _) if request.has_candidate => {
                let lanes = candidate.request.lanes.into_iter().map(|(id, _)| id).collect();
                self.decisions.extend((!candidate.is_merged).then_some(Body::PlanMerged(PlanMerged {
                    plan,
                    commit,
                    lanes,
                })));
                return Ok(());
            }
            (Some(commit), _) if fault.is_none() || is_forced || (has_moved && is_built) => commit,
            _ => {
                let (layer, reason) =
                    fault.map_or((LayerName::Construction, None), |layer| (layer.name, layer.reason));
                let force =
                    if layer == LayerName::Construction { "" } else { ", and --force merges it as it is" };
                let message = format!("the candidate has failed at {layer}: {}", reason.unwrap_or_default());
                return refuse(
                    RefusalCode::CandidateUnfit,
                    message,
                    format!("`lanelog plan repair {plan}` gives it to an agent{force}"),
                );
            }
        };
        if !request.dirty.is_empty() {
            return refuse(
                RefusalCode::CandidateUnfit,
                format!("the checkout is dirty: {}", text::sample(&request.dirty, 3)),
                "commit or stash those changes first",
            );
        }
        self.decide(match has_moved {
            false => Body::MergeAllowed(MergeAllowed { commit, is_override: is_forced }),
            true => Body::CandidateRequested(CandidateRequested {
                base: request.head.clone(),
                merged: Some(commit),
                conflicted: Vec::new(),
                ..candidate.request
            }),
        });
        Ok(())
    }
}
