//! Starts an agent for one round, and records what it does as it does it.

use std::path::Path;

use lanelog_agents::stream::Reader;
use lanelog_agents::{AgentHome, Engagement, Reach};
use lanelog_engine::run::Run;
use lanelog_events::{
    AgentFinished, Assignment, Body, Edge, Millis, Passage, SandboxSettings, Scope, SessionId,
    TextRef, text,
};
use lanelog_system::claim::Claim;
use lanelog_system::files::{scratch, write_private};
use lanelog_system::git::Repo;
use lanelog_system::process::{Job, Limit, is_interrupted};
use lanelog_system::sandbox::Confinement;

use super::RunHandle;
use super::listen::Listener;
use super::watch::POLL;
use crate::gate::{self, StatusLook};
use crate::launcher::Launcher;

use crate::recorder::Recorder;
use crate::worktree::LooseFiles;
use crate::{Error, ErrorCode, Result, now};

/// Set for a driven agent. lanelog's own hooks see it, and leave the gating to the run.
pub const SESSION_VARIABLE: &str = "LANELOG_SESSION";
const SECRET_WITHHELD: &str = "(A secret in this text was never recorded, and stands as \
                               [redacted:…]. Do not use that in its place.)";
const MOST_IGNORED_NAMED: usize = 20;

impl RunHandle {
    pub(super) fn drive(&mut self, run: &Run, assignment: &Assignment) -> Result<()> {
        while assignment.not_before.is_some_and(|reset| now() < reset) {
            if self.cutoff.stop.is_set() || is_interrupted() {
                return Err(Error::interrupted());
            }
            std::thread::sleep(POLL);
        }
        let conversation = assignment.conversation.as_deref();
        let engagement = Engagement {
            agent: &run.terms.agent,
            idle: run.terms.budgets.idle,
            operation: assignment.operation,
            round: assignment.round,
            conversation: conversation.map(|id| (id, run.conversation_usage)),
            prompt: internal_prompt(assignment, &|text| self.words(text))?,
            reach: if run.terms.agent_confined {
                Reach::Worktree
            } else {
                Reach::Anything
            },
        };
        if let Some(loose) = LooseFiles::of(&self.workspace) {
            loose.before_agent()?;
        }
        self.pass_edge(run, Edge::Start)?;
        let launcher = Launcher::new(&self.workspace, &self.cutoff);
        let outcome = engage(launcher, &mut self.recorder, self.session, &engagement);
        self.pass_edge(run, Edge::End)?;
        let (mut seen, mut finished) = outcome?;
        if let Some(loose) = LooseFiles::of(&self.workspace) {
            finished.ignored = loose
                .after_agent()?
                .into_iter()
                .take(MOST_IGNORED_NAMED)
                .collect();
        }
        seen.push(Body::AgentFinished(finished));
        self.recorder.commit(self.session, seen)?;
        Ok(())
    }

    fn words(&self, text: TextRef) -> Result<String> {
        let purged = "a text that the agent is to be given has been purged";
        let stored = self
            .workspace
            .record()
            .text(text)?
            .ok_or(Error::new(ErrorCode::NotFound, purged))?;
        // A secret in it was never stored, so only the process that was given it can put it back.
        let restored = self.workspace.redactor.restore(&stored);
        Ok(restored.unwrap_or(format!("{stored}\n{SECRET_WITHHELD}")))
    }
}

/// What an agent is given for a round. A conversation that goes on is told only what is new.
#[doc(hidden)]
pub fn internal_prompt(
    assignment: &Assignment,
    words_of: &dyn Fn(TextRef) -> Result<String>,
) -> Result<String> {
    let heard = assignment
        .conversation
        .as_ref()
        .map_or(0, |_| assignment.heard as usize);
    let mut passages = Vec::new();
    for passage in assignment.brief.iter().skip(heard) {
        let words = match passage {
            Passage::Request(text) => words_of(*text)?,
            Passage::Gate(message) | Passage::Terms(message) => message.clone(),
            Passage::Revision(text) => format!("Revise your work:\n{}", words_of(*text)?),
            Passage::Question(question) => format!("You asked:\n{question}"),
            Passage::Answer(text) => format!("The answer:\n{}", words_of(*text)?),
        };
        passages.push(words.trim_end().to_owned());
    }
    Ok(passages.join("\n\n") + "\n")
}

/// Held while a run's agent is at work. It lies in the worktree's own git folder, which a hook can
/// read from inside the sandbox and whichever store the run uses.
fn presence_claim(session: &str) -> String {
    format!("lanelog-run-{session}")
}

/// Whether this process belongs to the agent of a live run in that folder's worktree.
/// Such a run gates its agent's turns itself.
#[doc(hidden)]
pub fn internal_is_gated_by_run(directory: &Path) -> bool {
    let Ok(session) = std::env::var(SESSION_VARIABLE) else {
        return false;
    };
    let is_held = |repo: Repo| Claim::is_held(&repo.git_dir, &presence_claim(&session));
    text::is_id(&session) && Repo::discover(directory).is_ok_and(is_held)
}

fn agent_job(
    launcher: Launcher,
    session: SessionId,
    engagement: &Engagement,
    scratch: &Path,
) -> Result<Job> {
    let unlimited = Limit::new(Millis(u64::MAX), None);
    let mut job = launcher.job(&engagement.command_line(), scratch, unlimited)?;
    if !engagement.speaks_acp() {
        let input = scratch.join("prompt");
        write_private(&input, engagement.prompt.as_bytes()).map_err(Error::io(&input))?;
        job.orders.input = Some(input);
    }
    launcher.enter_tree(&mut job);
    let variables = [
        (SESSION_VARIABLE, Some(session.to_string())),
        ("LANELOG_ROUND", Some(engagement.round.to_string())),
        ("LANELOG_OPERATION", Some(engagement.operation.to_string())),
        ("LANELOG_ACTOR", Some("agent".to_owned())),
        ("LANELOG_MODEL", engagement.agent.model.clone()),
    ];
    for (name, value) in variables {
        job.environment.push((name.into(), value.map(Into::into)));
    }
    for (name, value) in engagement.variables() {
        job.environment.push((name.into(), value.map(Into::into)));
    }
    Ok(job)
}

/// Confines an agent in a worktree of lanelog's. Returns the private settings folder that it uses.
fn confine(
    launcher: Launcher,
    job: &mut Job,
    engagement: &Engagement,
) -> Result<Option<AgentHome>> {
    let workspace = launcher.workspace;
    let Some(own) = workspace
        .own
        .as_ref()
        .filter(|_| engagement.reach != Reach::Anything)
    else {
        return Ok(None);
    };
    let home = AgentHome::open(engagement, own.private_folder())?;
    let scratch = job.orders.scratch.clone();
    let root = if engagement.reach == Reach::Worktree {
        workspace.root()
    } else {
        &scratch
    };
    // It needs its model, and no setting for checks may widen what it can write.
    let confinement = Confinement::for_check(&SandboxSettings::default(), root, &scratch);
    let writable = home
        .iter()
        .flat_map(AgentHome::writable)
        .chain([own.data_folder()]);
    job.orders.confinement = Some(confinement.writing(writable));
    for (name, folder) in engagement.temporary_folders(&scratch) {
        job.environment.push((name.into(), Some(folder.into())));
    }
    for (name, folder) in home.iter().flat_map(|home| &home.variables) {
        job.environment
            .push((name.into(), folder.as_ref().map(Into::into)));
    }
    Ok(home)
}

/// Runs an agent to its end, recording what it does meanwhile.
/// Returns its last observations, and how it ended.
pub(crate) fn engage(
    launcher: Launcher,
    recorder: &mut Recorder,
    session: SessionId,
    engagement: &Engagement,
) -> Result<(Vec<Body>, AgentFinished)> {
    let workspace = launcher.workspace;
    let scratch = scratch()?;
    let mut job = agent_job(launcher, session, engagement, scratch.path())?;
    let home = confine(launcher, &mut job, engagement)?;
    let _presence = Claim::attempt(
        &workspace.repo.git_dir,
        &presence_claim(&session.to_string()),
    )?;
    let folder = home
        .as_ref()
        .map(|home| home.folder.clone())
        .or(engagement.own_settings_folder());
    let reader = Reader::new(
        engagement,
        workspace.root(),
        folder,
        workspace.redactor.clone(),
    );
    let listener = Listener::new(launcher, recorder, session, engagement, reader)?;
    let heard = if engagement.speaks_acp() {
        listener.converse(job)
    } else {
        listener.follow(job)
    };

    if workspace.own.is_some() {
        workspace.repo.relink()?;
    }
    // The survey teaches the redactor the secrets in the change, which the last words may quote.
    let pin = recorder
        .session(session)
        .and_then(|session| session.run.as_ref()?.pin.clone());
    if let Ok(look) = StatusLook::take(workspace) {
        let _ = gate::survey(
            workspace,
            &pin.map_or(Scope::WorkingTree, Scope::Conversation),
            &look,
        );
    }
    heard.conclude()
}
