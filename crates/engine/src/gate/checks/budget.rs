//! How much of a check fits at the end of a turn: all of it, the related tests, or nothing.

use lanelog_events::{
    Body, CallSite, CheckNeed, CheckRun, CheckSpec, CheckStatus, CheckTimed, Digest, Ending,
    Extent, Fact, Millis, REPORT_PLACEHOLDER, Rules,
};

use super::purpose::{Purpose, purpose};
use super::{files_to_give, outcome};
use crate::gate::Turn;
use crate::gate::digestible;

const DEFAULT_BUDGET: Millis = Millis::MINUTE;
/// A smaller change of a check's time is not worth an event, unless it crosses the budget.
const NOTABLE_CHANGE: Millis = Millis(5000);

pub fn of(turn: &Turn) -> Millis {
    turn.settings.turn_budget.unwrap_or(DEFAULT_BUDGET)
}

fn command_digest(rules: Rules, spec: &CheckSpec) -> Digest {
    let spec = digestible(rules, spec);
    Digest::of_value(&(&spec.command, &spec.cwd))
}

pub fn recorded_time<'a>(turn: &Turn<'a>, spec: &CheckSpec) -> Option<&'a CheckTimed> {
    let timed = turn.repository.times.get(&spec.name)?;
    (timed.command == command_digest(turn.rules, spec)).then_some(timed)
}

pub fn exceeds(timed: &CheckTimed, budget: Millis) -> bool {
    timed.duration_ms > budget || (timed.was_cut_off && timed.duration_ms == budget)
}

/// Whether it was ended by the budget. That is no fault of the check's.
pub fn was_cut_off(run: &CheckRun) -> bool {
    run.budget
        .is_some_and(|budget| run.ending == Ending::TimedOut(budget))
}

/// Whether a run of the related tests had none to run.
pub fn found_nothing(spec: &CheckSpec, run: &CheckRun) -> bool {
    let has_report = spec
        .related
        .iter()
        .any(|word| word.contains(REPORT_PLACEHOLDER));
    let is_empty =
        run.ending == Ending::NothingToRun || (has_report && run.tests.passed.is_empty());
    run.extent == Extent::Related && outcome(run) == CheckStatus::Passed && is_empty
}

/// Why all of it does not run.
pub fn excess(turn: &Turn, spec: &CheckSpec) -> String {
    match recorded_time(turn, spec).filter(|timed| !timed.was_cut_off) {
        Some(timed) => format!("it takes {}, over gate.turn_budget", timed.duration_ms),
        None => format!("it takes more than gate.turn_budget, {}", of(turn)),
    }
}

/// The run that fits, or why none does. A check of unknown length is tried, within the budget.
pub fn fit(turn: &Turn, spec: &CheckSpec, whole: CheckNeed) -> Result<CheckNeed, String> {
    // A check that is not due here runs only for an agent's claim.
    let is_bound = spec.budgeted || !spec.at.contains(&CallSite::TurnEnd);
    if !is_bound || turn.request.call_site != CallSite::TurnEnd || turn.is_baseline() {
        return Ok(whole);
    }
    let budget = of(turn);
    let was_tried = |extent: Extent| {
        let mut runs = turn.facts.runs.iter();
        runs.any(|run| run.name == spec.name && run.extent == extent && was_cut_off(run))
    };
    let timed = recorded_time(turn, spec);
    if !was_tried(Extent::Whole) && timed.is_none_or(|timed| !exceeds(timed, budget)) {
        let is_known = timed.is_some_and(|timed| !timed.was_cut_off);
        return Ok(CheckNeed {
            budget: (!is_known).then_some(budget),
            ..whole
        });
    }
    if spec.related.is_empty() {
        return Err(excess(turn, spec));
    }
    if was_tried(Extent::Related) {
        return Err(format!(
            "{}, and so do the related tests",
            excess(turn, spec)
        ));
    }
    let files = files_to_give(turn, spec);
    Ok(CheckNeed {
        inputs: Digest::of_value(&(whole.inputs, digestible(turn.rules, spec).related, &files)),
        files: Fact::new(files),
        extent: Extent::Related,
        budget: Some(budget),
        ..whole
    })
}

/// Records how long a check of tests takes, where this run says something new of that.
pub fn time(turn: &Turn, run: &CheckRun) -> Option<Body> {
    let spec = turn
        .settings
        .checks
        .iter()
        .find(|spec| spec.name == run.name)?;
    if turn.rules < Rules::REAL_PROJECTS
        || run.extent != Extent::Whole
        || purpose(spec) != Purpose::Tests
    {
        return None;
    }
    let (duration_ms, was_cut_off) = match run.ending {
        Ending::Exited(_) => (run.duration_ms, false),
        Ending::TimedOut(limit) => (limit, true),
        _ => return None,
    };
    let timed = CheckTimed {
        check: run.name.clone(),
        command: command_digest(turn.rules, spec),
        duration_ms,
        was_cut_off,
    };
    let earlier = recorded_time(turn, spec);
    let is_slower = earlier.is_some_and(|earlier| duration_ms > earlier.duration_ms);
    // A build that breaks ends at once, and a prepared tree starts with cold caches.
    let has_run_through = outcome(run) == CheckStatus::Passed || !run.tests.passed.is_empty();
    let is_telling = if is_slower || exceeds(&timed, of(turn)) {
        !turn.request.is_prepared
    } else {
        has_run_through && !was_cut_off
    };
    let is_news = earlier.is_none_or(|earlier| {
        exceeds(earlier, of(turn)) != exceeds(&timed, of(turn))
            || earlier.was_cut_off != was_cut_off
            || earlier.duration_ms.0.abs_diff(duration_ms.0) > NOTABLE_CHANGE.0
    });
    (is_telling && is_news).then_some(Body::CheckTimed(timed))
}

#[cfg(test)]
mod tests {
    use lanelog_events::{Need, Settings};

    use super::*;
    use crate::scenario::{Scenario, sample};

    /// What is asked for, after a run of this length.
    fn asked_after(duration_ms: Option<Millis>) -> (Extent, Option<Millis>) {
        let spec = CheckSpec {
            budgeted: true,
            related: vec!["some".to_owned()],
            ..sample::check("test")
        };
        let mut gate = Scenario::gate(Settings {
            checks: vec![spec.clone()],
            ..Settings::default()
        });
        if let Some(duration_ms) = duration_ms {
            let command = command_digest(Rules::CURRENT, &spec);
            gate = gate.decided(Body::CheckTimed(CheckTimed {
                check: spec.name,
                command,
                duration_ms,
                was_cut_off: false,
            }));
        }
        let gate = gate.given_change(&["a.py"]);
        let [Need::Check(need)] = gate.needs() else {
            panic!("the check is not due");
        };
        (need.extent, need.budget)
    }

    #[test]
    fn the_recorded_time_decides_how_much_runs() {
        assert_eq!(asked_after(None), (Extent::Whole, Some(DEFAULT_BUDGET)));
        assert_eq!(asked_after(Some(DEFAULT_BUDGET)), (Extent::Whole, None));
        assert_eq!(
            asked_after(Some(Millis::HOUR)),
            (Extent::Related, Some(DEFAULT_BUDGET))
        );
    }
}
