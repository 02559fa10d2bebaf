//! The commands to runs.

use lanelog_events::{Answer, Envelope, Millis, SessionId, Usd};

use super::steer::Order;
use super::{Accepted, Client, Command, Next};
use crate::Result;
use crate::run::{CommitOptions, RunCommand, RunOptions, RunStatus, check_words};

/// Starts a run, as `lanelog run` does. What is not set comes from the configuration and policy.
#[must_use]
#[non_exhaustive]
pub struct Submit {
    request: String,
    options: RunOptions,
    commit: CommitOptions,
}

impl Submit {
    pub fn new(request: impl Into<String>) -> Self {
        Self {
            request: request.into(),
            options: RunOptions::default(),
            commit: CommitOptions::default(),
        }
    }

    /// One that lanelog knows, such as `claude` or `opencode`, or one from `[agents]` in `lanelog.toml`.
    pub fn agent(mut self, name: &str) -> Self {
        self.options.agent = Some(name.to_owned());
        self
    }

    pub fn model(mut self, name: &str) -> Self {
        self.options.model = Some(name.to_owned());
        self
    }

    /// Who approves: `human`, `caller`, `on-green`, or a named policy.
    pub fn approval(mut self, policy: &str) -> Self {
        self.options.approval = Some(policy.to_owned());
        self
    }

    /// Works on a branch and in a worktree of its own, and delivers a commit.
    pub fn in_worktree(mut self) -> Self {
        self.options.worktree = true;
        self
    }

    /// The new branch for its commit. It needs [`in_worktree`](Self::in_worktree).
    pub fn branch(mut self, name: &str) -> Self {
        self.commit.branch = Some(name.to_owned());
        self
    }

    /// The message for its commit. It needs [`in_worktree`](Self::in_worktree).
    pub fn message(mut self, message: &str) -> Self {
        self.commit.message = Some(message.to_owned());
        self
    }

    pub fn max_rounds(mut self, rounds: u32) -> Self {
        self.options.max_rounds = Some(rounds);
        self
    }

    pub fn max_time(mut self, time: Millis) -> Self {
        self.options.max_time = Some(time);
        self
    }

    pub fn max_tokens(mut self, tokens: u64) -> Self {
        self.options.max_tokens = Some(tokens);
        self
    }

    pub fn max_cost(mut self, cost: Usd) -> Self {
        self.options.max_cost = Some(cost);
        self
    }

    /// The same key names the same run, so that a command can be repeated safely.
    pub fn key(mut self, key: &str) -> Self {
        self.options.key = Some(key.to_owned());
        self
    }

    #[doc(hidden)]
    pub fn internal_options(self, options: RunOptions) -> Self {
        Self { options, ..self }
    }
}

impl Command for Submit {
    type Reply = Accepted;

    fn internal_execute(self, client: &mut Client) -> Result<Accepted> {
        check_words("request", &self.request)?;
        client.start(
            &self.options,
            &self.commit,
            Order::Request(&|| Ok(self.request.clone())),
        )
    }
}

impl Client {
    /// Opens a run, or finds the one that the key names, and gives it its first order.
    pub(super) fn start(
        &mut self,
        options: &RunOptions,
        commit: &CommitOptions,
        order: Order,
    ) -> Result<Accepted> {
        let after = self.host.last_seq()?;
        let mut carrier = self.new_carrier()?;
        let session = carrier.start_run_for(options, commit)?.session;
        self.carriers.entry(session).or_insert(carrier);
        let mut accepted = self.steer(session, order).inspect_err(|_| {
            self.carriers.remove(&session);
        })?;
        accepted.after = after;
        Ok(accepted)
    }
}

/// Answers the open approval of a run or a plan.
#[must_use]
#[non_exhaustive]
pub struct AnswerApproval {
    session: SessionId,
    approval_id: String,
    decision: Answer,
    feedback: Option<String>,
}

impl AnswerApproval {
    /// `approval` is its id, or a beginning of that.
    pub fn new(session: SessionId, approval: impl ToString, decision: Answer) -> Self {
        Self {
            session,
            approval_id: approval.to_string(),
            decision,
            feedback: None,
        }
    }

    /// What the agent is to do otherwise. [`Answer::Revise`] needs it.
    pub fn feedback(mut self, feedback: impl Into<String>) -> Self {
        self.feedback = Some(feedback.into());
        self
    }
}

impl Command for AnswerApproval {
    type Reply = Accepted;

    fn internal_execute(self, client: &mut Client) -> Result<Accepted> {
        let host = &mut client.host;
        let after = host.last_seq()?;
        if let Some(plan) = host.answer_for_plan(self.session, &self.approval_id, self.decision)? {
            let mut accepted = Accepted::new(self.session, after, Next::Conduct);
            accepted.plan = Some(plan);
            return Ok(accepted);
        }
        let answer = RunCommand::Answer {
            approval_id: self.approval_id,
            decision: self.decision,
            feedback: self.feedback,
        };
        client.steer(self.session, Order::Send(answer))
    }
}

/// Answers the question of a run's agent.
#[must_use]
#[non_exhaustive]
pub struct SupplyInput {
    session: SessionId,
    input: String,
}

impl SupplyInput {
    pub fn new(session: SessionId, input: impl Into<String>) -> Self {
        Self {
            session,
            input: input.into(),
        }
    }
}

impl Command for SupplyInput {
    type Reply = Accepted;

    fn internal_execute(self, client: &mut Client) -> Result<Accepted> {
        let command = RunCommand::SupplyInput(self.input);
        client.steer(self.session, Order::Send(command))
    }
}

/// Ends a run and its agent, whichever process carries it.
#[must_use]
#[non_exhaustive]
pub struct Cancel(SessionId);

impl Cancel {
    pub fn new(session: SessionId) -> Self {
        Self(session)
    }
}

impl Command for Cancel {
    type Reply = Accepted;

    fn internal_execute(self, client: &mut Client) -> Result<Accepted> {
        client.steer(self.0, Order::Send(RunCommand::Cancel))
    }
}

/// Takes up a run that was interrupted, or whose commit has failed. It changes nothing in any other.
#[must_use]
#[non_exhaustive]
pub struct Resume(SessionId);

impl Resume {
    pub fn new(session: SessionId) -> Self {
        Self(session)
    }
}

impl Command for Resume {
    type Reply = Accepted;

    fn internal_execute(self, client: &mut Client) -> Result<Accepted> {
        client.steer(self.0, Order::Resume)
    }
}

/// Carries a run until it ends or waits for an answer, and replies with its envelope. If another
/// process carries the run, it waits for that. Ctrl-C cancels the run.
#[must_use]
#[non_exhaustive]
pub struct Finish(SessionId);

impl Finish {
    pub fn new(session: SessionId) -> Self {
        Self(session)
    }
}

impl Command for Finish {
    type Reply = Envelope;

    fn internal_execute(self, client: &mut Client) -> Result<Envelope> {
        client.take_carrier(self.0)?.finish_run(self.0)
    }
}

/// Asks where a run stands.
#[must_use]
#[non_exhaustive]
pub struct Status(SessionId);

impl Status {
    pub fn new(session: SessionId) -> Self {
        Self(session)
    }
}

impl Command for Status {
    type Reply = RunStatus;

    fn internal_execute(self, client: &mut Client) -> Result<RunStatus> {
        let carrier = client.carriers.get_mut(&self.0);
        carrier.unwrap_or(&mut client.host).run_status(self.0)
    }
}
