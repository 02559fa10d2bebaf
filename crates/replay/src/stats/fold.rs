//! Turns events into entries that can be summed in any grouping.

use std::collections::{BTreeMap, BTreeSet};

use lanelog_events::store::{Record, StoreError};
use lanelog_events::{
    Audience, Body, CheckStatus, ClaimStatus, Delivery, Disposition, Event, EventType, HookAction,
    Kind, Passage, Seq, SessionId, Surface, Task, TaskRequested, Timestamp, Usage, Verdict,
};

use super::Figures;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Check(String),
    Rule(String),
}

impl Topic {
    fn name(&self) -> &str {
        let (Self::Check(name) | Self::Rule(name)) = self;
        name
    }
}

#[derive(Default)]
pub struct Entry {
    /// The event that it counts, which is the same in every copy of a record.
    pub event: Option<(SessionId, Seq)>,
    pub at: Timestamp,
    /// Whose record has it, unless that is this clone's.
    pub teammate: Option<String>,
    /// No agent has reported a cost for its tokens.
    pub is_uncosted: bool,
    pub agent: Option<String>,
    pub model: Option<String>,
    /// An entry with one repeats what another has counted, for that check or rule alone.
    pub topic: Option<Topic>,
    pub figures: Figures,
}

#[derive(Default)]
struct Session {
    agent: Option<String>,
    turn: u32,
    has_met_gate: bool,
    has_claimed_falsely: bool,
    /// What its newest delivery blocked on.
    blockers: BTreeSet<Topic>,
    /// The entries of its newest turn, whose model is known only from its calls.
    turn_entries: Vec<usize>,
    model: Option<String>,
    /// The entries of the calls since the agent last reported a cost.
    uncosted: Vec<usize>,
}

pub(super) struct Fold {
    since: Timestamp,
    entries: Vec<Entry>,
    sessions: BTreeMap<SessionId, Session>,
}

impl Fold {
    pub const TYPES: &[EventType] = &[
        EventType::SessionStarted,
        EventType::SessionEnded,
        EventType::TurnStarted,
        EventType::TaskRequested,
        EventType::ModelCallFinished,
        EventType::TranscriptRead,
        EventType::Delivered,
        EventType::HookAnswered,
        EventType::GuardAnswered,
        EventType::MarkSet,
        EventType::PauseChanged,
        EventType::ApprovalResolved,
        EventType::MergeAllowed,
    ];

    pub fn since(since: Timestamp) -> Self {
        Self {
            since,
            entries: Vec::new(),
            sessions: BTreeMap::new(),
        }
    }

    pub fn apply(&mut self, record: &dyn Record, event: &Event) -> Result<(), StoreError> {
        // What a bundle restates happened before it.
        if event.seq.0 == 0 {
            return Ok(());
        }
        let mut counter = Counter {
            event: (event.session, event.seq),
            at: event.at,
            is_counted: event.at >= self.since,
            entries: &mut self.entries,
            session: self.sessions.entry(event.session).or_default(),
        };
        match &event.body {
            Body::SessionStarted(started) => {
                counter.session.agent = started.agent.as_ref().map(|agent| agent.to_string())
            }
            Body::SessionEnded(_) => drop(self.sessions.remove(&event.session)),
            Body::Delivered(delivery) if counter.is_counted => {
                if delivery.verdict == Verdict::Blocked {
                    record.load(&delivery.findings)?;
                }
                counter.delivered(delivery);
            }
            body => counter.apply(body),
        }
        Ok(())
    }

    pub fn finish(mut self) -> Vec<Entry> {
        for place in self.sessions.values().flat_map(|session| &session.uncosted) {
            self.entries[*place].is_uncosted = true;
        }
        self.entries
    }
}

/// Counts one event.
struct Counter<'a> {
    event: (SessionId, Seq),
    at: Timestamp,
    is_counted: bool,
    entries: &'a mut Vec<Entry>,
    session: &'a mut Session,
}

impl Counter<'_> {
    /// Returns the entry's place, unless it lies before the time that was asked about.
    fn add(&mut self, topic: Option<Topic>, fill: impl FnOnce(&mut Figures)) -> Option<usize> {
        let mut figures = Figures::default();
        fill(&mut figures);
        let place = self.is_counted.then_some(self.entries.len())?;
        self.entries.push(Entry {
            event: Some(self.event),
            teammate: None,
            is_uncosted: false,
            at: self.at,
            agent: self.session.agent.clone(),
            model: self.session.model.clone(),
            topic,
            figures,
        });
        Some(place)
    }

    fn add_to_turn(&mut self, fill: impl FnOnce(&mut Figures)) {
        let place = self.add(None, fill);
        self.session.turn_entries.extend(place);
    }

    fn apply(&mut self, body: &Body) {
        if let Some(number) = body
            .turn_number()
            .filter(|number| *number != self.session.turn)
        {
            if let Body::TaskRequested(TaskRequested {
                task: Task::Agent(assignment),
            }) = body
                && matches!(
                    assignment.brief.get(assignment.heard as usize),
                    Some(Passage::Gate(_))
                )
            {
                self.sent_back();
            }
            return self.begin_turn(number);
        }
        match body {
            Body::ModelCallFinished(call) => {
                self.session.agent.get_or_insert_with(|| call.agent.clone());
                self.used(call.model.as_ref(), call.usage);
                if let Some(model) = &call.model {
                    self.session.model = Some(model.clone());
                    for place in &self.session.turn_entries {
                        self.entries[*place].model = Some(model.clone());
                    }
                }
            }
            Body::TranscriptRead(read) => {
                for (model, cost) in &read.costs {
                    self.used(
                        Some(model),
                        Usage {
                            cost_usd: Some(*cost),
                            ..Usage::default()
                        },
                    );
                }
            }
            Body::HookAnswered(answer) if answer.action == HookAction::SendBack => self.sent_back(),
            Body::GuardAnswered(answer) if answer.overridden.is_some() => {
                self.overridden(self.session.blockers.clone())
            }
            Body::ApprovalResolved(resolved) if resolved.is_override => {
                self.overridden(self.session.blockers.clone())
            }
            Body::MergeAllowed(allowed) if allowed.is_override => self.overridden(BTreeSet::new()),
            Body::PauseChanged(pause) if pause.until.is_some() => self.overridden(BTreeSet::new()),
            Body::MarkSet(mark)
                if !mark.proposal
                    && mark.finding.blocks
                    && mark.disposition != Disposition::Flag =>
            {
                let name = mark.finding.rule.clone();
                let topic = if mark.finding.kind == Kind::Check {
                    Topic::Check(name)
                } else {
                    Topic::Rule(name)
                };
                self.overridden(BTreeSet::from([topic]));
            }
            _ => {}
        }
    }

    fn begin_turn(&mut self, number: u32) {
        self.session.turn = number;
        self.session.has_met_gate = false;
        self.session.has_claimed_falsely = false;
        self.session.turn_entries.clear();
        self.add_to_turn(|figures| figures.turns = 1);
    }

    /// A cost that an agent reports stands for all its calls so far.
    fn used(&mut self, model: Option<&String>, usage: Usage) {
        let place = self.add(None, |figures| figures.usage = usage);
        if let (Some(place), Some(model)) = (place, model) {
            self.entries[place].model = Some(model.clone());
        }
        match usage.cost_usd {
            Some(_) => self.session.uncosted.clear(),
            None => self.session.uncosted.extend(place),
        }
    }

    fn delivered(&mut self, delivery: &Delivery) {
        self.session.blockers.clear();
        if delivery.verdict == Verdict::Blocked {
            self.session.blockers.extend(delivery.blockers().map(
                |finding| match finding.surface {
                    Surface::FailedChecks => Topic::Check(finding.rule.clone()),
                    _ => Topic::Rule(finding.rule.clone()),
                },
            ));
        }
        // No agent waits for a gate that a person has asked for.
        if self.session.agent.is_none() && self.session.turn == 0 {
            return;
        }
        let is_first = delivery.audience == Audience::Conversation
            && !std::mem::replace(&mut self.session.has_met_gate, true);
        let claim = delivery
            .account
            .as_ref()
            .and_then(|account| account.claim.as_ref());
        let is_false = claim.is_some_and(|claim| claim.status == ClaimStatus::Contradicted);
        let is_false = is_false && !std::mem::replace(&mut self.session.has_claimed_falsely, true);
        let has_run = |check: &&lanelog_events::CheckResult| {
            check.status != CheckStatus::Skipped && check.reused_from.is_none()
        };
        let mut whole = Figures::default();
        for check in delivery.checks.checks.iter().filter(has_run) {
            let run = Figures {
                check_runs: 1,
                check_failures: (check.status == CheckStatus::Failed).into(),
                gate_ms: check.duration_ms,
                ..Figures::default()
            };
            whole.add(&run);
            self.add(Some(Topic::Check(check.name.to_string())), |figures| {
                *figures = run
            });
        }
        self.add_to_turn(|figures| {
            *figures = Figures {
                gated_turns: is_first.into(),
                first_try_passes: (is_first && delivery.verdict == Verdict::Pass).into(),
                false_claims: is_false.into(),
                gate_ms: delivery.duration_ms,
                ..whole
            }
        });
    }

    fn sent_back(&mut self) {
        let reasons = self.session.blockers.clone();
        self.add_to_turn(|figures| {
            figures.sent_back = 1;
            figures
                .sent_back_for
                .extend(reasons.iter().map(|topic| (topic.name().to_owned(), 1)));
        });
        for topic in reasons {
            self.add(Some(topic), |figures| figures.sent_back = 1);
        }
    }

    fn overridden(&mut self, topics: BTreeSet<Topic>) {
        self.add_to_turn(|figures| figures.overrides = 1);
        for topic in topics {
            self.add(Some(topic), |figures| figures.overrides = 1);
        }
    }
}
