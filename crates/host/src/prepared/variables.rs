//! The variables that turn a process from the person's checkout to a prepared tree.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::{Manager, Note, Supplied};
use crate::launcher::Variables;
use crate::workspace::Workspace;

fn joined(folders: impl IntoIterator<Item = PathBuf>) -> Option<OsString> {
    env::join_paths(folders).ok()
}

/// The innermost project of a kind around a folder, or else the first one.
fn nearest<'a>(note: &'a Note, folder: &Path, kind: Manager) -> Option<&'a Supplied> {
    let mut all = note
        .supplied
        .iter()
        .filter(|supplied| supplied.manager.is_kin(kind) && !supplied.folders.is_empty());
    let around = all
        .clone()
        .rfind(|supplied| folder.starts_with(&supplied.project));
    around.or(all.next())
}

/// For a process that starts in `directory`. There are none outside a prepared tree.
pub(crate) fn variables(workspace: &Workspace, directory: &Path) -> Variables {
    let Some(own) = workspace
        .own
        .as_ref()
        .filter(|own| !own.is_visiting(workspace))
    else {
        return Vec::new();
    };
    let root = workspace.root();
    let note = Note::read(workspace).unwrap_or_default();
    let folder = directory.strip_prefix(root).unwrap_or(directory);
    let turn = |entry: PathBuf| {
        let real = entry.canonicalize().ok().filter(|_| entry.is_absolute());
        let here =
            real.and_then(|real| Some(root.join(real.strip_prefix(&own.berth.origin).ok()?)));
        here.filter(|here| here.exists()).unwrap_or(entry)
    };
    let turned = |name: &OsStr| {
        Vec::from_iter(
            env::var_os(name)
                .iter()
                .flat_map(env::split_paths)
                .map(turn),
        )
    };

    let mut variables = Variables::new();
    let mut set = |name: &OsStr, value: Option<OsString>| variables.push((name.to_owned(), value));
    for (name, value) in
        env::vars_os().filter(|(name, _)| name.as_encoded_bytes().ends_with(b"PATH"))
    {
        if let Some(new) = joined(turned(&name)).filter(|new| *new != value) {
            set(&name, Some(new));
        }
    }
    let mut put_first = |name: &str, first: Vec<PathBuf>| {
        if let Some(value) = joined([first, turned(name.as_ref())].concat()) {
            set(name.as_ref(), Some(value));
        }
    };
    if !note.import_folders.is_empty() {
        put_first(
            "PYTHONPATH",
            note.import_folders
                .iter()
                .map(|folder| root.join(folder))
                .collect(),
        );
    }
    if let Some(python) = nearest(&note, folder, Manager::Pip) {
        let environment = root.join(&python.folders[0]);
        put_first("PATH", vec![environment.join("bin")]);
        set("VIRTUAL_ENV".as_ref(), Some(environment.into()));
        set("UV_PROJECT_ENVIRONMENT".as_ref(), None);
        set("UV_LINK_MODE".as_ref(), Some("copy".into()));
    }
    // In a build folder that trees share, Cargo would take one tree's build for another's.
    if let Some(cargo) = nearest(&note, folder, Manager::Cargo) {
        for name in [
            "CARGO_TARGET_DIR",
            "CARGO_BUILD_TARGET_DIR",
            "CARGO_BUILD_BUILD_DIR",
        ] {
            if env::var_os(name).is_some() {
                set(name.as_ref(), Some(root.join(&cargo.folders[0]).into()));
            }
        }
    }
    variables
}
