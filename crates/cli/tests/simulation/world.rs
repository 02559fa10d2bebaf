//! Three processes carry three runs, while the disk, the power and the clock fail under them.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;

use lanelog_engine::State;
use lanelog_events::store::{Store, StoreError};
use lanelog_events::{Digest, Event, SessionId, Stage, Timestamp};
use lanelog_host::Runtime;
use tempfile::TempDir;

use crate::cast::{Player, Script, Work};
use crate::fake_disk::{Failure, FakeDisk};

const PROCESSES: usize = 3;
const STEPS_WITH_FAULTS: usize = 80;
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

pub struct Dice(u64);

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
        };
        Self {
            script,
            disk,
            store,
            acknowledged: Vec::new(),
            met: BTreeMap::new(),
            dice,
            processes: Default::default(),
            players: (0..3).map(player).collect(),
            _folder: folder,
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
                    script.start(dice)
                };
            };
            let run = session.run.as_ref().expect("a session starts with its run");
            has_ended = run.stage == Stage::Done;
            if player.carrier.is_none() && run.task.is_some() {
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

    /// Faults come at first. Once they stop, every run must come to its end. Then the power is cut
    /// once more.
    pub fn live(&mut self) -> Result<(), String> {
        for step in 0..MOST_STEPS {
            if self.players.is_empty() {
                self.cut_power();
                return Ok(());
            }
            let index = self.dice.below(self.players.len());
            let is_stormy = step < STEPS_WITH_FAULTS;
            let carrier = self.players[index]
                .carrier
                .filter(|_| self.dice.below(20) > 0);
            let process = carrier.unwrap_or_else(|| self.dice.below(PROCESSES));
            let failure = (is_stormy && self.dice.below(5) == 0).then(|| {
                self.dice
                    .pick(&[Failure::Halt, Failure::Sync, Failure::Full])
            });
            self.disk.machine().fuse = failure.map(|failure| (self.dice.below(5), failure));
            pass(self.dice.pick(&[0, 3, 700, 40_000, -90_000]));
            let outcome = self.act(process, index);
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
        Err("a run never reached its end".to_owned())
    }
}
