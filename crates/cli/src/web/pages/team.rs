//! The teammates whose records have been pulled. Each opens the other pages on its own record.

use lanelog_events::text;
use lanelog_host::Result;
use lanelog_projections::Page;
use lanelog_projections::internal::OutcomeFilter;
use lanelog_team::PulledCopy;
use maud::{Markup, html};

use super::parts::{badge, empty};
use super::{Content, Visit, sessions};
use crate::reader::Reader;
use crate::sessions::Sessions;

const SESSIONS_SHOWN: u32 = 5;

/// Stands above every page of a teammate's record.
pub fn whose(visit: &Visit) -> Markup {
    html! {
        @if let Some(teammate) = visit.reader().teammate() {
            p.card {
                "This is the record of " span.strong { (teammate) } ". "
                a href={ "/?token=" (visit.site.token) } { "Back to your own" }
            }
        }
    }
}

pub fn team(visit: &Visit) -> Result<Content> {
    let teammates = visit.site.service.reader.teammates()?;
    let content = html! {
        h1 { "Team" }
        @if teammates.is_empty() {
            (empty("No teammate's record is here.", "`lanelog share pull` fetches them."))
        }
        @for teammate in &teammates {
            @if let Reader::Pulled(copy) = teammate { (card(visit, teammate, copy)) }
        }
    };
    Ok(("Team".to_owned(), content))
}

fn card(visit: &Visit, teammate: &Reader, copy: &PulledCopy) -> Markup {
    let about = &copy.about;
    let link = |path: &str| visit.link(format!("{path}?clone={}", about.teammate.clone));
    let sessions = Sessions {
        reader: teammate,
        service: None,
    };
    let sessions = sessions.search("", OutcomeFilter::default(), Page::newest(SESSIONS_SHOWN));
    html! {
        h2 { a href=(link("/")) { (about.teammate) } }
        p.muted { (text::count(copy.last().0 as usize, "event")) " · " (text::list(&about.vouchers)) }
        @if let Some(problem) = &about.problem {
            p { (badge("error")) " Only a part of this record could be read: " (problem) }
        }
        @match sessions {
            Err(error) => p { (badge("error")) " " (error) },
            Ok(rows) => ul.rows.card {
                @for listed in &rows {
                    (sessions::line(listed, &link(&format!("/ui/sessions/{}", listed.row.id))))
                }
            },
        }
    }
}
