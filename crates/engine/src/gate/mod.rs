//! The gate: gathers what [`composer::needs`] names, then concludes with [`composer::compose`].

mod checks;
pub(crate) mod claim;
mod composer;
pub(crate) mod cross_check;
mod guard;
mod identity;
mod known_output;
mod known_tests;
mod lane;
mod lanes;
mod marks;
pub(crate) mod marks_in_force;
mod open;
mod ownership;
mod packages;
mod proposals;
mod providers;
mod review;
pub(crate) mod scans;
mod sift;
mod sources;
mod trials;
mod turn;

use std::borrow::Cow;

pub use checks::outcome as check_outcome;
pub(crate) use checks::purpose;
pub(crate) use composer::message::{Brief, nudge, speak};
pub(crate) use composer::notes::{CONFIGURATION_EDITED, UNTESTED};
pub(crate) use identity::check_id;
pub(crate) use known_tests::after_mark;
use lanelog_events::{
    Audience, Body, Delivery, Fact, GateRequest, Memory, MemoryUpdated, Need, ProviderPolicy,
    Scope, SessionEnded, Settings,
};
pub(crate) use marks::mark;
pub use open::{Facts, OpenGate};
pub(crate) use sources::ingest;
use turn::Turn;
pub(crate) use turn::digestible;

use crate::{Input, Repository, Scene, State, Worktree};

/// A gate that has taken in an input.
pub(crate) struct Step<'a> {
    scene: &'a Scene<'a>,
    pub gate: OpenGate,
    repository: Cow<'a, Repository>,
    worktree: Cow<'a, Worktree>,
    /// What the input changed at once, whatever comes of the gate.
    pub decisions: Vec<Body>,
}

pub(crate) enum Progress {
    Waiting,
    Concluded {
        delivery: Box<Delivery>,
        memory: Memory,
    },
    /// A baseline, which marks and delivers nothing.
    Marked,
}

impl<'a> Step<'a> {
    pub fn open(scene: &'a Scene, request: &GateRequest) -> Self {
        Self::with(scene, OpenGate::new(request, scene.input))
    }

    fn with(scene: &'a Scene, gate: OpenGate) -> Self {
        let repository = Cow::Borrowed(scene.repository);
        let worktree = Cow::Borrowed(scene.worktree);
        Self {
            scene,
            gate,
            repository,
            worktree,
            decisions: Vec::new(),
        }
    }

    /// `None` unless the input answers something that the session's gate asked for.
    pub fn observe(scene: &'a Scene) -> Option<Self> {
        let gate = scene.session.gate.as_ref()?;
        let need = gate.answered_by(&scene.input.body)?;
        let mut step = Self::with(scene, gate.clone());
        step.gate.apply(&scene.input.body);
        let turn = step.turn(&gate.request.settings);
        step.decisions = match (&scene.input.body, need, turn) {
            (Body::SourceScanned(scanned), Need::Scan(need), Some(turn)) => {
                sources::absorb(&turn, need, scanned)
            }
            (Body::TrialFinished(trial), _, Some(turn)) => {
                Vec::from_iter(trials::keep(&turn, trial))
            }
            (Body::ProviderAnswered(answered), _, Some(turn)) => providers::absorb(&turn, answered),
            (Body::CheckFinished(run), Need::Check(need), Some(turn)) => {
                let mut decisions = checks::absorb(&turn, need, scene.input.seq);
                decisions.extend(checks::budget::time(&turn, run));
                decisions
            }
            _ => Vec::new(),
        };
        for decision in &step.decisions {
            match decision {
                Body::MarkCleared(_)
                | Body::TestsListed(_)
                | Body::CheckTimed(_)
                | Body::ProviderHealthChanged(_) => step.repository.to_mut().apply(decision),
                _ => step.worktree.to_mut().apply(decision),
            }
        }
        Some(step)
    }

    fn turn<'s>(&'s self, settings: &'s Fact<Settings>) -> Option<Turn<'s>> {
        // What stands in the worktree says nothing about content that is not there.
        let worktree = if self.gate.request.scope == Scope::Proposed {
            &crate::state::EMPTY_WORKTREE
        } else {
            &*self.worktree
        };
        Turn::new(self.scene, &self.gate, settings, &self.repository, worktree)
    }

    /// Asks for what is still wanted, or concludes.
    pub fn advance(&mut self) -> Progress {
        let turn = self.turn(&self.gate.request.settings);
        let (progress, decisions) = match turn.as_ref().map(composer::compose) {
            Some(Ok(conclusion)) => conclusion,
            Some(Err(needs)) => (Progress::Waiting, self.gate.effects_for(needs)),
            None => (
                Progress::Waiting,
                self.gate.effects_for(self.gate.facts.first_needs()),
            ),
        };
        self.decisions.extend(decisions);
        progress
    }
}

/// A gate that is a whole session.
pub(crate) fn decide_alone(scene: &Scene) -> Vec<Body> {
    let ended = Body::SessionEnded(SessionEnded {});
    let remember = |audience, memory: Memory| {
        let worktree = Some(scene.session.worktree.clone());
        let is_new = scene.worktree.memories.get(&audience) != Some(&memory);
        is_new.then_some(Body::MemoryUpdated(MemoryUpdated {
            worktree,
            audience,
            memory,
        }))
    };
    let step = match &scene.input.body {
        Body::GateRequested(request) => Some(Step::open(scene, request)),
        Body::Interrupted(_) => return vec![ended],
        Body::MessageWritten(_) => {
            let mut memory = scene
                .worktree
                .memories
                .get(&Audience::Agent)
                .cloned()
                .unwrap_or_default();
            memory.told.extend(&scene.session.unwritten);
            return remember(Audience::Agent, memory)
                .into_iter()
                .chain([ended])
                .collect();
        }
        _ => Step::observe(scene),
    };
    let Some(mut step) = step else {
        return Vec::new();
    };
    match step.advance() {
        Progress::Waiting => {}
        Progress::Marked => step.decisions.push(ended),
        Progress::Concluded { delivery, memory } => {
            let audience = delivery.audience;
            let guard =
                (audience == Audience::Commit).then(|| guard::answer(&step.gate, &delivery));
            let awaits_writing = audience == Audience::Agent && !delivery.said.is_empty();
            step.decisions.push(Body::Delivered(delivery));
            step.decisions.extend(guard.map(Body::GuardAnswered));
            step.decisions.extend(
                remember(audience, memory).filter(|_| step.gate.request.scope != Scope::Proposed),
            );
            if !awaits_writing {
                step.decisions.push(ended);
            }
        }
    }
    step.decisions
}

/// What the gate that concluded on this input would have delivered under other settings, or another
/// policy.
///
/// It is an `Err` with the observations that were never made, when those settings need some.
pub fn what_if(
    state: &State,
    input: &Input,
    settings: Option<&Fact<Settings>>,
    policy: Option<&ProviderPolicy>,
) -> Option<Result<Box<Delivery>, Vec<Need>>> {
    let scene = Scene::of(state, input)?;
    let step = Step::observe(&scene)?;
    let mut turn = step.turn(settings.unwrap_or(&step.gate.request.settings))?;
    turn.policy = policy.or(turn.policy);
    match composer::compose(&turn) {
        Ok((Progress::Concluded { delivery, .. }, _)) => Some(Ok(delivery)),
        Ok(_) => None,
        Err(needs) => Some(Err(needs)),
    }
}
