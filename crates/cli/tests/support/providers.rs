//! Enrols the tests' own provider, and talks to `serve rpc`.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use super::*;

/// `cargo test` builds it, as an example.
pub fn rogue() -> PathBuf {
    Path::new(LANELOG).with_file_name("examples/rogue")
}

impl Repo {
    #[track_caller]
    pub fn enrol(&self, id_and_options: &str, mode: &str, with: Value) -> &Self {
        // In the sandbox, so that no golden names the folder that it was built in.
        self.with("ROGUE", rogue().to_str().unwrap())
            .sh("cd $HOME/../bin; [ -e rogue ] || ln \"$ROGUE\" . || cp \"$ROGUE\" .");
        self.ok(&format!(
            "provider add {id_and_options} -- {} {mode} {}",
            self.outside("bin/rogue").display(),
            shell_words::quote(&with.to_string())
        ));
        self
    }

    /// With a provider `todo` that is required at every call-site.
    pub fn requiring(mode: &str, with: Value) -> Self {
        let repo = Self::new();
        repo.enrol("todo", mode, with)
            .ok("provider grant todo --requirement tidy");
        repo
    }
}

pub struct Rpc(Child, BufReader<ChildStdout>);

impl Rpc {
    pub fn start(repo: &Repo) -> Self {
        Self::serving(repo, "serve rpc")
    }

    pub fn serving(repo: &Repo, arguments: &str) -> Self {
        let mut child = repo
            .command(arguments)
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        Self(child, output)
    }

    pub fn notify(&mut self, line: &str) {
        writeln!(self.0.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    pub fn line(&mut self, line: &str) -> Value {
        self.notify(line);
        serde_json::from_str(&(&mut self.1).lines().next().unwrap().unwrap()).unwrap()
    }

    /// Its result, or else its error.
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let answer = self.line(
            &json!({ "jsonrpc": "2.0", "id": "x", "method": method, "params": params }).to_string(),
        );
        answer.get("result").unwrap_or(&answer["error"]).clone()
    }
}

impl Drop for Rpc {
    fn drop(&mut self) {
        self.0.wait().unwrap();
    }
}
