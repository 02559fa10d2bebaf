//! Makes a test script write a JUnit report, and finds the command for related tests.

use super::call::{Call, Packages, is_assignment};
use super::manifest::{Manager, Manifest};
use super::tool::Tool;
use crate::install::project::check::{Check, Role};
use crate::install::project::words;

const DEEPEST_CALL: usize = 4;
const VITEST_REPORT: &str = "--reporter=default --reporter=junit --outputFile.junit={report}";
const JEST_REPORT: &str = "--reporters=default --reporters=jest-junit";
const NODE_REPORT: &str = "--test-reporter=spec --test-reporter-destination=stdout \
                           --test-reporter=junit --test-reporter-destination={report}";
const BUN_REPORT: &str = "--reporter=junit --reporter-outfile={report}";
/// Options of Node and Bun whose value may be a word of its own.
const TAKES_A_VALUE: &[&str] = &[
    "--conditions",
    "--env-file",
    "--experimental-loader",
    "--import",
    "--loader",
    "--preload",
    "--require",
    "--test-concurrency",
    "--test-timeout",
    "--timeout",
    "-C",
    "-r",
];

/// The command at a script's very end, which gets the arguments that are added to the script.
struct LastCommand<'a> {
    tool: Tool<'a>,
    /// The variables that are set for it.
    assignments: Vec<String>,
    /// The dashes that carry arguments through the calls of npm on the way.
    dashes: Vec<String>,
}

impl<'a> LastCommand<'a> {
    fn of(manifest: &Manifest<'a>, script: &str) -> Option<Self> {
        let mut text = manifest.script(script)?.to_owned();
        let mut assignments = Vec::new();
        let mut dashes = Vec::new();
        for _ in 0..DEEPEST_CALL {
            let last = text.rsplit("&&").next()?;
            let moves = text
                .split("&&")
                .any(|part| part.trim_start().starts_with("cd "));
            if moves || last.contains(['|', ';', '<', '>', '&', '$', '`', '#', '\n']) {
                return None;
            }
            let command = shell_words::split(last).ok()?;
            let leading = command
                .iter()
                .filter(|word| *word != "cross-env" && *word != "env");
            assignments.extend(leading.take_while(|word| is_assignment(word)).cloned());
            text = match Call::of(&command, manifest) {
                Call::Tool(words) => {
                    let tool = Tool::new(manifest.folder, words)?;
                    return Some(Self {
                        tool,
                        assignments,
                        dashes,
                    });
                }
                Call::Scripts {
                    names,
                    packages: Packages::Own,
                    arguments: [],
                } if command.last().map(String::as_str) == names.first().copied() => {
                    let caller = command
                        .iter()
                        .find(|word| ["bun", "npm", "pnpm", "yarn"].contains(&word.as_str()))?;
                    match (caller.as_str(), manifest.manager) {
                        ("npm", Manager::Npm) => dashes.push("--".to_owned()),
                        ("npm", _) => return None,
                        _ => {}
                    }
                    manifest.script(names[0])?.to_owned()
                }
                Call::Scripts { .. } | Call::Shell(_) => return None,
            };
        }
        None
    }

    /// Its arguments, without those that name tests.
    fn options(&self) -> Vec<String> {
        let arguments = &self.tool.arguments;
        let is_option = |index: usize| {
            let is_value = index > 0 && TAKES_A_VALUE.contains(&arguments[index - 1].as_str());
            arguments[index].starts_with('-') || is_value
        };
        (0..arguments.len())
            .filter(|index| is_option(*index))
            .map(|index| arguments[index].clone())
            .collect()
    }

    fn names_a_reporter(&self) -> bool {
        self.tool
            .arguments
            .iter()
            .any(|word| word.starts_with("--test-reporter") || word.starts_with("--reporter"))
    }
}

fn with_variables(assignments: &[String], command: Vec<String>) -> Vec<String> {
    if assignments.is_empty() {
        return command;
    }
    [&words("env"), assignments, &command].concat()
}

pub(super) fn check(manifest: &Manifest, script: &str) -> Check {
    let drafter = LastCommand::of(manifest, script).map(|last| Drafter {
        manifest,
        script: Some(script),
        last,
    });
    let known = drafter.and_then(|drafter| drafter.check());
    known.unwrap_or_else(|| Check::new(Role::Test, manifest.manager.run(script, &[])))
}

/// Runs a runner with no script around it.
pub(super) fn check_alone(manifest: &Manifest, tool: Tool) -> Check {
    let last = LastCommand {
        tool,
        assignments: Vec::new(),
        dashes: Vec::new(),
    };
    let drafter = Drafter {
        manifest,
        script: None,
        last,
    };
    drafter
        .check()
        .unwrap_or_else(|| Check::new(Role::Test, drafter.suite_with("")))
}

struct Drafter<'a> {
    manifest: &'a Manifest<'a>,
    script: Option<&'a str>,
    last: LastCommand<'a>,
}

impl Drafter<'_> {
    fn check(&self) -> Option<Check> {
        let tool = &self.last.tool;
        Some(match (tool.program.as_str(), tool.subcommand()) {
            ("vitest", _) => self.vitest(),
            ("jest", _) => self.jest(""),
            // Without this they watch.
            ("react-scripts" | "craco", "test") => self.jest("--watchAll=false"),
            ("node" | "tsx", _) if tool.has_any(&["--test"]) && !self.last.names_a_reporter() => {
                self.node()
            }
            ("bun", "test") if !self.last.names_a_reporter() => self.bun(),
            ("mocha", _) => Check::new(
                Role::Test,
                self.suite_with("--reporter=xunit --reporter-option=output={report}"),
            ),
            _ => return None,
        })
    }

    /// The command for all the tests, with these arguments added.
    fn suite_with(&self, arguments: &str) -> Vec<String> {
        let mut arguments = words(arguments);
        let Some(script) = self.script else {
            let tool = &self.last.tool;
            return self.alone([words(&tool.program), tool.arguments.clone(), arguments].concat());
        };
        if !arguments.is_empty() {
            arguments.splice(..0, self.last.dashes.iter().cloned());
        }
        self.manifest.manager.run(script, &arguments)
    }

    /// The runner by itself, with the script's variables.
    fn alone(&self, command: Vec<String>) -> Vec<String> {
        let is_on_path = self.last.tool.is_any(&["bun", "node"]);
        let command = if is_on_path {
            command
        } else {
            self.manifest.manager.exec(&command)
        };
        with_variables(&self.last.assignments, command)
    }

    /// A part of the tests cannot reach the coverage that is asked of them all, so that is off.
    fn vitest(&self) -> Check {
        let tool = &self.last.tool;
        let runs_once = tool.subcommand() == "run" || tool.has_any(&["--run"]);
        let once = if runs_once { "" } else { "--run" };
        let is_kept = |word: &&String| {
            !["run", "--run"].contains(&word.as_str()) && !word.starts_with("--coverage")
        };
        let mut related = words("vitest related --run");
        related.extend(tool.arguments.iter().filter(is_kept).cloned());
        related.extend(words(&format!(
            "--passWithNoTests --coverage.enabled=false {VITEST_REPORT} {{files}}"
        )));
        Check::new(
            Role::Test,
            self.suite_with(&format!("{once} {VITEST_REPORT}")),
        )
        .with_related(self.alone(related))
    }

    /// `--ci` keeps it from writing new snapshots.
    fn jest(&self, once: &str) -> Check {
        let (variables, report) = if self.manifest.depends_on("jest-junit") {
            (words("JEST_JUNIT_OUTPUT_FILE={report}"), JEST_REPORT)
        } else {
            (Vec::new(), "")
        };
        let command = |more: &str| {
            with_variables(
                &variables,
                self.suite_with(&format!("{report} {once} --ci {more}")),
            )
        };
        let related = command("--coverage=false --passWithNoTests --findRelatedTests {files}");
        Check::new(Role::Test, command("")).with_related(related)
    }

    fn node(&self) -> Check {
        let options = self.last.options();
        let command = if options == self.last.tool.arguments {
            self.suite_with(NODE_REPORT)
        } else {
            // Node reads no option that comes after a file's name.
            with_variables(
                &[format!("NODE_OPTIONS={NODE_REPORT}")],
                self.suite_with(""),
            )
        };
        let related = [
            words(&self.last.tool.program),
            options,
            words(NODE_REPORT),
            words("{tests}"),
        ];
        Check::new(Role::Test, command).with_related(self.alone(related.concat()))
    }

    fn bun(&self) -> Check {
        let related = [
            words("bun test"),
            self.last.options(),
            words(BUN_REPORT),
            words("{tests}"),
        ];
        Check::new(Role::Test, self.suite_with(BUN_REPORT))
            .with_related(self.alone(related.concat()))
    }
}
