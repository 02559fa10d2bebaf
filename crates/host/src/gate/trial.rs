//! Tries a check on other files than the change's.

use std::path::Path;

use lanelog_engine::internal::is_code;
use lanelog_events::{
    CheckNeed, CheckRun, CheckSpec, CheckTrial, Digest, GateRequest, TrialNeed, TrialSetting,
};
use lanelog_system::files::{OnDisk, native, read_entry};
use lanelog_system::git::Repo;

use super::check::Check;
use super::judges::Edits;
use super::tree::{Tree, read_dirty};
use super::{Survey, judges};
use crate::launcher::Launcher;
use crate::prepared::SpareTree;
use crate::{Error, ErrorCode, Result};

const PYTEST_OPTIONS: &str = "PYTEST_ADDOPTS";

pub(super) struct Trier<'a> {
    pub launcher: Launcher<'a>,
    pub request: &'a GateRequest,
    pub survey: &'a Survey,
    pub spec: &'a CheckSpec,
    pub need: &'a TrialNeed,
}

impl Trier<'_> {
    /// That it cannot be set up is observed, and not raised.
    pub fn run(&self) -> Result<CheckTrial> {
        let mut trial = CheckTrial {
            need: self.need.clone(),
            run: None,
            problem: None,
        };
        let outcome = match self.need.setting {
            TrialSetting::PreparedCheckout => self.on_checkouts_files(&mut trial.problem),
            TrialSetting::Checkout => self.in_checkout(),
            TrialSetting::BaseJudges
            | TrialSetting::OwnJudges
            | TrialSetting::Base
            | TrialSetting::BaseCode => self.for_cross_check(&mut trial.problem),
        };
        match outcome {
            Ok(run) => trial.run = Some(run),
            Err(error) if error.code == ErrorCode::Interrupted => return Err(error),
            Err(error) => {
                trial.problem = Some(self.launcher.workspace.redactor.line(&error.message, 500))
            }
        }
        Ok(trial)
    }

    fn checkout(&self) -> Result<Repo> {
        let workspace = self.launcher.workspace;
        Ok(match &workspace.own {
            Some(own) => Repo::discover(Path::new(&own.berth.origin))?,
            None => workspace.repo.clone(),
        })
    }

    fn check(&self, launcher: Launcher) -> Result<CheckRun> {
        let need = CheckNeed {
            name: self.spec.name.clone(),
            files: self.need.files.clone(),
            inputs: Digest::default(),
            attempt: 1,
            shareable: false,
            extent: self.need.extent,
            budget: self.need.budget,
            lists_tests: true,
            known_remarks: None,
        };
        let mut spec = CheckSpec {
            related: self.need.related.clone(),
            ..self.spec.clone()
        };
        // Otherwise one file that no longer loads would keep pytest from running the others.
        let options = spec
            .env
            .entry(PYTEST_OPTIONS.to_owned())
            .or_insert(std::env::var(PYTEST_OPTIONS).unwrap_or_default());
        *options += " --continue-on-collection-errors";
        let mut tree = Tree::default();
        Check {
            launcher,
            spec: &spec,
            need: &need,
            sandbox: launcher.own_sandbox(),
        }
        .run(&mut tree)
    }

    fn on_checkouts_files(&self, problem: &mut Option<String>) -> Result<CheckRun> {
        let checkout = self.checkout()?;
        let mut tree = SpareTree::at(
            self.launcher,
            &checkout.root,
            &self.request.settings,
            &checkout.commit("HEAD")?,
        )?;
        // Any other file that git does not track belongs to the environment.
        for (path, entry) in &checkout.status()?.entries {
            if let Some(old) = &entry.renamed_from {
                tree.put(old, &read_entry(&checkout.root.join(native(old))))?;
            }
            if !entry.is_untracked || is_code(path) {
                tree.put(path, &read_dirty(&checkout.root, path, entry))?;
            }
        }
        // A check that is given only new files must still show that it can start.
        for path in self.need.files.iter() {
            if matches!(
                read_entry(&checkout.root.join(native(path))),
                OnDisk::Missing
            ) {
                tree.put(
                    path,
                    &read_entry(&self.launcher.workspace.root().join(native(path))),
                )?;
            }
        }
        self.check_in(&mut tree, problem)
    }

    fn for_cross_check(&self, problem: &mut Option<String>) -> Result<CheckRun> {
        let workspace = self.launcher.workspace;
        let origin = workspace
            .own
            .as_ref()
            .map_or(workspace.root(), |own| Path::new(&own.berth.origin));
        let head = self.survey.tree.head.as_ref().ok_or(Error::new(
            ErrorCode::Git,
            "there is no commit to prepare a tree from",
        ))?;
        let edits = Edits::of(workspace, self.request, self.survey)?;
        let mut tree = SpareTree::at(self.launcher, origin, &self.request.settings, head)?;
        let snapshot = self.request.snapshot.iter();
        let ignored = snapshot.flat_map(|snapshot| snapshot.newly_ignored(&self.survey.change));
        for path in self.survey.tree.dirty.keys().chain(ignored) {
            tree.put(path, &edits.after(path))?;
        }
        judges::lay_out(&tree, &edits, self.spec, self.need)?;
        self.check_in(&mut tree, problem)
    }

    fn check_in(&self, tree: &mut SpareTree, problem: &mut Option<String>) -> Result<CheckRun> {
        let prepared = tree.prepare()?;
        let is_cross_check = self.need.setting != TrialSetting::PreparedCheckout;
        if let Some(failure) = prepared
            .failure
            .or(prepared.doubt.filter(|_| is_cross_check))
        {
            return Err(Error::new(ErrorCode::Config, failure));
        }
        *problem = prepared.uninstalled;
        self.check(tree.launcher())
    }

    /// It gets the worktree's own ports and data, and can write only to the folders of tools.
    fn in_checkout(&self) -> Result<CheckRun> {
        let workspace = self.launcher.workspace;
        let refuse = |reason: &str| Err(Error::new(ErrorCode::Config, reason));
        if !self.spec.pass_env.is_empty() || self.spec.exclusive {
            return refuse("it touches things outside its tree");
        }
        let (Some(own), Some(_)) = (&workspace.own, self.launcher.own_sandbox()) else {
            return refuse("without a sandbox, it could change your files");
        };
        let visitor = workspace.in_own_worktree(self.checkout()?, own.clone());
        self.check(Launcher::new(&visitor, self.launcher.cutoff))
    }
}
