//! What a run remembers.
//! A command leaves no mark on it, since the command may be refused; its decisions do.

use std::collections::BTreeSet;

use lanelog_events::{
    AgentEnding, AgentIdentified, Approval, ApprovalId, Assignment, Body, Budget, Closure,
    Delivery, Envelope, Event, Fact, LaneState, Millis, Pin, Refers, RepoPath, Resolution, Rules,
    RunTerms, RunUsage, Seq, Stage, Surface, Task, TaskRequested, TextRef, Timestamp, Usage,
    WorkSnapshot, refers,
};
use serde::{Deserialize, Serialize};

use super::retry::{ApprovedWork, owes_commit_after};
use super::undelivered::is_undelivered_notice;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub terms: RunTerms,
    pub stage: Stage,
    pub pin: Option<Fact<Pin>>,
    /// What the host has yet to finish, and the input that asked for it.
    pub task: Option<Task>,
    pub task_seq: Seq,
    /// The process that carried the task was found gone, or the task is a lane's and waits for a
    /// conductor.
    pub is_interrupted: bool,
    /// The newest start of the agent.
    pub assignment: Option<Assignment>,
    /// The agent's own id for its conversation, and what that has used, which some agents report as
    /// a running total.
    pub(super) conversation: Option<String>,
    pub conversation_usage: Usage,
    pub(super) usage: Usage,
    pub(super) last_words: String,
    pub question: Option<String>,
    pub approval: Option<Approval>,
    pub(super) resolved: Vec<ApprovalId>,
    /// Until the files are gated again, or the agent goes back to work.
    pub(super) approved: Option<ApprovedWork>,
    /// Its commit has failed, and nobody has given up on it.
    pub(super) owes_commit: bool,
    pub(super) delivery: Option<(Seq, Delivery)>,
    pub(super) was_gated_again: bool,
    pub(super) lane_state: Option<LaneState>,
    /// Some of the agent's files that the checks see, and that no commit can take.
    pub(super) undelivered: Vec<RepoPath>,
    pub(super) was_told_of_undelivered: bool,
    /// Why the checks in its worktree may judge something else.
    #[doc(hidden)]
    pub environment_doubt: Option<String>,
    pub(super) snapshot: Option<WorkSnapshot>,
    /// A gate has found a hidden failure, for which an agent goes back only once.
    pub(super) has_hidden_failure: bool,
    pub(crate) rules: Rules,
    pub(super) warned: BTreeSet<Budget>,
    /// What its agent was told and its approvals showed.
    pub(crate) texts: BTreeSet<TextRef>,
    /// The time worked up to `counted_to`, when the run last did something.
    worked: Millis,
    counted_to: Timestamp,
    /// The result of its newest closure, until it goes on.
    pub result: Option<Envelope>,
}

refers! { Run { terms, pin, approval, delivery, result } }

impl Run {
    pub(crate) fn new(terms: &RunTerms, at: Timestamp, rules: Rules) -> Self {
        Self {
            terms: terms.clone(),
            stage: Stage::Idle,
            pin: None,
            task: None,
            task_seq: Seq(0),
            is_interrupted: false,
            assignment: None,
            conversation: None,
            conversation_usage: Usage::default(),
            usage: Usage::default(),
            last_words: String::new(),
            question: None,
            approval: None,
            resolved: Vec::new(),
            approved: None,
            owes_commit: false,
            delivery: None,
            was_gated_again: false,
            lane_state: None,
            undelivered: Vec::new(),
            was_told_of_undelivered: false,
            environment_doubt: None,
            snapshot: None,
            has_hidden_failure: false,
            rules,
            warned: BTreeSet::new(),
            texts: BTreeSet::new(),
            worked: Millis(0),
            counted_to: at,
            result: None,
        }
    }

    pub fn round(&self) -> u32 {
        self.assignment
            .as_ref()
            .map_or(0, |assignment| assignment.round)
    }

    pub fn is_settling(&self) -> bool {
        matches!(self.task, Some(Task::Settle { .. }))
    }

    pub(super) fn is_on_the_clock(&self) -> bool {
        self.task.is_some() && !self.is_interrupted
    }

    pub(super) fn worked(&self, now: Timestamp) -> Millis {
        Millis(
            self.worked.0
                + if self.is_on_the_clock() {
                    now.since(self.counted_to).0
                } else {
                    0
                },
        )
    }

    pub fn usage(&self, now: Timestamp) -> RunUsage {
        let Usage {
            input_tokens,
            cached_input_tokens,
            cache_write_tokens,
            output_tokens,
            cost_usd,
        } = self.usage;
        RunUsage {
            input_tokens,
            cached_input_tokens,
            cache_write_tokens,
            output_tokens,
            cost_usd,
            wall_ms: self.worked(now),
        }
    }

    /// `event` is the body's own, or its input.
    pub(crate) fn apply(&mut self, body: &Body, event: &Event) {
        // Nobody knows when a killed process died, so the time since it was last heard of is not
        // counted.
        self.is_interrupted |= matches!(body, Body::Interrupted(_));
        self.worked = self.worked(event.at);
        self.counted_to = event.at;
        if matches!(body, Body::TaskRequested(_) | Body::ApprovalRequested(_)) {
            self.texts.extend(body.references().texts);
        }
        match body {
            Body::StageChanged(changed) => {
                self.stage = changed.stage;
                self.task = None;
                self.question = self
                    .question
                    .take()
                    .filter(|_| changed.stage == Stage::AwaitingInput);
            }
            Body::TaskRequested(TaskRequested { task }) => {
                self.take_on(task, event.cause.unwrap_or(event.seq))
            }
            Body::RequestAccepted(submitted) => {
                self.pin = Some(submitted.pin.clone());
                self.snapshot.clone_from(&submitted.snapshot);
            }
            Body::AgentIdentified(AgentIdentified { conversation })
                if self.conversation.as_ref() != Some(conversation) =>
            {
                self.conversation = Some(conversation.clone());
                self.conversation_usage = Usage::default();
            }
            Body::ModelCallFinished(call) => {
                self.usage = self.usage.plus(call.usage);
                self.conversation_usage = self.conversation_usage.plus(call.usage);
            }
            Body::AgentFinished(finished) => {
                // The first rules heard only of each round's new files.
                if self.rules >= Rules::EARNED_PASS || !finished.ignored.is_empty() {
                    self.undelivered = finished.ignored.clone();
                }
                if !finished.words.is_empty() || finished.ending == AgentEnding::Done {
                    self.last_words = finished.words.clone();
                }
            }
            Body::WorktreePrepared(prepared) => self.environment_doubt = prepared.doubt.clone(),
            Body::InputRequested(requested) => self.question = Some(requested.question.clone()),
            Body::Delivered(delivery) => {
                self.has_hidden_failure |= delivery
                    .headings
                    .iter()
                    .any(|heading| heading.surface == Surface::HiddenFailures);
                self.delivery = Some((event.seq, Delivery::clone(delivery)))
            }
            Body::ApprovalRequested(requested) => self.approval = Some(requested.approval.clone()),
            Body::ApprovalResolved(resolved) => self.close_approval(resolved.decision),
            Body::Settled(settled) => {
                if let Some(Task::Settle { closure, .. }) = self.task {
                    self.owes_commit = owes_commit_after(self, closure, settled.failure.as_deref());
                }
            }
            Body::LaneChanged(changed) => {
                self.lane_state = Some(changed.state);
                self.is_interrupted |= changed.state == LaneState::Pending;
            }
            Body::BudgetWarning(warning) => self.warned.extend([warning.budget]),
            Body::Closed(closed) => {
                self.result = Some(Envelope::clone(&closed.result));
                self.task = None;
            }
            _ => {}
        }
    }

    fn close_approval(&mut self, decision: Resolution) {
        let Some(approval) = self.approval.take() else {
            return;
        };
        self.resolved.push(approval.id);
        if decision == Resolution::Approve {
            self.approved = Some(ApprovedWork {
                tree: approval.artifact.tree,
                reason: None,
            });
        }
    }

    fn take_on(&mut self, task: &Task, seq: Seq) {
        // A run that was done is taken up again, so its lane must hear how it ends this time.
        if self.stage == Stage::Done {
            self.lane_state = None;
        }
        self.task = Some(task.clone());
        self.task_seq = seq;
        self.is_interrupted = false;
        self.result = None;
        match task {
            Task::Agent(assignment) => {
                self.was_told_of_undelivered |= assignment.brief.iter().any(is_undelivered_notice);
                self.assignment = Some(assignment.clone());
                self.approved = None;
                self.owes_commit = false;
            }
            Task::Gate { again } => {
                self.was_gated_again = *again;
                self.approved = None;
            }
            Task::Settle {
                closure: Closure::Success,
                reason,
                ..
            } => {
                if let Some(approved) = &mut self.approved {
                    approved.reason = reason.clone();
                }
            }
            Task::Diff | Task::Settle { .. } => {}
        }
    }
}
