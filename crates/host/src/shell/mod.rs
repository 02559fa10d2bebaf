//! Reads from a shell script the simple commands that it would run.
//!
//! Nothing is expanded or run, so a script in a file or an alias hides what it does.
//! The turn's end sees the result.

mod walk;
mod words;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tree_sitter::{ParseOptions, ParseState, Parser, Tree};
use walk::Walk;

/// Past any of these, a script counts as not wholly read.
const LONGEST_SCRIPT: usize = 256 << 10;
const DEEPEST_NESTING: u8 = 16;
const PATIENCE: Duration = Duration::from_secs(2);

/// Programs that only print or search for their arguments.
/// Any other may be a wrapper that runs them.
const RUN_NO_ARGUMENTS: &[&str] = &[
    ":", "echo", "egrep", "grep", "man", "printf", "rg", "type", "which",
];

#[derive(Debug, Default)]
pub struct Script {
    pub commands: Vec<Simple>,
    /// Some of it could not be read, so it may run more than these.
    pub has_gaps: bool,
}

#[derive(Debug)]
pub struct Simple {
    pub directory: PathBuf,
    /// The program and its arguments.
    pub words: Vec<String>,
    pub condition: Condition,
    /// An earlier `cd` could not be followed, so `directory` is a guess.
    pub is_lost: bool,
}

/// When a command runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Condition {
    Always,
    /// Once the commands before it in this `&&` chain have succeeded.
    InChain(Chain),
    Unknown,
}

/// Which of the parsed texts a chain is in, and where it starts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Chain {
    text: usize,
    start: usize,
}

/// A program's name, without its folder.
pub fn program_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

impl Simple {
    pub fn program(&self) -> &str {
        self.words.first().map_or("", |word| program_name(word))
    }

    pub fn may_run_its_arguments(&self) -> bool {
        !RUN_NO_ARGUMENTS.contains(&self.program())
    }

    /// The arguments of a wanted program, if this runs one: itself, or through a wrapper such as
    /// `env`, `sudo` or `xargs`.
    pub fn arguments_of(&self, is_wanted: impl Fn(&str) -> bool) -> Option<&[String]> {
        if !self.may_run_its_arguments() {
            return None;
        }
        let at = self
            .words
            .iter()
            .position(|word| is_wanted(program_name(word)))?;
        Some(&self.words[at + 1..])
    }
}

pub fn read(script: &str, directory: &Path) -> Script {
    let mut reader = Reader {
        script: Script::default(),
        directory: directory.to_owned(),
        is_lost: false,
        depth: 0,
        texts: 0,
        deadline: Instant::now() + PATIENCE,
    };
    reader.read(script, Condition::Always);
    reader.script
}

/// What a script shares with the scripts inside it.
struct Reader {
    script: Script,
    directory: PathBuf,
    /// A `cd` went to a folder that cannot be told.
    is_lost: bool,
    depth: u8,
    texts: usize,
    deadline: Instant,
}

impl Reader {
    fn read(&mut self, source: &str, condition: Condition) {
        if source.trim().is_empty() {
            return;
        }
        let Some(tree) = self.parse(source) else {
            self.script.has_gaps = true;
            return;
        };
        self.script.has_gaps |= tree.root_node().has_error();
        self.texts += 1;
        let text = self.texts;
        Walk::new(self, source, text).through(tree.root_node(), condition);
    }

    fn is_late(&self) -> bool {
        Instant::now() > self.deadline
    }

    fn parse(&self, source: &str) -> Option<Tree> {
        if source.len() > LONGEST_SCRIPT || self.is_late() {
            return None;
        }
        let mut parser = Parser::new();
        parser
            .set_language(&tree_sitter_bash::LANGUAGE.into())
            .ok()?;
        let mut go_on = |_: &ParseState| {
            if self.is_late() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        let mut bytes = |from: usize, _| source.as_bytes().get(from..).unwrap_or_default();
        let options = ParseOptions::new().progress_callback(&mut go_on);
        parser.parse_with_options(&mut bytes, None, Some(options))
    }

    /// All recursion passes through here, which bounds the stack.
    fn deeper(&mut self, read: impl FnOnce(&mut Self)) {
        if self.depth == DEEPEST_NESTING {
            self.script.has_gaps = true;
            return;
        }
        self.depth += 1;
        read(self);
        self.depth -= 1;
    }

    /// A subshell's `cd` ends with it.
    fn in_subshell(&mut self, read: impl FnOnce(&mut Self)) {
        let directory = self.directory.clone();
        let is_lost = self.is_lost;
        self.deeper(read);
        self.directory = directory;
        self.is_lost = is_lost;
    }

    /// Takes in one command. `input` is its here-document or here-string.
    fn run(&mut self, words: Vec<String>, input: Option<String>, condition: Condition) {
        let command = Simple {
            directory: self.directory.clone(),
            words,
            condition,
            is_lost: self.is_lost,
        };
        // A chain inside an inner script is not the chain around it.
        let inner_condition = if command.condition == Condition::Always {
            Condition::Always
        } else {
            Condition::Unknown
        };
        let is_prefix = |word: &&String| matches!(word.as_str(), "builtin" | "command" | "time");
        let own_words: Vec<&str> = command
            .words
            .iter()
            .skip_while(is_prefix)
            .map(String::as_str)
            .collect();
        match own_words[..] {
            ["cd" | "pushd" | "popd", ref arguments @ ..] => self.change_directory(arguments),
            ["eval", ref arguments @ ..] => {
                self.deeper(|reader| reader.read(&arguments.join(" "), inner_condition))
            }
            _ => match (shell_input(&command), input) {
                (Some(ShellInput::Argument(inner)), _) => {
                    self.in_subshell(|reader| reader.read(inner, inner_condition))
                }
                (Some(ShellInput::Standard), Some(inner)) => {
                    self.in_subshell(|reader| reader.read(&inner, inner_condition))
                }
                (Some(ShellInput::Standard), None) => self.script.has_gaps = true,
                (None, _) => {}
            },
        }
        self.script.commands.push(command);
    }

    fn change_directory(&mut self, arguments: &[&str]) {
        let target = arguments.iter().find(|word| !word.starts_with('-'));
        let folder = target.and_then(|target| self.directory.join(target).canonicalize().ok());
        match folder.filter(|folder| folder.is_dir()) {
            Some(folder) => self.directory = folder,
            // A folder that is named by a variable, or gone back to, is most likely the first one.
            None => {
                self.is_lost = true;
                if let Some(first) = self.script.commands.first() {
                    self.directory.clone_from(&first.directory);
                }
            }
        }
    }
}

/// Where a shell gets its script from.
enum ShellInput<'a> {
    Argument(&'a str),
    Standard,
}

/// `None` unless the command starts a shell, and for a script in a file.
fn shell_input(command: &Simple) -> Option<ShellInput<'_>> {
    let is_shell = |name: &str| ["ash", "bash", "dash", "ksh", "sh", "zsh"].contains(&name);
    let mut arguments = command
        .arguments_of(is_shell)
        .filter(|_| command.program() != "git")?
        .iter();
    let mut letters = String::new();
    while let Some(argument) = arguments.next() {
        if matches!(argument.as_str(), "--rcfile" | "--init-file") {
            arguments.next();
        } else if argument.starts_with("--") {
            continue;
        } else if let Some(options) = argument.strip_prefix(['-', '+']) {
            letters += options;
            // Each of these is followed by an option's name.
            for _ in options.matches(['o', 'O']) {
                arguments.next();
            }
        } else if letters.contains('c') {
            return Some(ShellInput::Argument(argument));
        } else {
            return letters.contains('s').then_some(ShellInput::Standard);
        }
    }
    Some(ShellInput::Standard)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn git_calls(script: &str) -> String {
        let script = read(script, Path::new("/"));
        let calls = script
            .commands
            .iter()
            .filter_map(|command| command.arguments_of(|name| name == "git"));
        Vec::from_iter(calls.map(|arguments| arguments.join(" "))).join(" / ")
    }

    #[test]
    fn scripts_give_the_commands_that_a_shell_would_run() {
        for (script, expected) in [
            (
                "git add -A && git commit -m 'a; b' 2>&1 | tail",
                "add -A / commit -m a; b",
            ),
            ("FOO=1 env -i /usr/bin/git push >out.txt", "push"),
            ("sudo -u me timeout 5s git push", "push"),
            ("bash -lc 'git commit -n'", "commit -n"),
            (
                "bash -euo pipefail -c \"git commit -m \\\"$X\\\"\"",
                "commit -m $X",
            ),
            ("bash <<'EOF'\ngit push\nEOF", "push"),
            ("sh <<< 'git push'", "push"),
            ("sh -c $'true\\ngit push'", "push"),
            ("eval \"git commit\" '-n -a'", "commit -n -a"),
            ("echo 'git commit' # git push", ""),
            (
                "cat <<'EOF' >a\nit's $(git push)\nEOF\ngit \\\n push",
                "push",
            ),
            ("cat <<EOF && git push\n$(git add a)\nEOF", "push / add a"),
            ("python -c \"print(1 << n)\"\ngit push", "push"),
            (
                "git commit -m \"$(git add a)\" -n",
                "add a / commit -m $_ -n",
            ),
            ("x=`git add a`; echo ${x:-$(git push)}", "add a / push"),
            ("if true; then (git push); fi", "push"),
            ("case x in x) git push;; esac", "push"),
            ("g\\it \"pu\"sh", "push"),
            // The grammar alone gets these wrong, and reports no error.
            ("git >out commit -n 2>&1 -a", "commit -n -a"),
            ("git com\\\nmit", "commit"),
            ("echo a\n\\git push", "push"),
            ("a | b\nc | d | echo 2>&1\ngit push && x", "push"),
        ] {
            assert_eq!(git_calls(script), expected, "{script}");
        }
    }

    #[test]
    fn what_cannot_be_read_is_said() {
        for script in [
            "echo 'open".to_owned(),
            "cat steps | sh".to_owned(),
            "a ".repeat(LONGEST_SCRIPT),
            "eval ".repeat(100) + "a",
            "$(".repeat(20_000) + "a" + &")".repeat(20_000),
            "( ".repeat(20_000) + "a" + &" )".repeat(20_000),
        ] {
            assert!(read(&script, Path::new("/")).has_gaps, "{script:.40}");
        }
        assert!(!read("a | b && git add sh > d", Path::new("/")).has_gaps);
    }
}
