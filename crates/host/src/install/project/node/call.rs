//! Tells what one command of a script is: a tool, or a call of other scripts.

use super::manifest::Manifest;
use crate::shell::program_name;

/// These run the command that follows their own options.
const WRAPPERS: &[&str] = &[
    "bunx",
    "c8",
    "cross-env",
    "dotenv",
    "env",
    "exec",
    "npx",
    "nyc",
    "pnpx",
    "time",
];
const MANAGERS: &[&str] = &["bun", "npm", "pnpm", "yarn"];
/// These run the scripts that their arguments name.
const SEQUENCERS: &[&str] = &["npm-run-all", "npm-run-all2", "run-p", "run-s"];
/// These run a script in each package of a workspace.
const MONOREPO_TOOLS: &[&str] = &["lerna", "nx", "turbo"];
/// The options after which comes a package's name or folder.
const SELECTORS: &[&str] = &[
    "--cwd",
    "--dir",
    "--filter",
    "--prefix",
    "--scope",
    "--workspace",
    "-C",
    "-F",
    "workspace",
];
const EVERY_PACKAGE: &[&str] = &["--recursive", "--workspaces", "-r", "-ws", "workspaces"];
const FILLERS: &[&str] = &["foreach", "run", "run-many", "run-script"];

pub(super) enum Call<'w> {
    /// A program and its arguments, without the wrappers around it.
    Tool(&'w [String]),
    Scripts {
        /// They may have wildcards.
        names: Vec<&'w str>,
        packages: Packages<'w>,
        /// What is added to the scripts' ends.
        arguments: &'w [String],
    },
    /// Scripts in shell syntax.
    Shell(Vec<String>),
}

pub(super) enum Packages<'w> {
    Own,
    Members,
    Selected(Vec<&'w str>),
}

pub(super) fn is_assignment(word: &str) -> bool {
    !word.starts_with('-') && word.contains('=')
}

fn without_wrappers(mut words: &[String]) -> &[String] {
    while let Some((first, rest)) = words.split_first() {
        let is_exec = rest
            .first()
            .is_some_and(|second| second == "exec" || second == "x");
        words = if MANAGERS.contains(&first.as_str()) && is_exec {
            &rest[1..]
        } else if first == "dotenv"
            && let Some(dashes) = rest.iter().position(|word| word == "--")
        {
            &rest[dashes..]
        } else if WRAPPERS.contains(&first.as_str())
            || first.starts_with('-')
            || is_assignment(first)
        {
            rest
        } else {
            break;
        };
    }
    words
}

impl<'w> Call<'w> {
    pub fn of(words: &'w [String], manifest: &Manifest) -> Self {
        let words = without_wrappers(words);
        let Some((first, arguments)) = words.split_first() else {
            return Self::Tool(words);
        };
        let program = program_name(first);
        let operands = arguments
            .iter()
            .map(String::as_str)
            .filter(|word| !word.starts_with('-'));
        if MANAGERS.contains(&program) {
            Self::of_manager(words, manifest)
        } else if SEQUENCERS.contains(&program) {
            Self::Scripts {
                names: operands.collect(),
                packages: Packages::Own,
                arguments: &[],
            }
        } else if MONOREPO_TOOLS.contains(&program) {
            Self::of_monorepo_tool(arguments)
        } else if program == "concurrently" {
            let script = |word: &str| match word.split_once(':') {
                Some((manager, name)) if MANAGERS.contains(&manager) => format!("run-s '{name}'"),
                _ => word.to_owned(),
            };
            Self::Shell(operands.map(script).collect())
        } else if let Some(file) = shell_file(words) {
            Self::Shell(vec![manifest.folder.text(file)])
        } else {
            Self::Tool(words)
        }
    }

    fn of_manager(words: &'w [String], manifest: &Manifest) -> Self {
        let is_bun = words[0] == "bun";
        let mut packages = Packages::Own;
        let mut rest = &words[1..];
        let mut says_run = false;
        let mut name: Option<(&str, &[String])> = None;
        while let Some((word, after)) = rest.split_first() {
            rest = after;
            let (option, value) = word
                .split_once('=')
                .map_or((word.as_str(), None), |(option, value)| {
                    (option, Some(value))
                });
            let is_npm = words[0] == "npm";
            if SELECTORS.contains(&option) || (is_npm && option == "-w") {
                let value = value.or_else(|| rest.split_off_first().map(String::as_str));
                packages = packages.with(value);
            } else if EVERY_PACKAGE.contains(&option) {
                packages = packages.or_members();
            } else if name.is_none() && FILLERS.contains(&option) {
                says_run = true;
            } else if word == "--" {
                name = name.map(|(name, _)| (name, rest));
                break;
            } else if name.is_none() && !word.starts_with('-') {
                // Only npm has options of its own after a script's name.
                name = Some((word, if is_npm { &[] } else { rest }));
                if !is_npm {
                    break;
                }
            }
        }
        let Some((name, arguments)) = name else {
            return Self::Tool(words);
        };
        if is_bun && name == "test" && !says_run {
            return Self::Tool(words);
        }
        // Where there is no such script, the others run the tool of that name.
        if matches!(packages, Packages::Own) && manifest.script(name).is_none() && words[0] != "npm"
        {
            return Self::Tool(&words[words.len() - arguments.len() - 1..]);
        }
        Self::Scripts {
            names: vec![name],
            packages,
            arguments,
        }
    }

    fn of_monorepo_tool(mut rest: &'w [String]) -> Self {
        let mut names = Vec::new();
        let mut packages = Packages::Members;
        while let Some(word) = rest.split_off_first().filter(|word| *word != "--") {
            match word.split_once('=') {
                Some((option, value)) if SELECTORS.contains(&option) => {
                    packages = packages.with(Some(value))
                }
                Some(("--target" | "--targets", value)) => names.extend(value.split(',')),
                _ if SELECTORS.contains(&word.as_str()) => {
                    packages = packages.with(rest.split_off_first().map(String::as_str));
                }
                _ if word.starts_with('-') || FILLERS.contains(&word.as_str()) => {}
                _ => names.push(word),
            }
        }
        Self::Scripts {
            names,
            packages,
            arguments: rest,
        }
    }
}

impl<'w> Packages<'w> {
    fn with(self, selector: Option<&'w str>) -> Self {
        let mut selectors = match self {
            Self::Selected(earlier) => earlier,
            Self::Own | Self::Members => Vec::new(),
        };
        selectors.extend(selector);
        Self::Selected(selectors)
    }

    fn or_members(self) -> Self {
        match self {
            Self::Own => Self::Members,
            other => other,
        }
    }
}

/// The shell script that a command runs from a file of the package.
fn shell_file(words: &[String]) -> Option<&str> {
    let file = match words {
        [shell, rest @ ..] if shell == "sh" || shell == "bash" => {
            rest.iter().find(|word| !word.starts_with('-'))?
        }
        [file, ..] => file,
        [] => return None,
    };
    Some(file.as_str()).filter(|file| file.ends_with(".sh") && !file.starts_with('/'))
}
