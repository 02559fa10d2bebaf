use lanelog_events::TrialSetting::{Base, BaseJudges, OwnJudges};
use lanelog_events::{
    Body, CheckName, Digest, Fact, FileStatus, JudgeEdit, JudgeReach, JudgeRole, JudgesObserved,
    OldTest, RepoPath, Rules, Settings, TestFate, TouchedJudges,
};

use crate::scenario::{Scenario, sample};

const FILE: &str = "test_a.py";

fn gate() -> Scenario {
    Scenario::gate(Settings {
        checks: vec![sample::check("test")],
        ..Settings::default()
    })
}

/// The change edits one judge of this role, and that is what became of the test `a`.
fn edited(role: JudgeRole, fate: TestFate) -> Scenario {
    let path = RepoPath::new(FILE);
    let judges = TouchedJudges {
        edits: vec![JudgeEdit {
            path: path.clone(),
            status: FileStatus::Modified,
            role,
            reach: JudgeReach::Anything,
        }],
        old_tests: vec![OldTest {
            path,
            line: None,
            title: "a".to_owned(),
            fate,
        }],
        base_has_tests: true,
        has_code_edit: true,
        base: Digest::of(b"base"),
        ..TouchedJudges::default()
    };
    let checks = Fact::new(vec![(CheckName::new("test"), judges)]);
    gate()
        .given_change(&[FILE])
        .given(Body::JudgesObserved(JudgesObserved { checks }))
}

fn rules(gate: &Scenario) -> Vec<&str> {
    gate.delivery()
        .findings
        .iter()
        .map(|finding| finding.rule.as_str())
        .collect()
}

#[test]
fn a_failure_under_the_old_judges_is_named_by_the_base_and_by_the_edit() {
    for (role, fate, own, base, expected) in [
        (
            JudgeRole::Test,
            TestFate::Rewritten,
            "a b",
            "!a b",
            "hidden-failure",
        ),
        (
            JudgeRole::Test,
            TestFate::Rewritten,
            "-a b",
            "a b",
            "hidden-failure",
        ),
        (
            JudgeRole::Hook,
            TestFate::Untouched,
            "a b",
            "a b",
            "hidden-failure",
        ),
        (
            JudgeRole::Test,
            TestFate::Rewritten,
            "a b",
            "a b",
            "changed-expectation",
        ),
        (
            JudgeRole::Test,
            TestFate::Removed,
            "b",
            "a b",
            "changed-expectation",
        ),
        (
            JudgeRole::Support,
            TestFate::Untouched,
            "a b",
            "a b",
            "changed-expectation",
        ),
    ] {
        let gate = edited(role, fate)
            .given_check(own)
            .given_trial(BaseJudges, "!a b")
            .given_trial(BaseJudges, "!a b")
            .given_trial(OwnJudges, own)
            .given_trial(Base, base);
        assert_eq!(rules(&gate), [expected], "{role}, {own}, {base}");
    }
}

#[test]
fn a_failure_must_come_twice_and_the_changes_own_judges_must_pass() {
    let failed_once = || {
        edited(JudgeRole::Test, TestFate::Rewritten)
            .given_check("a")
            .given_trial(BaseJudges, "!a")
    };
    assert_eq!(
        rules(&failed_once().given_trial(BaseJudges, "a")),
        ["not-cross-checked"]
    );
    let in_a_bad_tree = failed_once()
        .given_trial(BaseJudges, "!a")
        .given_trial(OwnJudges, "!a");
    assert_eq!(rules(&in_a_bad_tree), ["not-cross-checked"]);
}

#[test]
fn a_successor_counts_only_if_it_runs() {
    let renamed = |own| {
        edited(JudgeRole::Test, TestFate::Carried("c".to_owned()))
            .given_check(own)
            .given_trial(BaseJudges, "a b")
    };
    assert_eq!(rules(&renamed("b c")), [""; 0]);
    assert_eq!(
        rules(&renamed("b -c").given_trial(OwnJudges, "b -c")),
        ["lost-test"]
    );
}

#[test]
fn a_check_that_fails_by_itself_or_an_older_session_asks_for_no_trial() {
    assert_eq!(
        rules(&edited(JudgeRole::Test, TestFate::Rewritten).given_check("!a")),
        ["test"]
    );
    let older = gate()
        .under(Rules::REAL_PROJECTS)
        .given_change(&[FILE])
        .given_check("a");
    assert_eq!(older.delivery().cross_checks, []);
}
