//! What has come of each session, for lists and searches. The table is lanelog's own.

use lanelog_events::{
    Audience, Body, Closure, Delivery, Event, EventType, PromptSubmitted, Resolution, RunTerms,
    SessionId, SessionKind, SessionStarted, Stage, Submitted, Task, TaskRequested, TextRef,
    Timestamp, Verdict, WorktreeId,
};
use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::{EachEvent, View, capped, execute, json};
use crate::row::{Row, check, unreadable};
use crate::{InternalQueries, Page, Result};

const OUTCOMES: View = View {
    name: "outcomes",
    version: 1,
    order: "seq",
    tables: "DROP TABLE IF EXISTS outcomes;
        CREATE TABLE outcomes (
            id TEXT PRIMARY KEY, kind TEXT, outcome TEXT, blocks INTEGER, seq INTEGER UNIQUE,
            document JSON TEXT
        );
        CREATE INDEX outcomes_by_outcome ON outcomes (outcome, seq)",
    types: &[
        EventType::SessionStarted,
        EventType::RunRequested,
        EventType::PlanProposed,
        EventType::PlanRevised,
        EventType::RequestAccepted,
        EventType::PromptSubmitted,
        EventType::TurnStarted,
        EventType::TaskRequested,
        EventType::StageChanged,
        EventType::Delivered,
        EventType::HookAnswered,
        EventType::ApprovalRequested,
        EventType::ApprovalResolved,
        EventType::Closed,
    ],
    // Only a blocked delivery's findings are read, but a fold cannot ask for a fact by itself.
    reads_facts: true,
    fold: || Box::new(EachEvent(fold)),
    check: check::<OutcomeRow>,
};

/// How many of its blockers a session can be found by.
const BLOCKERS_KEPT: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// No gate has judged its newest work.
    NotChecked,
    Working,
    WaitingForApproval,
    WaitingForAnswer,
    Pass,
    /// It passes now, and was blocked before.
    PassedAfterBlock,
    Blocked,
    Unverified,
    Success,
    /// A person accepted work that had not passed.
    ApprovedAnyway,
    Rejected,
    GaveUp,
    Cancelled,
    Error,
    /// A plan's own session. Its lanes have the outcomes.
    Planned,
}

impl Outcome {
    pub fn word(self) -> String {
        json(&self).replace('"', "")
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct OutcomeRow {
    pub id: SessionId,
    pub kind: SessionKind,
    pub outcome: Outcome,
    pub worktree: WorktreeId,
    pub started_at: Timestamp,
    /// Its lane or plan.
    pub name: Option<String>,
    pub agent: Option<String>,
    /// What its agent was asked, oldest first. Only digests, so that a purged text is gone here
    /// too.
    pub requests: Vec<TextRef>,
    /// How many of its gates blocked.
    pub blocks: u32,
    /// The rule and the path of some of those blockers.
    pub blockers: Vec<String>,
    /// What the answer to its newest approval would make of it.
    answered: Option<Outcome>,
}

impl Row for OutcomeRow {
    const VIEW: &'static View = &OUTCOMES;
}

impl OutcomeRow {
    fn new(event: &Event, started: &SessionStarted) -> Self {
        Self {
            id: event.session,
            kind: started.kind,
            outcome: match started.kind {
                SessionKind::Plan => Outcome::Planned,
                _ => Outcome::NotChecked,
            },
            worktree: started.worktree.clone(),
            started_at: event.at,
            name: None,
            agent: started.agent.as_ref().map(ToString::to_string),
            requests: Vec::new(),
            blocks: 0,
            blockers: Vec::new(),
            answered: None,
        }
    }

    fn apply(&mut self, body: &Body) {
        match body {
            Body::RunRequested(RunTerms { lane, agent, .. }) => {
                self.name = lane.as_ref().map(|lane| lane.id.to_string());
                self.agent = Some(agent.name.clone());
            }
            Body::PlanProposed(proposed) => self.name = Some(proposed.plan.to_string()),
            Body::RequestAccepted(Submitted { request, .. })
            | Body::PromptSubmitted(PromptSubmitted {
                text: Some(request),
                echo: false,
                ..
            }) => self.requests.push(*request),
            Body::Delivered(delivery) if delivery.verdict == Verdict::Blocked => {
                self.note_block(delivery)
            }
            Body::ApprovalResolved(resolved) => {
                self.answered = match resolved.decision {
                    Resolution::Reject => Some(Outcome::Rejected),
                    _ => resolved.is_override.then_some(Outcome::ApprovedAnyway),
                }
            }
            _ => {}
        }
        let outcome = match self.kind {
            SessionKind::Run => self.of_run(body),
            SessionKind::Plan => of_plan(body),
            _ => self.of_gates(body),
        };
        self.outcome = outcome.unwrap_or(self.outcome);
    }

    fn note_block(&mut self, delivery: &Delivery) {
        self.blocks += 1;
        for finding in delivery.blockers().take(BLOCKERS_KEPT) {
            let words = match &finding.path {
                Some(path) => format!("{} in {path}", finding.rule),
                None => finding.rule.clone(),
            };
            if self.blockers.len() < BLOCKERS_KEPT && !self.blockers.contains(&words) {
                self.blockers.push(words);
            }
        }
    }

    fn of_run(&self, body: &Body) -> Option<Outcome> {
        Some(match body {
            Body::TaskRequested(TaskRequested { task }) => match task {
                Task::Settle {
                    closure: Closure::WaitingForInput,
                    ..
                } => return None,
                _ => Outcome::Working,
            },
            Body::StageChanged(changed) => match changed.stage {
                Stage::AwaitingApproval => Outcome::WaitingForApproval,
                Stage::AwaitingInput => Outcome::WaitingForAnswer,
                Stage::Idle | Stage::Working | Stage::Verifying | Stage::Done => return None,
            },
            Body::Closed(closed) => match closed.result.closure {
                Closure::Success => self.answered.unwrap_or(Outcome::Success),
                Closure::Refused => self.answered.unwrap_or(Outcome::GaveUp),
                Closure::Cancelled => Outcome::Cancelled,
                Closure::Error => Outcome::Error,
                Closure::WaitingForInput => return None,
            },
            _ => return None,
        })
    }

    fn of_gates(&self, body: &Body) -> Option<Outcome> {
        Some(match body {
            Body::TurnStarted(_) => Outcome::NotChecked,
            Body::HookAnswered(answer)
                if answer.checks_owed && self.outcome != Outcome::Blocked =>
            {
                Outcome::NotChecked
            }
            Body::Delivered(delivery) if delivery.audience != Audience::Subagent => {
                match delivery.verdict {
                    Verdict::Pass if self.blocks > 0 => Outcome::PassedAfterBlock,
                    Verdict::Pass => Outcome::Pass,
                    Verdict::Unverified => Outcome::Unverified,
                    Verdict::Blocked => Outcome::Blocked,
                }
            }
            _ => return None,
        })
    }
}

fn of_plan(body: &Body) -> Option<Outcome> {
    match body {
        Body::ApprovalRequested(_) => Some(Outcome::WaitingForApproval),
        Body::ApprovalResolved(resolved) if resolved.decision == Resolution::Reject => {
            Some(Outcome::Rejected)
        }
        Body::ApprovalResolved(_) | Body::PlanRevised(_) => Some(Outcome::Planned),
        _ => None,
    }
}

fn fold(connection: &Connection, event: &Event) -> rusqlite::Result<()> {
    let id = event.session.to_string();
    let row = match &event.body {
        Body::SessionStarted(started) if started.kind == SessionKind::Admin => return Ok(()),
        Body::SessionStarted(started) => OutcomeRow::new(event, started),
        body => {
            let query = "SELECT document FROM outcomes WHERE id = ?";
            let mut statement = connection.prepare_cached(query)?;
            let kept = statement.query_row([&id], |row| row.get::<_, String>(0));
            let Some(document) = kept.optional()? else {
                return Ok(());
            };
            let mut row: OutcomeRow = serde_json::from_str(&document)
                .map_err(|error| unreadable(OUTCOMES.name, &error))?;
            row.apply(body);
            row
        }
    };
    let write = "INSERT INTO outcomes VALUES (?1, ?2, ?3, ?4, ?5, ?6)
        ON CONFLICT (id) DO UPDATE SET outcome = ?3, blocks = ?4, document = ?6";
    let cells = params![
        id,
        row.kind.word(),
        row.outcome.word(),
        row.blocks,
        capped(event.seq.0),
        json(&row),
    ];
    execute(connection, write, cells)
}

#[derive(Clone, Copy, Default)]
pub struct OutcomeFilter<'a> {
    pub kind: Option<SessionKind>,
    /// Empty means any.
    pub outcomes: &'a [Outcome],
    pub was_blocked: bool,
}

impl InternalQueries<'_> {
    /// `None` for an administrative session.
    pub fn outcome(&mut self, session: SessionId) -> Result<Option<OutcomeRow>> {
        self.newest("id = ?", &[&session.to_string()])
    }

    pub fn outcomes(&mut self, filter: OutcomeFilter, page: Page) -> Result<Vec<OutcomeRow>> {
        let mut conditions = vec!["true".to_owned()];
        conditions.extend(filter.kind.map(|kind| format!("kind = '{kind}'")));
        if !filter.outcomes.is_empty() {
            let words = filter
                .outcomes
                .iter()
                .map(|outcome| format!("'{}'", outcome.word()));
            conditions.push(format!("outcome IN ({})", Vec::from_iter(words).join(", ")));
        }
        if filter.was_blocked {
            conditions.push("blocks > 0".to_owned());
        }
        self.page(&conditions.join(" AND "), &[], page)
    }
}
