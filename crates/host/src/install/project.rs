//! Sees what kind of project this is, and drafts its first `lanelog.toml`.

use std::path::Path;

use lanelog_events::text;
use lanelog_system::files::{read_settings, which};

use crate::config::MANIFEST_FILE;

const OPENING: &str = "\
# What lanelog checks besides secrets. `lanelog schema config` lists every key.
# Quick checks run when an agent ends a turn. Tests run at `final`: `lanelog gate --base main`.
";

const NO_CHECKS: &str = "
# [[checks]]
# name = \"test\"
# command = [\"make\", \"test\"]
# at = [\"final\"]
";

const CLOSING: &str = "
# [[scanners]]
# name = \"gitleaks\"

# [[ignore]]
# paths = [\"tests/fixtures/**\"]
# reason = \"made-up keys\"

# [record]
# prompts = false
";

const PARSE_PYTHON: &str =
    "import ast, sys; [ast.parse(open(name, 'rb').read(), name) for name in sys.argv[1:]]";

enum When {
    /// At a turn's end too, when the change touches these.
    Quick(&'static str),
    Final,
}

struct Check {
    name: &'static str,
    command: Vec<String>,
    when: When,
}

fn check(name: &'static str, command: &str, when: When) -> Check {
    Check {
        name,
        command: command.split_whitespace().map(str::to_owned).collect(),
        when,
    }
}

pub(super) struct Draft {
    kinds: Vec<(&'static str, Vec<Check>)>,
    has_manifest: bool,
}

struct Project<'a>(&'a Path);

impl Project<'_> {
    fn has(&self, names: &str) -> bool {
        names.split(' ').any(|name| self.0.join(name).exists())
    }

    fn text(&self, name: &str) -> String {
        read_settings(&self.0.join(name))
            .ok()
            .flatten()
            .unwrap_or_default()
    }

    fn cargo(&self) -> Vec<Check> {
        let sources = When::Quick("*.rs **/Cargo.toml");
        let quick = match which("cargo-clippy", self.0) {
            Some(_) => check(
                "lint",
                "cargo clippy --workspace --all-targets --quiet",
                sources,
            ),
            None => check(
                "types",
                "cargo check --workspace --all-targets --quiet",
                sources,
            ),
        };
        vec![
            quick,
            check("test", "cargo test --workspace --quiet", When::Final),
        ]
    }

    fn node(&self) -> Vec<Check> {
        let managers = [
            ("pnpm-lock.yaml", "pnpm"),
            ("yarn.lock", "yarn"),
            ("bun.lock bun.lockb", "bun"),
        ];
        let manager = managers
            .into_iter()
            .find(|(lock, _)| self.has(lock))
            .map_or("npm", |(_, manager)| manager);
        let package: serde_json::Value =
            serde_json::from_str(&self.text("package.json")).unwrap_or_default();
        let script = |names: &str| {
            let is_real = |name: &&str| {
                package["scripts"][*name]
                    .as_str()
                    .is_some_and(|script| !script.contains("no test specified"))
            };
            names
                .split(' ')
                .find(is_real)
                .map(|name| format!("{manager} run {name}"))
        };
        let sources = || When::Quick("*.{js,jsx,mjs,cjs,ts,tsx,mts,cts,vue,svelte,json}");
        let types = script("typecheck type-check check-types types").or(self
            .has("tsconfig.json")
            .then(|| "npx --no-install tsc --noEmit".to_owned()));
        let found = [
            ("types", types, sources()),
            ("lint", script("lint"), sources()),
            ("test", script("test"), When::Final),
        ];
        found
            .into_iter()
            .filter_map(|(name, command, when)| Some(check(name, &command?, when)))
            .collect()
    }

    fn python(&self) -> Vec<Check> {
        let runner = [("uv.lock", "uv run"), ("poetry.lock", "poetry run")]
            .into_iter()
            .find(|(lock, _)| self.has(lock))
            .map_or("", |(_, runner)| runner);
        let uses = |tool: &str, files: &str| {
            self.has(files)
                || self
                    .text("pyproject.toml")
                    .contains(&format!("[tool.{tool}"))
        };
        let sources = || When::Quick("*.py");
        let mut checks = Vec::new();
        if uses("mypy", "mypy.ini .mypy.ini") {
            checks.push(check("types", &format!("{runner} mypy ."), sources()));
        }
        checks.push(if uses("ruff", "ruff.toml .ruff.toml") {
            check(
                "lint",
                &format!("{runner} ruff check --no-fix --force-exclude {{files}}"),
                sources(),
            )
        } else {
            Check {
                name: "syntax",
                command: ["python3", "-c", PARSE_PYTHON, "{files}"]
                    .map(str::to_owned)
                    .into(),
                when: sources(),
            }
        });
        checks.push(check(
            "test",
            &format!("{runner} pytest --quiet --junitxml {{report}}"),
            When::Final,
        ));
        checks
    }

    fn go(&self) -> Vec<Check> {
        vec![
            check("vet", "go vet ./...", When::Quick("*.go **/go.mod")),
            check("test", "go test ./...", When::Final),
        ]
    }
}

fn array(words: impl IntoIterator<Item = impl AsRef<str>>) -> toml_edit::Array {
    words
        .into_iter()
        .map(|word| word.as_ref().to_owned())
        .collect()
}

impl Draft {
    pub fn of(root: &Path) -> Self {
        let project = Project(root);
        let has_manifest = project.has(MANIFEST_FILE);
        let mut kinds = Vec::new();
        if project.has("Cargo.toml") {
            kinds.push(("cargo", project.cargo()));
        }
        if project.has("package.json") {
            kinds.push(("node", project.node()));
        }
        if project.has("pyproject.toml setup.py setup.cfg requirements.txt") {
            kinds.push(("python", project.python()));
        }
        if project.has("go.mod") {
            kinds.push(("go", project.go()));
        }
        kinds.retain(|(_, checks)| !checks.is_empty() && !has_manifest);
        Self {
            kinds,
            has_manifest,
        }
    }

    /// Names must be unique, so in a project of several kinds each says whose it is.
    fn named(&self) -> impl Iterator<Item = (String, &Check)> {
        let name = |kind: &str, check: &Check| {
            if self.kinds.len() > 1 {
                format!("{kind}-{}", check.name)
            } else {
                check.name.to_owned()
            }
        };
        self.kinds.iter().flat_map(move |(kind, checks)| {
            checks.iter().map(move |check| (name(kind, check), check))
        })
    }

    pub fn text(&self) -> String {
        let table = |(name, check): (String, &Check)| {
            let when = match check.when {
                When::Quick(paths) => {
                    format!(
                        "paths = {}\nat = [\"turn_end\", \"final\"]",
                        array(paths.split(' '))
                    )
                }
                When::Final => "at = [\"final\"]".to_owned(),
            };
            format!(
                "\n[[checks]]\nname = \"{name}\"\ncommand = {}\n{when}\n",
                array(&check.command)
            )
        };
        let example = if self.kinds.is_empty() && !self.has_manifest {
            NO_CHECKS
        } else {
            ""
        };
        [
            OPENING,
            &self.named().map(table).collect::<String>(),
            example,
            CLOSING,
        ]
        .concat()
    }

    pub fn summary(&self) -> String {
        let described = |(name, check): (String, &Check)| {
            format!(
                "{name} ({})",
                if matches!(check.when, When::Final) {
                    "final"
                } else {
                    "each turn"
                }
            )
        };
        match self.kinds.is_empty() {
            true if self.has_manifest => format!("the checks stay in {MANIFEST_FILE}"),
            true => "no checks: this kind of project was not recognised".to_owned(),
            false => format!("checks: {}", text::list(self.named().map(described))),
        }
    }

    pub fn next_step(&self) -> &'static str {
        if self.kinds.is_empty() && !self.has_manifest {
            "Add your checks to lanelog.toml, and commit it. Secrets are gated without any."
        } else {
            "Look over lanelog.toml and commit it. If a check fails already, `lanelog baseline` \
             marks that as known."
        }
    }
}
