//! The environment report: what lanelog has to work with here.

use lanelog_agents::hooks::HookCaller;
use lanelog_events::store::{Record, Store};
use lanelog_events::{
    CONTRACT, Digest, Environment, RELEASE, RepoPath, SandboxSettings, SourceName, Surface,
    SurfaceMode, Tier, Timestamp, Via,
};
use lanelog_projections::Views;
use lanelog_scan::secrets;
use lanelog_system::files::{native, which};
use lanelog_system::git::{self, Repo};
use lanelog_system::sandbox;
use schemars::JsonSchema;
use serde::Serialize;

use crate::install::{Presence, find_hook, lost_program};
use crate::run::agents_found;
use crate::{Error, ErrorCode, Host, Options};

pub fn environment() -> Environment {
    Environment {
        contract: CONTRACT,
        lanelog: RELEASE.to_owned(),
        platform: format!("{}-{}", std::env::consts::OS, std::env::consts::ARCH),
        quick_tier: secrets::rules().next().is_some(),
        sandbox: None,
        agents: Vec::new(),
        providers: Vec::new(),
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Diagnosis {
    #[serde(flatten)]
    pub environment: Environment,
    pub git: Option<String>,
    /// The rules of the built-in scanner.
    pub secret_rules: Vec<&'static str>,
    /// The worktree's root. Absent outside a repository.
    pub repository: Option<String>,
    pub store: Option<StoreStatus>,
    pub checks: Vec<ProgramStatus>,
    pub scanners: Vec<ProgramStatus>,
    /// The reports that were ingested in this worktree.
    pub reports: Vec<ReportStatus>,
    pub hooks: Vec<HookStatus>,
    pub paused_until: Option<Timestamp>,
    /// Every section that an agent can be shown.
    pub surfaces: Vec<SurfaceStatus>,
    /// What would keep a gate from working, each with the way out.
    pub problems: Vec<Error>,
}

#[derive(Serialize, JsonSchema)]
pub struct StoreStatus {
    pub path: String,
    pub events: u64,
    pub head: Digest,
}

#[derive(Serialize, JsonSchema)]
pub struct ProgramStatus {
    pub name: String,
    pub program: String,
    pub found: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct ReportStatus {
    pub source: SourceName,
    pub made_at: Timestamp,
}

#[derive(Serialize, JsonSchema)]
pub struct HookStatus {
    /// `Command` for an agent that has no variant.
    #[serde(skip)]
    pub name: Via,
    /// `git`, or an agent's name.
    #[serde(rename = "name")]
    pub caller: &'static str,
    pub installed: bool,
    pub file: Option<String>,
    pub last_fired: Option<Timestamp>,
    /// Why it does not run although it is written somewhere, or when it does not.
    pub caveat: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct SurfaceStatus {
    pub name: Surface,
    pub mode: SurfaceMode,
    pub tier: Option<Tier>,
}

pub fn diagnose(options: Options) -> Diagnosis {
    let mut diagnosis = Diagnosis {
        environment: Environment {
            sandbox: Some(sandbox::report(&SandboxSettings::default(), true)),
            ..environment()
        },
        git: git::version(),
        secret_rules: secrets::rules().map(|rule| rule.id).collect(),
        repository: None,
        store: None,
        checks: Vec::new(),
        scanners: Vec::new(),
        reports: Vec::new(),
        hooks: Vec::new(),
        paused_until: None,
        surfaces: Surface::ALL
            .iter()
            .map(|surface| SurfaceStatus {
                name: *surface,
                mode: surface.mode(),
                tier: surface.tier(),
            })
            .collect(),
        problems: Vec::new(),
    };
    match Repo::discover(&options.directory).map_err(Error::from) {
        Ok(repo) => {
            diagnosis.repository = Some(repo.root.to_string_lossy().into_owned());
            for caller in HookCaller::all() {
                diagnosis.read_hook(&repo, caller);
            }
            let outcomes = match Host::open(options) {
                Ok(mut host) => [
                    diagnosis.read_settings(&host),
                    diagnosis.read_store(&mut host),
                ],
                Err(error) => [Err(error), Ok(())],
            };
            diagnosis
                .problems
                .extend(outcomes.into_iter().filter_map(Result::err));
        }
        Err(error) if error.code == ErrorCode::NotARepository => {}
        Err(error) => diagnosis.problems.push(error),
    }
    diagnosis
}

impl Diagnosis {
    fn read_hook(&mut self, repo: &Repo, name: HookCaller) {
        let Presence { file, caveat } = find_hook(repo, name);
        let lost = |program| {
            Error::new(
                ErrorCode::Config,
                format!("the {name} hook runs {program}, which is gone"),
            )
            .hint(format!("run `lanelog init {name}` again"))
        };
        self.problems.extend(
            file.as_ref()
                .and_then(|file| lost_program(file, name))
                .map(lost),
        );
        self.hooks.push(HookStatus {
            name: name.via(),
            caller: name.name(),
            installed: file.is_some(),
            file: file.map(|path| repo.shown(&path)),
            last_fired: None,
            caveat,
        });
    }

    fn read_settings(&mut self, host: &Host) -> crate::Result<()> {
        let settings = host.settings()?;
        self.environment.providers = host.workspace.provider_ids();
        host.workspace.check_policy(&settings)?;
        self.environment.sandbox = Some(sandbox::report(&settings.sandbox, true));
        self.environment.agents =
            agents_found(host.launcher(), &host.workspace.run_settings()?, &|_| true);
        let program = |name: &str, command: &[String], cwd: Option<&RepoPath>| {
            let found = which(
                &command[0],
                &host.root().join(cwd.map(native).unwrap_or_default()),
            )
            .is_some();
            ProgramStatus {
                name: name.to_owned(),
                program: command[0].clone(),
                found,
            }
        };
        self.checks = settings
            .checks
            .iter()
            .map(|check| program(check.name.as_str(), &check.command, check.cwd.as_ref()))
            .collect();
        self.scanners = settings
            .scanners
            .iter()
            .map(|scanner| program(scanner.name.as_str(), &scanner.command, None))
            .collect();
        settings.checks_problem.clone().map_or(Ok(()), |problem| {
            Err(Error::new(ErrorCode::Config, problem).hint("fix the file"))
        })
    }

    fn read_store(&mut self, host: &mut Host) -> crate::Result<()> {
        let store: Store = host.workspace.store.clone();
        let verification = store.verify(None)?;
        self.store = Some(StoreStatus {
            path: store.root().to_string_lossy().into_owned(),
            events: verification.events,
            head: verification.head,
        });
        if let Some(problem) = verification.problems.first() {
            return Err(Error::new(ErrorCode::StoreDamaged, &problem.message)
                .hint("`lanelog verify` lists the damage, and `--salvage` lets work go on"));
        }
        let mut views = Views::of_store(&store);
        for hook in &mut self.hooks {
            hook.last_fired = views.internal_last_heard(hook.caller)?;
        }
        let worktree = host.recorder.read_worktree(&host.workspace.worktree)?;
        let ingested = worktree
            .sources
            .iter()
            .filter_map(|(source, state)| Some((source, &state.ingested.as_ref()?.1)));
        self.reports = ingested
            .map(|(source, report)| ReportStatus {
                source: source.clone(),
                made_at: report.made_at,
            })
            .collect();
        self.paused_until = worktree.paused_until.filter(|until| *until > crate::now());
        Ok(())
    }
}
