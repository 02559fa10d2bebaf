//! Runs one check on the working tree, and reports what happened.

use std::path::{Path, PathBuf};
use std::time::Instant;
use std::{fs, io};

use lanelog_events::{
    CheckNeed, CheckRun, CheckSpec, Digest, Ending, Extent, FILES_PLACEHOLDER, Fact,
    REPORT_PLACEHOLDER, RepoPath, SandboxSettings, TextRef, store, text,
};
use lanelog_scan::junit::JunitReader;
use lanelog_scan::tally::Tally;
use lanelog_system::files::{create_private_folder, native, scratch};
use lanelog_system::process::{Job, Limit, batches};

use super::tree::Tree;
use super::{related, test_report};
use crate::launcher::{Launcher, SECRET_GONE};
use crate::output::Output;
use crate::workspace::Workspace;
use crate::{Error, Result};

/// One run of one check.
pub(super) struct Check<'a> {
    pub launcher: Launcher<'a>,
    pub spec: &'a CheckSpec,
    pub need: &'a CheckNeed,
    pub sandbox: Option<&'a SandboxSettings>,
}

impl Check<'_> {
    /// `tree` is the working tree before the check, and is left as it is after it.
    pub fn run(&self, tree: &mut Tree) -> Result<CheckRun> {
        let workspace = self.launcher.workspace;
        let _exclusive = if self.spec.exclusive {
            let name = format!("exclusive-{:.16}", Digest::of_value(&self.spec.name));
            self.launcher.wait_for_claim(&name)?
        } else {
            None
        };
        // A check can print what it inherits, without the name that shows it to be a secret.
        for (name, value) in std::env::vars_os() {
            let assignment = [name.as_encoded_bytes(), b"=", value.as_encoded_bytes()].concat();
            workspace.redactor.study(&assignment);
        }

        workspace.learn_all_variables();

        let started = Instant::now();
        let mut output = Output::new(workspace)?;
        let mut tests = Tally::default();
        let ending = self.run_batches(&mut output, &mut tests)?;
        let duration_ms = started.elapsed().into();
        let tests = if self.need.lists_tests {
            tests.into_named_results()
        } else {
            tests.into_results()
        };
        if ending == Ending::Exited(0) && tests.failed.is_empty() {
            output.note_pass();
        }
        let (output, excerpt) = output.finish()?;
        let remarks = test_report::remarks(workspace, self.need, &ending, &tests, output)?;

        let after = Tree::read(workspace.root(), &workspace.repo.status()?);
        let changed = Fact::new(tree.differences(&after));
        *tree = after;
        Ok(CheckRun {
            name: self.spec.name.clone(),
            inputs: self.need.inputs,
            excerpt: if ending == Ending::Exited(0) {
                String::new()
            } else {
                excerpt
            },
            ending,
            duration_ms,
            output: Some(output),
            tests: Fact::new(tests),
            tree_after: tree.digest(),
            extent: self.need.extent,
            budget: self.need.budget,
            remarks,
            changed,
        })
    }

    fn run_batches(&self, output: &mut Output, tests: &mut Tally) -> Result<Ending> {
        let workspace = self.launcher.workspace;
        let cwd = self.spec.cwd.as_ref().map(native).unwrap_or_default();
        let directory = workspace.root().join(&cwd);
        if !directory.is_dir() {
            let folder = cwd.to_string_lossy();
            let reason = format!("its folder, {}, does not exist", text::escape(&folder));
            return Ok(Ending::Unrunnable(reason));
        }
        let from_cwd = |path: &RepoPath| native(path).strip_prefix(&cwd).ok().map(Path::to_owned);
        let files = self.need.files.iter().filter_map(from_cwd);
        let files: Vec<PathBuf> = files.collect();
        let (command, mut files) = match self.need.extent {
            Extent::Whole => (self.spec.command.clone(), files),
            Extent::Related => related::expand(&workspace.repo, self.spec, files)?,
        };
        files.retain(|file| directory.join(file).exists());
        if command.iter().any(|word| word == FILES_PLACEHOLDER) && files.is_empty() {
            return Ok(Ending::NothingToRun);
        }

        let mut limit = self.launcher.limit(self.spec.timeout)?;
        if let Some(budget) = self.need.budget.filter(|budget| *budget < limit.length) {
            limit = Limit::new(budget, None);
        }
        let scratch = scratch()?;
        let junit = JunitReader {
            root: workspace.root(),
            redactor: &workspace.redactor,
        };
        let mut worst = Ending::Exited(0);
        for (index, batch) in batches(files).iter().enumerate() {
            let report = scratch.path().join(format!("report-{index}.xml"));
            let Some(mut job) = self.job(&command, batch, &report, scratch.path(), limit) else {
                return Ok(Ending::Unrunnable(SECRET_GONE.to_owned()));
            };
            job.directory.clone_from(&directory);
            self.launcher.enter_tree(&mut job);
            if let Some(settings) = self.sandbox {
                self.launcher.confine(&mut job, settings)?;
            }
            let ending = test_report::run(self.launcher, &command, &job, output, tests)?;
            if let Err(problem) = junit.read(&report, self.spec.cwd.as_ref(), tests) {
                let problem = workspace.redactor.line(&problem, 200);
                let reason = format!("its JUnit report cannot be read: {problem}");
                return Ok(Ending::Unrunnable(reason));
            }
            match ending {
                Ending::Exited(0) => {}
                Ending::Exited(_) | Ending::Signalled(_) => worst = ending,
                Ending::Unrunnable(reason) => {
                    return Ok(Ending::Unrunnable(workspace.redactor.line(&reason, 300)));
                }
                Ending::TimedOut(_) | Ending::NothingToRun => return Ok(ending),
            }
        }
        Ok(worst)
    }

    /// `None` if its command or a variable holds a redacted secret that cannot be restored.
    fn job(
        &self,
        command: &[String],
        files: &[PathBuf],
        report: &Path,
        scratch: &Path,
        limit: Limit,
    ) -> Option<Job> {
        let places = [(REPORT_PLACEHOLDER, report)];
        let mut job = self
            .launcher
            .job_on_files(command, files, &places, scratch, limit)?;
        job.merges_output = true;
        job.environment.retain(|(name, value)| {
            let is_passed = self
                .spec
                .pass_env
                .iter()
                .any(|passed| name == passed.as_str());
            value.is_some() || !is_passed
        });
        for (name, value) in test_report::VARIABLES {
            job.environment.push((name.into(), Some(value.into())));
        }

        for (name, recorded) in &self.spec.env {
            let value = self.launcher.workspace.redactor.restore(recorded)?;
            job.environment.push((name.into(), Some(value.into())));
        }
        Some(job)
    }
}

/// Gives a check's output a second name, under which a person would look for it.
pub(super) fn link_log(workspace: &Workspace, text: TextRef, log: &Path) -> Result<()> {
    let stored = workspace.store.blob_path(store::BlobKind::Text, &text.0);
    link(&stored, log).map_err(Error::io(log))
}

fn link(stored: &Path, log: &Path) -> io::Result<()> {
    let _ = fs::remove_file(log);
    loop {
        create_private_folder(log.parent().unwrap_or(log))?;
        match fs::hard_link(stored, log) {
            // Another lane has stored the same text, and so replaced the file in mid-link.
            Err(error) if error.kind() == io::ErrorKind::NotFound && stored.exists() => {}
            linked => return linked,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_is_linked_while_others_store_the_same_text() {
        let folder = scratch().unwrap();
        let [stored, copy, log] = ["text", "copy", "logs/log"].map(|it| folder.path().join(it));
        assert!(link(&stored, &log).is_err());

        fs::write(&stored, "same").unwrap();
        std::thread::scope(|scope| {
            let linking = scope.spawn(|| (0..2000).try_for_each(|_| link(&stored, &log)));
            while !linking.is_finished() {
                fs::write(&copy, "same").unwrap();
                fs::rename(&copy, &stored).unwrap();
            }
            linking.join().unwrap().unwrap();
        });
        assert_eq!(fs::read_to_string(&log).unwrap(), "same");
    }
}
