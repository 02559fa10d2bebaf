//! How each check went, as a delivery lists it.

use lanelog_events::{
    CheckResult, CheckSpec, CheckStatus, Checks, ChecksOverall, Ending, Extent, Millis,
};

use super::{Resolution, are_off, budget, environment, outcome};
use crate::gate::Turn;

pub fn results(turn: &Turn, resolved: &[(&CheckSpec, Resolution)]) -> Checks {
    let checks: Vec<CheckResult> = resolved
        .iter()
        .map(|(spec, resolution)| result(turn, spec, resolution))
        .collect();
    let error = turn
        .settings
        .checks_problem
        .clone()
        .filter(|_| !are_off(turn));
    let overall = match checks.iter().map(|check| check.status).max() {
        _ if error.is_some() => ChecksOverall::Unrunnable,
        None if turn.settings.checks_problem.is_none() => ChecksOverall::NotConfigured,
        None | Some(CheckStatus::Skipped) => ChecksOverall::Skipped,
        Some(CheckStatus::Passed) => ChecksOverall::Passed,
        Some(CheckStatus::Failed) => ChecksOverall::Failed,
        Some(CheckStatus::Unrunnable) => ChecksOverall::Unrunnable,
    };
    Checks {
        overall,
        checks,
        error,
    }
}

fn result(turn: &Turn, spec: &CheckSpec, resolution: &Resolution) -> CheckResult {
    let skipped = CheckResult {
        name: spec.name.clone(),
        command: spec.command.clone(),
        status: CheckStatus::Skipped,
        exit_code: None,
        duration_ms: Millis(0),
        output: None,
        error: None,
        detail: None,
        attempts: 0,
        flaky: false,
        reused_from: None,
    };
    let (run, attempts, reused_from) = match resolution {
        Resolution::Ran {
            run,
            attempts,
            reused_from,
        } => (*run, *attempts, *reused_from),
        Resolution::Skipped(reason) | Resolution::OverBudget(reason) => {
            return CheckResult {
                detail: Some(reason.clone()),
                ..skipped
            };
        }
        Resolution::Wanted(_) => return skipped,
    };
    if budget::found_nothing(spec, run) {
        let detail = Some(format!(
            "{}, and no test is related to the change",
            budget::excess(turn, spec)
        ));
        return CheckResult { detail, ..skipped };
    }
    let exit_code = run.ending.exit_code();
    let error =
        (exit_code.is_none() && run.ending != Ending::NothingToRun).then(|| run.ending.to_string());
    let status = outcome(run);
    let duration_ms = run.duration_ms;
    let output = run.output;
    let flaky = status == CheckStatus::Passed && attempts > 1;
    let mut result = CheckResult {
        status,
        exit_code,
        duration_ms,
        output,
        error,
        attempts,
        flaky,
        reused_from,
        ..skipped
    };
    if run.extent == Extent::Related {
        result.command.clone_from(&spec.related);
    }
    if let Some(fault) = environment::fault(turn, spec, run) {
        result.status = CheckStatus::Unrunnable;
        result.error = Some(fault);
    }
    result
}
