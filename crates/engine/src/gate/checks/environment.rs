//! Whether a check that fails in a prepared tree fails for its environment, and not for the work.
//!
//! The files of the person's checkout are tried in a prepared tree. If they fail there too, they
//! are tried in the checkout. Only what passes in the one and not in the other is such a fault.

use lanelog_events::{
    CheckName, CheckRun, CheckSpec, CheckStatus, CheckTrial, Digest, Ending, FailedTest, Need,
    TrialNeed, TrialSetting, text,
};

use super::{Resolution, outcome};
use crate::gate::{Turn, check_id, trials};

/// What a shell exits with when it cannot find a program, or cannot execute it.
const NOT_STARTED: [i32; 2] = [126, 127];

const MEND: &str = "To fix it, set `setup` under [worktree] in lanelog.toml to the command that \
                    installs and builds what the check needs, or name ignored files in `copy`";

/// These are made once in a session.
fn trial_need(turn: &Turn, spec: &CheckSpec, setting: TrialSetting) -> TrialNeed {
    trials::need(
        turn,
        spec,
        setting,
        Digest::of_value(&(turn.session, setting)),
    )
}

fn trial<'a>(turn: &Turn<'a>, check: &CheckName, setting: TrialSetting) -> Option<&'a CheckTrial> {
    let spec = turn
        .settings
        .checks
        .iter()
        .find(|spec| spec.name == *check)?;
    trials::find(turn, spec, &trial_need(turn, spec, setting))
}

pub fn has_started(run: &CheckRun) -> bool {
    match run.ending {
        Ending::Exited(code) => !NOT_STARTED.contains(&code),
        Ending::Unrunnable(_) => false,
        _ => true,
    }
}

fn has_failure(run: &CheckRun, test: &FailedTest) -> bool {
    run.tests
        .failed
        .iter()
        .any(|failed| failed.name == test.name)
}

/// How the checkout's own files failed in a prepared tree, if they did so as this run has.
fn like_failure<'a>(turn: &Turn<'a>, run: &CheckRun) -> Option<&'a CheckRun> {
    let control = trial(turn, &run.name, TrialSetting::PreparedCheckout)?
        .run
        .as_ref()?;
    let is_alike = if run.tests.failed.is_empty() {
        control.ending == run.ending || !has_started(control)
    } else {
        run.tests
            .failed
            .iter()
            .any(|test| has_failure(control, test))
    };
    (outcome(run) == CheckStatus::Failed && is_alike).then_some(control)
}

fn in_checkout<'a>(turn: &Turn<'a>, check: &CheckName) -> Option<&'a CheckRun> {
    trial(turn, check, TrialSetting::Checkout)?.run.as_ref()
}

/// The trials that a failure still calls for.
pub fn needs(turn: &Turn, resolved: &[(&CheckSpec, Resolution)]) -> Vec<Need> {
    let need = |(spec, resolution): &(&CheckSpec, Resolution)| {
        let Resolution::Ran { run, .. } = resolution else {
            return None;
        };
        if !turn.request.is_prepared
            || outcome(run) != CheckStatus::Failed
            || are_all_marked(turn, run)
        {
            return None;
        }
        let is_made = |setting| trial(turn, &spec.name, setting).is_some();
        let setting = if !is_made(TrialSetting::PreparedCheckout) {
            TrialSetting::PreparedCheckout
        } else if like_failure(turn, run).is_some_and(has_started)
            && !is_made(TrialSetting::Checkout)
        {
            TrialSetting::Checkout
        } else {
            return None;
        };
        let files = if spec.takes_files() {
            super::files_to_give(turn, spec)
        } else {
            Vec::new()
        };
        Some(Need::Trial(TrialNeed {
            files: files.into_iter().collect(),
            ..trial_need(turn, spec, setting)
        }))
    };
    resolved.iter().filter_map(need).collect()
}

pub fn are_all_marked(turn: &Turn, run: &CheckRun) -> bool {
    let is_marked = |test: &FailedTest| {
        let id = check_id(run.name.as_str(), Some(&test.name));
        let mut shared = turn.exemptions().flat_map(|exemptions| &exemptions.marks);
        turn.repository.marks.contains_key(&id) || shared.any(|mark| mark.id == id)
    };
    !run.tests.failed.is_empty() && run.tests.failed.iter().all(is_marked)
}

fn has_run_through(run: &CheckRun) -> bool {
    outcome(run) == CheckStatus::Passed || !run.tests.passed.is_empty()
}

/// For tests that fail with or without the change, where the checkout could not say whose fault
/// that is. A runner that cleans a folder there, as for coverage, is stopped by the sandbox.
pub fn doubt(turn: &Turn, run: &CheckRun) -> Option<String> {
    like_failure(turn, run).filter(|_| !run.tests.failed.is_empty())?;
    let trial = trial(turn, &run.name, TrialSetting::Checkout)?;
    let cause = match &trial.run {
        Some(checkout) if has_run_through(checkout) || !checkout.tests.failed.is_empty() => {
            return None;
        }
        Some(checkout) => cause(checkout),
        None => trial.problem.clone()?,
    };
    Some(format!(
        "Check {} fails in a prepared tree without this change too, and could not be tried in \
         the checkout ({}). If its tests pass there, a person can set `setup` under [worktree], \
         or mark those that no worktree can pass as known.",
        run.name,
        text::line(&cause, 200)
    ))
}

/// The failed tests, without those that fail for the environment.
pub fn own_failures<'a>(
    turn: &Turn<'a>,
    run: &'a CheckRun,
) -> impl Iterator<Item = &'a FailedTest> {
    let controls = like_failure(turn, run).zip(in_checkout(turn, &run.name));
    let is_environments = move |test: &FailedTest| {
        controls.is_some_and(|(prepared, checkout)| {
            has_failure(prepared, test) && has_run_through(checkout) && !has_failure(checkout, test)
        })
    };
    run.tests
        .failed
        .iter()
        .filter(move |test| !is_environments(test))
}

/// The cause and the way out, if all of this failure is the environment's.
pub fn fault(turn: &Turn, spec: &CheckSpec, run: &CheckRun) -> Option<String> {
    let control = like_failure(turn, run)?;
    let what = if !has_started(control) {
        "it cannot start in a prepared tree"
    } else {
        let checkout = in_checkout(turn, &spec.name)?;
        let is_environments = if run.tests.failed.is_empty() {
            outcome(checkout) == CheckStatus::Passed && checkout.ending != Ending::NothingToRun
        } else {
            own_failures(turn, run).next().is_none()
        };
        is_environments
            .then_some("it fails in a prepared tree on files that pass in your checkout")?
    };
    let problem = trial(turn, &spec.name, TrialSetting::PreparedCheckout)?
        .problem
        .as_ref();
    let cause = problem.cloned().unwrap_or_else(|| cause(control));
    Some(format!(
        "{what}, which is no fault of the change ({}). {MEND}",
        text::line(&cause, 300)
    ))
}

/// The line of a failure that says the most.
pub fn cause(run: &CheckRun) -> String {
    const TELLING: &[&str] = &[
        "denied",
        "not found",
        "no such",
        "cannot find",
        "no module",
        "error",
    ];
    let evidence = run
        .tests
        .failed
        .iter()
        .map(|test| &test.message)
        .take(1)
        .chain([&run.excerpt]);
    let lines: Vec<&str> = evidence.flat_map(|text| text.lines()).collect();
    let with = |word: &&str| lines.iter().find(|line| line.to_lowercase().contains(word));
    let line = TELLING.iter().find_map(with).or(lines.last());
    line.map_or(run.ending.to_string(), |line| line.trim().to_owned())
}

#[cfg(test)]
mod tests {
    use lanelog_events::TrialSetting::{Checkout, PreparedCheckout};
    use lanelog_events::{Body, CallSite, Fact, RunTerms, Settings, Verdict};

    use super::*;
    use crate::scenario::{Scenario, sample};

    fn failed_round() -> Scenario {
        let test = CheckSpec {
            at: vec![CallSite::Final],
            ..sample::check("test")
        };
        let settings = Fact::new(Settings {
            checks: vec![test],
            ..Settings::default()
        });
        Scenario::run(RunTerms {
            settings,
            ..sample::worktree_terms()
        })
        .given(sample::submit("go"))
        .given(sample::agent_done())
        .given_change(&["a.py"])
        .given_check("!a")
    }

    #[test]
    fn only_what_passes_in_the_checkout_and_fails_in_a_tree_spends_no_round() {
        let outcome = |run: Scenario| (run.delivery().verdict, run.the_run().round());
        let fails_in_a_tree = || failed_round().given_trial(PreparedCheckout, "!a");
        assert_eq!(
            outcome(failed_round().given_trial(PreparedCheckout, "a")),
            (Verdict::Blocked, 2)
        );
        assert_eq!(
            outcome(fails_in_a_tree().given_trial(Checkout, "!a")),
            (Verdict::Blocked, 2)
        );
        assert_eq!(
            outcome(fails_in_a_tree().given_trial(Checkout, "a")),
            (Verdict::Unverified, 1)
        );
    }

    #[test]
    fn it_is_said_when_the_checkout_cannot_tell_whose_fault_it_is() {
        let fails_in_a_tree = || failed_round().given_trial(PreparedCheckout, "!a");
        let run = fails_in_a_tree();
        let [Need::Trial(need)] = run.needs() else {
            panic!("the checkout is not tried");
        };
        let stopped = CheckTrial {
            need: need.clone(),
            run: Some(CheckRun {
                ending: Ending::Exited(1),
                excerpt: "Error: permission denied, rmdir 'coverage'".to_owned(),
                ..sample::check_run(&need.check, "")
            }),
            problem: None,
        };
        let run = run.given(Body::TrialFinished(stopped));
        assert_eq!(run.delivery().verdict, Verdict::Blocked);
        assert!(run.delivery().notes.concat().contains("rmdir 'coverage'"));

        let run = fails_in_a_tree().given_trial(Checkout, "!a");
        assert!(!run.delivery().notes.concat().contains("could not be tried"));
    }

    #[test]
    fn a_run_makes_each_trial_once() {
        let second_round = failed_round()
            .given_trial(PreparedCheckout, "a")
            .given(sample::agent_done())
            .given_change(&["b.py"])
            .given_check("!a");
        assert_eq!(second_round.delivery().verdict, Verdict::Blocked);
    }
}
