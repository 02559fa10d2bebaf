//! Follows a script through those that it calls, to the tools that it runs in the end.

use std::collections::BTreeSet;

use super::call::{Call, Packages};
use super::manifest::{Manifest, matches};
use super::tool::Tool;
use crate::install::project::folder::Folder;
use crate::shell;

/// Scripts and shell files may call each other without end.
const MOST_SCRIPTS: usize = 5000;
const DEEPEST_CALL: usize = 12;

/// Every tool that a script runs, in order.
pub(super) fn tools<'a>(
    manifest: &Manifest<'a>,
    script: &str,
    all: &[Manifest<'a>],
) -> Vec<Tool<'a>> {
    let mut walk = Walk {
        all,
        seen: BTreeSet::new(),
        tools: Vec::new(),
        depth: 0,
        left: MOST_SCRIPTS,
    };
    walk.script(manifest, script, &[]);
    walk.tools
}

struct Walk<'a, 'm> {
    all: &'m [Manifest<'a>],
    /// Each script by its folder, its name and what was added to it.
    seen: BTreeSet<(&'a str, String, Vec<String>)>,
    tools: Vec<Tool<'a>>,
    depth: usize,
    /// How many more scripts may be read.
    left: usize,
}

impl<'a, 'm> Walk<'a, 'm> {
    fn script(&mut self, manifest: &Manifest<'a>, name: &str, arguments: &[String]) {
        let Some(text) = manifest.script(name) else {
            return;
        };
        let visit = (
            manifest.folder.prefix(),
            name.to_owned(),
            arguments.to_vec(),
        );
        if !self.seen.insert(visit) {
            return;
        }
        self.script(manifest, &format!("pre{name}"), &[]);
        self.shell(
            manifest,
            &format!("{text} {}", shell_words::join(arguments)),
        );
        self.script(manifest, &format!("post{name}"), &[]);
    }

    fn shell(&mut self, manifest: &Manifest<'a>, text: &str) {
        if self.depth == DEEPEST_CALL || self.left == 0 {
            return;
        }
        self.left -= 1;
        self.depth += 1;
        self.commands(manifest, text);
        self.depth -= 1;
    }

    fn commands(&mut self, manifest: &Manifest<'a>, text: &str) {
        for command in shell::read(text, &manifest.folder.on_disk()).commands {
            let manifest = self.after_cd(manifest, &command);
            match Call::of(&command.words, manifest) {
                Call::Tool(words) => self.tools.extend(Tool::new(manifest.folder, words)),

                Call::Shell(texts) => {
                    for text in texts {
                        self.shell(manifest, &text);
                    }
                }
                Call::Scripts {
                    names,
                    packages,
                    arguments,
                } => {
                    for target in self.chosen(manifest, &packages) {
                        let is_named = |script: &&str| {
                            names.iter().any(|name| {
                                name == script || (name.contains('*') && matches(name, script))
                            })
                        };
                        for script in target.script_names().filter(is_named) {
                            self.script(target, script, arguments);
                        }
                    }
                }
            }
        }
    }

    /// The package in whose folder a command runs.
    fn after_cd<'r>(&self, start: &'r Manifest<'a>, command: &shell::Simple) -> &'r Manifest<'a>
    where
        'm: 'r,
    {
        if command.directory == start.folder.on_disk() {
            return start;
        }
        let is_there = |other: &&Manifest| {
            other
                .folder
                .on_disk()
                .canonicalize()
                .is_ok_and(|path| path == command.directory)
        };
        self.all.iter().find(is_there).unwrap_or(start)
    }

    fn chosen<'r>(&self, caller: &'r Manifest<'a>, packages: &Packages) -> Vec<&'r Manifest<'a>>
    where
        'm: 'r,
    {
        let is_chosen = |other: &&Manifest| match packages {
            Packages::Own => other.folder == caller.folder,
            Packages::Members => other.is_member_of(caller),
            Packages::Selected(selectors) => is_selected(other, caller.folder, selectors),
        };
        self.all.iter().filter(is_chosen).collect()
    }
}

fn is_selected(package: &Manifest, caller: Folder, selectors: &[&str]) -> bool {
    let spellings = [
        package.name().unwrap_or_default(),
        caller.way_down(package.folder),
    ];
    let selects = |selector: &&str| {
        let pattern = selector.trim_start_matches('!').trim_end_matches("...");
        pattern == "*"
            || spellings
                .iter()
                .any(|spelling| !spelling.is_empty() && matches(pattern, spelling))
    };
    let (excluded, included): (Vec<&str>, Vec<&str>) = selectors
        .iter()
        .partition(|selector| selector.starts_with('!'));
    package.folder != caller
        && (included.is_empty() || included.iter().any(selects))
        && !excluded.iter().any(selects)
}
