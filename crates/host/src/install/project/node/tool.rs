//! What one tool in a script would do, as far as its arguments tell.

use std::path::Path;

use super::manifest::Manifest;
use crate::install::project::folder::Folder;
use crate::shell::program_name;

const REWRITING_FLAGS: &[&str] = &[
    "--apply",
    "--apply-unsafe",
    "--fix",
    "--fix-dangerously",
    "--fix-suggestions",
    "--test-update-snapshots",
    "--update",
    "--update-snapshots",
    "--updateSnapshot",
    "--write",
];
const WATCHING_FLAGS: &[&str] = &["--ui", "--watch", "--watch-all", "--watchAll"];
const WATCHERS: &[&str] = &["chokidar", "nodemon", "onchange", "tsc-watch"];
const BROWSER_RUNNERS: &[&str] = &[
    "cypress",
    "karma",
    "nightwatch",
    "playwright",
    "start-server-and-test",
    "start-test",
    "testcafe",
    "wdio",
    "web-test-runner",
    "wtr",
];
/// These only report once their rewriting flags are gone.
const LINTERS: &[&str] = &[
    "biome",
    "eslint",
    "markdownlint",
    "oxlint",
    "prettier",
    "standard",
    "stylelint",
    "xo",
];
/// Given no path, these look at the packages inside their folder too.
const RECURSIVE: &[&str] = &[
    "biome", "eslint", "jest", "oxlint", "standard", "vitest", "xo",
];
/// Tools, each with the package that brings it.
const PACKAGES: &[(&str, &str)] = &[
    ("biome", "@biomejs/biome"),
    ("eslint", "eslint"),
    ("jest", "jest"),
    ("mocha", "mocha"),
    ("oxlint", "oxlint"),
    ("prettier", "prettier"),
    ("tsc", "typescript"),
    ("vitest", "vitest"),
    ("vue-tsc", "vue-tsc"),
];

/// Why a tool cannot be part of a check.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fault {
    Rewrites,
    Watches,
    NeedsBrowser,
    Missing,
}

#[derive(Clone)]
pub(super) struct Tool<'a> {
    pub folder: Folder<'a>,
    pub program: String,
    pub arguments: Vec<String>,
}

impl<'a> Tool<'a> {
    pub fn new(folder: Folder<'a>, words: &[String]) -> Option<Self> {
        let (program, arguments) = words.split_first()?;
        Some(Self {
            folder,
            program: program_name(program).to_owned(),
            arguments: arguments.to_vec(),
        })
    }

    pub fn is_any(&self, programs: &[&str]) -> bool {
        programs.contains(&self.program.as_str())
    }

    /// Whether one of these flags is given, and not switched off.
    pub fn has_any(&self, flags: &[&str]) -> bool {
        let is_on = |word: &String| flags.contains(&word.strip_suffix("=true").unwrap_or(word));
        self.arguments.iter().any(is_on)
    }

    pub fn subcommand(&self) -> &str {
        self.arguments.first().map_or("", String::as_str)
    }

    fn rewrites(&self) -> bool {
        let by_habit = match self.program.as_str() {
            "prettier" => self.has_any(&["-w"]),
            "ava" | "jest" | "vitest" => self.has_any(&["-u"]),
            "dprint" | "gts" => matches!(self.subcommand(), "fmt" | "fix"),
            "oxfmt" => !self.has_any(&["--check", "--list-different"]),
            "vue-cli-service" => self.subcommand() == "lint" && !self.has_any(&["--no-fix"]),
            "automd" | "lint-staged" | "nano-staged" => true,
            _ => false,
        };
        by_habit || self.has_any(REWRITING_FLAGS)
    }

    fn watches(&self) -> bool {
        let by_habit = match self.program.as_str() {
            "ava" | "mocha" | "tsc" | "vue-tsc" => self.has_any(&["-w"]),
            "vitest" => self.has_any(&["-w"]) || matches!(self.subcommand(), "watch" | "dev"),
            _ => self.is_any(WATCHERS),
        };
        by_habit || self.has_any(WATCHING_FLAGS)
    }

    fn needs_browser(&self) -> bool {
        self.is_any(BROWSER_RUNNERS)
            || (self.program == "ng" && matches!(self.subcommand(), "e2e" | "test"))
            || (self.program == "vitest" && self.has_any(&["--browser"]))
    }

    /// Before an install, a tool may yet come with another dependency.
    fn is_missing(&self) -> bool {
        let Some((_, package)) = PACKAGES.iter().find(|(tool, _)| *tool == self.program) else {
            return false;
        };
        let has = |path: &str| self.folder.and_above().any(|folder| folder.has(path));
        has("node_modules/.bin")
            && !has(&format!("node_modules/.bin/{}", self.program))
            && !self.folder.can_run(&self.program)
            && !Manifest::read(self.folder).is_ok_and(|manifest| manifest.depends_on(package))
    }

    pub fn fault(&self) -> Option<Fault> {
        if self.needs_browser() {
            Some(Fault::NeedsBrowser)
        } else if self.watches() {
            Some(Fault::Watches)
        } else if self.rewrites() {
            Some(Fault::Rewrites)
        } else {
            self.is_missing().then_some(Fault::Missing)
        }
    }

    /// The fault, to follow "since".
    pub fn explain(&self, fault: Fault) -> String {
        let program = &self.program;
        match fault {
            Fault::Rewrites => format!("{program} would rewrite files"),
            Fault::Watches => format!("{program} would watch, and never end"),
            Fault::NeedsBrowser => format!("{program} needs a browser or a server"),
            Fault::Missing => format!("{program} is not among the dependencies"),
        }
    }

    /// The same command, made to report what it would have mended.
    pub fn checking_form(&self) -> Option<Vec<String>> {
        let needs_shell = self.arguments.iter().any(|word| word.contains('$'));
        if needs_shell || self.watches() || self.is_missing() {
            return None;
        }
        let mut command = vec![self.program.clone()];
        let is_kept = |word: &&String| {
            let flag = word.strip_suffix("=true").unwrap_or(word);
            !REWRITING_FLAGS.contains(&flag) && flag != "--unsafe" && flag != "-w"
        };
        command.extend(self.arguments.iter().filter(is_kept).cloned());
        match self.program.as_str() {
            "prettier" if !self.has_any(&["--check", "-c", "--list-different", "-l"]) => {
                command.insert(1, "--check".to_owned())
            }
            "vue-cli-service" => command.push("--no-fix".to_owned()),
            "next" | "ng" | "tsc" | "vue-tsc" => {}
            _ if self.is_any(LINTERS) => {}
            _ => return None,
        }
        Some(command)
    }

    /// A test runner, made to run its tests once and to leave snapshots alone.
    pub fn into_single_run(mut self) -> Option<Self> {
        let unwanted = [
            WATCHING_FLAGS,
            REWRITING_FLAGS,
            &["-u", "-w", "dev", "watch"],
        ]
        .concat();
        let is_runner = self.is_any(&["jest", "mocha", "vitest"])
            || (self.program == "node" && self.has_any(&["--test"]));
        self.arguments
            .retain(|word| !unwanted.contains(&word.strip_suffix("=true").unwrap_or(word)));
        let needs_shell = self.arguments.iter().any(|word| word.contains('$'));
        (is_runner && !needs_shell && self.fault().is_none()).then_some(self)
    }

    /// Whether it looks at a package, from a folder above.
    pub fn reaches(&self, package: Folder) -> bool {
        let way = Path::new(self.folder.way_down(package));
        let is_path =
            |word: &&str| !word.starts_with('-') && self.folder.on_disk().join(word).is_dir();
        let before_wildcards = self
            .arguments
            .iter()
            .filter_map(|word| word.split(['*', '{']).next());
        let paths: Vec<&str> = before_wildcards.filter(is_path).collect();
        let is_in_paths = paths
            .iter()
            .any(|path| way.starts_with(path.trim_start_matches(['.', '/'])));
        let builds_references =
            self.is_any(&["tsc", "vue-tsc"]) && self.has_any(&["-b", "--build"]);
        let is_recursive = self.is_any(RECURSIVE) || builds_references;
        self.folder.is_above(package) && (is_in_paths || (is_recursive && paths.is_empty()))
    }
}
