//! What a check prints: the reports of `go test -json` and `cargo test`, and a linter's remarks.
#![no_main]

use lanelog_fuzz::{host, json, seeds};
use lanelog_host::provider::fuzz;
use serde_json::json;

const CARGO: &str = "\
error: no
error: could not compile `a` (lib)
     Running unittests src/lib.rs (target/debug/deps/a-01)
running 3 tests
test one - should panic ... FAILED
test two ... ignored, slow
test src/lib.rs - f (line 1) ... ok
failures:
---- one stdout ----
thread 'one' panicked at src/lib.rs:1:1:
failures:
    one
test result: FAILED. 1 passed; 1 failed; 1 ignored; 0 measured; 0 filtered out
error: test failed, to rerun pass `--lib`
   Doc-tests a
";

const LINT: &str = "F401 unused\n --> a.py:1:8\n1 | import os\n    os\n    ^~\nFound 1 error.\n";

fn seed(add: &mut dyn FnMut(&[u8])) {
    add(&json::lines(&[
        json!({ "Action": "build-output", "ImportPath": "b", "Output": "b.go:1:1: no\n" }),
        json!({ "Action": "fail", "Package": "b", "FailedBuild": "b" }),
        json!({ "Action": "run", "Package": "a", "Test": "T" }),
        json!({ "Action": "run", "Package": "a", "Test": "T/s" }),
        json!({ "Action": "pause", "Package": "a", "Test": "T/s" }),
        json!({ "Action": "output", "Package": "a", "Test": "T/s", "Output": "panic: no\n" }),
        json!({ "Action": "fail", "Package": "a", "Test": "T/s" }),
        json!({ "Action": "fail", "Package": "a" }),
    ]));
    add(CARGO.as_bytes());
    add(LINT.as_bytes());
}

libfuzzer_sys::fuzz_target!(init: seeds::sow(seed), |data: &[u8]| {
    fuzz::internal_check_output(&host(), data);
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max: usize, seed: u32| {
    json::mutate(data, size, max, seed)
});
