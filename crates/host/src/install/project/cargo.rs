//! Rust packages and workspaces.

use super::check::{Check, Role};
use super::folder::{Folder, Project, lookup, strings};
use super::package::{Ecosystem, Package};
use super::words;

const MANIFEST: &str = "Cargo.toml";
const CARGO: Ecosystem = Ecosystem {
    name: "cargo",
    sources: "rs",
    settings: "lock,toml",
};

pub(super) fn packages(project: &Project) -> Vec<Package<'_>> {
    let folders = project.folders_with(&[MANIFEST]);
    folders
        .into_iter()
        .filter(|folder| !is_member(*folder))
        .map(package)
        .collect()
}

/// Whether a workspace above has it, whose checks then cover it.
fn is_member(folder: Folder) -> bool {
    let workspace = |folder: Folder| {
        folder
            .toml(MANIFEST)
            .ok()
            .filter(|manifest| manifest.contains_key("workspace"))
    };
    let nearest = folder
        .and_above()
        .find_map(|outer| Some((outer, workspace(outer)?)));
    nearest.is_some_and(|(outer, manifest)| {
        let way = std::path::Path::new(outer.way_down(folder));
        let mut excluded = strings(lookup(&manifest, &["workspace", "exclude"]));
        outer != folder && !excluded.any(|path| way.starts_with(path.trim_start_matches("./")))
    })
}

fn package(folder: Folder) -> Package {
    let mut package = Package::new(&CARGO, folder);
    let manifest = match folder.toml(MANIFEST) {
        Ok(manifest) => manifest,
        Err(problem) => {
            package.left_out.push(problem);
            return package;
        }
    };
    let name = lookup(&manifest, &["package", "name"]).and_then(toml::Value::as_str);
    package.name = name.map(str::to_owned);
    for kind in ["dependencies", "dev-dependencies", "build-dependencies"] {
        let tables = [
            lookup(&manifest, &[kind]),
            lookup(&manifest, &["workspace", kind]),
        ];
        for table in tables
            .into_iter()
            .flatten()
            .filter_map(toml::Value::as_table)
        {
            package.uses.extend(table.keys().cloned());
        }
    }
    let quick = if folder.can_run("cargo-clippy") {
        Check::new(
            Role::Lint,
            words("cargo clippy --workspace --all-targets --quiet"),
        )
    } else {
        Check::new(
            Role::Types,
            words("cargo check --workspace --all-targets --quiet"),
        )
    };
    // `--quiet` would hide the tests' names.
    let test = Check::new(Role::Test, words("cargo test --workspace --no-fail-fast"));
    package.checks = vec![quick, test];
    package
}
