//! The conductor: tells each plan what it sees, and carries what the engine names.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::Scope as Threads;
use std::time::{Duration, Instant};

use lanelog_engine::plan::{self, Plan};
use lanelog_engine::run::admit;
use lanelog_events::{
    Body, LaneChanged, LaneId, LaneScheduled, LaneState, Millis, Oid, Outlook, PlanId, Usage,
};
use lanelog_system::claim::Claim;
use lanelog_system::process::{Stop, is_interrupted};

use super::handle::may_start_agents;
use super::{PlanHandle, open_plans};
use crate::recorder::{Observer, Recorder};
use crate::run::{RunContext, RunOptions, choose_agent};
use crate::workspace::Workspace;
use crate::{Error, ErrorCode, Result};

const CLAIM: &str = "conductor";
/// How soon it sees an answer or a budget's end.
const TICK: Duration = Duration::from_millis(100);
/// How soon it sees a new commit or a new plan.
const BETWEEN_LOOKS: Duration = Duration::from_millis(300);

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

/// What its workers tell it.
enum News {
    Spent(Usage),
    LaneChanged(Box<LaneChanged>),
    LaneEnded(PlanId, LaneId, Result<()>),
    BuildEnded(PlanId, Result<()>),
}

struct Conductor<'scope, 'env> {
    workspace: &'env Workspace,
    recorder: &'env mut Recorder,
    options: &'env ConductOptions,
    threads: &'scope Threads<'scope, 'env>,
    halt: Stop,
    sender: Sender<News>,
    /// The lanes that it is carrying, with the paths that they own.
    busy: BTreeMap<LaneId, Vec<String>>,
    building: BTreeSet<PlanId>,
    logged_out: Vec<Option<String>>,
    conducted: Conducted,
}

/// By its process, since a look at the claim itself could turn a starting conductor away.
pub(crate) fn has_conductor(workspace: &Workspace) -> bool {
    let holder = Claim::signature(&workspace.claims_folder(), CLAIM);
    let process = holder.and_then(|holder| rustix::process::Pid::from_raw(holder.parse().ok()?));
    process.is_some_and(|process| {
        rustix::process::test_kill_process(process) != Err(rustix::io::Errno::SRCH)
    })
}

pub(crate) fn conduct(
    workspace: &Workspace,
    recorder: &mut Recorder,
    options: &ConductOptions,
) -> Result<Conducted> {
    let Some(claim) = workspace.try_claim(CLAIM)? else {
        let holder = Claim::signature(&workspace.claims_folder(), CLAIM).unwrap_or_default();
        let problem = format!("another conductor is at work here, as process {holder}");
        return Err(Error::new(ErrorCode::ConductorBusy, problem)
            .hint("with --watch it takes up new lanes; `lanelog view lanes` shows their states"));
    };
    let _claim = claim.sign(&std::process::id().to_string())?;
    refuse_hopeless(workspace, recorder, options)?;
    let halt = Stop::default();
    let (sender, news) = mpsc::channel();
    std::thread::scope(|threads| {
        let conductor = Conductor {
            workspace,
            recorder,
            options,
            threads,
            halt: halt.clone(),
            sender,
            busy: BTreeMap::new(),
            building: BTreeSet::new(),
            logged_out: Vec::new(),
            conducted: Conducted::default(),
        };
        conductor.run(&news).inspect_err(|_| halt.set(true))
    })
}

/// Refuses what could only fail in every lane, before any is started.
fn refuse_hopeless(
    workspace: &Workspace,
    recorder: &mut Recorder,
    options: &ConductOptions,
) -> Result<()> {
    may_start_agents(workspace)?;
    let configured = workspace.run_settings()?;
    let lanes = open_plans(recorder)?.into_iter().flat_map(Plan::in_order);
    for lane in lanes.filter(|lane| lane.standing.state == LaneState::Pending) {
        let name = lane.spec.agent.as_deref().or(options.run.agent.as_deref());
        let (agent, idle) = choose_agent(workspace, &configured, name)?;
        admit(&agent, &options.run.budgets(idle))?;
    }
    Ok(())
}

impl<'scope> Conductor<'scope, '_> {
    fn run(mut self, news: &Receiver<News>) -> Result<Conducted> {
        let started = Instant::now();
        let mut looked_at = Instant::now();
        let (mut head, mut plans) = self.look()?;
        loop {
            self.mind_halt(started.elapsed().into());
            if looked_at.elapsed() > BETWEEN_LOOKS {
                looked_at = Instant::now();
                (head, plans) = self.look()?;
            }
            let mut has_decided = false;
            for id in &plans {
                has_decided |= self.advance(id, &head)?;
            }
            let is_idle = self.busy.is_empty() && self.building.is_empty() && !has_decided;
            let patience = if is_idle && !self.options.watch {
                Duration::ZERO
            } else {
                TICK
            };
            let mut has_heard = false;
            for item in news
                .recv_timeout(patience)
                .into_iter()
                .chain(news.try_iter())
            {
                has_heard = true;
                self.hear(item)?;
            }
            let keeps_watch = self.options.watch && self.conducted.halt.is_none();
            if is_idle && !has_heard && !keeps_watch {
                return Ok(self.conducted);
            }
        }
    }

    /// `HEAD`, and the open plans.
    fn look(&mut self) -> Result<(Oid, Vec<PlanId>)> {
        let head = self.workspace.repo.commit("HEAD");
        let head = head.map_err(|error| error.hint("lanes start from a commit; make one first"))?;
        let plans = open_plans(self.recorder)?
            .iter()
            .map(|plan| plan.id.clone())
            .collect();
        Ok((head, plans))
    }

    fn mind_halt(&mut self, elapsed: Millis) {
        if self.conducted.halt.is_none() {
            let budgets = self.options.run.budgets(Millis(0));
            let interruption = is_interrupted().then(|| "the conductor was interrupted".to_owned());
            self.conducted.halt =
                plan::halt(&budgets, &self.conducted.spent, elapsed).or(interruption);
        }
        self.halt.set(self.conducted.halt.is_some());
    }

    fn handle(&mut self, id: &PlanId) -> PlanHandle<'_> {
        PlanHandle {
            workspace: self.workspace,
            recorder: self.recorder,
            id: id.clone(),
            context: RunContext::default(),
        }
    }

    /// Tells a plan the outlook, and starts what it asks for. Returns whether it decided anything.
    fn advance(&mut self, id: &PlanId, head: &Oid) -> Result<bool> {
        let Some(mut plan) = self.handle(id).find()? else {
            return Ok(false);
        };
        self.conducted.plans.insert(id.clone());
        let outlook = Outlook {
            actor: self.workspace.actor.clone(),
            head: head.clone(),
            jobs: self.options.jobs,
            busy: self.busy.clone().into_iter().collect(),
            logged_out: self.logged_out.clone(),
            halt: self.conducted.halt.clone(),
            partial: self.options.partial,
            spent: self.conducted.spent,
        };
        let has_work = plan::has_work(&plan, &outlook);
        if has_work {
            let events = self.handle(id).tell(Body::OutlookObserved(outlook))?;
            plan = self.handle(id).plan()?;
            for event in events {
                if let Body::LaneScheduled(scheduled) = event.body {
                    self.start_lane(&plan, scheduled)?;
                }
            }
        }
        let is_unbuilt = plan
            .candidate
            .is_some_and(|candidate| candidate.next_layer().is_some());
        if is_unbuilt && self.conducted.halt.is_none() && self.building.insert(id.clone()) {
            let options = &self.options.run;
            self.spawn(id, move |mut plan| {
                let outcome = plan.build_candidate(options);
                Some(News::BuildEnded(plan.id, outcome))
            })?;
        }
        Ok(has_work)
    }

    fn start_lane(&mut self, plan: &Plan, scheduled: LaneScheduled) -> Result<()> {
        let Some(lane) = plan.lanes.get(&scheduled.lane) else {
            return Ok(());
        };
        let spec = lane.spec.clone();
        let shared = plan.shared.globs.clone();
        let options = &self.options.run;
        self.busy.insert(spec.id.clone(), spec.owns.clone());
        self.spawn(&plan.id, move |mut plan| {
            let outcome = plan.carry_lane(&spec, shared, &scheduled, options);
            Some(News::LaneEnded(plan.id, spec.id, outcome))
        })
    }

    /// Does some work for a plan on a thread of its own.
    fn spawn(
        &self,
        id: &PlanId,
        work: impl FnOnce(PlanHandle) -> Option<News> + Send + 'scope,
    ) -> Result<()> {
        let observer = Observer::default();
        let sender = self.sender.clone();
        observer.set(Box::new(move |_, event| {
            let news = match &event.body {
                Body::ModelCallFinished(call) => News::Spent(call.usage),
                Body::LaneChanged(changed) => News::LaneChanged(Box::new(changed.clone())),
                _ => return,
            };
            let _ = sender.send(news);
        }));
        let workspace = self.workspace;
        let mut recorder = Recorder::open(&workspace.store, observer.clone())?;
        let context = RunContext {
            observer,
            deadline: None,
            halt: Some(self.halt.clone()),
        };
        let id = id.clone();
        let sender = self.sender.clone();
        self.threads.spawn(move || {
            if let Some(news) = work(PlanHandle {
                workspace,
                recorder: &mut recorder,
                id,
                context,
            }) {
                let _ = sender.send(news);
            }
        });
        Ok(())
    }

    fn hear(&mut self, news: News) -> Result<()> {
        let outcome = match news {
            News::Spent(usage) => {
                self.conducted.spent = self.conducted.spent.plus(usage);
                Ok(())
            }
            News::LaneChanged(changed) => match plan::notification(&changed) {
                Some(kind) => self.spawn(&changed.plan.clone(), move |mut plan| {
                    let _ = plan.notify(kind, &changed);
                    None
                }),
                None => Ok(()),
            },
            News::LaneEnded(plan, lane, outcome) => {
                self.busy.remove(&lane);
                if let Some(lane) = self.handle(&plan).plan()?.lanes.remove(&lane)
                    && lane.standing.logged_out
                {
                    self.logged_out.push(lane.spec.agent);
                }
                outcome
            }
            News::BuildEnded(plan, outcome) => {
                self.building.remove(&plan);
                outcome
            }
        };
        match outcome {
            Err(error) if error.code == ErrorCode::Interrupted => Ok(()),
            other => other,
        }
    }
}
