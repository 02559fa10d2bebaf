//! A worktree of lanelog's: its place, ports and data, and what prepares it and takes it down.

mod agent_home;
mod ports;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub(crate) use agent_home::{AgentHome, own_folder};
use lanelog_events::*;

use crate::config::user_folder;
use crate::files::{create_private_folder, decode, native, read_settings};
use crate::gate::{Output, SECRET_GONE, scratch};
use crate::process::{Job, Limit};
use crate::runtime::Claim;
use crate::sandbox::{self, Confinement};
use crate::{Error, ErrorCode, Host, Result};

/// The beginnings of the names of git's and the forges' credentials.
const CREDENTIALS: &[&str] = &[
    "GH_",
    "GITHUB_",
    "GITLAB_",
    "GLAB_",
    "GL_TOKEN",
    "CI_JOB_TOKEN",
    "GITEA_",
    "FORGEJO_",
    "BITBUCKET_",
    "AZURE_DEVOPS_",
    "SYSTEM_ACCESSTOKEN",
    "ACTIONS_",
    "GCM_",
    "VSCODE_GIT_",
    "SSH_AUTH_SOCK",
    "SSH_AGENT_PID",
    "SSH_ASKPASS",
    "GIT_ASKPASS",
    "GIT_SSH",
    "GIT_TOKEN",
    "GIT_USERNAME",
    "GIT_PASSWORD",
    "GIT_CONFIG_COUNT",
    "GIT_CONFIG_KEY_",
    "GIT_CONFIG_VALUE_",
    "GIT_CONFIG_PARAMETERS",
];

/// The worktree of lanelog's that a host works in.
#[derive(Clone)]
pub(crate) struct Moored {
    pub berth: Berth,
    pub settings: Fact<Settings>,
    pub lane: Option<LaneTerms>,
}

impl Moored {
    pub fn data_folder(&self) -> PathBuf {
        Path::new(&self.berth.folder).join("data")
    }
}

/// An id may hold what a branch's name may not.
pub(crate) fn branch_name(name: &str) -> String {
    format!("lanelog/{}", name.replace('.', "-"))
}

/// What a copied `.env` would have every worktree share.
pub(crate) fn sharing_warnings(settings: &WorktreeSettings, origin: &Path) -> Vec<String> {
    let is_shared = |(name, value): &(&str, &str)| {
        let is_own_file = value.contains("LANELOG_")
            || ["sqlite:///./", "sqlite:./", "file:./", "sqlite::memory:"]
                .iter()
                .any(|start| value.trim_matches(['"', '\'', ' ']).starts_with(start));
        (name.contains("DATABASE")
            || ["PORT", "DB_NAME", "DB_URL", "REDIS_URL", "MONGODB_URI"].contains(name))
            && !is_own_file
            && !settings.env.contains_key(*name)
    };
    let warning = |file: &String| {
        let text = read_settings(&origin.join(file)).ok()??;
        let pairs = text
            .lines()
            .filter(|line| !line.trim_start().starts_with('#'))
            .filter_map(|line| line.split_once('='));
        let names = Vec::from_iter(
            pairs
                .map(|(name, value)| (name.trim().trim_start_matches("export ").trim(), value))
                .filter(is_shared)
                .map(|(name, _)| text::line(name, 60)),
        );
        (!names.is_empty()).then(|| {
            format!(
                "The copied {file} would make all lanes share one {}. Give each its own in \
                 [worktree] env, with $LANELOG_LANE or $LANELOG_DATA_DIR.",
                text::sample(&names, 4)
            )
        })
    };
    settings
        .copy
        .iter()
        .filter(|file| RepoPath::new(file).file_name().contains(".env"))
        .filter_map(warning)
        .collect()
}

impl Host {
    /// A private folder for this repository, among the person's state. It is not below the checkout, where tools
    /// would take a worktree for a part of that, nor in `.git`, which agents refuse to edit.
    pub(crate) fn state_folder(&self, kind: &str) -> Result<PathBuf> {
        let homeless = || {
            Error::new(ErrorCode::Io, "there is no home folder for the worktree")
                .hint("set HOME or XDG_STATE_HOME")
        };
        let repository = Digest::of(self.repo.common_dir.as_os_str().as_encoded_bytes());
        let folder = user_folder("XDG_STATE_HOME", ".local/state")
            .ok_or_else(homeless)?
            .join(kind)
            .join(format!("{repository:.8}"));
        create_private_folder(&folder)
            .and_then(|()| folder.canonicalize())
            .map_err(Error::io(&folder))
    }

    /// Makes a worktree at a commit, and works in it from here on. `label` is unique to it.
    pub(crate) fn moor(
        &mut self,
        name: &str,
        label: &str,
        start: &Oid,
        settings: &Fact<Settings>,
    ) -> Result<Berth> {
        let root = self.state_folder("worktrees")?.join(label);
        let folder = self.state_folder("private")?.join(label);
        let branch = branch_name(label);
        let _ = std::fs::remove_dir_all(&folder);
        create_private_folder(&folder.join("data")).map_err(Error::io(&folder))?;
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let berth = Berth {
            branch,
            name: name.to_owned(),
            port: ports::reserve(&folder)?,
            folder: text(&folder),
            origin: text(&self.repo.root),
        };
        // Git reads every worktree's files when it adds one, and fails at one that is half made.
        let adding = Claim::wait(
            &self.store,
            "worktrees",
            Limit::new(Millis::DAY, None),
            &self.stop,
        )?;
        self.repo = self.repo.add_worktree(&root, &berth.branch, start)?;
        drop(adding);
        self.repo.check_out()?;
        self.worktree = self
            .repo
            .worktree_id(self.store.root() == self.repo.own_store());
        self.moored = Some(Moored {
            berth: berth.clone(),
            settings: settings.clone(),
            lane: None,
        });
        Ok(berth)
    }

    /// What every process in a worktree of lanelog's gets, and loses.
    pub(crate) fn berth_environment(&self) -> Option<Vec<(OsString, Option<OsString>)>> {
        let Some(moored) = &self.moored else {
            return Some(Vec::new());
        };
        let own = [
            ("LANELOG_LANE", moored.berth.name.clone()),
            ("LANELOG_PORT", moored.berth.port.to_string()),
            (
                "LANELOG_DATA_DIR",
                moored.data_folder().to_string_lossy().into_owned(),
            ),
        ];
        let filled = |value: &str| {
            own.iter().fold(value.to_owned(), |value, (name, own)| {
                value
                    .replace(&format!("${{{name}}}"), own)
                    .replace(&format!("${name}"), own)
            })
        };
        let set = moored.settings.worktree.env.iter().map(|(name, value)| {
            Some((
                name.into(),
                Some(filled(&self.redactor.restore(value)?).into()),
            ))
        });
        let is_credential = |name: &OsString| {
            CREDENTIALS
                .iter()
                .any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
        };
        let removed = std::env::vars_os()
            .map(|(name, _)| name)
            .filter(is_credential)
            .map(|name| Some((name, None)));
        removed
            .chain(
                own.iter()
                    .map(|(name, value)| Some((name.into(), Some(value.into())))),
            )
            .chain(set)
            .collect()
    }

    /// Puts a job in the checks' sandbox.
    pub(crate) fn confine(&self, job: &mut Job, settings: &SandboxSettings) {
        let scratch = job.orders.scratch.clone();
        let confinement = Confinement::for_check(settings, &self.repo.root, &scratch);
        job.orders.confinement =
            Some(confinement.writing(self.moored.iter().map(Moored::data_folder)));
        job.environment
            .push(("TMPDIR".into(), Some(scratch.into())));
    }

    /// The sandbox for what runs an agent's code in this worktree, unless there is none or it is switched off.
    pub(crate) fn own_sandbox(&self) -> Option<&SandboxSettings> {
        self.moored
            .as_ref()
            .map(|moored| &moored.settings.sandbox)
            .filter(|settings| sandbox::report(settings, false).available)
    }

    /// Runs one of the repository's commands to its end. Unless that is a success, returns it with the output's gist.
    pub(crate) fn chore(
        &self,
        command: &[String],
        is_confined: bool,
    ) -> Result<(Option<(Ending, String)>, TextRef)> {
        let scratch = scratch()?;
        let mut output = Output::new(&self.store, &self.redactor)?;
        let mut job = self
            .job(command, &[], &[], scratch.path(), self.limit(None)?)
            .ok_or(Error::new(ErrorCode::Config, SECRET_GONE))?;
        job.merges_output = true;
        self.own_sandbox()
            .filter(|_| is_confined)
            .into_iter()
            .for_each(|settings| self.confine(&mut job, settings));
        let ending = job.run(&self.keeper, &mut |_, bytes| output.push(bytes))?;
        let (text, excerpt) = output.finish()?;
        Ok((
            (ending != Ending::Exited(0)).then(|| (ending, text::line(&excerpt, 300))),
            text,
        ))
    }

    /// `setup` and `teardown` may need a database server's socket, so they are confined only when asked, or when
    /// a file that they name is no longer the person's own.
    fn attend(
        &self,
        what: &str,
        command: &[String],
        settings: &WorktreeSettings,
        origin: &Path,
    ) -> Result<(Option<String>, Option<TextRef>)> {
        if command.is_empty() {
            return Ok((None, None));
        }
        let content = |root: &Path, path: &RepoPath| {
            crate::files::read_cited(root, path)
                .bytes()
                .map(|bytes| Digest::of(decode(bytes).as_bytes()))
        };
        let mut named = command
            .iter()
            .flat_map(|word| {
                word.split(|letter: char| letter.is_whitespace() || ";&|'\"()<>".contains(letter))
            })
            .filter_map(crate::inside);
        let is_altered = named.any(|path| {
            content(&self.repo.root, &path).is_some_and(|here| Some(here) != content(origin, &path))
        });
        let (failure, output) = self.chore(command, settings.sandbox || is_altered)?;
        let confined = if is_altered {
            " in the sandbox, since a file that it names differs from your checkout's"
        } else {
            ""
        };
        Ok((
            failure.map(|(ending, gist)| {
                format!("its {what} {ending}{confined}: {gist}")
                    .trim_end_matches([':', ' '])
                    .to_owned()
            }),
            Some(output),
        ))
    }

    fn copy_in(&self, origin: &Path, file: &str) -> std::io::Result<()> {
        let target = self.repo.root.join(native(&RepoPath::new(file)));
        let above = target
            .ancestors()
            .skip(1)
            .take_while(|folder| *folder != self.repo.root);
        if above.clone().any(Path::is_symlink) {
            return Err(std::io::Error::other("a folder above it is a link"));
        }
        self.redactor.study(&std::fs::read(origin.join(file))?);
        above.take(1).try_for_each(std::fs::create_dir_all)?;
        store::if_present(std::fs::remove_file(&target))?;
        std::fs::copy(origin.join(file), target).map(drop)
    }

    /// Copies the named files in, unless `is_clean`, and runs `setup`.
    pub(crate) fn prepare(&self, is_clean: bool) -> Result<WorktreePrepared> {
        let Some(Moored {
            berth, settings, ..
        }) = &self.moored
        else {
            return Ok(WorktreePrepared {
                failure: None,
                output: None,
                warnings: Vec::new(),
            });
        };
        let settings = &settings.worktree;
        let origin = Path::new(&berth.origin);
        let uncopied = |file: &String| {
            self.copy_in(origin, file)
                .err()
                .map(|error| format!("{file} was not copied: {error}."))
        };
        let warnings = settings
            .copy
            .iter()
            .filter(|_| !is_clean)
            .filter_map(uncopied)
            .chain(sharing_warnings(settings, origin))
            .collect();
        let (failure, output) = self.attend("setup", &settings.setup, settings, origin)?;
        Ok(WorktreePrepared {
            failure,
            output,
            warnings,
        })
    }

    /// Runs `teardown`, and frees the worktree's ports, data and agent state. Returns what went wrong.
    pub(crate) fn tear_down(&self) -> Option<String> {
        let Moored {
            berth, settings, ..
        } = self
            .moored
            .as_ref()
            .filter(|moored| Path::new(&moored.berth.folder).exists())?;
        let outcome = self.attend(
            "teardown",
            &settings.worktree.teardown,
            &settings.worktree,
            Path::new(&berth.origin),
        );
        let _ = std::fs::remove_dir_all(&berth.folder);
        outcome.map_or_else(|error| Some(error.message), |(failure, _)| failure)
    }
}
