//! What surrounds every page, and the pages that tell of an error.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use lanelog_events::{Seq, store};
use lanelog_host::Error;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::parts::{prose, sentence};
use super::{Content, HTML, Visit, team};
use crate::web::Refusal;
use crate::web::assets::{BASE_STYLE, SCRIPTS};

const SECTIONS: [(&str, &str, &str); 7] = [
    ("", "/", "Home"),
    ("sessions", "/ui/sessions", "Sessions"),
    ("plans", "/ui/plans", "Plans"),
    ("findings", "/ui/findings", "Findings"),
    ("marks", "/ui/marks", "Marks"),
    ("stats", "/ui/stats", "Stats"),
    ("team", "/ui/team", "Team"),
];

fn document(title: &str, head: Markup, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · lanelog" }
                (head)
            }
            (body)
        }
    }
}

/// The script fills it in, for an action that asks first.
fn question_box() -> Markup {
    html! {
        dialog #ask aria-labelledby="question" {
            form method="dialog" {
                p #question {}
                div.actions {
                    button value="no" autofocus { "Go back" }
                    button.primary #yes value="yes" {}
                }
            }
        }
    }
}

fn explained(error: &Error) -> Markup {
    html! {
        p #problem { (prose(&sentence(&error.message))) }
        @if let Some(hint) = &error.hint { p { (prose(&sentence(hint))) } }
    }
}

/// For a request that may lack the token. So it loads nothing, and links nowhere.
pub(in crate::web) fn refused(refusal: &Refusal) -> Response {
    let title = match refusal.status {
        StatusCode::UNAUTHORIZED => "This address is out of date",
        _ => "This page cannot be shown",
    };
    let nonce = format!("{:.32}", store::random().unwrap_or_default());
    let head = html! {
        link rel="icon" href="data:,";
        style nonce=(nonce) { (PreEscaped(BASE_STYLE)) }
    };
    let body = html! { body { main { h1 { (title) } div.card { (explained(&refusal.error)) } } } };
    let policy = format!(
        "default-src 'none'; style-src 'nonce-{nonce}'; img-src data:; frame-ancestors 'none'"
    );
    let policy = [(header::CONTENT_SECURITY_POLICY, policy)];
    let page = document(title, head, body).into_string();
    (refusal.status, HTML, policy, page).into_response()
}

impl Visit {
    pub(super) fn error_page(&self, error: &Error) -> Content {
        let title = "This page cannot be shown";
        let content = html! {
            h1 { (title) }
            div.card {
                (explained(error))
                p { a href=(self.link("/")) { "Go to the home page" } }
            }
        };
        (title.to_owned(), content)
    }

    fn asset(&self, name: &str) -> String {
        format!("/assets/{}/{name}", self.site.token)
    }

    fn header(&self, section: &str) -> Markup {
        html! {
            header {
                a.brand href=(self.link("/")) { img src=(self.asset("icon.svg")) alt=""; "lanelog" }
                span.place { (self.site.title) }
                nav aria-label="Sections" {
                    @for (id, path, name) in SECTIONS {
                        @let current = (id == section).then_some("page");
                        a href=(self.link(path)) aria-current=[current] { (name) }
                    }
                }
                @if self.is_read_only() {
                    span.status { "read-only" }
                } @else {
                    span.status #live role="status" { "connecting" }
                }
                button #theme type="button" aria-label="Switch between light and dark" { "◐" }
            }
        }
    }

    pub(super) fn frame(&self, section: &str, seen: Seq, (title, content): Content) -> Markup {
        let head = html! {
            link rel="icon" href=(self.asset("icon.svg"));
            link rel="stylesheet" href=(self.asset("app.css"));
            @for (name, _) in SCRIPTS { link rel="modulepreload" href=(self.asset(name)); }
            script type="module" src=(self.asset("app.js")) {}
        };
        let body = html! {
            body data-seq=(seen) {
                a.skip href="#main" { "Skip to the content" }
                (self.header(section))
                p #offline role="alert" hidden {}
                main #main tabindex="-1" {
                    (team::whose(self))
                    @if !self.is_read_only() && !self.is_person() {
                        p.card.attention {
                            "An agent started this dashboard, so lanelog takes all that you do here \
                             for the agent's doing. To approve work or confirm a mark, run "
                            code { "lanelog serve web" } " in your own terminal."
                        }
                    }
                    (content)
                }
                div #notices {
                    div.card.attention #unsent role="alert" hidden {
                        "That was answered elsewhere, so what you had typed was not sent:"
                        pre #unsent-words tabindex="0" {}
                        button.small #unsent-close type="button" { "Close" }
                    }
                    p #alert role="alert" hidden {}
                    p #done role="status" hidden {}
                }
                @if !self.is_read_only() { (question_box()) }
            }
        };
        document(&title, head, body)
    }
}
