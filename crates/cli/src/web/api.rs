//! The JSON API. `docs/clients.md` describes it.

use lanelog_events::wire::DeliveryDocument;
use lanelog_events::*;
use lanelog_host::run::RunCommand;
use lanelog_host::{Error, ErrorCode, Result};
use lanelog_projections::{APPROVALS, FRESHNESS, VIEWS, View};
use lanelog_replay::explain::{Explained, Explanation, of_finding};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Asked, not_found};
use crate::desk::Desk;

impl Asked {
    fn list(&self, view: &View, condition: &'static str) -> Result<Value> {
        let page = self.page(view.name != FRESHNESS.name)?;
        let items = self
            .site
            .desk
            .source
            .views(None)
            .page(view, condition, &[], page)?;
        Ok(json!({ "next_offset": page.next(items.len()), "items": items }))
    }

    pub(super) fn text(&self, digest: &str) -> Result<String> {
        let gone = || {
            Error::new(
                ErrorCode::NotFound,
                "this text was purged, or left out of the bundle",
            )
            .hint("a delivery keeps the part that explains a failure")
        };
        self.site
            .desk
            .source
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
        match of_finding(
            self.site.desk.source.record(),
            &id.to_string(),
            after,
            until,
        )? {
            Explained::One(explanation) => Ok(*explanation),
            Explained::Candidates(_) => Err(not_found()),
        }
    }
}

pub fn get(asked: &Asked, path: &[&str]) -> Result<Value> {
    let desk = &asked.site.desk;
    let source = &asked.site.desk.source;
    Ok(match path {
        ["approvals"] => asked.list(&APPROVALS, "resolution IS NULL")?,
        ["findings"] => asked.list(&FRESHNESS, "fate = 'stands'")?,
        [name] => asked.list(
            VIEWS
                .iter()
                .find(|view| view.name == *name)
                .ok_or_else(not_found)?,
            "true",
        )?,
        ["sessions", id] => json!(desk.standing(id)?),
        ["sessions", id, "events"] => {
            let row = desk.standing(id)?.row;
            let events = desk.events(
                &row,
                asked.number("after")?.unwrap_or_default(),
                asked.page(false)?.limit as usize,
            )?;
            events
                .iter()
                .try_for_each(|event| source.record().load(&event.body))?;
            json!({ "next_after": events.last().map(|event| event.seq).filter(|last| *last < row.last_seq), "items": events })
        }
        ["deliveries", seq] => {
            let event = source.event(seq.parse().map_err(|_| not_found())?)?;
            json!(DeliveryDocument::new(
                &event,
                event.delivery().ok_or_else(not_found)?.1,
                &|text| source.record().text_path(text)
            ))
        }
        ["findings", id] => {
            let id = id.parse().map_err(|_| not_found())?;
            json!(
                asked.explanation(
                    id,
                    source
                        .views(None)
                        .sightings(id)?
                        .map(|seen| seen.first_session_start),
                    None
                )?
            )
        }
        ["plans", id] => json!(source.plan(id)?),
        ["lanes", id] => json!(source.lane(id)?),
        ["lanes", id, "evidence"] => {
            json!({ "lane_id": id, "evidence": source.lane(id)?.evidence })
        }
        ["texts", digest] => json!({ "text": asked.text(digest)? }),
        _ => return Err(not_found()),
    })
}

#[derive(Deserialize)]
struct Answering {
    decision: Answer,
    feedback: Option<String>,
}

#[derive(Deserialize)]
struct Supplying {
    input: String,
}

#[derive(Deserialize)]
struct Marking {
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

pub fn post(desk: &Desk, path: &[&str], body: &[u8]) -> Result<Value> {
    let send =
        |session: &str, command| desk.send(desk.host()?, desk.source.session(session)?.id, command);
    match path {
        ["approvals", id] => read(body)
            .and_then(|Answering { decision, feedback }| desk.answer(id, decision, feedback))
            .map(drop),
        ["sessions", id, "input"] => send(
            id,
            Some(RunCommand::SupplyInput(read::<Supplying>(body)?.input)),
        ),
        ["sessions", id, "cancel"] => send(id, Some(RunCommand::Cancel)),
        ["lanes", id, "retry"] => desk.host()?.change_lane(id, PlanChange::Retry),
        ["findings", id, "mark"] => {
            let Marking {
                disposition,
                reason,
            } = read(body)?;
            let disposition = (disposition != "clear")
                .then(|| disposition.parse().map_err(unreadable))
                .transpose()?;
            desk.host()?
                .mark(
                    id,
                    disposition,
                    reason.as_deref().filter(|reason| !reason.trim().is_empty()),
                    false,
                )
                .map(drop)
        }
        _ => Err(not_found()),
    }
    .map(|()| json!({ "ok": true }))
}
