//! Turns a configured command into a job: placeholders filled in, and the worktree's variables set.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Instant;

use lanelog_events::{Ending, FILES_PLACEHOLDER, Millis, SandboxSettings, TextRef, text};
use lanelog_system::claim::Claim;
use lanelog_system::files::scratch;
use lanelog_system::git::REPOSITORY_VARIABLES;
use lanelog_system::process::{Job, Limit, Orders, Stop, Stream};
use lanelog_system::sandbox;

use crate::output::Output;
use crate::prepared;
use crate::workspace::{OwnWorktree, Workspace};
use crate::{Error, ErrorCode, Result};

const TIMEOUT_VARIABLE: &str = "LANEWARD_CHECK_TIMEOUT_MS";
const DEFAULT_TIMEOUT: Millis = Millis(10 * Millis::MINUTE.0);
pub const SECRET_GONE: &str = "its command held a secret, which is not recorded and has since \
                               left the configuration; run `lanelog reload`";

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

/// Changes to an environment. `None` removes a variable.
pub(crate) type Variables = Vec<(OsString, Option<OsString>)>;

/// What ends child processes, and waits, before their own time is up.
#[derive(Clone, Default)]
pub(crate) struct Cutoff {
    pub deadline: Option<Instant>,
    pub stop: Stop,
}

/// Starts child processes in a workspace.
#[derive(Clone, Copy)]
pub(crate) struct Launcher<'a> {
    pub workspace: &'a Workspace,
    pub cutoff: &'a Cutoff,
}

/// How one of the repository's own commands went.
pub(crate) struct Chore {
    pub ending: Ending,
    /// The part of its output that explains a failure, in one line.
    pub gist: String,
    pub output: TextRef,
}

impl Chore {
    pub fn has_succeeded(&self) -> bool {
        self.ending == Ending::Exited(0)
    }
}

fn default_timeout() -> Result<Millis> {
    let text = std::env::var(TIMEOUT_VARIABLE).unwrap_or_default();
    match text.trim().parse() {
        _ if text.is_empty() => Ok(DEFAULT_TIMEOUT),
        Ok(milliseconds @ 1..) => Ok(Millis(milliseconds)),
        _ => {
            let problem = format!("{TIMEOUT_VARIABLE} must be a positive number of milliseconds");
            Err(Error::new(ErrorCode::Config, problem).hint("correct it, or unset it"))
        }
    }
}

impl<'a> Launcher<'a> {
    pub fn new(workspace: &'a Workspace, cutoff: &'a Cutoff) -> Self {
        Self { workspace, cutoff }
    }

    pub fn limit(self, configured: Option<Millis>) -> Result<Limit> {
        let length = configured.unwrap_or(default_timeout()?);
        Ok(Limit::new(length, self.cutoff.deadline))
    }

    /// `None` if the deadline passes first.
    pub fn wait_for_claim(self, name: &str) -> Result<Option<Claim>> {
        let patience = Limit::new(Millis::DAY, self.cutoff.deadline);
        Ok(Claim::wait(
            &self.workspace.claims_folder(),
            name,
            patience,
            &self.cutoff.stop,
        )?)
    }

    /// A job at the root. `None` if the command holds a redacted secret that cannot be restored.
    pub fn job_on_files(
        self,
        command: &[String],
        files: &[PathBuf],
        places: &[(&str, &Path)],
        scratch: &Path,
        limit: Limit,
    ) -> Option<Job> {
        let mut arguments: Vec<OsString> = Vec::new();
        for word in command {
            if word == FILES_PLACEHOLDER {
                arguments.extend(files.iter().map(OsString::from));
                continue;
            }
            let mut word = self.workspace.redactor.restore(word)?;
            for (placeholder, path) in places {
                word = word.replace(placeholder, &path.to_string_lossy());
            }
            arguments.push(word.into());
        }
        // Under a git hook these would turn a test's own `git` calls on the person's repository.
        let removed = REPOSITORY_VARIABLES.iter().chain(&["DATABASE_URL"]);
        let mut environment: Variables = removed.map(|name| (name.into(), None)).collect();
        if let Some(own) = &self.workspace.own {
            environment.extend(self.variables_of(own)?);
        }
        Some(Job {
            arguments,
            directory: self.workspace.root().to_owned(),
            environment,
            limit,
            merges_output: false,
            orders: Orders {
                scratch: scratch.to_owned(),
                ..Orders::default()
            },
            stop: self.cutoff.stop.clone(),
        })
    }

    /// A job whose command has no placeholders.
    pub fn job(self, command: &[String], scratch: &Path, limit: Limit) -> Result<Job> {
        self.job_on_files(command, &[], &[], scratch, limit)
            .ok_or(Error::new(ErrorCode::Config, SECRET_GONE))
    }

    pub fn run(self, job: &Job, output: &mut dyn FnMut(Stream, &[u8])) -> Result<Ending> {
        Ok(job.run(&self.workspace.keeper, output)?)
    }

    /// What every process in a worktree of lanelog's gets, and loses.
    fn variables_of(self, own: &OwnWorktree) -> Option<Variables> {
        let given = [
            ("LANELOG_LANE", own.berth.name.clone()),
            ("LANELOG_PORT", own.berth.port.to_string()),
            (
                "LANELOG_DATA_DIR",
                own.data_folder().to_string_lossy().into_owned(),
            ),
        ];
        let is_credential = |name: &OsString| {
            let name = name.as_encoded_bytes();
            CREDENTIALS
                .iter()
                .any(|start| name.starts_with(start.as_bytes()))
        };
        let credentials = std::env::vars_os()
            .map(|(name, _)| name)
            .filter(is_credential);
        let mut variables: Variables = credentials.map(|name| (name, None)).collect();
        for (name, value) in &given {
            variables.push((name.into(), Some(value.into())));
        }
        for (name, recorded) in &own.settings.worktree.env {
            let mut value = self.workspace.redactor.restore(recorded)?;
            for (given_name, given_value) in &given {
                value = value.replace(&format!("${{{given_name}}}"), given_value);
                value = value.replace(&format!("${given_name}"), given_value);
            }
            variables.push((name.into(), Some(value.into())));
        }
        Some(variables)
    }

    /// Puts a job in the checks' sandbox.
    pub fn confine(self, job: &mut Job, settings: &SandboxSettings) -> Result<()> {
        job.orders.confinement = Some(prepared::confinement(self.workspace, settings, job)?);
        job.environment.insert(
            0,
            ("TMPDIR".into(), Some(job.orders.scratch.clone().into())),
        );
        Ok(())
    }

    /// Has a job use a prepared tree's dependencies. An agent can write to those, so no scanner
    /// and no unconfined `setup` does. The configured variables still come last.
    pub fn enter_tree(self, job: &mut Job) {
        let variables = prepared::variables(self.workspace, &job.directory);
        job.environment.splice(..0, variables);
    }

    /// The sandbox for an agent's code in a worktree of lanelog's, unless there is none or it is
    /// off.
    pub fn own_sandbox(self) -> Option<&'a SandboxSettings> {
        let settings = &self.workspace.own.as_ref()?.settings.sandbox;
        sandbox::report(settings, false)
            .available
            .then_some(settings)
    }

    /// Runs one of the repository's commands to its end.
    pub fn chore(self, command: &[String], sandbox: Option<&SandboxSettings>) -> Result<Chore> {
        let scratch = scratch()?;
        let mut job = self.job(command, scratch.path(), self.limit(None)?)?;
        if let Some(settings) = sandbox {
            self.enter_tree(&mut job);
            self.confine(&mut job, settings)?;
        }
        self.finish_chore(job)
    }

    pub fn finish_chore(self, mut job: Job) -> Result<Chore> {
        let mut output = Output::new(self.workspace)?;
        job.merges_output = true;
        let ending = self.run(&job, &mut |_, bytes| output.push(bytes))?;
        if ending == Ending::Exited(0) {
            output.note_pass();
        }
        let (output, excerpt) = output.finish()?;
        Ok(Chore {
            ending,
            gist: text::line(&excerpt, 300),
            output,
        })
    }
}
