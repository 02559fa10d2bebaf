//! Approvals: who may answer, what a policy answers by itself, and when one lapses.

use std::collections::BTreeMap;

use lanelog_events::{
    ActorKind, Answer, Approval, ApprovalAnswered, ApprovalId, ApprovalPolicy, ApprovalRequested,
    ApprovalResolved, ApprovalRule, Artifact, Body, Closure, CommandRefused, Delivery, Digest,
    Operation, Passage, RefusalCode, Resolution, Stage, Verdict,
};

use super::{Next, Run};
use crate::PathMatcher;

/// The named approval policies that a person has written down, outside any repository.
#[derive(Default)]
pub struct Policy {
    /// For a run that names none.
    pub default: Option<String>,
    pub rules: BTreeMap<String, ApprovalRule>,
}

impl Policy {
    pub const BUILT_IN: [&str; 3] = ["human", "caller", "on-green"];

    /// `None` if there is none of that name.
    pub fn approval(&self, asked: Option<&str>) -> Option<ApprovalPolicy> {
        let name = asked.or(self.default.as_deref()).unwrap_or("human");
        let rule = match name {
            "human" => return Some(ApprovalPolicy::Human),
            "caller" => return Some(ApprovalPolicy::Caller),
            "on-green" => ApprovalRule::default(),
            _ => self.rules.get(name)?.clone(),
        };
        Some(ApprovalPolicy::Named {
            name: name.to_owned(),
            rule,
        })
    }
}

/// Whether a policy approves this artifact by itself.
pub fn would_approve(policy: &ApprovalPolicy, run: &Run, artifact: &Artifact) -> bool {
    let ApprovalPolicy::Named { rule, .. } = policy else {
        return false;
    };
    let allowed = PathMatcher::of(&rule.paths);
    let excepted = PathMatcher::of(&rule.except);
    run.delivery.as_ref().is_some_and(|(_, delivery)| {
        let is_for_person =
            run.terms.settings.asks_person && delivery.for_a_person().next().is_some();
        delivery.verdict == Verdict::Pass && delivery.tree == artifact.tree && !is_for_person
    }) && artifact.undone.is_empty()
        && (run.terms.lane.is_none() || run.would_commit_some(artifact))
        && artifact
            .files
            .iter()
            .all(|path| allowed.admits(path) && !excepted.matches(path))
        && rule
            .max_files
            .is_none_or(|most| artifact.files.len() <= most as usize)
        && (!rule.reproduced || run.doubt(Some(artifact.tree)).is_none())
}

impl Next<'_> {
    pub(super) fn seek_approval(&mut self, artifact: &Artifact) {
        let Some((seq, Delivery { verdict, tree, .. })) = self.run.delivery else {
            return;
        };
        // A check that rewrites files, as a formatter does, has left some that no gate has seen.
        if artifact.tree != tree && !self.run.was_gated_again {
            return self.open_gate(true);
        }
        // A pass says nothing of files that have changed since.
        let verdict = if artifact.tree != tree && verdict == Verdict::Pass {
            Verdict::Unverified
        } else {
            verdict
        };
        let terms = &self.run.terms;
        let input = self.scene.input;
        let mut answerable_by = vec![ActorKind::Human];
        if terms.approval == ApprovalPolicy::Caller {
            answerable_by.extend(
                [ActorKind::Caller]
                    .into_iter()
                    .chain((terms.actor.kind == ActorKind::Agent).then_some(ActorKind::Agent)),
            );
        }
        let id = ApprovalId::from_digest(&Digest::of_value(&(input.session, input.seq)));
        let approval = Approval {
            id,
            artifact: artifact.clone(),
            decisions: Answer::ALL.to_vec(),
            answerable_by,
            verdict: Some(verdict),
            delivery: Some(seq),
            summary: self.run.summary(Some(artifact.tree)),
        };
        let policy = would_approve(&terms.approval, &self.run, artifact)
            .then(|| terms.approval.name().to_owned());
        self.enter(Stage::AwaitingApproval);
        self.decide(Body::ApprovalRequested(ApprovalRequested { approval }));
        if policy.is_some() {
            self.decide(Body::ApprovalResolved(ApprovalResolved {
                approval_id: id,
                decision: Resolution::Approve,
                actor: None,
                policy,
                is_override: false,
            }));
            self.succeed(None);
        }
    }

    pub(super) fn answer(&mut self, answer: &ApprovalAnswered) -> Result<(), CommandRefused> {
        let approval = self.answerable(answer)?;
        let decision = match answer.decision {
            Answer::Approve if answer.tree != approval.artifact.tree => Resolution::Lapsed,
            Answer::Approve => Resolution::Approve,
            Answer::Reject => Resolution::Reject,
            Answer::Revise => Resolution::Revise,
        };
        let actor = &answer.actor;
        let verdict = approval.verdict.unwrap_or(Verdict::Unverified);
        let is_override = decision == Resolution::Approve && verdict != Verdict::Pass;
        self.decide(Body::ApprovalResolved(ApprovalResolved {
            approval_id: approval.id,
            decision,
            actor: Some(actor.clone()),
            policy: None,
            is_override,
        }));
        match decision {
            Resolution::Approve => self.succeed(
                is_override
                    .then(|| format!("approved by {actor} although the verdict is {verdict}")),
            ),
            Resolution::Reject => self.end(Closure::Refused, &format!("rejected by {actor}")),
            Resolution::Revise => {
                let standing = self
                    .run
                    .delivery
                    .as_ref()
                    .filter(|_| verdict != Verdict::Pass)
                    .map(|(_, delivery)| Passage::Gate(delivery.message.clone()));
                self.next_round(
                    Operation::Revise,
                    answer
                        .feedback
                        .map(Passage::Revision)
                        .into_iter()
                        .chain(standing)
                        .collect(),
                );
            }
            Resolution::Lapsed | Resolution::Withdrawn => self.open_gate(false),
        }
        Ok(())
    }

    /// The open approval, if this is an answer to it that may be given.
    fn answerable(&self, answer: &ApprovalAnswered) -> Result<Approval, CommandRefused> {
        let refuse = |code, message: String, hint: &str| {
            Err(CommandRefused {
                code,
                message,
                hint: hint.to_owned(),
            })
        };
        let name = &answer.approval_id;
        let policy = self.run.terms.approval.name();
        let is_meant = |id: &ApprovalId| !name.is_empty() && id.to_string().starts_with(name);
        let Some(approval) = self
            .run
            .approval
            .as_ref()
            .filter(|approval| is_meant(&approval.id))
        else {
            if self.run.resolved.iter().any(is_meant) {
                return refuse(
                    RefusalCode::ApprovalClosed,
                    format!("approval {name} is no longer open"),
                    "`lanelog status` says where the run stands",
                );
            }
            self.require(Stage::AwaitingApproval, "answer an approval")?;
            return refuse(
                RefusalCode::UnknownApproval,
                format!("this run has no approval `{name}`"),
                "`lanelog approvals` lists the open ones",
            );
        };
        self.require(Stage::AwaitingApproval, "answer an approval")?;
        if !approval.answerable_by.contains(&answer.actor.kind) {
            let hint = "a person answers in their own terminal; a run started with `--approval \
                        caller` takes its caller's answer";
            return refuse(
                RefusalCode::PersonOnly,
                format!(
                    "under the policy `{policy}`, no {} may answer",
                    answer.actor.kind
                ),
                hint,
            );
        }
        if answer.decision == Answer::Revise && answer.feedback.is_none() {
            return refuse(
                RefusalCode::MissingFeedback,
                "a revision needs feedback".to_owned(),
                "say what the agent is to do otherwise",
            );
        }
        Ok(approval.clone())
    }
}
