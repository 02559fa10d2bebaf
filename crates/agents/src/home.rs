//! A private settings folder for a confined agent.
//! A hook planted in the person's own would run unconfined later.
//!
//! Settings are copied in once, and never back. The login is shared through a link, since a token
//! that was refreshed in a copy would end the person's own.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use lanelog_system::files::{OnDisk, create_private_folder, read_entry, write_whole};
use lanelog_system::{Error, Result};
use serde_json::Value;

use crate::Engagement;

pub struct AgentHome {
    /// The variable that sends the agent here, and its value.
    pub variable: (&'static str, PathBuf),
    /// Where its settings and state are.
    pub folder: PathBuf,
    login: Option<Login>,
}

/// Where a program keeps its settings, and which of them a confined copy of it gets.
pub(crate) struct HomeLayout {
    /// The variable that moves its settings.
    pub variable: &'static str,
    /// The folder below the place that the variable names, if it is not that place itself.
    pub below_variable: &'static str,
    /// The folder in the person's home, when the variable is not set.
    pub default: &'static str,
    pub login_file: &'static str,
    /// A leading `../` names a file beside the folder, which is copied into it.
    pub copied: &'static [&'static str],
    pub linked: &'static [&'static str],
}

impl HomeLayout {
    /// The person's own settings folder.
    pub fn own_folder(&self) -> Option<PathBuf> {
        match std::env::var_os(self.variable) {
            Some(named) => Some(Path::new(&named).join(self.below_variable)),
            None => Some(std::env::home_dir()?.join(self.default)),
        }
    }

    fn fill(&self, folder: &Path, own: &Path) -> io::Result<()> {
        create_private_folder(folder)?;
        for file in self.copied {
            let original = own.join(file);
            let copy = folder.join(file.trim_start_matches("../"));
            if original.is_file() && !copy.exists() {
                fs::write(copy, fs::read(original)?)?;
            }
        }
        for entry in self.linked.iter().filter(|entry| own.join(entry).exists()) {
            symlink(own.join(entry), folder.join(entry))?;
        }
        Ok(())
    }
}

struct Login {
    /// The person's file, and the link to it.
    real: PathBuf,
    link: PathBuf,
    /// What it held when the agent started.
    before: Vec<u8>,
}

impl Login {
    /// `None` when the person has no login file.
    fn share(real: PathBuf, link: PathBuf) -> io::Result<Option<Self>> {
        let _ = fs::remove_file(&link);
        let Ok(before) = fs::read(&real) else {
            return Ok(None);
        };
        symlink(&real, &link)?;
        Ok(Some(Self { real, link, before }))
    }
}

impl AgentHome {
    /// `None` for a command, which has no settings that lanelog knows of.
    pub fn open(engagement: &Engagement, private: &Path) -> Result<Option<Self>> {
        let Some(driver) = engagement.driver() else {
            return Ok(None);
        };
        let layout = &driver.home;
        let place = private.join("agent");
        let folder = place.join(layout.below_variable);
        let own = layout.own_folder().unwrap_or_default();
        // Once an agent has been in it, any name there may be a link to somewhere else.
        if !folder.exists() {
            layout.fill(&folder, &own).map_err(Error::io(&folder))?;
        }
        let login = Login::share(own.join(layout.login_file), folder.join(layout.login_file))
            .map_err(Error::io(&folder))?;
        Ok(Some(Self {
            variable: (layout.variable, place),
            folder,
            login,
        }))
    }

    pub fn writable(&self) -> impl Iterator<Item = PathBuf> {
        [self.folder.clone()]
            .into_iter()
            .chain(self.login.iter().map(|login| login.real.clone()))
    }
}

/// An agent that refreshes its login by renaming a new file over the link has left the only valid
/// token here.
impl Drop for AgentHome {
    fn drop(&mut self) {
        let Some(Login { real, link, before }) = &self.login else {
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
