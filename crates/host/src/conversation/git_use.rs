//! Reads from an agent's git commands what they would put into history.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use lanelog_events::Scope;
use lanelog_system::files::{OnDisk, read_entry};
use lanelog_system::git::Repo;

use crate::gate::{FORCED, UNSTAGED};
use crate::shell::{Condition, Script, Simple};

/// The pathspec for the whole tree.
const EVERYTHING: &str = ":/";

/// Subcommands that leave the index as it is.
const ONLY_READ: &[&str] = &[
    "branch",
    "config",
    "diff",
    "fetch",
    "log",
    "ls-files",
    "rev-parse",
    "show",
    "status",
];

/// One git subcommand's arguments, sorted into options and the rest.
struct Call {
    directory: PathBuf,
    name: String,
    /// Each as it would be written alone: `-a`, `--all`.
    options: Vec<String>,
    operands: Vec<String>,
    /// The options that have a value, each with it.
    values: Vec<(String, String)>,
    condition: Condition,
    /// Another program starts it, and may add arguments or not start it at all.
    is_wrapped: bool,
    /// `directory` is a guess.
    is_lost: bool,
}

/// The options that are followed by a value.
fn takes_value(subcommand: &str, option: &str) -> bool {
    let options = match subcommand {
        "" => "-c --git-dir --work-tree --namespace --config-env",
        "commit" => {
            "-m -F -C -c -t --message --file --author --date --fixup --squash --cleanup --trailer \
             --template --reuse-message --reedit-message"
        }
        "push" => "-o --push-option --repo --receive-pack --exec",
        _ => "",
    };
    options.split(' ').any(|known| known == option)
}

impl Call {
    /// `None` unless it runs git. A program that a variable names may be git.
    fn parse(command: &Simple) -> Option<Self> {
        let arguments = command.arguments_of(|name| name == "git").or_else(|| {
            command
                .words
                .get(1..)
                .filter(|_| command.program().contains('$'))
        })?;
        let mut call = Self {
            directory: command.directory.clone(),
            name: String::new(),
            options: Vec::new(),
            operands: Vec::new(),
            values: Vec::new(),
            condition: command.condition,
            is_wrapped: command.program() != "git",
            is_lost: command.is_lost,
        };
        let mut words = arguments.iter();
        while let Some(word) = words.next() {
            match word.strip_prefix('-') {
                Some("C") if call.name.is_empty() => match words.next() {
                    Some(folder) if !folder.contains('$') => call.directory.push(folder),
                    _ => call.is_lost = true,
                },
                Some("-") => call.operands.extend(words.by_ref().cloned()),
                Some(long) if long.starts_with('-') => {
                    if takes_value(&call.name, word) {
                        call.values
                            .extend(words.next().map(|value| (word.clone(), value.clone())));
                    } else if let Some((option, value)) = word.split_once('=') {
                        call.values.push((option.to_owned(), value.to_owned()));
                    }
                    call.options.push(word.clone());
                }
                Some(letters) => {
                    let options = letters.chars().map(|letter| format!("-{letter}"));
                    let before_value = options
                        .clone()
                        .take_while(|option| !takes_value(&call.name, option))
                        .count();
                    if let Some(option) = options.clone().nth(before_value) {
                        let mut value = String::from_iter(letters.chars().skip(before_value + 1));
                        if value.is_empty() {
                            value = words.next().cloned().unwrap_or_default();
                        }
                        call.values.push((option, value));
                    }
                    call.options.extend(options.take(before_value));
                }
                None if call.name.is_empty() => call.name = word.clone(),
                None => call.operands.push(word.clone()),
            }
        }
        Some(call)
    }

    fn has(&self, options: &[&str]) -> bool {
        self.options
            .iter()
            .any(|option| options.contains(&option.as_str()))
    }

    /// An operand as a pathspec that holds at the root, unless only the shell or git can expand it.
    fn pathspec(&self, operand: &str, root: &Path) -> Option<String> {
        let path = self.directory.canonicalize().ok()?.join(operand);
        let inside = lanelog_scan::reports::inside(path.strip_prefix(root).ok()?.to_str()?)?;
        let is_plain =
            !self.is_lost && !operand.contains(['$', '{']) && !operand.starts_with([':', '~']);
        is_plain.then(|| format!("./{}", inside.as_str()))
    }

    /// An operand that cannot be told stands for everything.
    fn pathspecs(&self, root: &Path) -> Vec<String> {
        let pathspec = |operand: &String| {
            self.pathspec(operand, root)
                .unwrap_or(EVERYTHING.to_owned())
        };
        self.operands.iter().map(pathspec).collect()
    }

    /// The pathspecs that it takes out of the next commit. `None` unless that is sure.
    fn unstaged(&self, repo: &Repo) -> Option<Vec<String>> {
        let (allowed, operands) = match (self.name.as_str(), &self.operands[..]) {
            ("restore", paths) if self.has(&["--staged", "-S"]) => {
                ("--staged -S --worktree -W", paths)
            }
            ("rm", paths) if self.has(&["--cached"]) => ("--cached -r -f --force", paths),
            ("reset", [first, paths @ ..]) if first == "HEAD" => ("--mixed", paths),
            ("reset", paths) => ("--mixed", paths),
            _ => return None,
        };
        let is_allowed = |option: &String| {
            allowed
                .split(' ')
                .chain(["-q", "--quiet"])
                .any(|allowed| allowed == option)
        };
        if !self.options.iter().all(is_allowed) || self.is_wrapped || self.is_lost {
            return None;
        }
        if operands.is_empty() {
            return (self.name == "reset").then(|| vec![EVERYTHING.to_owned()]);
        }
        let is_folder_kept = |operand: &str| {
            self.name == "rm" && !self.has(&["-r"]) && self.directory.join(operand).is_dir()
        };
        let literal = |operand: &String| {
            self.pathspec(operand, &repo.root)
                .filter(|_| !operand.contains(['*', '?', '[']) && !is_folder_kept(operand))
        };
        let pathspecs: Vec<String> = operands.iter().map(literal).collect::<Option<_>>()?;
        // One unknown path, and git does nothing for any of them.
        let mut arguments = vec!["ls-files", "--error-unmatch", "--"];
        arguments.extend(pathspecs.iter().map(String::as_str));
        repo.ask(&arguments).ok()?.map(|_| pathspecs)
    }

    fn pushed_revisions(&self) -> Vec<String> {
        let sources = self
            .operands
            .iter()
            .skip(1)
            .filter_map(|refspec| refspec.trim_start_matches('+').split(':').next());
        let named = |source: &str| {
            if source.contains(['$', '*']) || source.starts_with(['-', '^']) {
                "HEAD".to_owned()
            } else {
                source.to_owned()
            }
        };
        let mut revisions: Vec<String> = sources
            .filter(|source| !source.is_empty())
            .map(named)
            .collect();
        if self.has(&["--all", "--branches", "--mirror"]) {
            revisions.push("--branches".to_owned());
        }
        if self.has(&["--tags", "--mirror"]) {
            revisions.push("--tags".to_owned());
        }
        if revisions.is_empty() && self.operands.len() < 2 {
            revisions.push("HEAD".to_owned());
        }
        revisions
    }
}

/// What earlier commands do to the index, in order.
#[derive(Default)]
struct Staging(Vec<Staged>);

enum Staged {
    Tracked(String),
    /// Untracked files too.
    Any(String),
    /// Ignored files too.
    Forced(String),
    TakenOut(String, Condition),
}

impl Staging {
    fn add(&mut self, call: &Call, mut pathspecs: Vec<String>) {
        if pathspecs.is_empty() {
            pathspecs.push(EVERYTHING.to_owned());
        }
        let staged = if call.has(&["-u", "--update"]) {
            Staged::Tracked
        } else {
            Staged::Any
        };
        for pathspec in pathspecs {
            // Where the path cannot be told, all that git ignores would be too wide a guess.
            if call.has(&["-f", "--force"]) && pathspec != EVERYTHING {
                self.0.push(Staged::Forced(pathspec.clone()));
            }
            self.0.push(staged(pathspec));
        }
    }

    /// Any other subcommand either unstages, or may put back what was taken out.
    fn follow(&mut self, call: &Call, repo: &Repo) {
        match call.unstaged(repo) {
            Some(pathspecs) => {
                let taken_out = |pathspec| Staged::TakenOut(pathspec, call.condition);
                self.0.extend(pathspecs.into_iter().map(taken_out));
            }
            None => self
                .0
                .retain(|staged| !matches!(staged, Staged::TakenOut(..))),
        }
    }

    fn commit(&mut self, call: &Call, pathspecs: Vec<String>) -> Scope {
        if !pathspecs.is_empty() && !call.has(&["-i", "--include"]) {
            let has_new_files = self.0.iter().any(|staged| matches!(staged, Staged::Any(_)));
            let untracked = if has_new_files {
                pathspecs.clone()
            } else {
                Vec::new()
            };
            return Scope::Pending {
                index: false,
                tracked: pathspecs,
                untracked,
            };
        }
        self.0.extend(pathspecs.into_iter().map(Staged::Tracked));
        if call.has(&["-a", "--all"]) {
            self.0.push(Staged::Tracked(EVERYTHING.to_owned()));
        }
        let has_run = |condition: Condition| {
            condition == Condition::Always
                || (condition != Condition::Unknown && condition == call.condition)
        };
        let mut tracked = Vec::new();
        let mut untracked = Vec::new();
        for staged in &self.0 {
            match staged {
                Staged::Tracked(pathspec) => tracked.push(pathspec.clone()),
                Staged::Any(pathspec) => {
                    tracked.push(pathspec.clone());
                    untracked.push(pathspec.clone());
                }
                Staged::Forced(pathspec) => untracked.push(format!("{FORCED}{pathspec}")),
                Staged::TakenOut(pathspec, condition) if has_run(*condition) => {
                    tracked.push(format!("{UNSTAGED}{pathspec}"));
                    untracked.push(format!("{UNSTAGED}{pathspec}"));
                }
                Staged::TakenOut(..) => {}
            }
        }
        if tracked.is_empty() {
            return Scope::Staged;
        }
        Scope::Pending {
            index: true,
            tracked,
            untracked,
        }
    }
}

fn calls(script: &Script) -> impl Iterator<Item = Call> {
    let calls = script.commands.iter().filter_map(Call::parse);
    calls.filter(|call| !call.has(&["--dry-run", "--help", "-h"]))
}

/// A script that was not wholly read is taken to commit or push all that it could, if it has the
/// words for that.
fn widest_scopes(text: &str, script: &Script) -> Vec<Scope> {
    if !script.has_gaps {
        return Vec::new();
    }
    let bare = text.replace("\\\n", "").replace(['\\', '\'', '"'], "");
    let has_words = |subcommand| bare.contains("git") && bare.contains(subcommand);
    let mut scopes = Vec::new();
    if has_words("commit") {
        let everything = vec![EVERYTHING.to_owned()];
        scopes.push(Scope::Staged);
        scopes.push(Scope::Pending {
            index: true,
            tracked: everything.clone(),
            untracked: everything,
        });
    }
    if has_words("push") {
        let revisions = ["HEAD", "--branches", "--tags"];
        scopes.push(Scope::Unpushed(revisions.map(str::to_owned).into()));
    }
    scopes
}

fn names_commit_or_push(script: &Script) -> bool {
    calls(script).any(|call| ["commit", "push"].contains(&call.name.as_str()))
}

pub fn writes_history(text: &str, script: &Script) -> bool {
    names_commit_or_push(script) || !widest_scopes(text, script).is_empty()
}

/// The messages of a script's commits. Where only the shell could tell one, as with a
/// here-document, the rest of the script stands in.
pub fn commit_messages(text: &str, script: &Script) -> Vec<u8> {
    let mut messages = Vec::new();
    let mut is_whole = true;
    for call in calls(script).filter(|call| call.name == "commit") {
        for (option, value) in &call.values {
            match option.as_str() {
                "-m" | "--message" | "--trailer" => {
                    is_whole &= !value.contains(['$', '`']);
                    messages.extend(value.bytes());
                }
                "-F" | "--file" => match read_entry(&call.directory.join(value)) {
                    OnDisk::File { bytes, .. } => messages.extend(bytes),
                    _ => is_whole = false,
                },
                _ => continue,
            }
            messages.push(b'\n');
        }
    }
    if !is_whole {
        let rest = text.split_once("commit").map_or(text, |(_, rest)| rest);
        messages.extend(rest.bytes());
    }
    messages
}

/// What a script would commit and push in this worktree, in order.
pub fn scopes(text: &str, script: &Script, repo: &Repo) -> Vec<Scope> {
    let mut scopes = Vec::new();
    if names_commit_or_push(script) {
        let mut staging = Staging::default();
        let mut is_here = HashMap::new();
        for call in calls(script).filter(|call| !ONLY_READ.contains(&call.name.as_str())) {
            let discover =
                || Repo::discover(&call.directory).is_ok_and(|found| found.root == repo.root);
            if !*is_here
                .entry(call.directory.clone())
                .or_insert_with(discover)
            {
                continue;
            }
            match call.name.as_str() {
                "push" if call.has(&["--delete", "-d", "-n"]) => {}
                "push" => scopes.push(Scope::Unpushed(call.pushed_revisions())),
                "commit" => scopes.push(staging.commit(&call, call.pathspecs(&repo.root))),
                "add" | "stage" => staging.add(&call, call.pathspecs(&repo.root)),
                _ => staging.follow(&call, repo),
            }
        }
    }
    scopes.extend(widest_scopes(text, script));
    scopes.dedup();
    scopes
}
