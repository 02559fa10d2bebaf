//! Turns a run's commands into inputs, with what the engine must know of the worktree.

use lanelog_engine::run::Run;
use lanelog_events::{
    Answer, ApprovalAnswered, BareCommand, Body, CancelRequested, Digest, Fact, InputSupplied,
    Stage, Submitted, TextRef,
};

use super::{RunCommand, RunHandle, check_words};
use crate::Result;
use crate::gate::{self, StatusLook, Tree};
use crate::recorder::unless_refused;
use crate::snapshot::{Snapshots, cross_check_base};
use crate::worktree::{self, Contents, Site};

impl RunCommand {
    fn starts_work(&self) -> bool {
        match self {
            Self::Submit(_) | Self::SupplyInput(_) => true,
            Self::Answer { decision, .. } => *decision != Answer::Reject,
            Self::Cancel | Self::Interrupt | Self::Resume | Self::Close => false,
        }
    }
}

impl RunHandle {
    /// Whoever carries the run does what follows.
    pub fn send(&mut self, command: RunCommand) -> Result<()> {
        let run = self.run()?;
        let actor = self.workspace.actor.clone();
        if command.starts_work() && run.task.is_none() && run.stage != Stage::Done {
            self.occupy()?;
        }
        let input = match command {
            RunCommand::Submit(request) => {
                if self.workspace.own.is_some() && self.wants_request()? {
                    check_words("request", &request)?;
                    if let Some(site) = Site::of(&run.terms.workplace) {
                        site.protect(&self.workspace)?;
                    }
                    let prepared = worktree::prepare(self.launcher(), Contents::WithCopies)?;
                    self.commit(Body::WorktreePrepared(prepared))?;
                    // A failed setup has ended the run.
                    if !self.wants_request()? {
                        return Ok(());
                    }
                }
                let look = StatusLook::take(&self.workspace)?;
                let start = gate::Start::as_it_stands(&self.workspace, &look)?;
                let pin = start.inherit(&self.workspace, &mut self.recorder)?.pin;
                let request = self.keep_for_agent("request", &request)?;
                let tree = Tree::read(self.workspace.root(), &look.status);
                let settings = &run.terms.settings;
                let snapshots = Snapshots::beside(&self.workspace.store);
                let taken = snapshots.take(self.workspace.root(), settings, &tree, &|_, _| {});
                let list = taken.ok().map(|taken| taken.name);
                Body::Submitted(Submitted {
                    snapshot: cross_check_base(&self.workspace, settings, &tree, list),
                    actor,
                    request,
                    pin: Fact::new(pin),
                })
            }
            RunCommand::Answer {
                approval_id,
                decision,
                feedback,
            } => Body::ApprovalAnswered(self.answer(&run, &approval_id, decision, feedback)?),
            RunCommand::SupplyInput(text) => {
                let input = self.keep_for_agent("answer", &text)?;
                Body::InputSupplied(InputSupplied { actor, input })
            }
            RunCommand::Cancel => Body::CancelRequested(CancelRequested {
                actor,
                by_signal: false,
            }),
            RunCommand::Interrupt => Body::CancelRequested(CancelRequested {
                actor,
                by_signal: true,
            }),
            RunCommand::Resume => {
                self.occupy()?;
                self.start_over(&run)?;
                Body::ResumeRequested(BareCommand { actor })
            }
            RunCommand::Close => Body::CloseRequested(BareCommand { actor }),
        };
        unless_refused(self.commit(input)?)?;
        Ok(())
    }

    fn answer(
        &self,
        run: &Run,
        approval_id: &str,
        decision: Answer,
        feedback: Option<String>,
    ) -> Result<ApprovalAnswered> {
        let workspace = &self.workspace;
        let feedback = match feedback {
            Some(text) if decision == Answer::Revise && !text.trim().is_empty() => {
                Some(self.keep_for_agent("feedback", &text)?)
            }
            _ => None,
        };
        let mut tree = Digest::default();
        if decision == Answer::Approve && run.approval.is_some() {
            tree = Tree::read(workspace.root(), &workspace.repo.status()?).digest();
        }
        Ok(ApprovalAnswered {
            actor: workspace.actor.clone(),
            approval_id: workspace.redactor.line(approval_id, 40),
            decision,
            feedback,
            tree,
        })
    }

    fn keep_for_agent(&self, what: &str, text: &str) -> Result<TextRef> {
        check_words(what, text)?;
        self.workspace.keep_text(text)
    }
}
