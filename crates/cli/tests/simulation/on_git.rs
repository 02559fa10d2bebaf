//! The promise about work again, for the host: the real binary, real git and real worktrees.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::support::Repo;
use crate::support::lanes::conducted;
use crate::world::Dice;

const STEPS: usize = 14;
const LANES: [&str; 3] = ["a", "b", "c"];

/// Each writes the file `WORK` somewhere in the folder `LANE`.
const AGENTS: [&str; 5] = [
    "touch LANE/WORK",
    "mkdir -p LANE/lib; touch LANE/lib/WORK; date +%N > LANE/code",
    "git init -q LANE/WORK.app; touch LANE/WORK.app/WORK; date +%N > LANE/code",
    "touch LANE/WORK; exit 10",
    "touch LANE/WORK; exit 30",
];

#[derive(Clone, Copy, Debug)]
enum Step {
    AddLane,
    ProposeLane,
    Conduct,
    KillConductor,
    Merge,
    Collect,
    Discard,
    Move,
    CloneAgain,
}

struct History {
    repo: Repo,
    dice: Dice,
    /// The name of each piece of work that its lane's agent is known to have written.
    written: Vec<String>,
    /// The newest piece that each lane was asked for.
    asked: BTreeMap<&'static str, String>,
    step: usize,
}

impl History {
    fn add_lane(&mut self, by: &Repo) {
        let is_free = |id: &&str| {
            let lane = by.json(&format!("lane show {id}"));
            lane["merged"] != false
        };
        let Some(id) = LANES.into_iter().find(is_free) else {
            return;
        };
        let work = format!("work-{}", self.step);
        let script = self
            .dice
            .pick(&AGENTS)
            .replace("LANE", id)
            .replace("WORK", &work);
        by.lane(id, &format!("mkdir -p {id}; {script}"), "");
        self.asked.insert(id, work);
    }

    fn conduct(&mut self) {
        for approval in self.repo.list("approvals") {
            self.repo.run(&format!("approve {}", approval["id"]));
        }
        let conducted = self.repo.run("conduct --partial");
        assert!(conducted.code <= 2, "{conducted:?}");
        for (id, work) in &self.asked {
            let lane = self.repo.json(&format!("lane show {id}"));
            // A person's change of a plan withdraws an agent's proposal.
            if lane["merged"] == false && !self.written.contains(work) {
                self.written.push(work.clone());
            }
        }
    }

    fn take(&mut self, step: Step) {
        let elsewhere = format!("repo-{}", self.step);
        match step {
            Step::AddLane => {
                self.add_lane(&self.repo.with("LANELOG_ACTOR", "human"));
                self.conduct();
            }
            Step::ProposeLane => self.add_lane(&self.repo.agent()),
            Step::Conduct => self.conduct(),
            Step::KillConductor => {
                self.add_lane(&self.repo.with("LANELOG_ACTOR", "human"));
                let mut conductor = self.repo.command("conduct --partial").spawn().unwrap();
                std::thread::sleep(Duration::from_millis(self.dice.below(500) as u64));
                conductor.kill().unwrap();
                conductor.wait().unwrap();
            }
            Step::Merge => {
                self.repo.run("plan merge default");
                self.take(Step::Collect);
            }
            Step::Collect => drop(self.repo.ok("gc --older-than 0s")),
            Step::Discard => {
                let id = self.dice.pick(&LANES);
                if self.repo.run(&format!("lane remove {id}")).code == 0 {
                    let work = self.asked.remove(id);
                    self.written
                        .retain(|written| Some(written) != work.as_ref());
                }
            }
            Step::Move => {
                self.repo.sh(&format!("mv \"$PWD\" ../{elsewhere}"));
                self.repo = self.repo.at(&elsewhere);
            }
            Step::CloneAgain => {
                self.repo.sh(&format!(
                    "here=$PWD; cd ..; mv \"$here\" {elsewhere}; git clone -q {elsewhere} \
                     \"$here\""
                ));
                self.asked.clear();
                self.take(Step::AddLane);
            }
        }
    }

    /// The names of the files in any worktree, on any branch of any clone, and in saved work.
    fn reachable(&self) -> String {
        self.repo.sh(
            "find $HOME -name 'work-*'; for clone in ../repo*; do git -C $clone log --branches \
             --name-only --format=; for saved in $(find $PWD/$clone/.git -name '*.bundle'); do git \
             -C $clone fetch -q $saved HEAD; git -C $clone show --name-only --format= FETCH_HEAD; \
             done; done",
        )
    }
}

pub fn live(seed: u64) {
    use Step::*;
    let repo = conducted("").unaudited();
    repo.write(".gitignore", "lib/\n").commit();
    let mut history = History {
        repo,
        dice: Dice(seed),
        written: Vec::new(),
        asked: BTreeMap::new(),
        step: 0,
    };
    let choices = [
        AddLane,
        AddLane,
        ProposeLane,
        Conduct,
        KillConductor,
        Merge,
        Merge,
        Collect,
        Discard,
        Move,
        CloneAgain,
    ];
    let mut steps = vec![AddLane];
    steps.extend((0..STEPS).map(|_| history.dice.pick(&choices)));
    steps.extend([Conduct, Merge]);
    for (number, step) in steps.iter().enumerate() {
        history.step = number;
        history.take(*step);
        assert!(
            number > 0 || !history.written.is_empty(),
            "the first lane wrote nothing"
        );
        let reachable = history.reachable();
        for work in &history.written {
            assert!(
                reachable.lines().any(|path| path.ends_with(work)),
                "seed {seed}: {work} cannot be reached after {:?}",
                &steps[..=number]
            );
        }
    }
    history.repo.sh("lanelog verify; lanelog replay");
}
