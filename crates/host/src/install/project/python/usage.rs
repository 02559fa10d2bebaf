//! How a Python package's own scripts use a tool, and what its tests need.

use super::environment::Environment;
use super::manifest::Manifest;
use crate::install::project::folder::Folder;

/// What may come before a tool's name in a line that runs it.
const LEAD_INS: &[&str] = &[
    "-", "-m", "=", "commands", "entry:", "pdm", "poetry", "python", "python3", "run", "run:", "uv",
];
const DATABASE_DRIVERS: &[&str] = &[
    "asyncpg",
    "motor",
    "mysqlclient",
    "psycopg",
    "psycopg2",
    "psycopg2-binary",
    "pymongo",
    "pymysql",
];
const DATABASE_IMAGES: &[&str] = &["mariadb", "mongo", "mysql", "postgis", "postgres"];
/// With one of these, tests bring a database of their own or do without.
const DATABASE_STAND_INS: &[&str] = &[
    "aiosqlite",
    "mongomock",
    "pytest-postgresql",
    "testcontainers",
];

fn is_script(file: &str) -> bool {
    ["Makefile", "justfile", "tox.ini", ".pre-commit-config.yaml"].contains(&file)
        || file.starts_with("scripts/")
        || file.starts_with(".github/workflows/")
}

/// The arguments with which a script of the package runs a tool on paths of the package.
pub(super) fn own_arguments(folder: Folder, tool: &str) -> Option<Vec<String>> {
    let in_line = |line: &str| {
        let words = line.trim_start_matches(['\t', '@']).split_whitespace();
        let mut words = words.skip_while(|word| LEAD_INS.contains(word));
        (words.next()? == tool).then_some(())?;
        let arguments: Vec<&str> = words.collect();
        let is_path = |word: &&str| !word.starts_with('/') && folder.has(word);
        let is_flag = |word: &&str| word.starts_with("--") && !word.contains(['$', '{', '"', '\'']);
        let is_understood = arguments.iter().all(|word| is_path(word) || is_flag(word));
        let installs = arguments.contains(&"--install-types");
        (is_understood && !installs && arguments.iter().any(is_path))
            .then(|| arguments.into_iter().map(str::to_owned).collect())
    };
    let mut scripts: Vec<&str> = folder.files().filter(|file| is_script(file)).collect();
    // What people run comes before what the hidden folders have.
    scripts.sort_by_key(|file| file.starts_with('.'));
    scripts
        .into_iter()
        .find_map(|file| folder.text(file).lines().find_map(in_line))
}

/// Whether its tests are likely to use, and change, a database that a compose file starts.
pub(super) fn needs_database(manifest: &Manifest, environment: &Environment) -> bool {
    let folder = manifest.folder;
    let dependencies = manifest.runtime_dependencies();
    let starts_database = |outer: Folder| {
        let is_compose =
            |file: &&str| !file.contains('/') && file.contains("compose") && file.ends_with("ml");
        outer.files().filter(is_compose).any(|file| {
            let text = outer.text(file);
            let mut images = text
                .lines()
                .filter(|line| line.trim_start().starts_with("image:"));
            images.any(|line| DATABASE_IMAGES.iter().any(|image| line.contains(image)))
        })
    };
    let uses_sqlite = |file: &str| {
        (file.ends_with("conftest.py") || file.contains("settings"))
            && folder.text(file).contains("sqlite")
    };
    DATABASE_DRIVERS
        .iter()
        .any(|driver| dependencies.contains(*driver))
        && folder.and_above().any(starts_database)
        && !DATABASE_STAND_INS
            .iter()
            .any(|name| environment.declares(name))
        && !folder.files().any(uses_sqlite)
}
