//! Packages with a `package.json`. Their own scripts are the checks, wherever those are fit to be.

mod call;
mod manifest;
mod script;
mod test;
mod tool;

use manifest::Manifest;
use tool::{Fault, Tool};

use super::check::{Check, Role};
use super::folder::{Folder, Project};
use super::package::{Ecosystem, Package};
use super::words;

const NODE: Ecosystem = Ecosystem {
    name: "node",
    sources: "astro,cjs,css,cts,js,jsx,mjs,mts,svelte,ts,tsx,vue",
    settings: "json,jsonc,lock,yaml",
};

/// The usual names of the scripts for a role, the most wanted first.
fn script_names(role: Role) -> &'static [&'static str] {
    match role {
        Role::Types => &[
            "typecheck",
            "type-check",
            "check-types",
            "check:types",
            "types:check",
            "test:types",
            "lint:types",
            "tsc",
            "types",
        ],
        Role::Lint => &[
            "lint",
            "lint:check",
            "check:lint",
            "lint:ci",
            "test:lint",
            "eslint",
        ],
        Role::Test => &["test", "test:unit", "test:run", "test:ci", "unit"],
    }
}

pub(super) fn packages(project: &Project) -> Vec<Package<'_>> {
    let mut packages = Vec::new();
    let mut manifests = Vec::new();
    for folder in project.folders_with(&[manifest::FILE]) {
        match Manifest::read(folder) {
            Ok(manifest) => manifests.push(manifest),
            Err(problem) => packages.push(Package {
                left_out: vec![problem],
                ..Package::new(&NODE, folder)
            }),
        }
    }
    let mut covered = Vec::new();
    for manifest in &manifests {
        let mut drafter = Drafter {
            manifest,
            all: &manifests,
            package: Package::new(&NODE, manifest.folder),
        };
        for role in [Role::Types, Role::Lint, Role::Test] {
            if !covered.contains(&(manifest.folder, role)) {
                let tools = drafter.add_checks(role);
                covered.extend(drafter.reached_by(&tools).map(|folder| (folder, role)));
            }
        }
        let mut package = drafter.package;
        package.name = manifest.name().map(str::to_owned);
        package
            .uses
            .extend(manifest.dependencies().map(str::to_owned));
        packages.push(package);
    }
    packages
}

/// Drafts the checks of one package.
struct Drafter<'a, 'm> {
    manifest: &'m Manifest<'a>,
    all: &'m [Manifest<'a>],
    package: Package<'a>,
}

impl<'a> Drafter<'a, '_> {
    /// The packages inside that need no check of their own beside these tools.
    fn reached_by(&self, tools: &[Tool]) -> impl Iterator<Item = Folder<'a>> {
        let is_reached = |other: &&Manifest| {
            let reaches = |tool: &Tool| {
                tool.folder == other.folder
                    || (other.is_member_of(self.manifest) && tool.reaches(other.folder))
            };
            self.manifest.folder.is_above(other.folder) && tools.iter().any(reaches)
        };
        self.all.iter().filter(is_reached).map(|other| other.folder)
    }

    /// Returns the tools that the new checks run.
    fn add_checks(&mut self, role: Role) -> Vec<Tool<'a>> {
        let manifest = self.manifest;
        let names = script_names(role)
            .iter()
            .filter(|name| manifest.script(name).is_some());
        let mut unfit = None;
        for name in names {
            let tools = script::tools(manifest, name, self.all);
            if tools.iter().any(|tool| tool.fault().is_some()) {
                unfit.get_or_insert((name, tools));
                continue;
            }
            if let Some((name, tools)) = &unfit {
                self.leave_out(name, tools);
            }
            self.package.checks.push(match role {
                Role::Test => test::check(manifest, name),
                Role::Types | Role::Lint => Check::new(role, manifest.manager.run(name, &[])),
            });
            return tools;
        }
        match unfit {
            Some((name, tools)) => self.add_checking_forms(role, name, tools),
            None if role == Role::Types => self.add_compiler(),
            None => Vec::new(),
        }
    }

    /// A fault in another package is for that package to tell of.
    fn leave_out(&mut self, script: &str, tools: &[Tool]) {
        let mut own = tools
            .iter()
            .filter(|tool| tool.folder == self.manifest.folder);
        if let Some(reason) = own.find_map(|tool| Some(tool.explain(tool.fault()?))) {
            self.package
                .left_out
                .push(format!("The script `{script}`, since {reason}."));
        }
    }

    /// In place of a script that rewrites files, runs its own tools so that they only report.
    fn add_checking_forms(
        &mut self,
        role: Role,
        script: &str,
        mut tools: Vec<Tool<'a>>,
    ) -> Vec<Tool<'a>> {
        tools.retain(|tool| tool.folder == self.manifest.folder);
        if role == Role::Test {
            return self.add_runner(script, tools);
        }
        let is_mendable = |tool: &Tool| {
            tool.fault().is_none_or(|fault| fault == Fault::Rewrites)
                && tool.checking_form().is_some()
        };
        let (tools, others): (Vec<Tool>, Vec<Tool>) = tools.into_iter().partition(is_mendable);
        self.leave_out(script, &others);
        for tool in &tools {
            let command = tool.checking_form().unwrap_or_default();
            let mut check = Check::new(role, self.manifest.manager.exec(&command));
            if tools.len() > 1 {
                check.name = format!("{}-{}", role.word(), tool.program);
            }
            self.package.checks.push(check);
        }
        tools
    }

    /// In place of a test script that is unfit, runs its runner alone, and once.
    fn add_runner(&mut self, script: &str, tools: Vec<Tool<'a>>) -> Vec<Tool<'a>> {
        self.leave_out(script, &tools);
        let runner = tools.into_iter().find_map(Tool::into_single_run);
        let check = runner
            .as_ref()
            .map(|runner| test::check_alone(self.manifest, runner.clone()));
        self.package.checks.extend(check);
        Vec::from_iter(runner)
    }

    /// With no script for types, runs the compiler as the package's build does.
    fn add_compiler(&mut self) -> Vec<Tool<'a>> {
        let manifest = self.manifest;
        let is_compiler = |tool: &Tool| {
            tool.folder == manifest.folder
                && tool.is_any(&["tsc", "vue-tsc"])
                && tool.fault().is_none()
        };
        let in_build = script::tools(manifest, "build", self.all)
            .into_iter()
            .find(is_compiler);
        let is_workspace = self.all.iter().any(|other| other.is_member_of(manifest));
        let has_settings = manifest.folder.has("tsconfig.json") && !is_workspace;
        let by_default = || {
            Tool::new(manifest.folder, &words("tsc"))
                .filter(|_| has_settings && manifest.depends_on("typescript"))
        };
        let Some(compiler) = in_build.or_else(by_default) else {
            return Vec::new();
        };
        let mut command = [&words(&compiler.program), &compiler.arguments[..]].concat();
        // A build of references has to write their declarations.
        if !compiler.has_any(&["-b", "--build", "--noEmit"]) {
            command.retain(|word| word != "--emitDeclarationOnly");
            command.push("--noEmit".to_owned());
        }
        self.package
            .checks
            .push(Check::new(Role::Types, manifest.manager.exec(&command)));
        vec![compiler]
    }
}
