//! A run: an agent's turn, the gate, feedback, an approval, and one result.

mod approval;
mod budget;
mod closure;
mod lane;
pub(crate) mod retry;
mod rounds;
mod state;
pub(crate) mod subject;
pub(crate) mod undelivered;
mod verify;
pub(crate) mod worktree;

pub use approval::{Policy, would_approve};
pub(crate) use budget::accounts;
pub use budget::admit;
pub use lane::log_path;
use lanelog_events::{
    Body, Closure, CommandRefused, RefusalCode, SessionEnded, Stage, StageChanged, Task,
    TaskRequested, WorktreePrepared,
};
pub use state::Run;

use crate::Scene;

/// A run that has taken in an input, and the decisions so far. Each is folded as it is made.
struct Next<'a> {
    scene: &'a Scene<'a>,
    run: Run,
    decisions: Vec<Body>,
}

impl Next<'_> {
    fn decide(&mut self, decision: Body) {
        self.run.apply(&decision, self.scene.input);
        self.decisions.push(decision);
    }

    fn enter(&mut self, stage: Stage) {
        if stage != self.run.stage {
            self.decide(Body::StageChanged(StageChanged {
                stage,
                from: self.run.stage,
            }));
        }
    }

    fn ask(&mut self, task: Task) {
        self.decide(Body::TaskRequested(TaskRequested { task }));
    }

    fn require(&self, stage: Stage, action: &str) -> Result<(), CommandRefused> {
        if self.run.stage == stage && self.run.task.is_none() {
            Ok(())
        } else {
            Err(self.wrong_stage(action))
        }
    }

    fn wrong_stage(&self, action: &str) -> CommandRefused {
        let (state, hint) = match self.run.stage {
            Stage::Done => ("has ended", "start another with `lanelog run`"),
            _ if self.run.is_settling() => ("is closing", "`lanelog wait` gives its result"),
            Stage::Idle => ("has no request yet", "submit one first"),
            Stage::Working | Stage::Verifying => ("is at work", "wait for it, or cancel it"),
            Stage::AwaitingApproval => ("waits at an approval", "`lanelog approvals` lists it"),
            Stage::AwaitingInput => (
                "waits for an answer",
                "give one with `lanelog supply-input`",
            ),
        };
        CommandRefused {
            code: RefusalCode::WrongStage,
            message: format!("cannot {action}: this run {state}"),
            hint: hint.to_owned(),
        }
    }

    /// A command that is refused has decided nothing before.
    fn take(&mut self, input: &Body) -> Result<(), CommandRefused> {
        match (input, self.run.task.clone()) {
            (Body::Submitted(submitted), _) => self
                .require(Stage::Idle, "submit a request")
                .map(|()| self.begin(submitted))?,
            (Body::InputSupplied(supplied), _) => self
                .require(Stage::AwaitingInput, "supply input")
                .map(|()| self.pass_on(supplied))?,
            (Body::ApprovalAnswered(answer), _) => self.answer(answer)?,
            (Body::CancelRequested(request), _) => self.cancel(request)?,
            (Body::CloseRequested(_), _) => self.halt()?,
            (Body::ResumeRequested(_), Some(task)) if self.run.is_interrupted => self.take_up(task),
            (Body::ResumeRequested(_), None) if self.may_retry_commit() => self.retry_commit(),
            (Body::ResumeRequested(_), _) => return Err(self.wrong_stage("resume")),
            (
                Body::Settled(settled),
                Some(Task::Settle {
                    closure,
                    reason,
                    exit_code,
                }),
            ) => self.close(settled, closure, reason, exit_code),
            (
                Body::WorktreePrepared(WorktreePrepared {
                    failure: Some(failure),
                    ..
                }),
                None,
            ) if self.run.stage == Stage::Idle => self.end(Closure::Error, failure),
            (_, None | Some(Task::Settle { .. })) => {}
            (Body::HostFailed(failure), _) => self.end(Closure::Error, &failure.reason),
            (Body::ModelCallFinished(_) | Body::TimerFired(_), _) => self.mind_budgets(),
            (Body::AgentFinished(finished), Some(Task::Agent(assignment))) => {
                self.after_agent(finished, assignment)
            }
            (Body::ArtifactObserved(artifact), Some(Task::Diff)) => self.after_diff(artifact),
            (_, Some(Task::Gate { .. })) => self.verify(),
            _ => {}
        }
        Ok(())
    }

    /// Only the task that was cut off is done again, so no finished round is repeated.
    fn take_up(&mut self, task: Task) {
        match task {
            Task::Agent(assignment) => self.assign(self.continued(assignment)),
            Task::Gate { again } => self.open_gate(again),
            task => self.ask(task),
        }
    }
}

pub(crate) fn decide(scene: &Scene) -> Vec<Body> {
    if let Body::RunRequested(terms) = &scene.input.body {
        let refusal = admit(&terms.agent, &terms.budgets).err();
        return refusal
            .map(|refused| {
                vec![
                    Body::CommandRefused(refused),
                    Body::SessionEnded(SessionEnded {}),
                ]
            })
            .unwrap_or_default();
    }
    let Some(run) = &scene.session.run else {
        return Vec::new();
    };
    let mut next = Next {
        scene,
        run: Run::clone(run),
        decisions: Vec::new(),
    };
    next.run.apply(&scene.input.body, scene.input);
    next.take(&scene.input.body)
        .map(|()| next.report_lane())
        .map_or_else(
            |refused| vec![Body::CommandRefused(refused)],
            |()| next.decisions,
        )
}
