//! Runs with a shell script for an agent.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::*;

static ENVELOPE: LazyLock<jsonschema::Validator> = LazyLock::new(|| validator("envelope"));

/// Passes once the file `a.txt` says `good`.
pub const IS_GOOD: &str = "grep -q good a.txt || { echo 'error: it is not good'; exit 1; }";

/// A repository whose agent is this script. What it is told in round N is kept in `../told-N`.
pub fn with_agent(script: &str, more: &str) -> Repo {
    let repo = Repo::unborn();
    let script = format!(
        "cat > {}-$LANELOG_ROUND; {script}",
        repo.outside("told").display()
    );
    repo.write("README.md", "A project.\n")
        .write(
            "lanelog.toml",
            format!(
                "[agents.mine]\ncommand = [\"sh\", \"-c\", {}]\n{more}",
                json!(script)
            ),
        )
        .commit();
    repo
}

impl Repo {
    /// An envelope, which must fit its schema and its exit code.
    #[track_caller]
    pub fn closes(&self, arguments: &str, closure: &str, code: i32) -> Value {
        let envelope = self.run(&format!("-o json {arguments}")).exits(code).json();
        assert_valid(&ENVELOPE, &envelope);
        assert_eq!(
            json!([envelope["closure"], envelope["exit_code"]]),
            json!([closure, code]),
            "{envelope:#}"
        );
        envelope
    }

    #[track_caller]
    pub fn refuses(&self, arguments: &str, code: &str) {
        assert_eq!(
            self.run(&format!("-o json {arguments}")).exits(4).json()["code"],
            code
        );
    }
}

#[track_caller]
pub fn mentions(value: &Value, words: &str) {
    assert!(
        value.as_str().is_some_and(|text| text.contains(words)),
        "no `{words}` in {value}"
    );
}
