//! The scripts, the styles and the icon, which are part of the binary.

use axum::http::header;
use axum::response::{IntoResponse, Response};
use lanelog_host::Result;

use super::not_found;

pub const BASE_STYLE: &str = include_str!("assets/base.css");
const STYLE: &str = concat!(
    include_str!("assets/base.css"),
    include_str!("assets/pages.css"),
    include_str!("assets/diff.css"),
);

pub const SCRIPTS: [(&str, &str); 9] = [
    ("app.js", include_str!("assets/app.js")),
    ("actions.js", include_str!("assets/actions.js")),
    ("comments.js", include_str!("assets/comments.js")),
    ("diff.js", include_str!("assets/diff.js")),
    ("drafts.js", include_str!("assets/drafts.js")),
    ("guard.js", include_str!("assets/guard.js")),
    ("live.js", include_str!("assets/live.js")),
    ("morph.js", include_str!("assets/morph.js")),
    ("page.js", include_str!("assets/page.js")),
];

pub fn respond(name: &str) -> Result<Response> {
    let script = SCRIPTS.iter().find(|(known, _)| *known == name);
    let (kind, content) = match (name, script) {
        (_, Some((_, script))) => ("text/javascript; charset=utf-8", *script),
        ("app.css", _) => ("text/css; charset=utf-8", STYLE),
        ("icon.svg", _) => ("image/svg+xml", include_str!("assets/icon.svg")),
        _ => return Err(not_found()),
    };
    Ok(([(header::CONTENT_TYPE, kind)], content).into_response())
}
