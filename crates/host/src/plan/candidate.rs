//! Carries out a candidate's layers, each in a fresh worktree.

use std::collections::BTreeSet;

use lanelog_engine::plan::{Candidate, Plan};
use lanelog_events::{
    Body, Event, Fact, Finding, Kind, LayerName, LayerObserved, LayerSeen, Scope, SessionKind,
    Settings, SettingsOrigin, TextRef, text,
};
use lanelog_system::process::is_interrupted;

use super::{PlanHandle, clean_run, construct, reader};
use crate::config::ConfigTexts;
use crate::gate::GateHandle;
use crate::launcher::{Cutoff, Launcher};
use crate::provider::WarmProviders;
use crate::recorder::Recorder;
use crate::run::RunOptions;
use crate::workspace::Workspace;
use crate::worktree::{self, Contents, NewWorktree};
use crate::{Error, ErrorCode, Result};

const MOST_GROUNDS: usize = 10;

/// What a layer saw, and the output behind that.
pub(super) type Seen = (LayerSeen, Option<TextRef>);

/// What one layer works from.
pub(super) struct LayerWork<'a> {
    /// The person's workspace.
    pub origin: &'a Workspace,
    pub plan: &'a Plan,
    pub candidate: &'a Candidate,
    /// As they are in the base, so that no lane has a say in them.
    pub texts: ConfigTexts,
    pub settings: Fact<Settings>,
}

/// A worktree of the candidate, for as long as one layer takes.
pub(super) struct CandidateTree {
    pub workspace: Workspace,
    cutoff: Cutoff,
    is_prepared: bool,
}

impl CandidateTree {
    pub fn launcher(&self) -> Launcher<'_> {
        Launcher::new(&self.workspace, &self.cutoff)
    }

    pub fn prepare(&mut self, contents: Contents) -> Result<()> {
        self.is_prepared = true;
        match worktree::prepare(self.launcher(), contents)?.failure {
            Some(failure) => Err(Error::new(ErrorCode::Config, failure)),
            None => Ok(()),
        }
    }
}

impl LayerWork<'_> {
    /// The worktree goes afterwards. Its branch keeps the commit.
    pub fn in_worktree(
        &self,
        work: &mut dyn FnMut(&mut CandidateTree) -> Result<Seen>,
    ) -> Result<Seen> {
        let cutoff = Cutoff::default();
        let launcher = Launcher::new(self.origin, &cutoff);
        let name = format!("{}-candidate", self.plan.id);
        let new = NewWorktree {
            name: &name,
            label: &format!("{name}-{}", self.candidate.asked),
            branch: None,
            start: self
                .candidate
                .commit
                .as_ref()
                .unwrap_or(&self.candidate.request.base),
            settings: &self.settings,
            lane: None,
        };
        let made = worktree::make(launcher, new)?;
        let mut tree = CandidateTree {
            workspace: made.workspace.clone(),
            cutoff: Cutoff::default(),
            is_prepared: false,
        };
        let seen = work(&mut tree);
        if tree.is_prepared {
            worktree::tear_down(tree.launcher());
        }
        match &seen {
            Ok(_) => made.site.clear(launcher)?,
            Err(_) => made.take_back(launcher),
        }
        seen
    }

    fn gate(&self, tree: &mut CandidateTree, recorder: &mut Recorder) -> Result<Seen> {
        tree.prepare(Contents::WithCopies)?;
        let warm = WarmProviders::default();
        let mut gate = GateHandle::new(tree.launcher(), &warm, recorder);
        let scope = Scope::Candidate(self.candidate.request.base.clone());
        let request = gate.request(scope, self.settings.clone(), SettingsOrigin::Run);
        let events = gate.run_alone(tree.workspace.session_started(SessionKind::Gate), request)?;
        let delivered = events.iter().find_map(Event::delivery);
        let (event, delivery) = delivered.expect("a gate that ends without an error has delivered");
        let blockers: BTreeSet<String> =
            delivery.blockers().take(MOST_GROUNDS).map(ground).collect();
        let seen = LayerSeen::Gated {
            delivery: event.seq,
            verdict: delivery.verdict,
            checks: delivery.checks.overall,
            grounds: blockers.into_iter().chain(delivery.gaps()).collect(),
        };
        Ok((seen, None))
    }
}

fn ground(blocker: &Finding) -> String {
    let what = match blocker.kind {
        Kind::Check => format!("check {}", blocker.rule),
        _ => format!(
            "{} at {}",
            blocker.rule,
            blocker.place().unwrap_or_default()
        ),
    };
    text::line(&format!("{what}: {}", blocker.message), 300)
}

impl PlanHandle<'_> {
    /// Goes on from the first layer that is not on record.
    pub(super) fn build_candidate(&mut self, options: &RunOptions) -> Result<()> {
        let claim = format!("candidate-{}", self.id.session());
        let _building = Launcher::new(self.workspace, &Cutoff::default()).wait_for_claim(&claim)?;
        loop {
            let plan = self.plan()?;
            let Some(candidate) = &plan.candidate else {
                return Ok(());
            };
            let Some(name) = candidate.next_layer() else {
                return Ok(());
            };
            if self.context.is_halted() {
                return Err(Error::interrupted());
            }
            let mut branch = None;
            let (seen, output) =
                match self.carry_layer(&plan, candidate, name, options, &mut branch) {
                    Ok(seen) => seen,
                    Err(error) if error.code == ErrorCode::Interrupted || is_interrupted() => {
                        return Err(Error::interrupted());
                    }
                    Err(error) => {
                        let reason = self.workspace.redactor.line(&error.message, 1000);
                        (LayerSeen::Unrunnable(reason), None)
                    }
                };
            self.tell(Body::LayerObserved(LayerObserved {
                name,
                candidate: candidate.asked,
                seen,
                output,
                branch,
            }))?;
        }
    }

    /// `branch` is set to the one that keeps a commit which the layer has built.
    fn carry_layer(
        &mut self,
        plan: &Plan,
        candidate: &Candidate,
        name: LayerName,
        options: &RunOptions,
        branch: &mut Option<String>,
    ) -> Result<Seen> {
        let origin = self.workspace;
        let texts = ConfigTexts::in_commit(&origin.repo, &candidate.request.base)?;
        let layer = LayerWork {
            origin,
            plan,
            candidate,
            settings: origin.settings_in(&texts)?,
            texts,
        };
        match name {
            LayerName::Construction => layer.in_worktree(&mut |tree| {
                let built = construct::construct(&layer, tree)?;
                *branch = Some(tree.workspace.branch().to_owned());
                Ok(built)
            }),
            LayerName::Checks => layer.in_worktree(&mut |tree| layer.gate(tree, self.recorder)),
            LayerName::CleanRun => clean_run::observe(&layer),
            LayerName::Reader => reader::read_tests(&layer, self.recorder, options),
        }
    }
}
