//! Turns an agent's hook calls into the inputs of one session.

mod agent;
mod git_use;
mod payload;
mod shell;

use std::path::Path;

pub use agent::{Agent, Moment};
use lanelog_engine::conversation::Conversation;
use lanelog_engine::{Part, Session};
use lanelog_events::*;
pub use payload::Payload;

use crate::gate::Tree;
use crate::git::Status;
use crate::process::Limit;
use crate::runtime::Claim;
use crate::{Host, Result, install};

/// How many words of one shell command are tried as file names.
const WORDS_TRIED: usize = 50;

/// What came of a hook call. The client renders it in the agent's protocol.
pub struct Heard {
    pub session: SessionId,
    /// The conversation's events, and those of any git guard that the call met.
    pub events: Vec<Event>,
    /// Keeps the conversation's other hooks waiting until the answer has been written out.
    _turn: Option<Claim>,
}

impl Host {
    /// How long the agent will wait for this call, by its own settings.
    pub fn hook_timeout(&self, payload: &Payload) -> Millis {
        install::hook_timeout(&self.repo, payload.agent, payload.event)
    }

    /// No check or scanner runs on past `time` from the start of this process's work.
    pub fn hook(&mut self, payload: &Payload, time: Millis) -> Result<Heard> {
        self.deadline = self.started.checked_add(time.duration());
        let session = SessionId::from_digest(&Digest::of_value(&(
            payload.agent.via().id_tag(),
            payload.conversation(),
            &self.worktree,
        )));
        let claim = format!("session-{session}");
        let _turn = match payload.moment {
            Moment::Stop | Moment::SubagentStop => Claim::wait(
                &self.store,
                &claim,
                Limit::new(Millis::DAY, self.deadline),
                &self.stop,
            )?,
            Moment::Prompt => Claim::attempt(&self.store, &claim)?,
            _ => None,
        };
        self.runtime.read(&[
            Part::Session(session),
            Part::Repository,
            Part::Worktree(self.worktree.clone()),
        ])?;
        let mut events = Vec::new();
        // An open gate that nobody holds was killed.
        if _turn.is_some()
            && self
                .session(session)
                .is_some_and(|session| session.gate.is_some())
        {
            events = self.commit(
                session,
                vec![Body::Interrupted(Interrupted {
                    by: Interruption::Killed,
                })],
            )?;
        }
        events.extend(match payload.moment {
            Moment::Start | Moment::Prompt => self.before_work(session, payload)?,
            Moment::Tool => self.before_tool(session, payload)?,
            Moment::Stop | Moment::SubagentStop => self.at_stop(session, payload)?,
            Moment::End => self.commit_with(session, |known| {
                known
                    .map(|_| Body::ConversationEnded(ConversationEnded {}))
                    .into_iter()
                    .collect()
            })?,
        });
        Ok(Heard {
            session,
            events,
            _turn,
        })
    }

    /// Starts the session unless it has begun. Without a status, the agent may have been at work already,
    /// so no dirty file is taken to be the person's.
    fn join(
        &mut self,
        session: SessionId,
        agent: Agent,
        status: Option<&Status>,
    ) -> Result<Vec<Event>> {
        if self.session(session).is_some() {
            return Ok(Vec::new());
        }
        let (pin, tree) = match status {
            Some(status) => self.pin(status).map(|(pin, tree)| (pin, Some(tree)))?,
            None => (
                Pin {
                    head: self.repo.resolve("HEAD")?,
                    reflog: self.repo.reflog_place()?,
                    dirty: Vec::new(),
                },
                None,
            ),
        };
        let pinned = ConversationPinned {
            pin: Fact::new(pin),
            tree,
            settings: self.settings_or_problem(),
        };
        let opening = vec![
            self.session_started(SessionKind::Conversation, agent.via()),
            Body::ConversationPinned(pinned),
        ];
        self.commit_with(
            session,
            |known| if known.is_none() { opening } else { Vec::new() },
        )
    }

    /// The conversation as of the last hold of the lock, with the settings that apply to it.
    fn conversation(&self, session: SessionId) -> Result<(&Conversation, Fact<Settings>)> {
        let joined = "a conversation is pinned in the batch that starts it";
        let (
            state,
            Session {
                conversation,
                worktree,
                ..
            },
        ) = self
            .runtime
            .state()
            .zip(self.session(session))
            .expect(joined);
        let conversation = conversation.as_ref().expect(joined);
        let settings = conversation.settings(state.worktree(worktree)).clone();
        self.record().load(conversation)?;
        self.record().load(&settings)?;
        Ok((conversation, settings))
    }

    fn keep_words(&self, words: Option<&str>, settings: &Settings) -> Result<Option<TextRef>> {
        let words = words.filter(|words| settings.record_prompts && !words.trim().is_empty());
        Ok(words
            .map(|words| self.store.put_text(&self.redactor.redact(words)))
            .transpose()?)
    }

    fn before_work(&mut self, session: SessionId, payload: &Payload) -> Result<Vec<Event>> {
        let status = self.status()?;
        let mut events = self.join(session, payload.agent, Some(&status))?;
        if payload.moment == Moment::Prompt {
            let (conversation, settings) = self.conversation(session)?;
            let reason = conversation
                .last_reason
                .as_deref()
                .filter(|_| payload.agent == Agent::Gemini);
            let echo = reason
                .zip(payload.prompt())
                .is_some_and(|(reason, prompt)| prompt.contains(reason.trim()));
            let text = self.keep_words(payload.prompt().filter(|_| !echo), &settings)?;
            let prompt = PromptSubmitted {
                text,
                turn: payload.turn(),
                echo,
                tree: Tree::read(&self.repo.root, &status).digest(),
            };
            events.extend(self.commit(session, vec![Body::PromptSubmitted(prompt)])?);
        }
        Ok(events)
    }

    fn before_tool(&mut self, session: SessionId, payload: &Payload) -> Result<Vec<Event>> {
        let mut events = self.join(session, payload.agent, None)?;
        let directory = payload
            .directory()
            .unwrap_or(self.directory.clone())
            .join(payload.shell_directory().unwrap_or("."));
        let commands = shell::commands(payload.shell_command().unwrap_or_default(), &directory);
        let words = commands.iter().flat_map(|command| {
            command
                .arguments
                .iter()
                .map(|word| command.directory.join(word))
        });
        let named = payload
            .file()
            .map(|file| directory.join(file))
            .into_iter()
            .chain(words.take(WORDS_TRIED));
        let (conversation, settings) = self.conversation(session)?;
        let mut paths: Vec<RepoPath> = named
            .filter_map(|path| self.own_file(&path))
            .filter(|path| !conversation.knows_of(path))
            .collect();
        paths.sort();
        paths.dedup();

        let mut refused_by = None;
        for scope in git_use::scopes(&commands, &self.repo) {
            let origin = SettingsOrigin::Pinned {
                edited: self.settings_or_problem() != settings,
            };
            let guarded =
                self.guard_with(payload.agent.via(), scope, None, (settings.clone(), origin))?;
            let is_refused = guarded
                .iter()
                .any(|event| matches!(&event.body, Body::GuardAnswered(answer) if !answer.allowed));
            refused_by = guarded
                .iter()
                .find(|event| is_refused && matches!(event.body, Body::Delivered(_)))
                .map(|event| event.seq);
            events.extend(guarded);
            if is_refused {
                break;
            }
        }
        if !paths.is_empty() || refused_by.is_some() {
            events.extend(self.commit(
                session,
                vec![Body::ToolUsed(ToolUsed { paths, refused_by })],
            )?);
        }
        Ok(events)
    }

    fn own_file(&self, path: &Path) -> Option<RepoPath> {
        let real = path.canonicalize().ok().filter(|real| real.is_file())?;
        Some(RepoPath::from_bytes(
            real.strip_prefix(&self.repo.root)
                .ok()?
                .as_os_str()
                .as_encoded_bytes(),
        ))
    }

    fn at_stop(&mut self, session: SessionId, payload: &Payload) -> Result<Vec<Event>> {
        let mut events = self.join(session, payload.agent, None)?;
        crate::secrets::prepare();
        let config = self.settings_or_problem().digest();
        let (scope, settings) = self.conversation(session).map(|(conversation, settings)| {
            (Scope::Conversation(conversation.pin.clone()), settings)
        })?;
        let status = self.status()?;
        let mut survey = self.survey(&scope, &status)?;
        // After the survey, so that a secret which the agent quotes from a file is known to be one.
        let last_words = self.keep_words(payload.last_words(), &settings)?;
        let actor = self.actor.clone();
        let stopper = payload.stopper();
        let turn = payload.turn();
        let first_stop = payload.is_first_stop();
        let stop = TurnEnded {
            actor,
            stopper,
            turn,
            first_stop,
            last_words,
            config,
        };
        events.extend(self.carry(session, vec![Body::TurnEnded(stop)], &mut survey)?);
        Ok(events)
    }
}
