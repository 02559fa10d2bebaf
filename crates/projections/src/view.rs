//! The views. `docs/views.md` describes their tables; raise a view's version with any change to it.

use lanelog_events::*;
use rusqlite::{Connection, OptionalExtension, Params, Result, params};

use crate::plan::{LANES, PLANS};

pub struct View {
    /// Also the name of its table.
    pub name: &'static str,
    pub version: u32,
    pub(crate) order: &'static str,
    /// Makes its tables anew.
    pub(crate) tables: &'static str,
    /// Empty means all.
    pub(crate) types: &'static [EventType],
    pub(crate) reads_facts: bool,
    pub(crate) fold: fn(&Connection, &Event) -> Result<()>,
}

pub const VIEWS: &[&View] = &[
    &SESSIONS,
    &DELIVERIES,
    &FRESHNESS,
    &NOTICES,
    &MARKS,
    &APPROVALS,
    &ENVELOPES,
    &USAGE,
    &LANES,
    &PLANS,
];

impl View {
    pub(crate) fn wants(&self, event_type: EventType) -> bool {
        self.types.is_empty() || self.types.contains(&event_type)
    }
}

pub(crate) fn run(connection: &Connection, statement: &str, values: impl Params) -> Result<()> {
    connection
        .prepare_cached(statement)?
        .execute(values)
        .map(drop)
}

pub(crate) fn json(value: &impl serde::Serialize) -> String {
    serde_json::json!(value).to_string()
}

fn worktree_of(connection: &Connection, event: &Event) -> Result<String> {
    let mut statement = connection.prepare_cached("SELECT worktree FROM sessions WHERE id = ?1")?;
    Ok(statement
        .query_row([event.session.to_string()], |row| row.get(0))
        .optional()?
        .unwrap_or_default())
}

pub const SESSIONS: View = View {
    name: "sessions",
    version: 1,
    order: "first_seq",
    tables: "DROP TABLE IF EXISTS sessions;
        CREATE TABLE sessions (
            id TEXT PRIMARY KEY, kind TEXT, via TEXT, state TEXT, verdict TEXT, turns INTEGER, \
             deliveries INTEGER,
            events INTEGER, actor TEXT, identity TEXT, worktree TEXT, started_at TEXT, last_at \
             TEXT,
            first_seq INTEGER UNIQUE, last_seq INTEGER, name TEXT, request TEXT, question TEXT
        ) WITHOUT ROWID;
        CREATE INDEX sessions_by_state ON sessions (state, first_seq)",
    types: &[],
    reads_facts: false,
    fold: |connection, event| {
        let id = event.session.to_string();
        let at = event.at.to_string();
        let seq = event.seq.0 as i64;
        let mut state = None;
        let mut verdict = None;
        let mut turns = 0;
        match &event.body {
            Body::SessionStarted(SessionStarted {
                kind,
                via,
                actor,
                worktree,
                ..
            }) => {
                let row = params![
                    id,
                    kind.word(),
                    via.word(),
                    actor.kind.word(),
                    actor.identity,
                    worktree.as_str(),
                    at,
                    seq
                ];
                return run(
                    connection,
                    "INSERT OR REPLACE INTO sessions VALUES (?1, ?2, ?3, 'open', NULL, 0, 0, 1, \
                     ?4, ?5, ?6, ?7, ?7, ?8, ?8, NULL, NULL, NULL)",
                    row,
                );
            }
            Body::SessionEnded(_) | Body::ConversationEnded(_) => state = Some("ended"),
            Body::TurnStarted(_) => {
                state = Some("open");
                turns = 1;
            }
            Body::StageChanged(changed) => {
                state = Some(changed.stage.word());
                run(
                    connection,
                    "UPDATE sessions SET question = NULL WHERE id = ?",
                    [&id],
                )?;
            }
            Body::InputRequested(asked) => run(
                connection,
                "UPDATE sessions SET question = ? WHERE id = ?",
                [&asked.question, &id],
            )?,
            Body::RunRequested(RunTerms {
                lane: Some(lane), ..
            }) => run(
                connection,
                "UPDATE sessions SET name = ? WHERE id = ?",
                [lane.id.as_str(), &id],
            )?,
            Body::PlanProposed(proposed) => run(
                connection,
                "UPDATE sessions SET name = ? WHERE id = ?",
                [proposed.plan.as_str(), &id],
            )?,
            Body::RequestAccepted(Submitted { request, .. })
            | Body::PromptSubmitted(PromptSubmitted {
                text: Some(request),
                ..
            }) => run(
                connection,
                "UPDATE sessions SET request = coalesce(request, ?) WHERE id = ?",
                [&request.0.to_string(), &id],
            )?,
            Body::VerificationVerdict(_) => turns = 1,
            Body::Delivered(delivery) => verdict = Some(delivery.verdict.word()),
            _ => {}
        }
        let update = "UPDATE sessions SET state = coalesce(?2, state), verdict = coalesce(?3, \
                      verdict), turns = turns + ?4,
            deliveries = deliveries + (?3 IS NOT NULL), events = ?5, last_at = ?6, last_seq = ?7 \
                      WHERE id = ?1";
        run(
            connection,
            update,
            params![id, state, verdict, turns, event.session_seq as i64, at, seq],
        )
    },
};

pub const DELIVERIES: View = View {
    name: "deliveries",
    version: 1,
    order: "seq",
    tables: "DROP TABLE IF EXISTS deliveries;
        CREATE TABLE deliveries (
            seq INTEGER PRIMARY KEY, session TEXT, at TEXT, verdict TEXT, call_site TEXT, audience \
             TEXT, files INTEGER,
            blockers INTEGER, stale_secrets INTEGER, advisories INTEGER, suppressed INTEGER, \
             dropped INTEGER,
            checks TEXT, repeated BOOLEAN, worktree TEXT, head TEXT, base TEXT, duration_ms INTEGER
        );
        CREATE INDEX deliveries_by_session ON deliveries (session, seq)",
    types: &[EventType::Delivered],
    reads_facts: true,
    fold: |connection, event| {
        let Body::Delivered(delivery) = &event.body else {
            return Ok(());
        };
        let in_tier = |tier| {
            delivery
                .findings
                .iter()
                .filter(|finding| finding.tier == tier)
                .count() as i64
        };
        let row = params![
            event.seq.0 as i64,
            event.session.to_string(),
            event.at.to_string(),
            delivery.verdict.word(),
            delivery.call_site.word(),
            delivery.audience.word(),
            delivery.files.len() as i64,
            in_tier(Tier::Blocker),
            in_tier(Tier::StaleSecret),
            in_tier(Tier::Advisory),
            delivery.suppressed.total,
            delivery.dropped,
            delivery.checks.overall.word(),
            delivery.repeated,
            worktree_of(connection, event)?,
            delivery.head.as_ref().map(Oid::as_str),
            delivery.base.as_ref().map(Oid::as_str),
            delivery.duration_ms.0 as i64,
        ];
        run(
            connection,
            "INSERT OR REPLACE INTO deliveries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, \
             ?, ?, ?, ?)",
            row,
        )
    },
};

pub const FRESHNESS: View = View {
    name: "freshness",
    version: 1,
    order: "worktree, path, line, id",
    tables: "DROP TABLE IF EXISTS freshness; DROP TABLE IF EXISTS freshness_basis; DROP TABLE IF \
             EXISTS sights;
        CREATE TABLE freshness (
            id TEXT, freshness TEXT, fate TEXT, tier TEXT, path TEXT, line INTEGER, kind TEXT, \
             rule TEXT,
            sources JSON TEXT, worktree TEXT, message TEXT, PRIMARY KEY (worktree, id)
        ) WITHOUT ROWID;
        CREATE INDEX freshness_in_order ON freshness (worktree, path, line, id);
        CREATE TABLE sights (id TEXT PRIMARY KEY, first_session TEXT, last_changed INTEGER) \
             WITHOUT ROWID;
        CREATE TABLE freshness_basis (worktree TEXT PRIMARY KEY, digest TEXT, seq INTEGER)",
    types: &[EventType::Delivered],
    reads_facts: true,
    fold: |connection, event| {
        let Body::Delivered(delivery) = &event.body else {
            return Ok(());
        };
        let worktree = worktree_of(connection, event)?;
        // Most deliveries repeat the one before, and a large one is costly to write again.
        let basis = Digest::of_value(&(&delivery.findings, &delivery.withheld)).to_string();
        let seq = event.seq.0 as i64;
        let repeat = "UPDATE freshness_basis SET seq = ?3 WHERE worktree = ?1 AND digest = ?2";
        if connection
            .prepare_cached(repeat)?
            .execute(params![worktree, basis, seq])?
            == 1
        {
            return Ok(());
        }
        run(
            connection,
            "INSERT OR REPLACE INTO freshness_basis VALUES (?, ?, ?)",
            params![worktree, basis, seq],
        )?;
        let may_be_gone = "UPDATE sights SET last_changed = ?2 WHERE id IN (SELECT id FROM \
                           freshness WHERE worktree = ?1)";
        run(connection, may_be_gone, params![worktree, seq])?;
        run(
            connection,
            "DELETE FROM freshness WHERE worktree = ?1",
            [&worktree],
        )?;
        let withheld = delivery
            .withheld
            .iter()
            .map(|withheld| (&withheld.finding, withheld.because.word()));
        for (finding, fate) in delivery
            .findings
            .iter()
            .map(|finding| (finding, "stands"))
            .chain(withheld)
        {
            let Finding {
                id,
                freshness,
                tier,
                path,
                line,
                kind,
                rule,
                sources,
                ..
            } = finding;
            let path = path.as_ref().map(RepoPath::as_str);
            let row = params![
                id.to_string(),
                freshness.word(),
                fate,
                tier.word(),
                path,
                line,
                kind.word(),
                rule,
                json(sources),
                worktree,
                finding.message
            ];
            run(
                connection,
                "INSERT OR IGNORE INTO sights VALUES (?, ?, ?)",
                params![id.to_string(), event.session.to_string(), seq],
            )?;
            run(
                connection,
                "INSERT OR REPLACE INTO freshness VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                row,
            )?;
        }
        Ok(())
    },
};

const NOTICES: View = View {
    name: "notices",
    version: 1,
    order: "seq",
    tables: "DROP TABLE IF EXISTS notices;
        CREATE TABLE notices (seq INTEGER PRIMARY KEY, session TEXT, at TEXT, total INTEGER, \
             by_source JSON TEXT, notice TEXT)",
    types: &[EventType::Delivered],
    reads_facts: false,
    fold: |connection, event| match &event.body {
        Body::Delivered(delivery) if delivery.notice.is_some() => {
            let Suppressed { total, by_source } = &delivery.suppressed;
            let row = params![
                event.seq.0 as i64,
                event.session.to_string(),
                event.at.to_string(),
                total,
                json(by_source),
                delivery.notice
            ];
            run(
                connection,
                "INSERT OR REPLACE INTO notices VALUES (?, ?, ?, ?, ?, ?)",
                row,
            )
        }
        _ => Ok(()),
    },
};

pub const MARKS: View = View {
    name: "marks",
    version: 1,
    order: "seq, id",
    tables: "DROP TABLE IF EXISTS marks;
        CREATE TABLE marks (
            id TEXT PRIMARY KEY, disposition TEXT, proposal BOOLEAN, shared BOOLEAN, kind TEXT, \
             rule TEXT, test TEXT,
            path TEXT, reason TEXT, actor TEXT, identity TEXT, at TEXT, until TEXT, seq INTEGER
        )",
    types: &[EventType::MarkSet, EventType::MarkCleared],
    reads_facts: false,
    fold: |connection, event| match &event.body {
        Body::MarkSet(Mark {
            finding,
            disposition,
            reason,
            by,
            at,
            until,
            proposal,
            shared,
        }) => {
            let until = match until {
                Until::Cleared => None,
                Until::Time(time) => Some(time.to_string()),
                Until::SessionEnds(session) => Some(format!("the end of session {session}")),
            };
            let row = params![
                finding.id.to_string(),
                disposition.word(),
                proposal,
                shared,
                finding.kind.word(),
                finding.rule,
                finding.test,
                finding.path.as_ref().map(RepoPath::as_str),
                reason,
                by.kind.word(),
                by.identity,
                at.to_string(),
                until,
                event.seq.0 as i64,
            ];
            run(
                connection,
                "INSERT OR REPLACE INTO marks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                row,
            )
        }
        Body::MarkCleared(cleared) => run(
            connection,
            "DELETE FROM marks WHERE id = ?1",
            [cleared.id.to_string()],
        ),
        _ => Ok(()),
    },
};

pub const APPROVALS: View = View {
    name: "approvals",
    version: 1,
    order: "seq",
    tables: "DROP TABLE IF EXISTS approvals;
        CREATE TABLE approvals (
            id TEXT PRIMARY KEY, session TEXT, at TEXT, verdict TEXT, resolution TEXT, artifact \
             JSON TEXT,
            decisions JSON TEXT, answerable_by JSON TEXT, seq INTEGER
        );
        CREATE INDEX approvals_by_session ON approvals (session, seq);
        CREATE INDEX approvals_by_resolution ON approvals (resolution, seq)",
    types: &[EventType::ApprovalRequested, EventType::ApprovalResolved],
    reads_facts: true,
    fold: |connection, event| match &event.body {
        Body::ApprovalRequested(ApprovalRequested { approval }) => {
            let Approval {
                id,
                artifact,
                decisions,
                answerable_by,
                verdict,
                ..
            } = approval;
            let session = event.session.to_string();
            let at = event.at.to_string();
            let seq = event.seq.0 as i64;
            let row = params![
                id.to_string(),
                session,
                at,
                verdict.map(Verdict::word),
                json(artifact),
                json(decisions),
                json(answerable_by),
                seq
            ];
            run(
                connection,
                "INSERT OR REPLACE INTO approvals VALUES (?, ?, ?, ?, NULL, ?, ?, ?, ?)",
                row,
            )
        }
        Body::ApprovalResolved(resolved) => run(
            connection,
            "UPDATE approvals SET resolution = ? WHERE id = ?",
            params![resolved.decision.word(), resolved.approval_id.to_string()],
        ),
        _ => Ok(()),
    },
};

pub const ENVELOPES: View = View {
    name: "envelopes",
    version: 1,
    order: "seq",
    tables: "DROP TABLE IF EXISTS envelopes;
        CREATE TABLE envelopes (seq INTEGER PRIMARY KEY, session TEXT, at TEXT, closure TEXT, \
             document JSON TEXT);
        CREATE INDEX envelopes_by_session ON envelopes (session, seq)",
    types: &[EventType::Closed],
    reads_facts: true,
    fold: |connection, event| {
        let Body::Closed(Closed { result }) = &event.body else {
            return Ok(());
        };
        let row = params![
            event.seq.0 as i64,
            event.session.to_string(),
            event.at.to_string(),
            result.closure.word(),
            json(result)
        ];
        run(
            connection,
            "INSERT OR REPLACE INTO envelopes VALUES (?, ?, ?, ?, ?)",
            row,
        )
    },
};

pub const USAGE: View = View {
    name: "usage",
    version: 1,
    order: "day, agent, model",
    tables: "DROP TABLE IF EXISTS usage;
        CREATE TABLE usage (
            day TEXT, agent TEXT, model TEXT, calls INTEGER, input_tokens INTEGER, \
             cached_input_tokens INTEGER,
            cache_write_tokens INTEGER, output_tokens INTEGER, cost_usd REAL, PRIMARY KEY (day, \
             agent, model)
        )",
    types: &[EventType::ModelCallFinished],
    reads_facts: false,
    fold: |connection, event| {
        let Body::ModelCallFinished(ModelCallFinished {
            agent,
            model,
            usage,
            ..
        }) = &event.body
        else {
            return Ok(());
        };
        let counts = [
            usage.input_tokens,
            usage.cached_input_tokens,
            usage.cache_write_tokens,
            usage.output_tokens,
        ];
        let [input, cached, written, output] =
            counts.map(|count| i64::try_from(count).unwrap_or(i64::MAX));
        let day = format!("{:.10}", event.at.to_string());
        let model = model.as_deref().unwrap_or("unknown");
        let add = "INSERT INTO usage VALUES (?1, ?2, ?3, 1, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO \
                   UPDATE SET
            calls = calls + 1, input_tokens = input_tokens + ?4, cached_input_tokens = \
                   cached_input_tokens + ?5,
            cache_write_tokens = cache_write_tokens + ?6, output_tokens = output_tokens + ?7,
            cost_usd = coalesce(round(cost_usd + ?8, 6), cost_usd, ?8)";
        run(
            connection,
            add,
            params![
                day,
                agent,
                model,
                input,
                cached,
                written,
                output,
                usage.cost_usd.map(Usd::dollars)
            ],
        )
    },
};
