//! Starts an agent for one round, and records what it does as it does it.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Instant;

use lanelog_engine::run::Run;
use lanelog_events::*;

use super::stream::Reader;
use super::watch::POLL;
use crate::config::RunSettings;
use crate::files::{which, write_private};
use crate::gate::{Output, SECRET_GONE, scratch};
use crate::process::{Job, Limit, Stream, is_interrupted};
use crate::sandbox::Confinement;
use crate::worktree::{AgentHome, own_folder};
use crate::{Error, ErrorCode, Host, Result, now, parallel};

/// Set for a driven agent. lanelog's own hooks see it, and leave the gating to the run.
pub const SESSION_VARIABLE: &str = "LANELOG_SESSION";

const SECRET_WITHHELD: &str = "(A secret in this text was never recorded, and stands as \
                               [redacted:…]. Do not use that in its place.)";
const VERSION_PATIENCE: Millis = Millis(10_000);

/// Where an agent may write, besides its caches and its own folders.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    Anything,
    Worktree,
    Nothing,
}

/// One start of an agent.
pub(crate) struct Engagement<'a> {
    pub agent: &'a AgentSpec,
    pub idle: Millis,
    pub operation: Operation,
    pub round: u32,
    /// The conversation to continue, and what that has used.
    pub conversation: Option<(&'a str, Usage)>,
    pub prompt: String,
    pub reach: Reach,
}

/// The agent's command line. Its prompt comes on standard input.
fn command_line(
    &Engagement {
        agent,
        conversation,
        reach,
        operation,
        ..
    }: &Engagement,
) -> Vec<String> {
    let is_unconfined_reader = operation == Operation::Reader && reach == Reach::Anything;
    let (headless, resume, last) = match agent.dialect {
        Dialect::Claude if is_unconfined_reader => (
            "-p --output-format stream-json --verbose --include-partial-messages",
            "--resume",
            None,
        ),
        Dialect::Codex if is_unconfined_reader => (
            "exec --json --sandbox read-only -c approval_policy=never",
            "resume",
            Some("-"),
        ),
        Dialect::Gemini if is_unconfined_reader => ("-o stream-json", "--resume", None),
        Dialect::Claude => (
            "-p --output-format stream-json --verbose --include-partial-messages --allowedTools \
             Bash --permission-mode acceptEdits",
            "--resume",
            None,
        ),
        // Its own sandbox cannot start inside lanelog's, where every command would then fail.
        Dialect::Codex if reach != Reach::Anything => (
            "exec --json --sandbox danger-full-access -c approval_policy=never",
            "resume",
            Some("-"),
        ),
        // A resumed Codex forgets its sandbox unless that is named again, before `resume`.
        Dialect::Codex => (
            "exec --json --sandbox workspace-write -c approval_policy=never",
            "resume",
            Some("-"),
        ),
        Dialect::Gemini => ("-o stream-json --approval-mode yolo", "--resume", None),
        Dialect::Command => return [&agent.command[..], &agent.args].concat(),
    };
    // An option that the person gives takes the place of lanelog's own, since some programs refuse it twice.
    let mut headless: Vec<&str> = headless.split(' ').collect();
    for option in ["--permission-mode", "--sandbox", "--approval-mode"]
        .iter()
        .filter(|option| {
            agent
                .args
                .iter()
                .any(|given| given.split('=').next() == Some(option))
        })
    {
        headless
            .iter()
            .position(|word| word == option)
            .into_iter()
            .for_each(|at| drop(headless.drain(at..at + 2)));
    }
    let model = agent.model.iter().flat_map(|model| ["--model", model]);
    let words = agent
        .command
        .iter()
        .map(String::as_str)
        .chain(headless)
        .chain(model)
        .chain(agent.args.iter().map(String::as_str));
    words
        .chain(conversation.into_iter().flat_map(|(id, _)| [resume, id]))
        .chain(last)
        .map(str::to_owned)
        .collect()
}

impl Host {
    /// The agents whose programs are there. Those that `wants_version` picks are asked for theirs.
    pub(crate) fn agents_found(
        &self,
        settings: &RunSettings,
        wants_version: impl Fn(&AgentSpec) -> bool + Sync,
    ) -> Vec<AgentReport> {
        let found: Vec<_> = settings
            .agents
            .iter()
            .map(|(agent, _)| agent)
            .filter(|agent| which(&agent.command[0], &self.repo.root).is_some())
            .collect();
        parallel::map_on(found.len(), &found, |agent| AgentReport {
            name: agent.name.clone(),
            dialect: agent.dialect,
            version: (agent.dialect != Dialect::Command && wants_version(agent))
                .then(|| self.version_of(agent))
                .flatten(),
            abilities: agent.dialect.abilities(),
        })
    }

    fn version_of(&self, agent: &AgentSpec) -> Option<String> {
        let scratch = scratch().ok()?;
        let mut printed = Vec::new();
        let job = self.job(
            &[&agent.command[..], &["--version".to_owned()]].concat(),
            &[],
            &[],
            scratch.path(),
            Limit::new(VERSION_PATIENCE, None),
        )?;
        job.run(&self.keeper, &mut |stream, bytes| {
            printed.extend(
                bytes
                    .iter()
                    .take(200 - printed.len())
                    .filter(|_| stream == Stream::Out),
            )
        })
        .ok()?;
        let printed = String::from_utf8_lossy(&printed);
        printed
            .split_whitespace()
            .find(|word| word.starts_with(|first: char| first.is_ascii_digit()))
            .map(|version| text::line(version, 40))
    }

    /// A conversation that goes on is told only what is new.
    fn prompt(&self, assignment: &Assignment) -> Result<String> {
        let heard = if assignment.conversation.is_some() {
            assignment.heard as usize
        } else {
            0
        };
        let words = |text: &TextRef| -> Result<String> {
            let stored = self.record().text(*text)?.ok_or(Error::new(
                ErrorCode::NotFound,
                "a text that the agent is to be given has been purged",
            ))?;
            // A secret in it was never stored, so only the process that was given it can put it back.
            Ok(self
                .redactor
                .restore(&stored)
                .unwrap_or(format!("{stored}\n{SECRET_WITHHELD}")))
        };
        let passage = |passage: &Passage| match passage {
            Passage::Request(text) => words(text),
            Passage::Gate(message) | Passage::Terms(message) => Ok(message.clone()),
            Passage::Revision(text) => Ok(format!("Revise your work:\n{}", words(text)?)),
            Passage::Question(question) => Ok(format!("You asked:\n{question}")),
            Passage::Answer(text) => Ok(format!("The answer:\n{}", words(text)?)),
        };
        let passages = assignment
            .brief
            .iter()
            .skip(heard)
            .map(passage)
            .collect::<Result<Vec<_>>>()?;
        Ok(passages
            .iter()
            .map(|passage| passage.trim_end())
            .collect::<Vec<_>>()
            .join("\n\n")
            + "\n")
    }

    /// What checks would see in a run's own worktree, and its commit would lack. Folders are taken for build output.
    fn loose_ignored(&self) -> BTreeSet<RepoPath> {
        let listing = [
            "ls-files",
            "-z",
            "--others",
            "--ignored",
            "--exclude-standard",
            "--directory",
        ];
        let listed = self
            .moored
            .iter()
            .flat_map(|_| self.repo.paths(&listing))
            .flatten();
        listed
            .filter(|path| !path.as_str().ends_with('/'))
            .collect()
    }

    pub(super) fn drive(
        &mut self,
        session: SessionId,
        run: &Run,
        assignment: &Assignment,
    ) -> Result<()> {
        while assignment.not_before.is_some_and(|reset| now() < reset) {
            if self.stop.is_set() || is_interrupted() {
                return Err(Error::interrupted());
            }
            std::thread::sleep(POLL);
        }
        let engagement = Engagement {
            agent: &run.terms.agent,
            idle: run.terms.budgets.idle,
            operation: assignment.operation,
            round: assignment.round,
            conversation: assignment
                .conversation
                .as_deref()
                .map(|id| (id, run.conversation_usage)),
            prompt: self.prompt(assignment)?,
            reach: if run.terms.agent_confined {
                Reach::Worktree
            } else {
                Reach::Anything
            },
        };
        let ignored_before = self.loose_ignored();
        let (mut seen, mut finished) = self.engage(session, &engagement)?;
        finished.ignored = self
            .loose_ignored()
            .difference(&ignored_before)
            .take(20)
            .cloned()
            .collect();
        seen.push(Body::AgentFinished(finished));
        self.commit(session, seen).map(drop)
    }

    /// Its job, and the private settings folder that it uses while that lasts.
    fn agent_job(
        &self,
        session: SessionId,
        engagement: &Engagement,
        scratch: &Path,
    ) -> Result<(Job, Option<AgentHome>)> {
        let agent = engagement.agent;
        let input = scratch.join("prompt");
        write_private(&input, engagement.prompt.as_bytes()).map_err(Error::io(&input))?;
        let job = self.job(
            &command_line(engagement),
            &[],
            &[],
            scratch,
            Limit::new(Millis(u64::MAX), None),
        );
        let mut job = job.ok_or(Error::new(ErrorCode::Config, SECRET_GONE))?;
        let variables = [
            (SESSION_VARIABLE, Some(session.to_string())),
            ("LANELOG_ROUND", Some(engagement.round.to_string())),
            ("LANELOG_OPERATION", Some(engagement.operation.to_string())),
            ("LANELOG_ACTOR", Some("agent".to_owned())),
            ("LANELOG_MODEL", agent.model.clone()),
            // Starting a run here is the person's word that this folder is trusted.
            (
                "GEMINI_CLI_TRUST_WORKSPACE",
                (agent.dialect == Dialect::Gemini).then(|| "true".to_owned()),
            ),
            // Claude Code takes this for being started inside itself.
            ("CLAUDECODE", None),
        ];
        job.environment
            .extend(variables.map(|(name, value)| (name.into(), value.map(Into::into))));
        job.orders.input = Some(input);
        let Some(moored) = self
            .moored
            .as_ref()
            .filter(|_| engagement.reach != Reach::Anything)
        else {
            return Ok((job, None));
        };
        let home = AgentHome::open(agent.dialect, Path::new(&moored.berth.folder))?;
        // It needs its model, and no setting for checks may widen what it can write.
        let root = if engagement.reach == Reach::Worktree {
            &self.repo.root
        } else {
            scratch
        };
        let writable = home
            .iter()
            .flat_map(AgentHome::writable)
            .chain([moored.data_folder()]);
        job.orders.confinement = Some(
            Confinement::for_check(&SandboxSettings::default(), root, scratch).writing(writable),
        );
        let places = [("TMPDIR", scratch), ("CLAUDE_CODE_TMPDIR", scratch)]
            .into_iter()
            .chain(home.iter().map(|home| (home.variable.0, &*home.variable.1)));
        job.environment
            .extend(places.map(|(name, place)| (name.into(), Some(place.into()))));
        Ok((job, home))
    }

    /// Runs an agent to its end, recording what it does meanwhile. Returns its last observations, and how it ended.
    pub(crate) fn engage(
        &mut self,
        session: SessionId,
        engagement: &Engagement,
    ) -> Result<(Vec<Body>, AgentFinished)> {
        let scratch = scratch()?;
        let (job, home) = self.agent_job(session, engagement, scratch.path())?;
        let folder = home
            .as_ref()
            .map(|home| home.folder.clone())
            .or(own_folder(engagement.agent.dialect));
        let mut reader = Reader::new(engagement, folder, self.redactor.clone());
        let mut transcript = Output::new(&self.store, &self.redactor)?;
        let mut last_heard = Instant::now();
        let mut cut_short = Ok(None);
        self.commit(session, reader.take())?;
        let ending = job.run(&self.keeper.clone(), &mut |stream, bytes| {
            transcript.push(bytes);
            reader.read(stream, bytes);
            let seen = reader.take();
            if !bytes.is_empty() || !seen.is_empty() {
                last_heard = Instant::now();
            }
            let recorded = if seen.is_empty() {
                Ok(())
            } else {
                self.commit(session, seen).map(drop)
            };
            if matches!(cut_short, Ok(None)) {
                let is_silent = last_heard.elapsed() > engagement.idle.duration();
                cut_short = recorded.map(|()| {
                    reader
                        .hopeless()
                        .or(is_silent.then_some(AgentEnding::Silent))
                });
            }
            if !matches!(cut_short, Ok(None)) {
                self.stop.set(true);
            }
        });
        self.moored.iter().try_for_each(|_| self.repo.relink())?;
        // The survey teaches the redactor the secrets in the change, which the agent's last words may quote.
        let pin = self
            .session(session)
            .and_then(|session| session.run.as_ref()?.pin.clone());
        let _ = self.repo.status().and_then(|status| {
            self.survey(
                &pin.map_or(Scope::WorkingTree, Scope::Conversation),
                &status,
            )
        });
        let (seen, told, words) = reader.finish(ending.ok());
        Ok((
            seen,
            AgentFinished {
                ending: cut_short?.unwrap_or(told),
                words,
                transcript: Some(transcript.finish()?.0),
                ignored: Vec::new(),
            },
        ))
    }
}
