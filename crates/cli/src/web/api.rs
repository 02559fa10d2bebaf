//! The JSON API. `docs/clients.md` describes it.

use lanelog_events::wire::DeliveryDocument;
use lanelog_events::{Answer, FindingId, Seq, TextRef, text};
use lanelog_host::client::internal::{MarkOrder, RetryLane};
use lanelog_host::client::{Cancel, SupplyInput};
use lanelog_host::{Error, ErrorCode, Result};
use lanelog_projections::{FRESHNESS, Page, VIEWS};
use lanelog_replay::explain::{Explained, Explanation, of_finding};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Visit, not_found};
use crate::service::Service;

impl Visit {
    pub(super) fn text(&self, digest: &str) -> Result<String> {
        let gone = || {
            Error::new(
                ErrorCode::NotFound,
                "this text was purged, or left out of the bundle",
            )
            .hint("a delivery keeps the part that explains a failure")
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

fn listing(page: Page, rows: usize, items: Value) -> Value {
    json!({ "next_offset": page.next(rows), "items": items })
}

pub fn get(visit: &Visit, path: &[&str]) -> Result<Value> {
    let reader = visit.reader();
    Ok(match path {
        ["approvals"] => {
            let page = visit.page(true)?;
            let rows = reader.queries().open_approvals(page)?;
            listing(page, rows.len(), json!(rows))
        }
        ["findings"] => {
            let page = visit.page(false)?;
            let table = reader.queries().table_of_standing_findings(page)?;
            listing(page, table.len(), table.into_documents().into())
        }
        [name] => {
            let view = VIEWS
                .iter()
                .find(|view| view.name == *name)
                .ok_or_else(not_found)?;
            let page = visit.page(view.name != FRESHNESS.name)?;
            let table = reader.queries().table(view, Some(page))?;
            listing(page, table.len(), table.into_documents().into())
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

#[derive(Deserialize)]
struct AnswerBody {
    decision: Answer,
    feedback: Option<String>,
}

#[derive(Deserialize)]
struct InputBody {
    input: String,
}

#[derive(Deserialize)]
struct MarkBody {
    /// `clear`, or a disposition.
    disposition: String,
    reason: Option<String>,
}

fn unreadable(problem: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorCode::Usage,
        text::line(&format!("the body is not this command's: {problem}"), 300),
    )
    .hint("docs/clients.md describes it")
}

fn read<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    serde_json::from_str(&lanelog_host::decode(body)).map_err(unreadable)
}

pub fn post(service: &Service, path: &[&str], body: &[u8]) -> Result<Value> {
    match path {
        ["approvals", id] => {
            let AnswerBody { decision, feedback } = read(body)?;
            service.answer(id, decision, feedback)?;
        }
        ["sessions", id, "input"] => {
            let InputBody { input } = read(body)?;
            service.send(SupplyInput::new(service.reader.session(id)?.id, input))?;
        }
        ["sessions", id, "cancel"] => {
            service.send(Cancel::new(service.reader.session(id)?.id))?;
        }
        ["lanes", id, "retry"] => service.client()?.execute(RetryLane { id })?,
        ["findings", id, "mark"] => {
            let MarkBody {
                disposition,
                reason,
            } = read(body)?;
            let disposition = match disposition.as_str() {
                "clear" => None,
                word => Some(word.parse().map_err(unreadable)?),
            };
            let order = MarkOrder {
                id,
                disposition,
                reason: reason.as_deref().filter(|reason| !reason.trim().is_empty()),
                ..MarkOrder::default()
            };
            crate::marking::carry_out(&mut service.client()?, order)?;
        }
        _ => return Err(not_found()),
    }
    Ok(json!({ "ok": true }))
}
