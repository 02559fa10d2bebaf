//! Three processes carry three runs or a plan, while the disk, the power and the clock fail under
//! them.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use lanelog_engine::internal::awaits_commit;
use lanelog_engine::{Part, State};
use lanelog_events::store::{Store, StoreError};
use lanelog_events::{Digest, Event, SessionId, Stage, Timestamp};
use lanelog_host::Runtime;
use tempfile::TempDir;

use crate::cast::{Player, Script, Work};
use crate::fake_disk::{Failure, FakeDisk};
use crate::project::{Hands, Project, plan_id, plan_in};

const PROCESSES: usize = 3;
const STEPS_WITH_FAULTS: usize = 80;
const STEPS_WITH_FAULTS_IN_A_PLAN: usize = 240;
const MOST_STEPS: usize = 5000;

thread_local! {
    static CLOCK: Cell<i64> = const { Cell::new(0) };
}

pub fn now() -> Timestamp {
    Timestamp(CLOCK.get())
}

pub fn pass(milliseconds: i64) {
    CLOCK.set(CLOCK.get() + milliseconds);
}

pub struct Dice(pub u64);

impl Dice {
    fn roll(&mut self) -> u64 {
        self.0 = Digest::of_value(&self.0).short();
        self.0
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.roll() as usize % bound
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }
}

pub struct World<'a> {
    pub script: &'a Script,
    pub disk: FakeDisk,
    pub store: Store,
    pub acknowledged: Vec<Event>,
    /// How often each kind of thing happened.
    pub met: BTreeMap<String, u64>,
    pub project: Option<Project>,
    /// The runs of lanes that have been given a player.
    cast: BTreeSet<SessionId>,
    dice: Dice,
    processes: [Option<Runtime>; PROCESSES],
    /// The runs that have not been seen to end.
    players: Vec<Player>,
    /// Snapshots are only a cache, and go to real files here.
    _folder: TempDir,
}

impl<'a> World<'a> {
    pub fn new(script: &'a Script, seed: u64) -> Self {
        CLOCK.set(1_800_000_000_000);
        let disk = FakeDisk::default();
        let folder = tempfile::tempdir().unwrap();
        let mut dice = Dice(seed);
        let store = Store::on(
            Arc::new(disk.clone()),
            folder.path(),
            dice.pick(&[2 << 10, 16 << 10, 4 << 20]),
        );
        store.key().unwrap();
        for text in &script.texts {
            store.put_text(text).unwrap();
        }
        let player = |number: u8| Player {
            session: SessionId::from_digest(&Digest::of(&[number])),
            work: Work::Good,
            carrier: None,
            lane: None,
        };
        Self {
            script,
            disk,
            store,
            acknowledged: Vec::new(),
            met: BTreeMap::new(),
            project: None,
            cast: BTreeSet::new(),
            dice,
            processes: Default::default(),
            players: (0..3).map(player).collect(),
            _folder: folder,
        }
    }

    /// Its runs are those of a plan's lanes.
    pub fn with_plan(self) -> Self {
        Self {
            project: Some(Project::new()),
            players: Vec::new(),
            ..self
        }
    }

    pub fn meet(&mut self, what: &str) {
        *self.met.entry(what.to_owned()).or_default() += 1;
    }

    fn kill(&mut self, process: usize) {
        self.processes[process] = None;
        for player in &mut self.players {
            if player.carrier == Some(process) {
                player.carrier = None;
            }
        }
    }

    fn cut_power(&mut self) {
        self.meet("power cut");
        for process in 0..PROCESSES {
            self.kill(process);
        }
        self.disk.machine().cut_power(self.dice.roll());
    }

    /// One hold of the lock, for one run.
    fn act(&mut self, process: usize, index: usize) -> Result<(), StoreError> {
        let Self {
            script,
            store,
            processes,
            players,
            dice,
            met,
            acknowledged,
            ..
        } = self;
        let runtime = match &mut processes[process] {
            Some(runtime) => runtime,
            dead => dead.insert(Runtime::open(store)?.with_clock(now)),
        };
        let player = &mut players[index];
        let mut has_ended = false;
        let id = player.session;
        let inputs = |state: &State| {
            let Some(session) = state.sessions.get(&id) else {
                has_ended = acknowledged.iter().any(|event| event.session == id);
                player.carrier = Some(process);
                return if has_ended {
                    Vec::new()
                } else {
                    script.start(player.lane.as_ref(), dice)
                };
            };
            let run = session.run.as_ref().expect("a session starts with its run");
            if awaits_commit(run) {
                player.carrier = Some(process);
                return vec![script.after_failed_commit(dice)];
            }
            has_ended = run.stage == Stage::Done && run.task.is_none();
            let awaits_conductor = player.lane.is_some() && run.is_interrupted;
            if (player.carrier.is_none() || awaits_conductor) && run.task.is_some() {
                player.carrier = Some(process);
                return script.take_over();
            }
            let is_observed =
                player.carrier.is_none_or(|carrier| carrier == process) && dice.below(30) > 0;
            let mut meet = |what: &str| *met.entry(what.to_owned()).or_default() += 1;
            let observation = if is_observed {
                script.observation(player, session, dice, &mut meet)
            } else {
                None
            };
            vec![observation.unwrap_or_else(|| script.command(player, session, dice))]
        };
        let events = runtime.commit(id, inputs, &[])?;
        acknowledged.extend(events);
        if has_ended {
            players.remove(index);
        }
        Ok(())
    }

    /// One step of the plan. Each lane that has been given a run then gets a player.
    fn act_on_plan(&mut self, process: usize) -> Result<(), StoreError> {
        let project = self.project.as_mut().expect("there is a plan");
        let runtime = match &mut self.processes[process] {
            Some(runtime) => runtime,
            dead => dead.insert(Runtime::open(&self.store)?.with_clock(now)),
        };
        let mut hands = Hands {
            script: self.script,
            store: &self.store,
            runtime,
            dice: &mut self.dice,
        };
        self.acknowledged.extend(project.act(&mut hands)?);
        let state = runtime.read(&[Part::Session(plan_id().session())])?;
        for lane in plan_in(state).iter().flat_map(|plan| plan.in_order()) {
            if let Some(session) = lane.standing.session
                && self.cast.insert(session)
            {
                self.players.push(Player {
                    session,
                    work: Work::Good,
                    carrier: None,
                    lane: Some(lane.spec.clone()),
                });
            }
        }
        Ok(())
    }

    /// Faults come at first. Once they stop, every run must come to its end. Then the power is cut
    /// once more.
    pub fn live(&mut self) -> Result<(), String> {
        for step in 0..MOST_STEPS {
            let has_open_plan = self.project.as_ref().is_some_and(|plan| !plan.is_finished);
            if self.players.is_empty() && !has_open_plan {
                self.cut_power();
                return Ok(());
            }
            let is_plans_turn =
                has_open_plan && (self.players.is_empty() || self.dice.below(4) == 0);
            let index = (!is_plans_turn).then(|| self.dice.below(self.players.len()));
            let is_stormy = match self.project {
                Some(_) => step < STEPS_WITH_FAULTS_IN_A_PLAN,
                None => step < STEPS_WITH_FAULTS,
            };
            let carrier = index
                .and_then(|index| self.players[index].carrier)
                .filter(|_| self.dice.below(20) > 0);
            let process = carrier.unwrap_or_else(|| self.dice.below(PROCESSES));
            let failure = (is_stormy && self.dice.below(5) == 0).then(|| {
                self.dice
                    .pick(&[Failure::Halt, Failure::Sync, Failure::Full])
            });
            self.disk.machine().fuse = failure.map(|failure| (self.dice.below(5), failure));
            pass(self.dice.pick(&[0, 3, 700, 40_000, -90_000]));
            let outcome = match index {
                Some(index) => self.act(process, index),
                None => self.act_on_plan(process),
            };
            self.disk.machine().fuse = None;
            match (outcome, failure) {
                (Err(StoreError::Io { .. }), Some(failure)) => {
                    self.meet(&format!("{failure:?}"));
                    self.kill(process);
                    if self.dice.below(3) == 0 {
                        self.cut_power()
                    }
                }
                (Err(error), _) => return Err(format!("step {step}: {error}")),
                (Ok(()), _) => {}
            }
        }
        Err("a run or the plan never reached its end".to_owned())
    }
}
