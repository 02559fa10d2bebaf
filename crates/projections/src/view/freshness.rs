//! The view of the findings in each worktree's newest delivery.

use lanelog_events::{
    Body, Digest, Event, EventType, Finding, FindingId, Freshness, RepoPath, Seq, SourceName, Tier,
    WorktreeId,
};
use rusqlite::{Connection, params};
use serde::Deserialize;

use super::deliveries::DELIVERIES;
use super::sessions::worktree_of;
use super::{EachEvent, View, capped, execute, json};
use crate::row::{Row, check};
use crate::table::Table;
use crate::{InternalQueries, Page, Result, Views};

pub const FRESHNESS: View = View {
    name: "freshness",
    version: 1,
    order: "worktree, path, line, id",
    tables: "DROP TABLE IF EXISTS freshness;
        DROP TABLE IF EXISTS freshness_basis;
        DROP TABLE IF EXISTS sights;
        CREATE TABLE freshness (
            id TEXT, freshness TEXT, fate TEXT, tier TEXT, path TEXT, line INTEGER, kind TEXT,
            rule TEXT, sources JSON TEXT, worktree TEXT, message TEXT, PRIMARY KEY (worktree, id)
        ) WITHOUT ROWID;
        CREATE INDEX freshness_in_order ON freshness (worktree, path, line, id);
        CREATE TABLE sights (
            id TEXT PRIMARY KEY, first_session TEXT, last_changed INTEGER
        ) WITHOUT ROWID;
        CREATE TABLE freshness_basis (worktree TEXT PRIMARY KEY, digest TEXT, seq INTEGER)",
    types: &[EventType::Delivered],
    reads_facts: true,
    fold: || Box::new(EachEvent(fold)),
    check: check::<FindingRow>,
};

const STANDS: &str = "fate = 'stands'";

#[derive(Deserialize)]
pub struct FindingRow {
    pub id: FindingId,
    pub tier: Tier,
    pub freshness: Freshness,
    pub path: Option<RepoPath>,
    pub line: Option<u32>,
    pub rule: String,
    pub sources: Vec<SourceName>,
    pub message: String,
    pub worktree: WorktreeId,
}

impl Row for FindingRow {
    const VIEW: &'static View = &FRESHNESS;
}

#[derive(Clone, Copy)]
pub struct Sightings {
    pub first_session_start: Seq,
    pub last_session_start: Seq,
    /// The newest delivery that had the finding, or the one in which it was gone.
    pub last: Seq,
}

fn fold(connection: &Connection, event: &Event) -> rusqlite::Result<()> {
    let Body::Delivered(delivery) = &event.body else {
        return Ok(());
    };
    let worktree = worktree_of(connection, event)?;
    let seq = capped(event.seq.0);

    // Most deliveries repeat the one before, and a large one is costly to write again.
    let digest = Digest::of_value(&(&delivery.findings, &delivery.withheld)).to_string();
    let basis = params![worktree, digest, seq];
    let repeat = "UPDATE freshness_basis SET seq = ?3 WHERE worktree = ?1 AND digest = ?2";
    if connection.prepare_cached(repeat)?.execute(basis)? == 1 {
        return Ok(());
    }
    let renew = "INSERT OR REPLACE INTO freshness_basis VALUES (?, ?, ?)";
    execute(connection, renew, basis)?;

    let may_be_gone = "UPDATE sights SET last_changed = ?2
        WHERE id IN (SELECT id FROM freshness WHERE worktree = ?1)";
    execute(connection, may_be_gone, params![worktree, seq])?;
    let clear = "DELETE FROM freshness WHERE worktree = ?1";
    execute(connection, clear, params![worktree])?;

    let session = event.session.to_string();
    let add = |finding: &Finding, fate: &str| {
        let id = finding.id.to_string();
        let sight = "INSERT OR IGNORE INTO sights VALUES (?, ?, ?)";
        execute(connection, sight, params![id, session, seq])?;
        let row = params![
            id,
            finding.freshness.word(),
            fate,
            finding.tier.word(),
            finding.path.as_ref().map(RepoPath::as_str),
            finding.line,
            finding.kind.word(),
            finding.rule,
            json(&finding.sources),
            worktree,
            finding.message,
        ];
        let insert = "INSERT OR REPLACE INTO freshness VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        execute(connection, insert, row)
    };
    for finding in delivery.findings.iter() {
        add(finding, "stands")?;
    }
    for withheld in delivery.withheld.iter() {
        add(&withheld.finding, withheld.because.word())?;
    }
    Ok(())
}

impl Views<'_> {
    /// Where in the log a finding was delivered, if it ever was.
    pub fn sightings(&mut self, id: FindingId) -> Result<Option<Sightings>> {
        let id = id.to_string();
        let first = "SELECT CAST(first_seq AS TEXT)
            FROM sights JOIN sessions ON sessions.id = first_session WHERE sights.id = ?1";
        let Some(first_session_start) = self.ask(&FRESHNESS, first, &id)? else {
            return Ok(None);
        };
        let last = "SELECT CAST(max(seq) AS TEXT) FROM (
            SELECT last_changed AS seq FROM sights WHERE id = ?1
            UNION ALL
            SELECT seq FROM freshness_basis CROSS JOIN freshness USING (worktree) WHERE id = ?1)";
        let Some(last) = self.ask::<Seq>(&FRESHNESS, last, &id)? else {
            return Ok(None);
        };
        let start = "SELECT CAST(first_seq AS TEXT)
            FROM deliveries JOIN sessions ON sessions.id = session WHERE seq = ?1";
        let last_session_start = self.ask(&DELIVERIES, start, &last.to_string())?;
        Ok(Some(Sightings {
            first_session_start,
            last_session_start: last_session_start.unwrap_or(first_session_start),
            last,
        }))
    }
}

impl InternalQueries<'_> {
    /// Those of one worktree, or else of all.
    pub fn standing_findings(
        &mut self,
        worktree: Option<&WorktreeId>,
        page: Page,
    ) -> Result<Vec<FindingRow>> {
        match worktree {
            Some(id) => self.page(&format!("{STANDS} AND worktree = ?"), &[id.as_str()], page),
            None => self.page(STANDS, &[], page),
        }
    }

    /// Those whose newest gate had a finding with an id that begins like this.
    pub fn worktrees_with_finding(&mut self, prefix: &str) -> Result<Vec<WorktreeId>> {
        let begins = "?1 != '' AND id >= ?1 AND id < ?1 || '~'";
        let rows: Vec<FindingRow> = self.page(begins, &[prefix], Page::INTERNAL_ALL)?;
        let mut worktrees = Vec::from_iter(rows.into_iter().map(|row| row.worktree));
        worktrees.dedup();
        Ok(worktrees)
    }

    pub fn table_of_standing_findings(&mut self, page: Page) -> Result<Table> {
        self.table_where(&FRESHNESS, STANDS, Some(page))
    }
}
