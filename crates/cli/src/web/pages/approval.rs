//! What a person is told before they answer an approval, and the form for it. Every page that
//! offers Approve uses this, so none leaves a warning out.

use lanelog_events::{Answer, Finding, Verdict, text};
use lanelog_host::Result;
use maud::{Markup, html};
use serde_json::json;

use super::Visit;
use super::forms::{Action, Drops};
use crate::reader::OpenApproval;

const FINDINGS_NAMED: usize = 2;

fn loss(approval: &OpenApproval) -> Option<String> {
    let undone = &approval.artifact.undone;
    let files = text::list(undone);
    (!undone.is_empty()).then(|| format!("Your uncommitted changes to {files} are gone."))
}

fn second_thought(approval: &OpenApproval) -> Option<String> {
    let doubt = match approval.verdict {
        None => Some("An agent wrote this plan, and its lanes will run as it says."),
        Some(Verdict::Blocked) => {
            Some("This work is blocked, and the log will show that you overrode the gate.")
        }
        Some(Verdict::Unverified) => Some(
            "This work could not be verified, and the log will show that you overrode the gate.",
        ),
        Some(Verdict::Pass) => None,
    };
    let doubts = Vec::from_iter(doubt.map(str::to_owned).into_iter().chain(loss(approval)));
    approval
        .calls_for_second_thought()
        .then(|| format!("{} Approve it?", doubts.join(" ")))
}

impl Visit {
    pub(super) fn may_answer(&self, approval: &OpenApproval) -> bool {
        let actor = self.site.actor.filter(|_| !self.is_read_only());
        actor.is_some_and(|actor| approval.answerable_by.contains(&actor))
    }

    /// A gate can pass with a finding that only a person can decide on.
    fn left_to_decide(&self, approval: &OpenApproval) -> Result<Option<String>> {
        let Some(row) = self.reader().queries().newest_delivery(approval.session)? else {
            return Ok(None);
        };
        let event = self.reader().event(row.seq)?;
        let findings = event
            .delivery()
            .into_iter()
            .flat_map(|(_, delivery)| delivery.for_a_person());
        let named = |finding: &Finding| match finding.place() {
            Some(place) => format!("{} at {place}", finding.rule),
            None => finding.rule.clone(),
        };
        let names = Vec::from_iter(findings.map(named));
        let words = format!(
            "For you to decide: {}.",
            text::sample(&names, FINDINGS_NAMED)
        );
        Ok((!names.is_empty()).then_some(words))
    }

    pub(super) fn approval_form(&self, approval: &OpenApproval) -> Result<Markup> {
        let is_override = approval
            .verdict
            .is_some_and(|verdict| verdict != Verdict::Pass);
        let action = |label, done, decision: Answer| Action {
            label,
            done,
            fields: Some(json!({ "decision": decision })),
            drops: (decision != Answer::Revise).then_some(Drops::ItsForm),
            ..Action::default()
        };
        let label = if is_override {
            "Approve anyway"
        } else {
            "Approve"
        };
        let fields = html! {
            (Action {
                question: second_thought(approval),
                is_primary: !is_override,
                ..action(label, "Approved.", Answer::Approve)
            })
            (action("Reject", "Rejected.", Answer::Reject))
            @if approval.decisions.contains(&Answer::Revise) {
                textarea id={ "feedback-" (approval.id) } name="feedback" rows="1" data-draft
                    placeholder="What should the agent change?" aria-label="Feedback for the agent" {}
                (action("Revise", "Sent back to the agent.", Answer::Revise))
            }
        };
        Ok(html! {
            @for warning in loss(approval).iter().chain(&self.left_to_decide(approval)?) {
                p.warning { (warning) }
            }
            @if self.may_answer(approval) {
                (self.form(&format!("/approvals/{}", approval.id), fields))
            } @else if !self.is_read_only() {
                p.muted { "Only a person can answer this: " code { "lanelog approve " (approval.id) } }
            }
        })
    }
}
