//! One hook call, in its conversation.

use std::path::Path;

use lanelog_agents::hooks::{HookCall, HookCaller, Moment};
use lanelog_engine::conversation::Conversation;
use lanelog_engine::internal::claim_in;
use lanelog_engine::{Part, State};
use lanelog_events::veil::veiled;
use lanelog_events::{
    Body, ConversationEnded, ConversationPinned, Edge, Event, Fact, Interrupted, Interruption,
    PromptSubmitted, RepoPath, Scope, Seq, SessionId, SessionKind, Settings, SettingsOrigin,
    SnapshotRef, TextRef, ToolUsed, TurnEnded, WorkObserved,
};

use super::span::{Span, session_of};
use super::{Heard, git_use, usage};
use crate::gate::{self, GateHandle, Start, StatusLook, Tree};
use crate::snapshot::cross_check_base;
use crate::work::EdgeHandle;
use crate::workspace::Workspace;
use crate::{Result, shell};

/// How many words of one shell command are tried as file names.
const WORDS_TRIED: usize = 50;

pub(super) struct ConversationHandle<'a> {
    workspace: &'a Workspace,
    gate: GateHandle<'a>,
    call: &'a HookCall,
    span: &'a Span,
    session: SessionId,
    /// All that the call has appended so far.
    events: Vec<Event>,
    /// A call that concerns several worktrees has its usage recorded in one.
    records_usage: bool,
}

impl<'a> ConversationHandle<'a> {
    pub fn new(gate: GateHandle<'a>, call: &'a HookCall, span: &'a Span) -> Self {
        let workspace = gate.workspace;
        let session = session_of(call, &workspace.worktree);
        Self {
            workspace,
            gate,
            call,
            span,
            session,
            events: Vec::new(),
            records_usage: false,
        }
    }

    pub fn with_usage(self) -> Self {
        Self {
            records_usage: true,
            ..self
        }
    }

    pub fn hear(mut self) -> Result<Heard> {
        let session = self.session;
        let claim = format!("session-{session}");
        let turn = match self.call.moment {
            Moment::Stop | Moment::SubagentStop => self.gate.launcher.wait_for_claim(&claim)?,
            Moment::Prompt => self.workspace.try_claim(&claim)?,
            Moment::Start | Moment::Tool | Moment::End => None,
        };
        let worktree = Part::Worktree(self.workspace.worktree.clone());
        let state =
            self.gate
                .recorder
                .read(&[Part::Session(session), Part::Repository, worktree])?;
        let has_open_gate = state
            .sessions
            .get(&session)
            .is_some_and(|known| known.gate.is_some());
        // An open gate that nobody holds was killed.
        if has_open_gate && turn.is_some() {
            self.commit(Body::Interrupted(Interrupted {
                by: Interruption::Killed,
            }))?;
        }
        match self.call.moment {
            Moment::Start | Moment::Prompt => self.before_work()?,
            Moment::Tool => self.before_tool()?,
            Moment::Stop | Moment::SubagentStop => self.at_stop()?,
            Moment::End => self.at_end()?,
        }
        Ok(Heard {
            session,
            events: self.events,
            elsewhere: Vec::new(),
            _turn: turn,
        })
    }

    /// Notes that a tool which runs in another worktree is about to reach into this one.
    pub fn visit(mut self) -> Result<()> {
        self.gate.recorder.read_session(self.session)?;
        self.join(None)?;
        let mut inputs = self.edge_of_arrival()?;
        inputs.push(Body::ToolUsed(ToolUsed {
            paths: Vec::new(),
            refused_by: None,
        }));
        self.commit_all(inputs)
    }

    fn commit(&mut self, input: Body) -> Result<()> {
        self.commit_all(vec![input])
    }

    /// Appends nothing to a conversation that never began.
    fn commit_all(&mut self, inputs: Vec<Body>) -> Result<()> {
        let session = self.session;
        let if_begun = |state: &State| {
            if state.sessions.contains_key(&session) {
                inputs
            } else {
                Vec::new()
            }
        };
        self.events
            .extend(self.gate.recorder.commit_with(session, None, if_begun)?);
        Ok(())
    }

    fn usage(&self) -> Vec<Body> {
        match self.gate.recorder.state().filter(|_| self.records_usage) {
            Some(state) => usage::observe(self.workspace, state, self.call, self.span),
            None => Vec::new(),
        }
    }

    /// The edge at which the agent comes into a worktree where it was given no prompt.
    fn edge_of_arrival(&mut self) -> Result<Vec<Body>> {
        let (_, settings) = self.conversation()?;
        let edges = EdgeHandle::new(self.workspace, &settings, self.gate.recorder)?;
        let is_at_work = edges
            .open_turn()
            .is_some_and(|last| last.turn.session == self.session);
        let start = (!is_at_work).then(|| edges.look(Edge::Start)).flatten();
        Ok(Vec::from_iter(start.map(Body::WorkObserved)))
    }

    fn at_end(&mut self) -> Result<()> {
        if self.gate.recorder.session(self.session).is_none() {
            return Ok(());
        }
        let mut inputs = self.usage();
        let (_, settings) = self.conversation()?;
        let edges = EdgeHandle::new(self.workspace, &settings, self.gate.recorder)?;
        if edges
            .open_turn()
            .is_some_and(|last| last.turn.session == self.session)
        {
            inputs.extend(edges.look(Edge::CutOff).map(Body::WorkObserved));
        }
        inputs.push(Body::ConversationEnded(ConversationEnded {}));
        self.commit_all(inputs)
    }

    fn has_just_joined(&self) -> bool {
        self.events
            .iter()
            .any(|event| matches!(event.body, Body::ConversationPinned(_)))
    }

    fn caller(&self) -> HookCaller {
        HookCaller::Agent(self.call.agent)
    }

    fn join(&mut self, look: Option<&StatusLook>) -> Result<()> {
        let Self {
            workspace,
            session,
            span,
            ..
        } = *self;
        if self.gate.recorder.session(session).is_some() {
            return Ok(());
        }
        let origin = span.origin.as_ref().filter(|_| look.is_none());
        let start = match (look, origin) {
            (Some(look), _) => Start::as_it_stands(workspace, look)?,
            (None, Some(origin)) if origin.is_new(&workspace.worktree) => {
                origin.start_of_new(workspace)?
            }
            // The hooks have seen each tool so far, and none has reached into this worktree.
            (None, Some(_)) if self.call.moment == Moment::Tool => {
                Start::as_it_stands(workspace, &StatusLook::take(workspace)?)?
            }
            (None, _) => Start::at_head(workspace)?,
        };
        let start = start.inherit(workspace, self.gate.recorder)?;
        // The agent may have edited the configuration of a worktree that it made.
        let of_origin = origin
            .filter(|origin| origin.is_new(&workspace.worktree))
            .map(|origin| origin.settings.clone());
        let settings = start
            .settings
            .or(of_origin)
            .unwrap_or_else(|| workspace.settings_or_problem());
        workspace.record().load(&settings)?;
        // All that differs from the commit that a new worktree was made at is the agent's work.
        let is_new = origin.is_some_and(|origin| origin.is_new(&workspace.worktree));
        let made = is_new.then(|| WorkObserved {
            edge: Edge::Start,
            snapshot: SnapshotRef {
                head: workspace.repo.first_head(),
                ..SnapshotRef::default()
            },
            not_kept: Vec::new(),
            stretch: None,
            is_first_since_upgrade: false,
        });
        let pinned = ConversationPinned {
            pin: Fact::new(start.pin),
            tree: start.tree,
            settings,
            is_carrying_on: start.is_carrying_on,
            worktrees: look.map(|_| span.ids()),
        };
        let started = workspace.hook_session_started(SessionKind::Conversation, self.caller());
        let mut opening = vec![
            Body::SessionStarted(started),
            Body::ConversationPinned(pinned),
        ];
        opening.extend(made.map(Body::WorkObserved));
        let unless_begun = |state: &State| {
            if state.sessions.contains_key(&session) {
                Vec::new()
            } else {
                opening
            }
        };
        let events =
            self.gate
                .recorder
                .commit_with(session, Some(&workspace.worktree), unless_begun)?;
        self.events.extend(events);
        Ok(())
    }

    /// The conversation as of the last hold of the lock, with the settings that apply to it.
    fn conversation(&self) -> Result<(&Conversation, Fact<Settings>)> {
        let joined = "a conversation is pinned in the batch that starts it";
        let state = self.gate.recorder.state().expect(joined);
        let session = state.sessions.get(&self.session).expect(joined);
        let conversation = session.conversation.as_ref().expect(joined);
        let settings = conversation
            .settings(state.worktree(&session.worktree))
            .clone();
        self.workspace.record().load(conversation)?;
        self.workspace.record().load(&settings)?;
        Ok((conversation, settings))
    }

    fn keep_words(&self, words: Option<&str>, settings: &Settings) -> Result<Option<TextRef>> {
        let words = words.filter(|words| settings.record_prompts && !words.trim().is_empty());
        words
            .map(|words| self.workspace.keep_text(words))
            .transpose()
    }

    /// The agent's word that tests pass. Where its words are not to be kept, others stand in.
    fn claim(&self, settings: &Settings) -> Option<String> {
        let words = self
            .workspace
            .redactor
            .redact(self.call.details.last_words.as_deref()?);
        let claim = claim_in(&words)?;
        Some(if settings.record_prompts {
            claim
        } else {
            "tests pass".to_owned()
        })
    }

    fn before_work(&mut self) -> Result<()> {
        let look = self.gate.look()?;
        self.join(Some(&look))?;
        if self.call.moment != Moment::Prompt {
            return Ok(());
        }
        let (conversation, settings) = self.conversation()?;
        let prompt = self.call.details.prompt.as_deref();
        let holds_feedback = match (prompt, &conversation.last_reason) {
            (Some(prompt), Some(feedback)) => prompt.contains(feedback.trim()),
            _ => false,
        };
        let echo = holds_feedback && self.call.agent.hooks.echoes_feedback;
        let tree = Tree::read(self.workspace.root(), &look.status);
        let edges = EdgeHandle::new(self.workspace, &settings, self.gate.recorder)?;
        let observed = (!echo)
            .then(|| edges.observe(Edge::Start, &look.status, &tree))
            .flatten();
        let list = observed.as_ref().map(|observed| observed.snapshot.list);
        let submitted = PromptSubmitted {
            text: if echo {
                None
            } else {
                self.keep_words(prompt, &settings)?
            },
            turn: self.call.details.turn.clone(),
            echo,
            tree: tree.digest(),
            snapshot: (!echo)
                .then(|| cross_check_base(self.workspace, &settings, &tree, list))
                .flatten(),
            worktrees: Some(self.span.ids()),
        };
        // What was used before this prompt belongs to the turn before.
        let mut inputs = self.usage();
        inputs.push(Body::PromptSubmitted(submitted));
        inputs.extend(observed.map(Body::WorkObserved));
        self.commit_all(inputs)
    }

    fn before_tool(&mut self) -> Result<()> {
        self.join(None)?;
        let details = &self.call.details;
        let directory = self
            .call
            .directory()
            .unwrap_or(self.workspace.directory.clone());
        let directory = directory.join(details.shell_directory.as_deref().unwrap_or("."));
        let script = details.shell_command.as_deref().unwrap_or_default();
        let parsed = shell::read(script, &directory);
        let words = parsed.commands.iter().flat_map(|command| {
            command
                .words
                .iter()
                .skip(1)
                .map(|word| command.directory.join(word))
        });
        let file = details.file.as_ref().map(|file| directory.join(file));
        let named = file.into_iter().chain(words.take(WORDS_TRIED));

        let (conversation, settings) = self.conversation()?;
        let is_return = !self.span.joined().is_empty() && !conversation.awaits_stop();
        let mut paths: Vec<RepoPath> = named.filter_map(|path| self.own_file(&path)).collect();
        paths.retain(|path| !conversation.knows_of(path));
        paths.sort();
        paths.dedup();
        let mut refused_by = None;
        self.gate.commit_message = git_use::commit_messages(script, &parsed);
        for scope in git_use::scopes(script, &parsed, &self.workspace.repo) {
            refused_by = self.guard(scope, &settings)?;
            if refused_by.is_some() {
                break;
            }
        }
        if paths.is_empty() && refused_by.is_none() && !is_return && !self.has_just_joined() {
            return Ok(());
        }
        let is_arrival = is_return || (self.has_just_joined() && self.span.origin.is_some());
        let mut inputs = if is_arrival {
            self.edge_of_arrival()?
        } else {
            Vec::new()
        };
        inputs.push(Body::ToolUsed(ToolUsed { paths, refused_by }));
        self.commit_all(inputs)
    }

    /// Returns the delivery for which the git guard refused.
    fn guard(&mut self, scope: Scope, settings: &Fact<Settings>) -> Result<Option<Seq>> {
        let edited = self.workspace.settings_or_problem() != *settings;
        let request = self
            .gate
            .request(scope, settings.clone(), SettingsOrigin::Pinned { edited });
        let events = self.gate.guard(self.caller(), request)?;
        let is_refusal =
            |event: &Event| matches!(&event.body, Body::GuardAnswered(answer) if !answer.allowed);
        let is_refused = events.iter().any(is_refusal);
        let delivered = events
            .iter()
            .find_map(Event::delivery)
            .map(|(event, _)| event.seq);
        self.events.extend(events);
        Ok(delivered.filter(|_| is_refused))
    }

    fn own_file(&self, path: &Path) -> Option<RepoPath> {
        let real = path.canonicalize().ok().filter(|real| real.is_file())?;
        let relative = real.strip_prefix(self.workspace.root()).ok()?;
        Some(RepoPath::from_bytes(
            relative.as_os_str().as_encoded_bytes(),
        ))
    }

    fn at_stop(&mut self) -> Result<()> {
        self.join(None)?;
        lanelog_scan::secrets::prepare();
        let config = veiled(&self.workspace.settings_or_problem()).digest();
        let (conversation, settings) = self.conversation()?;
        let scope = Scope::Conversation(conversation.pin.clone());
        let look = self.gate.look()?;
        let mut survey = gate::survey(self.workspace, &scope, &look)?;
        survey.change.ignored_judges = gate::ignored_judges(self.workspace, &settings)?;
        let details = &self.call.details;
        let stop = TurnEnded {
            actor: self.workspace.actor.clone(),
            stopper: self.call.stopper(),
            turn: details.turn.clone(),
            first_stop: details.is_first_stop,
            // After the survey, so that a secret which the agent quotes from a file is known.
            last_words: self.keep_words(details.last_words.as_deref(), &settings)?,
            config,
            has_background_work: details.has_background_work,
            claim: self.claim(&settings),
            cannot_go_on: details.cannot_go_on,
        };
        let events = self
            .gate
            .carry(self.session, vec![Body::TurnEnded(stop)], &mut survey)?;
        self.events.extend(events);
        let mut inputs = self.usage();
        if self.call.moment == Moment::Stop {
            // After the checks, so that what a formatter among them has done belongs to the turn.
            let edges = EdgeHandle::new(self.workspace, &settings, self.gate.recorder)?;
            inputs.extend(
                edges
                    .observe(Edge::End, &look.status, &survey.tree)
                    .map(Body::WorkObserved),
            );
        }
        self.commit_all(inputs)
    }
}
