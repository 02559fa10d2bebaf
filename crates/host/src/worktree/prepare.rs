//! `[worktree]`: the files that are copied in, `setup` and `teardown`.

use std::fs;
use std::path::Path;

use lanelog_events::{RepoPath, TextRef, WorktreePrepared, WorktreeSettings, store, text};
use lanelog_scan::reports::inside;
use lanelog_system::files::{below, decode, native, read_cited, read_settings};
use lanelog_system::removal::remove_tree;

use crate::Result;
use crate::launcher::Launcher;
use crate::prepared;
use crate::workspace::{OwnWorktree, Workspace};

/// The variables of a `.env` file that name something which only one worktree can use at a time.
const EXCLUSIVE_VARIABLES: &[&str] = &["PORT", "DB_NAME", "DB_URL", "REDIS_URL", "MONGODB_URI"];
/// Addresses of a database that each worktree has to itself.
const LOCAL_DATABASES: &[&str] = &["sqlite:///./", "sqlite:./", "file:./", "sqlite::memory:"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Contents {
    CommittedOnly,
    WithCopies,
}

/// Copies the named files in, and runs `setup`.
pub(crate) fn prepare(launcher: Launcher, contents: Contents) -> Result<WorktreePrepared> {
    let mut prepared = WorktreePrepared::default();
    let Some(own) = &launcher.workspace.own else {
        return Ok(prepared);
    };
    let settings = &own.settings.worktree;
    let origin = Path::new(&own.berth.origin);
    if contents == Contents::WithCopies {
        for file in &settings.copy {
            if let Err(error) = copy_in(launcher.workspace, origin, file) {
                prepared
                    .warnings
                    .push(format!("{file} was not copied: {error}."));
            }
        }
    }
    prepared.warnings.extend(sharing_warnings(settings, origin));
    (prepared.failure, prepared.output) = run_script(launcher, own, "setup", &settings.setup)?;
    if prepared.failure.is_none() {
        prepared::supply(launcher, own, &mut prepared)?;
    }
    Ok(prepared)
}

/// Runs `teardown`, and frees the worktree's ports, data and agent state. Returns what went wrong.
pub(crate) fn tear_down(launcher: Launcher) -> Option<String> {
    let own = launcher
        .workspace
        .own
        .as_ref()
        .filter(|own| own.private_folder().exists())?;
    let failure = run_teardown(launcher);
    prepared::put_away(launcher.workspace);
    let _ = remove_tree(own.private_folder());
    failure
}

/// Returns what went wrong.
pub(crate) fn run_teardown(launcher: Launcher) -> Option<String> {
    let own = launcher.workspace.own.as_ref()?;
    match run_script(launcher, own, "teardown", &own.settings.worktree.teardown) {
        Ok((failure, _)) => failure,
        Err(error) => Some(error.message),
    }
}

fn copy_in(workspace: &Workspace, origin: &Path, file: &str) -> std::io::Result<()> {
    let root = workspace.root();
    let Some(target) = below(root, &native(&RepoPath::new(file))) else {
        return Err(std::io::Error::other("a folder above it is a link"));
    };
    workspace.redactor.study(&fs::read(origin.join(file))?);
    fs::create_dir_all(target.parent().unwrap_or(root))?;
    store::if_present(fs::remove_file(&target))?;
    fs::copy(origin.join(file), target)?;
    Ok(())
}

/// Whether a file that the command names differs from the one in the person's checkout.
fn names_altered_file(command: &[String], root: &Path, origin: &Path) -> bool {
    let content = |root: &Path, path: &RepoPath| read_cited(root, path).bytes().map(decode);
    let ends_word = |letter: char| letter.is_whitespace() || ";&|'\"()<>".contains(letter);
    let mut named = command
        .iter()
        .flat_map(|word| word.split(ends_word))
        .filter_map(inside);
    named.any(|path| content(root, &path).is_some_and(|here| Some(here) != content(origin, &path)))
}

/// `setup` and `teardown` may need a database server's socket, so they are confined only when
/// asked, or when a file that they name is no longer the person's own.
///
/// Returns why it failed, and its output.
fn run_script(
    launcher: Launcher,
    own: &OwnWorktree,
    name: &str,
    command: &[String],
) -> Result<(Option<String>, Option<TextRef>)> {
    if command.is_empty() {
        return Ok((None, None));
    }
    let origin = Path::new(&own.berth.origin);
    let is_altered = names_altered_file(command, launcher.workspace.root(), origin);
    let is_confined = own.settings.worktree.sandbox || is_altered;
    let chore = launcher.chore(command, launcher.own_sandbox().filter(|_| is_confined))?;
    if chore.has_succeeded() {
        return Ok((None, Some(chore.output)));
    }
    let confined = if is_altered {
        " in the sandbox, since a file that it names differs from your checkout's"
    } else {
        ""
    };
    let failure = format!("its {name} {}{confined}: {}", chore.ending, chore.gist);
    Ok((
        Some(failure.trim_end_matches([':', ' ']).to_owned()),
        Some(chore.output),
    ))
}

/// The variables of a `.env` file that all worktrees would share.
fn shared_variables(dotenv: &str, settings: &WorktreeSettings) -> Vec<String> {
    let mut names = Vec::new();
    for line in dotenv
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'))
    {
        let Some((name, value)) = line.split_once('=') else {
            continue;
        };
        let name = name.trim().trim_start_matches("export ").trim();
        let value = value.trim_matches(['"', '\'', ' ']);
        let is_exclusive = name.contains("DATABASE") || EXCLUSIVE_VARIABLES.contains(&name);
        let is_local = LOCAL_DATABASES.iter().any(|start| value.starts_with(start));
        let is_own = is_local || value.contains("LANELOG_") || settings.env.contains_key(name);
        if is_exclusive && !is_own {
            names.push(text::line(name, 60));
        }
    }
    names
}

/// What a copied `.env` would have every worktree share.
pub(crate) fn sharing_warnings(settings: &WorktreeSettings, origin: &Path) -> Vec<String> {
    let warning = |file: &String| {
        let names = shared_variables(&read_settings(&origin.join(file)).ok()??, settings);
        (!names.is_empty()).then(|| {
            format!(
                "The copied {file} would make all lanes share one {}. Give each its own in \
                 [worktree] env, with $LANELOG_LANE or $LANELOG_DATA_DIR.",
                text::sample(&names, 4)
            )
        })
    };
    let is_dotenv = |file: &&String| RepoPath::new(file).file_name().contains(".env");
    settings
        .copy
        .iter()
        .filter(is_dotenv)
        .filter_map(warning)
        .collect()
}
