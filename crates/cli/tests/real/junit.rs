//! The JUnit reports of jest and of Node's own runner.

use crate::support::*;

const OLD: &str = "test('adds', () => expect(1).toBe(2));\n";

#[test]
fn a_known_jest_failure_excuses_only_itself() {
    let jest = "JEST_JUNIT_OUTPUT_FILE={report} jest --reporters \"$(dirname \"$(readlink -f \
                \"$(command -v jest)\")\")/../../jest-junit\"";
    let repo = Repo::configured(&check("test", jest, ""));
    repo.write("package.json", "{}")
        .write("a.test.js", OLD)
        .write("b.test.js", "test('works', () => {});\n")
        .commit();
    repo.ok("baseline").says("1 failure marked");
    assert_eq!(repo.gate("--all")["verdict"], "pass");
    for (file, text, words) in [
        ("b.test.js", "require('./gone');\n", "has lost 1 test"),
        (
            "new.test.js",
            "require('./gone');\n",
            "Test suite failed to run",
        ),
        ("new.test.js", OLD, "adds (#2 of this name)"),
    ] {
        assert_eq!(
            repo.write(file, text).gate("--all").says(words)["verdict"],
            "blocked"
        );
        repo.sh("git checkout .; git clean -f");
    }
}

#[test]
fn a_failing_todo_of_nodes_runner_passes() {
    let node = "node --test --test-reporter=junit --test-reporter-destination={report}";
    let repo = Repo::configured(&check("test", node, ""));
    let failing = |options| {
        format!(
            "const {{ describe, test }} = require('node:test');\ndescribe('all', () => {{ \
             test('later', {options}, () => {{ throw new Error('no'); }}); }});\n"
        )
    };
    repo.write("a.test.js", failing("{ todo: true }"))
        .gate("")
        .passes();
    assert_eq!(
        repo.write("a.test.js", failing("{}"))
            .gate("")
            .says("all::later failed")["verdict"],
        "blocked"
    );
}
