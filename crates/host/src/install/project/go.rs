//! Go modules. `./...` stops at a module inside, so each has its own checks.

use super::check::{Check, Role};
use super::folder::{Folder, Project};
use super::package::{Ecosystem, Package};
use super::words;

const GO: Ecosystem = Ecosystem {
    name: "go",
    sources: "go",
    settings: "mod,sum,work",
};
const LINT_SETTINGS: &[&str] = &[
    ".golangci.yml",
    ".golangci.yaml",
    ".golangci.toml",
    ".golangci.json",
];

pub(super) fn packages(project: &Project) -> Vec<Package<'_>> {
    let folders = project.folders_with(&["go.mod"]);
    folders
        .into_iter()
        .filter(|folder| folder.is_top() || has_code(*folder))
        .map(package)
        .collect()
}

/// A module may exist only to pin the versions of tools.
fn has_code(folder: Folder) -> bool {
    folder
        .files()
        .any(|file| file.ends_with(".go") && file != "tools.go")
}

fn package(folder: Folder) -> Package {
    let mut package = Package::new(&GO, folder);
    let manifest = folder.text("go.mod");
    let module = manifest
        .lines()
        .find_map(|line| line.strip_prefix("module "));
    package.name = module.and_then(|rest| words(rest).into_iter().next());
    package.uses.extend(words(&manifest));

    package
        .checks
        .push(Check::new(Role::Types, words("go vet ./...")).named("vet"));
    if folder.and_above().any(|outer| outer.has_any(LINT_SETTINGS)) {
        if folder.can_run("golangci-lint") {
            package.checks.push(Check::new(
                Role::Lint,
                words("golangci-lint run --fix=false"),
            ));
        } else {
            package
                .left_out
                .push("golangci-lint has settings here, but is not installed.".to_owned());
        }
    }
    let test = Check::new(Role::Test, words("go test -json ./..."));
    package
        .checks
        .push(test.with_related(words("go test -json {folders}")));
    package
}
