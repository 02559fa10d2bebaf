//! A private home folder, for a program whose settings no single variable moves.
//! The program's own folders in it are new. All else leads to the person's, and cannot be written.

use std::ffi::OsStr;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use lanelog_events::AgentSpec;
use lanelog_system::files::{base_folder, create_private_folder};

use super::{AgentHome, Login};
use crate::Preset;

/// The folders in which many programs keep their own, and the variables that move them.
const SHARED_FOLDERS: &[(&str, &str)] = &[
    (".config", "XDG_CONFIG_HOME"),
    (".cache", "XDG_CACHE_HOME"),
    (".local/share", "XDG_DATA_HOME"),
    (".local/state", "XDG_STATE_HOME"),
];
const SETTINGS_EXTENSIONS: &[&str] = &["json", "jsonc", "toml", "yaml", "yml", "md"];
/// The folders that hold a person's instructions for an agent, and none of its state.
const INSTRUCTIONS: &[&str] = &[
    "agents",
    "commands",
    "extensions",
    "plugins",
    "prompts",
    "rules",
    "skills",
];

struct Mirror<'a> {
    /// What the program's folders may be named after.
    names: Vec<&'a str>,
    /// Once an agent has been in it, any name there may be a link to somewhere else.
    is_new: bool,
    logins: Vec<Login>,
}

pub(super) fn open(agent: &AgentSpec, place: &Path) -> io::Result<AgentHome> {
    let program = agent
        .command
        .first()
        .and_then(|word| word.rsplit('/').next());
    let maker = Preset::named(&agent.name).and_then(|preset| preset.maker);
    let dialect = agent.program.as_ref().map(|program| program.name.as_str());
    let names = [Some(agent.name.as_str()), program, maker, dialect];
    let mut mirror = Mirror {
        names: names.into_iter().flatten().collect(),
        is_new: !place.exists(),
        logins: Vec::new(),
    };
    create_private_folder(place)?;
    let place = &place.canonicalize()?;
    let home = std::env::home_dir().unwrap_or_default();
    for (folder, variable) in SHARED_FOLDERS {
        let real = base_folder(variable, folder).unwrap_or_default();
        mirror.reflect(&real, &place.join(folder))?;
    }
    mirror.reflect(&home.join(".local"), &place.join(".local"))?;
    mirror.reflect(&home, place)?;
    let unset = SHARED_FOLDERS.iter().map(|(_, variable)| (*variable, None));
    Ok(AgentHome {
        variables: unset.chain([("HOME", Some(place.to_owned()))]).collect(),
        folder: place.to_owned(),
        logins: mirror.logins,
    })
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let listed = fs::read_dir(folder).into_iter().flatten().flatten();
    listed.map(|entry| entry.path())
}

fn name_of(path: &Path) -> &OsStr {
    path.file_name().unwrap_or_default()
}

impl Mirror<'_> {
    /// Such as `qwen`, `.qwen` or `.qwen.json`.
    fn is_own(&self, entry: &Path) -> bool {
        let name = name_of(entry).to_string_lossy();
        let name = name.trim_start_matches('.').trim_end_matches(".json");
        self.names.contains(&name)
    }

    fn reflect(&mut self, real: &Path, private: &Path) -> io::Result<()> {
        if self.is_new {
            create_private_folder(private)?;
        }
        for entry in entries(real) {
            let reflected = private.join(name_of(&entry));
            if !self.is_own(&entry) {
                if self.is_new && !reflected.exists() {
                    symlink(&entry, &reflected)?;
                }
            } else if entry.is_dir() {
                if self.is_new {
                    create_private_folder(&reflected)?;
                }
                for inner in entries(&entry) {
                    self.carry_over(&inner, &reflected)?;
                }
            } else {
                self.carry_over(&entry, private)?;
            }
        }
        Ok(())
    }

    /// Shares a login, copies settings, and links instructions. The program's state stays behind.
    fn carry_over(&mut self, entry: &Path, folder: &Path) -> io::Result<()> {
        let private = folder.join(name_of(entry));
        let name = name_of(entry).to_string_lossy();
        let extension = entry.extension().unwrap_or_default().to_string_lossy();
        let is_login = extension == "json" && (name.contains("auth") || name.contains("cred"));
        // The folder is not written to if the agent has made it a link.
        if is_login && folder.canonicalize().is_ok_and(|real| real == folder) {
            self.logins.extend(Login::share(entry.to_owned(), private)?);
            return Ok(());
        }
        if !self.is_new {
            return Ok(());
        }
        if entry.is_file() && (name == ".env" || SETTINGS_EXTENSIONS.contains(&&*extension)) {
            fs::write(private, fs::read(entry)?)?;
        } else if INSTRUCTIONS.contains(&&*name) {
            symlink(entry, private)?;
        }
        Ok(())
    }
}
