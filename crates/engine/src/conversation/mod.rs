//! A hooked agent's conversation: when a turn begins, which gate ends it, and what the agent hears.

mod answer;
mod for_person;
pub(crate) mod rewritten;
pub(crate) mod unsettled;

use std::collections::{BTreeMap, BTreeSet};

use lanelog_events::{
    Audience, Body, CallSite, ChangedFile, CheckMode, ChecksOverall, ClearCause,
    ConversationPinned, CutOff, Digest, Event, Fact, FindingId, GateRequest, HookAction,
    HookAnswered, MarkCleared, Memory, MemoryUpdated, Millis, OpenSessionChanged, Pin, RepoPath,
    Rules, Scope, Seq, Settings, SettingsOrigin, Speech, Stopper, Timestamp, TranscriptPlace,
    TurnEnded, TurnStarted, Until, WorkSnapshot, WorktreeId, refers,
};
use serde::{Deserialize, Serialize};

use crate::gate::digestible;
use crate::gate::{Progress, Step, UNTESTED};
use crate::{Scene, Worktree};

/// How many of the files that an agent read are remembered for the nudge.
const FILES_REMEMBERED: usize = 2000;
/// Checks wait for an agent that is still at work, but for no more stops and no longer than this.
const MOST_DEFERRALS: usize = 3;
const LONGEST_DEFERRAL: Millis = Millis(15 * Millis::MINUTE.0);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    pub pin: Fact<Pin>,
    settings: Fact<Settings>,
    pinned: Seq,
    turn: TurnStarted,
    /// The send-backs since the last prompt. A subagent has a count of its own.
    strikes: BTreeMap<String, Strikes>,
    touched: BTreeSet<RepoPath>,
    /// The files of its newest delivery.
    written: Fact<Vec<ChangedFile>>,
    /// Its newest answer, which took in all that `fix` had rewritten by then.
    answered: Seq,
    /// The stop that is being gated, or was last.
    stop: Option<TurnEnded>,
    /// The newest answer, until it has been written out.
    unwritten: Option<HookAnswered>,
    kept_for_later: Option<Speech>,
    /// The newest message that sent the agent back.
    pub last_reason: Option<String>,
    checks_owed: bool,
    /// The turn has not been let stop, as when it is cut off, or its work goes on in the
    /// background.
    is_unfinished: bool,
    /// The tree that the last gate left, or else that the turn began with.
    tree: Option<Digest>,
    /// The configuration that the person last heard about.
    reported_config: Option<Digest>,
    was_killed: bool,
    /// When each stop came that has put the checks off since they last ran.
    deferrals: Vec<Timestamp>,
    /// The checks were due at a stop of this turn, so they are at its later stops too.
    were_checks_due: bool,
    /// A check has failed at a stop of this turn.
    has_failed_check: bool,
    /// A tool has been used in its worktree since it was last let stop.
    is_visited: bool,
    /// The repository's other worktrees when its turn began.
    other_worktrees: Option<Vec<WorktreeId>>,
    /// The person has been told that no test ran.
    has_heard_of_no_tests: bool,
    /// The files at the prompt that began the work at hand.
    snapshot: Option<WorkSnapshot>,
    /// The findings that the person has been told of.
    told_person: BTreeSet<FindingId>,
    has_heard_of_waiting: bool,
    /// Its newest stop was answered by sending it back.
    is_sent_back: bool,
    /// By the digests of their paths.
    transcripts: BTreeMap<Digest, TranscriptPlace>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Strikes {
    by_finding: BTreeMap<FindingId, u32>,
    total: u32,
}

refers! { Conversation { pin, settings, written } }

impl Conversation {
    pub(crate) fn new(pinned: &ConversationPinned, seq: Seq) -> Self {
        Self {
            pin: pinned.pin.clone(),
            settings: pinned.settings.clone(),
            pinned: seq,
            turn: TurnStarted {
                number: 0,
                turn: None,
                tree: pinned.tree,
            },
            strikes: BTreeMap::new(),
            touched: BTreeSet::new(),
            written: Fact::default(),
            answered: seq,
            stop: None,
            unwritten: None,
            kept_for_later: None,
            last_reason: None,
            checks_owed: false,
            is_unfinished: pinned.is_carrying_on,
            tree: pinned.tree,
            reported_config: None,
            was_killed: false,
            deferrals: Vec::new(),
            were_checks_due: false,
            has_failed_check: false,
            is_visited: false,
            has_heard_of_no_tests: false,
            snapshot: None,
            told_person: BTreeSet::new(),
            has_heard_of_waiting: false,
            is_sent_back: false,
            transcripts: BTreeMap::new(),
            other_worktrees: pinned.worktrees.clone(),
        }
    }

    /// Those pinned at its start, unless a person has reloaded them since.
    pub fn settings<'a>(&'a self, worktree: &'a Worktree) -> &'a Fact<Settings> {
        let reloaded = worktree
            .reloaded
            .as_ref()
            .filter(|reloaded| reloaded.seq > self.pinned);
        reloaded.map_or(&self.settings, |reloaded| &reloaded.settings)
    }

    pub(crate) fn awaits_writing(&self) -> bool {
        self.unwritten.is_some()
    }

    /// Whether its worktree may hold work that no stop has answered for.
    #[doc(hidden)]
    pub fn awaits_stop(&self) -> bool {
        self.is_unfinished || self.is_visited
    }

    #[doc(hidden)]
    pub fn other_worktrees(&self) -> Option<&[WorktreeId]> {
        self.other_worktrees.as_deref()
    }

    #[doc(hidden)]
    pub fn place_in_transcript(&self, file: &Digest) -> Option<&TranscriptPlace> {
        self.transcripts.get(file)
    }

    pub(crate) fn turn_number(&self) -> u32 {
        self.turn.number
    }

    pub(crate) fn is_sent_back(&self) -> bool {
        self.is_sent_back
    }

    pub(crate) fn is_unfinished(&self) -> bool {
        self.is_unfinished
    }

    /// Whether its newest stop came with no rest after the one before, as when another hook has
    /// sent it back.
    pub(crate) fn has_stopped_again(&self) -> bool {
        self.stop
            .as_ref()
            .is_some_and(|stop| stop.first_stop == Some(false))
    }

    fn can_be_sent_back(&self) -> bool {
        self.stop.as_ref().is_none_or(|stop| !stop.cannot_go_on)
    }

    fn has_missed_undo(&self, worktree: &Worktree) -> bool {
        worktree.undone_at > Some(self.answered)
    }

    fn has_waited_enough(&self, now: Timestamp) -> bool {
        self.deferrals.len() >= MOST_DEFERRALS
            || self
                .deferrals
                .first()
                .is_some_and(|first| now.since(*first) > LONGEST_DEFERRAL)
    }

    pub fn knows_of(&self, path: &RepoPath) -> bool {
        self.touched.contains(path) || self.touched.len() >= FILES_REMEMBERED
    }

    fn subagent(&self) -> Option<&str> {
        match &self.stop.as_ref()?.stopper {
            Stopper::Subagent(id) => Some(id),
            Stopper::Agent | Stopper::Waiting => None,
        }
    }

    /// Whom the newest stop's send-backs count against.
    fn stopper(&self) -> String {
        self.subagent()
            .map_or("agent".to_owned(), |id| format!("subagent {id}"))
    }

    /// The files that `fix` or `undo` has rewritten since it was last answered. Of those that `fix`
    /// has, only the ones that it read or wrote.
    fn rewritten<'a>(&self, worktree: &'a Worktree, written: &[ChangedFile]) -> Vec<&'a RepoPath> {
        let is_known = |path: &RepoPath| {
            self.has_missed_undo(worktree)
                || self.touched.contains(path)
                || written.binary_search_by(|file| file.path.cmp(path)).is_ok()
        };
        worktree
            .rewritten
            .iter()
            .filter(|(path, seq)| **seq > self.answered && is_known(path))
            .map(|(path, _)| path)
            .collect()
    }

    pub(crate) fn apply(&mut self, event: &Event) {
        match &event.body {
            Body::Delivered(delivery) => {
                self.written = delivery.files.clone();
                self.has_failed_check |= delivery.checks.overall == ChecksOverall::Failed;
            }
            Body::TurnStarted(turn) => {
                self.turn = turn.clone();
                self.strikes = BTreeMap::new();
                self.tree = turn.tree;
                self.is_unfinished = true;
                self.were_checks_due = false;
                self.has_failed_check = false;
            }
            Body::PromptSubmitted(prompt) if !prompt.echo => {
                self.other_worktrees.clone_from(&prompt.worktrees);
                if !self.is_unfinished || self.turn.number == 0 {
                    self.snapshot.clone_from(&prompt.snapshot);
                }
            }
            Body::GateOpened(request) if request.checks != CheckMode::NotYet => {
                self.were_checks_due |= request.checks == CheckMode::Due;
                self.deferrals.clear();
            }
            Body::TurnEnded(stop) => {
                self.stop = Some(stop.clone());
                self.unwritten = None;
            }
            Body::Interrupted(_) => {
                self.was_killed = true;
                self.checks_owed = true;
            }
            Body::ToolUsed(used) => {
                self.is_visited = true;
                self.touched.extend(
                    used.paths
                        .iter()
                        .take(FILES_REMEMBERED - self.touched.len())
                        .cloned(),
                );
            }
            Body::HookAnswered(answer) => {
                self.unwritten = (answer.to_agent.is_some() || answer.to_person.is_some())
                    .then(|| answer.clone());
                self.kept_for_later = answer.kept_for_later.clone();
                if self.is_for_own_agent(answer) {
                    self.answered = event.seq;
                }
                if answer.action != HookAction::AddContext {
                    self.checks_owed = answer.checks_owed;
                    self.tree = answer.tree;
                    let goes_on = self.stop.as_ref().is_some_and(|stop| {
                        stop.stopper != Stopper::Agent || stop.has_background_work
                    });
                    self.is_unfinished = answer.action == HookAction::SendBack || goes_on;
                    self.is_sent_back = answer.action == HookAction::SendBack;
                    self.is_visited = false;
                    if answer.checks_owed && self.subagent().is_none() {
                        self.deferrals.push(event.at);
                    }
                }
            }
            Body::TranscriptRead(read) => {
                self.transcripts.insert(read.file, read.place.clone());
            }
            Body::MessageWritten(_) => {
                if let Some(answer) = self.unwritten.take() {
                    self.heard(answer);
                }
            }
            _ => {}
        }
    }

    fn is_for_own_agent(&self, answer: &HookAnswered) -> bool {
        answer.action == HookAction::AddContext || self.subagent().is_none()
    }

    /// Nothing counts until it has been written out.
    fn heard(&mut self, answer: HookAnswered) {
        if let Some(told) = &answer.to_person {
            self.was_killed = false;
            self.has_heard_of_no_tests |= told.contains(UNTESTED);
            self.has_heard_of_waiting |= told.contains(for_person::WAITS);
            self.told_person.extend(&answer.told_person);
            self.reported_config = self.stop.as_ref().map(|stop| stop.config);
        }
        if answer.to_agent.is_some() && self.is_for_own_agent(&answer) {
            self.kept_for_later = None;
        }
        if answer.action == HookAction::SendBack {
            let strikes = self.strikes.entry(self.stopper()).or_default();
            strikes.total += 1;
            for id in &answer.strikes {
                *strikes.by_finding.entry(*id).or_default() += 1;
            }
            self.last_reason = answer.to_agent.map(|speech| speech.message);
        }
    }

    fn next_turn(&self, turn: &Option<String>, tree: Option<Digest>) -> TurnStarted {
        TurnStarted {
            number: self.turn.number + 1,
            turn: turn.clone(),
            tree,
        }
    }
}

pub(crate) fn decide(scene: &Scene) -> Vec<Body> {
    let claim = || {
        let worktree = scene.session.worktree.clone();
        let session = Some(scene.input.session);
        (scene.worktree.open_session != session).then_some(Body::OpenSessionChanged(
            OpenSessionChanged { worktree, session },
        ))
    };
    let Some(conversation) = &scene.session.conversation else {
        return claim().into_iter().collect();
    };
    match &scene.input.body {
        Body::PromptSubmitted(prompt) if !prompt.echo => {
            // What a turn did before it was cut off has met no check yet, so it counts as the next
            // one's work.
            let tree = if conversation.is_unfinished {
                conversation.tree
            } else {
                Some(prompt.tree)
            };
            let started = Body::TurnStarted(conversation.next_turn(&prompt.turn, tree));
            let context = answer::at_prompt(conversation, scene.worktree).map(Body::HookAnswered);
            [Some(started), claim(), context]
                .into_iter()
                .flatten()
                .collect()
        }
        Body::TurnEnded(stop) => open_gate(scene, conversation, stop),
        Body::MessageWritten(_) => {
            let answer = conversation.unwritten.as_ref();
            let answer = answer.filter(|answer| conversation.is_for_own_agent(answer));
            let mut memory = scene.session.memory.clone();
            memory.told.extend(
                answer
                    .and_then(|answer| answer.to_agent.as_ref())
                    .iter()
                    .flat_map(|speech| &speech.said),
            );
            remember(scene, memory).into_iter().collect()
        }
        Body::ConversationEnded(_) => {
            let mut decisions = release(scene);
            if conversation.is_unfinished || conversation.checks_owed {
                let cut_off = CutOff {
                    at: scene.input.at,
                    tree: conversation.tree.filter(|_| !conversation.checks_owed),
                };
                let settings = conversation.settings(scene.worktree);
                decisions.extend(unsettled::at_cut_off(
                    scene,
                    &conversation.pin,
                    settings,
                    cut_off,
                ));
            }
            decisions
        }
        _ => {
            let Some(mut step) = Step::observe(scene) else {
                return Vec::new();
            };
            if let Progress::Concluded {
                mut delivery,
                memory,
            } = step.advance()
            {
                let answer =
                    answer::at_stop(scene, conversation, &step.gate, &mut delivery, &memory);
                let remembered =
                    remember(scene, memory).filter(|_| delivery.audience == Audience::Conversation);
                let unsettled = unsettled::after_gate(scene, &step.gate, &delivery);
                step.decisions.push(Body::Delivered(delivery));
                step.decisions.extend(remembered);
                step.decisions.extend(unsettled);
                step.decisions.push(Body::HookAnswered(answer));
            }
            step.decisions
        }
    }
}

pub(crate) fn remember(scene: &Scene, memory: Memory) -> Option<Body> {
    let is_new = memory != scene.session.memory;
    is_new.then_some(Body::MemoryUpdated(MemoryUpdated {
        worktree: None,
        audience: Audience::Conversation,
        memory,
    }))
}

fn open_gate(scene: &Scene, conversation: &Conversation, stop: &TurnEnded) -> Vec<Body> {
    // The prompt hook may not be installed, so a first stop of an unknown turn begins one too.
    let is_unknown_turn = stop.turn.is_none() || stop.turn != conversation.turn.turn;
    let has_stopped = !conversation.strikes.is_empty() || conversation.turn.turn.is_some();
    let begins_turn = conversation.turn.number == 0
        || (stop.first_stop == Some(true)
            && stop.stopper == Stopper::Agent
            && is_unknown_turn
            && has_stopped);
    let started = begins_turn.then(|| conversation.next_turn(&stop.turn, conversation.tree));

    let has_new_rules = scene.session.rules >= Rules::EARNED_PASS;
    let are_due =
        conversation.checks_owed || (has_new_rules && conversation.were_checks_due && !begins_turn);
    let turn = started.as_ref().unwrap_or(&conversation.turn);
    let usual = match turn.tree {
        Some(tree) if !are_due => CheckMode::IfChangedFrom(tree),
        _ => CheckMode::Due,
    };
    // An agent that was sent back for a failed check cannot put that check off.
    let is_sent_back = conversation.has_failed_check && !begins_turn;
    let may_wait =
        !has_new_rules || !(is_sent_back || conversation.has_waited_enough(scene.input.at));
    let (audience, checks) = match stop.stopper {
        Stopper::Waiting if may_wait => (Audience::Conversation, CheckMode::NotYet),
        Stopper::Agent | Stopper::Waiting => (Audience::Conversation, usual),
        Stopper::Subagent(_) => (Audience::Subagent, CheckMode::NotYet),
    };
    let settings = conversation.settings(scene.worktree).clone();
    let request = GateRequest {
        actor: stop.actor.clone(),
        audience,
        call_site: CallSite::TurnEnd,
        scope: Scope::Conversation(conversation.pin.clone()),
        fresh: false,
        confined: false,
        owned: None,
        origin: SettingsOrigin::Pinned {
            edited: digestible(scene.session.rules, &settings).digest() != stop.config,
        },
        settings,
        skip_reason: None,
        claim: stop.claim.clone().filter(|_| checks != CheckMode::NotYet),
        is_prepared: false,
        snapshot: conversation.snapshot.clone(),
        strict: false,
        checks,
    };
    let mut step = Step::open(scene, &request);
    step.advance();
    started
        .map(Body::TurnStarted)
        .into_iter()
        .chain([Body::GateOpened(request)])
        .chain(step.decisions)
        .collect()
}

/// Ends what was to last as long as the conversation. It can still be resumed.
fn release(scene: &Scene) -> Vec<Body> {
    let session = scene.input.session;
    let deferred = scene
        .repository
        .marks
        .values()
        .filter(|mark| mark.until == Until::SessionEnds(session));
    let cleared = deferred.map(|mark| {
        Body::MarkCleared(MarkCleared {
            id: mark.finding.id,
            cause: ClearCause::SessionEnded,
        })
    });
    let closed = OpenSessionChanged {
        worktree: scene.session.worktree.clone(),
        session: None,
    };
    cleared
        .chain(
            (scene.worktree.open_session == Some(session))
                .then_some(Body::OpenSessionChanged(closed)),
        )
        .collect()
}
