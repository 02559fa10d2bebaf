//! Fills in a check's `related` command from the changed files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use lanelog_engine::internal::is_code;
use lanelog_events::{
    CheckSpec, FILES_PLACEHOLDER, FOLDERS_PLACEHOLDER, RepoPath, TESTS_PLACEHOLDER,
};
use lanelog_system::files::native;
use lanelog_system::git::Repo;

use crate::Result;

/// The command, with `{files}` for whichever list it takes, and that list.
/// Paths are relative to the check's folder.
pub(super) fn expand(
    repo: &Repo,
    spec: &CheckSpec,
    changed: Vec<PathBuf>,
) -> Result<(Vec<String>, Vec<PathBuf>)> {
    let mut command = spec.related.clone();
    let mut takes = |placeholder: &str| {
        let word = command.iter_mut().find(|word| *word == placeholder);
        word.map(|word| *word = FILES_PLACEHOLDER.to_owned())
            .is_some()
    };
    let files = if takes(TESTS_PLACEHOLDER) {
        tests_of(repo, spec, &changed)?
    } else if takes(FOLDERS_PLACEHOLDER) {
        folders_of(
            &repo
                .root
                .join(spec.cwd.as_ref().map(native).unwrap_or_default()),
            &changed,
        )
    } else {
        changed
    };
    Ok((command, files))
}

fn is_code_file(file: &Path) -> bool {
    is_code(&RepoPath::from_bytes(file.as_os_str().as_encoded_bytes()))
}

/// Those that still hold code.
fn folders_of(directory: &Path, changed: &[PathBuf]) -> Vec<PathBuf> {
    let code = changed.iter().filter(|file| is_code_file(file));
    let folders = code.filter_map(|file| file.parent());
    let packages = folders.filter(|folder| folder.iter().all(|part| part != "testdata"));
    let has_code = |folder: &&Path| {
        std::fs::read_dir(directory.join(folder))
            .into_iter()
            .flatten()
            .flatten()
            .any(|entry| is_code_file(&entry.path()))
    };
    BTreeSet::from_iter(packages)
        .into_iter()
        .filter(has_code)
        .map(|folder| Path::new(".").join(folder))
        .collect()
}

/// What a test file is named after: `parser` for `test_parser.py` and `parser.test.ts`.
fn subject(file: &Path) -> Option<&str> {
    let stem = file.file_stem()?.to_str().filter(|_| is_code_file(file))?;
    let mut endings = ["_test", ".test", ".spec", "-test", "_spec"].into_iter();
    stem.strip_prefix("test_")
        .or_else(|| endings.find_map(|ending| stem.strip_suffix(ending)))
}

fn tests_of(repo: &Repo, spec: &CheckSpec, changed: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let (tests, sources): (Vec<&PathBuf>, Vec<&PathBuf>) =
        changed.iter().partition(|file| subject(file).is_some());
    let stems = sources
        .into_iter()
        .filter_map(|file| file.file_stem()?.to_str());
    let stems: BTreeSet<&str> = stems.map(|stem| stem.trim_start_matches('_')).collect();
    let cwd = spec.cwd.as_ref().map(native).unwrap_or_default();
    let mut related: BTreeSet<PathBuf> = tests.into_iter().cloned().collect();
    for (path, _) in repo.staged_blobs()? {
        let path = native(&path);
        if let Ok(file) = path.strip_prefix(&cwd)
            && subject(file).is_some_and(|subject| stems.contains(subject))
            && repo.root.join(&path).is_file()
        {
            related.insert(file.to_owned());
        }
    }
    Ok(Vec::from_iter(related))
}
