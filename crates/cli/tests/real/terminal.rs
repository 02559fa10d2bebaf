//! lanelog at a real terminal, in tmux.

use std::process::Command;

use crate::support::*;

/// Each has a server of its own, since one that is told to end still answers for a moment.
pub struct Terminal<'a> {
    repo: &'a Repo,
    socket: String,
}

impl<'a> Terminal<'a> {
    /// When lanelog has ended, it shows the exit code and whether the terminal reads lines again.
    pub fn start(repo: &'a Repo, term: &str, arguments: &str) -> Self {
        Self::through(repo.program("tmux"), repo, term, arguments)
    }

    /// `tmux` runs that program, with the environment that lanelog is to have.
    pub fn through(mut tmux: Command, repo: &'a Repo, term: &str, arguments: &str) -> Self {
        let script = format!(
            "TERM={term} sh -c 'echo $$ > ../pid; exec lanelog {arguments}'
            echo ended $? $(stty -a | grep -o -- '-*icanon'); read line"
        );
        repo.write("../terminal.sh", script);
        let socket = format!("../tmux-{}", repo.sh("ls .. | wc -l"));
        tmux.args(["-S", &socket, "new-session", "-d", "-x", "140", "-y", "200"]);
        Run::of(tmux.arg("sh ../terminal.sh"), "").exits(0);
        Self { repo, socket }
    }

    pub fn tmux(&self, arguments: &str) -> String {
        self.repo
            .try_sh(&format!("tmux -S {} {arguments}", self.socket))
            .out
    }

    #[track_caller]
    pub fn ends_with(&self, words: &str) {
        eventually(|| self.tmux("capture-pane -p").trim_end().ends_with(words));
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.tmux("kill-server");
    }
}
