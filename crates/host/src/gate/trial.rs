//! Tries a check on other files than the change's.

use std::path::Path;

use lanelog_engine::internal::is_code;
use lanelog_events::{
    CheckNeed, CheckRun, CheckSpec, CheckTrial, Digest, Extent, Fact, Settings, TrialNeed,
    TrialSetting,
};
use lanelog_system::files::{OnDisk, native, read_entry};
use lanelog_system::git::Repo;

use super::check::Check;
use super::tree::{Tree, read_dirty};
use crate::launcher::Launcher;
use crate::prepared::SpareTree;
use crate::{Error, ErrorCode, Result};

pub(super) struct Trier<'a> {
    pub launcher: Launcher<'a>,
    pub settings: &'a Fact<Settings>,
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
            extent: Extent::Whole,
            budget: None,
            known_remarks: None,
        };
        let workspace = launcher.workspace;
        let mut tree = Tree::read(workspace.root(), &workspace.repo.status()?);
        Check {
            launcher,
            spec: self.spec,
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
            self.settings,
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
        let prepared = tree.prepare()?;
        if let Some(failure) = prepared.failure {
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
