//! What the engine remembers. It is a fold over events, and is stored only in the cache.

use std::collections::BTreeMap;

use lanelog_events::{
    Audience, Body, CheckName, CheckStanding, CheckStandingChanged, CheckTimed, EdgePassed,
    EditIntent, Event, Fact, FilesRewritten, FindingId, Mark, Memory, MemoryUpdated,
    OpenSessionChanged, PauseChanged, ProviderHealth, References, Refers, RepoPath, Rules, Seq,
    SessionId, SessionKind, SessionStarted, SettingsReloaded, Sighting, SightingsUpdated,
    SourceName, SourceState, SourceUpdated, TestsListed, Timestamp, TrialKept, Unsettled,
    UnsettledChanged, WorktreeId, refers,
};
use serde::{Deserialize, Serialize};

use crate::Input;
use crate::conversation::Conversation;
use crate::gate::OpenGate;
use crate::plan::Plan;
use crate::run::Run;

const TRIALS_KEPT: usize = 16;

/// Any subset of the parts. A part that is absent is in its first, empty state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub repository: Repository,
    pub worktrees: BTreeMap<WorktreeId, Worktree>,
    /// The sessions that may still take an input.
    pub sessions: BTreeMap<SessionId, Session>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Repository,
    Worktree(WorktreeId),
    Session(SessionId),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Repository {
    pub marks: BTreeMap<FindingId, Mark>,
    pub providers: BTreeMap<SourceName, ProviderHealth>,
    /// For each check, the tests that it reported when its failures became known.
    pub tests: BTreeMap<CheckName, Fact<Vec<u32>>>,
    /// How long each check of tests takes.
    pub times: BTreeMap<CheckName, CheckTimed>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Worktree {
    pub sources: BTreeMap<SourceName, SourceState>,
    pub checks: BTreeMap<CheckName, CheckStanding>,
    pub sightings: Option<Fact<Vec<Sighting>>>,
    pub memories: BTreeMap<Audience, Memory>,
    pub paused_until: Option<Timestamp>,
    pub open_session: Option<SessionId>,
    pub reloaded: Option<SettingsReloaded>,
    pub rewritten: BTreeMap<RepoPath, Seq>,
    pub unsettled: Option<Unsettled>,
    /// The newest come last.
    pub trials: Vec<TrialKept>,
    /// The newest undo among what rewrote its files.
    pub undone_at: Option<Seq>,
    pub edge: Option<EdgePassed>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub kind: SessionKind,
    pub worktree: WorktreeId,
    /// How many events it has.
    pub length: u64,
    pub gate: Option<OpenGate>,
    /// What its own agent has been told.
    pub memory: Memory,
    /// The findings in its newest message, until that has been written out.
    pub unwritten: Vec<FindingId>,
    pub conversation: Option<Conversation>,
    pub run: Option<Box<Run>>,
    pub edit: Option<EditIntent>,
    pub plan: Option<Box<Plan>>,
    /// A rule that came later than these must not apply to it.
    pub rules: Rules,
    /// Its newest edge, while its agent is at work.
    pub at_work_since: Option<Seq>,
}

refers! {
    State { repository, worktrees, sessions }
    Repository { marks, tests }
    Worktree { sources, checks, sightings, reloaded, unsettled, trials }
    Session { gate, conversation, run, plan }
}

pub(crate) static EMPTY_WORKTREE: Worktree = Worktree {
    sources: BTreeMap::new(),
    checks: BTreeMap::new(),
    sightings: None,
    memories: BTreeMap::new(),
    paused_until: None,
    open_session: None,
    reloaded: None,
    rewritten: BTreeMap::new(),
    unsettled: None,
    trials: Vec::new(),
    undone_at: None,
    edge: None,
};

/// The part outside its own session that an event changes.
pub fn shared_part(body: &Body) -> Option<Part> {
    let worktree = match body {
        Body::MarkSet(_)
        | Body::MarkCleared(_)
        | Body::TestsListed(_)
        | Body::CheckTimed(_)
        | Body::ProviderHealthChanged(_) => {
            return Some(Part::Repository);
        }
        Body::LaneChanged(changed) => return Some(Part::Session(changed.plan.session())),
        Body::SourceUpdated(update) => &update.worktree,
        Body::CheckStandingChanged(update) => &update.worktree,
        Body::SightingsUpdated(update) => &update.worktree,
        Body::MemoryUpdated(update) => update.worktree.as_ref()?,
        Body::PauseChanged(update) => &update.worktree,
        Body::OpenSessionChanged(update) => &update.worktree,
        Body::SettingsReloaded(update) => &update.worktree,
        Body::FilesRewritten(update) => &update.worktree,
        Body::UnsettledChanged(update) => &update.worktree,
        Body::TrialKept(kept) => &kept.worktree,
        Body::EdgePassed(passed) => &passed.worktree,
        _ => return None,
    };
    Some(Part::Worktree(worktree.clone()))
}

/// Folds one event into the state. It never reads a fact, so none need be loaded.
pub fn evolve(state: &mut State, event: &Event) {
    match shared_part(&event.body) {
        Some(Part::Worktree(id)) => state.worktrees.entry(id).or_default().apply(&event.body),
        Some(Part::Repository) => state.repository.apply(&event.body),
        Some(Part::Session(id)) => {
            if let (Some(plan), Body::LaneChanged(changed)) = (
                state
                    .sessions
                    .get_mut(&id)
                    .and_then(|session| session.plan.as_mut()),
                &event.body,
            ) {
                plan.hear(changed, event.session);
            }
        }
        None => {}
    }
    match &event.body {
        Body::SessionStarted(started) => {
            state.sessions.insert(event.session, Session::new(started));
        }
        Body::SessionEnded(_) => {
            state.sessions.remove(&event.session);
        }
        _ => {}
    }
    if let Some(session) = state.sessions.get_mut(&event.session) {
        session.apply(event);
    }
}

impl Repository {
    pub(crate) fn apply(&mut self, body: &Body) {
        match body {
            Body::MarkSet(mark) => put(&mut self.marks, &mark.finding.id, Some(mark)),
            Body::MarkCleared(cleared) => put(&mut self.marks, &cleared.id, None),
            Body::TestsListed(listed) => put(&mut self.tests, &listed.check, Some(&listed.tests)),
            Body::CheckTimed(timed) => put(&mut self.times, &timed.check, Some(timed)),
            Body::ProviderHealthChanged(health) => put(
                &mut self.providers,
                &health.provider,
                Some(health).filter(|health| health.failures > 0),
            ),
            _ => {}
        }
    }
}

impl Worktree {
    pub(crate) fn apply(&mut self, body: &Body) {
        match body {
            Body::SourceUpdated(update) => {
                let state = Some(&update.state).filter(|state| **state != SourceState::default());
                put(&mut self.sources, &update.source, state);
            }
            Body::CheckStandingChanged(update) => {
                put(&mut self.checks, &update.name, update.standing.as_ref())
            }
            Body::SightingsUpdated(update) => self.sightings = Some(update.sightings.clone()),
            Body::MemoryUpdated(update) => {
                put(&mut self.memories, &update.audience, Some(&update.memory))
            }
            Body::PauseChanged(update) => self.paused_until = update.until,
            Body::OpenSessionChanged(update) => self.open_session = update.session,
            Body::SettingsReloaded(update) => self.reloaded = Some(update.clone()),
            Body::UnsettledChanged(update) => self.unsettled = update.unsettled.clone(),
            Body::FilesRewritten(update) => {
                self.rewritten = update.files.clone();
                self.undone_at = update.undone_at;
            }
            Body::EdgePassed(passed) => self.edge = Some(passed.clone()),
            Body::TrialKept(kept) => {
                self.trials.push(kept.clone());
                self.trials
                    .drain(..self.trials.len().saturating_sub(TRIALS_KEPT));
            }
            _ => {}
        }
    }

    pub fn sightings(&self) -> &[Sighting] {
        self.sightings.as_ref().map_or(&[], |sightings| sightings)
    }

    /// The events that would bring an empty worktree to this state.
    fn restate(&self, id: &WorktreeId) -> Vec<Body> {
        let Self {
            sources,
            checks,
            sightings,
            memories,
            paused_until,
            open_session,
            reloaded,
            rewritten,
            unsettled,
            trials,
            undone_at,
            edge,
        } = self.clone();
        let worktree = || id.clone();
        let mut events = Vec::new();
        for (source, state) in sources {
            events.push(Body::SourceUpdated(SourceUpdated {
                worktree: worktree(),
                source,
                state,
            }));
        }
        for (name, standing) in checks {
            let standing = Some(standing);
            events.push(Body::CheckStandingChanged(CheckStandingChanged {
                worktree: worktree(),
                name,
                standing,
            }));
        }
        for (audience, memory) in memories {
            events.push(Body::MemoryUpdated(MemoryUpdated {
                worktree: Some(worktree()),
                audience,
                memory,
            }));
        }
        if let Some(sightings) = sightings {
            events.push(Body::SightingsUpdated(SightingsUpdated {
                worktree: worktree(),
                sightings,
            }));
        }
        if paused_until.is_some() {
            events.push(Body::PauseChanged(PauseChanged {
                worktree: worktree(),
                until: paused_until,
            }));
        }
        if open_session.is_some() {
            events.push(Body::OpenSessionChanged(OpenSessionChanged {
                worktree: worktree(),
                session: open_session,
            }));
        }
        events.extend(reloaded.map(Body::SettingsReloaded));
        events.extend(trials.into_iter().map(Body::TrialKept));
        events.extend(edge.map(Body::EdgePassed));
        if unsettled.is_some() {
            events.push(Body::UnsettledChanged(UnsettledChanged {
                worktree: worktree(),
                unsettled,
            }));
        }
        if !rewritten.is_empty() {
            events.push(Body::FilesRewritten(FilesRewritten {
                worktree: worktree(),
                files: rewritten,
                undone_at,
            }));
        }
        events
    }
}

fn put<K: Ord + Clone, V: Clone>(map: &mut BTreeMap<K, V>, key: &K, value: Option<&V>) {
    match value {
        Some(value) => map.insert(key.clone(), value.clone()),
        None => map.remove(key),
    };
}

impl Session {
    fn new(started: &SessionStarted) -> Self {
        Self {
            kind: started.kind,
            worktree: started.worktree.clone(),
            length: 0,
            gate: None,
            memory: Memory::default(),
            unwritten: Vec::new(),
            conversation: None,
            run: None,
            edit: None,
            plan: None,
            rules: started.rules,
            at_work_since: None,
        }
    }

    /// Whether the host owes it word that its newest message was written out.
    pub fn awaits_writing(&self) -> bool {
        self.conversation
            .as_ref()
            .map_or(!self.unwritten.is_empty(), Conversation::awaits_writing)
    }

    fn apply(&mut self, event: &Event) {
        self.length = event.session_seq;

        match &event.body {
            Body::RulesAdopted(adopted) => {
                self.rules = adopted.rules;
                if let Some(run) = &mut self.run {
                    run.rules = adopted.rules;
                }
                return;
            }
            Body::GateRequested(request) | Body::GateOpened(request) => {
                self.gate = Some(OpenGate::new(request, event))
            }
            Body::Delivered(delivery) => {
                self.gate = None;
                self.unwritten = delivery.said.clone();
            }
            Body::Interrupted(_) | Body::TaskRequested(_) => self.gate = None,
            Body::RunRequested(terms) => {
                self.run = Some(Box::new(Run::new(terms, event.at, self.rules)))
            }
            Body::MessageWritten(_) => self.unwritten.clear(),
            Body::EdgePassed(passed) => {
                let is_at_work = passed.is_open && passed.turn.session == event.session;
                self.at_work_since = is_at_work.then_some(passed.seq);
            }
            Body::PlanProposed(proposed) if self.plan.is_none() => {
                self.plan = Some(Box::new(Plan::new(&proposed.plan)))
            }
            Body::EditAdmitted(admitted) => self.edit = Some(admitted.intent),
            Body::MemoryUpdated(update) if update.worktree.is_none() => {
                self.memory = update.memory.clone()
            }
            Body::ConversationPinned(pinned) => {
                self.conversation = Some(Conversation::new(pinned, event.seq))
            }
            body => {
                if let Some(gate) = &mut self.gate {
                    gate.apply(body);
                }
            }
        }
        if let Some(conversation) = &mut self.conversation {
            conversation.apply(event);
        }
        if let Some(run) = &mut self.run {
            run.apply(&event.body, event);
        }
        if let Some(plan) = &mut self.plan {
            plan.apply(&event.body, event.cause.unwrap_or(event.seq));
        }
    }
}

/// The facts in the state that deciding on an input may read.
pub struct Reads<'a> {
    session: Option<&'a Session>,
    shared: Option<(&'a Repository, &'a Worktree)>,
}

impl Refers for Reads<'_> {
    fn refer<'a>(&'a self, to: &mut References<'a>) {
        if let Some(session) = self.session {
            session.refer(to);
        }
        if let Some((repository, worktree)) = self.shared {
            repository.refer(to);
            worktree.refer(to);
        }
    }
}

impl State {
    pub fn worktree(&self, id: &WorktreeId) -> &Worktree {
        self.worktrees.get(id).unwrap_or(&EMPTY_WORKTREE)
    }

    /// The parts that a session's inputs read or change, besides the session's own.
    pub fn parts_for(&self, session: SessionId) -> Vec<Part> {
        let worktree = self
            .sessions
            .get(&session)
            .map(|session| Part::Worktree(session.worktree.clone()));
        let plan = || {
            Some(Part::Session(
                self.sessions
                    .get(&session)?
                    .run
                    .as_ref()?
                    .terms
                    .lane
                    .as_ref()?
                    .plan
                    .session(),
            ))
        };
        [Part::Repository]
            .into_iter()
            .chain(worktree)
            .chain(plan())
            .collect()
    }

    pub fn reads(&self, input: &Input) -> Reads<'_> {
        // These come often, and must stay quick beside a large report.
        let is_light = matches!(
            input.body,
            Body::ToolCallStarted(_)
                | Body::ToolCallFinished(_)
                | Body::ModelCallStarted(_)
                | Body::ModelCallFinished(_)
                | Body::ToolUsed(_)
                | Body::PromptSubmitted(_)
                | Body::MessageWritten(_)
                | Body::RulesAdopted(_)
                | Body::WorkObserved(_)
                | Body::TranscriptRead(_)
        );
        let session = self.sessions.get(&input.session);
        let shared = |session: &Session| (&self.repository, self.worktree(&session.worktree));
        Reads {
            session,
            shared: session.filter(|_| !is_light).map(shared),
        }
    }

    /// The events that restate all that a session in this worktree could read.
    pub fn restate(&self, worktree: &WorktreeId) -> Vec<Body> {
        let marks = self.repository.marks.values().cloned().map(Body::MarkSet);
        let health = self
            .repository
            .providers
            .values()
            .cloned()
            .map(Body::ProviderHealthChanged);
        let tests = self.repository.tests.iter().map(|(check, tests)| {
            Body::TestsListed(TestsListed {
                check: check.clone(),
                tests: tests.clone(),
            })
        });
        let times = self.repository.times.values().cloned();
        marks
            .chain(tests)
            .chain(times.map(Body::CheckTimed))
            .chain(health)
            .chain(self.worktree(worktree).restate(worktree))
            .collect()
    }

    /// A copy of some of the parts.
    pub fn select(&self, wanted: impl Fn(&Part) -> bool) -> Self {
        let worktrees = self
            .worktrees
            .iter()
            .filter(|(id, _)| wanted(&Part::Worktree((*id).clone())));
        let sessions = self
            .sessions
            .iter()
            .filter(|(id, _)| wanted(&Part::Session(**id)));
        Self {
            repository: if wanted(&Part::Repository) {
                self.repository.clone()
            } else {
                Repository::default()
            },
            worktrees: worktrees
                .map(|(id, worktree)| (id.clone(), worktree.clone()))
                .collect(),
            sessions: sessions
                .map(|(id, session)| (*id, session.clone()))
                .collect(),
        }
    }

    /// Takes in parts that this state does not have.
    pub fn absorb(&mut self, other: Self) {
        let Repository {
            marks,
            providers,
            tests,
            times,
        } = other.repository;
        self.repository.marks.extend(marks);
        self.repository.providers.extend(providers);
        self.repository.tests.extend(tests);
        self.repository.times.extend(times);
        self.worktrees.extend(other.worktrees);
        self.sessions.extend(other.sessions);
    }
}
