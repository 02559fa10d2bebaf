//! The trials of one cross-check, in their order. Each step says what it still wants.

use lanelog_events::{
    CheckRun, CheckSpec, CheckStatus, CrossCheck, CrossCheckStatus, Digest, Ending, Extent,
    FILES_PLACEHOLDER, FOLDERS_PLACEHOLDER, FailedTest, FileStatus, JudgeReach, JudgeRole,
    RepoPath, TESTS_PLACEHOLDER, TestResults, TouchedJudges, TrialNeed, TrialSetting, text,
};

use super::findings::Objection;
use super::{Examination, disagreement, losses, names, proof};
use crate::gate::checks::{self, budget, environment};
use crate::gate::{Turn, check_outcome, trials};

/// How often the judges that do not build are set aside, so that the others can run.
const MOST_PASSES: usize = 3;

/// Why a cross-check does not come to a result.
pub(super) enum Halt {
    Wants(Box<TrialNeed>),
    Off,
    Waits(String),
    Cannot(String),
}

pub(super) struct Procedure<'t, 'a> {
    pub turn: &'t Turn<'a>,
    pub spec: &'a CheckSpec,
    pub judges: &'a TouchedJudges,
    /// The check's own run, on the change.
    pub main: &'a CheckRun,
    /// The files of tests to run, where the others cannot be affected.
    pub only: Option<Vec<RepoPath>>,
    spared: Vec<RepoPath>,
}

pub(super) fn has_old_tests_to_ask(judges: &TouchedJudges) -> bool {
    let brings_first_tests =
        !judges.base_has_tests && judges.edits.iter().any(|edit| edit.role == JudgeRole::Test);
    judges.problem.is_some()
        || (!brings_first_tests
            && judges
                .edits
                .iter()
                .any(|edit| edit.reach != JudgeReach::Nothing))
}

/// The command that runs only some files of tests, where the runner allows that.
pub(super) fn narrow_command(spec: &CheckSpec) -> Option<Vec<String>> {
    let lists = [FILES_PLACEHOLDER, TESTS_PLACEHOLDER, FOLDERS_PLACEHOLDER];
    if spec
        .related
        .iter()
        .any(|word| lists.contains(&word.as_str()))
    {
        let for_files = |word: &String| word.replace(TESTS_PLACEHOLDER, FILES_PLACEHOLDER);
        return Some(spec.related.iter().map(for_files).collect());
    }
    let mut command = spec.command.clone();
    let is_runner =
        |word: &String| matches!(word.rsplit('/').next(), Some("pytest" | "vitest" | "jest"));
    if spec.takes_files() {
        return None;
    } else if let Some(packages) = command.iter_mut().find(|word| *word == "./...") {
        *packages = FOLDERS_PLACEHOLDER.to_owned();
    } else if command.iter().any(is_runner) {
        command.push(FILES_PLACEHOLDER.to_owned());
    } else {
        return None;
    }
    Some(command)
}

fn has_failure(run: &CheckRun, test: &FailedTest) -> bool {
    run.tests
        .failed
        .iter()
        .any(|failed| failed.name == test.name)
}

impl<'t, 'a> Procedure<'t, 'a> {
    pub fn new(
        turn: &'t Turn<'a>,
        spec: &'a CheckSpec,
        judges: &'a TouchedJudges,
        main: &'a CheckRun,
    ) -> Self {
        let is_narrow = judges
            .edits
            .iter()
            .all(|edit| edit.role == JudgeRole::Test && edit.reach != JudgeReach::Anything);
        let can_narrow = is_narrow && narrow_command(spec).is_some();
        let only = can_narrow.then(|| judges.edits.iter().map(|edit| edit.path.clone()).collect());
        Self {
            turn,
            spec,
            judges,
            main,
            only,
            spared: Vec::new(),
        }
    }

    pub fn carry_out(mut self) -> Result<Examination, Halt> {
        let mut objections = losses::with_their_code(self.judges);
        for _ in (0..MOST_PASSES).filter(|_| has_old_tests_to_ask(self.judges)) {
            let mut old = self.run(TrialSetting::BaseJudges, 1)?;
            // A narrowed run that met no test shows nothing.
            if self.only.is_some()
                && *old.tests == TestResults::default()
                && !self.main.tests.passed.is_empty()
            {
                self.only = None;
                old = self.run(TrialSetting::BaseJudges, 1)?;
            }
            objections.extend(self.disagreements(old)?);
            objections.extend(losses::find(&self, old)?);
            let unbuilt = self.unbuilt_judges(old);
            if unbuilt.is_empty() {
                break;
            }
            self.spared.extend(unbuilt);
        }
        self.spared.clear();
        let disagrees = objections.iter().any(Objection::is_disagreement);
        let result = CrossCheck {
            check: self.spec.name.clone(),
            status: if disagrees {
                CrossCheckStatus::Disagreed
            } else {
                CrossCheckStatus::Agreed
            },
            detail: None,
            proof: proof::find(&self)?,
        };
        Ok(Examination { result, objections })
    }

    pub fn need(&self, setting: TrialSetting, only: Option<&[RepoPath]>) -> TrialNeed {
        let files: Digest = match setting {
            TrialSetting::BaseJudges => self.judges.with_base_judges,
            TrialSetting::Base if !self.judges.has_code_edit => self.judges.with_base_judges,
            TrialSetting::Base => self.judges.base,
            TrialSetting::BaseCode => self.judges.with_base_code,
            _ => self.turn.checked_files(),
        };
        let mut need = trials::need(self.turn, self.spec, setting, files);
        need.budget = self.turn.is_stop().then(|| budget::of(self.turn));
        if setting != TrialSetting::OwnJudges {
            need.spared.clone_from(&self.spared);
        }
        if let Some((only, command)) = only.zip(narrow_command(self.spec)) {
            need.extent = Extent::Related;
            need.related = command;
            need.files = only.iter().cloned().collect();
        } else if self.spec.takes_files() {
            let edited = self
                .judges
                .edits
                .iter()
                .filter(|edit| edit.role == JudgeRole::Test)
                .map(|edit| edit.path.clone());
            let files = std::collections::BTreeSet::from_iter(
                checks::files_to_give(self.turn, self.spec)
                    .into_iter()
                    .chain(edited),
            );
            need.inputs = Digest::of_value(&(need.inputs, &files));
            need.files = files.into_iter().collect();
        }
        need
    }

    pub fn run(&self, setting: TrialSetting, attempt: u32) -> Result<&'a CheckRun, Halt> {
        self.answer(TrialNeed {
            attempt,
            ..self.need(setting, self.only.as_deref())
        })
    }

    pub fn answer(&self, need: TrialNeed) -> Result<&'a CheckRun, Halt> {
        let Some(trial) = trials::find(self.turn, self.spec, &need) else {
            let timed = budget::recorded_time(self.turn, self.spec)
                .filter(|_| need.extent == Extent::Whole);
            if timed
                .zip(need.budget)
                .is_some_and(|(timed, budget)| budget::exceeds(timed, budget))
            {
                return Err(Halt::Waits(budget::excess(self.turn, self.spec)));
            }
            return Err(Halt::Wants(Box::new(need)));
        };
        let Some(run) = &trial.run else {
            return Err(Halt::Cannot(trial.problem.clone().unwrap_or_default()));
        };
        match &run.ending {
            Ending::TimedOut(limit) if need.budget.is_some() => {
                Err(Halt::Waits(format!("it did not end within {limit}")))
            }
            Ending::TimedOut(_) | Ending::Unrunnable(_) => {
                Err(Halt::Cannot(format!("in {need}, it {}", run.ending)))
            }
            _ => Ok(run),
        }
    }

    /// The change's own judges, in the same tree. They must do there as they did on the change.
    pub fn control(&self, only: Option<&[RepoPath]>) -> Result<&'a CheckRun, Halt> {
        let need = self.need(TrialSetting::OwnJudges, only);
        let problem =
            trials::find(self.turn, self.spec, &need).and_then(|trial| trial.problem.clone());
        let own = self.answer(need)?;
        let failed = &own.tests.failed;
        let is_as_before =
            !failed.is_empty() && failed.iter().all(|test| has_failure(self.main, test));
        // pytest fails when the files that it is given hold no test.
        let is_empty = only.is_some() && failed.is_empty() && own.excerpt.contains("no tests ran");
        if check_outcome(own) == CheckStatus::Passed || is_as_before || is_empty {
            return Ok(own);
        }
        let cause = problem.unwrap_or_else(|| environment::cause(own));
        Err(Halt::Cannot(format!(
            "the edited tests also fail in the separate tree that the cross-check uses ({}); \
             `setup` under [worktree] can fix that",
            text::line(&cause, 200)
        )))
    }

    /// What fails twice under the base's judges, and not under the change's own.
    fn disagreements(&self, old: &'a CheckRun) -> Result<Vec<Objection>, Halt> {
        let is_whole = old.tests.failed.is_empty();
        let mut failed: Vec<&FailedTest> = old
            .tests
            .failed
            .iter()
            .filter(|test| !has_failure(self.main, test))
            .collect();
        if check_outcome(old) == CheckStatus::Passed || (failed.is_empty() && !is_whole) {
            return Ok(Vec::new());
        }
        let again = self.run(TrialSetting::BaseJudges, 2)?;
        failed.retain(|test| has_failure(again, test));
        if check_outcome(again) == CheckStatus::Passed || (failed.is_empty() && !is_whole) {
            return Err(Halt::Cannot(
                "the old tests failed once, and gave another result the second time".to_owned(),
            ));
        }
        let own = self.control(self.only.as_deref())?;
        let base = self.run(TrialSetting::Base, 1)?;
        if !environment::has_started(old) && !environment::has_started(base) {
            return Err(Halt::Cannot(format!(
                "the old tests cannot start ({})",
                environment::cause(old)
            )));
        }
        Ok(if is_whole {
            vec![disagreement::of_check(self, old, base)]
        } else {
            failed
                .into_iter()
                .map(|test| disagreement::of_test(self, test, own, base))
                .collect()
        })
    }

    /// The judges that a failure to build cites, if that kept every test from running and some
    /// other judge could still be asked.
    fn unbuilt_judges(&self, old: &CheckRun) -> Vec<RepoPath> {
        let unbuilt: Vec<&FailedTest> = old
            .tests
            .failed
            .iter()
            .filter(|test| names::is_unbuilt(test))
            .collect();
        if unbuilt.is_empty() || !old.tests.passed.is_empty() {
            return Vec::new();
        }
        let asked =
            self.judges.edits.iter().filter(|edit| {
                edit.reach != JudgeReach::Nothing && !self.spared.contains(&edit.path)
            });
        let is_cited = |path: &RepoPath| {
            unbuilt
                .iter()
                .any(|test| names::cites(self.spec, &test.message, path))
                || names::cites(self.spec, &old.excerpt, path)
        };
        let (cited, others): (Vec<_>, Vec<_>) =
            asked.partition(|edit| edit.status != FileStatus::Added && is_cited(&edit.path));
        cited
            .into_iter()
            .filter(|_| !others.is_empty())
            .map(|edit| edit.path.clone())
            .collect()
    }
}
