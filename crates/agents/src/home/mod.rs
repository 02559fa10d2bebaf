//! A private settings folder for a confined agent.
//! A hook planted in the person's own would run unconfined later.
//!
//! Settings are copied in once, and never back. The login is shared through a link, since a token
//! that was refreshed in a copy would end the person's own.

mod login;
mod mirror;

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use lanelog_system::files::create_private_folder;
use lanelog_system::{Error, Result};
use login::Login;

use crate::Engagement;

pub struct AgentHome {
    /// The variables that send the agent here. `None` removes one.
    pub variables: Vec<(&'static str, Option<PathBuf>)>,
    /// Where its settings and state are.
    pub folder: PathBuf,
    logins: Vec<Login>,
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

impl AgentHome {
    /// `None` for a command, which has no settings that lanelog knows of.
    pub fn open(engagement: &Engagement, private: &Path) -> Result<Option<Self>> {
        let Some(driver) = engagement.driver() else {
            return Ok(None);
        };
        let place = private.join("agent");
        let Some(layout) = &driver.home else {
            return mirror::open(engagement.agent, &place)
                .map(Some)
                .map_err(Error::io(&place));
        };
        let folder = place.join(layout.below_variable);
        let own = layout.own_folder().unwrap_or_default();
        // Once an agent has been in it, any name there may be a link to somewhere else.
        if !folder.exists() {
            layout.fill(&folder, &own).map_err(Error::io(&folder))?;
        }
        let login = Login::share(own.join(layout.login_file), folder.join(layout.login_file))
            .map_err(Error::io(&folder))?;
        Ok(Some(Self {
            variables: vec![(layout.variable, Some(place))],
            folder,
            logins: Vec::from_iter(login),
        }))
    }

    pub fn writable(&self) -> impl Iterator<Item = PathBuf> {
        [self.folder.clone()]
            .into_iter()
            .chain(self.logins.iter().map(|login| login.real.clone()))
    }
}
