//! Turns a command as a person typed it into one that runs in the sandbox: real programs, and the
//! folders they need.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use lanelog_system::files::which;

use crate::{Error, ErrorCode, Result};

/// Version managers whose shims are scripts that need the person's environment.
const MANAGERS: &[&str] = &["pyenv", "nodenv", "rbenv", "asdf", "mise"];
/// Their first file argument is the program, so it is readable without a mount.
const INTERPRETERS: &[&str] = &[
    "python", "pypy", "node", "deno", "bun", "ruby", "perl", "php", "lua", "sh", "bash", "dash",
];

pub struct Resolved {
    pub command: Vec<String>,
    pub mounts: Vec<String>,
    /// The folders that its script imports from.
    pub packages: Vec<String>,
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// The lines that a program of the person's own installation prints.
fn ask(program: impl AsRef<std::ffi::OsStr>, arguments: &[&str]) -> Option<Vec<PathBuf>> {
    let output = Command::new(program)
        .args(arguments)
        .stdin(Stdio::null())
        .output()
        .ok()
        .filter(|output| output.status.success())?;
    Some(
        String::from_utf8_lossy(&output.stdout)
            .lines()
            .map(PathBuf::from)
            .collect(),
    )
}

fn stem(program: &Path) -> String {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    name.trim_end_matches(|last: char| last.is_ascii_digit() || last == '.')
        .to_owned()
}

fn interpreter_of(script: &Path) -> Option<Vec<String>> {
    let mut line = String::new();
    BufReader::new(std::fs::File::open(script).ok()?.take(256))
        .read_line(&mut line)
        .ok()?;
    let words = line
        .strip_prefix("#!")?
        .split_whitespace()
        .skip_while(|word| word.ends_with("/env") || *word == "-S");
    Some(words.map(str::to_owned).collect::<Vec<_>>()).filter(|words| !words.is_empty())
}

/// The real program behind a name, and the folders of its runtime.
fn program(name: &str) -> Result<(PathBuf, Vec<PathBuf>)> {
    let missing = || {
        Error::new(ErrorCode::NotFound, format!("`{name}` was not found"))
            .hint("install it, or give its path")
    };
    let found = which(name, Path::new("."))
        .and_then(|found| std::path::absolute(found).ok())
        .ok_or_else(missing)?;
    let name = found
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    let spelled = text(&found);
    let manager = MANAGERS
        .iter()
        .find(|manager| spelled.contains("/shims/") && spelled.contains(*manager));
    let found = manager
        .and_then(|manager| ask(manager, &["which", &name])?.pop())
        .unwrap_or(found);
    // A virtual environment is known by the path that its Python is called by, so that link is
    // kept.
    if matches!(stem(&found).as_str(), "python" | "pypy")
        && let Some([executable, folders @ ..]) = ask(
            &found,
            &[
                "-Ic",
                "import sys; print(sys.executable, sys.prefix, sys.base_prefix, sep='\\n')",
            ],
        )
        .as_deref()
    {
        return Ok((executable.clone(), folders.to_vec()));
    }
    if found.with_file_name("rustup").exists()
        && let Some(real) =
            ask(found.with_file_name("rustup"), &["which", &name]).and_then(|mut lines| lines.pop())
    {
        return Ok((
            real.clone(),
            real.ancestors()
                .nth(2)
                .map(|toolchain| toolchain.join("lib"))
                .into_iter()
                .collect(),
        ));
    }
    let real = found.canonicalize().map_err(Error::io(&found))?;
    let libraries = real
        .ancestors()
        .nth(2)
        .filter(|_| INTERPRETERS.contains(&stem(&real).as_str()))
        .into_iter()
        // A conda environment has its own OpenSSL, which does not start without its settings.
        .flat_map(|prefix| [prefix.join("lib"), prefix.join("ssl/openssl.cnf")])
        .filter(|path| path.exists())
        .collect();
    Ok((real, libraries))
}

/// A Node script's own package, each `node_modules` above it, and the workspace packages that those
/// link to.
fn node_packages(script: &Path) -> Vec<PathBuf> {
    let script = script.canonicalize().unwrap_or_default();
    let home = std::env::home_dir().unwrap_or_default();
    let above = script
        .ancestors()
        .skip(1)
        .filter(|folder| !home.starts_with(folder));
    let mut folders = Vec::from_iter(
        above
            .clone()
            .find(|folder| folder.join("package.json").is_file())
            .map(Path::to_owned),
    );
    for project in above {
        let modules = project.join("node_modules");
        let entries = |folder: &Path| {
            std::fs::read_dir(folder)
                .into_iter()
                .flatten()
                .flatten()
                .map(|entry| entry.path())
        };
        let is_scope = |entry: &PathBuf| stem(entry).starts_with('@');
        let scoped = entries(&modules)
            .filter(is_scope)
            .flat_map(|scope| entries(&scope));
        let linked = entries(&modules)
            .chain(scoped)
            .filter_map(|entry| entry.canonicalize().ok());
        folders
            .extend(linked.filter(|real| real.starts_with(project) && !real.starts_with(&modules)));
        folders.extend(modules.is_dir().then_some(modules));
    }
    folders.sort();
    folders.dedup_by(|inner, outer| inner.starts_with(outer));
    folders
}

pub fn resolve(typed: &[String]) -> Result<Resolved> {
    let absolute = |word: &String| {
        if Path::new(word).is_file() {
            std::path::absolute(word).map_or(word.clone(), |path| text(&path))
        } else {
            word.clone()
        }
    };
    let (mut real, mut folders) = program(&typed[0])?;
    let mut arguments: Vec<String> = typed[1..].iter().map(absolute).collect();
    let mut script = arguments
        .iter()
        .find(|word| Path::new(word).is_file())
        .filter(|_| INTERPRETERS.contains(&stem(&real).as_str()))
        .cloned();
    if let Some(words) = interpreter_of(&real) {
        script = Some(text(&real));
        arguments.splice(..0, words[1..].iter().cloned().chain(script.clone()));
        (real, folders) = program(&words[0])?;
    }
    // The system's own folders are readable already, and `/usr` as a whole could hold a workspace.
    folders.retain(|folder| {
        ![
            "/",
            "/usr",
            "/usr/local",
            "/usr/lib",
            "/usr/local/lib",
            "/lib",
        ]
        .iter()
        .any(|system| folder == Path::new(system))
    });
    folders.dedup();
    let node_script = script.as_deref().filter(|_| stem(&real) == "node");
    let packages = node_script
        .map(|script| node_packages(Path::new(script)))
        .unwrap_or_default();
    let mounts = [text(&real)]
        .into_iter()
        .chain(script)
        .chain(folders.iter().map(|folder| text(folder)))
        .collect();
    Ok(Resolved {
        command: [text(&real)].into_iter().chain(arguments).collect(),
        mounts,
        packages: packages.iter().map(|folder| text(folder)).collect(),
    })
}
