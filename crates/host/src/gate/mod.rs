//! Carries out what a gate asks for.
//! Every `if` about blocking, skipping or retrying is the engine's.

mod arrival;
mod base_scan;
mod check;
mod hits;
mod judges;
mod messages;
mod notices;
mod pin;
mod related;
mod scanner;
mod scope;
mod sight;
mod survey;
mod test_report;
mod tree;
mod trial;

pub(crate) use arrival::hits_brought;
use check::Check;
pub(crate) use hits::learn_secrets;
pub(crate) use judges::ignored_judges;
use lanelog_agents::hooks::HookCaller;
use lanelog_engine::gate::OpenGate;
use lanelog_events::{
    Arrival, Audience, Body, CallSite, CheckAwaited, CheckMode, CheckNeed, Digest, Event,
    Exemptions, Fact, GateRequest, Interrupted, Interruption, Need, Scope, SessionId, SessionKind,
    SessionStarted, Settings, SettingsOrigin, TrialNeed,
};
use lanelog_system::claim::Claim;
use lanelog_system::parallel;
pub(crate) use messages::in_message;
pub(crate) use pin::Start;
pub(crate) use scanner::Batch as ScannerBatch;
use scanner::Scanner;
pub(crate) use scope::{FORCED, Source, UNSTAGED};
pub(crate) use survey::{HeadStart, StatusLook, Survey, survey};
pub(crate) use tree::{Tree, content_fingerprint};
use trial::Trier;

use crate::launcher::Launcher;
use crate::provider::{Providers, WarmProviders};
use crate::recorder::Recorder;
use crate::workspace::Workspace;
use crate::{ErrorCode, Result};

const UNNAMED: &str = "the engine asks only for what its settings name";

/// What a client asks of [`crate::Host::gate`].
pub struct GateOptions {
    pub scope: Scope,
    /// The scope's own when absent.
    pub call_site: Option<CallSite>,
    pub checks: CheckMode,
    pub fresh: bool,
    /// Under [`Scope::Base`], applies the marks and ignores that the change itself adds.
    pub accept_marks: bool,
}

impl GateOptions {
    pub fn new(scope: Scope) -> Self {
        Self {
            scope,
            call_site: None,
            checks: CheckMode::Due,
            fresh: false,
            accept_marks: false,
        }
    }
}

/// Answers gates in one workspace.
pub(crate) struct GateHandle<'a> {
    pub workspace: &'a Workspace,
    pub launcher: Launcher<'a>,
    pub providers: Providers<'a>,
    pub recorder: &'a mut Recorder,
    /// Taken by the first look at the worktree.
    pub head_start: Option<HeadStart>,
    /// A hidden failure blocks a gate by hand too.
    pub is_strict: bool,
    /// That of the commit which is about to be made.
    pub commit_message: Vec<u8>,
}

impl<'a> GateHandle<'a> {
    pub fn new(
        launcher: Launcher<'a>,
        warm: &'a WarmProviders,
        recorder: &'a mut Recorder,
    ) -> Self {
        Self {
            workspace: launcher.workspace,
            launcher,
            providers: Providers::new(launcher, warm),
            recorder,
            head_start: None,
            is_strict: false,
            commit_message: Vec::new(),
        }
    }

    pub fn look(&mut self) -> Result<StatusLook> {
        StatusLook::finish(self.workspace, self.head_start.take())
    }

    /// A request for a person, with all else at its default.
    pub fn request(
        &self,
        scope: Scope,
        settings: Fact<Settings>,
        origin: SettingsOrigin,
    ) -> GateRequest {
        GateRequest {
            actor: self.workspace.actor.clone(),
            audience: Audience::Person,
            call_site: scope.default_call_site(),
            scope,
            checks: CheckMode::Due,
            fresh: false,
            confined: self.launcher.own_sandbox().is_some(),
            owned: None,
            settings,
            origin,
            skip_reason: None,
            claim: None,
            snapshot: None,
            strict: self.is_strict,
            is_prepared: self.workspace.own.is_some(),
        }
    }

    /// The gate that a command asks for.
    pub fn gate(&mut self, options: GateOptions) -> Result<Vec<Event>> {
        let (settings, origin) = self.settings_for(&options.scope, options.accept_marks)?;
        self.workspace.check_policy(&settings)?;
        let mut request = self.request(options.scope, settings, origin);
        request.call_site = options.call_site.unwrap_or(request.call_site);
        request.checks = options.checks;
        request.fresh = options.fresh;
        if !request.actor.is_person() {
            request.audience = Audience::Agent;
        }
        let is_baseline = request.checks == CheckMode::Baseline;
        let kind = if is_baseline {
            SessionKind::Admin
        } else {
            SessionKind::Gate
        };
        self.run_alone(self.workspace.session_started(kind), request)
    }

    /// Gates what is about to enter history, and answers as the git guard.
    pub fn guard(&mut self, caller: HookCaller, request: GateRequest) -> Result<Vec<Event>> {
        let started = self
            .workspace
            .hook_session_started(SessionKind::Gate, caller);
        self.run_alone(
            started,
            GateRequest {
                audience: Audience::Commit,
                ..request
            },
        )
    }

    /// Runs one gate as a session of its own, and returns its events.
    pub fn run_alone(
        &mut self,
        started: SessionStarted,
        request: GateRequest,
    ) -> Result<Vec<Event>> {
        // The gate will need these anyway, and git may still be busy.
        lanelog_scan::secrets::prepare();
        self.recorder.read_worktree(&self.workspace.worktree)?;
        let mut survey = survey(self.workspace, &request.scope, &self.look()?)?;
        let in_message = in_message(self.workspace, &self.commit_message, &Arrival::Uncommitted);
        if !in_message.is_empty() {
            survey.secrets.hits = Fact::new([survey.secrets.hits.to_vec(), in_message].concat());
        }
        let inputs = vec![Body::SessionStarted(started), Body::GateRequested(request)];
        self.carry(self.workspace.new_session()?, inputs, &mut survey)
    }

    /// Under `--base` the settings come from that commit, so a change cannot switch off its own
    /// gate.
    fn settings_for(
        &self,
        scope: &Scope,
        accepted: bool,
    ) -> Result<(Fact<Settings>, SettingsOrigin)> {
        let Scope::Base(reference) = scope else {
            return Ok((self.workspace.settings()?, SettingsOrigin::WorkingTree));
        };
        let repo = &self.workspace.repo;
        let settings = self.workspace.settings_at(&repo.commit(reference)?)?;
        let mut added = match self.workspace.settings() {
            Ok(proposed) => proposed.exemptions.clone(),
            Err(error) if accepted => return Err(error),
            Err(_) => Exemptions::default(),
        };
        keep_new(&mut added.ignores, &settings.exemptions.ignores);
        keep_new(&mut added.marks, &settings.exemptions.marks);
        Ok((settings, SettingsOrigin::Commit { added, accepted }))
    }

    /// Answers a gate to its end. If that cannot be done, the session is told so.
    pub fn carry(
        &mut self,
        session: SessionId,
        inputs: Vec<Body>,
        survey: &mut Survey,
    ) -> Result<Vec<Event>> {
        self.answer(session, inputs, survey).inspect_err(|error| {
            let by = match error.code {
                ErrorCode::Interrupted => Interruption::Signal,
                _ => Interruption::Failure,
            };
            let _ = self
                .recorder
                .commit_if_open(session, Body::Interrupted(Interrupted { by }));
        })
    }

    /// Commits the inputs that open a gate, then answers its effects until it concludes.
    ///
    /// Every gate first asks for the change, which only reads. It has been observed ahead, so a
    /// gate that asks for nothing more costs one batch and one sync.
    pub fn answer(
        &mut self,
        session: SessionId,
        mut inputs: Vec<Body>,
        survey: &mut Survey,
    ) -> Result<Vec<Event>> {
        inputs.extend(self.workspace.observe_policy(&survey.change));
        inputs.push(Body::ChangeObserved(survey.change.clone()));
        inputs.push(Body::SecretsScanned(survey.secrets.clone()));
        let mut events = self.recorder.commit(session, inputs)?;
        while let Some(gate) = self.waiting_gate(session) {
            self.workspace.record().load(&gate)?;
            // The claim lasts until the result is on record, where those who waited will find it.
            let (observations, _claim) = match &gate.open[..] {
                [Need::Check(need)] => self.run_check(&gate, need, survey)?,
                [Need::Trial(need)] => (vec![self.run_trial(&gate, need, survey)?], None),
                _ => (self.observe_side_by_side(&gate, survey)?, None),
            };
            events.extend(self.recorder.commit(session, observations)?);
        }
        Ok(events)
    }

    fn waiting_gate(&self, session: SessionId) -> Option<OpenGate> {
        let gate = self.recorder.session(session)?.gate.as_ref()?;
        (!gate.open.is_empty()).then(|| gate.clone())
    }

    fn run_check(
        &self,
        gate: &OpenGate,
        need: &CheckNeed,
        survey: &mut Survey,
    ) -> Result<(Vec<Body>, Option<Claim>)> {
        let mut claim = None;
        if need.shareable {
            let inputs = Digest::of_value(&(&self.workspace.worktree, need.inputs));
            let name = format!("check-{inputs:.32}");
            claim = self.workspace.try_claim(&name)?;
            // Past the deadline it is run all the same, which at once reports that there was no
            // time.
            if claim.is_none() && self.launcher.wait_for_claim(&name)?.is_some() {
                let awaited = CheckAwaited {
                    name: need.name.clone(),
                };
                return Ok((vec![Body::CheckAwaited(awaited)], None));
            }
        }
        let settings = &gate.request.settings;
        let index = settings
            .checks
            .iter()
            .position(|spec| spec.name == need.name)
            .expect(UNNAMED);
        let check = Check {
            launcher: self.launcher,
            spec: &settings.checks[index],
            need,
            sandbox: gate.request.confined.then_some(&settings.sandbox),
        };
        let run = check.run(&mut survey.tree)?;
        let lane = self
            .workspace
            .own
            .as_ref()
            .and_then(|own| own.lane.as_ref());
        if let (Some(lane), Some(output)) = (lane, run.output) {
            let log = lanelog_engine::run::log_path(lane, gate.asked, index, &need.name);
            check::link_log(self.workspace, output, log.as_ref())?;
        }
        Ok((vec![Body::CheckFinished(run)], claim))
    }

    fn run_trial(&self, gate: &OpenGate, need: &TrialNeed, survey: &Survey) -> Result<Body> {
        let settings = &gate.request.settings;
        let spec = settings
            .checks
            .iter()
            .find(|spec| spec.name == need.check)
            .expect(UNNAMED);
        let trier = Trier {
            launcher: self.launcher,
            request: &gate.request,
            survey,
            spec,
            need,
        };
        Ok(Body::TrialFinished(trier.run()?))
    }

    fn observe_side_by_side(&self, gate: &OpenGate, survey: &Survey) -> Result<Vec<Body>> {
        let Self {
            launcher,
            providers,
            ..
        } = *self;
        let observe = |need: &Need| {
            Ok(Some(match need {
                Need::Change => Body::ChangeObserved(survey.change.clone()),
                Need::Secrets => Body::SecretsScanned(survey.secrets.clone()),
                Need::Paths(need) => {
                    Body::PathsObserved(sight::look(launcher.workspace, survey, need)?)
                }
                Need::Scan(need) => {
                    let mut specs = gate.request.settings.scanners.iter();
                    let spec = specs.find(|spec| spec.name == need.source).expect(UNNAMED);
                    Body::SourceScanned(Scanner::new(launcher, survey, spec)?.run(need)?)
                }
                Need::Provider(need) => {
                    let policy = gate.facts.policy.as_ref().expect(UNNAMED);
                    Body::ProviderAnswered(providers.consult(survey, policy, need)?)
                }
                Need::Judges => {
                    Body::JudgesObserved(judges::observe(launcher.workspace, &gate.request, survey))
                }
                Need::Check(_) | Need::Trial(_) => return Ok(None),
            }))
        };
        let observations = parallel::map_on(gate.open.len(), &gate.open, observe);
        observations
            .into_iter()
            .filter_map(Result::transpose)
            .collect()
    }
}

/// Leaves only the items that `old` lacks.
fn keep_new<T: serde::Serialize>(items: &mut Vec<T>, old: &[T]) {
    let old = std::collections::BTreeSet::from_iter(old.iter().map(lanelog_events::encode));
    items.retain(|item| !old.contains(&lanelog_events::encode(item)));
}
