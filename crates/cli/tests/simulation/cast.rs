//! Agents, hosts and people. What they observe is taken from one run of the real binary.

use lanelog_engine::Session;
use lanelog_events::store::{Query, Record, Store};
use lanelog_events::{
    Actor, ActorKind, AgentEnding, AgentFinished, Answer, ApprovalAnswered, ApprovalPolicy,
    Artifact, BareCommand, Berth, Body, CancelRequested, CheckRun, CheckTrial, Closure, Digest,
    Fact, InputSupplied, Interrupted, Interruption, LaneSpec, LaneTerms, Need, Refers, RepoPath,
    SessionId, SessionKind, SessionStarted, Settled, Submitted, Task, TextRef, TimerFired,
};

use crate::project::{commit_of, plan_id};
use crate::support::runs::{IS_GOOD, with_agent};
use crate::support::{check, token};
use crate::world::{Dice, now, pass};

/// What a working tree can hold. The recorded run goes through them in this order.
#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    Leak,
    RedCheck,
    Good,
}

const WORKS: [Work; 3] = [Work::Leak, Work::RedCheck, Work::Good];

pub struct Script {
    inputs: Vec<Body>,
    pub texts: Vec<String>,
}

/// The data of the script's nth input of one type.
macro_rules! recorded {
    ($script:expr, $variant:ident, $nth:expr) => {
        $script
            .inputs
            .iter()
            .filter_map(|input| {
                if let Body::$variant(data) = input {
                    Some(data.clone())
                } else {
                    None
                }
            })
            .nth($nth as usize)
            .unwrap()
    };
}

/// One run's part of the world.
pub struct Player {
    pub session: SessionId,
    pub work: Work,
    /// The process that does its tasks.
    pub carrier: Option<usize>,
    pub lane: Option<LaneSpec>,
}

impl Script {
    pub fn record() -> Self {
        let agent =
            "case $LANELOG_ROUND in 1) echo good $LEAK;; 2) echo bad;; *) echo good;; esac > a.txt";
        let repo = with_agent(agent, &check("test", IS_GOOD, ""));
        repo.with("LEAK", &token(1)).closes(
            "run Go --approval on-green --max-time 1h",
            "success",
            0,
        );
        let record: &dyn Record = &Store::at(repo.store());
        let events = record.events(Query::default()).unwrap().map(Result::unwrap);
        let inputs = Vec::from_iter(
            events
                .filter(|event| event.cause.is_none())
                .map(|event| event.body),
        );
        for input in &inputs {
            record.load(input).unwrap();
        }
        let texts = inputs.iter().flat_map(|input| input.references().texts);
        Self {
            texts: texts
                .map(|text| record.text(text).unwrap().unwrap())
                .collect(),
            inputs,
        }
    }

    pub fn tree(&self, work: Work) -> Digest {
        recorded!(self, ChangeObserved, work).tree
    }

    pub fn start(&self, lane: Option<&LaneSpec>, dice: &mut Dice) -> Vec<Body> {
        let mut terms = recorded!(self, RunRequested, 0);
        terms.approval = dice.pick(&[
            terms.approval.clone(),
            ApprovalPolicy::Human,
            ApprovalPolicy::Caller,
        ]);
        terms.max_rounds = dice.pick(&[1, 2, 3]);
        let mut submitted = recorded!(self, Submitted, 0);
        if let Some(lane) = lane {
            submitted = Submitted {
                request: lane.brief,
                ..submitted
            };
            terms.approval = recorded!(self, RunRequested, 0).approval;
            terms.lane = Some(LaneTerms {
                plan: plan_id(),
                id: lane.id.clone(),
                owns: lane.owns.clone(),
                shared: vec!["a.txt".to_owned()],
                manifest_path: None,
                logs: String::new(),
            });
            terms.workplace.berth = Some(Berth {
                branch: lane.id.to_string(),
                name: lane.id.to_string(),
                port: 0,
                folder: String::new(),
                origin: String::new(),
            });
        }
        vec![
            Body::SessionStarted(recorded!(self, SessionStarted, 0)),
            Body::RunRequested(terms),
            Body::Submitted(submitted),
        ]
    }

    pub fn session_started(&self, kind: SessionKind) -> Body {
        Body::SessionStarted(SessionStarted {
            kind,
            ..recorded!(self, SessionStarted, 0)
        })
    }

    pub fn words(&self) -> TextRef {
        recorded!(self, Submitted, 0).request
    }

    pub fn actor(&self, kind: ActorKind) -> Actor {
        Actor {
            kind,
            ..recorded!(self, Submitted, 0).actor
        }
    }

    /// A command from anyone at any time, which mostly does not fit the stage.
    pub fn command(&self, player: &Player, session: &Session, dice: &mut Dice) -> Body {
        let actor = self.actor(dice.pick(ActorKind::ALL));
        let words = self.words();
        let approval = session.run.as_ref().and_then(|run| run.approval.as_ref());
        match dice.below(16) {
            0 => Body::CancelRequested(CancelRequested {
                actor,
                by_signal: false,
            }),
            1..4 => Body::CloseRequested(BareCommand { actor }),
            4..8 => Body::InputSupplied(InputSupplied {
                actor,
                input: words,
            }),
            _ => Body::ApprovalAnswered(ApprovalAnswered {
                actor,
                approval_id: approval
                    .map(|approval| approval.id.to_string())
                    .unwrap_or_default(),
                decision: dice.pick(&[
                    Answer::Approve,
                    Answer::Approve,
                    Answer::Reject,
                    Answer::Revise,
                ]),
                feedback: Some(words),
                tree: self.tree(player.work),
            }),
        }
    }

    /// A person has the commit tried again, or gives up on it.
    pub fn after_failed_commit(&self, dice: &mut Dice) -> Body {
        let actor = self.actor(ActorKind::Human);
        match dice.below(4) {
            0 => Body::CancelRequested(CancelRequested {
                actor,
                by_signal: false,
            }),
            _ => Body::ResumeRequested(BareCommand { actor }),
        }
    }

    pub fn take_over(&self) -> Vec<Body> {
        vec![
            Body::Interrupted(Interrupted {
                by: Interruption::Killed,
            }),
            Body::ResumeRequested(BareCommand {
                actor: self.actor(ActorKind::Human),
            }),
        ]
    }

    /// What the carrier observes next, if the run has a task.
    pub fn observation(
        &self,
        player: &mut Player,
        session: &Session,
        dice: &mut Dice,
        met: &mut impl FnMut(&str),
    ) -> Option<Body> {
        let run = session.run.as_ref()?;
        // The agent may have left a process behind, which edits after the gate has looked.
        if matches!(run.task, None | Some(Task::Diff)) && dice.below(4) == 0 {
            player.work = dice.pick(&WORKS);
        }
        let tree = self.tree(player.work);
        Some(match run.task.as_ref()? {
            Task::Agent(_) if dice.below(12) == 0 => {
                met("hang");
                pass(run.wake_at(now())?.0 - now().0);
                Body::TimerFired(TimerFired {})
            }
            Task::Agent(_) => {
                player.work = dice.pick(&WORKS);
                let endings = [
                    AgentEnding::Question,
                    AgentEnding::GaveUp,
                    AgentEnding::Silent,
                    AgentEnding::Failed("it crashed".into()),
                    AgentEnding::LoginExpired("401".into()),
                ];
                let ending = if dice.below(4) == 0 {
                    dice.pick(&endings)
                } else {
                    AgentEnding::Done
                };
                if ending == AgentEnding::Done && player.work != Work::Good {
                    met("lie");
                }
                let mut ignored = Vec::new();
                if player.lane.is_some() && dice.below(4) == 0 {
                    ignored.push(RepoPath::new("lib/a.py"));
                }
                Body::AgentFinished(AgentFinished {
                    ignored,
                    ending,
                    words: "All checks pass.".into(),
                    ..recorded!(self, AgentFinished, 0)
                })
            }
            Task::Gate { .. } => match dice.pick(&session.gate.as_ref()?.open) {
                Need::Change => Body::ChangeObserved(recorded!(self, ChangeObserved, player.work)),
                Need::Secrets => Body::SecretsScanned(recorded!(self, SecretsScanned, player.work)),
                Need::Check(need) => Body::CheckFinished(CheckRun {
                    remarks: None,
                    inputs: need.inputs,
                    ..recorded!(self, CheckFinished, player.work)
                }),
                Need::Trial(need) => Body::TrialFinished(CheckTrial {
                    need,
                    run: Some(recorded!(self, CheckFinished, Work::Good)),
                    problem: None,
                }),
                need => panic!("the script has no answer to {need}"),
            },
            Task::Diff => Body::ArtifactObserved(Artifact {
                tree,
                ..recorded!(self, ArtifactObserved, 0)
            }),
            Task::Settle { .. } if player.lane.is_some() && dice.below(8) == 0 => {
                met("unreadable worktree");
                Body::Settled(Settled {
                    tree: None,
                    files: Fact::default(),
                    failure: Some("git failed".to_owned()),
                    ..recorded!(self, Settled, 0)
                })
            }
            Task::Settle { closure, .. } => Body::Settled(Settled {
                commit: (player.lane.is_some() && *closure == Closure::Success)
                    .then(|| commit_of(player.session)),
                tree: Some(tree),
                ..recorded!(self, Settled, 0)
            }),
        })
    }
}
