//! The dashboard's pages. maud escapes every value, so outside text stays text.

mod approval;
mod chart;
mod delivery;
mod diff;
mod findings;
mod forms;
mod frame;
mod home;
mod links;
mod marks;
mod output;
mod parts;
mod plan;
mod replay;
mod session;
mod sessions;
mod stats;
mod team;
mod told;
mod undo;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
pub(super) use frame::refused;
use lanelog_host::Result;
use maud::Markup;

use super::{Visit, not_found, status_of};

/// A page's title, and what goes into its frame.
type Content = (String, Markup);

const HTML: [(header::HeaderName, &str); 1] = [(header::CONTENT_TYPE, "text/html; charset=utf-8")];

enum Reply {
    Page(Content),
    /// Markup that a page's script puts in place.
    Fragment(Markup),
    PlainText(String),
}

fn reply(visit: &Visit, path: &[&str]) -> Result<Reply> {
    Ok(Reply::Page(match path {
        [] => home::home(visit)?,
        ["sessions"] => sessions::sessions(visit)?,
        ["sessions", id] => session::session(visit, id)?,
        ["sessions", id, "lines"] => return session::lines(visit, id).map(Reply::Fragment),
        ["sessions", id, "patch"] => return session::patch(visit, id).map(Reply::PlainText),
        ["sessions", id, "undo"] => undo::undo(visit, id)?,
        ["sessions", id, "replay"] => replay::replay(visit, id)?,
        ["deliveries", seq] => delivery::delivery(visit, seq.parse().map_err(|_| not_found())?)?,
        ["plans"] => plan::plans(visit)?,
        ["plans", id] => plan::plan(visit, id)?,
        ["findings"] => findings::findings(visit)?,
        ["findings", id] => findings::finding(visit, id)?,
        ["marks"] => marks::marks(visit)?,
        ["stats"] => stats::stats(visit)?,
        ["team"] => team::team(visit)?,
        ["texts", digest] => output::output(visit, digest)?,
        ["texts", digest, "whole"] => return visit.text(digest).map(Reply::PlainText),
        _ => return Err(not_found()),
    }))
}

pub(super) fn respond(visit: &Visit, path: &[&str]) -> Response {
    // Taken first, so that the page is told of anything that it may have missed.
    let seen = visit.reader().views(None).last_seq().unwrap_or_default();
    let (status, content) = match reply(visit, path) {
        Ok(Reply::Page(content)) => (StatusCode::OK, content),
        Ok(Reply::Fragment(markup)) => return (HTML, markup.into_string()).into_response(),
        Ok(Reply::PlainText(text)) => return text.into_response(),
        Err(error) => (status_of(&error), visit.error_page(&error)),
    };
    let page = visit.frame(path.first().unwrap_or(&""), seen, content);
    (status, HTML, page.into_string()).into_response()
}
