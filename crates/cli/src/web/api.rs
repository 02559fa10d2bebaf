//! What the JSON API gives to read. `docs/clients.md` describes it.

use lanelog_events::wire::DeliveryDocument;
use lanelog_events::{FindingId, Seq, TextRef};
use lanelog_host::{Error, ErrorCode, Result};
use lanelog_projections::{FRESHNESS, Page, VIEWS};
use lanelog_replay::explain::{Explained, Explanation, of_finding};
use serde::Serialize;
use serde_json::{Value, json};

use super::visit::Paged;
use super::{Visit, not_found};

impl Visit {
    pub(super) fn text(&self, digest: &str) -> Result<String> {
        let gone = || {
            Error::new(
                ErrorCode::NotFound,
                "this text was purged, or left out of the bundle",
            )
            .hint("the gate's result keeps the part that explains a failure")
        };
        self.reader()
            .record()
            .text(TextRef(digest.parse().map_err(|_| not_found())?))?
            .ok_or_else(gone)
    }

    pub(super) fn explanation(
        &self,
        id: FindingId,
        from: Option<Seq>,
        until: Option<Seq>,
    ) -> Result<Explanation> {
        let after = from.map(|from| Seq(from.0.saturating_sub(1)));
        match of_finding(self.reader().record(), &id.to_string(), after, until)? {
            Explained::One(explanation) => Ok(*explanation),
            Explained::Candidates(_) => Err(not_found()),
        }
    }
}

fn listing<T: Serialize>(page: Page, query: impl FnOnce(Page) -> Result<Vec<T>>) -> Result<Value> {
    let paged = Paged::read(page, query)?;
    Ok(json!({ "next_offset": paged.next_offset, "items": paged.rows }))
}

pub fn get(visit: &Visit, path: &[&str]) -> Result<Value> {
    let reader = visit.reader();
    Ok(match path {
        ["approvals"] => listing(visit.page(true)?, |page| {
            Ok(reader.queries().open_approvals(page)?)
        })?,
        ["findings"] => listing(visit.page(false)?, |page| {
            Ok(reader
                .queries()
                .table_of_standing_findings(page)?
                .into_documents())
        })?,
        [name] => {
            let view = VIEWS
                .iter()
                .find(|view| view.name == *name)
                .ok_or_else(not_found)?;
            listing(visit.page(view.name != FRESHNESS.name)?, |page| {
                Ok(reader.queries().table(view, Some(page))?.into_documents())
            })?
        }
        ["sessions", id] => json!(reader.overview(id)?),
        ["sessions", id, "events"] => {
            let row = reader.overview(id)?.row;
            let after = visit.number("after")?.unwrap_or_default();
            let events = reader.events(&row, after, visit.page(false)?.limit as usize)?;
            for event in &events {
                reader.record().load(&event.body)?;
            }
            let last = events.last().map(|event| event.seq);
            json!({ "next_after": last.filter(|last| *last < row.last_seq), "items": events })
        }
        ["deliveries", seq] => {
            let event = reader.event(seq.parse().map_err(|_| not_found())?)?;
            let (_, delivery) = event.delivery().ok_or_else(not_found)?;
            let path_of = |text| reader.record().text_path(text);
            json!(DeliveryDocument::new(&event, delivery, &path_of))
        }
        ["findings", id] => {
            let id = id.parse().map_err(|_| not_found())?;
            let seen = reader.views(None).sightings(id)?;
            let from = seen.map(|seen| seen.first_session_start);
            json!(visit.explanation(id, from, None)?)
        }
        ["plans", id] => json!(reader.plan(id)?),
        ["lanes", id] => json!(reader.lane(id)?),
        ["lanes", id, "evidence"] => {
            json!({ "lane_id": id, "evidence": reader.lane(id)?.evidence })
        }
        ["texts", digest] => json!({ "text": visit.text(digest)? }),
        _ => return Err(not_found()),
    })
}
