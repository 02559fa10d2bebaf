//! A private settings folder for a confined agent. A hook planted in the person's own would run unconfined later.
//!
//! Settings are copied in once, and never back. The login is shared through a link, since a token that was
//! refreshed in a copy would end the person's own.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use lanelog_events::Dialect;
use serde_json::Value;

use crate::files::{OnDisk, create_private_folder, read_entry, write_whole};
use crate::{Error, Result};

pub struct AgentHome {
    /// The variable that sends the agent here, and its value.
    pub variable: (&'static str, PathBuf),
    /// Where its settings and state are.
    pub folder: PathBuf,
    /// The person's login file, the link to it, and what it held when the agent started.
    login: Option<(PathBuf, PathBuf, Vec<u8>)>,
}

/// The person's own settings folder.
pub fn own_folder(dialect: Dialect) -> Option<PathBuf> {
    let named = |name| std::env::var_os(name).map(PathBuf::from);
    let home = std::env::home_dir();
    match dialect {
        Dialect::Claude => named("CLAUDE_CONFIG_DIR").or(Some(home?.join(".claude"))),
        Dialect::Codex => named("CODEX_HOME").or(Some(home?.join(".codex"))),
        Dialect::Gemini => Some(named("GEMINI_CLI_HOME").or(home)?.join(".gemini")),
        Dialect::Command => None,
    }
}

impl AgentHome {
    /// `None` for a command, which has no settings that lanelog knows of.
    pub fn open(dialect: Dialect, private: &Path) -> Result<Option<Self>> {
        let (name, inner, login, copied, linked) = match dialect {
            Dialect::Claude => (
                "CLAUDE_CONFIG_DIR",
                "",
                ".credentials.json",
                "settings.json .claude.json ../.claude.json",
                "CLAUDE.md agents commands skills rules plugins",
            ),
            Dialect::Codex => (
                "CODEX_HOME",
                "",
                "auth.json",
                "config.toml",
                "AGENTS.md prompts rules",
            ),
            Dialect::Gemini => (
                "GEMINI_CLI_HOME",
                ".gemini",
                "oauth_creds.json",
                "settings.json google_accounts.json .env",
                "GEMINI.md commands extensions",
            ),
            Dialect::Command => return Ok(None),
        };
        let folder = private.join("agent").join(inner);
        let own = own_folder(dialect).unwrap_or_default();
        let real = own.join(login);
        let link = folder.join(login);
        let lay_out = || {
            // Once an agent has been in it, any name there may be a link to somewhere else.
            if !folder.exists() {
                create_private_folder(&folder)?;
                for file in copied.split(' ').filter(|file| {
                    own.join(file).is_file()
                        && !folder.join(file.trim_start_matches("../")).exists()
                }) {
                    fs::write(
                        folder.join(file.trim_start_matches("../")),
                        fs::read(own.join(file))?,
                    )?;
                }
                linked
                    .split(' ')
                    .filter(|entry| own.join(entry).exists())
                    .try_for_each(|entry| symlink(own.join(entry), folder.join(entry)))?;
            }
            let _ = fs::remove_file(&link);
            fs::read(&real)
                .ok()
                .map(|before| symlink(&real, &link).map(|()| (real.clone(), link.clone(), before)))
                .transpose()
        };
        let login = lay_out().map_err(Error::io(&folder))?;
        Ok(Some(Self {
            variable: (name, private.join("agent")),
            folder,
            login,
        }))
    }

    pub fn writable(&self) -> impl Iterator<Item = PathBuf> {
        [self.folder.clone()]
            .into_iter()
            .chain(self.login.iter().map(|(real, ..)| real.clone()))
    }
}

/// An agent that refreshes its login by renaming a new file over the link has left the only valid token here.
impl Drop for AgentHome {
    fn drop(&mut self) {
        let Some((real, link, before)) = &self.login else {
            return;
        };
        let OnDisk::File { bytes, .. } = read_entry(link) else {
            return;
        };
        let keys = |bytes: &[u8]| {
            Some(std::collections::BTreeSet::from_iter(
                serde_json::from_slice::<Value>(bytes)
                    .ok()?
                    .as_object()?
                    .keys()
                    .cloned(),
            ))
        };
        if fs::read(real).is_ok_and(|now| now == *before)
            && keys(before)
                .zip(keys(&bytes))
                .is_some_and(|(before, after)| before.is_subset(&after))
        {
            let _ = write_whole(real, bytes, 0o600);
        }
    }
}
