//! Every rule of lanelog, as two pure functions: [`decide`] and [`evolve`].
//!
//! The engine has no clock, file, process, thread, random number or hash order; `clippy.toml`
//! forbids them. All that it knows arrives in recorded inputs, so replay can ask it again.

#![deny(
    clippy::disallowed_types,
    clippy::disallowed_methods,
    clippy::disallowed_macros,
    clippy::float_arithmetic
)]

mod admin;
pub mod conversation;
pub mod gate;
mod glob;
pub mod plan;
pub mod provider;
mod retention;
pub mod run;
#[cfg(test)]
mod scenario;
mod state;
mod work;

pub use glob::PathMatcher;
use lanelog_events::{Body, Event, SessionEnded, SessionKind};
pub use state::{Part, Reads, Repository, Session, State, Worktree, evolve, shared_part};

/// Rules that the host asks for outside a step. Internal: any of it may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::admin::person_only;
    pub use crate::conversation::unsettled::{pin_with_blockers, turn_to_carry_on};
    pub use crate::gate::claim::claim_in;
    pub use crate::gate::cross_check::judges::{JudgeForm, Judges};
    pub use crate::gate::marks_in_force::{has_effect, has_expired, mark_on};
    pub use crate::gate::purpose::is_code;
    pub use crate::gate::scans::{distrust, mark_caused_by_change, scanner_exit};
    pub use crate::plan::registry::{open_plans, plan_in, plan_of_lane, plans, taken_lane_ids};
    pub use crate::plan::revision::MOST_LANES;
    pub use crate::retention::{
        Commits, Fate, KeptFor, Remains, SAVED_FOR, expired_texts, fate_of_worktree, may_discard,
        why_in_use,
    };
    pub use crate::run::retry::{awaits_commit, owes_commit_after};
    pub use crate::run::subject::commit_subject;
    pub use crate::run::undelivered::{TOOL_MARKS, is_tool_output};
    pub use crate::run::worktree::{
        DirtyFile, PLAN_APPROVAL, failed_to_be_made, left_by_checks, starts_over,
    };
    pub use crate::work::origin_after;
}

/// A recorded command or observation.
pub type Input = Event;

/// What follows from an input, in the state just before it.
///
/// The parts that [`State::parts_for`] names and the facts that [`State::reads`] names must be
/// loaded.
pub fn decide(state: &State, input: &Input) -> Vec<Body> {
    let Some(scene) = Scene::of(state, input) else {
        return Vec::new();
    };
    match &input.body {
        Body::RulesAdopted(_) => return Vec::new(),
        Body::WorkObserved(observed) => return work::decide(&scene, observed),
        _ => {}
    }
    let ended = Body::SessionEnded(SessionEnded {});
    match scene.session.kind {
        SessionKind::Conversation => conversation::decide(&scene),
        SessionKind::Run => run::decide(&scene),
        SessionKind::Plan => plan::decide(&scene),
        SessionKind::Edit => provider::apply::decide(&scene),
        SessionKind::Gate | SessionKind::Admin => match admin::decide(&scene) {
            Some(decisions) => decisions.into_iter().chain([ended]).collect(),
            None => gate::decide_alone(&scene),
        },
    }
}

/// An input, with the parts of the state that it may read.
pub(crate) struct Scene<'a> {
    pub input: &'a Input,
    pub repository: &'a Repository,
    pub worktree: &'a Worktree,
    pub session: &'a Session,
}

impl<'a> Scene<'a> {
    fn of(state: &'a State, input: &'a Input) -> Option<Self> {
        let session = state.sessions.get(&input.session)?;
        Some(Self {
            input,
            repository: &state.repository,
            worktree: state.worktree(&session.worktree),
            session,
        })
    }
}
