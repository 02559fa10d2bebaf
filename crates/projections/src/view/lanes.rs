//! The view of lanes: how each stands in the engine's plan, and what its run has reported.

use lanelog_engine::plan::Plan;
use lanelog_events::{
    ApprovalId, Body, ChecksOverall, Event, EventType, LaneChecked, LaneId, LaneSpec, LaneState,
    ModelCallFinished, Oid, PlanId, Seq, SessionId, TextRef, Timestamp, Usd, WitnessedCheck,
};
use rusqlite::{Connection, params};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::plan_states::PlanStates;
use super::{Fold, View, capped, execute, json};
use crate::row::{Row, check};
use crate::{InternalQueries, Page, Result, Views};

/// A lane of a plan that waits for approval is listed with this reason, until that is answered.
const DRAFTED: &str = "its plan waits for a person's approval";

pub const LANES: View = View {
    name: "lanes",
    version: 3,
    order: "place",
    tables: "DROP TABLE IF EXISTS lanes;
        DROP TABLE IF EXISTS lanes_basis;
        DROP TABLE IF EXISTS lanes_earlier;
        CREATE TABLE lanes (
            id TEXT PRIMARY KEY, plan TEXT, state TEXT, reason TEXT, session TEXT, branch TEXT,
            worktree TEXT, \"commit\" TEXT, checks TEXT, merged BOOLEAN, approval TEXT,
            tokens INTEGER, cost_usd REAL, agent TEXT, owns JSON TEXT, after JSON TEXT, brief TEXT,
            evidence JSON TEXT, plan_session TEXT, place INTEGER
        );
        CREATE INDEX lanes_by_session ON lanes (session);
        CREATE INDEX lanes_by_plan ON lanes (plan_session);
        CREATE INDEX lanes_by_state ON lanes (state);
        CREATE INDEX lanes_by_place ON lanes (place);
        CREATE TABLE lanes_earlier AS SELECT * FROM lanes;
        CREATE INDEX lanes_earlier_by_id ON lanes_earlier (id);
        CREATE TABLE lanes_basis (session TEXT PRIMARY KEY, state TEXT)",
    types: &[
        EventType::PlanDrafted,
        EventType::LaneDefined,
        EventType::LaneRemoved,
        EventType::LaneChanged,
        EventType::LaneChecked,
        EventType::PlanMerged,
        EventType::RunRequested,
        EventType::ApprovalRequested,
        EventType::ApprovalResolved,
        EventType::ModelCallFinished,
    ],
    reads_facts: true,
    fold: || Box::new(LanesFold(PlanStates::in_table("lanes_basis"))),
    check: check::<LaneRow>,
};

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Lane")]
pub struct LaneRow {
    pub id: LaneId,
    pub plan: PlanId,
    pub state: LaneState,
    pub reason: Option<String>,
    pub session: Option<SessionId>,
    pub branch: Option<String>,
    pub worktree: Option<String>,
    pub commit: Option<Oid>,
    pub checks: Option<ChecksOverall>,
    pub merged: bool,
    pub approval: Option<ApprovalId>,
    pub tokens: u64,
    pub cost_usd: Option<Usd>,
    pub agent: Option<String>,
    pub owns: Vec<String>,
    pub after: Vec<LaneId>,
    pub brief: TextRef,
    /// One for each run of its checks.
    pub evidence: Vec<LaneEvidence>,
    pub plan_session: SessionId,
    pub place: u64,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct LaneEvidence {
    pub id: Seq,
    pub created_at: Timestamp,
    pub evidence_refs: EvidenceRefs,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct EvidenceRefs {
    pub schema_version: u32,
    pub source: String,
    pub manifest_path: Option<String>,
    pub overall: ChecksOverall,
    pub started_at: Timestamp,
    pub finished_at: Timestamp,
    pub checks: Vec<WitnessedCheck>,
    pub error: Option<String>,
}

impl Row for LaneRow {
    const VIEW: &'static View = &LANES;
}

struct LanesFold(PlanStates);

impl Fold for LanesFold {
    fn apply(&mut self, connection: &Connection, event: &Event) -> rusqlite::Result<()> {
        let changed_lanes = match &event.body {
            Body::PlanDrafted(drafted) => {
                for spec in &drafted.spec.lanes {
                    insert(connection, &drafted.plan, spec, Some(DRAFTED))?;
                }
                return Ok(());
            }
            Body::LaneDefined(defined) => {
                insert(connection, &defined.plan, &defined.spec, None)?;
                std::slice::from_ref(&defined.spec.id)
            }
            Body::LaneRemoved(removed) => std::slice::from_ref(&removed.lane),
            Body::LaneChanged(changed) => std::slice::from_ref(&changed.lane),
            Body::PlanMerged(merged) => &merged.lanes,
            _ => return note(connection, event),
        };
        if let Some(plan) = self.0.fold(connection, event)? {
            for id in changed_lanes {
                copy_standing(connection, plan, id)?;
            }
        }
        Ok(())
    }

    fn finish(&mut self, connection: &Connection) -> rusqlite::Result<()> {
        self.0.save(connection)
    }
}

/// The id of a merged lane is free for another plan. Its row moves to `lanes_earlier`, where its
/// own plan still finds it, and moves back if the id is given up again.
fn make_way(connection: &Connection, plan: &PlanId, id: &LaneId) -> rusqlite::Result<()> {
    for statement in [
        "INSERT INTO lanes_earlier SELECT * FROM lanes WHERE id = ?1 AND plan != ?2",
        "DELETE FROM lanes WHERE id = ?1 AND plan != ?2",
        "INSERT INTO lanes SELECT * FROM lanes_earlier WHERE id = ?1 AND plan = ?2",
        "DELETE FROM lanes_earlier WHERE id = ?1 AND plan = ?2",
    ] {
        execute(connection, statement, params![id.as_str(), plan.as_str()])?;
    }
    Ok(())
}

fn bring_back_earlier(connection: &Connection) -> rusqlite::Result<()> {
    for statement in [
        "INSERT OR IGNORE INTO lanes SELECT * FROM lanes_earlier ORDER BY rowid DESC",
        "DELETE FROM lanes_earlier
            WHERE plan = (SELECT plan FROM lanes WHERE lanes.id = lanes_earlier.id)",
    ] {
        execute(connection, statement, params![])?;
    }
    Ok(())
}

/// A draft, which has a reason, replaces no lane. A lane that is defined again keeps its place.
fn insert(
    connection: &Connection,
    plan: &PlanId,
    spec: &LaneSpec,
    reason: Option<&str>,
) -> rusqlite::Result<()> {
    make_way(connection, plan, &spec.id)?;
    let if_known = if reason.is_some() {
        "IGNORE"
    } else {
        "REPLACE"
    };
    let insert = format!(
        "INSERT OR {if_known} INTO lanes (
            id, plan, reason, agent, owns, after, brief, plan_session,
            state, merged, tokens, evidence, place
        ) VALUES (
            ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, 'pending', false, 0, '[]',
            coalesce((SELECT place FROM lanes WHERE id = ?1), (SELECT max(place) + 1 FROM lanes), \
         0)
        )"
    );
    let row = params![
        spec.id.as_str(),
        plan.as_str(),
        reason,
        spec.agent,
        json(&spec.owns),
        json(&spec.after),
        spec.brief.0.to_string(),
        plan.session().to_string(),
    ];
    execute(connection, &insert, row)
}

/// Makes a lane's row say what the engine's plan says.
fn copy_standing(connection: &Connection, plan: &Plan, id: &LaneId) -> rusqlite::Result<()> {
    let Some(lane) = plan.lanes.get(id) else {
        for table in ["lanes", "lanes_earlier"] {
            let delete = format!("DELETE FROM {table} WHERE id = ? AND plan = ?");
            execute(connection, &delete, params![id.as_str(), plan.id.as_str()])?;
        }
        return bring_back_earlier(connection);
    };
    let standing = &lane.standing;
    let update = "UPDATE lanes
        SET state = ?, reason = ?, session = ?, \"commit\" = ?, checks = ?, merged = ?
        WHERE id = ? AND plan = ?";
    let row = params![
        standing.state.word(),
        standing.reason,
        standing.session.map(|session| session.to_string()),
        standing.commit.as_ref().map(Oid::as_str),
        standing.checks.map(ChecksOverall::word),
        lane.is_merged,
        id.as_str(),
        plan.id.as_str(),
    ];
    execute(connection, update, row)
}

/// Notes what a plan does not hold: where a lane's run works, what it asks, and what it costs.
fn note(connection: &Connection, event: &Event) -> rusqlite::Result<()> {
    let session = event.session.to_string();
    match &event.body {
        Body::RunRequested(terms) => {
            let branch = terms.workplace.berth.as_ref().map(|berth| &berth.branch);
            let update = "UPDATE lanes SET branch = ?, worktree = ?, agent = ? WHERE session = ?";
            let row = params![branch, terms.workplace.root, terms.agent.name, session];
            execute(connection, update, row)
        }
        Body::LaneChecked(checked) => {
            let update = "UPDATE lanes SET evidence = json_insert(evidence, '$[#]', json(?))
                WHERE session = ?";
            let evidence = json(&evidence(event, checked));
            execute(connection, update, params![evidence, session])
        }
        Body::ApprovalRequested(requested) => {
            let update = "UPDATE lanes SET approval = ? WHERE session = ?";
            let id = requested.approval.id.to_string();
            execute(connection, update, params![id, session])
        }
        Body::ApprovalResolved(_) => {
            let update = "UPDATE lanes SET approval = NULL WHERE session = ?";
            execute(connection, update, params![session])?;
            let drop_drafts = "DELETE FROM lanes WHERE plan_session = ? AND reason = ?";
            execute(connection, drop_drafts, params![session, DRAFTED])?;
            if connection.changes() == 0 {
                return Ok(());
            }
            bring_back_earlier(connection)
        }
        Body::ModelCallFinished(ModelCallFinished { usage, .. }) => {
            let tokens = capped(usage.input_tokens.saturating_add(usage.output_tokens));
            let add = "UPDATE lanes SET tokens = CAST(tokens + ?1 AS INTEGER),
                cost_usd = coalesce(round(cost_usd + ?2, 6), cost_usd, ?2) WHERE session = ?3";
            let cost = usage.cost_usd.map(Usd::dollars);
            execute(connection, add, params![tokens, cost, session])
        }
        _ => Ok(()),
    }
}

fn evidence(event: &Event, checked: &LaneChecked) -> LaneEvidence {
    LaneEvidence {
        id: event.seq,
        created_at: event.at,
        evidence_refs: EvidenceRefs {
            schema_version: 1,
            source: "lane_checks".to_owned(),
            manifest_path: checked.manifest_path.clone(),
            overall: checked.checks.overall,
            started_at: checked.started_at,
            finished_at: event.at,
            checks: checked.checks.checks.clone(),
            error: checked.checks.error.clone(),
        },
    }
}

impl Views<'_> {
    pub(super) fn lanes_of_plan(&mut self, plan: SessionId) -> Result<Vec<LaneRow>> {
        let clauses = "plan_session = ?1
            UNION ALL SELECT * FROM lanes_earlier WHERE plan_session = ?1 ORDER BY place";
        self.typed_rows(clauses, &[&plan.to_string()])
    }

    pub fn lane(&mut self, id: &str) -> Result<Option<LaneRow>> {
        Ok(self.typed_rows("id = ?", &[id])?.pop())
    }
}

impl InternalQueries<'_> {
    pub fn lane_of_run(&mut self, session: SessionId) -> Result<Option<LaneRow>> {
        self.newest("session = ?", &[&session.to_string()])
    }

    pub fn unmerged_lanes(&mut self, page: Page) -> Result<Vec<LaneRow>> {
        self.page("NOT merged", &[], page)
    }

    pub fn failed_lanes(&mut self, page: Page) -> Result<Vec<LaneRow>> {
        self.page("state = 'failed'", &[], page)
    }
}
