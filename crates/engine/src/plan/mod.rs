//! Plans: revisions, which lanes run when, the candidate's layers, and the merge.

mod candidate;
pub mod clean_run;
mod fold;
mod merge;
mod overlap;
pub(crate) mod registry;
pub(crate) mod revision;
mod schedule;
mod state;

use lanelog_events::{
    Body, CommandRefused, Digest, Outlook, RefusalCode, RunDismissed, Seq, SessionId,
};
pub use schedule::{halt, notification, order};
pub use state::{Candidate, Lane, Plan};

use crate::Scene;

/// A plan that has taken in an input, and the decisions so far. Each is folded as it is made.
struct Next {
    plan: Plan,
    seq: Seq,
    decisions: Vec<Body>,
}

impl Next {
    fn new(plan: Plan, seq: Seq) -> Self {
        Self {
            plan,
            seq,
            decisions: Vec::new(),
        }
    }

    fn decide(&mut self, decision: Body) {
        let ends_candidate = matches!(
            decision,
            Body::CandidateRequested(_)
                | Body::LaneDefined(_)
                | Body::LaneRemoved(_)
                | Body::PlanMerged(_)
        );
        // A repair that is under way or waits for a person would have nothing left to mend.
        if let Some(session) = self
            .plan
            .candidate
            .as_ref()
            .and_then(|candidate| candidate.repair)
            .filter(|_| ends_candidate)
        {
            self.decisions
                .push(Body::RunDismissed(RunDismissed { session }));
        }
        self.plan.apply(&decision, self.seq);
        self.decisions.push(decision);
    }

    fn new_session(&self, purpose: &str) -> SessionId {
        SessionId::from_digest(&Digest::of_value(&(&self.plan.id, self.seq, purpose)))
    }
}

fn refuse<T>(
    code: RefusalCode,
    message: impl ToString,
    hint: impl ToString,
) -> Result<T, CommandRefused> {
    Err(CommandRefused {
        code,
        message: message.to_string(),
        hint: hint.to_string(),
    })
}

/// Whether anything would follow from this outlook. The conductor records only those that matter.
pub fn has_work(plan: &Plan, outlook: &Outlook) -> bool {
    let mut next = Next::new(plan.clone(), Seq::END);
    next.conduct(outlook);
    !next.decisions.is_empty()
}

pub(crate) fn decide(scene: &Scene) -> Vec<Body> {
    let plan = match (&scene.session.plan, &scene.input.body) {
        (
            _,
            Body::ModelCallStarted(_)
            | Body::ModelCallFinished(_)
            | Body::ToolCallStarted(_)
            | Body::ToolCallFinished(_),
        ) => return Vec::new(),
        (Some(plan), _) => Plan::clone(plan),
        (None, Body::PlanProposed(proposed)) => Plan::new(&proposed.plan),
        (None, _) => return Vec::new(),
    };
    let mut next = Next::new(plan, scene.input.seq);
    let taken = match &scene.input.body {
        Body::PlanProposed(proposed) => next.propose(proposed),
        Body::ApprovalAnswered(answer) => next.answer(answer),
        Body::RepairRequested(_) => next.open_repair(),
        Body::MergeRequested(request) => next.merge(request),
        Body::VerifyRequested(request) => next.verify(request),
        observation => {
            match observation {
                Body::OutlookObserved(outlook) => next.conduct(outlook),
                Body::LaneBroke(broke) => next.fail(broke),
                Body::LayerObserved(observed) => next.score(observed, scene),
                Body::RepairEnded(ended) => next.end_repair(ended),
                _ => {}
            }
            Ok(())
        }
    };
    taken.map_or_else(
        |refused| vec![Body::CommandRefused(refused)],
        |()| next.decisions,
    )
}
