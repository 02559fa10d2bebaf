//! The conductor: tells each plan what it sees, and carries the lanes and candidates that the engine names.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use lanelog_engine::plan::{self, Plan};
use lanelog_engine::run::admit;
use lanelog_events::*;

use crate::config::ConfigTexts;
use crate::process::{Stop, is_interrupted};
use crate::run::{Placement, RunCommand, RunOptions};
use crate::runtime::Claim;
use crate::{Error, ErrorCode, Host, Result, sandbox};

/// How soon it sees a new lane, an answer or a budget's end.
const TICK: Duration = Duration::from_millis(100);

pub struct ConductOptions {
    pub jobs: u32,
    /// Keep going, for new lanes and answers.
    pub watch: bool,
    pub partial: bool,
    /// Its budgets are for all lanes together. Its agent is for those that name none.
    pub run: RunOptions,
}

#[derive(Default)]
pub struct Conducted {
    /// The plans that it had before it.
    pub plans: BTreeSet<PlanId>,
    /// Why it stopped early.
    pub halt: Option<String>,
    pub spent: Usage,
}

enum News {
    Event(Box<Event>),
    LaneEnded(PlanId, LaneId, Result<()>),
    BuildEnded(PlanId, Result<()>),
}

impl Host {
    /// Refuses what could only fail in every lane, before any is started.
    fn check_conducting(&mut self, options: &ConductOptions) -> Result<()> {
        self.may_start_agents()?;
        let configured = ConfigTexts::in_tree(&self.repo.root)?.run_settings()?;
        for id in self.open_plans()? {
            for lane in self
                .plan(&id)?
                .in_order()
                .filter(|lane| lane.standing.state == LaneState::Pending)
            {
                let (agent, idle) = self.choose_agent(
                    &configured,
                    lane.spec.agent.as_deref().or(options.run.agent.as_deref()),
                )?;
                admit(&agent, &options.run.budgets(idle))?;
            }
        }
        Ok(())
    }

    pub(super) fn may_start_agents(&self) -> Result<()> {
        match sandbox::is_available() || self.policy()?.unconfined_agents {
            true => Ok(()),
            false => Err(Error::new(
                ErrorCode::Config,
                "this system has no sandbox to confine the lanes' agents in",
            )
            .hint(format!(
                "to let them run unconfined, put this line at the top of {}: unconfined_agents = \
                 true",
                self.policy_file()?.display()
            ))),
        }
    }

    /// The steps in which the lanes would run.
    pub fn lane_order(&mut self, jobs: u32) -> Result<Vec<Vec<LaneId>>> {
        Ok(plan::order(
            &self
                .open_plans()?
                .iter()
                .map(|id| self.plan(id))
                .collect::<Result<Vec<_>>>()?,
            jobs,
        ))
    }

    fn worker(&self, news: &Sender<News>, halt: &Stop) -> Result<Self> {
        let mut host = self.fork()?;
        let news = news.clone();
        host.halt = Some(halt.clone());
        host.observe(move |_, event| {
            if matches!(
                event.body,
                Body::ModelCallFinished(_) | Body::LaneChanged(_)
            ) {
                let _ = news.send(News::Event(Box::new(event.clone())));
            }
        });
        Ok(host)
    }

    /// By its process, since a look at the claim itself could turn a starting conductor away.
    pub fn has_conductor(&self) -> bool {
        let holder = Claim::signature(&self.store, "conductor");
        holder
            .and_then(|holder| rustix::process::Pid::from_raw(holder.parse().ok()?))
            .is_some_and(|process| {
                rustix::process::test_kill_process(process) != Err(rustix::io::Errno::SRCH)
            })
    }

    pub fn conduct(&mut self, options: &ConductOptions) -> Result<Conducted> {
        let Some(_only) = Claim::attempt(&self.store, "conductor")?
            .map(|claim| claim.sign(&std::process::id().to_string()))
            .transpose()?
        else {
            let holder = Claim::signature(&self.store, "conductor").unwrap_or_default();
            return Err(Error::new(
                ErrorCode::ConductorBusy,
                format!("another conductor is at work here, as process {holder}"),
            )
            .hint(
                "with --watch it takes up new lanes; `lanelog view lanes` shows how they stand",
            ));
        };
        self.check_conducting(options)?;
        let halt = Stop::default();
        std::thread::scope(|scope| {
            self.conduct_in(scope, options, &halt)
                .inspect_err(|_| halt.set(true))
        })
    }

    fn conduct_in<'s>(
        &mut self,
        scope: &'s std::thread::Scope<'s, '_>,
        options: &'s ConductOptions,
        halt: &Stop,
    ) -> Result<Conducted> {
        let (sender, news) = mpsc::channel();
        let started = Instant::now();
        let budgets = options.run.budgets(Millis(0));
        let mut busy = BTreeMap::new();
        let mut building = BTreeSet::new();
        let mut logged_out = Vec::new();
        let mut conducted = Conducted::default();
        let mut seen = None::<(Instant, Oid, Vec<PlanId>)>;
        loop {
            conducted.halt = conducted
                .halt
                .or_else(|| plan::halt(&budgets, &conducted.spent, started.elapsed().into()))
                .or(is_interrupted().then(|| "the conductor was interrupted".to_owned()));
            halt.set(conducted.halt.is_some());
            if seen.as_ref().is_none_or(|(at, ..)| at.elapsed() > 3 * TICK) {
                seen = Some((
                    Instant::now(),
                    self.repo
                        .commit("HEAD")
                        .map_err(|error| error.hint("lanes start from a commit; make one first"))?,
                    self.open_plans()?,
                ));
            }
            let mut has_decided = false;
            for (head, id) in seen
                .iter()
                .flat_map(|(_, head, plans)| plans.iter().map(move |id| (head, id)))
            {
                let Some(mut plan) = self.find_plan(id)? else {
                    continue;
                };
                conducted.plans.insert(id.clone());
                let outlook = Outlook {
                    actor: self.actor.clone(),
                    head: head.clone(),
                    jobs: options.jobs,
                    busy: Vec::from_iter(busy.clone()),
                    logged_out: logged_out.clone(),
                    halt: conducted.halt.clone(),
                    partial: options.partial,
                    spent: conducted.spent,
                };
                let events = if plan::has_work(&plan, &outlook) {
                    self.tell_plan(id, Body::OutlookObserved(outlook))?
                } else {
                    Vec::new()
                };
                if !events.is_empty() {
                    (has_decided, plan) = (true, self.plan(id)?);
                }
                for event in events {
                    let Body::LaneScheduled(scheduled) = event.body else {
                        continue;
                    };
                    let Some(lane) = plan.lanes.get(&scheduled.lane) else {
                        continue;
                    };
                    busy.insert(scheduled.lane.clone(), lane.spec.owns.clone());
                    let mut host = self.worker(&sender, halt)?;
                    let sender = sender.clone();
                    let id = id.clone();
                    let spec = lane.spec.clone();
                    let shared = plan.shared.globs.clone();
                    scope.spawn(move || {
                        let outcome = host.carry_lane(&id, &spec, shared, &scheduled, &options.run);
                        drop(host);
                        sender.send(News::LaneEnded(id, spec.id, outcome))
                    });
                }
                if is_unbuilt(&plan) && conducted.halt.is_none() && building.insert(id.clone()) {
                    let mut host = self.worker(&sender, halt)?;
                    let sender = sender.clone();
                    let id = id.clone();
                    scope.spawn(move || {
                        sender.send(News::BuildEnded(
                            id.clone(),
                            host.build_candidate(&id, &options.run),
                        ))
                    });
                }
            }
            let is_idle = busy.is_empty() && building.is_empty() && !has_decided;
            let mut has_heard = false;
            for news in news
                .recv_timeout(if is_idle && !options.watch {
                    Duration::ZERO
                } else {
                    TICK
                })
                .into_iter()
                .chain(news.try_iter())
            {
                has_heard = true;
                let outcome = match news {
                    News::Event(event) => {
                        match &event.body {
                            Body::ModelCallFinished(call) => {
                                conducted.spent = conducted.spent.plus(call.usage)
                            }
                            Body::LaneChanged(changed) => {
                                if let Some(kind) = plan::notification(changed) {
                                    let mut host = self.fork()?;
                                    let changed = changed.clone();
                                    scope.spawn(move || host.notify(kind, &changed));
                                }
                            }
                            _ => {}
                        }
                        Ok(())
                    }
                    News::LaneEnded(plan, lane, outcome) => {
                        busy.remove(&lane);
                        logged_out.extend(
                            self.plan(&plan)?
                                .lanes
                                .remove(&lane)
                                .filter(|lane| lane.standing.logged_out)
                                .map(|lane| lane.spec.agent),
                        );
                        outcome
                    }
                    News::BuildEnded(plan, outcome) => {
                        building.remove(&plan);
                        outcome
                    }
                };
                outcome.or_else(|error| {
                    if error.code == ErrorCode::Interrupted {
                        Ok(())
                    } else {
                        Err(error)
                    }
                })?;
            }
            if is_idle && !has_heard && (!options.watch || conducted.halt.is_some()) {
                return Ok(conducted);
            }
        }
    }

    /// Carries a lane's run until it ends, waits for a person, or is to wait for another conductor.
    fn carry_lane(
        &mut self,
        plan: &PlanId,
        spec: &LaneSpec,
        shared: Vec<String>,
        scheduled: &LaneScheduled,
        options: &RunOptions,
    ) -> Result<()> {
        let session = scheduled.session;
        let options = RunOptions {
            agent: spec.agent.clone().or(options.agent.clone()),
            ..options.unbudgeted()
        };
        let logs = self
            .store
            .root()
            .join("logs")
            .to_string_lossy()
            .into_owned();
        let lane = LaneTerms {
            plan: plan.clone(),
            id: spec.id.clone(),
            owns: spec.owns.clone(),
            shared,
            manifest_path: None,
            logs,
        };
        let placement = Placement {
            name: spec.id.to_string(),
            base: scheduled.base.clone(),
            start: scheduled.base.clone(),
            merges: scheduled.after.clone(),
            lane: Some(lane),
        };
        let carry = || {
            let purged = || {
                Error::new(
                    ErrorCode::NotFound,
                    "its brief has been purged; add the lane again",
                )
            };
            self.start_at(session, &options, Some(placement))?;
            if self.take_over(session)? && self.wants_request(session)? {
                self.send(
                    session,
                    RunCommand::Submit(self.record().text(spec.brief)?.ok_or_else(purged)?),
                )?;
            }
            self.carry_to_closure(session)
        };
        match { carry }() {
            Err(error) if error.code != ErrorCode::Interrupted && !is_interrupted() => {
                let broke = LaneBroke {
                    lane: spec.id.clone(),
                    session,
                    reason: self.redactor.line(&error.message, 1000),
                };
                self.tell_plan(plan, Body::LaneBroke(broke)).map(drop)
            }
            _ => Ok(()),
        }
    }
}

fn is_unbuilt(plan: &Plan) -> bool {
    plan.candidate
        .as_ref()
        .is_some_and(|candidate| candidate.next_layer().is_some())
}
