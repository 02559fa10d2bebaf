//! Which files are a check's judges.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use lanelog_events::{CheckSpec, JudgeRole, RepoPath};

use crate::PathMatcher;
use crate::gate::purpose::{Purpose, has_any, is_code, purpose};

/// How much of a file judges.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JudgeForm {
    Whole(JudgeRole),
    /// These sections of its settings, with spaces between them.
    Sections(&'static str),
    /// The tests inside a Rust source file.
    InlineTests,
}

struct Language {
    /// A command with one of these words is of this language.
    programs: &'static str,
    endings: &'static str,
    /// Patterns, with spaces between them. The first that fits counts.
    tests: &'static [(&'static str, JudgeForm)],
    /// The same for the tools that only read, each after its name.
    readers: &'static [(&'static str, &'static str, JudgeForm)],
}

const TEST: JudgeForm = JudgeForm::Whole(JudgeRole::Test);
const SUPPORT: JudgeForm = JudgeForm::Whole(JudgeRole::Support);
const HOOK: JudgeForm = JudgeForm::Whole(JudgeRole::Hook);
const SETTINGS: JudgeForm = JudgeForm::Whole(JudgeRole::Configuration);
const NPM_SETTINGS: JudgeForm =
    JudgeForm::Sections("script-shell node-options ignore-scripts if-present");
const CARGO_SETTINGS: JudgeForm = JudgeForm::Sections("alias env target build.rustflags");

const LANGUAGES: &[Language] = &[
    Language {
        programs: "python python3 pytest uv poetry tox nox hatch pdm mypy ruff pyright flake8 pylint",
        endings: "py",
        tests: &[
            (
                "**/{conftest,sitecustomize,usercustomize}.py ./{pytest,unittest}.py *.pth",
                HOOK,
            ),
            (
                "**/{pytest.ini,.pytest.ini,pytest.toml,.pytest.toml,tox.ini,noxfile.py,.coveragerc}",
                SETTINGS,
            ),
            (
                "**/pyproject.toml",
                JudgeForm::Sections(
                    "tool.pytest tool.coverage tool.tox project.entry-points.pytest11",
                ),
            ),
            (
                "**/setup.cfg",
                JudgeForm::Sections("tool:pytest coverage:*"),
            ),
            ("test_*.py *_test.py **/tests.py", TEST),
        ],
        readers: &[
            ("mypy", "**/{mypy.ini,.mypy.ini}", SETTINGS),
            (
                "mypy",
                "**/pyproject.toml",
                JudgeForm::Sections("tool.mypy"),
            ),
            ("ruff", "**/{ruff.toml,.ruff.toml}", SETTINGS),
            (
                "ruff",
                "**/pyproject.toml",
                JudgeForm::Sections("tool.ruff"),
            ),
            ("pyright", "**/pyrightconfig.json", SETTINGS),
            (
                "pyright",
                "**/pyproject.toml",
                JudgeForm::Sections("tool.pyright"),
            ),
            ("flake8 pylint", "**/{.flake8,.pylintrc,pylintrc}", SETTINGS),
            (
                "pylint",
                "**/pyproject.toml",
                JudgeForm::Sections("tool.pylint"),
            ),
            (
                "mypy flake8",
                "**/setup.cfg",
                JudgeForm::Sections("mypy* flake8"),
            ),
        ],
    },
    Language {
        programs: "node npm npx pnpm yarn bun vitest jest mocha tsc eslint biome oxlint prettier",
        endings: "js jsx mjs cjs ts tsx mts cts vue svelte",
        tests: &[
            (
                "**/package.json",
                JudgeForm::Sections("scripts jest mocha ava c8 nyc tap"),
            ),
            ("**/.npmrc", NPM_SETTINGS),
            (
                "{jest,vitest,vite,ava}.config.* vitest.workspace.* .mocharc.* **/{bunfig.toml,.c8rc,.nycrc}",
                SETTINGS,
            ),
            (
                "{jest,vitest,test}[.-]setup.* setupTests.* setup-tests.* **/{test,tests}/setup.{js,mjs,cjs,ts}",
                HOOK,
            ),
            (
                "*.snap *.snapshot **/{__snapshots__,__mocks__,__fixtures__}/**",
                SUPPORT,
            ),
            (
                "*[._-]{test,spec}.{js,jsx,mjs,cjs,ts,tsx,mts,cts} **/test.{js,mjs,cjs,ts}",
                TEST,
            ),
        ],
        readers: &[
            (
                "",
                "**/package.json",
                JudgeForm::Sections("scripts eslintConfig eslintIgnore prettier xo"),
            ),
            ("", "**/.npmrc", NPM_SETTINGS),
            ("tsc", "tsconfig*.json **/jsconfig.json", SETTINGS),
            (
                "eslint",
                "eslint.config.* .eslintrc* **/.eslintignore",
                SETTINGS,
            ),
            (
                "biome oxlint prettier",
                "biome.json* .oxlintrc* .prettierrc* prettier.config.* **/.prettierignore",
                SETTINGS,
            ),
        ],
    },
    Language {
        programs: "go gotestsum golangci",
        endings: "go",
        tests: &[("*_test.go", TEST)],
        readers: &[("golangci", ".golangci.*", SETTINGS)],
    },
    Language {
        programs: "cargo",
        endings: "rs",
        tests: &[
            (
                "**/Cargo.toml",
                JudgeForm::Sections(
                    "test lib.test lib.doctest lib.harness package.autotests profile.test profile.dev.debug-assertions profile.dev.overflow-checks workspace.default-members",
                ),
            ),
            ("**/.cargo/config.toml", CARGO_SETTINGS),
            ("**/.config/nextest.toml", SETTINGS),
            ("**/tests/*.rs **/{tests,test}.rs *_{test,tests}.rs", TEST),
            ("**/tests/** *.snap", SUPPORT),
            ("*.rs", JudgeForm::InlineTests),
        ],
        readers: &[
            (
                "",
                "**/Cargo.toml",
                JudgeForm::Sections("lints workspace.lints"),
            ),
            ("", "**/.cargo/config.toml", CARGO_SETTINGS),
            (
                "clippy fmt",
                "**/{clippy,.clippy,rustfmt,.rustfmt}.toml",
                SETTINGS,
            ),
        ],
    },
    Language {
        programs: "mvn mvnw gradle gradlew",
        endings: "java kt",
        tests: &[
            (
                "**/pom.xml",
                JudgeForm::Sections(
                    "maven-surefire-plugin maven-failsafe-plugin skipTests skipITs maven.test.* surefire.* test",
                ),
            ),
            (
                "**/build.{gradle,gradle.kts}",
                JudgeForm::Sections(
                    "test test.* tasks.test* tasks.named(\"test* tasks.named<Test* tasks.withType(Test* tasks.withType<Test*",
                ),
            ),
            (
                "**/.mvn/maven.config **/junit-platform.properties",
                SETTINGS,
            ),
            ("**/src/test/**/*{Test,Tests,IT}.{java,kt}", TEST),
        ],
        readers: &[],
    },
];

/// The folders that hold only what tests need, in any language.
const SUPPORT_FOLDERS: &str = "**/{tests,test,__tests__,testdata}/** *.golden *.ambr";
const MANIFESTS: &str =
    "*requirements*.txt **/{go.mod,go.work,Cargo.toml,package.json,pyproject.toml,setup.py}";
/// A script of such a name judges. Any other may be the very thing that is tested.
const SCRIPT_WORDS: &str = "test tests check checks ci lint verify";

/// Each is compiled once, however many checks there are.
fn matcher(patterns: &str) -> &'static PathMatcher {
    static MATCHERS: LazyLock<BTreeMap<&str, PathMatcher>> = LazyLock::new(|| {
        let tests = LANGUAGES.iter().flat_map(|language| language.tests);
        let readers = LANGUAGES.iter().flat_map(|language| language.readers);
        let compile = |patterns: &'static str| {
            let each = Vec::from_iter(patterns.split(' ').map(str::to_owned));
            (patterns, PathMatcher::of(&each))
        };
        tests
            .map(|(patterns, _)| *patterns)
            .chain(readers.map(|(_, patterns, _)| *patterns))
            .chain([SUPPORT_FOLDERS, MANIFESTS])
            .map(compile)
            .collect()
    });
    &MATCHERS[patterns]
}

/// Says of each file whether it judges one check.
pub struct Judges {
    cwd: Option<RepoPath>,
    named: Option<PathMatcher>,
    defaults: Vec<(&'static PathMatcher, JudgeForm)>,
    script: Option<RepoPath>,
    foreign_endings: Vec<&'static str>,
    manifests: &'static PathMatcher,
}

impl Judges {
    pub fn of(spec: &CheckSpec) -> Self {
        let command = spec.command.join(" ");
        let is_named = |language: &&Language| has_any(language.programs, &command);
        let knows_language = LANGUAGES.iter().any(|language| is_named(&language));
        let (own, foreign): (Vec<_>, Vec<_>) = LANGUAGES
            .iter()
            .partition(|language| !knows_language || is_named(language));
        let purpose = purpose(spec);
        let mut defaults = Vec::new();
        if purpose != Purpose::Reading {
            let rows = own.iter().flat_map(|language| language.tests);
            defaults.extend(rows.map(|(patterns, form)| (matcher(patterns), *form)));
            defaults.push((matcher(SUPPORT_FOLDERS), SUPPORT));
        }
        if purpose != Purpose::Tests {
            let rows = || own.iter().flat_map(|language| language.readers);
            let names_tool =
                rows().any(|(tools, ..)| !tools.is_empty() && has_any(tools, &command));
            let used = rows()
                .filter(|(tools, ..)| !names_tool || tools.is_empty() || has_any(tools, &command));
            defaults.extend(used.map(|(_, patterns, form)| (matcher(patterns), *form)));
        }
        Self {
            cwd: spec.cwd.clone(),
            named: spec.judges.as_deref().map(PathMatcher::of),
            defaults,
            script: script_of(spec),
            foreign_endings: foreign
                .iter()
                .flat_map(|language| language.endings.split(' '))
                .collect(),
            manifests: matcher(MANIFESTS),
        }
    }

    /// Each form that fits. A file of settings may have several, one for each tool.
    pub fn forms(&self, path: &RepoPath) -> Vec<JudgeForm> {
        let is_installed = path
            .as_str()
            .split('/')
            .any(|part| matches!(part, "node_modules" | "vendor" | "site-packages"));
        if path.is_lock_file() || is_installed {
            return Vec::new();
        }
        let fitting = self
            .defaults
            .iter()
            .filter(|(patterns, _)| patterns.matches(path));
        let mut forms: Vec<JudgeForm> = fitting.map(|(_, form)| *form).collect();
        if matches!(forms.first(), Some(JudgeForm::Sections(_))) {
            forms.retain(|form| matches!(form, JudgeForm::Sections(_)));
        } else if self.manifests.matches(path) {
            return Vec::new();
        } else {
            forms.truncate(1);
        }
        match &self.named {
            Some(named) if !named.matches(path) => Vec::new(),
            Some(_) if forms.is_empty() => vec![SUPPORT],
            Some(_) => forms,
            None if self.script.as_ref() == Some(path) => vec![SETTINGS],
            None if self.is_in_reach(path, &forms) => forms,
            None => Vec::new(),
        }
    }

    /// Whether it is a runner's hook or settings, which act without any test naming them.
    pub fn is_steered_by(&self, path: &RepoPath) -> bool {
        self.forms(path).iter().any(is_steering)
    }

    /// Tests lie below the check's folder. Settings and hooks may lie above it too.
    fn is_in_reach(&self, path: &RepoPath, forms: &[JudgeForm]) -> bool {
        let ending = path.file_name().rsplit('.').next().unwrap_or_default();
        if is_code(path) && self.foreign_endings.contains(&ending) {
            return false;
        }
        let Some(cwd) = &self.cwd else {
            return true;
        };
        let is_above = path
            .as_str()
            .rsplit_once('/')
            .is_none_or(|(folder, _)| cwd.is_within(&RepoPath::new(folder)));
        let is_inherited = forms.iter().any(is_steering);
        path.is_within(cwd) || (is_above && is_inherited)
    }
}

fn is_steering(form: &JudgeForm) -> bool {
    matches!(*form, HOOK | SETTINGS | JudgeForm::Sections(_))
}

/// The repository's own script that the command is.
fn script_of(spec: &CheckSpec) -> Option<RepoPath> {
    let word = match &spec.command[..] {
        [shell, script, ..] if matches!(shell.as_str(), "sh" | "bash") => script,
        [program, ..] if program.contains('/') => program,
        _ => return None,
    };
    let name = word.trim_start_matches("./");
    let path = spec
        .cwd
        .as_ref()
        .map_or(name.to_owned(), |cwd| format!("{}/{name}", cwd.as_str()));
    has_any(SCRIPT_WORDS, name).then(|| RepoPath::new(&path))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::sample;

    fn spec(name: &str, command: &str) -> CheckSpec {
        CheckSpec {
            command: command.split(' ').map(str::to_owned).collect(),
            ..sample::check(name)
        }
    }

    fn judged<'a>(spec: &CheckSpec, paths: &'a str) -> String {
        let judges = Judges::of(spec);
        let is_judge = |path: &&'a str| !judges.forms(&RepoPath::new(path)).is_empty();
        Vec::from_iter(paths.split(' ').filter(is_judge)).join(" ")
    }

    #[test]
    fn each_check_has_the_judges_of_its_language_and_purpose() {
        let paths = "a.py conftest.py tests/data.json tests/requirements.txt uv.lock mypy.ini ruff.toml web/a.test.ts tests/a.js a_test.go src/a.rs src/test/java/ATest.java ci.sh";
        for (name, command, expected) in [
            ("test", "uv run pytest", "conftest.py tests/data.json"),
            ("types", "uv run mypy", "mypy.ini"),
            (
                "test",
                "npm test",
                "tests/data.json web/a.test.ts tests/a.js",
            ),
            ("test", "go test ./...", "tests/data.json a_test.go"),
            ("test", "cargo test", "tests/data.json src/a.rs"),
            (
                "test",
                "mvn test",
                "tests/data.json src/test/java/ATest.java",
            ),
            ("lint", "sh ci.sh", "mypy.ini ruff.toml ci.sh"),
        ] {
            assert_eq!(judged(&spec(name, command), paths), expected, "{command}");
        }
    }

    #[test]
    fn a_folder_and_named_judges_narrow_them() {
        let inside = CheckSpec {
            cwd: Some(RepoPath::new("a")),
            ..spec("test", "pytest")
        };
        assert_eq!(
            judged(&inside, "conftest.py test_x.py a/test_x.py b/conftest.py"),
            "conftest.py a/test_x.py"
        );
        let named = CheckSpec {
            judges: Some(vec!["cases".to_owned()]),
            ..spec("test", "pytest")
        };
        assert_eq!(
            judged(&named, "conftest.py cases/a.txt cases/uv.lock"),
            "cases/a.txt"
        );
    }
}
