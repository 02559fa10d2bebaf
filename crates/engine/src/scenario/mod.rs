//! Tests a rule with no process: given some inputs, when one more comes, then these decisions.

pub mod sample;

use lanelog_events::{
    Body, CheckTrial, Delivery, Event, GateRequest, Need, PlanId, RefusalCode, Rules, RulesAdopted,
    RunTerms, Seq, SessionId, SessionKind, Settings, Timestamp, TrialSetting,
};

use crate::run::{Policy, Run};
use crate::{Session, State, decide, evolve};

pub struct Scenario {
    pub state: State,
    session: SessionId,
    last: Seq,
    /// What the newest input led to.
    pub decisions: Vec<Body>,
}

impl Scenario {
    fn start(kind: SessionKind, session: SessionId) -> Self {
        let empty = Self {
            state: State::default(),
            session,
            last: Seq(0),
            decisions: Vec::new(),
        };
        empty.given(sample::session_started(kind))
    }

    /// A person's gate of the working tree, which waits for the change.
    pub fn gate(settings: Settings) -> Self {
        Self::gate_for(sample::gate_request(settings))
    }

    /// Any gate that is a session of its own.
    pub fn gate_for(request: GateRequest) -> Self {
        Self::start(SessionKind::Gate, sample::session("gate")).given(Body::GateRequested(request))
    }

    /// A run that waits for its request.
    pub fn run(terms: RunTerms) -> Self {
        Self::start(SessionKind::Run, sample::session("run")).given(Body::RunRequested(terms))
    }

    /// A run whose work on these files has passed and is approved, and which waits to be settled.
    pub fn approved(terms: RunTerms, paths: &[&str]) -> Self {
        let approval = Policy::default().approval(Some("on-green")).unwrap();
        Self::run(RunTerms { approval, ..terms })
            .given(sample::submit("go"))
            .given(sample::agent_done())
            .given_change(paths)
            .given(sample::artifact(paths))
    }

    /// A plan to which nothing has been proposed.
    pub fn plan(id: &str) -> Self {
        Self::start(SessionKind::Plan, PlanId::new(id).session())
    }

    /// Goes on with another session, in the same worktree.
    pub fn in_new_session(mut self, kind: SessionKind) -> Self {
        self.session = sample::session(&self.last.to_string());
        self.given(sample::session_started(kind))
    }

    /// Goes on as a session that recorded these rules.
    pub fn under(self, rules: Rules) -> Self {
        self.given(Body::RulesAdopted(RulesAdopted { rules }))
    }

    fn event(&mut self, cause: Option<Seq>, body: Body) -> Event {
        self.last = self.last.next();
        Event {
            seq: self.last,
            session: self.session,
            session_seq: self.last.0,
            at: Timestamp(self.last.0 as i64),
            cause,
            body,
        }
    }

    /// An input, and all that follows from it.
    pub fn given(mut self, input: Body) -> Self {
        let input = self.event(None, input);
        self.decisions = decide(&self.state, &input);
        evolve(&mut self.state, &input);
        for decision in self.decisions.clone() {
            let event = self.event(Some(input.seq), decision);
            evolve(&mut self.state, &event);
        }
        self
    }

    /// These files have changed, and the built-in sources find nothing in them.
    pub fn given_change(self, paths: &[&str]) -> Self {
        self.given(sample::change(paths))
            .given(sample::built_in_scan(Vec::new()))
    }

    /// A decision that stands, without the inputs that led to it.
    pub fn decided(mut self, decision: Body) -> Self {
        let event = self.event(Some(self.last), decision);
        evolve(&mut self.state, &event);
        self
    }

    /// A decision of another session's, in the same worktree.
    pub fn elsewhere(mut self, decision: Body) -> Self {
        let mut event = self.event(Some(self.last), decision);
        event.session = sample::session("other");
        evolve(&mut self.state, &event);
        self
    }

    /// The input under test.
    pub fn when(self, input: Body) -> Self {
        self.given(input)
    }

    fn the_session(&self) -> &Session {
        &self.state.sessions[&self.session]
    }

    pub fn the_run(&self) -> &Run {
        self.the_session().run.as_ref().expect("it is a run")
    }

    /// What the gate is waiting for.
    pub fn needs(&self) -> &[Need] {
        &self
            .the_session()
            .gate
            .as_ref()
            .expect("a gate is open")
            .open
    }

    /// The check that is due runs with these tests, as [`sample::check_run`] reads them.
    pub fn given_check(self, tests: &str) -> Self {
        let [Need::Check(need)] = self.needs() else {
            panic!("no check is due: {:?}", self.needs());
        };
        let run = sample::check_run(&need.name, tests);
        self.given(Body::CheckFinished(run))
    }

    /// The trial that is wanted must be of this setting.
    pub fn given_trial(self, setting: TrialSetting, tests: &str) -> Self {
        let [Need::Trial(need)] = self.needs() else {
            panic!("no trial is wanted: {:?}", self.needs());
        };
        assert_eq!(need.setting, setting);
        let trial = CheckTrial {
            run: Some(sample::check_run(&need.check, tests)),
            need: need.clone(),
            problem: None,
        };
        self.given(Body::TrialFinished(trial))
    }

    pub fn delivery(&self) -> &Delivery {
        let delivered = self.decisions.iter().find_map(|decision| match decision {
            Body::Delivered(delivery) => Some(delivery),
            _ => None,
        });
        delivered.unwrap_or_else(|| panic!("nothing was delivered: {:#?}", self.decisions))
    }

    pub fn refusal(&self) -> Option<RefusalCode> {
        self.decisions.iter().find_map(|decision| match decision {
            Body::CommandRefused(refused) => Some(refused.code),
            _ => None,
        })
    }
}
