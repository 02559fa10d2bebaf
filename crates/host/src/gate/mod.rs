//! Carries out what a gate asks for. Every `if` about blocking, skipping or retrying is the engine's.

mod arrival;
mod check;
mod invocation;
mod junit;
mod output;
mod provoked;
mod scanner;
mod scope;
mod sight;
mod survey;
mod tree;

pub(crate) use invocation::{SECRET_GONE, batches, scratch};
use lanelog_engine::gate::OpenGate;
use lanelog_events::*;
pub(crate) use output::Output;
pub(crate) use scanner::believe;
pub(crate) use scope::Source;
pub(crate) use survey::{Survey, read_blob};
pub(crate) use tree::Tree;

use crate::config::ConfigTexts;
use crate::process::Limit;
use crate::runtime::Claim;
use crate::{ErrorCode, Host, Result, parallel};

/// What a client asks of [`Host::gate`].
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

impl Host {
    /// Runs one gate as a session of its own, and returns its events.
    pub fn gate(&mut self, options: GateOptions) -> Result<Vec<Event>> {
        let audience = if self.actor.is_person() {
            Audience::Person
        } else {
            Audience::Agent
        };
        let settings = self.settings_for(&options.scope, options.accept_marks)?;
        self.check_policy(&settings.0)?;
        self.gate_for(options, settings, (audience, Via::Command), None)
    }

    /// Gates what is about to enter history, and answers as the git guard.
    pub fn guard(&mut self, scope: Scope, skip_reason: Option<&str>) -> Result<Vec<Event>> {
        self.guard_with(
            Via::Git,
            scope,
            skip_reason,
            (self.settings_or_problem(), SettingsOrigin::WorkingTree),
        )
    }

    pub(crate) fn guard_with(
        &mut self,
        via: Via,
        scope: Scope,
        skip_reason: Option<&str>,
        settings: (Fact<Settings>, SettingsOrigin),
    ) -> Result<Vec<Event>> {
        let skip_reason = skip_reason.map(|reason| self.redactor.line(reason, 500));
        self.gate_for(
            GateOptions::new(scope),
            settings,
            (Audience::Commit, via),
            skip_reason,
        )
    }

    pub(crate) fn gate_for(
        &mut self,
        options: GateOptions,
        (settings, origin): (Fact<Settings>, SettingsOrigin),
        (audience, via): (Audience, Via),
        skip_reason: Option<String>,
    ) -> Result<Vec<Event>> {
        let GateOptions {
            scope,
            call_site,
            checks,
            fresh,
            ..
        } = options;

        // A long-lived host gates more than once.
        if self.early_status.is_none() {
            self.started = std::time::Instant::now();
        }
        self.warm_up()?;
        let status = self.status()?;
        let mut survey = self.survey(&scope, &status)?;
        let kind = if checks == CheckMode::Baseline {
            SessionKind::Admin
        } else {
            SessionKind::Gate
        };
        let call_site = call_site.unwrap_or(scope.default_call_site());
        let request = GateRequest {
            actor: self.actor.clone(),
            audience,
            call_site,
            scope,
            checks,
            fresh,
            confined: self.own_sandbox().is_some(),
            owned: None,
            settings,
            origin,
            skip_reason,
        };
        let session = self.new_session()?;
        self.carry(
            session,
            vec![
                self.session_started(kind, via),
                Body::GateRequested(request),
            ],
            &mut survey,
        )
    }

    /// Under `--base` the settings come from that commit, so that a change cannot switch off its own gate.
    fn settings_for(
        &self,
        scope: &Scope,
        accepted: bool,
    ) -> Result<(Fact<Settings>, SettingsOrigin)> {
        let Scope::Base(reference) = scope else {
            return Ok((self.settings()?, SettingsOrigin::WorkingTree));
        };
        let texts = ConfigTexts::in_commit(&self.repo, &self.repo.commit(reference)?)?;
        let settings = texts.redacted_settings(&self.key, &self.redactor)?;
        let mut added = match self.settings() {
            Err(error) if accepted => return Err(error),
            proposed => proposed
                .map(|proposed| proposed.exemptions.clone())
                .unwrap_or_default(),
        };
        added
            .ignores
            .retain(|ignore| !settings.exemptions.ignores.contains(ignore));
        added
            .marks
            .retain(|mark| !settings.exemptions.marks.contains(mark));
        Ok((
            Fact::new(settings),
            SettingsOrigin::Commit { added, accepted },
        ))
    }

    /// Answers a gate to its end. If that cannot be done, the session is told so.
    pub(crate) fn carry(
        &mut self,
        session: SessionId,
        inputs: Vec<Body>,
        survey: &mut Survey,
    ) -> Result<Vec<Event>> {
        self.answer_gate(session, inputs, survey)
            .inspect_err(|error| {
                let by = if error.code == ErrorCode::Interrupted {
                    Interruption::Signal
                } else {
                    Interruption::Failure
                };
                let _ = self.commit_with(session, |known| {
                    known
                        .map(|_| Body::Interrupted(Interrupted { by }))
                        .into_iter()
                        .collect()
                });
            })
    }

    /// Commits the inputs that open a gate, then answers its effects until it concludes.
    ///
    /// Every gate first asks for the change, which only reads. It has been observed ahead, so a gate
    /// that asks for nothing more costs one batch and one sync.
    pub(crate) fn answer_gate(
        &mut self,
        session: SessionId,
        mut inputs: Vec<Body>,
        survey: &mut Survey,
    ) -> Result<Vec<Event>> {
        inputs.extend(self.observe_policy(&survey.change));
        inputs.extend([
            Body::ChangeObserved(survey.change.clone()),
            Body::SecretsScanned(survey.secrets.clone()),
        ]);
        let mut events = self.commit(session, inputs)?;
        while let Some(gate) = self
            .session(session)
            .and_then(|session| session.gate.clone())
            .filter(|gate| !gate.open.is_empty())
        {
            // The claim lasts until the result is on record, where those who waited will find it.
            let (observations, _claim) = self.answer(&gate, survey)?;
            events.extend(self.commit(session, observations)?);
        }
        Ok(events)
    }

    fn answer(&self, gate: &OpenGate, survey: &mut Survey) -> Result<(Vec<Body>, Option<Claim>)> {
        self.record().load(gate)?;
        let settings = &gate.request.settings;
        let missing = "the engine asks only for what its settings name";
        if let [Need::Check(need)] = &gate.open[..] {
            let name = format!(
                "check-{:.32}",
                Digest::of_value(&(&self.worktree, need.inputs))
            );
            let claim = need
                .shareable
                .then(|| Claim::attempt(&self.store, &name))
                .transpose()?;
            // Past the deadline it is run all the same, which at once reports that there was no time.
            if matches!(claim, Some(None))
                && Claim::wait(
                    &self.store,
                    &name,
                    Limit::new(Millis::DAY, self.deadline),
                    &self.stop,
                )?
                .is_some()
            {
                return Ok((
                    vec![Body::CheckAwaited(CheckAwaited {
                        name: need.name.clone(),
                    })],
                    None,
                ));
            }
            let (index, spec) = settings
                .checks
                .iter()
                .enumerate()
                .find(|(_, spec)| spec.name == need.name)
                .expect(missing);
            let run = self.run_check(
                spec,
                need,
                gate.request.confined.then_some(&settings.sandbox),
                &mut survey.tree,
            )?;
            if let Some((lane, text)) = self
                .moored
                .as_ref()
                .and_then(|moored| moored.lane.as_ref())
                .zip(run.output)
            {
                self.link_log(
                    text,
                    lanelog_engine::run::log_path(lane, gate.asked, index, &spec.name).as_ref(),
                )?;
            }
            return Ok((vec![Body::CheckFinished(run)], claim.flatten()));
        }
        let survey = &*survey;
        let observations = parallel::map_on(gate.open.len(), &gate.open, |need| match need {
            Need::Change => Ok(Some(Body::ChangeObserved(survey.change.clone()))),
            Need::Secrets => Ok(Some(Body::SecretsScanned(survey.secrets.clone()))),
            Need::Paths(need) => Ok(Some(Body::PathsObserved(self.look(survey, need)?))),
            Need::Scan(need) => {
                let spec = settings
                    .scanners
                    .iter()
                    .find(|spec| spec.name == need.source)
                    .expect(missing);
                Ok(Some(Body::SourceScanned(
                    self.run_scanner(survey, spec, need)?,
                )))
            }
            Need::Provider(need) => Ok(Some(Body::ProviderAnswered(self.consult(
                survey,
                gate.facts.policy.as_ref().expect(missing),
                need,
            )?))),
            Need::Check(_) => Ok(None),
        });
        Ok((
            observations
                .into_iter()
                .filter_map(Result::transpose)
                .collect::<Result<_>>()?,
            None,
        ))
    }
}
