//! Reads from an agent's git commands what they would put into history.

use std::path::{Path, PathBuf};

use lanelog_events::Scope;

use super::shell::Simple;
use lanelog_system::git::Repo;

/// The pathspec for the whole tree.
const EVERYTHING: &str = ":/";

/// One git subcommand's arguments, sorted into options and the rest.
struct Call {
    directory: PathBuf,
    name: String,
    /// Each as it would be written alone: `-a`, `--all`.
    options: Vec<String>,
    operands: Vec<String>,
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
    fn parse(command: &Simple) -> Self {
        let mut call = Self {
            directory: command.directory.clone(),
            name: String::new(),
            options: Vec::new(),
            operands: Vec::new(),
        };
        let mut words = command.arguments.iter();
        while let Some(word) = words.next() {
            match word.strip_prefix('-') {
                Some("C") if call.name.is_empty() => call
                    .directory
                    .extend(words.next().filter(|folder| !folder.contains('$'))),
                Some("-") => call.operands.extend(words.by_ref().cloned()),
                Some(long) if long.starts_with('-') => {
                    if takes_value(&call.name, word) {
                        words.next();
                    }
                    call.options.push(word.clone());
                }
                Some(letters) => {
                    let options = letters.chars().map(|letter| format!("-{letter}"));
                    let before_value = options
                        .clone()
                        .take_while(|option| !takes_value(&call.name, option))
                        .count();
                    let is_value_next = before_value + 1 == options.clone().count();
                    if is_value_next {
                        words.next();
                    }
                    call.options.extend(options.take(before_value));
                }
                None if call.name.is_empty() => call.name = word.clone(),
                None => call.operands.push(word.clone()),
            }
        }
        call
    }

    fn has(&self, options: &[&str]) -> bool {
        self.options
            .iter()
            .any(|option| options.contains(&option.as_str()))
    }

    /// Its operands as pathspecs that hold at the root.
    /// One that only the shell can expand stands for everything.
    fn pathspecs(&self, root: &Path) -> Vec<String> {
        let from_root = |operand: &String| {
            let path = self.directory.canonicalize().ok()?.join(operand);
            let inside = lanelog_scan::reports::inside(path.strip_prefix(root).ok()?.to_str()?)?;
            (!operand.contains(['$', '{']) && !operand.starts_with([':', '~']))
                .then(|| format!("./{}", inside.as_str()))
        };
        self.operands
            .iter()
            .map(|operand| from_root(operand).unwrap_or(EVERYTHING.to_owned()))
            .collect()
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

fn calls(commands: &[Simple]) -> impl Iterator<Item = Call> {
    let calls = commands
        .iter()
        .filter(|command| command.program == "git")
        .map(Call::parse);
    calls.filter(|call| !call.has(&["--dry-run", "--help", "-h"]))
}

pub fn writes_history(commands: &[Simple]) -> bool {
    calls(commands).any(|call| ["commit", "push"].contains(&call.name.as_str()))
}

/// What these commands would commit and push in this worktree, in order.
pub fn scopes(commands: &[Simple], repo: &Repo) -> Vec<Scope> {
    let matters = writes_history(commands);
    let calls = calls(commands)
        .filter(|call| matters && ["add", "stage", "commit", "push"].contains(&call.name.as_str()));
    let mut scopes = Vec::new();
    let mut tracked = Vec::new();
    let mut untracked = Vec::new();
    for call in calls
        .filter(|call| Repo::discover(&call.directory).is_ok_and(|found| found.root == repo.root))
    {
        let mut pathspecs = call.pathspecs(&repo.root);
        match call.name.as_str() {
            "push" if call.has(&["--delete", "-d", "-n"]) => {}
            "push" => scopes.push(Scope::Unpushed(call.pushed_revisions())),
            "commit" if !pathspecs.is_empty() && !call.has(&["-i", "--include"]) => {
                let untracked = if untracked.is_empty() {
                    Vec::new()
                } else {
                    pathspecs.clone()
                };
                scopes.push(Scope::Pending {
                    index: false,
                    tracked: pathspecs,
                    untracked,
                });
            }
            "commit" => {
                tracked.extend(
                    pathspecs
                        .into_iter()
                        .chain(call.has(&["-a", "--all"]).then(|| EVERYTHING.to_owned())),
                );
                let tracked = tracked.clone();
                let untracked = untracked.clone();
                scopes.push(if tracked.is_empty() {
                    Scope::Staged
                } else {
                    Scope::Pending {
                        index: true,
                        tracked,
                        untracked,
                    }
                });
            }
            _ => {
                if pathspecs.is_empty() {
                    pathspecs.push(EVERYTHING.to_owned());
                }
                untracked.extend(
                    pathspecs
                        .iter()
                        .filter(|_| !call.has(&["-u", "--update"]))
                        .cloned(),
                );
                tracked.extend(pathspecs);
            }
        }
    }
    scopes.dedup();
    scopes
}
