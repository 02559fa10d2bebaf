//! What a check said when its failure as a whole became known.
//!
//! Such a mark would excuse every later error too. So it keeps the remarks of the run that was
//! marked, and excuses only a run that has no others. A mark without them is said to be blind.

use lanelog_events::{
    CheckName, CheckNeed, CheckRun, Disposition, Finding, Kind, KnownOutput, Mark, Rules, Surface,
    text,
};

use super::{Turn, check_id};
use crate::Worktree;

/// What a new mark keeps of the failure that stands in this worktree.
pub(super) fn take(rules: Rules, worktree: &Worktree, mark: &Mark) -> Option<KnownOutput> {
    let is_on_whole_check = mark.finding.kind == Kind::Check && mark.finding.test.is_none();
    if rules < Rules::REAL_PROJECTS || mark.disposition != Disposition::Known || !is_on_whole_check
    {
        return None;
    }
    let standing = worktree.checks.get(&CheckName::new(&mark.finding.rule))?;
    let remarks = &standing.run.remarks.as_ref()?.digests;
    (!remarks.is_empty()).then(|| KnownOutput {
        remarks: remarks.clone(),
        files: standing.files.clone(),
    })
}

/// What a person has accepted of a check's output.
pub(super) fn of<'a>(turn: &Turn<'a>, check: &CheckName) -> Option<&'a KnownOutput> {
    let mark = turn.repository.marks.get(&check_id(check.as_str(), None))?;
    let applies = turn.rules >= Rules::REAL_PROJECTS && mark.by.is_person();
    mark.output.as_ref().filter(|_| applies)
}

/// How many remarks are left once each known one has excused one. Both lists are in order.
fn excess(remarks: &[u32], known: &[u32]) -> usize {
    let excess_of = |same: &[u32]| {
        let first = known.partition_point(|digest| *digest < same[0]);
        let end = known.partition_point(|digest| *digest <= same[0]);
        same.len().saturating_sub(end - first)
    };
    remarks
        .chunk_by(|one, next| one == next)
        .map(excess_of)
        .sum()
}

/// What to tell of a failure that is more than the known one.
pub(super) fn news(turn: &Turn, run: &CheckRun) -> Option<String> {
    let known = of(turn, &run.name)?;
    let has_exited = run.ending.exit_code().is_some();
    let comparable = run
        .remarks
        .as_ref()
        .filter(|remarks| has_exited && !remarks.digests.is_empty());
    let Some(remarks) = comparable else {
        let summary = format!("it fails in another way than is known: {}", run.ending);
        return Some(format!("{summary}\n{}", run.excerpt).trim_end().to_owned());
    };
    let new = excess(&remarks.digests, &known.remarks);
    let evidence = if remarks.unfamiliar.is_empty() {
        &run.excerpt
    } else {
        &remarks.unfamiliar
    };
    let lines = text::count(new, "new line");
    (new > 0)
        .then(|| format!("its output has {lines} besides the failures that are known\n{evidence}"))
}

/// A pass on other files says nothing about those that failed.
pub(super) fn was_rerun(mark: &Mark, need: &CheckNeed) -> bool {
    let mut failed_on = mark.output.iter().flat_map(|known| known.files.iter());
    need.files.is_empty() || failed_on.all(|file| need.files.binary_search(file).is_ok())
}

/// A note for each check whose known failure could hide any other.
pub(super) fn blind_checks(turn: &Turn, standing: &[Finding]) -> Vec<String> {
    let is_blind = |finding: &&Finding| {
        let is_known = finding
            .mark
            .as_ref()
            .is_some_and(|mark| mark.disposition == Disposition::Known);
        turn.rules >= Rules::REAL_PROJECTS
            && is_known
            && finding.surface == Surface::AdvisoryChecks
            && finding.id == check_id(&finding.rule, None)
            && of(turn, &CheckName::new(&finding.rule)).is_none()
    };
    let note = |finding: &Finding| {
        format!(
            "Check {} is blind: it is known to fail, and there is no output to compare it with, so \
             a new error would not block before `final`.",
            finding.rule
        )
    };
    standing.iter().filter(is_blind).map(note).collect()
}

#[cfg(test)]
mod tests {
    use lanelog_events::{
        ActorKind, Body, CheckMode, CheckSpec, Ending, Extent, FILES_PLACEHOLDER, Fact,
        GateRequest, Millis, Need, Remarks, Settings, Verdict,
    };

    use super::*;
    use crate::scenario::{Scenario, sample};

    fn settings() -> Settings {
        let lint = CheckSpec {
            command: vec!["lint".to_owned(), FILES_PLACEHOLDER.to_owned()],
            ..sample::check("lint")
        };
        Settings {
            checks: vec![lint],
            ..Settings::default()
        }
    }

    /// The check runs on these files, and ends so, with these remarks.
    fn run(gate: Scenario, files: &[&str], ending: Ending, remarks: &[u32]) -> Scenario {
        let gate = gate.given_change(files);
        let [Need::Check(need)] = gate.needs() else {
            panic!("the check is not due");
        };
        let run = CheckRun {
            name: need.name.clone(),
            inputs: need.inputs,
            ending,
            duration_ms: Millis(1),
            output: None,
            excerpt: "all that it said".to_owned(),
            tests: Fact::default(),
            tree_after: sample::tree(files),
            changed: Fact::default(),
            extent: Extent::Whole,
            budget: None,
            remarks: Some(Remarks {
                digests: Fact::new(remarks.to_vec()),
                unfamiliar: "the new line".to_owned(),
            }),
        };
        gate.when(Body::CheckFinished(run))
    }

    /// The mark that a baseline sets on a failure in `a` and `b`.
    fn baseline(by: ActorKind, remarks: &[u32]) -> Body {
        let request = GateRequest {
            actor: sample::actor(by),
            checks: CheckMode::Baseline,
            ..sample::gate_request(settings())
        };
        let ended = run(
            Scenario::gate_for(request),
            &["a", "b"],
            Ending::Exited(1),
            remarks,
        );
        let mut decisions = ended.decisions.into_iter();
        decisions
            .find(|decision| matches!(decision, Body::MarkSet(_)))
            .unwrap()
    }

    fn knowing(remarks: &[u32]) -> Scenario {
        Scenario::gate(settings()).decided(baseline(ActorKind::Human, remarks))
    }

    #[test]
    fn only_remarks_that_are_known_are_excused() {
        for (remarks, verdict) in [
            (&[1, 2, 2][..], Verdict::Pass),
            (&[2], Verdict::Pass),
            (&[1, 3], Verdict::Blocked),
            (&[1, 1], Verdict::Blocked),
            (&[], Verdict::Blocked),
        ] {
            let gate = run(knowing(&[1, 2, 2]), &["a"], Ending::Exited(1), remarks);
            assert_eq!(gate.delivery().verdict, verdict, "{remarks:?}");
            assert!(gate.delivery().notes.is_empty());
        }
    }

    #[test]
    fn the_agent_is_shown_what_is_new() {
        let gate = run(knowing(&[1]), &["a"], Ending::Exited(1), &[1, 7]);
        assert_eq!(
            gate.delivery().findings[0].message,
            "its output has 1 new line besides the failures that are known\nthe new line"
        );
    }

    #[test]
    fn a_run_that_was_killed_is_not_the_known_failure() {
        let gate = run(knowing(&[1]), &["a"], Ending::Signalled(9), &[1]);
        assert_eq!(gate.delivery().verdict, Verdict::Blocked);
    }

    #[test]
    fn a_mark_with_nothing_to_compare_is_said_to_be_blind() {
        let gate = run(knowing(&[]), &["a"], Ending::Exited(1), &[7]);
        assert_eq!(gate.delivery().verdict, Verdict::Pass);
        assert!(gate.delivery().notes[0].starts_with("Check lint is blind"));
    }

    #[test]
    fn an_agents_baseline_excuses_nothing() {
        let gate = Scenario::gate(settings()).decided(baseline(ActorKind::Agent, &[1]));
        let gate = run(gate, &["a"], Ending::Exited(1), &[1]);
        assert_eq!(gate.delivery().verdict, Verdict::Blocked);
    }

    #[test]
    fn the_mark_lasts_until_its_own_files_pass() {
        let marks_after = |files| {
            run(knowing(&[1]), files, Ending::Exited(0), &[])
                .state
                .repository
                .marks
                .len()
        };
        assert_eq!(
            (marks_after(&["a", "c"]), marks_after(&["a", "b", "c"])),
            (1, 0)
        );
    }

    #[test]
    fn earlier_rules_compare_nothing() {
        let gate = run(
            knowing(&[1]).under(Rules::EARNED_PASS),
            &["a"],
            Ending::Exited(1),
            &[7],
        );
        assert_eq!(gate.delivery().verdict, Verdict::Pass);
        assert!(gate.delivery().notes.is_empty());
    }
}
