//! Runs one check on the working tree, and reports what happened.

use std::path::{Path, PathBuf};
use std::time::Instant;

use lanelog_events::*;

use super::invocation::{SECRET_GONE, batches, scratch};
use super::output::Output;
use super::tree::Tree;
use crate::files::native;
use crate::process::Limit;
use crate::runtime::Claim;

use crate::{Host, Result};

impl Host {
    /// `tree` is the working tree before the check, and is left as it is after it.
    pub(super) fn run_check(
        &self,
        spec: &CheckSpec,
        need: &CheckNeed,
        sandbox: Option<&SandboxSettings>,
        tree: &mut Tree,
    ) -> Result<CheckRun> {
        let patience = Limit::new(Millis::DAY, self.deadline);
        let name = format!("exclusive-{:.16}", Digest::of_value(&spec.name));
        let _turn = spec
            .exclusive
            .then(|| Claim::wait(&self.store, &name, patience, &self.stop))
            .transpose()?;

        // A check can print what it inherits, without the name that shows it to be a secret.
        for (name, value) in std::env::vars_os() {
            self.redactor
                .study(&[name.as_encoded_bytes(), b"=", value.as_encoded_bytes()].concat());
        }
        let started = Instant::now();
        let mut output = Output::new(&self.store, &self.redactor)?;
        let mut tests = TestResults::default();
        let ending = self.run_batches(spec, need, sandbox, &mut output, &mut tests)?;
        let duration_ms = started.elapsed().into();
        let (output, excerpt) = output.finish()?;
        tests.passed.sort_unstable();

        let after = Tree::read(&self.repo.root, &self.repo.status()?);
        let changed = Fact::new(tree.differences(&after));
        *tree = after;
        let excerpt = if ending == Ending::Exited(0) {
            String::new()
        } else {
            excerpt
        };
        let name = spec.name.clone();
        let inputs = need.inputs;
        let tests = Fact::new(tests);
        Ok(CheckRun {
            name,
            inputs,
            ending,
            duration_ms,
            output: Some(output),
            excerpt,
            tests,
            tree_after: tree.digest(),
            changed,
        })
    }

    /// Gives a check's output a second name, under which a person would look for it.
    pub(super) fn link_log(&self, text: TextRef, log: &Path) -> Result<()> {
        let _ = std::fs::remove_file(log);
        let linked =
            crate::files::create_private_folder(log.parent().unwrap_or(log)).and_then(|()| {
                std::fs::hard_link(self.store.blob_path(store::BlobKind::Text, &text.0), log)
            });
        linked.map_err(crate::Error::io(log))
    }

    fn run_batches(
        &self,
        spec: &CheckSpec,
        need: &CheckNeed,
        sandbox: Option<&SandboxSettings>,
        output: &mut Output,
        tests: &mut TestResults,
    ) -> Result<Ending> {
        let cwd = spec.cwd.as_ref().map(native).unwrap_or_default();
        let directory = self.repo.root.join(&cwd);
        if !directory.is_dir() {
            return Ok(Ending::Unrunnable(format!(
                "its folder, {}, does not exist",
                text::escape(&cwd.to_string_lossy())
            )));
        }
        let files = need
            .files
            .iter()
            .filter_map(|path| native(path).strip_prefix(&cwd).ok().map(Path::to_owned));
        let files: Vec<PathBuf> = files.filter(|file| directory.join(file).exists()).collect();
        if spec.takes_files() && files.is_empty() {
            return Ok(Ending::NothingToRun);
        }

        let limit = self.limit(spec.timeout)?;
        let scratch = scratch()?;
        let mut worst = Ending::Exited(0);
        for (index, batch) in batches(files).iter().enumerate() {
            let report = scratch.path().join(format!("report-{index}.xml"));
            let job = self.job(
                &spec.command,
                batch,
                &[(REPORT_PLACEHOLDER, &report)],
                scratch.path(),
                limit,
            );
            let set = spec.env.iter().map(|(name, value)| {
                Some((name.into(), Some(self.redactor.restore(value)?.into())))
            });
            let Some((mut job, set)) = job.zip(set.collect::<Option<Vec<_>>>()) else {
                return Ok(Ending::Unrunnable(SECRET_GONE.to_owned()));
            };
            job.environment.retain(|(name, value)| {
                value.is_some() || !spec.pass_env.iter().any(|passed| name == passed.as_str())
            });
            sandbox
                .into_iter()
                .for_each(|settings| self.confine(&mut job, settings));
            job.environment.extend(set);
            job.directory = directory.clone();
            job.merges_output = true;

            let ending = job.run(&self.keeper, &mut |_, bytes| output.push(bytes))?;
            if let Err(problem) = self.read_junit(&report, spec.cwd.as_ref(), tests) {
                return Ok(Ending::Unrunnable(format!(
                    "its JUnit report cannot be read: {}",
                    self.redactor.line(&problem, 200)
                )));
            }
            match ending {
                Ending::Exited(0) => {}
                Ending::Exited(_) | Ending::Signalled(_) => worst = ending,
                Ending::Unrunnable(reason) => {
                    return Ok(Ending::Unrunnable(self.redactor.line(&reason, 300)));
                }
                _ => return Ok(ending),
            }
        }
        Ok(worst)
    }
}
