//! The gate at the end of each round.

use lanelog_events::{
    Audience, Body, CallSite, CheckMode, ChecksOverall, EffectRequested, GateRequest, Need,
    Operation, Passage, Rules, SandboxRunFinished, SandboxRunStarted, Scope, SettingsOrigin, Stage,
    Surface, Task, Verdict, VerificationVerdict,
};

use super::Next;
use crate::conversation::unsettled;
use crate::gate::{Progress, Step, check_outcome};

impl Next<'_> {
    pub(super) fn open_gate(&mut self, again: bool) {
        let (Some(pin), terms) = (self.run.pin.clone(), &self.run.terms) else {
            return;
        };
        let request = GateRequest {
            actor: terms.actor.clone(),
            audience: Audience::Conversation,
            call_site: CallSite::Final,
            scope: Scope::Conversation(pin),
            checks: CheckMode::Due,
            fresh: false,
            confined: terms.confined,
            owned: terms
                .lane
                .as_ref()
                .map(|lane| [&lane.owns[..], &lane.shared].concat()),
            settings: terms.settings.clone(),
            origin: SettingsOrigin::Run,
            skip_reason: None,
            claim: None,
            snapshot: self.run.snapshot.clone(),
            strict: false,
            is_prepared: terms.workplace.berth.is_some() && self.run.rules >= Rules::REAL_PROJECTS,
        };
        let mut step = Step::open(self.scene, &request);
        step.advance();
        self.enter(Stage::Verifying);
        self.ask(Task::Gate { again });
        self.decide(Body::GateOpened(request));
        self.decisions.extend(step.decisions);
    }

    /// Takes in an observation that the gate asked for.
    pub(super) fn verify(&mut self) {
        let (Some(mut step), confined) = (Step::observe(self.scene), self.run.terms.confined)
        else {
            return;
        };
        if let Body::CheckFinished(run) = &self.scene.input.body {
            let check = run.name.clone();
            let status = check_outcome(run);
            let duration_ms = run.duration_ms;
            self.decide(Body::SandboxRunFinished(SandboxRunFinished {
                check,
                confined,
                status,
                duration_ms,
            }));
        }
        let progress = step.advance();
        let asked = (step.gate.asked, step.gate.asked_at);
        for decision in std::mem::take(&mut step.decisions) {
            let started = match &decision {
                Body::EffectRequested(EffectRequested {
                    need: Need::Check(need),
                }) => Some(SandboxRunStarted {
                    check: need.name.clone(),
                    confined,
                }),
                _ => None,
            };
            self.decisions.extend(
                [decision]
                    .into_iter()
                    .chain(started.map(Body::SandboxRunStarted)),
            );
        }
        if let Progress::Concluded {
            delivery,
            mut memory,
        } = progress
        {
            let verdict = delivery.verdict;
            let round = self.run.round();
            let message = delivery.message.clone();
            let has_had_its_say = self.run.has_hidden_failure
                && delivery
                    .blockers()
                    .all(|finding| finding.surface == Surface::HiddenFailures);
            let has_rounds_left = self
                .run
                .assignment
                .as_ref()
                .is_some_and(|assignment| round < assignment.last_round)
// To retry a commit starts no agent.
&& !self.run.owes_commit;
            // No work of the agent's can make a check run that cannot.
            let goes_back = verdict == Verdict::Blocked
                && has_rounds_left
                && !has_had_its_say
                && delivery.checks.overall != ChecksOverall::Unrunnable;
            memory
                .told
                .extend(delivery.said.iter().filter(|_| goes_back));
            self.record_evidence(&delivery.checks, asked);
            // Nobody else begins in a run's own worktree.
            let unsettled = unsettled::after_gate(self.scene, &step.gate, &delivery)
                .filter(|_| self.run.terms.workplace.berth.is_none());
            self.decide(Body::Delivered(delivery));
            self.decisions.extend(unsettled);
            self.decisions
                .extend(crate::conversation::remember(self.scene, memory));
            self.decide(Body::VerificationVerdict(VerificationVerdict {
                verdict,
                round,
            }));
            let mut news = Vec::new();
            if goes_back {
                news.push(Passage::Gate(message));
            }
            if goes_back || (verdict == Verdict::Pass && has_rounds_left) {
                news.extend(self.run.undelivered_notice());
            }
            if news.is_empty() {
                self.ask(Task::Diff)
            } else {
                self.next_round(Operation::Revise, news)
            }
        }
    }
}
