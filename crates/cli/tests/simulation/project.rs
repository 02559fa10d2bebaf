//! One plan, the people who change and merge it, and `gc`. Git is a set of commits here.

use std::collections::{BTreeMap, BTreeSet};

use lanelog_engine::internal::{
    Commits, Fate, Remains, expired_texts, fate_of_worktree, why_in_use,
};
use lanelog_engine::plan::{Candidate, Lane, Plan, has_work};
use lanelog_engine::{Part, State};
use lanelog_events::store::{Query, Record, Store, StoreError};
use lanelog_events::{
    ActorKind, Answer, ApprovalAnswered, Body, Digest, Event, Fact, LaneId, LaneSpec, LaneState,
    LayerName, LayerObserved, LayerSeen, MergeRequested, Millis, Oid, Outlook, PlanChange, PlanId,
    PlanProposed, PurgeRequested, RepoPath, SessionId, SessionKind, Settled, TextRef, Timestamp,
    Usage,
};
use lanelog_host::Runtime;

use crate::cast::Script;
use crate::world::{Dice, now};

const PROPOSALS: usize = 5;

pub fn plan_id() -> PlanId {
    PlanId::new("plan")
}

/// The commit that a lane's run delivers.
pub fn commit_of(session: SessionId) -> Oid {
    Oid::new(&session.to_string())
}

pub fn plan_in(state: &State) -> Option<&Plan> {
    state.sessions.get(&plan_id().session())?.plan.as_deref()
}

pub struct Project {
    head: Oid,
    /// All that the person's branch has.
    pub history: BTreeSet<Oid>,
    /// What each candidate's commit brings.
    built: BTreeMap<Oid, Vec<Oid>>,
    briefs: Vec<TextRef>,
    /// The lanes' runs whose worktrees `gc` has removed.
    pub removed: BTreeSet<SessionId>,
    /// Those of them whose uncommitted work it saved first.
    pub saved: BTreeSet<SessionId>,
    collections: usize,
    pub is_finished: bool,
}

/// What one process works with, for one step.
pub struct Hands<'a> {
    pub script: &'a Script,
    pub store: &'a Store,
    pub runtime: &'a mut Runtime,
    pub dice: &'a mut Dice,
}

impl Project {
    pub fn new() -> Self {
        let head = Oid::new("first");
        Self {
            history: [head.clone()].into(),
            head,
            built: BTreeMap::new(),
            briefs: Vec::new(),
            removed: BTreeSet::new(),
            saved: BTreeSet::new(),
            collections: 0,
            is_finished: false,
        }
    }

    /// The next thing that a person, an agent or the conductor does about the plan.
    pub fn act(&mut self, hands: &mut Hands) -> Result<Vec<Event>, StoreError> {
        if hands.dice.below(8) == 0 {
            return self.collect_garbage(hands);
        }
        let session = plan_id().session();
        let state = hands.runtime.read(&[Part::Session(session)])?;
        let mut inputs = Vec::new();
        if !state.sessions.contains_key(&session) {
            inputs.push(hands.script.session_started(SessionKind::Plan));
        }
        let input = match plan_in(state).cloned() {
            Some(plan) if self.briefs.len() == PROPOSALS || hands.dice.below(12) > 0 => {
                self.advance(&plan, hands)
            }
            _ => Some(self.propose_lane(hands)?),
        };
        let Some(input) = input else {
            return Ok(Vec::new());
        };
        inputs.push(input);
        let events = hands.runtime.commit(session, |_| inputs, &[])?;
        for event in &events {
            if let Body::MergeAllowed(allowed) = &event.body {
                self.head = allowed.commit.clone();
                self.history.extend(self.built[&self.head].clone());
            }
        }
        Ok(events)
    }

    fn propose_lane(&mut self, hands: &mut Hands) -> Result<Body, StoreError> {
        let id = hands.dice.pick(&["a", "b", "c"]);
        let brief = hands
            .store
            .put_text(&format!("brief {}", self.briefs.len()))?;
        let is_follower = id != "a" && hands.dice.below(4) == 0;
        let lane = LaneSpec {
            id: LaneId::new(id),
            owns: vec![id.to_owned()],
            brief,
            after: Vec::from_iter(is_follower.then(|| LaneId::new("a"))),
            agent: None,
        };
        self.briefs.push(brief);
        let proposer = hands.dice.pick(&[ActorKind::Human, ActorKind::Agent]);
        Ok(proposal(
            hands.script,
            proposer,
            PlanChange::Add(lane),
            vec![brief],
        ))
    }

    fn advance(&mut self, plan: &Plan, hands: &mut Hands) -> Option<Body> {
        let Hands { script, dice, .. } = hands;
        let person = script.actor(ActorKind::Human);
        let is_all_merged = plan.in_order().all(|lane| lane.is_merged);
        self.is_finished =
            is_all_merged && plan.approval.is_none() && self.briefs.len() == PROPOSALS;
        if let Some(approval) = plan.approval.as_ref().filter(|_| dice.below(4) == 0) {
            return Some(Body::ApprovalAnswered(ApprovalAnswered {
                actor: script.actor(dice.pick(&[ActorKind::Human, ActorKind::Agent])),
                approval_id: approval.id.to_string(),
                decision: dice.pick(&[Answer::Approve, Answer::Approve, Answer::Reject]),
                feedback: None,
                tree: Digest::default(),
            }));
        }
        let failed = plan
            .in_order()
            .find(|lane| lane.standing.state == LaneState::Failed);
        if let Some(lane) = failed.filter(|_| dice.below(3) == 0) {
            let id = lane.spec.id.clone();
            let change = dice.pick(&[PlanChange::Retry(id.clone()), PlanChange::Remove(id)]);
            return Some(proposal(script, ActorKind::Human, change, Vec::new()));
        }
        let is_running = |lane: &&Lane| lane.standing.state == LaneState::Running;
        let busy = plan.in_order().filter(is_running);
        let outlook = Outlook {
            actor: person,
            head: self.head.clone(),
            jobs: 2,
            busy: busy
                .map(|lane| (lane.spec.id.clone(), lane.spec.owns.clone()))
                .collect(),
            logged_out: Vec::new(),
            halt: None,
            partial: dice.below(4) == 0,
            spent: Usage::default(),
        };
        if has_work(plan, &outlook) {
            return Some(Body::OutlookObserved(outlook));
        }
        let candidate = plan.candidate.as_ref().filter(|known| !known.is_merged)?;
        Some(match candidate.next_layer() {
            Some(name) => self.observe_layer(candidate, name),
            None => self.ask_to_merge(candidate, hands),
        })
    }

    fn observe_layer(&mut self, candidate: &Candidate, name: LayerName) -> Body {
        let mut seen = LayerSeen::Nothing("not simulated".to_owned());
        if name == LayerName::Construction {
            let request = &candidate.request;
            let commit = Oid::new(&Digest::of_value(request).to_string());
            let mut brought = match &request.merged {
                Some(earlier) => self.built[earlier].clone(),
                None => Vec::from_iter(request.lanes.iter().filter_map(|lane| lane.1.clone())),
            };
            brought.push(commit.clone());
            self.built.insert(commit.clone(), brought);
            seen = LayerSeen::Built {
                commit,
                conflicts: Vec::new(),
                regenerate: None,
            };
        }
        Body::LayerObserved(LayerObserved {
            name,
            candidate: candidate.asked,
            seen,
            output: None,
            branch: None,
        })
    }

    fn ask_to_merge(&mut self, candidate: &Candidate, hands: &mut Hands) -> Body {
        if hands.dice.below(5) == 0 {
            self.head = Oid::new(&format!("the person's {}", self.history.len()));
            self.history.insert(self.head.clone());
        }
        let commit = candidate.commit.as_ref();
        Body::MergeRequested(MergeRequested {
            actor: hands.script.actor(ActorKind::Human),
            force: false,
            head: self.head.clone(),
            has_candidate: commit.is_some_and(|commit| self.history.contains(commit)),
            has_base: true,
            dirty: Vec::new(),
        })
    }

    /// As `gc --older-than 0s`. The runs share their other texts, so only briefs are offered.
    fn collect_garbage(&mut self, hands: &mut Hands) -> Result<Vec<Event>, StoreError> {
        let record: &dyn Record = hands.store;
        let mut parts = vec![Part::Session(plan_id().session())];
        hands.runtime.read(&parts)?;
        let log = record
            .events(Query::default())?
            .collect::<Result<Vec<_>, _>>()?;
        for (session, worktree) in worktrees(&log) {
            parts.push(Part::Session(session));
            let state = hands.runtime.read(&[Part::Session(session)])?;
            let run = state.sessions[&session].run.as_deref();
            let has_ended = run.is_some_and(|run| why_in_use(run).is_none());
            let Some(settled) = worktree.settled.filter(|_| has_ended) else {
                continue;
            };
            let commits = match &settled.commit {
                Some(commit) if self.history.contains(commit) => Commits::Merged,
                Some(_) => Commits::Unmerged,
                None => Commits::None,
            };
            let remains = Remains {
                commits,
                only_here: worktree.ignored,
                ..Remains::default()
            };
            let fate = fate_of_worktree(&settled, remains);
            if fate == Fate::SaveAndRemove {
                self.saved.insert(session);
            }
            if !matches!(fate, Fate::Keep(_)) {
                self.removed.insert(session);
            }
        }

        let state = hands.runtime.read(&parts)?;
        record.load(state)?;
        let named = self.briefs.iter().map(|brief| (*brief, Timestamp(0)));
        let texts = expired_texts(state, named.collect(), now(), Millis(0));
        self.collections += 1;
        let session = SessionId::from_digest(&Digest::of_value(&("gc", self.collections)));
        let purge = PurgeRequested {
            actor: hands.script.actor(ActorKind::Human),
            texts: texts.clone(),
        };
        let inputs = vec![
            hands.script.session_started(SessionKind::Admin),
            Body::PurgeRequested(purge),
        ];
        let events = hands.runtime.commit(session, |_| inputs, &[])?;
        for text in texts {
            hands.store.remove_text(text)?;
        }
        Ok(events)
    }
}

fn proposal(script: &Script, by: ActorKind, change: PlanChange, briefs: Vec<TextRef>) -> Body {
    Body::PlanProposed(PlanProposed {
        actor: script.actor(by),
        plan: plan_id(),
        change: Fact::new(change),
        briefs,
        summary: script.words(),
        taken: Vec::new(),
    })
}

/// What has happened in the worktree of a lane's run.
#[derive(Default)]
pub struct Worktree {
    pub has_work: bool,
    pub ignored: Vec<RepoPath>,
    settled: Option<Settled>,
}

pub fn worktrees(log: &[Event]) -> BTreeMap<SessionId, Worktree> {
    let mut worktrees: BTreeMap<SessionId, Worktree> = BTreeMap::new();
    for event in log {
        if matches!(&event.body, Body::RunRequested(terms) if terms.lane.is_some()) {
            worktrees.insert(event.session, Worktree::default());
        }
        let Some(worktree) = worktrees.get_mut(&event.session) else {
            continue;
        };
        match &event.body {
            Body::AgentFinished(finished) => {
                worktree.has_work = true;
                worktree.ignored = finished.ignored.clone();
            }
            Body::Settled(settled) => worktree.settled = Some(settled.clone()),

            _ => {}
        }
    }
    worktrees
}
