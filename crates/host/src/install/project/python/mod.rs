//! Python packages.

mod environment;
mod manifest;
mod usage;

use std::collections::BTreeSet;
use std::path::Path;

use environment::Environment;
use manifest::Manifest;

use super::check::{Check, Role};
use super::folder::{Folder, Project};
use super::package::{Ecosystem, Package};
use super::words;

const PYTHON: Ecosystem = Ecosystem {
    name: "python",
    sources: "py,pyi",
    settings: "cfg,ini,lock,toml",
};
const MANIFESTS: &[&str] = &[
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
    "pytest.ini",
    "Pipfile",
];

const PARSE_PYTHON: &str =
    "import ast, sys; [ast.parse(open(name, 'rb').read(), name) for name in sys.argv[1:]]";

/// A folder inside a package, and a role in which that package's check covers it.
type Covered<'a> = (Folder<'a>, Role);

pub(super) fn packages(project: &Project) -> Vec<Package<'_>> {
    let mut folders = project.folders_with(MANIFESTS);
    folders.retain(|folder| folder.is_top() || folder.files().any(|file| file.ends_with(".py")));
    let mut packages = Vec::new();
    let mut covered: Vec<Covered> = Vec::new();
    for folder in folders.iter().copied() {
        let mut package = Package::new(&PYTHON, folder);
        match Manifest::read(folder) {
            Ok(manifest) => {
                package.name = manifest.name();
                package.uses.extend(manifest.dependencies().into_keys());
                let inner = folders
                    .iter()
                    .copied()
                    .filter(|other| folder.is_above(*other));
                let mut drafter = Drafter {
                    manifest: &manifest,
                    environment: Environment::of(&manifest),
                    inner: inner.collect(),
                    left_out: Vec::new(),
                };
                package.checks = drafter.checks(&mut covered);
                package.left_out = drafter.left_out;
            }
            Err(problem) => package.left_out.push(problem),
        }
        packages.push(package);
    }
    packages
}

fn is_test_file(file: &str) -> bool {
    let name = file.rsplit('/').next().unwrap_or(file);
    name.strip_suffix(".py")
        .is_some_and(|stem| stem.starts_with("test_") || stem.ends_with("_test") || stem == "tests")
}

/// Drafts the checks of one package.
struct Drafter<'a, 'm> {
    manifest: &'m Manifest<'a>,
    environment: Environment<'a, 'm>,
    /// The packages inside it.
    inner: Vec<Folder<'a>>,
    left_out: Vec<String>,
}

impl<'a> Drafter<'a, '_> {
    fn checks(&mut self, covered: &mut Vec<Covered<'a>>) -> Vec<Check> {
        let folder = self.manifest.folder;
        let mut checks = Vec::new();
        for role in [Role::Types, Role::Lint, Role::Test] {
            if covered.contains(&(folder, role)) {
                continue;
            }
            let drafted = match role {
                Role::Types => self.types(),
                Role::Lint => self.lint(),
                Role::Test => self.test(),
            };
            if let Some((check, inner)) = drafted {
                checks.push(check);
                covered.extend(inner.into_iter().map(|inner| (inner, role)));
            }
        }
        checks
    }

    /// Its files, less those of the packages inside it.
    fn own_files(&self) -> impl Iterator<Item = &'a str> {
        let folder = self.manifest.folder;
        folder.files().filter(move |file| {
            !self
                .inner
                .iter()
                .any(|inner| Path::new(file).starts_with(folder.way_down(*inner)))
        })
    }

    /// The packages inside that these paths lead into, or around.
    fn reached_by(&self, paths: &[String]) -> Vec<Folder<'a>> {
        let is_reached = |inner: &Folder| {
            let way = Path::new(self.manifest.folder.way_down(*inner));
            paths.iter().any(|path| {
                let before_wildcard = path.split('*').next().unwrap_or(path);
                let path = Path::new(before_wildcard.trim_start_matches(['.', '/']));
                way.starts_with(path) || path.starts_with(way)
            })
        };
        self.inner.iter().copied().filter(is_reached).collect()
    }

    /// The command for a tool that has settings here. It says so if the project lacks the tool.
    fn configured(&mut self, tool: &str) -> Option<Vec<String>> {
        if !self.manifest.configures(tool) {
            return None;
        }
        let command = self.environment.tool(tool);
        if command.is_none() {
            self.left_out.push(format!(
                "{tool} has settings here, but is not among the dependencies."
            ));
        }
        command
    }

    fn types(&mut self) -> Option<(Check, Vec<Folder<'a>>)> {
        let folder = self.manifest.folder;
        let own_arguments = usage::own_arguments(folder, "mypy");
        let is_run = own_arguments.is_some() && self.environment.declares("mypy");
        let mypy = if is_run {
            self.environment.tool("mypy")
        } else {
            self.configured("mypy")
        };
        let Some(mypy) = mypy else {
            let command = self
                .configured("pyright")
                .or_else(|| Some([self.configured("ty")?, words("check")].concat()))?;
            return Some((Check::new(Role::Types, command), Vec::new()));
        };
        // A path on the command line would override the targets in the settings.
        let targets = ["files", "packages", "modules"]
            .iter()
            .find_map(|key| self.manifest.setting("mypy", key));
        let arguments = match targets {
            Some(_) => Vec::new(),
            None => own_arguments.or_else(|| self.code_folders())?,
        };
        let reached = self.reached_by(targets.as_ref().unwrap_or(&arguments));
        Some((Check::new(Role::Types, [mypy, arguments].concat()), reached))
    }

    /// Where its own code is, apart from tests and the like. `None` if it has none.
    fn code_folders(&self) -> Option<Vec<String>> {
        let sources = || self.own_files().filter(|file| file.ends_with(".py"));
        if sources().any(|file| file.starts_with("src/")) {
            return Some(words("src"));
        }
        let is_code = |name: &&str| {
            !name.contains('/') && !["docs", "examples", "test", "tests"].contains(name)
        };
        let importable = sources()
            .filter_map(|file| file.strip_suffix("/__init__.py"))
            .filter(is_code);
        let importable: Vec<String> = importable.map(str::to_owned).collect();
        if importable.is_empty() {
            (self.inner.is_empty() && sources().next().is_some()).then(|| words("."))
        } else {
            Some(importable)
        }
    }

    fn lint(&mut self) -> Option<(Check, Vec<Folder<'a>>)> {
        let ruff = if self.environment.declares("ruff") && !self.manifest.configures("flake8") {
            self.environment.tool("ruff")
        } else {
            self.configured("ruff")
        };
        if let Some(ruff) = ruff {
            // Settings can turn fixing on. Ruff finds each file's own settings, in any package.
            let command = [ruff, words("check --no-fix --force-exclude {files}")].concat();
            return Some((Check::new(Role::Lint, command), self.inner.clone()));
        }
        if let Some(flake8) = self.configured("flake8") {
            // It would not apply its `exclude` to files that it is given.
            let arguments = usage::own_arguments(self.manifest.folder, "flake8")
                .or_else(|| self.code_folders())?;
            let reached = self.reached_by(&arguments);
            return Some((
                Check::new(Role::Lint, [flake8, arguments].concat()),
                reached,
            ));
        }
        // The packages inside have checks of their own, which a second one would only repeat.
        if !self.inner.is_empty() && self.code_folders().is_none() {
            return None;
        }
        let mut command = self.environment.python();
        command.extend(["-c", PARSE_PYTHON, "{files}"].map(str::to_owned));
        Some((Check::new(Role::Lint, command).named("syntax"), Vec::new()))
    }

    fn test(&mut self) -> Option<(Check, Vec<Folder<'a>>)> {
        let test_paths = self.manifest.setting("pytest", "testpaths");
        let has_own_pattern = self.manifest.setting("pytest", "python_files").is_some();
        if test_paths.is_none() && !has_own_pattern && !self.own_files().any(is_test_file) {
            return None;
        }
        let reached = self.reached_by(test_paths.as_deref().unwrap_or_default());
        let mut check = match self.environment.tool("pytest") {
            Some(pytest) if !self.is_djangos() => self.pytest(pytest, test_paths.as_deref()),
            _ => self.without_pytest()?,
        };
        if usage::needs_database(self.manifest, &self.environment) {
            check.obstacle =
                Some("its tests seem to need a database server, and may change what is in it");
        }
        Some((check, reached))
    }

    /// Whether Django's own runner runs its tests.
    fn is_djangos(&self) -> bool {
        self.manifest.folder.has("manage.py")
            && !self.environment.declares("pytest-django")
            && !self.manifest.configures("pytest")
    }

    fn pytest(&self, mut command: Vec<String>, test_paths: Option<&[String]>) -> Check {
        command.extend(words("--quiet --junitxml {report}"));
        let mut related = command.clone();
        // A part of the tests cannot reach the coverage that is asked of them all.
        let options = self
            .manifest
            .setting("pytest", "addopts")
            .unwrap_or_default();
        if options.iter().any(|option| option.starts_with("--cov")) {
            related.push("--no-cov".to_owned());
        }
        related.push("{tests}".to_owned());
        if test_paths.is_none() {
            let folder = self.manifest.folder;
            let ignored = self
                .inner
                .iter()
                .map(|inner| format!("--ignore={}", folder.way_down(*inner)));
            command.extend(ignored);
            // Examples often have tests that need dependencies of their own.
            let has_example_tests = self
                .own_files()
                .any(|file| file.starts_with("examples/") && is_test_file(file));
            if has_example_tests {
                command.push("--ignore=examples".to_owned());
            }
        }
        Check::new(Role::Test, command).with_related(related)
    }

    fn without_pytest(&mut self) -> Option<Check> {
        let folder = self.manifest.folder;
        let mut command = self.environment.python();
        if self.is_djangos() {
            command.extend(words("manage.py test --noinput"));
            return Some(Check::new(Role::Test, command));
        }
        let tests: Vec<&str> = self.own_files().filter(|file| is_test_file(file)).collect();
        if tests.is_empty()
            || !tests
                .iter()
                .all(|file| folder.text(file).contains("unittest"))
        {
            self.left_out
                .push("The tests, since pytest is not among the dependencies.".to_owned());
            return None;
        }
        command.extend(words("-m unittest discover"));
        // Discovery does not look into a folder that cannot be imported.
        let homes = BTreeSet::from_iter(
            tests
                .iter()
                .map(|file| file.split_once('/').map(|(home, _)| home)),
        );
        if let [Some(home)] = Vec::from_iter(homes)[..]
            && !folder.has(&format!("{home}/__init__.py"))
        {
            command.extend(["-s".to_owned(), home.to_owned()]);
        }
        Some(Check::new(Role::Test, command))
    }
}
