//! How a run closes: the engine names the closure, the host settles, and one envelope follows.

use lanelog_events::{
    ApprovalResolved, Body, CONTRACT, CancelRequested, CheckName, CheckResult, Checks,
    ChecksOverall, Closed, Closure, CommandRefused, Deliverable, Digest, Envelope, Passage,
    Resolution, Settled, Stage, Task, TextRef, TextsPurged, Verdict, Witness, WitnessStatus,
    WitnessedCheck,
};

use super::worktree::failed_to_be_made;
use super::{Next, Run};

const EXIT_REFUSED: u8 = 1;
const EXIT_AT_APPROVAL: u8 = 2;
const EXIT_AT_QUESTION: u8 = 3;
const EXIT_ERROR: u8 = 4;
const EXIT_OUT_OF_BUDGET: u8 = 5;
const EXIT_INTERRUPTED: u8 = 130;

impl Run {
    /// What stands behind its newest verdict, for the files of this tree.
    pub(super) fn summary(&self, tree: Option<Digest>) -> Option<String> {
        let (_, delivery) = self.delivery.as_ref()?;
        let summary = &delivery.account.as_ref()?.summary;
        Some(if tree.is_none_or(|tree| tree == delivery.tree) {
            summary.clone()
        } else {
            format!("{summary}; files have changed since")
        })
    }

    /// Why the witness for this tree is only provisional.
    pub(super) fn doubt(&self, tree: Option<Digest>) -> Option<String> {
        let has_passed = self
            .delivery
            .as_ref()
            .is_some_and(|(_, delivery)| delivery.verdict == Verdict::Pass);
        let lack = self.lack().filter(|_| has_passed);
        lack.or_else(|| self.plain_doubt(tree).map(str::to_owned))
            .or_else(|| self.environment_doubt.clone())
    }

    fn plain_doubt(&self, tree: Option<Digest>) -> Option<&'static str> {
        match self.delivery.as_ref().map(|(_, delivery)| delivery) {
            None => Some("no gate has run"),
            Some(delivery) if delivery.verdict != Verdict::Pass => Some("the gate did not pass"),
            Some(delivery)
                if matches!(
                    delivery.checks.overall,
                    ChecksOverall::NotConfigured | ChecksOverall::Skipped
                ) =>
            {
                Some("no check ran")
            }
            Some(_) if !self.terms.confined => Some("the checks ran without a sandbox"),
            Some(delivery) if Some(delivery.tree) != tree => {
                Some("the files are not exactly those that the checks saw")
            }
            Some(_)
                if self.terms.workplace.berth.is_some()
                    && self.terms.settings.sandbox.read_checkout =>
            {
                Some("`sandbox.read_checkout` lets the checks read the code in your checkout")
            }
            Some(_) if !self.undelivered.is_empty() => {
                Some("the checks saw files of the agent's that git ignores")
            }
            Some(_) => None,
        }
    }
}

impl Next<'_> {
    fn settle(&mut self, closure: Closure, reason: Option<String>, exit_code: u8) {
        if let Some(approval_id) = self
            .run
            .approval
            .as_ref()
            .map(|approval| approval.id)
            .filter(|_| closure != Closure::WaitingForInput)
        {
            let withdrawn = ApprovalResolved {
                approval_id,
                decision: Resolution::Withdrawn,
                actor: None,
                policy: None,
                is_override: false,
            };
            self.decide(Body::ApprovalResolved(withdrawn));
        }
        self.ask(Task::Settle {
            closure,
            reason,
            exit_code,
        });
    }

    pub(super) fn succeed(&mut self, reason: Option<String>) {
        self.settle(Closure::Success, reason, 0);
    }

    pub(super) fn end(&mut self, closure: Closure, reason: &str) {
        self.settle(
            closure,
            Some(reason.to_owned()),
            if closure == Closure::Error {
                EXIT_ERROR
            } else {
                EXIT_REFUSED
            },
        );
    }

    pub(super) fn run_out(&mut self, reason: &str) {
        self.settle(
            Closure::Cancelled,
            Some(reason.to_owned()),
            EXIT_OUT_OF_BUDGET,
        );
    }

    pub(super) fn cancel(&mut self, request: &CancelRequested) -> Result<(), CommandRefused> {
        let is_final = match self.run.task {
            Some(Task::Settle { closure, .. }) => closure != Closure::WaitingForInput,
            _ => false,
        };
        let has_ended = self.run.stage == Stage::Done && !self.may_retry_commit();
        match request.by_signal {
            _ if is_final || has_ended => {
                return Err(self.wrong_stage("cancel"));
            }
            true => self.settle(
                Closure::Cancelled,
                Some("interrupted by a signal".to_owned()),
                EXIT_INTERRUPTED,
            ),
            false => self.end(
                Closure::Cancelled,
                &format!("cancelled by {}", request.actor),
            ),
        }
        Ok(())
    }

    /// The client has nobody to ask, or nothing more to say.
    /// Closing what is closed gives no second envelope.
    pub(super) fn halt(&mut self) -> Result<(), CommandRefused> {
        let waiting = |what: &str| Some(format!("{what} is unanswered"));
        match self.run.stage {
            _ if self.run.result.is_some() || self.run.is_settling() => {}
            Stage::Idle => self.end(Closure::Cancelled, "closed before any request"),
            Stage::AwaitingApproval => self.settle(
                Closure::WaitingForInput,
                waiting("an approval"),
                EXIT_AT_APPROVAL,
            ),
            Stage::AwaitingInput => self.settle(
                Closure::WaitingForInput,
                waiting("a question"),
                EXIT_AT_QUESTION,
            ),
            Stage::Working | Stage::Verifying | Stage::Done => {
                return Err(self.wrong_stage("close"));
            }
        }
        Ok(())
    }

    pub(super) fn close(
        &mut self,
        settled: &Settled,
        closure: Closure,
        reason: Option<String>,
        exit_code: u8,
    ) {
        let (closure, reason, exit_code) = match &settled.failure {
            Some(failure) if closure == Closure::Success => (
                Closure::Error,
                Some(format!("approved, but not delivered: {failure}")),
                EXIT_ERROR,
            ),
            _ => (closure, reason, exit_code),
        };
        let can_be_resumed = closure == Closure::Error && self.run.offers_retry();
        let reason = match reason {
            Some(reason) if can_be_resumed => Some(self.with_way_to_retry(&reason)),
            reason => reason,
        };
        if closure != Closure::WaitingForInput {
            self.enter(Stage::Done);
            // The run needed its prompts until now, whatever the configuration says of keeping
            // them.
            let brief = self
                .run
                .assignment
                .iter()
                .flat_map(|assignment| &assignment.brief)
                .filter(|_| {
                    !self.run.terms.settings.record_prompts && self.run.terms.lane.is_none()
                });
            let texts: Vec<TextRef> = brief.filter_map(Passage::text).collect();
            if !texts.is_empty() && !can_be_resumed {
                self.decisions
                    .push(Body::TextsPurged(TextsPurged { texts }));
            }
        }
        let run = &self.run;
        let doubt = self.run.doubt(settled.tree);
        let delivery = run.delivery.as_ref().map(|(_, delivery)| delivery);
        let result = Box::new(Envelope {
            contract: CONTRACT,
            session: self.scene.input.session,
            stage: run.stage,
            closure,
            reason,
            rounds: run.round(),
            deliverable: Deliverable {
                summary: run.last_words.clone(),
                files: settled.files.clone(),
                commit: settled.commit.clone(),
                branch: run
                    .terms
                    .workplace
                    .berth
                    .as_ref()
                    .filter(|_| !failed_to_be_made(run, closure))
                    .map(|berth| berth.branch.clone()),
            },
            findings: delivery
                .map(|delivery| delivery.findings.clone())
                .unwrap_or_default(),
            approval: run.approval.clone(),
            question: run.question.clone(),
            witness: Witness {
                status: if doubt.is_none() {
                    WitnessStatus::SandboxReproduced
                } else {
                    WitnessStatus::Provisional
                },
                reason: doubt,
                checks: witnessed(delivery.map(|delivery| &delivery.checks), |_, _, text| {
                    format!("{}/{}", settled.texts, text.0)
                }),
                log_head: settled.log_head,
                summary: delivery
                    .zip(run.summary(settled.tree))
                    .map(|(delivery, summary)| format!("{}: {summary}", delivery.verdict)),
            },
            usage: run.usage(self.scene.input.at),
            exit_code,
        });
        self.decide(Body::Closed(Closed { result }));
    }
}

/// `locate` names the file that holds a check's output, from its place in the list, its name and
/// its text.
pub(super) fn witnessed(
    checks: Option<&Checks>,
    locate: impl Fn(usize, &CheckName, TextRef) -> String,
) -> Checks<WitnessedCheck> {
    let Some(Checks {
        overall,
        checks,
        error,
    }) = checks.cloned()
    else {
        return Checks {
            overall: ChecksOverall::Skipped,
            checks: Vec::new(),
            error: None,
        };
    };
    let check = |(
        index,
        CheckResult {
            name,
            command,
            status,
            exit_code,
            duration_ms,
            output,
            error,
            ..
        },
    )| {
        WitnessedCheck {
            output,
            output_path: output.map(|text| locate(index, &name, text)),
            name,
            command,
            status,
            exit_code,
            duration_ms,

            error,
        }
    };
    Checks {
        overall,
        checks: checks.into_iter().enumerate().map(check).collect(),
        error,
    }
}
