//! Scanners' reports and JUnit, from detection to anchored rows.
#![no_main]

use lanelog_fuzz::{host, json, seeds};
use lanelog_host::provider::fuzz;
use serde_json::json;

#[allow(dead_code)]
#[path = "../../crates/cli/tests/support/reports.rs"]
mod made;

const JUNIT: &str = r#"<testsuite name="s">
  <testcase classname="c" name="a" file="a.py" line="3">
    <failure message="no">why</failure>
  </testcase>
  <testcase name="b"><skipped/></testcase>
  <testcase name="c"/>
</testsuite>"#;

/// The tests' reports ask for it.
fn noise(seed: u32, length: usize) -> String {
    format!("{seed:0length$}")
}

fn seed(add: &mut dyn FnMut(&[u8])) {
    let word = made::private_word(1);
    let reports = [
        made::gitleaks(&[("report", 1, &word)]),
        made::trivy(
            "go.mod",
            "Vulnerabilities",
            json!([made::vulnerability("V-1", "HIGH")]),
        ),
        made::trivy_secret("/ci/report", 1, &format!("key = {word}"), &word),
        made::ast_grep("report", 2, "range"),
        made::sarif(&[("file:///ci/report", 1, "error")]),
    ];
    for report in reports {
        add(format!("{report:#}").as_bytes());
    }
    add(made::govulncheck("main.go", 3).as_bytes());
    add(JUNIT.as_bytes());
}

libfuzzer_sys::fuzz_target!(init: seeds::sow(seed), |data: &[u8]| {
    // Locating may start git, which is too slow for every input.
    fuzz::report(&mut host(), data, data.len().is_multiple_of(16));
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max: usize, seed: u32| {
    json::mutate(data, size, max, seed)
});
