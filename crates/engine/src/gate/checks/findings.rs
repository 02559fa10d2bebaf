//! What a failed check is reported as.

use lanelog_events::{
    CallSite, CheckRun, CheckSpec, CheckStatus, Ending, Extent, FailedTest, Freshness, Kind,
    SourceName, Surface, text,
};

use super::{Resolution, applies, environment, idleness, outcome, standing_failure};
use crate::gate::lane::{Candidate, TurnEndLaneParts};
use crate::gate::sift::sift;
use crate::gate::{Turn, check_id, known_output, known_tests};

/// A finding for each failed test, or for the check as a whole.
pub fn conclude(turn: &Turn, resolved: &[(&CheckSpec, Resolution)]) -> TurnEndLaneParts {
    let mut candidates = Vec::new();
    for (spec, resolution) in resolved {
        let (run, is_current) = match (resolution, standing_failure(turn, spec)) {
            (Resolution::Ran { run, .. }, _) if outcome(run) == CheckStatus::Failed => (*run, true),
            (Resolution::Ran { run, .. }, _) if outcome(run) == CheckStatus::Passed => continue,
            (_, Some(standing)) => (&standing.run, false),
            (_, None) => continue,
        };
        if environment::fault(turn, spec, run).is_some() {
            continue;
        }
        let is_eased = !applies(turn, spec)
            || idleness(turn, spec).is_some()
            || turn.pause_left().is_some()
            || matches!(resolution, Resolution::OverBudget(_));
        let is_one_test = |test: &FailedTest| !known_tests::is_whole_suite(turn.rules, &test.name);
        let candidate = |test: Option<&FailedTest>| Candidate {
            surface: if is_eased {
                Surface::AdvisoryChecks
            } else {
                Surface::FailedChecks
            },
            // With no test names, a new failure could hide behind a known one, so the last gate
            // holds out.
            surface_if_known: (test.is_some_and(is_one_test)
                || turn.request.call_site != CallSite::Final)
                .then_some(Surface::AdvisoryChecks),
            kind: Kind::Check,
            sources: [SourceName::checks()].into(),
            rule: spec.name.as_str().to_owned(),
            test: test.map(|test| test.name.clone()),
            path: test.and_then(|test| test.path.clone()),
            line: test.and_then(|test| test.line),
            freshness: if is_current {
                Freshness::Live
            } else {
                Freshness::Unchecked
            },
            message: failure_message(spec, run, test, is_current),
            exit_code: run.ending.exit_code(),
            commit: None,
            content: Vec::new(),
            context: 0,
            stem: 0,
            occurrence: 0,
            dropped: false,
            inherited: false,
            binding: false,
            needs_person: false,
        };
        candidates.extend(
            environment::own_failures(turn, run)
                .map(Some)
                .map(candidate),
        );
        let vanished = known_tests::vanished(turn, spec, run);
        if run.tests.failed.is_empty() || was_cut_short(turn, spec, run) {
            candidates.push(match known_output::news(turn, run) {
                Some(message) => Candidate {
                    message,
                    surface_if_known: None,
                    ..candidate(None)
                },
                None => candidate(None),
            });
        } else if vanished > 0 {
            candidates.push(Candidate {
                message: vanished_message(vanished, run),
                ..candidate(None)
            });
        }
    }
    let headings = [
        (Surface::FailedChecks, "Failed checks: make them pass"),
        (
            Surface::AdvisoryChecks,
            turn.rules.internal_wording(
                "Failed checks, advisory: known, paused or not due here",
                "Failed checks that do not block: they are known, paused, or not run at this gate",
            ),
        ),
    ];
    TurnEndLaneParts::new(sift(turn, candidates), &headings)
}

/// A runner that exited 1 for a known failure, and now ends otherwise, did more than fail tests.
fn was_cut_short(turn: &Turn, spec: &CheckSpec, run: &CheckRun) -> bool {
    let is_known_as_plain_failure = |test: &FailedTest| {
        let mark = turn
            .repository
            .marks
            .get(&check_id(spec.name.as_str(), Some(&test.name)));
        mark.is_some_and(|mark| mark.finding.exit_code == Some(1))
    };
    run.ending
        .exit_code()
        .is_none_or(|code| code > 1 && run.tests.failed.iter().all(is_known_as_plain_failure))
}

fn vanished_message(vanished: usize, run: &CheckRun) -> String {
    let tests = text::count(vanished, "test");
    let message = format!(
        "its report has lost {tests} since its failures became known\nA suite may have failed to \
         load. If tests were removed or renamed on purpose, a person can run `lanelog baseline` \
         again.\n{}",
        run.excerpt
    );
    message.trim_end().to_owned()
}

fn failure_message(
    spec: &CheckSpec,
    run: &CheckRun,
    test: Option<&FailedTest>,
    is_current: bool,
) -> String {
    let when = if is_current {
        ""
    } else {
        " in an earlier run, and has not passed since"
    };
    // An earlier run may have had another command.
    let words = match run.extent {
        Extent::Whole => &spec.command,
        Extent::Related => &spec.related,
    };
    let command = if is_current {
        format!("`{}`", text::line(&words.join(" "), 100))
    } else {
        "it".to_owned()
    };
    let (summary, evidence) = match (test, &run.ending) {
        (Some(test), _) => (format!("{} failed{when}", test.name), &test.message),
        (None, Ending::Exited(code)) => (format!("{command} exited {code}{when}"), &run.excerpt),
        (None, _) => (format!("{command} was killed{when}"), &run.excerpt),
    };
    format!("{summary}\n{evidence}").trim_end().to_owned()
}
