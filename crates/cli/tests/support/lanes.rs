//! Plans whose agent runs its brief as a shell script.

use serde_json::{Value, json};

use super::*;

/// The first line of a brief is a script, and so is the line after `Revise your work:`.
pub const OBEYS: &str = "told=$(cat); script=$(echo \"$told\" | sed -n '1p; /^Revise your \
                         work:/{n;p;}' | tail -n 1); eval \"$script\"";

pub fn conducted(more: &str) -> Repo {
    Repo::configured(&format!(
        "[session]\nagent = \"mine\"\nmax_rounds = 2\n[agents.mine]\ncommand = [\"sh\", \"-c\", \
         {}]\n{more}",
        json!(OBEYS)
    ))
}

impl Repo {
    /// It owns the file or folder of its own name, unless `more` says otherwise too.
    #[track_caller]
    pub fn lane(&self, id: &str, script: &str, more: &str) -> &Self {
        self.ok(&format!(
            "lane add {id} --owns {id} --brief {} {more}",
            shell_words::quote(script)
        ));
        self
    }

    #[track_caller]
    pub fn stands(&self, id: &str, state: &str, reason: &str) -> Value {
        let lane = self.json(&format!("lane show {id}"));
        assert!(
            lane["state"] == state && lane["reason"].as_str().unwrap_or_default().contains(reason),
            "{lane:#}"
        );
        lane
    }

    /// Each layer as `status: reason`.
    pub fn layers(&self) -> Vec<String> {
        let layer = |layer: &Value| {
            format!(
                "{}: {}",
                layer["status"].as_str().unwrap(),
                layer["reason"].as_str().unwrap_or_default()
            )
        };
        self.json("plan show")["candidate"]["layers"]
            .as_array()
            .unwrap()
            .iter()
            .map(layer)
            .collect()
    }
}

impl Repo {
    /// The folders of lanelog's worktrees, of every repository in the sandbox.
    pub fn worktrees(&self) -> Vec<String> {
        let listed = self.try_sh("ls -d $HOME/.local/state/lanelog/worktrees/*/*");
        listed.out.lines().map(str::to_owned).collect()
    }
}
