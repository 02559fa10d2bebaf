//! JUnit XML: which tests failed, and which passed.

use std::collections::HashSet;
use std::path::Path;

use lanelog_events::{FailedTest, RepoPath, TestResults, text};
use roxmltree::Node;

use crate::reports::inside;
use crate::secrets::Redactor;
use lanelog_system::files::{OnDisk, decode, read_entry};

const EVIDENCE_LINES: usize = 8;
/// How many of the suites around a test go into its name.
const DEEPEST_SUITES: usize = 32;

pub struct JunitReader<'a> {
    /// The worktree that the tests ran in.
    pub root: &'a Path,
    pub redactor: &'a Redactor,
}

impl JunitReader<'_> {
    /// A check that wrote no report is judged by its exit code alone.
    pub fn read(
        &self,
        report: &Path,
        cwd: Option<&RepoPath>,
        tests: &mut TestResults,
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
        let mut failed: HashSet<String> =
            tests.failed.iter().map(|test| test.name.clone()).collect();
        for case in document
            .descendants()
            .filter(|node| node.has_tag_name("testcase"))
        {
            let name = self.redactor.line(&full_name(case), 300);
            let child = |names: &[&str]| {
                case.children()
                    .find(|child| names.contains(&child.tag_name().name()))
            };
            match child(&["failure", "error"]) {
                Some(failure) if failed.insert(name.clone()) => tests
                    .failed
                    .push(self.failed_test(name, case, failure, cwd)),
                None if child(&["skipped"]).is_none() => {
                    tests.passed.push(TestResults::name_digest(&name))
                }
                _ => {}
            }
        }
        let failed: HashSet<u32> = failed
            .iter()
            .map(|name| TestResults::name_digest(name))
            .collect();
        tests.passed.retain(|name| !failed.contains(name));
        Ok(())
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
        let words = self.redactor.redact(words.unwrap_or_default());
        let lines: Vec<String> = words
            .lines()
            .filter(|line| !line.trim().is_empty())
            .take(EVIDENCE_LINES)
            .map(|line| text::clip(line, 200))
            .collect();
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
            message: lines.join("\n"),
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
