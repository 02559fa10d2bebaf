//! JUnit XML: which tests failed, and which passed.

use std::path::Path;

use lanelog_events::{FailedTest, RepoPath, text};
use lanelog_system::files::{OnDisk, decode, read_entry};
use roxmltree::Node;

use crate::reports::inside;
use crate::secrets::Redactor;
use crate::tally::{LONGEST_NAME, Tally, evidence, outside_tests};

/// How many of the suites around a test go into its name.
const DEEPEST_SUITES: usize = 32;

pub struct JunitReader<'a> {
    /// The worktree that the tests ran in.
    pub root: &'a Path,
    pub redactor: &'a Redactor,
}

fn is_fault(node: &Node) -> bool {
    node.has_tag_name("failure") || node.has_tag_name("error")
}

fn is_suite(node: &Node) -> bool {
    node.has_tag_name("testsuite") || node.has_tag_name("testsuites")
}

/// Whether a suite counts failures that nothing in it describes.
fn hides_failures(suite: Node) -> bool {
    let counts_some = |name| {
        suite
            .attribute(name)
            .and_then(|count| count.parse::<u64>().ok())
            .is_some_and(|count| count > 0)
    };
    let explains = |child: Node| {
        is_suite(&child) || is_fault(&child) || child.children().any(|inner| is_fault(&inner))
    };
    (counts_some("failures") || counts_some("errors")) && !suite.children().any(explains)
}

impl JunitReader<'_> {
    /// A check that wrote no report is judged by its exit code alone.
    pub fn read(
        &self,
        report: &Path,
        cwd: Option<&RepoPath>,
        tally: &mut Tally,
    ) -> Result<(), String> {
        let xml = match read_entry(report) {
            OnDisk::File { bytes, .. } if !bytes.trim_ascii().is_empty() => decode(&bytes),
            OnDisk::Unreadable(reason) => return Err(reason),
            _ => return Ok(()),
        };
        // Test runners leave colour codes in their reports, which XML forbids.
        let xml = text::plain(&xml)
            .replace("&#27;", "")
            .replace("&#x1b;", "")
            .replace("&#x1B;", "");
        let document =
            roxmltree::Document::parse(xml.trim_start()).map_err(|error| error.to_string())?;
        for node in document.descendants() {
            let is_in_case = node
                .parent()
                .is_some_and(|parent| parent.has_tag_name("testcase"));
            if node.has_tag_name("testcase") {
                self.count_case(node, cwd, tally);
            } else if is_fault(&node) && !is_in_case {
                let holder = node.parent_element().unwrap_or(node);
                tally.fail(self.failed_test(self.outside_tests(holder), holder, node, cwd));
            } else if is_suite(&node) && hides_failures(node) {
                tally.fail(FailedTest {
                    message: "the report counts failures here, and names none".to_owned(),
                    ..self.failed_test(self.outside_tests(node), node, node, cwd)
                });
            }
        }
        Ok(())
    }

    fn count_case(&self, case: Node, cwd: Option<&RepoPath>, tally: &mut Tally) {
        let name = self.redactor.line(&full_name(case), LONGEST_NAME);
        let skipped = case.children().find(|child| child.has_tag_name("skipped"));
        // Node runs a test that is still to do, and reports a failure that it does not count.
        let is_todo = skipped.is_some_and(|skipped| skipped.attribute("type") == Some("todo"));
        match case.children().find(is_fault) {
            Some(fault) if !is_todo => tally.fail(self.failed_test(name, case, fault, cwd)),
            _ if skipped.is_some() => tally.skip(name),
            _ => tally.pass(name),
        }
    }

    /// The name of a failure that belongs to no test.
    fn outside_tests(&self, suite: Node) -> String {
        let name = suite.attribute("name").unwrap_or("the run");
        outside_tests(self.redactor, name)
    }

    fn failed_test(
        &self,
        name: String,
        case: Node,
        failure: Node,
        cwd: Option<&RepoPath>,
    ) -> FailedTest {
        let words = [failure.attribute("message"), failure.text()]
            .into_iter()
            .flatten()
            .find(|words| !words.trim().is_empty());

        let path =
            case.attribute("file")
                .and_then(|file| match Path::new(file).strip_prefix(self.root) {
                    Ok(relative) => inside(relative.to_str()?),
                    Err(_) => inside(file).and_then(|_| {
                        inside(&format!("{}/{file}", cwd.map_or(".", RepoPath::as_str)))
                    }),
                });
        let line = case
            .attribute("line")
            .and_then(|line| line.parse().ok())
            .filter(|line| *line > 0 && path.is_some());
        FailedTest {
            name,
            path,
            line,
            message: evidence(self.redactor, words.unwrap_or_default()),
        }
    }
}

/// Node's runner gives every test the class `test`, and tells them apart by their suites alone.
fn full_name(case: Node) -> String {
    let class = case
        .attribute("classname")
        .filter(|class| !matches!(*class, "" | "test"));
    let suites = case
        .ancestors()
        .take(DEEPEST_SUITES)
        .filter(|node| node.has_tag_name("testsuite"))
        .filter_map(|suite| suite.attribute("name"));
    let mut parts: Vec<&str> = class.map_or_else(|| suites.collect(), |class| vec![class]);
    parts.reverse();
    parts.push(case.attribute("name").unwrap_or("unnamed"));
    parts.dedup();
    parts.join("::")
}
