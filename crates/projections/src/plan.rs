//! The views of lanes and plans.

use lanelog_events::*;
use rusqlite::{Connection, Result, params};
use serde_json::json;

use crate::view::{View, json, run};

/// A lane of a plan that waits for approval is listed with this reason, and goes when that is answered.
const DRAFTED: &str = "its plan waits for a person's approval";

fn define(
    connection: &Connection,
    event: &Event,
    plan: &PlanId,
    spec: &LaneSpec,
    reason: Option<&str>,
) -> Result<()> {
    let verb = if reason.is_some() {
        "INSERT OR IGNORE"
    } else {
        "INSERT OR REPLACE"
    };
    let insert = format!(
        "{verb} INTO lanes VALUES (?1, ?2, 'pending', ?3, NULL, NULL, NULL, NULL, NULL, false, \
         NULL, 0, NULL, ?4, ?5, ?6, ?7, '[]', ?8, coalesce((SELECT place FROM lanes WHERE id = \
         ?1), (SELECT max(place) + 1 FROM lanes), 0))"
    );
    let LaneSpec {
        id,
        owns,
        brief,
        after,
        agent,
    } = spec;
    run(
        connection,
        &insert,
        params![
            id.as_str(),
            plan.as_str(),
            reason,
            agent,
            json(owns),
            json(after),
            brief.0.to_string(),
            event.session.to_string()
        ],
    )
}

pub const LANES: View = View {
    name: "lanes",
    version: 1,
    order: "place",
    tables: "DROP TABLE IF EXISTS lanes;
        CREATE TABLE lanes (
            id TEXT PRIMARY KEY, plan TEXT, state TEXT, reason TEXT, session TEXT, branch TEXT, \
             worktree TEXT, \"commit\" TEXT,
            checks TEXT, merged BOOLEAN, approval TEXT, tokens INTEGER, cost_usd REAL, agent TEXT, \
             owns JSON TEXT, after JSON TEXT,
            brief TEXT, evidence JSON TEXT, plan_session TEXT, place INTEGER
        );
        CREATE INDEX lanes_by_session ON lanes (session);
        CREATE INDEX lanes_by_plan ON lanes (plan_session);
        CREATE INDEX lanes_by_state ON lanes (state);
        CREATE INDEX lanes_by_place ON lanes (place)",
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
    fold: |connection, event| {
        let session = event.session.to_string();
        match &event.body {
            Body::PlanDrafted(PlanDrafted { plan, spec }) => spec
                .lanes
                .iter()
                .try_for_each(|lane| define(connection, event, plan, lane, Some(DRAFTED))),
            Body::LaneDefined(LaneDefined { plan, spec }) => {
                define(connection, event, plan, spec, None)
            }
            Body::LaneRemoved(LaneRemoved { lane }) => run(
                connection,
                "DELETE FROM lanes WHERE id = ? AND plan_session = ?",
                [lane.as_str(), &session],
            ),
            Body::LaneChanged(LaneChanged {
                lane,
                state,
                reason,
                session: own,
                commit,
                checks,
                ..
            }) => {
                let update = "UPDATE lanes SET state = ?, reason = ?, session = ?, \"commit\" = \
                              ?, checks = ? WHERE id = ? AND ? IN (session, plan_session)";
                let own = own.map(|own| own.to_string());
                let commit = commit.as_ref().map(Oid::as_str);
                run(
                    connection,
                    update,
                    params![
                        state.word(),
                        reason,
                        own,
                        commit,
                        checks.map(ChecksOverall::word),
                        lane.as_str(),
                        session
                    ],
                )
            }
            Body::RunRequested(RunTerms {
                workplace, agent, ..
            }) => {
                let branch = workplace.berth.as_ref().map(|berth| &berth.branch);
                run(
                    connection,
                    "UPDATE lanes SET branch = ?, worktree = ?, agent = ? WHERE session = ?",
                    params![branch, workplace.root, agent.name, session],
                )
            }
            Body::LaneChecked(LaneChecked {
                manifest_path,
                started_at,
                checks,
                ..
            }) => {
                let refs = json!({
                    "schema_version": 1, "source": "lane_checks", "manifest_path": manifest_path, "overall": checks.overall,
                    "started_at": started_at, "finished_at": event.at, "checks": checks.checks, "error": checks.error,
                });
                let evidence =
                    json!({ "id": event.seq, "created_at": event.at, "evidence_refs": refs })
                        .to_string();
                run(
                    connection,
                    "UPDATE lanes SET evidence = json_insert(evidence, '$[#]', json(?)) WHERE \
                     session = ?",
                    [evidence, session],
                )
            }
            Body::ApprovalRequested(requested) => run(
                connection,
                "UPDATE lanes SET approval = ? WHERE session = ?",
                [requested.approval.id.to_string(), session],
            ),
            Body::ApprovalResolved(_) => run(
                connection,
                "UPDATE lanes SET approval = NULL WHERE session = ?",
                [&session],
            )
            .and_then(|()| {
                run(
                    connection,
                    "DELETE FROM lanes WHERE plan_session = ? AND reason = ?",
                    [&session, DRAFTED],
                )
            }),
            Body::ModelCallFinished(ModelCallFinished { usage, .. }) => {
                let tokens = i64::try_from(usage.input_tokens.saturating_add(usage.output_tokens))
                    .unwrap_or(i64::MAX);
                let add = "UPDATE lanes SET tokens = tokens + ?1, cost_usd = \
                           coalesce(round(cost_usd + ?2, 6), cost_usd, ?2) WHERE session = ?3";
                run(
                    connection,
                    add,
                    params![tokens, usage.cost_usd.map(Usd::dollars), session],
                )
            }
            Body::PlanMerged(merged) => merged.lanes.iter().try_for_each(|lane| {
                run(
                    connection,
                    "UPDATE lanes SET merged = true WHERE id = ?",
                    [lane.as_str()],
                )
            }),
            _ => Ok(()),
        }
    },
};

pub const PLANS: View = View {
    name: "plans",
    version: 1,
    order: "seq",
    tables: "DROP TABLE IF EXISTS plans;
        CREATE TABLE plans (id TEXT PRIMARY KEY, revision INTEGER, base TEXT, merged BOOLEAN, \
             approval TEXT, session TEXT UNIQUE, candidate JSON TEXT, seq INTEGER);
        CREATE INDEX plans_by_merged ON plans (merged, seq)",
    types: &[
        EventType::PlanDrafted,
        EventType::PlanRevised,
        EventType::PlanPinned,
        EventType::LaneDefined,
        EventType::LaneRemoved,
        EventType::ApprovalRequested,
        EventType::ApprovalResolved,
        EventType::CandidateRequested,
        EventType::LayerConcluded,
        EventType::PlanMerged,
    ],
    reads_facts: false,
    fold: |connection, event| {
        let session = event.session.to_string();
        let set = |assignments: &str, value: Option<String>| {
            run(
                connection,
                &format!("UPDATE plans SET {assignments} WHERE session = ?2"),
                params![value, session],
            )
        };
        let open = |plan: &PlanId| {
            run(
                connection,
                "INSERT OR IGNORE INTO plans VALUES (?, 0, NULL, false, NULL, ?, NULL, ?)",
                params![plan.as_str(), session, event.seq.0 as i64],
            )
        };
        match &event.body {
            Body::PlanDrafted(drafted) => open(&drafted.plan),
            Body::PlanRevised(revised) => open(&revised.plan).and_then(|()| {
                set(
                    "revision = ?1, merged = false, candidate = NULL",
                    Some(revised.revision.to_string()),
                )
            }),
            Body::PlanPinned(pinned) => set("base = ?1", Some(pinned.base.as_str().to_owned())),
            Body::LaneDefined(_) | Body::LaneRemoved(_) => {
                set("candidate = ?1, merged = false", None)
            }
            Body::ApprovalRequested(requested) => set(
                "approval = ?1, merged = false",
                Some(requested.approval.id.to_string()),
            ),
            Body::ApprovalResolved(_) => set("approval = ?1", None).and_then(|()| {
                run(
                    connection,
                    "DELETE FROM plans WHERE session = ? AND revision = 0",
                    [&session],
                )
            }),
            Body::CandidateRequested(CandidateRequested {
                base,
                lanes,
                partial,
                ..
            }) => {
                let lanes = Vec::from_iter(lanes.iter().map(|(id, _)| id));
                set("candidate = ?1", Some(json!({ "commit": null, "base": base, "partial": partial, "merged": false, "lanes": lanes, "layers": [] }).to_string()))
            }
            Body::LayerConcluded(LayerConcluded { layer, commit, .. }) => {
                let commit = commit
                    .as_ref()
                    .filter(|_| layer.status == LayerStatus::Passed);
                commit.iter().try_for_each(|commit| {
                    set(
                        "candidate = json_set(candidate, '$.commit', ?1)",
                        Some(commit.as_str().to_owned()),
                    )
                })?;
                set(
                    "candidate = json_insert(candidate, '$.layers[#]', json(?1))",
                    Some(json(layer)),
                )
            }
            Body::PlanMerged(_) => set(
                "merged = NOT json_extract(candidate, '$.partial'), candidate = \
                 json_set(candidate, '$.merged', json(?1))",
                Some("true".to_owned()),
            ),
            _ => Ok(()),
        }
    },
};
