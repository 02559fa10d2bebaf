//! Ties the names in a runner's report to the tests in the files.

use lanelog_events::{
    CheckRun, CheckSpec, FailedTest, OldTest, RepoPath, TestResults, TouchedJudges,
};

pub(super) fn has_passed(run: &CheckRun, name: &str) -> bool {
    run.tests
        .passed
        .binary_search(&TestResults::name_digest(name))
        .is_ok()
}

pub(super) fn was_skipped(run: &CheckRun, name: &str) -> bool {
    run.tests
        .skipped
        .binary_search(&TestResults::name_digest(name))
        .is_ok()
}

pub(super) fn passed(run: &CheckRun) -> impl Iterator<Item = &str> + Clone {
    run.tests
        .names
        .iter()
        .map(String::as_str)
        .filter(|name| has_passed(run, name))
}

/// Whether it stands for a file or a package whose tests could not even be loaded.
pub(super) fn is_unbuilt(test: &FailedTest) -> bool {
    let is_file = crate::gate::purpose::is_code(&RepoPath::new(&test.name));
    test.name.ends_with(FailedTest::OUTSIDE_TESTS)
        || test.name.contains("Test suite failed to run")
        || test.message.starts_with("collection failure")
        || is_file
}

/// A runner names a file from its own folder.
pub(super) fn cites(spec: &CheckSpec, text: &str, path: &RepoPath) -> bool {
    let cwd = spec
        .cwd
        .as_ref()
        .map_or(String::new(), |cwd| format!("{}/", cwd.as_str()));
    text.contains(path.as_str().strip_prefix(&cwd).unwrap_or(path.as_str()))
}

/// A name without what a runner adds for one case of a table: `[1-2]`, or Go's `/case`.
pub(super) fn stem(name: &str) -> &str {
    let name = name.split_once(" (#").map_or(name, |(name, _)| name);
    if let Some((function, _)) = name.split_once('[').filter(|_| name.ends_with(']')) {
        return function;
    }
    let function = name.find("::Test").unwrap_or(name.len());
    name[function..]
        .find('/')
        .map_or(name, |case| &name[..function + case])
}

/// Whether a reported name is that of the test with this title, which may have blanks to fill.
pub(super) fn is_titled(name: &str, title: &str) -> bool {
    let fixed = title.split(['%', '$']).next().unwrap_or(title);
    if fixed.len() < title.len() {
        return name.contains(fixed);
    }
    let ends_so = |name: &str| {
        name.strip_suffix(title).is_some_and(|start| {
            !start.ends_with(|last: char| last.is_alphanumeric() || last == '_')
        })
    };
    ends_so(stem(name).trim_end_matches("()")) || ends_so(name)
}

/// Of several with that title, the one whose file the name has too.
pub(super) fn old_test<'a>(judges: &'a TouchedJudges, name: &str) -> Option<&'a OldTest> {
    let is_in_name =
        |test: &OldTest| name.contains(test.path.file_name().split('.').next().unwrap_or_default());
    let titled = judges
        .old_tests
        .iter()
        .filter(|test| is_titled(name, &test.title));
    titled.max_by_key(|test| {
        (
            is_in_name(test),
            name.ends_with(&test.title),
            test.title.len(),
        )
    })
}
